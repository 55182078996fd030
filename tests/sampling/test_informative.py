import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import skcbs
from skcbs import ChoiceBasedSampler, InformativeSampler, PriorCorrectedLogit, RandomSample, WESMLClassifier
from skcbs.exceptions import DesignWarning


def population(size=20_000, slope=2.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((size, 3))
    return X, (rng.logistic(size=size) < slope * X[:, 0] - 3.6 - slope).astype(int)


def rates(X, y, **options):
    draw = InformativeSampler(3, random_state=0, **options)._draw(X, y)
    return draw.indices, draw.rate_columns["sampling_rate"]


def test_it_lands_nearer_to_the_full_fit_than_a_uniform_draw():
    X, y = population()
    full = PriorCorrectedLogit(design=RandomSample()).fit(X, y).params_

    def distance(sampler):
        fits = [WESMLClassifier(design=sampler(3, random_state=seed)).fit(X, y).params_ for seed in range(15)]
        return ((np.array(fits) - full) ** 2).sum()

    assert distance(ChoiceBasedSampler) > 4 * distance(InformativeSampler)


def test_the_rates_are_the_true_chances_and_give_the_ratio():
    X, y = population()
    totals = []
    for seed in range(25):
        draw = InformativeSampler(3, random_state=seed)._draw(X, y)
        assert draw.y.sum() == y.sum()
        totals.append([np.sum(draw.y == 0), np.sum(1 / draw.rate_columns["sampling_rate"][draw.y == 0])])
    assert (stats.ttest_1samp(totals, [[3 * y.sum(), np.sum(y == 0)]]).pvalue > 0.001).all()


def test_a_guide_model_that_memorises_the_cases_does_not_bias_the_offsets():
    X, y = population(60_000)
    full = PriorCorrectedLogit(design=RandomSample()).fit(X, y)
    sampler = InformativeSampler(3, pilot=DecisionTreeClassifier(random_state=0), random_state=0)
    model = PriorCorrectedLogit(design=sampler).fit(X, y)
    assert type(model.design_) is skcbs.SamplingRates
    assert (np.abs(model.params_ - full.params_) < 2 * full.summary().std_error).all()


def test_the_default_guide_model_ignores_scale_and_container():
    X, y = population()
    indices, rate = rates(X, y)
    for same in [X * [1e-6, 1e9, 1] + [0, 0, 1.7e9], pd.DataFrame(X), pl.DataFrame(X), X.tolist()]:
        other_indices, other_rate = rates(same, y)
        assert_array_equal(other_indices, indices)
        assert_allclose(other_rate, rate, rtol=1e-4)
    indices, rate = rates(sparse.csc_matrix(X * 1e6), y)
    assert stats.spearmanr(rate, X[indices, 0]).statistic > 0.9


@pytest.mark.parametrize("container", [lambda frame: frame, pl.from_pandas])
def test_the_default_guide_model_uses_numbers_and_levels_but_no_ids(container):
    X, y = population()
    order = np.argsort(y, kind="stable")
    X, y, row = X[order], y[order], np.arange(len(y))
    frame = pd.DataFrame(
        {
            "level": pd.Series(np.where(X[:, 0] > 1.3, "high", "low")).where(row % 50 > 0),
            "gaps": np.where(row % 9 == 0, np.nan, np.where(row == 5, np.inf, X[:, 1])),
            "flag": pd.Series(X[:, 2] > 0, dtype="boolean").where(row % 7 > 0),
            "kind": pd.Categorical(row % 3, [5, 0, 1, 2]).rename_categories(str),
            "empty": np.nan,
            "constant": 0.1,
            "id": row,
            "name": row.astype(str),
            "day": pd.to_datetime(row, unit="D"),
        }
    )
    indices, rate = rates(container(frame), y)
    high, case = (frame["level"] == "high").to_numpy()[indices], y[indices] == 1
    assert rate[high].mean() > 5 * rate[~high].mean()
    assert rate[high & case].mean() == pytest.approx(stats.hmean(rate[high & ~case]), rel=0.05)


@pytest.mark.parametrize("pilot", [LinearSVC(), "frozen", WESMLClassifier(design=RandomSample())])
def test_any_classifier_is_a_guide_model(pilot):
    X, y = population()
    y = np.where(y, "case", "control")
    indices, rate = rates(X, y, pilot=FrozenEstimator(LogisticRegression().fit(X, y)) if pilot == "frozen" else pilot)
    assert stats.spearmanr(rate, X[indices, 0]).statistic > 0.9


@pytest.mark.parametrize("container", [lambda frame: frame, pl.from_pandas])
def test_by_hand_as_a_design_and_in_a_pipeline_agree(container):
    X, y = population()
    frame = container(pd.DataFrame(X, columns=list("abc"), index=np.arange(len(y))[::-1] // 2))
    sampler = InformativeSampler(3, random_state=0)
    Xs, ys = sampler.fit_resample(frame, y)
    assert list(Xs.columns) == [*frame.columns, "sampling_rate"]
    by_hand = PriorCorrectedLogit(design=sampler.design_).fit(Xs, ys)
    assert_allclose(PriorCorrectedLogit(design=sampler).fit(frame, y).params_, by_hand.params_)
    pipe = skcbs.make_pipeline(sampler, StandardScaler(), PriorCorrectedLogit())
    assert_allclose(pipe.fit(frame, y).predict_proba(frame), by_hand.predict_proba(frame), rtol=1e-5)
    assert by_hand.predict_proba(frame)[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)
    with pytest.raises(ValueError, match="already has a column 'sampling_rate'"):
        sampler.fit_resample(Xs, ys)


def test_offsets_warn_only_if_the_guide_model_used_a_predictor_that_the_model_lacks():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30_000, 40))
    y = rng.logistic(size=len(X)) < X[:, 0] + 1.5 * X[:, 1] - 5.5
    sampler = InformativeSampler(3, random_state=0)
    assert_allclose(PriorCorrectedLogit(design=sampler).fit(X, y).coef_[0, :2], [1, 1.5], atol=0.2)
    with pytest.warns(DesignWarning, match="rates predict the outcome"):
        skcbs.make_pipeline(sampler, FunctionTransformer(lambda X: X[:, 1:]), PriorCorrectedLogit()).fit(X, y)


def test_each_other_class_has_its_own_rates():
    X, y = population()
    y = np.where(y, "rare", np.where(np.random.default_rng(1).logistic(size=len(y)) < X[:, 1] - 2, "some", "most"))
    sampler = InformativeSampler(4, random_state=0)
    Xs, ys = sampler.fit_resample(pd.DataFrame(X), y)
    assert_allclose(sampler.strata_["drawn"] / np.sum(y == "rare"), [4, 1, 4], rtol=0.1)
    model, full = PriorCorrectedLogit(design=sampler.design_), PriorCorrectedLogit(design=RandomSample())
    assert_allclose(model.fit(Xs, ys).params_, full.fit(X, y).params_, atol=0.2)


def test_counts_are_drawn_as_units():
    table = pd.DataFrame({"level": list("aabbcc"), "y": [0, 1] * 3, "n": [900_000, 100, 50_000, 900, 0, 0]})
    encoder = OneHotEncoder(drop="first", sparse_output=False)
    pipe = skcbs.make_pipeline(InformativeSampler(5, random_state=0), encoder, PriorCorrectedLogit())
    pipe.fit(table[["level"]], table["y"], sample_weight=table["n"])
    assert pipe[0].strata_["drawn"] == pytest.approx([5000, 1000], rel=0.05)
    assert_allclose(pipe.predict_proba(table.loc[[0, 2], ["level"]])[:, 1], [1 / 9001, 9 / 509], rtol=0.12)


def test_with_nothing_to_find_the_draw_is_uniform_and_of_fixed_size():
    X, y = population(slope=0)
    sampler = InformativeSampler(3, random_state=0)
    Xs, ys = sampler.fit_resample(pd.DataFrame(X, columns=list("abc")), y)
    assert np.bincount(ys).tolist() == [3 * y.sum(), y.sum()]
    assert_allclose(Xs["sampling_rate"], 3 * y.sum() / np.sum(y == 0))
    counted = WESMLClassifier(design=skcbs.PopulationCounts(pd.Series(y).value_counts())).fit(Xs[list("abc")], ys)
    assert_allclose(WESMLClassifier(design=sampler.design_).fit(Xs, ys).covariance_, counted.covariance_)


def test_too_few_cases_for_a_guide_model_give_uniform_rates():
    _, rate = rates(np.arange(1000.0)[:, None] / 3, np.arange(1000) < 4)
    assert_allclose(rate, 12 / 996)


def test_what_it_cannot_do_is_refused_by_name():
    X, y = population(2000)
    with pytest.raises(ValueError, match="must be a data frame"):
        InformativeSampler().fit_resample(X, y)
    with pytest.raises(ValueError, match="pilot must be a classifier"):
        InformativeSampler(pilot=LinearRegression()).fit(X, y)
    with pytest.raises(ValueError, match="no cells"):
        InformativeSampler().fit(X, y, cells=y)
    with pytest.raises(ValueError, match="must be in memory"):
        InformativeSampler().fit_resample(pl.DataFrame(X).with_columns(y=y).lazy(), "y")
    with pytest.raises(ValueError, match="give pilot="):
        InformativeSampler(random_state=0).fit(np.full((2000, 1), "text"), y)


@pytest.mark.filterwarnings("ignore:InformativeSampler kept")
def test_a_ratio_past_any_population_keeps_every_row():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"x": rng.normal(size=2000)}), rng.random(2000) < 0.1
    assert len(InformativeSampler(1e30, random_state=0).fit_resample(X, y)[1]) == len(y)
