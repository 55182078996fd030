"""The ridge, its strength and the held-out index, each against a direct computation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

from skcbs import PopulationShares, RandomSample
from skcbs._designs.clusters import encode_clusters
from skcbs._designs.rows import read_rows
from skcbs._estimation.solution import Options
from skcbs._estimation.solve import solve
from skcbs._inputs.features import read_features
from skcbs._likelihoods.conditional import conditional_likelihood
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.weighted import balanced_likelihood, weighted_likelihood
from skcbs._models.model import bind_model
from skcbs._numerics.newton import Stop
from skcbs._shrinkage.calibration import calibrate
from skcbs._shrinkage.held_out import HoldOut
from skcbs._shrinkage.ridge import Ridge
from skcbs._shrinkage.search import Path, by_evidence

EXACT = Stop(1e-9, 100)


def problem_of(X, y, design=None, model="logit", frequency=None, clusters=None):
    rows, features = read_rows(X, y, sample_weight=frequency), read_features(X, None)
    bound = bind_model(model, features, rows.classes, True).shifted(features.matrix)
    return Problem(bound.index(features.matrix), bound.link, (design or RandomSample())._resolve(rows), clusters)


def ridge_of(index, frequency):
    return Ridge.of(index, frequency, np.zeros(index.n_params, dtype=bool))


def values_of(index, params):
    return index.matvec(index.block(slice(0, index.n_rows)), params)


def test_the_ridge_measures_slopes_from_their_mean_over_all_classes(case_control):
    X, y = case_control(n_features=3, n_classes=4)
    index = problem_of(X + np.array([0, 1e4, 0]), y).index
    ridge, strengths = ridge_of(index, None), np.array([1.0, 2.0, 5.0])
    params = np.random.default_rng(0).standard_normal(index.n_params)

    slopes = np.vstack([np.zeros(3), (index.basis @ params).reshape(3, 4)[:, 1:]])
    distance = np.abs(X - X.mean(axis=0))
    units = 2 * (distance**2).mean(axis=0) / distance.mean(axis=0)
    expected = 2 * np.sum(strengths * units**2 * (slopes - slopes.mean(axis=0)) ** 2)
    penalty = ridge.penalty(strengths)
    assert params @ (penalty @ params) == pytest.approx(expected)
    assert params @ penalty.add_to(np.zeros((12, 12))) @ params == pytest.approx(expected)


def test_under_a_normal_prior_the_search_finds_the_maximum_of_the_marginal_likelihood(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.binomial(1, 0.3, (1500, 40)).astype(float)  # indicators, whose unit is 1
    y = (X @ rng.normal(0, 0.3, 40) + rng.logistic(size=1500) > 0).astype(int)

    def negated_evidence(log_alpha):
        alpha = np.exp(log_alpha)
        fit = LogisticRegression(C=1 / alpha, solver="newton-cholesky", tol=1e-10).fit(X, y)
        proba, Z = fit.predict_proba(X), np.column_stack([np.ones(1500), X])
        hessian = (Z.T * proba.prod(axis=1)) @ Z + np.diag([0] + [alpha] * 40)
        posterior = np.log(proba[np.arange(1500), y]).sum() - alpha * np.sum(fit.coef_**2) / 2
        return -(posterior + 40 * log_alpha / 2 - np.linalg.slogdet(hessian)[1] / 2)

    monkeypatch.setattr("skcbs._shrinkage.search._DEGREES_OF_FREEDOM", 1e9)
    likelihood = conditional_likelihood(problem_of(X, y))
    estimates, _ = solve(likelihood, Options(), need_hessian=False)
    found = by_evidence(Path(likelihood, likelihood.start()), ridge_of(likelihood.index, None), np.ones(40), estimates)
    best = np.exp(optimize.minimize_scalar(negated_evidence, bounds=(-2, 6)).x)
    assert found.precision == pytest.approx(best, rel=0.1)


@pytest.mark.parametrize("make", [conditional_likelihood, weighted_likelihood, balanced_likelihood])
@pytest.mark.parametrize(
    ("model", "shares"), [("logit", [0.9, 0.1]), ("probit", [0.9, 0.1]), ("logit", [0.7, 0.2, 0.1])]
)
def test_the_held_out_index_is_that_of_a_refit_without_one_unit(case_control, make, model, shares):
    X, y = case_control(n_rows=150, n_features=8, n_classes=len(shares))
    frequency = 1.0 + np.arange(150) % 3
    problem = problem_of(X, y, PopulationShares(dict(enumerate(shares))), model, frequency)
    likelihood, penalty = make(problem), ridge_of(problem.index, frequency).penalty(np.ones(8))
    optimum = Path(likelihood, likelihood.start()).fit(penalty, EXACT)
    fitted = values_of(problem.index, optimum.params)
    no_levels = np.zeros((len(optimum.params), 0))
    held_out = HoldOut.of(problem, likelihood, optimum.params, no_levels).values(likelihood, optimum)

    for row in range(12):
        kept = 1 - (np.arange(150) == row) / frequency
        refit = Path(likelihood.take(np.arange(150), kept), optimum.params).fit(penalty, EXACT)
        move = (values_of(problem.index, refit.params) - fitted)[:, row]
        assert_allclose((held_out - fitted)[:, row], move, atol=0.05 * np.abs(move).max())


@pytest.mark.parametrize(("n_ways", "dyadic"), [(1, False), (2, False), (2, True)])
def test_a_fold_leaves_out_every_row_that_shares_a_cluster_in_one_newton_step(case_control, n_ways, dyadic):
    X, y = case_control(n_rows=900, n_features=6)
    ways = np.random.default_rng(1).integers(40, size=(n_ways, 900))
    problem = problem_of(X, y, clusters=encode_clusters(list(ways), ["cluster"] * n_ways, dyadic))
    likelihood, penalty = conditional_likelihood(problem), ridge_of(problem.index, None).penalty(np.ones(6))
    optimum = Path(likelihood, likelihood.start()).fit(penalty, EXACT)
    hold_out = HoldOut.of(problem, likelihood, optimum.params, np.zeros((7, 0)))
    fitted, held_out = values_of(problem.index, optimum.params), hold_out.values(likelihood, optimum)

    assert sorted(np.concatenate([fold.predicted for fold in hold_out.folds])) == list(range(900))
    for predicted, left_out in hold_out.folds:
        kept = np.setdiff1d(np.arange(900), left_out)
        for way in [ways] if dyadic else ways:
            assert not np.intersect1d(way[..., kept], way[..., predicted]).size
        rest = likelihood.take(kept, np.ones(len(kept))).evaluate(optimum.params, True)
        step = np.linalg.solve(penalty.add_to(rest.hessian), rest.gradient - penalty @ optimum.params)
        assert_allclose((held_out - fitted)[:, predicted], values_of(problem.index, step)[:, predicted], atol=1e-7)


def test_a_unit_that_is_held_out_does_not_move_the_level(case_control):
    X, y = case_control(n_rows=20)
    problem = problem_of(X, y)
    likelihood, ridge = conditional_likelihood(problem), ridge_of(problem.index, None)
    optimum = Path(likelihood, likelihood.start()).fit(ridge.penalty(np.full(3, 1e9)), EXACT)
    held_out = HoldOut.of(problem, likelihood, optimum.params, ridge.levels).values(likelihood, optimum)
    assert_allclose(held_out, special.logit(y.mean()), atol=1e-6)


@pytest.mark.parametrize("stretch", [0.5, 3.0])
def test_calibration_is_a_weighted_logit_whose_slope_is_at_most_one(case_control, stretch):
    X, y = case_control(n_features=1)
    likelihood = weighted_likelihood(problem_of(X, y, PopulationShares(0.05)))
    found = calibrate(likelihood, stretch * X.T)
    logit = LogisticRegression(C=1e12, tol=1e-10).fit(stretch * X, y, likelihood.weight)
    assert found.slope == pytest.approx(min(logit.coef_.item(), 1), rel=1e-4)
    assert np.average(special.expit(found.values[0]), weights=likelihood.weight) == pytest.approx(0.05, rel=1e-4)


def test_calibration_gives_several_classes_their_shares(case_control):
    X, y = case_control(n_classes=3)
    shares = np.array([0.9, 0.07, 0.03])
    likelihood = weighted_likelihood(problem_of(X, y, PopulationShares(dict(enumerate(shares)))))
    slope, shifts, _ = calibrate(likelihood, X.T.copy())
    risks = special.softmax(slope * X + np.append(0, shifts), axis=1)
    assert_allclose(np.average(risks, axis=0, weights=(shares / np.bincount(y))[y]), shares, rtol=1e-4)
