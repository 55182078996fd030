"""Data as users hold it gives the clean data's result, or a message that names the cause."""

import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import skcbs
from skcbs.exceptions import DesignError, DesignWarning

DESIGN = skcbs.PopulationShares(0.02)


def read_only(X):
    array = X.to_numpy(float, copy=True)
    array.flags.writeable = False
    return array


CONTAINERS = {
    "list": lambda X: X.to_numpy().tolist(),
    "objects": lambda X: X.to_numpy(object),
    "float32": lambda X: X.to_numpy(np.float32),
    "strided": lambda X: np.repeat(X.to_numpy(float), 2, axis=1)[:, ::2],
    "big-endian": lambda X: X.to_numpy(float).astype(">f8"),
    "read-only": read_only,
    "masked": lambda X: np.ma.array(X.to_numpy(float)),
    "csr": lambda X: sparse.csr_matrix(X.to_numpy(float)),
    "csc float32": lambda X: sparse.csc_array(X.to_numpy(np.float32)),
    "pandas bool": lambda X: X.astype({"smoker": bool}),
    "pandas nullable": lambda X: X.astype({"age": "Float64", "smoker": "boolean"}),
    "pandas Arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "pandas sparse": lambda X: X.astype(pd.SparseDtype(float, 0)),
    "pandas decimal": lambda X: X.assign(age=X.age.map(decimal.Decimal)),
    "pandas integer names": lambda X: X.set_axis([7, 3], axis=1),
    "pandas over an array": lambda X: pd.DataFrame(np.ascontiguousarray(X, float), copy=False),
    "polars": pl.from_pandas,
    "polars decimal": lambda X: pl.from_pandas(X).cast({"age": pl.Decimal(20, 8), "smoker": pl.Boolean}),
    "pyarrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
}


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("repeats", [1, 60])
def test_every_container_gives_the_same_fit(study, name, repeats):
    X, y = pd.concat([study.features.assign(age=(study.X.age * 64).round() / 64)] * repeats), np.tile(study.y, repeats)
    held, clean = CONTAINERS[name](X), X.to_numpy(float)
    fit, expected = (skcbs.WESMLClassifier(DESIGN).fit(data, y) for data in (held, clean))
    assert_allclose(fit.covariance_, expected.covariance_, rtol=1e-9)
    assert_allclose(fit.predict_proba(held), expected.predict_proba(clean), rtol=1e-9)


def test_a_memory_mapped_array(estimator, study, tmp_path):
    np.save(tmp_path / "X.npy", study.features.to_numpy(float))
    mapped = estimator(DESIGN).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), study.y)
    assert_allclose(mapped.params_, estimator(DESIGN).fit(study.features, study.y).params_)


@pytest.mark.parametrize(
    "hold",
    [
        list,
        pl.Series,
        pa.chunked_array,
        pd.Categorical,
        lambda y: y.astype("Int64"),
        lambda y: y.astype(float),
        lambda y: y.astype(object),
        lambda y: y.astype("boolean"),
        lambda y: y.astype("bool[pyarrow]"),
        lambda y: y.to_frame(),
        lambda y: y.astype(pd.CategoricalDtype([2, 1, 0])),
    ],
)
def test_every_container_of_labels_gives_the_same_fit(study, hold):
    y = pa.chunked_array([study.y.to_numpy()]) if hold is pa.chunked_array else hold(study.y)
    fit = skcbs.WESMLClassifier(DESIGN).fit(study.features, y)
    assert_allclose(fit.params_, skcbs.WESMLClassifier(DESIGN).fit(study.features, study.y).params_)
    assert fit.classes_.dtype != object


@pytest.mark.parametrize("n_rows", [200, 120_000])
@pytest.mark.parametrize("value", [np.nan, np.inf, None])
@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame])
def test_a_missing_or_infinite_value_is_refused_with_its_column(estimator, case_control, n_rows, value, hold):
    X, y = case_control(n_rows, 2)
    clean = {"age": X[:, 0], "dose": X[:, 1]}
    spoilt = hold(clean | {"dose": [*X[:101, 1].tolist(), value, *X[102:, 1].tolist()]})
    with pytest.raises(ValueError, match=r"NaN or infinity in 'dose' \(1 rows\)"):
        estimator(DESIGN).fit(spoilt, y)
    with pytest.raises(ValueError, match=r"NaN or infinity in 'dose'"):
        estimator(DESIGN).fit(hold(clean), y).predict_proba(spoilt)


