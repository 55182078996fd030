"""Weighted exogenous sample maximum likelihood (Manski and Lerman 1977)."""

from skcbs._estimation.bias import check_correctable, check_equal_weights, solve_rows
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.solution import Options
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.weighted import weighted_likelihood


def estimate_weighted(problem: Problem, options: Options) -> Estimate:
    check_correctable(problem, options)
    likelihood = weighted_likelihood(problem)
    if options.bias_correction == "firth":
        check_equal_weights(problem)
    solution, point = solve_rows(likelihood, problem, options, need_hessian=bool(options.cov_type))
    return Estimate(Method.WEIGHTED, problem, likelihood, solution, point, likelihood.shares)
