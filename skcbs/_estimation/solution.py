"""What the solver is asked for, and what it gives. Parameters are in the basis of the `Index`."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skcbs._models.index import Index
from skcbs._numerics.newton import Optimum


class Options(NamedTuple):
    """An estimator's arguments."""

    alpha: float = 0.0
    bias_correction: str | None = None
    cov_type: str | None = "design"
    tol: float = 1e-6
    max_iter: int = 100
    check_cells: bool = True


@dataclass(frozen=True)
class Solution:
    """A maximum of a penalised likelihood.

    Attributes
    ----------
    params : ndarray of shape (P,)
    bread : ndarray of shape (P, P)
        The inverse of the penalised negated Hessian, with zeros for aliased terms. Only roughly so if no exact
        Hessian was asked for.
    penalty : ndarray of shape (P, P) or None
        The user's penalty.
    prior : ndarray of shape (P, P) or None
        The further penalty that holds separated terms finite.
    aliased, separated : boolean ndarray of shape (P,)
    n_iter : int
    converged : bool
    null : ndarray of shape (P, n_aliased) or None
        Parameters whose index is zero for every fitted row. The fit says nothing of a new row for which it is not.
    """

    params: np.ndarray
    bread: np.ndarray
    penalty: np.ndarray | None
    prior: np.ndarray | None
    aliased: np.ndarray
    separated: np.ndarray
    n_iter: int
    converged: bool
    null: np.ndarray | None = None

    @property
    def whole_penalty(self) -> np.ndarray | None:
        return add_optional(self.penalty, self.prior)

    def information(self, hessian: np.ndarray | None) -> np.ndarray:
        """A Hessian of the penalised objective, without the penalties."""
        assert hessian is not None
        penalty = self.whole_penalty
        return hessian if penalty is None else hessian - penalty

    def continued_to(self, optimum: Optimum) -> Self:
        """The maximum of a further climb from here. Terms that were aliased or separated stay so."""
        n_iter = self.n_iter + optimum.n_iter
        return replace(self, params=optimum.params, bread=optimum.inverse, n_iter=n_iter, converged=optimum.converged)


def add_optional(*matrices: np.ndarray | None) -> np.ndarray | None:
    """The sum of those that are not None; None if all are."""
    present = [matrix for matrix in matrices if matrix is not None]
    return sum(present[1:], present[0]) if present else None


def ridge(index: Index, strength: np.ndarray) -> np.ndarray | None:
    """The penalty matrix that puts `strength`, (P,), on each coefficient of the raw columns."""
    if not strength.any():
        return None
    basis = index.basis
    return (basis.T * strength) @ basis
