"""A missing value stays missing: harmless for an unavailable alternative, and an error anywhere else."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import pipeline

import skcbs
from skcbs import Formula, inspection

FULL = pd.DataFrame({"age": [30, 40, 55, 60], "site": list("abab"), "ill": [True, False, False, True]})
FULL["day"] = pd.date_range("2020-01-30", periods=4, tz="Europe/Paris")
HOLED = FULL.convert_dtypes().reindex(range(5))

TERMS = [
    *["age", "C(age)", "center(age)", "scale(age)", "bs(age, df=3)", "bs(age, knots=[45], degree=0)", "cr(age, df=3)"],
    *["I(age > 45)", "I(age**0)", "np.where(age > 45, 1, 0)", "C(age.astype(str))", "hashed(site, levels=3)"],
    *["site", "0 + site", "C(site, contr.sum)", "I(site == 'a')", "site:age", "ill", "I(~ill)", "C(day.dt.month)"],
]


@pytest.mark.parametrize("text", TERMS)
def test_a_missing_value_gives_missing_features_and_leaves_other_rows_alone(text):
    expected = Formula(text).fit_transform(FULL).reindex(range(5))
    objects = HOLED.astype(object).where(HOLED.notna(), None)
    for frame in (HOLED, objects, pl.from_pandas(HOLED), pa.Table.from_pandas(HOLED, preserve_index=False)):
        formula = Formula(text, handle_unknown="reference").fit(frame)
        assert formula.get_feature_names_out().tolist() == expected.columns.tolist()
        assert_allclose(formula.transform(frame), expected)
    assert formula.transform(pd.DataFrame(dict.fromkeys(FULL, (None,)))).isna().all(axis=None)


def test_a_missing_value_touches_only_the_features_that_use_it():
    features = Formula("age + site").fit_transform(FULL.assign(age=[np.nan, 1, 2, 3]))
    assert_array_equal(features[:1], [[np.nan, 0]])


def test_a_value_that_the_code_leaves_without_a_level_is_missing():
    features = Formula("pd.cut(age, [35, 50, 70])", handle_unknown="reference").fit_transform(FULL)
    assert_array_equal(features, [[np.nan], [0], [1], [1]])


def test_code_that_deals_with_missing_values_is_obeyed():
    text = "age.fillna(0) + np.where(age.isna(), -1, age) + C(site.fillna('none')) + I(~ill.fillna(False)) + day.isna()"
    formula = Formula(text).fit(HOLED)
    assert_array_equal(formula.transform(HOLED)[3:], [[60, 60, 1, 0, 0, 0], [0, -1, 0, 1, 1, 1]])
    assert_array_equal(formula.transform(pd.DataFrame(dict.fromkeys(FULL, (None,)))), [[0, -1, 0, 1, 1, 1]])


def test_a_column_with_no_values_cannot_be_fitted():
    with pytest.raises(ValueError, match="no row to learn from: each lacks 'age'"):
        Formula("center(age)").fit(FULL.assign(age=None))


@pytest.mark.parametrize(("text", "column"), [("site", "site"), ("I(age > 0)", "age"), ("bs(age, df=3)", "age")])
def test_the_estimator_refuses_a_missing_value_by_its_column(study, text, column):
    X = study.X.assign(age=study.X.age - study.X.age.median())
    holed = X.assign(**{column: X[column].mask(np.arange(len(X)) == 0)})
    model = skcbs.make_pipeline(Formula(text), skcbs.WESMLClassifier(skcbs.RandomSample()))
    with pytest.raises(ValueError, match=f"NaN or infinity in .*{column}"):
        model.fit(holed, study.y)
    with pytest.raises(ValueError, match=f"NaN or infinity in .*{column}"):
        model.fit(X, study.y).predict_proba(holed)


@pytest.mark.parametrize("make", [skcbs.make_pipeline, pipeline.make_pipeline])
@pytest.mark.parametrize("convert", [lambda X: X, lambda X: X.astype({"has_air": object}), pl.from_pandas])
def test_attributes_of_an_unavailable_alternative_may_be_missing(make, convert):
    rng = np.random.default_rng(0)
    has_air, wide = rng.random(600) < 0.7, rng.random(600) < 0.5
    X = pd.DataFrame(rng.uniform(1, 9, (600, 2)), columns=["cost_air", "cost_car"]).assign(has_air=has_air)
    X["seat"] = np.where(wide, "wide", "narrow")
    y = np.where(has_air & (np.log(X.cost_car / X.cost_air) + wide > rng.logistic(size=600)), "air", "car")
    X.loc[~has_air, ["cost_air", "seat"]] = None

    choice = skcbs.DiscreteChoice(
        {"cost": "log(cost_{})", "seat": {"air": "seat[T.wide]"}}, available={"air": "has_air"}
    )
    by_hand = pd.DataFrame({"log(cost_air)": np.log(X.cost_air), "log(cost_car)": np.log(X.cost_car)})
    by_hand = by_hand.assign(**{"seat[T.wide]": wide, "has_air": has_air})
    expected = skcbs.WESMLClassifier(skcbs.RandomSample(), model=choice).fit(by_hand, y)
    formula = Formula("log(cost_air) + log(cost_car) + seat + has_air")
    model = make(formula, skcbs.WESMLClassifier(skcbs.RandomSample(), model=choice)).fit(convert(X), y)
    assert_allclose(model.predict_proba(convert(X)), expected.predict_proba(by_hand))

    car = expected.predict_proba(by_hand)[:, 1]
    slope = np.nansum(-expected.params_[0] * car * (1 - car) / X.cost_air) / 600
    assert_allclose(
        inspection.marginal_effects(model, convert(X), y, "cost_air", pos_label="car").estimate, slope, rtol=1e-5
    )
    with pytest.raises(ValueError, match=r"NaN or infinity in .*cost_air"):
        model.predict_proba(convert(X.assign(has_air=True)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.fillna(b)", [1, 5, 4, np.nan]),
        ("I((a / b).fillna(0))", [0, 0, 2, 0]),
        ("np.nan_to_num(np.log2(a))", [0, 0, 2, 0]),
        ("I((a > 2).fillna(True))", [0, np.nan, 1, np.nan]),
    ],
)
def test_filling_reaches_through_arithmetic_and_takes_a_column_with_gaps(text, expected):
    frame = pd.DataFrame({"a": [1, None, 4, None], "b": [None, 5, 2, None]})
    assert_allclose(Formula(text).fit_transform(frame).iloc[:, 0], expected)
