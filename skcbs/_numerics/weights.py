"""Optional weights by row. None stands for ones, which then cost neither memory nor a pass."""

from typing import TypeVar

import numpy as np

from skcbs._numerics.row_matrices import Weights

ByRow = TypeVar("ByRow", np.ndarray, Weights)


def weigh(values: ByRow, weights: np.ndarray | None, rows: slice | np.ndarray = slice(None)) -> ByRow:
    """The values, whose last axis runs over these rows, times the rows' weights. Without weights it makes no copy."""
    return values if weights is None else values * weights[rows]


def unweigh(values: np.ndarray, weights: np.ndarray | None, rows: slice = slice(None)) -> np.ndarray:
    """The inverse of `weigh`."""
    return values if weights is None else values / weights[rows]


def or_ones(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    """The weights as an array, which must not be written to."""
    return np.broadcast_to(1.0, n_rows) if weights is None else weights
