"""A dense, sparse or column-wise matrix, read in float64 blocks and copied whole only if it is small.

Products use ``np.dot``, since ``@`` holds the interpreter's lock when its result is small.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skcbs._numerics.caching import cached_property
from skcbs._numerics.sparse_block import SparseBlock, as_sparse_block, sparse_gram, sparse_quadratic_forms

Block = Any  # a contiguous float64 array, or a CSR array

_PROBE_ROWS = 64  # enough to tell a column's distance from zero to within its order of magnitude
_SAMPLED_VALUES = 1_000  # of a column; plenty for a median, and to see how its values were rounded
_FAR = 30  # standard deviations from zero; a Gram matrix loses twice this ratio's digits
_NOISE = 1e-13  # a relative spread that is only rounding, which must not be blown up into a feature
_FEW_GROUPS = 4  # up to here, sums by group use one dense product per group, and beyond it a sparse one
_SMALL = 2_000_000  # floats, so a copy takes at most 16 MB
_KEPT_VALUES = 1_000_000  # of a sparse matrix whose blocks are kept; with their products, at most about 160 MB
_WIDE, _MOSTLY_ZEROS = 100, 0.1  # the columns, and the share that is not zero, at which a sparse Gram matrix is faster
_GRAM_FLOATS = 100_000  # of scaled rows at a time, so that they stay in the nearest large cache


class Shift(NamedTuple):
    """Subtracts `amounts` times the column `anchor` from each column. An anchor of None is a column of ones."""

    amounts: np.ndarray
    anchor: int | None


@dataclass(frozen=True)
class Matrix:
    """Rows of numbers, held as a 2-D array, a CSR array or a list of 1-D columns."""

    data: Any
    n_rows: int
    shift: Shift | None = None

    @property
    def n_columns(self) -> int:
        return len(self.data) if isinstance(self.data, list) else self.data.shape[1]

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.data, np.ndarray | list)

    @property
    def width(self) -> int:
        """Floats held per row."""
        if self.is_sparse:
            return 4 * self.data.nnz // max(self.n_rows, 1)  # a value, its column, and about two products in a Gram
        return self.n_columns

    def block(self, rows: slice) -> Block:
        """These rows in float64, shifted. It may be a view of the data, so it must not be written to."""
        if isinstance(self.data, list):
            block = np.empty((rows.stop - rows.start, len(self.data)), order="F")
            for position, column in enumerate(self.data):
                block[:, position] = column[rows]
        elif isinstance(self.data, np.ndarray):
            block = self.data[rows]
            if block.dtype != np.float64 or not block.flags.forc:
                block = block.astype(np.float64)
        else:
            return self._sparse_block(rows)
        return _shifted(block, self.shift)

    def copy_of(self, rows: slice) -> np.ndarray:
        """A dense `block` that may be written to."""
        block = self.block(rows)
        return block if isinstance(self.data, list) else block.copy(order="F")

    def _sparse_block(self, rows: slice) -> Block:
        block = self._kept_blocks.get((rows.start, rows.stop))
        if block is None:
            block = _shifted(SparseBlock.of_rows(self.data, rows), self.shift)
            if self.data.nnz <= _KEPT_VALUES:
                self._kept_blocks[rows.start, rows.stop] = block
        return block

    @cached_property
    def _kept_blocks(self) -> dict[tuple[int, int], Block]:
        return {}

    def column(self, position: int) -> np.ndarray:
        """One column as it came in, with no shift."""
        if isinstance(self.data, list):
            return self.data[position]
        if isinstance(self.data, np.ndarray):
            return self.data[:, position]
        stored = slice(*self._by_column.indptr[position : position + 2])
        column = np.zeros(self.n_rows, dtype=self.data.dtype)
        column[self._by_column.indices[stored]] = self._by_column.data[stored]
        return column

    @cached_property
    def _by_column(self) -> Any:
        return self.data.tocsc()

    def sampled_columns(self) -> Iterator[np.ndarray]:
        """For each column, an even spread of its raw values that are not zero."""
        if self.is_sparse:
            columns = (self._by_column.data[first:last] for first, last in pairwise(self._by_column.indptr))
        else:
            columns = (self.column(position) for position in range(self.n_columns))
        for column in columns:
            values = column[column != 0]
            yield values[:: 1 + len(values) // _SAMPLED_VALUES].astype(float)

    def select(self, positions: Sequence[int]) -> "Matrix":
        """Some of the columns, dense and with no shift."""
        return Matrix([self.column(position) for position in positions], self.n_rows)

    def take(self, rows: np.ndarray) -> Self:
        """A copy of some of the rows."""
        if isinstance(self.data, list) or (isinstance(self.data, np.ndarray) and not self.data.flags.c_contiguous):
            data = np.empty((len(rows), self.n_columns), order="F")
            for position in range(self.n_columns):
                data[:, position] = self.column(position)[rows]
        elif isinstance(self.data, np.ndarray):
            data = self.data.take(rows, axis=0)
        else:
            data = self.data[rows]
        return replace(self, data=data, n_rows=len(rows))

    def settled(self) -> Self:
        """A small matrix as one array in the form that suits its products, which saves converting it at every pass."""
        if self.is_sparse or self.n_rows * self.n_columns > _SMALL:
            return self
        block = self.block(slice(0, self.n_rows))
        if self.n_columns >= _WIDE and np.count_nonzero(block) < _MOSTLY_ZEROS * block.size:
            return replace(self, data=sparse.csr_array(block))
        # NumPy scales the rows of a narrow matrix over twice as fast if its columns are contiguous.
        is_tiny = block.size <= _GRAM_FLOATS // 2
        return replace(self, data=np.asarray(block, order="F" if is_tiny else "C"))

    def find_shift(self, has_constant: bool) -> Shift | None:
        """A shift that brings columns far from zero, such as timestamps, near it; None if there are none."""
        probe = self.take(spread_positions(self.n_rows, min(self.n_rows, _PROBE_ROWS)))
        block = probe.block(slice(0, probe.n_rows))
        if self.is_sparse:
            return self._find_sparse_shift(block, has_constant)
        mean = block.sum(axis=0) / len(block)
        spread = np.sqrt(np.square(block - mean).sum(axis=0) / len(block))
        far = np.abs(mean) > _FAR * spread
        if not far.any():
            return None
        amounts = np.where(far & (spread > _NOISE * np.abs(mean)), mean, 0.0)
        anchor = None
        if not has_constant:  # the column that is most nearly constant stands in for one
            anchor = int(np.argmin(np.where(far, spread / np.abs(mean), np.inf)))
            amounts /= mean[anchor]
            amounts[anchor] = 0.0
        return Shift(amounts, anchor) if amounts.any() else None

    def _find_sparse_shift(self, probe: Block, has_constant: bool) -> Shift | None:
        """A column that is far from zero has no zeros, so the first row of the probe holds all that may be."""
        held = probe.indices[: probe.indptr[1]]
        shift = Matrix(probe[:, held].toarray(), probe.shape[0]).find_shift(has_constant)
        if shift is None:
            return None
        amounts = np.zeros(self.n_columns)
        amounts[held] = shift.amounts
        return Shift(amounts, None if shift.anchor is None else int(held[shift.anchor]))


def spread_positions(n_rows: int, size: int) -> np.ndarray:
    """Increasing positions, one from each of `size` even stretches, jittered so as not to beat with periodic data."""
    stretch = np.arange(size)
    jitter = stretch * 0.6180339887498949  # the golden ratio's multiples have evenly spread fractional parts
    jitter -= np.floor(jitter)
    return ((stretch + jitter) * (n_rows / size)).astype(np.intp)


def project(block: Block, coefficients: np.ndarray) -> np.ndarray:
    """``coefficients @ block.T``, of shape (k, n_rows)."""
    return np.dot(coefficients, block.T) if isinstance(block, np.ndarray) else (block @ coefficients.T).T


def combine(block: Block, weights: np.ndarray) -> np.ndarray:
    """``weights @ block``, of shape (k, n_columns)."""
    if isinstance(block, np.ndarray):
        return np.dot(weights, block)
    return (as_sparse_block(block).transposed @ weights.T).T


def gram(block: Block, weights: np.ndarray) -> np.ndarray:
    """``block.T @ diag(weights) @ block``."""
    if not isinstance(block, np.ndarray):
        return sparse_gram(block, weights)
    if not block.shape[1]:
        return np.zeros((0, 0))
    if weights.min() < 0:
        if weights.max() <= 0:
            return -gram(block, -weights)
        return np.dot(block.T, block * weights[:, None])
    roots = np.sqrt(weights)
    total: Any = 0.0
    step = max(_GRAM_FLOATS // (block.shape[1] + 1), 4 * block.shape[1])
    for first in range(0, len(block), step):
        scaled = _scaled_rows(block[first : first + step], roots[first : first + step])
        total += np.dot(scaled.T, scaled)  # numpy sends Z.T @ Z to the symmetric routine, which does half the work
    return total


def _scaled_rows(block: np.ndarray, factors: np.ndarray) -> np.ndarray:
    if not block.flags.c_contiguous:
        return block * factors[:, None]
    scaled = factors.repeat(block.shape[1]).reshape(block.shape)  # broadcasting along short rows is a third slower
    scaled *= block
    return scaled


def group_sums(block: Block, weights: np.ndarray, groups: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """For each group, the sum of the weights and the weighted sum of the rows."""
    if n_groups <= _FEW_GROUPS:
        members = (groups == np.arange(n_groups, dtype=groups.dtype)[:, None]) * weights
        return members.sum(axis=1), np.concatenate([combine(block, member[None]) for member in members])
    # SciPy converts the groups to the type of the pointers, if that is the wider.
    pointers = np.arange(len(weights) + 1, dtype=np.promote_types(groups.dtype, np.int32))
    members = sparse.csc_array((weights, groups, pointers), shape=(n_groups, len(weights)))
    return np.bincount(groups, weights, n_groups), to_dense(members @ block)


def quadratic_forms(block: Block, matrix: np.ndarray) -> np.ndarray:
    """Each row's x'Ax."""
    if isinstance(block, np.ndarray):
        return np.einsum("ij,ij->i", block, np.dot(block, matrix))
    return sparse_quadratic_forms(block, matrix)


def squared(block: Block) -> Block:
    """The square of each value."""
    return np.square(block) if isinstance(block, np.ndarray) else as_sparse_block(block).squared


def to_dense(block: Block) -> np.ndarray:
    return block if isinstance(block, np.ndarray) else block.toarray()


def _shifted(block: Block, shift: Shift | None) -> Block:
    if shift is None:
        return block
    if isinstance(block, np.ndarray):
        if shift.anchor is None:
            return block - shift.amounts
        return block - block[:, [shift.anchor]] * shift.amounts
    # Columns far from zero have no zeros to lose.
    anchor = sparse.csr_array(np.ones((block.shape[0], 1))) if shift.anchor is None else block[:, [shift.anchor]]
    return block - anchor @ sparse.csr_array(shift.amounts[None])
