"""Scorers give the population's figure from a sample, or refuse."""

import pickle
from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import calibration, config_context, metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TunedThresholdClassifierCV,
    cross_val_score,
    cross_validate,
)
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import skcbs
from skcbs import ChoiceBasedSampler, PopulationCounts, PopulationShares, PriorCorrectedLogit, RandomSample
from skcbs.exceptions import DesignError
from skcbs.metrics import calibration_curve, population_scorer, population_weights

FOLDS = StratifiedKFold(4, shuffle=True, random_state=0)
THRESHOLDS = np.geomspace(0.005, 0.5, 25)


def gain(y_true, y_pred, sample_weight=None):
    """Acting pays where the risk is over 1 in 20."""
    return np.average(y_pred * (20.0 * y_true - 1), weights=sample_weight)


@pytest.fixture(scope="module")
def population():
    rng = np.random.default_rng(0)
    cell = rng.integers(1500, size=90_000)
    X = pd.DataFrame({"x": rng.normal(size=len(cell)), "z": rng.normal(size=1500)[cell], "cell": cell})
    return X, (rng.random(len(X)) < special.expit(-5 + X.x + 0.7 * X.z)).astype(int)


@pytest.fixture(scope="module")
def held(population):
    sampler = ChoiceBasedSampler(5, random_state=0)
    return *sampler.fit_resample(population[0][["x", "z"]], population[1]), sampler.design_


@pytest.fixture(scope="module")
def matched(population):
    """Under one case a cell."""
    sampler = ChoiceBasedSampler(3, cells="cell", random_state=0)
    return *sampler.fit_resample(*population), sampler.design_


@pytest.fixture(params=[False, True], ids=["unrouted", "routed"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield


@pytest.mark.parametrize(
    ("metric", "plain"),
    [
        *[(name, name) for name in ("neg_log_loss", "neg_brier_score", "roc_auc", "average_precision", "precision")],
        *[(name, name) for name in ("recall", "f1", "f1_macro", "accuracy", "balanced_accuracy", "matthews_corrcoef")],
        ("log_loss", "neg_log_loss"),
        ("brier", "neg_brier_score"),
        ("d2", metrics.make_scorer(metrics.d2_log_loss_score, response_method="predict_proba")),
        (metrics.log_loss, "neg_log_loss"),
        (metrics.roc_auc_score, "roc_auc"),
        (partial(metrics.fbeta_score, beta=1), "f1"),
        (metrics.make_scorer(metrics.recall_score), "recall"),
        (gain, metrics.make_scorer(gain)),
    ],
)
def test_a_score_is_that_of_the_rows_repeated_by_their_weights(case_control, metric, plain):
    X, y = case_control(200)
    cells = (X[:, 0] > 0).astype(int)
    repeats = np.array([[7, 1], [3, 2]])[cells, y]
    counts = pd.Series(repeats).groupby([cells, y]).sum()
    model = LogisticRegression().fit(X, y)
    expected = metrics.get_scorer(plain)(model, X.repeat(repeats, axis=0), y.repeat(repeats))
    assert population_scorer(metric, PopulationCounts(counts))(model, X, y, cells=cells) == pytest.approx(expected)
    assert population_scorer(metric, RandomSample())(model, X, y, repeats) == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["neg_log_loss", "roc_auc_ovr", "recall_weighted"])
def test_three_classes(case_control, metric):
    X, y = case_control(200, n_classes=3)
    repeats, model = np.array([9, 3, 1])[y], LogisticRegression().fit(X, y)
    scorer = population_scorer(metric, skcbs.SamplingRates({0: 1 / 9, 1: 1 / 3, 2: 1}))
    expected = metrics.get_scorer(metric)(model, X.repeat(repeats, axis=0), y.repeat(repeats))
    assert scorer(model, X, y) == pytest.approx(expected)


@pytest.mark.parametrize("ratio", [1, 5, 20])
@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("control", "case"), (1, 2), (2, 1)])
def test_precision_does_not_follow_the_ratio_or_the_labels(ratio, labels):
    X = np.repeat([[1], [0], [1], [0]], [9, 1, ratio, 9 * ratio], axis=0)
    y = np.array(labels)[np.repeat([1, 0], [10, 10 * ratio])]
    test = DecisionTreeClassifier(class_weight="balanced").fit(X, y)
    design = PopulationShares({labels[0]: 0.99, labels[1]: 0.01})
    assert population_scorer("precision", design)(test, X, y) == pytest.approx(1 / 12)
    assert population_scorer("precision", design, pos_label=labels[0])(test, X, y) == pytest.approx(891 / 892)


