"""The gap between a weighted and an efficient fit, against its covariance were the model right (Hausman 1978).

With B an estimator's bread and u_i a row's score under it, row i's influence on the gap is

    d_i = B_weighted u_i,weighted − B_efficient u_i,efficient.

The gap is g = Σ d_i, and the statistic g' V⁻ g, where V is the covariance of g. Its degrees of freedom are V's rank.

Each row's influence on the gap is found for every class that the row might have had, and averaged under the model.
The influences that were seen would not do: the rows of most influence are rare, so a sample that lacks them has both
a large gap and a small variance, and a test of nominal size 5% can reject half the time.

A gap that is within chance may still be large, so its size is bounded too. That size is the root mean square of the
difference that the gap makes to the population's log odds.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from skcbs._estimation.solution import Solution
from skcbs._fitting.fit import Fit
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.scores import Scores
from skcbs._likelihoods.weighted import weighted_likelihood
from skcbs._numerics.linalg import invert, is_well_conditioned, roots
from skcbs._numerics.weights import or_ones, unweigh, weigh
from skcbs.inspection._projection import project
from skcbs.inspection._study import Study

_COINCIDE = 1e-7  # the variance of a gap, over that of the weighted estimate, that is only rounding
_LEAST = 1e-30  # stands for a probability of 0, so that a row's influence can be divided by it


class Gap(NamedTuple):
    """How far apart two fits are.

    Attributes
    ----------
    statistic : float
        Chi-squared if the model is right; under clusters, Hotelling's T².
    df : int
    error_df : float
        The degrees of freedom of the gap's covariance. Infinite without clusters.
    size : float
        The root mean square difference in the log odds.
    size_error : float
        The standard error of the gap, in those units, along the direction in which it is greatest.
    """

    statistic: float = 0.0
    df: int = 0
    error_df: float = np.inf
    size: float = 0.0
    size_error: float = 0.0

    def greatest_size(self, level: float) -> float:
        """An upper confidence limit for the size of the gap between what the two fits estimate.

        A vector is at least as long as its part along any direction. Along the true gap, that part is normal about
        the true size, with an error of at most `size_error`. So in large samples this limit holds at least as
        often as `level`.
        """
        return self.size + float(special.stdtrit(self.error_df, level)) * self.size_error


class _Step(NamedTuple):
    """An estimator's Newton step is the sum of its scores times its bread, which has a column per compared term."""

    scores: Scores
    bread: np.ndarray


