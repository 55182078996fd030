"""Weighted exogenous sample maximum likelihood (Manski and Lerman 1977)."""

from skcbs._likelihoods.bias import check_correctable, check_equal_weights, firth, king_zeng_weighted
from skcbs._likelihoods.meat import describe_meat, meat_and_squares
from skcbs._likelihoods.problem import Fit, Options, Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._likelihoods.solve import solve
from skcbs._likelihoods.unseen import with_unseen


def weighted_likelihood(problem: Problem) -> RowLikelihood:
    """Weights are scaled so that the rarest class has mean weight 1, which puts the sum on a sample's scale."""
    strata = problem.strata
    weights = strata.rows.frequency if strata.is_uniform else strata.population_weights(1 / strata.rarest_weight)
    return RowLikelihood(problem.index, problem.link, strata.rows.outcome, weights, strata.class_shares)


def fit_weighted(problem: Problem, options: Options) -> Fit:
    check_correctable(problem, options)
    likelihood = weighted_likelihood(problem)
    is_firth = options.bias_correction == "firth"
    if is_firth:
        check_equal_weights(problem)
    solution, point = solve(likelihood, problem, options, bool(options.cov_type or options.bias_correction))
    if is_firth:
        solution, point = firth(likelihood, solution, problem, options)
    elif options.bias_correction:
        solution = king_zeng_weighted(likelihood, solution, problem)
    covariance = None
    if options.cov_type:
        meat, seen = meat_and_squares(likelihood.scores(point), problem.strata, problem.clusters)
        weighted = not problem.strata.is_uniform
        solution = with_unseen(likelihood, solution, point, problem, options, weighted=weighted, seen=seen)
        covariance = solution.robust_sandwich(meat)
    errors = describe_meat(problem.strata, problem.clusters)
    return Fit(solution, covariance, weighted_likelihood, "weighted (WESML)", errors, likelihood.shares)
