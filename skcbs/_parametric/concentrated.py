"""The likelihood of a binary choice-based sample with jointly normal features, as a function of the coefficients."""

from typing import NamedTuple

import numpy as np

from skcbs._designs.totals.strata import KnownShares, KnownTotals
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._likelihoods.scores import Scores
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.newton import Point, Stop, maximize
from skcbs._parametric.normal_index import NormalTerm

_LEAST_VARIANCE = 1e-14  # of the index; at zero slopes its log would be infinite


class NormalDetail(NamedTuple):
    """The concentrated likelihood at one point.

    Attributes
    ----------
    params : ndarray of shape (P,)
    residual : ndarray of shape (1, n_rows)
        Of the plain likelihood.
    log_odds, mean, spread : float
        The log odds of the population's share, and the mean and standard deviation of its index.
    slopes, curvature : ndarray of shape (2,) and (2, 2)
        The gradient and negated Hessian of the concentrated normal term, in the index's sample mean and variance.
    jacobian : ndarray of shape (2, P)
        The derivatives of those two moments.
    share_pull : ndarray of shape (P,)
        The derivative of the gradient in the log odds.
    share_information : float
        The information on the log odds, given the parameters.
    """

    params: np.ndarray
    residual: np.ndarray
    log_odds: float
    mean: float
    spread: float
    slopes: np.ndarray
    curvature: np.ndarray
    jacobian: np.ndarray
    share_pull: np.ndarray
    share_information: float


class ConcentratedLikelihood:
    """It keeps the last nuisance, as the start of the next inner problem.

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
        self.free = np.array([not held, True])
        self.log_odds, self.log_stretch = log_odds, 0.0
        self.centre, self.scatter = _moments(problem)

    def evaluate(self, params: np.ndarray, with_hessian: bool) -> Point:
        """Always with the Hessian, which the inner problem needs in any case."""
        jacobian = np.array([self.centre, 2 * self.scatter @ params])
        mean, variance = self.centre @ params, jacobian[1] @ params / 2 + _LEAST_VARIANCE

        def inner(nuisance: np.ndarray, with_hessian: bool) -> Point:
            whole = self.term.evaluate(nuisance, mean, variance)
            assert whole.hessian is not None
            return Point(whole.value, whole.gradient[:2], whole.hessian[:2, :2], whole)

        start = np.array([self.log_odds, np.log(variance) / 2 + self.log_stretch])
        first = inner(start, True)
        if not np.isfinite(first.value):
            return Point(-np.inf, np.zeros(len(params)))
        stop = Stop(1e-9, 50, self.problem.unit, trust_last_step=True)
        best = maximize(inner, start, stop, free=self.free, point=first)
        if not best.converged:
            return Point(-np.inf, np.zeros(len(params)))
        self.log_odds, self.log_stretch = best.params[0], best.params[1] - np.log(variance) / 2

        value, gradient, hessian, _ = best.point.detail
        cross = hessian[2:, :2]
        slopes, curvature = gradient[2:] - cross @ best.step, hessian[2:, 2:] - cross @ best.inverse @ cross.T
        given_spread = hessian[0] - hessian[1] * (hessian[0, 1] / hessian[1, 1])
        plain = self.rows.evaluate(params, True)
        detail = NormalDetail(
            params,
            plain.detail,
            self.log_odds,
            self.term.mean,
            np.exp(best.params[1]),
            slopes,
            curvature,
            jacobian,
            -given_spread[2:] @ jacobian,
            given_spread[0],
        )
        return Point(
            plain.value + value + gradient[:2] @ best.step / 2,
            plain.gradient + slopes @ jacobian,
            plain.hessian + jacobian.T @ curvature @ jacobian - 2 * slopes[1] * self.scatter,
            detail,
        )

    def scores(self, point: Point) -> Scores:
        """What each row adds to the gradient: directly, through the sample's moments, and through its class's total."""
        index, _, strata, _ = self.problem
        detail, outcome, drawn = point.detail, strata.rows.outcome, strata.class_counts
        frequency = np.ones(index.n_rows) if strata.rows.frequency is None else strata.rows.frequency
        rows = Scores(index, np.ones((1, index.n_rows))).rows()
        direct = rows * (detail.residual[0] / frequency)[:, None]
        rows -= self.centre
        gap = rows @ detail.params
        rows *= (detail.slopes[0] + 2 * detail.slopes[1] * gap)[:, None]
        rows -= np.column_stack([gap, gap**2]) @ (detail.curvature @ detail.jacobian)
        rows = (direct + rows / drawn.sum()) * frequency[:, None]

        # A class's scores sum to the effect of its log total in the population, which is how `meat` reads them.
        trust = self.term.evidence(detail.log_odds)[2] / detail.share_information
        wanted = np.outer([-1, 1], detail.share_pull) * (
            1.0 if isinstance(strata, KnownShares) and not trust else trust
        )
        shift = (wanted - Scores.from_rows(rows).sums(outcome, 2)) / drawn[:, None]
        return Scores.from_rows(rows + shift[outcome] * frequency[:, None])


def _moments(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The sample's mean and covariance of the regressors, the constant among them."""
    index, frequency = problem.index, problem.strata.rows.frequency

    def part(rows: slice) -> tuple:
        data = index.block(rows)
        weight = np.ones((1, rows.stop - rows.start)) if frequency is None else frequency[None, rows]
        return index.rmatvec(data, weight), index.gram(data, weight[None])

    first, second = sum_blocks(part, index.n_rows, index.width, index.n_params**2)
    size = problem.strata.class_counts.sum()
    scatter = second / size - np.outer(first, first) / size**2
    scatter[index.is_constant] = scatter[:, index.is_constant] = 0.0
    return first / size, scatter
