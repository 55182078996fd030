"""A table of shares, counts, rates or sizes, lined up with the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcbs._designs.entries import Entries, spelled
from skcbs._designs.key_order import keyed_like
from skcbs._designs.rows import Rows
from skcbs._inputs.labels import count_codes, plain_list
from skcbs._inputs.messages import listing
from skcbs._inputs.numbers import is_number
from skcbs.exceptions import DesignError

RECODING = (
    "cross_val_predict, and ensembles such as VotingClassifier, recode the sorted labels as 0, 1, ... before they fit: "
    "there, code y and the design that way yourself. OneVsRestClassifier merges labels: fit all classes at once."
)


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

    def layout(self, rows: Rows) -> dict[str, Any]:
        """The fields of a `Strata` that do not depend on the table's values."""
        return {"rows": rows, "group": self.group, "stratum": self.stratum, "drawn": self.present}

    def on_cells(self, cells: list[tuple]) -> np.ndarray:
        """The values for these cells, in their order, with NaN for those that the table lacks."""
        if cells == self.cells:
            return self.values
        line = {cell: t for t, cell in enumerate(self.cells)}
        padded = np.vstack([self.values, np.full(len(self.labels), np.nan)])
        return padded[[line.get(cell, -1) for cell in cells]]

    def keys(self, where: np.ndarray) -> str:
        """Show the strata picked by a boolean grid."""
        return listing(spelled((*self.cells[t], self.labels[g])) for t, g in np.argwhere(where))


def align_table(entries: Entries, rows: Rows, argument: str) -> Table:
    """Line a table of numbers up with the rows. Every row's stratum must have an entry."""
    classes = plain_list(rows.classes)
    numbers = _numbers(entries, argument)
    keys = keyed_like(rows, entries, argument)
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
            f"{listing(map(spelled, entries.keys))}. Add the entries, or spell the keys as the data do."
        )
    return table


def are_codes(classes: list[Any]) -> bool:
    """Whether the labels are 0, 1, ..., as a meta-estimator would have recoded them."""
    return classes == list(range(len(classes))) and not isinstance(classes[0], bool)


def _numbers(entries: Entries, argument: str) -> np.ndarray:
    for key, value in zip(entries.keys, entries.values, strict=True):
        if not ((type(value) in (int, float) or is_number(value)) and 0 <= float(value) < np.inf):
            raise DesignError(f"{argument} must hold finite numbers of at least 0; {spelled(key)!r} has {value!r}.")
    return np.array(entries.values, dtype=float)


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
            + (f" {RECODING}" if are_codes(classes) else "")
        )
    labels = list(dict.fromkeys(owner[label] for label in classes))
    return labels, np.array([labels.index(owner[label]) for label in classes])
