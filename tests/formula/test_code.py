"""What the code inside a formula computes, and which code is refused."""

import re

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BSpline

import skcbs
from skcbs import Formula

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=200), "b": RNG.gamma(2, size=200), "g": RNG.choice(list("pqr"), 200)})


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64", "Int64", "uint64[pyarrow]"])
@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("I(x**3)", lambda x, z: x**3),
        ("x:z", lambda x, z: x * z),
        ("I(x * x * z)", lambda x, z: x * x * z),
        ("I(z - x)", lambda x, z: z - x),
        ("I(x + x)", lambda x, z: 2 * x),
        ("I(-x)", lambda x, z: -x),
        ("I(x**-1)", lambda x, z: 1 / x),
        ("I(x * 10**20)", lambda x, z: x * 10**20),
        ("np.square(x)", lambda x, z: x**2),
        ("x.pow(4)", lambda x, z: x**4),
        ("np.prod([x, x, z], axis=0)", lambda x, z: x * x * z),
        ("poly(x, 3, raw=True)", lambda x, z: x**3),
        ("I(x**3 > 100)", lambda x, z: x**3 > 100),
        ("I(x % 10)", lambda x, z: x % 10),
    ],
)
def test_integers_give_the_answers_of_pythons_own(text, exact, dtype):
    largest = int(np.iinfo(dtype.removesuffix("[pyarrow]").lower()).max)
    frame = pd.DataFrame({"x": pd.Series([largest, 2], dtype=dtype), "z": pd.Series([100, 1], dtype=dtype)})
    expected = [float(exact(largest, 100)), float(exact(2, 1))]
    assert_allclose(Formula(text).fit_transform(frame).iloc[:, -1], expected, rtol=1e-14)


def test_large_integer_levels_stay_apart():
    frame = pd.DataFrame({"id": [2**60, 2**60 + 1]})
    assert_array_equal(Formula("C(id) + I(id - 2**60)").fit_transform(frame), [[0, 0], [1, 1]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I(p + q)", [2, 1, 1, 0]),
        ("np.add(p, q)", [2, 1, 1, 0]),
        ("I((x > 1) + (x > 2))", [0, 0, 1, 2]),
        ("I(p - q)", [0, 1, -1, 0]),
        ("I(-p)", [-1, -1, 0, 0]),
        ("exp(p)", [np.e, np.e, 1, 1]),
        ("I(p & ~q)", [0, 1, 0, 0]),
        ("I(p ^ q)", [0, 1, 1, 0]),
        ("exp10(x)", [1, 10, 100, 1000]),
    ],
)
def test_booleans_count_in_arithmetic_and_stay_logical_in_logic(text, expected):
    frame = pd.DataFrame({"p": [True, True, False, False], "q": [True, False, True, False], "x": range(4)})
    assert_allclose(Formula(text).fit_transform(frame).iloc[:, 0], expected, rtol=1e-14)


@pytest.mark.parametrize("text", ["I(x^2)", "{x^2}", "log(1 + x^2)", "I(2^x)", "I(x^0.5)", "center(x^2)"])
@pytest.mark.parametrize("dtype", [int, float])
def test_a_caret_in_code_is_refused(text, dtype):
    with pytest.raises(ValueError, match=r"Write \*\* for a power"):
        Formula(text).fit(pd.DataFrame({"x": [1, 2]}, dtype=dtype))


@pytest.mark.parametrize(
    ("text", "power"),
    [
        ("a + a^2", X.a**2),
        ("a**3", X.a**3),
        ("a * a", X.a**2),
        ("g + a:a", X.a**2),
        ("log(b)**2", np.log(X.b) ** 2),
        ("(a:b)^2", (X.a * X.b) ** 2),
    ],
)
def test_a_power_that_the_formula_would_drop_is_refused_with_the_right_term(text, power):
    with pytest.raises(ValueError, match="with itself") as refusal:
        Formula(text).fit(X)
    advice = re.search(r"write (.*)\.$", str(refusal.value))[1]
    assert_allclose(Formula(advice).fit_transform(X).iloc[:, 0], power)


@pytest.mark.parametrize("text", ["(a + b)**2", "(a + b)^2", "(a + b) * (a + b)"])
def test_a_power_of_a_sum_gives_interactions(text):
    assert Formula(text).fit(X).get_feature_names_out().tolist() == ["a", "b", "a:b"]


@pytest.mark.parametrize(
    "text",
    [
        "I(a - a.mean())",
        "I(b / np.max(b))",
        "I(a > a.median())",
        "a.clip(upper=a.quantile(0.99))",
        "a.clip(upper=100 * a.std())",
        "a.rank()",
        "a.shift()",
        "lag(a)",
        "a.cumsum()",
        "a.cummax()",
        "I(a.rolling(3, min_periods=1).mean())",
        "np.gradient(a)",
        "np.sort(a)",
        "I(a / len(a))",
        "I(a - a.iloc[0])",
        "I(a[a > 0])",
        "pd.qcut(a, 4)",
        "C(pd.cut(a, 3, labels=False))",
        "pd.get_dummies(g)",
        "g.duplicated()",
        "g.map(g.value_counts())",
        "I(g.astype('category').cat.codes)",
        "I(a.groupby(g).transform('mean'))",
        "a.fillna(a.mean())",
        "a.fillna(a.groupby(g).transform('mean'))",
        "center(a.rank()):g",
        "I(center(a) / center(a).max())",
    ],
)
def test_a_term_that_depends_on_other_rows_is_refused(text):
    with pytest.raises(ValueError, match=r"depends on the other rows.*center\(\)"):
        Formula(text).fit(X)


