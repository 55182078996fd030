"""Cosslett's (1981) likelihood with the distribution of x profiled out; for counts, Scott and Wild's (1997)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skcbs._likelihoods.cell_checks import thinness
from skcbs._likelihoods.conditional import absorbs_rates, fit_conditional
from skcbs._likelihoods.meat import describe_meat, divide, meat, weighted_outer
from skcbs._likelihoods.multipliers import InnerProblem, Multipliers
from skcbs._likelihoods.problem import Fit, Options, Problem
from skcbs._likelihoods.scores import Scores
from skcbs._likelihoods.tilted import Tilt, conditional_likelihood
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.newton import Point, Stop, maximize, penalized
from skcbs.exceptions import DesignError

# The thinness past which a nuisance parameter a cell costs more in bias than the cells' totals gain.
_THIN_MATCHED = 0.5
_THIN_TOTALS = 1.25

# Exact shares are fitted as counts, with this many units in the rarest stratum for each row of its cell. Unlike the
# limit itself, that is finite at every point, so the solver can start where no masses reproduce the shares.
_EXACT = 1e9
_TOWARDS_EXACT = (1.0, 1e2, 1e4, 1e6)
_SHARES_MET = 1e-4  # the relative gap between given and fitted shares that counts as none


class Detail(NamedTuple):
    """Weighted residuals, (K, n); P_ig / D_i, (G, n); the multipliers; and minus their derivative, (T, G, P)."""

    residual: np.ndarray
    ratio: np.ndarray
    multipliers: Multipliers
    response: np.ndarray


class ProfileLikelihood:
    """The profile log likelihood. It keeps the last multipliers, as the start of the next inner problem."""

    def __init__(self, problem: Problem, inflation: float = _EXACT) -> None:
        self.problem = problem
        strata = problem.strata
        assert strata.population is not None
        population, drawn = strata.population[: strata.n_cells], strata.drawn[: strata.n_cells]
        if strata.known == "shares":
            population = population * (inflation * drawn.sum(axis=1) / population.min(axis=1))[:, None]
        cells = strata.rows.cells.codes.astype(np.intp) if strata.rows.cells and strata.n_cells > 1 else None
        self.inner = InnerProblem(cells, strata.rows.frequency, population, drawn)
        self.guess = self.inner.start()

    def evaluate(self, params: np.ndarray, second: bool) -> Point:
        """Always with the Hessian, which costs little beside the inner problem."""
        index, link, strata, _ = self.problem
        inner, membership = self.inner, strata.membership
        n_cells, n_groups = inner.drawn.shape
        values, ratio = np.empty((index.height, index.n_rows)), np.empty((n_groups, index.n_rows))
        residual = np.empty_like(values)

        def predict(rows: slice) -> tuple:
            values[:, rows] = index.values(index.block(rows), params)
            ratio[:, rows] = membership @ link.proba(values[:, rows])
            return ()

        sum_blocks(predict, index.n_rows, index.width)
        multipliers = inner.minimize(ratio, self.guess)
        self.guess = multipliers.values

        def part(rows: slice) -> tuple:
            data, outcome = index.block(rows), strata.rows.outcome[rows]
            by_class = inner.by_row(multipliers.values, rows)[strata.group]
            tilt = Tilt.of(link, values[:, rows], by_class, True)
            log_p, score, information = tilt.observed(outcome, by_class, True)
            assert information is not None
            weight = 1.0 if inner.frequency is None else inner.frequency[rows]
            residual[:, rows] = score * weight
            ratio[:, rows] /= tilt.total
            cell = np.zeros(len(outcome), dtype=np.intp) if inner.cells is None else inner.cells[rows]
            slopes = np.tensordot(membership, (tilt.ratio * weight)[:, None] * tilt.centred, 1)
            cross = np.stack([index.pull_groups(data, slope, cell, n_cells) for slope in slopes], axis=1)
            value = np.sum(weight * (log_p + np.log(tilt.total)))
            return value, index.pull(data, residual[:, rows]), index.gram(data, information * weight), cross

        size = (n_cells * n_groups + index.size) * index.size
        value, gradient, hessian, cross = sum_blocks(part, index.n_rows, index.width * len(strata.group), size)
        response = multipliers.inverse @ cross
        hessian += np.dot(cross.reshape(-1, index.size).T, response.reshape(-1, index.size))
        detail = Detail(residual, ratio, multipliers, response)
        return Point(value + multipliers.objective, gradient, (hessian + hessian.T) / 2, detail)

    def scores(self, point: Point) -> Scores:
        """What each row adds to the gradient, directly and by moving its cell's multipliers and its stratum's total."""
        index, _, strata, _ = self.problem
        detail, inner = point.detail, self.inner
        mean_ratio = detail.multipliers.fitted_shares * divide(1, inner.drawn)
        rows = Scores(index, detail.residual).rows()
        own_group = strata.group.take(strata.rows.outcome)
        for g, mean in enumerate(inner.by_row(mean_ratio)):
            surprise = (detail.ratio[g] - (own_group == g) * mean) * (
                1.0 if inner.frequency is None else inner.frequency
            )
            rows -= surprise[:, None] * detail.response[0 if inner.cells is None else inner.cells, g]
        return Scores.from_rows(rows)

    def meets_shares(self, point: Point) -> bool:
        return bool(np.abs(point.detail.multipliers.values / self.inner.cell_size).max() < _SHARES_MET)


def fit_cosslett(problem: Problem, options: Options) -> Fit:
    """The profile likelihood's maximum, by way of the conditional likelihood where that is the same or better."""
    reason = _why_conditional(problem)
    if reason is None:
        return _fit_profile(problem, options)
    fit = fit_conditional(problem, options)
    fit = replace(fit, method=reason.format(fit.method))
    if np.isnan(fit.shares).any():
        return fit
    likelihood = conditional_likelihood(problem)
    if problem.strata.known == "nothing":
        likelihood = replace(likelihood, rates=(likelihood.shares / fit.shares)[:, None])
    inclusion = likelihood.inclusion(fit.solution.params)
    masses = np.divide(1.0 if likelihood.weight is None else likelihood.weight, inclusion, out=inclusion)
    masses /= masses.sum()
    return replace(fit, masses=masses)


