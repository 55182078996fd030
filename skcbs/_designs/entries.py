"""A table of shares, counts, rates or sizes, read from any of the forms that users hold one in."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals as nw
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from skcbs._inputs.frames import is_frame
from skcbs._inputs.labels import plain
from skcbs._inputs.messages import listing
from skcbs.exceptions import DesignError

_BUILT_IN = (int, str, float, bool)
# What pandas and Polars call a column that had no name, and the headings of a sampler's ``strata_``.
_NO_NAME = re.compile(r"|index|(row|col|column|level)_\d+|cell|label")


class Entries(NamedTuple):
    """A table's entries, in its own order.

    Attributes
    ----------
    keys : list of tuple
        All of one length, with `plain` parts.
    values : list
    names : list
        What the table calls each part of a key; None where it gives no name.
    """

    keys: list[tuple]
    values: list[Any]
    names: list[Any]


def read_table(table: Any, argument: str) -> Entries:
    """Read a mapping, a pandas series or crosstab, or a frame whose last column holds the values."""
    table = series_if_keyed_by_axes(table)
    if isinstance(table, Mapping):
        keys, values, names = list(table), list(table.values()), []
    elif is_pandas_series(table):
        keys, values, names = table.index.tolist(), table.tolist(), list(table.index.names)
    elif is_frame(table):
        frame = nw.from_native(table)
        *key_columns, values = (column.to_list() for column in frame.iter_columns())
        keys, names = list(zip(*key_columns, strict=True)), frame.columns[:-1]
    else:
        raise DesignError(
            f"{argument} must be a mapping such as {{label: value}} or {{(cell, label): value}}, or the result of "
            f"value_counts, crosstab or group_by().len(); got {table!r}."
        )
    keys = [_plain_key(key) for key in keys]
    if len({len(key) for key in keys}) != 1:
        raise DesignError(f"{argument} needs one or more keys, all of one length; got {listing(map(spelled, keys))}.")
    if len(set(keys)) < len(keys):
        raise DesignError(f"{argument} lists a stratum more than once. Add up the entries of each stratum first.")
    if len(names) != len(keys[0]):
        names = [None] * len(keys[0])
    return Entries(keys, values, names)


def is_a_name(name: Any) -> bool:
    """Whether somebody chose this name, so that it says what the column holds."""
    return isinstance(name, str) and not _NO_NAME.fullmatch(name)


def spelled(key: tuple) -> Any:
    """A key as a user would type it."""
    return key[0] if len(key) == 1 else key


def _is_keyed_by_axes(table: Any) -> bool:
    """Whether this is a pandas frame with a named axis, as crosstab and groupby give. Its axes then hold the keys."""
    if not is_pandas_dataframe(table):
        return False
    axis_names = [*table.index.names, table.columns.name]
    return any(name is not None for name in axis_names)


def series_if_keyed_by_axes(table: Any) -> Any:
    """Such a frame's only column, or else its entries, keyed by line and column. Any other table as it is."""
    if not _is_keyed_by_axes(table):
        return table
    if table.shape[1] == 1:
        return table.iloc[:, 0]
    return table.stack(future_stack=True).dropna()


def _plain_key(key: Any) -> tuple:
    if isinstance(key, tuple):
        return tuple(map(_plain_part, key))
    return (_plain_part(key),)


def _plain_part(part: Any) -> Any:
    if type(part) in _BUILT_IN:  # the usual case, in a table that may have millions of keys
        return part
    return frozenset(map(plain, part)) if isinstance(part, frozenset) else plain(part)
