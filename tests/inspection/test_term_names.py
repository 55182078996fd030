"""`wald_test` takes a term as users spell it, and says what it left out."""

import ast

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import skcbs
from skcbs import inspection

SIZE = 600


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    age = rng.uniform(40, 70, SIZE)
    columns = {"age": age, "band": pd.cut(age, [40, 50, 60, 70]), "sex": rng.choice(["F", "M"], SIZE)}
    columns |= {"g": rng.integers(3, size=SIZE), "slot": rng.choice(["9:00", "9:30"], SIZE)}
    columns |= {"flc.grp": rng.integers(3, size=SIZE)}
    return pd.DataFrame(columns | {name: rng.normal(size=SIZE) for name in ("height(cm)", "waist(cm)")})


def fit(people, formula, n_classes=2):
    y = np.random.default_rng(1).integers(n_classes, size=SIZE)
    return skcbs.make_pipeline(skcbs.Formula(formula), skcbs.PriorCorrectedLogit(skcbs.UnknownShares())).fit(people, y)


@pytest.mark.parametrize(
    ("formula", "name", "positions"),
    [
        ("age + C(g)", "g", [2, 3]),
        ("age + C(g, contr.treatment(base=2))", "g", [2, 3]),
        ("age + C(`flc.grp`)", "flc.grp", [2, 3]),
        ("sex + band", "band", [2, 3]),
        ("sex + bs(age, df=3)", "age", [2, 3, 4]),
        ("sex * C(g)", "C(g):sex", [4, 5]),
        ("sex * C(g)", "g:sex", [4, 5]),
        ("sex * C(g)", "C(g)[T.2]:sex[T.M]", [5]),
        ("slot * band", "band:slot", [4, 5]),
        ("`height(cm)` + `waist(cm)`", "height(cm)", [1]),
    ],
)
def test_a_name_finds_its_coefficients(people, formula, name, positions):
    model = fit(people, formula)
    features = sm.add_constant(np.asarray(model[0].transform(people), dtype=float))
    reference = sm.Logit(np.random.default_rng(1).integers(2, size=SIZE), features).fit(disp=0)
    expected = reference.wald_test(np.eye(features.shape[1])[positions], scalar=True)
    found = inspection.wald_test(model, name)
    assert (found.statistic, found.df) == pytest.approx((expected.statistic, len(positions)), rel=1e-5)
    assert "Not tested" not in found.facts


@pytest.mark.parametrize("n_classes", [2, 3])
def test_untested_interactions_are_named_with_a_test_that_no_reference_level_changes(people, n_classes):
    whole = []
    for levels in (["F", "M"], ["M", "F"]):
        model = fit(people.assign(sex=pd.Categorical(people["sex"], levels)), "age + sex * C(g)", n_classes)
        part = inspection.wald_test(model, "g")
        assert part.facts["Not tested"] == "'sex:C(g)'"
        assert "reference level, or 0, of 'sex'" in part.verdict
        whole.append(inspection.wald_test(model, ast.literal_eval(part.verdict.split("terms=")[1][:-1])))
    assert whole[0].statistic == pytest.approx(whole[1].statistic)
    assert whole[0].df == 4 * (n_classes - 1)
    assert "Not tested" not in whole[0].facts


def test_an_untested_power_is_named(people):
    found = inspection.wald_test(fit(people, "age + I(age**2) + sex"), "age")
    assert found.df == 1
    assert found.facts["Not tested"] == "'I(age ** 2)'"


def test_the_error_lists_names_that_work(people):
    model = fit(people, "age + sex * band")
    with pytest.raises(ValueError, match=r"among 'intercept', 'age', 'sex', 'band', 'sex:band'; got \['bands'\]"):
        inspection.wald_test(model, "bands")
    assert inspection.wald_test(model, ["age", "sex", "band", "sex:band"]).df == 6
