"""A population, a sample of it with exact rates, and scikit-learn's fit to compare with."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import skcbs


def plain_logit(X, y, weights=None):
    fit = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12).fit(X, y, weights)
    return np.r_[fit.intercept_, fit.coef_[0]]


class Drawn(NamedTuple):
    """Rows with the columns "age", "smoker" and "site", and the weights under which they stand for the population."""

    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray
    design: object

    @property
    def features(self):
        return self.X[["age", "smoker"]]

    @property
    def params(self):
        """The weighted logit's intercept and slopes."""
        return plain_logit(self.features, self.y, self.weights)


@pytest.fixture(scope="session")
def logit():
    """Gives the intercept and slopes of scikit-learn's logit, with no penalty."""
    return plain_logit


@pytest.fixture(scope="session")
def population():
    """The logit's true parameters are -4, 0.9 and 0.6. A site moves age, and has no effect of its own."""
    rng, size = np.random.default_rng(5), 20_000
    site = rng.integers(3, size=size)
    X = pd.DataFrame({"age": rng.normal(site - 1, 1), "smoker": rng.binomial(1, 0.3, size)})
    y = pd.Series((rng.logistic(size=size) < -4 + 0.9 * X.age + 0.6 * X.smoker) * 1, name="y")
    return Drawn(X.assign(site=np.array(list("abc"))[site]), y, np.ones(size), skcbs.RandomSample())


def draw(population, cells, rates):
    """Every case, and a fixed share of the controls of each site."""
    strata = population.X.assign(y=population.y).groupby([*cells, "y"])
    sizes = strata.age.transform("size")
    wanted = np.where(population.y, sizes, np.round(sizes * population.X.site.map(rates)))
    kept = strata.cumcount() < wanted
    design = skcbs.PopulationCounts(strata.size().to_dict(), cells=cells or None)
    return Drawn(population.X[kept], population.y[kept], (sizes / wanted)[kept].to_numpy(), design)


@pytest.fixture(scope="session")
def sample(population):
    """Drawn on the outcome alone."""
    return draw(population, [], {"a": 0.1, "b": 0.1, "c": 0.1})


@pytest.fixture(scope="session")
def by_site(population):
    """Drawn on the outcome and the site."""
    return draw(population, ["site"], {"a": 0.02, "b": 0.06, "c": 0.25})


@pytest.fixture(scope="session")
def level(population):
    """Gives a model's mean risk in the population, over the prevalence."""
    return lambda model, X=population.features: model.predict_proba(X)[:, 1].mean() / population.y.mean()
