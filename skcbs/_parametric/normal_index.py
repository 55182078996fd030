"""What jointly normal features add to a binary likelihood, once their mean and covariance are concentrated out.

The population's share Q depends on the features only through the mean m and the spread s of the index. What is left of
their distribution is fitted by the sample's own moments, so the nuisance has two dimensions. They are taken as the log
odds of Q and log s, since a known share then fixes one of them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from skcbs._models.link import Link
from skcbs._numerics.newton import Point

# A class with a share of 1e-15 lies about 8 spreads out. On smooth integrands the trapezoid rule's error falls
# exponentially with the step: these give 1e-12 for cloglog, the roughest link.
_REACH = 16.0
_STEP = 0.5
_STEP_IN_INDEX = 0.35
_MOST_NODES = 10_000
_SIGNS = np.array([-1.0, 1.0])


class LogOdds(NamedTuple):
    """The log odds of Q, with its gradient and Hessian in (m, log s)."""

    value: float
    gradient: np.ndarray
    hessian: np.ndarray


def normal_nodes(spread: float, refine: int = 1) -> np.ndarray:
    """Even steps of a standard normal variable, fine enough for a link of `spread` times it."""
    half = int(np.fmin(_REACH * max(1 / _STEP, spread / _STEP_IN_INDEX), _MOST_NODES)) * refine
    return np.arange(-half, half + 1) * (_REACH / half)


def log_odds_of(link: Link, mean: float, spread: float) -> LogOdds:
    """Integrate each class's probability by itself and in logs, so that the rarer keeps its relative precision."""
    nodes = normal_nodes(spread)
    moves = np.array([np.ones(len(nodes)), spread * nodes])
    log_p, score, information = link.every_class(mean + moves[1:], True)
    assert information is not None
    log_p -= nodes**2 / 2
    top = log_p.max(axis=1)
    weight = np.exp(log_p - top[:, None])
    total = weight.sum(axis=1)
    weight /= total[:, None]
    slopes = (weight * score[:, 0]) @ moves.T
    bend = _SIGNS @ (weight * (score[:, 0] ** 2 - information[:, 0, 0]))
    gradient = _SIGNS @ slopes
    hessian = (moves * bend) @ moves.T - (slopes.T * _SIGNS) @ slopes
    hessian[1, 1] += gradient[1]
    return LogOdds(_SIGNS @ (top + np.log(total)), gradient, hessian)


def mean_with(link: Link, log_odds: float, spread: float, mean: float) -> tuple[float, LogOdds]:
    """The mean of the index that gives Q these log odds, by Newton's method from `mean`. NaN if that fails."""
    for _ in range(100):
        found = log_odds_of(link, mean, spread)
        gap = log_odds - found.value
        mean += gap / found.gradient[0]
        if not abs(gap) > 1e-9:
            return mean, found
    return np.nan, found


@dataclass
class NormalTerm:
    """The log density of the features less the log probability of the sampled classes, plus the evidence on Q.

    Attributes
    ----------
    link : Link
    drawn : ndarray of shape (2,)
        Units of each class in the sample.
    counted : ndarray of shape (2,)
        The units of each class whose count is evidence on Q. Zeros if Q is fixed or unknown.
    log_odds : float
        Where that evidence peaks.
    mean : float
        The last m, from which the next is sought.
    """

    link: Link
    drawn: np.ndarray
    counted: np.ndarray
    log_odds: float
    mean: float

    def evaluate(self, nuisance: np.ndarray, sample_mean: float, sample_variance: float) -> Point:
        """The value; and the gradient and negated Hessian in (log odds, log s, sample mean, sample variance)."""
        log_odds, log_spread = nuisance
        mean, found = mean_with(self.link, log_odds, np.exp(log_spread), self.mean)
        if np.isfinite(mean):
            self.mean = mean
        value, gradient, hessian = _density(sample_mean - mean, log_spread, sample_variance, self.drawn.sum())

        # Change from m to the log odds, of which m is an implicit function.
        change = np.eye(4)
        change[0, :2] = np.array([1.0, -found.gradient[1]]) / found.gradient[0]
        hessian[:2, :2] += found.hessian * (gradient[0] / found.gradient[0])
        gradient, hessian = gradient @ change, change.T @ hessian @ change

        shares = special.expit(_SIGNS * log_odds)
        value -= self.drawn @ special.log_expit(_SIGNS * log_odds)
        gradient[0] -= self.drawn @ (_SIGNS * shares[::-1])
        hessian[0, 0] -= self.drawn.sum() * shares.prod()
        evidence, slope, curvature = self.evidence(log_odds)
        gradient[0] += slope
        hessian[0, 0] += curvature
        return Point(value + evidence, gradient, hessian)

    def evidence(self, log_odds: float) -> tuple[float, float, float]:
        """The counts' binomial log likelihood less its peak, which keeps huge counts from drowning the rest."""
        if not self.counted.any():
            return 0.0, 0.0, 0.0
        size = self.counted.sum()
        growth = np.expm1(_SIGNS * (self.log_odds - log_odds))
        excess = self.counted[::-1] / size * growth
        information = self.counted.prod() / size
        slope = information * growth[1] / (1 + excess[1])
        return -self.counted @ np.log1p(excess), slope, information / np.prod(1 + excess)


def _density(gap: float, log_spread: float, variance: float, size: float) -> tuple[float, np.ndarray, np.ndarray]:
    """The concentrated normal log density of `size` units, in (m, log s, sample mean, sample variance).

    `gap` is the sample mean less m.
    """
    precision = np.exp(-2 * log_spread)
    pull, misfit = precision * gap, precision * (variance + gap**2)
    value = (np.log(precision * variance) - misfit) / 2
    gradient = np.array([pull, misfit - 1, -pull, (1 / variance - precision) / 2])
    hessian = np.array(
        [
            [precision, 2 * pull, -precision, 0.0],
            [2 * pull, 2 * misfit, -2 * pull, -precision],
            [-precision, -2 * pull, precision, 0.0],
            [0.0, -precision, 0.0, 0.5 / variance**2],
        ]
    )
    return size * value, size * gradient, size * hessian
