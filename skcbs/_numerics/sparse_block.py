"""Rows of a sparse matrix, which keep what their products need from one pass to the next."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skcbs._numerics.caching import cached_property

_COMMON = 0.25  # the share of rows with a value, above which a column's products are faster in a dense array
_WIDE = 500  # columns, from which a row's products cost less than its dense product with a matrix
_MOST_PAIRS = 8  # per stored value, up to which a block lists its rows' products


class SplitColumns(NamedTuple):
    """A block as a few `common` columns, held `dense`, plus a sparse `rest` that is zero in those columns."""

    common: np.ndarray
    dense: np.ndarray
    rest: "SparseBlock"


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
        """``self.T``, which would take as long to make as a small product does, and would copy a slice's values."""
        transposed = sparse.csc_array(self.shape[::-1])
        transposed.data, transposed.indices, transposed.indptr = self.data, self.indices, self.indptr
        return transposed

    @cached_property
    def squared(self) -> "SparseBlock":
        """The square of each value."""
        squared = SparseBlock(self.shape)
        squared.data, squared.indices, squared.indptr = np.square(self.data), self.indices, self.indptr
        return squared

    @cached_property
    def split(self) -> SplitColumns | None:
        """A sparse Gram matrix costs the square of a row's values, and most of those may lie in a few columns."""
        is_common = np.bincount(self.indices, minlength=self.shape[1]) > _COMMON * self.shape[0]
        common = np.flatnonzero(is_common)
        if not len(common):
            return None
        rare_values = self.data * ~is_common[self.indices]
        rest = SparseBlock((rare_values, self.indices.copy(), self.indptr.copy()), self.shape)
        rest.eliminate_zeros()
        return SplitColumns(common, self[:, common].toarray(), rest)

    @cached_property
    def pairs(self) -> Any:
        """(P², n_rows): a row's product x_j x_k stands at j P + k, for each two of its values, and once only.

        The squares are halved. None if there are too many products to hold.
        """
        n_rows, n_columns = self.shape
        lengths = np.diff(self.indptr).astype(np.int64)
        pairs_per_row = lengths * (lengths + 1) // 2
        if pairs_per_row.sum() > _MOST_PAIRS * self.nnz:
            return None
        # Each value is paired with itself, and with the values after it in its row. For a row of three values,
        # `own` is 0 1 2, `n_partners` is 3 2 1, `starts` is 0 3 5, and `partner` is 0 1 2 1 2 2.
        # Narrow integers save memory.
        integer = np.int32 if max(n_columns**2, _MOST_PAIRS * self.nnz) < 2**31 else np.int64
        columns, own = self.indices.astype(integer, copy=False), np.arange(self.nnz, dtype=integer)
        n_partners = self.indptr[1:].astype(integer).repeat(lengths) - own
        starts = np.cumsum(n_partners, dtype=integer) - n_partners
        partner = (own - starts).repeat(n_partners)
        partner += np.arange(len(partner), dtype=partner.dtype)

        products = self.data[partner]
        products *= self.data.repeat(n_partners)
        products[starts] /= 2
        places = columns[partner]
        places += (columns * n_columns).repeat(n_partners)
        pointers = np.append(0, np.cumsum(pairs_per_row)).astype(integer)
        return sparse.csc_array((products, places, pointers), (n_columns**2, n_rows))


def as_sparse_block(block: Any) -> SparseBlock:
    return block if isinstance(block, SparseBlock) else SparseBlock(block)


def sparse_gram(block: Any, weights: np.ndarray) -> np.ndarray:
    """``block.T @ diag(weights) @ block``, in three parts: rare columns by rare, rare by common, common by common."""
    block = as_sparse_block(block)
    if block.split is None:
        return _gram_of_rare_columns(block, weights)
    common, dense, rest = block.split
    total = _gram_of_rare_columns(rest, weights)
    weighted = dense * weights[:, None]
    cross = rest.transposed @ weighted
    cross[common] = np.dot(weighted.T, dense)
    total[:, common] = cross
    total[common] = cross.T
    return total


def _gram_of_rare_columns(block: SparseBlock, weights: np.ndarray) -> np.ndarray:
    if block.pairs is None:
        return (block.transposed @ block.multiply(weights[:, None])).toarray()
    half = (block.pairs @ weights).reshape(block.shape[1], -1)
    return half + half.T


def sparse_quadratic_forms(block: Any, matrix: np.ndarray) -> np.ndarray:
    """Each row's x'Ax. From its products x_j x_k, if they are few; else from x'A, which is dense."""
    block = as_sparse_block(block)
    n_rows, n_columns = block.shape
    if n_columns < _WIDE or block.pairs is None:
        rows = np.repeat(np.arange(n_rows), np.diff(block.indptr))
        return np.bincount(rows, block.data * (block @ matrix)[rows, block.indices], n_rows)
    rows = np.repeat(np.arange(n_rows), np.diff(block.pairs.indptr))
    j, k = np.divmod(block.pairs.indices, n_columns)
    return np.bincount(rows, block.pairs.data * (matrix[j, k] + matrix[k, j]), n_rows)
