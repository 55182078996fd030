"""Doing what a message about X, y or the arguments of fit says gives the fit of the clean data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import pipeline
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

import skcbs
from skcbs import ChoiceBasedSampler, CorrectedClassifier, PopulationCounts, WESMLClassifier
from skcbs.exceptions import DesignError


def test_missing_features_are_imputed_or_left_to_a_model_that_takes_them(sample, logit, level):
    X, y = sample.features.assign(age=sample.X.age.mask(sample.X.index % 50 == 0)), sample.y
    with pytest.raises(ValueError, match=r"Impute those values.*CorrectedClassifier"):
        WESMLClassifier(sample.design).fit(X, y)
    imputed = skcbs.make_pipeline(SimpleImputer(), WESMLClassifier(sample.design)).fit(X, y)
    assert_allclose(imputed[-1].params_, logit(X.fillna(X.mean()), y, sample.weights), atol=1e-6)
    boosting = HistGradientBoostingClassifier(max_iter=10, learning_rate=0.3, max_depth=2)
    assert level(CorrectedClassifier(boosting, sample.design).fit(X, y)) == pytest.approx(1, abs=0.1)


def test_a_column_that_overflows_is_rescaled(sample):
    X = sample.features.assign(age=sample.X.age * 1e200)
    with pytest.raises(ValueError, match=r"'age'\. Rescale it"):
        WESMLClassifier(sample.design).fit(X, sample.y)
    rescaled = WESMLClassifier(sample.design).fit(X.assign(age=X.age / 1e200), sample.y)
    assert_allclose(rescaled.params_, sample.params, atol=1e-6)


def test_a_text_column_is_encoded_converted_or_named_as_cells(sample, by_site, logit):
    X, y = sample.X, sample.y
    with pytest.raises(ValueError, match="Encode it in a pipeline"):
        WESMLClassifier(sample.design).fit(X, y)
    converted = pd.get_dummies(X, drop_first=True)
    one_hot = make_column_transformer(("passthrough", ["age", "smoker"]), (OneHotEncoder(drop="first"), ["site"]))
    fits = [
        skcbs.make_pipeline(step, WESMLClassifier(sample.design)).fit(X, y)[-1]
        for step in (one_hot, skcbs.Formula("age + smoker + site"))
    ]
    for fit in [*fits, WESMLClassifier(sample.design).fit(converted, y)]:
        assert_allclose(fit.params_, logit(converted, y, sample.weights), atol=1e-6)
    assert_allclose(WESMLClassifier(by_site.design).fit(by_site.X, by_site.y).params_, by_site.params, atol=1e-6)


def test_repeated_columns_are_renamed_or_dropped(sample):
    model = WESMLClassifier(sample.design)
    with pytest.raises(ValueError, match="Rename or drop them"):
        model.fit(sample.features.set_axis(["age", "age"], axis=1), sample.y)
    twice = sample.X[["age", "smoker", "age"]]
    for mended in (sample.features.set_axis(["age", "other"], axis=1), twice.loc[:, ~twice.columns.duplicated()]):
        assert_allclose(model.fit(mended, sample.y).params_, sample.params, atol=1e-6)


@pytest.mark.parametrize(("gap", "message"), [(None, "or label them"), ("", "or give them a name")])
def test_missing_labels_are_dropped_or_filled_in(population, logit, gap, message):
    X, labels = population.features[:3000], population.y[:3000].map({0: "healthy", 1: "ill"}).astype(object)
    known = X.index % 100 > 0
    model = WESMLClassifier(population.design)
    with pytest.raises(ValueError, match=f"Drop those rows, {message}"):
        model.fit(X, labels.where(known, gap))
    assert_allclose(model.fit(X[known], labels[known]).params_, logit(X[known], labels[known]), atol=1e-6)
    assert_allclose(model.fit(X, labels).params_, logit(X, labels), atol=1e-6)


def test_labels_of_mixed_types_or_spellings_are_made_alike(sample):
    X, odd = sample.features, sample.X.index % 2 == 0
    counts = {str(label): count for label, count in sample.design.counts.items()}
    mixed = sample.y.astype(object).mask(odd, sample.y.astype(str))
    with pytest.raises(ValueError, match="Convert it to one type"):
        WESMLClassifier(sample.design).fit(X, mixed)
    assert_allclose(
        WESMLClassifier(PopulationCounts(counts)).fit(X, mixed.astype(str)).params_, sample.params, atol=1e-6
    )

    model = WESMLClassifier(PopulationCounts({"healthy": counts["0"], "ill": counts["1"]}))
    labels = sample.y.map({0: "healthy", 1: "ill"})
    slipped = labels.mask(odd, labels.str.title() + " ")
    with pytest.raises(ValueError, match="Spell them alike"):
        model.fit(X, slipped)
    assert_allclose(model.fit(X, slipped.str.strip().str.lower()).params_, sample.params, atol=1e-6)


def test_times_are_rounded_to_the_period_meant(population):
    day = pd.to_datetime("2024-01-01").as_unit("ns") + pd.to_timedelta(population.X.smoker, "D")
    jittered = day + pd.to_timedelta(np.arange(len(day)) % 2, "ns")
    with pytest.raises(ValueError, match="Round them"):
        ChoiceBasedSampler().fit(population.features, population.y, cells=jittered)
    sampler = ChoiceBasedSampler().fit(population.features, population.y, cells=jittered.dt.round("D"))
    assert sampler.strata_["population"].tolist() == pd.crosstab(day, population.y).to_numpy().ravel().tolist()


def test_names_go_to_the_constructor_and_values_to_fit(by_site):
    X, y, counts = by_site.X, by_site.y, by_site.design.counts
    with pytest.raises(DesignError, match="A column's name goes to the constructor"):
        WESMLClassifier(PopulationCounts(counts)).fit(X, y, cells="site")
    with pytest.raises(DesignError, match=r"fit\(X, y, cells=values\)"):
        WESMLClassifier(PopulationCounts(counts, cells=X.site)).fit(X, y)
    to_array = make_column_transformer(("passthrough", ["age", "smoker"]))
    with pytest.raises(DesignError, match=r"Pass a data frame, and use skcbs\.make_pipeline"):
        pipeline.make_pipeline(to_array, WESMLClassifier(by_site.design)).fit(X, y)
    for fit in (
        WESMLClassifier(by_site.design).fit(X, y),
        skcbs.make_pipeline(to_array, WESMLClassifier(by_site.design)).fit(X, y)[-1],
        WESMLClassifier(PopulationCounts(counts)).fit(by_site.features.to_numpy(), y, cells=X.site),
        WESMLClassifier(by_site.design).fit(by_site.features.to_numpy(), y, cells=X.site),
    ):
        assert_allclose(fit.params_, by_site.params, atol=1e-6)


def test_the_outcome_is_passed_as_a_column(sample):
    frame = sample.features.assign(y=sample.y)
    with pytest.raises(ValueError, match="Pass the column itself"):
        skcbs.metrics.population_weights(sample.design, frame, "y")
    weights = skcbs.metrics.population_weights(sample.design, frame, frame.y)
    assert_allclose(weights, sample.weights)


def test_a_lazy_frame_is_collected_to_predict(sample):
    model = WESMLClassifier(sample.design).fit(sample.features, sample.y)
    lazy = pl.from_pandas(sample.features).lazy()
    with pytest.raises(ValueError, match="collect the rows first"):
        model.decision_function(lazy)
    batches = [model.decision_function(lazy.slice(start, 1000).collect()) for start in range(0, len(sample.y), 1000)]
    assert_allclose(np.concatenate(batches), sample.params[0] + sample.features @ sample.params[1:], atol=1e-5)


def test_survey_weights_that_follow_the_strata_become_rates(sample, logit):
    X, y, w = sample.features, sample.y, np.where(sample.y, 2, 20)
    with pytest.warns(skcbs.exceptions.DesignWarning, match="depends on the stratum alone"):
        WESMLClassifier(skcbs.RandomSample()).fit(X, y, w)
    mended = WESMLClassifier(skcbs.SamplingRates("rate")).fit(X.assign(rate=w.min() / w), y)
    assert_allclose(mended.params_, logit(X, y, w), atol=1e-6)


def test_classes_that_differ_only_by_case_get_different_names(sample):
    X, genotype = sample.features, sample.y.map({0: "AA", 1: "aa"})
    counts = PopulationCounts({"dominant": sample.design.counts[0], "recessive": sample.design.counts[1]})
    with pytest.raises(ValueError, match="give them different names"):
        WESMLClassifier(counts).fit(X, genotype)
    renamed = genotype.map({"AA": "dominant", "aa": "recessive"})
    assert_allclose(WESMLClassifier(counts).fit(X, renamed).params_, sample.params, atol=1e-6)


def test_a_pipeline_names_the_missing_feature_at_prediction_too(sample):
    columns = make_column_transformer((OneHotEncoder(drop="first"), ["site"]), remainder="passthrough")
    model = skcbs.make_pipeline(columns, WESMLClassifier(sample.design)).fit(sample.X, sample.y)
    holed = sample.X.assign(age=sample.X.age.mask(sample.X.index % 50 == 0))
    with pytest.raises(ValueError, match=r"in 'remainder__age'.*just before the estimator.*drop those rows"):
        model.predict_proba(holed)
    imputed = skcbs.make_pipeline(columns, SimpleImputer(), WESMLClassifier(sample.design)).fit(sample.X, sample.y)
    assert np.isfinite(imputed.predict_proba(holed)).all()


def test_rows_of_weight_zero_are_dropped_before_weights_become_rates(sample, logit):
    X, y, w = sample.features, sample.y, pd.Series(sample.weights, sample.y.index).mask(sample.y.index % 50 == 0, 0)
    model, kept = WESMLClassifier(skcbs.SamplingRates("rate")), w > 0
    with pytest.raises(DesignError, match="First drop any rows whose weight is 0"):
        model.fit(X.assign(rate=w.min() / w), y)
    model.fit(X[kept].assign(rate=w[kept].min() / w[kept]), y[kept])
    assert_allclose(model.params_, logit(X, y, w), atol=1e-6)


@pytest.mark.parametrize(
    ("as_in_r", "advice", "mended"),
    [
        ("factor(smoker)", r"C\(x\)", "C(smoker)"),
        ("as.factor(smoker)", r"C\(x\)", "C(smoker)"),
        ("relevel(smoker, 0)", r"contr.treatment\(base=", "C(smoker, contr.treatment(base=0))"),
        ("ifelse(smoker > 0, 1, 0)", "np.where", "np.where(smoker > 0, 1, 0)"),
        ("sqrt(smoker)", "np.sqrt", "np.sqrt(smoker)"),
    ],
)
def test_a_function_of_r_is_spelled_as_formulas_do(sample, as_in_r, advice, mended):
    with pytest.raises(ValueError, match=advice):
        skcbs.Formula(as_in_r).fit(sample.X)
    assert_allclose(np.ravel(skcbs.Formula(mended).fit_transform(sample.X)), sample.X.smoker)
