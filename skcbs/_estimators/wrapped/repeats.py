"""Rows of any X that repeat each other, exactly or nearly.

A row's twin is a row that nearly repeats it. A probe is a case whose neighbours are sought. The test for twins is a
heuristic, whose limits are empirical.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skcbs._inputs.frames import split_columns
from skcbs._inputs.numbers import as_numbers
from skcbs._numerics.matrix import to_dense

_MOST_PROBES = 150  # a share of so many has a standard error of about 0.04 at most
_LEAST_PROBES = 20
_FEWEST_NEAR = 30  # rows; more than most panels hold of one unit
# A twin's distance, over that to the far neighbours. With five features or more, chance seldom gives under 0.4 in the
# first. The second is looser, since the columns that vary within a unit add to every distance alike.
_TWIN_EUCLIDEAN = 0.3
_TWIN_DISAGREEMENT = 0.8
_LEAST_SHARED = 0.1  # rows that have the features of a row of another class, per row of the rarest class
_CHANCE = 4.0  # standard errors

Distances = Callable[[int], np.ndarray]
"""Takes a row's position, and gives its distance to every row."""


class Leak(NamedTuple):
    """How much twins in other folds tell of the cases.

    Attributes
    ----------
    gain : float
        The mean over probes of has_twin · (nearest_is_case − far_share), in the terms of `_Neighbours`.
    part : float
        The gain over the most that it could be, which is 1 − the mean far_share.
    """

    gain: float = 0.0
    part: float = 0.0


def comparable(X: Any) -> Any:
    """X as a sparse matrix or a table of finite numbers, in which equal rows are equal and near rows are near."""
    if sparse.issparse(X):
        matrix = sparse.csr_array(X, dtype=float, copy=True)
        np.nan_to_num(matrix.data, copy=False)
        return matrix
    if isinstance(X, np.ndarray) and X.ndim > 2:
        X = X.reshape(len(X), -1)
    return np.column_stack([_ranks(column) for column in split_columns(X)])


def is_frequency_table(features: Any, outcome: np.ndarray, frequency: np.ndarray | None) -> bool:
    """Whether the rows are counts by features and class.

    In such a table no pattern of features occurs twice in one class, and some occur in several classes.
    """
    if frequency is None or (frequency % 1).any() or frequency.max() == 1:
        return False
    # Unequal rows have equal random sums with probability 0. Sums go row by row, so that equal rows round alike.
    direction = np.random.default_rng(0).random(features.shape[1])
    patterns, pattern = np.unique((features * direction).sum(axis=1), return_inverse=True)
    n_classes = int(outcome.max()) + 1
    is_repeated = len(np.unique(pattern * n_classes + outcome)) < len(outcome)
    n_shared = len(outcome) - len(patterns)
    return not is_repeated and n_shared >= _LEAST_SHARED * np.bincount(outcome).min()


def leak_across(features: Any, is_case: np.ndarray, fold: np.ndarray) -> Leak:
    """How far near-twins in other folds give the cases away. It is zero unless it is beyond chance.

    A case's nearest neighbour is a twin if it is much nearer than the far neighbours are. Twins that are independent
    rows are cases about as often as those far neighbours. Rows of one unit are cases nearly always.
    """
    shuffled = np.random.default_rng(0).permutation(len(fold))  # so that the order of the rows breaks no ties
    features, is_case, fold = features[shuffled], is_case[shuffled], fold[shuffled]
    if is_case.sum() < _LEAST_PROBES:
        return Leak()
    probes = np.flatnonzero(is_case)[:_MOST_PROBES]
    n_near = min(max(_FEWEST_NEAR, int(is_case.sum()) // 20), len(fold) // 8)
    measures = [(_euclidean(features), _TWIN_EUCLIDEAN)]
    if not sparse.issparse(features):
        measures.append((_disagreement(features), _TWIN_DISAGREEMENT))
    found = [_neighbours(distances, limit, probes, n_near, is_case, fold) for distances, limit in measures]
    # The far neighbours give the risk that the features explain, so take the measure under which it is highest. To
    # `_disagreement` ages of 60 and 61 are as unlike as any, and its far neighbours alone would understate that risk.
    far_share = max((each.far_share for each in found), key=np.mean)
    leak = Leak()
    for each in found:
        gains = each.has_twin * (each.nearest_is_case - far_share)
        gain = gains.mean()
        standard_error = gains.std() / np.sqrt(len(gains))
        if gain > _CHANCE * standard_error:
            most_gain = 1 - far_share.mean()
            leak = max(leak, Leak(float(gain), float(gain / most_gain)))
    return leak


def _euclidean(features: Any) -> Distances:
    """The Euclidean distance, which finds rows that were measured twice, or copied with noise."""
    squares = (features * features).sum(axis=1)

    def distances(row: int) -> np.ndarray:
        squared = squares + squares[row] - 2 * (features @ to_dense(features[[row]])[0])
        squared[squared < 1e-12 * squares[row]] = 0.0  # rounding
        return np.sqrt(squared)

    return distances


def _disagreement(features: np.ndarray) -> Distances:
    """A weighted count of the columns in which two rows differ.

    It finds a panel, whose rows repeat a unit's fixed traits beside others that vary.

    As in record linkage, a value counts by its rarity, log(n_rows / rows that hold it). One that no other row holds
    says nothing.
    """
    columns = np.ascontiguousarray(features.T)

    def distances(row: int) -> np.ndarray:
        total = np.zeros(len(features))
        for column in columns:
            differs = column != column[row]
            holders = len(column) - np.count_nonzero(differs)
            if holders > 1:
                total += np.log(len(column) / holders) * differs
        return total

    return distances


class _Neighbours(NamedTuple):
    """For each probe: whether its nearest neighbour is a twin, and a case; and the far neighbours' share of cases."""

    has_twin: np.ndarray
    nearest_is_case: np.ndarray
    far_share: np.ndarray


def _neighbours(
    distances: Distances, twin_limit: float, probes: np.ndarray, n_near: int, is_case: np.ndarray, fold: np.ndarray
) -> _Neighbours:
    """Look in the other folds. The far neighbours are the `n_near` that follow the nearest `n_near`."""
    found = []
    for probe in probes:
        distance = np.where(fold == fold[probe], np.inf, distances(probe))
        rows = np.argpartition(distance, 2 * n_near)[: 2 * n_near]
        rows = rows[np.argsort(distance[rows], kind="stable")]
        nearest, far = rows[0], rows[n_near:]
        has_twin = distance[nearest] < twin_limit * distance[far[0]]
        found.append((has_twin, is_case[nearest], is_case[far].mean()))
    return _Neighbours(*np.array(found, dtype=float).T)


def _ranks(column: Any) -> np.ndarray:
    """Each value's rank among the distinct values, scaled to a standard deviation of 1. Missing values come last."""
    numbers = as_numbers(column)
    if numbers is None:
        seen: dict[str, int] = {}
        numbers = np.array([seen.setdefault(str(value), len(seen)) for value in np.asarray(column, dtype=object)])
    ranks = np.unique(numbers, return_inverse=True)[1].astype(float)
    return ranks / (ranks.std() or 1.0)
