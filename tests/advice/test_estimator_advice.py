"""Doing what a message about an estimator, its model or its pipeline says gives the population's answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import pipeline
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import skcbs
from skcbs import (
    ChoiceBasedSampler,
    CorrectedClassifier,
    CosslettLogit,
    DiscreteChoice,
    ParametricLogit,
    PopulationShares,
    PriorCorrectedLogit,
    RandomSample,
    WESMLClassifier,
    make_pipeline,
)
from skcbs.exceptions import DesignError, DesignWarning, IdentificationError


def sampler():
    return ChoiceBasedSampler(5, random_state=0)


class OtherResampler(BaseEstimator):
    def fit_resample(self, X, y):
        return X, y


PIPELINES = {
    r"use skcbs\.make_pipeline": pipeline.make_pipeline(sampler(), StandardScaler(), WESMLClassifier(RandomSample())),
    "must be the first step": make_pipeline(StandardScaler(), sampler(), WESMLClassifier()),
    "Use ChoiceBasedSampler": make_pipeline(OtherResampler(), StandardScaler(), WESMLClassifier()),
    "with no design=": make_pipeline(sampler(), StandardScaler(), WESMLClassifier(PopulationShares(0.04))),
    "around the whole": make_pipeline(sampler(), pipeline.make_pipeline(StandardScaler(), WESMLClassifier())),
    "Make the last step CorrectedClassifier": make_pipeline(sampler(), StandardScaler(), LogisticRegression()),
}


@pytest.mark.parametrize("message", PIPELINES)
def test_a_pipeline_that_would_lose_the_design_names_the_form_to_use(population, message):
    with pytest.raises(ValueError, match=message):
        PIPELINES[message].fit(population.features, population.y)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(sampler(), StandardScaler(), WESMLClassifier()),
        make_pipeline(sampler(), StandardScaler(), CorrectedClassifier(LogisticRegression())),
        pipeline.make_pipeline(StandardScaler(), WESMLClassifier(sampler())),
        GridSearchCV(make_pipeline(sampler(), WESMLClassifier()), {"wesmlclassifier__alpha": [1e4, 0]}, cv=2),
    ],
    ids=["sampler first", "corrected last step", "sampler as design", "search around the whole"],
)
def test_the_forms_that_those_messages_name_give_the_log_odds_of_the_population(population, model):
    X = population.features
    found = model.fit(X, population.y).decision_function(X)
    assert np.abs(found - population.params[0] - X @ population.params[1:]).mean() < 0.08


def test_a_corrected_estimator_is_used_on_its_own(sample):
    with pytest.raises(DesignError, match="use it without CorrectedClassifier"):
        CorrectedClassifier(WESMLClassifier(), sample.design).fit(sample.features, sample.y)
    assert_allclose(WESMLClassifier(sample.design).fit(sample.features, sample.y).params_, sample.params, atol=1e-6)


def test_a_model_with_no_probabilities_is_calibrated_first(sample, level):
    with pytest.raises(TypeError, match=r"Wrap CalibratedClassifierCV\(LinearSVC"):
        CorrectedClassifier(LinearSVC(), sample.design).fit(sample.features, sample.y)
    model = CorrectedClassifier(CalibratedClassifierCV(LinearSVC()), sample.design).fit(sample.features, sample.y)
    assert level(model) == pytest.approx(1, abs=0.05)


def test_a_wrapped_model_is_given_the_shares(population, sample, level):
    with pytest.raises(IdentificationError, match="Give PopulationShares"):
        CorrectedClassifier(LogisticRegression(), skcbs.UnknownShares()).fit(sample.features, sample.y)
    model = CorrectedClassifier(LogisticRegression(), PopulationShares(population.y.mean()))
    assert level(model.fit(sample.features, sample.y)) == pytest.approx(1, abs=0.05)


def test_rates_by_cell_are_weighted_or_offset(population, by_site, level):
    X, y, design = by_site.X, by_site.y, by_site.design
    frozen = FrozenEstimator(LogisticRegression().fit(by_site.features, y))
    for message, wrong in [
        (
            "Use method='auto'.*or PriorCorrectedLogit",
            CorrectedClassifier(LogisticRegression(), design, method="prior"),
        ),
        ("Pass the model unfrozen", CorrectedClassifier(frozen, design)),
        ("such as HistGradientBoostingClassifier", CorrectedClassifier(KNeighborsClassifier(), design)),
    ]:
        with pytest.raises(DesignError, match=message):
            wrong.fit(X, y)
    boosting = HistGradientBoostingClassifier(max_iter=10, learning_rate=0.3, max_depth=2)
    for mended in (
        CorrectedClassifier(LogisticRegression(), design, method="auto"),
        PriorCorrectedLogit(design),
        CorrectedClassifier(boosting, design),
    ):
        assert level(mended.fit(X, y), population.X) == pytest.approx(1, abs=0.06)


def test_a_frozen_model_gets_its_own_sample_and_design(population, level):
    drawing = sampler()
    X, y = drawing.fit_resample(population.features, population.y)
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    with pytest.raises(DesignError, match=r"such as sampler\.design_"):
        CorrectedClassifier(frozen, sampler()).fit(population.features, population.y)
    with pytest.raises(DesignError, match="Pass the sample that it was fitted to"):
        CorrectedClassifier(frozen, PopulationShares(0.04)).fit(population.features, population.y)
    assert level(CorrectedClassifier(frozen, drawing.design_).fit(X, y)) == pytest.approx(1, abs=0.05)


def test_a_model_that_memorised_its_rows_is_passed_unfrozen(sample, level):
    X, y, tree = sample.features, sample.y, DecisionTreeClassifier(random_state=0)
    with pytest.warns(DesignWarning, match="Pass it unfrozen"):
        CorrectedClassifier(FrozenEstimator(tree.fit(X, y)), sample.design).fit(X, y)
    assert level(CorrectedClassifier(tree, sample.design).fit(X, y)) == pytest.approx(1, abs=0.1)


def test_one_large_cluster_allows_a_plain_shift_of_a_small_model(sample, level):
    X, y, cluster = sample.features, sample.y, np.arange(len(sample.y)) % 50 == 0
    with pytest.raises(DesignError, match="use method='prior' with a model that does not overfit"):
        CorrectedClassifier(DecisionTreeClassifier(max_depth=3), sample.design).fit(X, y, cluster=cluster)
    model = CorrectedClassifier(DecisionTreeClassifier(max_depth=3), sample.design, method="prior")
    assert level(model.fit(X, y, cluster=cluster)) == pytest.approx(1, abs=0.1)


def test_a_class_too_small_to_recalibrate_takes_a_model_with_no_class_weights(population, sample):
    few = (sample.y == 0) | (sample.y.cumsum() <= 8)
    X, y, design = sample.features[few], sample.y[few], PopulationShares(population.y.mean())
    with pytest.raises(DesignError, match="use a model that does neither"):
        CorrectedClassifier(DecisionTreeClassifier(max_depth=2, class_weight="balanced"), design).fit(X, y)
    model = CorrectedClassifier(LogisticRegression(), design).fit(X, y)
    weights = y.map(population.y.value_counts() / y.value_counts())
    assert np.average(model.predict_proba(X)[:, 1], weights=weights) == pytest.approx(population.y.mean(), rel=1e-3)


def test_a_weighted_logit_of_a_very_rare_event_is_fitted_by_wesml(sample, logit):
    X, y, design = sample.features, sample.y, PopulationShares(1e-4)
    with pytest.raises(DesignError, match="Use WESMLClassifier"):
        CorrectedClassifier(LogisticRegression(), design, method="weights").fit(X, y)
    weights = np.where(y, 1e-4 / y.mean(), (1 - 1e-4) / (1 - y.mean()))
    assert_allclose(WESMLClassifier(design).fit(X, y).params_, logit(X, y, weights), atol=1e-5)


def test_a_model_with_too_many_parameters_is_wrapped(population, sample, level):
    def widened(rows):
        return sparse.hstack([rows.features.to_numpy(), sparse.csr_array((len(rows.y), 6000))], format="csr")

    with pytest.raises(ValueError, match="wrap a classifier that is made for this size"):
        WESMLClassifier(sample.design).fit(widened(sample), sample.y)
    model = CorrectedClassifier(LogisticRegression(), sample.design).fit(widened(sample), sample.y)
    assert level(model, widened(population)) == pytest.approx(1, abs=0.05)


def test_what_the_parametric_logit_refuses_is_fitted_by_cosslett(population, sample, by_site, logit):
    with pytest.raises(ValueError, match=r"jointly normal.*Use CosslettLogit"):
        ParametricLogit(sample.design).fit(sample.features, sample.y)
    fit = CosslettLogit(sample.design).fit(sample.features, sample.y)
    shift = np.log(sample.weights.max())
    assert_allclose(fit.params_, logit(sample.features, sample.y) - [shift, 0, 0], atol=1e-6)
    with pytest.raises(DesignError, match=r"has cells.*Use CosslettLogit"):
        ParametricLogit(by_site.design).fit(by_site.X, by_site.y)
    assert_allclose(CosslettLogit(by_site.design).fit(by_site.X, by_site.y).params_, population.params, atol=0.1)


def test_three_classes_are_fitted_by_a_multinomial_logit(case_control):
    X, y = case_control(n_classes=3)
    expected = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12).fit(X, y).predict_proba(X)
    for message, wrong, mended in [
        ("Use CosslettLogit", ParametricLogit(RandomSample()), CosslettLogit(RandomSample())),
        ("Use model='logit'", WESMLClassifier(RandomSample(), model="probit"), WESMLClassifier(RandomSample())),
    ]:
        with pytest.raises(ValueError, match=message):
            wrong.fit(X, y)
        assert_allclose(mended.fit(X, y).predict_proba(X), expected, atol=1e-6)


def test_the_other_label_of_an_asymmetric_link_is_refitted(sample):
    X, y = sample.X[["smoker"]], sample.y
    model = WESMLClassifier(RandomSample(), model="cloglog").fit(X, y)
    with pytest.raises(ValueError, match="refit with pos_label=0"):
        model.summary(pos_label=0)
    expected = np.log(-np.log(y.groupby(X.smoker).mean()))
    assert_allclose(model.set_params(pos_label=0).fit(X, y).params_.cumsum(), expected, atol=1e-6)


@pytest.fixture(scope="module")
def trips():
    """Two modes, so that the conditional logit is a binary logit on the gaps between their attributes."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.gamma(4, size=(1000, 4)), columns=["time_bus", "time_car", "toll_car", "time_budget"])
    y = np.where(rng.logistic(size=len(X)) < 2 + X.time_bus - X.time_car - 0.5 * X.toll_car, "car", "bus")
    return X, y


