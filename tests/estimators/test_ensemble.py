"""The folds of a recalibration, the ensemble of their models, and what the wrapped model passes on."""

from typing import ClassVar

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, StratifiedGroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import skcbs
from skcbs import ChoiceBasedSampler, CorrectedClassifier
from skcbs.exceptions import DesignError


class Tree(DecisionTreeClassifier):
    """Lists the rows of each of its fits."""

    fits: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        Tree.fits.append(X.index)
        return super().fit(X, y, sample_weight)


def tree(kind=DecisionTreeClassifier):
    return kind(max_depth=5, random_state=0)


def sampler(**arguments):
    return ChoiceBasedSampler(random_state=0, **arguments)


@pytest.fixture(scope="module")
def world():
    """Features, labels and true risks, at a prevalence of about 1%."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60_000, 4)), columns=list("abcd"))
    risk = 1 / (1 + np.exp(5.2 - X.a + 0.5 * X.b))
    return X, (rng.random(len(X)) < risk).astype(int), risk


@pytest.fixture(autouse=True)
def forget():
    Tree.fits.clear()


def test_each_model_has_its_own_controls_at_the_ratio_asked_for(world):
    X, y, _ = world
    model = CorrectedClassifier(tree(Tree), sampler(), ensemble=True).fit(X, y)
    assert len(model.estimators_) == len(Tree.fits) == 5
    assert not hasattr(model, "estimator_")
    controls = np.concatenate([rows[y[rows] == 0] for rows in Tree.fits])
    assert len(np.unique(controls)) == len(controls)
    assert len(controls) == pytest.approx(5 * 4 * y.sum(), rel=0.02)
    assert sum(y[rows].sum() for rows in Tree.fits) == 4 * y.sum()


@pytest.mark.parametrize(
    "design",
    [
        sampler(),
        sampler(ratio=20),
        sampler(cells="band"),
        sampler(sizes={0: 2000, 1: 400}),
        sampler(rates={0: 0.05, 1: 1.0}, scheme="bernoulli"),
        skcbs.InformativeSampler(random_state=0),
    ],
    ids=repr,
)
def test_an_ensemble_is_calibrated_and_nearer_the_truth_than_one_model(world, design):
    X, y, risk = world
    X = X.assign(band=X.c > 0)
    single, ensemble = (CorrectedClassifier(tree(), design, ensemble=on).fit(X, y) for on in (False, True))
    found = ensemble.predict_proba(X)
    assert found[:, 1].mean() == pytest.approx(y.mean(), rel=0.06)
    truth = np.column_stack([1 - risk, risk])
    assert special.rel_entr(truth, found).sum() < 0.9 * special.rel_entr(truth, single.predict_proba(X)).sum()
    np.testing.assert_allclose(np.exp(ensemble.predict_log_proba(X)), found)


def test_an_ensemble_is_the_same_from_a_lazy_frame_and_on_two_workers(world):
    X, y, _ = world
    frame = pl.from_pandas(X.assign(y=y, id=X.index))
    model = CorrectedClassifier(tree(), sampler(id_column="id"), ensemble=True)
    expected = model.fit(frame, "y").predict_proba(frame[:100])
    np.testing.assert_allclose(model.fit(frame.lazy(), "y").predict_proba(frame[:100]), expected)
    with joblib.parallel_config("threading"):
        np.testing.assert_allclose(model.set_params(n_jobs=2).fit(frame, "y").predict_proba(frame[:100]), expected)


def test_an_ensemble_of_a_drawn_sample_or_a_table_of_counts_is_calibrated(world):
    X, y, _ = world
    draw = sampler()
    model = CorrectedClassifier(tree(), ensemble=True)
    drawn = draw.fit_resample(X, y)
    assert model.set_params(design=draw.design_).fit(*drawn).predict_proba(X)[:, 1].mean() == pytest.approx(
        y.mean(), 0.1
    )
    table = X[["a", "b"]].round().assign(y=y).value_counts().reset_index()
    model.set_params(design=sampler()).fit(table[["a", "b"]], table.y, table["count"])
    assert model.predict_proba(X[["a", "b"]].round())[:, 1].mean() == pytest.approx(y.mean(), rel=0.06)
    with pytest.raises(DesignError, match="table of counts"):
        model.set_params(cv=KFold(3)).fit(table[["a", "b"]], table.y, table["count"])


def test_an_ensemble_needs_folds(world):
    X, y, _ = world
    for model in (
        CorrectedClassifier(tree(), sampler(), ensemble=True, method="prior"),
        CorrectedClassifier(FrozenEstimator(tree().fit(X[:999], y[:999])), skcbs.RandomSample(), ensemble=True),
    ):
        with pytest.raises(ValueError, match="needs method='auto' and an unfrozen model"):
            model.fit(X, y)


def test_verbose_reports_the_folds(world, capsys):
    CorrectedClassifier(tree(), sampler(), cv=3, verbose=1).fit(*world[:2])
    assert "3 out of   3" in capsys.readouterr().err


def test_a_splitter_is_given_the_sample_and_positions_name_the_input(world):
    X, y, _ = world
    model = CorrectedClassifier(tree(Tree), sampler(), cv=TimeSeriesSplit(3)).fit(X, y)
    whole, *folds = Tree.fits
    assert [rows.tolist() for rows in folds] == [whole[train].tolist() for train, _ in model.cv.split(whole)]
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)
    for cv in (PredefinedSplit(np.where(X.index < 40_000, -1, 0)), [(np.arange(40_000), np.arange(40_000, 60_000))]):
        model.set_params(cv=cv).fit(X, y)
        assert Tree.fits[-1].tolist() == whole[whole < 40_000].tolist()


@pytest.mark.parametrize("cv", [3, GroupKFold(3), StratifiedGroupKFold(3)], ids=repr)
@pytest.mark.parametrize("ensemble", [False, True])
def test_no_cluster_is_split(world, cv, ensemble):
    X, y, _ = world
    model = CorrectedClassifier(tree(Tree), sampler(), cv=cv, cluster="customer", ensemble=ensemble)
    model.fit(X.assign(customer=X.index % 50), y)
    assert np.bincount(np.concatenate([np.unique(rows % 50) for rows in Tree.fits[-3:]])).tolist() == [2] * 50


@pytest.mark.parametrize(
    ("cv", "cluster", "message"),
    [
        (KFold(3), "customer", "one cluster on both sides"),
        (GroupKFold(3), None, "needs groups"),
        ([(np.arange(60_000), np.arange(30_000))], None, "also predicts"),
        ([(np.arange(3), np.arange(3, 60_000))], None, "no row of some class"),
        (PredefinedSplit(np.arange(6000) % 3), None, "fit was given 60,000"),
        (PredefinedSplit(np.arange(90_000) % 3), None, "fit was given 60,000"),
        (1, None, "cv must be"),
        ("prefit", None, "cv must be"),
    ],
)
def test_folds_that_would_mislead_are_refused(world, cv, cluster, message):
    X, y, _ = world
    with pytest.raises(ValueError, match=message):
        CorrectedClassifier(tree(), sampler(), cv=cv, cluster=cluster).fit(X.assign(customer=X.index % 50), y)


@pytest.mark.parametrize("inner", [tree(), LogisticRegression()], ids=["importances", "coefficients"])
@pytest.mark.parametrize("ensemble", [False, True])
def test_selectors_find_the_features_that_matter(world, inner, ensemble):
    X, y, _ = world
    model = CorrectedClassifier(inner, sampler(), ensemble=ensemble, cv=2)
    assert SelectFromModel(model, max_features=2, threshold=-np.inf).fit(X, y).get_support().tolist() == [1, 1, 0, 0]
    if not ensemble:
        assert RFECV(model, cv=2).fit(X, y).support_[0]
    model.fit(X, y)
    assert hasattr(model, "coef_") != hasattr(model, "feature_importances_")
    assert not hasattr(model.set_params(estimator=make_pipeline(StandardScaler(), inner)).fit(X, y), "coef_")


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    shop = rng.integers(40, size=40_000)
    X = pd.DataFrame(
        {"shop": shop.astype(str), "x": rng.normal(size=len(shop)), "kind": rng.integers(5, size=len(shop))}
    )
    return X, rng.logistic(size=len(X)) + X.x + rng.normal(size=40)[shop] > 4.5


def encoding(encoder, column, **arguments):
    return make_column_transformer((encoder, [column]), ("passthrough", ["x"]), **arguments)


@pytest.mark.filterwarnings("ignore:.*random_state.*:FutureWarning")
@pytest.mark.parametrize("last", [skcbs.WESMLClassifier(), skcbs.PriorCorrectedLogit(), CorrectedClassifier(tree())])
def test_a_target_encoder_on_a_matched_column_is_refused(shops, last):
    X, y = shops
    X = X.assign(alias="shop " + X.shop, till=X.shop + "-" + (X.kind % 2).astype(str))
    nested = make_pipeline(TargetEncoder(), StandardScaler())
    beside_sparse = make_column_transformer(
        (TargetEncoder(), ["shop"]), (OneHotEncoder(), ["kind"]), sparse_threshold=1
    )
    for step in (encoding(TargetEncoder(), "shop"), encoding(nested, "alias"), encoding(nested, "till"), beside_sparse):
        with pytest.raises(DesignError, match="target encoder"):
            skcbs.make_pipeline(sampler(cells="shop"), step, last).fit(X, y)


@pytest.mark.filterwarnings("ignore::skcbs.exceptions.SeparationWarning", "ignore::skcbs.exceptions.DesignWarning")
def test_the_ways_out_for_a_target_encoder_give_the_right_risks(shops):
    X, y = shops
    X = X.assign(rate=np.log(y.groupby(X.shop).transform("mean") + 1e-3))
    for draw, step in [
        (sampler(), encoding(TargetEncoder(), "shop")),
        (sampler(cells="shop"), encoding(OneHotEncoder(), "shop")),
        (sampler(cells="shop"), encoding("passthrough", "rate")),
    ]:
        pipe = skcbs.make_pipeline(draw, step, skcbs.PriorCorrectedLogit()).fit(X, y)
        assert pipe.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.08)
    other_column = skcbs.make_pipeline(
        sampler(cells="shop"), encoding(TargetEncoder(), "kind"), skcbs.WESMLClassifier()
    )
    assert other_column.fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.08)


def test_a_target_encoder_inside_the_wrapped_model_is_refused_too(shops):
    X, y = shops
    model = CorrectedClassifier(make_pipeline(encoding(TargetEncoder(), "shop"), tree()), sampler())
    with pytest.raises(DesignError, match="target encoder"):
        model.fit(X, y, cells=X.shop)
    assert model.fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)
