"""A wrapped model is judged by its predictions, and is never recalibrated on rows that it has in effect seen."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import d2_log_loss_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import skcbs
from skcbs import ChoiceBasedSampler, CorrectedClassifier, PopulationShares, RandomSample
from skcbs.exceptions import DesignError, DesignWarning


def boosted(**arguments):
    return LGBMClassifier(**{"n_estimators": 30, "learning_rate": 0.3, "verbose": -1, "n_jobs": 1} | arguments)


def people(n_people, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_people, 5))
    return X, (rng.logistic(size=n_people) < X[:, 0] - 0.6 * X[:, 1] - 4).astype(int)


@pytest.fixture(scope="module")
def drawn():
    sampler = ChoiceBasedSampler(4, random_state=0)
    return *sampler.fit_resample(*people(30_000, 0)), sampler.design_


@pytest.fixture(scope="module")
def newcomers():
    return people(30_000, 1)


def level(model, X, y):
    return model.predict_proba(X)[:, 1].mean() / y.mean()


REBALANCERS = {
    "class_weight": DecisionTreeClassifier(max_depth=4, class_weight="balanced"),
    "in a pipeline": make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 1, 1: 2})),
    "in a search": GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2),
    "priors": GaussianNB(priors=[0.5, 0.5]),
    "scale_pos_weight": boosted(scale_pos_weight=2),
    "an alias": boosted(neg_bagging=0.3, bagging_freq=1),
    "another alias": boosted(unbalance=True),
    "a penalised intercept": LogisticRegression(solver="liblinear", C=0.0005),
}


@pytest.mark.parametrize("name", REBALANCERS)
def test_a_model_that_moves_the_class_mix_is_recalibrated_or_refused(drawn, newcomers, name):
    X, y, design = drawn
    with pytest.raises(DesignError, match=r"misses the mix of classes.*Use method='auto'"):
        CorrectedClassifier(REBALANCERS[name], design, method="prior").fit(X, y)
    with pytest.raises(DesignError, match="pass the model unfrozen"):
        CorrectedClassifier(FrozenEstimator(REBALANCERS[name].fit(X, y)), design).fit(X, y)
    assert level(CorrectedClassifier(REBALANCERS[name], design).fit(X, y), *newcomers) == pytest.approx(1, abs=0.1)


def test_class_weights_are_undone_on_a_whole_population_too(newcomers):
    model = CorrectedClassifier(LogisticRegression(class_weight="balanced"), RandomSample()).fit(*newcomers)
    assert level(model, *newcomers) == pytest.approx(1, abs=1e-3)


def test_class_weights_with_too_few_rows_to_recalibrate_are_refused(drawn):
    X, y, design = drawn
    few = (y == 0) | (np.cumsum(y) <= 8)
    with pytest.raises(DesignError, match="under 10 rows"):
        CorrectedClassifier(REBALANCERS["class_weight"], skcbs.PopulationCounts(design.counts)).fit(X[few], y[few])


def test_a_heavily_shrunk_logit_keeps_its_slopes_and_gets_the_prevalence(drawn, newcomers):
    X, y, design = drawn
    model = CorrectedClassifier(LogisticRegression(C=0.002), design).fit(X, y)
    assert model.slope_ == 1
    assert level(model, *newcomers) == pytest.approx(1, abs=0.05)


def test_an_underconfident_model_of_independent_rows_is_sharpened(drawn, newcomers):
    X, y, design = drawn
    model = CorrectedClassifier(AdaBoostClassifier(n_estimators=15), design).fit(X, y)
    assert model.slope_ > 1.5
    assert level(model, *newcomers) == pytest.approx(1, abs=0.1)


def test_one_of_our_estimators_is_not_corrected_twice(drawn):
    X, y, design = drawn
    with pytest.raises(DesignError, match="corrected twice"):
        CorrectedClassifier(make_pipeline(StandardScaler(), skcbs.WESMLClassifier(design)), design).fit(X, y)


def test_only_a_frozen_model_that_knows_its_cases_is_taken_to_have_memorised_them(drawn, newcomers):
    X, y, design = drawn
    few = (y == 0) | (np.cumsum(y) <= 12)
    counts = skcbs.PopulationCounts(design.counts)
    CorrectedClassifier(FrozenEstimator(LogisticRegression().fit(X[few], y[few])), counts).fit(X[few], y[few])
    forest = RandomForestClassifier(15, random_state=0)
    with pytest.warns(DesignWarning, match=r"freeze CalibratedClassifierCV"):
        CorrectedClassifier(FrozenEstimator(DecisionTreeClassifier().fit(X, y)), design).fit(X, y)
    calibrated = FrozenEstimator(CalibratedClassifierCV(forest, cv=3).fit(X, y))
    assert level(CorrectedClassifier(calibrated, design).fit(X, y), *newcomers) == pytest.approx(1, abs=0.2)


class Spy(ClassifierMixin, BaseEstimator):
    """Fails if it is asked about a unit, the first column, that it was fitted to, unless it was fitted to all."""

    def __init__(self, n_rows):
        self.n_rows = n_rows

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.seen_ = np.unique(y), X[:, 0] if len(X) < self.n_rows else []
        return self

    def predict_proba(self, X):
        assert not np.isin(X[:, 0], self.seen_).any()
        return special.softmax(np.c_[0 * X[:, 1], X[:, 1] - 1], axis=1)


@pytest.mark.parametrize("form", ["weights", "one way", "two ways", "dyadic"])
def test_no_row_or_cluster_is_on_both_sides_of_a_fold(drawn, form):
    X, y, _ = drawn
    rng = np.random.default_rng(0)
    unit, member = np.arange(len(y)), rng.integers(3, size=(2, len(y)))
    if form != "weights":
        unit = rng.integers(200, size=len(y))
    arguments = {
        "weights": {"sample_weight": rng.integers(1, 500, len(y))},
        "one way": {"cluster": unit},
        "two ways": {"cluster": np.c_[3 * unit + member[0], 3 * unit + member[1]]},
        "dyadic": {"cluster": skcbs.Dyadic(3 * unit + member[0], 3 * unit + member[1])},
    }[form]
    model = CorrectedClassifier(Spy(len(y)), PopulationShares(0.03)).fit(np.c_[unit, X[:, 0]], y, **arguments)
    assert model.slope_ == pytest.approx(1, abs=0.2)


def test_clusters_that_link_all_rows_are_refused(drawn, newcomers):
    X, y, design = drawn
    firm, year = np.arange(len(y)) // 4, np.arange(len(y)) % 4
    model = CorrectedClassifier(DecisionTreeClassifier(max_depth=3), design)
    with pytest.raises(DesignError, match="the one column that identifies repeated units"):
        model.fit(X, y, cluster=np.c_[firm, year])
    assert level(model.fit(X, y, cluster=firm), *newcomers) == pytest.approx(1, abs=0.1)


def panel(n_months, blur):
    """Each person's traits, blurred, in each month, beside a column of noise."""
    sampler, rng = ChoiceBasedSampler(4, random_state=0), np.random.default_rng(2)
    X, y = sampler.fit_resample(*people(5_000, 0))
    X = X.repeat(n_months, axis=0) + blur * rng.normal(size=(len(y) * n_months, 5))
    X[:, 4] = rng.normal(size=len(X))
    return X, y.repeat(n_months), np.arange(len(y)).repeat(n_months), PopulationShares(0.033)


