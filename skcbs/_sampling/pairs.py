"""A matched sample from a population of pairs that is never built."""

from collections.abc import Callable
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.matched import MatchedSample
from skcbs._designs.totals import PopulationCounts
from skcbs._inputs.frames import as_names, column_names, is_frame, split_columns, take_rows
from skcbs._inputs.labels import encode, encode_cells
from skcbs._inputs.messages import check_number, listing
from skcbs._numerics.caching import cached_property
from skcbs._sampling.base import generator
from skcbs._sampling.keys import check_ids
from skcbs._sampling.pair_space import PairDraw, PairSpace, draw_unlinked
from skcbs.exceptions import DesignError


def sample_pairs(
    left: Any,
    right: Any,
    links: Any,
    *,
    id_column: Any,
    cells: Any,
    ratio: float = 5,
    min_controls: int = 2,
    allowed: Callable[[dict[Any, np.ndarray], dict[Any, np.ndarray]], Any] | None = None,
    random_state: Any = None,
) -> tuple[Any, np.ndarray, Design]:
    """Keep every linked pair of units, and draw `ratio` unlinked pairs a link in each cell.

    A cell is a class of left units with a class of right units. Time and memory follow the units, the links and the
    sample, and not the pairs.

    Parameters
    ----------
    left, right : frame of shape (n_units, n_columns)
        The units. If `right` is None or is `left` itself, the pairs are the ordered ones within that table, and no
        unit is paired with itself.
    links : frame of shape (n_links, 2)
        The left and the right id of each linked pair.
    id_column : str
        The column of unique ids, in both tables.
    cells : str or list of str, or None
        The columns, in both tables, that give a unit's class.
    ratio : float, default=5
        Unlinked pairs drawn for each link of a cell.
    min_controls : int, default=2
        The fewest unlinked pairs drawn from a cell. If that would take more than ``ratio * n_links`` pairs from the
        cells without links, those cells are pooled, and that many are drawn from the pool. With 0 they give none.
    allowed : callable, optional
        Rules cells out of the population. ``allowed(left, right)`` gets each side's `cells` columns as a dict of
        arrays, of shapes (n_left_classes, 1) and (1, n_right_classes), and returns True where pairs can be linked.
        It is called for blocks of left classes, so its cost follows the number of cells.
    random_state : int, RandomState or Generator, optional

    Returns
    -------
    pairs : frame of shape (n_drawn, n_left_columns + n_right_columns)
        Both units' columns, with names that end in ``_left`` and ``_right``, sorted by cell.
    y : ndarray of shape (n_drawn,)
        1 for a link, else 0.
    design : MatchedSample
        Its cells are both sides' `cells` columns, and its ``counts`` are exact integers. The pool, if any, is the
        cell whose values are all None. Without cells, the design is `PopulationCounts`.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcbs import sample_pairs
    >>> patents = pd.DataFrame({"id": range(2000), "year": [2001, 2002] * 1000})
    >>> citations = pd.DataFrame({"citing": [1, 3, 5], "cited": [0, 0, 8]})
    >>> pairs, y, design = sample_pairs(
    ...     patents, None, citations, id_column="id", cells="year",
    ...     allowed=lambda citing, cited: citing["year"] >= cited["year"],
    ... )
    >>> pairs.columns.tolist(), len(y)
    (['id_left', 'year_left', 'id_right', 'year_right'], 22)
    >>> design.counts[2002, 2001, 0]
    999997
    """
    check_number("ratio", ratio)
    check_number("min_controls", min_controls, zero=True, whole=True)
    names = as_names(cells, "cells")
    first = _Side(left, "left", id_column, names)
    second = first if right is None or right is left else _Side(right, "right", id_column, names)
    if type(first.frame) is not type(second.frame):
        raise TypeError(f"left and right must be frames of one library; got {type(left)} and {type(right)}.")
    space = PairSpace(first.sizes, second.sizes)
    link_cells, linked = _read_links(links, space, first, second)
    runs = space.runs(None if allowed is None else partial(_allowed_grid, allowed, first, second))
    _refuse_links(links, ~runs.holds(link_cells), "lie in cells that allowed rules out", "Drop them, or allow those.")
    self_pairs = space.number(*[np.arange(len(first.order))] * 2)[1] if second is first else linked[:0]
    taken = np.sort(np.append(self_pairs, linked), kind="stable")
    rng = generator(random_state)
    draw = draw_unlinked(space, runs, link_cells, taken, ratio=ratio, min_controls=min_controls, rng=rng)

    numbers = np.append(draw.pairs, linked)
    order = np.argsort(numbers)
    left_units, right_units = space.units(numbers[order])
    pairs = first.rows(left_units, "_left").with_columns(*second.rows(right_units, "_right").iter_columns())
    design = _design(draw, first, second, names, ratio, min_controls)
    design.set_params(ignore_columns=[f"{id_column}_left", f"{id_column}_right"])
    return pairs.to_native(), (order >= len(draw.pairs)).astype(np.int64), design


