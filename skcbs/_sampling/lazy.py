"""Drawing from a frame that stays in its engine.

One pass counts the strata, one collects little but the sample, and one counts again, to show that nothing changed.
Within queries, columns go by their positions (c0, c1, ...), so no engine can read a name as a pattern or a path, and
no name can clash with those of the columns that are added.
"""

from typing import Any

import narwhals as nw
import numpy as np

from skcbs._designs.rows import Rows, read_rows
from skcbs._inputs.frames import get_column
from skcbs._inputs.messages import listing
from skcbs._sampling import keys
from skcbs._sampling.base import Draw, split_outcome
from skcbs._sampling.engines import engine_of
from skcbs._sampling.plan import Grid, Plan
from skcbs._sampling.select import overdraws, tally
from skcbs.exceptions import DesignError

# The columns that queries add.
_COUNT, _IDS, _LOWEST, _HIGHEST, _CHECKSUM, _HASH = "n_rows", "n_ids", "lowest", "highest", "checksum", "stratum_hash"
_NUMBER, _KEY, _LIMIT = "id_number", "draw_key", "key_limit"
# Proving ids unique takes memory for all of them. Past this, only repeats among the collected rows are found.
_MOST_IDS_CHECKED = 2_000_000
# The largest prime under 2**24. The remainders of 2**39 ids add up in 64 bits, and those of 2**29 exactly in a float.
_CHECKSUM_PRIME = 2**24 - 3


