"""The controls at the highest risks, of which a sample holds only a few.

Each of those few stands for many, and the cases above the first of them seem to have no controls among them at all.
But the sample has many cases there. A logistic curve through the highest ranks tells how many controls go with each,
and so spreads the controls' weight over all of those ranks, as in a density ratio model (Qin and Zhang 1997).
"""

import os
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from skcbs._numerics.linalg import divide
from skcbs.metrics._ranking import Linearized, Ranking, midpoints

CFG = dict(K=30, X="rank", SD=3.0)
_LEAST_THINNING = 2.0
_N_DRAWS = 4000
_N_BINS = 100
_MOST_STEPS = 100


@dataclass(frozen=True)
class Tail:
    """A curve through the first ranks.

    Attributes
    ----------
    case_weight, control_weight : float
        The weight of a typical row there. Over it, weights count rows.
    n_rows : ndarray of shape (n_ranks,)
        The rows at each rank, so counted.
    features : ndarray of shape (n_ranks, 2)
    chance : ndarray of shape (n_ranks,)
        That a row at each rank is a control.
    """

    case_weight: float
    control_weight: float
    n_rows: np.ndarray
    features: np.ndarray
    chance: np.ndarray

    @classmethod
    def of(cls, ranking: Ranking) -> Self | None:
        """The curve; None where the controls at the top were not thinned, and so need none."""
        n_controls = np.cumsum(np.bincount(ranking.rank, ~ranking.is_case))
        n_ranks = int(np.searchsorted(n_controls, min(CFG["K"], n_controls[-1] / 4))) + 1
        in_tail = ranking.rank < n_ranks
        if n_ranks == 1 or not ranking.is_case[in_tail].any():
            return None
        case_weight = _typical(ranking.weights[in_tail & ranking.is_case])
        control_weight = _typical(ranking.weights[in_tail & ~ranking.is_case])
        if control_weight < _LEAST_THINNING * case_weight:
            return None
        controls = ranking.controls[:n_ranks] / control_weight
        n_rows = ranking.cases[:n_ranks] / case_weight + controls
        if CFG["X"] == "rank":
            half_case = case_weight / ranking.cases.sum() / 2
            position = special.ndtri(np.clip(midpoints(ranking.cases)[:n_ranks], half_case, 1 - half_case))
        else:
            position = -special.logit(np.clip(ranking.risk[:n_ranks], 1e-9, 1 - 1e-4))
        features = np.column_stack([np.ones(n_ranks), position - np.average(position, weights=n_rows)])
        return cls(case_weight, control_weight, n_rows, features, _fit_curve(features, controls, n_rows))

    @property
    def n_ranks(self) -> int:
        return len(self.n_rows)

    @property
    def controls(self) -> np.ndarray:
        """The share of the population that the curve takes to be controls at each rank."""
        return self.control_weight * self.n_rows * self.chance

    def smooth(self, ranking: Ranking) -> Ranking:
        """The ranking with the curve's controls in place of the sample's. Their total is the same."""
        return replace(ranking, controls=np.append(self.controls, ranking.controls[self.n_ranks :]))

    def through_curve(self, metric: Linearized) -> Linearized:
        """A metric of the smoothed ranking, with its derivatives in the weights from before the smoothing.

        Let g be the derivative in the smoothed controls, p the `chance`, and z = 1 for a control. One more row adds
        g p directly. By moving the curve it adds ĝ (z − p), where ĝ is the regression of g on the curve's features.
        """
        tail = slice(self.n_ranks)
        slope = metric.by_controls[tail]
        spread = self.n_rows * self.chance * (1 - self.chance)
        fitted = self.features @ np.linalg.solve(_information(self.features, spread), (spread * slope) @ self.features)
        by_any_row = self.chance * (slope - fitted)
        by_cases, by_controls = metric.by_cases.copy(), metric.by_controls.copy()
        by_cases[tail] += by_any_row * self.control_weight / self.case_weight
        by_controls[tail] = by_any_row + fitted
        return Linearized(metric.value, by_cases, by_controls)

    def draw_totals(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The weighted total of a value for each rank, over the tail's controls, in each of many new samples."""
        starts = np.unique(np.geomspace(1, self.n_ranks, _N_BINS).astype(int)) - 1
        controls = np.add.reduceat(self.controls, starts)
        means = divide(np.add.reduceat(self.controls * values, starts), controls)
        n_drawn = rng.poisson(controls / self.control_weight, size=(_N_DRAWS, len(starts)))
        return self.control_weight * (n_drawn @ means)


def _typical(weights: np.ndarray) -> float:
    """Σ w² / Σ w, so that the total weight over it is the effective number of rows (Kish 1965)."""
    return float(weights @ weights / weights.sum())


def _information(features: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return (features.T * spread) @ features + np.diag([0, CFG["SD"] ** -2])


def _fit_curve(features: np.ndarray, controls: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    """The chances from a logistic regression, by Newton's method."""
    params = np.array([special.logit(controls.sum() / n_rows.sum()), 0.0])
    for _ in range(_MOST_STEPS):
        chance = special.expit(features @ params)
        gradient = (controls - n_rows * chance) @ features - [0, params[1] * CFG["SD"] ** -2]
        step = np.linalg.solve(_information(features, n_rows * chance * (1 - chance)), gradient)
        length = np.abs(step).max()
        if length < 1e-10:
            break
        params += step / max(length, 1)
    return chance
