"""Variants of the public designs that only a draw of ours can give."""

from dataclasses import replace
from typing import Any

import numpy as np

from skcbs._designs.entries import read_table
from skcbs._designs.matched import MatchedSample, case_position
from skcbs._designs.rates import SamplingRates
from skcbs._designs.rows import Rows
from skcbs._designs.strata import Strata
from skcbs._designs.tables import Table, align_table
from skcbs._designs.totals import PopulationCounts
from skcbs._inputs.labels import Codes, count_codes


class CountsWithRates(PopulationCounts):
    """`PopulationCounts` for a sample that also has columns of rates, which must not become features."""

    def __init__(self, counts: Any, *, rate_columns: list[Any]) -> None:
        super().__init__(counts)
        self.rate_columns = rate_columns

    def _rate_names(self) -> list[Any]:
        return self.rate_columns


class MatchedRates(SamplingRates):
    """`SamplingRates` that a matching `rule` set from each cell's cases, so that a row's class moved its own rate."""

    def __init__(self, rates: Any, *, rule: MatchedSample, cells: Any = None) -> None:
        super().__init__(rates, cells=cells)
        self.rule = rule

    def _resolve(self, rows: Rows) -> Strata:
        strata = super()._resolve(rows)
        counts = align_table(read_table(self.rule.counts, "counts"), rows, "counts").values
        case = case_position(rows.classes, counts.sum(axis=0), self.rule.pos_label)
        return replace(strata, held_out_rate=self.rule._held_out_rates(counts[: strata.n_cells], case))


class PooledSample(MatchedSample):
    """A `MatchedSample` of labels 0 and 1 whose cells without cases were drawn from as one, `pool_size` rows in all.

    `counts` lists the cells with cases, and then the pool, as the cell whose values are all None.
    """

    def __init__(self, counts: Any, *, ratio: float, cells: Any, min_controls: int, pool_size: int) -> None:
        super().__init__(counts, ratio=ratio, cells=cells, min_controls=min_controls, pos_label=1)
        self.pool_size = pool_size

    def _pool(self) -> tuple:
        return (None,) * len(self._cell_names())

    def _resolve(self, rows: Rows) -> Strata:
        assert rows.cells is not None  # the design names its cell columns
        position: dict[tuple, int] = {}
        in_pool = np.array([(*cell, 1) not in self.counts for cell in rows.cell_keys])
        merged = [self._pool() if pooled else cell for cell, pooled in zip(rows.cell_keys, in_pool, strict=True)]
        line = np.array([position.setdefault(cell, len(position)) for cell in merged])
        strata = super()._resolve(replace(rows, cells=Codes(list(position), line.take(rows.cells.codes))))
        return _split_pool(strata, rows, line, in_pool)

    def _planned(self, table: Table, population: np.ndarray, case: int) -> np.ndarray:
        planned = super()._planned(table, population, case)
        planned[table.cells.index(self._pool()), 0] = self.pool_size
        return planned

    def _held_out_rates(self, population: np.ndarray, case: int) -> np.ndarray:
        rates = super()._held_out_rates(population, case)
        pool_rate = self.pool_size / self.counts[*self._pool(), 0]
        # A lone case's cell would have been in the pool, had that row been a control.
        rates[population[:, 1] <= 1, 1, 0] = pool_rate
        rates[population[:, 1] == 0, 0, 0] = pool_rate
        return rates

    def _describe(self) -> str:
        return f"matched sample, {self.ratio:g} controls a case and {self.pool_size:,} from the cells without cases"


def _split_pool(pooled: Strata, rows: Rows, line: np.ndarray, in_pool: np.ndarray) -> Strata:
    """Give the pool's rows their own cells back, each with its share of the pool's totals and a random size.

    Outcomes decided which cells are in the pool, so as one cell it would seem to predict them.
    `line` holds the place of each of the rows' cells in the grids of `pooled`.
    """
    assert pooled.population is not None and pooled.planned is not None and pooled.held_out_rate is not None
    rowless = np.arange(pooled.n_cells, len(pooled.drawn))
    lines, in_pool = np.append(line, rowless), np.append(in_pool, np.zeros(len(rowless), dtype=bool))[:, None]
    stratum = rows.strata_codes(pooled.group)
    drawn = count_codes(stratum, 2 * len(lines), rows.frequency).reshape(-1, 2)

    def shared(grid: np.ndarray) -> np.ndarray:
        return np.divide(grid[lines] * drawn, pooled.drawn[lines], out=grid[lines], where=in_pool & (drawn > 0))

    strata = replace(
        pooled,
        rows=rows,
        stratum=stratum,
        drawn=drawn,
        rate=pooled.rate[lines],
        population=shared(pooled.population),
        planned=shared(pooled.planned),
        held_out_rate=pooled.held_out_rate[line],
    )
    return replace(strata, census=np.where(in_pool, strata.sizes, pooled.census[lines]))