def choose(X, y, attributes, **arguments):
    return WESMLClassifier(RandomSample(), model=DiscreteChoice(attributes, **arguments)).fit(X, y).params_


def test_the_columns_of_a_choice_are_mapped_or_renamed(trips, logit):
    X, y = trips
    attributes = {"time": "time_{}", "toll": {"car": "toll_car"}}
    for message, wrong in [
        ("only some alternatives have", {"time": "time_{}", "toll": "toll_{}"}),
        ("attributes must map names to columns", ["time_{}"]),
        ("given by a pattern such as", {"time": "time_"}),
        ("If the columns describe the chooser, rename them", attributes),
    ]:
        with pytest.raises(ValueError, match=message):
            choose(X, y, wrong)
    constant, time, toll, budget = logit(np.c_[X.time_car - X.time_bus, X.toll_car, X.time_budget], y)
    found = choose(X.rename(columns={"time_budget": "budget"}), y, attributes)
    assert_allclose(found, [time, toll, constant, budget], atol=1e-6)


@pytest.mark.parametrize(("message", "has_bus"), [("rules out", 1), ("no available alternative", 0)])
def test_choices_of_what_was_not_available_are_corrected_or_dropped(trips, logit, message, has_bus):
    X, y = trips[0][["time_bus", "time_car"]].assign(has_bus=1, has_car=1), trips[1]
    gap, slips = (X.time_car - X.time_bus).to_frame(), (y == "car") & (X.index < 20)
    slipped = X.assign(has_car=1 - slips, has_bus=np.where(slips, has_bus, 1))
    with pytest.raises(ValueError, match=f"{message}. Correct or drop them"):
        choose(slipped, y, {"time": "time_{}"}, available="has_{}")
    corrected = choose(X, y, {"time": "time_{}"}, available="has_{}")
    dropped = choose(slipped[~slips], y[~slips], {"time": "time_{}"}, available="has_{}")
    assert_allclose([corrected[::-1], dropped[::-1]], [logit(gap, y), logit(gap[~slips], y[~slips])], atol=1e-6)


