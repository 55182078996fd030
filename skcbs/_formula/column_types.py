"""What `fit` remembers of a column, and how a later column is brought to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from skcbs._formula.columns import NUMERIC, Column, Kind, read_list
from skcbs._inputs.messages import listing


@dataclass(frozen=True)
class ColumnType:
    """The kind of a column in `fit`, and what else is needed to bring a later column to it.

    `time_zone` is for dates. `levels` and `ordered` are for categories.
    `spellings` is for text that spells numbers: it maps 1.0 back to "01".
    """

    kind: Kind
    time_zone: Any = None
    levels: tuple[Any, ...] = ()
    ordered: bool = False
    spellings: dict[float, str] = field(default_factory=dict)


def type_of(column: Column) -> ColumnType:
    if column.kind is Kind.CATEGORY:
        levels = tuple(column.values.categories)
        return ColumnType(Kind.CATEGORY, levels=levels, ordered=column.values.ordered)
    if column.kind is Kind.DATE:
        return ColumnType(Kind.DATE, time_zone=column.values.tz)
    if column.kind is Kind.TEXT:
        return ColumnType(Kind.TEXT, spellings=_spellings(column.present()))
    return ColumnType(column.kind)


def conform(column: Column, fitted: ColumnType, name: str) -> Column:
    """The column as the type that was fitted. A category lists any new levels after those that were fitted."""
    if column.missing.all():
        return _all_missing(fitted, column.missing)
    if fitted.kind is Kind.CATEGORY:
        return _as_category(column, fitted, name)
    if column.kind is Kind.CATEGORY:
        codes, levels = _factorize(column, name)
        column = Column(levels.kind, levels.values[codes], column.missing)

    if fitted.kind in NUMERIC and column.kind in NUMERIC:
        return _as_number(column, fitted, name)
    if fitted.kind is Kind.DATE and column.kind is Kind.DATE:
        return _in_time_zone(column, fitted.time_zone, name)
    if fitted.kind is Kind.TEXT and column.kind in (Kind.INTEGER, Kind.REAL):
        return _as_text(column, fitted, name)
    if fitted.kind is Kind.MIXED:
        return Column(Kind.MIXED, np.asarray(column.values, dtype=object), column.missing)
    if fitted.kind is not column.kind:
        _refuse_kind(name, fitted, column.kind, column.present()[:3])
    return column


def categorical(codes: np.ndarray, fitted: ColumnType, new_levels: Sequence[Any] = ()) -> pd.Categorical:
    """The values of these codes, among the fitted levels and then the new ones. A code of -1 is a missing value."""
    # A new level must not turn the others into floats.
    levels = pd.Index([*fitted.levels, *new_levels], dtype=object if new_levels else None, tupleize_cols=False)
    return pd.Categorical.from_codes(codes, levels, ordered=fitted.ordered)


def _spellings(texts: np.ndarray) -> dict[float, str]:
    """The text of each number, if all the texts spell different numbers: a CSV file gives them back so."""
    distinct = pd.unique(texts)
    try:
        spellings = {float(text): text for text in distinct}
    except ValueError:
        return {}
    return spellings if len(spellings) == len(distinct) else {}


def _all_missing(fitted: ColumnType, missing: np.ndarray) -> Column:
    """A column of the fitted type with every value missing. The dtype that such a column came in says nothing."""
    n_rows = len(missing)
    values: Any
    if fitted.kind in NUMERIC:
        values = np.zeros(n_rows, dtype=bool if fitted.kind is Kind.BOOLEAN else float)
    elif fitted.kind is Kind.CATEGORY:
        values = categorical(np.full(n_rows, -1), fitted)
    elif fitted.kind is Kind.DATE:
        values = pd.DatetimeIndex(np.full(n_rows, "NaT", dtype="M8[us]"), tz=fitted.time_zone).array
    elif fitted.kind is Kind.DURATION:
        values = np.full(n_rows, "NaT", dtype="m8[ns]")
    else:
        values = np.full(n_rows, None)
    return Column(fitted.kind, values, missing)


def _as_number(column: Column, fitted: ColumnType, name: str) -> Column:
    """Convert between booleans, integers and reals."""
    if column.kind is fitted.kind:
        return column
    values = np.where(column.missing, 0, column.values)
    if fitted.kind is Kind.REAL:
        return Column(Kind.REAL, values.astype(float), column.missing)
    if fitted.kind is Kind.BOOLEAN:
        others = values[(values != 0) & (values != 1)]
        if len(others):
            _refuse_kind(name, fitted, column.kind, others[:3])
        return Column(Kind.BOOLEAN, values.astype(bool), column.missing)
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.int64)
    if np.array_equal(integers, values):
        return Column(Kind.INTEGER, integers, column.missing)
    return column  # a sample of whole ages does not forbid an age of 40.5


def _in_time_zone(column: Column, time_zone: Any, name: str) -> Column:
    """The same instants on the fit's clock, so that the hour and the weekday mean what they did."""
    if (column.values.tz is None) != (time_zone is None):
        raise ValueError(
            f"{name!r} had the time zone {time_zone} in fit, and now has {column.values.tz}, so the two clocks cannot "
            "be compared. Set or remove the zone, with pandas' dt.tz_localize or Polars' dt.replace_time_zone."
        )
    if time_zone is None:
        return column
    return Column(Kind.DATE, column.values.tz_convert(time_zone), column.missing)


