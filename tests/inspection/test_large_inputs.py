"""Effects of many classes against finite differences, and the memory of tests and errors on many rows."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from threadpoolctl import threadpool_limits

import skcbs
from skcbs import inspection
from skcbs._numerics import blocks
from skcbs.inspection import _effect


@pytest.mark.parametrize("elastic", [False, True])
def test_effects_of_many_classes_have_the_errors_of_their_numerical_influences(elastic, monkeypatch):
    monkeypatch.setattr(_effect, "_TERMS_PER_BATCH", 5)
    rng, n_classes, n_rows = np.random.default_rng(0), 8, 400
    y = rng.integers(n_classes, size=n_rows)
    X = np.column_stack([rng.normal(2 + y / 5), rng.random(n_rows) < 0.3 + y / 20])
    model = skcbs.WESMLClassifier(skcbs.RandomSample(), alpha=0, tol=1e-10).fit(X, y)
    with_ones = np.column_stack([np.ones(n_rows), X])

    def proba(params, rows=with_ones):
        index = np.column_stack([np.zeros(n_rows), rows @ params.reshape(-1, 3).T])
        return np.exp(index) / np.exp(index).sum(axis=1, keepdims=True)

    def effects(params, weights):
        slopes = np.append(0, params[1::3])
        rates = proba(params) * (slopes - proba(params) @ slopes[:, None])
        if elastic:
            return weights @ (rates * X[:, :1]) / (weights @ proba(params))
        at_zero, at_one = (proba(params, with_ones * [1, 1, 0] + [0, 0, value]) for value in (0, 1))
        return weights @ np.hstack([rates, at_one - at_zero]) / weights.sum()

    # Complex steps give derivatives to full precision.
    params, ones, step = model.params_, np.ones(n_rows), 1e-20
    in_params = np.array([effects(params + 1j * step * unit, ones).imag / step for unit in np.eye(len(params))])
    in_weights = np.array([effects(params, ones + 1j * step * unit).imag / step for unit in np.eye(n_rows)])

    def scores(params):
        return ((np.eye(n_classes)[y] - proba(params))[:, 1:, None] * with_ones[:, None]).reshape(n_rows, -1)

    hessian = -np.array([scores(params + 1j * step * unit).sum(axis=0).imag / step for unit in np.eye(len(params))])
    influence = in_weights + scores(params) @ np.linalg.solve(hessian, in_params)

    table = (inspection.elasticities if elastic else inspection.marginal_effects)(model, X, y)
    assert_allclose(table.estimate, effects(params, ones), rtol=1e-10)
    assert_allclose(table.std_error, np.linalg.norm(influence, axis=0), rtol=1e-8)


def test_many_columns_together_have_the_effects_of_each_alone():
    rng = np.random.default_rng(0)
    y, by = rng.integers(3, size=(2, 300))
    X = rng.normal(size=(300, 5)) + y[:, None] / 4
    model = skcbs.WESMLClassifier(skcbs.PopulationShares({0: 0.1, 1: 0.8, 2: 0.1})).fit(X, y)
    together, alone = (inspection.marginal_effects(model, X, y, columns, by=by) for columns in (None, "x4"))
    assert_allclose(together.estimate[-9:], alone.estimate, rtol=1e-11)
    assert_allclose(together.std_error[-9:], alone.std_error, rtol=1e-11)


def test_the_specification_test_takes_cells_whose_only_case_would_have_left_no_controls():
    rng = np.random.default_rng(0)
    n_cases = np.array([1, 2] * 6)
    cell = np.arange(12).repeat(6 * n_cases)
    y = np.concatenate([np.arange(6 * n) < n for n in n_cases]).astype(int)
    X = rng.normal(y)[:, None]
    counts = {(t, label): (40, n)[label] for t, n in enumerate(n_cases) for label in (0, 1)}
    design = skcbs.MatchedSample(counts, ratio=5)
    fits = [cls(design).fit(X, y, cells=cell) for cls in (skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit)]
    assert 0.01 < inspection.specification_test(*fits, X, y, cells=cell).p_value < 1


@pytest.fixture
def many_rows(monkeypatch):
    """Blocks are made as small beside these rows as they are beside a million."""
    monkeypatch.setattr(blocks, "_BLOCK_FLOATS", 20_000)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30_000, 20))
    return X, rng.random(len(X)) < special.expit(X[:, 0] - 1)


def peak_bytes(function):
    with threadpool_limits(1):
        tracemalloc.start()
        function()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


def test_the_specification_test_holds_less_than_a_copy_of_x(many_rows):
    X, y = many_rows
    design, test = skcbs.PopulationShares(0.01), inspection.specification_test
    fits = [cls(design).fit(X, y) for cls in (skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit)]
    assert peak_bytes(lambda: test(*fits, X, y)) < X.nbytes


def test_dyadic_errors_under_shares_hold_no_sums_for_lone_pairs(many_rows):
    X, y = many_rows
    pairs = skcbs.Dyadic(*np.random.default_rng(0).integers(2_000, size=(2, len(y))))
    model = skcbs.WESMLClassifier(skcbs.PopulationShares(0.01))
    assert peak_bytes(lambda: model.fit(X, y, cluster=pairs)) < 2 * X.nbytes
    # With frequencies, every pair's sums are formed.
    with_sums = skcbs.WESMLClassifier(model.design).fit(X, y, cluster=pairs, sample_weight=np.full(len(y), 2))
    assert_allclose(model.covariance_, with_sums.covariance_, rtol=1e-6, atol=1e-12)
