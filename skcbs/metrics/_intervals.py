"""Estimates of the metrics with their intervals, from the rows' first-order errors and the design's variance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from skcbs._designs.clusters import Clusters
from skcbs._designs.variance import SamplingVariance, Stratified
from skcbs._likelihoods.scores import Scores
from skcbs._numerics.caching import cached_property
from skcbs._numerics.linalg import divide
from skcbs._results.estimates import normal_quantile
from skcbs.metrics._ranking import Linearized, Ranking
from skcbs.metrics._tail import Tail

_ROUNDING = 1e-10  # a relative error, or a gap to 0 or 1, that is only that of sums of floats

RankMetric = Callable[[Ranking], Linearized]


class Interval(NamedTuple):
    """A metric with its uncertainty."""

    estimate: float
    std_error: float
    conf_low: float
    conf_high: float

    def capped(self, most: float) -> "Interval":
        """For a metric that cannot exceed `most`."""
        estimate, conf_low, conf_high = np.minimum([self.estimate, self.conf_low, self.conf_high], most)
        return Interval(estimate, self.std_error, conf_low, conf_high)


@dataclass(frozen=True)
class ScoredRows:
    """Scored rows, with what is random about them.

    Attributes
    ----------
    ranking : Ranking
        The rows by descending risk.
    tail : Tail or None
        The curve through the highest ranks, if their controls were thinned.
    variance : SamplingVariance
        What was random about the draw.
    clusters : Clusters or None
        The groups within which rows may be correlated.
    level : float
        The confidence level.
    """

    ranking: Ranking
    tail: Tail | None
    variance: SamplingVariance
    clusters: Clusters | None
    level: float

    def mean(self, values: np.ndarray, as_control: np.ndarray, per_case: bool = False) -> Interval:
        """The population's total of the rows' values, per unit or per case.

        `as_control` is the value of a control at each rank. A few controls at high risk can hold much of the total.
        Those in the sample skew the estimate, and the limits allow for that. Those that it missed can only add to the
        total, so the tail's curve may raise the upper limit, and has no say in the lower one.
        """
        ranking = self.ranking
        counted = ranking.is_case if per_case else np.ones(len(values))
        weights = ranking.weights / (ranking.weights @ counted)
        estimate = weights @ values
        row_scores = weights * (values - estimate * counted)
        error = self._std_error(row_scores, estimate)
        found = _poisson(estimate, error, self._skewness(row_scores, error), self._n_errors)
        if self.tail is None:
            return found
        by_curve = self._upper_limit_by_curve(estimate, row_scores, by_controls=as_control * weights.sum())
        return found._replace(conf_high=max(found.conf_high, by_curve))

    def roc_auc(self) -> Interval:
        metric, is_case = self.ranking.roc_auc(), self.ranking.is_case
        error = self._std_error(self.ranking.row_scores(metric), metric.value)
        return _wilson(metric.value, error, min(is_case.sum(), (~is_case).sum()), self._n_errors)

    def average_precision(self) -> Interval:
        """It is not linear in the tail's slope, whose noise so leaves a bias of f″ σ² / 2. That is divided out."""
        _, row_scores = self._at_fitted_slope(Ranking.average_precision)
        found = self._fraction(Ranking.average_precision, self.ranking.is_case.sum(), self._n_errors_of(row_scores))
        if self.tail is None:
            return found
        one_error_off = [self.tail.smoothed(slope) for slope in self.tail.slope_limits(1)]
        expected = np.mean([ranking.average_precision().value for ranking in one_error_off])
        factor = found.estimate / expected
        corrected = min(factor * found.estimate, found.conf_high)
        # The upper limit rests on the slope's own, which the bias does not touch.
        return found._replace(estimate=corrected, conf_low=min(factor, 1) * found.conf_low)

    def at_top(self, top: float) -> tuple[Interval, Interval, Interval]:
        """The precision, recall and lift in the top share.

        All three count the same cases. Those cannot outnumber all the cases, nor the top, so whichever is fewer gives
        the fraction that can reach 1. Its interval has the right lean, which the other takes from it.
        """
        prevalence = self.ranking.cases.sum()
        precision_of, recall_of = partial(Ranking.precision, top=top), partial(Ranking.recall, top=top)
        if prevalence < top:
            recall = self._fraction(recall_of, self.ranking.is_case.sum(), self._n_errors)
            precision = self._multiple(precision_of, recall, prevalence / top)
        else:
            n_in_top = self.ranking.in_top(top)[self.ranking.rank].sum()
            precision = self._fraction(precision_of, n_in_top, self._n_errors)
            recall = self._multiple(recall_of, precision, top / prevalence)
        return precision, recall, Interval(*np.divide(recall, top))

    # Totals of the smoothed ranking

    def _upper_limit_by_curve(self, estimate: float, row_scores: np.ndarray, by_controls: np.ndarray) -> float:
        """A total's upper limit, with the curve's controls in place of the sample's.

        The tail's controls make one part of the total. The curve's errors multiply that part, so they combine on its
        log scale. The rest of the total is normal.
        """
        assert self.tail is not None
        by_tail = np.where(np.arange(len(by_controls)) < self.tail.n_ranks, by_controls, 0)

        def part_of(ranking: Ranking) -> Linearized:
            return Linearized(ranking.controls @ by_tail, np.zeros_like(by_tail), by_tail)

        part, part_scores = self._at_fitted_slope(part_of)
        if part <= _ROUNDING * estimate:  # zero has no logarithm
            return estimate
        at_limits = self._at_slope_limits(part_of)
        by_rows = self._n_errors * self._std_error(part_scores, part) / part
        by_slope = np.log(max(at_limits) / part)
        in_logs = _combined(by_rows, by_slope, self._slope_correlation(part_scores, at_limits))
        part_distance = part * np.expm1(in_logs)

        sampled = part_of(self.ranking)
        rest = estimate - sampled.value
        rest_scores = row_scores - self.ranking.row_scores(sampled)
        rest_distance = self._n_errors * self._std_error(rest_scores, estimate)
        distance = _combined(part_distance, rest_distance, self._correlation(part_scores, rest_scores))
        return float(part + rest + distance)

    # Fractions of the smoothed ranking

    def _fraction(self, metric_of: RankMetric, n_rows: float, n_errors: float) -> Interval:
        """The interval at the tail's fitted slope, widened by the metric's values at the slope's own limits.

        On each side the two distances are combined in log odds.
        """
        value, row_scores = self._at_fitted_slope(metric_of)
        found = _wilson(value, self._std_error(row_scores, value), n_rows, n_errors)
        if self.tail is None:
            return found
        at_limits = self._at_slope_limits(metric_of)
        centre = _log_odds(found.estimate)
        by_rows = _log_odds([found.conf_low, found.conf_high]) - centre
        by_slope = _log_odds(sorted(at_limits)) - centre
        below, above = _combined(by_rows, by_slope, self._slope_correlation(row_scores, at_limits))
        low = min(special.expit(centre - below), found.conf_low)
        high = max(special.expit(centre + above), found.conf_high)
        return Interval(found.estimate, self._whole_error(metric_of), low, high)

    def _multiple(self, metric_of: RankMetric, fraction: Interval, factor: float) -> Interval:
        """A fraction that is another times a factor, which may be noisy too.

        Each of the other's limits implies a variance, to which the factor's part is added.
        """
        value, error = factor * fraction.estimate, self._whole_error(metric_of)
        added = self._n_errors**2 * (error**2 - (factor * fraction.std_error) ** 2)
        distances = factor * np.array([fraction.conf_low, fraction.conf_high]) - value
        below, above = np.sqrt(np.maximum(distances**2 + added, 0))
        return Interval(value, error, max(value - below, 0), min(value + above, 1))

    # The tail's slope

    def _at_fitted_slope(self, metric_of: RankMetric) -> tuple[float, np.ndarray]:
        """A metric, and the rows' parts in the error that it would have if the tail's slope were known."""
        if self.tail is None:
            metric = metric_of(self.ranking)
        else:
            metric = self.tail.before_smoothing(metric_of(self.tail.fitted))
        return metric.value, self.ranking.row_scores(metric)

    def _at_slope_limits(self, metric_of: RankMetric) -> list[float]:
        """A metric at the lower and at the upper limit of the tail's slope."""
        return [metric_of(ranking).value for ranking in self._extreme_rankings]

    def _whole_error(self, metric_of: RankMetric) -> float:
        value, row_scores = self._at_fitted_slope(metric_of)
        error = self._std_error(row_scores, value)
        if self.tail is None:
            return error
        at_limits = self._at_slope_limits(metric_of)
        by_slope = np.ptp(at_limits) / (2 * self._n_tail_errors)
        return float(_combined(error, by_slope, self._slope_correlation(row_scores, at_limits)))

    def _slope_correlation(self, row_scores: np.ndarray, at_limits: list[float]) -> float:
        """Between a metric's error at the fitted slope and the error that the slope adds.

        The same rows make both: one more case at the top raises recall by itself, and again by steepening the curve.
        That counts most where the risks tie, as a tree's do, since a few ranks then settle the slope.
        """
        assert self.tail is not None
        return self._correlation(row_scores, np.sign(at_limits[1] - at_limits[0]) * self.tail.slope_scores())

    @cached_property
    def _extreme_rankings(self) -> list[Ranking]:
        """The smoothed rankings at the slope's limits, which clusters widen by their design effect."""
        assert self.tail is not None
        n_errors = self._n_tail_errors
        if self.clusters is not None:
            scores = self.tail.slope_scores()
            n_errors *= max(self._std_error(scores, 0) / np.sqrt(scores @ scores), 1)
        return [self.tail.smoothed(slope) for slope in self.tail.slope_limits(n_errors)]

    # Errors and limits

    @property
    def _n_errors(self) -> float:
        """How far an interval reaches. Clustered errors rest on one number per cluster, so theirs is Student's."""
        df = np.inf if self.clusters is None else min(self.clusters.counts) - 1
        return normal_quantile(self.level, df)

    @property
    def _n_tail_errors(self) -> float:
        """`_n_errors` for what rests on the tail's few controls."""
        assert self.tail is not None
        return max(normal_quantile(self.level, self.tail.df), self._n_errors)

    def _n_errors_of(self, row_scores: np.ndarray) -> float:
        """`_n_errors` for an error of which the tail makes a part, by Satterthwaite's (1946) degrees of freedom."""
        if self.tail is None or not row_scores.any():
            return self._n_errors
        of_tail = row_scores[self.ranking.rank < self.tail.n_ranks]
        share = max(of_tail @ of_tail / (row_scores @ row_scores), _ROUNDING)
        return max(normal_quantile(self.level, self.tail.df / share**2), self._n_errors)

    def _std_error(self, row_scores: np.ndarray, value: float) -> float:
        variance = self.variance.meat(Scores.from_rows(row_scores[:, None]), self.clusters).matrix.item()
        # Fixed sizes take out a sum that can equal the sum of squares but for rounding.
        is_rounding = variance < _ROUNDING * (row_scores @ row_scores) + (_ROUNDING * value) ** 2
        return 0.0 if is_rounding else float(np.sqrt(variance))

    def _correlation(self, first: np.ndarray, second: np.ndarray) -> float:
        """Between the sums of two sets of row scores."""
        errors = self._std_error(first, 0) * self._std_error(second, 0)
        if not errors:
            return 0.0
        both = Scores.from_rows(np.column_stack([first, second]))
        return float(np.clip(self.variance.meat(both, self.clusters).matrix[0, 1] / errors, -1, 1))

    def _skewness(self, row_scores: np.ndarray, error: float) -> float:
        """Of the scores' sum. Where a stratum's size is fixed, only the departures from its mean are random."""
        if isinstance(self.variance, Stratified):
            stratum = self.variance.stratum
            row_scores = row_scores - divide(np.bincount(stratum, row_scores), np.bincount(stratum))[stratum]
        return float(np.sum((row_scores / error) ** 3)) if error else 0.0


