"""Weighted exogenous sample maximum likelihood (Manski and Lerman 1977)."""

from skcbs._likelihoods.bias import check_correctable, firth, king_zeng_weighted
from skcbs._likelihoods.meat import describe_meat, meat
from skcbs._likelihoods.problem import Fit, Options, Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._likelihoods.solve import solve


def weighted_likelihood(problem: Problem) -> RowLikelihood:
    """Weights are scaled so that the rarest class has mean weight 1, which puts the sum on a sample's scale."""
    strata = problem.strata
    weights = strata.rows.frequency if strata.is_uniform else strata.population_weights(1 / strata.rarest_weight)
    return RowLikelihood(problem.index, problem.link, strata.rows.outcome, weights, strata.class_shares)


def fit_weighted(problem: Problem, options: Options) -> Fit:
    check_correctable(problem, options)
    likelihood = weighted_likelihood(problem)
    solution, point = solve(likelihood, problem, options, bool(options.cov_type or options.bias_correction))
    if options.bias_correction == "firth":
        solution, point = firth(likelihood, solution, problem, options)
    elif options.bias_correction:
        solution = king_zeng_weighted(likelihood, solution, problem)
    covariance = None
    if options.cov_type:
        covariance = solution.sandwich(meat(likelihood.scores(point), problem.strata, problem.clusters))
    errors = describe_meat(problem.strata, problem.clusters)
    return Fit(solution, covariance, weighted_likelihood, "weighted (WESML)", errors, likelihood.shares)
