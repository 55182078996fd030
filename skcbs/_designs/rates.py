"""Samples in which each unit was kept independently, with a known probability."""

from dataclasses import replace
from typing import Any

import numpy as np

from skcbs._designs.base import ClassMix, Design, refuse_population_data
from skcbs._designs.entries import Entries, read_table
from skcbs._designs.rows import Rows
from skcbs._designs.strata import Strata
from skcbs._designs.tables import RECODING, Table, align_table, are_codes
from skcbs._inputs.labels import count_codes, plain_list
from skcbs._inputs.messages import listing, warn
from skcbs._inputs.numbers import as_numbers, is_number
from skcbs.exceptions import DesignError, DesignWarning

_LOPSIDED = 50  # controls per case
_LEAST_THINNING = 1.5  # of the controls' mean weight over the cases'; nobody draws on the outcome for less
_AS_RATES = (
    "A weight w is a rate of 1 / w. For weights that were scaled, as to a mean of 1, use w.min() / w: a common factor "
    "changes no estimate."
)


class SamplingRates(Design):
    """A sample in which each unit was kept independently, with a known probability.

    Parameters
    ----------
    rates : table or str
        ``{label: rate}`` or ``{(cell, ..., label): rate}``, with rates in (0, 1]. A value may be the name of a column
        of X that holds a rate for every row, whatever its class. A bare column name gives each row's own
        probability, which is enough for weighting only.
    cells : str or list of str, optional
        The columns of X that, with the outcome, define the strata.

    Examples
    --------
    >>> from skcbs import SamplingRates
    >>> one_control_in_100 = SamplingRates({0: 0.01, 1: 1.0})
    >>> controls_by_row = SamplingRates({0: "rate", 1: 1.0})
    """

    def __init__(self, rates: Any, *, cells: Any = None) -> None:
        self.rates = rates
        self.cells = cells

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
        if isinstance(self.rates, str):
            own = rows.outcome == np.arange(len(rows.classes))[:, None]
            return replace(uniform_strata(rows), row_rate=np.where(own, _rate_column(rows, self.rates), np.nan))
        entries = self._entries()
        numbers = [1.0 if isinstance(value, str) else value for value in entries.values]
        table = align_table(entries._replace(values=numbers), rows, "rates")
        _check_rates(table, rows)
        strata = Strata(rows, "rates", table.group, table.stratum, table.present, table.values, table.present)
        if not rows.rate_columns:
            return strata
        cell = np.zeros(len(rows.outcome), dtype=int) if rows.cells is None else rows.cells.codes
        row_rate = table.values[:, table.group].T[:, cell]
        for name in rows.rate_columns:
            marks = [int(value == name) for value in entries.values]
            uses = align_table(entries._replace(values=marks), rows, "rates").values == 1
            row_rate = np.where(uses[:, table.group].T[:, cell], _rate_column(rows, name), row_rate)
        return replace(strata, row_rate=row_rate)

    def _doubt(self, strata: Strata) -> str | None:
        """Notice a log that kept every case, but wrote the controls' rate on every row."""
        if not isinstance(self.rates, str) or np.nanmax(strata.row_rate) == 1:  # type: ignore[arg-type]
            return None
        mean_weight = strata.class_totals / strata.class_counts
        if mean_weight.max() > _LEAST_THINNING * strata.rarest_weight:
            return None
        labels = plain_list(strata.rows.classes)
        case = labels[int(np.argmin(strata.class_totals))]
        by_label = {label: 1.0 if label == case else self.rates for label in labels}
        return (
            f"The rate column {self.rates!r} keeps the rarest label, {case!r}, no more often than the others, so the "
            f"mix of classes is not corrected. If every case was kept, use SamplingRates({by_label}). If the rates "
            "are right, divide them by the largest, which changes no estimate and ends this warning."
        )

    def _scoring_weights(self, rows: Rows, fitted: ClassMix | None = None) -> np.ndarray:
        strata = self._resolve(rows)
        weights, mean_weight = strata.weights(), strata.class_totals / strata.class_counts
        if fitted is None:
            _doubt_sample(strata.class_counts, mean_weight)
            return weights
        if not (strata.by_class and strata.drawn.shape[1] == len(rows.classes)):
            refuse_population_data(strata.class_counts, fitted.sample, fitted.population)
            return weights
        factor = fitted.population / strata.class_totals
        return weights * (factor / factor[mean_weight.argmin()]).take(rows.outcome)

    def _describe(self) -> str:
        return "known sampling rates"


class RandomSample(Design):
    """Rows that were drawn without regard to the outcome, or a whole population. Nothing needs correcting.

    Examples
    --------
    >>> from skcbs import RandomSample, WESMLClassifier
    >>> WESMLClassifier(design=RandomSample())
    WESMLClassifier(design=RandomSample())
    """

    def _resolve(self, rows: Rows) -> Strata:
        return uniform_strata(rows)

    def _describe(self) -> str:
        return "random sample"


def uniform_strata(rows: Rows) -> Strata:
    """One stratum a class, each with a rate of 1."""
    size = len(rows.classes)
    drawn = count_codes(rows.outcome, size, rows.frequency)[None]
    return Strata(replace(rows, cells=None), "rates", np.arange(size), rows.outcome, drawn, np.ones((1, size)), drawn)


def _doubt_sample(counts: np.ndarray, mean_weight: np.ndarray) -> None:
    """Rates alone cannot tell a sample from population data, but a sample is seldom left this lopsided."""
    favoured, thinned = mean_weight.argmin(), mean_weight.argmax()
    if mean_weight[thinned] > 2 * mean_weight[favoured] and counts[thinned] > _LOPSIDED * counts[favoured]:
        warn(
            f"These rows hold {counts[thinned] / counts[favoured]:,.0f} controls a case, yet are weighted as a sample "
            "that SamplingRates thinned. If they are population data the result is wrong: use RandomSample(). "
            "PopulationShares and PopulationCounts are right for both.",
            DesignWarning,
        )


def _check_rates(table: Table, rows: Rows) -> None:
    bad = (table.values <= 0) | (table.values > 1)
    if bad.any():
        raise DesignError(
            f"rates must be probabilities in (0, 1], but {table.keys(bad)} has {table.values[bad][0]:g}. "
            f"Divide percentages by 100. {_AS_RATES}"
        )
    if table.absent and are_codes(plain_list(rows.classes)) and rows.names[-1] is None:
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
