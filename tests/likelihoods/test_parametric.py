"""ParametricLogit against the full likelihood, and its refusals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, sparse, special, stats

import skcbs
from skcbs import ParametricLogit, PopulationCounts, PopulationShares, UnknownShares
from skcbs._models.model import BINARY_LINKS
from skcbs._parametric.normal_index import log_odds_of
from skcbs.exceptions import DesignError, IdentificationError, SeparationWarning

RISK = {"logit": special.expit, "probit": special.ndtr, "cloglog": lambda index: -np.expm1(-np.exp(index))}
COUNTS = np.array([1600, 400])


def draw(model="logit", size=150, truth=(-1.8, 1.0, 0.5), first=lambda x: x, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((12 * size, 2)) @ [[1, 0.4], [0, 1]]
    X[:, 0] = first(X[:, 0])
    y = (rng.random(len(X)) < RISK[model](truth[0] + X @ truth[1:])).astype(int)
    rows = np.concatenate([np.flatnonzero(y == label)[:size] for label in (0, 1)])
    return pd.DataFrame(X[rows], columns=["dose", "age"]), y[rows]


def full_loss(X, y, model, known):
    """Minus the log likelihood in the coefficients, the means and a Cholesky factor: nothing is concentrated out."""
    nodes, weights = special.roots_hermitenorm(80)
    drawn = np.bincount(y)

    def log_shares(point):
        root = np.array([[point[5], 0], [point[6], point[7]]])
        index = point[0] + point[1:3] @ point[3:5] + np.linalg.norm(point[1:3] @ root) * nodes
        share = weights @ RISK[model](index) / weights.sum()
        return np.log([1 - share, share]), root

    def loss(point):
        logs, root = log_shares(point)
        risk = RISK[model](point[0] + X @ point[1:3])
        density = -np.sum(np.linalg.solve(root, (X - point[3:5]).T) ** 2) / 2 - len(y) * np.log(point[5] * point[7])
        evidence = {
            "counts": COUNTS @ logs,
            "survey": COUNTS / 20 @ logs,
            "rates": drawn @ logs - len(y) * np.log(drawn / COUNTS @ np.exp(logs)),
        }
        return -(np.log(np.where(y, risk, 1 - risk)).sum() + density - drawn @ logs + evidence.get(known, 0))

    return loss, lambda point: log_shares(point)[0][1] - np.log(0.2)


def design_of(known, y):
    return {
        "exact": PopulationShares(0.2),
        "survey": PopulationShares(0.2, survey_size=100),
        "counts": PopulationCounts(dict(enumerate(COUNTS))),
        "rates": skcbs.SamplingRates(dict(enumerate(np.bincount(y) / COUNTS))),
        "unknown": UnknownShares(),
    }[known]


def hessian(function, point, step=1e-3):
    steps = np.eye(len(point)) * step
    corners = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    grid = [[sum(s * t * function(point + s * a + t * b) for s, t in corners) for a in steps] for b in steps]
    return np.array(grid) / (4 * step**2)


@pytest.mark.parametrize("model", RISK)
@pytest.mark.parametrize("known", ["exact", "survey", "counts", "rates", "unknown"])
def test_the_fit_maximises_the_full_likelihood(model, known):
    X, y = draw(model, size=1500, truth=(-2.5, 1.8, 0.5)) if known == "unknown" else draw(model)
    fitted = ParametricLogit(design_of(known, y), model=model).fit(X, y)
    loss, share_gap = full_loss(X.to_numpy(), y, model, known)
    best = optimize.minimize(
        lambda point: loss(point) / len(y),
        [-1.5, 1, 0.5, 0, 0, 1, 0.4, 1],
        method="SLSQP",
        jac="3-point",
        bounds=[(-4, 0), (0, 2.5), (0, 1)] + [(-1, 1)] * 2 + [(0.5, 2), (0, 1), (0.5, 2)],
        constraints={"type": "eq", "fun": share_gap} if known == "exact" else (),
        options={"ftol": 1e-15},
    )
    assert_allclose(fitted.params_, best.x[:3], atol=1e-3 if known == "unknown" else 1e-5)
    if known not in ("exact", "unknown"):
        assert_allclose(fitted.covariance_, np.linalg.inv(hessian(loss, best.x))[:3, :3], rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("model", RISK)
@pytest.mark.parametrize(("mean", "spread"), [(-2, 1), (-6.2, 0.3), (-22, 1.5), (-30, 5), (1, 1e-4), (3, 12)])
def test_the_share_is_exact_however_rare(model, mean, spread):
    link = BINARY_LINKS[model]

    def share(label):
        def integrand(z):
            return np.exp(link.log_proba(np.array([[mean + spread * z]]))[label, 0] - z * z / 2)

        return integrate.quad(integrand, -16, 16, epsabs=0, epsrel=1e-11, points=np.arange(-15, 16), limit=400)[0]

    assert log_odds_of(link, mean, spread).value == pytest.approx(np.log(share(1) / share(0)), abs=1e-9)


def test_a_vanishing_prevalence_gives_linear_discriminant_analysis(case_control):
    X, y = case_control()
    means = np.array([X[y == label].mean(axis=0) for label in (0, 1)])
    slopes = np.linalg.solve(np.cov((X - means[y]).T, bias=True), means[1] - means[0])
    fitted = ParametricLogit(PopulationShares(1e-12)).fit(X, y)
    assert_allclose(fitted.params_, [np.log(1e-12) - means.mean(axis=0) @ slopes, *slopes], rtol=1e-7)


@pytest.mark.parametrize("known", ["exact", "counts", "rates"])
def test_the_sandwich_agrees_with_the_information_under_the_model(known):
    X, y = draw("logit", size=20_000)
    designs = {"counts": PopulationCounts({0: 160_000, 1: 40_000}), "rates": skcbs.SamplingRates({0: 0.125, 1: 0.5})}
    fits = [ParametricLogit(designs.get(known, PopulationShares(0.2)), cov_type=c) for c in ("design", "robust")]
    assert_allclose(*(fit.fit(X, y).covariance_.diagonal() for fit in fits), rtol=0.04)


def test_frequencies_scales_and_containers_give_one_fit():
    X, y = draw()
    repeats = np.random.default_rng(0).integers(1, 3, len(y))
    model = ParametricLogit(PopulationShares(0.2), cov_type="robust")
    expected = pickle.loads(pickle.dumps(model.fit(X.to_numpy().repeat(repeats, axis=0), y.repeat(repeats))))
    model.fit(sparse.csr_array(X.to_numpy()), y, repeats)
    assert_allclose(model.params_, expected.params_, rtol=1e-7)
    assert_allclose(model.covariance_, expected.covariance_, rtol=1e-6)
    model.fit(X * [1e-6, 1e3] + [0, 1.7e9], y, repeats)
    assert_allclose(model.coef_ * [1e-6, 1e3], expected.coef_, rtol=1e-6)


def test_repeated_and_constant_columns_are_aliased():
    X, y = draw()
    with pytest.warns(SeparationWarning, match="'copy', 'one'"):
        wide = ParametricLogit(PopulationShares(0.2)).fit(X.assign(copy=X["dose"], one=1.0), y)
    assert_allclose(wide.params_[:3], ParametricLogit(PopulationShares(0.2)).fit(X, y).params_, rtol=1e-6)


def test_shares_that_may_vanish_leave_a_logit_its_slopes(case_control):
    X, y = case_control()
    fitted = ParametricLogit(UnknownShares()).fit(X, y)
    assert np.isnan(fitted.intercept_).all()
    assert np.abs(fitted.coef_[0] - [1, 0.25, -0.5]).max() < 3 * fitted.summary().std_error[1:].max() < 0.4
    with pytest.raises(IdentificationError):
        fitted.predict_proba(X)


@pytest.mark.parametrize("design", [PopulationShares(0.2), UnknownShares()], ids=["known", "unknown"])
@pytest.mark.parametrize(
    ("first", "finding"),
    [(np.sign, "is discrete"), (np.exp, "is not normal"), (lambda x: 4 * special.ndtr(x) - 2, "is not .*normal")],
    ids=["binary", "lognormal", "uniform"],
)
def test_a_column_that_is_not_normal_is_refused_by_name(design, first, finding):
    with pytest.raises(ValueError, match=f"'dose'.* {finding}.*CosslettLogit"):
        ParametricLogit(design).fit(*draw(size=500, first=first))


def test_normal_columns_that_are_not_jointly_normal_are_refused():
    rng = np.random.default_rng(0)
    dose = rng.standard_normal(400_000)
    X = np.column_stack([dose, np.where(np.abs(dose) > 1.5, dose, -dose)])
    y = rng.random(len(X)) < special.expit(-4 + X @ [0.5, 0.5])
    assert stats.shapiro(X[:2000, 1]).pvalue > 0.01
    with pytest.raises(ValueError, match="normal"):
        ParametricLogit(skcbs.ChoiceBasedSampler(ratio=1, random_state=0)).fit(X, y)


def test_fine_rounding_is_accepted():
    X, y = draw(size=1000)
    fits = [ParametricLogit(PopulationShares(0.2)).fit(held, y).params_ for held in (X, X.round(1))]
    assert_allclose(*fits, atol=0.01)


def test_a_random_sample_is_the_ordinary_fit_whatever_the_features():
    X, y = draw(first=np.sign)
    fits = [estimator(skcbs.RandomSample()).fit(X, y).params_ for estimator in (ParametricLogit, skcbs.WESMLClassifier)]
    assert_allclose(*fits, rtol=1e-6)


def test_cells_more_classes_and_other_models_are_refused(study, case_control):
    with pytest.raises(DesignError, match="has cells"):
        ParametricLogit(PopulationCounts(study.counts, cells="site")).fit(study.X, study.y)
    with pytest.raises(ValueError, match="3 classes"):
        ParametricLogit(UnknownShares()).fit(*case_control(n_classes=3))
    with pytest.raises(ValueError, match="model must be one of"):
        ParametricLogit(UnknownShares(), model=skcbs.DiscreteChoice({"cost": "cost_{}"})).fit(*case_control())


def test_average_effects_agree_with_cossletts():
    X, y = draw(size=2000)
    fits = [estimator(PopulationShares(0.2)).fit(X, y) for estimator in (ParametricLogit, skcbs.CosslettLogit)]
    ours, theirs = (skcbs.inspection.marginal_effects(fit, X, y) for fit in fits)
    assert (np.abs(ours.estimate - theirs.estimate) < theirs.std_error).all()
    assert_allclose(ours.std_error, theirs.std_error, rtol=0.1)
