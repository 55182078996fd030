"""The log likelihood, where a summary gives its AIC, and the columns that it lists as not being features."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import skcbs
from skcbs import CosslettLogit, PopulationShares, PriorCorrectedLogit, RandomSample, UnknownShares, WESMLClassifier


def own(proba, y):
    return proba[np.arange(len(y)), y]


@pytest.mark.parametrize(
    ("options", "has_aic"),
    [
        ({}, True),
        ({"cov_type": None}, True),
        ({"model": "probit"}, True),
        ({"cov_type": "robust"}, False),
        ({"alpha": 5.0}, False),
        ({"bias_correction": "firth"}, False),
    ],
)
def test_loglik_is_that_of_the_classes_given_the_draw(options, has_aic, case_control):
    X, y = case_control()
    model = PriorCorrectedLogit(PopulationShares(0.05), **{"alpha": 0} | options).fit(X, y)
    tilted = model.predict_proba(X) * np.bincount(y) / [0.95, 0.05]
    assert model.loglik_ == pytest.approx(np.log(own(tilted, y) / tilted.sum(axis=1)).sum(), abs=1e-7)
    assert ("AIC" in model.summary().facts) == has_aic


def test_king_and_zengs_correction_leaves_the_maximum_and_its_aic(case_control):
    X, y = case_control()
    plain, corrected = (
        PriorCorrectedLogit(PopulationShares(0.05), bias_correction=c).fit(X, y) for c in (None, "king-zeng")
    )
    assert corrected.loglik_ == pytest.approx(plain.loglik_, abs=1e-7)
    assert corrected.summary().facts["AIC"] == plain.summary().facts["AIC"]


def test_weights_have_a_mean_of_one_and_give_no_aic(case_control):
    X, y = case_control()
    model = WESMLClassifier(PopulationShares(0.05), alpha=0).fit(X, y)
    weights = ([0.95, 0.05] / np.bincount(y) * len(y))[y]
    assert model.loglik_ == pytest.approx(weights @ own(model.predict_log_proba(X), y), abs=1e-7)
    assert not {"Log likelihood", "AIC"} & set(model.summary().facts)


def test_shrinking_and_aliased_terms_change_neither_loglik_nor_aic(case_control):
    X, y = case_control(60, 12)
    plain = PriorCorrectedLogit(PopulationShares(0.05), alpha=0).fit(X, y)
    shrunk = PriorCorrectedLogit(PopulationShares(0.05)).fit(np.column_stack([X, np.zeros(60)]), y)
    assert shrunk.alpha_ > 0
    assert shrunk.summary().facts["AIC"] == f"{26 - 2 * plain.loglik_:.3f}"


def test_cosslett_profile_and_free_rates_are_on_the_conditional_scale(case_control):
    X, y = case_control()
    expected = PriorCorrectedLogit(UnknownShares()).fit(X, y).summary().facts["AIC"]
    own_intercept = CosslettLogit(PopulationShares(0.05), fit_intercept=False).fit(np.insert(X, 0, 1, axis=1), y)
    assert own_intercept.summary().facts["Likelihood"] == "Cosslett's profile"
    assert own_intercept.summary().facts["AIC"] == expected
    assert PriorCorrectedLogit(UnknownShares(), fit_intercept=False).fit(X, y).summary().facts["AIC"] == expected


def test_a_background_sample_has_the_likelihood_of_its_labels(study):
    X = pd.concat([study.population[study.outcome == 1].head(300), study.population.head(900)])[["age"]]
    y = np.repeat([1, 0], [300, 900])
    model = PriorCorrectedLogit(skcbs.BackgroundSample(0.03), alpha=0).fit(X, y)
    log_odds = model.predict_log_proba(X)[:, 1] + np.log(300 / (0.03 * 900))
    assert model.loglik_ == pytest.approx(special.log_expit(log_odds * (2 * y - 1)).sum(), abs=1e-7)


def test_a_likelihood_of_the_features_is_refused(case_control):
    model = skcbs.ParametricLogit(PopulationShares(0.01)).fit(*case_control())
    with pytest.raises(AttributeError, match="Use CosslettLogit"):
        _ = model.loglik_
    assert "Log likelihood" not in model.summary().facts


def test_a_summary_lists_the_columns_that_are_not_features(study):
    X = study.X.assign(family=np.arange(len(study.X)) // 3)
    model = WESMLClassifier(skcbs.PopulationCounts(study.counts, cells="site"), cluster="family")
    assert model.fit(X, study.y).summary().facts["Not features"] == "'site' (cells); 'family' (clusters)"

    facts = skcbs.make_pipeline(skcbs.Formula("age + site"), model).fit(X, study.y)[-1].summary().facts
    assert facts["Not features"] == "'family' (clusters)"
    assert facts["Cells"] == "defined by 'site'"
    assert "Not features" not in WESMLClassifier(RandomSample()).fit(study.features, study.y).summary().facts


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            WESMLClassifier(skcbs.SamplingRates({0: "rate", 1: 1.0}, ignore_columns="id")),
            "'rate' (rates); 'id' (ignored)",
        ),
        (WESMLClassifier(skcbs.ChoiceBasedSampler(0.5, id_column="id", random_state=0)), "'id' (ids)"),
        (skcbs.ConditionalLogit("rate", offset="id"), "'rate' (sets); 'id' (offset)"),
    ],
)
def test_each_column_is_listed_once_by_its_part(model, expected, case_control):
    X, y = case_control(60, 1)
    frame = pd.DataFrame({"x": X[:, 0], "rate": np.repeat(np.linspace(0.1, 0.9, 15), 4), "id": np.arange(60)})
    assert model.fit(frame, y).summary().facts["Not features"] == expected
