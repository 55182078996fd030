"""Prior correction: the conditional likelihood at known rates, and its covariance (Breslow and Cain 1988)."""

from dataclasses import replace

import numpy as np

from skcbs._designs.strata import Strata
from skcbs._likelihoods.bias import check_correctable, firth, king_zeng
from skcbs._likelihoods.cell_checks import (
    THIN_TOTALS,
    cell_effects_caution,
    expected_inverse,
    rate_effect_caution,
    thin_cells_caution,
    thinness,
)
from skcbs._likelihoods.leave_one_out import Moves, find_moves, pair_term, with_quota
from skcbs._likelihoods.meat import describe_meat, meat, thinning_term, weighted_outer
from skcbs._likelihoods.problem import Fit, Options, Problem, Solution
from skcbs._likelihoods.solve import solve
from skcbs._likelihoods.tilted import CellMoments, TiltedLikelihood, conditional_likelihood
from skcbs._likelihoods.unknown_rates import fit_unknown_rates
from skcbs._likelihoods.unseen import with_unseen
from skcbs._models.link import LogitFamily
from skcbs._numerics.linalg import nearest_semidefinite
from skcbs._numerics.newton import Point


def fit_conditional(problem: Problem, options: Options) -> Fit:
    check_correctable(problem, options)
    problem = with_quota(problem)
    strata = problem.strata
    if strata.known == "nothing" and not absorbs_rates(problem):
        return fit_unknown_rates(problem, options)
    likelihood = conditional_likelihood(problem)
    checked = options.check_cells and strata.n_cells > 1
    rates_checked = options.check_cells and strata.row_rate is not None
    need_hessian = bool(options.cov_type or options.bias_correction or checked or rates_checked)
    solution, point = solve(likelihood, problem, options, need_hessian)
    if options.bias_correction == "firth":
        solution, point = firth(likelihood, solution, problem, options)
    moments = None
    if checked or (options.cov_type and strata.population is not None and not absorbs_rates(problem)):
        moments = likelihood.cell_moments(
            solution.params, strata.rows.cells and strata.rows.cells.codes, strata.n_cells
        )
    moves = find_moves(likelihood, solution.params, problem) if checked or options.cov_type else None
    if options.cov_type:
        # Effects use a sandwich, whatever the coefficients use.
        solution = with_unseen(likelihood, solution, point, problem, options)
    covariance, errors = _covariance(likelihood, solution, point, moments, moves, problem, options)
    cautions = [thin_cells_caution(strata)]
    if checked and moments is not None:
        inverse = expected_inverse(likelihood, solution, point)
        cautions.append(cell_effects_caution(moments, moves, solution, inverse, problem, covariance))
    if rates_checked:
        inverse = expected_inverse(likelihood, solution, point)
        cautions.append(rate_effect_caution(likelihood, solution, inverse, problem, covariance))
    if options.bias_correction == "king-zeng":
        solution = king_zeng(likelihood, solution)
    method = "conditional (" + ("offsets" if strata.held_out_rate is None else "leave-one-out offsets") + ")"
    fit = Fit(
        solution,
        covariance,
        offset_likelihood,
        method,
        errors,
        likelihood.shares,
        cautions=tuple(filter(None, cautions)),
    )
    if strata.known == "nothing":
        return replace(fit, method="conditional (slopes only)", shares=np.full_like(fit.shares, np.nan))
    return fit


def offset_likelihood(problem: Problem) -> TiltedLikelihood:
    """The likelihood that `fit_conditional` maximises."""
    return conditional_likelihood(with_quota(problem))


def absorbs_rates(problem: Problem) -> bool:
    """Whether the rates do no more than move the model's intercepts."""
    return problem.strata.by_class and isinstance(problem.link, LogitFamily) and bool(problem.index.is_constant.any())


def _covariance(
    likelihood: TiltedLikelihood,
    solution: Solution,
    point: Point,
    moments: CellMoments | None,
    moves: Moves | None,
    problem: Problem,
    options: Options,
) -> tuple[np.ndarray | None, str]:
    strata = problem.strata
    if not options.cov_type:
        return None, ""
    assert point.hessian is not None
    pairs = 0.0 if moves is None else pair_term(moves.params)
    if options.cov_type == "design" and problem.clusters is None and not _needs_sandwich(strata):
        information = solution.information(point.hessian)
        middle, errors = information + pairs, "inverse information"
        if strata.population is not None:
            cross = _intercept_cross(problem, information) if moments is None else moments.cross
            middle, errors = middle - _fixed_sizes_term(cross, strata), errors + ", given the sample's sizes"
        covariance = solution.sandwich(middle)
        if (covariance.diagonal() >= -1e-9 * solution.bread.diagonal()).all():
            return covariance, errors
    middle = meat(likelihood.scores(point), strata, problem.clusters)
    if moves is not None:
        middle = nearest_semidefinite(middle + pairs)
    return solution.robust_sandwich(middle), describe_meat(strata, problem.clusters)


def _needs_sandwich(strata: Strata) -> bool:
    """Whether the fixed sizes' term is too noisy: shares by cell leave little beside it, and thin cells inflate it."""
    if strata.n_cells == 1 or strata.population is None or strata.held_out_rate is not None:
        return False
    return strata.known == "shares" or thinness(strata) > THIN_TOTALS


def _intercept_cross(problem: Problem, information: np.ndarray) -> np.ndarray:
    """`CellMoments.cross` where a log rate is an intercept, so that the information already holds it."""
    assert isinstance(problem.link, LogitFamily)
    offsets = problem.link.offsets(np.eye(len(problem.strata.group)))
    return (np.array([problem.index.constants(offset) for offset in offsets.T]) @ information)[None]


def _fixed_sizes_term(cross: np.ndarray, strata: Strata) -> np.ndarray:
    """What the inverse information counts as noise, but the design held fixed."""
    by_stratum = (strata.membership @ cross).reshape(-1, cross.shape[2])
    return weighted_outer(by_stratum, strata.fixedness[: len(cross)].ravel()) + thinning_term(by_stratum, strata)
