"""One column of numbers, from any library and in any type that holds them."""

from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_series, is_pandas_series, is_polars_series

from skcbs._inputs.factorize import is_missing
from skcbs._inputs.frames import as_series

_NUMBER_TYPES = (Real, Decimal, np.bool_)


def is_number(value: Any) -> bool:
    """Whether a value is a real number. Databases give their sums as decimals, which Python does not count as one."""
    return isinstance(value, _NUMBER_TYPES)


def holds_numbers(dtype: Any) -> bool:
    """Whether this is one of NumPy's own types of floats, integers or booleans."""
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def as_numbers(values: Any) -> np.ndarray | None:
    """The values in an array, with NaN where they are missing; None if they are text, dates or categories.

    Where NumPy already holds them they keep their type, and are not copied.
    """
    if is_pandas_series(values):
        return _from_pandas(values)
    if is_polars_series(values) and values.dtype.is_float():  # the usual column, at a tenth of narwhals' cost
        return values.to_numpy()
    if is_into_series(values):
        return _from_series(as_series(values))
    if isinstance(values, np.ma.MaskedArray):
        numbers = as_numbers(values.data)
        if numbers is None:
            return None
        return np.where(np.ma.getmaskarray(values), np.nan, numbers)
    array = np.asarray(values)
    if array.dtype == object:
        return _from_objects(array)
    return array if holds_numbers(array.dtype) else None


def _from_pandas(column: Any) -> np.ndarray | None:
    if holds_numbers(column.dtype):
        return column.to_numpy()
    if column.dtype.kind in "fiub":  # nullable, or held by Arrow
        return column.to_numpy(dtype=float, na_value=np.nan)
    if column.dtype.kind != "O" or column.dtype.name == "category":
        return None
    return _from_objects(column.to_numpy(dtype=object))


def _from_series(series: nw.Series) -> np.ndarray | None:
    dtype = series.dtype
    if not (dtype.is_numeric() or dtype == nw.Boolean):
        return None
    numpy_lacks_type = dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128)
    if numpy_lacks_type or series.null_count():
        series = series.cast(nw.Float64)
    return series.to_numpy()


def _from_objects(array: np.ndarray) -> np.ndarray | None:
    types = set(map(type, array.flat))
    if all(issubclass(each, _NUMBER_TYPES) for each in types):
        return array.astype(float)
    if not all(is_number(value) or is_missing(value) for value in array.flat):
        return None
    numbers = [float(value) if is_number(value) else np.nan for value in array.flat]
    return np.array(numbers).reshape(array.shape)
