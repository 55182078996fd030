"""The negated Hessian of a likelihood by row, H = Σ Z_i' W_i Z_i, held as the W_i and never built."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._models.index import LinearIndex
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.caching import cached_property
from skcbs._numerics.matrix import squared
from skcbs._numerics.newton import Point
from skcbs._numerics.row_matrices import Weights, times


@dataclass(frozen=True)
class Curvature:
    """`information` holds the weighted W_i of each block, by the block's first row."""

    index: LinearIndex
    information: dict[int, Weights]

    def __matmul__(self, direction: np.ndarray) -> np.ndarray:
        """One pass."""
        index = self.index

        def part(rows: slice) -> tuple:
            data = index.block(rows)
            return (index.rmatvec(data, times(self.information[rows.start], index.matvec(data, direction))),)

        return _sum_blocks(part, index)[0]

    @cached_property
    def moments(self) -> list[np.ndarray]:
        """Σ W_kk x and Σ W_kk x², for each class k and each of its parameters, as (n_active, stride).

        The second is the diagonal of H. The first is, within a class, the row of H that belongs to its intercept.
        """
        index = self.index

        def part(rows: slice) -> tuple:
            data, information = index.block(rows), self.information[rows.start]
            weights = np.array([information[k, k] for k in range(index.height)])
            return index.rmatvec(data, weights), index.rmatvec(squared(data), weights)

        return [moment.reshape(-1, index.stride) for moment in _sum_blocks(part, index)]


def point_with_curvature(likelihood: RowLikelihood, params: np.ndarray) -> Point:
    """`RowLikelihood.evaluate`, with a `Curvature` as the point's detail in place of a Hessian."""
    index = likelihood.index
    assert isinstance(index, LinearIndex)
    by_block = {}

    def part(rows: slice) -> tuple:
        data = index.block(rows)
        value, score, information = likelihood.weighted_terms(data, params, rows, True)
        assert information is not None
        by_block[rows.start] = information
        return value, index.rmatvec(data, score)

    value, gradient = _sum_blocks(part, index)
    return Point(value, gradient, None, Curvature(index, by_block))


def _sum_blocks(part: Callable[[slice], tuple], index: LinearIndex) -> list[Any]:
    """Every pass must cut the rows alike."""
    return sum_blocks(part, index.n_rows, index.width, index.n_params)
