"""A design's parameters as JSON, and back.

Null, booleans, text and most numbers stand for themselves, and an array is a tuple. Anything else is an object with one
name, which says its kind: ``{"date": "2024-05-01"}``. Only what `_DESIGNS` and `_DECODERS` list is ever built.
"""

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pandas, is_pandas_series

from skcbs._designs.background import BackgroundSample
from skcbs._designs.base import Design
from skcbs._designs.entries import series_if_keyed_by_axes
from skcbs._designs.matched import MatchedSample
from skcbs._designs.rates import RandomSample, SamplingRates
from skcbs._designs.totals import PopulationCounts, PopulationShares
from skcbs._designs.unknown import UnknownShares
from skcbs._inputs.frames import is_frame
from skcbs._inputs.messages import check_choice, listing
from skcbs.exceptions import DesignError

_DESIGNS: dict[str, type[Design]] = {
    "BackgroundSample": BackgroundSample,
    "MatchedSample": MatchedSample,
    "PopulationCounts": PopulationCounts,
    "PopulationShares": PopulationShares,
    "RandomSample": RandomSample,
    "SamplingRates": SamplingRates,
    "UnknownShares": UnknownShares,
}
# What the parser and the constructors of values raise for text that they cannot take.
UNREADABLE = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError)
_LIBRARIES = ("pandas", "polars", "pyarrow")
_LARGEST_EXACT = 2**53  # tools that read JSON's numbers as floats would round larger integers


def encode(value: Any) -> Any:
    """The value as what `json.dumps` takes; or a refusal of one that would not come back as it is."""
    if value is None or type(value) in (bool, str):
        return value
    if type(value) is int:
        return value if abs(value) <= _LARGEST_EXACT else {"integer": str(value)}
    if type(value) is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, tuple):
        return [encode(part) for part in value]
    kind, content = _scalar(value) or _pandas_scalar(value) or _container(value) or ("", None)
    if kind:
        return {kind: content}
    if isinstance(value, np.number | np.bool_ | np.str_):
        return encode(value.item())
    raise DesignError(
        f"A design file cannot hold {value!r}, of type {type(value).__name__}. Convert such cells and labels to text, "
        "numbers or dates, in the data and in the design."
    )


def decode(content: Any) -> Any:
    """The inverse of `encode`."""
    if isinstance(content, list):
        return tuple(map(decode, content))
    if not isinstance(content, dict):
        return content
    if content.keys() == {"design"}:
        return _design(content["design"])
    if len(content) != 1 or not content.keys() <= _DECODERS.keys():
        raise ValueError(f"an object with the names {listing(content)} is no kind of value")
    ((kind, inner),) = content.items()
    parts = decode(inner)
    try:
        return _DECODERS[kind](parts)
    except UNREADABLE as error:
        raise ValueError(f"one {kind} cannot be read ({error})") from error


def _container(value: Any) -> tuple[str, Any] | None:
    if type(value) in _DESIGNS.values():
        parameters = {name: encode(each) for name, each in value.get_params(deep=False).items()}
        return "design", {"type": type(value).__name__, "parameters": parameters}
    if isinstance(value, Mapping):
        return "table", encode(tuple(value.items()))
    if isinstance(value, list):
        return "list", encode(tuple(value))
    if isinstance(value, frozenset):
        return "set", sorted(map(encode, value), key=repr)  # so that equal designs give equal files
    value = series_if_keyed_by_axes(value)
    if is_pandas_series(value):
        entries = tuple(zip(value.index.tolist(), value.tolist(), strict=True))
        return "series", encode((tuple(value.index.names), value.name, entries))
    if is_frame(value):
        frame = nw.from_native(value)
        library = str(frame.implementation)
        check_choice("The library of a table", library, _LIBRARIES)
        return "frame", encode((library, tuple((each.name, tuple(each.to_list())) for each in frame.iter_columns())))
    return None


def _pandas_scalar(value: Any) -> tuple[str, Any] | None:
    pandas = get_pandas()
    if pandas is None:
        return None
    if isinstance(value, pandas.Timestamp):
        return "timestamp", [value.isoformat(), _zone_name(value)]
    if isinstance(value, pandas.Timedelta):
        return "timedelta", value.isoformat()
    if isinstance(value, pandas.Period):
        return "period", encode((value.ordinal, value.freqstr))
    if isinstance(value, pandas.Interval):
        return "interval", encode((value.left, value.right, value.closed))
    return None


