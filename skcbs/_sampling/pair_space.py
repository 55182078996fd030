"""All pairs of two lists of units, as a range of integers that is never built.

A unit here is one end of a pair, and its class is its combination of the values of the cell columns.

Units are sorted by class. Cell ``l * n_right_classes + r`` holds the pairs of left class l and right class r, and the
pairs are numbered cell after cell. So a run of cells is a run of pairs, and everything is done on the ends of runs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skcbs._designs.matched import matched_sizes
from skcbs._numerics.caching import cached_property
from skcbs._sampling.select import draw_ranks, ranges, skip

_BLOCK_CELLS = 1 << 22  # asked of `allowed` at once: four megabytes of booleans


class PairRuns(NamedTuple):
    """Sorted ranges of cells that do not overlap."""

    starts: np.ndarray
    stops: np.ndarray

    def holds(self, cells: np.ndarray) -> np.ndarray:
        """Whether each cell is in a run."""
        n_started = np.searchsorted(self.starts, cells, side="right")
        n_stopped = np.searchsorted(self.stops, cells, side="right")
        return n_started > n_stopped

    def without(self, cells: np.ndarray) -> "PairRuns":
        """The runs split around some of their cells."""
        return PairRuns(np.sort(np.append(self.starts, cells + 1)), np.sort(np.append(self.stops, cells)))


@dataclass(frozen=True)
class PairSpace:
    """The numbering, for classes with these numbers of units. A unit is its position in its side's sorted list."""

    left_sizes: np.ndarray
    right_sizes: np.ndarray

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        """For each side: every class's first unit, and then the number of units."""
        return np.append(0, np.cumsum(self.left_sizes)), np.append(0, np.cumsum(self.right_sizes))

    def first_pair(self, cells: np.ndarray) -> np.ndarray:
        """The number of each cell's first pair; for the cell after the last, the number of pairs."""
        left_edges, right_edges = self._edges
        left, right = np.divmod(cells, len(self.right_sizes))
        of_earlier_left_classes = left_edges[left] * right_edges[-1]
        left_size = np.append(self.left_sizes, 0)[left]
        of_earlier_right_classes = left_size * right_edges[right]
        return of_earlier_left_classes + of_earlier_right_classes

    def number(self, left_units: np.ndarray, right_units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells and the numbers of pairs of units."""
        left_edges, right_edges = self._edges
        left, right = _run_of(left_edges, left_units), _run_of(right_edges, right_units)
        cells = left * len(self.right_sizes) + right
        # Within a cell the pairs are a table, read by rows: a row per left unit, and a column per right unit.
        row = left_units - left_edges[left]
        column = right_units - right_edges[right]
        return cells, self.first_pair(cells) + row * self.right_sizes[right] + column

    def units(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The units of numbered pairs: the inverse of `number`."""
        left_edges, right_edges = self._edges
        n_right_units = right_edges[-1]
        # Each left unit has n_right_units pairs, so a left class starts at its first unit times that.
        left = _run_of(left_edges, pairs // n_right_units)
        within_left_class = pairs - left_edges[left] * n_right_units
        # Within it each right unit has as many pairs as the left class has units.
        right = _run_of(right_edges, within_left_class // self.left_sizes[left])
        within_cell = pairs - self.first_pair(left * len(self.right_sizes) + right)
        row, column = np.divmod(within_cell, self.right_sizes[right])
        return left_edges[left] + row, right_edges[right] + column

    def runs(self, allowed: Callable[[slice], np.ndarray] | None) -> PairRuns:
        """The allowed cells. `allowed` gives their grid for a slice of the left classes."""
        n_left, n_right = len(self.left_sizes), len(self.right_sizes)
        if allowed is None:
            return PairRuns(np.array([0]), np.array([n_left * n_right]))
        step = _BLOCK_CELLS // n_right + 1
        changes = []
        for first in range(0, n_left, step):
            flags = allowed(slice(first, first + step)).ravel()
            flips = np.diff(flags, prepend=False, append=False)
            changes.append(first * n_right + np.flatnonzero(flips))
        # The changes alternate: a run starts, and then it stops.
        starts, stops = np.concatenate(changes).reshape(-1, 2).T
        return PairRuns(starts, stops)


class PairDraw(NamedTuple):
    """Unlinked pairs, and the exact counts of the population that they came from.

    Attributes
    ----------
    pairs : ndarray
        The numbers of the drawn pairs.
    cells, counts : ndarray of shape (n_cells,) and (n_cells, 2)
        The cells that were drawn from one by one, with their unlinked and linked pairs.
    pool : tuple of int, or None
        The number of pairs in all other allowed cells, and how many of them were drawn.
    """

    pairs: np.ndarray
    cells: np.ndarray
    counts: np.ndarray
    pool: tuple[int, int] | None


def draw_unlinked(
    space: PairSpace,
    allowed: PairRuns,
    link_cells: np.ndarray,
    taken: np.ndarray,
    *,
    ratio: float,
    min_controls: int,
    rng: np.random.Generator,
) -> PairDraw:
    """Match unlinked pairs to the links. `taken` holds the sorted numbers of the links and of any self-pairs.

    The other pairs are free. They are drawn by their ranks among the free pairs, which `skip` turns into numbers.
    """

    def free_before(cells: np.ndarray) -> np.ndarray:
        """The number of free pairs in all earlier cells: the rank of each cell's first free pair."""
        first = space.first_pair(cells)
        return first - np.searchsorted(taken, first)

    cells, n_links = np.unique(link_cells, return_counts=True)

    # 1. The cells without links are pooled if their minimum would cost more than the budget. Else they join the others.
    linkless = allowed.without(cells)
    run_starts = free_before(linkless.starts)
    run_lengths = free_before(linkless.stops) - run_starts
    cells_per_run = linkless.stops - linkless.starts
    n_linkless_pairs = int(run_lengths.sum())
    cost = max(min_controls, 1) * int(cells_per_run.sum())
    budget = int(np.ceil(ratio * len(link_cells)))
    pool = None
    pooled = np.zeros(0, dtype=np.int64)
    if n_linkless_pairs and cost > budget:
        pool_size = min(n_linkless_pairs, budget) if min_controls else 0
        pool = n_linkless_pairs, pool_size
        ranks = draw_ranks(np.array([n_linkless_pairs]), np.array([pool_size]), rng)
        pooled = _place(ranks, run_starts, run_lengths)
    elif n_linkless_pairs:
        linkless_cells = ranges(linkless.starts, cells_per_run)
        cells = np.append(cells, linkless_cells)
        n_links = np.append(n_links, np.zeros(len(linkless_cells), dtype=np.int64))

    # 2. Draw cell by cell.
    cell_starts = free_before(cells)
    n_unlinked = free_before(cells + 1) - cell_starts
    counts = np.column_stack([n_unlinked, n_links])
    unlinked, linked = 0, 1  # the columns of `counts`
    sizes = matched_sizes(counts, linked, ratio, min_controls)[:, unlinked].astype(np.int64)
    matched = _place(draw_ranks(n_unlinked, sizes, rng), cell_starts, n_unlinked)

    pairs = skip(np.append(matched, pooled), taken)
    has_pairs = counts.any(axis=1)  # a class of one unit has only its self-pair
    return PairDraw(pairs, cells[has_pairs], counts[has_pairs], pool)


def _place(ranks: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The integers at these ranks among several ranges, one range after another."""
    edges = np.append(0, np.cumsum(lengths))
    run = _run_of(edges, ranks)
    return starts[run] + ranks - edges[run]


def _run_of(edges: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The k for which ``edges[k] <= position < edges[k + 1]``."""
    return np.searchsorted(edges, positions, side="right") - 1
