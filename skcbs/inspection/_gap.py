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

from skcbs._likelihoods.problem import Problem
from skcbs._numerics.linalg import invert, is_well_conditioned, roots
from skcbs._numerics.matrix import group_sums
from skcbs._numerics.weights import or_ones, weigh
from skcbs.inspection._outcomes import EveryOutcome, Influences
from skcbs.inspection._study import Study

_COINCIDE = 1e-7  # the variance of a gap, over that of the weighted estimate, that is only rounding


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


class _Breads(NamedTuple):
    """What turns each estimator's score into its part of D combinations of the d_i. Each has the shape (P, D)."""

    weighted: np.ndarray
    efficient: np.ndarray

    def times(self, matrix: np.ndarray) -> "_Breads":
        return _Breads(self.weighted @ matrix, self.efficient @ matrix)


class _Spread(NamedTuple):
    """How the influences spread, where V is the identity.

    Attributes
    ----------
    excess_variance : float
        What the statistic's variance exceeds 2 df by.
    seen : ndarray of shape (n_rows, df)
        Each row's influence in its own class, less its units' share of the gap. It has no rows without clusters.
    variances : ndarray of shape (n_rows,)
        What each row adds to the trace of V, likewise.
    """

    excess_variance: float
    seen: np.ndarray
    variances: np.ndarray


def measure_gap(weighted: Study, efficient: Study) -> Gap:
    """The gap's statistic and its size.

    The gap is that between one Newton step of each estimator from the efficient estimate. With both taken at one
    point, penalties and bias corrections drop out, and a gap that the model makes zero is zero in every row.
    """
    problem, solution = efficient.problem, efficient.predictor.solution
    free = ~(solution.aliased | solution.separated | weighted.predictor.solution.separated)
    if not free.any():
        raise ValueError("Every term is separated or aliased, so there are no estimates to compare.")

    # 1. Find the estimators' Hessians, averaged over the outcomes.
    outcomes = EveryOutcome(efficient)
    expected = outcomes.expected()
    weighted_bread = invert(expected.weighted_hessian, ~solution.aliased)[:, free]
    efficient_bread = invert(expected.efficient_hessian, ~solution.aliased)[:, free]

    # 2. Find g and V, in units in which the weighted estimate has the identity as its covariance.
    weighted_covariance = weighted_bread.T @ expected.weighted_squares @ weighted_bread
    scale = np.linalg.cholesky(invert(weighted_covariance))
    breads = _Breads(weighted_bread, efficient_bread).times(scale)
    gap, model_covariance = _gap_and_covariance(outcomes, breads)

    # 3. Keep the directions in which the estimators differ, and make V the identity there.
    variances, directions = np.linalg.eigh(model_covariance)
    differs = variances > _COINCIDE
    df = int(np.count_nonzero(differs))
    if df == 0:
        return Gap()
    directions, errors = directions[:, differs], np.sqrt(variances[differs])
    gap = gap @ (directions / errors)
    spread = _spread(outcomes, breads.times(directions / errors), gap)

    # 4. Allow for clusters.
    if problem.clusters is None:
        covariance, error_df = np.eye(df), np.inf
    else:
        covariance = _design_effect(spread.seen, efficient)
        error_df = max(_cluster_df(spread.variances, problem), df)  # F needs one per gap
    statistic = gap @ (invert(covariance) @ gap)

    # 5. Rows of large influence spread the statistic wider than a chi-squared, whose mean is df and variance 2 df.
    #    Shrink it towards that mean until it has that variance.
    shrink = np.sqrt(2 * df / (2 * df + spread.excess_variance))
    statistic = df + (statistic - df) * shrink

    # 6. Take the gap back to the parameters, and from them to the log odds. Let it move a row's log odds of class j
    #    against k by δ_jk. Under any link g'Hg = Σ_i w_i Σ_{j<k} p_ij p_ik δ_ijk², which gives a mean of δ².
    to_params = np.linalg.solve(scale.T, directions * errors)
    information = invert(weighted_bread[free])
    mean_square = to_params.T @ information @ to_params / expected.pair_weight
    size = np.sqrt(gap @ mean_square @ gap)
    root, _ = roots(covariance)
    size_error = np.sqrt(np.linalg.eigvalsh(root.T @ mean_square @ root)[-1])
    return Gap(float(statistic), df, error_df, float(size), float(size_error))


