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
_REACH = 16.0  # in spreads
_STEP = 0.5  # the longest step, in spreads
_STEP_IN_INDEX = 0.35  # the longest step, in units of the index
_MOST_NODES = 10_000  # on each side of zero
_SIGNS = np.array([-1.0, 1.0])  # of each class's log share in the log odds
_SOLVED = 1e-9  # a gap in log odds that one more step takes to rounding
_MOST_STEPS = 100


class NormalLogOdds(NamedTuple):
    """The log odds of Q, with its gradient and Hessian in (m, log s)."""

    value: float
    gradient: np.ndarray
    hessian: np.ndarray


class Evidence(NamedTuple):
    """The log likelihood of what is known of Q, with its derivative and information in the log odds."""

    value: float
    gradient: float
    information: float


def normal_nodes(spread: float, refine: int = 1) -> np.ndarray:
    """Even steps of a standard normal variable, fine enough for a link of `spread` times it."""
    nodes_per_spread = max(1 / _STEP, spread / _STEP_IN_INDEX)
    half = int(np.fmin(_REACH * nodes_per_spread, _MOST_NODES)) * refine
    return np.arange(-half, half + 1) * (_REACH / half)


def log_odds_of(link: Link, mean: float, spread: float) -> NormalLogOdds:
    """log Q_1 − log Q_0, where Q_j = ∫ P_j(m + s z) φ(z) dz.

    Each class is integrated by itself and in logs, so that the rarer keeps its relative precision. With E_j for the
    mean over z within class j, and ℓ_j for log P_j, the derivatives follow from Louis's (1982) identities:

        ∇ log Q_j = E_j[∇ℓ_j]        ∇² log Q_j = E_j[∇²ℓ_j + ∇ℓ_j ∇ℓ_j'] − E_j[∇ℓ_j] E_j[∇ℓ_j]'
    """
    nodes = normal_nodes(spread)
    index_gradient = np.array([np.ones(len(nodes)), spread * nodes])  # of m + s z, in (m, log s)
    log_p, score, information = link.every_class(mean + index_gradient[1:], True)
    assert information is not None
    score, information = score[:, 0], np.asarray(information)[:, 0, 0]

    # The distribution of z within each class, and log Q_j but for a constant that the classes share.
    log_density = log_p - nodes**2 / 2
    peak = log_density.max(axis=1)
    weight = np.exp(log_density - peak[:, None])
    total = weight.sum(axis=1)
    weight /= total[:, None]
    log_shares = peak + np.log(total)

    class_gradients = (weight * score) @ index_gradient.T
    gradient = _SIGNS @ class_gradients
    curvature = _SIGNS @ (weight * (score**2 - information))
    hessian = (index_gradient * curvature) @ index_gradient.T - (class_gradients.T * _SIGNS) @ class_gradients
    hessian[1, 1] += gradient[1]  # s z is its own derivative in log s
    return NormalLogOdds(_SIGNS @ log_shares, gradient, hessian)


def mean_with(link: Link, log_odds: float, spread: float, mean: float) -> tuple[float, NormalLogOdds]:
    """The mean of the index that gives Q these log odds, sought from `mean`. NaN if it is not found.

    This is a fit's innermost loop, so it has a bare iteration of its own. `newton.maximize` here would slow a fit of a
    few thousand rows by 5% to 10%, and `scipy.optimize.newton` by a fifth or more.
    """
    for _ in range(_MOST_STEPS):
        found = log_odds_of(link, mean, spread)
        gap = log_odds - found.value
        mean += gap / found.gradient[0]
        if not abs(gap) > _SOLVED:  # a NaN stops it too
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

        # Change from m to the log odds, of which m is an implicit function. By the chain rule, the Hessian also
        # gains the curvature of that function, times the gradient in m.
        # For the log odds L(m, log s), m has the gradient (1, −∂L/∂log s) / (∂L/∂m).
        change = np.eye(4)
        change[0, :2] = np.array([1.0, -found.gradient[1]]) / found.gradient[0]
        hessian[:2, :2] += found.hessian * (gradient[0] / found.gradient[0])
        gradient, hessian = gradient @ change, change.T @ hessian @ change

        # Less Σ_j n_j log Q_j, since the rows were drawn given their classes.
        shares = special.expit(_SIGNS * log_odds)
        value -= self.drawn @ special.log_expit(_SIGNS * log_odds)
        gradient[0] -= self.drawn @ (_SIGNS * shares[::-1])
        hessian[0, 0] -= self.drawn.sum() * shares.prod()

        evidence = self.evidence(log_odds)
        gradient[0] += evidence.gradient
        hessian[0, 0] += evidence.information
        return Point(value + evidence.value, gradient, hessian)

    def evidence(self, log_odds: float) -> Evidence:
        """Σ_j N_j log(Q_j / Q̂_j): the counts' binomial log likelihood, less its peak at Q̂ = N_j / N.

        Under known rates the counts are the sample's own, and Q_j here is the class's expected share of the sample.
        Its log odds differ from the population's by a constant, so the same formulas hold.

        It is found from Q̂_j / Q_j − 1, so that huge counts do not drown the rest of the likelihood in rounding.
        """
        if not self.counted.any():
            return Evidence(0.0, 0.0, 0.0)
        total = self.counted.sum()
        odds_growth = np.expm1(_SIGNS * (self.log_odds - log_odds))  # of the odds against each class, from the peak
        excess = self.counted[::-1] / total * odds_growth  # Q̂_j / Q_j − 1
        peak_information = self.counted.prod() / total  # N Q̂_0 Q̂_1
        return Evidence(
            value=-self.counted @ np.log1p(excess),
            gradient=peak_information * odds_growth[1] / (1 + excess[1]),  # N_1 − N Q_1
            information=peak_information / np.prod(1 + excess),  # N Q_0 Q_1
        )


def _density(gap: float, log_spread: float, variance: float, n_units: float) -> tuple[float, np.ndarray, np.ndarray]:
    """The concentrated normal log density, n/2 [log(v̂ / s²) − (v̂ + (m̂ − m)²) / s²].

    `gap` is m̂ − m, and `variance` is v̂. The gradient and the negated Hessian are in (m, log s, m̂, v̂).
    """
    precision = np.exp(-2 * log_spread)
    scaled_gap = precision * gap
    misfit = precision * (variance + gap**2)
    value = (np.log(precision * variance) - misfit) / 2
    gradient = np.array([scaled_gap, misfit - 1, -scaled_gap, (1 / variance - precision) / 2])
    hessian = np.array(
        [
            [precision, 2 * scaled_gap, -precision, 0.0],
            [2 * scaled_gap, 2 * misfit, -2 * scaled_gap, -precision],
            [-precision, -2 * scaled_gap, precision, 0.0],
            [0.0, -precision, 0.0, 0.5 / variance**2],
        ]
    )
    return n_units * value, n_units * gradient, n_units * hessian
