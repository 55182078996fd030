"""Fit parameters and evaluation sets reach the wrapped model, on the rows and the scale that it is fitted to."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skcbs
from skcbs import ChoiceBasedSampler, CorrectedClassifier
from skcbs.exceptions import DesignError

pytestmark = pytest.mark.filterwarnings("ignore:.*eval_set.*")  # LightGBM 4.7 prefers eval_X


class Spy(ClassifierMixin, BaseEstimator):
    """A logit on the first column, which lists what each of its fits was given."""

    fits: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None, tag=None, eval_set=None, eval_sample_weight=None):
        self.seen_ = locals()
        Spy.fits.append(self.seen_)
        self.model_ = LogisticRegression().fit(np.asarray(X)[:, :1].astype(float), y, sample_weight)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(np.asarray(X)[:, :1].astype(float))


class Weightless(Spy):
    def fit(self, X, y, sample_weight=None, eval_set=None):
        return super().fit(X, y, sample_weight, eval_set=eval_set)


def population(seed, size=20_000, level=-4.5):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=size), "noise": rng.normal(size=size)})
    X["shop"] = pd.Categorical.from_codes(rng.integers(4, size=size), list("abcd"))
    return X, pd.Series(rng.logistic(size=size) + X.x + 0.5 * X.shop.cat.codes + level > 0).astype(int)


@pytest.fixture(autouse=True)
def forget():
    Spy.fits.clear()


def sampler(**arguments):
    return ChoiceBasedSampler(random_state=0, **arguments)


def doubled():
    return FunctionTransformer(lambda X: X.assign(x=2 * X.x))


@pytest.mark.parametrize("ensemble", [False, True])
def test_a_value_per_row_follows_its_row_into_every_fold(ensemble):
    X, y = population(0)
    CorrectedClassifier(Spy(), sampler(), ensemble=ensemble).fit(X, y, tag=X.x.to_numpy())
    assert len(Spy.fits) == (5 if ensemble else 6)
    for seen in Spy.fits:
        np.testing.assert_array_equal(seen["tag"], seen["X"].x)


def test_an_evaluation_set_as_long_as_x_is_drawn_from_on_its_own():
    (X, y), (X_val, y_val) = population(0), population(1)
    model = CorrectedClassifier(Spy(), sampler()).fit(X, y, eval_set=[(X_val, y_val)])
    ((X_seen, y_seen),) = model.estimator_.seen_["eval_set"]
    assert np.bincount(y_seen).tolist() == [5 * y_val.sum(), y_val.sum()]
    np.testing.assert_array_equal(y_seen, y_val[X_seen.index])


@pytest.mark.parametrize(
    "arguments", [{}, {"ensemble": True}, {"method": "weights"}], ids=["shifted", "ensemble", "weighted"]
)
@pytest.mark.parametrize("cells", [None, "shop"])
def test_the_weighted_set_is_its_own_population_at_the_rates_of_the_fit(arguments, cells):
    (X, y), (X_val, y_val) = population(0, 40_000, -5.5), population(1, level=-5)
    CorrectedClassifier(Spy(), sampler(cells=cells), **arguments).fit(X, y, eval_set=(X_val, y_val))

    def odds(labels, weights=None):
        controls, cases = np.bincount(labels, weights)
        return cases / controls

    fitted = np.mean([odds(seen["y"], seen["sample_weight"]) for seen in Spy.fits])
    ((X_seen, y_seen),), (weights,) = Spy.fits[0]["eval_set"], Spy.fits[0]["eval_sample_weight"]
    assert odds(y_seen, weights) / odds(y_val) == pytest.approx(fitted / odds(y), rel=0.02)
    assert list(X_seen) == list(Spy.fits[0]["X"])
    if cells:  # the controls stand for those of each cell
        by_cell = np.bincount(X_val.shop.cat.codes[X_seen.index], weights * (y_seen == 0))
        np.testing.assert_allclose(by_cell / by_cell.sum(), X_val.shop[y_val == 0].value_counts(True, False))


def test_known_shares_reweight_a_set_of_any_mix():
    (X, y), (X_val, y_val) = sampler().fit_resample(*population(0)), population(1)
    model = CorrectedClassifier(Spy(), skcbs.PopulationShares(0.03), method="prior").fit(
        X, y, eval_set=[(X_val, y_val)]
    )
    assert np.average(y_val, weights=model.estimator_.seen_["eval_sample_weight"][0]) == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("build", "key"),
    [
        (lambda spy: skcbs.make_pipeline(sampler(), doubled(), CorrectedClassifier(spy)), "eval_set"),
        (
            lambda spy: skcbs.make_pipeline(sampler(), doubled(), CorrectedClassifier(spy)),
            "correctedclassifier__eval_set",
        ),
        (lambda spy: CorrectedClassifier(make_pipeline(doubled(), spy), sampler()), "eval_set"),
        (lambda spy: CorrectedClassifier(make_pipeline(doubled(), spy), sampler()), "spy__eval_set"),
    ],
)
@pytest.mark.parametrize("routing", [False, True])
def test_transformers_transform_the_set_once(build, key, routing):
    (X, y), (X_val, y_val) = population(0), population(1)
    with sklearn.config_context(enable_metadata_routing=routing):
        spy = Spy().set_fit_request(eval_set=True) if routing else Spy()
        build(spy).fit(X, y, **{"eval_set" if routing else key: [(X_val[["shop", "noise", "x"]], y_val)]})
    for seen in Spy.fits:
        ((X_seen, _),) = seen["eval_set"]
        np.testing.assert_array_equal(X_seen.x, 2 * X_val.x[X_seen.index])
        assert list(X_seen) == list(X)
    assert len(Spy.fits) == 6


def test_routing_carries_a_set_through_a_search_and_refuses_what_was_not_requested():
    (X, y), validation = population(0), population(1, 5000)
    with sklearn.config_context(enable_metadata_routing=True):
        model = CorrectedClassifier(Spy().set_fit_request(eval_set="held_out"), sampler(), method="prior")
        search = GridSearchCV(model, {"design__ratio": [2]}, cv=2).fit(X, y, held_out=[validation])
        assert len(search.best_estimator_.estimator_.seen_["eval_set"][0][1]) == 3 * validation[1].sum()
        with pytest.raises(ValueError, match="not explicitly set as requested"):
            CorrectedClassifier(Spy(), sampler()).fit(X, y, eval_set=[validation])


def test_what_cannot_be_read_or_weighted_is_refused():
    (X, y), (X_val, y_val) = population(0), population(1)
    model, pairs = CorrectedClassifier(Spy(), sampler()), [(X_val, y_val)]
    with pytest.raises(ValueError, match="must hold pairs"):
        model.fit(X, y, eval_set="validation.csv")
    with pytest.raises(ValueError, match=r"eval_set is read as X is.*label 'no'"):
        model.fit(X, y, eval_set=[(X_val, y_val.map({0: "no", 1: "yes"}))])
    with pytest.raises(DesignError, match="Name the cell columns"):
        model.fit(X, y, cells=X.shop, eval_set=pairs)
    with pytest.raises(DesignError, match="needs weights"):
        CorrectedClassifier(Weightless(), sampler(cells="shop")).fit(X, y, eval_set=pairs)
    assert CorrectedClassifier(Weightless(), sampler()).fit(X, y, eval_set=pairs).estimator_.seen_["eval_set"]
    search = GridSearchCV(make_pipeline(doubled(), Spy()), {}, cv=2)
    with pytest.raises(ValueError, match="untransformed"):
        CorrectedClassifier(search, sampler()).fit(X, y, eval_set=pairs)


def booster(name, X_val, y_val):
    """A booster with room to overfit, its fit parameters, and a function that gives the rounds that it kept."""
    if name == "scikit-learn":
        model = HistGradientBoostingClassifier(max_iter=500, n_iter_no_change=5, learning_rate=0.2)
        return model, {"X_val": X_val, "y_val": y_val}, lambda fitted: fitted.n_iter_
    library = pytest.importorskip(name.split()[0])
    pairs = {"eval_set": [(X_val, y_val)]}
    if name == "xgboost":
        model = library.XGBClassifier(n_estimators=500, early_stopping_rounds=5, enable_categorical=True, n_jobs=1)
        return model, pairs | {"verbose": False}, lambda fitted: fitted.best_iteration
    if name == "catboost":
        model = library.CatBoostClassifier(500, 0.3, cat_features=["shop"], verbose=0, allow_writing_files=False)
        return model.set_params(thread_count=1), pairs | {"early_stopping_rounds": 5}, lambda fitted: fitted.tree_count_
    if name == "lightgbm eval_X":
        pytest.importorskip("lightgbm", minversion="4.7")
        pairs = {"eval_X": X_val, "eval_y": y_val}
    model = library.LGBMClassifier(n_estimators=500, learning_rate=0.2, num_leaves=7, verbose=-1, n_jobs=1)
    return (
        model,
        pairs | {"callbacks": [library.early_stopping(5, verbose=False)]},
        lambda fitted: fitted.best_iteration_,
    )


@pytest.mark.parametrize("name", ["scikit-learn", "lightgbm", "lightgbm eval_X", "xgboost", "catboost"])
@pytest.mark.parametrize("labels", [("ok", "fraud"), (False, True)], ids=["text", "booleans"])
def test_boosters_stop_early_with_categories_and_any_labels(name, labels):
    (X, y), (X_val, y_val), (X_test, y_test) = population(0), population(1), population(2)
    spell = dict(enumerate(labels))
    inner, params, rounds = booster(name, X_val, y_val.map(spell))
    model = CorrectedClassifier(inner, sampler(), cv=3).fit(X, y.map(spell), **params)
    risk = model.predict_proba(X_test)[:, model.classes_.tolist().index(labels[1])]
    truth = 1 / (1 + np.exp(4.5 - X_test.x - 0.5 * X_test.shop.cat.codes))
    assert 0 < rounds(model.estimator_) < 100
    assert risk.mean() == pytest.approx(y.mean(), rel=0.1)
    assert log_loss(y_test, risk) < 1.05 * log_loss(y_test, truth)


def test_parameters_that_would_mislead_are_refused():
    lightgbm = pytest.importorskip("lightgbm")
    X, y = population(0)
    trees = lightgbm.LGBMClassifier(n_estimators=30, num_leaves=4, verbose=-1, n_jobs=1)
    model, earlier = CorrectedClassifier(trees, sampler()), sklearn.clone(trees).fit(*sampler().fit_resample(X, y))
    with pytest.raises(ValueError, match="would leave init_score out"):
        model.fit(X, y, init_score=X.x)
    with pytest.raises(TypeError, match="give them as cluster="):
        model.fit(X, y, groups=X.index)
    with pytest.raises(TypeError, match="frozen model is not fitted"):
        CorrectedClassifier(FrozenEstimator(earlier), skcbs.RandomSample()).fit(X, y, sample_wieght=None)
    with pytest.raises(ValueError, match="Every fold would start from init_model"):
        model.fit(X, y, init_model=earlier)
    model.set_params(method="prior").fit(X, y, init_model=earlier)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)


def test_catboost_gets_its_set_under_routing():
    (X, y), validation = population(0), population(1)
    inner, params, rounds = booster("catboost", *validation)
    with sklearn.config_context(enable_metadata_routing=True):
        pipe = skcbs.make_pipeline(sampler(), doubled(), CorrectedClassifier(inner, cv=2)).fit(X, y, **params)
    assert rounds(pipe[-1].estimator_) < 100