@pytest.mark.parametrize(("n_months", "blur"), [(2, 0), (10, 0), (10, 0.02)])
@pytest.mark.parametrize("model", [boosted(), RandomForestClassifier(15, random_state=0)], ids=["boosting", "forest"])
def test_a_panel_is_recalibrated_for_new_people_or_refused(newcomers, n_months, blur, model):
    X, y, person, design = panel(n_months, blur)
    order = np.random.default_rng(0).permutation(len(y))
    corrected = CorrectedClassifier(model, design)
    with pytest.raises(DesignError, match="cluster="):
        corrected.fit(X[order], y[order])
    frame, new = pd.DataFrame(X).assign(person=person).iloc[order], newcomers[0]
    for risks in (
        corrected.fit(X, y).predict_proba(new),
        corrected.fit(X[order], y[order], cluster=person[order]).predict_proba(new),
        CorrectedClassifier(model, design, cluster="person").fit(frame, y[order]).predict_proba(pd.DataFrame(new)),
    ):
        assert d2_log_loss_score(newcomers[1], risks) > 0.02
        assert risks[:, 1].mean() == pytest.approx(0.033, rel=0.2)


def test_twins_that_are_declared_independent_are_trusted():
    X, y, person, design = panel(10, 0)
    order = np.random.default_rng(0).permutation(len(y))
    model = CorrectedClassifier(boosted(), design).fit(X[order], y[order], cluster=np.arange(len(y)))
    assert model.slope_ > 1.5 * model.fit(X, y, cluster=person).slope_


