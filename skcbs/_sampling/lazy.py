"""Drawing from a frame that stays in its engine: one pass counts the strata, and one collects little but the sample."""

from typing import Any

import narwhals as nw
import numpy as np

from skcbs._designs.rows import Rows, read_rows
from skcbs._inputs.frames import get_column
from skcbs._inputs.labels import plain_list
from skcbs._inputs.messages import listing
from skcbs._sampling import keys
from skcbs._sampling.base import Draw, split_outcome
from skcbs._sampling.engines import engine_of
from skcbs._sampling.plan import Plan
from skcbs._sampling.select import overdraws
from skcbs.exceptions import DesignError

_COUNT, _IDS, _LOWEST, _HIGHEST, _NUMBER, _KEY, _LIMIT = (
    f"skcbs_{name}_" for name in ["count", "ids", "lowest", "highest", "number", "key", "limit"]
)
# Proving ids unique takes memory for all of them. Past this, only repeats among the collected rows are found.
_MOST_IDS_CHECKED = 2_000_000


class LazyPopulation:
    """A lazy frame with its strata counted.

    Attributes
    ----------
    rows : Rows
        One row for each cell and label, with its count as frequency.
    """

    def __init__(self, X: Any, y: Any, cell_names: list[Any], id_column: Any) -> None:
        given = nw.from_native(X)
        self.engine, names = engine_of(given), given.collect_schema().names()
        _check_names(names, y, cell_names, id_column)
        self.frame: nw.LazyFrame = nw.from_native(self.engine.aliased(nw.to_native(given)))
        self.schema = self.frame.collect_schema()
        self.names = {alias: name for alias, name in zip(self.schema, names, strict=True) if alias != name}
        self.y, self.id_column, *self.cell_names = map(self.engine.alias, [y, id_column, *cell_names])
        self.integer_ids = id_column is not None and keys.is_whole(self.schema[self.id_column])
        self.by = [*self.cell_names, self.y]
        self.counts = self._count()
        self.rows = self._read(self.counts, self.counts[_COUNT].to_numpy())
        if id_column is not None:
            self._check_ids()

    def draw(self, plan: Plan, rng: np.random.Generator) -> Draw:
        """Collect the rows with the smallest keys in each stratum, in the order of their ids or else of the frame."""
        keyed, grid = self._keyed(keys.draw_seeds(rng)), plan.grid
        order = _NUMBER if self.id_column is None else self.id_column
        for limits in overdraws(grid.population, plan.sizes, keys.KEY_RANGE):
            found = self.engine.collect(self._under(keyed, limits[grid.stratum])).sort(order)
            if self.id_column is not None:
                keys.check_ids(found[self.id_column], self.id_column)
            chosen = keys.smallest_keys(grid.stratum[self._locate(found)], found[_KEY].to_numpy(), plan.sizes)
            if chosen is not None:
                sample = nw.maybe_reset_index(found[chosen, list(self.schema)]).rename(self.names)
                return Draw(*split_outcome(sample.to_native(), self.names.get(self.y, self.y)), None)
        raise _changed()

    def _count(self) -> nw.DataFrame:
        totals = {_COUNT: nw.len()}
        if self.id_column is not None:
            totals[_IDS] = nw.col(self.id_column).count()
        if self.integer_ids:
            totals |= {_LOWEST: nw.col(self.id_column).min(), _HIGHEST: nw.col(self.id_column).max()}
        counts = self.engine.collect(self.frame.group_by(self.by).agg(**totals))
        for name in self.by:
            column = counts[name]
            absent = column.is_null() | column.is_nan().fill_null(True) if column.dtype.is_float() else column.is_null()
            if absent.any():
                raise ValueError(
                    f"The column {name!r} has {counts[_COUNT].filter(absent).sum()} missing values (NaN or null). "
                    "Drop those rows, or label them."
                )
        return counts

    def _check_ids(self) -> None:
        size = int(self.counts[_COUNT].sum())
        missing = size - int(self.counts[_IDS].sum())
        if missing:
            raise keys.missing_ids(self.id_column, missing)
        if size <= _MOST_IDS_CHECKED:
            uses = self.frame.group_by(self.id_column).agg(nw.len().alias(_COUNT))
            repeated = self.engine.collect(uses.filter(nw.col(_COUNT) > 1))[self.id_column]
            if len(repeated):
                raise keys.repeated_ids(self.id_column, repeated.head(3).to_list())

    def _keyed(self, seeds: list[int]) -> nw.LazyFrame:
        if self.integer_ids:
            narrow = keys.is_narrow(self.counts[_LOWEST].min(), self.counts[_HIGHEST].max())
            frame = nw.from_native(self.engine.plain_integers(self.frame.to_native(), self.id_column))
            keyed = keys.with_keys(frame, self.id_column, _KEY, seeds, narrow=narrow)
            if self.schema[self.id_column] in (nw.Int128, nw.UInt128, nw.Decimal) and keyed.implementation.is_duckdb():
                return keyed.with_columns(nw.col(self.id_column).cast(nw.String))  # pandas would round them
            return keyed
        if self.id_column is None:
            numbered = self.engine.number_rows(self.frame.to_native(), _NUMBER)
            narrow = self.engine.numbers_consecutively and keys.is_narrow(0, self.counts[_COUNT].sum())
        else:
            numbered, narrow = self.engine.hash_column(self.frame.to_native(), self.id_column, _NUMBER), False
        return keys.with_keys(nw.from_native(numbered), _NUMBER, _KEY, seeds, narrow=narrow)

    def _under(self, keyed: nw.LazyFrame, limits: np.ndarray) -> nw.LazyFrame:
        """The rows whose keys are under the limit of their line in `counts`."""
        by_class = [
            (nw.col(self.y) == label).cast(nw.Int64) * int(limits[self.rows.outcome == j].max())
            for j, label in enumerate(plain_list(self.rows.classes))
        ]
        # One comparison, since an engine may compute the key afresh for each.
        keyed = keyed.filter(nw.col(_KEY) < sum(by_class[1:], by_class[0]))
        if not self.cell_names:
            return keyed
        column = nw.new_series(_LIMIT, limits, backend=self.counts.implementation)
        table = nw.maybe_reset_index(self.counts[:, self.by]).with_columns(column)
        uploaded = nw.from_native(self.engine.upload(table.to_native(), self.frame.to_native()))
        return keyed.join(uploaded, on=self.by).filter(nw.col(_KEY) < nw.col(_LIMIT))

    def _read(self, frame: nw.DataFrame, frequency: np.ndarray | None = None) -> Rows:
        native = frame.to_native()
        return read_rows(native, get_column(native, self.y, "y"), self.cell_names, sample_weight=frequency)

    def _locate(self, found: nw.DataFrame) -> np.ndarray:
        """Each collected row's line in `counts`."""
        both = self._read(nw.concat([self.counts[:, self.by], found[:, self.by]]))
        codes = both.strata_codes(np.arange(len(both.classes)))
        line = np.full(len(both.cell_keys) * len(both.classes), -1)
        line[codes[: len(self.counts)]] = np.arange(len(self.counts))
        lines = line[codes[len(self.counts) :]]
        if (lines < 0).any():
            raise _changed()
        return lines


def _check_names(names: list[str], y: Any, cell_names: list[Any], id_column: Any) -> None:
    if not isinstance(y, str):
        raise ValueError(f"With a lazy frame, y is the name of one of its columns; got {type(y).__name__}.")
    for argument, name in [("y", y), ("id_column", id_column), *(("cells", name) for name in cell_names)]:
        if name is not None and name not in names:
            raise DesignError(f"{argument} names the column {name!r}, which X lacks. X has {listing(names)}.")
    if y in [*cell_names, id_column]:
        raise DesignError(f"The outcome {y!r} cannot be a cell or id column too.")


def _changed() -> ValueError:
    return ValueError(
        "The frame gave other rows when it was read again. It is read once to count and once to draw, so it must "
        "not be random, a stream or changing. Write it to files, or cache it, first."
    )
