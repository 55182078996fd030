"""The distinct values of a column and each row's position among them, by the fastest way for its type."""

import datetime
import itertools
from collections import defaultdict
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pandas, is_into_series, is_pandas_series

from skcbs._inputs.frames import as_series, take_rows

_FEW_LEVELS = 4
_LONG = 20_000  # rows from which it pays to look at some of them first
_BLOCK = 1 << 14


def factorize(values: Any) -> tuple[np.ndarray, np.ndarray, int]:
    """Levels in any order, codes, and the number of missing values. The codes are void if any are missing."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return _only_missing(int(np.ma.count_masked(values)))
    # Each library hashes its own text fastest.
    if is_pandas_series(values) or hasattr(values, "factorize"):
        if not (isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"):
            codes, levels = get_pandas().factorize(values)
            if not (values.dtype == object and _are_zoned(levels)):
                return np.asarray(levels), codes, int(np.count_nonzero(codes < 0))
    elif not isinstance(values, np.ndarray) and is_into_series(values):
        return _factorize_series(as_series(values))
    return _factorize_array(np.asarray(values, dtype=object if isinstance(values, list | tuple) else None))


def in_utc(value: Any) -> Any:
    """A time that has a zone, in UTC; any other value as it is.

    Python takes the two 01:00s of a night when the clocks go back to be equal, unless they are in UTC.
    """
    return value.astimezone(datetime.UTC) if _is_zoned(value) else value


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN, NaT or pandas.NA."""
    unequal = value != value
    if isinstance(unequal, bool | np.bool_):
        return value is None or bool(unequal)
    return unequal is value  # pandas.NA answers with itself


def _only_missing(count: int) -> tuple[np.ndarray, np.ndarray, int]:
    return np.zeros(0), np.zeros(0, dtype=np.intp), count


def _is_zoned(value: Any) -> bool:
    return isinstance(value, datetime.datetime) and value.tzinfo is not None


def _are_zoned(levels: Any) -> bool:
    return len(levels) > 0 and _is_zoned(levels[0])


def _factorize_series(series: nw.Series) -> tuple[np.ndarray, np.ndarray, int]:
    dtype = series.dtype
    if series.null_count():
        return _only_missing(series.null_count())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        instants, codes, _ = _factorize_array(series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy())
        times = instants.astype("datetime64[us]").tolist()
        return _objects([time.replace(tzinfo=datetime.UTC) for time in times]), codes, 0
    if dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128, nw.Binary):
        return _factorize_array(_objects(series.to_list()))
    if dtype.is_numeric() or dtype in (nw.Boolean, nw.Datetime, nw.Duration):
        return _factorize_array(series.to_numpy())
    few = _factorize_few(series)
    if few is not None:
        return *few, 0
    # Polars shares the work among threads only in a query.
    levels = series.to_frame().lazy().unique().collect()[series.name].to_list()
    recoded = series.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32)
    return _objects(levels), recoded.to_numpy(), 0


