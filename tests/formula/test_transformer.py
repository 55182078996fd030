import pickle
from concurrent.futures import ThreadPoolExecutor

import formulaic
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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


@pytest.mark.parametrize(
    "text",
    [
        "x * g * h",
        "0 + g:h + x:g",
        "g / x + 2:k",
        "(x + k + g)**2",
        "C(g, contr.sum):x + C(k, contr.poly) * C(h, contr.helmert)",
        "C(g, contr.treatment('b')) + C(h, {'up': [1, -1]}) + C(k, levels=[3, 2, 1, 0])",
        "bs(x, df=5, include_intercept=True) * h + cr(x, df=3, constraints='center'):g + poly(k, 2)",
        "C(k // 2 * 10) + C(np.minimum(k, 2)) + C(x > 0) + I(k & 1) + I(k.astype(str) == '2')",
        "hashed(g, levels=4) + same + same:x + scale(x, center=x.median())",
    ],
)
def test_names_and_features_are_formulaics_on_clean_data(text):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=40), "k": rng.integers(1, 4, 40), "same": "s"})
    frame = frame.assign(g=rng.choice(list("abc"), 40), h=rng.choice(list("pq"), 40))
    frame = frame.astype(dict.fromkeys(["g", "h", "same"], object))
    expected = formulaic.model_matrix(text, frame).drop(columns="Intercept", errors="ignore")
    features = Formula(text).fit_transform(frame)
    assert features.columns.tolist() == expected.columns.tolist()
    assert_allclose(features, expected.to_numpy(dtype=float), atol=1e-12)


def test_the_model_spec_holds_what_was_learnt():
    spec = Formula("center(age) + site").fit(X).model_spec_
    assert spec.transform_state["center(age)"]["center"] == 45
    assert spec.required_variables == {"age", "site"}


ODD_NAMES = ["a b", "a.b", "*", "^a$", ".", "1", "a", "class", "log", "np", "C", "it's", "a)"]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_odd_names_find_their_own_columns(library):
    frame = library({name: [k + 1, k + 20, None] for k, name in enumerate(ODD_NAMES)})
    for k, name in enumerate(ODD_NAMES):
        features = Formula(f"`{name}` + log(np.abs(`{name}`))").fit_transform(frame)
        features = nw.from_native(features)
        assert features.columns == [name, f"log(np.abs(`{name}`))"]
        values = np.array([k + 1, k + 20, np.nan])
        assert_allclose(features.to_numpy(), np.c_[values, np.log(values)])


def test_names_do_not_hide_functions_or_each_other():
    frame = pd.DataFrame({"log": [1, 2], "np": [3, 4], "C": [5, 6], "a b c": [7, 8], "a b": [1, 1], "a_b": [9, 9]})
    text = "log(log) + np.square(np) + C(C) + I(`a b c` - `a b` * `a b` + a_b) + Q('a b c') + np - `np`"
    assert_allclose(Formula(text).fit_transform(frame), [[0, 9, 0, 15, 7], [np.log(2), 16, 1, 16, 8]])


def test_a_column_whose_name_is_part_of_the_formula_is_not_needed():
    frame = X.assign(ag=[[1]] * 4, lo=None, v=None)
    formula = Formula("log(age) + age.map(lambda v: v + 1)").fit(frame)
    assert_allclose(formula.transform(X[["age"]]), np.c_[np.log(X.age), X.age + 1])


def test_names_that_are_not_text_answer_to_their_text():
    frame = pd.DataFrame({0: [1, 2], 1: [3, 4], "x": [5, 6]})
    features = Formula("`0` + `1`:x").fit_transform(frame)
    assert features.to_dict("list") == {"0": [1, 2], "1:x": [15, 24]}


def test_the_callers_buffers_are_never_written_or_shared():
    values = np.array([1.0, np.nan, 3.0])
    frame = pd.DataFrame({"x": values}, copy=False)
    features = Formula("x + I([x.fillna(0, inplace=True), x][1])").fit_transform(frame)
    assert not np.shares_memory(features.to_numpy(), values)
    assert_array_equal(values, [1, np.nan, 3])
    values.flags.writeable = False
    again = Formula("x + I([x.fillna(0, inplace=True), x][1])").fit_transform(pd.DataFrame({"x": values}, copy=False))
    assert_array_equal(again, [[1, 1], [np.nan, 0], [3, 3]])


def test_threads_get_their_own_answers_and_change_nothing():
    frame = pd.concat([X] * 500)
    formula = Formula("site * center(age) + bs(age, df=3)").fit(frame)
    expected = formula.transform(frame)
    before = pickle.dumps(formula)

    def answer(k):
        try:
            return formula.transform(frame.assign(site="z") if k % 2 else frame).equals(expected)
        except ValueError:
            return "refused"

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(100))) == [True, "refused"] * 50
    assert pickle.dumps(formula) == before


def test_no_rows_give_no_rows():
    assert Formula("site + bs(age, df=3)").fit(X).transform(X.head(0)).shape == (0, 4)


@pytest.mark.parametrize(
    ("formula", "given", "message"),
    [
        ("y ~ age", X, "right-hand side"),
        ("weight", X, "weight"),
        ("age", X.to_numpy(), "data frame"),
        ("age +", X, "age"),
        ("log(weight)", X, "'weight', which is neither a column"),
        ("I(2)", X, "one value per row"),
        ("C(site, contr.treatment('z'))", X, "contrasts"),
        ("`1`", pd.DataFrame({1: [1], "1": [2]}), "cannot tell the columns"),
        ("`log(age)` + log(age)", X.assign(**{"log(age)": 1}), "both as a column's name and as code"),
        ("`site[T.b]` + site", X.assign(**{"site[T.b]": 1}), "several features the name"),
    ],
)
def test_bad_input_names_its_cause(formula, given, message):
    with pytest.raises(ValueError, match=message):
        Formula(formula).fit(given)
