"""The report of a model's metrics in the population, and its intervals."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import skcbs
from skcbs import ChoiceBasedSampler, PopulationCounts, PopulationShares, RandomSample, SamplingRates
from skcbs.exceptions import DesignError, IdentificationError
from skcbs.metrics import performance, population_weights
from skcbs.metrics._ranking import Ranking
from skcbs.metrics._tail import Tail

TERMS = ["log_loss", "brier", "roc_auc", "average_precision", "calibration", "precision", "recall", "lift"]


class GivenRisk(ClassifierMixin, BaseEstimator):
    """Takes its risks from the first column."""

    classes_ = np.array([0, 1])

    def predict_proba(self, X):
        risk = np.asarray(X)[:, 0].astype(float)
        return np.column_stack([1 - risk, risk])


def report(risk, y, design, **arguments):
    return performance(GivenRisk(), np.reshape(risk, (-1, 1)), y, design, **arguments)


def numbers(table):
    return np.array([table.estimate, table.std_error, table.conf_low, table.conf_high])


def two_normals(n_cases, n_controls, rng, gap=1.5, prevalence=0.01):
    """The true risks, where the classes' scores are normal and `gap` apart."""
    y = np.repeat([1, 0], [n_cases, n_controls])
    score = rng.normal(gap * y)
    return special.expit(special.logit(prevalence) + gap * score - gap**2 / 2), y


@pytest.fixture(scope="module")
def population():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"a": rng.normal(size=12_000), "b": rng.normal(size=12_000), "site": rng.integers(90, size=12_000)}
    )
    return X, pd.Series(X.a - 4 + rng.logistic(size=len(X)) > 0, dtype=int, name="y")


@pytest.fixture(scope="module")
def logit(population):
    X, y = population
    return LogisticRegression().fit(X[["a", "b"]], y)


@pytest.mark.parametrize("decimals", [1, 12])
def test_population_rows_give_the_figures_of_scikit_learn(decimals):
    risk, y = two_normals(100, 1900, np.random.default_rng(0), prevalence=0.05)
    risk = risk.round(decimals)
    risk[[0, -1]] = 0, 1
    table = report(risk, y, RandomSample(), top=0.05)
    functions = [metrics.log_loss, metrics.brier_score_loss, metrics.roc_auc_score, metrics.average_precision_score]
    cut = np.sort(risk)[-100]
    found = y[risk > cut].sum() + (100 - (risk > cut).sum()) * y[risk == cut].mean()
    expected = [*(function(y, risk) for function in functions), risk.mean() / 0.05, found / 100, found / 100, found / 5]
    assert table.terms.tolist() == TERMS
    assert_allclose(table.estimate, expected)
    assert "Corrected" not in table.facts


@pytest.mark.parametrize("cells", [None, "site"])
@pytest.mark.parametrize("kind", ["design_", "rates_"])
def test_only_the_terms_that_the_header_names_depart_from_weighting(population, logit, cells, kind):
    sampler = ChoiceBasedSampler(2, cells=cells, random_state=0)
    X, y = sampler.fit_resample(population[0] if cells else population[0][["a", "b"]], population[1])
    design = getattr(sampler, kind)
    risk, weights = logit.predict_proba(X[["a", "b"]])[:, 1], population_weights(design, X, y)
    false_rate, true_rate, _ = metrics.roc_curve(y, risk, sample_weight=weights)
    prevalence = np.average(y, weights=weights)
    for top in (0.01, 0.3):
        table = performance(logit, X, y, design, top=top)
        weighted = {
            "log_loss": metrics.log_loss(y, risk, sample_weight=weights),
            "brier": metrics.brier_score_loss(y, risk, sample_weight=weights),
            "roc_auc": metrics.roc_auc_score(y, risk, sample_weight=weights),
            "average_precision": metrics.average_precision_score(y, risk, sample_weight=weights),
            "calibration": np.average(risk, weights=weights) / prevalence,
            "recall": np.interp(top, prevalence * true_rate + (1 - prevalence) * false_rate, true_rate),
        }
        departing = [term for term, value in weighted.items() if table[term].estimate != pytest.approx(value)]
        assert departing == [term for term in weighted if term in table.facts["Corrected"]]
        assert ("recall" in departing) == (top == 0.01)


