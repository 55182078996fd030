"""Cosslett's (1981) likelihood with the distribution of x profiled out; for counts, Scott and Wild's (1997)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skcbs._designs.strata import Strata
from skcbs._likelihoods.cell_checks import THIN_MATCHED, THIN_TOTALS, thin_cells_caution, thinness
from skcbs._likelihoods.conditional import absorbs_rates, fit_conditional, offset_likelihood
from skcbs._likelihoods.leave_one_out import with_quota
from skcbs._likelihoods.meat import describe_meat, divide, meat, weighted_outer
from skcbs._likelihoods.multipliers import InnerProblem, Multipliers
from skcbs._likelihoods.problem import Fit, Options, Problem, Solution
from skcbs._likelihoods.scores import Scores
from skcbs._likelihoods.settled import is_settled
from skcbs._likelihoods.tilted import Tilt
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.matrix import spread_positions
from skcbs._numerics.newton import Optimum, Point, Stop, maximize, penalized
from skcbs.exceptions import DesignError

# Exact shares are fitted as counts, with this many units in the rarest stratum for each row of its cell. Unlike the
# limit itself, that is finite at every point, so the solver can start where no masses reproduce the shares.
_EXACT = 1e9
_TOWARDS_EXACT = (1.0, 1e2, 1e4, 1e6, _EXACT)
_SHARES_MET = 1e-4  # the relative gap between given and fitted shares that counts as none

# Far from its maximum the profile is not concave, and a Newton step can leap to where every risk is 0 or 1. So a step
# may move the median row's index by this much at most.
_LONGEST_MOVE = 4.0
_PROBED_ROWS = 201


class Detail(NamedTuple):
    """Weighted residuals, (K, n); P_ig / D_i, (G, n); the multipliers; and minus their derivative, (T, G, P)."""

    residual: np.ndarray
    ratio: np.ndarray
    multipliers: Multipliers
    response: np.ndarray


class ProfileLikelihood:
    """The profile log likelihood. It keeps its best point's multipliers, to start the inner problem from."""

    def __init__(self, problem: Problem, inflation: float = _EXACT) -> None:
        self.problem = problem
        strata = problem.strata
        assert strata.population is not None
        population, drawn = strata.population[: strata.n_cells], strata.drawn[: strata.n_cells]
        if _is_exact(strata):
            population = population * (inflation * drawn.sum(axis=1) / population.min(axis=1))[:, None]
        elif strata.known == "shares":
            # A survey's likelihood is that of counts. One that is smaller than the sample is scaled up to hold it.
            population = strata.census[: strata.n_cells]
            population = population * np.maximum(divide(drawn, population).max(axis=1, keepdims=True), 1)
        cells = strata.rows.cells.codes.astype(np.intp) if strata.rows.cells and strata.n_cells > 1 else None
        self.inner = InnerProblem(cells, strata.rows.frequency, population, drawn)
        self.guess, self.best = self.inner.start(), -np.inf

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
        value += multipliers.objective
        if value > self.best:
            self.guess, self.best = multipliers.values, value
        return Point(value, gradient, (hessian + hessian.T) / 2, detail)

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

    def share_gap(self, point: Point) -> float:
        """The largest relative gap between given and fitted shares, where they are fitted as huge counts."""
        return float(np.abs(point.detail.multipliers.values / self.inner.cell_size).max())