def _gap_and_covariance(outcomes: EveryOutcome, breads: _Breads) -> tuple[np.ndarray, np.ndarray]:
    """g, and V: the expected sum of squares, less what the design removes by fixing the strata's sizes."""
    strata, sample = outcomes.strata, outcomes.strata.rows
    cells, n_gaps = sample.cell_numbers(), breads.weighted.shape[1]

    def part(block: Influences) -> tuple:
        rows, by_class, chance = block
        units = weigh(chance, sample.frequency, rows)
        is_own = weigh(sample.outcome[rows] == np.arange(len(chance))[:, None], sample.frequency, rows)
        gap = np.matmul(by_class, is_own[:, :, None], dtype=float).sum(axis=0)[:, 0]
        by_cell = [group_sums(d.T, n, cells[rows], strata.n_cells) for d, n in zip(by_class, units, strict=True)]
        sizes, totals = (np.stack(of_classes, axis=1) for of_classes in zip(*by_cell, strict=True))
        scaled = np.multiply(by_class.swapaxes(0, 1), np.sqrt(units), order="C").reshape(n_gaps, -1)
        return gap, np.dot(scaled, scaled.T), sizes, totals

    result_size = (n_gaps + strata.n_cells * strata.n_classes) * n_gaps
    gap, squares, sizes, totals = outcomes.sum_influences(part, *breads, result_size)
    # Sizes as the model expects them keep the difference positive.
    variance = strata.variance().with_sizes(sizes @ strata.membership.T)
    return gap, squares - variance.fixed_size_term(strata.by_group(totals).reshape(-1, n_gaps))


def _spread(outcomes: EveryOutcome, breads: _Breads, gap: np.ndarray) -> _Spread:
    sample, n_rows = outcomes.strata.rows, outcomes.index.n_rows
    is_clustered = outcomes.study.problem.clusters is not None
    seen, variances = np.empty((n_rows * is_clustered, len(gap))), np.empty(n_rows * is_clustered)
    mean = gap / or_ones(sample.frequency, n_rows).sum()

    def part(block: Influences) -> tuple:
        rows, by_class, chance = block
        trace, cumulant = _cumulants(by_class, chance)
        if is_clustered:
            own = by_class[sample.outcome[rows], :, np.arange(chance.shape[1])]
            seen[rows] = weigh((own - mean).T, sample.frequency, rows).T
            variances[rows] = weigh(trace, sample.frequency, rows)
        return (weigh(cumulant, sample.frequency, rows).sum(),)

    (excess_variance,) = outcomes.sum_influences(part, *breads, len(gap) ** 2)
    return _Spread(max(float(excess_variance), 0.0), seen, variances)


def _cumulants(influence: np.ndarray, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a unit adds to the statistic's mean, tr C, and to its variance beyond 2 df, E|d|⁴ − (tr C)² − 2 tr C².

    The units' d are independent, each of mean zero and covariance C, so their fourth cumulants add. If outcome j has
    the chance p_j and the influence d_j,

        tr C = Σ_j p_j |d_j|²        tr C² = Σ_jk p_j p_k (d_j'd_k)²
    """
    products = np.einsum("jdm,kdm->jkm", influence, influence)
    squares = np.einsum("jjm->jm", products)
    fourth_moment = (chance * squares**2).sum(axis=0)
    trace = (chance * squares).sum(axis=0)
    trace_of_square = np.einsum("jm,km,jkm->m", chance, chance, products**2)
    return trace, fourth_moment - trace**2 - 2 * trace_of_square


def _cluster_df(by_row: np.ndarray, problem: Problem) -> float:
    """The degrees of freedom of the clustered covariance, in the way of clustering that has fewest.

    G clusters that add v_g to the gap's variance are worth G* = (Σ v_g)² / Σ v_g² equal ones (Satterthwaite 1946).
    With unequal clusters, a test on G − 1 rejects up to three times too often, and one on G* − 1 almost never. Their
    geometric mean is this library's own rule; the table "clusters" of benchmarks/coverage_effects.py measures it.
    """
    assert problem.clusters is not None
    counts = []
    for way in problem.clusters.ways:
        variances = np.bincount(way.codes, by_row)
        effective = variances.sum() ** 2 / np.square(variances).sum()
        counts.append(np.sqrt(len(way.levels) * effective))
    return round(min(counts)) - 1


def _design_effect(seen: np.ndarray, study: Study) -> np.ndarray:
    """The factor, (df, df), by which clustering multiplies the covariance of the influences that were seen.

    It is A^(−1/2) C A^(−1/2), for the meat C with clusters and A without: the generalised design effect of Rao and
    Scott (1981), in symmetric form. The influences must be centred. Otherwise the gap would count in its own
    variance, and the statistic could never much exceed the number of clusters.
    """
    alone = replace(study, problem=study.problem._replace(clusters=None)).meat(seen)
    clustered = study.meat(seen)
    assert study.problem.clusters is not None
    has_enough = min(study.problem.clusters.counts) > len(alone)
    if not (has_enough and is_well_conditioned(clustered) and is_well_conditioned(alone)):
        raise ValueError(f"There are too few clusters to test {len(alone)} gaps at once. Test a smaller model.")
    values, vectors = np.linalg.eigh(alone)
    inverse_root = vectors / np.sqrt(values) @ vectors.T
    return inverse_root @ clustered @ inverse_root
