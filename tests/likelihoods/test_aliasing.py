"""Distinct columns are fitted however alike they are, and columns that differ by rounding are aliased."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import skcbs
from skcbs import inspection
from skcbs.exceptions import SeparationWarning

DESIGN = skcbs.PopulationShares(0.02)


def alike(kind, X):
    """Hard columns, and well-conditioned ones that span the same space and have the same last coefficient."""
    rng = np.random.default_rng(1)
    start, gap = np.rint(rng.uniform(0, 3e8, len(X))), np.rint(300 + 60 * X[:, 0])
    year = np.rint(4 * X[:, :1])
    rare = np.arange(len(X)) % 97 == 5
    other = np.rint(rng.uniform(0, 3e8, len(X)))
    coded = X[:, :2].copy()
    coded[7] = 999_999_999
    pairs = {
        "timestamps": (np.c_[1.7e9 + start, 1.7e9 + start + gap], np.c_[start, gap]),
        "nanoseconds": ((np.c_[start, start + gap].astype(np.int64) + 1_700_000_000) << 30, np.c_[start, gap] * 2**30),
        "rare date": (np.c_[X[:, 0], 20240101.0 + rare], np.c_[X[:, 0], rare]),
        "three ways": (np.c_[start, other, start + other + gap], np.c_[start, other, gap]),
        "powers of a year": ((2005 + year) ** np.arange(1, 5), year ** np.arange(1, 5)),
        "a row of codes": (coded, np.c_[coded[:, 0], coded[:, 1] - coded[:, 0]]),
    }
    return pairs[kind]


@pytest.mark.parametrize(
    "kind", ["timestamps", "nanoseconds", "rare date", "three ways", "powers of a year", "a row of codes"]
)
@pytest.mark.parametrize(
    ("n_rows", "n_classes", "model", "hold"),
    [(1_500, 2, "probit", np.asarray), (1_500, 3, "logit", sparse.csr_array), (9_000, 2, "logit", np.asarray)],
)
def test_distinct_columns_give_the_fit_of_a_sound_basis(estimator, case_control, kind, n_rows, n_classes, model, hold):
    X, y = case_control(n_rows, 3, n_classes)
    hard, easy = alike(kind, X)
    design = DESIGN if n_classes == 2 else skcbs.PopulationShares({0: 0.9, 1: 0.07, 2: 0.03})
    found, expected = (estimator(design, model=model).fit(held, y) for held in (hold(hard), easy))
    assert_allclose(found.params_[-1], expected.params_[-1], rtol=1e-4)
    assert_allclose(found.covariance_[-1, -1], expected.covariance_[-1, -1], rtol=1e-3)
    assert_allclose(found.predict_proba(hold(hard[8:])), expected.predict_proba(easy[8:]), rtol=1e-4)
    risks = inspection.risk(found, hold(hard[:5])), inspection.risk(expected, easy[:5])
    assert_allclose(risks[0].std_error, risks[1].std_error, rtol=1e-3)


def test_effects_of_close_timestamps(estimator, case_control):
    X, y = case_control()
    hard, easy = (
        inspection.marginal_effects(estimator(DESIGN).fit(held, y), held, y) for held in alike("timestamps", X)
    )
    assert_allclose([hard.estimate[1], hard.std_error[1]], [easy.estimate[1], easy.std_error[1]], rtol=1e-5)


def test_close_attributes_of_a_choice():
    rng = np.random.default_rng(0)
    leave, length = np.rint(rng.uniform(0, 3e8, (800, 3))), np.rint(rng.uniform(60, 600, (800, 3)))
    y = (rng.gumbel(size=(800, 3)) - length / 200).argmax(axis=1)
    model = skcbs.DiscreteChoice({"a": "a{}", "b": "b{}"})
    hard, easy = (
        skcbs.WESMLClassifier(skcbs.RandomSample(), model=model)
        .fit(pd.DataFrame(np.c_[leave, last], columns=["a0", "a1", "a2", "b0", "b1", "b2"]), y)
        .summary()["b"]
        for last in (leave + length, length)
    )
    assert_allclose([hard.estimate, hard.std_error], [easy.estimate, easy.std_error], rtol=1e-5)


@pytest.mark.parametrize("kind", ["float32 copy", "float32 sum", "heavy tails", "beside timestamps"])
def test_columns_equal_up_to_rounding_are_aliased(case_control, kind):
    X, y = case_control()
    single, times = X.astype(np.float32), alike("timestamps", X)[0]
    tails = np.exp(2 * single)
    X = {
        "float32 copy": np.c_[X, single[:, 0]],
        "float32 sum": np.c_[single, single[:, 0] + single[:, 1] / 3],
        "heavy tails": np.c_[tails, tails[:, 0] + tails[:, 1]],
        "beside timestamps": np.c_[X[:, 1], times, single[:, 1]],
    }[kind]
    with pytest.warns(SeparationWarning, match="terms 'x3' are aliased"):
        fit = skcbs.WESMLClassifier(DESIGN).fit(X, y)
    dropped = skcbs.WESMLClassifier(DESIGN).fit(X[:, :3], y)
    assert_allclose(fit.predict_proba(X), dropped.predict_proba(X[:, :3]), atol=1e-7)


def test_a_penalty_shares_a_coefficient_between_large_duplicates(case_control):
    X, y = case_control(n_features=1)
    slope = skcbs.WESMLClassifier(DESIGN).fit(X, y).coef_[0, 0]
    shared = skcbs.WESMLClassifier(DESIGN, alpha=1).fit(1e8 * np.c_[X, X], y).coef_[0]
    assert_allclose(1e8 * shared, slope / 2, rtol=1e-5)
