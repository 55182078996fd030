"""A fit that raises no warning is the maximum, whatever outliers the rows hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import skcbs

DESIGN = skcbs.PopulationShares(0.05)
MODELS = pytest.mark.parametrize("model", ["logit", "probit", "cloglog"])


@MODELS
@pytest.mark.parametrize("n_rows", [500, 6_000])
@pytest.mark.parametrize("cov_type", ["design", None])
@pytest.mark.parametrize("code", [999_999_999, 1e20])
def test_a_code_that_the_slope_explains_leaves_the_fit_of_the_other_rows(case_control, model, n_rows, cov_type, code):
    X, y = case_control(n_rows)
    row = np.argmax(y)
    X[row, 0] = code
    fit = skcbs.WESMLClassifier(skcbs.RandomSample(), model=model, cov_type=cov_type).fit
    assert_allclose(fit(X, y).params_, fit(np.delete(X, row, axis=0), np.delete(y, row)).params_, atol=1e-6)


@MODELS
@pytest.mark.parametrize("n_rows", [500, 6_000])
def test_the_size_of_such_a_code_does_not_matter(estimator, case_control, model, n_rows):
    X, y = case_control(n_rows)
    fits = []
    for code in (1e3, 999_999_999):
        X[np.argmax(y), 0] = code
        fits.append(estimator(DESIGN, model=model).fit(X, y).params_)
    assert_allclose(*fits, atol=1e-5)


@MODELS
def test_on_heavy_tails_no_nearby_point_is_higher(case_control, model):
    X, y = case_control(8_000, 2)
    X = np.exp(4 * X)
    fit = skcbs.WESMLClassifier(skcbs.RandomSample(), model=model).fit(X, y)

    def height(scale):
        return fit.predict_log_proba(X * scale)[np.arange(len(y)), y].sum()

    for scale in ([0, 0], [0.9, 1], [1.1, 1], [1, 0.9], [1, 1.1]):
        assert height(np.array(scale)) < height(1.0) + 1e-8


def test_more_iterations_cure_the_warning_that_asks_for_them(case_control):
    X, y = case_control()
    X[np.argmax(y), 0] = 999_999_999
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        skcbs.WESMLClassifier(DESIGN, max_iter=8).fit(X, y)
    assert skcbs.WESMLClassifier(DESIGN).fit(X, y).params_[1] == pytest.approx(1, abs=0.3)
