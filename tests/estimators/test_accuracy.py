"""Fits are right at extreme prevalences, scales and sizes, against a solver that shares nothing with ours."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from sklearn.linear_model import LogisticRegression

import skcbs
from skcbs import PopulationShares


def logit_root(X, y, weights=1.0, offset=0.0, start=0.0, alpha=0.0):
    Z = np.column_stack([np.ones(len(X)), X])
    sign, slopes = 2 * y - 1, np.arange(Z.shape[1]) > 0

    def score(params):
        return Z.T @ (weights * sign * special.expit(-sign * (Z @ params + offset))) - alpha * slopes * params

    def loss(params):
        return -np.sum(weights * special.log_expit(sign * (Z @ params + offset))) + alpha * params[1:] @ params[1:] / 2

    near = optimize.minimize(loss, start * ~slopes, jac=lambda params: -score(params)).x
    root = optimize.root(score, near, method="lm", tol=1e-14).x
    assert np.abs(score(root)).max() < 1e-7
    return root


def expected_params(estimator, X, y, prevalence, alpha=0.0):
    control_weight = (1 - prevalence) / prevalence * y.mean() / (1 - y.mean())
    if estimator is skcbs.WESMLClassifier:
        return logit_root(X, y, np.where(y, 1, control_weight), start=np.log(prevalence) - 1, alpha=alpha)
    return logit_root(X, y, offset=np.log(control_weight), start=np.log(prevalence), alpha=alpha)


@pytest.mark.parametrize("prevalence", [0.2, 1e-4, 1e-6, 1e-9])
@pytest.mark.parametrize("n_rows", [500, 60_000])
def test_any_prevalence_gives_the_converged_fit(estimator, case_control, prevalence, n_rows):
    X, y = case_control(n_rows)
    expected = expected_params(estimator, X, y, prevalence)
    for cov_type in ("design", None):
        assert_allclose(
            estimator(PopulationShares(prevalence), cov_type=cov_type).fit(X, y).params_, expected, atol=1e-7
        )


def test_the_penalty_is_on_the_summed_loss_with_cases_of_weight_one(estimator, case_control):
    X, y = case_control()
    assert_allclose(
        estimator(PopulationShares(1e-3), alpha=30).fit(X, y).params_,
        expected_params(estimator, X, y, 1e-3, 30),
        atol=1e-8,
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_alpha_one_is_scikit_learns_default_penalty(estimator, case_control):
    X, y = case_control()
    expected = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(estimator(skcbs.RandomSample(), alpha=1).fit(X, y).predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("model", ["logit", "probit", "cloglog"])
def test_a_prevalence_of_one_in_a_billion_is_reproduced_under_every_link(case_control, model):
    X, y = case_control()
    fit = skcbs.CosslettLogit(PopulationShares(1e-9), model=model).fit(X, y)
    assert fit.masses_ @ fit.predict_proba(X)[:, 1] == pytest.approx(1e-9, rel=1e-6)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("n_rows", "n_classes", "model"), [(500, 2, "logit"), (500, 2, "probit"), (500, 3, "logit"), (40_000, 2, "logit")]
)
def test_scaled_and_shifted_columns_give_the_same_fit(estimator, case_control, hold, n_rows, n_classes, model):
    X, y = case_control(n_rows, 4, n_classes)
    scale, origin = np.array([1e-6, 1e9, 60, 1]), np.array([0, 0, 1.7e9, -2020])
    design = PopulationShares(dict(enumerate([0.999, 0.001] if n_classes == 2 else [0.99, 0.009, 0.001])))
    moved = hold(X * scale + origin)
    plain, other = (estimator(design, model=model).fit(held, y) for held in (X, moved))
    assert_allclose(other.coef_ * scale, plain.coef_, atol=1e-7)
    assert_allclose(other.predict_proba(moved), plain.predict_proba(X), rtol=1e-6)
    errors = [np.sqrt(fit.covariance_.diagonal()).reshape(-1, 5)[:, 1:] for fit in (plain, other)]
    assert_allclose(errors[1] * scale, errors[0], rtol=1e-6)


def test_a_users_own_constant_column_serves_as_the_intercept_beside_timestamps(estimator, case_control):
    X, y = case_control()
    X[:, 1] = 1.7e9 + 60 * X[:, 1]
    expected = estimator(PopulationShares(0.01)).fit(X, y)
    own = estimator(PopulationShares(0.01), fit_intercept=False).fit(np.column_stack([np.ones(len(X)), X]), y)
    assert_allclose(own.params_, expected.params_, rtol=1e-6)
    assert_allclose(own.covariance_, expected.covariance_, rtol=1e-5)


@pytest.mark.parametrize("size", [1e3, 1e6, 1e9])
def test_an_outlier_is_neither_separation_nor_convergence(estimator, case_control, size):
    X, y = case_control()
    X[np.argmax(y), 0] = size
    rest = np.arange(len(y)) != np.argmax(y)
    assert_allclose(estimator(skcbs.RandomSample()).fit(X, y).params_, logit_root(X[rest], y[rest]), atol=1e-7)


@pytest.mark.parametrize("cov_type", ["design", None])
def test_a_column_that_the_subsample_misses_is_still_fitted(estimator, case_control, cov_type):
    X, y = case_control(50_000)
    rare = np.zeros((len(y), 2))
    rare[[*np.flatnonzero(y)[1:3], *np.flatnonzero(y == 0)[1:4]], 0] = 1
    rare[::700, 1] = 1
    for extra in (rare, rare[:, 1:]):
        wide = np.column_stack([X, extra])
        found = estimator(PopulationShares(0.01), cov_type=cov_type).fit(wide, y).params_
        assert_allclose(found, expected_params(estimator, wide, y, 0.01), atol=1e-6)


def test_standard_errors_of_a_large_fit_are_those_at_the_maximum(estimator, case_control):
    X, y = case_control(60_000)
    quick, exact = (estimator(PopulationShares(0.01), tol=tol).fit(X, y).summary().std_error for tol in (1e-6, 1e-14))
    assert_allclose(quick, exact, rtol=2e-5)
