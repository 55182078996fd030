"""Small-sample corrections for the logit family: Firth (1993), and King and Zeng (2001)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from skcbs._estimation.solution import Options, Solution
from skcbs._estimation.solve import solve
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._likelihoods.weighted import unit_weights
from skcbs._models.index import index_values, variance_width
from skcbs._models.link import LogitFamily
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import invert
from skcbs._numerics.newton import Objective, Point, Stop, finite, maximize, penalized
from skcbs._numerics.weights import weigh

SAME_WEIGHT = 0.01  # a relative gap, as from rounded shares, that moves a log odds ratio by 0.02 at most

# BFGS only estimates how far it is from the maximum, and takes more steps than the Newton's method that `tol` and
# `max_iter` are meant for.
_BFGS_TIGHTENING = 100
_BFGS_STEPS = 5  # for each of `max_iter`

_START_TOL = 1e-4  # of the plain maximum, which Firth's penalty moves by far more

RowAdjustment = Callable[[np.ndarray, np.ndarray, slice], np.ndarray]
"""Takes a block's index, its variance and its rows, and gives the adjustment to the rows' scores."""


def check_correctable(problem: Problem, options: Options) -> None:
    if options.bias_correction and not isinstance(problem.link, LogitFamily):
        raise ValueError(
            f"bias_correction={options.bias_correction!r} is derived for logit models, and the model is "
            f"{problem.link.name!r}. Use model='logit', or a small alpha to shrink the estimates."
        )


def check_equal_weights(problem: Problem) -> None:
    """Refuse Firth's penalty under unequal weights. It adds half a unit of weight to a cell, not half a row."""
    weights = unit_weights(problem.strata)
    lightest, heaviest = weights.min(), weights.max()
    if heaviest > lightest * (1 + SAME_WEIGHT):
        raise ValueError(
            "bias_correction='firth' is derived for rows of equal weight, and this design's weights differ by a "
            f"factor of {heaviest / lightest:.3g}. Use PriorCorrectedLogit with bias_correction='firth', which "
            "corrects for the design without weights."
        )


def solve_rows(
    likelihood: RowLikelihood, problem: Problem, options: Options, *, need_hessian: bool
) -> tuple[Solution, Point]:
    """`solve`, under Firth's penalty if that was asked for. The point has a Hessian for either correction."""
    plain = partial(solve, likelihood, frequency=problem.strata.rows.frequency, unit=problem.unit)
    if options.bias_correction != "firth":
        return plain(options, need_hessian=need_hessian or bool(options.bias_correction))
    start, _ = plain(options._replace(tol=_START_TOL), need_hessian=False)
    return _firth(likelihood, start, problem, options)


def firth_objective(likelihood: RowLikelihood, start: Solution) -> Objective:
    """The likelihood plus half the log determinant of its information (Firth 1993).

    Its maximum is finite under separation (Heinze and Schemper 2002). `start` gives the ridge and aliased terms.
    """
    plain, free = penalized(likelihood.evaluate, start.penalty), ~start.aliased

    def objective(params: np.ndarray, with_hessian: bool) -> Point:
        point = plain(params, True)
        assert point.hessian is not None
        inverse = invert(point.hessian, free)
        sign, log_determinant = np.linalg.slogdet(point.hessian[np.ix_(free, free)])
        if not (sign > 0 and np.isfinite(inverse).all()):
            return Point(-np.inf, point.gradient)
        gradient = point.gradient + _adjustment(likelihood, params, inverse, _jeffreys(likelihood))
        # The log determinant's own Hessian has n x n terms, so BFGS learns it instead.
        return Point(point.value + log_determinant / 2, gradient, None, (point, inverse))

    return objective


