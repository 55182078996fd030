"""Matched sets: groups of rows that are compared only with each other, given how many of them are cases."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skcbs._designs.clusters import Clusters
from skcbs._designs.rows import Rows
from skcbs._designs.strata import UnknownRates
from skcbs._designs.variance import IndependentDraws, RowScores
from skcbs._inputs.factorize import code_type, factorize_integers
from skcbs._inputs.labels import Codes, count_codes
from skcbs._numerics.caching import cached_property
from skcbs.exceptions import DesignError


class Runs(NamedTuple):
    """Rows that lie set by set. Set s has ``sizes[s]`` rows, from ``bounds[s]`` up to ``bounds[s + 1]``."""

    sizes: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of_sizes(cls, sizes: np.ndarray) -> Self:
        return cls(sizes, np.append(0, np.cumsum(sizes)))

    def beginning_in(self, rows: slice) -> slice:
        """The sets whose first rows are among these."""
        return slice(*np.searchsorted(self.bounds, [rows.start, rows.stop]))

    def part(self, sets: slice) -> tuple["Runs", slice]:
        """These sets on their own, and their rows."""
        bounds = self.bounds[sets.start : sets.stop + 1]
        return Runs(self.sizes[sets], bounds - bounds[0]), slice(bounds[0], bounds[-1])

    @property
    def n_sets(self) -> int:
        return len(self.sizes)

    def reduce(self, values: np.ndarray, how: np.ufunc = np.add) -> np.ndarray:
        """A number for each set, from one for each row."""
        if how is np.add and values.dtype == float and len(values) == self.n_sets * self.sizes.max():
            return np.dot(values.reshape(self.n_sets, -1), np.ones(self.sizes[0]))  # sets of one size, far faster
        return how.reduceat(values, self.bounds[:-1])

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A number for each row, from one for each set."""
        return values.repeat(self.sizes, axis=0)

    def codes(self) -> np.ndarray:
        """Each row's set."""
        return self.spread(np.arange(self.n_sets, dtype=np.int32))

    def position_of_largest(self, values: np.ndarray) -> np.ndarray:
        """The last row of each set that has its largest value."""
        is_largest = values == self.spread(self.reduce(values, np.maximum))
        return self.reduce(np.arange(len(values)) * is_largest, np.maximum)