@pytest.mark.parametrize("by", [["y"], ["x0"], ["site"], ["site", "y"]], ids=str)
def test_sorted_files_of_independent_rows_are_recalibrated_as_shuffled_ones_are(by):
    X, _ = people(60_000, 0)
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(X[:, :2]).add_prefix("x").assign(site=rng.integers(20, size=len(X)))
    y = rng.logistic(size=len(X)) < frame.x0 + rng.normal(size=20)[frame.site] - 4.5
    rows = frame.assign(y=y)[:40_000]
    scores = [
        CorrectedClassifier(boosted(num_leaves=8), ChoiceBasedSampler(4, random_state=0))
        .fit(each, "y")
        .score(frame[40_000:], y[40_000:])
        for each in (rows, rows.sort_values(by))
    ]
    assert scores[1] == pytest.approx(scores[0], abs=0.015)


@pytest.mark.filterwarnings("ignore:sample_weight has fractions")
def test_the_unit_of_amount_weights_does_not_matter(drawn, newcomers):
    X, y, _ = drawn
    amount = np.random.default_rng(0).integers(1_000, 40_000, len(y))
    model = CorrectedClassifier(DecisionTreeClassifier(min_samples_leaf=8, random_state=0), PopulationShares(0.033))
    dollars, thousands = (model.fit(X, y, amount / unit).predict_proba(newcomers[0]) for unit in (1, 1024))
    assert_allclose(dollars, thousands, rtol=1e-4)
    assert d2_log_loss_score(newcomers[1], dollars) > 0.03


def test_weights_reach_a_pipeline_inside_a_search(study):
    design = skcbs.PopulationCounts(study.counts, cells="site")
    pipe = make_pipeline(StandardScaler(), LogisticRegression())
    searched, plain = (
        CorrectedClassifier(model, design, method="weights").fit(study.X, study.y).predict_proba(study.X)
        for model in (GridSearchCV(pipe, {}, cv=2), pipe)
    )
    assert_allclose(searched, plain)


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame])
def test_columns_reach_the_model_in_the_fitted_order(drawn, hold):
    X, y, design = drawn
    frame = hold(dict(zip("abcde", X.T, strict=True)))
    turned, renamed = frame[list("edcba")], hold(dict(zip("abcdz", X.T, strict=True)))
    model = CorrectedClassifier(boosted(), design, method="prior").fit(frame, y)
    assert_allclose(model.predict_proba(turned), model.predict_proba(frame))
    with pytest.raises(ValueError, match=r"X lacks 'e'\. The fit did not see 'z'"):
        model.predict_proba(renamed)
    frozen = CorrectedClassifier(FrozenEstimator(model.estimator_), design).fit(turned, y)
    assert_allclose(frozen.predict_proba(turned), model.predict_proba(frame))


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
@pytest.mark.parametrize("last", [LogisticRegression(), GaussianNB()])
def test_a_step_that_works_in_place_changes_neither_the_fit_nor_the_rows(drawn, container, last):
    X, y, design = drawn
    given = container(5 * X + 3)
    in_place = CorrectedClassifier(make_pipeline(StandardScaler(copy=False), last), design).fit(given, y)
    assert_allclose(given, 5 * X + 3)
    copying = CorrectedClassifier(make_pipeline(StandardScaler(), last), design).fit(given, y)
    assert_allclose(in_place.shift_, copying.shift_)


def test_a_logit_of_target_encodings_is_not_judged_by_its_own_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60_000), "shop": rng.integers(800, size=60_000)})
    y = rng.logistic(size=len(X)) < X.x + 1.5 * rng.normal(size=800)[X.shop] - 5.5
    np.random.seed(0)  # noqa: NPY002  # no one argument seeds the encoder's folds in every scikit-learn
    encoder = make_column_transformer((TargetEncoder(), ["shop"]), remainder="passthrough")
    model = CorrectedClassifier(make_pipeline(encoder, LogisticRegression()), ChoiceBasedSampler(3, random_state=0))
    model.fit(X[:20_000], y[:20_000])
    assert level(model, X[20_000:], y[:20_000]) == pytest.approx(1, abs=0.15)  # the fitted rows' prevalence
