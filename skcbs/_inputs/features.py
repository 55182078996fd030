"""X as a numeric `Matrix` with column names."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe
from scipy import sparse
from sklearn.utils import check_array

from skcbs._inputs.frames import as_series, column_names, is_frame
from skcbs._inputs.messages import listing
from skcbs._inputs.numbers import as_numbers, holds_numbers
from skcbs._numerics.matrix import Matrix

_SMALL_FRAME = 200_000  # values in a frame that is cheaper to copy once than to read by columns at every pass
_PLAIN_POLARS_TYPES = {"Float64", "Float32", "Int64", "Int32"}

_IMPUTE = (
    "Impute those values, with a SimpleImputer just before the estimator in a pipeline (it takes no infinities), or "
    "use CorrectedClassifier with a model that takes them."
)
_SUPPLY = (
    "An alternative needs its attributes wherever it is available, so a scenario that makes one available must give "
    "them too. To say who lacked an alternative, use DiscreteChoice(available=...). Impute any other missing values."
)
_DROP = (
    "You can also drop those rows. Under a sampler or SamplingRates, a fit then describes only the units with complete "
    "data. Under shares or counts, the rows that are left stand for their whole class."
)


class Features(NamedTuple):
    """The matrix, and its columns' names if it came with any."""

    matrix: Matrix
    columns: list[Any] | None

    @property
    def names(self) -> list[str]:
        """A text name for every column."""
        if self.columns is None:
            return [f"x{position}" for position in range(self.matrix.n_columns)]
        return [str(name) for name in self.columns]


def read_features(X: Any, names: Sequence[Any] | None = None) -> Features:
    """Wrap an X that has passed `admit`.

    An array of numbers, a CSR matrix and a large frame's columns of plain numbers are not copied.
    Values are not yet checked to be finite: the first pass over them shows that.
    """
    if is_frame(X):
        columns = column_names(X)
        return Features(Matrix(_frame_data(X, columns), X.shape[0]), columns)
    if sparse.issparse(X):
        data = sparse.csr_array(check_array(X, accept_sparse="csr", ensure_all_finite=False))
    else:
        data = _array_data(X, names)
    return Features(Matrix(data, data.shape[0]), None if names is None else list(names))


def refuse_not_finite(features: Features, *, has_alternatives: bool) -> NoReturn:
    """Say which columns made a pass over X overflow or give NaN."""
    matrix = features.matrix
    counts = {name: np.count_nonzero(~np.isfinite(matrix.column(k))) for k, name in enumerate(features.names)}
    bad = [f"{name!r} ({count} rows)" for name, count in counts.items() if count]
    if bad:
        advice = _SUPPLY if has_alternatives else _IMPUTE
        raise ValueError(f"X contains NaN or infinity in {', '.join(bad[:8])}. {advice} {_DROP}") from None
    magnitudes = [np.abs(matrix.column(k).astype(float)).max() for k in range(matrix.n_columns)]
    largest = int(np.argmax(magnitudes))
    raise ValueError(f"The values of X overflow; the largest are in {features.names[largest]!r}. Rescale it.") from None


def _array_data(X: Any, names: Sequence[Any] | None) -> np.ndarray:
    """Anything array-like as a 2-D array of numbers."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    if type(X) is np.ndarray and X.ndim == 2 and X.size and holds_numbers(X.dtype):
        return X
    X = np.asarray(check_array(X, dtype=None, ensure_all_finite=False))
    if holds_numbers(X.dtype):
        return X
    labels = range(X.shape[1]) if names is None else names
    return np.column_stack([_feature(column, name) for column, name in zip(X.T, labels, strict=True)])


def _frame_data(X: Any, names: list[Any]) -> Any:
    """One array where that costs little, and else a list of columns."""
    small = X.shape[0] * X.shape[1] <= _SMALL_FRAME
    if is_pandas_dataframe(X):
        dtypes = set(X.dtypes.tolist())
        uniform = len(dtypes) == 1 and holds_numbers(dtypes.pop())
        # Strided columns are views of one array in C order, which to_numpy returns as it is.
        if uniform and (small or not X.iloc[:, 0].to_numpy().flags.contiguous):
            return X.to_numpy()
    elif small and names and is_polars_dataframe(X) and set(map(str, set(X.dtypes))) <= _PLAIN_POLARS_TYPES:
        return X.to_numpy()
    columns = [_feature(X[name], name) for name in names]
    if small and columns:
        return np.array(columns, dtype=float).T
    return columns


def _feature(column: Any, name: Any) -> np.ndarray:
    """One column as numbers, or an error that says what it holds."""
    numbers = as_numbers(column)
    if numbers is not None:
        return numbers
    held = column.dtype if hasattr(column, "dtype") else as_series(column).dtype
    if isinstance(held, np.dtype) and held.kind in "OUS":
        held = _describe_objects(np.asarray(column), name)
    raise ValueError(
        f"Column {name!r} of X holds {held}, and a feature must hold numbers. Encode it in a pipeline (OneHotEncoder, "
        "skcbs.Formula), convert it, or name it as the design's cells."
    )


def _describe_objects(column: np.ndarray, name: Any) -> str:
    text = [value for value in column if isinstance(value, str | bytes)][:3]
    if text:
        return f"text, such as {listing(text)}"
    try:
        column.astype(float)
    except TypeError as error:  # scikit-learn's estimators raise this, in Python's own words
        raise TypeError(f"Column {name!r} of X must hold numbers: {error}") from None
    return f"objects, such as {listing(column[:3])}"
