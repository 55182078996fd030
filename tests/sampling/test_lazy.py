import datetime
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler

import skcbs
from skcbs import ChoiceBasedSampler
from skcbs._sampling import lazy

SIZE = 3000


def population():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(SIZE)
    return pd.DataFrame(
        {
            "id": np.arange(SIZE, dtype=np.int32),
            "wide": rng.integers(-(2**63), 2**63, size=SIZE),
            "text": [f"unit {k}" for k in range(SIZE)],
            "x": x,
            "the cell": rng.choice(["a", "b'); --", 'c"'], SIZE, p=[0.8, 0.195, 0.005]),
            "day": rng.choice([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)], SIZE),
            "y": np.where(rng.random(SIZE) < 1 / (1 + np.exp(4 - x)), "it's a case", "control"),
        }
    )


@pytest.fixture(scope="module")
def spark():
    builder = pytest.importorskip("pyspark.sql").SparkSession.builder.master("local[2]")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with builder.config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(params=["polars", "duckdb", "dask", pytest.param("spark", marks=pytest.mark.xdist_group("spark"))])
def load(request, tmp_path):
    """Writes a frame to Parquet files, and opens them with one engine."""
    if request.param == "polars":
        read = pl.scan_parquet
    elif request.param == "duckdb":
        read = pytest.importorskip("duckdb").connect().read_parquet
    elif request.param == "dask":
        read = pytest.importorskip("dask.dataframe").read_parquet
    else:
        read = lambda files: request.getfixturevalue("spark").read.parquet(*files)  # noqa: E731

    def load(frame, parts=2):
        first = len(list(tmp_path.iterdir()))
        files = [str(tmp_path / f"{first + part:03}.parquet") for part in range(parts)]
        for file, rows in zip(files, np.array_split(np.arange(len(frame)), parts), strict=True):
            frame.iloc[rows].to_parquet(file, index=False)
        return read(files)

    return load


@pytest.mark.parametrize(
    "rule",
    [
        {"id_column": "id", "scheme": "bernoulli"},
        {"id_column": "wide", "cells": ["the cell", "day"]},
        {"id_column": "id", "cells": "the cell", "sizes": {"a": 30, "b'); --": 20, 'c"': 99}},
    ],
)
def test_integer_ids_give_the_rows_and_design_of_a_draw_in_memory(load, rule):
    frame = population()
    in_memory, sampler = (ChoiceBasedSampler(3, **rule, random_state=1) for _ in range(2))
    X, y = in_memory.fit_resample(frame.sort_values(rule["id_column"]), "y")
    Xs, ys = sampler.fit_resample(load(frame.sample(frac=1, random_state=0), parts=3), "y")
    assert list(Xs.columns) == list(X.columns)
    assert (list(Xs["text"]), list(ys)) == (list(X["text"]), list(y))
    assert type(sampler.design_) is type(in_memory.design_)
    assert sampler.design_.get_params() == in_memory.design_.get_params()
    pd.testing.assert_frame_equal(pd.DataFrame(sampler.strata_), pd.DataFrame(in_memory.strata_))


def test_text_ids_give_the_same_rows_in_any_order_and_partitioning(load):
    frame, sampler = population(), ChoiceBasedSampler(3, id_column="text", random_state=1)
    X, y = sampler.fit_resample(load(frame, parts=1), "y")
    again, _ = sampler.fit_resample(load(frame.sample(frac=1, random_state=0), parts=3), "y")
    assert list(X["id"]) == list(again["id"])
    assert list(y).count("control") == 3 * (frame["y"] != "control").sum()


@pytest.mark.parametrize("spelling", ["in.{}", '{}"; DROP TABLE t; --', "it's {}"])
def test_column_names_stay_text(load, spelling):
    frame = population()[["id", "the cell", "x", "y"]].rename(columns=spelling.format)
    ids, cells, _, y = frame.columns
    sampler = ChoiceBasedSampler(3, cells=cells, id_column=ids, random_state=1)
    (X, labels), (expected, _) = sampler.fit_resample(load(frame), y), sampler.fit_resample(frame, y)
    assert [*X.columns, labels.name] == list(frame.columns)
    assert list(X[ids]) == sorted(expected[ids])


