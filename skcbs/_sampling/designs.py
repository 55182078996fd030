"""Variants of the public designs that only a draw of ours can give."""

from dataclasses import replace
from typing import Any

from skcbs._designs.matched import MatchedSample, case_position
from skcbs._designs.rates import SamplingRates
from skcbs._designs.rows import Rows
from skcbs._designs.strata import Strata
from skcbs._designs.tables import align_table, read_table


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
