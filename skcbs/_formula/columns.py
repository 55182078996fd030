"""A column of any library and dtype, as one of a few kinds of values and a mask of those that are missing."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_pandas_dataframe, is_pyarrow_chunked_array

from skcbs._inputs.frames import column_names
from skcbs._inputs.messages import listing


class Kind(Enum):
    """What a column holds, in the words that errors use."""

    BOOLEAN = "booleans"
    INTEGER = "whole numbers"
    REAL = "numbers"
    TEXT = "text"
    CATEGORY = "categories"
    DATE = "dates"
    DURATION = "durations"
    MIXED = "text mixed with other values"
    OTHER = "times of day, periods or other objects"


NUMERIC = (Kind.BOOLEAN, Kind.INTEGER, Kind.REAL)


@dataclass(frozen=True)
class Column:
    """`values` is a NumPy or pandas array, and means nothing where `missing`. It may be the caller's memory."""

    kind: Kind
    values: Any
    missing: np.ndarray

    def take(self, rows: np.ndarray) -> "Column":
        return Column(self.kind, self.values[rows], self.missing[rows])

    def present(self) -> Any:
        return self.values[~self.missing] if self.missing.any() else self.values

    def to_series(self) -> pd.Series:
        """A copy for the formula's code, which may do what it likes with it."""
        values = np.asarray(self.values, dtype=object) if self.kind is Kind.TEXT else self.values
        series = pd.Series(values, dtype=values.dtype, copy=True)
        if self.kind is Kind.OTHER:
            series = series.infer_objects()  # periods regain their .dt
        if not self.missing.any():
            return series
        if self.kind is Kind.BOOLEAN:
            series = series.astype("boolean")
        return series.mask(self.missing)


def read_columns(X: Any, names: Iterable[str]) -> dict[str, Column]:
    """The named columns of a frame. A name that is not text answers to its text."""
    keys: dict[str, list[Any]] = {}
    for key in column_names(X):
        keys.setdefault(str(key), []).append(key)
    columns = {}
    for name in names:
        if name not in keys:
            raise ValueError(f"The formula needs the column {name!r}, which X lacks. X has {listing(keys)}.")
        if len(keys[name]) > 1:
            raise ValueError(f"The formula cannot tell the columns {listing(keys[name])} apart. Rename one.")
        columns[name] = read_column(_pandas_array(X, keys[name][0]), name)
    return columns


def read_column(values: Any, name: str) -> Column:
    """Read a one-dimensional NumPy or pandas array."""
    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype) and dtype.type is pd.CategoricalDtype.type:
        return read_column(_from_dictionary(values.__arrow_array__()), name)
    if isinstance(dtype, pd.CategoricalDtype):
        return Column(Kind.CATEGORY, values, values.codes < 0)
    if isinstance(dtype, pd.SparseDtype):
        return read_column(np.asarray(values), name)

    missing = np.asarray(pd.isna(values))
    if dtype.kind == "b":
        return Column(Kind.BOOLEAN, _to_numpy(values, False), missing)
    if dtype.kind in "iu":
        return Column(Kind.INTEGER, widen_integers(_to_numpy(values, 0)), missing)
    if dtype.kind == "f":
        reals = _to_numpy(values, np.nan)
        return Column(Kind.REAL, reals, np.isnan(reals))  # Arrow does not count NaN as missing
    # Dates and durations each have one unit, so that code which reads them as integers has one answer.
    if dtype.kind == "M":
        return Column(Kind.DATE, pd.DatetimeIndex(_from_arrow_time(values)).as_unit("us").array, missing)
    if dtype.kind == "m":
        return Column(Kind.DURATION, pd.TimedeltaIndex(_from_arrow_time(values)).as_unit("ns").array, missing)
    if isinstance(dtype, pd.StringDtype) and not missing.all():  # making an object of each text would take longest
        return Column(Kind.TEXT, values, missing)
    return _read_objects(np.asarray(values, dtype=object), missing, name)


def read_list(values: Iterable[Any], name: str) -> Column:
    return read_column(np.fromiter(values, dtype=object), name)


