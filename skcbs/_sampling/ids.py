"""A column of ids: checked, and turned into numbers that can be hashed."""

from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_series

from skcbs._inputs.messages import listing

# An id is hashed through its residues modulo the two largest primes under 2**31. Two such residues multiply without
# overflow in 64 bits, which DuckDB and Spark would refuse.
FIRST_PRIME = 2**31 - 1
SECOND_PRIME = 2**31 - 19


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


def is_whole(dtype: Any) -> bool:
    """Whether a narwhals dtype holds integers. Spark holds the widest as decimals."""
    return dtype.is_integer() or (dtype == nw.Decimal and getattr(dtype, "scale", None) == 0)


def shortened(number: int | Decimal) -> int:
    """An id that fits in 64 bits and has the same two residues, and so the same key."""
    return int(number) % (FIRST_PRIME * SECOND_PRIME)


def id_numbers(column: Any, name: Any) -> nw.Series:
    """Checked ids that are in memory, as integers or timestamps. Ids of other types are replaced by their ranks."""
    ids = nw.from_native(column, series_only=True).alias("id")
    check_ids(ids, name)
    if is_pandas_series(column) and ids.dtype not in (nw.String, nw.Datetime):
        # Integers may be held as objects or categories, or by Arrow, for which pandas has no remainder.
        series_type = type(column)  # pandas.Series, without importing pandas
        values = series_type(column.to_numpy(), name="id").infer_objects()
        if values.dtype == object and all(map(_is_whole_object, values)):
            values = values.map(shortened)
        ids = nw.from_native(values, series_only=True)
    elif is_whole(ids.dtype) and ids.dtype == nw.Decimal and ids.implementation.is_polars():
        ids = ids.cast(nw.Int128)  # Polars 1 has no remainder for decimals
    if is_whole(ids.dtype) or ids.dtype == nw.Datetime:
        return ids
    if ids.dtype in (nw.Categorical, nw.Enum):
        ids = ids.cast(nw.String)  # ranked by their text, and not by the order of the categories
    return ids.rank("dense").cast(nw.Int64)


def id_order(ids: nw.Series) -> np.ndarray:
    """The positions that sort these `id_numbers`."""
    by_id = ids.to_frame().with_row_index("row").sort("id")
    return by_id["row"].to_numpy().astype(np.intp)


def _is_whole_object(value: Any) -> bool:
    """Whether pandas holds this as an object in place of a 128-bit integer, or of a decimal without a fraction."""
    return isinstance(value, int) or (isinstance(value, Decimal) and value.as_tuple().exponent == 0)
