"""All pairs of two lists of units, as a range of integers that is never built.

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

_BLOCK_CELLS = 1 << 22


class Runs(NamedTuple):
    """Sorted ranges of cells that do not overlap."""

    starts: np.ndarray
    stops: np.ndarray

    def holds(self, cells: np.ndarray) -> np.ndarray:
        """Whether each cell is in a run."""
        return np.searchsorted(self.starts, cells, side="right") > np.searchsorted(self.stops, cells, side="right")

    def without(self, cells: np.ndarray) -> "Runs":
        """The runs split around some of their cells."""
        return Runs(np.sort(np.append(self.starts, cells + 1)), np.sort(np.append(self.stops, cells)))


@dataclass(frozen=True)
class PairSpace:
    """The numbering, for classes with these numbers of units. A unit is its position in its side's sorted list."""

    left_sizes: np.ndarray
    right_sizes: np.ndarray

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        return np.append(0, np.cumsum(self.left_sizes)), np.append(0, np.cumsum(self.right_sizes))

    def first_pair(self, cells: np.ndarray) -> np.ndarray:
        """The number of each cell's first pair; for the cell after the last, the number of pairs."""
        left_edges, right_edges = self._edges
        left, right = np.divmod(cells, len(self.right_sizes))
        return left_edges[left] * right_edges[-1] + np.append(self.left_sizes, 0)[left] * right_edges[right]

    def number(self, left_units: np.ndarray, right_units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells and the numbers of pairs of units."""
        left_edges, right_edges = self._edges
        left, right = _run_of(left_edges, left_units), _run_of(right_edges, right_units)
        cells = left * len(self.right_sizes) + right
        within = (left_units - left_edges[left]) * self.right_sizes[right] + right_units - right_edges[right]
        return cells, self.first_pair(cells) + within

    def units(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The units of numbered pairs."""
        left_edges, right_edges = self._edges
        left = _run_of(left_edges, pairs // right_edges[-1])
        right = _run_of(right_edges, (pairs - left_edges[left] * right_edges[-1]) // self.left_sizes[left])
        row, column = np.divmod(pairs - self.first_pair(left * len(self.right_sizes) + right), self.right_sizes[right])
        return left_edges[left] + row, right_edges[right] + column

    def runs(self, allowed: Callable[[slice], np.ndarray] | None) -> Runs:
        """The allowed cells. `allowed` gives their grid for a slice of the left classes."""
        n_left, n_right = len(self.left_sizes), len(self.right_sizes)
        if allowed is None:
            return Runs(np.array([0]), np.array([n_left * n_right]))
        step, changes = _BLOCK_CELLS // n_right + 1, []
        for first in range(0, n_left, step):
            flags = allowed(slice(first, first + step)).ravel()
            changes.append(first * n_right + np.flatnonzero(np.diff(flags, prepend=False, append=False)))
        return Runs(*np.concatenate(changes).reshape(-1, 2).T)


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
    allowed: Runs,
    link_cells: np.ndarray,
    taken: np.ndarray,
    *,
    ratio: float,
    min_controls: int,
    rng: np.random.Generator,
) -> PairDraw:
    """Match unlinked pairs to the links. `taken` holds the sorted numbers of the links and of any self-pairs."""

    def free_before(cells: np.ndarray) -> np.ndarray:
        first = space.first_pair(cells)
        return first - np.searchsorted(taken, first)

    cells, links = np.unique(link_cells, return_counts=True)
    rest = allowed.without(cells)
    budget, pool, pooled = int(np.ceil(ratio * len(link_cells))), None, np.zeros(0, dtype=np.int64)
    starts = free_before(rest.starts)
    lengths = free_before(rest.stops) - starts
    if lengths.any() and max(min_controls, 1) * int((rest.stops - rest.starts).sum()) > budget:
        pool = int(lengths.sum()), min(int(lengths.sum()), budget) if min_controls else 0
        pooled = _place(draw_ranks(np.array(pool[:1]), np.array(pool[1:]), rng), starts, lengths)
    elif lengths.any():
        cells = np.append(cells, ranges(rest.starts, rest.stops - rest.starts))
        links = np.append(links, np.zeros(len(cells) - len(links), dtype=np.int64))
    starts = free_before(cells)
    counts = np.column_stack([free_before(cells + 1) - starts, links])
    sizes = matched_sizes(counts, 1, ratio, min_controls)[:, 0].astype(np.int64)
    matched = _place(draw_ranks(counts[:, 0], sizes, rng), starts, counts[:, 0])
    exists = counts.any(axis=1)  # A class of one unit has only its self-pair.
    return PairDraw(skip(np.append(matched, pooled), taken), cells[exists], counts[exists], pool)


def _place(ranks: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The integers at these ranks among several ranges, one range after another."""
    edges = np.append(0, np.cumsum(lengths))
    run = _run_of(edges, ranks)
    return starts[run] + ranks - edges[run]


def _run_of(edges: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges, positions, side="right") - 1
