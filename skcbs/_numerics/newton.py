"""Newton's method, with a stopping rule that no scaling of the columns or of the objective can fool.

A step is measured by its decrement, ``sqrt(step @ hessian @ step)``. For a log likelihood that is the most that the
step moves any combination of the parameters, in standard errors (Boyd and Vandenberghe 2004, section 9.5).
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from skcbs._numerics.bfgs import Bfgs, Inverted
from skcbs._numerics.linalg import Inverse
from skcbs._numerics.penalty import Penalty

_SUFFICIENT = 0.1  # the share of the promised rise that a step must deliver (Armijo's condition)
_ROUNDING = 1e-12  # relative noise in a sum over many rows
_MOST_CUTS = 50  # which shorten a step by 1e-43, enough beside an outlier at the largest float32
_HALVINGS = 3  # the first cuts halve a step. One that is still too long is far off, so later cuts divide it by 8.
_FAST = 0.03  # a ratio of successive decrements after which one step with the same Hessian ends the search
_SLOW = 0.3  # one that Newton's method near a maximum never shows
_STALLING = 0.6  # one at which BFGS gains too little, so that exact Hessians are worth their cost
_MARGIN = 0.2  # BFGS aims at this share of the tolerance, lest the exact Hessian find it just short and be needed twice
_FLAT = 0.9  # one at which the decrement has stopped falling. Near the maximum, what is left is rounding noise.


class Point(NamedTuple):
    """An objective at one point. `hessian` is negated, so positive at a maximum; `detail` is the objective's own.

    A block diagonal Hessian may be a stack of its blocks, as in `linalg.Inverse`.
    """

    value: float
    gradient: np.ndarray
    hessian: np.ndarray | None = None
    detail: Any = None


Objective = Callable[[np.ndarray, bool], Point]
"""Takes the parameters, and whether the Hessian is wanted. One that never gives it is maximised by BFGS alone."""


class Optimum(NamedTuple):
    """Where a search ended.

    Attributes
    ----------
    params : ndarray
        One `step` past `point`. If the line search failed or the iterations ran out, they are those of `point` itself.
    step : ndarray
        The last step proposed.
    point : Point
        The last point accepted.
    inverse : ndarray
        The inverse of the Hessian at `point`, exact or by BFGS.
    n_iter : int
    converged : bool
    smooth : bool
        Whether the line search cut no step, and the decrements never stalled.
    """

    params: np.ndarray
    step: np.ndarray
    point: Point
    inverse: np.ndarray
    n_iter: int
    converged: bool
    smooth: bool = False


class Hessians(Enum):
    """When a step with an exact Hessian is followed by another, and not by steps of BFGS."""

    ALWAYS = auto()
    UNTIL_NEAR = auto()  # until the last one has hardly changed, which spares the last but one
    WHILE_SLOW = auto()  # only while the steps shrink slowly

    def are_needed(self, rate: float) -> bool:
        """After a step whose decrement is this share of the last. A first step's rate is 0."""
        if self is Hessians.WHILE_SLOW:
            return rate > _SLOW
        return self is Hessians.ALWAYS or not 0 < rate < _FAST


class Stop(NamedTuple):
    """When to stop.

    Attributes
    ----------
    tol : float
        The distance from the maximum that may remain, in standard errors.
    max_iter : int
    unit : float
        What one observation weighs in the objective.
    trust_last_step : bool
        Stop one evaluation sooner, by counting on an exact Newton step to square the error.
    need_hessian : bool
        Whether the last point must have its exact Hessian.
    most_cuts : int
        How often one step may be cut before the search is given up.
    hessians : Hessians
    """

    tol: float
    max_iter: int
    unit: float = 1.0
    trust_last_step: bool = False
    need_hessian: bool = True
    most_cuts: int = _MOST_CUTS
    hessians: Hessians = Hessians.ALWAYS


