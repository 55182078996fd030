"""Tables of shares, counts, rates or sizes: reading them, and lining them up with the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from skcbs._designs.rows import Rows
from skcbs._inputs.frames import is_frame
from skcbs._inputs.labels import count_codes, plain, plain_list
from skcbs._inputs.messages import listing
from skcbs.exceptions import DesignError

_RECODED = " If this is cross_val_predict, it recodes the sorted labels as 0, 1, ...: code y and the table so yourself."
_BUILT_IN = (int, str, float, bool)


@dataclass(frozen=True)
class Table:
    """A user's table, as a grid of cells by groups of classes. A stratum is one entry of the grid.

    Attributes
    ----------
    cells : list of tuple
        The cells of the rows, in their order, and then those that only the table has.
    labels : list
        What the table calls each group: a label, or a frozenset of labels.
    group : ndarray of shape (n_classes,)
        The group of each class of the rows.
    values : ndarray of shape (n_cells, n_groups)
        NaN where the table has no entry.
    stratum : ndarray of shape (n_rows,)
        Each row's position in the flattened grid.
    present : ndarray of shape (n_cells, n_groups)
        The number of units among the rows.
    absent : dict of key to value
        The entries for labels that no row has.
    """

    cells: list[tuple]
    labels: list[Any]
    group: np.ndarray
    values: np.ndarray
    stratum: np.ndarray
    present: np.ndarray
    absent: dict[tuple, float]

    def keys(self, where: np.ndarray) -> str:
        """Show the strata picked by a boolean grid."""
        return listing(_spelled((*self.cells[t], self.labels[g])) for t, g in np.argwhere(where))


def read_table(table: Any, argument: str, wanted: Sequence[Any] = ()) -> dict[tuple, Any]:
    """Any accepted form of table, as ``{(cell, ..., label): value}`` with plain keys.

    `wanted` names the cell columns and then y. Levels of the table that have those names are put in that order.
    """
    names: list[Any] = []
    if is_pandas_dataframe(table) and (any(n is not None for n in table.index.names) or table.columns.name is not None):
        table = table.iloc[:, 0] if table.shape[1] == 1 else table.stack(future_stack=True).dropna()
    if isinstance(table, Mapping):
        keys, values = list(table), list(table.values())
    elif is_pandas_series(table):
        keys, values, names = table.index.tolist(), table.tolist(), list(table.index.names)
    elif is_frame(table):
        frame = nw.from_native(table)
        *key_columns, values = (column.to_list() for column in frame.iter_columns())
        keys, names = list(zip(*key_columns, strict=True)), frame.columns[:-1]
    else:
        raise DesignError(
            f"{argument} must be a mapping such as {{label: value}} or {{(cell, label): value}}, or the result of "
            f"value_counts, crosstab or group_by().len(); got {table!r}."
        )
    keys = [tuple(map(_plain_part, key)) if isinstance(key, tuple) else (_plain_part(key),) for key in keys]
    if len({len(key) for key in keys}) != 1:
        raise DesignError(f"{argument} needs one or more keys, all of one length; got {listing(map(_spelled, keys))}.")
    wanted = wanted[: len(names)]  # a table of cells alone has no level for y
    if names and len(names) == len(wanted):
        named = [names.index(name) if name is not None and name in names else None for name in wanted]
        others = (level for level in range(len(names)) if level not in named)
        order = [next(others) if level is None else level for level in named]
        keys = [tuple(key[level] for level in order) for key in keys]
    entries = dict(zip(keys, values, strict=True))
    if len(entries) < len(keys):
        raise DesignError(f"{argument} lists a stratum more than once. Add up the entries of each stratum first.")
    return entries


def align_table(entries: Mapping[tuple, Any], rows: Rows, argument: str) -> Table:
    """Line the numbers of `read_table` up with the rows. Every row's stratum must have an entry."""
    classes = plain_list(rows.classes)
    numbers = _numbers(entries, argument)
    keys = _with_labels(list(entries), rows, classes, argument)
    labels, group = _groups(dict.fromkeys(key[-1] for key in keys), classes, argument)
    column = {label: g for g, label in enumerate(labels)}
    line = {cell: t for t, cell in enumerate(rows.cell_keys)}
    lines = np.array([line.setdefault(key[:-1], len(line)) for key in keys])
    columns = np.array([column.get(key[-1], -1) for key in keys])
    values = np.full((len(line), len(labels)), np.nan)
    known = columns >= 0
    values[lines[known], columns[known]] = numbers[known]
    stratum = rows.strata_codes(group)
    present = count_codes(stratum, values.size, rows.frequency).reshape(values.shape)
    absent = {keys[k]: numbers[k] for k in np.flatnonzero(~known)}
    table = Table(list(line), labels, group, values, stratum, present, absent)
    lacking = np.isnan(values) & (present > 0)
    if lacking.any():
        raise DesignError(
            f"{argument} has no entry for {table.keys(lacking)}, which the data hold. Its keys are "
            f"{listing(map(_spelled, entries))}. Add the entries, or spell the keys as the data do."
        )
    return table


