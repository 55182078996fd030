"""Which part of a table's keys is which cell column, and which is the label.

Parts that are named like a cell column or like y are put in its place. The others keep their order.
"""

from itertools import combinations
from typing import Any

from skcbs._designs.entries import Entries, is_a_name, spelled
from skcbs._designs.rows import Rows
from skcbs._inputs.label_words import is_distinctive
from skcbs._inputs.labels import plain_list
from skcbs._inputs.messages import listing, warn
from skcbs.exceptions import DesignError, DesignWarning


def keyed_like(rows: Rows, entries: Entries, argument: str) -> list[tuple]:
    """The table's keys as ``(cell, ..., label)``. A key that is only a cell stands for all classes together."""
    width = len(entries.names)
    n_cell_columns = len(rows.cell_keys[0])
    if width not in (n_cell_columns, n_cell_columns + 1):
        raise DesignError(
            f"The keys of {argument} have {width} parts, such as {spelled(entries.keys[0])!r}, but there are "
            f"{n_cell_columns} cell columns. A key is the cell's values and then the label. Name the cell columns "
            "with cells=, or pass their values to fit."
        )

    # 1. Put the parts in the order of the rows' columns.
    order = _order_by_name(entries.names, rows.names[:width])
    names = [entries.names[part] for part in order]
    keys = entries.keys
    if order != sorted(order):
        keys = [tuple(key[part] for part in order) for key in keys]

    # 2. Check the parts that only their position has placed.
    has_label = width > n_cell_columns
    unmatched = [part for part, name in enumerate(names) if name is None or name != rows.names[part]]
    if not has_label and width - 1 in unmatched:
        _refuse_labels_as_cells(keys, rows, argument)
    _refuse_unknown_order(keys, names, unmatched, rows, argument)
    for part in unmatched:
        _doubt_other_name(keys, names[part], part, rows, argument)

    # 3. End each key with its label.
    if has_label:
        return keys
    every_class = frozenset(plain_list(rows.classes))
    return [(*key, every_class) for key in keys]


def _order_by_name(names: list[Any], wanted: tuple) -> list[int]:
    """For each wanted column, the part of a key that stands for it."""
    free_parts = list(range(len(names)))
    part_of_place: dict[int, int] = {}
    for place, name in enumerate(wanted):
        namesakes = [part for part in free_parts if name is not None and names[part] == name]
        if namesakes:
            part_of_place[place] = namesakes[0]
            free_parts.remove(namesakes[0])
    for place in range(len(wanted)):
        if place not in part_of_place:
            part_of_place[place] = free_parts.pop(0)
    return [part_of_place[place] for place in range(len(wanted))]


def _refuse_labels_as_cells(keys: list[tuple], rows: Rows, argument: str) -> None:
    """Refuse keys that would be read as cells alone, but whose last parts are just the classes."""
    classes = plain_list(rows.classes)
    if {key[-1] for key in keys} == set(classes):
        raise DesignError(
            f"There are cells, but the keys of {argument} ({listing(map(spelled, keys))}) look like labels. Key it by "
            f"(cell, label). If sampling depended on the cell alone, key it by (cell, frozenset({classes})), or give "
            "a pandas series whose index is named after the cell column, as value_counts does."
        )


def _refuse_unknown_order(keys: list[tuple], names: list[Any], unmatched: list[int], rows: Rows, argument: str) -> None:
    """A table with names may have its parts in any order. Refuse two that no name places, and that would both fit."""
    doubtful = [part for part in unmatched if is_a_name(names[part])]
    for first, second in combinations(doubtful, 2):
        first_fits_second = _values_of(rows, second) <= {key[first] for key in keys}
        second_fits_first = _values_of(rows, first) <= {key[second] for key in keys}
        if first_fits_second and second_fits_first:
            raise DesignError(
                f"{argument} has the levels {names[first]!r} and {names[second]!r}, but y and the cells do not carry "
                "those names, and the levels would fit them in either order. Pass y and the cells as named series, or "
                f"give {argument} as a dict whose keys are (cell, ..., label)."
            )


def _values_of(rows: Rows, part: int) -> set[Any]:
    """What the rows hold in one part of a key."""
    if part == len(rows.cell_keys[0]):
        return set(plain_list(rows.classes))
    return {cell[part] for cell in rows.cell_keys}


def _doubt_other_name(keys: list[tuple], name: Any, part: int, rows: Rows, argument: str) -> None:
    """Warn if a part of the keys has one chosen name, and the column that it is read as has another.

    The table may then be by another column with the same values. That is likely enough of 0 and 1, but not of labels
    such as "bus" and "rail".
    """
    own_name = rows.names[part]
    if not (is_a_name(name) and is_a_name(own_name)):
        return
    if part == len(rows.cell_keys[0]):
        labels = _values_of(rows, part)
        if all(map(is_distinctive, labels)) and labels <= {key[part] for key in keys}:
            return
        column = "y"
        way_out = f"If the sample was drawn on {name!r} and not on y, keep that column in X and pass cells={name!r}."
    else:
        column = "the cell column"
        way_out = f"If they differ, make the table by {own_name!r}, or pass cells={name!r}."
    warn(
        f"{argument} is a table by {name!r}, but it is read as one by {column}, which is called {own_name!r}. "
        f"If they are the same, give them one name. {way_out}",
        DesignWarning,
    )