def _as_text(column: Column, fitted: ColumnType, name: str) -> Column:
    """Numbers as the text that spelled them in `fit`."""
    codes, numbers = _factorize(column, name)
    others = [number for number in numbers.values.tolist() if number not in fitted.spellings]
    if others:
        _refuse_kind(name, fitted, column.kind, others[:3])
    texts = np.array([fitted.spellings[number] for number in numbers.values.tolist()], dtype=object)
    return Column(Kind.TEXT, texts[codes], column.missing)


def _as_category(column: Column, fitted: ColumnType, name: str) -> Column:
    """Levels are matched by value, never by their position or their dtype."""
    codes, found = _factorize(column, name)
    known = read_list(fitted.levels, name)
    found = conform(found, type_of(known), name)
    levels = known.values.tolist()
    code_of = _codes_in_single_precision(levels) | {level: code for code, level in enumerate(levels)}

    new_levels: list[Any] = []
    recoded = []
    for level in found.values.tolist():
        code = code_of.get(level, code_of.get(_single_precision(level)))
        if code is None:
            code = len(levels) + len(new_levels)
            new_levels.append(level)
        recoded.append(code)
    codes = np.array([*recoded, -1])[codes]  # the code -1 of a missing value picks the last entry
    return Column(Kind.CATEGORY, categorical(codes, fitted, new_levels), column.missing)


def _codes_in_single_precision(levels: list[Any]) -> dict[Any, int]:
    """A dose of 0.1 is one level in float32 and in float64, as long as float32 tells all the levels apart."""
    code_of = {_single_precision(level): code for code, level in enumerate(levels)}
    return code_of if len(code_of) == len(levels) else {}


def _single_precision(level: Any) -> Any:
    """A fraction, rounded to float32 unless that makes it whole; any other level as it is."""
    if isinstance(level, float) and not level.is_integer():
        rounded = float(np.float32(level))
        return level if rounded.is_integer() else rounded
    return level


def _factorize(column: Column, name: str) -> tuple[np.ndarray, Column]:
    """Each row's position among the values that occur, or -1 if it is missing; and those values."""
    codes, distinct = pd.factorize(column.present())
    if column.missing.any():
        of_present, codes = codes, np.full(len(column.missing), -1)
        codes[~column.missing] = of_present
    return codes, read_list(distinct.tolist(), name)


def _refuse_kind(name: str, fitted: ColumnType, kind: Kind, examples: Any) -> NoReturn:
    raise ValueError(
        f"{name!r} held {fitted.kind.value} in fit, and now holds {kind.value}, such as {listing(examples)}. Convert "
        "it to what it was in fit."
    )
