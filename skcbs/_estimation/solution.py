"""What the solver is asked for, and what it gives. Parameters are in the basis of the `Index`."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skcbs._numerics.newton import Optimum
from skcbs._numerics.penalty import Penalty, add_penalties


class Options(NamedTuple):
    """An estimator's arguments. ``alpha="auto"`` is an `alpha` of 0 with `may_shrink`."""

    alpha: float = 0.0
    may_shrink: bool = False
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
        Hessian was asked for: under a ridge it may then be a sparse diagonal.
    penalty : Penalty or None
        The user's penalty.
    prior : Penalty or None
        The further penalty that holds separated terms finite.
    aliased, separated : boolean ndarray of shape (P,)
    n_iter : int
    converged : bool
    null : ndarray of shape (P, n_aliased) or None
        Parameters whose index is zero for every fitted row. The fit says nothing of a new row for which it is not.
    """

    params: np.ndarray
    bread: np.ndarray
    penalty: Penalty | None
    prior: Penalty | None
    aliased: np.ndarray
    separated: np.ndarray
    n_iter: int
    converged: bool
    null: np.ndarray | None = None

    @property
    def whole_penalty(self) -> Penalty | None:
        return add_penalties(self.penalty, self.prior)

    def information(self, hessian: np.ndarray | None) -> np.ndarray:
        """A Hessian of the penalised objective, without the penalties."""
        assert hessian is not None
        penalty = self.whole_penalty
        return hessian if penalty is None else penalty.add_to(hessian, factor=-1.0)

    def continued_to(self, optimum: Optimum) -> Self:
        """The maximum of a further climb from here. Terms that were aliased or separated stay so."""
        n_iter = self.n_iter + optimum.n_iter
        return replace(self, params=optimum.params, bread=optimum.inverse, n_iter=n_iter, converged=optimum.converged)
