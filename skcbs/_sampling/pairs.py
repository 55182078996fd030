"""A matched sample from a population of pairs that is never built."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.matched import MatchedSample
from skcbs._designs.totals import PopulationCounts
from skcbs._docstrings import with_shared_text
from skcbs._inputs.messages import check_number
from skcbs._sampling.base import generator
from skcbs._sampling.pair_inputs import Side, allowed_grid, read_links, read_sides, refuse_links
from skcbs._sampling.pair_space import PairDraw, PairSpace, draw_unlinked


@with_shared_text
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
    """Keep every linked pair of units, and draw `ratio` unlinked pairs per link in each cell.

    A cell is a class of left units with a class of right units. Time and memory follow the units, the links and the
    sample, and not the pairs.

    Parameters
    ----------
    left : data frame of shape (n_left_units, n_left_columns)
        The units that can be a pair's first member, one per row.
    right : data frame of shape (n_right_units, n_right_columns), or None
        The units that can be its second member. If it is None or is `left` itself, the pairs are the ordered ones
        within that table, and no unit is paired with itself.
    links : frame of shape (n_links, 2)
        The left and the right id of each linked pair.
    id_column : str
        The column of unique ids, in both tables.
    cells : str, list of str, mapping or None
        The columns, in both tables, that give a unit's class. ``{"left": columns, "right": columns}`` gives each side
        its own, or None. With `id_column` among a side's columns, controls are matched to each unit of that side.
    ratio : float, default=5
        The number of unlinked pairs to draw per link, within each cell.
    min_controls : int, default=2
        The fewest unlinked pairs drawn from a cell. If that would take more than ``ratio * n_links`` pairs from the
        cells without links, those cells are pooled, and that many are drawn from the pool. With 0 they give none.
    allowed : callable, default=None
        Rules cells out of the population. ``allowed(left, right)`` gets each side's `cells` columns as a dict of
        arrays, of shapes (n_left_classes, 1) and (1, n_right_classes), and returns True where pairs can be linked.
        It is called for blocks of left classes, so its cost follows the number of cells.
    $random_state

    Returns
    -------
    pairs : frame of shape (n_drawn, n_left_columns + n_right_columns)
        Both units' columns, with names that end in ``_left`` and ``_right``, sorted by cell.
    y : ndarray of shape (n_drawn,)
        1 for a link, else 0.
    design : MatchedSample
        Its cells are both sides' `cells` columns, and its ``counts`` are exact integers. The pool, if any, is the
        cell whose values are all None. Without cells, the design is `PopulationCounts`.

    See Also
    --------
    Dyadic : Standard errors for pairs that share members.
    MatchedSample : The design that this returns.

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
    first, second = read_sides(left, right, id_column, cells)

    # 1. Number the pairs, and find the links and the allowed cells among them.
    space = PairSpace(first.sizes, second.sizes)
    link_cells, linked = read_links(links, space, first, second)
    grid_of_block = None if allowed is None else partial(allowed_grid, allowed, first, second)
    runs = space.runs(grid_of_block)
    refuse_links(links, ~runs.holds(link_cells), "lie in cells that allowed rules out", "Drop them, or allow those.")

    # 2. Draw from the pairs that are neither links nor a unit with itself.
    taken = linked
    if second.frame is first.frame:
        same_units = np.empty_like(second.order)  # for each row, its unit on the right
        same_units[second.order] = np.arange(len(second.order))
        _, self_pairs = space.number(np.arange(len(first.order)), same_units[first.order])
        taken = np.append(self_pairs, linked)
    taken = np.sort(taken, kind="stable")
    rng = generator(random_state)
    draw = draw_unlinked(space, runs, link_cells, taken, ratio=ratio, min_controls=min_controls, rng=rng)

    # 3. Build the rows of the drawn pairs and of the links.
    numbers = np.append(draw.pairs, linked)
    order = np.argsort(numbers)
    is_link = order >= len(draw.pairs)
    left_units, right_units = space.units(numbers[order])
    left_rows = first.rows(left_units, "_left")
    right_rows = second.rows(right_units, "_right")
    pairs = left_rows.with_columns(*right_rows.iter_columns())

    design = _design(draw, first, second, ratio, min_controls)
    design.set_params(ignore_columns=[f"{id_column}_left", f"{id_column}_right"])
    return pairs.to_native(), is_link.astype(np.int64), design


def _design(draw: PairDraw, first: Side, second: Side, ratio: float, min_controls: int) -> Design:
    """The design of the draw. A cell is the left class's values and then the right class's."""
    columns = [f"{name}_left" for name in first.names] + [f"{name}_right" for name in second.names]
    if not columns:
        n_unlinked, n_links = draw.counts[0].tolist()
        return PopulationCounts({0: n_unlinked, 1: n_links}, sizes={0: len(draw.pairs), 1: n_links})
    left, right = np.divmod(draw.cells, len(second.classes))
    cells = [first.classes[a] + second.classes[b] for a, b in zip(left.tolist(), right.tolist(), strict=True)]
    counts = {}
    for cell, (n_unlinked, n_links) in zip(cells, draw.counts.tolist(), strict=True):
        counts[*cell, 0] = n_unlinked
        counts[*cell, 1] = n_links
    pool_size = None
    if draw.pool is not None:
        pool_cell = (None,) * len(columns)
        pool_population, pool_size = draw.pool
        counts[*pool_cell, 0] = pool_population
    return MatchedSample(
        counts, ratio=ratio, cells=columns, min_controls=min_controls, pos_label=1, pool_size=pool_size
    )
