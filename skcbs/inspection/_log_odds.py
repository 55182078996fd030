"""Each row's log odds of a class, with its standard error by the delta method."""

from typing import Any, NamedTuple

import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from skcbs._likelihoods.class_scores import every_class
from skcbs._models.index import Index, variance_width
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import divide
from skcbs._results.remarks import Remark, no_remarks
from skcbs.inspection._predictor import Predictor

_ROUNDING = 1e-5  # of a column's typical size


class LogOdds(NamedTuple):
    """Arrays that run by row, and within a row by class."""

    estimate: np.ndarray
    std_error: np.ndarray
    remarks: np.ndarray


def row_log_odds(predictor: Predictor, index: Index, values: np.ndarray, classes: list[int]) -> LogOdds:
    """The log odds of each class against the rest.

    The gradient of log(p / (1 − p)) in the index is g = ∇ log p / (1 − p). Its variance is g' S g, where S is the
    covariance of the row's index.
    """
    covariance = predictor.fit.predicting_covariance
    is_shrunk = predictor.fit.shrunk is not None  # its ridge determines every term
    excess = None if is_shrunk else predictor.prior_excess()
    log_odds, error = np.empty((index.n_rows, len(classes))), np.full((index.n_rows, len(classes)), np.nan)
    is_separated = np.zeros(log_odds.shape, dtype=bool)

    def fill(rows: slice) -> tuple:
        data = index.block(rows)
        log_p, scores, _ = every_class(predictor.model.link, values[:, rows])
        log_rest = _log_of_others(log_p)
        of_block = log_p - log_rest
        log_odds[rows] = of_block[classes].T
        is_uncertain = np.isfinite(of_block)  # a class that is impossible or certain has no gradient
        factor = is_uncertain * divide(1, np.exp(log_rest))
        if covariance is not None:
            variance = scores.variances(index.variance(data, covariance.matrix), factor)[classes]
            error[rows] = np.sqrt(np.maximum(variance, 0)).T
        if excess is not None:
            is_separated[rows] = scores.variances(index.variance(data, excess), factor)[classes].T > 0
        return ()

    with np.errstate(all="ignore"):
        sum_blocks(fill, index.n_rows, variance_width(index))

    remarks = no_remarks(log_odds.size)
    remarks[is_separated.ravel()] = Remark.SEPARATED
    if not is_shrunk and predictor.solution.null is not None:
        is_unlike = _unlike_any_fitted(index, predictor.solution.null)
        remarks[is_unlike.repeat(len(classes))] = Remark.ALIASED
    return LogOdds(log_odds.ravel(), error.ravel(), remarks)


def _log_of_others(log_p: np.ndarray) -> np.ndarray:
    """Each log(1 − p), summed from the classes before and after it, which stays accurate where p is near 1."""
    if len(log_p) == 2:
        return log_p[::-1]
    before = np.logaddexp.accumulate(log_p[:-1])
    after = np.logaddexp.accumulate(log_p[:0:-1])[::-1]
    return np.vstack([after[0], np.logaddexp(before[:-1], after[1:]), before[-1]])


def _unlike_any_fitted(index: Index, null: np.ndarray) -> np.ndarray:
    """Which rows break a relation that held among the fitted columns, as a level that the sample missed does."""
    unlike = np.zeros(index.n_rows, dtype=bool)

    def fill(rows: slice) -> tuple:
        data = index.block(rows)
        for vector in null.T:
            moves = index.matvec(data, vector)
            unlike[rows] |= (np.isfinite(moves) & (np.abs(moves) > _ROUNDING)).any(axis=0)
        return ()

    sum_blocks(fill, index.n_rows, index.width)
    return unlike


def index_covariance(index: Index, covariance: np.ndarray) -> np.ndarray:
    """The covariance of each row's index, (K, K, n_rows), from that of the parameters."""
    variance = np.empty((index.height, index.height, index.n_rows))

    def fill(rows: slice) -> tuple:
        variance[:, :, rows] = index.variance(index.block(rows), covariance)
        return ()

    sum_blocks(fill, index.n_rows, variance_width(index))
    return variance


def row_names(X: Any, n_rows: int) -> Any:
    """A pandas index, or else positions."""
    return X.index.tolist() if is_pandas_dataframe(X) else range(n_rows)