def _combined(first: np.ndarray | float, second: np.ndarray | float, correlation: float) -> np.ndarray:
    """The distance to a limit of a sum, from those of its two parts (Zou and Donner 2008)."""
    first, second = np.abs(first), np.abs(second)
    return np.sqrt((first - second) ** 2 + 2 * (1 + correlation) * first * second)


def _poisson(value: float, error: float, skewness: float, n_errors: float) -> Interval:
    """The exact limits of a Poisson count, moved and scaled to this value and error (Dobson and others 1991).

    The count n is the one whose skewness, 1 / √n, is the estimate's. So it is 1 where one row makes the whole error.
    It is at most (value / error)², as in Fay and Feuer's (1997) lower limit, which keeps that limit above zero.
    """
    if not (value and error):
        return Interval(value, error, value, value)
    count = max(min(skewness, 1), error / value) ** -2
    beyond = special.ndtr(-n_errors)
    limits = np.array([special.gammaincinv(count, beyond), special.gammainccinv(count + 1, beyond)])
    low, high = value + error * (limits - count) / np.sqrt(count)
    return Interval(value, error, max(low, 0), high)


def _wilson(value: float, error: float, n_rows: float, n_errors: float) -> Interval:
    """Wilson's (1927) interval, for the number of trials that would give this error.

    At 0 or 1 the rows show no error, and `n_rows` is taken for that number.
    """
    value = float(np.clip(value, 0, 1))
    spread = value * (1 - value)
    per_trial = error**2 / spread if spread > _ROUNDING else 1 / n_rows
    pull = n_errors**2 * per_trial
    centre = (value + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    return Interval(value, error, np.clip(centre - reach, 0, value), np.clip(centre + reach, value, 1))


def _log_odds(fractions: float | list[float]) -> np.ndarray:
    return special.logit(np.clip(fractions, _ROUNDING, 1 - _ROUNDING))
