"""Each row's index as a fit without that row would have given it, by one Newton step from the fit with it.

Leaving out rows whose scores sum to g, and whose information is J, moves the parameters by about −(H − J)⁻¹ g, where
H is the penalised information of all the rows (Pregibon 1981; Rad and Maleki 2020).

Leaving out a case would also lower the level of every risk, which makes a small sample's held-out index favour the
wrong class. The design fixes that level, so its part of the move is dropped.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from skcbs._designs.clusters import Clusters
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._models.index import Index, index_values, variance_width
from skcbs._models.rebased import available_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import invert
from skcbs._numerics.newton import Optimum
from skcbs._numerics.weights import or_ones, weigh

# Folds in each way of clustering. Several ways have a fold for each combination, so they get fewer.
_FOLDS = 10
_FOLDS_OF_SEVERAL_WAYS = 4


class Fold(NamedTuple):
    """The rows to predict, and the rows to leave out for them: all that share a cluster with any of them."""

    predicted: np.ndarray
    left_out: np.ndarray


@dataclass(frozen=True)
class HoldOut:
    """What is left out together: a unit, or a fold of clusters. `levels` are the `level_directions`, L."""

    levels: np.ndarray
    frequency: np.ndarray | None
    folds: list[Fold] | None

    @classmethod
    def of(cls, problem: Problem, likelihood: RowLikelihood, params: np.ndarray, levels: np.ndarray) -> Self:
        """Clusters are dealt to folds by their losses at `params`."""
        frequency = problem.strata.rows.frequency
        if problem.clusters is None:
            return cls(levels, frequency, None)
        losses = row_losses(likelihood, fitted_values(likelihood, params))
        return cls(levels, frequency, _cluster_folds(problem.clusters, likelihood.outcome, losses))

    def values(self, likelihood: RowLikelihood, optimum: Optimum) -> np.ndarray:
        """Each row's held-out index, (K, n_rows)."""
        assert optimum.point.hessian is not None
        # A step in the levels alone is L (L'HL)⁻¹ L' times the gradient.
        of_levels = self.levels @ np.linalg.solve(self.levels.T @ optimum.point.hessian @ self.levels, self.levels.T)
        if self.folds is None:
            return _without_each_unit(likelihood, optimum.params, optimum.inverse - of_levels, self.frequency)
        return _without_each_fold(likelihood, optimum, of_levels, self.folds)


def fitted_values(likelihood: RowLikelihood, params: np.ndarray) -> np.ndarray:
    """The index of every row, (K, n_rows)."""
    index = likelihood.index
    return _by_row(index, lambda data, rows: index_values(index, data, params, rows))


def row_moves(index: Index, step: np.ndarray) -> np.ndarray:
    """How far a step in the parameters moves the index of every row, (K, n_rows)."""
    return _by_row(index, lambda data, rows: available_values(index, data, step))


def _by_row(index: Index, of_block: Callable[[Any, slice], np.ndarray]) -> np.ndarray:
    result = np.empty((index.height, index.n_rows))

    def fill(rows: slice) -> tuple:
        result[:, rows] = of_block(index.block(rows), rows)
        return ()

    sum_blocks(fill, index.n_rows, index.width)
    return result


def row_losses(likelihood: RowLikelihood, values: np.ndarray) -> np.ndarray:
    """Each row's weighted log loss at these values of the index."""
    every_row = slice(0, values.shape[1])
    return -weigh(likelihood.terms(values, every_row, False).log_p, likelihood.weight)


def _without_each_unit(
    likelihood: RowLikelihood, params: np.ndarray, inverse: np.ndarray, frequency: np.ndarray | None
) -> np.ndarray:
    """The held-out index, (K, n_rows), of independent rows. Of a row that stands for several units, one is left out.

    With S = Z H⁻¹ Z' for a row, and its unit's score s and information W in the index, the move is −S (I − W S)⁻¹ s.
    """
    index = likelihood.index
    unit_weights = or_ones(likelihood.weight, index.n_rows) / np.maximum(or_ones(frequency, index.n_rows), 1)
    held_out = np.empty((index.height, index.n_rows))

    def fill(rows: slice) -> tuple:
        data = index.block(rows)
        values = index_values(index, data, params, rows)
        _, score, information = likelihood.terms(values, rows, True)
        assert information is not None
        variance = index.variance(data, inverse) * unit_weights[rows]
        held_out[:, rows] = values - _pull_of_own_row(variance, np.asarray(information), score)
        return ()

    sum_blocks(fill, index.n_rows, variance_width(index))
    return held_out


def _pull_of_own_row(variance: np.ndarray, information: np.ndarray, score: np.ndarray) -> np.ndarray:
    """S (I − W S)⁻¹ s for each row. With one number per row, W S is the leverage."""
    if len(score) == 1:
        return variance[0] * score / (1 - information[0] * variance[0])
    variance, information = (np.moveaxis(by_row, 2, 0).copy() for by_row in (variance, information))
    inflated = np.linalg.solve(np.eye(len(score)) - information @ variance, score.T[:, :, None])
    return (variance @ inflated)[:, :, 0].T


def _without_each_fold(
    likelihood: RowLikelihood, optimum: Optimum, of_levels: np.ndarray, folds: list[Fold]
) -> np.ndarray:
    """The held-out index, (K, n_rows), of clustered rows. Rows that are in no fold keep their fitted index."""
    held_out = fitted_values(likelihood, optimum.params)
    for predicted, left_out in folds:
        lost = likelihood.take(left_out, np.ones(len(left_out))).evaluate(optimum.params, True)
        assert optimum.point.hessian is not None
        assert lost.hessian is not None
        is_free = optimum.inverse.diagonal() > 0
        step = -invert(optimum.point.hessian - lost.hessian, is_free) @ lost.gradient
        step -= of_levels @ (optimum.point.hessian @ step)
        held_out[:, predicted] += row_moves(likelihood.index.take(predicted), step)
    return held_out


def _cluster_folds(clusters: Clusters, outcome: np.ndarray, losses: np.ndarray) -> list[Fold]:
    """Folds of whole clusters, dealt in the order of the clusters' summed `losses`.

    That order spreads the cases evenly, and owes nothing to the order of the rows or to the clusters' names.
    """
    n_folds = _FOLDS if len(clusters.ways) == 1 else _FOLDS_OF_SEVERAL_WAYS
    totals = [np.bincount(way.codes, losses, len(way.levels)) for way in clusters.ways]
    if clusters.dyadic:  # both ways have the same members
        totals = [totals[0] + totals[1]] * 2
    # Clusters whose losses are equal but for rounding share a fold, since only their names could tell them apart.
    ranks = [np.unique(total.astype(np.float32), return_inverse=True)[1] for total in totals]
    row_folds = np.array([rank[way.codes] % n_folds for rank, way in zip(ranks, clusters.ways, strict=True)])

    folds, n_classes = [], np.count_nonzero(np.bincount(outcome))
    for combination in np.unique(row_folds, axis=1).T:
        is_same = row_folds == combination[:, None]
        is_left_out = (np.isin(row_folds, combination) if clusters.dyadic else is_same).any(axis=0)
        if np.count_nonzero(np.bincount(outcome[~is_left_out])) == n_classes:  # a fit needs every class
            folds.append(Fold(np.flatnonzero(is_same.all(axis=0)), np.flatnonzero(is_left_out)))
    return folds
