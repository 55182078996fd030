"""Rows of a sparse matrix, which keep what their products need from one pass to the next."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skcbs._numerics.caching import cached_property

_COMMON = 0.25  # the share of rows with a value, above which a column's products are faster in a dense array


class SplitColumns(NamedTuple):
    """A block as a few `common` columns, held `dense`, plus a sparse `rest` that is zero in those columns."""

    common: np.ndarray
    dense: np.ndarray
    rest: Any
    rest_by_column: Any


class SparseBlock(sparse.csr_array):
    """A CSR array of float64 that is never written to."""

    @classmethod
    def of_rows(cls, matrix: Any, rows: slice) -> Self:
        """Slice without the copy and the column scan of scipy's indexing."""
        pointers = matrix.indptr[rows.start : rows.stop + 1]
        held = slice(pointers[0], pointers[-1])
        block = cls((len(pointers) - 1, matrix.shape[1]))
        block.data = matrix.data[held].astype(np.float64, copy=False)
        block.indices, block.indptr = matrix.indices[held], pointers - pointers[0]
        return block

    @cached_property
    def transposed(self) -> Any:
        """``self.T``, which takes as long to make as a small product does."""
        return self.T

    @cached_property
    def split(self) -> SplitColumns:
        """A sparse Gram matrix costs the square of a row's values, and most of those lie in a few columns."""
        by_column = sparse.csr_array(self.T)
        counts = np.diff(by_column.indptr)
        is_common = counts > _COMMON * self.shape[0]
        common = np.flatnonzero(is_common)
        dense = by_column[common].T.toarray(order="C")
        stays = np.repeat(~is_common, counts)
        pointers = np.append(0, np.cumsum(counts * ~is_common)).astype(by_column.indptr.dtype)
        rest_by_column = sparse.csr_array((by_column.data[stays], by_column.indices[stays], pointers), by_column.shape)
        return SplitColumns(common, dense, rest_by_column.T.tocsr(), rest_by_column)


def as_sparse_block(block: Any) -> SparseBlock:
    return block if isinstance(block, SparseBlock) else SparseBlock(block)


def sparse_gram(block: Any, weights: np.ndarray) -> np.ndarray:
    """``block.T @ diag(weights) @ block``, in three parts: rare columns by rare, rare by common, common by common."""
    common, dense, rest, by_column = as_sparse_block(block).split
    values = by_column.data * weights.take(by_column.indices)
    weighted = sparse.csr_array((values, by_column.indices, by_column.indptr), by_column.shape)
    total = (weighted @ rest).toarray()
    cross = weighted @ dense
    cross[common] = np.dot(dense.T * weights, dense)
    total[:, common] = cross
    total[common] = cross.T
    return total
