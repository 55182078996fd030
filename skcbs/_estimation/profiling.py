"""The profile likelihood of one coefficient: the highest that the likelihood gets while that one is held at v.

With ℓ̂ the maximum, the root r(v) = √(2 (ℓ̂ − ℓ(v))) is nearly linear on each side of the estimate, and its square is
the likelihood-ratio statistic. A limit of the interval is where r reaches a normal quantile (Venzon and Moolgavkar
1988). Newton's method finds it, since ℓ'(v) is the likelihood's own slope in that coefficient.

Under Firth's penalty ℓ is the penalised likelihood, with the whole model's penalty (Heinze and Schemper 2002).
Under separation ℓ̂ is a supremum, and no prior enters.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from skcbs._estimation.solution import Solution
from skcbs._numerics.linalg import invert
from skcbs._numerics.newton import Objective, Point, Stop, maximize

# A fit that ends this many standard errors from its maximum is within 1e-8 of the log likelihood there. Under
# separation, where that is only approached, that takes about 20 steps.
_STOP = Stop(tol=1e-4, max_iter=500, need_hessian=False)
_ROOT_TOL = 1e-4  # in r. One more Newton step is then taken, which about squares the error.
_MOST_TRIALS = 60  # for one limit: enough to walk to `_ENDLESS` and then to halve a bracket 40 times
_ENDLESS = 1e6  # standard errors, past which a limit counts as infinite
_FIRST_STRIDE = 4.0  # standard errors; each later stride may be as long as the way already gone
_CERTAIN = 39.0  # a root past which the p-value underflows to 0
# Near the supremum the separated rows weigh 1e-8 in all, and each Newton step divides that by e. A coefficient that
# needs those rows shows it in its variance: by growing with a step, or by being far above what the prior left it.
_GROWING = 1.5
_VAST = 1e4
_LEVEL = 1e-3  # a root that is only the error of two climbs to one supremum


class Limits(NamedTuple):
    """What the profile says of one coefficient. Whatever could not be found is NaN.

    Attributes
    ----------
    estimate : float
        Infinite under separation, or NaN if the likelihood is the same at every value.
    variance : float
        From the curvature at the maximum; NaN if the estimate is not finite.
    low, high : float
    root_at_zero : float
        The square root of the likelihood-ratio statistic against 0.
    """

    estimate: float
    variance: float
    low: float
    high: float
    root_at_zero: float


class _Top(NamedTuple):
    """A maximum: where it is, the inverse of the negated Hessian there, and its peak."""

    params: np.ndarray
    inverse: np.ndarray
    peak: float


class _Trial(NamedTuple):
    """The profile at one value: r, and the slope ℓ'."""

    root: float
    slope: float


class _NoMaximumError(ArithmeticError):
    """The solver found no maximum with the coefficient held."""


@dataclass(frozen=True)
class Profiler:
    """A likelihood, ready to be profiled in each coefficient.

    Attributes
    ----------
    objective : Objective
        Without the prior that holds separated terms.
    solution : Solution
        The fit's, with that prior.
    top : _Top
        The objective's maximum; under separation, a point that all but reaches its supremum.
    next_inverse : ndarray of shape (P, P)
        The inverse of the negated Hessian, one Newton step past `top`.
    """

    objective: Objective
    solution: Solution
    top: _Top
    next_inverse: np.ndarray

    @classmethod
    def of(cls, objective: Objective, solution: Solution) -> Self:
        if solution.prior is None:
            peak = objective(solution.params, False).value
            return cls(objective, solution, _Top(solution.params, solution.bread, peak), solution.bread)
        optimum = maximize(objective, solution.params, _STOP, free=~solution.aliased)
        top = _Top(optimum.params - optimum.step, optimum.inverse, optimum.point.value)
        next_hessian = objective(optimum.params, True).hessian
        assert next_hessian is not None
        return cls(objective, solution, top, invert(next_hessian, ~solution.aliased))

    def limits(self, row: np.ndarray, quantile: float) -> Limits:
        """For the coefficient ``row @ params``, with limits where the root reaches `quantile`."""
        variance = row @ self.top.inverse @ row
        is_growing = row @ self.next_inverse @ row > _GROWING * variance
        is_vast = variance > _VAST * (row @ self.solution.bread @ row)
        if is_growing or is_vast:
            return self._limits_of_separated(row, quantile)
        profile = _Profile(self, row, self.top)
        estimate = row @ self.top.params
        low, high = (profile.limit(side, quantile, inside=estimate) for side in (-1, 1))
        try:
            root_at_zero = profile.towards_zero().root
        except _NoMaximumError:
            root_at_zero = np.nan
        return Limits(estimate, variance, low, high, root_at_zero)

    def _limits_of_separated(self, row: np.ndarray, quantile: float) -> Limits:
        """The profile rises for ever to one side, or is level where other terms separate the same rows."""
        profile = _Profile(self, row, _Top(self.solution.params, self.solution.bread, np.nan))
        try:
            # One of these may be so far up the rising side that the profile looks level there.
            at_centre, at_zero = profile.at(profile.centre), profile.towards_zero()
        except _NoMaximumError:
            return Limits(np.nan, np.nan, np.nan, np.nan, np.nan)
        lower = max(at_centre, at_zero, key=lambda trial: trial.root)
        if lower.root < _LEVEL:
            # It may yet fall further out. If it is level for as far as the solver can follow, it sets no limit.
            low = np.fmax(profile.limit(-1, quantile, inside=profile.centre), -np.inf)
            high = np.fmin(profile.limit(1, quantile, inside=profile.centre), np.inf)
            return Limits(low + high, np.nan, low, high, 0.0)  # the sum is the open side, or NaN if both are open
        rising = 1 if lower.slope > 0 else -1
        estimate = rising * np.inf
        limit = profile.limit(-rising, quantile, inside=estimate)
        low, high = (limit, estimate) if rising > 0 else (estimate, limit)
        return Limits(estimate, np.nan, low, high, at_zero.root)


