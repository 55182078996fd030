"""Designs that know each stratum's total in the population: its share, or its count."""

from typing import Any

import numpy as np

from skcbs._designs.base import ClassMix, Design
from skcbs._designs.entries import read_table
from skcbs._designs.rows import Rows
from skcbs._designs.strata import Strata, stratum_rates
from skcbs._designs.tables import RECODING, Table, align_table, are_codes
from skcbs._inputs.labels import count_codes, plain_list
from skcbs._inputs.messages import check_number, listing
from skcbs._inputs.numbers import is_number
from skcbs._inputs.searches import ending_search
from skcbs.exceptions import DesignError

_MOST_ROUNDING = 0.011  # of the total, for shares copied from a table with two decimals
_HARMLESS_GAP = 0.1  # of the rarest label's share: a gap in the total this small cannot be a slip in that share
_MOST_CASES_PER_CONTROL = 1.75  # between a study that is short of controls (3:2), and 1:2 with its labels swapped
_MOST_UNSCORED = 0.1  # of a class's population, in cells where the scored rows lack that class


class _Totals(Design):
    def _table(self, rows: Rows) -> Table:
        raise NotImplementedError

    def _scoring_weights(self, rows: Rows, fitted: ClassMix | None = None) -> np.ndarray:
        table = self._table(rows)
        population = population_of(table)
        covered = np.where(table.present > 0, population, 0).sum(axis=0) / population.sum(axis=0)
        if covered.min() < 1 - _MOST_UNSCORED:
            raise DesignError(
                f"The scored rows lack the strata {table.keys((population > 0) & (table.present == 0))}, which hold "
                f"{1 - covered.min():.0%} of a class's population. Stratify the folds on cell and class together, "
                "use fewer folds, or describe a matched sample with MatchedSample."
            )
        grid = np.divide(population / covered, table.present, out=np.zeros_like(population), where=table.present > 0)
        weights = grid.ravel().take(table.stratum)
        return weights if rows.frequency is None else weights * rows.frequency


class PopulationShares(_Totals):
    """A sample from a population in which the share of each stratum is known.

    Parameters
    ----------
    shares : float or table
        Fractions that sum to 1, as ``{label: share}``, ``{(cell, ..., label): share}``, or the result of
        ``value_counts``, ``crosstab`` or ``group_by``. A ``frozenset`` of labels is one stratum of several outcomes.
        A lone number is the share of label 1 (or True), where the labels are {0, 1}, {-1, 1} or booleans.
    cells : str or list of str, optional
        The columns of X that, with the outcome, define the strata.
    survey_size : float, optional
        The size of the independent survey that the shares were estimated from. Standard errors then count its
        noise. By default the shares are taken as exact.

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

    def _table(self, rows: Rows) -> Table:
        shares = _share_of_one(float(self.shares), rows) if is_number(self.shares) else self.shares
        table = align_table(read_table(shares, "shares"), rows, "shares")
        _check_total(table)
        return table

    def _resolve(self, rows: Rows) -> Strata:
        table = self._table(rows)
        population = _covered_population(table)
        population /= population.sum()
        rate = np.divide(table.present, population, out=np.zeros_like(population), where=population > 0)
        # Shares fix the rates up to a factor. A stratum with no population is given the highest, as counts give it 1.
        rate = np.where(population > 0, rate / rate.max(), 1.0)
        census = np.full_like(population, np.inf)
        if self.survey_size is not None:
            check_number("survey_size", self.survey_size)
            census = self.survey_size * population
        return Strata(rows, "shares", table.group, table.stratum, table.present, rate, census, population)

    def _scoring_weights(self, rows: Rows, fitted: ClassMix | None = None) -> np.ndarray:
        weights = super()._scoring_weights(rows)
        return weights * ((len(weights) if rows.frequency is None else rows.frequency.sum()) / weights.sum())

    def _doubt(self, strata: Strata) -> str | None:
        if not np.allclose(strata.rate, 1, rtol=1e-9, atol=0):
            return None
        return (
            "shares equals the mix of these very rows, so nothing is corrected. If the rows are a sample drawn on the "
            "outcome, give the shares of the population that it came from. If they are not, use RandomSample()."
        )

    def _describe(self) -> str:
        if self.survey_size is None:
            return "population shares, taken as exact"
        return f"population shares, estimated from a survey of {self.survey_size:,g}"


class PopulationCounts(_Totals):
    """A sample from a cohort or file in which the size of each stratum is known.

    The cohort is itself taken to be a draw from the model, so its counts add to the standard errors. Sample sizes
    are counted from the data, so any fold of the sample can use the same design.

    Parameters
    ----------
    counts : table
        ``{label: count}``, ``{(cell, ..., label): count}``, or the result of ``value_counts``, ``crosstab`` or
        ``group_by().len()``. A ``frozenset`` of labels is one stratum of several outcomes.
    cells : str or list of str, optional
        The columns of X that, with the outcome, define the strata.

    Examples
    --------
    >>> from skcbs import PopulationCounts
    >>> PopulationCounts({0: 3457, 1: 571})
    PopulationCounts(counts={0: 3457, 1: 571})
    """

    def __init__(self, counts: Any, *, cells: Any = None) -> None:
        self.counts = counts
        self.cells = cells

    def _table(self, rows: Rows) -> Table:
        return align_table(read_table(self.counts, "counts"), rows, "counts")

    def _resolve(self, rows: Rows) -> Strata:
        table = self._table(rows)
        population = _covered_population(table)
        short = table.present > population * (1 + 1e-9)
        if short.any():
            raise DesignError(
                f"counts is below the sample's own size for {table.keys(short)}: {population[short][0]:g} against "
                f"{table.present[short][0]:g}. Counts are of the whole population, sampled units included. "
                "If these are fractions, or sums of weights that were scaled, divide them by their total and use "
                "PopulationShares."
            )
        rate = stratum_rates(table.present, population)
        return Strata(rows, "counts", table.group, table.stratum, table.present, rate, population, population)

    def _doubt(self, strata: Strata) -> str | None:
        return doubt_own_counts(strata)

    def _describe(self) -> str:
        return "population counts"


def doubt_own_counts(strata: Strata) -> str | None:
    """Notice counts that were taken from the sample instead of its population."""
    if not np.array_equal(strata.drawn, strata.population):  # type: ignore[arg-type]
        return None
    return (
        "counts equals the counts of these very rows, so nothing is corrected. If the rows are a sample, give the "
        "counts of the population that it came from. If they are the whole population, use RandomSample()."
    )


def population_of(table: Table) -> np.ndarray:
    """A table's totals. Every class that has a population must have rows, and every row a population."""
    population = np.nan_to_num(table.values)
    unseen = {key[-1] for key, total in table.absent.items() if total > 0}
    if unseen:
        share = sum(table.absent.values()) / (population.sum() + sum(table.absent.values()))
        message = (
            f"No row has the label {listing(unseen)}, which holds {share:.3%} of the population. Stratify the folds "
            "so that each has every class, or take that label out of the table (and divide the other shares by their "
            "sum)."
        )
        raise ending_search(DesignError(f"{message} {RECODING}" if are_codes(table.labels) else message))
    empty = (population == 0) & (table.present > 0)
    if empty.any():
        raise DesignError(f"The design gives {table.keys(empty)} a population of 0, but the data have rows there.")
    return population


