"""Maximum likelihood with jointly normal features, for shares that are exact, surveyed, counted or unknown."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from skcbs._likelihoods.concentrated import ConcentratedLikelihood
from skcbs._likelihoods.conditional import absorbs_rates, fit_conditional
from skcbs._likelihoods.meat import describe_meat, meat
from skcbs._likelihoods.normality import refuse_disagreement, refuse_discrete, refuse_non_normal
from skcbs._likelihoods.problem import Fit, Options, Problem, Solution
from skcbs._likelihoods.unknown_rates import KEPT_DROP, SHARE_GRID, refuse_unidentified, widen
from skcbs._numerics.newton import Point, Stop, maximize, penalized
from skcbs.exceptions import DesignError

_METHOD = "concentrated, with normal features"


def fit_parametric(problem: Problem, options: Options) -> Fit:
    strata = problem.strata
    if not strata.by_class:
        raise DesignError(
            "ParametricLogit needs rates that depend on the outcome alone, and this design has cells, or a rate for "
            "each row. Use CosslettLogit."
        )
    if strata.known != "nothing" and (strata.is_uniform or strata.drawn.shape[1] == 1):
        fit = fit_conditional(problem, options)
        return replace(fit, method="ordinary, since sampling ignored the outcome")
    if strata.known == "nothing":
        return _fit_unknown_shares(problem, options)
    likelihood, solution, point = _fit_checked(problem, options)
    covariance, errors = _covariance(likelihood, solution, point, options)
    return Fit(solution, covariance, ConcentratedLikelihood, _METHOD, errors, strata.class_shares)


def _fit_checked(problem: Problem, options: Options) -> tuple[ConcentratedLikelihood, Solution, Point]:
    """Fit at shares that the design gives, and refuse if the features are not normal."""
    first = fit_conditional(problem, options._replace(cov_type=None))
    refuse_discrete(problem)
    likelihood = ConcentratedLikelihood(problem)
    solution, point = _climb(likelihood, first.solution, options)
    refuse_non_normal(problem, point.detail)
    refuse_disagreement(problem, likelihood.scores(point).rows() @ solution.bread, solution.params, first)
    return likelihood, solution, point


def _climb(likelihood: ConcentratedLikelihood, start: Solution, options: Options) -> tuple[Solution, Point]:
    """Terms that were aliased or separated at the start stay so."""
    stop = Stop(options.tol, options.max_iter, likelihood.problem.unit)
    best = maximize(penalized(likelihood.evaluate, start.whole_penalty), start.params, stop, free=~start.aliased)
    n_iter = start.n_iter + best.n_iter
    return replace(start, params=best.params, bread=best.inverse, n_iter=n_iter, converged=best.converged), best.point


def _covariance(
    likelihood: ConcentratedLikelihood, solution: Solution, point: Point, options: Options
) -> tuple[np.ndarray | None, str]:
    _, _, strata, clusters = likelihood.problem
    if not options.cov_type:
        return None, ""
    if options.cov_type == "design" and clusters is None:
        return solution.bread, "inverse information"
    return solution.sandwich(meat(likelihood.scores(point), strata, clusters)), describe_meat(strata, clusters)


def _with_shares(problem: Problem, log_odds: float) -> Problem:
    """The same rows, as if their population's shares were known exactly."""
    strata, shares = problem.strata, special.expit([[-log_odds, log_odds]])
    rate = strata.drawn / shares
    known = replace(strata, known="shares", rate=rate / rate.max(), census=np.full((1, 2), np.inf), population=shares)
    return problem._replace(strata=known)


def _fit_unknown_shares(problem: Problem, options: Options) -> Fit:
    """Profile the shares over a grid, since the likelihood is nearly flat in them, and climb from the best point."""
    rough = options._replace(cov_type=None, tol=0.03)
    profile: list[tuple[Solution, Point]] = []
    for log_odds in SHARE_GRID:
        given = _with_shares(problem, log_odds)
        start = fit_conditional(given, rough).solution
        if not profile:
            refuse_discrete(problem)
        profile.append(_climb(ConcentratedLikelihood(given), start, rough))
    heights = np.array([point.value for _, point in profile])
    best = int(np.argmax(heights))
    # Where a vanishing class fits about as well as any share, a logit still has its slopes.
    slopes_only = absorbs_rates(problem) and heights[best] - max(heights[0], heights[-1]) < KEPT_DROP
    if not slopes_only and best in (0, len(heights) - 1):
        refuse_unidentified(problem)
    likelihood = ConcentratedLikelihood(problem, SHARE_GRID[best], held=slopes_only)
    solution, point = _climb(likelihood, profile[best][0], options)
    detail = point.detail
    _fit_checked(_with_shares(problem, detail.log_odds), options)
    covariance, errors = _covariance(
        likelihood, solution, point, options._replace(cov_type=options.cov_type or "design")
    )
    assert covariance is not None

    # The log odds follow the parameters, and have noise of their own.
    follow = np.vstack([np.eye(len(covariance)), detail.share_pull / detail.share_information])
    joint = follow @ covariance @ follow.T
    joint[-1, -1] += 1 / detail.share_information
    path = np.column_stack([[fit.params for fit, _ in profile], SHARE_GRID])
    joint = widen(joint, path - np.append(solution.params, detail.log_odds), point.value - heights)
    shares = special.expit([-detail.log_odds, detail.log_odds])
    return Fit(
        solution,
        joint[:-1, :-1] if options.cov_type else None,
        partial(ConcentratedLikelihood, log_odds=detail.log_odds, held=slopes_only),
        _METHOD + (" (slopes only)" if slopes_only else " (shares estimated)"),
        errors + ", widened to the profile likelihood of the shares",
        np.full(2, np.nan) if slopes_only else shares,
        None if slopes_only else np.full(2, shares.prod() * np.sqrt(joint[-1, -1])),
    )