def test_a_pipeline_fits_a_frame_without_ids(load):
    frame = population()[["x", "y"]]
    pipe = skcbs.make_pipeline(ChoiceBasedSampler(10, random_state=0), StandardScaler(), skcbs.WESMLClassifier())
    risk = pipe.fit(load(frame), "y").predict_proba(frame[["x"]])[:, 1]
    assert pipe[0].strata_["rate"][0] == 10 * (frame["y"] != "control").sum() / (frame["y"] == "control").sum()
    assert_allclose(risk.mean(), (frame["y"] != "control").mean(), rtol=0.1)


def test_repeated_ids_and_missing_cells_are_refused(load):
    frame = population()
    frame.loc[7, "id"], frame.loc[:4, "the cell"] = 8, None
    loaded = load(frame)
    with pytest.raises(ValueError, match="'id' has repeated ids, such as 8"):
        ChoiceBasedSampler(id_column="id").fit(loaded, "y")
    with pytest.raises(ValueError, match="'the cell' has 5 missing"):
        ChoiceBasedSampler(cells="the cell").fit(loaded, "y")


def test_unsigned_and_128_bit_ids_agree_between_engines():
    duckdb = pytest.importorskip("duckdb")
    frame = pl.from_pandas(population()[["id", "y"]])
    frame = frame.with_columns(key=2**64 - 1 - pl.col("id").cast(pl.UInt64))
    sampler = ChoiceBasedSampler(id_column="key", random_state=0)
    relation = duckdb.from_arrow(frame.to_arrow())
    frames = [
        frame.to_pandas(),
        frame.lazy(),
        frame.lazy().cast({"key": pl.Int128}),
        frame.lazy().cast({"key": pl.Decimal(38, 0)}),
        relation,
        relation.select("id, y, key::HUGEINT as key"),
        relation.select("id, y, key::DECIMAL(38, 0) as key"),
    ]
    samples = [sampler.fit_resample(X, "y")[0] for X in frames]
    assert len({frozenset(zip(X["id"], map(Decimal, X["key"].to_list()), strict=True)) for X in samples}) == 1


def test_arrow_backed_ids_in_dask():
    frame = population()[["id", "y"]].convert_dtypes(dtype_backend="pyarrow")
    sampler = ChoiceBasedSampler(id_column="id", random_state=0)
    X, _ = sampler.fit_resample(pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2), "y")
    assert list(X["id"]) == list(sampler.fit_resample(frame, "y")[0]["id"])


def test_categorical_cells_and_boolean_labels_in_polars():
    frame = pl.from_pandas(population()).with_columns(
        pl.col("the cell").cast(pl.Categorical), y=pl.col("y") != "control"
    )
    sampler = ChoiceBasedSampler(cells="the cell", id_column="id", random_state=0)
    assert sampler.fit_resample(frame.lazy(), "y")[0].equals(sampler.fit_resample(frame, "y")[0])


def test_past_the_full_check_repeats_among_the_drawn_rows_are_still_refused(monkeypatch):
    monkeypatch.setattr(lazy, "_MOST_IDS_CHECKED", 0)
    frame = pl.from_pandas(population()).lazy().with_columns(pl.col("id") // 2)
    with pytest.raises(ValueError, match="repeated ids"):
        ChoiceBasedSampler(id_column="id").fit(frame, "y")


def test_only_little_more_than_the_sample_is_collected(monkeypatch):
    lengths, collect = [], nw.LazyFrame.collect

    def counted(self, **options):
        frame = collect(self, **options)
        lengths.append(len(frame))
        return frame

    monkeypatch.setattr(nw.LazyFrame, "collect", counted)
    X, _ = ChoiceBasedSampler(3, cells="the cell", random_state=0).fit_resample(
        pl.from_pandas(population()).lazy(), "y"
    )
    assert len(X) < sum(lengths) < 1.7 * len(X)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.zeros(SIZE), {}, "y is the name"),
        ("label", {}, "'label', which X lacks"),
        ("y", {"cells": np.zeros(SIZE)}, "no row order"),
    ],
)
def test_arguments_that_need_row_order_are_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        ChoiceBasedSampler().fit(pl.from_pandas(population()).lazy(), y, **options)
