"""The way back from the parameters that the solver works in to the coefficients of the raw columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skcbs._numerics.penalty import Penalty


@dataclass(frozen=True)
class Basis:
    """A P x P matrix B, never built, such that the coefficients are Bθ. It is the identity but for r rows.

    Shifting columns changes one row per intercept. Replacing a column changes the rows of those that it nearly repeats.

    Attributes
    ----------
    positions : ndarray of shape (r,)
        The coefficients that differ from their parameters.
    rows : ndarray of shape (r, P)
        Their rows of B.
    """

    positions: np.ndarray
    rows: np.ndarray

    @classmethod
    def identity(cls, n_params: int) -> Self:
        return cls(np.zeros(0, dtype=np.intp), np.zeros((0, n_params)))

    def __matmul__(self, params: np.ndarray) -> np.ndarray:
        """B times parameters of shape (P,) or (P, any), in a new array."""
        coefficients = params.copy()
        coefficients[self.positions] = self.rows @ params
        return coefficients

    def covariance(self, covariance: np.ndarray) -> np.ndarray:
        """B V B': the coefficients' covariance, given the parameters'."""
        if not len(self.positions):
            return covariance.copy()
        return (self @ (self @ covariance).T).T

    def depends_on(self, is_marked: np.ndarray) -> np.ndarray:
        """Which coefficients move with any of the marked parameters, (P,)."""
        depends = is_marked.copy()
        depends[self.positions] = self.rows[:, is_marked].any(axis=1)
        return depends

    def of_parameters(self, functions: np.ndarray) -> np.ndarray:
        """A B: linear functions of the coefficients, (any, P), as functions of the parameters."""
        unchanged = functions.copy()
        unchanged[:, self.positions] = 0.0
        return unchanged + functions[:, self.positions] @ self.rows

    def ridge(self, strength: np.ndarray) -> Penalty:
        """B' diag(strength) B, which puts `strength`, (P,), on each coefficient."""
        diagonal = strength.astype(float)
        diagonal[self.positions] = 0.0
        root = np.sqrt(strength[self.positions])[:, None] * self.rows
        root = root[root.any(axis=1)]
        return Penalty(diagonal, root, np.ones(len(root)))

    def with_leading(self, n_leading: int) -> "Basis":
        """The basis of a longer vector, whose first `n_leading` parameters are their own coefficients."""
        zeros = np.zeros((len(self.positions), n_leading))
        return Basis(self.positions + n_leading, np.hstack([zeros, self.rows]))

    def with_columns(self, positions: np.ndarray, columns: np.ndarray) -> "Basis":
        """B with the columns at these positions replaced by `columns`, (P, len(positions))."""
        n_params = len(columns)
        of_identity = np.arange(n_params)[:, None] == positions
        differs = (columns != of_identity).any(axis=1)
        changed = np.union1d(self.positions, np.flatnonzero(differs))

        rows = (changed[:, None] == np.arange(n_params)).astype(float)
        rows[np.searchsorted(changed, self.positions)] = self.rows
        rows[:, positions] = columns[changed]
        return Basis(changed, rows)