@pytest.mark.parametrize(
    "text",
    [
        "center(a) + scale(b) + poly(a, 3) + I(a - 50)",
        "I(center(a) * center(a))",
        "scale(a, center=a.median())",
        "bs(a, knots=a.quantile([0.3, 0.6]), lower_bound=a.min())",
        "cr(a, df=4, constraints='center') + cc(b, df=3)",
        "C(g, levels=g.unique())",
        "pd.cut(a, [-9, 0, 9])",
        "np.where(a > 0, 'high', 'low')",
        "I(pd.concat([a, b], axis=1).apply(lambda row: row.max(), axis=1))",
    ],
)
def test_an_accepted_term_gives_a_row_the_same_features_alone(text):
    formula = Formula(text).fit(X)
    alone = pd.concat([formula.transform(X[row : row + 1]) for row in range(10)])
    assert_allclose(alone, formula.transform(X)[:10], atol=1e-12)


OUTSIDE = pd.DataFrame({"a": [-5.0, 0.0, 6.0]})


@pytest.mark.parametrize(
    ("text", "lower", "inner", "upper"),
    [
        ("bs(a, df=4)", X.a.min(), [X.a.median()], X.a.max()),
        ("bs(a, knots=[1, -1])", X.a.min(), [-1, 1], X.a.max()),
        ("bs(a, df=4, lower_bound=1, upper_bound=2)", 1, [X.a[X.a.between(1, 2)].median()], 2),
        ("bs(a, knots=[4], upper_bound=5)", X.a.min(), [4], 5),
    ],
)
def test_a_b_spline_extends_its_end_polynomials(text, lower, inner, upper):
    knots = np.r_[[lower] * 4, inner, [upper] * 4]
    expected = BSpline.design_matrix(OUTSIDE.a, knots, 3, extrapolate=True).toarray()[:, 1:]
    assert_allclose(Formula(text).fit(X).transform(OUTSIDE), expected, atol=1e-9)


def test_a_knot_outside_the_fitted_range_is_refused():
    with pytest.raises(ValueError, match=r"knots 4.* lie outside.*upper_bound="):
        Formula("bs(a, knots=[4])").fit(X)


def test_a_b_spline_does_not_jump_at_a_bound_that_is_also_a_knot():
    formula = Formula("bs(a, df=6)").fit(X.assign(a=X.a.clip(-0.2, 0.2)))
    at_bounds = formula.transform(pd.DataFrame({"a": [-0.2, 0.2]}))
    assert_allclose(formula.transform(pd.DataFrame({"a": [-1.0, 1.0]})), at_bounds)


@pytest.mark.parametrize("spline", ["cr", "cs"])
def test_a_natural_spline_is_linear_outside_its_range(spline):
    features = Formula(f"{spline}(a, df=4)").fit(X).transform(pd.DataFrame({"a": [5, 6, 7]}))
    assert_allclose(np.diff(features, 2, axis=0), 0, atol=1e-12)


def test_an_explicit_extrapolation_is_respected():
    for text in ("bs(a, df=4, extrapolation='raise')", "bs(a, 4, None, 3, False, None, None, 'raise')"):
        with pytest.raises(ValueError, match="beyond upper and/or lower bounds"):
            Formula(text).fit(X).transform(OUTSIDE)
    clipped = Formula("bs(a, df=4, extrapolation='clip')").fit(X)
    assert_allclose(clipped.transform(OUTSIDE), clipped.transform(OUTSIDE.clip(X.a.min(), X.a.max())))


def test_a_spline_after_a_sampler_gives_the_populations_risks():
    rng = np.random.default_rng(1)
    people = pd.DataFrame({"dose": rng.uniform(-2, 2, 100_000)})
    risk = 1 / (1 + np.exp(4.5 - 0.5 * people.dose**2))
    steps = skcbs.ChoiceBasedSampler(3, random_state=0), Formula("bs(dose, df=4)"), skcbs.WESMLClassifier()
    model = skcbs.make_pipeline(*steps).fit(people, rng.random(100_000) < risk)
    assert_allclose(model.predict_proba(people)[:, 1], risk, rtol=0.25)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("a / b", "I(a / x)"),
        ("g + log(b) / a", "I(log(b) / x)"),
        ("(a - 50):g", "I(x - 50)"),
        ("a / 100", "I(x / 100)"),
        ("0.5 * a", "I(x * 0.5)"),
        ("a:I(~flag)", "x == 0"),
    ],
)
def test_operators_that_only_look_like_arithmetic_are_refused(text, advice):
    with pytest.raises(ValueError, match=re.escape(advice)):
        Formula(text).fit(X.assign(flag=(X.a > 0).astype(int)))


def test_terms_nest_in_an_indicator_and_booleans_are_negated():
    flag = X.a > 0
    features = Formula("flag / b + I(~(a > 0)) - 1").fit_transform(X.assign(flag=flag.astype(int)))
    assert_allclose(features, np.c_[flag, ~flag, flag * X.b])


@pytest.mark.parametrize("text", ["cr(a, df=4)", "cc(a, df=4)", "cr(a, df=3) * g", "cr(a, df=3, constraints='center')"])
def test_cubic_splines_do_not_repeat_the_intercept(text):
    ours = np.c_[np.ones(len(X)), Formula(text).fit_transform(X)]
    both = np.c_[ours, formulaic.model_matrix(text, X.astype({"g": object}))]
    assert np.linalg.matrix_rank(ours) == ours.shape[1] == np.linalg.matrix_rank(both)
