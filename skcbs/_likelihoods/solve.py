"""The maximum of a row likelihood: started from a subsample, and finite whatever the data."""

import numpy as np

from skcbs._inputs.labels import count_codes
from skcbs._likelihoods.degeneracy import SeparationWatch, find_aliased, separate_alone, weak_prior
from skcbs._likelihoods.problem import Options, Problem, Solution, add_penalties, ridge
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._numerics.linalg import is_well_conditioned
from skcbs._numerics.matrix import spread_positions
from skcbs._numerics.newton import Point, Stop, finite, maximize, penalize, penalized

_THINNING = 8
_LEAST_PILOT_ROWS = 600
_PILOT_ROWS_A_PARAMETER = 15
_PILOT_TOL = 0.3


def solve(likelihood: RowLikelihood, problem: Problem, options: Options, need_hessian: bool) -> tuple[Solution, Point]:
    """Maximise the penalised likelihood. The point has the exact Hessian and the residuals if `need_hessian`."""
    penalty = ridge(problem.index, options.alpha * ~problem.index.is_constant) if options.alpha else None
    stop = Stop(options.tol, options.max_iter, problem.unit, need_hessian=need_hessian)
    return _solve(likelihood, penalty, stop, problem.strata.rows.frequency)


def _solve(
    likelihood: RowLikelihood, penalty: np.ndarray | None, stop: Stop, frequency: np.ndarray | None
) -> tuple[Solution, Point]:
    pilot = _pilot(likelihood, penalty, stop.unit)
    if pilot is None:
        return _solve_with_care(likelihood, likelihood.start(), penalty, stop, frequency)
    stop = stop._replace(trust_last_step=True)
    if pilot.aliased.any() or pilot.separated.any() or not pilot.converged:
        # A level that lacks a class in the subsample seldom lacks it in all the rows.
        start = (
            likelihood.start()
            if pilot.separated[likelihood.index.is_constant].any()
            else pilot.params * ~pilot.separated
        )
        return _solve_with_care(likelihood, start, penalty, stop, frequency)
    # If some of the rows determine every parameter, so do all: there is no aliasing or separation to look for.
    optimum = maximize(penalized(likelihood.evaluate, penalty), pilot.params, stop, inverse=pilot.bread)
    solution = Solution(
        optimum.params,
        optimum.inverse,
        penalty,
        None,
        pilot.aliased,
        pilot.separated,
        optimum.n_iter,
        optimum.converged,
    )
    return solution, optimum.point


def _solve_with_care(
    likelihood: RowLikelihood, start: np.ndarray, penalty: np.ndarray | None, stop: Stop, frequency: np.ndarray | None
) -> tuple[Solution, Point]:
    """Fix aliased terms at zero; then, for as long as terms separate the classes, give them a prior and refit."""
    index = likelihood.index
    first = finite(likelihood.evaluate(start, True))
    aliased, separated, null = np.zeros(index.size, dtype=bool), np.zeros(index.size, dtype=bool), None
    point = penalize(first, start, penalty)
    assert point.hessian is not None
    if not is_well_conditioned(point.hessian):
        dropped, null = find_aliased(likelihood, point, penalty is not None, frequency)
        start = start - null @ (start[dropped] / null[dropped].diagonal())
        aliased[dropped], start[dropped] = True, 0.0
    if penalty is None:
        separated = separate_alone(likelihood, first.detail, aliased)
    n_iter = 0
    while True:
        prior = ridge(index, weak_prior(likelihood, separated, frequency))
        held = add_penalties(penalty, prior)
        objective, point = penalized(likelihood.evaluate, held), penalize(first, start, held)
        watch = SeparationWatch(likelihood, aliased, separated, stop.unit, enabled=penalty is None)
        optimum = maximize(objective, start, stop, free=~aliased, point=point, diverging=watch)
        n_iter += optimum.n_iter
        if not (watch.found.any() or watch(optimum.step, optimum.point, final=True)):
            break
        separated = separated | watch.found
    solution = Solution(
        optimum.params, optimum.inverse, penalty, prior, aliased, separated, n_iter, optimum.converged, null
    )
    return solution, optimum.point


def _pilot(likelihood: RowLikelihood, penalty: np.ndarray | None, unit: float) -> Solution | None:
    """A rough fit to a subsample."""
    subsample = _subsample(likelihood)
    if subsample is None:
        return None
    return _solve(subsample, penalty, Stop(_PILOT_TOL, 100, unit, trust_last_step=True), None)[0]


def _subsample(likelihood: RowLikelihood) -> RowLikelihood | None:
    """About an eighth of the rows, shared evenly among the classes; None if the problem is too small to gain."""
    outcome, n_classes = likelihood.outcome, len(likelihood.shares)
    if len(outcome) < _THINNING * max(_LEAST_PILOT_ROWS, _PILOT_ROWS_A_PARAMETER * likelihood.index.size):
        return None
    counts = count_codes(outcome, n_classes)
    quota = len(outcome) // (_THINNING * n_classes)
    picks = []
    for label, count in enumerate(counts):
        if count > len(outcome) / 2:
            # Filtering a spread of all rows saves listing the rows of a large class.
            rows = spread_positions(len(outcome), int(quota * len(outcome) / count))
            rows = rows[outcome[rows] == label]
            if len(rows) > quota / 2:
                picks.append(rows)
                continue
        rows = np.flatnonzero(outcome == label)
        picks.append(rows if count <= quota else rows[spread_positions(len(rows), quota)])
    sizes = [len(rows) for rows in picks]
    return likelihood.take(np.concatenate(picks), np.repeat(counts / sizes, sizes))
