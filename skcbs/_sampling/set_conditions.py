"""The calipers and the times of `sample_matched_sets`, checked and turned into conditions on numbers."""

import math
from collections.abc import Hashable, Mapping
from datetime import datetime, timedelta
from enum import Enum
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from skcbs._inputs.factorize import are_zoned
from skcbs._inputs.frames import as_series, get_column
from skcbs._inputs.labels import encode, plain, plain_list
from skcbs._inputs.messages import check_number, listing
from skcbs._inputs.numbers import as_numbers
from skcbs._sampling.set_search import Condition
from skcbs.exceptions import DesignError

_INT64 = np.iinfo(np.int64)
# The most that a caliper is widened for rounding, as a share of it. This is enough for 0.1 around 400 in float32.
_MOST_SLACK = 1e-3


class ValueKind(Enum):
    """What a column holds. Only columns of one kind can be compared."""

    NUMBERS = "numbers"
    DURATIONS = "durations"
    LOCAL_TIMES = "dates or times without a zone"
    ZONED_TIMES = "times with a zone"


class Measure(NamedTuple):
    """A column as int64 or float64. Times and durations are in microseconds, and `what` names the column in errors."""

    values: np.ndarray
    kind: ValueKind
    what: str


def caliper_conditions(X: Any, within: Any, case_rows: np.ndarray) -> list[Condition]:
    """For each column of `within`, that a row is no further from the case than the caliper."""
    if within is None:
        return []
    if not isinstance(within, Mapping):
        raise DesignError(f"within takes a dict from a column to a distance, as in {{'age': 2}}; got {within!r}.")
    return [_caliper(X, name, width, case_rows) for name, width in within.items()]


def risk_conditions(X: Any, time: Any, entry: Any, case_rows: np.ndarray) -> list[Condition]:
    """That a row is at risk at the case's time t: entry < t <= time."""
    if time is None:
        if entry is not None:
            raise DesignError("entry needs time, the column that holds when each unit had the event or was censored.")
        return []
    exits = _read_measure(X, time, "time")
    event_times = exits.values[case_rows]
    n_infinite = np.count_nonzero(np.isinf(event_times))
    if n_infinite:
        raise ValueError(f"{exits.what} is infinite for {n_infinite} cases. Give each case the time of its event.")
    if entry is None:
        return [Condition(exits.values, event_times, np.full_like(event_times, exits.values.max()))]

    entries = _read_measure(X, entry, "entry")
    _check_follow_up(entries, exits, case_rows)
    common_type = np.result_type(entries.values, exits.values)
    entered = entries.values.astype(common_type, copy=False)
    # Bounds include their ends, so entry < t becomes entry <= the last number before t.
    just_before = _previous_numbers(event_times.astype(common_type))
    has_entered = Condition(entered, np.full_like(just_before, entered.min()), just_before)
    has_not_left = Condition(exits.values, event_times, _last_exits(entries.values, exits.values, event_times))
    return [has_not_left, has_entered]


def _previous_numbers(numbers: np.ndarray) -> np.ndarray:
    if numbers.dtype.kind == "f":
        return np.nextafter(numbers, -np.inf)
    return numbers - 1


def _last_exits(entries: np.ndarray, exits: np.ndarray, event_times: np.ndarray) -> np.ndarray:
    """For each event, the last exit of the rows that entered before it.

    As a bound it rules out nobody at risk. Where stays are short beside the study, it spares the search most rows.
    """
    times, time_of_event = np.unique(event_times, return_inverse=True)
    first_time_after_entry = np.searchsorted(times, entries, side="right")
    last_exits = np.full(len(times) + 1, exits.min())
    np.maximum.at(last_exits, first_time_after_entry, exits)
    return np.maximum.accumulate(last_exits)[time_of_event]


def _check_follow_up(entries: Measure, exits: Measure, case_rows: np.ndarray) -> None:
    if entries.kind is not exits.kind:
        raise ValueError(
            f"{entries.what} holds {entries.kind.value}, which cannot be compared with the {exits.kind.value} of time. "
            "Convert both to one type."
        )
    backwards = np.flatnonzero(entries.values > exits.values)
    if len(backwards):
        raise ValueError(
            f"{entries.what} is later than time in {len(backwards)} rows, at the positions {listing(backwards, 3)}. "
            "Both are points on one scale, such as ages or dates, so time is not the length of follow-up. Correct "
            "those rows, or drop them."
        )
    never_at_risk = case_rows[entries.values[case_rows] == exits.values[case_rows]]
    if len(never_at_risk):
        raise ValueError(
            f"{entries.what} equals time for {len(never_at_risk)} cases, at the positions {listing(never_at_risk, 3)}. "
            "A unit is at risk only after its entry. Drop those rows; or, if the day of entry counts as time at risk, "
            "move every unit's entry a little earlier."
        )


