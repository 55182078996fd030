"""Each estimator's fit, in four stages: the estimate, its covariance, the checks, and any shrinking for predictions."""

from dataclasses import replace

import numpy as np

from skcbs._checks.background import check_no_step_is_likelier, check_prevalence_is_met
from skcbs._checks.cell_effects import check_cell_effects, design_effect
from skcbs._checks.thin_cells import check_thin_cells
from skcbs._covariance.covariance import Covariance, covariance_of
from skcbs._covariance.free_shares import free_rates_covariance
from skcbs._designs.background import BackgroundStrata
from skcbs._designs.totals.strata import KnownTotals
from skcbs._estimation.background import estimate_background, with_expected_information
from skcbs._estimation.bias import king_zeng, king_zeng_weighted
from skcbs._estimation.by_set import constant_within_sets, estimate_by_set
from skcbs._estimation.conditional import ConditionalEstimate, estimate_conditional
from skcbs._estimation.cosslett import (
    Shortcut,
    check_profile_applies,
    conditional_masses,
    cosslett_shortcut,
    estimate_profile,
)
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.free_rates import estimate_free_rates
from skcbs._estimation.solution import Options
from skcbs._estimation.weighted import estimate_weighted
from skcbs._fitting.attained import Attained, attained_by
from skcbs._fitting.fingerprint import Fingerprint
from skcbs._fitting.fit import Fit
from skcbs._likelihoods.conditional import absorbs_rates, conditional_likelihood
from skcbs._likelihoods.free_rates import FreeRatesLikelihood
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._parametric.estimate import estimate_normal
from skcbs._parametric.free_shares import estimate_free_shares, free_shares_covariance
from skcbs._shrinkage.shrink import Shrunk, shrink
from skcbs.exceptions import DesignError


def fit_weighted(problem: Problem, options: Options) -> Fit:
    """`WESMLClassifier`. It assumes nothing that a check could refute."""
    estimate = estimate_weighted(problem, options)
    covariance = covariance_of(estimate, options)
    fit = _finish(estimate, covariance, options, shrink(estimate, covariance, options))
    if options.bias_correction == "king-zeng":
        assert isinstance(estimate.likelihood, RowLikelihood)
        return replace(fit, solution=king_zeng_weighted(estimate.likelihood, fit.solution, problem))
    return fit


def fit_conditional(problem: Problem, options: Options) -> Fit:
    """`PriorCorrectedLogit`."""
    if isinstance(problem.strata, BackgroundStrata):
        return _fit_background(problem, options)
    if not (problem.strata.gives_shares or absorbs_rates(problem)):
        return _fit_free_rates(problem, options)
    estimate = _estimate_with_offsets(problem, options)
    covariance = covariance_of(estimate, options)
    if options.check_cells:
        check_cell_effects(estimate, design_effect(estimate, covariance, options))
    fit = _finish(estimate, covariance, options, shrink(estimate, covariance, options))
    if options.bias_correction == "king-zeng":
        return replace(fit, solution=king_zeng(estimate.likelihood, fit.solution))
    return fit


def fit_cosslett(problem: Problem, options: Options) -> Fit:
    """`CosslettLogit`."""
    shortcut = cosslett_shortcut(problem, options)
    if shortcut is not None:
        fit = fit_conditional(problem, options)
        return replace(fit, shortcut=shortcut, masses=_conditional_masses(fit, problem))
    assert isinstance(problem.strata, KnownTotals)
    check_profile_applies(problem.strata, options)
    # Only the errors under a ridge need the start's Hessian.
    start_options = options if options.alpha else options._replace(cov_type=None)
    start = _estimate_with_offsets(problem, start_options)
    estimate = estimate_profile(start, options)
    covariance = covariance_of(estimate, options)
    if options.check_cells:
        check_cell_effects(start, design_effect(estimate, covariance, options))
    fit = _finish(estimate, covariance, options, shrink(estimate, covariance, options))
    return replace(fit, masses=estimate.likelihood.masses(estimate.point))


