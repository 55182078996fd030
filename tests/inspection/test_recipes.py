"""The code of docs/recipes.md, as it is printed, against R (recipes.R) and against a known truth."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

REFERENCE = json.loads(Path(__file__).with_name("recipes.json").read_text())
PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"
FIRST_PHASE = 2e-4  # survey multiplies the first phase's variance by N / (N - 1)


@pytest.fixture(scope="module")
def recipes():
    namespace = {}
    exec("".join(re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)), namespace)
    return namespace


def test_the_attributable_fraction_equals_that_of_survey(recipes):
    assert recipes["fraction"] == pytest.approx(REFERENCE["fraction"]["estimate"], rel=1e-6)
    assert recipes["ratio"].std_error == pytest.approx(REFERENCE["fraction"]["std_error"], rel=FIRST_PHASE)
    assert recipes["low"] < recipes["fraction"] < recipes["high"]


def test_the_secondary_outcome_equals_a_two_phase_svyglm(recipes):
    table = recipes["secondary"].summary()
    assert_allclose(table.estimate, REFERENCE["secondary"]["estimate"], rtol=1e-5)
    assert_allclose(table.std_error, REFERENCE["secondary"]["std_error"], rtol=FIRST_PHASE)


def test_reri_equals_that_of_svycontrast(recipes):
    found = recipes["interaction"]["RERI"]
    assert found[:2] == pytest.approx((REFERENCE["reri"]["estimate"], REFERENCE["reri"]["std_error"]), rel=1e-5)


def test_an_enriched_sample_covers_the_truth_only_with_the_size_of_its_survey(import_benchmark):
    """The limits are three standard errors of so few runs."""
    with_size, without = import_benchmark("enriched").simulate(runs=150)
    assert with_size.coverage.min() >= 0.9
    assert np.abs(with_size.bias).max() < 0.25
    assert without.coverage.min() < 0.8
