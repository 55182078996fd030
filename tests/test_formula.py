import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import pipeline
from sklearn.base import clone

import skcbs
from skcbs import Formula

X = pd.DataFrame({"age": [30, 40, 50, 60], "stage": [1, 2, 1, 2], "site": ["b", "a", "a", "b"]}, index=[7, 7, 3, 1])


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        pl.from_pandas,
        lambda X: pl.from_pandas(X).cast({"site": pl.Categorical}),
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"age": "int8", "site": "category"}),
    ],
)
def test_features_have_reference_coding_and_no_intercept(convert):
    given = convert(X)
    features = Formula("I(age**2) + C(stage) * site").fit_transform(given)
    assert type(features) is type(given)
    assert list(features.columns) == ["I(age ** 2)", "C(stage)[T.2]", "site[T.b]", "C(stage)[T.2]:site[T.b]"]
    assert_array_equal(features.to_numpy(), [[900, 0, 1, 0], [1600, 1, 0, 0], [2500, 0, 0, 0], [3600, 1, 1, 1]])


def test_declared_categories_set_the_reference():
    for given in (X.astype({"site": pd.CategoricalDtype(["b", "a"])}), pl.from_pandas(X).cast({"site": pl.Enum("ba")})):
        assert Formula("site").fit(given).get_feature_names_out().tolist() == ["site[T.a]"]


def test_a_formula_without_an_intercept_keeps_every_level():
    assert Formula("0 + site").fit_transform(X).columns.tolist() == ["site[a]", "site[b]"]


def test_what_was_learnt_survives_pickling_and_applies_to_one_row():
    formula = Formula("center(age) + bs(age, df=3) + site")
    expected = formula.fit_transform(X)
    assert expected.index.equals(X.index)
    assert_allclose(pickle.loads(pickle.dumps(formula)).transform(X.tail(1)[["site", "age"]]), expected.tail(1))
    assert not hasattr(clone(formula), "model_spec_")


@pytest.mark.parametrize("make", [skcbs.make_pipeline, pipeline.make_pipeline])
def test_names_reach_the_estimator(study, make):
    model = make(Formula("age + site"), skcbs.WESMLClassifier(skcbs.RandomSample())).fit(study.X, study.y)
    assert model[-1].param_names_.tolist() == ["intercept", "age", "site[T.b]", "site[T.c]"]


def test_an_unseen_level_is_refused_or_made_the_reference():
    with pytest.raises(ValueError, match=r"not fitted to: \{'z'\}"):
        Formula("site").fit(X).transform(X.assign(site="z"))
    assert not Formula("site", handle_unknown="reference").fit(X).transform(X.assign(site="z")).to_numpy().any()


@pytest.mark.parametrize("term", ["age", "C(stage)", "site", "bs(age, df=3)", "center(age)"])
def test_missing_values_are_refused_by_column(term):
    holed = X.mask(np.eye(4, 3, dtype=bool))
    for method in (Formula(term).fit, Formula(term).fit(X).transform):
        with pytest.raises(ValueError, match=r"missing values in '\w+' \(1 rows\)"):
            method(holed)
    assert len(Formula("age").fit_transform(holed.assign(age=1.0))) == 4


def test_a_column_that_changes_its_kind_is_refused():
    for term, changed in [("site", X.assign(site=[1, 2, 3, 4])), ("age", X.astype({"age": str}))]:
        with pytest.raises(ValueError, match=term):
            Formula(term).fit(X).transform(changed)


@pytest.mark.parametrize(
    ("formula", "given", "message"),
    [
        ("y ~ age", X, "right-hand side"),
        ("weight", X, "weight"),
        ("age", X.to_numpy(), "data frame"),
        ("age +", X, "age"),
    ],
)
def test_bad_input_names_its_cause(formula, given, message):
    with pytest.raises(ValueError, match=message):
        Formula(formula).fit(given)
