"""The maximum under a ridge, with no P x P matrix: Newton's method, with each step found by conjugate gradients.

That needs only products of the negated Hessian H with a vector, and each is one pass over the rows (Nocedal and Wright
2006, algorithm 7.1).

Conjugate gradients can miss a direction of little curvature, so a small step does not prove that the maximum is near.
The ridge does: every direction of the slopes has a curvature of at least α, so the maximum is within |g| / √α standard
errors, where g is the gradient in the slopes of centred columns (Boyd and Vandenberghe 2004, section 9.1.2).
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

_ROUNDING = 1e-14  # of a sum over the rows, relative to the sum of its terms' sizes


def maximize_without_hessian(
    likelihood: RowLikelihood, ridge: Penalty, alpha: float, stop: Stop, most_passes: int
) -> Optimum:
    """The search ends, unconverged, at a step that needs over `most_passes`.

    The optimum's `inverse` is that of the Hessian's diagonal alone, in a sparse array.
    """
    goal = stop.tol * np.sqrt(stop.unit * alpha)  # for |g|

    def objective(params: np.ndarray, with_hessian: bool) -> Point:
        point = penalize(point_with_curvature(likelihood, params), params, ridge)
        return point._replace(detail=_Inverse(point.detail, ridge, stop.unit, goal, most_passes))

    def has_no_step(params: np.ndarray, step: np.ndarray, point: Point) -> bool:
        return not step.any()

    optimum = maximize(objective, likelihood.start(), stop, inverse_at=lambda point: point.detail, settled=has_no_step)
    is_near = optimum.point.detail.is_near_maximum(optimum.point.gradient)
    return optimum._replace(point=optimum.point._replace(detail=None), converged=is_near)


@dataclass(frozen=True)
class _Inverse:
    """(H + Ω)⁻¹ at one point. The preconditioner is the diagonal that H + Ω would have, were the columns centred."""

    curvature: Curvature
    ridge: Penalty
    unit: float
    goal: float
    most_passes: int

    def __matmul__(self, gradient: np.ndarray) -> np.ndarray:
        """The Newton step. It is zero if none is needed, or none was found."""
        if self.is_near_maximum(gradient):
            return np.zeros_like(gradient)
        shape = (len(gradient), len(gradient))
        hessian = LinearOperator(shape, lambda step: self.curvature @ step + self.ridge @ step, dtype=float)
        preconditioner = LinearOperator(shape, self._precondition, dtype=float)
        distance = np.sqrt(gradient @ self._precondition(gradient) / self.unit)
        left = min(_MOST_LEFT, _LEFT_PER_STANDARD_ERROR * distance)
        step, failed = cg(hessian, gradient, rtol=left, atol=self.goal / 2, maxiter=self.most_passes, M=preconditioner)
        return np.zeros_like(gradient) if failed else step

    @property
    def matrix(self) -> Any:
        return sparse.diags_array(1 / self._diagonal.ravel())

    def is_near_maximum(self, gradient: np.ndarray) -> bool:
        """Whether the gradient, less its rounding, meets the goal."""
        squares = self.curvature.moments[1]
        sizes = np.sqrt(squares * self.curvature.index.n_rows * self.unit)  # about Σ |r x|, by Cauchy's inequality
        if not np.isfinite(sizes).all():
            raise FloatingPointError("The squares of a column are not finite.")
        beyond_rounding = np.maximum(np.abs(self._centred(gradient)) - _ROUNDING * sizes, 0.0)
        return bool(np.linalg.norm(beyond_rounding) <= self.goal)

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
