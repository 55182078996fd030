"""Time draws from large populations beside their peers.

python benchmarks/large_populations.py parquet 1e8   Polars and DuckDB on Parquet files, against their own scan
python benchmarks/large_populations.py pairs         10^12 pairs and more

Peak memory is that of a fresh process, imports included, as Linux reports it.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import skcbs
from skcbs import sample_pairs  # now, so that loading it is not timed

FEATURES = [f"x{k}" for k in range(5)]


def best_time(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def line(*values):
    print("| " + " | ".join(map(str, values)) + " |", flush=True)


def header(*names):
    line(*names)
    line(*["---"] * len(names))


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


def write_files(folder, rows):
    import polars as pl

    rng, size = np.random.default_rng(0), 2_000_000
    for start in range(0, rows, size):
        X = rng.standard_normal((len(FEATURES), size))
        y = rng.random(size) < 1 / (1 + np.exp(7.5 - X[0] + 0.5 * X[1]))
        other = {"id": np.arange(start, start + size), "cell": rng.integers(100, size=size), "y": y.astype(np.int8)}
        pl.DataFrame(dict(zip(FEATURES, X, strict=True)) | other).write_parquet(folder / f"{start}.parquet")


def time_engine(engine, files, rule):
    columns = [*FEATURES, "y", *rule.values()]
    if engine == "Polars":
        import polars as pl

        frame = pl.scan_parquet(files).select(columns)
        scan = lambda: frame.sum().collect(engine="streaming")  # noqa: E731
    else:
        import duckdb

        frame = duckdb.read_parquet(files).select(*columns)
        scan = lambda: frame.aggregate(", ".join(f"sum({name})" for name in columns)).fetchall()  # noqa: E731
    model = skcbs.WESMLClassifier(design=skcbs.ChoiceBasedSampler(5, **rule, random_state=0))
    seconds = best_time(lambda: model.fit(frame, "y"), 2)
    memory = peak_megabytes()
    np.testing.assert_allclose(model.coef_[0, :2], [1, -0.5], atol=0.06)
    return seconds, best_time(scan, 2), memory


def parquet(options):
    rows = int(options.rows)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.folder or scratch)
        folder.mkdir(exist_ok=True)
        if not any(folder.iterdir()):
            write_files(folder, rows)
        header("Rows", "Engine", "Sampler", "Sample and fit (s)", "Scan (s)", "Ratio", "Peak memory (MB)")
        for engine in options.engines:
            for rule in [{"id_column": "id"}, {"id_column": "id", "cells": "cell"}, {}]:
                seconds, scan, memory = in_fresh_process(time_engine, engine, str(folder / "*.parquet"), rule)
                given = ", ".join(f"`{name}`" for name in rule) or "neither"
                line(
                    f"{rows // 10**6}M",
                    engine,
                    given,
                    f"{seconds:.2f}",
                    f"{scan:.2f}",
                    f"{seconds / scan:.1f}x",
                    memory,
                )


def time_pairs(n_units, n_classes, n_links):
    import polars as pl

    rng = np.random.default_rng(0)
    units = pl.DataFrame({"id": rng.permutation(n_units), "group": rng.integers(n_classes, size=n_units)})
    source, target = rng.integers(n_units, size=(2, n_links))
    links = pl.DataFrame({"source": source, "target": target}).filter(source != target).unique()
    start = time.perf_counter()
    _, y, _ = sample_pairs(units, None, links, id_column="id", cells="group", random_state=0)
    return len(y), time.perf_counter() - start, peak_megabytes()


def pairs(_):
    header("Units", "Pairs", "Cells", "Links", "Rows drawn", "Time (s)", "Peak memory (MB)")
    for units, classes, links in [
        (10**5, 30, 170_000),
        (10**6, 30, 170_000),
        (10**6, 1000, 100_000),
        (10**6, 10**5, 100_000),
        (10**6, 30, 1_700_000),
        (10**7, 30, 170_000),
    ]:
        rows, seconds, memory = in_fresh_process(time_pairs, units, classes, links)
        line(f"{units:,}", f"{units**2:.0e}", f"{classes**2:,}", f"{links:,}", f"{rows:,}", f"{seconds:.2f}", memory)


if __name__ == "__main__":
    parts = {part.__name__: part for part in [parquet, pairs]}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("rows", type=float, nargs="?", default=1e7, help="rows in the Parquet files")
    parser.add_argument("--folder", help="where to keep the Parquet files between runs")
    parser.add_argument("--engines", nargs="+", default=["Polars", "DuckDB"], choices=["Polars", "DuckDB"])
    options = parser.parse_args()
    parts[options.part](options)
