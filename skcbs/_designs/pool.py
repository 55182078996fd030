"""A matched sample of labels 0 and 1 whose cells without cases were drawn from as one pool."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from skcbs._designs.entries import Entries
from skcbs._designs.key_order import keyed_like
from skcbs._designs.rows import Rows
from skcbs._designs.totals.strata import PlannedDraw
from skcbs._inputs.labels import Codes, count_codes, plain_list
from skcbs.exceptions import DesignError


class Pool(NamedTuple):
    """Which of the rows' cells are in the pool.

    Attributes
    ----------
    key : tuple
        What the table of counts calls the pool: the cell whose values are all None.
    holds : boolean ndarray of shape (n_cells,)
    merged_rows : Rows
        The rows, with the pool as one cell.
    line : ndarray of shape (n_cells,)
        The position of each cell among those of `merged_rows`.
    """

    key: tuple
    holds: np.ndarray
    merged_rows: Rows
    line: np.ndarray

    @classmethod
    def of(cls, rows: Rows, counts: Entries) -> Self:
        """Pool the rows' cells that `counts` does not list."""
        key = (None,) * len(rows.cell_keys[0])
        listed = {each[:-1] for each in keyed_like(rows, counts, "counts")}
        if rows.cells is None or key not in listed or plain_list(rows.classes) != [0, 1]:
            raise DesignError(
                "pool_size needs cells, the labels 0 and 1, and the pool's count in counts, under the cell whose "
                f"values are all None: {(*key, 0)}."
            )
        holds = np.array([cell not in listed for cell in rows.cell_keys])
        lines: dict[tuple, int] = {}
        merged = [key if pooled else cell for cell, pooled in zip(rows.cell_keys, holds, strict=True)]
        line = np.array([lines.setdefault(cell, len(lines)) for cell in merged])
        return cls(key, holds, replace(rows, cells=Codes(list(lines), line.take(rows.cells.codes))), line)

    def split(self, merged: PlannedDraw, rows: Rows, pool_rate: float) -> PlannedDraw:
        """Give the pool's rows their own cells back, each with its share of the pool's totals and a random size.

        Outcomes decided which cells are in the pool, so as one cell it would seem to predict them.
        """
        # For each line of the new grids, its line in the merged ones. Cells that only the table has come last.
        rowless = np.arange(merged.n_cells, len(merged.drawn))
        line = np.append(self.line, rowless)
        in_pool = np.append(self.holds, np.zeros(len(rowless), dtype=bool))[:, None]
        stratum = rows.strata_codes(merged.group)
        drawn = count_codes(stratum, 2 * len(line), rows.frequency).reshape(-1, 2)
        share = np.divide(drawn, merged.drawn[line], out=np.ones_like(drawn), where=in_pool & (drawn > 0))
        return replace(
            merged,
            rows=rows,
            stratum=stratum,
            drawn=drawn,
            rate=merged.rate[line],
            population=share * merged.population[line],
            planned=share * merged.planned[line],
            has_random_size=in_pool,
            held_out_rate=_with_pool_rate(merged, pool_rate)[self.line],
        )


def _with_pool_rate(merged: PlannedDraw, pool_rate: float) -> np.ndarray:
    """The held-out rates, where a control whose cell has no other case is drawn at the pool's rate."""
    assert merged.held_out_rate is not None
    rates, n_cases = merged.held_out_rate.copy(), merged.population[: merged.n_cells, 1]
    rates[n_cases <= 1, 1, 0] = pool_rate  # a cell's only case, had it been a control
    rates[n_cases == 0, 0, 0] = pool_rate  # a control of the pool
    return rates