def test_a_search_on_a_sample_gives_population_figures_and_picks_the_corrected_model(population, held, routing):
    X, y, counts = held
    rates = skcbs.SamplingRates({0: (y == 0).sum() / (population[1] == 0).sum(), 1: 1})
    for design in (counts, rates):
        scoring = {name: population_scorer(name, design) for name in ("log_loss", "average_precision")}
        grid = {"design": [RandomSample(), PopulationShares(0.1), design]}
        search = GridSearchCV(PriorCorrectedLogit(), grid, scoring=scoring, refit="log_loss", cv=FOLDS).fit(X, y)
        truth = metrics.log_loss(population[1], search.predict_proba(population[0][["x", "z"]]))
        assert search.best_index_ == 2
        assert -search.best_score_ == pytest.approx(truth, rel=0.02)


def test_max_ratio_predicts_for_few_rows_and_scores_about_the_same(population, held):
    X, y = population[0][["x", "z"]], population[1]
    lengths, model = [], PriorCorrectedLogit(held[2]).fit(*held[:2])

    def loss(y_true, y_prob, sample_weight):
        lengths.append(len(y_true))
        return metrics.log_loss(y_true, y_prob, sample_weight=sample_weight)

    scorer = population_scorer(loss, RandomSample(), max_ratio=10, response_method="predict_proba")
    assert scorer(model, X, y) == scorer(model, X, y)
    assert scorer(model, X, y) == pytest.approx(-metrics.log_loss(y, model.predict_proba(X)), rel=0.01)
    assert lengths[0] == 11 * y.sum()


def test_scorers_survive_copies_and_other_processes(matched):
    X, y, design = matched
    scorer, model = population_scorer("log_loss", design), PriorCorrectedLogit(design)
    expected = cross_val_score(model, X, y, scoring=scorer, cv=2)
    copied = pickle.loads(pickle.dumps(deepcopy(scorer)))
    np.testing.assert_allclose(cross_val_score(model, X, y, scoring=copied, cv=2, n_jobs=2), expected)


@pytest.mark.parametrize(
    "folds", [FOLDS, KFold(4, shuffle=True, random_state=0), ShuffleSplit(4, test_size=0.25, random_state=0), "cells"]
)
@pytest.mark.parametrize("kind", [PriorCorrectedLogit, skcbs.WESMLClassifier])
def test_thin_matched_cells_cross_validate(population, matched, folds, kind):
    X, y, design = matched
    split = {"cv": GroupKFold(4), "groups": X.cell} if folds == "cells" else {"cv": folds}
    found = cross_val_score(kind(design), X, y, scoring=population_scorer("log_loss", design), **split).mean()
    truth = metrics.log_loss(population[1], kind(design).fit(X, y).predict_proba(population[0]))
    assert -found == pytest.approx(truth, rel=0.02)


def test_a_matched_sample_with_no_floor_is_scored_within_the_sample(population):
    sampler = ChoiceBasedSampler(3, cells="cell", min_controls=0, random_state=0)
    (X, y), design = sampler.fit_resample(*population), sampler.design_
    model = PriorCorrectedLogit(design, check_cells=False).fit(X, y)
    with pytest.raises(DesignError, match="conditional_log_loss"):
        model.score(X, y)
    scorer = population_scorer("conditional_log_loss", design)
    search = GridSearchCV(model, {"alpha": [3000, 0]}, scoring=scorer, cv=FOLDS).fit(X, y)
    assert search.best_params_ == {"alpha": 0}
    counts = pd.crosstab(*[population[0].cell, population[1]]).loc[X.cell].to_numpy()
    controls = counts[:, 0] + y.to_numpy()
    rate = np.minimum(3 * (counts[:, 1] - y.to_numpy()), controls) / controls
    proba = model.predict_proba(X) * np.c_[rate, np.ones(len(y))]
    assert scorer(model, X, y) == pytest.approx(-metrics.log_loss(y, proba / proba.sum(axis=1, keepdims=True)))
    with pytest.raises(DesignError, match="population data"):
        scorer(model, *population)