@pytest.mark.parametrize("slip", [np.nan, 2])
def test_an_availability_column_with_other_values_is_named_and_mended(trips, logit, slip):
    X, y = trips[0][["time_bus", "time_car"]].assign(has_bus=1, has_car=1), trips[1]
    gap, slips = (X.time_car - X.time_bus).to_frame(), X.index < 20
    slipped = X.assign(has_car=np.where(slips, slip, 1))
    with pytest.raises(ValueError, match=f"'has_car' of available=.* 20 rows have {slip}.*Set them to 1"):
        choose(slipped, y, {"time": "time_{}"}, available="has_{}")
    filled = choose(slipped.assign(has_car=1), y, {"time": "time_{}"}, available="has_{}")
    dropped = choose(slipped[~slips], y[~slips], {"time": "time_{}"}, available="has_{}")
    assert_allclose([filled[::-1], dropped[::-1]], [logit(gap, y), logit(gap[~slips], y[~slips])], atol=1e-6)


def test_adaboost_goes_inside_the_correction(population, sample, level):
    for rows, inner in [
        (sample, WESMLClassifier(sample.design)),
        (sample, CorrectedClassifier(DecisionTreeClassifier(max_depth=1), sample.design)),
        (population, WESMLClassifier(ChoiceBasedSampler(random_state=0))),
    ]:
        with pytest.raises(ValueError, match=r"CorrectedClassifier\(AdaBoostClassifier\(\), design\)"):
            AdaBoostClassifier(inner).fit(rows.features, rows.y)
    inside = CorrectedClassifier(AdaBoostClassifier(random_state=0), sample.design).fit(sample.features, sample.y)
    assert level(inside) == pytest.approx(1, abs=0.1)


def test_weights_that_add_up_to_one_become_counts_or_rates(sample, logit):
    X, y = sample.features, sample.y
    counts, survey = np.arange(len(y)) % 3 + 1, sample.weights / sample.weights.sum()
    for scaled in (counts / counts.sum(), survey):
        with pytest.raises(ValueError, match=r"adds up to 1 over.*counts that were not scaled.*SamplingRates"):
            WESMLClassifier(RandomSample()).fit(X, y, sample_weight=scaled)
    counted = WESMLClassifier(RandomSample()).fit(X, y, sample_weight=counts)
    rated = WESMLClassifier(skcbs.SamplingRates("rate")).fit(X.assign(rate=survey.min() / survey), y)
    assert_allclose([counted.params_, rated.params_], [logit(X, y, counts), sample.params], atol=1e-6)