def _why_conditional(problem: Problem) -> str | None:
    strata = problem.strata
    if strata.population is None or strata.drawn.shape[1] == 1:
        return "{}, which is Cosslett's where no totals by class are known"
    if absorbs_rates(problem) and strata.held_out_rate is None:
        return "Cosslett's profile, which equals the {} for a logit with intercepts and one cell"
    if strata.unreachable:
        return "{} in place of Cosslett's profile, since cells without cases were not sampled"
    if strata.n_cells > 1 and thinness(strata) > (_THIN_TOTALS if strata.planned is None else _THIN_MATCHED):
        return "{} in place of Cosslett's profile, since the cells are thin"
    return None


def _fit_profile(problem: Problem, options: Options) -> Fit:
    strata = problem.strata
    assert strata.population is not None
    if options.bias_correction:
        raise ValueError(
            f"bias_correction={options.bias_correction!r} is not derived for Cosslett's profile likelihood, which this "
            "design and model call for. Use PriorCorrectedLogit."
        )
    exact = strata.known == "shares"
    if exact and not strata.population[: strata.n_cells].all():
        raise DesignError(
            "shares gives a class a share of exactly 0 in some cell, which the model cannot reproduce. Give the "
            "counts that the shares came from (PopulationCounts), or use PriorCorrectedLogit."
        )
    first = fit_conditional(problem, options._replace(cov_type=options.cov_type if problem.clusters else None))
    start = first.solution
    stop = Stop(options.tol, options.max_iter, problem.unit, trust_last_step=problem.index.n_rows > 10_000)
    likelihood = ProfileLikelihood(problem)
    objective = penalized(likelihood.evaluate, start.whole_penalty)
    params = start.params
    point: Point | None = objective(params, True)
    assert point is not None
    if exact and not likelihood.meets_shares(point):
        for inflation in _TOWARDS_EXACT:
            nearer = penalized(ProfileLikelihood(problem, inflation).evaluate, start.whole_penalty)
            params, point = maximize(nearer, params, stop, free=~start.aliased).params, None
    optimum = maximize(objective, params, stop, free=~start.aliased, point=point)
    if exact and not likelihood.meets_shares(optimum.point):
        raise DesignError(
            "No coefficients let this model reproduce the exact shares in every cell from the sampled rows. Add "
            "features that tell the cells apart, give the counts that the shares came from (PopulationCounts), or "
            "use WESMLClassifier."
        )
    solution = replace(
        start,
        params=optimum.params,
        bread=optimum.inverse,
        n_iter=start.n_iter + optimum.n_iter,
        converged=optimum.converged,
    )
    covariance, errors = None, "inverse information of the profile"
    if options.cov_type == "design" and problem.clusters is None:
        assert optimum.point.hessian is not None
        covariance = solution.sandwich(
            solution.information(optimum.point.hessian) + _survey_term(problem, optimum.point.detail)
        )
    elif options.cov_type:
        covariance = solution.sandwich(meat(likelihood.scores(optimum.point), strata, problem.clusters))
        errors = describe_meat(strata, problem.clusters)
    # A row's ratios sum to 1 / D, its mass within its cell.
    masses = (
        optimum.point.detail.ratio.sum(axis=0)
        * likelihood.inner.by_row(strata.population[: strata.n_cells].sum(axis=1, keepdims=True))[0]
    )
    masses *= 1.0 if strata.rows.frequency is None else strata.rows.frequency
    return Fit(
        solution,
        covariance,
        ProfileLikelihood,
        "Cosslett's profile",
        errors,
        first.shares,
        masses=masses / masses.sum(),
        cautions=first.cautions,
    )


def _survey_term(problem: Problem, detail: Detail) -> np.ndarray | float:
    """The noise of shares that were estimated, and then used as if exact."""
    strata = problem.strata
    if strata.known != "shares":
        return 0.0
    sensitivity = detail.response * detail.multipliers.fitted_shares[:, :, None]
    return weighted_outer(sensitivity.reshape(-1, problem.index.size), 1 / strata.census[: strata.n_cells].ravel())
