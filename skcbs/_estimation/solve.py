"""The maximum of a likelihood: started from a subsample, and finite whatever the data."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skcbs._estimation.aliasing import NearDependenceError, find_dependence, rough_dependence
from skcbs._estimation.separation import SeparationWatch, separate_alone, weak_prior
from skcbs._estimation.settled import is_settled
from skcbs._estimation.solution import Options, Solution
from skcbs._estimation.solvable import Solvable
from skcbs._estimation.without_hessian import SlowStepError, maximize_without_hessian
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._likelihoods.subsample import is_worth_a_subsample
from skcbs._models.index import LinearIndex
from skcbs._models.limits import MOST_IN_SQUARE, check_parameters
from skcbs._models.rebased import Dependence, RebasedIndex
from skcbs._numerics.linalg import is_well_conditioned
from skcbs._numerics.newton import Hessians, Optimum, Point, Stop, finite, maximize, penalize, penalized
from skcbs._numerics.penalty import Penalty, add_penalties

# A subsample's maximum is several standard errors from that of all the rows, so it is not worth finding exactly.
_SUBSAMPLE_TOL = 1.0
_SUBSAMPLE_STEPS = 100

# A start from a subsample gains about a digit per step. One that needs far more steps than that, or a step cut to less
# than an eighth, has put an outlier on the wrong side.
_WARM_STEPS = 25
_WARM_CUTS = 3
_WARM_TOL = 1e-4  # the loosest at which steps that an outlier stalls still stand out from those that converge
_COLLAPSE = 1e-3  # a fall of a term's curvature during a fit, which only rows far from the rest can cause

# A Hessian of P parameters costs about as much as P / 20 passes for a gradient. So from these sizes on, BFGS is the
# faster way to climb, and under a ridge conjugate gradients are. Both were found by timing.
_LEAST_FOR_BFGS = 100
_LEAST_WITHOUT_HESSIAN = 200
_ROOM_FOR_BFGS = 25  # the least `max_iter`, since BFGS takes more steps than Newton's method
_PARAMS_PER_PASS = 4  # a step of conjugate gradients that takes over P / 4 passes has cost as much as five Hessians

# Variance inflation factors.
_SUSPECT = 1e8  # a tenth of that at which columns are rebased, so that estimators with different weights rebase alike
_SINGULAR = 1e14  # a Newton step has two digits left


class _Task(NamedTuple):
    """What to maximise. A `rough` task is a subsample's, and gives only a start."""

    likelihood: Solvable
    penalty: Penalty | None
    frequency: np.ndarray | None
    rough: bool

    def is_settled(self, params: np.ndarray, step: np.ndarray, point: Point) -> bool:
        def residual_after() -> np.ndarray:
            return self.likelihood.evaluate(params + step, True).detail

        return self.rough or is_settled(self.likelihood.index, step, point.detail, residual_after)


def solve(
    likelihood: Solvable,
    options: Options,
    *,
    need_hessian: bool,
    frequency: np.ndarray | None = None,
    unit: float = 1.0,
) -> tuple[Solution, Point]:
    """Maximise the penalised likelihood. Raises `NearDependenceError` if that needs another basis.

    Parameters
    ----------
    likelihood : Solvable
    options : Options
    need_hessian : bool
        Whether the point must have the exact Hessian and the residuals.
    frequency : ndarray of shape (n_rows,) or None
        How often each row of the likelihood's index was seen. Columns are judged by this, and not by design weights.
    unit : float
        What one observation weighs in the likelihood.
    """
    index = likelihood.index
    strength = options.alpha * ~index.is_constant
    penalty = index.basis.ridge(strength) if strength.any() else None
    stop = Stop(options.tol, options.max_iter, unit, need_hessian=need_hessian)
    # Where there are several maxima, BFGS may find another than Newton's method does.
    if likelihood.is_concave and options.max_iter >= _ROOM_FOR_BFGS:
        stop = stop._replace(hessians=Hessians.WHILE_SLOW if index.n_params >= _LEAST_FOR_BFGS else Hessians.UNTIL_NEAR)
    task = _Task(likelihood, penalty, frequency, rough=False)
    if _suits_conjugate_gradients(task):
        found = _solve_without_hessian(task, options.alpha, stop)
        if found is not None:
            return found
    check_parameters(index.n_params, needs_square=True)
    return _solve(task, stop)


