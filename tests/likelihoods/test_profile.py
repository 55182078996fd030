"""Cosslett's profile against a direct maximisation over the coefficients and a mass on every row."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import skcbs
from skcbs._fitting import methods

CLASSES = {"binary": [[0], [1]], "three": [[0], [1], [2]], "grouped": [[0], [1, 2]]}


class Tiny(NamedTuple):
    """A sample, with the population's counts by cell and group of classes."""

    x: np.ndarray
    y: np.ndarray
    cell: np.ndarray
    groups: list
    counts: np.ndarray
    model: str

    def design(self, known, **arguments):
        labels = [group[0] if len(group) == 1 else frozenset(group) for group in self.groups]
        scale = self.counts.sum() if known == "shares" else 1
        table = {(t, labels[g]): count / scale for (t, g), count in np.ndenumerate(self.counts)}
        return (skcbs.PopulationShares if known == "shares" else skcbs.PopulationCounts)(table, **arguments)

    def fit(self, known, **arguments):
        model = skcbs.CosslettLogit(self.design(known, **arguments), model=self.model, tol=1e-9)
        return model.fit(self.x[:, None], self.y, cells=self.cell)


def proba(model, params, x):
    index = params[::2, None] + params[1::2, None] * x
    if model == "logit":
        return special.softmax(np.vstack([np.zeros(len(x)), index]), axis=0)
    risk = special.ndtr(index[0]) if model == "probit" else -np.expm1(-np.exp(index[0]))
    return np.maximum([1 - risk, risk], 1e-300)


def tiny(classes, model="logit", n_cells=2, size=14):
    rng, groups = np.random.default_rng(3), CLASSES[classes]
    cell = rng.integers(n_cells, size=400)
    x = rng.normal(0.5 * cell)
    truth = np.array([-1.0, 0.7] if classes == "binary" else [-1.0, 0.7, -1.2, -0.5])
    y = (rng.random(400) > proba(model, truth, x).cumsum(axis=0)).sum(axis=0)
    strata = [[np.flatnonzero((cell == t) & np.isin(y, group)) for group in groups] for t in range(n_cells)]
    rows = np.concatenate([members[: size + t] for t, line in enumerate(strata) for members in line])
    return Tiny(x[rows], y[rows], cell[rows], groups, np.array([[len(m) for m in line] for line in strata]), model)


def brute_force(data, known):
    """The coefficients, and each row's mass in its cell."""
    size, in_cell = 2 * data.y.max(), data.cell == np.arange(len(data.counts))[:, None]
    drawn = np.array([[np.isin(data.y[rows], group).sum() for group in data.groups] for rows in in_cell])
    given = data.counts / data.counts.sum(axis=1, keepdims=True)

    def shares(point):
        by_class = in_cell * np.exp(point[size:]) @ proba(data.model, point[:size], data.x).T
        return np.column_stack([by_class[:, group].sum(axis=1) for group in data.groups])

    def loss(point):
        own = proba(data.model, point[:size], data.x)[data.y, np.arange(len(data.y))]
        unseen = np.sum((data.counts - drawn) * np.log(shares(point))) if known == "counts" else 0
        return -(np.log(own).sum() + point[size:].sum() + unseen)

    def constraints(point):
        return (shares(point) - given).ravel() if known == "shares" else shares(point).sum(axis=1) - 1

    start = np.append(np.tile([-1.0, 0.1], size // 2), -np.log(in_cell.sum(axis=1))[data.cell])
    best = optimize.minimize(
        loss,
        start,
        method="SLSQP",
        jac="3-point",
        constraints={"type": "eq", "fun": constraints},
        bounds=[(-5, 5)] * size + [(-12, 0)] * len(data.y),
        options={"ftol": 1e-13, "maxiter": 500},
    )
    return best.x[:size], np.exp(best.x[size:])


@pytest.mark.parametrize("known", ["counts", "shares"])
@pytest.mark.parametrize(
    ("classes", "model", "n_cells"),
    [("three", "logit", 2), ("grouped", "logit", 2), ("binary", "probit", 1), ("binary", "cloglog", 2)],
)
def test_coefficients_and_masses_agree_with_brute_force(classes, model, n_cells, known):
    data = tiny(classes, model, n_cells)
    params, masses = brute_force(data, known)
    fitted = data.fit(known)
    assert fitted.summary().facts["Likelihood"] == "Cosslett's profile"
    assert_allclose(fitted.params_, params, atol=1e-5)
    assert_allclose(fitted.masses_, masses * (data.counts.sum(axis=1) / data.counts.sum())[data.cell], rtol=1e-4)


@pytest.mark.parametrize("known", ["counts", "shares"])
@pytest.mark.parametrize("classes", CLASSES)
def test_the_shortcut_for_a_logit_with_one_cell_equals_the_general_profile(classes, known, monkeypatch):
    data = tiny(classes, n_cells=1, size=30)
    short = data.fit(known)
    monkeypatch.setattr(methods, "cosslett_shortcut", lambda problem, options: None)
    general = data.fit(known)
    assert short._fit_.method != general._fit_.method
    assert_allclose(short.params_, general.params_, atol=1e-7)
    assert_allclose(short.covariance_, general.covariance_, atol=1e-7)
    assert_allclose(short.masses_, general.masses_, rtol=1e-6)


def test_a_survey_as_large_as_a_cohort_is_fitted_as_its_counts():
    data = tiny("three")
    surveyed, counted = data.fit("shares", survey_size=400), data.fit("counts")
    assert_allclose(surveyed.params_, counted.params_, atol=1e-8)
    assert_allclose(surveyed.covariance_, counted.covariance_, atol=1e-8)


def test_errors_fall_to_those_of_exact_shares_as_the_survey_grows():
    data = tiny("binary", size=20)
    variances = [data.fit("shares", survey_size=size).covariance_[0, 0] for size in (10, 40, 400, 1e12)]
    assert (np.diff(variances) < 0).all()
    assert variances[0] > 1 / 10 / 0.25  # the log odds of a share among 10 units are no more precise than this
    assert variances[-1] == pytest.approx(data.fit("shares").covariance_[0, 0], rel=1e-6)


def test_exact_shares_that_no_coefficients_reproduce_are_refused():
    x, y, cell = np.zeros(40), np.tile([0, 1], 20), np.repeat([0, 1], 20)
    design = skcbs.PopulationShares({(0, 0): 0.45, (0, 1): 0.05, (1, 0): 0.2, (1, 1): 0.3})
    with pytest.raises(skcbs.exceptions.DesignError, match="reproduce the exact shares"):
        skcbs.CosslettLogit(design).fit(x[:, None], y, cells=cell)