def _caliper(X: Any, name: Any, width: Any, case_rows: np.ndarray) -> Condition:
    values, kind, what = _read_measure(X, name, "within")
    n_infinite = np.count_nonzero(np.isinf(values))
    if n_infinite:
        raise ValueError(f"{what} has {n_infinite} infinite values. Drop those rows, or correct them.")
    width = _read_width(width, kind, f"within[{name!r}]")
    centres = values[case_rows]
    if values.dtype.kind == "i":
        reach = min(math.floor(width), _INT64.max)
        # The bounds stop at the ends of the type, so that they cannot wrap around.
        low = np.maximum(centres, _INT64.min + reach) - reach
        high = np.minimum(centres, _INT64.max - reach) + reach
        return Condition(values, low, high)

    # 0.7 is within 0.1 of 0.8, though not in floating point. Two values, the width and the bound are each rounded,
    # by up to half an epsilon of their size.
    stored_as = np.float32 if as_series(X[name]).dtype == nw.Float32 else np.float64
    rounding = 2 * float(np.finfo(stored_as).eps) * (np.abs(centres) + width)
    reaches = width + np.minimum(rounding, _MOST_SLACK * width)
    return Condition(values, centres - reaches, centres + reaches)


def _read_width(width: Any, kind: ValueKind, argument: str) -> float:
    """A caliper in the units of its column's `Measure`."""
    if kind is ValueKind.NUMBERS:
        if isinstance(width, timedelta | np.timedelta64):
            raise ValueError(f"{argument} is {width!r}, but that column holds numbers. Give a number, in its units.")
        check_number(argument, width, zero=True)
        return plain(width)
    lacks_unit = isinstance(width, np.timedelta64) and np.datetime_data(width.dtype)[0] == "generic"
    duration = plain(width)
    if lacks_unit or not isinstance(duration, timedelta) or duration < timedelta(0):
        raise ValueError(
            f"{argument} must be a duration of at least 0, such as datetime.timedelta(days=30), since that column "
            f"holds {kind.value}; got {width!r}."
        )
    return duration // timedelta(microseconds=1)


def _read_measure(X: Any, name: Any, argument: str) -> Measure:
    """The column of X that `argument` names."""
    if not isinstance(name, Hashable):
        raise DesignError(f"{argument} takes the name of one column of X; got {type(name).__name__}.")
    column = get_column(X, name, argument)
    what = f"The {argument} column {name!r}"
    series = as_series(column)
    numbers = as_numbers(column)
    n_missing = series.null_count() if numbers is None else np.count_nonzero(np.isnan(numbers))
    if n_missing:
        advice = "Drop those rows, or fill them in."
        if argument == "time":
            advice = "A unit without the event needs the time at which its follow-up ended. Fill that in."
        raise ValueError(f"{what} has {n_missing} missing values (NaN or null). {advice}")
    if numbers is None or series.dtype == nw.Boolean:
        return _read_times(series, what)
    wide_type = np.int64 if np.can_cast(numbers.dtype, np.int64) else np.float64
    return Measure(numbers.astype(wide_type, copy=False), ValueKind.NUMBERS, what)


def _read_times(series: nw.Series, what: str) -> Measure:
    """Dates, times or durations, of which none is missing."""
    dtype = series.dtype
    is_zoned = isinstance(dtype, nw.Datetime) and dtype.time_zone is not None
    if is_zoned:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    times = series.to_numpy()
    if times.dtype.kind not in "Mm":  # pandas holds dates, and times of several zones, as objects
        levels, codes = encode(times, what, sort=False)
        objects = plain_list(levels)
        is_zoned = is_zoned or are_zoned(objects)
        times = _as_numpy_times(objects, what, dtype)[codes]

    microseconds = times.astype(f"{times.dtype.kind}8[us]", copy=False).view(np.int64)
    if times.dtype.kind == "m":
        return Measure(microseconds, ValueKind.DURATIONS, what)
    return Measure(microseconds, ValueKind.ZONED_TIMES if is_zoned else ValueKind.LOCAL_TIMES, what)


def _as_numpy_times(objects: list[Any], what: str, dtype: Any) -> np.ndarray:
    """`plain` times or durations in an array. Those that have a zone are in UTC already."""
    if all(isinstance(value, datetime) for value in objects):
        return np.array([value.replace(tzinfo=None) for value in objects], dtype="datetime64[us]")
    if all(isinstance(value, timedelta) for value in objects):
        return np.array(objects, dtype="timedelta64[us]")
    raise ValueError(
        f"{what} must hold numbers, dates, timestamps or durations; got the type {dtype}, with the values "
        f"{listing(objects, 3)}. Convert it to one of those."
    )