def array_of(series: pd.Series) -> Any:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def widen_integers(values: Any) -> Any:
    """Integers as int64, unless they are unsigned and too large for that."""
    if values.dtype == np.uint64 and np.any(values > np.iinfo(np.int64).max):
        return values
    return values if values.dtype == np.int64 else values.astype(np.int64)


def _pandas_array(X: Any, key: Any) -> Any:
    """A column of a frame of any library, as a NumPy or pandas array."""
    if is_pandas_dataframe(X):
        return array_of(X[key])
    # Polars reads a name such as "*" as a pattern in many of a series' methods.
    series = nw.from_native(X, eager_only=True).get_column(key).alias("values")
    native, dtype = series.to_native(), series.dtype
    if is_pyarrow_chunked_array(native):
        return pd.arrays.ArrowExtensionArray(native)
    if isinstance(dtype, nw.Enum):
        return pd.Categorical(series.to_numpy(), dtype.categories, ordered=True)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(dtype.time_zone).array
    if dtype in (nw.Int128, nw.UInt128):
        return np.array(series.to_list(), dtype=object)
    if dtype.is_integer() and series.null_count():
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return series.to_numpy()


def _from_dictionary(chunks: Any) -> Any:
    """Arrow's categories. Unless they are ordered, they are listed as the rows happened to bring them."""
    values = chunks.to_pandas().array
    if values.ordered:
        return values
    if pd.api.types.is_string_dtype(values.categories):
        return np.asarray(values, dtype=object)
    return values.reorder_categories(values.categories.sort_values())


def _from_arrow_time(values: Any) -> Any:
    if isinstance(values.dtype, pd.ArrowDtype):
        return values.__arrow_array__().to_pandas(date_as_object=False)
    return values


def _to_numpy(values: Any, filler: Any) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values
    return values.to_numpy(dtype=values.dtype.numpy_dtype, na_value=filler)


def _read_objects(objects: np.ndarray, missing: np.ndarray, name: str) -> Column:
    """Find the kind of a column of objects from the types of the values that are present."""
    if pd.api.types.infer_dtype(objects) == "string":
        return Column(Kind.TEXT, objects, missing)
    present = objects[~missing]
    types = set(map(type, present))

    def all_are(wanted: Any) -> bool:
        return all(issubclass(found, wanted) for found in types)

    if all_are(str):
        return Column(Kind.TEXT, objects, missing)
    if all_are(bool | np.bool_):
        return Column(Kind.BOOLEAN, np.where(missing, False, objects).astype(bool), missing)
    if all_are(datetime.timedelta | np.timedelta64):
        return read_column(pd.to_timedelta(np.where(missing, np.array(None), objects)).array, name)
    if all_are(datetime.date | np.datetime64):
        return read_column(_as_dates(np.where(missing, np.array(None), objects), present, name), name)
    if all_are(Real | Decimal | np.bool_):
        numbers = np.where(missing, 0, objects)
        return Column(*_as_numbers(numbers), missing)
    has_text = any(issubclass(found, str) for found in types)
    return Column(Kind.MIXED if has_text else Kind.OTHER, objects, missing)


def _as_numbers(numbers: np.ndarray) -> tuple[Kind, np.ndarray]:
    if all(map(_is_integer, numbers)):
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= int(numbers.min()) and int(numbers.max()) <= np.iinfo(dtype).max:
                return Kind.INTEGER, numbers.astype(dtype)
    return Kind.REAL, numbers.astype(float)


def _is_integer(number: Any) -> bool:
    """Databases hand integer columns over as decimals without decimal places."""
    if isinstance(number, Decimal):
        return number.as_tuple().exponent == 0
    return isinstance(number, Integral)


def _as_dates(objects: np.ndarray, present: np.ndarray, name: str) -> Any:
    """Dates in their one time zone; in UTC if they have several, as offsets do across a clock change."""
    zones = [getattr(value, "tzinfo", None) for value in present]
    zone_names = set(map(str, zones))
    if None in zones and len(zone_names) > 1:
        raise ValueError(f"{name!r} mixes dates with and without a time zone. Give every date its zone.")
    instants = pd.to_datetime(objects, utc=True)
    return instants.tz_convert(zones[0] if len(zone_names) == 1 else "UTC").array
