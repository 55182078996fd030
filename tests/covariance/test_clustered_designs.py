"""Clustered errors under counts and shares, against sums over every pair of units.

Rows with frequencies are repeated for those sums, which know nothing of frequencies.
"""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from skcbs import Dyadic, PopulationCounts, PopulationShares, WESMLClassifier

N_ROWS = 160
N_GROUPS = 50
COUNTS = {(0, 0): 600, (0, 1): 130, (1, 0): 900, (1, 1): 170}
CLUSTERS = {"one way": "a", "two ways": ["a", "b"], "dyadic": Dyadic("a", "b")}


def draw(with_frequencies):
    """The rows, and the units that they stand for. Some pairs repeat, some are reversed, and one has one member."""
    rng = np.random.default_rng(5)
    y, cell = rng.integers(2, size=(2, N_ROWS))
    a, b = rng.integers(N_GROUPS, size=(2, N_ROWS))
    a[:4], b[:4] = [0, 0, 1, 2], [1, 1, 0, 2]
    y[:4], cell[:4] = 0, 0
    frequency = rng.integers(1, 4, N_ROWS) if with_frequencies else 1
    rows = pd.DataFrame({"x": rng.normal(y), "cell": cell, "a": a, "b": b, "y": y, "frequency": frequency})
    return rows, rows.loc[rows.index.repeat(rows.frequency)].reset_index(drop=True)


def fit(design, kind, rows):
    columns = ["x", "cell", "a"] if kind == "one way" else ["x", "cell", "a", "b"]
    frequency = rows.frequency if rows.frequency.max() > 1 else None
    model = WESMLClassifier(design, cluster=CLUSTERS[kind], alpha=0.0, tol=1e-10)
    return model.fit(rows[columns], rows.y, sample_weight=frequency)


def by_unit(units, totals):
    """Each unit's stratum, that stratum's size in the sample, and its total in the population."""
    keys = list(zip(units.cell, units.y, strict=True))
    stratum = (2 * units.cell + units.y).to_numpy()
    return stratum, np.bincount(stratum)[stratum], np.array([totals[key] for key in keys])


def scores_and_bread(units, weights, params):
    features = np.column_stack([np.ones(len(units)), units.x])
    risk = expit(features @ params)
    information = features.T * (weights * risk * (1 - risk)) @ features
    return features * (weights * (units.y.to_numpy() - risk))[:, None], np.linalg.inv(information)


def are_equal(values):
    return np.equal.outer(np.asarray(values), np.asarray(values))


def cluster_factors(units, kind):
    """At [i, j], what multiplies u_i u_j' in a plain clustered meat. It is 0 for units that share no cluster."""

    def one_way(labels):
        n_clusters = len(set(labels))
        return are_equal(labels) * n_clusters / (n_clusters - 1)

    if kind == "one way":
        return one_way(units.a)
    if kind == "two ways":
        return one_way(units.a) + one_way(units.b) - one_way(units.a * N_GROUPS + units.b)
    members = [{a, b} for a, b in zip(units.a, units.b, strict=True)]
    n_members = len(set().union(*members))
    return np.array([[bool(one & other) for other in members] for one in members]) * n_members / (n_members - 1)


def competition(stratum, n, N, share_a_cluster):
    """At [i, j], 1 − π_i π_j / π_ij for units of one stratum that share no cluster, and else 0."""
    chance_of_both = n * (n - 1) / (N * (N - 1))
    return (1 - (n / N) ** 2 / chance_of_both) * (are_equal(stratum) & ~share_a_cluster)


def test_the_sum_over_pairs_is_unbiased_over_every_draw_from_a_cohort():
    """Its mean is the cohort's own clustered meat, plus the variance of the weighted total from draw to draw."""
    scores = np.random.default_rng(0).normal(size=(9, 2))
    stratum = np.repeat([0, 1], [5, 4])
    n, N = np.array([3, 2])[stratum], np.array([5, 4])[stratum]
    share_a_cluster = are_equal([0, 0, 1, 2, 2, 0, 1, 1, 3])
    factors = share_a_cluster + competition(stratum, n, N, share_a_cluster)
    totals, meats = [], []
    for first, second in product(combinations(range(5), 3), combinations(range(5, 9), 2)):
        weighted = scores * (np.isin(np.arange(9), first + second) * N / n)[:, None]
        totals.append(weighted.sum(axis=0))
        meats.append(weighted.T @ factors @ weighted)
    expected = scores.T @ share_a_cluster @ scores + np.cov(np.transpose(totals), ddof=0)
    assert_allclose(np.mean(meats, axis=0), expected, rtol=1e-12)


@pytest.mark.parametrize("with_frequencies", [False, True])
@pytest.mark.parametrize("kind", CLUSTERS)
def test_under_counts_units_that_share_no_cluster_compete_for_places(kind, with_frequencies, floored):
    rows, units = draw(with_frequencies)
    counts = COUNTS | {(1, 1): int(((units.cell == 1) & (units.y == 1)).sum())}  # one stratum is taken whole
    model = fit(PopulationCounts(counts, cells="cell"), kind, rows)
    stratum, n, N = by_unit(units, counts)
    scores, bread = scores_and_bread(units, N / n, model.params_)
    clustered = cluster_factors(units, kind)
    alone = np.eye(len(units), dtype=bool)
    meat = floored(
        scores.T @ clustered @ scores,
        -scores.T @ competition(stratum, n, N, clustered != 0) @ scores,
        scores.T @ (alone + competition(stratum, n, N, alone)) @ scores,
    )
    assert_allclose(model.covariance_, bread @ meat @ bread, rtol=1e-7)


@pytest.mark.parametrize("seed", range(20, 35))
def test_under_counts_few_clusters_never_make_the_intercept_seem_exact(seed):
    rng, y = np.random.default_rng(seed), np.repeat([0, 1], 200)
    X, cluster = rng.normal(0.3 * y)[:, None], rng.integers(30, size=len(y))
    model = WESMLClassifier(PopulationCounts({0: 17_600, 1: 2_400}))
    independent = model.fit(X, y).covariance_[0, 0]
    assert model.fit(X, y, cluster=cluster).covariance_[0, 0] > 0.6 * independent


@pytest.mark.parametrize("with_frequencies", [False, True])
@pytest.mark.parametrize("kind", CLUSTERS)
def test_a_survey_adds_the_delta_method_variance_of_its_shares(kind, with_frequencies):
    survey_size, step = 300, 1e-5
    rows, units = draw(with_frequencies)
    shares = np.array(list(COUNTS.values())) / sum(COUNTS.values())

    def fit_at(values, **survey):
        table = dict(zip(COUNTS, values / values.sum(), strict=True))
        return fit(PopulationShares(table, cells="cell", **survey), kind, rows)

    model = fit_at(shares, survey_size=survey_size)
    stratum, n, share = by_unit(units, dict(zip(COUNTS, shares, strict=True)))
    scores, bread = scores_and_bread(units, share / n, model.params_)
    centred = scores - (are_equal(stratum) / n) @ scores
    from_rows = bread @ centred.T @ cluster_factors(units, kind) @ centred @ bread

    slopes = np.array([fit_at(shares + d).params_ - fit_at(shares - d).params_ for d in step * np.eye(4)]) / (2 * step)
    multinomial = (np.diag(shares) - np.outer(shares, shares)) / survey_size
    assert_allclose(fit_at(shares).covariance_, from_rows, rtol=1e-7)
    assert_allclose(model.covariance_, from_rows + slopes.T @ multinomial @ slopes, rtol=1e-6)
