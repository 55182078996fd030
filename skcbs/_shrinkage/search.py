"""Each column's strength in the ridge, α λ_f d_f.

    α     one over the prior variance of a log odds ratio per unit of a column
    λ_f   a factor that lets a column with a large effect go more lightly, which gives the prior the tails of a t
    d_f   the column's design effect. Rows that tell d times less than the likelihood supposes need d times the penalty.

The search uses no random numbers and no subsample, and a Newton step does not depend on the columns' units. So even
its rough fits are the same in any units, and for any order of the rows.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from skcbs._estimation.solution import Solution
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._numerics.linalg import invert, sandwich
from skcbs._numerics.newton import Optimum, Point, Stop, maximize, penalize
from skcbs._numerics.penalty import Penalty
from skcbs._shrinkage.held_out import HoldOut, row_losses
from skcbs._shrinkage.ridge import Ridge

ROUGH = Stop(tol=1.0, max_iter=50)  # the last step, which is taken, leaves a small part of a standard error

# Of the t prior. On the development tables of benchmarks/rare_events, 4 to 12 did about equally well, and a normal
# prior lost 0.05 of D² where one column carried most of the signal.
_DEGREES_OF_FREEDOM = 6

_FIRST_ALPHA = 10.0  # near the middle of those chosen on real tables
_LIGHT_ALPHA = 0.1  # at which the scores sum to about zero, as a sandwich supposes
_LEAST_ALPHA, _MOST_ALPHA = 1e-4, 1e5
_SETTLED = 1.2  # a factor in a column's penalty that hardly changes a prediction
_MOST_ROUNDS = 10
_LOST_SIGNAL = 1e-3  # the level of the score test. A false alarm costs only time.
_ROUNDING = 1e-6  # of a column's posterior variance
_HEAVIER = 3.0  # the factor between the strengths that held-out rows compare

# A population of rare events punishes a risk that is too high more than the sample does. On the development tables of
# benchmarks/rare_events, a penalty this much heavier added up to 0.02 to D², and took at most 0.001 from it.
_CAUTION = 1.5


class Strength(NamedTuple):
    """The prior's precision, α λ_f, and how many times heavier each column's penalty is than that."""

    precision: np.ndarray
    inflation: np.ndarray

    @property
    def by_column(self) -> np.ndarray:
        return self.precision * self.inflation

    @property
    def typical(self) -> float:
        return float(np.median(self.by_column))

    def heavier(self, factor: float) -> "Strength":
        return self._replace(inflation=factor * self.inflation)


class Path:
    """Fits of one likelihood under one penalty after another. Each starts from the last Hessian that was found."""

    def __init__(self, likelihood: RowLikelihood, params: np.ndarray) -> None:
        self.likelihood = likelihood
        self.params, self.point = params, likelihood.evaluate(params, True)

    def fit(self, penalty: Penalty, stop: Stop) -> Optimum:
        def objective(params: np.ndarray, with_hessian: bool) -> Point:
            point = self.likelihood.evaluate(params, with_hessian)
            if with_hessian:
                self.params, self.point = params, point
            return penalize(point, params, penalty)

        return maximize(objective, self.params, stop, point=penalize(self.point, self.params, penalty))


def design_effects(problem: Problem, path: Path, ridge: Ridge) -> np.ndarray:
    """Each column's variance under the design, over what the likelihood supposes; at least 1."""
    optimum = path.fit(ridge.penalty(np.full(ridge.n_columns, _LIGHT_ALPHA)), ROUGH)
    meat, _ = problem.strata.variance().meat(path.likelihood.scores(optimum.point), problem.clusters)
    bread = optimum.inverse
    assert path.point.hessian is not None
    actual, supposed = (ridge.squares(sandwich(bread, middle)) for middle in (meat, path.point.hessian))
    # A column that the rows say nothing of has next to no variance either way, and its ratio is only rounding.
    rounding = _ROUNDING * ridge.squares(bread)
    ratios = (actual + rounding) / (supposed + rounding)
    if problem.clusters is not None:
        # A variance from G clusters has a relative error of √(2 / (G − 1)). What that explains is no design effect.
        ratios /= 1 + np.sqrt(2 / (min(problem.clusters.counts) - 1))
    return np.maximum(ratios, 1.0)