def test_a_population_hold_out_is_right_or_refused(population, held, matched):
    X, y = population[0][["x", "z"]], population[1]
    rates = skcbs.SamplingRates({0: (held[1] == 0).sum() / (y == 0).sum(), 1: 1})
    for design in (held[2], PopulationShares(y.mean()), ChoiceBasedSampler(random_state=0)):
        fit_to = (X, y) if isinstance(design, ChoiceBasedSampler) else held[:2]
        search = GridSearchCV(skcbs.make_pipeline(PriorCorrectedLogit(design)), {}, cv=2).fit(*fit_to)
        truth = -metrics.log_loss(y, search.predict_proba(X))
        assert population_scorer("log_loss", design)(search, X, y) == pytest.approx(truth)
    by_row = skcbs.SamplingRates({0: "rate", 1: 1})
    model = PriorCorrectedLogit(by_row).fit(held[0].assign(rate=0.05 + 0.01 * (held[0].x > 0)), held[1])
    with pytest.raises(DesignError, match="population data"):
        population_scorer("log_loss", by_row)(model, X.assign(rate=0.05 + 0.01 * (X.x > 0)), y)
    with pytest.raises(DesignError, match="population data"):
        population_scorer("log_loss", rates)(PriorCorrectedLogit(rates).fit(*held[:2]), X, y)
    model = PriorCorrectedLogit(matched[2]).fit(*matched[:2])
    for size in (400, 30_000):
        with pytest.raises(DesignError, match="population data"):
            population_scorer("log_loss", matched[2])(model, population[0][:size], y[:size])


@pytest.mark.parametrize("several", [False, True])
def test_a_fold_with_no_cases_stops_a_default_search(held, several):
    X, y, design = *held[:2], PopulationCounts(held[2].counts)
    order = np.argsort(np.arange(len(y)) % 5 * (y == 0) + np.arange(len(y)) % 2 * (y == 1), kind="stable")
    scorer = population_scorer("log_loss", design)
    scoring = {"loss": scorer} if several else scorer
    search = GridSearchCV(PriorCorrectedLogit(design), {"alpha": [0, 1]}, scoring=scoring, refit=False, cv=KFold(4))
    with pytest.raises(UserWarning, match="Stratify the folds"):
        search.fit(X.iloc[order], y.iloc[order])
    with pytest.raises(DesignError, match="Stratify the folds"):
        scorer(PriorCorrectedLogit(design).fit(X, y), X[y == 0], y[y == 0])


def test_a_threshold_tuned_on_a_sample_earns_what_the_best_does(population, held, routing):
    X, y, design = held
    scorer = population_scorer(gain, design)
    tuned = TunedThresholdClassifierCV(PriorCorrectedLogit(design), scoring=scorer, thresholds=THRESHOLDS, cv=FOLDS)
    risk = tuned.fit(X, y).predict_proba(population[0][["x", "z"]])[:, 1]
    best = max(gain(population[1], risk >= threshold) for threshold in THRESHOLDS)
    assert gain(population[1], risk >= tuned.best_threshold_) > 0.95 * best


def test_a_tuned_threshold_is_on_the_risk_of_pos_label(held):
    X, y, design = held
    named = PopulationCounts({"case": design.counts[1], "control": design.counts[0]})
    design, text = PopulationCounts(design.counts), np.where(y, "case", "control")
    found = [
        TunedThresholdClassifierCV(
            PriorCorrectedLogit(each), scoring=population_scorer("f1", each, **event), thresholds=THRESHOLDS[::3], cv=2
        ).fit(X, labels)
        for each, labels, event in [(design, y, {}), (named, text, {"pos_label": "case"}), (named, text, {})]
    ]
    assert found[0].best_threshold_ == found[1].best_threshold_ == found[2].best_threshold_
    assert found[0].best_score_ == pytest.approx(found[1].best_score_)


