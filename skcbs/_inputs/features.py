"""X as a numeric `Matrix` with column names."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy import sparse
from sklearn.utils import check_array

from skcbs._inputs.frames import column_names, is_frame
from skcbs._inputs.messages import listing
from skcbs._numerics.matrix import Matrix

_SMALL = 200_000  # values in a frame that is cheaper to copy once than to read by columns at every pass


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
    """Wrap X without copying it. Values are not yet checked to be finite: the first pass over them shows that."""
    if is_frame(X):
        columns = column_names(X)
        data = _pandas_data(X, columns) if is_pandas_dataframe(X) else _narwhals_data(nw.from_native(X))
        if isinstance(data, list) and 0 < len(data) * X.shape[0] <= _SMALL:
            data = np.array(data, dtype=float).T
        return Features(Matrix(data, X.shape[0]), columns)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    if sparse.issparse(X):
        X = sparse.csr_array(check_array(X, accept_sparse="csr", ensure_all_finite=False))
    elif not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"):
        X = check_array(X, dtype=None, ensure_all_finite=False)
        if X.dtype.kind not in "fiub":
            labels = range(X.shape[1]) if names is None else names
            X = np.column_stack([_objects_as_floats(column, name) for column, name in zip(X.T, labels, strict=True)])
    return Features(
        Matrix(np.asarray(X) if isinstance(X, np.ndarray) else X, X.shape[0]), None if names is None else list(names)
    )


def refuse_not_finite(features: Features) -> NoReturn:
    """Say which columns made a pass over X overflow or give NaN."""
    matrix = features.matrix
    counts = {name: np.count_nonzero(~np.isfinite(matrix.column(k))) for k, name in enumerate(features.names)}
    bad = [f"{name!r} ({count} rows)" for name, count in counts.items() if count]
    if bad:
        raise ValueError(
            f"X contains NaN or infinity in {', '.join(bad[:8])}. Impute those values (SimpleImputer), or use "
            "CorrectedClassifier with a model that takes them."
        ) from None
    largest = max(range(matrix.n_columns), key=lambda k: np.abs(matrix.column(k).astype(float)).max())
    raise ValueError(f"The values of X overflow; the largest are in {features.names[largest]!r}. Rescale it.") from None


def _pandas_data(X: Any, names: list[Any]) -> Any:
    dtypes = set(X.dtypes.tolist())
    uniform = len(dtypes) == 1 and _is_plain(dtypes.pop())
    # Strided columns are views of one array in C order, which to_numpy returns as it is.
    if uniform and (X.size <= _SMALL or not X.iloc[:, 0].to_numpy().flags.contiguous):
        return X.to_numpy()
    return [_pandas_column(X[name], name) for name in names]


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _pandas_column(column: Any, name: Any) -> np.ndarray:
    if _is_plain(column.dtype):
        return column.to_numpy()
    if column.dtype.kind in "fiub":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if column.dtype.kind != "O" or column.dtype.name == "category":
        _refuse_dtype(name, column.dtype)
    return _objects_as_floats(column.to_numpy(dtype=object, na_value=np.nan), name)


def _narwhals_data(frame: nw.DataFrame) -> Any:
    if len(frame) * len(frame.columns) <= _SMALL:
        array = frame.to_numpy()
        # Dates beside numbers would come out as numbers too.
        if _is_plain(array.dtype) and all(dtype.is_numeric() for dtype in frame.schema.dtypes()):
            return array
    columns = []
    for column in frame.iter_columns():
        dtype = column.dtype
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            _refuse_dtype(column.name, dtype)
        boxed = dtype.is_decimal() or dtype == nw.Int128 or (dtype == nw.Boolean and column.null_count())
        columns.append((column.cast(nw.Float64) if boxed else column).to_numpy())
    return columns


def _objects_as_floats(column: np.ndarray, name: Any) -> np.ndarray:
    if column.dtype.kind in "Mm":
        _refuse_dtype(name, column.dtype)
    text = [value for value in column if isinstance(value, str | bytes)][:3]
    if text:
        _refuse_dtype(name, f"text, such as {listing(text)}")
    try:
        return column.astype(float)
    except TypeError as error:
        raise TypeError(f"Column {name!r} of X must hold numbers: {error}") from None


def _refuse_dtype(name: Any, dtype: Any) -> NoReturn:
    raise ValueError(
        f"Column {name!r} of X holds {dtype}, and a feature must hold numbers. Encode it in a pipeline (OneHotEncoder, "
        "skcbs.Formula), convert it, or name it as the design's cells."
    )
