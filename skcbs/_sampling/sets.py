"""Individually matched sets of one case and its controls, from a population or from a cohort's risk sets."""

from collections.abc import Hashable, Mapping
from typing import Any

import narwhals as nw
import numpy as np

from skcbs._designs.event import find_event_in_sample, no_event_error
from skcbs._designs.rows import Rows, read_rows
from skcbs._docstrings import with_shared_text
from skcbs._inputs.frames import as_names, column_names, is_frame, take_rows
from skcbs._inputs.labels import count_codes, plain_list
from skcbs._inputs.messages import check_number, listing, warn
from skcbs._sampling.base import generator, split_outcome
from skcbs._sampling.set_conditions import caliper_conditions, risk_conditions
from skcbs._sampling.set_search import Condition, Search, draw_disjoint_sets, draw_risk_sets
from skcbs.exceptions import DesignError, DesignWarning

_SET_COLUMN = "matched_set"


@with_shared_text
def sample_matched_sets(
    X: Any,
    y: Any,
    *,
    ratio: int = 5,
    cells: Any = None,
    within: Mapping[Any, Any] | None = None,
    time: Any = None,
    entry: Any = None,
    pos_label: Any = None,
    random_state: Any = None,
) -> tuple[Any, np.ndarray]:
    """Give each case `ratio` controls, drawn at random from the units that match it.

    Without `time`, controls are units that are not cases, and none is used twice. Where they are scarce, every case
    gets a first control before any gets a second, and lots decide between cases.

    With `time`, the controls of a case at time t are drawn from all other units with ``entry < t <= time``. A unit may
    serve in several sets, and be a case later or at the same time. The sets then estimate hazard ratios.

    Fit the sets with ``ConditionalLogit("matched_set")``.

    Parameters
    ----------
    X : frame of shape (n_rows, n_columns)
        The population or cohort, in pandas, Polars or PyArrow.
    y : array-like of shape (n_rows,), or str
        The labels, or the name of their column in X. The result then lacks that column.
    ratio : int, default=5
        The number of controls to draw per case.
    cells : str or list of str, default=None
        The columns on which a control equals its case.
    within : dict, default=None
        Calipers: for each column, the greatest distance of a control from its case, as in ``{"age": 2}``. For dates,
        timestamps and durations, give a ``timedelta``.
    time : str, default=None
        The column that holds when each unit had the event or was censored: numbers, dates, timestamps or durations.
        It stays in the result, but is part of the outcome. Drop it before fitting.
    entry : str, default=None
        The column that holds when each unit's follow-up began, on the scale of `time`. By default, before any event.
    pos_label : label, default=None
        The label of the cases. By default 1 or True where the labels are {0, 1}, {-1, 1} or booleans, and otherwise
        the rarer of two. Beyond two labels it is required, and all the others count as not having the event.
    $random_state

    Returns
    -------
    X_sets : frame of shape (n_drawn, n_columns + 1)
        Each case's row and then those of its controls, with the column ``"matched_set"``, which numbers the cases
        from 0 in the order of X. A pandas index keeps its labels, so a unit that serves twice repeats its label.
    y_sets : ndarray of shape (n_drawn,)
        1 for a set's own case, and 0 for its controls.

    Warns
    -----
    DesignWarning
        If cases have fewer than `ratio` controls. They are kept, with those that they have.

    See Also
    --------
    ConditionalLogit : Fits the sets.
    ChoiceBasedSampler : Matches by cell, and returns a design that gives risks too.

    References
    ----------
    $breslow_day_1980

    Examples
    --------
    >>> import pandas as pd
    >>> from skcbs import sample_matched_sets
    >>> cohort = pd.DataFrame({"dose": [3, 1, 2, 0], "exit": [2.0, 1.0, 4.0, 5.0], "ill": [1, 0, 1, 0]})
    >>> X_sets, y_sets = sample_matched_sets(cohort, "ill", ratio=1, time="exit", random_state=0)
    >>> X_sets
       dose  exit  matched_set
    0     3   2.0            0
    2     2   4.0            0
    2     2   4.0            1
    3     0   5.0            1
    >>> y_sets
    array([1, 0, 1, 0])
    >>> features = X_sets.drop(columns="exit")  # for ConditionalLogit("matched_set").fit(features, y_sets)
    """
    check_number("ratio", ratio, whole=True)
    _check_frame(X)
    if not isinstance(cells, Hashable | list):
        raise DesignError(f"cells takes names of columns; got {type(cells).__name__}. Add the values to X as a column.")
    X, y = split_outcome(X, y)
    rows = read_rows(X, y, as_names(cells, "cells"))
    case_rows = np.flatnonzero(rows.outcome == _event(rows, pos_label, has_time=time is not None))

    # 1. Say which rows each case may take.
    conditions = caliper_conditions(X, within, case_rows) + risk_conditions(X, time, entry, case_rows)
    one_value = np.zeros(len(rows.outcome), dtype=np.int8)
    met_by_all = Condition(one_value, one_value[case_rows], one_value[case_rows])
    cell = one_value if rows.cells is None else rows.cells.codes
    search = Search(cell, case_rows, conditions or [met_by_all])

    # 2. Draw. No case can have more controls than there are rows.
    draw = draw_disjoint_sets if time is None else draw_risk_sets
    controls = draw(search, min(int(ratio), len(cell)), generator(random_state))
    _warn_of_short_sets(np.bincount(controls.cases, minlength=len(case_rows)), ratio)

    # 3. Build the rows, set after set. The sort is stable, so each case stays before its controls.
    set_numbers = np.append(np.arange(len(case_rows)), controls.cases)
    order = np.argsort(set_numbers, kind="stable")
    is_case = order < len(case_rows)
    drawn = nw.from_native(take_rows(X, np.append(case_rows, controls.rows)[order]), eager_only=True)
    numbered = drawn.with_columns(nw.new_series(_SET_COLUMN, set_numbers[order], backend=drawn.implementation))
    return numbered.to_native(), is_case.astype(np.int64)


