"""Estimates of the metrics with their intervals, from the rows' first-order errors and the design's variance."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from skcbs._designs.clusters import Clusters
from skcbs._designs.variance import SamplingVariance
from skcbs._likelihoods.scores import Scores
from skcbs._results.estimates import normal_quantile
from skcbs.metrics._ranking import Linearized, Ranking
from skcbs.metrics._tail import Tail

_ROUNDING = 1e-10  # a relative error, or a gap to 0 or 1, that is only that of sums of floats


class Interval(NamedTuple):
    """A metric with its uncertainty."""

    estimate: float
    std_error: float
    conf_low: float
    conf_high: float


@dataclass(frozen=True)
class Evaluation:
    """Scored rows, with what is random about them.

    Attributes
    ----------
    ranking : Ranking
    tail : Tail or None
    variance : SamplingVariance
    clusters : Clusters or None
    level : float
    rng : Generator
    """

    ranking: Ranking
    tail: Tail | None
    variance: SamplingVariance
    clusters: Clusters | None
    level: float
    rng: np.random.Generator

    def mean(self, values: np.ndarray, as_control: np.ndarray, per_case: bool = False) -> Interval:
        """The population's total of the rows' values, per unit or per case.

        `as_control` is the value of a control at each rank. A few controls at high risk can hold much of the total, and
        a sample that missed them shows no sign of it. So their part of the error is drawn from the tail's curve, and
        only the rest is taken to be normal.
        """
        ranking, tail = self.ranking, self.tail
        weights = ranking.weights
        counted = ranking.is_case if per_case else np.ones(len(weights))
        divisor = weights @ counted
        estimate = weights @ values / divisor
        if estimate == 0:
            return Interval(0.0, 0.0, 0.0, 0.0)

        drawn = np.zeros(1)
        if tail is not None:
            # Split off what the tail's controls have over the other controls.
            others = np.where(np.arange(len(as_control)) < tail.n_ranks, 0, ranking.controls)
            usual = others @ as_control / others.sum() if others.any() else as_control[-1]
            in_tail = ~ranking.is_case & (ranking.rank < tail.n_ranks)
            values = values - in_tail * (as_control[ranking.rank] - usual)
            drawn = tail.draw_totals(as_control[: tail.n_ranks] - usual, self.rng) / divisor

        redrawn = weights @ values / divisor + drawn
        centre = redrawn.mean()
        error = self._std_error(weights * (values - centre * counted) / divisor, centre)
        log_errors = np.log(np.maximum(redrawn / centre, _ROUNDING))
        factor = np.exp(self._reach(log_errors, error / centre))
        return Interval(estimate, np.hypot(error, drawn.std()), estimate / factor, estimate * factor)

    def roc_auc(self) -> Interval:
        is_case = self.ranking.is_case
        return self._fraction(self.ranking.roc_auc(), n_rows=min(is_case.sum(), (~is_case).sum()))

    def average_precision(self) -> Interval:
        metric = self._through_curve(self._smoothed.average_precision())
        return self._fraction(metric, n_rows=self.ranking.is_case.sum())

    def at_top(self, top: float) -> tuple[Interval, Interval, Interval]:
        """The precision, recall and lift in the top share.

        All three count the same cases. Those cannot outnumber all the cases, nor the top, so whichever is fewer gives
        the fraction that can reach 1. Its interval has the right lean, which the others take from it.
        """
        ranking = self._smoothed
        precision = self._through_curve(ranking.precision(top))
        prevalence = ranking.prevalence()
        lift = precision.over(prevalence)
        recall = Linearized(top * lift.value, top * lift.by_cases, top * lift.by_controls)
        if prevalence.value < top:
            fraction = self._fraction(recall, n_rows=ranking.is_case.sum())
        else:
            fraction = self._fraction(precision, n_rows=ranking.in_top(top)[ranking.rank].sum())
        most_found = min(prevalence.value, top)
        return (
            self._multiple(precision, fraction, most_found / top, ceiling=1),
            self._multiple(recall, fraction, most_found / prevalence.value, ceiling=1),
            self._multiple(lift, fraction, most_found / prevalence.value / top, ceiling=1 / top),
        )

    @property
    def _smoothed(self) -> Ranking:
        return self.ranking if self.tail is None else self.tail.smooth(self.ranking)

    def _through_curve(self, metric: Linearized) -> Linearized:
        return metric if self.tail is None else self.tail.through_curve(metric)

    @property
    def _df(self) -> float:
        return np.inf if self.clusters is None else min(self.clusters.counts) - 1

    def _std_error(self, row_scores: np.ndarray, value: float) -> float:
        variance = self.variance.meat(Scores.from_rows(row_scores[:, None]), self.clusters).matrix.item()
        # Fixed sizes take out a sum that can equal the sum of squares but for rounding.
        is_rounding = variance < _ROUNDING * (row_scores @ row_scores) + (_ROUNDING * value) ** 2
        return 0.0 if is_rounding else float(np.sqrt(variance))

    def _reach(self, draws: np.ndarray, error: float) -> float:
        """The distance from zero within which one of the draws, plus a normal error, falls with chance `level`."""
        if error == 0:
            return float(np.quantile(np.abs(draws), self.level))

        def shortfall(reach: float) -> float:
            under_upper = special.stdtr(self._df, (reach - draws) / error)
            under_lower = special.stdtr(self._df, (-reach - draws) / error)
            return self.level - np.mean(under_upper - under_lower)

        ample = np.abs(draws).max() + 2 * normal_quantile(self.level, self._df) * error
        return optimize.brentq(shortfall, 0, ample, rtol=1e-6)

    def _fraction(self, metric: Linearized, n_rows: float) -> Interval:
        """Wilson's (1927) interval, for the number of trials that would give this error (Kish 1965).

        At 0 or 1 the rows show no error, and `n_rows` is taken for that number.
        """
        value = float(np.clip(metric.value, 0, 1))
        error = self._std_error(self.ranking.row_scores(metric), value)
        spread = value * (1 - value)
        per_trial = error**2 / spread if spread > _ROUNDING else 1 / n_rows
        pull = normal_quantile(self.level, self._df) ** 2 * per_trial
        centre = (value + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
        return Interval(value, error, np.clip(centre - reach, 0, value), np.clip(centre + reach, value, 1))

    def _multiple(self, metric: Linearized, fraction: Interval, factor: float, ceiling: float) -> Interval:
        """The interval of a fraction times a factor that may be noisy too.

        Each limit implies a variance, to which the factor's part is added (Zou and Donner 2008).
        """
        value = factor * fraction.estimate
        error = self._std_error(self.ranking.row_scores(metric), value)
        added = normal_quantile(self.level, self._df) ** 2 * (error**2 - (factor * fraction.std_error) ** 2)
        distances = factor * (np.array([fraction.conf_low, fraction.conf_high]) - fraction.estimate)
        below, above = np.sqrt(np.maximum(distances**2 + added, 0))
        return Interval(value, error, max(value - below, 0), min(value + above, ceiling))
