"""Draws that depend only on the ids and the seed: each stratum gives the rows with the smallest hashed ids."""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_series

from skcbs._inputs.messages import listing
from skcbs._sampling.select import overdraws, ranges, tally

# Two residues multiply without overflow in 64 bits, which DuckDB and Spark would refuse.
KEY_RANGE = 2**31 - 1
_SECOND_PRIME = 2**31 - 19


def draw_seeds(rng: np.random.Generator) -> list[int]:
    """The coefficients of one hash function."""
    return rng.integers(1, KEY_RANGE, size=6).tolist()


def with_keys(frame: Any, source: str, key: str, seeds: list[int], *, narrow: bool) -> Any:
    """Add keys in [0, KEY_RANGE) for a column of integers. Every engine computes the same ones.

    A random polynomial of degree 4 makes any five keys independent; a linear one would draw evenly spaced ids.
    `narrow` says that `is_narrow` holds of the ids. It saves time, and changes no key.
    """
    ids = nw.col(source)
    if narrow:
        frame = frame.with_columns(ids.cast(nw.Int64).alias(key))
    else:
        if frame.collect_schema()[source] not in (nw.UInt64, nw.Int128, nw.UInt128, nw.Decimal):
            ids = ids.cast(nw.Int64)
        # Two residues tell wide ids apart with no division, which Spark does in floating point.
        first, second = _residue(ids, KEY_RANGE), _residue(ids, _SECOND_PRIME)
        frame = frame.with_columns(((first * (KEY_RANGE + 1 - seeds[5]) + second * seeds[5]) % KEY_RANGE).alias(key))
    value = nw.col(key) * seeds[0] + seeds[1]
    for seed in seeds[2:5]:
        value = value % KEY_RANGE * nw.col(key) + seed
    return frame.with_columns((value % KEY_RANGE).alias(key))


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


def check_ids(ids: nw.Series, name: Any) -> None:
    """Refuse ids that are missing or repeated."""
    missing = ids.null_count() + (int(ids.is_nan().sum()) if ids.dtype.is_float() else 0)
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
    """Checked ids that are in memory, as integers. Ids of other types are replaced by their ranks."""
    ids = nw.from_native(column, series_only=True).alias("id")
    check_ids(ids, name)
    if is_pandas_series(column) and ids.dtype != nw.String:
        # Integers may be held as objects or categories, or by Arrow, for which pandas has no remainder.
        ids = nw.from_native(type(column)(column.to_numpy(), name="id").infer_objects(), series_only=True)
    if is_whole(ids.dtype):
        return ids
    return (ids.cast(nw.String) if ids.dtype in (nw.Categorical, nw.Enum) else ids).rank("dense").cast(nw.Int64)


def id_order(ids: nw.Series) -> np.ndarray:
    """The positions that sort the ids."""
    return ids.to_frame().with_row_index("row").sort("id")["row"].to_numpy().astype(np.intp)


def draw_by_id(
    ids: nw.Series, stratum: np.ndarray, population: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The sorted positions of the rows that any engine would choose by these `id_numbers`."""
    keyed = with_keys(ids.to_frame(), "id", "key", draw_seeds(rng), narrow=is_narrow(ids.min(), ids.max()))
    keys = keyed["key"].to_numpy()
    for limits in overdraws(population, sizes, KEY_RANGE):
        rows = np.flatnonzero(keys < limits.take(stratum))
        rows = rows[id_order(ids[rows])]
        chosen = smallest_keys(stratum[rows], keys[rows], sizes)
        if chosen is not None:
            break
    return np.sort(rows[chosen])


def _residue(ids: nw.Expr, prime: int) -> nw.Expr:
    """Engines differ on the sign of a negative number's remainder."""
    return ((ids % prime).cast(nw.Int64) + prime) % prime
