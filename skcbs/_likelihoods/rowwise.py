"""Likelihoods that are a weighted sum of one term per row."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skcbs._likelihoods.scores import Scores
from skcbs._likelihoods.subsample import balanced_subsample
from skcbs._models.index import Index, index_values
from skcbs._models.link import Link, Terms
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.newton import Point
from skcbs._numerics.row_matrices import Weights
from skcbs._numerics.weights import weigh


@dataclass(frozen=True)
class RowLikelihood:
    """The sum of ``weight * log P(outcome | x)``. `shares` are the population's, and only give the start."""

    index: Index
    link: Link
    outcome: np.ndarray
    weight: np.ndarray | None
    shares: np.ndarray

    def start(self) -> np.ndarray:
        return self.index.constants(self.link.index_of(self.shares))

    def offset(self, values: np.ndarray, rows: slice) -> np.ndarray:
        """The index that the link is applied to."""
        return values

    def terms(self, values: np.ndarray, rows: slice, with_hessian: bool) -> Terms:
        return self.link.observed(self.offset(values, rows), self.outcome[rows], with_hessian)

    def weighted_terms(
        self, data: Any, params: np.ndarray, rows: slice, with_hessian: bool
    ) -> tuple[float, np.ndarray, Weights | None]:
        """A block's log likelihood, and its rows' scores and information, each times the row's weight."""
        log_p, score, information = self.terms(index_values(self.index, data, params, rows), rows, with_hessian)
        if self.weight is None:
            return log_p.sum(), score, information
        # In place, and not through `weigh`, since a fit spends most of its time here.
        weight = self.weight[rows]
        score *= weight
        if information is not None:
            information *= weight
        return np.dot(log_p, weight), score, information

    def take(self, rows: np.ndarray, factor: np.ndarray) -> Self:
        """The same likelihood on some of the rows, each standing for `factor` rows."""
        weight = weigh(factor, self.weight, rows)
        return replace(self, index=self.index.take(rows), outcome=self.outcome[rows], weight=weight)

    def subsample(self) -> Self | None:
        """The same likelihood on the few rows that give a warm start; None if there are too few to gain."""
        picked = balanced_subsample(self.outcome, len(self.shares), self.index.n_params)
        return None if picked is None else self.take(*picked)

    def comparisons(self, residual: np.ndarray) -> Index:
        return self.index

    def evaluate(self, params: np.ndarray, with_hessian: bool) -> Point:
        """One pass. With the Hessian come the weighted residuals, (K, n_rows), as the point's detail."""
        index = self.index
        residual = np.empty((index.height, index.n_rows)) if with_hessian else None

        def part(rows: slice) -> tuple:
            data = index.block(rows)
            value, score, information = self.weighted_terms(data, params, rows, with_hessian)
            if information is None or residual is None:
                return value, index.rmatvec(data, score)
            residual[:, rows] = score
            return value, index.rmatvec(data, score), index.gram(data, information)

        if not with_hessian:
            value, gradient = sum_blocks(part, index.n_rows, index.width)
            return Point(value, gradient)
        value, gradient, hessian = sum_blocks(part, index.n_rows, index.width, index.n_params**2)
        return Point(value, gradient, hessian, residual)

    def scores(self, point: Point) -> Scores:
        return Scores(self.index, point.detail)