def test_threshold_tuning_with_cells_is_refused_unless_they_are_routed(matched):
    X, y, design = matched
    tuned = TunedThresholdClassifierCV(PriorCorrectedLogit(design), thresholds=THRESHOLDS[::2], cv=FOLDS)
    with pytest.raises(DesignError, match="population_weights"):
        tuned.set_params(scoring=population_scorer(gain, design)).fit(X, y)
    with config_context(enable_metadata_routing=True):
        tuned.set_params(scoring=population_scorer(gain, RandomSample()).set_score_request(sample_weight="weights"))
        assert 0.03 < tuned.fit(X, y, weights=population_weights(design, X, y)).best_threshold_ < 0.08
        tuned.set_params(scoring=population_scorer(gain, design).set_score_request(cells="matched_on"))
        assert 0.03 < tuned.fit(X, y, matched_on=X.cell).best_threshold_ < 0.08


def test_frequencies_reach_several_scorers(held):
    X, y, design = *held[:2], PopulationCounts(held[2].counts)
    frequency = 1 + np.arange(len(y)) % 2 * (y == 0)
    scoring = {name: population_scorer(name, design) for name in ("log_loss", "brier")}
    search = GridSearchCV(PriorCorrectedLogit(design), {}, scoring=scoring, refit=False, cv=2)
    unrouted = search.fit(X, y, sample_weight=frequency).cv_results_["mean_test_brier"][0]
    with config_context(enable_metadata_routing=True):
        scoring = {name: scorer.set_score_request(sample_weight=True) for name, scorer in scoring.items()}
        model = PriorCorrectedLogit(design).set_fit_request(sample_weight=True)
        routed = cross_validate(model, X, y, scoring=scoring, cv=2, params={"sample_weight": frequency})
    assert routed["test_brier"].mean() == pytest.approx(unrouted)


def test_calibration_goes_inside_the_correction(population, held):
    X, y, design = held
    model = skcbs.CorrectedClassifier(calibration.CalibratedClassifierCV(LinearSVC(), cv=2), design).fit(X, y)
    assert model.predict_proba(population[0][["x", "z"]])[:, 1].mean() == pytest.approx(population[1].mean(), rel=0.1)


@pytest.mark.parametrize(
    ("metric", "design", "message"),
    [
        ("logloss", RandomSample(), "nearest names are 'log_loss'"),
        ("roc_auc_ovo", RandomSample(), "takes weights"),
        (lambda y_true, y_pred: 0.0, RandomSample(), "must take sample_weight"),
        (["log_loss", "brier"], RandomSample(), "a dict of scorers"),
        ("log_loss", None, "design must say"),
        ("conditional_log_loss", RandomSample(), "MatchedSample"),
    ],
)
def test_bad_arguments_are_refused_at_once(metric, design, message):
    with pytest.raises(ValueError, match=message):
        population_scorer(metric, design)


def test_a_metric_of_probabilities_cannot_tune_a_threshold(held):
    X, y, design = held
    with pytest.raises(ValueError, match="No threshold changes"):
        TunedThresholdClassifierCV(PriorCorrectedLogit(design), scoring=population_scorer("brier", design)).fit(X, y)


def test_weights_are_on_the_scale_of_the_design(population, matched):
    y = [0, 0, 0, 1]
    np.testing.assert_allclose(population_weights(PopulationCounts({0: 30, 1: 2}), None, y), [10, 10, 10, 2])
    np.testing.assert_allclose(population_weights(PopulationShares(0.1), None, y), [1.2, 1.2, 1.2, 0.4])
    np.testing.assert_allclose(population_weights(skcbs.SamplingRates({0: 0.2, 1: 1}), None, y), [5, 5, 5, 1])
    totals = pd.Series(population_weights(matched[2], *matched[:2])).groupby(matched[0].cell.to_numpy()).sum()
    np.testing.assert_allclose(totals, population[0].cell.value_counts().sort_index())


