"""Samples in which each unit was kept independently, with a known probability."""

from dataclasses import replace
from typing import Any

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.entries import Entries, read_table
from skcbs._designs.matched import MatchedSample
from skcbs._designs.rows import Rows
from skcbs._designs.strata import Strata
from skcbs._designs.tables import Table, align_table
from skcbs._designs.totals import PopulationCounts
from skcbs._docstrings import with_shared_text
from skcbs._inputs.messages import listing
from skcbs._inputs.numbers import as_numbers, is_number
from skcbs._inputs.recoding import RECODING
from skcbs.exceptions import DesignError

_AS_RATES = (
    "A weight w is a rate of 1 / w. For weights that were scaled, as to a mean of 1, use w.min() / w: a common factor "
    "changes no estimate. First drop any rows whose weight is 0, which stand for nobody."
)


@with_shared_text
class SamplingRates(Design):
    """A sample in which each unit was kept independently, with a known probability.

    The rates hold for any rows that were chosen by their features, such as one period or one subgroup of a sample.

    Parameters
    ----------
    rates : table or str
        Each stratum's chance of being kept, in (0, 1], as ``{label: rate}`` or ``{(cell, ..., label): rate}``. A value
        may be the name of a column of X that holds that stratum's rate for every row, whatever the row's class. A bare
        column name gives each row's own probability, which is enough for weighting only.
    $cells
    rule : MatchedSample, or PopulationCounts with sizes, default=None
        The rule that set the rates from each cell's counts, if one did. In small cells a unit's own class then moved
        its rate, and offsets need the rule to undo that. Strata that it never draws from may have a rate of 0.
    $ignore_columns

    See Also
    --------
    PopulationCounts : For a draw of fixed sizes from known counts.
    InformativeSampler : Draws each control at a rate of its own.

    Examples
    --------
    >>> from skcbs import SamplingRates
    >>> one_control_in_100 = SamplingRates({0: 0.01, 1: 1.0})
    >>> controls_by_row = SamplingRates({0: "rate", 1: 1.0})
    """

    def __init__(self, rates: Any, *, cells: Any = None, rule: Any = None, ignore_columns: Any = None) -> None:
        self.rates = rates
        self.cells = cells
        self.rule = rule
        self.ignore_columns = ignore_columns

    def _entries(self) -> Entries:
        if is_number(self.rates):
            raise DesignError(
                f"rates={self.rates!r} does not say whose rate it is. Give {{label: rate}} for each label."
            )
        return read_table(self.rates, "rates")

    def _rate_names(self) -> list[Any]:
        if isinstance(self.rates, str):
            return [self.rates]
        return list(dict.fromkeys(value for value in self._entries().values if isinstance(value, str)))

    def _resolve(self, rows: Rows) -> Strata:
        if self.rule is not None and rows.rate_columns:
            raise DesignError("A rule sets one rate per stratum, and these rates name a column. Leave rule out.")
        if isinstance(self.rates, str):
            is_own_class = rows.outcome == np.arange(len(rows.classes))[:, None]
            row_rate = np.where(is_own_class, _rate_column(rows, self.rates), np.nan)
            return replace(Strata.by_class_alone(rows), row_rate=row_rate)
        entries = self._entries()
        # A 1 holds the place of each column's name, until `_rates_by_row` reads the column.
        numbers = [1.0 if isinstance(value, str) else value for value in entries.values]
        table = align_table(entries._replace(values=numbers), rows, "rates")
        _check_rates(table, rows, may_be_zero=self.rule is not None)
        strata = Strata(**table.layout(rows), rate=table.values)
        if rows.rate_columns:
            return replace(strata, row_rate=_rates_by_row(entries, table, rows))
        return strata if self.rule is None else self._with_rule(strata)

    def _with_rule(self, strata: Strata) -> Strata:
        has_sizes = isinstance(self.rule, PopulationCounts) and self.rule.sizes is not None
        if not (has_sizes or isinstance(self.rule, MatchedSample)):
            raise DesignError(f"rule must be a MatchedSample, or a PopulationCounts with sizes; got {self.rule!r}.")
        planned = self.rule._resolve(strata.rows)
        return replace(strata, held_out_rate=planned.held_out_rate, unreachable=planned.unreachable)

    def _describe(self) -> str:
        return "known sampling rates"


class RandomSample(Design):
    """Rows that were drawn without regard to the outcome, or a whole population.

    Nothing needs correcting, so an estimator gives the ordinary fit. Unlike ``design=None``, it draws no warning.

    See Also
    --------
    ChoiceBasedSampler : Fits population data faster, from a sample of its controls.
    UnknownShares : For a sample that was drawn on the outcome, at unknown rates.

    Examples
    --------
    >>> from skcbs import RandomSample, WESMLClassifier
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> ill = [1] * 50 + [0] * 50
    >>> WESMLClassifier(RandomSample()).fit(exposed, ill).predict_proba([[0], [1]])[:, 1].round(2)
    array([0.33, 0.75])
    """

    def _resolve(self, rows: Rows) -> Strata:
        return Strata.by_class_alone(rows)

    def _describe(self) -> str:
        return "random sample"


def _rates_by_row(entries: Entries, table: Table, rows: Rows) -> np.ndarray:
    """Each row's rate in each class, (n_classes, n_rows), where some entries name a column."""
    cell = rows.cell_numbers()

    def by_row(grid: np.ndarray) -> np.ndarray:
        return grid[:, table.group].T[:, cell]

    row_rate = by_row(table.values)
    for name in rows.rate_columns:
        marks = [int(value == name) for value in entries.values]
        names_it = align_table(entries._replace(values=marks), rows, "rates").values == 1
        row_rate = np.where(by_row(names_it), _rate_column(rows, name), row_rate)
    return row_rate


def _check_rates(table: Table, rows: Rows, may_be_zero: bool) -> None:
    is_zero = table.values == 0
    bad = (table.values > 1) | (is_zero & (table.present > 0) if may_be_zero else is_zero)
    if bad.any():
        raise DesignError(
            f"rates must be probabilities in (0, 1], but {table.keys(bad)} has {table.values[bad][0]:g}. "
            f"Divide percentages by 100. {_AS_RATES}"
        )
    if table.absent and rows.may_be_recoded:
        unseen = dict.fromkeys(key[-1] for key in table.absent)
        raise DesignError(
            f"rates has the label {listing(unseen)}, which no row has, so y's labels may not be the table's. If they "
            f"are, take that label out of the table. {RECODING}"
        )


def _rate_column(rows: Rows, name: Any) -> np.ndarray:
    column = as_numbers(rows.rate_columns[name])
    if column is None:
        raise DesignError(f"The rate column {name!r} must hold numbers, with none missing.")
    rates = column.astype(float)
    bad = np.count_nonzero(~((rates > 0) & (rates <= 1)))
    if bad:
        raise DesignError(
            f"The rate column {name!r} has {bad} values that are missing or outside (0, 1]. It holds probabilities. "
            + _AS_RATES
        )
    return rates
