"""Drawing from a frame that stays in its engine.

One pass counts the strata, one collects little but the sample, and one counts again, to show that nothing changed.
With an id column, and at most `_MOST_IDS_CHECKED` rows, one more pass looks for repeated ids.

Within queries, columns go by their positions (c0, c1, ...), so no engine can read a name as a pattern or a path, and
no name can clash with those of the columns that are added.
"""

from typing import Any

import narwhals as nw
import numpy as np

from skcbs._designs.rows import Rows, read_rows
from skcbs._inputs.frames import get_column
from skcbs._inputs.messages import listing
from skcbs._sampling import ids, keys
from skcbs._sampling.base import Draw, split_outcome
from skcbs._sampling.engines import engine_of
from skcbs._sampling.grid import Population
from skcbs._sampling.plan import Plan
from skcbs._sampling.select import overdraws, tally
from skcbs.exceptions import DesignError

# The columns that queries add.
_COUNT = "n_rows"
_IDS = "n_ids"
_LOWEST = "lowest"
_HIGHEST = "highest"
_CHECKSUM = "checksum"
_HASH = "stratum_hash"
_NUMBER = "id_number"
_KEY = "draw_key"
_LIMIT = "key_limit"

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
    strata_columns : list of str
        The aliases of the cells and of y.
    counts : narwhals.DataFrame
        One line for each cell and label.
    rows : Rows
        Those lines, with their counts as frequencies.
    """

    def __init__(self, X: Any, y: Any, cell_names: list[Any], id_column: Any) -> None:
        given = nw.from_native(X)
        self.engine = engine_of(given)
        names = given.collect_schema().names()
        _check_names(names, y, cell_names, id_column)

        alias = {name: f"c{position}" for position, name in enumerate(names)}
        self.names = dict(zip(alias.values(), names, strict=True))
        self.frame: nw.LazyFrame = nw.from_native(self.engine.aliased(given.to_native(), list(self.names)))
        self.schema = self.frame.collect_schema()
        self.y = alias[y]
        self.cells = [alias[name] for name in cell_names]
        self.id = None if id_column is None else alias[id_column]
        self.strata_columns = list(dict.fromkeys([*self.cells, self.y]))

        self.counts = self._count()
        self._check_strata()
        self.rows = self._read(self.counts, self.counts[_COUNT].to_numpy())
        if self.id is not None:
            self._check_ids(self.id)

    def draw(self, plan: Plan, rng: np.random.Generator) -> Draw:
        """Collect the rows with the smallest keys in each stratum, in the order of their ids or else of the frame."""
        grid = plan.grid
        keyed = self._keyed(keys.draw_seeds(rng))
        for limits in overdraws(grid.population, plan.sizes, keys.KEY_RANGE):
            # 1. Collect a few rows more than are needed.
            limit_of_line = limits[grid.stratum]  # the grid's rows are the lines of `counts`
            query = self._with_checksum(self._under(keyed, limit_of_line))
            found = self._collect(query).sort(self.id or _NUMBER)

            # 2. Make sure that they come from the population that was counted.
            self._check_recount()
            if self.id is not None:
                ids.check_ids(found[self.id], self.names[self.id])
            stratum = grid.stratum[self._locate(found)]
            self._check_whole_strata(found, stratum, grid, whole=limits == keys.KEY_RANGE)

            # 3. Keep the smallest keys. If a stratum has too few, try again with wider limits.
            chosen = keys.smallest_keys(stratum, found[_KEY].to_numpy(), plan.sizes)
            if chosen is not None:
                sample = self._named(found[chosen], list(self.names))
                X, y = split_outcome(sample, self.names[self.y])
                return Draw(X, y, indices=None)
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
        frame = self._with_checksum(self.frame)
        totals = {_COUNT: nw.len()}
        if self.id is not None:
            if self.schema[self.id].is_float():  # NaN is a missing id too
                frame = frame.with_columns(nw.col(self.id).fill_nan(None))
            totals |= {_IDS: nw.col(self.id).count(), _CHECKSUM: nw.col(_CHECKSUM).sum()}
            if ids.is_whole(self.schema[self.id]):
                totals |= {_LOWEST: nw.col(self.id).min(), _HIGHEST: nw.col(self.id).max()}
        counts = frame.group_by(self.strata_columns).agg(**totals)
        if not self.engine.uploads_values:
            counts = self._hashed(counts, self.strata_columns, _HASH)
        return self._collect(counts)

    def _check_strata(self) -> None:
        """Refuse missing cells and labels."""
        for alias in self.strata_columns:
            absent = ids.is_missing(self.counts[alias])
            if absent.any():
                raise ValueError(
                    f"The column {self.names[alias]!r} has {self.counts[_COUNT].filter(absent).sum()} missing values "
                    "(NaN or null). Drop those rows, or label them."
                )

    def _check_ids(self, alias: str) -> None:
        """Refuse ids that are missing or repeated."""
        size = int(self.counts[_COUNT].sum())
        missing = size - int(self.counts[_IDS].sum())
        if missing:
            raise ids.missing_ids(self.names[alias], missing)
        if size <= _MOST_IDS_CHECKED:
            uses = self.frame.group_by(alias).agg(nw.len().alias(_COUNT))
            repeated = self._collect(uses.filter(nw.col(_COUNT) > 1))[alias]
            if len(repeated):
                raise ids.repeated_ids(self.names[alias], repeated.head(3).to_list())

    def _check_recount(self) -> None:
        """Refuse a frame whose strata no longer have the sizes that the design will state."""
        recount = self._collect(self.frame.group_by(self.strata_columns).agg(nw.len().alias(_COUNT)))
        columns = [*self.strata_columns, _COUNT]
        # The lines of one count all differ, so two counts agree if each line of both occurs twice.
        if not nw.concat([self.counts[:, columns], recount[:, columns]]).is_duplicated().all():
            raise _changed()

    def _check_whole_strata(
        self, found: nw.DataFrame, stratum: np.ndarray, grid: Population, whole: np.ndarray
    ) -> None:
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
        if ids.is_whole(dtype):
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
        are_literals = self.schema[self.y].is_float() or all(isinstance(label, str | int) for label in labels)
        # A filter by class is far faster than a join, but only these labels mean the same as literals in every engine.
        if are_literals:
            # A row's limit is the sum over the labels of [y = label] * that label's highest limit.
            by_class = [
                (nw.col(self.y) == label).cast(nw.Int64) * limit
                for label, limit in zip(labels, highest[_LIMIT].to_list(), strict=True)
            ]
            # One comparison, since an engine may compute the key afresh for each.
            limit_of_class = sum(by_class[1:], start=by_class[0])
            keyed = keyed.filter(nw.col(_KEY) < limit_of_class)
            if not self.cells:
                return keyed
        return self._join_limits(keyed, lines).filter(nw.col(_KEY) < nw.col(_LIMIT))

    def _join_limits(self, keyed: nw.LazyFrame, lines: nw.DataFrame) -> nw.LazyFrame:
        """Add to each row the limit of its line."""
        on = self.strata_columns
        if not self.engine.uploads_values:
            keyed = self._hashed(keyed, self.strata_columns, _HASH)
            on = [_HASH]
            # Strata whose hashes collide share the higher limit. Their rows are told apart once they are collected.
            lines = lines.group_by(on).agg(nw.col(_LIMIT).max())
        table = lines[:, [*on, _LIMIT]].to_native()
        return keyed.join(nw.from_native(self.engine.upload(table, self.frame.to_native())), on=on)

    def _read(self, table: nw.DataFrame, frequency: np.ndarray | None = None) -> Rows:
        """Code the cells and labels of a collected table."""
        native = self._named(table, self.strata_columns)
        cell_names = [self.names[alias] for alias in self.cells]
        return read_rows(native, get_column(native, self.names[self.y], "y"), cell_names, sample_weight=frequency)

    def _locate(self, found: nw.DataFrame) -> np.ndarray:
        """Each collected row's line in `counts`."""
        # Coded together, the lines and the rows give equal values one code.
        both = self._read(nw.concat([self.counts[:, self.strata_columns], found[:, self.strata_columns]]))
        codes = both.strata_codes(np.arange(len(both.classes)))
        line_codes, row_codes = np.split(codes, [len(self.counts)])
        line_of_code = np.full(len(both.cell_keys) * len(both.classes), -1)
        line_of_code[line_codes] = np.arange(len(line_codes))
        lines = line_of_code[row_codes]
        if (lines < 0).any():
            raise _changed()
        return lines


def _check_names(names: list[str], y: Any, cell_names: list[Any], id_column: Any) -> None:
    if not isinstance(y, str):
        raise ValueError(f"With a lazy frame, y is the name of one of its columns; got {type(y).__name__}.")
    named = [("y", y), ("id_column", id_column)]
    named += [("cells", name) for name in cell_names]
    for argument, name in named:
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
