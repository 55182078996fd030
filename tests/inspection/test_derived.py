"""Functions of coefficients against their exact gradients. tests/reference has them against survey's svycontrast."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skcbs import PriorCorrectedLogit, RandomSample, UnknownShares
from skcbs.exceptions import SeparationWarning
from skcbs.inspection import derived


@pytest.mark.parametrize("scales", [(1, 1), (1e8, 1e-2), (1e-1, 1e9), (1e6, 1e6)])
def test_errors_are_those_of_the_exact_gradient_at_any_scale(scales, case_control):
    X, y = case_control(300, 2)
    model = PriorCorrectedLogit(RandomSample()).fit(X * scales, y)
    _, a, b = model.params_
    cases = [
        (lambda c: c["x0"] / c["x1"], [1 / b, -a / b**2]),
        (lambda c: np.exp(c["x0"]), [np.exp(a), 0]),
        (lambda c: math.exp(c["x1"]), [0, np.exp(b)]),
        (lambda c: math.log(c["x0"]), [1 / a, 0]),
        (lambda c: abs(c["x1"]), [0, -1]),
        (lambda c: max(c["x0"], c["x1"]), [1, 0]),
        (lambda c: 1 / (c["x0"] - 0.999 * a), [-1e6 / a**2, 0]),
    ]
    functions, gradients = zip(*cases, strict=True)
    variances = np.einsum("fj,jk,fk->f", gradients, model.covariance_[1:, 1:], gradients)
    assert_allclose(derived(model, dict(enumerate(functions))).std_error, np.sqrt(variances), rtol=1e-6)


def test_a_coefficient_of_zero_has_its_error():
    model = PriorCorrectedLogit(UnknownShares()).fit([[0], [1]] * 20, [0] * 20 + [1] * 20)
    row = derived(model, lambda c: math.exp(c["x0"]) - 1)["derived"]
    assert row.std_error == pytest.approx(math.sqrt(4 / 10), rel=1e-6)


def test_a_coefficient_itself_has_the_summarys_row_for_the_event_and_under_clusters(case_control):
    X, y = case_control(100, 1)
    labels = np.where(y, "case", "control")
    model = PriorCorrectedLogit(RandomSample(), pos_label="case").fit(X, labels, cluster=np.arange(100) % 5)
    row = derived(model, lambda c: c["x0"], level=0.9)["derived"]
    assert row.estimate > 0
    assert_allclose(row, model.summary(0.9)["x0"], rtol=1e-7)


def test_a_result_has_the_remark_of_any_term_that_it_depends_on(case_control):
    X, y = case_control(100, 1)
    frame = pd.DataFrame({"x": X[:, 0], "absent": 0, "rare": y * (np.arange(100) < 10)})
    with pytest.warns(SeparationWarning):
        model = PriorCorrectedLogit(UnknownShares(), alpha=0).fit(frame, y)
    functions = {
        "not identified": lambda c: c["intercept"] + c["x"],
        "aliased": lambda c: float(c["x"]) / float(c["absent"]),
        "separated": lambda c: c["rare"] - c["x"],
        "": lambda c: dict(c)["x"],
        "fixed": lambda c: 2,
    }
    table = derived(model, functions)
    assert table.remarks.tolist() == list(functions)
    assert table[""].std_error == pytest.approx(model.summary()["x"].std_error)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda c: c["xo0"], KeyError, "Did you mean 'x0'"),
        (lambda c: math.log(c["x2"]), ValueError, "no finite value"),
        (lambda c: [c["x0"], c["x1"]], TypeError, "pass a dict"),
        ("x0 / x1", TypeError, "such as lambda"),
    ],
)
def test_a_mistake_is_named(function, error, message, case_control):
    with pytest.raises(error, match=message):
        derived(PriorCorrectedLogit(RandomSample()).fit(*case_control()), function)
