"""The conditional log likelihood of sets, and its derivatives in each row's index η (Breslow and Day 1980, ch. 7).

A set in which m of n units were chosen adds Σ_chosen η − log e_m(exp η), where e_m sums the products of every m of its
arguments. Its gradient is Σ (y_i − π_i) x_i, where π_i is unit i's chance of being among the m. Its information is the
covariance of Σ y_i x_i.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from skcbs._designs.sets import Runs
from skcbs._numerics.linalg import divide
from skcbs._numerics.weights import or_ones, weigh

_NEGLIGIBLE_LOG = 36.0  # exp(−36) is the rounding of a float64
_LARGEST_EXPONENT = 600.0  # whose exponential can be summed over any set without overflow
_LEAST_CHANCE = 1e-14  # that a sum of waves resolves
_MOST_CENTRINGS = 200  # bisection needs about 60 beside an outlier of 1e15

SetSums = Callable[[np.ndarray], np.ndarray]
"""Takes a weight for each row, and gives Σ w_i x_i for each set, (n_sets, P)."""


class SetTerms(NamedTuple):
    """The information is Σ_i curvature_i x_i x_i' plus `shared`. Both are None unless `SetSums` were given.

    Attributes
    ----------
    value : float
    residual : ndarray of shape (n_rows,)
        y − π, times the frequency. A tiny one keeps its digits.
    curvature : ndarray of shape (n_rows,) or None
    shared : ndarray of shape (P, P) or None
    """

    value: float
    residual: np.ndarray
    curvature: np.ndarray | None = None
    shared: np.ndarray | None = None


def one_chosen(
    values: np.ndarray, chosen: np.ndarray, frequency: np.ndarray | None, runs: Runs, sums: SetSums | None
) -> SetTerms:
    """For m = 1, π is a softmax within the set, and the information is Σ π_i x_i x_i' − x̄ x̄' (McFadden 1974).

    The values and the columns must be measured from those of the chosen row. It then adds nothing to a sum of x.
    `chosen` holds those rows' positions.
    """
    own = np.zeros(runs.n_sets)  # the chosen row's value, once each set is lowered out of reach of overflow
    if not values.max() < _LARGEST_EXPONENT:
        own = -runs.reduce(values, np.maximum)
        values = values + runs.spread(own)
    odds = weigh(np.exp(values), frequency)
    odds[chosen] = 0.0
    others = runs.reduce(odds)
    totals = np.exp(own) + others
    value = own.sum() - np.log(totals).sum()

    residual = np.multiply(odds, runs.spread(-1 / totals), out=odds)
    residual[chosen] = others / totals  # 1 − π, with no subtraction
    if sums is None:
        return SetTerms(value, residual)
    chance = -residual
    chance[chosen] = 0.0
    means = sums(chance)
    return SetTerms(value, residual, chance, -np.dot(means.T, means))


def several_chosen(
    values: np.ndarray, is_chosen: np.ndarray, frequency: np.ndarray | None, runs: Runs, sums: SetSums | None
) -> SetTerms:
    """For any m, at a cost that is linear in n.

    Let each unit be chosen independently, with log odds η + c. The set's likelihood is the chance of what happened,
    over the chance that m units are chosen; the constant c cancels. Write u_i for the chance that unit i is in the
    class that it was not in, which changes the number chosen by d_i = ±1. The sum D of those changes has the
    characteristic function φ(t) = Π_i f_i(t), with f_i(t) = 1 − u_i + u_i exp(i t d_i). So

        Pr(D = 0) = Σ_k φ(t_k) / L,   t_k = 2πk / L

    for any L that |D| all but never reaches (Fernández and Williams 2010; Hong 2013). In the term for t_k, unit i has
    changed with the complex chance q_ik = u_i exp(i t_k d_i) / f_i(t_k). The derivatives are the moments of a mixture
    of those terms, whose weights are proportional to φ(t_k).
    """
    change = 1.0 - 2.0 * is_chosen
    against = change * (values + runs.spread(_centring(values, is_chosen, frequency, runs)))
    miss, stay = special.expit(against), special.expit(-against)
    n_points, n_waves = _grid(miss * stay, is_chosen, frequency, runs)

    # Start from the term k = 0, whose φ is 1 and whose q is u. The term for −k is the conjugate of that for k.
    total, misses, variances = np.ones(runs.n_sets), miss.copy(), miss * stay
    weights, means = [], []
    for k in range(1, int(n_waves.max()) + 1):
        turn = runs.spread(np.exp(2j * np.pi * k / n_points))
        turn.imag *= change
        factors = stay + miss * turn
        weight = 2 * (k <= n_waves) * runs.reduce(factors if frequency is None else factors**frequency, np.multiply)
        inverse = 1 / factors
        changed = miss * turn * inverse
        weighted = runs.spread(weight) * changed
        total += weight.real
        misses += weighted.real
        if sums is not None:
            variances += stay * (weighted * inverse).real  # q (1 − q)
            moved = weigh(change * (changed - miss), frequency)  # against k = 0, which leaves a covariance as it is
            weights.append(weight)
            means.append(sums(moved.real) + 1j * sums(moved.imag))

    value = -weigh(np.logaddexp(0, against), frequency).sum() - np.log(total / n_points).sum()
    row_total = runs.spread(total)
    # Where a set is all but separated, rounding must not give a residual the wrong sign.
    residual = -change * weigh(np.maximum(misses / row_total, _LEAST_CHANCE * miss), frequency)
    if sums is None:
        return SetTerms(value, residual)

    # The covariance of a mixture is the mean of its terms' covariances, plus the covariance of their means.
    weighted_means = [mean * (weight / total)[:, None] for weight, mean in zip(weights, means, strict=True)]
    overall = np.sum(weighted_means, axis=0).real
    squares = sum(np.dot(weighted.T, mean).real for weighted, mean in zip(weighted_means, means, strict=True))
    return SetTerms(value, residual, weigh(variances / row_total, frequency), squares - np.dot(overall.T, overall))


def _grid(
    variances: np.ndarray, is_chosen: np.ndarray, frequency: np.ndarray | None, runs: Runs
) -> tuple[np.ndarray, np.ndarray]:
    """Each set's number of points L, and how many k > 0 matter.

    |D| is at most the number of units that were not chosen, and with its mean near 0 is beyond 9σ + 9 with a
    chance under about 1e-16, by the Poisson tail. L is odd, since f can vanish at t = π.
    The k that matter follow from |φ(t)| ≤ exp(−σ² (1 − cos t)).
    """
    variance = runs.reduce(weigh(variances, frequency))
    n_others = runs.reduce(weigh(1.0 - is_chosen, frequency))
    n_points = np.fmin(n_others + 1, np.ceil(9 * np.sqrt(variance) + 9)) // 2 * 2 + 1
    widest = np.arccos(1 - _NEGLIGIBLE_LOG / np.fmax(variance, _NEGLIGIBLE_LOG / 2))
    return n_points, np.floor(n_points * widest / (2 * np.pi))


def _centring(values: np.ndarray, is_chosen: np.ndarray, frequency: np.ndarray | None, runs: Runs) -> np.ndarray:
    """Each set's c, at which D has a mean near 0. Then Pr(D = 0) is far from underflow, whatever the coefficients.

    The mean is G − F, for the expected gains and falls. Newton's method on log(G / F) is exact where both are tiny, and
    bisection takes over where it leaves the bracket.
    """
    units = or_ones(frequency, len(values))
    chosen_units, other_units = units * is_chosen, units * ~is_chosen
    n_chosen, n_others = runs.reduce(chosen_units), runs.reduce(other_units)
    even_odds = np.log(n_chosen / n_others)
    low, high = even_odds - runs.reduce(values, np.maximum), even_odds - runs.reduce(values, np.minimum)
    constant = even_odds - runs.reduce(values * units) / (n_chosen + n_others)
    change = 1.0 - 2.0 * is_chosen
    for _ in range(_MOST_CENTRINGS):
        miss = special.expit(change * (values + runs.spread(constant)))
        gains, falls = runs.reduce(miss * other_units), runs.reduce(miss * chosen_units)
        variances = miss * (1 - miss)
        gain_variance, fall_variance = runs.reduce(variances * other_units), runs.reduce(variances * chosen_units)
        allowed = np.minimum(gains + falls, np.maximum(1, np.sqrt(gain_variance + fall_variance))) / 3
        is_off = np.abs(gains - falls) > allowed
        if not is_off.any():
            break
        low, high = np.where(gains < falls, constant, low), np.where(gains > falls, constant, high)
        newton = constant - np.log(gains / falls) / (divide(gain_variance, gains) + divide(fall_variance, falls))
        proposed = np.where((low < newton) & (newton < high), newton, (low + high) / 2)
        constant = np.where(is_off, proposed, constant)
    return constant
