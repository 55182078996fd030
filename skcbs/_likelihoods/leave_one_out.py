"""How leave-one-out offsets tie the rows of a cell to each other.

A row's offsets depend on the classes of the others in its cell, so their scores are correlated. For two units, the
covariance is the product of how far each one's class moves the other's score. Without a floor of controls, the sum of
those products is up to a third of the variance. docs/methods.md ("Thin cells") has the argument.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skcbs._designs.strata import ClassRates, Strata
from skcbs._likelihoods.class_scores import every_class
from skcbs._likelihoods.conditional import ConditionalLikelihood
from skcbs._likelihoods.problem import Problem
from skcbs._models.index import index_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.weights import weigh

# Units of the smallest class per cell, on average.
# One unit then moves a rate by 2%, and the pairs add under 1% to the variance.
_THICK = 50
_RUN_FLOATS = 1_000_000  # of the moves that are held at once, which is 8 MB


class Pairs(NamedTuple):
    """The summed covariances between the scores of distinct rows.

    Attributes
    ----------
    params : ndarray of shape (P, P)
        Among the scores of the parameters.
    cross : ndarray of shape (n_cells, n_classes, P)
        Between the scores of a cell's log rates and those of the parameters.
    rates : ndarray of shape (n_cells, n_classes, n_classes)
        Among the scores of a cell's log rates.
    """

    params: np.ndarray
    cross: np.ndarray
    rates: np.ndarray


class _Moves(NamedTuple):
    """By cell and class: how the summed scores of the parameters, (T, J, P), and of the log rates, (T, J, J), move."""

    params: np.ndarray
    rates: np.ndarray


class _Run(NamedTuple):
    """Neighbouring cells, and the likelihood of their rows. Its table of rates has a column per stratum."""

    cells: slice
    likelihood: ConditionalLikelihood


def find_pairs(likelihood: ConditionalLikelihood, params: np.ndarray, problem: Problem) -> Pairs | None:
    """The symmetric part of Σ_t Σ_(y < y') m_t(y → y') m_t(y' → y)'. None where offsets hardly depend on other rows.

    The move m_t(y → y') is that of the summed scores of class y in cell t, if they get the offsets of class y'. Those
    are the offsets that a unit of class y would have had, had one other unit been of class y in place of class y'.
    The sum over a cell's pairs of units is a product of two such sums.
    """
    index, _, strata, _ = problem
    if not strata.leaves_one_out or strata.class_counts.min() > _THICK * strata.n_cells:
        return None
    n_classes, n_params = strata.n_classes, index.n_params
    among_params = np.zeros((n_params, n_params))
    cross = np.zeros((strata.n_cells, n_classes, n_params))
    among_rates = np.zeros((strata.n_cells, n_classes, n_classes))
    is_counted = _spans_clusters(problem)[:, None, None]

    for run in _runs_of_cells(likelihood, strata):
        # Classes are counted round, and a step pairs each class y with y + step. Half a turn meets each pair twice.
        for step in range(1, n_classes // 2 + 1):
            is_half_turn = 2 * step == n_classes
            there = _moves(run, params, step)
            back = there if is_half_turn else _moves(run, params, -step)
            n_pairs = step if is_half_turn else n_classes
            partners = (np.arange(n_pairs) + step) % n_classes
            there = _Moves(*(move[:, :n_pairs] * is_counted[run.cells] for move in there))
            back = _Moves(*(move.take(partners, axis=1) for move in back))
            among_params += np.dot(there.params.reshape(-1, n_params).T, back.params.reshape(-1, n_params))
            cross[run.cells] += (_by_cell(there.rates, back.params) + _by_cell(back.rates, there.params)) / 2
            among_rates[run.cells] += _by_cell(there.rates, back.rates)
    return Pairs((among_params + among_params.T) / 2, cross, (among_rates + among_rates.transpose(0, 2, 1)) / 2)


def _runs_of_cells(likelihood: ConditionalLikelihood, strata: Strata) -> Iterator[_Run]:
    n_cells, n_classes = strata.n_cells, strata.n_classes
    length = max(_RUN_FLOATS // (n_classes * (likelihood.index.n_params + n_classes)), 1)
    if length >= n_cells:
        yield _Run(slice(0, n_cells), likelihood)
        return
    for first in range(0, n_cells, length):
        cells = slice(first, min(first + length, n_cells))
        start, stop = cells.start * n_classes, cells.stop * n_classes
        rows = np.flatnonzero((strata.stratum >= start) & (strata.stratum < stop))
        rates = ClassRates(likelihood.rates.table[:, start:stop], strata.stratum[rows].astype(np.intp) - start)
        yield _Run(cells, replace(likelihood.take(rows, np.ones(len(rows))), rates=rates))


def _moves(run: _Run, params: np.ndarray, step: int) -> _Moves:
    """Each m_t(y → y + step)."""
    likelihood = run.likelihood
    index, (table, strata) = likelihood.index, likelihood.rates
    assert strata is not None
    n_classes, n_strata = table.shape

    def part(rows: slice) -> tuple:
        data, outcome, stratum = index.block(rows), likelihood.outcome[rows], strata[rows].astype(np.intp)
        log_p, scores, _ = every_class(likelihood.link, index_values(index, data, params, rows))
        proba = np.exp(log_p)
        is_own = outcome == np.arange(n_classes)[:, None]

        def residual_under(column: np.ndarray) -> np.ndarray:
            """1[y = j] − P*_j under another stratum's rates, weighted by how they change the row's chance of a draw."""
            tilted = table.take(column, axis=1) * proba
            importance = table[outcome, column] / table[outcome, stratum]
            return (is_own - tilted / tilted.sum(axis=0)) * importance

        other_class = (outcome.astype(np.intp) + step) % n_classes
        other_stratum = stratum - outcome + other_class  # in the same cell
        move = weigh(residual_under(other_stratum) - residual_under(stratum), likelihood.weight, rows)
        in_index = scores.mix(move)  # a row's score is Σ_j (1[y = j] − P*_j) s_j
        by_rates = np.column_stack([np.bincount(stratum, one_class, n_strata) for one_class in move])
        return index.rmatvec_groups(data, in_index, stratum, n_strata), by_rates

    sums = sum_blocks(part, index.n_rows, 2 * index.width, n_strata * index.n_params)
    return _Moves(*(total.reshape(n_strata // n_classes, n_classes, -1) for total in sums))


def _by_cell(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In each cell, the sum over the pairs of classes of the outer products of two moves."""
    return first.transpose(0, 2, 1) @ second


def _spans_clusters(problem: Problem) -> np.ndarray:
    """Which cells lie within no one cluster. Clustering already counts the pairs of the others."""
    strata = problem.strata
    cell = strata.rows.cell_numbers()
    spans = np.ones(strata.n_cells, dtype=bool)
    if problem.clusters is None:
        return spans
    for way in problem.clusters.ways:
        one_cluster_of_each = np.empty(strata.n_cells, dtype=way.codes.dtype)
        one_cluster_of_each[cell] = way.codes
        # A pair belongs to a member's cluster whichever of its two columns names the member.
        columns = problem.clusters.ways if problem.clusters.dyadic else [way]
        is_outside = np.all([column.codes != one_cluster_of_each[cell] for column in columns], axis=0)
        spans &= np.bincount(cell, is_outside, strata.n_cells) > 0
    return spans
