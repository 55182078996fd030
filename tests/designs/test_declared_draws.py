"""A design says which rows it describes. Parts of a sample get the population's answer, or a refusal that helps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import average_precision_score

import skcbs
from skcbs.exceptions import DesignError
from skcbs.metrics import population_scorer, population_weights

ESTIMATORS = [skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit, skcbs.CosslettLogit]


@pytest.fixture(scope="module")
def year():
    """A population whose summer has a third of the usual risk, and a sampler that has drawn from the whole year."""
    rng, size = np.random.default_rng(1), 200_000
    X = pd.DataFrame({"x": rng.normal(size=size)})
    is_summer = pd.Series(rng.random(size) < 0.3)
    y = rng.logistic(size=size) < -4 + X.x - 1.1 * is_summer
    sampler = skcbs.ChoiceBasedSampler(3, random_state=0)
    sample, labels = sampler.fit_resample(X, y)
    return X, y, is_summer, sample, labels, sampler


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_season_is_refused_under_the_draws_counts_and_right_under_its_rates(year, estimator):
    X, y, is_summer, sample, labels, sampler = year
    part = is_summer[sample.index]
    with pytest.raises(DesignError, match="rates_"):
        estimator(sampler.design_).fit(sample[part], labels[part])
    model = estimator(sampler.rates_).fit(sample[part], labels[part])
    assert model.predict_proba(X[is_summer])[:, 1].mean() == pytest.approx(y[is_summer].mean(), rel=0.08)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_lost_controls_are_refused_under_the_draws_sizes_and_right_under_the_counts(year, estimator):
    X, y, _, sample, labels, sampler = year
    responds = labels | (np.arange(len(labels)) % 2 == 0)
    with pytest.raises(DesignError, match="PopulationCounts without sizes"):
        estimator(sampler.design_).fit(sample[responds], labels[responds])
    model = estimator(skcbs.PopulationCounts(sampler.design_.counts)).fit(sample[responds], labels[responds])
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)


def test_random_folds_and_resamples_are_never_refused(year):
    *_, sample, labels, sampler = year
    rng, expected = np.random.default_rng(0), population_weights(sampler.rates_, sample, labels)
    for size, with_replacement in [(50, False), (2000, False), (len(labels) - 1, False), (len(labels), True)] * 50:
        rows = rng.choice(len(labels), size, replace=with_replacement)
        weights = population_weights(sampler.design_, None, labels.to_numpy()[rows])
        assert_allclose(weights / weights.sum(), expected[rows] / expected[rows].sum())


def test_a_season_is_scored_at_the_declared_rates_whatever_the_model_was_fitted_to(year):
    *_, is_summer, sample, labels, sampler = year
    part = is_summer[sample.index]
    model = skcbs.PriorCorrectedLogit(sampler.rates_).fit(sample[~part], labels[~part])
    weights = np.where(labels[part], 1, sampler.design_.counts[False] / (~labels).sum())
    expected = average_precision_score(labels[part], model.decision_function(sample[part]), sample_weight=weights)
    scorer = population_scorer("average_precision", sampler.rates_)
    assert scorer(model, sample[part], labels[part]) == pytest.approx(expected)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_one_lost_row_of_a_quota_does_not_change_the_estimator(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=16_000), "clinic": rng.integers(400, size=16_000)})
    y = pd.Series(rng.logistic(size=len(X)) < X.x - 1.5, name="y")
    strata = X.groupby(["clinic", y])
    kept = strata.cumcount() < 3
    design = skcbs.PopulationCounts(strata.size(), cells="clinic", sizes=3)
    whole, less = (estimator(design).fit(X[kept][start:], y[kept][start:]).summary() for start in (0, 1))
    assert whole.facts["Likelihood"] == less.facts["Likelihood"]
    assert (np.abs(whole.estimate - less.estimate) < 0.1 * whole.std_error).all()


def test_designs_are_values(year):
    *_, sampler = year
    assert clone(sampler.design_) == sampler.design_ != sampler.rates_
    assert skcbs.PopulationCounts(pd.Series({0: 90, 1: 10})) == skcbs.PopulationCounts({1: 10, 0: 90})
    assert skcbs.PopulationCounts({0: 90, 1: 10}) != skcbs.PopulationCounts({0: 90, 1: 10}, sizes=5)
