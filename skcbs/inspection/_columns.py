"""Reading and replacing one raw column, in whatever container came in. The caller's X is never changed."""

from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy import sparse

from skcbs._inputs.door import canonical_sparse, check_aligned
from skcbs._inputs.factorize import is_missing
from skcbs._inputs.frames import as_series, column_names, is_frame, take_rows
from skcbs._inputs.labels import encode, plain, plain_list
from skcbs._inputs.messages import listing
from skcbs._inputs.numbers import as_numbers
from skcbs.inspection._times import TimeColumn


class InputColumn(NamedTuple):
    """A column of X. `numbers` holds it as floats, with NaN where it is missing; None if it holds anything else."""

    X: Any
    key: Any
    name: str
    values: Any
    numbers: np.ndarray | None

    @classmethod
    def of(cls, X: Any, key: Any) -> "InputColumn":
        X = as_indexable(X)
        key = find_column(X, key)
        if is_frame(X):
            return cls(X, key, str(key), X[key], _as_floats(X[key]))
        values = X[:, [key]].toarray()[:, 0] if sparse.issparse(X) else X[:, key]
        return cls(X, key, f"x{key}", values, _as_floats(values))

    def levels(self) -> dict[Any, int]:
        """The values that occur, each with a row that holds it: in the order of the declared categories, or sorted."""
        rows = np.flatnonzero(self._is_present())
        levels, codes = encode(take_rows(self.values, rows), f"Column {self.name!r}")
        _, first_seen = np.unique(codes, return_index=True)
        found = plain_list(levels)
        return {found[k]: int(rows[first_seen[k]]) for k in in_declared_order(found, self.values)}

    def changed(self, change: Any) -> Any:
        """X with this column set to one value, or to a function of its present values."""
        if callable(change):
            result = change(self._as_argument())
            check_aligned(X=self.X, result=result)
            change = np.asarray(result)
            if change.shape != (len(self.values),):
                raise ValueError(f"The function for {self.name!r} must give a value for each row; got {change.shape}.")
        elif np.ndim(change):
            raise ValueError(
                f"{self.name!r} can be set to one value, or to a function of its values such as lambda x: 1.1 * x; "
                f"got {type(change).__name__}."
            )
        if self.numbers is None:
            return self._with_levels(change)
        if np.asarray(change).dtype.kind not in "fiub":
            raise ValueError(f"Column {self.name!r} holds numbers, so it cannot be set to {change!r}.")
        return self.with_numbers(np.broadcast_to(change, self.numbers.shape).astype(float))

    def times(self) -> TimeColumn | None:
        """The column as dates, times or durations; None if it holds anything else."""
        if self.numbers is not None:
            return None
        return TimeColumn.of(self.name, self.values, row=int(self._is_present().argmax()))

    def _as_argument(self) -> np.ndarray:
        """A copy of the values, for a user's function."""
        if self.numbers is not None:
            return self.numbers.copy()
        times = self.times()
        if times is not None and times.zone is not None:  # NumPy's own times have no zone
            return np.array(times.objects(), dtype=object)
        return np.array(self.values)

    def with_numbers(self, numbers: np.ndarray) -> Any:
        """Booleans and integers stay so if they can, since encoders may match levels by type."""
        dtype = np.asarray(take_rows(self.values, np.array([0]))).dtype
        if dtype.kind in "iub":
            with np.errstate(invalid="ignore"):
                narrow = numbers.astype(dtype)
            if (narrow == numbers).all():
                return self.replaced(narrow)
        return self.replaced(numbers)

    def _with_levels(self, change: Any) -> Any:
        """Copying from rows that hold the values keeps any library's dtype, and refuses a misspelt level."""
        known = self.levels()
        rows = np.arange(len(self.values))
        if np.ndim(change):  # a function may leave missing values as they are
            is_set = self._is_present() | _are_present(change)
            new_values = change[is_set]
        else:
            is_set = np.ones(len(rows), dtype=bool)
            new_values = [change]
        wanted, codes = encode(new_values, f"The new values of {self.name!r}")
        strangers = [level for level in plain_list(wanted) if level not in known]
        values = self.values
        if strangers:
            times = self.times()
            if times is None:
                raise ValueError(f"Column {self.name!r} has no level {listing(strangers)}. It holds {listing(known)}.")
            # Times lie on a scale, as numbers do, so new ones are as good as any. They go after the last row.
            values = times.followed_by(strangers)
            known |= {time: len(rows) + position for position, time in enumerate(strangers)}
        rows[is_set] = np.array([known[level] for level in plain_list(wanted)])[codes]
        return self.replaced(take_rows(values, rows))

    def _is_present(self) -> np.ndarray:
        return ~as_series(self.values).is_null().to_numpy() if is_frame(self.X) else _are_present(self.values)

    def replaced(self, values: Any) -> Any:
        """X with an array, or a series of its own library, in place of this column."""
        X = self.X
        if is_pandas_dataframe(X):
            X = X.copy(deep=False)
            X[self.key] = values if isinstance(values, np.ndarray) else values.set_axis(X.index)
            return X
        if is_frame(X):
            frame = nw.from_native(X)
            if isinstance(values, np.ndarray):
                values = nw.new_series(self.key, values, backend=frame.implementation)
            return frame.with_columns(nw.from_native(values, series_only=True).alias(self.key)).to_native()
        if sparse.issparse(X):
            return sparse.hstack([X[:, : self.key], sparse.csr_array(values[:, None]), X[:, self.key + 1 :]], "csr")
        X = X.astype(np.result_type(X, values))
        X[:, self.key] = values
        return X


def as_indexable(X: Any) -> Any:
    """X as a frame, an array or a sparse matrix, from which a column can be taken."""
    if is_frame(X) or isinstance(X, np.ndarray):
        return X
    if sparse.issparse(X):
        return canonical_sparse(X).tocsr()
    array = np.asarray(X)
    return array if array.dtype.kind in "fiub" else np.asarray(X, dtype=object)


def column_keys(X: Any) -> list[Any]:
    """A frame's names, or an array's positions."""
    return column_names(X) if is_frame(X) else list(range(as_indexable(X).shape[1]))


def find_column(X: Any, key: Any) -> Any:
    """The key of a column; an array's columns answer to their positions, and to "x0", "x1", ..."""
    keys = column_keys(X)
    names = {name: name for name in keys}
    if not is_frame(X):
        names |= {f"x{position}": position for position in keys}
    if key not in names:
        raise ValueError(f"X has no column {key!r}. Its columns are {listing(keys)}.")
    return names[key]


def in_declared_order(levels: list[Any], values: Any) -> list[int]:
    """The positions of a column's `plain` levels, in the order of its categories if it declares any."""
    position = {level: k for k, level in enumerate(levels)}
    declared = [plain(level) for level in getattr(getattr(values, "dtype", None), "categories", ())]
    return list(dict.fromkeys(position[level] for level in [*declared, *levels] if level in position))


def _are_present(values: np.ndarray) -> np.ndarray:
    return np.array([not is_missing(value) for value in values], dtype=bool)


def _as_floats(values: Any) -> np.ndarray | None:
    numbers = as_numbers(values)
    return None if numbers is None else numbers.astype(float, copy=False)
