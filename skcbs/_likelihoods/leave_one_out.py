"""Leave-one-out offsets: those of a quota, and the covariance between rows that any of them bring.

A row's offset depends on the classes of the others in its cell, so their scores are correlated. For two units that is
the product of how far each one's class moves the other's score. Without a floor of controls it is up to a third of
the variance.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skcbs._designs.strata import Strata
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.tilted import TiltedLikelihood
from skcbs._numerics.blocks import sum_blocks

_THICK = 50  # cases a cell, past which one unit hardly moves a rate
_LEAST_QUOTA_CELLS = 10  # that all show one size by design, not by chance
_SMALL_PULL = 0.25


class Moves(NamedTuple):
    """At [t, y, k]: how the summed scores of class y in cell t move, if their offsets are those of class y + k + 1.

    Attributes
    ----------
    params : ndarray of shape (n_cells, n_classes, n_classes - 1, P)
    rates : ndarray of shape (n_cells, n_classes, n_classes - 1, n_classes)
        The same for the scores of the cell's log rates.
    """

    params: np.ndarray
    rates: np.ndarray


def own_pull(strata: Strata) -> float:
    """How far rows pull on their own rates n/N if the n are fixed: about twice the bias of offsets, in errors."""
    return strata.rate[strata.drawn < strata.census].sum() / np.sqrt(strata.drawn.sum())


def with_quota(problem: Problem) -> Problem:
    """Add leave-one-out rates to counts from which every cell gave the same number of a class, or all that it had.

    A unit's own class then lowered its stratum's rate. That matters only where many strata are small in the population.
    """
    strata = problem.strata
    if strata.known != "counts" or strata.held_out_rate is not None or strata.drawn.shape[1] < len(strata.group):
        return problem
    counts, drawn = strata.census[: strata.n_cells], strata.drawn[: strata.n_cells]
    if strata.n_cells < _LEAST_QUOTA_CELLS or own_pull(strata) < _SMALL_PULL:
        return problem
    quota = np.where((drawn < counts).any(axis=0), drawn.max(axis=0), np.inf)
    if not np.array_equal(drawn, np.minimum(counts, quota)):
        return problem
    joined = np.maximum(counts[:, None] + 1 - np.eye(len(quota)), 1)
    return problem._replace(strata=replace(strata, held_out_rate=np.minimum(quota / joined, 1)))


def find_moves(likelihood: TiltedLikelihood, params: np.ndarray, problem: Problem) -> Moves | None:
    """None where offsets do not depend on the other rows, or hardly."""
    index, link, strata, _ = problem
    if strata.held_out_rate is None or strata.n_cells * _THICK < strata.class_counts.min():
        return None
    n_classes = len(likelihood.rates)
    n_strata = strata.n_cells * n_classes

    def part(rows: slice) -> tuple:
        data, outcome, stratum = index.block(rows), likelihood.outcome[rows], strata.stratum[rows].astype(np.intp)
        terms = link.every_class(index.values(data, params))
        proba, own = np.exp(terms.log_p), outcome == np.arange(n_classes)[:, None]

        def surprise(table: np.ndarray) -> np.ndarray:
            """Observed less expected under other rates, times the row's chance of being drawn under them."""
            tilted = likelihood.rates.take(table, axis=1) * proba
            return (own - tilted / tilted.sum(axis=0)) * likelihood.rates[outcome, table]

        weight = (1.0 if likelihood.weight is None else likelihood.weight[rows]) / likelihood.rates[outcome, stratum]
        actual, by_params, by_rates = surprise(stratum), [], []
        for step in range(1, n_classes):
            move = (surprise(stratum - outcome + (outcome + step) % n_classes) - actual) * weight
            by_params.append(index.pull_groups(data, (move[:, None] * terms.score).sum(axis=0), stratum, n_strata))
            by_rates.append(np.column_stack([np.bincount(stratum, one, n_strata) for one in move]))
        return np.stack(by_params, axis=1), np.stack(by_rates, axis=1)

    sums = sum_blocks(part, index.n_rows, index.width * n_classes, n_strata * (n_classes - 1) * index.size)
    counted = _outside_clusters(problem)[:, None, None, None]
    return Moves(*(total.reshape(strata.n_cells, n_classes, n_classes - 1, -1) * counted for total in sums))


def pair_term(moves: np.ndarray) -> np.ndarray:
    """The summed covariances of distinct rows, (D, D), from moves of shape (n_cells, n_classes, n_classes - 1, D)."""
    n_classes, size = moves.shape[1], moves.shape[3]
    own, step = np.arange(n_classes)[:, None], np.arange(1, n_classes)
    partner = moves[:, (own + step) % n_classes, n_classes - step - 1]
    return np.dot(moves.reshape(-1, size).T, partner.reshape(-1, size)) / 2


def _outside_clusters(problem: Problem) -> np.ndarray:
    """Which cells lie within no one cluster. Clustering already counts the pairs of the others."""
    strata = problem.strata
    cell, outside = strata.stratum // len(strata.group), np.ones(strata.n_cells, dtype=bool)
    for way in problem.clusters.ways if problem.clusters else ():
        witness = np.empty(strata.n_cells, dtype=way.codes.dtype)
        witness[cell] = way.codes
        outside &= np.bincount(cell, way.codes != witness[cell], strata.n_cells) > 0
    return outside
