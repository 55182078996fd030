"""CorrectedClassifier gives the population's probabilities, or refuses."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import skcbs
from skcbs import ChoiceBasedSampler, CorrectedClassifier, PopulationShares, SamplingRates
from skcbs.exceptions import DesignError, DesignWarning, IdentificationError

RARE = PopulationShares(0.01)
UNPENALISED = {"alpha": 0.0} if "alpha" in LogisticRegression().get_params() else {"C": 1e12}


def logit():
    return LogisticRegression(solver="newton-cg", tol=1e-10, **UNPENALISED)


def stump(**arguments):
    return DecisionTreeClassifier(**{"max_depth": 3, "random_state": 0} | arguments)


@pytest.fixture(scope="module")
def world():
    """Features, labels and true risks, at a prevalence of about 1.5%."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 3))
    risk = special.expit(-4.8 + X[:, 0] - 0.5 * X[:, 1])
    return X, (rng.random(len(X)) < risk).astype(int), risk


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("method", "twin"),
    [("auto", skcbs.PriorCorrectedLogit), ("prior", skcbs.PriorCorrectedLogit), ("weights", skcbs.WESMLClassifier)],
)
def test_a_wrapped_logit_is_the_linear_estimator(case_control, n_classes, method, twin):
    X, y = case_control(n_classes=n_classes)
    design = PopulationShares({0: 0.99, 1: 0.01} if n_classes == 2 else {0: 0.95, 1: 0.04, 2: 0.01})
    ours, theirs = CorrectedClassifier(logit(), design, method=method).fit(X, y), twin(design).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-5)
    np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), rtol=1e-5)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), rel=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(max_iter=15, learning_rate=0.4),
        RandomForestClassifier(10, random_state=0),
        stump(max_depth=None),
    ],
    ids=["boosting", "forest", "tree"],
)
def test_overconfident_trees_after_even_sampling_get_the_prevalence(world, model):
    X, y, risk = world
    corrected = CorrectedClassifier(model, ChoiceBasedSampler(1, random_state=0)).fit(X[:70_000], y[:70_000])
    shifted = CorrectedClassifier(model, corrected.design, method="prior").fit(X[:70_000], y[:70_000])
    found = corrected.predict_proba(X[70_000:])[:, 1]
    assert shifted.predict_proba(X[70_000:])[:, 1].mean() > 1.3 * risk.mean()
    assert found.mean() == pytest.approx(risk.mean(), rel=0.1)
    assert 0 < found.min() < found.max() < 0.9
    assert corrected.score(X[70_000:], y[70_000:]) > 0


def test_three_classes_get_their_shares_and_keep_their_labels():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60_000, 2))
    utility = np.c_[X[:, 0] - 4, np.zeros(len(X)), X[:, 1] - 3] + rng.gumbel(size=(len(X), 3))
    y = np.array(["fraud", "none", "error"])[utility.argmax(axis=1)]
    model = CorrectedClassifier(stump(max_depth=6), ChoiceBasedSampler(2, random_state=0)).fit(X, y)
    shares = [np.mean(y == label) for label in model.classes_]
    np.testing.assert_allclose(model.predict_proba(X).mean(axis=0), shares, rtol=0.1)
    assert set(model.predict(X)) <= set(y)


def test_features_that_say_nothing_give_everyone_about_the_prevalence():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(1000, 3)), np.arange(1000) % 2
    risk = CorrectedClassifier(stump(max_depth=None), RARE).fit(X, y).predict_proba(rng.normal(size=(500, 3)))[:, 1]
    np.testing.assert_allclose(risk, 0.01, rtol=0.2)


def test_separated_classes_and_extreme_probabilities_stay_finite():
    X, y = np.r_[np.arange(50.0), 1000 + np.arange(50.0)][:, None], np.arange(100) >= 50
    model = CorrectedClassifier(GaussianNB(), PopulationShares(1e-9)).fit(X, y)
    assert np.isfinite(model.predict_log_proba(X)).all()
    np.testing.assert_array_equal(model.predict(X), y)
    assert np.isfinite(model.set_params(method="prior").fit(X, y).decision_function(X)).all()