def test_the_calibration_curve_is_that_of_the_repeated_rows():
    rng = np.random.default_rng(0)
    risk = rng.random(300)
    y = (rng.random(300) < risk).astype(int)
    repeats, design = np.where(y, 1, 8), skcbs.SamplingRates({0: 1 / 8, 1: 1})
    expected = calibration.calibration_curve(y.repeat(repeats), risk.repeat(repeats), n_bins=5, strategy="uniform")
    np.testing.assert_allclose(calibration_curve(y, risk, design, n_bins=5, strategy="uniform"), expected)
    with pytest.raises(ValueError, match="outside"):
        calibration_curve(y, risk - 1, design)


@pytest.mark.parametrize("strategy", ["events", "quantile"])
def test_true_risks_lie_on_the_diagonal_of_a_matched_sample(matched, strategy):
    X, y, design = matched
    risk = special.expit(-5 + X.x + 0.7 * X.z).to_numpy()
    observed, predicted = calibration_curve(y, np.c_[1 - risk, risk], design, X=X, n_bins=3, strategy=strategy)
    assert len(observed) == 3
    np.testing.assert_allclose(observed, predicted, rtol=0.2)


def cost(y_true, y_pred, sample_weight=None):
    return np.average(20 * y_true * (1 - y_pred) + y_pred * (1 - y_true), weights=sample_weight)


def misses(y_true, y_pred, sample_weight=None):
    return np.average(y_true * (1 - y_pred), weights=sample_weight)


def flagged(y_true, y_pred, sample_weight=None):
    return np.average(y_pred, weights=sample_weight)


@pytest.mark.parametrize("response", ["predict", "predict_proba"])
@pytest.mark.parametrize(
    ("function", "arguments", "sign"),
    [
        (metrics.mean_squared_error, {}, -1),
        (metrics.mean_absolute_error, {}, -1),
        (metrics.r2_score, {}, 1),
        (cost, {}, -1),
        (misses, {}, -1),
        (cost, {"greater_is_better": True}, 1),
        (gain, {}, 1),
        (flagged, {}, 1),
    ],
)
def test_a_loss_is_negated_whatever_it_is_called(case_control, response, function, arguments, sign):
    X, y = case_control()
    model = LogisticRegression().fit(X, y)
    expected = function(y, model.predict(X) if response == "predict" else model.predict_proba(X)[:, 1])
    scorer = population_scorer(function, RandomSample(), response_method=response, **arguments)
    assert scorer(model, X, y) == pytest.approx(sign * expected)


@pytest.mark.parametrize("labels", [("control", "case"), (1, 0), ("well", "ill, or (maybe) worse")])
@pytest.mark.parametrize(
    "form",
    [
        lambda event: metrics.make_scorer(metrics.f1_score, pos_label=event),
        lambda event: metrics.make_scorer(metrics.fbeta_score, pos_label=event, beta=1),
        lambda event: partial(metrics.f1_score, pos_label=event),
    ],
    ids=["scorer", "scorer with more", "partial"],
)
def test_a_threshold_is_tuned_for_the_event_that_the_metric_was_given(held, labels, form):
    X, y, design = held
    named = PopulationCounts({labels[k]: design.counts[k] for k in (0, 1)})
    found = [
        TunedThresholdClassifierCV(
            PriorCorrectedLogit(each), scoring=population_scorer(metric, each), thresholds=THRESHOLDS[::3], cv=2
        ).fit(X, outcome)
        for each, outcome, metric in [(design, y, "f1"), (named, np.array(labels)[y], form(labels[1]))]
    ]
    assert found[1].best_threshold_ == found[0].best_threshold_
    assert found[1].best_score_ == pytest.approx(found[0].best_score_)


