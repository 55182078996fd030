"""Labels, cells and clusters as small integer codes."""

import datetime
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from narwhals.dependencies import is_into_series
from sklearn.utils import column_or_1d

from skcbs._inputs.factorize import code_type, factorize, factorize_integers, in_utc, recode
from skcbs._inputs.frames import as_array, is_frame, split_columns, take_rows
from skcbs._inputs.lopsided import lopsided_rows
from skcbs._inputs.messages import listing
from skcbs._inputs.spelling import check_labels, check_names

# Up to this many codes of one byte, a pass for each is faster than np.bincount, which first widens them.
_FEW_CODES = 8


class Codes(NamedTuple):
    """Values as ``levels[codes]``. Every level occurs. Codes may be as narrow as int8."""

    levels: Any
    codes: np.ndarray


def encode(values: Any, what: str, *, sort: bool = True) -> Codes:
    """Code one column, with its levels in an array. `what` names the column in errors."""
    lopsided = lopsided_rows(values)
    if lopsided is None:
        return _encode(values, what, sort)
    # The first of those rows has the value of all the rows that they leave out.
    levels, part = _encode(take_rows(values, lopsided), what, sort)
    codes = np.full(len(values), part[0], dtype=code_type(len(levels)))
    codes[lopsided] = part
    return Codes(levels, codes)


def _encode(values: Any, what: str, sort: bool) -> Codes:
    levels, codes, missing = factorize(values)
    if missing:
        raise ValueError(f"{what} has {missing} missing values (NaN or null). Drop those rows, or label them.")
    if levels.dtype == object and not all(issubclass(each, str) for each in set(map(type, levels))):
        levels = _narrow(levels, what)
    if sort and not (levels[:-1] < levels[1:]).all():
        order = np.argsort(levels)
        rank = np.argsort(order)
        levels, codes = levels[order], recode(codes, rank)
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
        y = column_or_1d(as_array(y), warn=True)
    classes, codes = encode(y, "y")
    if _are_continuous(classes):
        raise ValueError(f"Unknown label type: y is continuous ({listing(classes, 3)}), and must hold classes.")
    check_labels(classes)
    return Codes(classes, codes)


def _are_continuous(levels: np.ndarray) -> bool:
    """Whether the levels are floats, and not all whole."""
    if levels.dtype.kind not in "fc":
        return False
    is_whole = np.isfinite(levels) & (levels == levels.round())
    return not is_whole.all()


def encode_cells(columns: Sequence[Any], names: Sequence[str]) -> Codes:
    """Code the combinations of several columns. The levels are a sorted list of tuples of `plain` values."""
    keys: list[tuple] = [()]
    codes = np.zeros(0, dtype=np.intp)
    for column, name in zip(columns, names, strict=True):
        part = encode(column, name)
        check_names(part.levels, name)
        levels = plain_list(part.levels)
        if len(set(levels)) < len(levels):
            raise ValueError(f"{name} has times that are under a microsecond apart. Round them to the period meant.")
        if keys == [()]:  # the first column
            keys, codes = [(level,) for level in levels], part.codes
        else:
            # Number each (cell so far, level) pair, and keep the pairs that occur.
            n_levels = len(levels)
            pairs, codes = factorize_integers(codes.astype(np.intp) * n_levels + part.codes)
            keys = [(*keys[pair // n_levels], levels[pair % n_levels]) for pair in pairs.tolist()]
    return Codes(keys, codes)


def plain(value: Any) -> Any:
    """The built-in Python value under which equal labels, in any library's spelling, hash alike."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Decimal):
        return _plain_decimal(value)
    if type(value) is datetime.date:
        return datetime.datetime.combine(value, datetime.time())
    return in_utc(value)


def _plain_decimal(value: Decimal) -> Any:
    """The integer or the float that is typed alike, if there is one."""
    if value == value.to_integral_value():
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else value


def plain_list(values: np.ndarray) -> list[Any]:
    """`plain` for a whole array."""
    return [plain(value) for value in values] if values.dtype.kind in "OMm" else values.tolist()


def label_position(labels: list[Any], label: Any, argument: str, error: type[ValueError] = ValueError) -> int:
    """Where the label that `argument` names stands among `plain` labels."""
    if plain(label) not in labels:
        raise error(f"{argument}={label!r} is not among the classes, {listing(labels)}.")
    return labels.index(plain(label))


def count_codes(codes: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The total weight of each code, as floats."""
    if weights is None and size == 2:
        n_ones = np.count_nonzero(codes)
        return np.array([len(codes) - n_ones, n_ones], dtype=float)
    if weights is None and 2 < size <= _FEW_CODES and codes.itemsize == 1:
        others = [np.count_nonzero(codes == code) for code in range(1, size)]
        return np.array([len(codes) - sum(others), *others], dtype=float)
    return np.bincount(codes, weights, size).astype(float, copy=False)


def _narrow(levels: np.ndarray, what: str) -> np.ndarray:
    """Give numbers that were held as objects their own dtype, and refuse levels that cannot be ordered."""
    try:
        sorted(levels)
    except TypeError:
        raise ValueError(f"{what} mixes types: {listing(levels)}. Convert it to one type.") from None
    if not all(isinstance(level, int | float | Decimal | np.number | np.bool_) for level in levels):
        return levels
    numbers = plain_list(levels)
    narrowed = np.array(numbers)
    return narrowed if narrowed.tolist() == numbers else levels  # NumPy rounds integers that no one type holds
