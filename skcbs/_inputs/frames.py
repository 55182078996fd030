"""Rows and named columns of whatever container came in."""

from collections.abc import Hashable, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import (
    get_pandas,
    is_into_dataframe,
    is_into_series,
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_dataframe,
)
from scipy import sparse

from skcbs._inputs.messages import listing
from skcbs.exceptions import DesignError

# Narwhals asks each library in turn, which is slow for what none of them made.
_NEVER_FRAMES = (np.ndarray, int, float, str, list, tuple, dict, type(None))


def is_frame(X: Any) -> bool:
    """Whether X is an eager data frame."""
    return not isinstance(X, _NEVER_FRAMES) and (is_pandas_dataframe(X) or is_into_dataframe(X))


def is_lazy(X: Any) -> bool:
    """Whether X is a lazy or distributed frame."""
    eager = isinstance(X, np.ndarray) or is_frame(X)
    return not eager and isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame)


def refuse_lazy(X: Any) -> None:
    """Refuse a lazy frame where rows must be in memory."""
    if is_lazy(X):
        raise ValueError(
            "X is a lazy frame, which only a sampler takes, while fitting and with y as a column name. To predict or "
            "score, collect the rows first, in batches if they are many."
        )


def column_names(X: Any) -> list[Any]:
    """The names of a frame's columns, which must differ."""
    if is_pandas_dataframe(X):
        names = X.columns.tolist()
    elif is_polars_dataframe(X):
        names = list(X.columns)
    else:
        names = list(nw.from_native(X).columns)
    if len(set(names)) < len(names):
        repeated = dict.fromkeys(name for name in names if names.count(name) > 1)
        raise ValueError(f"X has repeated column names: {listing(repeated)}. Rename or drop them.")
    return names


def name_of(column: Any) -> Any:
    """What a series, or a frame of one column, is called; None if it has no name."""
    name = column_names(column)[0] if is_frame(column) else getattr(column, "name", None)
    return None if name == "" else name


def as_names(names: Any, argument: str) -> list[Any]:
    """An argument that names no column, one or several, as a list."""
    if names is None:
        return []
    listed = list(names) if isinstance(names, list | tuple) else [names]
    if not all(isinstance(name, Hashable) for name in listed):
        raise DesignError(
            f"{argument} takes the name of a column of X, or a list of names; got {type(names).__name__}. "
            f"To give the values themselves, pass them to fit: fit(X, y, {argument}=values)."
        )
    return listed


def get_column(X: Any, name: Any, argument: str) -> Any:
    """The column of X that `argument` names, as the frame's own series."""
    if not is_frame(X):
        message = (
            f"{argument} names the column {name!r}, but X ({type(X).__name__}) has no column names, and positions "
            "are not accepted. Pass a data frame, and use skcbs.make_pipeline if a transformer comes first."
        )
        if argument in ("cells", "cluster", "groups", "offset"):
            message += f" Or give the values to fit, as in fit(X, y, {argument}=...)."
        raise DesignError(message)
    names = column_names(X)
    if name not in names:
        raise DesignError(f"{argument} names the column {name!r}, which X lacks. X has {listing(names)}.")
    return X[name]


def split_columns(values: Any) -> list[Any]:
    """The columns of a frame or a 2-D array; anything else is one column."""
    if is_frame(values):
        return [values[name] for name in column_names(values)]
    if getattr(values, "ndim", 2) == 1 or is_into_series(values):
        return [values]
    array = values if isinstance(values, np.ndarray) else np.asarray(values, dtype=object)
    return list(array.T) if array.ndim == 2 else [array]


def as_array(values: Any) -> np.ndarray:
    """The values in an array. Those of a list stay objects, or NumPy would turn a mix of types into text."""
    if isinstance(values, list | tuple):
        return np.asarray(values, dtype=object)
    return np.asarray(values)


def as_series(column: Any) -> nw.Series:
    """A column of any library, under a plain name. Polars reads names such as "*" and "^a$" as patterns."""
    return nw.from_native(column, series_only=True).alias("column")


def select_columns(X: Any, names: Sequence[Any]) -> Any:
    """These columns of a frame, in this order. They are taken by position, which no library reads as a pattern."""
    position = {name: k for k, name in enumerate(column_names(X))}
    positions = [position[name] for name in names]
    if is_pandas_dataframe(X):
        return X.iloc[:, positions]
    if is_polars_dataframe(X):
        return X[:, positions]
    return nw.from_native(X)[:, positions].to_native()


def drop_columns(X: Any, names: Sequence[Any]) -> Any:
    """X without those of the named columns that it has."""
    if not names or not is_frame(X):
        return X
    present = [name for name in column_names(X) if name in names]
    if not present:
        return X
    if is_pandas_dataframe(X):
        if get_pandas().__version__.startswith("2."):  # there a shallow copy writes through to X
            return X.drop(columns=present)
        rest = X.copy(deep=False)  # several times faster than X.drop, which looks the other names up
        for name in present:
            del rest[name]
        return rest
    if not is_polars_dataframe(X):
        return nw.from_native(X).drop(present).to_native()
    # This takes no name for a pattern, and keeps the number of rows where no column is left. The clone shares X's data.
    rest = X.clone()
    for name in present:
        rest.drop_in_place(name)
    return rest


def n_rows(X: Any) -> int:
    """The length of a frame, a sparse matrix or anything array-like."""
    if isinstance(X, list | tuple):
        return len(X)
    shape = getattr(X, "shape", None) or np.asarray(X).shape
    if not shape:
        refuse_lazy(X)
        raise ValueError(f"Expected a table or an array with one row per unit; got {type(X).__name__}.")
    return shape[0]


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """The rows at these positions, in the container and dtypes that came in."""
    if X is None:
        return None
    if isinstance(X, np.ndarray):
        # ndarray.take is the faster, but first copies all of an array that is not in C order.
        return X.take(rows, axis=0) if X.flags.c_contiguous else X[rows]
    if is_pandas_dataframe(X) or is_pandas_series(X):
        return X.take(rows)
    if sparse.issparse(X):
        taken = X.tocsr()[rows]
        return taken if X.format == "dia" else taken.asformat(X.format)  # scattered rows lie on no few diagonals
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if is_frame(X) or is_into_series(X):
        return nw.from_native(X, allow_series=True)[rows].to_native()
    return X.take(rows) if hasattr(X, "take") else take_rows(np.asanyarray(X), rows)


def copy_rows(X: Any) -> Any:
    """A copy of X that a model may overwrite, as StandardScaler(copy=False) does."""
    if isinstance(X, np.ndarray):
        return X.copy(order="K")
    if sparse.issparse(X) or is_pandas_dataframe(X) or is_pandas_series(X):
        return X.copy()
    return X


def params_by_row(params: dict[str, Any], X: Any) -> dict[str, Any]:
    """The parameters that hold a value for each row of X."""
    sized = {key: value for key, value in params.items() if _has_rows(value)}
    return {key: value for key, value in sized.items() if n_rows(value) == n_rows(X)}


def follow_rows(params: dict[str, Any], X: Any, indices: Any) -> dict[str, Any]:
    """The parameters, with those that hold a value for each row of X cut to these rows."""
    if indices is None:
        return params
    return params | {key: take_rows(value, indices) for key, value in params_by_row(params, X).items()}


def _has_rows(value: Any) -> bool:
    return isinstance(value, list | tuple) or is_into_series(value) or bool(getattr(value, "shape", ()))