@pytest.mark.parametrize("scoring", [None, "scorer"])
@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("lack", ["training cases", "test rows", "test weight", "a training class"])
def test_no_kind_of_empty_fold_lets_the_first_candidate_win(held, scoring, sampled, lack):
    X, y = held[0], held[1].to_numpy()
    design = ChoiceBasedSampler(1, random_state=0) if sampled else RandomSample()
    rows, weights = np.arange(len(y)), np.ones(len(y))
    train, test = rows[::2], rows[1::2]
    if lack == "training cases":
        train = train[y[train] == 0]
    elif lack == "test rows":
        test = test[:0]
    elif lack == "test weight":
        weights[test] = 0
    else:
        y = np.where(rows % 200 == 1, 2, y)
    scoring = scoring and population_scorer("log_loss", RandomSample())
    folds = [(train, test), (rows[rows % 3 > 0], rows[::3])]
    search = GridSearchCV(PriorCorrectedLogit(design), {"alpha": [1e6, 0]}, scoring=scoring, cv=folds)
    with pytest.raises(Warning, match="would let the first candidate win"):
        search.fit(X, y, sample_weight=weights)


@pytest.mark.parametrize(
    ("metric", "arguments"),
    [
        ("roc_auc", {"max_fpr": 0.1}),
        ("roc_auc", {"max_fpr": 0.1, "pos_label": "case"}),
        (partial(metrics.roc_auc_score, max_fpr=0.1), {}),
    ],
)
def test_a_partial_auc_is_that_of_the_event(held, metric, arguments):
    X, y, _ = held
    labels, design = y.map({1: "case", 0: "control"}), PopulationShares({"case": 0.01, "control": 0.99})
    model = PriorCorrectedLogit(design).fit(X, labels)
    expected = metrics.roc_auc_score(y, model.predict_proba(X)[:, 0], max_fpr=0.1)
    assert population_scorer(metric, design, **arguments)(model, X, labels) == pytest.approx(expected)


@pytest.mark.parametrize(("case", "control"), [("1", "2"), (1, 2), ("True", "Unknown"), ("Fraud (sure)", "Legit")])
def test_a_finished_scorer_keeps_an_event_that_prints_ambiguously(held, case, control):
    X, y, _ = held
    labels, design = y.map({1: case, 0: control}), PopulationShares({case: 0.01, control: 0.99})

    def tuned(scoring):
        search = TunedThresholdClassifierCV(PriorCorrectedLogit(design), scoring=scoring, thresholds=8, cv=2)
        return search.fit(X, labels).best_threshold_

    finished = metrics.make_scorer(metrics.f1_score, pos_label=case, zero_division=0)
    assert tuned(population_scorer(finished, design)) == tuned(population_scorer("f1", design, pos_label=case))


def alerts_per_case(y_true, y_pred, sample_weight=None):
    return 1 / float(metrics.precision_score(y_true, y_pred, sample_weight=sample_weight, zero_division=0))


def miscalibration_by_decile(y_true, y_pred, sample_weight=None):
    return np.abs(np.bincount(pd.qcut(y_pred, 10, labels=False), sample_weight * (y_true - y_pred))).sum()


@pytest.mark.parametrize(
    ("loss", "method"), [(alerts_per_case, "predict"), (miscalibration_by_decile, "predict_proba")]
)
def test_a_loss_need_not_be_defined_for_useless_predictions(held, loss, method):
    X, y, design = held
    model = LogisticRegression().fit(X, y)
    assert population_scorer(loss, design, response_method=method)(model, X, y) < 0


@pytest.mark.parametrize("prevalence", [1e-5, 0.002, 0.01])
def test_a_calibration_error_is_a_loss_however_rare_the_event(held, prevalence):
    def calibration_error(y_true, y_pred, sample_weight=None):
        return np.abs(np.bincount((10 * y_pred).astype(int), sample_weight * (y_true - y_pred))).sum()

    X, y, _ = held
    scorer = population_scorer(calibration_error, PopulationShares(prevalence), response_method="predict_proba")
    assert scorer(LogisticRegression().fit(X, y), X, y) < 0


def test_a_metric_that_belongs_to_no_module_is_accepted():
    def orphan(y_true, y_pred, sample_weight=None):
        return gain(y_true, y_pred, sample_weight)

    orphan.__module__ = None  # as for a function that exec defined
    X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
    score = population_scorer(orphan, PopulationShares(0.1))(LogisticRegression().fit(X, y), X, y)
    assert score == pytest.approx(0.1 * 30 / 50 * 19 - 0.9 * 10 / 50)