def by_evidence(path: Path, ridge: Ridge, effects: np.ndarray, estimates: Solution) -> Strength:
    """Near the maximum of the marginal likelihood, given each column's design effect.

    If the signal is in a small difference of columns, such as an end less a start, a search from equal strengths never
    sees it. The score test then rejects the shrunk fit, and the search runs again from the factors that suit the
    `estimates`.
    """
    strength = _climb_evidence(path, ridge, Strength(np.full(ridge.n_columns, _FIRST_ALPHA), effects))
    _, gradient, information, _ = path.point
    assert information is not None
    n_free = np.count_nonzero(~estimates.aliased)
    statistic = gradient @ invert(information, ~estimates.aliased) @ gradient
    if statistic > effects.max() * special.chdtri(n_free, _LOST_SIGNAL):
        squares = ridge.squares(np.outer(estimates.params, estimates.params))
        precision = _FIRST_ALPHA * _factors(ridge, _FIRST_ALPHA, squares)
        strength = _climb_evidence(path, ridge, Strength(precision, effects))
    return strength.heavier(_CAUTION)


def _climb_evidence(path: Path, ridge: Ridge, strength: Strength) -> Strength:
    """Alternate fits with updates of α and the factors λ, until the strengths settle.

    With H the penalised information, γ = rank(Ω) − tr(Ω H⁻¹) is the effective number of slopes. Each round sets

        λ_f = (ν + m) / (ν + α E[q_f])     one step of EM for a t prior (Gelman, Jakulin, Pittau and Su 2008)
        α = γ / Σ λ_f q_f                  (MacKay 1992)

    where q_f is a column's u² b'Cb, m its number of slopes, and ν the degrees of freedom. The expectation is
    over the posterior, whose variance is the design effect times H⁻¹.
    """
    alpha, effects = _FIRST_ALPHA, strength.inflation
    for _ in range(_MOST_ROUNDS):
        penalty = ridge.penalty(strength.by_column)
        optimum = path.fit(penalty, ROUGH)
        squares = ridge.squares(np.outer(optimum.params, optimum.params))
        expected_squares = squares + effects * ridge.squares(optimum.inverse)
        n_effective = ridge.n_penalised - np.trace(penalty @ optimum.inverse)

        factors = _factors(ridge, alpha, expected_squares)
        alpha = np.clip(n_effective / (factors @ squares), _LEAST_ALPHA, _MOST_ALPHA)
        change = np.abs(np.log(alpha * factors / strength.precision)).max()
        strength = Strength(alpha * factors, effects)
        if change < np.log(_SETTLED):
            break
    return strength


def _factors(ridge: Ridge, alpha: float, squares: np.ndarray) -> np.ndarray:
    return (_DEGREES_OF_FREEDOM + ridge.slopes_per_column) / (_DEGREES_OF_FREEDOM + alpha * squares)


def by_held_out_loss(path: Path, ridge: Ridge, strength: Strength, hold_out: HoldOut) -> Strength:
    """Make the penalty heavier for as long as that predicts held-out rows better.

    Design effects come from residuals, which a fit to few clusters or to a few heavy rows makes too small.
    """
    best, least_loss = strength, np.inf
    for _ in range(_MOST_ROUNDS):
        optimum = path.fit(ridge.penalty(strength.by_column), ROUGH)
        loss = row_losses(path.likelihood, hold_out.values(path.likelihood, optimum)).sum()
        if not loss < least_loss:
            break
        best, least_loss = strength, loss
        strength = strength.heavier(_HEAVIER)
    return best
