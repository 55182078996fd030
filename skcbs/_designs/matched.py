"""Samples with every case, and controls matched to them by cell."""

from dataclasses import replace
from typing import Any

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.entries import read_table
from skcbs._designs.event import case_position
from skcbs._designs.pool import Pool
from skcbs._designs.rows import Rows
from skcbs._designs.strata import stratum_rates
from skcbs._designs.tables import Table, align_table
from skcbs._designs.totals.strata import PlannedDraw, totals_of
from skcbs._docstrings import with_shared_text
from skcbs._inputs.messages import check_number
from skcbs.exceptions import DesignError

# If this many cells have exactly one case, a Poisson count would almost surely leave some other cell with none.
_LONE_CASE_CELLS = 10


@with_shared_text
class MatchedSample(Design):
    """A sample of every case, and of `ratio` controls per case within each cell.

    The rates follow from the rule and not from the rows present, however thin the cells are. So the rows may be a
    random fold of the sample, a resample, or some of its cells, which then stand for those cells. Rows with another
    mix of classes are refused: after non-response, use `WESMLClassifier` with `PopulationCounts`.

    Parameters
    ----------
    counts : table
        The population's count by cell and label. Give ``{(cell, ..., label): count}``, or the result of
        ``value_counts``, ``crosstab`` or ``group_by().len()``. List the cells without cases too.
    ratio : float
        The number of controls drawn per case, from each other class. A cell with ``N`` cases gives
        ``floor(ratio * N + 0.5)`` controls, or all that it has.
    cells : str or list of str, default=None
        The columns of X that were matched on. A cell is one combination of their values.
    min_controls : int, default=0
        The fewest controls drawn from any cell. With 0, cells without cases were never sampled: `WESMLClassifier`
        refuses that, and `PriorCorrectedLogit` and `CosslettLogit` correct for it.
    pos_label : label, default=None
        The label of the cases. By default it is the rarest in `counts`.
    pool_size : int, default=None
        The number of controls drawn from all the cells without cases together, as `sample_pairs` does where they are
        many. `counts` then lists those cells as one, whose values are all None.
    $ignore_columns

    See Also
    --------
    ChoiceBasedSampler : Draws such a sample, and returns its design.
    ConditionalLogit : For matched sets whose population's counts are not known.
    PopulationCounts : For sizes that did not follow the number of cases.

    Examples
    --------
    >>> from skcbs import MatchedSample
    >>> counts = {("north", 0): 900, ("north", 1): 4, ("south", 0): 700, ("south", 1): 0}
    >>> design = MatchedSample(counts, ratio=3, cells="region", min_controls=2)
    """

    def __init__(
        self,
        counts: Any,
        *,
        ratio: float,
        cells: Any = None,
        min_controls: int = 0,
        pos_label: Any = None,
        pool_size: int | None = None,
        ignore_columns: Any = None,
    ) -> None:
        self.counts = counts
        self.ratio = ratio
        self.cells = cells
        self.min_controls = min_controls
        self.pos_label = pos_label
        self.pool_size = pool_size
        self.ignore_columns = ignore_columns

    def _resolve(self, rows: Rows) -> PlannedDraw:
        check_number("ratio", self.ratio)
        check_number("min_controls", self.min_controls, zero=True, whole=True)
        entries = read_table(self.counts, "counts")
        if self.pool_size is None:
            return self._apply_rule(rows, align_table(entries, rows, "counts"))
        check_number("pool_size", self.pool_size, zero=True, whole=True)
        pool = Pool.of(rows, entries)
        table = align_table(entries, pool.merged_rows, "counts")
        pool_line = table.cells.index(pool.key)
        merged = self._apply_rule(pool.merged_rows, table, pool_line)
        return pool.split(merged, rows, merged.rate[pool_line, 0])

    def _apply_rule(self, rows: Rows, table: Table, pool_line: int | None = None) -> PlannedDraw:
        if any(isinstance(label, frozenset) for label in table.labels):
            raise DesignError("MatchedSample needs a count for each label in each cell. Use PopulationCounts.")
        counts = totals_of(table)
        case = case_position(rows.classes, counts.sum(axis=0), self.pos_label)
        planned = matched_sizes(counts, case, self.ratio, self.min_controls)
        if pool_line is not None:
            planned[pool_line, 0] = self.pool_size
        return replace(
            PlannedDraw.planned_as(rows, table, counts, planned),
            sizes_follow_cases=True,
            held_out_rate=self._held_out_rates(counts[: len(rows.cell_keys)], case),
            unreachable=self._unreachable(counts, planned, case),
        )

    def _held_out_rates(self, counts: np.ndarray, case: int) -> np.ndarray:
        """At [t, y, j]: move one unit of cell t from class y to class j, and see what rate the rule gives class j."""
        one_unit = np.eye(counts.shape[1])
        without_it = np.maximum(counts[:, None, :] - one_unit, 0)
        # A class's size depends only on its own count and on the cases', so the unit can join every class of controls
        # at once. Cases are all drawn, however many they are.
        joined = without_it + (1 - one_unit[case])
        return stratum_rates(matched_sizes(joined, case, self.ratio, self.min_controls), joined)

    def _unreachable(self, counts: np.ndarray, planned: np.ndarray, case: int) -> str | None:
        missed = counts[planned == 0].sum() / counts.sum()
        if missed:
            return (
                f"{missed:.3%} of the population is in cells that gave no controls (min_controls={self.min_controls}), "
                "so no weights can stand for it."
            )
        cases = counts[:, case]
        if not self.min_controls and cases.all() and np.count_nonzero(cases == 1) >= _LONE_CASE_CELLS:
            return (
                "counts has many cells with one case and no cell with none, so the cells without cases seem to have "
                "been left out, and no weights can stand for them."
            )
        return None

    def _describe(self) -> str:
        rule = f"matched sample, {self.ratio:g} control{'s' * (self.ratio != 1)} per case"
        if self.pool_size is None:
            return f"{rule} and at least {self.min_controls} per cell"
        return f"{rule} and {self.pool_size:,} from the cells without cases"


def matched_sizes(counts: np.ndarray, case: int, ratio: float, min_controls: int) -> np.ndarray:
    """What the matching rule draws from counts whose last axis is the class."""
    wanted = np.maximum(np.floor(ratio * counts[..., case, None] + 0.5), min_controls)
    sizes = np.minimum(counts, wanted)
    sizes[..., case] = counts[..., case]
    return sizes
