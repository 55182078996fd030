"""One class is the event, whatever the labels are called and however they sort."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import skcbs
from skcbs import inspection
from skcbs.exceptions import DesignError, DesignWarning
from skcbs.metrics import population_scorer

LINEAR = [skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit, skcbs.CosslettLogit, skcbs.ParametricLogit]
SHARES = skcbs.PopulationShares({"case": 0.02, "control": 0.98})


@pytest.fixture(scope="module")
def study():
    """250 cases and 250 controls from a population with a normal dose; the labels as 0/1, and as text."""
    rng = np.random.default_rng(0)
    dose = rng.normal(size=15_000)
    ill = rng.logistic(size=len(dose)) < -4.3 + 0.9 * dose
    rows = np.r_[np.flatnonzero(ill)[:250], np.flatnonzero(~ill)[:250]]
    return pd.DataFrame({"dose": dose[rows]}), ill[rows].astype(int), np.where(ill[rows], "case", "control")


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("estimator", LINEAR)
def test_a_case_that_sorts_first_gives_the_results_of_label_1(study, estimator, link):
    X, coded, text = study
    expected = estimator(skcbs.PopulationShares(0.02), model=link).fit(X, coded)
    model = estimator(SHARES, model=link).fit(X, text)

    assert_allclose(model.params_, expected.params_, rtol=1e-5)
    assert_allclose(model.summary().conf_low, expected.summary().conf_low, rtol=1e-4)
    assert_allclose(inspection.risk(model, X[:3]).conf_high, inspection.risk(expected, X[:3]).conf_high, rtol=1e-4)
    effects = inspection.marginal_effects(model, X, text), inspection.marginal_effects(expected, X, coded)
    assert_allclose(effects[0].conf_low, effects[1].conf_low, rtol=1e-4)
    # These keep scikit-learn's order.
    assert_allclose(model.coef_, -expected.coef_, rtol=1e-5)
    assert_allclose(model.decision_function(X), -expected.decision_function(X), atol=1e-4)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X)[:, ::-1], rtol=1e-4)


def test_a_named_event_reaches_tables_effects_and_scorers(study):
    X, _, text = study
    default, model = (skcbs.PriorCorrectedLogit(SHARES, pos_label=label).fit(X, text) for label in (None, "control"))
    assert_allclose(model.params_, -default.params_)
    assert_allclose(inspection.risk(model, X).estimate, model.predict_proba(X)[:, 1])
    wrapped = skcbs.CorrectedClassifier(LogisticRegression(), SHARES, pos_label="control").fit(X, text)
    for each in (model, wrapped):
        named = population_scorer("average_precision", SHARES, pos_label="control")(each, X, text)
        assert population_scorer("average_precision", SHARES)(each, X, text) == named > 0.98
    with pytest.raises(DesignError, match="pos_label"):
        skcbs.PriorCorrectedLogit(SHARES, pos_label="Case").fit(X, text)


def test_a_samplers_event_is_the_models(study):
    X, _, text = study
    rows = np.r_[:200, 250:300]
    sampler = skcbs.ChoiceBasedSampler(0.1, pos_label="case", random_state=0)
    model = skcbs.make_pipeline(sampler, skcbs.PriorCorrectedLogit()).fit(X.iloc[rows], text[rows])
    assert "'case'" in model[-1].summary().facts["Model"]
    assert model[-1].params_[1] > 0


def test_a_tie_needs_a_named_event(study):
    X, _, text = study
    with pytest.warns(DesignWarning, match="Name the event with pos_label"):
        model = skcbs.PriorCorrectedLogit(skcbs.UnknownShares()).fit(X, text)
    with pytest.raises(DesignError, match="pos_label='case'"):
        model.summary()
    with pytest.raises(DesignError, match="which is the event"):
        skcbs.WESMLClassifier(skcbs.RandomSample(), model="cloglog").fit(X, text)
    with pytest.raises(DesignError, match="which is the event"):
        population_scorer("f1", skcbs.RandomSample())(LogisticRegression().fit(X, text), X, text)
    slope = LogisticRegression(C=np.inf, tol=1e-9).fit(X, text == "case").coef_[0, 0]
    assert model.summary(pos_label="case")["dose"].estimate == pytest.approx(slope, rel=1e-4)
    assert model.set_params(pos_label="case").fit(X, text).params_[1] == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize("shares", [{"a": 0.7, "b": 0.2, "c": 0.1}, None])
def test_another_base_gives_the_fit_in_which_it_sorts_first(shares):
    rng = np.random.default_rng(0)
    y = rng.choice(["a", "b", "c"], 600)
    X = pd.DataFrame({"x": rng.normal(y == "b"), "z": rng.normal(y == "c")})

    def summary(names, **arguments):
        renamed = shares and skcbs.PopulationShares({names[label]: share for label, share in shares.items()})
        model = skcbs.PriorCorrectedLogit(renamed or skcbs.UnknownShares())
        return model.fit(X, pd.Series(y).map(names)).summary(**arguments)

    found, expected = summary({"a": "a", "b": "b", "c": "c"}, base="b"), summary({"a": "a", "b": "B", "c": "c"})
    assert found.terms.tolist() == expected.terms.tolist()
    assert found.remarks.tolist() == expected.remarks.tolist()
    assert_allclose(found.estimate, expected.estimate, atol=1e-6)
    assert_allclose(found.std_error, expected.std_error, rtol=1e-5)


WORDINGS = [
    ("case", "control"),
    ("Yes", "No"),
    ("glioma", "Healthy control"),
    ("dead", "other"),
    ("HIV-positive", "HIV-negative"),
    ("cancer", "no cancer"),
    ("smoker", "nonsmoker"),
    ("1", "0"),
]


@pytest.mark.parametrize(("case", "control"), WORDINGS)
@pytest.mark.parametrize("model", [skcbs.PriorCorrectedLogit(skcbs.UnknownShares()), skcbs.ConditionalLogit("set")])
def test_more_cases_than_controls_do_not_invert_the_odds_ratios(study, model, case, control):
    X, coded, _ = study
    if isinstance(model, skcbs.ConditionalLogit):
        X = X.assign(set=np.arange(len(X)) % 50)
    text, more_cases, more_controls = np.where(coded, case, control), slice(0, 450), slice(50, 500)

    with pytest.warns(DesignWarning, match=f"pos_label={case!r}"):
        doubtful = clone(model).fit(X[more_cases], text[more_cases])
    with pytest.raises(DesignError, match=f"fewer rows, which is {control!r}.*pos_label={case!r}"):
        doubtful.summary()
    named = clone(model).set_params(pos_label=case).fit(X[more_cases], text[more_cases])
    assert_allclose(named.params_[-1], clone(model).fit(X[more_cases], coded[more_cases]).params_[-1])
    assert "Event" not in named.summary().facts

    plausible = clone(model).fit(X[more_controls], text[more_controls])
    assert plausible.params_[-1] > 0
    assert plausible.summary().facts["Event"].startswith(f"{case!r}, the rarer label in the sample")


@pytest.mark.parametrize("labels", [("employed", "unemployed"), ("type 1", "type 2"), (2, 1)])
def test_labels_that_suggest_nothing_leave_the_rarer_as_the_event(study, labels):
    X, coded, _ = study
    model = skcbs.PriorCorrectedLogit(skcbs.UnknownShares()).fit(X[:450], np.where(coded, *labels)[:450])
    assert model.summary().facts["Event"].startswith(repr(labels[1]))


def test_known_shares_name_the_event_whatever_the_sample_holds(study):
    X, _, text = study
    facts = skcbs.PriorCorrectedLogit(SHARES).fit(X[:450], text[:450]).summary().facts
    assert facts["Event"].startswith("'case', the rarer label in the population")


def test_sets_are_not_drawn_around_the_few_survivors(study):
    X, coded, _ = study
    cohort = X.assign(exit=np.arange(len(X)), status=np.where(coded, "dead", "alive"))[:450]
    with pytest.raises(DesignError, match="pos_label='dead'"):
        skcbs.sample_matched_sets(cohort, "status", time="exit")
    _, y = skcbs.sample_matched_sets(cohort, "status", ratio=1, time="exit", pos_label="dead", random_state=0)
    assert y.sum() == 250


def test_the_footnote_on_an_unidentified_term_is_that_of_the_study(study):
    X, coded, _ = study
    X = X.assign(set=np.arange(len(X)) % 50, age=np.arange(len(X)) % 50)
    assert str(skcbs.PriorCorrectedLogit(skcbs.UnknownShares()).fit(X[["dose"]], coded).summary()).endswith("shares.")
    matched = str(skcbs.ConditionalLogit("set").fit(X, coded).summary())
    assert "each set" in matched
    assert "intercept" not in matched
