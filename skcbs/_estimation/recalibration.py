"""Logistic recalibration of a model's probabilities p (Cox 1958): a logit whose only regressor is their log.

    P(y = j) ∝ exp(shift_j + slope · log(p_j + floor))

The parameters are the shifts of the classes after the first, whose own is zero, and then the slope.
"""

from typing import NamedTuple

import numpy as np

from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._models.index import LinearIndex
from skcbs._models.logit import Logit, Softmax
from skcbs._numerics.matrix import Matrix
from skcbs._numerics.newton import Objective, Point, Stop, maximize
from skcbs._numerics.row_matrices import RowMatrices, times

_LEAST_SLOPE = 0.01  # keeps the model's ranking where the predictions hold no signal
_STOP = Stop(tol=1e-4, max_iter=100)  # in standard errors, so far under the noise of the predictions


class Correction(NamedTuple):
    """Population probabilities are proportional to ``exp(shift) * (p + floor) ** slope``."""

    shift: np.ndarray
    slope: float = 1.0
    floor: float = 0.0

    def utilities(self, proba: np.ndarray) -> np.ndarray:
        """Log probabilities but for a constant per row, (n_classes, n_rows), from (n_rows, n_classes)."""
        values = np.add(proba.T, self.floor, dtype=float, order="C")
        with np.errstate(divide="ignore"):
            np.log(values, out=values)
        values *= self.slope
        values += self.shift[:, None]
        return values


class Recalibration(NamedTuple):
    """A correction, and its weighted log likelihood plus the log prior of its slope."""

    correction: Correction
    log_likelihood: float


def estimate_correction(
    proba: np.ndarray, outcome: np.ndarray, weights: np.ndarray, floor: float, slope: float | None = None
) -> Recalibration:
    """Maximise Σ_i w_i log P(y_i) − (slope − 1)² / 2 over the shifts, and over the slope unless it is given.

    The second term is a unit normal prior. It keeps the slope finite where the predictions separate the classes.
    """
    n_classes = proba.shape[1]
    totals = np.bincount(outcome, weights)
    logs = Correction(np.zeros(n_classes), floor=floor).utilities(proba)
    log_odds = logs - logs[0]
    if n_classes == 2:
        index = LinearIndex(Matrix(log_odds[1][:, None], len(outcome)), intercept=True)
        likelihood: Objective = RowLikelihood(index, Logit(), outcome, weights, totals / totals.sum()).evaluate
    else:
        likelihood = _multinomial_likelihood(log_odds, outcome, weights)

    # At a slope of zero these shifts are the exact optimum, however extreme the probabilities are.
    start = np.append(np.log(totals[1:] / totals[0]), slope or 0.0)
    free = np.ones(n_classes, dtype=bool)
    free[-1] = slope is None
    with np.errstate(all="ignore"):
        optimum = maximize(_with_prior(likelihood), start, _STOP, free=free)

    shifts, fitted_slope = optimum.params[:-1], float(optimum.params[-1])
    if fitted_slope < _LEAST_SLOPE:
        return estimate_correction(proba, outcome, weights, floor, _LEAST_SLOPE)
    return Recalibration(Correction(np.append(0.0, shifts), fitted_slope, floor), optimum.point.value)


def _with_prior(likelihood: Objective) -> Objective:
    """The likelihood less (slope − 1)² / 2."""

    def objective(params: np.ndarray, with_hessian: bool) -> Point:
        value, gradient, hessian, _ = likelihood(params, with_hessian)
        excess = params[-1] - 1
        gradient[-1] -= excess
        if hessian is not None:
            hessian[-1, -1] += 1
        return Point(value - excess**2 / 2, gradient, hessian)

    return objective


def _multinomial_likelihood(log_odds: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> Objective:
    """Beyond two classes. A `ChoiceIndex` gives the same, but takes up to four times as long on small samples.

    A row with log odds x has the index shift + slope · x. If r is its score in that index and I its information, its
    gradient is (r, x'r) and its negated Hessian is [[I, Ix], [x'I, x'Ix]].
    """

    def evaluate(params: np.ndarray, with_hessian: bool) -> Point:
        shift, slope = np.append(0.0, params[:-1]), params[-1]
        log_p, score, information = Softmax().observed(shift[:, None] + slope * log_odds, outcome, True)
        assert isinstance(information, RowMatrices)
        cross = times(information, log_odds)  # Ix
        gradient = np.append(score @ weights, (score * log_odds).sum(axis=0) @ weights)
        hessian = np.empty((len(gradient), len(gradient)))
        hessian[:-1, :-1] = np.dot(information.left * (information.factor * weights), information.right.T)
        np.fill_diagonal(hessian[:-1, :-1], information.diagonal @ weights)
        hessian[:-1, -1] = hessian[-1, :-1] = cross @ weights
        hessian[-1, -1] = (cross * log_odds).sum(axis=0) @ weights
        return Point(log_p @ weights, gradient[1:], hessian[1:, 1:])  # the first shift is no parameter

    return evaluate
