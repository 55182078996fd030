"""One data set, however it is held, gives one fit, prediction, score and effect, and is left as it was."""

import datetime
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler
from sklearn.tree import DecisionTreeClassifier

import skcbs
from skcbs import inspection
from skcbs.metrics import population_scorer

N_ROWS = 500
NUMBERS = [np.int8, np.uint8, np.int32, np.uint64, np.float16, np.float32, np.float64]
NIGHT = pd.date_range("2024-10-27", periods=3, freq="h", tz="UTC").tz_convert("Europe/Paris")  # 02:00 comes twice
CELLS = [
    [0, 1, 2],
    [0.5, 1.5, 2.5],
    ["north", "it's", "*"],
    [2**62, 2**62 + 1, 2**62 + 2],
    [Decimal("0.1"), Decimal("0.2"), Decimal("0.3")],
    [datetime.date(2024, 1, day) for day in (1, 2, 3)],
    list(NIGHT),
]
LABELS = [[0, 1], [False, True], [-1.0, 1.0], ["no", "yes"], [Decimal(0), Decimal(1)]]
NAMES = [["a", "b", "c", "cell"], ["*", "^.*$", "x.y", "^c$"], ["a b", "A B", "é", "*"]]
ESTIMATORS = [skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit, skcbs.CosslettLogit]


class Data(NamedTuple):
    X: object
    y: object
    counts: dict
    cell_name: object
    by_row: dict


def clean(rng):
    """Whole numbers up to 127, which every type holds, and whose products overflow the narrow ones."""
    X = np.c_[rng.integers(100, 128, N_ROWS), rng.poisson(0.7, N_ROWS), rng.integers(2, size=N_ROWS)].astype(float)
    y = (rng.logistic(size=N_ROWS) < (X - X.mean(axis=0)) @ [0.1, -0.6, 0.8] - 0.3).astype(int)
    by_row = {"sample_weight": rng.integers(1, 4, N_ROWS), "cells": rng.integers(3, size=N_ROWS)}
    by_row["cluster"] = rng.integers(80, size=N_ROWS)
    drawn = pd.Series(by_row["sample_weight"]).groupby([by_row["cells"], y]).sum()
    return Data(X, y, {(cell, label): n * (2 if label else 30) for (cell, label), n in drawn.items()}, None, by_row)


def pick(rng, options):
    return options[rng.integers(len(options))]


def locked(array):
    array.flags.writeable = False
    return array


def as_array(rng, X):
    array = X.astype(pick(rng, [*NUMBERS, ">f8", object]))
    layouts = [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.repeat(2, 1)[:, ::2],
    ]
    return pick(rng, [locked, locked, np.ma.array, np.ndarray.tolist])(pick(rng, layouts)(array))


