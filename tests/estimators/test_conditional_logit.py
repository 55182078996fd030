"""`ConditionalLogit`, against sums over every arrangement of a set's cases, and as users hold their data."""

import pickle
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skcbs
from skcbs import ConditionalLogit, inspection
from skcbs._designs.rows import read_rows
from skcbs._designs.sets import SetStrata
from skcbs._estimation.by_set import within_sets
from skcbs._likelihoods.by_set import SetLikelihood
from skcbs._models.index import LinearIndex
from skcbs._numerics.matrix import Matrix
from skcbs.exceptions import DesignError, IdentificationError, SeparationWarning

SLOPES = np.array([1.0, -0.5])


def sets_of(n_sets=150, sizes=(2, 8), seed=0):
    """Sets with levels of their own, so that they have any number of cases, none and all included."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n_sets).repeat(rng.integers(*sizes, size=n_sets))
    level = rng.normal(-0.5, 1, n_sets)[groups]
    X = rng.standard_normal((len(groups), 2)) + level[:, None]
    return X, (level + X @ SLOPES + rng.logistic(size=len(X)) > 0).astype(int), groups


def choices_of(n_sets=300, size=4, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((n_sets * size, 2)), columns=["a", "b"])
    utility = (X @ SLOPES + rng.gumbel(size=len(X))).to_numpy().reshape(n_sets, size)
    return X.assign(set=np.arange(n_sets).repeat(size)), (utility == utility.max(axis=1)[:, None]).ravel()


def evaluate(X, y, groups, params, frequency=None):
    sets = SetStrata.of(read_rows(X, y, sample_weight=frequency), groups, None).sets
    index = LinearIndex(within_sets(Matrix(X, len(X)), sets), intercept=False)
    with np.errstate(all="ignore"):
        return SetLikelihood(index, sets).evaluate(params, True)


def over_arrangements(totals, log_counts, observed, params):
    """The value, gradient and information of one set, whose cases' summed features could have been any of `totals`."""
    logs = log_counts + (totals - observed) @ params
    chance = special.softmax(logs)
    mean = chance @ (totals - observed)
    deviations = totals - observed - mean
    return -special.logsumexp(logs), -mean, (deviations.T * chance) @ deviations


