"""Which class is the event. Samplers, tables, effects, scorers and plots all ask here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_series

from skcbs._designs.entries import read_table
from skcbs._inputs.labels import label_position, plain_list
from skcbs.exceptions import DesignError

_TIED = 1e-9  # a relative gap between two totals that is only rounding


def has_natural_event(labels: list[Any]) -> bool:
    """Whether the labels are {0, 1}, {-1, 1} or booleans, so that the second is the event."""
    return labels in ([0, 1], [-1, 1])


def find_event(classes: np.ndarray, totals: np.ndarray, pos_label: Any = None) -> int | None:
    """The event's position: `pos_label`; else 1 or True; else the rarest class by `totals`. None if that is a tie."""
    if pos_label is None and has_natural_event(plain_list(classes)):
        return 1
    if pos_label is None and np.count_nonzero(totals <= totals.min() * (1 + _TIED)) > 1:
        return None
    return case_position(classes, totals, pos_label)


def case_position(classes: np.ndarray, totals: np.ndarray, pos_label: Any) -> int:
    """The position of the class that a draw keeps whole: `pos_label`, or the rarest (the last of equals)."""
    if pos_label is None:
        return len(totals) - 1 - int(np.argmin(totals[::-1]))
    return label_position(plain_list(classes), pos_label, "pos_label", DesignError)


def rarer_text_label(totals: Any) -> str | None:
    """The event, before any rows are seen, where a table of totals has just two labels of text; else None."""
    if not (isinstance(totals, Mapping) or is_pandas_series(totals)):
        return None
    keys, values, _ = read_table(totals, "The table of totals")
    if len(keys) != 2 or not all(len(key) == 1 and isinstance(key[0], str) for key in keys):
        return None
    labels = np.array([key[0] for key in keys], dtype=object)
    position = find_event(labels, np.array(values, dtype=float))
    return None if position is None else labels[position]


def no_event_error(classes: np.ndarray) -> DesignError:
    """The error for a tie."""
    labels = plain_list(classes)
    return DesignError(
        f"No label of {labels} is rarer than all the others, so nothing says which is the event. Name it, as in "
        f"pos_label={labels[0]!r}."
    )
