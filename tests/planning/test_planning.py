"""Projected standard errors, allocations and the choice of a ratio."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

import skcbs
from skcbs import ChoiceBasedSampler, PriorCorrectedLogit, WESMLClassifier
from skcbs.exceptions import DesignError
from skcbs.planning import allocate, ratio_curve, smallest_adequate_ratio


def draw_population(rng, size=150_000):
    site = rng.integers(3, size=size)
    X = pd.DataFrame({"x": rng.normal(0.7 * site, 1), "z": rng.normal(1000, 5, size), "site": site})
    return X, (rng.random(size) < special.expit(-5 + 0.6 * X.x - 0.05 * (X.z - 1000))).astype(int)


@pytest.fixture(scope="module")
def population():
    return draw_population(np.random.default_rng(0))


def test_a_two_by_two_table_follows_woolf(estimator):
    X, y = [[1], [0], [1], [0]], [1, 1, 0, 0]
    frequency = [30, 20, 10, 40]
    pilot = estimator(skcbs.PopulationCounts({0: 50_000, 1: 50})).fit(X, y, frequency)
    curve = ratio_curve(pilot, X, y, [4, 1, 10], sample_weight=frequency)
    woolf = np.sqrt(1 / 30 + 1 / 20 + (1 / 10 + 1 / 40) / np.array([1, 4, 10, 1000]))
    np.testing.assert_allclose([*curve.std_error[:, 1], curve.full_std_error[1]], woolf, rtol=1e-5)
    assert curve.smallest_ratio == 10
    assert curve.to_frame().query("ratio == 4 and term == 'x0'").std_error.item() == curve.std_error[1, 1]
    assert "at most 10%: 10" in repr(curve)
    assert ratio_curve(pilot, X, y, [1], sample_weight=frequency).smallest_ratio is None


@pytest.mark.parametrize("kind", [WESMLClassifier, PriorCorrectedLogit])
@pytest.mark.parametrize(
    ("drawing", "arguments"),
    [({}, {}), ({"cells": "site"}, {}), ({"scheme": "bernoulli"}, {"model": "probit"}), ({}, {"alpha": 300})],
)
def test_the_curve_foretells_the_errors_of_other_draws(population, kind, drawing, arguments):
    X, y = population[0].drop(columns=[] if "cells" in drawing else "site"), population[1]
    fits = [kind(ChoiceBasedSampler(r, random_state=0, **drawing), **arguments).fit(X, y) for r in (2, 5, 20)]
    found = [fit.summary().std_error for fit in fits]
    np.testing.assert_allclose(ratio_curve(fits[0], X, y, [2, 5, 20]).std_error, found, rtol=0.08)


@pytest.mark.parametrize("kind", [WESMLClassifier, PriorCorrectedLogit])
def test_three_classes_known_by_their_shares(case_control, kind):
    X, y = case_control(18_000, n_classes=3)
    design = skcbs.PopulationShares({0: 0.9, 1: 0.095, 2: 0.005})
    rank = pd.Series(y).groupby(y).cumcount().to_numpy()
    small, large = rank < 1000, rank < np.where(y == 2, 1000, 5000)
    curve = ratio_curve(kind(design).fit(X[small], y[small]), X[small], y[small], [5])
    slopes = [not term.endswith("intercept") for term in curve.terms]
    found = kind(design).fit(X[large], y[large]).summary().std_error
    np.testing.assert_allclose(curve.std_error[0, slopes], found[slopes], rtol=0.08)


@pytest.mark.parametrize("kind", [WESMLClassifier, PriorCorrectedLogit])
def test_discrete_choice_with_unavailable_alternatives(kind):
    rng = np.random.default_rng(0)
    cost, open_b = rng.normal(size=(60_000, 3)), rng.random(60_000) < 0.7
    utility = [0, -1, -4] - 0.5 * cost + rng.gumbel(size=cost.shape)
    utility[~open_b, 1] = -np.inf
    X = pd.DataFrame(cost, columns=["cost_a", "cost_b", "cost_c"]).assign(open_b=open_b)
    y = np.array(list("abc"))[utility.argmax(axis=1)]
    model = skcbs.DiscreteChoice({"cost": "cost_{}"}, available={"b": "open_b"})
    pilot, later = (kind(ChoiceBasedSampler(ratio, random_state=0), model=model).fit(X, y) for ratio in (1, 4))
    np.testing.assert_allclose(ratio_curve(pilot, X, y, [4]).std_error[0], later.summary().std_error, rtol=0.08)


def test_sparse_features_give_the_same_plan(case_control):
    X, y = case_control()
    pilot = WESMLClassifier(skcbs.PopulationShares(0.01))
    dense, thin = (ratio_curve(pilot.fit(held, y), held, y) for held in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(thin.std_error, dense.std_error, rtol=1e-5)


def test_a_pipeline_is_a_pilot_and_unplannable_pilots_are_refused(population):
    X, y = population
    pipe = skcbs.make_pipeline(ChoiceBasedSampler(2), StandardScaler(), PriorCorrectedLogit()).fit(X, y)
    assert ratio_curve(pipe, X, y).terms.tolist() == ["intercept", "x", "z", "site"]
    with pytest.raises(ValueError, match="ratios must be a finite number above 0"):
        ratio_curve(pipe, X, y, [0, 1])
    with pytest.raises(DesignError, match="clusters"):
        ratio_curve(WESMLClassifier(ChoiceBasedSampler(), cluster="site").fit(X, y), X, y)
    with pytest.raises(DesignError, match="Plan with PriorCorrectedLogit"):
        ratio_curve(skcbs.CosslettLogit(ChoiceBasedSampler(cells="site", random_state=0)).fit(X, y), X, y)


def test_an_allocation_is_neymans_and_can_be_drawn(population):
    X, y = population
    pilot = WESMLClassifier(ChoiceBasedSampler(3, cells="site", random_state=0)).fit(X, y)
    sizes = allocate(pilot, X, y, 3000, terms="x")
    rows = np.c_[np.ones(len(X)), X.x, X.z - 1000]
    risk = special.expit(rows @ [-5, 0.6, -0.05])
    influence = (y - risk) * (rows @ np.linalg.inv(rows.T * risk * (1 - risk) @ rows)[1])
    need = influence.groupby([X.site, y]).agg(lambda part: len(part) * part.std())
    np.testing.assert_allclose([sizes[key] for key in need.index], 3000 * need / need.sum(), rtol=0.12)
    assert len(ChoiceBasedSampler(sizes=sizes, cells="site").fit_resample(X, y)[1]) == 3000


def test_an_allocation_keeps_to_its_limits(population):
    X, y = population
    pilot = WESMLClassifier(ChoiceBasedSampler(3, cells="site", random_state=0)).fit(X, y)
    counts = y.groupby([X.site, y]).size().to_dict()
    large = allocate(pilot, X, y, 40_000)
    assert sum(large.values()) == 40_000
    assert all(large[site, 1] == counts[site, 1] for site in range(3))
    assert allocate(pilot, X, y, len(y)) == counts
    assert set(allocate(pilot, X, y, 12).values()) == {2}
    with pytest.raises(ValueError, match="budget must be from 12"):
        allocate(pilot, X, y, 11)
    with pytest.raises(ValueError, match="terms has 'age'"):
        allocate(pilot, X, y, 100, terms="age")


def test_the_refit_rule_takes_the_best_candidate_at_the_smallest_adequate_ratio():
    results = {
        "params": [{"s__ratio": ratio, "alpha": alpha} for ratio in (20, 5, 1) for alpha in (0, 1)],
        "split0_test_d2": [0.21, np.nan, 0.203, 0.205, 0.18, 0.15],
        "split1_test_d2": [0.19, 0.19, 0.183, 0.185, 0.16, 0.13],
    }
    assert smallest_adequate_ratio(results, metric="d2") == 3
    assert smallest_adequate_ratio(results, metric="d2", tolerance=0.05) == 4
    with pytest.raises(ValueError, match="scores, 'd2'"):
        smallest_adequate_ratio(results)
    with pytest.raises(ValueError, match="must vary one sampler's ratio"):
        smallest_adequate_ratio(results | {"params": [{"alpha": 1}]})


def test_the_refit_rule_serves_a_search(population):
    model, grid = PriorCorrectedLogit(ChoiceBasedSampler(random_state=0)), {"design__ratio": [20, 0.01, 3]}
    search = GridSearchCV(model, grid, refit=partial(smallest_adequate_ratio, tolerance=1e-3), cv=3).fit(*population)
    assert search.best_estimator_.design.ratio == 3