def _suits_conjugate_gradients(task: _Task) -> bool:
    """Long dense data gain more from a subsample. A subsample of sparse data misses too many rare columns."""
    likelihood, index = task.likelihood, task.likelihood.index
    is_by_row = isinstance(likelihood, RowLikelihood) and isinstance(index, LinearIndex)
    if task.penalty is None or index.n_params < _LEAST_WITHOUT_HESSIAN or not (is_by_row and likelihood.is_concave):
        return False
    assert isinstance(index, LinearIndex)
    gains_from_subsample = not index.matrix.is_sparse and is_worth_a_subsample(index.n_rows, index.n_params)
    return index.n_params > MOST_IN_SQUARE or not gains_from_subsample


def _solve_without_hessian(task: _Task, alpha: float, stop: Stop) -> tuple[Solution, Point] | None:
    """None where Hessians can do better. A ridge leaves no aliasing or separation to look for."""
    likelihood, penalty, _, _ = task
    assert isinstance(likelihood, RowLikelihood)
    assert penalty is not None
    n_params = likelihood.index.n_params
    check_parameters(n_params, needs_square=stop.need_hessian)
    may_use_hessians = n_params <= MOST_IN_SQUARE
    patience = n_params // _PARAMS_PER_PASS if may_use_hessians else None
    try:
        optimum = maximize_without_hessian(likelihood, penalty, alpha, stop, patience)
    except SlowStepError:
        return None
    if may_use_hessians and not optimum.converged:
        return None
    n_iter = optimum.n_iter
    if stop.need_hessian:
        optimum = maximize(penalized(likelihood.evaluate, penalty), optimum.params, stop)
        if not optimum.converged or _inflation(optimum) > _SUSPECT:
            return None
    no_terms = np.zeros(n_params, dtype=bool)
    solution = Solution(optimum.params, optimum.inverse, penalty, None, no_terms, no_terms, n_iter, optimum.converged)
    return solution, optimum.point


def _solve(task: _Task, stop: Stop) -> tuple[Solution, Point]:
    """Try the start that a subsample gives. If that does not lead quickly to the maximum, start from a constant."""
    subsample = task.likelihood.subsample()
    if subsample is not None:
        rough_stop = stop._replace(
            tol=_SUBSAMPLE_TOL, max_iter=_SUBSAMPLE_STEPS, trust_last_step=True, need_hessian=True
        )
        warm, _ = _solve(_Task(subsample, task.penalty, None, rough=True), rough_stop)
        found = _solve_from_warm_start(task, warm, stop)
        if found is not None and found[0].converged:
            return found
    return _solve_with_care(task, task.likelihood.start(), stop)


def _solve_from_warm_start(task: _Task, warm: Solution, stop: Stop) -> tuple[Solution, Point] | None:
    """None if the subsample's solution is of no use."""
    if not warm.converged or warm.separated[task.likelihood.index.is_constant].any():
        return None
    stop = stop._replace(trust_last_step=True, max_iter=min(stop.max_iter, _WARM_STEPS), most_cuts=_WARM_CUTS)
    if not task.rough:
        stop = stop._replace(tol=min(stop.tol, _WARM_TOL))
    if not stop.need_hessian:  # a search that stalls must still end with the residuals, to be checked
        stop = stop._replace(hessians=Hessians.ALWAYS)
    try:
        if warm.aliased.any() or warm.separated.any():
            # A level that lacks a class in the subsample seldom lacks it in all the rows.
            return _solve_with_care(task, warm.params * ~warm.separated, stop)
        # If some of the rows determine every parameter, so do all: there is no aliasing or separation to look for.
        optimum = maximize(penalized(task.likelihood.evaluate, task.penalty), warm.params, stop, inverse=warm.bread)
    except FloatingPointError:
        return None
    if not optimum.converged or _inflation(optimum) > _SINGULAR:
        return None
    if not (optimum.smooth or task.is_settled(optimum.params - optimum.step, optimum.step, optimum.point)):
        return None
    return replace(warm, params=optimum.params, bread=optimum.inverse, n_iter=optimum.n_iter), optimum.point