def _firth(likelihood: RowLikelihood, start: Solution, problem: Problem, options: Options) -> tuple[Solution, Point]:
    objective = firth_objective(likelihood, start)
    stop = Stop(options.tol / _BFGS_TIGHTENING, _BFGS_STEPS * options.max_iter, problem.unit, need_hessian=False)
    params, first = start.params, objective(start.params, False)
    if first.value == -np.inf:  # the plain fit is so sure of some rows that its information is singular
        params = likelihood.start()
        first = finite(objective(params, False))
    optimum = maximize(objective, params, stop, point=first, inverse=first.detail[1])
    point, inverse = optimum.point.detail
    if optimum.converged:  # the solution is one short step past the point
        gradient = point.gradient - point.hessian @ optimum.step
        point = point._replace(value=point.value + (point.gradient + gradient) @ optimum.step / 2, gradient=gradient)
    solution = replace(
        start,
        params=optimum.params,
        bread=inverse,
        prior=None,
        separated=np.zeros_like(start.separated),
        n_iter=start.n_iter + optimum.n_iter,
        converged=optimum.converged,
    )
    return solution, point


def king_zeng(likelihood: RowLikelihood, solution: Solution) -> Solution:
    """Subtract the first-order bias of an unweighted fit, which is one Newton step of Firth's."""
    step = solution.bread @ _adjustment(likelihood, solution.params, solution.bread, _jeffreys(likelihood))
    return replace(solution, params=solution.params + step)


def king_zeng_weighted(likelihood: RowLikelihood, solution: Solution, problem: Problem) -> Solution:
    """Subtract King and Zeng's (2001) bias of a weighted binary fit, in which weights have mean 1.

    A row of leverage h adds ``h / 2 * (w1 (1 - p) - w0 p)`` to the score, with w1 the weight that it would have as a
    case. The published formula has w0 = 1, for a sample whose controls weigh at least that. Where they weigh less, as
    in an oversampled cell, it would overcorrect by 1 / w0, so there w0 is their weight.
    """
    strata = problem.strata
    if likelihood.index.height > 1:
        raise ValueError(
            "Under weighting, bias_correction='king-zeng' is derived for a binary logit only. Use "
            "PriorCorrectedLogit, which takes it for any number of classes."
        )
    mean_weight = strata.class_totals.sum() / strata.class_counts.sum()
    case = int(likelihood.shares[1] <= likelihood.shares[0])  # the rarer class
    weights = 1 / (mean_weight * strata.class_rates().of())
    weights = np.broadcast_to(weights, (2, len(strata.stratum)))
    case_weight, control_weight = weights[case], np.minimum(weights[1 - case], 1.0)

    def adjust(values: np.ndarray, variance: np.ndarray, rows: slice) -> np.ndarray:
        proba = likelihood.link.proba(values)
        lean = case_weight[rows] * proba[1 - case] - control_weight[rows] * proba[case]
        leverage = variance[0] * proba[0] * proba[1]  # but for the row's weight, which `_adjustment` applies
        half_towards_case = case - 0.5  # the index rises with class 1
        return leverage * lean * half_towards_case

    step = solution.bread @ _adjustment(likelihood, solution.params, solution.bread, adjust)
    # The likelihood's weights have this mean, and not 1. That leaves the leverages alone, but divides the bread.
    likelihood_mean_weight = mean_weight / strata.rarest_weight
    return replace(solution, params=solution.params + step * likelihood_mean_weight)


def _jeffreys(likelihood: RowLikelihood) -> RowAdjustment:
    """The gradient of half the log determinant, tr(I⁻¹ ∂I) / 2. For a binary logit it is h (1/2 − p) per row."""
    link = likelihood.link
    assert isinstance(link, LogitFamily)
    return lambda values, variance, rows: link.skew(values, variance) / 2


def _adjustment(
    likelihood: RowLikelihood, params: np.ndarray, inverse: np.ndarray, adjust: RowAdjustment
) -> np.ndarray:
    """Σ_i w_i Z_i' a_i, for the adjustment a_i to row i's score."""
    index = likelihood.index

    def part(rows: slice) -> tuple:
        data = index.block(rows)
        values = likelihood.offset(index_values(index, data, params, rows), rows)
        residual = adjust(values, index.variance(data, inverse), rows)
        return (index.rmatvec(data, weigh(residual, likelihood.weight, rows)),)

    return sum_blocks(part, index.n_rows, variance_width(index))[0]
