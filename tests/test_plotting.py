"""Displays draw the numbers that the functions return."""

import numpy as np
import pandas as pd
import pytest

import skcbs
from skcbs.exceptions import SeparationWarning
from skcbs.metrics import calibration_curve
from skcbs.planning import ratio_curve
from skcbs.plotting import CalibrationDisplay, CoefficientDisplay, RatioCurveDisplay

Figure = pytest.importorskip("matplotlib.figure").Figure
DESIGN = skcbs.PopulationShares(0.01)
NAMES = ["age", r"from $5 to \frac $9", "twin"]


@pytest.fixture
def fitted(case_control):
    X, y = case_control(n_features=2)
    X = pd.DataFrame(X[:, [0, 1, 0]], columns=NAMES)
    with pytest.warns(SeparationWarning):
        return skcbs.make_pipeline(skcbs.WESMLClassifier(DESIGN)).fit(X, y), X, y


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()  # Names that were read as mathematics would fail here.


def test_calibration(fitted, ax):
    model, X, y = fitted
    display = CalibrationDisplay.from_estimator(model, X, y, DESIGN, n_bins=4, name=NAMES[1], ax=ax)
    observed, predicted = calibration_curve(y, model.predict_proba(X), DESIGN, n_bins=4)
    np.testing.assert_allclose(display.line_.get_data(), [predicted, observed])


@pytest.mark.parametrize(("named", "shown"), [(None, "well"), ("ill", "ill")])
def test_calibration_is_of_the_models_event_unless_another_is_named(case_control, ax, named, shown):
    X, y = case_control(n_features=2)
    y = np.where(y == 1, "ill", "well")
    design = skcbs.PopulationShares({"ill": 0.01, "well": 0.99})
    model = skcbs.make_pipeline(skcbs.WESMLClassifier(design, pos_label="well")).fit(X, y)
    display = CalibrationDisplay.from_estimator(model, X, y, design, n_bins=1, pos_label=named, ax=ax)
    np.testing.assert_allclose(display.prob_true, [{"ill": 0.01, "well": 0.99}[shown]])


def test_coefficients_leave_out_the_intercept_and_mark_aliased_terms(fitted, ax):
    display = CoefficientDisplay.from_estimator(fitted[0], odds_ratios=True, ax=ax)
    age = fitted[0][-1].summary(odds_ratios=True)["age"]
    np.testing.assert_allclose(display.errorbar_[2][0].get_segments()[0][:, 0], [age.conf_low, age.conf_high])
    assert [label.get_text() for label in ax.get_yticklabels()][::2] == ["age", "twin (aliased)"]
    assert ax.get_xscale() == "log"
    with pytest.raises(ValueError, match="terms has 'height'"):
        CoefficientDisplay.from_estimator(fitted[0], terms=["height"], ax=ax)


def test_a_slope_that_is_named_like_an_intercept_is_drawn(case_control, ax):
    X, y = case_control(n_features=2)
    X = pd.DataFrame(X, columns=["age", "line:intercept"])
    model = skcbs.WESMLClassifier(DESIGN).fit(X, y)
    CoefficientDisplay.from_estimator(model, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["age", "line:intercept"]
    assert len(RatioCurveDisplay.from_estimator(model, X, y, ax=ax).lines_) == 2


def test_the_intercepts_of_every_class_are_left_out_against_any_base(ax):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 1)), np.repeat(["a", "b", "c"], 30)
    model = skcbs.WESMLClassifier(skcbs.PopulationShares({"a": 0.7, "b": 0.2, "c": 0.1})).fit(X, y)
    CoefficientDisplay.from_estimator(model, base="b", ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a:x0", "c:x0"]


def test_ratio_curve(fitted, ax):
    curve = ratio_curve(*fitted)
    display = RatioCurveDisplay.from_estimator(*fitted, ax=ax)
    assert len(display.lines_) == 2
    np.testing.assert_allclose(display.lines_[0].get_ydata(), 1 + curve.worst_loss)