@pytest.mark.parametrize("stretch", [0, 1, 10, 1000])
def test_the_likelihood_is_a_sum_over_every_arrangement_of_the_cases(stretch):
    X, y, groups = sets_of(40, (2, 13))
    parts = []
    for label in range(40):
        own, is_case = X[groups == label], y[groups == label] == 1
        totals = np.array([own[list(rows)].sum(axis=0) for rows in combinations(range(len(own)), is_case.sum())])
        parts.append(over_arrangements(totals, 0.0, own[is_case].sum(axis=0), stretch * SLOPES))
    for found, expected in zip(evaluate(X, y, groups, stretch * SLOPES), zip(*parts, strict=True), strict=False):
        assert_allclose(found, np.sum(expected, axis=0), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("log_odds_ratio", [0.0, 0.7, 30.0, -800.0])
@pytest.mark.parametrize("n_cases", [2, 6, 10, 20, 40, 1000, 60_000])
def test_a_set_of_100_000_rows_is_a_noncentral_hypergeometric(n_cases, log_odds_ratio):
    n_rows, n_exposed, exposed_cases = 100_000, 50_000, n_cases // 2
    X, y = (np.arange(n_rows) < n_exposed)[:, None] * 1.0, np.zeros(n_rows, dtype=int)
    y[n_exposed - exposed_cases : n_exposed - exposed_cases + n_cases] = 1

    # The log of the number of arrangements with k exposed cases, built up from the least k.
    k = np.arange(max(0, n_cases - n_exposed), min(n_cases, n_exposed) + 1)
    ratios = (n_exposed - k[:-1]) / (k[:-1] + 1) * (n_cases - k[:-1]) / (n_exposed - n_cases + k[:-1] + 1)
    least = -np.log(n_exposed + 1) - special.betaln(n_cases - k[0] + 1, n_exposed - n_cases + k[0] + 1)
    least += -np.log(n_exposed + 1) - special.betaln(k[0] + 1, n_exposed - k[0] + 1)
    log_counts = least + np.append(0, np.cumsum(np.log(ratios)))
    params = np.array([log_odds_ratio])
    expected = over_arrangements(k[:, None] * 1.0, log_counts, exposed_cases, params)
    for found, value in zip(evaluate(X, y, np.zeros(n_rows, dtype=int), params), expected, strict=False):
        assert_allclose(found, value, rtol=1e-8, atol=1e-12 * n_rows)


def test_a_table_of_counts_gives_the_conditional_odds_ratio_of_scipy():
    table = np.array([[70_000, 12_000], [9_000, 9_000]])
    model = ConditionalLogit().fit([[0], [1], [0], [1]], [0, 0, 1, 1], table.ravel(), groups=[0] * 4)
    assert np.exp(model.params_[0]) == pytest.approx(stats.contingency.odds_ratio(table).statistic, rel=1e-7)


@pytest.mark.parametrize("cov_type", ["design", "robust"])
def test_frequencies_are_repeated_members_of_a_set(cov_type):
    X, y, groups = sets_of()
    counts = np.random.default_rng(0).integers(3, size=len(y))
    weighted = ConditionalLogit(cov_type=cov_type).fit(X, y, counts, groups=groups)
    rows = np.arange(len(y)).repeat(counts)
    repeated = ConditionalLogit(cov_type=cov_type).fit(X[rows], y[rows], groups=groups[rows])
    assert_allclose(weighted.params_, repeated.params_, rtol=1e-9)
    assert_allclose(weighted.covariance_, repeated.covariance_, rtol=1e-8)
    assert weighted.loglik_ == pytest.approx(repeated.loglik_, rel=1e-12)
    assert weighted.score(X, y, counts, groups=groups) == pytest.approx(
        repeated.score(X[rows], y[rows], groups=groups[rows])
    )


@pytest.mark.parametrize("n_sets", [150, 3000], ids=["small", "with a warm start"])
@pytest.mark.parametrize("form", ["shuffled", "sparse", "float32", "far", "pandas", "polars", "two columns"])
def test_the_same_sets_in_any_form_give_the_same_fit(form, n_sets):
    X, y, groups = sets_of(n_sets)
    X = np.maximum(X, 0).round(1).astype(np.float32).astype(float)
    expected = ConditionalLogit().fit(X, y, groups=groups)
    order = np.random.default_rng(0).permutation(len(y))
    X, y, groups = X[order], y[order], groups[order]
    columns = {"a": X[:, 0], "b": X[:, 1]}
    names, X, values = {
        "shuffled": (None, X, groups),
        "sparse": (None, sparse.csc_array(X), -groups * 10**12),
        "float32": (None, X.astype(np.float32), groups * 0.5),
        "far": (None, X + 2.0**20 * groups[:, None] / n_sets // 1, groups),
        "pandas": ("set", pd.DataFrame(columns).assign(set=pd.Categorical(groups.astype(str))), None),
        "polars": ("set", pl.DataFrame({"set": groups.astype(str), **columns}), None),
        "two columns": (["tens", "ones"], pd.DataFrame(columns).assign(tens=groups // 10, ones=groups % 10), None),
    }[form]
    model = ConditionalLogit(names).fit(X, y, groups=values)
    assert_allclose(model.params_, expected.params_, rtol=1e-8)
    assert_allclose(model.covariance_, expected.covariance_, rtol=1e-6)
    assert model.loglik_ == pytest.approx(expected.loglik_, abs=1e-7)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_term_that_is_constant_within_sets_is_not_identified_and_empty_sets_are_counted(layout):
    X, y, groups = sets_of()
    noise = 1 + 2e-16 * np.random.default_rng(0).integers(-2, 3, len(y))
    model = ConditionalLogit().fit(layout(np.column_stack([X, groups % 7, (groups + 1) * noise])), y, groups=groups)
    assert_allclose(model.params_, [*ConditionalLogit().fit(X, y, groups=groups).params_, np.nan, np.nan])
    assert_array_equal(model.coef_[0, 2:], 0)
    assert model.summary().remarks.tolist() == ["", "", "not identified", "not identified"]
    shares = pd.Series(y).groupby(groups).mean()
    assert f"ignores {sum(shares == 1)} with no control and {sum(shares == 0)} with no case" in str(model.summary())


def test_a_term_that_repeats_another_within_sets_is_aliased():
    X, y, groups = sets_of()
    with pytest.warns(SeparationWarning, match="'x2' are aliased"):
        model = ConditionalLogit().fit(np.column_stack([X, X[:, 0] / 3 + 1000 * groups]), y, groups=groups)
    assert_allclose(model.params_[:2], ConditionalLogit().fit(X, y, groups=groups).params_, rtol=1e-7)


def test_columns_that_nearly_repeat_each_other_are_told_apart():
    X, y, groups = sets_of()
    start = np.random.default_rng(0).integers(10**7, size=len(y))
    model = ConditionalLogit().fit(np.column_stack([start, start + X[:, 0]]), y, groups=groups)
    plain = ConditionalLogit().fit(np.column_stack([start, X[:, 0]]), y, groups=groups)
    assert model.params_[1] == pytest.approx(plain.params_[1], rel=1e-6)


@pytest.mark.parametrize("sizes", [(2, 3), (2, 8), (30, 60)])
@pytest.mark.parametrize("kind", ["some cases", "a level per set", "a sum"])
def test_terms_that_separate_within_sets_are_named_and_held_finite(kind, sizes):
    X, y, groups = sets_of(60, sizes)
    rng = np.random.default_rng(1)
    only_cases, other = y * (rng.random(len(y)) < 0.3), rng.standard_normal(len(y))
    extra = {"some cases": [only_cases], "a level per set": [only_cases + groups], "a sum": [other, only_cases - other]}
    with pytest.warns(SeparationWarning, match="separate the classes"):
        model = ConditionalLogit().fit(np.column_stack([X, *extra[kind]]), y, groups=groups)
    assert model.summary().remarks.tolist() == ["", ""] + ["separated"] * len(extra[kind])
    assert 0 < model.params_[-1] < 20


def test_a_ridge_balances_the_gradient():
    X, y, groups = sets_of()
    model = ConditionalLogit(alpha=30).fit(X, y, groups=groups)
    value, gradient, _, _ = evaluate(X, y, groups, model.params_)
    assert_allclose(gradient, 30 * model.params_)
    assert model.loglik_ == pytest.approx(value, abs=1e-8)


def test_predictions_are_a_softmax_within_sets_that_includes_the_offset():
    X, y = choices_of()
    X["known"] = np.random.default_rng(0).standard_normal(len(y))
    model = pickle.loads(pickle.dumps(ConditionalLogit("set", offset="known").fit(X, y)))
    index = model.decision_function(X[["a", "b"]])
    assert_allclose(index, X[["a", "b"]] @ model.coef_[0])
    chance = special.softmax((index + X.known.to_numpy()).reshape(-1, 4), axis=1)
    assert_allclose(model.predict_proba(X), np.column_stack([1 - chance.ravel(), chance.ravel()]))
    assert_array_equal(model.predict(X), (chance == chance.max(axis=1)[:, None]).ravel())
    assert model.loglik_ == pytest.approx(np.log(chance.ravel()[y]).sum())

    far = pd.DataFrame({"a": [0, 100, 5], "b": 0, "set": [0, 0, 1], "known": 0})
    gap = 100 * model.coef_[0, 0]
    assert_allclose(model.predict_log_proba(far), [[0, -gap], [-gap, 0], [-np.inf, 0]], atol=1e-12)


@pytest.mark.parametrize("size", [2, 4])
def test_text_labels_speak_of_the_cases(size):
    X, y = choices_of(size=size)
    X["known"] = np.random.default_rng(0).standard_normal(len(y))
    labels = np.where(y, "case", "control")
    model, expected = (ConditionalLogit("set", offset="known") for _ in range(2))
    if size == 2:
        with pytest.raises(DesignError, match="pos_label='case'"):
            model.fit(X, labels)
        model.set_params(pos_label="case")
    model.fit(X, labels), expected.fit(X, y)
    assert_allclose(model.params_, expected.params_)
    assert_allclose(model.coef_, -expected.coef_)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X)[:, ::-1])
    assert_array_equal(model.predict(X) == "case", expected.predict(X))
    assert model.score(X, labels) == pytest.approx(expected.score(X, y))


@pytest.mark.parametrize("step", ["formula", "columns", "scaler"])
def test_a_pipeline_carries_the_sets_and_the_offset_past_its_transformers(step):
    X, y = choices_of()
    X = X.assign(known=np.random.default_rng(0).standard_normal(len(y)), person=X.set // 5)
    steps = {
        "formula": skcbs.Formula("a + b"),
        "columns": make_column_transformer((StandardScaler(), ["a", "b"])),
        "scaler": StandardScaler(),
    }
    bare = ConditionalLogit("set", offset="known", cluster="person")
    pipe = skcbs.make_pipeline(steps[step], clone(bare)).fit(X, y)
    bare.fit(X, y)
    assert_allclose(pipe.predict_proba(X), bare.predict_proba(X))
    assert_array_equal(pipe.predict(X), bare.predict(X))
    assert pipe.score(X, y) == pytest.approx(bare.score(X, y))
    assert_allclose(pipe[-1].summary().p_value[:2], bare.summary().p_value, rtol=1e-6)
    name = pipe[-1].param_names_[0]
    assert inspection.wald_test(pipe, name).statistic == pytest.approx(inspection.wald_test(bare, "a").statistic)


def test_a_matching_column_can_modify_an_effect():
    X, y, groups = sets_of(4, (300, 400))
    frame = pd.DataFrame({"a": X[:, 0], "sex": np.where(groups % 2, "f", "m"), "band": groups // 2})
    pipe = skcbs.make_pipeline(skcbs.Formula("a * sex"), ConditionalLogit(["band", "sex"])).fit(frame, y)
    women = frame.sex == "f"
    assert pipe[-1].summary().remarks.tolist() == ["", "not identified", ""]
    assert pipe[-1].params_[0] == pytest.approx(
        ConditionalLogit(["band", "sex"]).fit(frame[women], y[women]).params_[0]
    )


def test_it_cross_validates_with_group_folds():
    X, y = choices_of()
    folds = GroupKFold(3)
    scores = cross_val_score(ConditionalLogit("set"), X, y, groups=X.set, cv=folds)
    risk = cross_val_predict(ConditionalLogit("set"), X, y, groups=X.set, cv=folds, method="predict_proba")[:, 1]
    assert scores.mean() == pytest.approx(1 + np.log(risk[y]).mean() / np.log(4))
    search = GridSearchCV(ConditionalLogit("set"), {"alpha": [0, 1e3]}, cv=folds).fit(X, y, groups=X.set)
    assert search.best_params_ == {"alpha": 0}
    with sklearn.config_context(enable_metadata_routing=True):
        model = ConditionalLogit().set_fit_request(groups=True).set_score_request(groups=True)
        assert_allclose(cross_val_score(model, X[["a", "b"]].to_numpy(), y, params={"groups": X.set}, cv=folds), scores)


@pytest.mark.parametrize(
    ("arguments", "change", "message"),
    [
        ({"groups": None}, {}, "needs each row's set"),
        ({"groups": "pair"}, {}, "groups names the column 'pair', which X lacks"),
        ({"groups": "a"}, {}, "None of the 1,200 sets has both"),
        ({}, {"set": lambda X: X.set.where(X.set > 0)}, "groups column 'set' has 4 missing"),
        ({}, {"set": lambda X: X.set.astype(str).replace("0", "")}, "how a missing value reads"),
        ({}, {"a": lambda X: X.a.where(X.set > 0)}, r"NaN or infinity in 'a' \(4 rows\)"),
        ({"offset": "known"}, {"known": -np.inf}, "must hold one finite number per row"),
        ({"cluster": "person"}, {"person": lambda X: X.index % 50}, "cluster varies within 300 sets"),
        ({"alpha": "auto"}, {}, "alpha must be a finite number"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(arguments, change, message):
    X, y = choices_of()
    with pytest.raises(ValueError, match=message):
        ConditionalLogit(**{"groups": "set"} | arguments).fit(X.assign(**change), y)


def test_other_outcomes_and_weights_and_samplers_are_refused():
    X, y = choices_of()
    with pytest.raises(ValueError, match="row per alternative"):
        ConditionalLogit("set").fit(X, X.index % 3)
    with pytest.raises(ValueError, match="whole numbers"):
        ConditionalLogit("set").fit(X, y, np.full(len(y), 1.5))
    with pytest.raises(DesignError, match="takes no sampler"):
        skcbs.make_pipeline(skcbs.ChoiceBasedSampler(), ConditionalLogit("set")).fit(X, y)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model, X, y: inspection.risk(model, X),
        lambda model, X, y: inspection.risk_bounds(model, X, (0.01, 0.1)),
        inspection.marginal_effects,
        lambda model, X, y: inspection.contrast(model, X, y, {"a": (0, 1)}),
        lambda model, X, y: inspection.shares(model, X, y, {"a": 0}),
        skcbs.planning.ratio_curve,
        skcbs.metrics.population_scorer("log_loss", skcbs.PopulationShares(0.01)),
    ],
)
def test_whatever_needs_risks_is_refused(ask):
    X, y = choices_of()
    with pytest.raises(IdentificationError, match="odds ratios and no risks"):
        ask(ConditionalLogit("set").fit(X, y), X, y)


@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize("design", [skcbs.UnknownShares(), skcbs.RandomSample(), skcbs.PopulationShares(0.01)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_an_indicator_for_each_small_set_is_refused_and_the_way_out_is_right(design, size, layout):
    X, y = choices_of(size=size)
    with_indicators = np.hstack(
        [X[["a", "b"]], OneHotEncoder(drop="first", sparse_output=False).fit_transform(X[["set"]])]
    )
    with pytest.raises(
        DesignError, match=f"299 columns of X each mark a set or level of about {size} rows.*ConditionalLogit"
    ):
        skcbs.PriorCorrectedLogit(design).fit(layout(with_indicators), y)
    table = ConditionalLogit("set").fit(X, y).summary()
    assert (np.abs(table.estimate - SLOPES) < 2.5 * table.std_error).all()
    assert skcbs.PriorCorrectedLogit(design, alpha=10).fit(layout(with_indicators), y).coef_[0, 0] > 0.5


def test_small_levels_that_were_not_matched_are_refused_only_where_nothing_is_predicted():
    X, y, groups = sets_of()
    X = np.hstack([X, np.eye(150)[groups]])
    assert skcbs.PriorCorrectedLogit(skcbs.PopulationShares(0.01)).fit(X, y).alpha_ > 0
    with pytest.raises(DesignError, match="each mark a set"):
        skcbs.PriorCorrectedLogit(skcbs.UnknownShares()).fit(X, y)


@pytest.mark.parametrize("form", ["scaled", "rare exposures", "larger sets too", "mixed ratios"])
def test_indicators_of_matched_sets_are_refused_among_other_columns(form):
    rng = np.random.default_rng(0)
    sizes = {"larger sets too": [2] * 100 + [30] * 2, "mixed ratios": [2, 2, 3, 11] * 30}.get(form, [2] * 100)
    groups = np.arange(len(sizes)).repeat(sizes)
    y = np.diff(groups, prepend=-1)
    X = np.column_stack([y + rng.standard_normal(len(y)), np.eye(len(sizes))[groups]])
    if form == "scaled":
        X = StandardScaler().fit_transform(X)
    if form == "rare exposures":
        X = np.hstack([X, rng.random((len(y), 12)) < 0.06])
    with pytest.raises(DesignError, match="ConditionalLogit"):
        skcbs.PriorCorrectedLogit(skcbs.PopulationShares(0.01)).fit(X, y)


def test_robust_errors_allow_for_few_sets():
    X, y, groups = sets_of(3, (200, 300))
    robust = ConditionalLogit(cov_type="robust").fit(X, y, groups=groups).summary()
    assert_allclose(robust.conf_high - robust.estimate, stats.t.ppf(0.975, 2) * robust.std_error)
    with pytest.raises(DesignError, match="only one has a case and a control"):
        ConditionalLogit(cov_type="robust").fit(X, y * (groups == 0), groups=groups)


def test_a_pair_that_lost_its_control_does_not_make_the_controls_the_event():
    X, y = choices_of(size=2)
    kept = X.index != np.argmin(y)
    with pytest.warns(skcbs.exceptions.DesignWarning, match="Name the event with pos_label"):
        model = ConditionalLogit("set").fit(X[kept], np.where(y, "case", "control")[kept])
    assert_allclose(model.summary(pos_label="case").estimate, ConditionalLogit("set").fit(X[kept], y[kept]).params_)


def test_an_outlier_in_a_set_of_several_cases_costs_no_digits():
    X, y, groups = sets_of(sizes=(6, 9))
    n_cases = np.bincount(groups, y)[groups]
    row = np.flatnonzero(y * (n_cases == 3))[0]
    others = np.arange(len(y)) != row  # a case that is certain leaves the rest of its set as if it were absent
    expected = ConditionalLogit().fit(X[others], y[others], groups=groups[others])
    X[row, 0] = 1e9
    assert_allclose(ConditionalLogit().fit(X, y, groups=groups).covariance_, expected.covariance_, rtol=1e-6)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(4))
def test_a_full_set_of_indicators_is_aliased_in_sets_of_several_cases(hold, seed):
    rng = np.random.default_rng(seed)
    x, levels = rng.normal(size=(300, 2)), np.eye(8)[rng.integers(8, size=300)]
    y, sets = x[:, 1] + rng.logistic(size=300) > 1, np.arange(300) // 5
    with warnings.catch_warnings(action="ignore", category=SeparationWarning):
        full = ConditionalLogit().fit(hold(np.c_[x, levels]), y, groups=sets).summary()
    without_last = ConditionalLogit().fit(np.c_[x, levels[:, :-1]], y, groups=sets).summary()
    np.testing.assert_allclose(full.estimate[:-1], without_last.estimate, rtol=1e-7)
    np.testing.assert_allclose(full.std_error[:-1], without_last.std_error, rtol=1e-7)