class _Side:
    """A table of units, with the order that sorts them by class."""

    def __init__(self, frame: Any, argument: str, id_column: Any, names: list[Any]) -> None:
        if not is_frame(frame):
            raise TypeError(f"{argument} must be a data frame in memory, one row a unit; got {type(frame).__name__}.")
        lacking = [name for name in [id_column, *names] if name not in column_names(frame)]
        if lacking:
            raise DesignError(f"{argument} lacks the column {listing(lacking)}. It has {listing(column_names(frame))}.")
        if not len(frame):
            raise ValueError(f"{argument} has no rows.")
        self.frame, self.argument, self.names = frame, argument, names
        self.ids = nw.from_native(frame[id_column], series_only=True)
        check_ids(self.ids, id_column)
        self.classes, codes = [()], np.zeros(len(frame), dtype=np.int8)
        if names:
            self.classes, codes = encode_cells([frame[n] for n in names], [f"The cell column {n!r}" for n in names])
        self.sizes, self.order = np.bincount(codes), np.argsort(codes, kind="stable")

    @cached_property
    def class_values(self) -> dict[Any, np.ndarray]:
        """The cell columns, with one value a class."""
        one_each = self.order[np.cumsum(self.sizes) - 1]
        return {name: np.asarray(take_rows(self.frame[name], one_each)) for name in self.names}

    def find(self, ids: Any) -> np.ndarray:
        """The units that have these ids; -1 for none."""
        own, wanted = self.ids.to_numpy(), nw.from_native(ids, series_only=True).to_numpy()
        if own.dtype.kind != wanted.dtype.kind:  # NumPy would round wide integers to floats
            own, wanted = own.astype(object), wanted.astype(object)
        levels, codes = encode(np.concatenate([own, wanted]), f"The ids in links and in {self.argument}", sort=False)
        unit = np.full(len(levels), -1)
        unit[codes[self.order]] = np.arange(len(own))
        return unit[codes[len(own) :]]

    def rows(self, units: np.ndarray, suffix: str) -> nw.DataFrame:
        """The rows of these units, with the suffix on every name."""
        rows = nw.maybe_reset_index(nw.from_native(take_rows(self.frame, self.order[units]), eager_only=True))
        return rows.rename({name: f"{name}{suffix}" for name in rows.columns})


def _read_links(links: Any, space: PairSpace, first: _Side, second: _Side) -> tuple[np.ndarray, np.ndarray]:
    """The cells and the numbers of the linked pairs."""
    if not (is_frame(links) and links.shape[1] == 2 and len(links)):
        raise ValueError(
            "links must be a data frame with one row or more and two columns, the left id and then the right; got "
            f"{type(links).__name__} of shape {getattr(links, 'shape', None)}."
        )
    units = [side.find(ids) for side, ids in zip([first, second], split_columns(links), strict=True)]
    for side, found in zip([first, second], units, strict=True):
        _refuse_links(
            links, found < 0, f"have unknown ids, which {side.argument} lacks", "Drop them, or add the units."
        )
    if second is first:
        _refuse_links(links, units[0] == units[1], "join a unit to itself", "One table has no self-pairs: drop them.")
    cells, numbers = space.number(*units)
    repeated = np.ones(len(numbers), dtype=bool)
    repeated[np.unique(numbers, return_index=True)[1]] = False
    _refuse_links(links, repeated, "are repeated", "A pair is linked or not: drop the duplicates.")
    return cells, numbers


def _refuse_links(links: Any, bad: np.ndarray, fault: str, remedy: str) -> None:
    if bad.any():
        examples = nw.from_native(take_rows(links, np.flatnonzero(bad)[:3]), eager_only=True).rows()
        raise DesignError(f"{np.count_nonzero(bad)} links {fault}, such as {listing(examples)}. {remedy}")


def _allowed_grid(allowed: Callable, first: _Side, second: _Side, block: slice) -> np.ndarray:
    left = {name: values[block, None] for name, values in first.class_values.items()}
    right = {name: values[None] for name, values in second.class_values.items()}
    grid, shape = np.asarray(allowed(left, right)), (len(first.sizes[block]), len(second.sizes))
    if grid.dtype != bool or grid.ndim != 2 or any(n not in (1, m) for n, m in zip(grid.shape, shape, strict=True)):
        raise ValueError(
            f"allowed must return booleans of shape {shape}, as left['year'] >= right['year'] does; got {grid.dtype} "
            f"of shape {grid.shape}."
        )
    return np.broadcast_to(grid, shape)


def _design(draw: PairDraw, first: _Side, second: _Side, names: list[Any], ratio: float, min_controls: int) -> Design:
    if not names:
        n_unlinked, n_links = draw.counts[0].tolist()
        return PopulationCounts({0: n_unlinked, 1: n_links}, sizes={0: len(draw.pairs), 1: n_links})
    left, right = np.divmod(draw.cells, len(second.classes))
    cells = [first.classes[a] + second.classes[b] for a, b in zip(left.tolist(), right.tolist(), strict=True)]
    counts = {(*cell, y): both[y] for cell, both in zip(cells, draw.counts.tolist(), strict=True) for y in (0, 1)}
    columns = [f"{name}{suffix}" for suffix in ("_left", "_right") for name in names]
    pool_size = None
    if draw.pool is not None:
        counts[*[None] * len(columns), 0], pool_size = draw.pool
    return MatchedSample(
        counts, ratio=ratio, cells=columns, min_controls=min_controls, pos_label=1, pool_size=pool_size
    )