def measure_gap(weighted: Study, efficient: Study) -> Gap:
    """The gap's statistic and its size.

    The gap is that between one Newton step of each estimator from the efficient estimate. With both taken at one
    point, penalties and bias corrections drop out, and a gap that the model makes zero is zero in every row.
    """
    problem, solution = efficient.problem, efficient.predictor.solution
    free = ~(solution.aliased | solution.separated | weighted.predictor.solution.separated)
    if not free.any():
        raise ValueError("Every term is separated or aliased, so there are no estimates to compare.")

    # 1. Give every row each outcome in turn.
    with np.errstate(all="ignore"):
        expanded, chance = _every_outcome(problem, solution.params)
        weighted_step = _newton_step(weighted.predictor.fit, expanded, solution, free)
        efficient_step = _newton_step(efficient.predictor.fit, expanded, solution, free)

    # 2. Find the d_i, in units in which the weighted estimate has the identity as its covariance.
    (squares,) = weighted_step.scores.moments(expanded.strata.rows.frequency)
    weighted_covariance = weighted_step.bread.T @ squares @ weighted_step.bread
    scale = np.linalg.cholesky(invert(weighted_covariance))
    influence = project(weighted_step.scores, weighted_step.bread @ scale)
    influence -= project(efficient_step.scores, efficient_step.bread @ scale)

    # 3. Keep the directions in which the estimators differ, and make V the identity there.
    variances, directions = np.linalg.eigh(_model_meat(influence, expanded))
    differs = variances > _COINCIDE
    df = int(np.count_nonzero(differs))
    if df == 0:
        return Gap()
    directions, errors = directions[:, differs], np.sqrt(variances[differs])
    influence = influence @ (directions / errors)

    # 4. Sum over the outcomes that were seen. The expanded scores hold their chance as a frequency, so take that out.
    influence /= chance[:, None]
    n_rows = problem.index.n_rows
    outcome = problem.strata.rows.outcome.astype(np.intp)
    seen = influence[outcome * n_rows + np.arange(n_rows)]  # the expanded rows run by class, and within it by row
    gap = seen.sum(axis=0)
    if problem.clusters is None:
        covariance, error_df = np.eye(df), np.inf
    else:
        covariance = _design_effect(seen, efficient)
        error_df = _cluster_df(influence, chance, problem)
    statistic = gap @ (invert(covariance) @ gap)

    # 5. Rows of large influence spread the statistic wider than a chi-squared, whose mean is df and variance 2 df.
    #    Shrink it towards that mean until it has that variance.
    shrink = np.sqrt(2 * df / (2 * df + _excess_variance(influence, chance, problem)))
    statistic = df + (statistic - df) * shrink

    # 6. Take the gap back to the parameters, and from them to the log odds.
    to_params = np.linalg.solve(scale.T, directions * errors)
    information = invert(weighted_step.bread[free])
    mean_square = to_params.T @ information @ to_params / _total_pair_weight(expanded, solution.params)
    size = np.sqrt(gap @ mean_square @ gap)
    root, _ = roots(covariance)
    size_error = np.sqrt(np.linalg.eigvalsh(root.T @ mean_square @ root)[-1])
    return Gap(float(statistic), df, error_df, float(size), float(size_error))


def _cluster_df(influence: np.ndarray, chance: np.ndarray, problem: Problem) -> float:
    """The degrees of freedom of the clustered covariance, in the way of clustering that has fewest.

    G clusters that add v_g to the gap's variance are worth G* = (Σ v_g)² / Σ v_g² equal ones (Satterthwaite 1946).
    With unequal clusters, a test on G − 1 rejects up to three times too often, and one on G* − 1 almost never. Their
    geometric mean is this library's own rule; the table "clusters" of benchmarks/coverage_effects.py measures it.
    """
    assert problem.clusters is not None
    by_outcome = chance * np.square(influence).sum(axis=1)
    by_row = unweigh(by_outcome.reshape(-1, problem.index.n_rows).sum(axis=0), problem.strata.rows.frequency)
    counts = []
    for way in problem.clusters.ways:
        variances = np.bincount(way.codes, by_row)
        effective = variances.sum() ** 2 / np.square(variances).sum()
        counts.append(np.sqrt(len(way.levels) * effective))
    return max(round(min(counts)) - 1, influence.shape[1])  # F needs one per gap


def _total_pair_weight(expanded: Problem, params: np.ndarray) -> float:
    """Σ_i w_i Σ_{j<k} p_ij p_ik, on the scale of the weighted likelihood. With two classes it is Σ w p (1 − p).

    Let a small change g in the parameters move a row's log odds of class j against k by δ_jk. Under any link, the
    information H has g'Hg = Σ_i w_i Σ_{j<k} p_ij p_ik δ_ijk². So g'Hg over this total is a mean of δ².
    """
    index, rows = expanded.index, np.arange(expanded.index.n_rows)
    proba = expanded.link.proba(index.matvec(index.block(slice(0, index.n_rows)), params))
    # The expanded row of class j weighs w_i p_ij, and Σ_j p_j (1 − p_j) counts each pair twice.
    weights = or_ones(weighted_likelihood(expanded).weight, index.n_rows)
    return float(weights @ (1 - proba[expanded.strata.rows.outcome, rows])) / 2


