"""How leave-one-out offsets tie the rows of a cell to each other.

A row's offsets depend on the classes of the others in its cell, so their scores are correlated. For two units, the
covariance is the product of how far each one's class moves the other's score. Without a floor of controls, the sum of
those products is up to a third of the variance. docs/methods.md ("Thin cells") has the argument.
"""

from typing import NamedTuple

import numpy as np

from skcbs._likelihoods.conditional import ConditionalLikelihood
from skcbs._likelihoods.problem import Problem
from skcbs._models.index import index_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.weights import weigh

# Units of the smallest class per cell, on average.
# One unit then moves a rate by 2%, and the pairs add under 1% to the variance.
_THICK = 50


class Moves(NamedTuple):
    """At [t, y, k]: how the summed scores of class y in cell t move, if they get the offsets of class y + k + 1.

    Classes are counted round, modulo their number. Those are the offsets that a unit of class y would have had, had
    one other unit been of class y in place of class y + k + 1.

    Attributes
    ----------
    params : ndarray of shape (n_cells, n_classes, n_classes - 1, P)
        For the scores of the parameters.
    rates : ndarray of shape (n_cells, n_classes, n_classes - 1, n_classes)
        For the scores of the cell's log rates.
    """

    params: np.ndarray
    rates: np.ndarray


def find_moves(likelihood: ConditionalLikelihood, params: np.ndarray, problem: Problem) -> Moves | None:
    """None where offsets do not depend on the other rows, or hardly."""
    index, link, strata, _ = problem
    if not strata.leaves_one_out or strata.class_counts.min() > _THICK * strata.n_cells:
        return None
    n_classes, table = strata.n_classes, likelihood.rates.table  # with a column for each stratum
    n_strata = strata.n_cells * n_classes

    def part(rows: slice) -> tuple:
        data, outcome = index.block(rows), likelihood.outcome[rows]
        stratum = strata.stratum[rows].astype(np.intp)
        terms = link.every_class(index_values(index, data, params, rows))
        proba = np.exp(terms.log_p)
        is_own = outcome == np.arange(n_classes)[:, None]

        def residual_under(column: np.ndarray) -> np.ndarray:
            """1[y = j] − P*_j under another stratum's rates, weighted by how they change the row's chance of a draw."""
            tilted = table.take(column, axis=1) * proba
            importance = table[outcome, column] / table[outcome, stratum]
            return (is_own - tilted / tilted.sum(axis=0)) * importance

        actual = residual_under(stratum)
        by_params, by_rates = [], []
        for step in range(1, n_classes):
            other_class = (outcome + step) % n_classes
            other_stratum = stratum - outcome + other_class  # in the same cell
            move = weigh(residual_under(other_stratum) - actual, likelihood.weight, rows)
            in_index = (move[:, None] * terms.score).sum(axis=0)  # a row's score is Σ_j (1[y = j] − P*_j) s_j
            by_params.append(index.rmatvec_groups(data, in_index, stratum, n_strata))
            by_rates.append(np.column_stack([np.bincount(stratum, one_class, n_strata) for one_class in move]))
        return np.stack(by_params, axis=1), np.stack(by_rates, axis=1)

    sums = sum_blocks(part, index.n_rows, index.width * n_classes, n_strata * (n_classes - 1) * index.n_params)
    is_counted = _spans_clusters(problem)[:, None, None, None]
    return Moves(*(total.reshape(strata.n_cells, n_classes, n_classes - 1, -1) * is_counted for total in sums))


def pair_term(moves: np.ndarray) -> np.ndarray:
    """The summed covariances of distinct rows, (D, D), from moves of shape (n_cells, n_classes, n_classes - 1, D).

    It is ½ Σ_t Σ_(y ≠ y') m_t(y → y') m_t(y' → y)', since the sum over a cell's pairs is a product of two sums.
    """
    n_classes, n_scores = moves.shape[1], moves.shape[3]
    own, step = np.arange(n_classes)[:, None], np.arange(1, n_classes)
    # The move from y' = y + step back to y is one of n_classes − step.
    reverse = moves[:, (own + step) % n_classes, n_classes - step - 1]
    return np.dot(moves.reshape(-1, n_scores).T, reverse.reshape(-1, n_scores)) / 2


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
