"""Labels, cells and clusters as small integer codes."""

import datetime
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pandas, is_into_series, is_pandas_series
from sklearn.utils import column_or_1d

from skcbs._inputs.frames import is_frame, split_columns, take_rows
from skcbs._inputs.messages import listing

_FEW_LEVELS = 4
_LONG = 20_000  # rows from which it pays to look at some of them first
_BLOCK = 1 << 14


class Codes(NamedTuple):
    """Values as ``levels[codes]``. Every level occurs. Codes may be as narrow as int8."""

    levels: Any
    codes: np.ndarray


def encode(values: Any, what: str, *, sort: bool = True) -> Codes:
    """Code one column, with its levels in an array. `what` names the column in errors."""
    lopsided = _lopsided(values)
    if lopsided is None:
        return _encode(values, what, sort)
    levels, part = _encode(take_rows(values, lopsided), what, sort)
    codes = np.full(len(values), part[0], dtype=np.min_scalar_type(-len(levels) - 1))
    codes[lopsided] = part
    return Codes(levels, codes)


def _encode(values: Any, what: str, sort: bool) -> Codes:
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
    if weights is None and (size == 2 or (2 < size <= 8 and codes.itemsize == 1)):
        others = [np.count_nonzero(codes if size == 2 else codes == code) for code in range(1, size)]
        return np.array([len(codes) - sum(others), *others], dtype=float)
    return np.bincount(codes, weights, size).astype(float, copy=False)


def _lopsided(values: Any) -> np.ndarray | None:
    """If one value fills nearly all rows: the position of one such row, and then those of all the other rows.

    One comparison a row is far cheaper than hashing or sorting it, and a rare event leaves little else to do.
    """
    if not (type(values) is np.ndarray or is_into_series(values)) or len(values) < _LONG:
        return None
    probed = np.linspace(0, len(values) - 1, 101).astype(np.intp)
    _, codes, missing = _factorize(take_rows(values, probed))
    counts = np.bincount(codes[codes >= 0])
    if missing or counts.max() < 94:
        return None
    common = int(probed[np.argmax(codes == counts.argmax())])
    try:
        if isinstance(getattr(values, "dtype", None), np.dtype):
            array = np.asarray(values)
            other = array != array[common : common + 1]
        else:
            series: nw.Series = nw.from_native(cast(Any, values), series_only=True)
            other = np.asarray((series != series[common]).fill_null(True), dtype=bool)
    except TypeError:  # pandas.NA among objects is neither equal nor unequal
        return None
    return np.append(common, np.flatnonzero(other))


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
            return np.asarray(levels), codes, int(np.count_nonzero(codes < 0))
    elif not isinstance(values, np.ndarray) and is_into_series(values):
        series = nw.from_native(values, series_only=True)
        if series.null_count():
            return np.zeros(0), np.zeros(0), series.null_count()
        if not (series.dtype.is_numeric() or series.dtype == nw.Boolean):
            if isinstance(series.dtype, nw.Datetime):  # the levels come back from Python in microseconds
                series = series.cast(nw.Datetime("us", series.dtype.time_zone))
            elif series.dtype == nw.Duration:
                series = series.cast(nw.Duration("us"))
            few = _factorize_few(series)
            if few is not None:
                return *few, 0
            # Polars shares the work among threads only in a query.
            levels = series.alias("level").to_frame().lazy().unique().collect()["level"].to_list()
            recoded = series.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32)
            return _objects(levels), recoded.to_numpy(), 0
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.dtype.kind in "biu" and array.size:
        return *_factorize_integers(array), 0
    levels, codes = _factorize_any(array)
    absent = np.array([_is_missing(v) for v in levels], dtype=bool) if levels.dtype == object else levels != levels
    return levels, codes, int(np.count_nonzero(absent[codes])) if absent.any() else 0


def _factorize_few(series: nw.Series) -> tuple[np.ndarray, np.ndarray] | None:
    """Comparing with a few levels is many times faster than hashing. None if a probe does not show them all."""
    levels = series.gather_every(len(series) // 256 + 1).unique().to_list()
    if not 0 < len(levels) <= _FEW_LEVELS:
        return None
    codes = sum((series == level).to_numpy().view(np.int8) * np.int8(code) for code, level in enumerate(levels, 1))
    return (_objects(levels), np.subtract(codes, 1)) if np.all(codes) else None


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
    rows, position = _factorize_integers(stand_in)
    levels, codes = np.unique(array[rows], return_inverse=True)
    return levels, _recode(position, codes)
