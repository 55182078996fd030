"""Offsets in cells so small that a row's own outcome moves its rate, and the checks on cells and rates."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import skcbs
from skcbs._estimators.sample import read_sample
from skcbs._likelihoods.conditional import conditional_likelihood
from skcbs._likelihoods.leave_one_out import find_pairs
from skcbs._likelihoods.problem import Problem
from skcbs._models.index import LinearIndex
from skcbs._models.model import BINARY_LINKS
from skcbs._numerics.matrix import Matrix
from skcbs.exceptions import DesignError, DesignWarning


@pytest.mark.parametrize("link", BINARY_LINKS.values(), ids=list(BINARY_LINKS))
def test_scores_have_mean_zero_and_the_pair_term_is_their_covariance(link):
    """Over every outcome of a cell of 4 units, and every draw of its controls at the rule's rate."""
    x, params = np.array([-1.0, 0.2, 0.5, 1.5]), np.array([-0.8, 0.7])
    risk = link.proba((params[0] + params[1] * x)[None])
    cells, units, outcomes, chances, counts = [], [], [], [], {}
    for y, kept in product(map(np.array, product([0, 1], repeat=4)), map(np.array, product([False, True], repeat=4))):
        rate = np.where(y, 1.0, min(y.sum() / max(4 - y.sum(), 1), 1))
        chance = risk[y, range(4)].prod() * np.where(kept, rate, 1 - rate).prod()
        if chance and kept.any():
            counts |= {(len(chances), 0): 4 - y.sum(), (len(chances), 1): y.sum()}
            cells += [len(chances)] * kept.sum()
            units, outcomes = [*units, *x[kept]], [*outcomes, *y[kept]]
            chances.append(chance)
    X, chances = np.array(units)[:, None], np.array(chances)
    rule = skcbs.MatchedSample(counts, ratio=1, pos_label=1)
    rates = skcbs.SamplingRates(dict.fromkeys(counts, 1.0))
    grid = np.reshape(list(counts.values()), (-1, 2)).astype(float)
    strata = replace(read_sample(rates, X, outcomes, cells=cells).strata, held_out_rate=rule._held_out_rates(grid, 1))
    problem = Problem(LinearIndex(Matrix(X, len(X)), True), link, strata)
    likelihood = conditional_likelihood(problem)
    scores = likelihood.scores(likelihood.evaluate(params, True))
    totals, rows = scores.sums(np.array(cells), len(chances)), scores.rows()

    assert_allclose(chances @ totals, 0, atol=1e-12)
    between_rows = (totals.T * chances) @ totals - (rows.T * chances[cells]) @ rows
    pairs = find_pairs(replace(likelihood, weight=np.sqrt(chances)[cells]), params, problem)
    assert np.abs(between_rows).max() > 0.01
    assert_allclose(pairs.params, between_rows, atol=1e-12)


def thin_sample(sizes, seed=0):
    """300 cells of about 40 units, from which `sizes` maps each stratum's count to the rows drawn."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.standard_normal(12_000), "cell": rng.integers(300, size=12_000)})
    data = X.assign(y=(rng.random(len(X)) < special.expit(-1.5 + X["x"])).astype(int))
    strata = data.groupby(["cell", "y"])
    sample = data[strata.cumcount() < sizes(strata["x"].transform("size"), data)]
    return skcbs.PopulationCounts(strata.size(), cells="cell"), sample[["x", "cell"]], sample["y"]


@pytest.mark.parametrize("estimator", [skcbs.PriorCorrectedLogit, skcbs.CosslettLogit])
def test_one_size_for_all_small_cells_gets_leave_one_out_offsets_once_it_is_declared(estimator):
    design, X, y = thin_sample(lambda count, data: 3)
    with pytest.raises(DesignError, match="Give PopulationCounts the sizes="):
        estimator(design).fit(X, y)
    table = estimator(design.set_params(sizes=3)).fit(X, y).summary()
    assert "leave-one-out" in table.facts["Likelihood"]
    assert (np.abs(table.estimate - [-1.5, 1]) < 2 * table.std_error).all()


def test_proportional_sizes_keep_plain_offsets():
    design, X, y = thin_sample(lambda count, data: np.maximum((count * np.where(data["y"], 0.5, 0.1)).round(), 1))
    assert "conditional (offsets) in place of" in str(skcbs.CosslettLogit(design).fit(X, y).summary())


def test_sizes_that_follow_no_rule_are_refused_unless_the_check_is_off():
    design, X, y = thin_sample(lambda count, data: 1 + data["cell"] % 7)
    with pytest.raises(DesignError, match="check_cells=False"):
        skcbs.CosslettLogit(design).fit(X, y)
    model = skcbs.CosslettLogit(design, check_cells=False).fit(X, y)
    assert model.summary().facts["Likelihood"] == "Cosslett's profile"


def test_matched_sizes_given_as_counts_are_refused_until_the_rule_is_declared():
    design, X, y = thin_sample(lambda count, data: np.maximum(data.groupby("cell")["y"].transform("sum"), 1))
    with pytest.raises(DesignError, match="MatchedSample"):
        skcbs.PriorCorrectedLogit(design).fit(X, y)
    rule = skcbs.MatchedSample(design.counts, ratio=1, cells="cell", min_controls=1)
    table = skcbs.PriorCorrectedLogit(rule).fit(X, y).summary()
    assert (np.abs(table.estimate - [-1.5, 1]) < 2 * table.std_error).all()


def test_rates_made_from_a_predictor_warn_unless_it_is_a_feature():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((30_000, 2)), columns=["x", "hidden"])
    y = rng.random(len(X)) < special.expit(-4 + X["x"] + X["hidden"])
    X["rate"] = special.expit(-3 + X["x"] + X["hidden"])
    kept = y | (rng.random(len(X)) < X["rate"])
    model = skcbs.PriorCorrectedLogit(skcbs.SamplingRates({False: "rate", True: 1.0}))
    assert_allclose(model.fit(X[kept], y[kept]).params_, [-4, 1, 1], atol=0.15)
    with pytest.warns(DesignWarning, match="sampling rates predict the outcome"):
        model.fit(X[kept].drop(columns="hidden"), y[kept])