@pytest.mark.parametrize("name", ["shares", "rates", "clusters"])
def test_errors_agree_with_r_survey(name):
    expected = json.loads((Path(__file__).parents[1] / "reference" / "performance.json").read_text())
    rows = pd.DataFrame(expected["rows"])
    design = SamplingRates({0: 2 / 19, 1: 1.0}) if name == "rates" else PopulationShares(0.05)
    model, X = GivenRisk(), rows[["risk"]]
    if name == "clusters":
        X = rows[["risk", "household"]]
        model = skcbs.WESMLClassifier(design, cluster="household").fit(X, rows.y)
        model.predict_proba = GivenRisk().predict_proba
    table = performance(model, X, rows.y, design)
    found = [table[term] for term in ("log_loss", "brier", "calibration")]
    small_sample = np.sqrt(240 / 239) if name == "rates" else 1  # R draws a fixed number, with replacement
    assert_allclose([row.estimate for row in found], expected[name]["estimate"])
    assert_allclose([small_sample * row.std_error for row in found], expected[name]["std_error"])


def test_the_error_of_the_auc_is_delongs():
    risk, y = two_normals(60, 90, np.random.default_rng(0))
    risk = risk.round(2)
    wins = np.heaviside(risk[y == 1, None] - risk[y == 0], 0.5)
    variance = wins.mean(axis=1).var(ddof=1) / 60 + wins.mean(axis=0).var(ddof=1) / 90
    assert report(risk, y, PopulationShares(0.01))["roc_auc"].std_error == pytest.approx(np.sqrt(variance))


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "precision", "recall"])
def test_row_scores_are_the_derivatives_in_the_log_weights(metric):
    # With four risks, all of the range in which the cut may lie is in one rank.
    rng = np.random.default_rng(0)
    risk = rng.integers(4, size=400) / 4
    is_case, weights = rng.random(400) < risk + 0.1, rng.uniform(1, 2, 400)

    def evaluate(weights):
        ranking = Ranking.of(risk, is_case, weights)
        found = getattr(ranking, metric)(*[0.37] * (metric in ("precision", "recall")))
        return found.value, ranking.row_scores(found)

    direction = rng.normal(size=400)
    (before, scores), (after, _) = evaluate(weights), evaluate(weights * np.exp(1e-7 * direction))
    assert (after - before) / 1e-7 == pytest.approx(scores @ direction, rel=1e-4)


def test_derivatives_pass_through_the_curve():
    rng = np.random.default_rng(0)
    risk, y = two_normals(100, 100, rng)
    ranking = Ranking.of(risk, y == 1, np.where(y, 1.0, 50.0))
    tail = Tail.of(ranking)
    metric = tail.before_smoothing(tail.fitted.average_precision())
    cases, controls = 1e-10 * rng.random((2, 200))
    added = controls[: tail.n_ranks] / tail.control_weight
    moved = replace(
        tail,
        ranking=replace(ranking, cases=ranking.cases + cases, controls=ranking.controls + controls),
        n_controls=tail.n_controls + added,
        n_rows=tail.n_rows + added + cases[: tail.n_ranks] / tail.case_weight,
    )
    change = moved.smoothed(tail.slope).average_precision().value - metric.value
    assert change == pytest.approx(metric.by_cases @ cases + metric.by_controls @ controls, rel=1e-3)