def _excess_variance(influence: np.ndarray, chance: np.ndarray, problem: Problem) -> float:
    """What the statistic's variance exceeds 2 df by: Σ (E|d|⁴ − (tr C)² − 2 tr C²) over units, with E over outcomes.

    The units' d are independent, each of mean zero and covariance C, so their fourth cumulants add. If outcome j has
    the chance p_j and the influence d_j,

        tr C = Σ_j p_j |d_j|²        tr C² = Σ_jk p_j p_k (d_j'd_k)²
    """
    frequency = problem.strata.rows.frequency
    chance = chance.reshape(-1, problem.index.n_rows)
    by_outcome = influence.reshape(*chance.shape, -1)
    products = np.einsum("jmd,kmd->jkm", by_outcome, by_outcome)
    products = unweigh(unweigh(products, frequency), frequency)  # a row's influence is that of all its units
    squares = np.einsum("jjm->jm", products)
    fourth_moment = (chance * squares**2).sum(axis=0)
    trace = (chance * squares).sum(axis=0)
    trace_of_square = np.einsum("jm,km,jkm->m", chance, chance, products**2)
    cumulant = fourth_moment - trace**2 - 2 * trace_of_square
    return max(float(weigh(cumulant, frequency).sum()), 0.0)


def _every_outcome(problem: Problem, params: np.ndarray) -> tuple[Problem, np.ndarray]:
    """The rows once for each class, with frequencies split by the chance of that class given that they were drawn.

    By Bayes' rule that chance is r_j P(j | x) / Σ_k r_k P(k | x), for sampling rates r. It is returned too.
    """
    index, link, strata = problem.index, problem.link, problem.strata
    values = index.matvec(index.block(slice(0, index.n_rows)), params)
    chance = strata.class_rates().of() * link.proba(values)
    chance = np.maximum(chance / chance.sum(axis=0), _LEAST)
    source = np.tile(np.arange(index.n_rows), strata.n_classes)
    return Problem(index.take(source), link, strata.with_every_outcome(chance)), chance.ravel()


def _newton_step(fit: Fit, problem: Problem, at: Solution, free: np.ndarray) -> _Step:
    """The step that this fit's likelihood takes from `at`, in the `free` terms."""
    likelihood = fit.likelihood(problem)
    point = likelihood.evaluate(at.params, True)
    assert point.hessian is not None
    return _Step(likelihood.scores(point), invert(point.hessian, ~at.aliased)[:, free])


def _model_meat(influence: np.ndarray, expanded: Problem) -> np.ndarray:
    """V: the expected sum of squares, less what the design removes by fixing the strata's sizes."""
    strata, scores = expanded.strata, Scores.from_rows(influence)
    outer = scores.moments(strata.rows.frequency)[0]
    totals = scores.sums(strata.stratum, strata.drawn.size)
    # Sizes as the model expects them keep the difference positive.
    expected_sizes = np.bincount(strata.stratum, strata.rows.frequency, strata.drawn.size)
    return outer - strata.variance().with_sizes(expected_sizes).fixed_size_term(totals)


def _design_effect(seen: np.ndarray, study: Study) -> np.ndarray:
    """The factor, (df, df), by which clustering multiplies the covariance of the influences that were seen.

    It is A^(−1/2) C A^(−1/2), for the meat C with clusters and A without: the generalised design effect of Rao and
    Scott (1981), in symmetric form. The influences are centred first. Otherwise the gap would count in its own
    variance, and the statistic could never much exceed the number of clusters.
    """
    units = or_ones(study.problem.strata.rows.frequency, len(seen))
    seen = seen - np.outer(units / units.sum(), seen.sum(axis=0))
    alone = replace(study, problem=study.problem._replace(clusters=None)).meat(seen)
    clustered = study.meat(seen)
    assert study.problem.clusters is not None
    has_enough = min(study.problem.clusters.counts) > len(alone)
    if not (has_enough and is_well_conditioned(clustered) and is_well_conditioned(alone)):
        raise ValueError(f"There are too few clusters to test {len(alone)} gaps at once. Test a smaller model.")
    values, vectors = np.linalg.eigh(alone)
    inverse_root = vectors / np.sqrt(values) @ vectors.T
    return inverse_root @ clustered @ inverse_root