def test_frequencies_count_as_repeated_rows():
    X, y = np.repeat([[0], [1], [2]], 2, axis=0), np.tile([0, 1], 3)
    counts = np.array([500, 100, 300, 300, 100, 500])
    grouped = CorrectedClassifier(stump(), RARE).fit(X, y, counts)
    repeated = CorrectedClassifier(stump(), RARE).fit(X.repeat(counts, axis=0), y.repeat(counts))
    exact = 0.01 * counts[1::2] / (0.01 * counts[1::2] + 0.99 * counts[::2])
    np.testing.assert_allclose(grouped.predict_proba(X[::2])[:, 1], exact, rtol=0.01)
    np.testing.assert_allclose(repeated.predict_proba(X[::2])[:, 1], exact, rtol=0.03)


@pytest.mark.parametrize("model", [logit(), stump(max_depth=5)], ids=["logit", "tree"])
@pytest.mark.parametrize("varying", ["thick cells", "thin cells", "rows", "informative"])
def test_rates_that_vary_within_a_class_are_undone(world, model, varying):
    X, y, risk = world
    frame = pd.DataFrame({"a": X[:, 0] > 0.8, "b": X[:, 1] > 0})
    if varying == "rows":
        rate = np.where(y, 1, 0.2 * special.expit(X[:, 0] - 1) + 0.005)
        kept = np.random.default_rng(0).random(len(y)) < rate
        fitted = CorrectedClassifier(model, SamplingRates("rate")).fit(frame.assign(rate=rate)[kept], y[kept])
    elif varying == "informative":
        fitted = CorrectedClassifier(model, skcbs.InformativeSampler(3, random_state=0)).fit(frame, y)
    else:
        cell = pd.qcut(X[:, 0], 5 if varying == "thick cells" else 1000, labels=False)
        sampler = ChoiceBasedSampler(3, cells="cell", random_state=0)
        fitted = CorrectedClassifier(model, sampler).fit(frame.assign(cell=cell), y)
    found = fitted.predict_proba(frame)[:, 1]
    assert fitted.feature_names_in_.tolist() == ["a", "b"]
    for half in (frame.a, ~frame.a):
        assert found[half].mean() == pytest.approx(risk[half].mean(), rel=0.1)


def test_a_plain_shift_refuses_cells(study):
    design = skcbs.PopulationCounts(study.counts, cells="site")
    with pytest.raises(DesignError, match="vary by cell"):
        CorrectedClassifier(logit(), design, method="prior").fit(study.X, study.y)


def test_designs_that_cannot_give_risks_are_refused(case_control):
    X, y = case_control()
    with pytest.raises(IdentificationError, match="PopulationShares"):
        CorrectedClassifier(logit(), skcbs.UnknownShares()).fit(X, y)
    with pytest.warns(DesignWarning, match="No design"):
        assert CorrectedClassifier(stump()).fit(X, y).shift_[1] == pytest.approx(0, abs=1e-12)
    design = skcbs.MatchedSample({("a", 0): 90, ("a", 1): 2, ("b", 0): 50}, ratio=1)
    with pytest.raises(DesignError, match="gave no controls"):
        CorrectedClassifier(stump(), design).fit(X[:4], [0, 0, 1, 1], cells=["a"] * 4)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_end_of_nested_pipelines(study, routing):
    design = skcbs.PopulationCounts(study.counts, cells="site")
    inner = make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), logit()))
    with config_context(enable_metadata_routing=routing):
        model = CorrectedClassifier(inner, design, method="weights").fit(study.X, study.y)
        found = model.predict_proba(study.X)
    expected = skcbs.WESMLClassifier(design).fit(study.X, study.y).predict_proba(study.X)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_it_is_the_last_step_of_a_pipeline_with_a_sampler(world):
    X, y, _ = world
    sampler = ChoiceBasedSampler(2, random_state=0)
    piped = skcbs.make_pipeline(sampler, StandardScaler(), CorrectedClassifier(stump())).fit(X, y)
    alone = CorrectedClassifier(make_pipeline(StandardScaler(), stump()), sampler).fit(X, y)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(piped)).predict_proba(X), alone.predict_proba(X), rtol=1e-3)