def fit_parametric(problem: Problem, options: Options) -> Fit:
    """`ParametricLogit`. Its checks of normality only refuse, and run as soon as there is an estimate to check."""
    strata = problem.strata
    if not strata.varies_by_class_alone:
        raise DesignError(
            "ParametricLogit needs rates that depend on the outcome alone, and this design has cells, or a rate for "
            "each row. Use CosslettLogit."
        )
    if strata.is_uniform or strata.ignores_outcome:
        return replace(fit_conditional(problem, options), shortcut=Shortcut.OUTCOME_IGNORED)
    if strata.gives_shares:
        estimate = estimate_normal(problem, options)
        return _finish(estimate, covariance_of(estimate, options), options)
    free = estimate_free_shares(problem, options)
    covariance, share_errors = free_shares_covariance(free, options)
    return replace(_finish(free, covariance, options), share_errors=share_errors)


def fit_by_set(problem: Problem, options: Options) -> Fit:
    """`ConditionalLogit`. The problem's index and clusters are laid out by set."""
    estimate = estimate_by_set(problem, options)
    fit = _finish(estimate, covariance_of(estimate, options), options)
    return replace(fit, unidentified=constant_within_sets(estimate))


def _estimate_with_offsets(problem: Problem, options: Options) -> ConditionalEstimate:
    if options.check_cells:
        check_thin_cells(problem.strata)  # it needs no estimate, and a refusal should not wait for one
    return estimate_conditional(problem, options)


def _fit_background(problem: Problem, options: Options) -> Fit:
    estimate = estimate_background(problem, options)
    covariance = covariance_of(estimate, options)
    fit = _finish(estimate, covariance, options, shrink(with_expected_information(estimate), covariance, options))
    check_prevalence_is_met(problem, fit.predicting_params)
    if fit.shrunk is None:  # shrunk predictions draw no warning of the estimates, as in `check_solution`
        check_no_step_is_likelier(problem, estimate)
    return fit


def _fit_free_rates(problem: Problem, options: Options) -> Fit:
    estimate = estimate_free_rates(problem, options)
    covariance, share_errors = free_rates_covariance(estimate, options)
    at_rates = estimate.likelihood.at(estimate.log_rates)
    of_model = Estimate(estimate.method, problem, at_rates, estimate.coefficients, estimate.point, estimate.shares)
    fit = _finish(of_model, covariance, options, attained=attained_by(estimate, options))
    return replace(fit, share_errors=share_errors)


def _conditional_masses(fit: Fit, problem: Problem) -> np.ndarray | None:
    if not fit.identifies_level:
        return None
    likelihood = conditional_likelihood(problem)
    if fit.method is Method.FREE_RATES:
        counts = problem.strata.class_counts
        log_rates = np.log(counts / fit.shares)  # π_j is proportional to n_j / Q_j
        likelihood = FreeRatesLikelihood(likelihood, counts).at(log_rates[1:] - log_rates[0])
    return conditional_masses(likelihood, fit.solution.params)


def _finish(
    estimate: Estimate,
    covariance: Covariance | None,
    options: Options,
    shrunk: Shrunk | None = None,
    attained: Attained | None = None,
) -> Fit:
    """Let go of the rows. The `attained` is the estimate's, unless that lacks some of the parameters."""
    solution = estimate.solution
    return Fit(
        method=estimate.method,
        options=options,
        solution=solution,
        covariance=covariance if options.cov_type else None,
        fingerprint=Fingerprint.of(estimate.problem, solution.params, _gradient_at_solution(estimate, options)),
        attained=attained or attained_by(estimate, options),
        shares=estimate.shares,
        shrunk=shrunk,
    )


def _gradient_at_solution(estimate: Estimate, options: Options) -> np.ndarray:
    """The likelihood's own. At a maximum it balances the penalties', so it is known without a pass over the rows."""
    solution, penalty = estimate.solution, estimate.solution.whole_penalty
    if not solution.converged:
        return estimate.likelihood.evaluate(solution.params, False).gradient
    gradient = np.zeros(len(solution.params)) if penalty is None else penalty @ solution.params
    if options.bias_correction == "firth":  # the point leaves Firth's penalty out, so its gradient balances that one
        gradient += estimate.point.gradient
    return gradient
