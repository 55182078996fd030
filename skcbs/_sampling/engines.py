"""The few steps that narwhals has no word for, once for each engine. No engine is imported until its frame arrives."""

from typing import Any

import narwhals as nw


class Engine:
    """What a lazy draw needs beyond narwhals. Methods take and return native frames, except where they say."""

    numbers_consecutively = True

    def alias(self, name: Any) -> Any:
        """What a column is called within queries."""
        return name

    def aliased(self, frame: Any) -> Any:
        """The frame with each column under its `alias`."""
        return frame

    def collect(self, frame: nw.LazyFrame) -> nw.DataFrame:
        """Run a narwhals query."""
        return frame.collect(backend="pandas")

    def plain_integers(self, frame: Any, name: str) -> Any:
        """Hold a column of integers in a type that has remainders."""
        return frame

    def number_rows(self, frame: Any, name: str) -> Any:
        """Add a column of distinct integers that rise with the order of the rows."""
        raise NotImplementedError

    def hash_column(self, frame: Any, source: str, name: str) -> Any:
        """Add the engine's own 64-bit hash of a column."""
        raise NotImplementedError

    def upload(self, table: Any, like: Any) -> Any:
        """Make a small collected table one that can be joined to the frame `like`."""
        raise NotImplementedError


class _Polars(Engine):
    def collect(self, frame: nw.LazyFrame) -> nw.DataFrame:
        return frame.collect(engine="streaming")

    def number_rows(self, frame: Any, name: str) -> Any:
        return frame.with_row_index(name)

    def hash_column(self, frame: Any, source: str, name: str) -> Any:
        import polars as pl

        return frame.with_columns(pl.nth(frame.collect_schema().names().index(source)).hash(0).alias(name))

    def upload(self, table: Any, like: Any) -> Any:
        return table.lazy()


class _Sql(Engine):
    def alias(self, name: Any) -> Any:
        # These engines read a dot as the end of a table's name. The stand-in looks the same in messages.
        return name and name.replace(".", "\N{ONE DOT LEADER}")


class _DuckDB(_Sql):
    def aliased(self, frame: Any) -> Any:
        return frame.project(", ".join(f"{_quoted(name)} AS {_quoted(self.alias(name))}" for name in frame.columns))

    def number_rows(self, frame: Any, name: str) -> Any:
        from duckdb import SQLExpression, StarExpression

        return frame.select(StarExpression(), SQLExpression("row_number() over ()").alias(name))

    def hash_column(self, frame: Any, source: str, name: str) -> Any:
        from duckdb import FunctionExpression, SQLExpression, StarExpression

        column = SQLExpression(_quoted(source))
        return frame.select(StarExpression(), FunctionExpression("hash", column).alias(name))

    def upload(self, table: Any, like: Any) -> Any:
        from duckdb import ConstantExpression, FunctionExpression

        # Only relations of one connection can be joined, and a relation does not show its connection.
        one_row = like.filter("false").aggregate("count(*)")
        lists = {name: ConstantExpression(table[name].tolist()) for name in table.columns}
        return one_row.select(*(FunctionExpression("unnest", values).alias(name) for name, values in lists.items()))


class _Dask(Engine):
    numbers_consecutively = False

    def plain_integers(self, frame: Any, name: str) -> Any:
        dtype = frame.dtypes[name]
        return frame.astype({name: getattr(dtype, "numpy_dtype", dtype)})

    def number_rows(self, frame: Any, name: str) -> Any:
        def number(part: Any, partition_info: Any = None) -> Any:
            first = (partition_info["number"] if partition_info else 0) << 33
            return part.assign(**{name: range(first, first + len(part))})

        return frame.map_partitions(number)

    def hash_column(self, frame: Any, source: str, name: str) -> Any:
        from pandas.util import hash_pandas_object

        return frame.assign(**{name: frame[source].map_partitions(hash_pandas_object, index=False, meta=(name, "u8"))})

    def upload(self, table: Any, like: Any) -> Any:
        import dask.dataframe as dd

        return dd.from_pandas(table, npartitions=1)


class _Spark(_Sql):
    numbers_consecutively = False

    def aliased(self, frame: Any) -> Any:
        return frame.toDF(*map(self.alias, frame.columns))

    def number_rows(self, frame: Any, name: str) -> Any:
        from pyspark.sql import functions

        return frame.withColumn(name, functions.monotonically_increasing_id())

    def hash_column(self, frame: Any, source: str, name: str) -> Any:
        from pyspark.sql import functions

        return frame.withColumn(name, functions.xxhash64(frame[frame.columns.index(source)]))

    def upload(self, table: Any, like: Any) -> Any:
        return like.sparkSession.createDataFrame(table).hint("broadcast")


_ENGINES = {
    nw.Implementation.POLARS: _Polars(),
    nw.Implementation.DUCKDB: _DuckDB(),
    nw.Implementation.DASK: _Dask(),
    nw.Implementation.PYSPARK: _Spark(),
    nw.Implementation.PYSPARK_CONNECT: _Spark(),
}


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def engine_of(frame: nw.LazyFrame) -> Engine:
    """The engine that runs a frame."""
    if frame.implementation not in _ENGINES:
        raise ValueError(
            f"X is a lazy frame of {frame.implementation}, and only those of Polars, DuckDB, Dask and PySpark can be "
            "sampled. Convert it to one of those, or collect it first."
        )
    return _ENGINES[frame.implementation]
