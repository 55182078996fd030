"""Samples in which each unit was kept independently, with a known probability."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from skcbs._designs.base import ClassMix, Design, refuse_population_data
from skcbs._designs.rows import Rows
from skcbs._designs.strata import Strata
from skcbs._designs.tables import align_table, read_table
from skcbs._inputs.labels import count_codes, plain_list
from skcbs._inputs.messages import warn
from skcbs.exceptions import DesignError, DesignWarning

_LOPSIDED = 50  # controls a case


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

    def _entries(self, names: tuple = ()) -> dict[tuple, Any]:
        if isinstance(self.rates, Real):
            raise DesignError(
                f"rates={self.rates!r} does not say whose rate it is. Give {{label: rate}} for each label."
            )
        return read_table(self.rates, "rates", names)

    def _rate_names(self) -> list[Any]:
        if isinstance(self.rates, str):
            return [self.rates]
        return list(dict.fromkeys(value for value in self._entries().values() if isinstance(value, str)))

    def _resolve(self, rows: Rows) -> Strata:
        if isinstance(self.rates, str):
            own = rows.outcome == np.arange(len(rows.classes))[:, None]
            return replace(uniform_strata(rows), row_rate=np.where(own, _rate_column(rows, self.rates), np.nan))
        entries = self._entries(rows.names)
        table = align_table({key: 1.0 if isinstance(v, str) else v for key, v in entries.items()}, rows, "rates")
        bad = (table.values <= 0) | (table.values > 1)
        if bad.any():
            raise DesignError(
                f"rates must be probabilities in (0, 1], but {table.keys(bad)} has {table.values[bad][0]:g}. "
                "A weight w is a rate of 1/w, and a percentage is divided by 100."
            )
        strata = Strata(rows, "rates", table.group, table.stratum, table.present, table.values, table.present)
        if not rows.rate_columns:
            return strata
        cell = np.zeros(len(rows.outcome), dtype=int) if rows.cells is None else rows.cells.codes
        row_rate = table.values[:, table.group].T[:, cell]
        for name in rows.rate_columns:
            uses = align_table({key: int(value == name) for key, value in entries.items()}, rows, "rates").values == 1
            row_rate = np.where(uses[:, table.group].T[:, cell], _rate_column(rows, name), row_rate)
        return replace(strata, row_rate=row_rate)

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


def _rate_column(rows: Rows, name: Any) -> np.ndarray:
    column = np.asarray(rows.rate_columns[name])
    if not (column.dtype.kind in "fiu" or all(isinstance(value, Real) for value in plain_list(column))):
        raise DesignError(f"The rate column {name!r} must hold numbers, with none missing.")
    rates = column.astype(float)
    bad = np.count_nonzero(~((rates > 0) & (rates <= 1)))
    if bad:
        raise DesignError(
            f"The rate column {name!r} has {bad} values that are missing or outside (0, 1]. It holds probabilities: "
            "a weight w is a rate of 1/w."
        )
    return rates
