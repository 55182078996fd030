"""A fit is plain data, which belongs to one version."""

import pickle
import pickletools
from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import skcbs
from skcbs import _version, inspection
from skcbs._estimation import solve

ESTIMATORS = [skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit, skcbs.CosslettLogit, skcbs.ParametricLogit]


@pytest.fixture(scope="module")
def sample():
    y = np.repeat([0, 1], 200)
    return pd.DataFrame({"x": np.random.default_rng(0).normal(y / 2)}), y


def leaves(value):
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    return [leaf for part in value for leaf in leaves(part)] if isinstance(value, list | tuple) else [value]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_fit_holds_nothing_that_can_be_called(sample, estimator):
    model = estimator(skcbs.PopulationShares(0.05), model="probit").fit(*sample)
    assert not any(map(callable, leaves(model._fit_)))
    assert_array_equal(pickle.loads(pickle.dumps(model)).covariance_, model.covariance_)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_effects_know_the_rows_without_solving_again(sample, estimator, monkeypatch):
    X, y = sample
    model = estimator(skcbs.PopulationShares(0.05), model="probit").fit(X, y)
    expected = inspection.marginal_effects(model, X, y).std_error
    monkeypatch.setattr(solve, "maximize", None)
    assert inspection.marginal_effects(model, X[::-1], y[::-1]).std_error == pytest.approx(expected)
    for other in [(X.assign(x=X.x.shift(fill_value=0)), y), (pd.concat([X, X]), np.r_[y, y]), (X[1:], y[1:])]:
        with pytest.raises(ValueError, match="not the data that the model was fitted to"):
            inspection.marginal_effects(model, *other)


@pytest.mark.parametrize(
    "make",
    [
        lambda X, y: skcbs.PriorCorrectedLogit(skcbs.PopulationShares(0.05)).fit(X, y),
        lambda X, y: skcbs.make_pipeline(skcbs.Formula("x"), skcbs.WESMLClassifier(skcbs.RandomSample())).fit(X, y),
        lambda X, y: skcbs.Formula("x").fit(X),
        lambda X, y: skcbs.ChoiceBasedSampler(),
        lambda X, y: skcbs.PopulationShares(0.05),
    ],
)
def test_a_pickle_of_another_version_is_refused_before_any_of_it_loads(sample, make, monkeypatch):
    stored = pickle.dumps(make(*sample))
    modules = [text for _, text, _ in pickletools.genops(stored) if str(text).startswith("skcbs")]
    assert modules[1] == "skcbs._version"  # after the object's own class, and before any other
    written_by = skcbs.__version__
    monkeypatch.setattr(_version, "__version__", "9.9")
    with pytest.raises(ValueError, match=f"written by skcbs {written_by}, and this is version 9.9"):
        pickle.loads(stored)


def test_a_pickle_with_no_version_is_of_the_first_release():
    with pytest.raises(ValueError, match=r"written by skcbs 0\.1\.0"):
        skcbs.WESMLClassifier().__setstate__({"design": None})
