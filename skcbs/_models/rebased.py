"""An index whose nearly dependent columns are replaced by what the other columns leave of them.

The Gram matrix of a start time and an end time loses the duration to rounding.
That of the start time and the duration keeps it.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skcbs._models.basis import Basis
from skcbs._models.index import Index, Slopes
from skcbs._numerics.rounding import Rounding
from skcbs._numerics.row_matrices import Weights, times


class Rebase(NamedTuple):
    """A change of basis that is the identity but for r columns.

    Attributes
    ----------
    positions : ndarray of shape (r,)
        The parameters that are replaced, which are never intercepts.
    directions : ndarray of shape (P, r)
        The old parameters that one unit of each new parameter stands for.
    """

    positions: np.ndarray
    directions: np.ndarray

    @classmethod
    def identity(cls, n_params: int) -> Self:
        return cls(np.zeros(0, dtype=np.intp), np.zeros((n_params, 0)))

    def others(self, params: np.ndarray) -> np.ndarray:
        """A copy with zeros for the replaced parameters."""
        others = params.copy()
        others[self.positions] = 0.0
        return others

    def to_old(self, params: np.ndarray) -> np.ndarray:
        """New parameters, (P,) or (P, any), as old ones."""
        return self.others(params) + self.directions @ params[self.positions]

    def to_new(self, params: np.ndarray) -> np.ndarray:
        """The inverse of `to_old`."""
        own = np.linalg.solve(self.directions[self.positions], params[self.positions])
        new = params - self.directions @ own
        new[self.positions] = own
        return new

    def then(self, positions: np.ndarray, directions: np.ndarray) -> "Rebase":
        """This change followed by another, whose directions are in this one's new parameters."""
        kept = ~np.isin(self.positions, positions)
        return Rebase(
            np.concatenate([self.positions[kept], positions]),
            np.hstack([self.directions[:, kept], self.to_old(directions)]),
        )


class Dependence(NamedTuple):
    """How the columns of a fit depend on each other.

    Attributes
    ----------
    rebase : Rebase
        It undoes near dependence, and involves no aliased term.
    aliased : ndarray of shape (n_aliased,)
        The positions of the terms to fix at zero.
    null : ndarray of shape (P, n_aliased)
        For each, new parameters whose index is zero. Of the aliased terms they move only their own, and by enough to
        give that term a typical size of 1.
    """

    rebase: Rebase
    aliased: np.ndarray
    null: np.ndarray

    @classmethod
    def only(cls, rebase: Rebase) -> Self:
        """Near dependence, with nothing aliased."""
        return cls(rebase, np.zeros(0, dtype=np.intp), np.zeros((len(rebase.directions), 0)))


class RebasedBlock(NamedTuple):
    """The old index's block, and the new columns, (r, K, m)."""

    old: Any
    columns: np.ndarray

    def __abs__(self) -> "RebasedBlock":
        return RebasedBlock(abs(self.old), abs(self.columns))


@dataclass(frozen=True)
class RebasedIndex:
    """An `Index` in the new parameters. The new columns are made block by block, so sparse rows stay sparse."""

    old: Index
    dependence: Dependence

    @property
    def rebase(self) -> Rebase:
        return self.dependence.rebase

    @property
    def n_rows(self) -> int:
        return self.old.n_rows

    @property
    def height(self) -> int:
        return self.old.height

    @property
    def n_params(self) -> int:
        return self.old.n_params

    @property
    def width(self) -> int:
        return self.old.width + len(self.rebase.positions) * self.height

    @property
    def is_constant(self) -> np.ndarray:
        return self.old.is_constant

    @property
    def basis(self) -> Basis:
        basis = self.old.basis
        return basis.with_columns(self.rebase.positions, basis @ self.rebase.directions)

    @property
    def offset(self) -> np.ndarray | None:
        return self.old.offset

    def block(self, rows: slice) -> RebasedBlock:
        old = self.old.block(rows)
        columns = np.empty((len(self.rebase.positions), self.height, rows.stop - rows.start))
        for column, direction in zip(columns, self.rebase.directions.T, strict=True):
            column[:] = available_values(self.old, old, direction)
        return RebasedBlock(old, columns)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, old=self.old.take(rows))

    def constants(self, levels: np.ndarray) -> np.ndarray:
        return self.old.constants(levels)

    def regressor(self, position: int) -> np.ndarray:
        if position not in self.rebase.positions:
            return self.old.regressor(position)
        return self.block(slice(0, self.n_rows)).columns[self.rebase.positions.tolist().index(position)]

    def slopes(self, frequency: np.ndarray | None) -> list[Slopes]:
        return self.old.slopes(frequency)

    def rounding(self) -> Rounding:
        """A new column carries the rounding of all the columns that it was made from."""
        size, relative, absolute = self.old.rounding()
        reach = np.abs(self.rebase.directions).T
        absolute[self.rebase.positions] = reach @ (relative * size + absolute)
        size[self.rebase.positions] = reach @ size
        return Rounding(size, relative, absolute)

    def matvec(self, data: RebasedBlock, params: np.ndarray) -> np.ndarray:
        values = self.old.matvec(data.old, self.rebase.others(params))
        values += np.tensordot(params[self.rebase.positions], data.columns, 1)
        return values

    def count_invalid(self, data: RebasedBlock, values: np.ndarray) -> int:
        return self.old.count_invalid(data.old, values)

    def rmatvec(self, data: RebasedBlock, residual: np.ndarray) -> np.ndarray:
        total = self.old.rmatvec(data.old, residual)
        total[self.rebase.positions] = np.tensordot(data.columns, residual, 2)
        return total

    def rmatvec_rows(self, data: RebasedBlock, residual: np.ndarray) -> np.ndarray:
        rows = self.old.rmatvec_rows(data.old, residual)
        rows[:, self.rebase.positions] = np.einsum("rkm,km->mr", data.columns, residual)
        return rows

    def rmatvec_groups(self, data: RebasedBlock, residual: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
        sums = self.old.rmatvec_groups(data.old, residual, groups, n_groups)
        for position, column in zip(self.rebase.positions, data.columns, strict=True):
            sums[:, position] = np.bincount(groups, (column * residual).sum(axis=0), n_groups)
        return sums

    def gram(self, data: RebasedBlock, weights: Weights) -> np.ndarray:
        gram = self.old.gram(data.old, weights)
        for position, column in zip(self.rebase.positions, data.columns, strict=True):
            gram[position] = gram[:, position] = self.rmatvec(data, times(weights, column))
        return gram

    def variance(self, data: RebasedBlock, covariance: np.ndarray) -> np.ndarray:
        """With Z = [O, C] for the other and the new columns: O V_oo O' + C V_c· Z' + O V_oc C'."""
        others = self.rebase.others
        variance = self.old.variance(data.old, others(others(covariance).T))
        for position, column in zip(self.rebase.positions, data.columns, strict=True):
            with_all = available_values(self, data, covariance[position])
            with_others = available_values(self.old, data.old, others(covariance[position]))
            variance += column[:, None] * with_all + with_others[:, None] * column
        return variance


def available_values(index: Index, data: Any, params: np.ndarray) -> np.ndarray:
    """`Index.matvec`, with zeros for the alternatives that are not available."""
    values = index.matvec(data, params)
    values[values == -np.inf] = 0.0
    return values
