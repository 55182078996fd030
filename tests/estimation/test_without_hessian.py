"""Under a ridge, wide models are fitted by conjugate gradients."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import skcbs
from skcbs._estimation import solve

WESML, PRIOR, COSSLETT = skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit, skcbs.CosslettLogit
SHARES = skcbs.PopulationShares(0.02)


def one_hot(n_classes=2, n_rows=1500, n_variables=3, n_levels=70):
    rng = np.random.default_rng(0)
    odds = 1 / np.arange(1, n_levels + 1)
    columns = rng.choice(n_levels, (n_rows, n_variables), p=odds / odds.sum()) + n_levels * np.arange(n_variables)
    X = sparse.csr_array((np.ones(columns.size), columns.ravel(), n_variables * np.arange(n_rows + 1)))
    utility = X @ rng.normal(0, 0.5, (X.shape[1], n_classes)) + rng.gumbel(size=(n_rows, n_classes))
    return sparse.csr_array(X.toarray()), utility.argmax(axis=1)


def hashed(X, n_columns):
    places = np.random.default_rng(1).choice(n_columns, X.shape[1], replace=False)
    return sparse.csr_array((X.data, places[X.indices], X.indptr), shape=(X.shape[0], n_columns)), places


def with_column(kind):
    X, y = one_hot()
    signal = y + np.random.default_rng(2).normal(size=len(y))
    columns = {
        "income": [5e4 + 2e4 * signal],
        "timestamp": [1.7e9 + 1e6 * signal],
        "start and end": [1.7e9 + 1e7 * X[:, [0]].toarray()[:, 0] + k * signal for k in (0, 1)],
        "outlier": [np.where(np.arange(len(y)) == y.argmax(), 1e12, signal)],
        "outlier on the wrong side": [np.where(np.arange(len(y)) == y.argmin(), 1e12, signal)],
        "tiny": [1e-9 * signal],
        "constant": [np.full(len(y), 7.0)],
    }[kind]
    return sparse.hstack([X, np.transpose(columns)], format="csr"), y


def assert_equals_the_fit_with_hessians(model, X, y, monkeypatch, **fit_params):
    found = model.fit(X, y, **fit_params).decision_function(X)
    covariance = model.covariance_
    monkeypatch.setattr(solve, "_LEAST_WITHOUT_HESSIAN", np.inf)
    assert_allclose(found, model.fit(X, y, **fit_params).decision_function(X), rtol=1e-6, atol=1e-6)
    if covariance is not None:
        assert_allclose(covariance.diagonal(), model.covariance_.diagonal(), rtol=1e-5)


def test_agrees_with_scikit_learn_and_forms_no_hessian(monkeypatch):
    monkeypatch.delattr("skcbs._models.index.LinearIndex.gram")
    X, y = one_hot()
    peer = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(X, y)
    ours = PRIOR(skcbs.RandomSample(), alpha=2, cov_type=None).fit(X, y)
    assert_allclose(ours.params_, np.append(peer.intercept_, peer.coef_), atol=1e-7)


@pytest.mark.parametrize(
    "model",
    [
        WESML(SHARES, alpha=1),
        PRIOR(SHARES, alpha=1),
        COSSLETT(SHARES, alpha=1, cov_type=None),
        WESML(SHARES, alpha=1e-6, cov_type=None),
        WESML(SHARES, alpha=1, cov_type=None, fit_intercept=False),
        PRIOR(SHARES, alpha=1, cov_type=None, model="cloglog"),
        COSSLETT(SHARES, alpha=1, model="probit"),
        PRIOR(SHARES, alpha=1, bias_correction="king-zeng"),
    ],
    ids=str,
)
def test_every_estimator_gets_what_hessians_give(model, monkeypatch):
    X, y = one_hot()
    assert_equals_the_fit_with_hessians(model, X, y, monkeypatch, sample_weight=1 + np.arange(len(y)) % 3)


def test_several_classes_get_what_hessians_give(monkeypatch):
    model = WESML(skcbs.PopulationShares({0: 0.8, 1: 0.15, 2: 0.05}), alpha=1, cov_type=None)
    assert_equals_the_fit_with_hessians(model, *one_hot(3), monkeypatch)


AWKWARD = ["income", "timestamp", "start and end", "outlier", "outlier on the wrong side", "tiny", "constant"]


@pytest.mark.parametrize("kind", AWKWARD)
def test_an_awkward_column_gets_what_hessians_give(kind, monkeypatch):
    assert_equals_the_fit_with_hessians(PRIOR(SHARES, alpha=1, cov_type=None), *with_column(kind), monkeypatch)


@pytest.mark.parametrize("kind", [kind for kind in AWKWARD if kind != "start and end"])
def test_past_the_limit_an_awkward_column_gets_the_same_fit(kind):
    X, y = with_column(kind)
    wide, _ = hashed(X, 6000)
    found = PRIOR(SHARES, alpha=1, cov_type=None).fit(wide, y).predict_proba(wide)
    assert_allclose(found, PRIOR(SHARES, alpha=1).fit(X, y).predict_proba(X), rtol=1e-5)


@pytest.mark.parametrize("estimator", [WESML, PRIOR, COSSLETT])
def test_hashed_columns_are_fitted_in_little_memory(estimator):
    X, y = one_hot()
    wide, places = hashed(X, 2**16)
    tracemalloc.start()
    model = estimator(SHARES, alpha=1, cov_type=None).fit(wide, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    narrow = estimator(SHARES, alpha=1).fit(X, y)
    assert_allclose(model.coef_[:, places], narrow.coef_, atol=1e-7)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(wide), narrow.predict_proba(X), rtol=1e-6)
    assert model.loglik_ == pytest.approx(narrow.loglik_)


def test_the_refusal_of_a_wide_model_gives_ways_out_that_work():
    X, y = one_hot()
    wide, _ = hashed(X, 6000)
    cells = np.arange(len(y)) % 2
    design = skcbs.PopulationCounts({(0, 0): 50_000, (0, 1): 1000, (1, 0): 90_000, (1, 1): 1000})
    for refused in [PRIOR(design), PRIOR(design, alpha=1), PRIOR(design, alpha=1, cov_type=None)]:
        with pytest.raises(ValueError, match=r"limit is 5,000 wherever.*check_cells=False"):
            refused.fit(wide, y, cells=cells)
    for model in [WESML(design, alpha=1, cov_type=None), PRIOR(design, alpha=1, cov_type=None, check_cells=False)]:
        found = model.fit(wide, y, cells=cells).predict_proba(wide)
        assert_allclose(found, model.set_params(cov_type="design").fit(X, y, cells=cells).predict_proba(X), rtol=1e-6)


@pytest.mark.parametrize(("kind", "max_iter"), [("income", 1), ("start and end", 30)])
def test_past_the_limit_a_maximum_that_is_not_proved_warns(kind, max_iter):
    X, y = with_column(kind)
    with pytest.warns(ConvergenceWarning):
        PRIOR(SHARES, alpha=1, cov_type=None, max_iter=max_iter).fit(hashed(X, 6000)[0], y)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(value):
    X, y = one_hot()
    X.data[5] = value
    with pytest.raises(ValueError, match=r"NaN|inf"):
        WESML(SHARES, alpha=1, cov_type=None).fit(X, y)