class _Profile:
    """The profile of one coefficient. Each climb starts from the nearest before it, and the first from `anchor`.

    The coefficient takes the place of the parameter that it owes most to, the pivot, so holding it is holding one
    parameter. Unless columns were shifted or rebased, that changes nothing.
    """

    def __init__(self, profiler: Profiler, row: np.ndarray, anchor: _Top) -> None:
        self.profiler, self.row = profiler, row
        self.pivot = int(np.argmax(row**2 * anchor.inverse.diagonal()))
        is_pivot = np.arange(len(row)) == self.pivot
        self.free = ~profiler.solution.aliased & ~is_pivot
        # How the pivot makes up for a move of each other parameter.
        self.coupling = np.where(is_pivot, 0.0, -row / row[self.pivot])

        # In the normal approximation: how the parameters follow the coefficient, and their covariance given it.
        covariance = anchor.inverse @ row
        variance = row @ covariance
        self.centre, self.error = row @ anchor.params, np.sqrt(variance)
        self.direction = covariance / variance
        given = (anchor.inverse - np.outer(covariance, self.direction)) * np.outer(self.free, self.free)
        self.tops = {self.centre: anchor._replace(inverse=given)}

    def at(self, value: float) -> _Trial:
        """Maximise over the other parameters."""
        nearest = min(self.tops, key=lambda known: abs(known - value))
        start = self.tops[nearest].params + (value - nearest) * self.direction
        # Under separation the curvature changes by orders of magnitude, which only exact Hessians follow.
        inverse = self.tops[nearest].inverse if self.profiler.solution.prior is None else None

        def held(params: np.ndarray, with_hessian: bool) -> Point:
            return self._held(self.profiler.objective(self._with_value(params, value), with_hessian))

        try:
            optimum = maximize(held, start, _STOP, free=self.free, inverse=inverse)
        except FloatingPointError:
            raise _NoMaximumError from None
        if not optimum.converged:
            raise _NoMaximumError
        point = optimum.point
        peak = point.value + point.gradient @ optimum.step / 2  # with the rise of the last step
        # Without the last step, which would take separated terms further out at every climb.
        self.tops[value] = _Top(self._with_value(optimum.params - optimum.step, value), optimum.inverse, peak)
        root = np.sqrt(2 * max(self.profiler.top.peak - peak, 0.0))
        return _Trial(root, point.gradient[self.pivot] / self.row[self.pivot])

    def limit(self, side: int, quantile: float, inside: float) -> float:
        """Where the root reaches the quantile, on this side of a value that is inside the interval."""
        outside = side * np.inf
        value = self.centre + side * quantile * self.error if np.isfinite(inside) else self.centre
        for _ in range(_MOST_TRIALS):
            try:
                trial = self.at(value)
            except _NoMaximumError:
                return np.nan
            gap = quantile - trial.root
            if gap > 0:
                inside = value
            else:
                outside = value

            # Newton's step, with r' = −ℓ' / r. Where the profile does not fall, a whole stride.
            stride, onwards = self._stride(value), side * np.sign(gap)
            falls = side * trial.slope < 0 and trial.root > 0
            step = gap * trial.root / -trial.slope if falls else onwards * stride
            value += np.clip(step, -stride, stride)
            if abs(gap) < _ROOT_TOL:
                return value
            if not min(inside, outside) < value < max(inside, outside):
                value = (inside + outside) / 2
            if abs(value - self.centre) > _ENDLESS * self.error:
                return onwards * np.inf
        return np.nan

    def towards_zero(self) -> _Trial:
        """The profile at 0, which may be hundreds of standard errors away; or on the way, once the p-value is 0."""
        value = self.centre
        while True:
            stride = self._stride(value)
            value -= np.clip(value, -stride, stride)
            trial = self.at(value)
            if value == 0 or trial.root > _CERTAIN:
                return trial

    def _stride(self, value: float) -> float:
        return max(_FIRST_STRIDE * self.error, abs(value - self.centre))

    def _with_value(self, params: np.ndarray, value: float) -> np.ndarray:
        """The parameters, with the pivot that gives the coefficient this value."""
        params = params.copy()
        params[self.pivot] = value / self.row[self.pivot] + self.coupling @ params
        return params

    def _held(self, point: Point) -> Point:
        """The derivatives as the pivot makes up for the others: M'g and M'HM, for M = I + e_pivot · coupling'."""
        gradient = point.gradient + point.gradient[self.pivot] * self.coupling
        if point.hessian is None:
            return Point(point.value, gradient)
        hessian = point.hessian + np.outer(self.coupling, point.hessian[self.pivot])
        hessian += np.outer(hessian[:, self.pivot], self.coupling)
        return Point(point.value, gradient, hessian)
