"""Draws that depend only on the ids and the seed: each stratum gives the rows with the smallest hashed ids."""

from decimal import Decimal
from typing import Any, Literal

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_series

from skcbs._inputs.messages import listing
from skcbs._sampling.select import overdraws, ranges, tally

# Two residues multiply without overflow in 64 bits, which DuckDB and Spark would refuse.
KEY_RANGE = 2**31 - 1
_SECOND_PRIME = 2**31 - 19
_NANOSECONDS = {"ns": 1, "us": 1000}


def draw_seeds(rng: np.random.Generator) -> list[int]:
    """The coefficients of one hash function."""
    return rng.integers(1, KEY_RANGE, size=6).tolist()


def with_keys(frame: Any, source: str, key: str, seeds: list[int], *, narrow: bool, scale: int = 1) -> Any:
    """Add keys in [0, KEY_RANGE) for a column of integers. Every engine computes the same ones.

    A random polynomial of degree 4 makes any five keys independent; a linear one would draw evenly spaced ids.
    `narrow` says that `is_narrow` holds of the ids. It saves time, and changes no key.
    Ids that are not narrow count as `scale` times their value, a product that need not fit in 64 bits.
    """
    ids = nw.col(source)
    if narrow:
        frame = frame.with_columns(ids.cast(nw.Int64).alias(key))
    else:
        if frame.collect_schema()[source] not in (nw.UInt64, nw.Int128, nw.UInt128, nw.Decimal):
            ids = ids.cast(nw.Int64)
        # Two residues tell wide ids apart with no division, which Spark does in floating point.
        first, second = _residue(ids, KEY_RANGE), _residue(ids, _SECOND_PRIME)
        if scale != 1:
            first, second = first * scale % KEY_RANGE, second * scale % _SECOND_PRIME
        frame = frame.with_columns(((first * (KEY_RANGE + 1 - seeds[5]) + second * seeds[5]) % KEY_RANGE).alias(key))
    value = nw.col(key) * seeds[0] + seeds[1]
    for seed in seeds[2:5]:
        value = value % KEY_RANGE * nw.col(key) + seed
    return frame.with_columns((value % KEY_RANGE).alias(key))


def with_time_keys(frame: Any, source: str, key: str, seeds: list[int], dtype: Any) -> Any:
    """Add keys for timestamps of this dtype, from their `ticks`. An instant has one key, in any unit and time zone."""
    return with_keys(frame, source, key, seeds, narrow=False, scale=_NANOSECONDS[tick_unit(dtype)])


def ticks(times: nw.Series) -> np.ndarray:
    """The time since 1970 in UTC of timestamps that are in memory, in their `tick_unit`."""
    return times.to_numpy().astype(f"datetime64[{tick_unit(times.dtype)}]").view(np.int64)


def tick_unit(dtype: Any) -> Literal["ns", "us"]:
    """A unit in which timestamps of this dtype are whole numbers that fit in 64 bits."""
    return "ns" if dtype.time_unit == "ns" else "us"


def shortened(number: int | Decimal) -> int:
    """An id that fits in 64 bits and has the same two residues, and so the same key."""
    return int(number) % (KEY_RANGE * _SECOND_PRIME)


def is_narrow(lowest: Any, highest: Any) -> bool:
    """Whether ids in this range are their own residues."""
    return bool(lowest >= 0 and highest < _SECOND_PRIME)


def is_whole(dtype: Any) -> bool:
    """Whether a narwhals dtype holds integers. Spark holds the widest as decimals."""
    return dtype.is_integer() or (dtype == nw.Decimal and getattr(dtype, "scale", None) == 0)


def smallest_keys(stratum: np.ndarray, keys: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
    """The sorted positions of each stratum's smallest keys, the first of equals; None if a stratum has too few."""
    found = tally(stratum, len(sizes))
    if (found < sizes).any():
        return None
    order = np.argsort(stratum.astype(np.int64) * KEY_RANGE + keys, kind="stable")
    return np.sort(order[ranges(np.cumsum(found) - found, sizes)])


def is_missing(column: nw.Series) -> nw.Series:
    """Which values are null or NaN."""
    if column.dtype.is_float():
        return column.is_null() | column.is_nan().fill_null(True)
    return column.is_null()


def check_ids(ids: nw.Series, name: Any) -> None:
    """Refuse ids that are missing or repeated."""
    missing = int(is_missing(ids).sum())
    if missing:
        raise missing_ids(name, missing)
    if ids.n_unique() < len(ids):
        raise repeated_ids(name, ids.filter(ids.is_duplicated()).unique().head(3).to_list())


def missing_ids(name: Any, count: int) -> ValueError:
    """The error for missing ids."""
    return ValueError(f"The id column {name!r} has {count} missing values. Give every row an id.")


def repeated_ids(name: Any, examples: list[Any]) -> ValueError:
    """The error for repeated ids."""
    return ValueError(
        f"The id column {name!r} has repeated ids, such as {listing(examples)}. Every row needs its own: drop the "
        "duplicates, or name another column."
    )


def id_numbers(column: Any, name: Any) -> nw.Series:
    """Checked ids that are in memory, as integers or timestamps. Ids of other types are replaced by their ranks."""
    ids = nw.from_native(column, series_only=True).alias("id")
    check_ids(ids, name)
    if is_pandas_series(column) and ids.dtype not in (nw.String, nw.Datetime):
        # Integers may be held as objects or categories, or by Arrow, for which pandas has no remainder.
        values = type(column)(column.to_numpy(), name="id").infer_objects()
        if values.dtype == object and all(map(_is_whole_object, values)):
            values = values.map(shortened)
        ids = nw.from_native(values, series_only=True)
    elif is_whole(ids.dtype) and ids.dtype == nw.Decimal and ids.implementation.is_polars():
        ids = ids.cast(nw.Int128)  # Polars 1 has no remainder for decimals
    if is_whole(ids.dtype) or ids.dtype == nw.Datetime:
        return ids
    return (ids.cast(nw.String) if ids.dtype in (nw.Categorical, nw.Enum) else ids).rank("dense").cast(nw.Int64)


def id_order(ids: nw.Series) -> np.ndarray:
    """The positions that sort the ids."""
    return ids.to_frame().with_row_index("row").sort("id")["row"].to_numpy().astype(np.intp)


def draw_by_id(
    ids: nw.Series, stratum: np.ndarray, population: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The sorted positions of the rows that any engine would choose by these `id_numbers`."""
    seeds = draw_seeds(rng)
    if ids.dtype == nw.Datetime:
        counted = nw.new_series("id", ticks(ids), backend=ids.implementation)
        keyed = with_time_keys(counted.to_frame(), "id", "key", seeds, ids.dtype)
    else:
        keyed = with_keys(ids.to_frame(), "id", "key", seeds, narrow=is_narrow(ids.min(), ids.max()))
    keys = keyed["key"].to_numpy()
    for limits in overdraws(population, sizes, KEY_RANGE):
        rows = np.flatnonzero(keys < limits.take(stratum))
        rows = rows[id_order(ids[rows])]
        chosen = smallest_keys(stratum[rows], keys[rows], sizes)
        if chosen is not None:
            break
    return np.sort(rows[chosen])


def _is_whole_object(value: Any) -> bool:
    """Whether pandas holds this as an object in place of a 128-bit integer, or of a decimal without a fraction."""
    return isinstance(value, int) or (isinstance(value, Decimal) and value.as_tuple().exponent == 0)


def _residue(ids: nw.Expr, prime: int) -> nw.Expr:
    """Engines differ on the sign of a negative number's remainder."""
    return ((ids % prime).cast(nw.Int64) + prime) % prime
