"""Maximum likelihood with jointly normal features, at shares that are exact, surveyed, counted or given by rates."""

from skcbs._estimation.conditional import estimate_conditional
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.solution import Options, Solution
from skcbs._likelihoods.problem import Problem
from skcbs._numerics.newton import Point, Stop, maximize, penalized
from skcbs._parametric.concentrated import ConcentratedLikelihood
from skcbs._parametric.normality import refuse_disagreement, refuse_discrete, refuse_non_normal


def estimate_normal(problem: Problem, options: Options) -> Estimate:
    """Climb from the conditional estimate, which assumes nothing of the features; and refuse if they are not normal."""
    problem = problem._replace(strata=problem.strata.given_sizes())
    start = estimate_conditional(problem, options._replace(cov_type=None))
    refuse_discrete(problem)
    likelihood = ConcentratedLikelihood(problem)
    solution, point = climb(likelihood, start.solution, options)
    estimate = Estimate(Method.NORMAL, problem, likelihood, solution, point, problem.strata.class_shares)
    refuse_non_normal(problem, point.detail)
    refuse_disagreement(estimate, start)
    return estimate


def climb(likelihood: ConcentratedLikelihood, start: Solution, options: Options) -> tuple[Solution, Point]:
    """Maximise from `start`, under its penalty and with its aliased terms held."""
    stop = Stop(options.tol, options.max_iter, likelihood.problem.unit)
    optimum = maximize(penalized(likelihood.evaluate, start.whole_penalty), start.params, stop, free=~start.aliased)
    return start.continued_to(optimum), optimum.point
