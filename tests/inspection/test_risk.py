import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special

import skcbs
from skcbs import inspection
from skcbs.exceptions import IdentificationError


@pytest.mark.parametrize("link", ["Logit", "Probit", "CLogLog"])
def test_intervals_equal_those_of_statsmodels(case_control, link):
    X, y = case_control()
    model = skcbs.PriorCorrectedLogit(skcbs.RandomSample(), model=link.lower(), tol=1e-9).fit(X, y)
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(getattr(sm.families.links, link)())).fit(method="newton")
    expected = peer.get_prediction(sm.add_constant(X)[:9]).summary_frame(alpha=0.1)
    found = inspection.risk(model, X[:9], level=0.9)
    assert_allclose(np.c_[found.estimate, found.std_error, found.conf_low, found.conf_high], expected, rtol=1e-5)
    other = inspection.risk(model, X[:9], level=0.9, pos_label=0)
    assert_allclose(np.c_[other.estimate, other.conf_low], 1 - np.c_[found.estimate, found.conf_high])


def test_errors_of_several_classes_follow_the_delta_method(case_control):
    X, y = case_control(n_classes=3)
    model = skcbs.WESMLClassifier(skcbs.PopulationShares({0: 0.9, 1: 0.07, 2: 0.03})).fit(X, y)

    def proba(params):
        return special.softmax(np.c_[np.zeros(2), np.c_[np.ones(2), X[:2]] @ params.reshape(2, 4).T], axis=1).ravel()

    gradient = np.array([proba(model.params_ + step) - proba(model.params_ - step) for step in 1e-6 * np.eye(8)]) / 2e-6
    found = inspection.risk(model, X[:2])
    assert found.terms.tolist() == ["0:0", "1:0", "2:0", "0:1", "1:1", "2:1"]
    assert_allclose(found.estimate, proba(model.params_))
    assert_allclose(found.std_error**2, np.diag(gradient.T @ model.covariance_ @ gradient), rtol=1e-6)


def test_what_is_not_available_has_a_risk_of_exactly_zero(travel):
    X, y, spec, design = travel
    found = inspection.risk(skcbs.WESMLClassifier(design, model=spec).fit(X, y), X, pos_label="train")
    assert ((found.conf_high > 0) == X["has_train"]).all()
    assert ((found.std_error > 0) == X["has_train"]).all()


def test_rows_are_named_by_their_index_and_must_be_finite(study):
    model = skcbs.WESMLClassifier(skcbs.PopulationShares(0.03)).fit(study.features, study.y)
    people = pd.DataFrame({"smoker": [0, 1], "age": [0.0, 2.0]}, index=["young", "old"])
    assert inspection.risk(model, people)["old"].estimate == pytest.approx(model.predict_proba(people)[1, 1])
    with pytest.raises(ValueError, match="NaN or infinity in 'age'"):
        inspection.risk(model, people.assign(age=np.nan))


@pytest.mark.parametrize("cov_type", ["design", "robust"])
@pytest.mark.parametrize("label", ["case", "control"])
def test_bounds_contain_the_fit_at_every_prevalence_and_are_reached(case_control, label, cov_type):
    X, y = case_control()
    y, other = np.where(y, "case", "control"), "control" if label == "case" else "case"
    model = skcbs.PriorCorrectedLogit(skcbs.UnknownShares(), cov_type=cov_type, pos_label="case").fit(X, y)
    bounds = inspection.risk_bounds(model, X[:20], (0.002, 0.05), pos_label=label)
    designs = [skcbs.PopulationShares({label: q, other: 1 - q}) for q in np.linspace(0.002, 0.05, 5)]
    fits = [skcbs.PriorCorrectedLogit(design, cov_type=cov_type).fit(X, y) for design in designs]
    risks = [inspection.risk(fit, X[:20], pos_label=label) for fit in fits]
    assert_allclose(bounds.low, np.min([one.estimate for one in risks], axis=0), rtol=1e-6)
    assert_allclose(bounds.high, np.max([one.estimate for one in risks], axis=0), rtol=1e-6)
    low, high = np.min([one.conf_low for one in risks], axis=0), np.max([one.conf_high for one in risks], axis=0)
    assert (bounds.conf_low <= low * (1 + 1e-6)).all() and (bounds.conf_high >= high * (1 - 1e-6)).all()
    if cov_type == "design":
        assert_allclose([bounds.conf_low, bounds.conf_high], [low, high], rtol=1e-6)
    assert bounds.to_frame().shape == (20, 5)
    assert "0.002 to 0.05" in repr(bounds)


def test_bounds_are_refused_where_they_might_not_hold(case_control):
    X, y = case_control()
    unknown = skcbs.PriorCorrectedLogit(skcbs.UnknownShares())
    with pytest.raises(IdentificationError, match="risk_bounds"):
        inspection.risk(unknown.fit(X, y), X)
    for prevalence in (0.01, (0.05, 0.01), (0, 0.1), (1, 5)):
        with pytest.raises(ValueError, match="prevalence must be"):
            inspection.risk_bounds(unknown, X, prevalence)
    with pytest.raises(IdentificationError, match="UnknownShares"):
        inspection.risk_bounds(skcbs.WESMLClassifier(skcbs.PopulationShares(0.01)).fit(X, y), X, (0.01, 0.02))


@pytest.mark.parametrize("correction", [None, "king-zeng", "firth"])
def test_a_row_unlike_any_that_was_fitted_has_no_interval(study, estimator, correction):
    X = study.features.assign(months=12 * study.X["age"], missed=0)
    needs_equal_weights = correction == "firth" and estimator is skcbs.WESMLClassifier
    design = skcbs.RandomSample() if needs_equal_weights else skcbs.PopulationShares(0.03)
    with pytest.warns(skcbs.exceptions.SeparationWarning):
        model = estimator(design, bias_correction=correction).fit(X, study.y)
    assert np.isfinite(inspection.risk(model, X).conf_low).all()
    new = pd.DataFrame({"age": 3.0, "smoker": 1, "months": [36, 30, 36], "missed": [0, 0, 1]})
    assert inspection.risk(model, new).remarks.tolist() == ["", "aliased", "aliased"]
