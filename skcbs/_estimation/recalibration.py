"""Logistic recalibration of a model's probabilities p (Cox 1958): a logit whose only regressor is their log.

    P(y = j) ∝ exp(shift_j + slope · log(p_j + floor))

That is a choice model in which each class has an intercept and one attribute.
"""

from typing import NamedTuple

import numpy as np

from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._models.choice_index import ChoiceIndex
from skcbs._models.index import LinearIndex
from skcbs._models.logit import Logit, Softmax
from skcbs._numerics.matrix import Matrix
from skcbs._numerics.newton import Point, Stop, maximize, penalize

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
    likelihood = _likelihood(proba, outcome, weights, floor)
    is_shift = likelihood.index.is_constant
    is_slope = ~is_shift
    prior_mean = is_slope.astype(float)
    prior_precision = np.diag(prior_mean)

    def objective(params: np.ndarray, with_hessian: bool) -> Point:
        return penalize(likelihood.evaluate(params, with_hessian), params - prior_mean, prior_precision)

    # At a slope of zero these shifts are the exact optimum, however extreme the probabilities are.
    start = likelihood.start()
    free = None
    if slope is not None:
        start[is_slope] = slope
        free = is_shift
    with np.errstate(all="ignore"):
        optimum = maximize(objective, start, _STOP, free=free)

    fitted_slope = optimum.params[is_slope].item()
    if fitted_slope < _LEAST_SLOPE:
        return estimate_correction(proba, outcome, weights, floor, _LEAST_SLOPE)
    shift = np.append(0.0, optimum.params[is_shift])  # the first class is the base
    return Recalibration(Correction(shift, fitted_slope, floor), optimum.point.value)


def _likelihood(proba: np.ndarray, outcome: np.ndarray, weights: np.ndarray, floor: float) -> RowLikelihood:
    n_rows, n_classes = proba.shape
    logs = Correction(np.zeros(n_classes), floor=floor).utilities(proba)
    shares = np.bincount(outcome, weights) / weights.sum()
    if n_classes == 2:
        log_odds = Matrix((logs[1] - logs[0])[:, None], n_rows)
        return RowLikelihood(LinearIndex(log_odds, intercept=True), Logit(), outcome, weights, shares)
    no_columns = Matrix(np.empty((n_rows, 0)), n_rows)
    intercepts = LinearIndex(no_columns, intercept=True, height=n_classes, base=0)
    index = ChoiceIndex(attributes=Matrix(logs.T, n_rows), available=None, chooser=intercepts)
    return RowLikelihood(index, Softmax(), outcome, weights, shares)