def _factorize_array(array: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    if array.dtype.kind in "biu" and array.size:
        return *factorize_integers(array), 0
    levels, codes = _factorize_any(array)
    if _are_zoned(levels):
        levels, codes = _factorize_any(_objects([in_utc(value) for value in array]))
    absent = np.array([is_missing(v) for v in levels], dtype=bool) if levels.dtype == object else levels != levels
    return levels, codes, int(np.count_nonzero(absent[codes])) if absent.any() else 0


def lopsided_rows(values: Any) -> np.ndarray | None:
    """If one value fills nearly all rows: the position of one such row, and then those of all the other rows.

    One comparison a row is far cheaper than hashing or sorting it, and a rare event leaves little else to do.
    """
    if not (type(values) is np.ndarray or is_into_series(values)) or len(values) < _LONG:
        return None
    probed = np.linspace(0, len(values) - 1, 101).astype(np.intp)
    levels, codes, missing = factorize(take_rows(values, probed))
    if missing or _are_zoned(levels):  # local times compare equal across a clock change
        return None
    counts = np.bincount(codes)
    if counts.max() < 94:
        return None
    common = int(probed[np.argmax(codes == counts.argmax())])
    try:
        if isinstance(getattr(values, "dtype", None), np.dtype):
            array = np.asarray(values)
            other = array != array[common : common + 1]
        else:
            series = as_series(values)
            other = np.asarray((series != series[common]).fill_null(True), dtype=bool)
    except TypeError:  # pandas.NA among objects is neither equal nor unequal
        return None
    return np.append(common, np.flatnonzero(other))


def recode(codes: np.ndarray, new: np.ndarray) -> np.ndarray:
    return new.astype(np.min_scalar_type(-len(new) - 1)).take(codes)


def factorize_integers(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = array.min(), array.max()
    span = int(high) - int(low)
    if span <= 1:
        return np.array([low, high][: span + 1]), (array != low).view(np.int8)
    if span > 4 * len(array) or int(high) >= 2**63:
        return np.unique(array, return_inverse=True)
    shifted = np.subtract(array, low, dtype=np.intp) if low else array.astype(np.intp, copy=False)
    present = np.zeros(span + 1, dtype=bool)
    present[shifted] = True
    levels = (np.flatnonzero(present) + int(low)).astype(array.dtype)
    return levels, recode(shifted, np.cumsum(present) - 1)


def _factorize_few(series: nw.Series) -> tuple[np.ndarray, np.ndarray] | None:
    """Comparing with a few levels is many times faster than hashing. None if a probe does not show them all."""
    levels = series.gather_every(len(series) // 256 + 1).unique().to_list()
    if not 0 < len(levels) <= _FEW_LEVELS:
        return None
    codes = sum((series == level).to_numpy().view(np.int8) * np.int8(code) for code, level in enumerate(levels, 1))
    return (_objects(levels), np.subtract(codes, 1)) if np.all(codes) else None


def _factorize_any(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if array.dtype == object:
        position: dict[Any, int] = defaultdict(itertools.count().__next__)
        codes = np.fromiter(map(position.__getitem__, array), np.intp, len(array))
        return _objects(position), codes
    seen = np.unique(array[:: len(array) // 256 + 1])
    if not 0 < len(seen) <= _FEW_LEVELS or (seen != seen).any():
        long_text = array.dtype.kind == "U" and len(array) >= _LONG
        return _factorize_text(array) if long_text else np.unique(array, return_inverse=True)
    # Comparing with a few levels is many times faster than sorting.
    codes = np.zeros(len(array), dtype=np.int8)
    for code, level in enumerate(seen, start=1):
        codes += (array == level).view(np.int8) * np.int8(code)
    codes -= 1
    rest = np.flatnonzero(codes < 0)
    if not len(rest):
        return seen, codes
    others, other_codes = np.unique(array[rest], return_inverse=True)
    wide = codes.astype(np.min_scalar_type(-len(seen) - len(others)))
    wide[rest] = other_codes + len(seen)
    return np.concatenate([seen, others]), wide


def _factorize_text(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hash fixed-width text to a row that stands for it, so that only those rows and the collisions are sorted."""
    letters = np.ascontiguousarray(array).view(np.uint32).reshape(len(array), -1)
    multipliers = np.random.default_rng(0).integers(2**32, size=letters.shape[1], dtype=np.uint32) | 1
    bits = min(len(array).bit_length(), 22)
    holder = np.full(1 << bits, -1)
    stand_in = np.empty(len(array), dtype=np.intp)
    for start in range(0, len(array), _BLOCK):
        block = letters[start : start + _BLOCK]
        own = np.arange(start, start + len(block))
        slot = (block @ multipliers >> (32 - bits)).astype(np.intp)
        free = np.flatnonzero(holder.take(slot) < 0)
        holder[slot[free]] = own[free]
        found = holder.take(slot)
        collided = np.flatnonzero(letters.take(found, axis=0) != block) // letters.shape[1]
        found[collided] = own[collided]
        stand_in[start : start + _BLOCK] = found
    rows, position = factorize_integers(stand_in)
    levels, codes = np.unique(array[rows], return_inverse=True)
    return levels, recode(position, codes)


def _objects(values: Any) -> np.ndarray:
    return np.fromiter(values, dtype=object, count=len(values))