def test_intervals_cover_and_average_precision_loses_most_of_its_bias():
    score = np.linspace(9, -7, 20_001)
    density = np.append(0.01 * stats.norm.pdf(score - 1.5), 0.99 * stats.norm.pdf(score))
    risk = np.tile(special.expit(special.logit(0.01) + 1.5 * score - 1.5**2 / 2), 2)
    y = np.repeat([1, 0], len(score))
    functions = [metrics.log_loss, metrics.brier_score_loss, metrics.roc_auc_score, metrics.average_precision_score]
    recall = np.interp(
        0.01, 0.01 * stats.norm.sf(score - 1.5) + 0.99 * stats.norm.sf(score), stats.norm.sf(score - 1.5)
    )
    truth = [*(function(y, risk, sample_weight=density) for function in functions), 1, recall, recall, 100 * recall]

    rng = np.random.default_rng(0)
    samples = [two_normals(300, 300, rng) for _ in range(100)]
    found = np.array([numbers(report(risk, y, PopulationShares(0.01))) for risk, y in samples])
    coverage = ((found[:, 2] <= truth) & (truth <= found[:, 3])).mean(axis=0)
    assert coverage.min() >= 0.88  # three standard errors under 95%
    weighted = [metrics.average_precision_score(y, risk, sample_weight=np.where(y, 1, 99)) for risk, y in samples]
    assert abs(found[:, 0, 3].mean() - truth[3]) < (np.mean(weighted) - truth[3]) / 3


def test_the_error_of_a_trees_recall_is_that_of_a_bootstrap():
    # The tail is two leaves, through which the curve passes exactly. The cut is in the second.
    counts = np.array([[11, 100, 2889], [100, 150, 50]])
    risk = np.repeat([0.3, 0.02, 0.005] * 2, counts.ravel())
    table = report(risk, np.repeat([0, 1], counts.sum(axis=1)), PopulationShares(0.01))

    rng = np.random.default_rng(0)
    controls, cases = (rng.multinomial(n.sum(), n / n.sum(), size=20_000).T / n.sum() for n in counts)
    leaves = 0.99 * controls + 0.01 * cases
    recall = cases[0] + cases[1] * (0.01 - leaves[0]) / leaves[1]
    assert table["recall"].std_error == pytest.approx(recall.std(), rel=0.05)