def _spelled(key: tuple) -> Any:
    return key[0] if len(key) == 1 else key


def _plain_part(part: Any) -> Any:
    if type(part) in _BUILT_IN:
        return part
    return frozenset(map(plain, part)) if isinstance(part, frozenset) else plain(part)


def _numbers(entries: Mapping[tuple, Any], argument: str) -> np.ndarray:
    for key, value in entries.items():
        if not ((type(value) in (int, float) or isinstance(value, Real)) and 0 <= value < np.inf):
            raise DesignError(f"{argument} must hold finite numbers of at least 0; {_spelled(key)!r} has {value!r}.")
    return np.array(list(entries.values()), dtype=float)


def _with_labels(keys: list[tuple], rows: Rows, classes: list[Any], argument: str) -> list[tuple]:
    """Keys that end in a label. A key that is only a cell stands for all classes together."""
    width, n_cell_columns = len(keys[0]), len(rows.cell_keys[0])
    if width == n_cell_columns + 1:
        return keys
    if width != n_cell_columns:
        raise DesignError(
            f"The keys of {argument} have {width} parts, such as {_spelled(keys[0])!r}, but there are "
            f"{n_cell_columns} cell columns. A key is the cell's values and then the label. Name the cell columns "
            "with cells=, or pass their values to fit."
        )
    if {key[-1] for key in keys} == set(classes):
        raise DesignError(
            f"There are cells, but the keys of {argument} ({listing(map(_spelled, keys))}) look like labels. Key it "
            f"by (cell, label), or by (cell, frozenset({classes})) if sampling depended on the cell alone."
        )
    return [(*key, frozenset(classes)) for key in keys]


def _groups(table_labels: Mapping[Any, None], classes: list[Any], argument: str) -> tuple[list[Any], np.ndarray]:
    """The table's labels that cover a class, and the position among them of each class."""
    owner: dict[Any, Any] = {}
    for label in table_labels:
        for member in label if isinstance(label, frozenset) else [label]:
            if owner.setdefault(member, label) != label:
                raise DesignError(
                    f"{argument} puts the label {member!r} in two strata, {owner[member]!r} and {label!r}. Strata "
                    "must not overlap, and must group the labels in the same way in every cell."
                )
    lacking = [label for label in classes if label not in owner]
    if lacking:
        raise DesignError(
            f"{argument} has no entry for the label {listing(lacking)} of y. Its labels are {listing(owner)}, and "
            f"y's are {listing(classes)}. Give every label an entry, spelled as in y."
            + _RECODED
            * (classes == list(range(len(classes))))
        )
    labels = list(dict.fromkeys(owner[label] for label in classes))
    return labels, np.array([labels.index(owner[label]) for label in classes])