def _solve_with_care(task: _Task, start: np.ndarray, stop: Stop) -> tuple[Solution, Point]:
    """Fix aliased terms at zero; then, for as long as terms separate the classes, give them a prior and refit."""
    likelihood, penalty, frequency, rough = task
    first = finite(likelihood.evaluate(start, True))

    # 1. Look for aliased terms, if the Hessian hints at any.
    aliased, null = np.zeros(len(start), dtype=bool), None
    hessian = penalize(first, start, penalty).hessian
    assert hessian is not None
    if not is_well_conditioned(hessian, _SUSPECT):
        _, dropped, null = _dependence(task)
        # Move along the null directions, which changes no row's index, until the aliased terms are zero.
        start = start - null @ (start[dropped] / null[dropped].diagonal())
        aliased[dropped], start[dropped] = True, 0.0

    # 2. Look for terms that separate the classes alone. Under a ridge, every slope has a maximum.
    separated = np.zeros(len(start), dtype=bool)
    if penalty is None:
        separated = separate_alone(likelihood, first.detail, aliased)

    # 3. Climb, and climb again whenever that shows more separation.
    n_iter, resumed = 0, None
    prior = weak_prior(likelihood, separated, frequency) if separated.any() else None
    while True:
        held = add_penalties(penalty, prior)
        params, point = start, penalize(first, start, held)
        if resumed is not None:
            other = penalized(likelihood.evaluate, held)(resumed, True)
            if other.value > point.value:
                params, point = resumed, other
        watch = SeparationWatch(likelihood, aliased, separated, stop.unit, enabled=penalty is None)
        optimum = _climb(task, params, point, held, ~aliased, watch, stop)
        n_iter += optimum.n_iter
        if not watch.found.any():
            break
        prior = add_penalties(prior, weak_prior(likelihood, watch.found, frequency))
        separated = separated | watch.found
        # With the terms that ran off taken back, the last maximum is mostly a better start than the first.
        resumed = np.where(watch.found, start, optimum.params)

    # 4. Judge the maximum.
    converged = optimum.converged and _inflation(optimum) <= _SINGULAR
    if rough:
        # A rough fit may have stopped where an outlier still makes up the curvature, which would mislead BFGS.
        assert optimum.point.hessian is not None
        keeps_curvature = optimum.point.hessian.diagonal() >= _COLLAPSE * hessian.diagonal()
        converged = converged and bool(keeps_curvature.all())
    solution = Solution(optimum.params, optimum.inverse, penalty, prior, aliased, separated, n_iter, converged, null)
    return solution, optimum.point


def _climb(
    task: _Task,
    start: np.ndarray,
    point: Point,
    held: Penalty | None,
    free: np.ndarray,
    watch: SeparationWatch,
    stop: Stop,
) -> Optimum:
    """Maximise under the penalty `held`, until the rows are settled or the watch finds separation."""

    def may_end(params: np.ndarray, step: np.ndarray, point: Point) -> bool:
        return watch(step, point, final=True) or watch.still or task.is_settled(params, step, point)

    objective = penalized(task.likelihood.evaluate, held)
    stop = stop._replace(need_hessian=True)  # for the watch's last look
    optimum = maximize(objective, start, stop, free=free, point=point, diverging=watch, settled=may_end)
    # A warm start that is given up says nothing of separation.
    is_warm = stop.most_cuts == _WARM_CUTS
    if not (optimum.converged or watch.found.any() or is_warm):
        watch(optimum.step, optimum.point, final=True)
    return optimum


def _dependence(task: _Task) -> Dependence:
    """The aliased terms. Raises `NearDependenceError` if other terms nearly are, in columns not yet rebased."""
    index, outcome = task.likelihood.index, task.likelihood.outcome
    if task.rough:
        return rough_dependence(index, outcome, task.penalty)
    if isinstance(index, RebasedIndex):
        return index.dependence
    dependence = find_dependence(index, outcome, task.frequency, task.penalty)
    if len(dependence.rebase.positions):
        raise NearDependenceError(dependence)
    return dependence


def _inflation(optimum: Optimum) -> float:
    """The largest variance inflation factor at the last point; 1 if that has no Hessian."""
    if optimum.point.hessian is None:
        return 1.0
    return float(np.max(optimum.point.hessian.diagonal() * optimum.inverse.diagonal()))