@pytest.mark.parametrize("design", [PopulationShares(0.001), PopulationShares(0.2), RandomSample()])
@pytest.mark.parametrize("kind", ["constant", "zero", "right", "wrong", "separated", "reversed", "tiny"])
@pytest.mark.parametrize("n_rows", [2, 400])
def test_extreme_models_give_ordered_finite_figures(design, kind, n_rows):
    y = np.repeat([0, 1], n_rows // 2)
    rising = np.linspace(0, 1, n_rows)
    risks = {"constant": 0 * y + 0.1, "zero": 0 * y, "right": y, "wrong": 1 - y, "separated": rising}
    risks |= {"reversed": 1 - rising, "tiny": 1e-120 * rising}
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        table = report(risks[kind], y, design)
    assert np.isfinite(numbers(table)).all()
    assert (table.conf_low >= 0).all()
    assert (table.conf_low <= table.estimate).all()
    assert (table.estimate <= table.conf_high).all()
    assert max(table[term].conf_high for term in ("brier", "roc_auc", "average_precision", "precision", "recall")) <= 1


def test_a_constant_risk_has_no_lift_and_no_error():
    table = report(np.full(200, 0.01), np.arange(200) % 2, PopulationShares(0.01))
    assert_allclose(table.estimate[2:], [0.5, 0.01, 1, 0.01, 0.01, 1])
    assert set(table.remarks) == {"fixed"}


def test_a_sample_with_no_false_alarm_does_not_rule_them_out():
    # One control in 300 would outnumber these cases by more than 3 to 1.
    y = np.repeat([0, 1], 300)
    table = report(y, y, PopulationShares(0.001))
    assert table["average_precision"].conf_low < 0.25
    assert table["brier"].conf_high > 1 / 300


@pytest.mark.parametrize("n_wrong", [1, 3, 40])
def test_a_loss_that_counts_mistakes_has_the_exact_limits_of_a_count(n_wrong):
    y = np.arange(20_000) % 2
    risk = np.where(np.arange(20_000) < n_wrong, 1 - y, y)
    exact = stats.binomtest(n_wrong, 20_000).proportion_ci()
    brier = report(risk, y, RandomSample())["brier"]
    assert_allclose([brier.conf_low, brier.conf_high], exact, rtol=0.002)


def test_one_heavy_control_does_not_drag_the_lower_limit_under_the_others_loss():
    risk, y = two_normals(300, 300, np.random.default_rng(0), prevalence=0.001)
    without = report(risk, y, PopulationShares(0.001))["brier"]
    risk[-1] = 0.9
    brier = report(risk, y, PopulationShares(0.001))["brier"]
    assert brier.estimate > 3 * without.estimate
    assert without.conf_low < brier.conf_low < 1.2 * without.estimate


def test_cases_that_a_model_is_sure_of_do_not_raise_the_lower_limit_of_its_loss():
    # The curve puts controls among those cases, where there are none.
    risk, y = two_normals(300, 300, np.random.default_rng(0))
    risk[:90] = np.linspace(0.9, 0.9999, 90)
    loss = report(risk, y, PopulationShares(0.01))["log_loss"]
    assert (loss.estimate - loss.conf_low) / loss.std_error == pytest.approx(1.96, abs=0.1)


def test_a_top_without_cases_has_the_limit_of_a_binomial_zero():
    y = np.repeat([0, 1], [9900, 100])
    table = report(np.linspace(1, 0, 10_000), y, RandomSample(), top=0.05)
    assert table["recall"].conf_high == pytest.approx(stats.binomtest(0, 100).proportion_ci(method="wilson").high)


def test_a_survey_behind_the_shares_is_as_noisy_as_a_cohort_of_its_size():
    risk, y = two_normals(1000, 5000, np.random.default_rng(0))
    exact = report(risk, y, PopulationShares(0.01))["log_loss"].std_error
    surveyed = report(risk, y, PopulationShares(0.01, survey_size=100_000))["log_loss"].std_error
    counted = report(risk, y, PopulationCounts({0: 99_000, 1: 1000}))["log_loss"].std_error
    assert surveyed == pytest.approx(counted, rel=0.01)
    assert surveyed > 2 * exact


def test_the_level_sets_the_width_and_the_seed_and_row_order_change_nothing():
    risk, y = two_normals(200, 400, np.random.default_rng(0))
    table = report(risk, y, PopulationShares(0.01), random_state=0)
    assert_array_equal(numbers(table), numbers(report(risk, y, PopulationShares(0.01), random_state=1)))
    assert_allclose(numbers(table), numbers(report(risk[::-1], y[::-1], PopulationShares(0.01))), rtol=1e-4)
    narrow = report(risk, y, PopulationShares(0.01), level=0.8)
    assert_array_equal(narrow.estimate, table.estimate)
    assert (narrow.conf_low > table.conf_low).all()
    assert (narrow.conf_high < table.conf_high).all()


@pytest.mark.parametrize("labels", [("control", "case"), ("good", "late")])
def test_text_labels_polars_and_pipelines_give_the_same_table(population, labels):
    polars = pytest.importorskip("polars")
    sampler = ChoiceBasedSampler(3, random_state=0)
    X, y = sampler.fit_resample(population[0][["a", "b"]], population[1])
    expected = performance(skcbs.WESMLClassifier(sampler.design_).fit(X, y), X, y, sampler.design_)
    design = PopulationCounts(dict(zip(labels, np.bincount(population[1]), strict=True)))
    frame = polars.DataFrame({**X.to_dict("list"), "y": np.take(labels, y)})
    model = skcbs.make_pipeline(StandardScaler(), skcbs.WESMLClassifier(design)).fit(frame.drop("y"), frame["y"])
    table = performance(model, frame, "y", design)
    assert table.facts["Event"].startswith(repr(labels[1]))
    assert_allclose(numbers(table), numbers(expected), rtol=1e-4)


def test_beyond_two_classes_the_losses_are_of_all_and_the_ranks_of_the_rarest(population):
    X = population[0][["a", "b"]]
    y = np.where(population[1], "bike", np.where(X.a + X.b > 0, "bus", "car"))
    model = LogisticRegression(C=0.01).fit(X, y)
    sampler = ChoiceBasedSampler(2, random_state=0)
    X, y = sampler.fit_resample(X, y)
    table = performance(model, X, y, sampler.design_)
    proba, weights = model.predict_proba(X), population_weights(sampler.design_, X, y)
    expected = [
        metrics.log_loss(y, proba, sample_weight=weights),
        metrics.brier_score_loss(y, proba, sample_weight=weights),
        metrics.roc_auc_score(y == "bike", proba[:, 0], sample_weight=weights),
    ]
    assert_allclose(table.estimate[:3], expected)


def test_copies_of_a_row_in_one_cluster_add_no_precision(population):
    X, y = population[0][["a", "b"]][:4000].assign(person=np.arange(4000)), population[1][:4000]
    model = skcbs.WESMLClassifier(RandomSample(), cluster="person").fit(X, y)
    once = performance(model, X, y, RandomSample(), top=0.1)
    thrice = performance(model, pd.concat([X] * 3), pd.concat([y] * 3), RandomSample(), top=0.1)
    assert_allclose(thrice.std_error[:5], once.std_error[:5])
    assert_allclose(thrice.std_error[5:], once.std_error[5:], rtol=0.1)
    with pytest.raises(DesignError, match="cluster names the column 'person'"):
        performance(model, X[["a", "b"]], y, RandomSample())


def test_the_scorers_refusals_hold(population, logit):
    X, y = population
    features = X[["a", "b"]]
    sampler = ChoiceBasedSampler(2, random_state=0)
    X_sample, y_sample = sampler.fit_resample(features, y)
    with pytest.raises(DesignError, match="This sampler has drawn"):
        performance(logit, X_sample, y_sample, sampler)
    with pytest.raises(DesignError, match="look like population data"):
        performance(skcbs.WESMLClassifier(sampler.rates_).fit(X_sample, y_sample), features, y, sampler.rates_)
    with pytest.raises(DesignError, match="no label 1"):
        performance(logit, features[y == 0], y[y == 0], RandomSample())
    with pytest.raises(DesignError, match="no row is known to be a control"):
        performance(logit, X_sample, y_sample, skcbs.BackgroundSample(0.03))
    with pytest.raises(IdentificationError):
        performance(logit, X_sample, y_sample, skcbs.UnknownShares())
    with pytest.raises(IdentificationError):
        performance(
            skcbs.PriorCorrectedLogit(skcbs.UnknownShares()).fit(X_sample, y_sample), features, y, RandomSample()
        )
    matcher = ChoiceBasedSampler(2, cells="site", min_controls=0, random_state=0)
    with pytest.raises(DesignError, match="gave no controls"):
        performance(logit, *matcher.fit_resample(X[:2000], y[:2000]), matcher.design_)


def test_bad_arguments_are_named(population, logit):
    X, y = population[0][["a", "b"]], population[1]
    for arguments in ({"top": 1}, {"top": 0}, {"top": "1%"}, {"level": 95}):
        with pytest.raises(ValueError, match=f"{next(iter(arguments))} must be"):
            performance(logit, X, y, RandomSample(), **arguments)
    with pytest.raises(TypeError, match="predict_proba"):
        performance(LinearSVC().fit(X, y), X, y, RandomSample())
    for unfitted in (LogisticRegression(), skcbs.WESMLClassifier(RandomSample())):
        with pytest.raises(NotFittedError):
            performance(unfitted, X, y, RandomSample())
    with pytest.raises(ValueError, match="missing or outside"):
        report([0.1, np.nan], [0, 1], RandomSample())
