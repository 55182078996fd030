"""The likelihood of a binary choice-based sample with jointly normal features, as a function of the coefficients.

    ℓ(θ) = Σ_i log P(y_i | x_i) + max over ν of T(ν, u(θ))

T is the `NormalTerm`, and ν its nuisance. It depends on θ only through u, the sample mean x̄'θ and variance θ'Sθ of the
index. docs/methods.md ("Normal features") derives it.
"""

from typing import NamedTuple

import numpy as np

from skcbs._designs.totals.strata import KnownShares, KnownTotals
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._likelihoods.scores import Scores
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.newton import Point, Stop, maximize
from skcbs._numerics.weights import unweigh, weigh
from skcbs._parametric.normal_index import NormalTerm

_LEAST_VARIANCE = 1e-14  # of the index; at zero slopes its log would be infinite
_INNER_TOL = 1e-9  # standard errors; the outer gradient is only as exact as the nuisance
_INNER_MAX_ITER = 50


class NormalDetail(NamedTuple):
    """The concentrated likelihood at one point.

    Attributes
    ----------
    params : ndarray of shape (P,)
    residual : ndarray of shape (1, n_rows)
        Of the plain likelihood.
    log_odds, mean, spread : float
        The log odds of the population's share, and the mean and standard deviation of its index.
    moment_gradient, moment_hessian : ndarray of shape (2,) and (2, 2)
        The gradient and negated Hessian of the concentrated normal term, in the index's sample mean and variance.
    jacobian : ndarray of shape (2, P)
        The derivatives of those two moments.
    share_cross : ndarray of shape (P,)
        The derivative of the gradient in the log odds.
    share_information : float
        The information on the log odds, given the parameters.
    """

    params: np.ndarray
    residual: np.ndarray
    log_odds: float
    mean: float
    spread: float
    moment_gradient: np.ndarray
    moment_hessian: np.ndarray
    jacobian: np.ndarray
    share_cross: np.ndarray
    share_information: float