@dataclass(frozen=True)
class Sets:
    """The sets that have both classes, laid out for the likelihood.

    The likelihood of a set is the same if its classes swap places and its index changes sign. So each set's rarer class
    is taken as *chosen*, and every set with a lone case or a lone control is a simple choice.

    Attributes
    ----------
    source : ndarray of shape (n_rows,)
        Each row's position in the input.
    runs : Runs
    n_simple : int
        The number of sets with one chosen unit. They come first.
    signs : ndarray of shape (n_sets,)
        1 where the chosen class is the second, and −1 where it is the first.
    is_chosen : ndarray of shape (n_rows,)
    frequency : ndarray of shape (n_rows,) or None
    """

    source: np.ndarray
    runs: Runs
    n_simple: int
    signs: np.ndarray
    is_chosen: np.ndarray
    frequency: np.ndarray | None

    @classmethod
    def of(cls, rows: Rows, codes: np.ndarray, counts: np.ndarray) -> Self:
        """`codes` number each row's set, and `counts`, (n_sets, 2), are the sets' units in each class."""
        n_chosen = np.minimum(counts[:, 0], counts[:, 1])
        simple, others = np.flatnonzero(n_chosen == 1), np.flatnonzero(n_chosen > 1)
        kept = np.concatenate([simple, others])
        place = np.full(len(counts), len(kept))  # the sets that lack a class go last, and are cut off
        place[kept] = np.arange(len(kept))
        row_places = place.take(codes)
        if rows.frequency is not None:
            row_places[rows.frequency == 0] = len(kept)
        runs = Runs.of_sizes(np.bincount(row_places)[: len(kept)])
        # NumPy sorts narrow integers in linear time.
        source = np.argsort(row_places.astype(code_type(len(kept))), kind="stable")[: runs.bounds[-1]]
        second_is_chosen = (counts[:, 1] <= counts[:, 0])[kept]
        is_chosen = rows.outcome.take(source) == runs.spread(second_is_chosen)
        frequency = None if rows.frequency is None else rows.frequency.take(source)
        return cls(source, runs, len(simple), 2.0 * second_is_chosen - 1, is_chosen, frequency)

    @cached_property
    def chosen_rows(self) -> np.ndarray:
        """The position of each simple set's chosen row."""
        return np.flatnonzero(self.is_chosen)[: self.n_simple]

    def landmarks(self) -> np.ndarray:
        """Three rows of each set, (3, n_sets), to measure the others from. For a simple set, its chosen row."""
        first, last = self.runs.bounds[:-1], self.runs.bounds[1:] - 1
        landmarks = np.array([first, (first + last) // 2, last])
        landmarks[:, : self.n_simple] = self.chosen_rows
        return landmarks

    def take(self, sets: np.ndarray) -> tuple[Self, np.ndarray]:
        """Some of the sets, given in rising order; and the positions of their rows."""
        bounds = self.runs.bounds
        runs = Runs.of_sizes(self.runs.sizes[sets])
        rows = np.arange(runs.bounds[-1]) + runs.spread(bounds[sets] - runs.bounds[:-1])
        frequency = None if self.frequency is None else self.frequency[rows]
        n_simple = int(np.searchsorted(sets, self.n_simple))
        return type(self)(self.source[rows], runs, n_simple, self.signs[sets], self.is_chosen[rows], frequency), rows


class SetCounts(NamedTuple):
    """How many sets there are, and how many of them have no row of each class."""

    n_sets: int
    n_lacking: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class SetStrata(UnknownRates):
    """Rows that were drawn on the class within sets, at rates that nobody knows and that may differ by set.

    Attributes
    ----------
    sets : Sets
    counts : SetCounts
    offset : ndarray of shape (n_rows,) or None
        A known part of each row's log odds of the event.
    """

    sets: Sets
    counts: SetCounts
    offset: np.ndarray | None

    @classmethod
    def of(cls, rows: Rows, codes: np.ndarray, offset: np.ndarray | None) -> Self:
        """`codes` number each row's set from 0. Refuses rows that hold no comparison."""
        n_sets = int(codes.max()) + 1
        by_class = np.multiply(codes, 2, dtype=np.intp) + rows.outcome
        counts = np.bincount(by_class, rows.frequency, 2 * n_sets).reshape(n_sets, 2)
        sets = Sets.of(rows, codes, counts)
        if not sets.runs.n_sets:
            raise DesignError(
                f"None of the {n_sets:,} sets has both a case and a control, so there is nothing to compare. Check "
                "that groups names the set, and not the row. In cross-validation, keep sets whole with GroupKFold."
            )
        lacks_first, lacks_second = (int(np.count_nonzero(column == 0)) for column in counts.T)
        plain = UnknownRates.by_class_alone(rows)
        return cls(**vars(plain), sets=sets, counts=SetCounts(n_sets, (lacks_first, lacks_second)), offset=offset)

    @cached_property
    def class_shares(self) -> np.ndarray:
        """Among the sets that have both classes, so that a pair which lost a member does not decide the event."""
        counts = count_codes(self.rows.outcome.take(self.sets.source), 2, self.sets.frequency)
        return counts / counts.sum()

    @property
    def fitted_outcome(self) -> np.ndarray:
        return self.sets.is_chosen

    def variance(self) -> "IndependentSets":
        return IndependentSets(None, self.sets.runs)


@dataclass(frozen=True)
class IndependentSets(IndependentDraws):
    """A set is the independent unit: M = Σ_s T_s T_s', for the sum T_s of its scores, which are laid out as `Sets`."""

    runs: Runs

    def unit_squares(self, scores: RowScores) -> np.ndarray:
        totals = scores.sums(self.runs.codes(), self.runs.n_sets)
        return np.dot(totals.T, totals)


def sets_as_clusters(sets: Sets) -> Clusters:
    """A cluster for each set, whose sandwich allows for there being few."""
    if sets.runs.n_sets < 2:
        raise DesignError("A sandwich needs many sets, and only one has a case and a control. Use cov_type='design'.")
    return Clusters([Codes(np.arange(sets.runs.n_sets), sets.runs.codes())])


def clusters_of_sets(clusters: Clusters, sets: Sets) -> Clusters:
    """The clusters of the rows as `Sets` lays them out, after refusing a set that spans several."""
    codes = np.array([way.codes[sets.source] for way in clusters.ways], dtype=np.intp)
    n_split = max(
        np.count_nonzero(sets.runs.reduce(way, np.minimum) != sets.runs.reduce(way, np.maximum)) for way in codes
    )
    if n_split:
        raise DesignError(
            f"cluster varies within {n_split:,} sets, and a cluster must hold whole sets, such as all the choices of "
            "one person. Name such a column, or leave cluster out: a person who serves in several risk sets needs none."
        )
    if clusters.dyadic:
        members, codes = factorize_integers(codes.ravel())
        ways = [Codes(members, way.astype(np.intp)) for way in codes.reshape(2, -1)]
    else:
        ways = [Codes(*factorize_integers(way)) for way in codes]
    if min(len(way.levels) for way in ways) < 2:
        raise DesignError("The sets that have a case and a control all lie in one cluster. Clustered errors need many.")
    return replace(clusters, ways=ways)