def test_missing_values_text_and_categories_are_left_to_the_model(case_control):
    X, y = case_control()
    frame = pd.DataFrame({"x": np.where(X[:, 1] > 1, np.nan, X[:, 0]), "kind": pd.Categorical(X[:, 2] > 0)})
    frame["note"] = np.where(X[:, 0] > 0.5, "late payment", "on time")
    boosted = CorrectedClassifier(HistGradientBoostingClassifier(max_iter=3), RARE).fit(frame[["x", "kind"]], y)
    assert boosted.estimator_.is_categorical_.tolist() == [False, True]
    in_frame = make_pipeline(make_column_transformer((CountVectorizer(), "note")), stump())
    in_list, notes = make_pipeline(CountVectorizer(), stump()), frame.note.tolist()
    np.testing.assert_allclose(
        CorrectedClassifier(in_frame, RARE).fit(frame, y).predict_proba(frame),
        CorrectedClassifier(in_list, RARE).fit(notes, y).predict_proba(notes),
    )


def test_containers_and_labels_do_not_matter(case_control):
    polars = pytest.importorskip("polars")
    X, y = case_control()
    expected = CorrectedClassifier(stump(), RARE).fit(X, y).predict_proba(X)
    for held in (sparse.csr_array(X), pd.DataFrame(X, index=y), polars.DataFrame(X)):
        model = CorrectedClassifier(stump(), PopulationShares({"no": 0.99, "yes": 0.01}))
        np.testing.assert_allclose(model.fit(held, pd.Series(np.where(y, "yes", "no"))).predict_proba(held), expected)


def test_a_frozen_model_is_shifted_and_not_refitted(case_control):
    X, y = case_control()
    fitted = stump().fit(X[:400], y[:400])
    model = CorrectedClassifier(FrozenEstimator(fitted), SamplingRates({0: 0.02, 1: 1.0})).fit(X, y)
    p = fitted.predict_proba(X)[:, 1]
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], p / (p + 50 * (1 - p)))


def test_a_frozen_model_is_refused_where_its_rates_are_unknown(world):
    X, y, _ = world
    sampler = ChoiceBasedSampler(1, random_state=0)
    sample = sampler.fit_resample(X, y)
    frozen = FrozenEstimator(logit().fit(*sample))
    right = CorrectedClassifier(frozen, sampler.design_).fit(*sample)
    assert right.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)
    with pytest.raises(DesignError, match="Pass the sample that it was fitted to"):
        CorrectedClassifier(frozen, sampler.rates_).fit(X[:50_000], y[:50_000])
    with pytest.raises(DesignError, match="this sampler draws"):
        CorrectedClassifier(frozen, sampler).fit(X, y)
    with pytest.raises(DesignError, match="cannot be refitted"):
        CorrectedClassifier(frozen, sampler.design_, method="weights").fit(*sample)
    with pytest.raises(ValueError, match="has the classes 0, 1, but y has 1, 2"):
        CorrectedClassifier(frozen, PopulationShares({1: 0.99, 2: 0.01})).fit(sample[0], sample[1] + 1)


def test_weights_that_only_choose_features_are_allowed(case_control):
    inner = make_pipeline(SelectFromModel(stump(class_weight="balanced")), logit())
    assert CorrectedClassifier(inner, RARE).fit(*case_control()).shift_[1] < -4


def test_models_that_cannot_be_corrected_are_refused(case_control):
    X, y = case_control()
    with pytest.raises(DesignError, match="takes no sample_weight"):
        CorrectedClassifier(KNeighborsClassifier(), RARE, method="weights").fit(X, y)
    with pytest.raises(DesignError, match="WESMLClassifier"):
        CorrectedClassifier(LogisticRegression(), PopulationShares(1e-5), method="weights").fit(X, y)
    with pytest.raises(TypeError, match="LinearSVC has no predict_proba"):
        CorrectedClassifier(LinearSVC(), RARE).fit(X, y)
    with pytest.raises(ValueError, match="method must be"):
        CorrectedClassifier(logit(), RARE, method="offset").fit(X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        CorrectedClassifier(LogisticRegression(tol=1e-10), skcbs.RandomSample()),
        CorrectedClassifier(stump(), ChoiceBasedSampler(1, random_state=0)),
    ],
    ids=["held", "sampler"],
)
def test_scikit_learn_checks_pass(model):
    results = check_estimator(model, on_fail=None)
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []
