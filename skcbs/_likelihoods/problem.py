"""What goes into a fit, and what comes out. Parameters here are those of the changed columns (`Index.basis`)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skcbs._designs.clusters import Clusters
from skcbs._designs.strata import Strata
from skcbs._models.index import Index
from skcbs._models.link import Link


class Problem(NamedTuple):
    """The data of a fit."""

    index: Index  # type: ignore[assignment]
    link: Link
    strata: Strata
    clusters: Clusters | None = None

    @property
    def unit(self) -> float:
        """The mean frequency of a row."""
        frequency = self.strata.rows.frequency
        return 1.0 if frequency is None else float(frequency.mean())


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
    unseen : ndarray of shape (P, P) or None
        The variance of the summed scores that the residuals do not show, which a meat made from them lacks.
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
    unseen: np.ndarray | None = None

    @property
    def whole_penalty(self) -> np.ndarray | None:
        return add_penalties(self.penalty, self.prior)

    def information(self, hessian: np.ndarray) -> np.ndarray:
        """A Hessian of the penalised objective, without the penalties."""
        penalty = self.whole_penalty
        return hessian if penalty is None else hessian - penalty

    def sandwich(self, meat: np.ndarray) -> np.ndarray:
        """The covariance of the parameters, given that of the summed scores.

        The prior's own spread counts too, so that a separated term leaves risks uncertain.
        """
        covariance = self.bread @ (meat if self.prior is None else meat + self.prior) @ self.bread
        return (covariance + covariance.T) / 2

    def robust_sandwich(self, meat: np.ndarray) -> np.ndarray:
        """`sandwich` for a meat that was made from the residuals, and so lacks what they do not show."""
        return self.sandwich(meat if self.unseen is None else meat + self.unseen)


@dataclass(frozen=True)
class Fit:
    """What an estimator stores.

    Attributes
    ----------
    solution : Solution
    covariance : ndarray of shape (P, P) or None
    likelihood : callable
        Rebuilds, from a `Problem`, the likelihood that was maximised. That has ``evaluate(params, second)`` and
        ``scores(point)``.
    method, errors : str
        The likelihood and the kind of standard error, in words.
    shares : ndarray of shape (n_classes,)
        The population's share of each class; NaN if they are not identified, and then nor are the intercepts.
    share_errors : ndarray of shape (n_classes,) or None
        Their standard errors, where the model estimates them.
    masses : ndarray of shape (n_rows,) or None
    cautions : tuple of str
        What the data say against the design.
    """

    solution: Solution
    covariance: np.ndarray | None
    likelihood: Callable[[Problem], Any]
    method: str
    errors: str
    shares: np.ndarray
    share_errors: np.ndarray | None = None
    masses: np.ndarray | None = None
    cautions: tuple[str, ...] = ()

    def influence(self, problem: Problem) -> np.ndarray:
        """What each row of the fitted sample adds to the parameters, (n_rows, P), frequency included."""
        likelihood = self.likelihood(problem)
        return likelihood.scores(likelihood.evaluate(self.solution.params, True)).rows() @ self.solution.bread


def add_penalties(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return first if second is None else second if first is None else first + second


def ridge(index: Index, strength: np.ndarray) -> np.ndarray | None:
    """The penalty matrix that puts `strength`, (P,), on each coefficient of the raw columns."""
    if not strength.any():
        return None
    basis = index.basis
    return (basis.T * strength) @ basis
