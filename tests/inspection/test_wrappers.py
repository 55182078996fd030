"""Inspection sees the model that predicts, through every wrapper and every nesting of them."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import pipeline
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.preprocessing import FunctionTransformer

import skcbs
from skcbs import inspection
from skcbs.plotting import CoefficientDisplay


def bend():
    """A step that commutes with nothing, so that one that is lost, repeated or out of order shows."""
    return FunctionTransformer(lambda X: np.arcsinh(X + 0.3 * X[:, ::-1] + 1))


WRAPPERS = {
    "our pipeline": lambda model, data: skcbs.make_pipeline(bend(), "passthrough", model),
    "their pipeline": lambda model, data: pipeline.make_pipeline(bend(), None, model),
    "search": lambda model, data: GridSearchCV(model, {}, cv=2, scoring="roc_auc"),
    "tuned threshold": lambda model, data: TunedThresholdClassifierCV(model, cv=2, thresholds=3),
    "fixed threshold": lambda model, data: FixedThresholdClassifier(model, threshold=0.1),
    "frozen": lambda model, data: FrozenEstimator(model.fit(*data)),
}
# scikit-learn cannot search a frozen model.
NESTINGS = [pair for pair in product(WRAPPERS, repeat=2) if pair != ("search", "frozen")]


@pytest.mark.parametrize(("outer", "inner"), NESTINGS)
def test_risks_and_effects_are_those_of_predict_proba(case_control, outer, inner):
    X, y = case_control(300, 2)
    design = skcbs.PopulationShares(0.05)
    model = WRAPPERS[outer](WRAPPERS[inner](skcbs.WESMLClassifier(design), (X, y)), (X, y)).fit(X, y)
    assert_allclose(inspection.risk(model, X).estimate, model.predict_proba(X)[:, 1])
    assert CoefficientDisplay.from_estimator(model).estimates.terms[0] == "intercept"
    pytest.importorskip("matplotlib.pyplot").close("all")
    if inner == "frozen" and "pipeline" in outer:  # the frozen model was fitted to other features than these
        with pytest.raises(ValueError, match="not the data"):
            inspection.shares(model, X, y)
        return
    weights = skcbs.metrics.population_weights(design, X, y)
    expected = np.average(model.predict_proba(np.c_[np.ones(len(X)), X[:, 1]])[:, 1], weights=weights)
    assert inspection.shares(model, X, y, {"x0": 1.0})[1].estimate == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("wrap", [CalibratedClassifierCV, BaggingClassifier, RFE])
def test_a_wrapper_with_probabilities_of_its_own_is_refused(case_control, wrap):
    X, y = case_control()
    with pytest.raises(TypeError, match=f"got {wrap.__name__}"):
        inspection.risk(wrap(skcbs.WESMLClassifier(skcbs.PopulationShares(0.05))).fit(X, y), X)
