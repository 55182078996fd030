"""Labels, cells and clusters as small integer codes."""

import datetime
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pandas, is_into_series, is_pandas_series
from sklearn.utils import column_or_1d

from skcbs._inputs.frames import is_frame, split_columns
from skcbs._inputs.messages import listing

_FEW_LEVELS = 4


class Codes(NamedTuple):
    """Values as ``levels[codes]``. Every level occurs. Codes may be as narrow as int8."""

    levels: Any
    codes: np.ndarray


def encode(values: Any, what: str, *, sort: bool = True) -> Codes:
    """Code one column, with its levels in an array. `what` names the column in errors."""
    levels, codes, missing = _factorize(values)
    if missing:
        raise ValueError(f"{what} has {missing} missing values (NaN or null). Drop those rows, or label them.")
    if levels.dtype == object and not all(isinstance(level, str) for level in levels):
        levels = _narrow(levels, what)
    if sort and not (levels[:-1] < levels[1:]).all():
        order = np.argsort(levels)
        levels, codes = levels[order], _recode(codes, np.argsort(order))
    return Codes(levels, codes)


def encode_outcome(y: Any) -> Codes:
    """Code y, with the sorted classes as levels."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(f"y={y!r} is a column name, which only a sampler accepts. Pass the column itself.")
    if is_frame(y) and y.shape[1] == 1:
        y = split_columns(y)[0]
    elif getattr(y, "ndim", 0) != 1 and not is_into_series(y):
        y = column_or_1d(np.asarray(y, dtype=object if isinstance(y, list | tuple) else None), warn=True)
    classes, codes = encode(y, "y")
    if classes.dtype.kind in "fc" and not (np.isfinite(classes) & (classes == classes.round())).all():
        raise ValueError(f"Unknown label type: y is continuous ({listing(classes, 3)}), and must hold classes.")
    return Codes(classes, codes)


def encode_cells(columns: Sequence[Any], names: Sequence[str]) -> Codes:
    """Code the combinations of several columns. The levels are a sorted list of tuples of `plain` values."""
    keys: list[tuple] = [()]
    codes = np.zeros(0, dtype=np.intp)
    for column, name in zip(columns, names, strict=True):
        part = encode(column, name)
        levels = plain_list(part.levels)
        if keys == [()]:
            keys, codes = [(level,) for level in levels], part.codes
        else:
            pairs, codes = _factorize_integers(codes.astype(np.intp) * len(levels) + part.codes)
            keys = [(*keys[pair // len(levels)], levels[pair % len(levels)]) for pair in pairs.tolist()]
    return Codes(keys, codes)


def plain(value: Any) -> Any:
    """The built-in Python value under which equal labels, in any library's spelling, hash alike."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic):
        return value.item()
    return datetime.datetime.combine(value, datetime.time()) if type(value) is datetime.date else value


def plain_list(values: np.ndarray) -> list[Any]:
    """`plain` for a whole array."""
    return [plain(value) for value in values] if values.dtype.kind in "OMm" else values.tolist()


def count_codes(codes: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The total weight of each code, as floats."""
    if weights is None and size == 2:
        ones = np.count_nonzero(codes)
        return np.array([len(codes) - ones, ones], dtype=float)
    return np.bincount(codes, weights, size).astype(float, copy=False)


def _recode(codes: np.ndarray, new: np.ndarray) -> np.ndarray:
    return new.astype(np.min_scalar_type(-len(new) - 1)).take(codes)


def _narrow(levels: np.ndarray, what: str) -> np.ndarray:
    """Give numbers that were held as objects their own dtype, and refuse levels that cannot be ordered."""
    try:
        sorted(levels)
    except TypeError:
        raise ValueError(f"{what} mixes types: {listing(levels)}. Convert it to one type.") from None
    numbers = all(isinstance(level, int | float | np.number | np.bool_) for level in levels)
    return np.array(levels.tolist()) if numbers else levels


def _objects(values: Any) -> np.ndarray:
    return np.fromiter(values, dtype=object, count=len(values))


def _factorize(values: Any) -> tuple[np.ndarray, np.ndarray, int]:
    """Levels in any order, codes, and the number of missing values. Each library hashes its own text fastest."""
    if is_pandas_series(values) or hasattr(values, "factorize"):
        if not (isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"):
            codes, levels = get_pandas().factorize(values)
            return np.asarray(levels), codes, np.count_nonzero(codes < 0)
    elif is_into_series(values):
        series = nw.from_native(values, series_only=True)
        if series.null_count():
            return np.zeros(0), np.zeros(0), series.null_count()
        if not (series.dtype.is_numeric() or series.dtype == nw.Boolean):
            levels = series.unique().to_list()
            recoded = series.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32)
            return _objects(levels), recoded.to_numpy(), 0
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.dtype.kind in "biu" and array.size:
        return *_factorize_integers(array), 0
    levels, codes = _factorize_any(array)
    absent = np.array([_is_missing(v) for v in levels], dtype=bool) if levels.dtype == object else levels != levels
    return levels, codes, np.count_nonzero(absent[codes]) if absent.any() else 0


def _is_missing(value: Any) -> bool:
    unequal = value != value  # pandas.NA answers with itself
    return value is None or not isinstance(unequal, bool | np.bool_) or bool(unequal)


def _factorize_integers(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
    return levels, _recode(shifted, np.cumsum(present) - 1)


def _factorize_any(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if array.dtype == object:
        position = {level: code for code, level in enumerate(dict.fromkeys(array))}
        return _objects(position), np.fromiter(map(position.__getitem__, array), np.intp, len(array))
    seen = np.unique(array[:: len(array) // 256 + 1])
    if not 0 < len(seen) <= _FEW_LEVELS or (seen != seen).any():
        return np.unique(array, return_inverse=True)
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
