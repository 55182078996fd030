"""The distinct values of a column and each row's position among them, by the fastest way for its type."""

import datetime
import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pandas, is_into_series, is_pandas_series

from skcbs._inputs.frames import as_array, as_series
from skcbs._inputs.text_hash import stand_ins

# These choose between ways that give the same answer, so they set only the speed.
_FEW_LEVELS = 4  # up to which one comparison per level beats hashing or sorting
_PROBE_ROWS = 256  # evenly spaced, to guess the number of levels
_LONG_TEXT = 20_000  # rows, under which sorting takes a few milliseconds at most
_MOST_SPAN_PER_ROW = 4  # of integers that are looked up in a table, and not sorted


def factorize(values: Any) -> tuple[np.ndarray, np.ndarray, int]:
    """Levels in any order, codes, and the number of missing values. If any are missing, only their number is valid."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return _only_missing(int(np.ma.count_masked(values)))
    # Each library hashes its own text fastest.
    if is_pandas_series(values) or hasattr(values, "factorize"):
        numpy_holds_numbers = isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"
        if not numpy_holds_numbers:
            codes, levels = get_pandas().factorize(values)
            has_local_times = values.dtype == object and are_zoned(levels)  # see `in_utc`
            if not has_local_times:
                return np.asarray(levels), codes, int(np.count_nonzero(codes < 0))
    elif not isinstance(values, np.ndarray) and is_into_series(values):
        return _factorize_series(as_series(values))
    return _factorize_array(as_array(values))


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


def are_zoned(levels: Any) -> bool:
    """Whether the levels are times that have a zone."""
    return len(levels) > 0 and _is_zoned(levels[0])


def _factorize_series(series: nw.Series) -> tuple[np.ndarray, np.ndarray, int]:
    dtype = series.dtype
    if series.null_count():
        return _only_missing(series.null_count())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        instants, codes, _ = _factorize_array(utc.to_numpy())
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
    if are_zoned(levels):
        levels, codes = _factorize_any(_objects([in_utc(value) for value in array]))
    if levels.dtype == object:
        level_is_missing = np.array([is_missing(level) for level in levels], dtype=bool)
    else:
        level_is_missing = levels != levels
    if not level_is_missing.any():
        return levels, codes, 0
    return levels, codes, int(np.count_nonzero(level_is_missing[codes]))


def code_type(n_levels: int) -> np.dtype:
    """The narrowest signed integer type that holds the codes of this many levels, and their number."""
    return np.min_scalar_type(-n_levels - 1)  # a signed type holds n exactly when it holds -n - 1


def recode(codes: np.ndarray, new: np.ndarray) -> np.ndarray:
    """``new[codes]``, in a narrow type."""
    return new.astype(code_type(len(new))).take(codes)


def factorize_integers(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted levels and the codes of integers or booleans. Where their range is short, nothing is sorted."""
    low, high = array.min(), array.max()
    span = int(high) - int(low)
    if span <= 1:
        levels = np.array([low, high][: span + 1])
        return levels, (array != low).view(np.int8)
    overflows_int64 = int(high) >= 2**63
    if span > _MOST_SPAN_PER_ROW * len(array) or overflows_int64:
        return np.unique(array, return_inverse=True)

    # Mark the values that occur. A value's code is the number of marks before its own.
    shifted = np.subtract(array, low, dtype=np.intp) if low else array.astype(np.intp, copy=False)
    occurs = np.zeros(span + 1, dtype=bool)
    occurs[shifted] = True
    levels = (np.flatnonzero(occurs) + int(low)).astype(array.dtype)
    return levels, recode(shifted, np.cumsum(occurs) - 1)


def _factorize_few(series: nw.Series) -> tuple[np.ndarray, np.ndarray] | None:
    """Code a series by comparing it with a few levels. None if a probe does not show them all."""
    levels = series.gather_every(_probe_step(len(series))).unique().to_list()
    if not 0 < len(levels) <= _FEW_LEVELS:
        return None
    codes = _codes_of_matches(((series == level).to_numpy() for level in levels), len(series))
    if codes.min() < 0:
        return None
    return _objects(levels), codes


def _factorize_any(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels and codes of any array. Missing values are levels like the others."""
    if array.dtype == object:
        code_of: dict[Any, int] = defaultdict(itertools.count().__next__)  # a new value gets the next code
        codes = np.fromiter(map(code_of.__getitem__, array), np.intp, len(array))
        return _objects(code_of), codes
    probed = np.unique(array[:: _probe_step(len(array))])
    has_nan = (probed != probed).any()
    if 0 < len(probed) <= _FEW_LEVELS and not has_nan:
        return _factorize_by_comparing(array, probed)
    if array.dtype.kind == "U" and len(array) >= _LONG_TEXT:
        return _factorize_text(array)
    return np.unique(array, return_inverse=True)


def _factorize_by_comparing(array: np.ndarray, common: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compare the array with a few common levels, and sort only the rows that match none."""
    codes = _codes_of_matches((array == level for level in common), len(array))
    unmatched = np.flatnonzero(codes < 0)
    if not len(unmatched):
        return common, codes
    rare, rare_codes = np.unique(array[unmatched], return_inverse=True)
    levels = np.concatenate([common, rare])
    codes = codes.astype(np.min_scalar_type(-len(levels)))
    codes[unmatched] = rare_codes + len(common)
    return levels, codes


def _factorize_text(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort only the rows that stand in for the others."""
    rows, position = factorize_integers(stand_ins(array))
    levels, codes = np.unique(array[rows], return_inverse=True)
    return levels, recode(position, codes)


def _codes_of_matches(matches: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Which of some exclusive boolean arrays holds of each row; -1 for none."""
    codes = np.full(n_rows, -1, dtype=np.int8)
    for code, match in enumerate(matches):
        codes += match.view(np.int8) * np.int8(code + 1)  # far faster than assigning through a mask
    return codes


def _probe_step(n_rows: int) -> int:
    return n_rows // _PROBE_ROWS + 1


def _objects(values: Any) -> np.ndarray:
    """A flat array of objects, even of tuples."""
    return np.fromiter(values, dtype=object, count=len(values))
