"""The maximum under a ridge, with no P x P matrix: Newton's method, with each step found by conjugate gradients.

That needs only products of the negated Hessian H with a vector, and each is one pass over the rows (Nocedal and Wright
2006, algorithm 7.1).

Conjugate gradients can miss a direction of little curvature, so a small step does not prove that the maximum is near.
The ridge does, if the likelihood is concave. In centred columns, each direction has a curvature of at least c: the
lesser of α, and the curvature of an intercept. The maximum is then within |g| / √c standard errors, for the gradient g
(Boyd and Vandenberghe 2004, section 9.1.2).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from skcbs._likelihoods.curvature import Curvature, point_with_curvature
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._numerics.caching import cached_property
from skcbs._numerics.linalg import divide
from skcbs._numerics.newton import Optimum, Point, Stop, maximize, penalize
from skcbs._numerics.penalty import Penalty

# A step leaves at most this share of the gradient. Nearer the maximum it leaves less, in proportion to the distance
# in standard errors, which keeps the convergence quadratic (Dembo, Eisenstat and Steihaug 1982).
_MOST_LEFT = 0.03
_LEFT_PER_STANDARD_ERROR = 0.01

_MOST_PASSES = 1_000  # in one step; well-scaled columns need a few dozen
_ROUNDING = 1e-14  # of a sum over the rows, relative to the sum of its terms' sizes


class SlowStepError(Exception):
    """A step took more passes over the rows than the caller has patience for."""


def maximize_without_hessian(
    likelihood: RowLikelihood, ridge: Penalty, alpha: float, stop: Stop, patience: int | None
) -> Optimum:
    """The optimum's `inverse` is that of the Hessian's diagonal alone, in a sparse array.

    `patience` is the most passes that a step may take. With None, the search goes on from a step that is unfinished.
    """

    def objective(params: np.ndarray, with_hessian: bool) -> Point:
        point = penalize(point_with_curvature(likelihood, params), params, ridge)
        return point._replace(detail=_Inverse(point.detail, ridge, alpha, stop, patience))

    def is_near(params: np.ndarray, step: np.ndarray, point: Point) -> bool:
        return point.detail.is_near_maximum(point.gradient)

    optimum = maximize(objective, likelihood.start(), stop, inverse_at=lambda point: point.detail, settled=is_near)
    return optimum._replace(point=optimum.point._replace(detail=None))


@dataclass(frozen=True)
class _Inverse:
    """(H + Ω)⁻¹ at one point. The preconditioner is the diagonal that H + Ω would have, were the columns centred."""

    curvature: Curvature
    ridge: Penalty
    alpha: float
    stop: Stop
    patience: int | None

    def __matmul__(self, gradient: np.ndarray) -> np.ndarray:
        if self.is_near_maximum(gradient):
            return np.zeros_like(gradient)
        shape = (len(gradient), len(gradient))
        hessian = LinearOperator(shape, lambda step: self.curvature @ step + self.ridge @ step, dtype=float)
        preconditioner = LinearOperator(shape, self._precondition, dtype=float)
        distance = np.sqrt(gradient @ self._precondition(gradient) / self.stop.unit)
        left = min(_MOST_LEFT, _LEFT_PER_STANDARD_ERROR * distance)
        most_passes = self.patience or _MOST_PASSES
        step, unfinished = cg(hessian, gradient, rtol=left, atol=self._goal / 2, maxiter=most_passes, M=preconditioner)
        if unfinished and self.patience:
            raise SlowStepError
        return step

    @property
    def matrix(self) -> Any:
        return sparse.diags_array(1 / self._diagonal.ravel())

    def is_near_maximum(self, gradient: np.ndarray) -> bool:
        """Whether the gradient, less its rounding, meets the goal."""
        squares = self.curvature.moments[1]
        if not np.isfinite(squares).all():
            raise FloatingPointError("The squares of a column are not finite.")
        # A gradient is Σ r x. By Cauchy's inequality Σ |r x| is at most √(n Σ r² x²), and r² is about the information.
        sizes = np.sqrt(squares * (self.curvature.index.n_rows * self.stop.unit))
        beyond_rounding = np.maximum(np.abs(self._centred(gradient)) - _ROUNDING * sizes, 0.0)
        return bool(np.linalg.norm(beyond_rounding) <= self._goal)

    @cached_property
    def _goal(self) -> float:
        """The |g| at which the maximum is within the tolerance. Only an intercept's diagonal can be under α."""
        least_curvature = min(self.alpha, self._diagonal.min())
        return self.stop.tol * np.sqrt(self.stop.unit * least_curvature)

    def _precondition(self, gradient: np.ndarray) -> np.ndarray:
        step = self._centred(gradient)
        step /= self._diagonal
        step[:, 0] -= np.einsum("kp,kp->k", step, self._means)  # back to the columns as they are
        return step.ravel()

    def _centred(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient in the parameters of the columns less their means, by class."""
        by_class = gradient.reshape(self._means.shape)
        return by_class - self._means * by_class[:, :1]

    @cached_property
    def _means(self) -> np.ndarray:
        """Each column's mean, weighted by the information. Without an intercept, nothing can be centred."""
        sums = self.curvature.moments[0]
        means = np.zeros_like(sums)
        if self.curvature.index.intercept:
            means[:, 1:] = sums[:, 1:] * divide(1, sums[:, :1])
        return means

    @cached_property
    def _diagonal(self) -> np.ndarray:
        sums, squares = self.curvature.moments
        spread = np.maximum(squares - sums * self._means, _ROUNDING * squares)
        return spread + self.ridge.whole_diagonal().reshape(spread.shape)