def fit_cosslett(problem: Problem, options: Options) -> Fit:
    """The profile likelihood's maximum, by way of the conditional likelihood where that is the same or better."""
    reason = _why_conditional(problem)
    if reason is None:
        return _fit_profile(problem, options)
    fit = fit_conditional(problem, options)
    fit = replace(fit, method=reason.format(fit.method))
    if np.isnan(fit.shares).any():
        return fit
    likelihood = offset_likelihood(problem)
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
    thin = strata.n_cells > 1 and thinness(strata) > (THIN_TOTALS if strata.planned is None else THIN_MATCHED)
    # Offsets that rows moved by an unknown rule are more biased than the profile.
    if thin and not thin_cells_caution(with_quota(problem).strata):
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
    if _is_exact(strata) and not strata.population[: strata.n_cells].all():
        raise DesignError(
            "shares gives a class a share of exactly 0 in some cell, which the model cannot reproduce. Give the "
            "counts that the shares came from (PopulationCounts), or use PriorCorrectedLogit."
        )
    # The first fit's errors serve the check on cells under clusters, and give `Solution.unseen` under a ridge.
    with_errors = problem.clusters is not None or options.alpha > 0
    first = fit_conditional(problem, options._replace(cov_type=options.cov_type if with_errors else None))
    start = first.solution
    likelihood, optimum = _climb(problem, start, options)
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
            solution.information(optimum.point.hessian) + _survey_term(likelihood, optimum.point)
        )
    elif options.cov_type:
        covariance = solution.robust_sandwich(meat(likelihood.scores(optimum.point), strata, problem.clusters))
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


def _climb(problem: Problem, start: Solution, options: Options) -> tuple[ProfileLikelihood, Optimum]:
    """Maximise from the conditional fit. Exact shares that it cannot reproduce are approached as growing counts."""
    stop = Stop(options.tol, options.max_iter, problem.unit, trust_last_step=problem.index.n_rows > 10_000)
    n_rows = problem.index.n_rows
    probe = problem.index.take(spread_positions(n_rows, min(n_rows, _PROBED_ROWS)))
    data = probe.block(slice(0, probe.n_rows))

    def reach(step: np.ndarray) -> float:
        moves = np.nan_to_num(probe.values(data, step), neginf=0.0)
        return float(np.median(np.abs(moves).max(axis=0))) / _LONGEST_MOVE

    def climb(likelihood: ProfileLikelihood, params: np.ndarray, point: Point | None = None) -> Optimum:
        objective = penalized(likelihood.evaluate, start.whole_penalty)

        def settled(params: np.ndarray, step: np.ndarray, point: Point) -> bool:
            return is_settled(
                problem.index, step, point.detail.residual, lambda: objective(params + step, True).detail.residual
            )

        return maximize(objective, params, stop, free=~start.aliased, point=point, reach=reach, settled=settled)

    likelihood = ProfileLikelihood(problem)
    point = penalized(likelihood.evaluate, start.whole_penalty)(start.params, True)
    if not _is_exact(problem.strata) or likelihood.share_gap(point) < _SHARES_MET:
        return likelihood, climb(likelihood, start.params, point)
    params, gap = start.params, np.inf
    for inflation in _TOWARDS_EXACT:
        likelihood = ProfileLikelihood(problem, inflation)
        optimum = climb(likelihood, params)
        params, gap, last_gap = optimum.params, likelihood.share_gap(optimum.point), gap
        # A gap that can close at all shrinks as fast as the counts grow.
        if inflation > 1e3 and gap > max(last_gap / 2, _SHARES_MET):
            break
    if gap > _SHARES_MET:
        raise DesignError(
            "No coefficients let this model reproduce the exact shares in every cell from the sampled rows. Add "
            "features that tell the cells apart, give the counts that the shares came from (PopulationCounts), or "
            "use WESMLClassifier."
        )
    return likelihood, optimum


def _is_exact(strata: Strata) -> bool:
    return bool(np.isinf(strata.census).any())


def _survey_term(likelihood: ProfileLikelihood, point: Point) -> np.ndarray | float:
    """The noise of a survey that was fitted as if it were larger."""
    strata = likelihood.problem.strata
    unseen = (divide(1, strata.census[: strata.n_cells]) - divide(1, likelihood.inner.population)).ravel()
    if not (unseen > 0).any():
        return 0.0
    return weighted_outer(likelihood.scores(point).sums(strata.stratum, len(unseen)), unseen)