@pytest.mark.parametrize("hold", [lambda X: X, pl.from_pandas])
@pytest.mark.parametrize(
    "column",
    [
        lambda X: X.site,
        lambda X: X.site.astype("category"),
        lambda X: X.age.astype(str),
        lambda X: pd.to_datetime(X.smoker, unit="D"),
    ],
    ids=["text", "category", "numbers as text", "dates"],
)
def test_a_column_that_is_not_numbers_is_refused_by_name(estimator, study, hold, column):
    with pytest.raises(ValueError, match="Column 'odd' of X holds"):
        estimator(DESIGN).fit(hold(study.features.assign(odd=column(study.X))), study.y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.set_axis(["a", "a"], axis=1), y), "repeated column names: 'a'"),
        (lambda X, y: (X.assign(age=X.age * 1e200), y), "overflow; the largest are in 'age'"),
        (lambda X, y: (X, y.where(X.age < 3)), r"y has \d+ missing values"),
        (lambda X, y: (X, y * 0), "only one class"),
        (lambda X, y: (X, X.age), "continuous"),
        (lambda X, y: (X, y.map({0: 0, 1: "1"})), "y mixes types"),
        (lambda X, y: (X[1:], y), "inconsistent numbers of samples"),
        (lambda X, y: (X, y, X.age), "sample_weight has .* negative"),
        (lambda X, y: (pl.from_pandas(X).lazy(), y), "lazy"),
    ],
)
def test_bad_input_is_refused_with_its_cause(estimator, study, change, message):
    with pytest.raises(ValueError, match=message):
        estimator(DESIGN).fit(*change(study.features, study.y))


@pytest.mark.parametrize("weight", [33.3, 20])
def test_inverse_probabilities_as_weights_point_to_sampling_rates(estimator, study, weight):
    with pytest.warns(DesignWarning, match="SamplingRates"):
        estimator(skcbs.RandomSample()).fit(study.features, study.y, np.where(study.y, 1, weight))


def test_prediction_matches_columns_by_name_with_or_without_the_designs(estimator, study):
    model = estimator(skcbs.PopulationCounts(study.counts, cells="site")).fit(study.X, study.y)
    assert list(model.feature_names_in_) == ["age", "smoker"]
    for columns in (["smoker", "site", "age"], ["age", "smoker"]):
        assert_allclose(model.predict_proba(study.X[columns]), model.predict_proba(study.X))
    with pytest.raises(ValueError, match=r"X lacks 'age'\. The fit did not see 'Age'"):
        model.predict(study.X.rename(columns={"age": "Age"}))


def test_cells_and_clusters_may_be_given_as_values(estimator, study):
    family = np.arange(len(study.y)) // 4
    named = estimator(skcbs.PopulationCounts(study.counts, cells="site"), cluster="family").fit(
        study.X.assign(family=family), study.y
    )
    X = sparse.csr_array(study.features.to_numpy(float))
    given = estimator(skcbs.PopulationCounts(study.counts)).fit(X, study.y, cells=study.X.site, cluster=family)
    assert_allclose(given.covariance_, named.covariance_)
    assert given.score(X, study.y, cells=study.X.site) == pytest.approx(named.score(study.X, study.y))


def test_positions_are_not_names(estimator, study):
    with pytest.raises(DesignError, match="positions are not accepted"):
        estimator(DESIGN, cluster=1).fit(study.features.to_numpy(), study.y)


def test_a_model_past_the_limits_is_refused_at_once(estimator):
    with pytest.raises(ValueError, match=r"limit is 5,000.*CorrectedClassifier"):
        estimator(DESIGN).fit(sparse.csr_array((10, 10**6)), np.arange(10) % 2)
    with pytest.raises(ValueError, match=r"limit is 5,000,000.*CorrectedClassifier"):
        estimator(DESIGN, alpha=1, cov_type=None).fit(sparse.csr_array((10, 10**8)), np.arange(10) % 2)
    with pytest.raises(ValueError, match=r"5,002 parameters"):
        estimator(skcbs.RandomSample()).fit(np.zeros((9, 2500)), np.arange(9) % 3)
    with pytest.raises(ValueError, match=r"1,000 classes"):
        estimator(skcbs.RandomSample()).fit(np.zeros((1000, 1)), np.arange(1000))
