"""The population by descending risk, and the metrics that depend on that order alone, each with its gradient."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from skcbs._numerics.linalg import divide


class Linearized(NamedTuple):
    """A metric, and its derivatives in the weight of the cases and of the controls at each rank."""

    value: float
    by_cases: np.ndarray
    by_controls: np.ndarray


@dataclass(frozen=True)
class Ranking:
    """The population at each distinct risk, from the highest down. Tied rows share a rank.

    Attributes
    ----------
    risk : ndarray of shape (n_ranks,)
        The distinct risks.
    cases, controls : ndarray of shape (n_ranks,)
        Shares of the population, which together sum to 1.
    rank, is_case, weights : ndarray of shape (n_rows,)
        Each row's rank, whether it has the event, and its share of the population.
    """

    risk: np.ndarray
    cases: np.ndarray
    controls: np.ndarray
    rank: np.ndarray
    is_case: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, risk: np.ndarray, is_case: np.ndarray, weights: np.ndarray) -> Self:
        weights = weights / weights.sum()
        negated, rank = np.unique(-risk, return_inverse=True)
        cases = np.bincount(rank, weights * is_case)
        controls = np.bincount(rank, weights * ~is_case)
        return cls(-negated, cases, controls, rank, is_case, weights)

    def row_scores(self, metric: Linearized) -> np.ndarray:
        """Each row's part in a metric's error, to first order (Deville 1999)."""
        return self.weights * np.where(self.is_case, metric.by_cases[self.rank], metric.by_controls[self.rank])

    def roc_auc(self) -> Linearized:
        """The chance that a case outranks a control, a tie counting half (DeLong, DeLong and Clarke-Pearson 1988)."""
        all_cases, all_controls = self.cases.sum(), self.controls.sum()
        cases_above = midpoints(self.cases)
        controls_below = 1 - midpoints(self.controls)
        value = self.cases @ controls_below / all_cases
        return Linearized(value, (controls_below - value) / all_cases, (cases_above - value) / all_controls)

    def average_precision(self) -> Linearized:
        """The mean, over the cases, of the precision among all who rank as high as they do."""
        all_cases = self.cases.sum()
        flagged = np.cumsum(self.cases + self.controls)
        precision = divide(np.cumsum(self.cases), flagged)
        value = self.cases @ precision / all_cases
        # A unit of outcome y moves the precision at its own rank, and at each lower one, by (y − precision) / flagged.
        leverage = divide(self.cases, flagged)
        by_cases = precision - value + _sums_from_each(leverage * (1 - precision))
        by_controls = -_sums_from_each(leverage * precision)
        return Linearized(value, by_cases / all_cases, by_controls / all_cases)

    def in_top(self, top: float) -> np.ndarray:
        """The part of each rank that is in the top share. The rank at the cut is split, as a lottery would split it."""
        population = self.cases + self.controls
        above = np.cumsum(population) - population
        return np.clip(divide(top - above, population), 0, 1)

    def precision(self, top: float) -> Linearized:
        """The event rate in the top share. A unit that joins it displaces one at the cut."""
        in_top = self.in_top(top)
        found = self.cases @ in_top
        at_cut = self._event_rate_at_cut(top)
        # More population of any rank also lowers the cut, and adds to the divisor.
        by_anyone = at_cut * top - found
        by_cases = in_top * (1 - at_cut) + by_anyone
        by_controls = -in_top * at_cut + by_anyone
        return Linearized(found / top, by_cases / top, by_controls / top)

    def recall(self, top: float) -> Linearized:
        """The share of the cases that are in the top: the precision, times the top, over the prevalence."""
        precision, prevalence = self.precision(top), self.cases.sum()
        by_cases = precision.by_cases - precision.value * (1 - prevalence) / prevalence
        by_controls = precision.by_controls + precision.value
        factor = top / prevalence
        return Linearized(factor * precision.value, factor * by_cases, factor * by_controls)

    def _event_rate_at_cut(self, top: float) -> float:
        """The event rate over the range in which the cut may lie: two standard errors of the top's size each way."""
        error = np.sqrt(self.weights**2 @ self.in_top(top)[self.rank])
        reach = min(2 * error, top / 2, 1 - top)
        return float(self.cases @ (self.in_top(top + reach) - self.in_top(top - reach)) / (2 * reach))


def midpoints(mass: np.ndarray) -> np.ndarray:
    """The share of the mass before each position, with half of that at it."""
    return (np.cumsum(mass) - mass / 2) / mass.sum()


def _sums_from_each(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values[::-1])[::-1]
