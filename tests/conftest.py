"""Data and estimators that many tests share."""

import sys
from importlib import import_module, util
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import skcbs


class Study(NamedTuple):
    """A population, and a sample drawn from it on the outcome within the cells in the column "site"."""

    population: pd.DataFrame
    outcome: pd.Series
    X: pd.DataFrame
    y: pd.Series
    counts: pd.Series

    @property
    def features(self):
        return self.X.drop(columns="site")


@pytest.fixture(params=["WESMLClassifier", "PriorCorrectedLogit", "CosslettLogit"])
def estimator(request):
    return getattr(skcbs, request.param)


@pytest.fixture(scope="session")
def import_benchmark():
    """Imports a module of benchmarks/ by the folder's path, since an installed package may have taken its name."""
    spec = util.spec_from_file_location("skcbs_benchmarks", Path(__file__).parents[1] / "benchmarks" / "__init__.py")
    sys.modules[spec.name] = util.module_from_spec(spec)
    return lambda module: import_module(f"{spec.name}.{module}")


@pytest.fixture(scope="session")
def study():
    rng = np.random.default_rng(11)
    size = 30_000
    site = rng.integers(3, size=size)
    X = pd.DataFrame(
        {"age": rng.normal(0.5 * site, 1), "smoker": rng.binomial(1, 0.3, size), "site": np.array(list("abc"))[site]}
    )
    y = pd.Series((-4.5 + 0.9 * X.age + 0.6 * X.smoker + rng.logistic(size=size) > 0).astype(int), name="y")
    kept = rng.random(size) < np.where(y, 0.6, np.array([0.02, 0.04, 0.06])[site])
    return Study(X, y, X[kept], y[kept], X.assign(y=y).value_counts(["site", "y"]))


@pytest.fixture(scope="session")
def case_control():
    """Draws normal features whose mean moves with the class. The logit's true slopes are that move."""

    def draw(n_rows=600, n_features=3, n_classes=2, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.integers(n_classes, size=n_rows)
        moves = np.outer(np.arange(n_classes), np.linspace(1, -0.5, n_features)) / (n_classes - 1)
        return rng.standard_normal((n_rows, n_features)) + moves[y], y

    return draw
