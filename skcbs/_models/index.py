"""The linear index: a map Z from parameters to K numbers per row, and the products with Z that a fit needs."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy import sparse

from skcbs._models.basis import Basis
from skcbs._models.limits import check_parameters
from skcbs._numerics import matrix as blas
from skcbs._numerics.caching import cached_property
from skcbs._numerics.matrix import Block, Matrix
from skcbs._numerics.rounding import EXACT_ONES, Rounding, rounding_of
from skcbs._numerics.row_matrices import RowMatrices, Weights
from skcbs._numerics.spread import column_units

_FLOATS_PER_NUMBER = 5  # that a link works with, for each of a row's K numbers

# With this many classes and this few parameters in each, one large product beats a small one for each pair of classes.
_MANY_CLASSES, _FEW_PER_CLASS = 4, 64
_LEAST_ROWS = 512  # in such a product, so that it costs far more than adding up its result


class Slopes(NamedTuple):
    """Raw columns that each have the same number of slopes, m.

    Attributes
    ----------
    positions : ndarray of shape (n_columns, m)
        Of the slopes among the coefficients.
    units : ndarray of shape (n_columns,)
        As `column_units` defines them.
    """

    positions: np.ndarray
    units: np.ndarray


class Index(Protocol):
    """Row i has a K x P matrix Z_i, which is never built. Methods that take `data` work on one `block` of m rows."""

    @property
    def n_rows(self) -> int: ...

    @property
    def height(self) -> int:
        """K."""

    @property
    def n_params(self) -> int:
        """P."""

    @property
    def width(self) -> int:
        """About how many floats a pass touches per row."""

    @property
    def is_constant(self) -> np.ndarray:
        """Which parameters are intercepts, (P,)."""

    @property
    def basis(self) -> Basis:
        """What turns parameters of the shifted columns into those of the raw ones."""

    @property
    def offset(self) -> np.ndarray | None:
        """A known part of each row's index, (K, n_rows), if there is one. Only `index_values` adds it."""

    def block(self, rows: slice) -> Any:
        """The `data` of these rows."""

    def take(self, rows: np.ndarray) -> Self:
        """The same index on a copy of some of the rows."""

    def constants(self, levels: np.ndarray) -> np.ndarray:
        """Parameters that give every row the index `levels`, (K,); zeros if there are no intercepts."""

    def regressor(self, position: int) -> np.ndarray:
        """The values that one slope multiplies, (any, n_rows)."""

    def slopes(self, frequency: np.ndarray | None) -> list[Slopes]:
        """Every slope, with the raw column that it belongs to."""

    def rounding(self) -> Rounding:
        """How much of what each parameter multiplies may be rounding, in new arrays of shape (P,)."""

    def matvec(self, data: Any, params: np.ndarray) -> np.ndarray:
        """Z_i @ params, (K, m), in a new array. It is linear, so it also gives the move that a step makes."""

    def count_invalid(self, data: Any, values: np.ndarray) -> int:
        """How many of the `values` were spoilt by data that are not finite."""

    def rmatvec(self, data: Any, residual: np.ndarray) -> np.ndarray:
        """The sum of Z_i' r_i, (P,), for r of shape (K, m)."""

    def rmatvec_rows(self, data: Any, residual: np.ndarray) -> np.ndarray:
        """Each Z_i' r_i, (m, P)."""

    def rmatvec_groups(self, data: Any, residual: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """The sum of Z_i' r_i in each group, (n_groups, P)."""

    def gram(self, data: Any, weights: Weights) -> np.ndarray:
        """The sum of Z_i' W_i Z_i, (P, P), for symmetric W of shape (K, K, m)."""

    def variance(self, data: Any, covariance: np.ndarray) -> np.ndarray:
        """Each Z_i V Z_i', (K, K, m)."""


def index_values(index: Index, data: Any, params: np.ndarray, rows: slice) -> np.ndarray:
    """Z_i @ params + offset_i, (K, m), where `data` is the block of these rows."""
    values = index.matvec(data, params)
    if index.offset is not None:
        values += index.offset[:, rows]
    return values


def variance_width(index: Index) -> int:
    """About how many floats a pass touches per row, if it calls `variance`."""
    return index.width + index.n_params + index.height**2


@dataclass(frozen=True)
class LinearIndex:
    """An `Index` in which each of the K numbers but `base` has its own intercept and slopes, in that order."""

    matrix: Matrix
    intercept: bool
    height: int = 1
    base: int | None = None
    offset: np.ndarray | None = None

    @property
    def n_rows(self) -> int:
        return self.matrix.n_rows

    @cached_property
    def active(self) -> list[int]:
        """Which of the K numbers have parameters."""
        return [k for k in range(self.height) if k != self.base]

    @cached_property
    def stride(self) -> int:
        """The parameters per active number."""
        return self.intercept + self.matrix.n_columns

    @cached_property
    def n_params(self) -> int:
        return len(self.active) * self.stride

    @cached_property
    def width(self) -> int:
        return self.matrix.width + _FLOATS_PER_NUMBER * self.height

    @cached_property
    def is_constant(self) -> np.ndarray:
        is_constant = np.zeros((len(self.active), self.stride), dtype=bool)
        is_constant[:, : self.intercept] = True
        return is_constant.ravel()

    @cached_property
    def basis(self) -> Basis:
        if self.matrix.shift is None:
            return Basis.identity(self.n_params)
        # a·x_anchor + Σ b_j (x_j − amount_j·x_anchor) gives the anchor the coefficient a − Σ b_j amount_j.
        amounts, anchor = self.matrix.shift
        position = anchor or 0  # without an anchor among the columns, it is the intercept
        row = np.zeros(self.stride)
        row[position] = 1.0
        row[self.intercept :] -= amounts
        n_active = len(self.active)
        return Basis(position + self.stride * np.arange(n_active), np.kron(np.eye(n_active), row))

    def block(self, rows: slice) -> Block:
        return self.matrix.block(rows)

    def take(self, rows: np.ndarray) -> Self:
        offset = None if self.offset is None else self.offset[:, rows]
        return replace(self, matrix=self.matrix.take(rows), offset=offset)

    def constants(self, levels: np.ndarray) -> np.ndarray:
        params = np.zeros((len(self.active), self.stride))
        if self.intercept:
            params[:, 0] = levels if self.base is None else levels[self.active] - levels[self.base]
        return params.ravel()

    def regressor(self, position: int) -> np.ndarray:
        column = position % self.stride - self.intercept
        return self.matrix.column(column)[None].astype(float)

    def slopes(self, frequency: np.ndarray | None) -> list[Slopes]:
        positions = np.arange(self.n_params).reshape(len(self.active), self.stride).T[self.intercept :]
        return [Slopes(positions, column_units(replace(self.matrix, shift=None), frequency))]

    def rounding(self) -> Rounding:
        return Rounding(*np.reshape(self._rounding_by_column * len(self.active), (self.n_params, 3)).T)

    @cached_property
    def _rounding_by_column(self) -> list[tuple[float, float, float]]:
        return [EXACT_ONES] * self.intercept + [rounding_of(values) for values in self.matrix.sampled_columns()]

    def table(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The intercepts, (K,), and slopes, (K, n_columns), with zeros for the base."""
        table = np.zeros((self.height, 1 + self.matrix.n_columns))
        table[self.active, 1 - self.intercept :] = params.reshape(len(self.active), self.stride)
        return table[:, 0], table[:, 1:]

    def matvec(self, data: Block, params: np.ndarray) -> np.ndarray:
        table = params.reshape(len(self.active), self.stride)
        values = blas.project(data, table[:, self.intercept :])
        if self.intercept:
            values += table[:, :1]
        if self.base is None:
            return values
        return np.concatenate([values[: self.base], np.zeros((1, values.shape[1])), values[self.base :]])

    def count_invalid(self, data: Block, values: np.ndarray) -> int:
        return values.size - int(np.count_nonzero(np.isfinite(values)))

    def rmatvec(self, data: Block, residual: np.ndarray) -> np.ndarray:
        if self.base is not None:
            residual = residual[self.active] if self.base else residual[1:]  # a slice makes no copy
        slopes = blas.combine(data, residual)
        if not self.intercept:
            return slopes.ravel()
        return np.concatenate([residual.sum(axis=1, keepdims=True), slopes], axis=1).ravel()

    def rmatvec_rows(self, data: Block, residual: np.ndarray) -> np.ndarray:
        rows = np.empty((data.shape[0], len(self.active), self.stride))
        own = residual[self.active].T[:, :, None]
        rows[:, :, : self.intercept] = own
        np.multiply(blas.to_dense(data)[:, None], own, out=rows[:, :, self.intercept :])
        return rows.reshape(data.shape[0], self.n_params)

    def rmatvec_groups(self, data: Block, residual: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
        if self._has_small_blocks:
            # One sparse product, in which each group has a row for each class.
            n_active, n_rows = len(self.active), len(groups)
            places = groups.astype(np.intp)[:, None] * n_active + np.arange(n_active)
            stored = (residual[self.active].T.ravel(), places.ravel(), np.arange(n_rows + 1) * n_active)
            members = sparse.csc_array(stored, shape=(n_groups * n_active, n_rows))
            return (members @ self._columns(data).T).reshape(n_groups, self.n_params)

        parts = []
        for k in self.active:
            totals, sums = blas.group_sums(data, residual[k], groups, n_groups)
            if self.intercept:
                parts.append(totals[:, None])
            parts.append(sums)
        return np.concatenate(parts, axis=1)

    def gram(self, data: Block, weights: Weights) -> np.ndarray:
        """The block of classes j and k is X' diag(W_jk) X."""
        check_parameters(self.n_params, needs_square=True)
        active, first = self.active, int(self.intercept)
        shape = (len(active), self.stride, len(active), self.stride)
        if self._has_small_blocks and isinstance(weights, RowMatrices):
            columns = self._columns(data)
            gram = self._between_classes(columns, weights).reshape(shape)
            for a, k in enumerate(active):
                gram[a, :, a] = np.dot(columns * weights.diagonal[k], columns.T)
            return gram.reshape(self.n_params, self.n_params)

        gram = np.empty(shape)
        for a, b in combinations_with_replacement(range(len(active)), 2):
            weight, part = weights[active[a], active[b]], gram[a, :, b]
            part[first:, first:] = blas.gram(data, weight)
            if self.intercept:
                part[0, 0] = weight.sum()
                part[0, 1:] = part[1:, 0] = blas.combine(data, weight[None])[0]
            if a != b:
                gram[b, :, a] = part
        return gram.reshape(self.n_params, self.n_params)

    def variance(self, data: Block, covariance: np.ndarray) -> np.ndarray:
        """The entry of classes j and k is x' V_jk x."""
        active, first = self.active, int(self.intercept)
        parts = covariance.reshape(len(active), self.stride, len(active), self.stride)
        variance = np.zeros((self.height, self.height, data.shape[0]))
        if self._has_small_blocks:
            columns = self._columns(data)
            squares = (columns[:, None] * columns).reshape(self.stride**2, data.shape[0])  # each row's xx'
            for a, j in enumerate(active):
                blocks = parts[a, :, a:].swapaxes(0, 1).reshape(len(active) - a, self.stride**2)
                variance[j, active[a:]] = variance[active[a:], j] = np.dot(blocks, squares)
            return variance

        for a, b in combinations_with_replacement(range(len(active)), 2):
            part = parts[a, :, b]
            value = blas.quadratic_forms(data, part[first:, first:])
            if self.intercept:  # (1, x) V (1, x)' also has V_00 and the two cross terms
                value += part[0, 0] + blas.project(data, (part[0, 1:] + part[1:, 0])[None])[0]
            variance[active[a], active[b]] = variance[active[b], active[a]] = value
        return variance

    @property
    def _has_small_blocks(self) -> bool:
        return len(self.active) >= _MANY_CLASSES and 0 < self.stride <= _FEW_PER_CLASS

    def _columns(self, data: Block) -> np.ndarray:
        """What one class's parameters multiply, (stride, m)."""
        columns = np.ones((self.stride, data.shape[0]))
        columns[self.intercept :] = blas.to_dense(data).T
        return columns

    def _between_classes(self, columns: np.ndarray, weights: RowMatrices) -> np.ndarray:
        """Σ c (l ⊗ x)(r ⊗ x)', made symmetric. But for its blocks on the diagonal, that is the Gram matrix."""
        roots, signs = np.sqrt(np.abs(weights.factor)), np.sign(weights.factor)
        is_square = weights.left is weights.right and signs.min() * signs.max() >= 0

        def expanded(vectors: np.ndarray, factor: np.ndarray, rows: slice) -> np.ndarray:
            scaled = vectors[self.active, rows] * factor[rows]
            return (scaled[:, None] * columns[:, rows]).reshape(self.n_params, -1)

        total: Any = 0.0
        step = max(_LEAST_ROWS, self.n_params)
        for start in range(0, len(roots), step):
            rows = slice(start, start + step)
            left = expanded(weights.left, roots, rows)
            right = left if is_square else expanded(weights.right, roots * signs, rows)
            total += np.dot(left, right.T)  # numpy does half the work if the two are one array
        if is_square:
            return total if signs.max() > 0 else np.negative(total, out=total)
        return (total + total.T) / 2