class ConcentratedLikelihood:
    """ℓ(θ). It keeps the last nuisance, as the start of the next inner problem.

    Where the design says nothing of the shares, their log odds start at `log_odds`, and stay there if `held`.
    """

    def __init__(self, problem: Problem, log_odds: float | None = None, held: bool = False) -> None:
        index, link, strata, _ = self.problem = problem._replace(strata=problem.strata.given_sizes())
        shares, counted = np.full(2, 0.5), np.zeros(2)
        if log_odds is None:
            shares = strata.class_shares
            log_odds = np.log(shares[1] / shares[0])
            held = isinstance(strata, KnownTotals) and strata.are_exact
            if not held:
                # Under rates, the sample's own sizes are the evidence on the shares.
                counted = (strata.counted if isinstance(strata, KnownTotals) else strata.drawn)[0]
        self.rows = RowLikelihood(index, link, strata.rows.outcome, strata.rows.frequency, shares)
        self.term = NormalTerm(link, strata.class_counts, counted, log_odds, link.index_of(shares)[0])
        self.free = np.array([not held, True])  # of the nuisance: the log odds, and the log spread
        self.log_odds = log_odds
        self.log_stretch = 0.0  # of the index's spread in the population over that in the sample
        self.centre, self.scatter = _moments(problem)

    def evaluate(self, params: np.ndarray, with_hessian: bool) -> Point:
        """Always with the Hessian, which the inner problem needs in any case."""
        jacobian = np.array([self.centre, 2 * self.scatter @ params])  # of u = (x̄'θ, θ'Sθ)
        mean = self.centre @ params
        variance = jacobian[1] @ params / 2 + _LEAST_VARIANCE

        # 1. Maximise T over the nuisance.
        def inner(nuisance: np.ndarray, with_hessian: bool) -> Point:
            whole = self.term.evaluate(nuisance, mean, variance)
            assert whole.hessian is not None
            return Point(whole.value, whole.gradient[:2], whole.hessian[:2, :2], whole)

        start = np.array([self.log_odds, np.log(variance) / 2 + self.log_stretch])
        first = inner(start, True)
        if not np.isfinite(first.value):
            return Point(-np.inf, np.zeros(len(params)))
        stop = Stop(_INNER_TOL, _INNER_MAX_ITER, self.problem.unit, trust_last_step=True)
        best = maximize(inner, start, stop, free=self.free, point=first)
        if not best.converged:
            return Point(-np.inf, np.zeros(len(params)))
        self.log_odds, log_spread = best.params
        self.log_stretch = log_spread - np.log(variance) / 2

        # 2. The maximum's derivatives in u. T was last evaluated one step short of it, which is extrapolated.
        # The Hessian of a profile is the Schur complement, H_uu − H_uν H_νν⁻¹ H_νu. Positions :2 are ν, and 2: are u.
        value, gradient, hessian, _ = best.point.detail
        cross = hessian[2:, :2]
        last_rise = gradient[:2] @ best.step / 2
        moment_gradient = gradient[2:] - cross @ best.step
        moment_hessian = hessian[2:, 2:] - cross @ best.inverse @ cross.T
        share_row = hessian[0] - hessian[1] * (hessian[0, 1] / hessian[1, 1])  # with only the spread profiled out

        # 3. From u to θ by the chain rule. The variance has the second derivative 2S.
        plain = self.rows.evaluate(params, True)
        detail = NormalDetail(
            params=params,
            residual=plain.detail,
            log_odds=self.log_odds,
            mean=self.term.mean,
            spread=np.exp(log_spread),
            moment_gradient=moment_gradient,
            moment_hessian=moment_hessian,
            jacobian=jacobian,
            share_cross=-share_row[2:] @ jacobian,
            share_information=share_row[0],
        )
        return Point(
            plain.value + value + last_rise,
            plain.gradient + moment_gradient @ jacobian,
            plain.hessian + jacobian.T @ moment_hessian @ jacobian - 2 * moment_gradient[1] * self.scatter,
            detail,
        )

    def scores(self, point: Point) -> Scores:
        """What each row adds to the gradient: directly, through the sample's moments, and through its class's total."""
        index, _, strata, _ = self.problem
        detail, drawn = point.detail, strata.class_counts
        outcome, frequency = strata.rows.outcome, strata.rows.frequency
        regressors = Scores(index, np.ones((1, index.n_rows))).rows()
        direct = regressors * unweigh(detail.residual[0], frequency)[:, None]

        # A unit at x̄ + d moves x̄ by d / n and S by d d' / n. That moves the Jacobian of u, and u itself.
        # For T's gradient (g_m, g_v) and negated Hessian H in u, and the Jacobian J, n times the gradient moves by
        # (g_m + 2 g_v d'θ) d − J'H (d'θ, (d'θ)²)'.
        deviations = np.subtract(regressors, self.centre, out=regressors)
        gap = deviations @ detail.params
        in_mean, in_variance = detail.moment_gradient
        through_moments = np.multiply(deviations, (in_mean + 2 * in_variance * gap)[:, None], out=deviations)
        through_moments -= np.column_stack([gap, gap**2]) @ (detail.moment_hessian @ detail.jacobian)
        scores = weigh((direct + through_moments / drawn.sum()).T, frequency).T

        # A class's scores sum to the effect of its log total in the population, which is how `meat` reads them.
        # The fitted log odds follow the given ones by the evidence's part of their information, and wholly if exact.
        follows = self.term.evidence(detail.log_odds).information / detail.share_information
        if isinstance(strata, KnownShares) and not follows:
            follows = 1.0
        wanted_sums = np.outer([-1, 1], detail.share_cross) * follows
        shift_per_unit = (wanted_sums - Scores.from_rows(scores).sums(outcome, 2)) / drawn[:, None]
        return Scores.from_rows(scores + weigh(shift_per_unit[outcome].T, frequency).T)


def _moments(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The sample's mean and covariance of the regressors, the constant among them."""
    index = problem.index
    frequency = problem.strata.rows.frequency

    def part(rows: slice) -> tuple:
        data = index.block(rows)
        weight = weigh(np.ones((1, rows.stop - rows.start)), frequency, rows)
        return index.rmatvec(data, weight), index.gram(data, weight[None])

    sums, products = sum_blocks(part, index.n_rows, index.width, index.n_params**2)
    n_units = problem.strata.class_counts.sum()
    scatter = products / n_units - np.outer(sums, sums) / n_units**2
    scatter[index.is_constant] = scatter[:, index.is_constant] = 0.0
    return sums / n_units, scatter
