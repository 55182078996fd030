"""What a user's X passes before any model or transformer sees it. Nothing here writes to the caller's buffers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from scipy import sparse

from skcbs._inputs.frames import drop_columns, refuse_lazy


def admit(X: Any, hidden: Sequence[Any] = ()) -> Any:
    """X as every model reads it alike: in memory, without the `hidden` columns, and canonical if it is sparse."""
    if sparse.issparse(X):
        return canonical_sparse(X)
    refuse_lazy(X)
    return drop_columns(X, hidden)


def canonical_sparse(X: Any) -> Any:
    """A CSR or CSC matrix with sorted indices and one entry per place: X itself if it is one, and else a copy.

    SciPy repairs other matrices in place, in the middle of operations that only seem to read. That corrupts the
    caller's matrix wherever the indices are shared and the values are not.
    """
    if X.format in ("csr", "csc") and X.ndim == 2:
        # A new object, since the caller's remembers an answer that its indices may have outlived.
        view = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        if view.has_canonical_format:
            return X
    entries = X.tocoo(copy=True)
    if entries.dtype.kind in "iu":
        entries.data = entries.data.astype(np.float64)  # repeated entries are summed, which narrow integers cannot hold
    return entries.tocsr()


def check_aligned(**arguments: Any) -> None:
    """Refuse pandas arguments whose indexes hold the same rows in different orders.

    Rows are paired by position, as in scikit-learn, while pandas pairs them by index. Here the two disagree, and
    either could be meant.
    """
    indexed = [name for name, value in arguments.items() if _has_index(value)]
    if not indexed:
        return
    first, *others = indexed
    for other in others:
        if is_permuted(arguments[first], arguments[other]):
            raise ValueError(
                f"{other} has the same index as {first}, but in another order, so their rows could be paired by index "
                f"or by position. To pair them by index, pass {other}.loc[{first}.index]; by position, pass "
                f"{other}.set_axis({first}.index)."
            )


def is_permuted(one: Any, other: Any) -> bool:
    """Whether both are pandas objects, with the same index in different orders."""
    if not (_has_index(one) and _has_index(other)):
        return False
    first, second = one.index, other.index
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return False
    # Unrelated row numbers are the usual case, and their sums tell them apart far sooner than hashing does.
    are_integers = first.dtype.kind == second.dtype.kind == "i"
    if are_integers and first.to_numpy().sum() != second.to_numpy().sum():
        return False
    return bool(first.isin(second).all() and second.isin(first).all())


def _has_index(value: Any) -> bool:
    # The first test is many times quicker than the others, and settles it for arrays and for None.
    return hasattr(value, "index") and (is_pandas_dataframe(value) or is_pandas_series(value))