def as_sparse(rng, X):
    """Each entry is split in two, and each line's entries are in random order."""
    kind = pick(rng, [sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
    dtype = pick(rng, [np.int8, np.uint8, np.int64, np.float32, np.float64])
    rows, columns = np.tile(np.nonzero(X), 2).astype(np.int32)
    half = X[np.nonzero(X)] // 2
    values = np.append(half, X[np.nonzero(X)] - half).astype(dtype)
    line, place = (columns, rows) if kind is sparse.csc_array else (rows, columns)
    order = np.lexsort([rng.random(len(line)), line])
    if kind is sparse.coo_array:
        matrix = kind((values[order], (rows[order], columns[order])), shape=X.shape)
        return matrix.asformat(pick(rng, ["coo", "lil", "dok", "bsr"]))
    pointers = np.append(0, np.cumsum(np.bincount(line, minlength=X.shape[kind is sparse.csc_array])))
    matrix = kind((values[order], place[order], pointers.astype(np.int32)), shape=X.shape)
    for buffer in (matrix.data, matrix.indices, matrix.indptr):
        locked(buffer)
    return matrix


def pandas_column(rng, values):
    dtype = pick(rng, [*NUMBERS, "Int16", "Float32", "int64[pyarrow]", object, Decimal, pd.SparseDtype(float, 0)])
    if dtype is Decimal:
        return pd.Series([Decimal(int(value)) for value in values])
    return pd.Series(locked(values.copy()), copy=False).astype(dtype)


def polars_column(rng, values):
    return pl.Series(values).cast(pick(rng, [pl.Int8, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(9, 2)]))


def as_column(rng, values):
    holders = [list, lambda v: locked(pd.Series(v).to_numpy(copy=True)), pd.Series, pl.Series, pa.array]
    return pick(rng, holders)(values)


def held(rng, data):
    """The data in a random container, with random types, names and spellings, and in the returned order."""
    order = rng.permutation(N_ROWS)
    X, cells, labels = data.X[order], pick(rng, CELLS), pick(rng, LABELS)
    y = as_column(rng, [labels[label] for label in data.y[order]])
    row_cells = [cells[cell] for cell in data.by_row["cells"][order]]
    families = pick(rng, [int, "family {}".format, lambda family: 2**60 + int(family)])
    by_row = {
        "sample_weight": as_column(
            rng, list(map(pick(rng, [int, float, Decimal]), data.by_row["sample_weight"][order].tolist()))
        ),
        "cluster": as_column(rng, list(map(families, data.by_row["cluster"][order]))),
    }
    counts = {
        (cells[cell], labels[label]): pick(rng, [int, float, Decimal])(n) for (cell, label), n in data.counts.items()
    }
    *names, cell_name = pick(rng, NAMES)
    container = pick(rng, ["array", "sparse", "pandas", "polars", "pyarrow"])
    if container in ("array", "sparse"):
        X = as_array(rng, X) if container == "array" else as_sparse(rng, X)
        return Data(X, y, counts, None, by_row | {"cells": as_column(rng, row_cells)}), order
    if container == "pandas":
        columns = {name: pandas_column(rng, column) for name, column in zip(names, X.T, strict=True)}
        X = pd.DataFrame({cell_name: pd.Series(row_cells), **columns}).set_axis(2 * order)
    elif container == "polars":
        columns = {name: polars_column(rng, column) for name, column in zip(names, X.T, strict=True)}
        X = pl.DataFrame({cell_name: pl.from_pandas(pd.Series(row_cells)), **columns})
    else:
        columns = {name: column.astype(pick(rng, NUMBERS[:4])) for name, column in zip(names, X.T, strict=True)}
        X = pa.table({cell_name: pa.array(pd.Series(row_cells)), **columns})
    return Data(X, y, counts, cell_name, by_row), order


def answers(estimator, data):
    design = skcbs.PopulationCounts(data.counts, cells=data.cell_name)
    X, y, scoring = data.X, data.y, {key: value for key, value in data.by_row.items() if key != "cluster"}
    model = estimator(design).fit(X, y, **data.by_row)
    effects = inspection.marginal_effects(model, X, y, **data.by_row)
    by_row = [model.predict_proba(X)[:, 1], inspection.risk(model, X).conf_high]
    figures = [model.params_, model.covariance_.ravel(), effects.estimate, effects.std_error]
    figures += [[model.score(X, y, **scoring), population_scorer("roc_auc", design)(model, X, y, **scoring)]]
    return np.array(by_row), np.concatenate(figures)


def contents(data):
    """Everything that a write could change, the order of a sparse matrix's entries included."""
    parts = [data.X, data.y, *data.by_row.values()]
    if isinstance(data.X, pl.DataFrame | pa.Table):
        parts[0] = pl.DataFrame(data.X).rows()
    elif sparse.issparse(data.X):
        parts[0] = data.X.toarray()
        parts += [data.X.data, data.X.indices, data.X.indptr] if data.X.format in ("csr", "csc") else []
    return [np.asarray(part).tolist() for part in parts], dict(data.counts)


@pytest.mark.filterwarnings("ignore:The cells predict")  # it tests at the 0.1% level, on 60 data sets
@pytest.mark.parametrize("seed", range(90))
def test_one_answer_and_unchanged_input(seed):
    rng = np.random.default_rng(seed)
    data, estimator = clean(rng), ESTIMATORS[seed % 3]
    other, order = held(rng, data)
    before = contents(other)
    by_row, figures = answers(estimator, other)
    expected_by_row, expected_figures = answers(estimator, data)
    assert_allclose(by_row, expected_by_row[:, order], rtol=1e-6)
    assert_allclose(figures, expected_figures, rtol=1e-6, atol=1e-12)
    assert contents(other) == before


@pytest.mark.parametrize("seed", range(8))
def test_wrapped_models_transformers_and_guide_models_get_sparse_rows_as_they_are_meant(seed):
    rng = np.random.default_rng(seed)
    data = clean(rng)
    X, design = as_sparse(rng, data.X), skcbs.PopulationShares(0.02)
    before = contents(data._replace(X=X))
    for model in (
        skcbs.CorrectedClassifier(DecisionTreeClassifier(max_depth=3, random_state=0), design),
        skcbs.make_pipeline(MaxAbsScaler(), skcbs.WESMLClassifier(design, alpha=1)),
        skcbs.WESMLClassifier(skcbs.InformativeSampler(0.5, random_state=0)),
    ):
        tidy = sparse.csr_array(data.X)
        assert_allclose(model.fit(X, data.y).predict_proba(X), model.fit(tidy, data.y).predict_proba(tidy), rtol=1e-5)
    assert contents(data._replace(X=X)) == before