def _scalar(value: Any) -> tuple[str, Any] | None:
    if type(value) is datetime.datetime:
        return "datetime", [value.isoformat(), _zone_name(value)]
    if type(value) is datetime.timedelta:
        return "duration", [value.days, value.seconds, value.microseconds]
    if isinstance(value, np.timedelta64):
        return "timedelta64", encode((int(value.astype(np.int64)), np.datetime_data(value.dtype)))
    if isinstance(value, bytes):
        return "bytes", value.hex()
    kind = _SPELLED_AS_TEXT.get(type(value))
    return None if kind is None else (kind, str(value))


def _zone_name(time: datetime.datetime) -> str | None:
    """Its name in the IANA database, from zoneinfo or pytz. The text of a time holds only its offset."""
    return getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)


def _design(content: Any) -> Design:
    if not (isinstance(content, dict) and isinstance(content.get("parameters"), dict)):
        raise ValueError("a design lacks its parameters")
    check_choice("a design's type", content.get("type"), _DESIGNS)
    design_type, parameters = _DESIGNS[content["type"]], content["parameters"]
    design = design_type(**{name: decode(each) for name, each in parameters.items()})
    lacking = design.get_params(deep=False).keys() - parameters.keys()
    if lacking:  # the default would stand in for what was lost
        raise ValueError(f"{content['type']} lacks the parameter {listing(sorted(lacking))}")
    return design


def _table(entries: tuple) -> dict[Any, Any]:
    table = dict(entries)
    if len(table) < len(entries):
        raise ValueError("it lists a stratum twice")
    return table


def _series(level_names: tuple, name: Any, entries: tuple) -> Any:
    pandas = import_module("pandas")
    keys, values = [key for key, _ in entries], [value for _, value in entries]
    if len(level_names) == 1:
        return pandas.Series(values, _pandas_index(keys, level_names[0]), name=name)
    levels = [_pandas_index(list(level), None) for level in zip(*keys, strict=True)]
    return pandas.Series(values, pandas.MultiIndex.from_arrays(levels, names=level_names), name=name)


def _pandas_index(keys: list[Any], name: Any) -> Any:
    """Objects, so that pandas turns no integer into a float."""
    return import_module("pandas").Index(keys, dtype=object, name=name, tupleize_cols=False)


def _frame(library: str, columns: tuple) -> Any:
    check_choice("its library", library, _LIBRARIES)
    by_name = {name: list(values) for name, values in _table(columns).items()}
    if library == "pandas":
        return import_module("pandas").DataFrame(by_name, dtype=object)
    return nw.from_dict(by_name, backend=import_module(library)).to_native()


def _in_zone(time: datetime.datetime, zone: str | None) -> datetime.datetime:
    return time if zone is None else time.astimezone(ZoneInfo(zone))


_SPELLED_AS_TEXT = {
    datetime.date: "date",
    datetime.time: "time",
    np.datetime64: "datetime64",
    Decimal: "decimal",
    Fraction: "fraction",
    UUID: "uuid",
}
# Each takes the decoded content of its object.
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "table": _table,
    "list": list,
    "set": frozenset,
    "series": lambda parts: _series(*parts),
    "frame": lambda parts: _frame(*parts),
    "integer": int,
    "float": float,
    "decimal": Decimal,
    "fraction": Fraction,
    "bytes": bytes.fromhex,
    "uuid": lambda text: UUID(str(text)),
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "datetime": lambda parts: _in_zone(datetime.datetime.fromisoformat(parts[0]), parts[1]),
    "duration": lambda parts: datetime.timedelta(*parts),
    "datetime64": np.datetime64,
    "timedelta64": lambda parts: np.timedelta64(*parts),
    "timestamp": lambda parts: _in_zone(import_module("pandas").Timestamp(parts[0]), parts[1]),
    "timedelta": lambda text: import_module("pandas").Timedelta(text),
    "period": lambda parts: import_module("pandas").Period(ordinal=parts[0], freq=parts[1]),
    "interval": lambda parts: import_module("pandas").Interval(*parts),
}