def _covered_population(table: Table) -> np.ndarray:
    population = population_of(table)
    uncovered = (population > 0) & (table.present == 0)
    if uncovered.any():
        message = (
            f"{population[uncovered].sum() / population.sum():.3%} of the population is in strata that have no sampled "
            f"row: {table.keys(uncovered)}. Merge those cells with others, or sample from them. If controls were "
            "matched to cases, or this is a fold of such a sample, describe it with MatchedSample."
        )
        raise ending_search(DesignError(message))
    return population


def _check_total(table: Table) -> None:
    """Shares must sum to 1, but for rounding. A slip of 0.01 is nothing to a common class and all to a rare one."""
    shares = [*table.values[~np.isnan(table.values)], *table.absent.values()]
    total = sum(shares)
    gap = abs(total - 1)
    rarest = np.nansum(table.values, axis=0).min()
    if gap <= _MOST_ROUNDING and (gap <= _HARMLESS_GAP * rarest or gap < 0.999 * sum(map(_half_unit, shares))):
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
    if labels not in ([0, 1], [-1, 1]):
        raise DesignError(
            f"A lone share is that of label 1 among {{0, 1}}, {{-1, 1}} or booleans, but y holds {listing(labels)}. "
            "Give a mapping from each label to its share."
        )
    # A meta-estimator passes bare codes, in which "case" is 0 and "control" is 1.
    if share < 0.5 and are_codes(labels) and rows.names[-1] is None:
        controls, cases = count_codes(rows.outcome, 2, rows.frequency)
        beyond_chance = cases - controls > 4 * np.sqrt(cases + controls)
        if beyond_chance and cases > _MOST_CASES_PER_CONTROL * controls:
            raise DesignError(
                f"The lone share {share:g} is that of label 1, yet {cases / (cases + controls):.0%} of these rows have "
                f"that label. If label 1 is the rare event, say so with {{0: {1 - share:g}, 1: {share:g}}}. {RECODING}"
            )
    return {labels[0]: 1 - share, labels[1]: share}
