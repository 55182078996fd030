"""Exported models give the same probabilities, in scikit-learn without skcbs and in onnxruntime."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import pipeline
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import skcbs
from skcbs import CorrectedClassifier, PopulationShares, PriorCorrectedLogit, WESMLClassifier, retarget, to_sklearn
from skcbs.exceptions import IdentificationError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # scikit-learn only warns of lost column names

SHARES = PopulationShares(0.02)
THREE = PopulationShares({0: 0.9, 1: 0.07, 2: 0.03})
SAMPLER = skcbs.ChoiceBasedSampler(cells="site", id_column="id", random_state=0)


def by_column():
    return make_column_transformer((OneHotEncoder(drop="first"), ["site"]), remainder=StandardScaler())


MODELS = {
    "bare": lambda: WESMLClassifier(SAMPLER),
    "no transformers": lambda: skcbs.make_pipeline(SAMPLER, "passthrough", PriorCorrectedLogit()),
    "by column": lambda: skcbs.make_pipeline(SAMPLER, by_column(), WESMLClassifier()),
    "nested": lambda: skcbs.make_pipeline(SAMPLER, pipeline.make_pipeline(by_column()), WESMLClassifier()),
    "corrected": lambda: CorrectedClassifier(pipeline.make_pipeline(StandardScaler(), LogisticRegression()), SAMPLER),
    "search": lambda: GridSearchCV(WESMLClassifier(SAMPLER), {"alpha": [0, 10]}, cv=2),
}


@pytest.fixture(scope="module")
def population(study):
    X = study.population[:6000]
    return X.assign(id=X.index)[["id", "age", "site", "smoker"]], np.where(study.outcome[:6000], "ill", "well")


def assert_equal_predictions(model, X):
    plain = to_sklearn(model)
    assert b"skcbs" not in pickle.dumps(plain)
    assert_allclose(plain.predict_proba(X), model.predict_proba(X), rtol=1e-9, atol=1e-15)
    assert (plain.predict(X) == model.predict(X)).all()
    return plain


@pytest.mark.parametrize(
    "model",
    [
        WESMLClassifier(SHARES, pos_label=0),
        WESMLClassifier(SHARES, fit_intercept=False),
        WESMLClassifier(skcbs.SamplingRates({0: 0.1, 1: 1}, ignore_columns="id")),
        skcbs.CosslettLogit(THREE),
        CorrectedClassifier(LogisticRegression(fit_intercept=False), SHARES, method="prior"),
        CorrectedClassifier(LogisticRegression(), THREE),
    ],
    ids=repr,
)
def test_a_logit_of_an_array_becomes_a_logistic_regression(model, case_control):
    X, y = case_control(n_classes=3 if model.design == THREE else 2)
    X -= X.mean(axis=0)
    model.fit(X, y)
    even = dict.fromkeys(model.classes_, 1 / len(model.classes_))
    for each in [model, retarget(model, even)]:
        assert type(assert_equal_predictions(each, X)) is LogisticRegression


def test_a_shrunk_fit_of_sparse_rows_exports_what_predicts(case_control):
    X, y = case_control(n_rows=200, n_features=20)
    model = PriorCorrectedLogit(SHARES).fit(sparse.csr_array(X), y)
    assert model.alpha_ > 0
    assert not np.shares_memory(assert_equal_predictions(model, sparse.csr_array(X)).coef_, model.coef_)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
@pytest.mark.parametrize("name", MODELS)
def test_the_designs_columns_may_be_there_or_not(name, library, population):
    X, y = population
    model = MODELS[name]().fit(library(X), y)
    plain = assert_equal_predictions(model, library(X))
    assert_allclose(plain.predict_proba(library(X[["smoker", "site", "age"]])), model.predict_proba(library(X)))


def with_polars(X):
    return X.with_columns(pl.col("age").abs())


@pytest.mark.parametrize("step", [StandardScaler(), FunctionTransformer(with_polars)], ids=["scaler", "function"])
def test_a_first_step_that_takes_every_column_never_sees_the_outcome_or_ids(step, population):
    X, y = population
    X = pl.from_pandas(X.drop(columns="site").assign(ill=y))
    model = skcbs.make_pipeline(skcbs.ChoiceBasedSampler(id_column="id", random_state=0), step, WESMLClassifier())
    assert_equal_predictions(model.fit(X, "ill"), X)


@pytest.mark.parametrize("name", ["bare", "by column", "corrected"])
def test_onnxruntime_gives_the_same_probabilities(name, population):
    skl2onnx, onnxruntime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    X, y = population
    model = retarget(MODELS[name]().fit(X, y), 0.2)
    plain = to_sklearn(model)
    inputs = X[plain.feature_names_in_].astype({"age": np.float32, "smoker": np.float32})
    graph = skl2onnx.to_onnx(plain, inputs[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    (proba,) = session.run(["probabilities"], {column: inputs[[column]].to_numpy() for column in inputs})
    assert_allclose(proba, model.predict_proba(X), rtol=0, atol=1e-6)


def test_a_choice_model_exports_unless_it_rules_alternatives_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=["cost_air", "cost_bus", "cost_car", "income"])
    y = rng.choice(["air", "bus", "car"], 300)
    design = PopulationShares({"air": 0.1, "bus": 0.2, "car": 0.7})
    choice = skcbs.DiscreteChoice({"cost": "cost_{}"}, base="bus")
    assert_equal_predictions(WESMLClassifier(design, model=choice).fit(X, y), X)
    choice = skcbs.DiscreteChoice({"cost": "cost_{}"}, available={"car": "has_car"})
    model = WESMLClassifier(design, model=choice).fit(X.assign(has_car=(y == "car") | (X.income > 0)), y)
    with pytest.raises(ValueError, match="available="):
        to_sklearn(model)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_formula_is_refused_and_the_last_step_is_the_way_out(is_nested, study):
    formula = skcbs.Formula("age * smoker")
    step = make_column_transformer((formula, ["age", "smoker"])) if is_nested else formula
    model = skcbs.make_pipeline(step, WESMLClassifier(SHARES)).fit(study.X, study.y)
    with pytest.raises(ValueError, match=r"Formula.*to_sklearn\(model\[-1\]\)"):
        to_sklearn(model)
    assert_allclose(to_sklearn(model[-1]).predict_proba(model[:-1].transform(study.X)), model.predict_proba(study.X))


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (WESMLClassifier(SHARES, model="probit"), ValueError, "no probit model"),
        (PriorCorrectedLogit(skcbs.UnknownShares()), IdentificationError, "retarget"),
        (CorrectedClassifier(DecisionTreeClassifier(max_depth=2), SHARES), ValueError, "not a logit"),
        (FixedThresholdClassifier(WESMLClassifier(SHARES), threshold=0.1), ValueError, "lose the threshold"),
        (LogisticRegression(), TypeError, "skcbs logit"),
    ],
)
def test_what_has_no_equal_is_refused(model, error, message, case_control):
    with pytest.raises(error, match=message):
        to_sklearn(model.fit(*case_control()))


def test_sets_and_columns_without_names_are_refused(case_control):
    X, y = case_control()
    X = pd.DataFrame(X).assign(set=np.arange(len(y)) // 6)
    with pytest.raises(IdentificationError, match="other rows of a set"):
        to_sklearn(skcbs.ConditionalLogit("set").fit(X, y))
    with pytest.raises(ValueError, match="names are all text"):
        to_sklearn(WESMLClassifier(SHARES, cluster="set").fit(X, y))
    X = X.rename(columns=str)
    assert_equal_predictions(WESMLClassifier(SHARES, cluster="set").fit(X, y), X)