class LazyPopulation:
    """A lazy frame with its strata counted.

    Attributes
    ----------
    names : dict
        The user's name for each alias. `y`, `cells` and `id` are aliases.
    counts : narwhals.DataFrame
        One line for each cell and label.
    rows : Rows
        Those lines, with their counts as frequencies.
    """

    def __init__(self, X: Any, y: Any, cell_names: list[Any], id_column: Any) -> None:
        given = nw.from_native(X)
        self.engine, names = engine_of(given), given.collect_schema().names()
        _check_names(names, y, cell_names, id_column)
        alias = {name: f"c{position}" for position, name in enumerate(names)}
        self.names = dict(zip(alias.values(), names, strict=True))
        self.frame: nw.LazyFrame = nw.from_native(self.engine.aliased(given.to_native(), list(self.names)))
        self.schema = self.frame.collect_schema()
        self.y, self.cells = alias[y], [alias[name] for name in cell_names]
        self.id = None if id_column is None else alias[id_column]
        self.by = list(dict.fromkeys([*self.cells, self.y]))
        self.counts = self._count()
        self._check_strata()
        self.rows = self._read(self.counts, self.counts[_COUNT].to_numpy())
        if self.id is not None:
            self._check_ids(self.id)

    def draw(self, plan: Plan, rng: np.random.Generator) -> Draw:
        """Collect the rows with the smallest keys in each stratum, in the order of their ids or else of the frame."""
        keyed, grid = self._keyed(keys.draw_seeds(rng)), plan.grid
        for limits in overdraws(grid.population, plan.sizes, keys.KEY_RANGE):
            query = self._with_checksum(self._under(keyed, limits[grid.stratum]))
            found = self._collect(query).sort(self.id or _NUMBER)
            self._check_recount()
            if self.id is not None:
                keys.check_ids(found[self.id], self.names[self.id])
            stratum = grid.stratum[self._locate(found)]
            self._check_whole_strata(found, stratum, grid, whole=limits == keys.KEY_RANGE)
            chosen = keys.smallest_keys(stratum, found[_KEY].to_numpy(), plan.sizes)
            if chosen is not None:
                sample = self._named(found[chosen], list(self.names))
                return Draw(*split_outcome(sample, self.names[self.y]), None)
        raise _changed()

    def _collect(self, query: nw.LazyFrame) -> nw.DataFrame:
        return nw.from_native(self.engine.collect(query.to_native()), eager_only=True)

    def _named(self, table: nw.DataFrame, aliases: list[str]) -> Any:
        """These columns of a collected table, as a native frame with the user's names."""
        names = {alias: self.names[alias] for alias in aliases}
        native = nw.maybe_reset_index(table[:, aliases]).to_native()
        self.engine.check_exact(native, self.frame.to_native(), names)
        return self.engine.named(native, list(names.values()))

    def _hashed(self, frame: nw.LazyFrame, sources: list[str], name: str) -> nw.LazyFrame:
        return nw.from_native(self.engine.hash_columns(frame.to_native(), sources, name))

    def _with_checksum(self, frame: nw.LazyFrame) -> nw.LazyFrame:
        """Add a term for each row's id. Two sets of ids have the same sum of terms only by rare chance."""
        if self.id is None:
            return frame
        hashed = self._hashed(frame, [self.id], _CHECKSUM)
        return hashed.with_columns((nw.col(_CHECKSUM) % _CHECKSUM_PRIME).cast(nw.Int64))

    def _count(self) -> nw.DataFrame:
        """Each stratum's number of rows, and what later steps need to know of its ids."""
        frame, totals = self._with_checksum(self.frame), {_COUNT: nw.len()}
        if self.id is not None:
            if self.schema[self.id].is_float():  # NaN is a missing id too
                frame = frame.with_columns(nw.col(self.id).fill_nan(None))
            totals |= {_IDS: nw.col(self.id).count(), _CHECKSUM: nw.col(_CHECKSUM).sum()}
            if keys.is_whole(self.schema[self.id]):
                totals |= {_LOWEST: nw.col(self.id).min(), _HIGHEST: nw.col(self.id).max()}
        counts = frame.group_by(self.by).agg(**totals)
        if not self.engine.uploads_values:
            counts = self._hashed(counts, self.by, _HASH)
        return self._collect(counts)

    def _check_strata(self) -> None:
        for alias in self.by:
            absent = keys.is_missing(self.counts[alias])
            if absent.any():
                raise ValueError(
                    f"The column {self.names[alias]!r} has {self.counts[_COUNT].filter(absent).sum()} missing values "
                    "(NaN or null). Drop those rows, or label them."
                )

    def _check_ids(self, alias: str) -> None:
        size = int(self.counts[_COUNT].sum())
        missing = size - int(self.counts[_IDS].sum())
        if missing:
            raise keys.missing_ids(self.names[alias], missing)
        if size <= _MOST_IDS_CHECKED:
            uses = self.frame.group_by(alias).agg(nw.len().alias(_COUNT))
            repeated = self._collect(uses.filter(nw.col(_COUNT) > 1))[alias]
            if len(repeated):
                raise keys.repeated_ids(self.names[alias], repeated.head(3).to_list())

    def _check_recount(self) -> None:
        """Refuse a frame whose strata no longer have the sizes that the design will state."""
        recount = self._collect(self.frame.group_by(self.by).agg(nw.len().alias(_COUNT)))
        columns = [*self.by, _COUNT]
        # The lines of one count all differ, so two counts agree if each line of both occurs twice.
        if not nw.concat([self.counts[:, columns], recount[:, columns]]).is_duplicated().all():
            raise _changed()

    def _check_whole_strata(self, found: nw.DataFrame, stratum: np.ndarray, grid: Grid, whole: np.ndarray) -> None:
        """Refuse rows of the strata that were collected `whole`, if they are not the rows that were counted."""
        agrees = tally(stratum, len(whole)) == grid.population
        if self.id is not None:
            counted = tally(grid.stratum, len(whole), self.counts[_CHECKSUM].to_numpy().astype(float))
            agrees &= tally(stratum, len(whole), found[_CHECKSUM].to_numpy()) == counted
        if not agrees[whole].all():
            raise _changed()

    def _keyed(self, seeds: list[int]) -> nw.LazyFrame:
        """The frame with each row's key."""
        native = self.frame.to_native()
        if self.id is None:
            numbered = nw.from_native(self.engine.number_rows(native, _NUMBER))
            narrow = self.engine.numbers_consecutively and keys.is_narrow(0, self.counts[_COUNT].sum())
            return keys.with_keys(numbered, _NUMBER, _KEY, seeds, narrow=narrow)
        dtype = self.schema[self.id]
        if keys.is_whole(dtype):
            integers = nw.from_native(self.engine.plain_integers(native, self.id, _NUMBER))
            narrow = keys.is_narrow(self.counts[_LOWEST].min(), self.counts[_HIGHEST].max())
            return keys.with_keys(integers, _NUMBER, _KEY, seeds, narrow=narrow)
        if dtype == nw.Datetime:
            ticks = nw.from_native(self.engine.count_ticks(native, self.id, _NUMBER))
            return keys.with_time_keys(ticks, _NUMBER, _KEY, seeds, dtype)
        return keys.with_keys(self._hashed(self.frame, [self.id], _NUMBER), _NUMBER, _KEY, seeds, narrow=False)

    def _under(self, keyed: nw.LazyFrame, limits: np.ndarray) -> nw.LazyFrame:
        """The rows whose keys are under the limit of their line in `counts`."""
        lines = nw.maybe_reset_index(self.counts)
        lines = lines.with_columns(nw.new_series(_LIMIT, limits, backend=lines.implementation))
        highest = lines.group_by(self.y).agg(nw.col(_LIMIT).max())
        labels = highest[self.y].to_list()
        # A filter by class is far faster than a join, but only these labels mean the same as literals in every engine.
        if all(isinstance(label, str | int) or self.schema[self.y].is_float() for label in labels):
            by_class = [
                (nw.col(self.y) == label).cast(nw.Int64) * limit
                for label, limit in zip(labels, highest[_LIMIT].to_list(), strict=True)
            ]
            # One comparison, since an engine may compute the key afresh for each.
            keyed = keyed.filter(nw.col(_KEY) < sum(by_class[1:], by_class[0]))
            if not self.cells:
                return keyed
        return self._join_limits(keyed, lines).filter(nw.col(_KEY) < nw.col(_LIMIT))

    def _join_limits(self, keyed: nw.LazyFrame, lines: nw.DataFrame) -> nw.LazyFrame:
        on = self.by
        if not self.engine.uploads_values:
            keyed, on = self._hashed(keyed, self.by, _HASH), [_HASH]
            # Strata whose hashes collide share the higher limit. Their rows are told apart once they are collected.
            lines = lines.group_by(on).agg(nw.col(_LIMIT).max())
        table = lines[:, [*on, _LIMIT]].to_native()
        return keyed.join(nw.from_native(self.engine.upload(table, self.frame.to_native())), on=on)

    def _read(self, table: nw.DataFrame, frequency: np.ndarray | None = None) -> Rows:
        native, cell_names = self._named(table, self.by), [self.names[alias] for alias in self.cells]
        return read_rows(native, get_column(native, self.names[self.y], "y"), cell_names, sample_weight=frequency)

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
        raise DesignError(
            f"The outcome {y!r} cannot be a cell or id column too. Leave it out of cells and id_column: every draw "
            "is already made by outcome."
        )


def _changed() -> ValueError:
    return ValueError(
        "X gave other rows when it was read again. A lazy frame is read to count, to draw and to count again, so it "
        "must not be random, a stream or changing. Write it to files and sample those, or collect it first."
    )
