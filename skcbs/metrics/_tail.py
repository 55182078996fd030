"""The controls at the highest risks, of which a sample holds only a few.

Each of those few stands for many, and the cases above the first of them seem to have no controls among them at all.
But the sample has many cases there. A logistic curve through the highest ranks tells how many controls go with each,
and so spreads the controls' weight over all of those ranks, as in a density ratio model (Qin and Zhang 1997).

The curve is a line in the normal quantile of the share of cases above a rank. That is exact where both classes' scores
are normal with one variance, on any scale. Only the order of the risks enters, so the model need not be calibrated.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import optimize, special

from skcbs._numerics.caching import cached_property
from skcbs.metrics._ranking import Linearized, Ranking, midpoints

# The tail ends at this control. Fewer make the curve noisier, and with 20 it misses risks that level off at the top.
_N_CONTROLS = 12
_MOST_OF_CONTROLS = 0.25  # in a small sample, so that the tail is still the top of the ranking
_LEAST_THINNING = 2.0  # of a control's weight over a case's: under it, most of the controls were seen
_STEEPEST = 30.0  # a slope is the gap between the classes in standard deviations, and 7 is an AUC of 1 to six places


@dataclass(frozen=True)
class Tail:
    """The first ranks of a ranking, and a curve through them.

    Attributes
    ----------
    ranking : Ranking
        All the ranks, as sampled.
    case_weight, control_weight : float
        The weight of a typical row in the tail. Divided by these, weights count rows.
    n_rows, n_controls : ndarray of shape (n_ranks,)
        The rows at each rank, so counted, and the controls among them.
    position : ndarray of shape (n_ranks,)
        What the log odds of being a control are linear in.
    """

    ranking: Ranking
    case_weight: float
    control_weight: float
    n_rows: np.ndarray
    n_controls: np.ndarray
    position: np.ndarray

    @classmethod
    def of(cls, ranking: Ranking) -> Self | None:
        """The tail; None if its controls were not thinned, or if it has too few cases or ranks for a curve."""
        controls_so_far = np.cumsum(np.bincount(ranking.rank, ~ranking.is_case))
        wanted = min(_N_CONTROLS, _MOST_OF_CONTROLS * controls_so_far[-1])
        n_ranks = int(np.searchsorted(controls_so_far, wanted)) + 1
        in_tail = ranking.rank < n_ranks
        if not ranking.is_case[in_tail].any():
            return None
        case_weight = _typical(ranking.weights[in_tail & ranking.is_case])
        control_weight = _typical(ranking.weights[in_tail & ~ranking.is_case])
        # Half a case from each end keeps the quantile finite above the first case and below the last.
        margin = case_weight / ranking.cases.sum() / 2
        position = special.ndtri(np.clip(midpoints(ranking.cases)[:n_ranks], margin, 1 - margin))
        if control_weight < _LEAST_THINNING * case_weight or np.ptp(position) == 0:
            return None
        n_controls = ranking.controls[:n_ranks] / control_weight
        n_rows = ranking.cases[:n_ranks] / case_weight + n_controls
        return cls(ranking, case_weight, control_weight, n_rows, n_controls, position)

    @property
    def n_ranks(self) -> int:
        return len(self.position)

    @property
    def df(self) -> float:
        """The degrees of freedom: the controls, less two for the curve."""
        return max(self.n_controls.sum() - 2, 1)

    # The curve

    @cached_property
    def slope(self) -> float:
        """The slope of greatest penalised likelihood."""
        return optimize.minimize_scalar(self._deviance, bounds=(-_STEEPEST, _STEEPEST), method="bounded").x

    @cached_property
    def chance(self) -> np.ndarray:
        """That a row at each rank is a control."""
        return special.expit(self._log_odds(self.slope))

    def slope_limits(self, n_errors: float) -> list[float]:
        """The slope's profile likelihood interval (Heinze and Schemper 2002). So few controls leave it lopsided."""
        at_limit = self._deviance(self.slope) + n_errors**2

        def excess(slope: float) -> float:
            return self._deviance(slope) - at_limit

        ends = (-_STEEPEST, _STEEPEST)
        return [optimize.brentq(excess, self.slope, end, xtol=1e-4) if excess(end) > 0 else end for end in ends]

    def slope_scores(self) -> np.ndarray:
        """Each row's part in the slope's error, up to a factor."""
        _, centred = self._spread_and_centred(self.chance)
        by_cases, by_controls = np.zeros((2, len(self.ranking.risk)))
        by_cases[: self.n_ranks] = -self.chance * centred / self.case_weight
        by_controls[: self.n_ranks] = (1 - self.chance) * centred / self.control_weight
        return self.ranking.row_scores(Linearized(self.slope, by_cases, by_controls))

    def _log_odds(self, slope: float) -> np.ndarray:
        """The line of this slope that gives the tail as many controls as it has."""
        tilt = slope * self.position
        total = self.n_controls.sum()
        flat = special.logit(total / self.n_rows.sum())

        def surplus(intercept: float) -> float:
            return self.n_rows @ special.expit(intercept + tilt) - total

        return tilt + optimize.brentq(surplus, flat - tilt.max() - 1, flat - tilt.min() + 1)

    def _deviance(self, slope: float) -> float:
        """−2 log L − log det I. The penalty is Firth's (1993), and keeps the slope finite if the classes separate."""
        log_odds = self._log_odds(slope)
        log_likelihood = self.n_controls @ log_odds + self.n_rows @ special.log_expit(-log_odds)
        spread, centred = self._spread_and_centred(special.expit(log_odds))
        determinant = max(spread.sum() * (spread @ centred**2), np.finfo(float).tiny)
        return -2 * log_likelihood - np.log(determinant)

    def _spread_and_centred(self, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The binomial variance at each rank, and the positions less their mean under those weights."""
        spread = np.maximum(self.n_rows * chance * (1 - chance), np.finfo(float).tiny)
        return spread, self.position - spread @ self.position / spread.sum()

    # What follows from it

    @cached_property
    def fitted(self) -> Ranking:
        return self.smoothed(self.slope)

    def smoothed(self, slope: float) -> Ranking:
        """The ranking with a curve's controls in place of the sample's. Their total is the same."""
        controls = self.control_weight * self.n_rows * special.expit(self._log_odds(slope))
        return replace(self.ranking, controls=np.append(controls, self.ranking.controls[self.n_ranks :]))

    def before_smoothing(self, metric: Linearized) -> Linearized:
        """A metric of the smoothed ranking, with its derivatives in the sample's own weights, at a fixed slope.

        Let g be the derivative in the smoothed controls, p the `chance`, and z = 1 for a control. One more row adds
        g p directly. By moving the intercept it adds ḡ (z − p), where ḡ is the mean of g under binomial variances.
        """
        tail = slice(self.n_ranks)
        spread, _ = self._spread_and_centred(self.chance)
        mean = np.average(metric.by_controls[tail], weights=spread)
        by_any_row = self.chance * (metric.by_controls[tail] - mean)
        by_cases, by_controls = metric.by_cases.copy(), metric.by_controls.copy()
        by_cases[tail] += by_any_row * self.control_weight / self.case_weight
        by_controls[tail] = by_any_row + mean
        return Linearized(metric.value, by_cases, by_controls)


def _typical(weights: np.ndarray) -> float:
    """Σ w² / Σ w, so that the total weight over it is the effective number of rows (Kish 1965)."""
    return float(weights @ weights / weights.sum())
