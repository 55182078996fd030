"""The design that knows each stratum's count in a cohort, and perhaps how many rows were drawn from it."""

from dataclasses import replace
from typing import Any

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.entries import read_table
from skcbs._designs.event import rarer_text_label
from skcbs._designs.rows import Rows
from skcbs._designs.tables import Table, align_table
from skcbs._designs.totals.strata import KnownCounts, PlannedDraw, check_covered, scored_totals, totals_of
from skcbs._docstrings import with_shared_text
from skcbs._inputs.messages import check_choice, check_number
from skcbs._inputs.numbers import is_number
from skcbs.exceptions import DesignError

# Below this `quota_bias`, which is in standard errors, plain offsets do as well and give R's coefficients.
_NEGLIGIBLE_BIAS = 0.125


@with_shared_text
class PopulationCounts(Design):
    """A sample from a cohort or file in which the size of each stratum is known.

    The cohort is itself taken to be a draw from the model, so its counts add to the standard errors.

    Parameters
    ----------
    counts : table
        The population's count in each stratum, sampled units included. Give ``{label: count}``,
        ``{(cell, ..., label): count}``, or the result of ``value_counts``, ``crosstab`` or ``group_by().len()``. A
        ``frozenset`` of labels is one stratum of several outcomes.
    $cells
    sizes : table or int, default=None
        How many rows were to be drawn from each stratum, as a table like `counts` or one number for all. A stratum that
        is short gave all that it had. The rates are then those of that draw, so the rows may be a random fold of it, a
        resample, or some of its cells. Rows with another mix of classes are refused. Without `sizes`, whatever rows are
        given stand for all of `counts`, which is right after non-response, and wrong for a subgroup.
    proportional : bool, default=False
        Whether `sizes` were set as fractions of the counts, and not as quotas. That matters to the offsets in small
        cells, where a quota lets a unit's own class move its rate.
    $ignore_columns

    See Also
    --------
    PopulationShares : For a population whose shares are known, and not its size.
    MatchedSample : For controls that were matched to the cases in each cell.

    References
    ----------
    $breslow_cain_1988

    Examples
    --------
    >>> from skcbs import PopulationCounts
    >>> PopulationCounts({0: 3457, 1: 571}, sizes=500)
    PopulationCounts(counts={0: 3457, 1: 571}, sizes=500)
    """

    def __init__(
        self,
        counts: Any,
        *,
        cells: Any = None,
        sizes: Any = None,
        proportional: bool = False,
        ignore_columns: Any = None,
    ) -> None:
        self.counts = counts
        self.cells = cells
        self.sizes = sizes
        self.proportional = proportional
        self.ignore_columns = ignore_columns

    def _resolve(self, rows: Rows) -> KnownCounts:
        table = self._table(rows)
        counts = totals_of(table)
        if self.sizes is not None:
            return self._resolve_planned(rows, table, counts)
        check_covered(table, counts, table.present)
        _check_within_counts(table, counts)
        return KnownCounts.of(rows, table, counts)

    def _resolve_scored(self, rows: Rows) -> KnownCounts:
        return self._resolve(rows) if self.sizes is not None else self._poststratify(rows)

    def _poststratify(self, rows: Rows) -> KnownCounts:
        """Let scored rows stand for all of the counts, however they were drawn within the strata."""
        table = self._table(rows)
        return KnownCounts.of(rows, table, scored_totals(table))

    def _table(self, rows: Rows) -> Table:
        return align_table(read_table(self.counts, "counts"), rows, "counts")

    def _resolve_planned(self, rows: Rows, table: Table, counts: np.ndarray) -> PlannedDraw:
        check_choice("proportional", self.proportional, (True, False))
        quota = self._quota(rows, table)
        planned = np.minimum(np.nan_to_num(quota), counts)
        check_covered(table, counts, planned)
        strata = PlannedDraw.planned_as(rows, table, counts, planned)
        has_cells = len(counts) > 1
        if self.proportional or not (has_cells and strata.separates_classes) or quota_bias(strata) < _NEGLIGIBLE_BIAS:
            return strata
        return replace(strata, held_out_rate=_held_out_rates(counts[: strata.n_cells], quota[: strata.n_cells]))

    def _quota(self, rows: Rows, table: Table) -> np.ndarray:
        """`sizes` on the grid of the counts, with NaN where it has no entry."""
        if is_number(self.sizes):
            check_number("sizes", self.sizes, whole=True)
            return np.full(table.values.shape, float(self.sizes))
        sizes = align_table(read_table(self.sizes, "sizes"), rows, "sizes")
        if sizes.labels != table.labels:
            raise DesignError(f"sizes and counts must group the labels alike; got {sizes.labels} and {table.labels}.")
        return sizes.on_cells(table.cells)

    def _declared_event(self) -> Any:
        return rarer_text_label(self.counts)

    def _describe(self) -> str:
        return "population counts"


def quota_bias(strata: KnownCounts) -> float:
    """About how far, in standard errors, plain offsets are biased if the sizes were fixed whatever the counts.

    A unit then lowers its own stratum's rate n_h / N_h by a part in N_h, so the scores of the n_h rows there have a
    mean of the order of n_h / N_h. The half is from the section "thresholds" of benchmarks/monte_carlo.py.
    """
    is_thinned = strata.sizes < strata.population
    return float(strata.rate[is_thinned].sum() / np.sqrt(strata.sizes.sum()) / 2)


def _held_out_rates(counts: np.ndarray, quota: np.ndarray) -> np.ndarray:
    """At [t, y, j], the rate of class j in cell t, had one unit of class y been of class j."""
    joins = 1 - np.eye(counts.shape[1])  # the unit adds to the count of any class but its own
    joined = np.maximum(counts[:, None, :] + joins, 1)
    # An empty stratum needs no size. Its first unit would have been drawn.
    quota = np.where(quota > 0, quota, 1.0)
    return np.minimum(quota[:, None, :] / joined, 1)


def _check_within_counts(table: Table, counts: np.ndarray) -> None:
    short = table.present > counts * (1 + 1e-9)
    if short.any():
        raise DesignError(
            f"counts is below the sample's own size for {table.keys(short)}: {counts[short][0]:g} against "
            f"{table.present[short][0]:g}. Counts are of the whole population, sampled units included. If these are "
            "fractions, or sums of weights that were scaled, divide them by their total and use PopulationShares. "
            "If the rows are a resample, give the sample's sizes too."
        )