def maximize(
    objective: Objective,
    params: np.ndarray,
    stop: Stop,
    *,
    free: np.ndarray | None = None,
    inverse: np.ndarray | None = None,
    point: Point | None = None,
    inverse_at: Callable[[Point], Inverted] | None = None,
    diverging: Callable[[np.ndarray, Point], bool] | None = None,
    reach: Callable[[np.ndarray], float] | None = None,
    settled: Callable[[np.ndarray, np.ndarray, Point], bool] | None = None,
) -> Optimum:
    """Maximise the objective, starting from `params`.

    Parameters
    ----------
    objective : Objective
    params : ndarray
    stop : Stop
    free : ndarray of bool, optional
        The parameters that may move. By default, all.
    inverse : ndarray, optional
        An approximate inverse Hessian. With it, steps need only gradients (BFGS) for as long as they shrink quickly.
    point : Point, optional
        The objective at `params`, if it is known.
    inverse_at : callable, optional
        Takes a point, and gives the inverse of a Hessian that the objective never builds. Its steps count as exact.
    diverging : callable, optional
        Takes the step and the point, when exact steps shrink slowly. True ends the search, unconverged.
    reach : callable, optional
        Takes a step, and gives its length over the longest allowed. A longer step is shortened before the line search.
    settled : callable, optional
        Takes the parameters, the step and the point. A small exact step ends the search only if this is true.
    """
    point = point or finite(objective(params, inverse is None))
    previous, smooth = np.inf, True

    def is_settled() -> bool:
        assert point is not None
        return settled is None or settled(params, step, point)

    def exact_inverse(point: Point) -> Inverted | None:
        if inverse_at is not None:
            return inverse_at(point)
        return None if point.hessian is None else Inverse(point.hessian, free)

    learnt = None if inverse is None else Bfgs.starting_at(inverse, len(params))
    for n_iter in range(1, stop.max_iter + 1):
        # 1. The step, and how quickly the steps are shrinking.
        current = exact_inverse(point) or learnt
        assert current is not None
        exact = current is not learnt
        step = current @ point.gradient
        promise = max(float(np.dot(step, point.gradient)), 0.0)  # the step's rise, to first order
        decrement = (promise / stop.unit) ** 0.5
        rate = decrement / previous if previous else 1.0
        slow, stalling = rate > _SLOW, rate > _STALLING
        smooth = smooth and not stalling
        near = decrement**2 <= stop.tol  # an exact step about squares the decrement
        # The decrement left after this step. BFGS shrinks it at the same rate again, and Newton's method at its square.
        left = decrement * rate ** (2 if exact else 1) if n_iter > 1 else decrement

        # 2. Stop, or go on.
        if exact:
            only_noise_left = near and rate > _FLAT
            last_step_suffices = near and stop.trust_last_step and not slow
            small = decrement <= stop.tol or only_noise_left or last_step_suffices
            converged = small and is_settled()
        else:
            converged = not stop.need_hessian and left <= stop.tol
        may_diverge = exact and slow and decrement < 1
        if converged or (may_diverge and diverging and diverging(step, point)):
            return Optimum(params + step, step, point, current.matrix, n_iter, converged, smooth)

        # 3. Take as much of the step as raises the objective.
        if reach and (excess := reach(step)) > 1:
            step, promise = step / excess, promise / excess
        stays_exact = exact and stop.hessians.are_needed(rate)
        last_exact_step = stop.tol**0.5 if stop.trust_last_step else stop.tol * _MARGIN
        about_to_converge = stop.need_hessian and left <= last_exact_step
        is_last = n_iter == stop.max_iter
        with_hessian = stays_exact or stalling or about_to_converge or is_last
        # So near the maximum, a step of BFGS that must be cut far has met only the rounding of the objective.
        most_cuts = _HALVINGS if near and not exact else stop.most_cuts
        length, new = _line_search(objective, params, step, point.value, promise, with_hessian, most_cuts)
        if new is None:
            if exact:
                return Optimum(params, step, point, current.matrix, n_iter, near and is_settled())
            # The approximate Hessian led nowhere, so try the exact one from the same point.
            length, new = 0.0, objective(params, True)
            if new.hessian is None:
                return Optimum(params, step, point, current.matrix, n_iter, near)

        # 4. Without a new Hessian, learn from the change in the gradient.
        if new.hessian is None and inverse_at is None:
            before = current if isinstance(current, Bfgs) else Bfgs.starting_at(current, len(params))
            learnt = before.updated(length * step, point.gradient - new.gradient)
        params, point, previous = params + length * step, new, decrement
        smooth = smooth and length == 1
    last = exact_inverse(point) or learnt
    assert last is not None
    return Optimum(params, step, point, last.matrix, stop.max_iter, False)


def finite(point: Point) -> Point:
    """Refuse a start where the objective is not finite, which only bad data can cause."""
    if not _is_finite(point):
        raise FloatingPointError("The objective is not finite at its start.")
    return point


def penalize(point: Point, params: np.ndarray, penalty: Penalty | None) -> Point:
    """The point less ``params @ penalty @ params / 2``."""
    if penalty is None:
        return point
    value, gradient, hessian, detail = point
    pull = penalty @ params
    if hessian is not None:
        hessian = penalty.add_to(hessian)
    return Point(value - pull @ params / 2, gradient - pull, hessian, detail)


def penalized(objective: Objective, penalty: Penalty | None) -> Objective:
    """The objective under `penalize`."""
    return lambda params, with_hessian: penalize(objective(params, with_hessian), params, penalty)


def _is_finite(point: Point) -> bool:
    total = point.value + point.gradient.sum()
    if point.hessian is not None:
        total += point.hessian.sum()
    return math.isfinite(total)


def _line_search(
    objective: Objective,
    params: np.ndarray,
    step: np.ndarray,
    value: float,
    promise: float,
    with_hessian: bool,
    most_cuts: int,
) -> tuple[float, Point | None]:
    """Backtrack until the rise is sufficient (Nocedal and Wright 2006, algorithm 3.1). The point is None if none is."""
    length = 1.0
    for n_cuts in range(most_cuts + 1):
        trial = objective(params + length * step, with_hessian and n_cuts == 0)
        least_rise = _SUFFICIENT * length * promise - _ROUNDING * abs(value)
        if _is_finite(trial) and trial.value - value >= least_rise:
            if n_cuts > 0:  # a step that had to be cut had a poor Hessian behind it
                trial = objective(params + length * step, True)
            return length, trial
        length /= 2 if n_cuts < _HALVINGS else 8
    return 0.0, None
