"""Which class is the event. Samplers, tables, effects, scorers and plots all ask here."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_series

from skcbs._designs.entries import read_table
from skcbs._inputs.label_words import leaning, reads_less_as_event
from skcbs._inputs.labels import label_position, plain_list
from skcbs.exceptions import DesignError

_TIED = 1e-9  # a relative gap between two totals that is only rounding


class EventRule(Enum):
    """What settles the event, unless it leaves a doubt."""

    NAMED = auto()
    NATURAL = auto()
    RARER_IN_POPULATION = auto()
    RARER_IN_SAMPLE = auto()


def event_rule(classes: np.ndarray, pos_label: Any, *, knows_shares: bool) -> EventRule:
    """The first rule that applies."""
    if pos_label is not None:
        return EventRule.NAMED
    if has_natural_event(plain_list(classes)):
        return EventRule.NATURAL
    return EventRule.RARER_IN_POPULATION if knows_shares else EventRule.RARER_IN_SAMPLE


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


def find_event_in_sample(classes: np.ndarray, counts: np.ndarray, pos_label: Any) -> int | None:
    """`find_event` where only the rows' counts are known. None too if the labels' wording contradicts them.

    A study may well have more cases than controls, and its odds ratios would then be inverted.
    """
    if pos_label is None and _contradict(classes, counts):
        return None
    return find_event(classes, counts, pos_label)


def _contradict(classes: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the commoner of two labels reads as the event."""
    if len(classes) != 2 or find_event(classes, counts) is None:
        return False
    rarer, commoner = classes[np.argsort(counts)]
    return reads_less_as_event(rarer, commoner)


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


def no_event_error(classes: np.ndarray, counts: np.ndarray | None = None) -> DesignError:
    """The error for a tie, or for `counts` that `find_event_in_sample` did not trust."""
    labels = plain_list(classes)
    if counts is not None and _contradict(classes, counts):
        rarer, commoner = (labels[position] for position in np.argsort(counts))
        return DesignError(
            f"By default the event is the label with fewer rows, which is {rarer!r}, but the wording suggests "
            f"{commoner!r}. Name the event with pos_label, as in pos_label={commoner!r}."
        )
    return DesignError(
        f"No label of {labels} is rarer than all the others, so nothing says which is the event. Name the event with "
        f"pos_label, as in pos_label={max(labels, key=leaning)!r}."
    )
