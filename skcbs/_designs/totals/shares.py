"""The design that knows each stratum's share of the population."""

from typing import Any

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.entries import read_table
from skcbs._designs.event import has_natural_event, rarer_text_label
from skcbs._designs.rows import Rows
from skcbs._designs.tables import Table, align_table
from skcbs._designs.totals.strata import KnownShares, check_covered, scored_totals, totals_of
from skcbs._docstrings import with_shared_text
from skcbs._inputs.labels import count_codes, plain_list
from skcbs._inputs.messages import check_number, listing
from skcbs._inputs.numbers import is_number
from skcbs._inputs.recoding import RECODING
from skcbs.exceptions import DesignError

_MOST_ROUNDING = 0.011  # of the total, for shares copied from a table with two decimals
_HARMLESS_GAP = 0.1  # of the rarest label's share: a gap in the total this small cannot be a slip in that share
# Between a study that is short of controls (3 cases to 2), and one of 1 case to 2 whose labels were swapped (2 to 1).
_MOST_CASES_PER_CONTROL = 1.75


@with_shared_text
class PopulationShares(Design):
    """A sample from a population in which the share of each stratum is known.

    Use it where you know the prevalence, or the market shares, and not the population's size.

    Parameters
    ----------
    shares : float or table
        The population's shares, which sum to 1. Give ``{label: share}``, ``{(cell, ..., label): share}``, or the result
        of ``value_counts``, ``crosstab`` or ``group_by``. A ``frozenset`` of labels is one stratum of several outcomes.
        A lone number is the share of label 1 (or True), where the labels are {0, 1}, {-1, 1} or booleans.
    $cells
    survey_size : float, default=None
        The size of the independent survey that the shares were estimated from. Standard errors then count its
        noise. By default the shares are taken as exact.

    See Also
    --------
    PopulationCounts : For a cohort or file whose counts are known.
    UnknownShares : For a sample whose population's shares are not known.

    Examples
    --------
    >>> from skcbs import PopulationShares
    >>> PopulationShares({"case": 0.003, "control": 0.997}, survey_size=50_000)
    PopulationShares(shares={'case': 0.003, 'control': 0.997}, survey_size=50000)
    """

    def __init__(self, shares: Any, *, cells: Any = None, survey_size: float | None = None) -> None:
        self.shares = shares
        self.cells = cells
        self.survey_size = survey_size

    def _resolve(self, rows: Rows) -> KnownShares:
        table = self._table(rows)
        shares = totals_of(table)
        check_covered(table, shares, table.present)
        return self._strata(rows, table, shares)

    def _resolve_scored(self, rows: Rows) -> KnownShares:
        table = self._table(rows)
        return self._strata(rows, table, scored_totals(table))

    def _strata(self, rows: Rows, table: Table, shares: np.ndarray) -> KnownShares:
        if self.survey_size is None:
            return KnownShares.of(rows, table, shares)
        check_number("survey_size", self.survey_size)
        return KnownShares.of(rows, table, shares, self.survey_size)

    def _table(self, rows: Rows) -> Table:
        shares = _share_of_one(float(self.shares), rows) if is_number(self.shares) else self.shares
        table = align_table(read_table(shares, "shares"), rows, "shares")
        _check_total(table)
        return table

    def _declared_event(self) -> Any:
        return rarer_text_label(self.shares)

    def _describe(self) -> str:
        if self.survey_size is None:
            return "population shares, taken as exact"
        return f"population shares, estimated from a survey of {self.survey_size:,g}"


def _check_total(table: Table) -> None:
    """Shares must sum to 1, but for rounding. A slip of 0.01 is nothing to a common class and all to a rare one."""
    shares = [*table.values[~np.isnan(table.values)].tolist(), *table.absent.values()]
    total = sum(shares)
    gap = abs(total - 1)
    if not gap:
        return
    rarest = np.nansum(table.values, axis=0).min()
    is_harmless = gap <= _HARMLESS_GAP * rarest
    # Otherwise the gap must be strictly less than rounding every share could make it; 0.999 allows for float error.
    if gap <= _MOST_ROUNDING and (is_harmless or gap < 0.999 * sum(map(_half_unit, shares))):
        return
    if abs(total - 100) < 2:
        advice = "Divide percentages by 100."
    elif total < 2:
        advice = "Rounding does not explain the gap: look for a mistyped share, or a stratum that is left out."
    else:
        advice = "For counts, use PopulationCounts."
    raise DesignError(f"shares must sum to 1 over all strata, but sum to {total:.6g}. {advice}")


def _half_unit(share: float) -> float:
    """The most that rounding to its last decimal can have moved a share. It is taken to have two at least."""
    decimals = np.format_float_positional(share, precision=12).partition(".")[2]
    return 0.5 * 10.0 ** -max(len(decimals), 2)


def _share_of_one(share: float, rows: Rows) -> dict[Any, float]:
    if not 0 < share < 1:
        advice = " Divide a percentage by 100." if 1 < share < 100 else ""
        raise DesignError(f"A lone share is a prevalence, strictly between 0 and 1; got {share!r}.{advice}")
    if rows.cells is not None:
        raise DesignError(
            "A lone share cannot describe cells. Give {(cell, label): share}. Leave the cells out only if the draw "
            "ignored them."
        )
    labels = plain_list(rows.classes)
    if not has_natural_event(labels):
        raise DesignError(
            f"A lone share is that of label 1 among {{0, 1}}, {{-1, 1}} or booleans, but y holds {listing(labels)}. "
            "Give a mapping from each label to its share."
        )
    # A meta-estimator passes bare codes, in which "case" is 0 and "control" is 1.
    if share < 0.5 and rows.may_be_recoded:
        controls, cases = count_codes(rows.outcome, 2, rows.frequency)
        beyond_chance = cases - controls > 4 * np.sqrt(cases + controls)
        if beyond_chance and cases > _MOST_CASES_PER_CONTROL * controls:
            raise DesignError(
                f"The lone share {share:g} is that of label 1, yet {cases / (cases + controls):.0%} of these rows have "
                f"that label. If label 1 is the rare event, say so with {{0: {1 - share:g}, 1: {share:g}}}. {RECODING}"
            )
    return {labels[0]: 1 - share, labels[1]: share}
