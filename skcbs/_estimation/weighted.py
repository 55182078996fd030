"""Weighted exogenous sample maximum likelihood (Manski and Lerman 1977)."""

from skcbs._estimation.bias import check_correctable, check_equal_weights, firth
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.solution import Options
from skcbs._estimation.solve import solve
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.weighted import weighted_likelihood


def estimate_weighted(problem: Problem, options: Options) -> Estimate:
    check_correctable(problem, options)
    likelihood = weighted_likelihood(problem)
    if options.bias_correction == "firth":
        check_equal_weights(problem)
    need_hessian = bool(options.cov_type or options.bias_correction)
    frequency = problem.strata.rows.frequency
    solution, point = solve(likelihood, options, need_hessian=need_hessian, frequency=frequency, unit=problem.unit)
    if options.bias_correction == "firth":
        solution, point = firth(likelihood, solution, problem, options)
    return Estimate(Method.WEIGHTED, problem, likelihood, solution, point, likelihood.shares)