def _check_frame(X: Any) -> None:
    if not is_frame(X):
        raise TypeError(
            f"X must be a data frame in memory, to which the column {_SET_COLUMN!r} is added; got {type(X).__name__}. "
            "Collect a lazy frame, and put an array in a frame."
        )
    if _SET_COLUMN in column_names(X):
        raise DesignError(f"X already has a column {_SET_COLUMN!r}, which the result needs. Rename it, or drop it.")


def _event(rows: Rows, pos_label: Any, has_time: bool) -> int:
    """The position of the cases' class."""
    labels = plain_list(rows.classes)
    if len(labels) == 1:
        # In a cohort without censoring, the later cases are the controls.
        all_are_cases = pos_label is not None or labels == [1]
        if not (has_time and all_are_cases):
            raise ValueError(
                f"y has only one class, {listing(labels)}, and sets need cases and controls. If every unit has the "
                "event in the end, give time and pos_label."
            )
    if len(labels) > 2 and pos_label is None:
        raise DesignError(f"y has the labels {listing(labels)}, and a set has one kind of case. Name it as pos_label.")
    counts = count_codes(rows.outcome, len(labels))
    event = find_event_in_sample(rows.classes, counts, pos_label)
    if event is None:
        raise no_event_error(rows.classes, counts)
    return event


def _warn_of_short_sets(n_controls: np.ndarray, ratio: int) -> None:
    n_short = np.count_nonzero(n_controls < ratio)
    if not n_short:
        return
    message = f"{n_short:,} of {len(n_controls):,} cases have fewer controls than ratio={ratio}"
    n_alone = np.count_nonzero(n_controls == 0)
    if n_alone:
        message += f", and {n_alone:,} of those have none, so a conditional fit ignores them"
    warn(
        f"{message}. No more eligible units were left. All cases are kept, each with the controls that it has. For "
        "fuller sets, lower ratio or match less closely.",
        DesignWarning,
    )
