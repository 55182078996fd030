"""From a model's probabilities in the sample to those in the population."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skcbs._designs.rows import Rows
from skcbs._estimators.inner import fit_inner
from skcbs._inputs.frames import take_rows
from skcbs._models.logit import Softmax
from skcbs._numerics.newton import Point, Stop, maximize

N_FOLDS = 5
_FLOORS = (0.3, 0.1, 1e-2, 1e-3, 1e-6)
_LEAST_SLOPE = 0.01  # keeps the model's ranking where the folds find no signal in it


class Correction(NamedTuple):
    """Population probabilities are proportional to ``exp(shift) * (p + floor) ** slope``."""

    shift: np.ndarray
    slope: float = 1.0
    floor: float = 0.0

    def utilities(self, proba: np.ndarray) -> np.ndarray:
        """Log probabilities but for a constant a row, (n_classes, n_rows), from (n_rows, n_classes)."""
        values = np.add(proba.T, self.floor, dtype=float, order="C")
        with np.errstate(divide="ignore"):
            np.log(values, out=values)
        values *= self.slope
        values += self.shift[:, None]
        return values


def recalibrate(estimator: Any, X: Any, rows: Rows, weights: np.ndarray | None, shift: np.ndarray) -> Correction:
    """The correction with the least population log loss on out-of-fold predictions.

    A plain shift multiplies the odds many times over, and with them every excess of confidence: a forest's
    probability of 1 stays a risk of 1. The slope takes that excess out, and the floor tempers the extremes.

    `weights` are those that the model is fitted with, and `shift` is the log of each class's remaining weight.
    """
    y, probas, tested, masses = rows.classes.take(rows.outcome), [], [], []
    full = np.ones(len(y)) if weights is None else weights
    for part in _held_out_parts(rows):
        train, test = np.flatnonzero(part < 1), np.flatnonzero(part > 0)
        train_weights = None if weights is None else (weights * (1 - part))[train]
        model = fit_inner(estimator, take_rows(X, train), y[train], train_weights)
        probas.append(model.predict_proba(take_rows(X, test)))
        tested.append(rows.outcome[test])
        masses.append((full * part)[test])
    proba, outcome = np.concatenate(probas), np.concatenate(tested)
    mass = np.concatenate(masses) * np.exp(shift - shift.min()).take(outcome)
    return max((_best_fit(proba, outcome, mass, shift, floor) for floor in _FLOORS), key=lambda fit: fit[0])[1]


def _held_out_parts(rows: Rows) -> Iterator[np.ndarray]:
    """The fraction of each row that each fold holds out. Units are dealt in turn, class by class."""
    shuffled = np.random.default_rng(0).permutation(len(rows.outcome))
    order = shuffled[np.argsort(rows.outcome[shuffled], kind="stable")]
    units = np.ones(len(order)) if rows.frequency is None else np.ceil(rows.frequency)
    ends = np.empty(len(order))
    ends[order] = np.cumsum(units[order])
    for fold in range(N_FOLDS):
        yield ((ends + fold) // N_FOLDS - (ends - units + fold) // N_FOLDS) / units


def _best_fit(
    proba: np.ndarray, outcome: np.ndarray, mass: np.ndarray, shift: np.ndarray, floor: float
) -> tuple[float, Correction]:
    """Maximise over the shifts and the slope, which come in that order, with the first shift held still."""
    logs = Correction(np.zeros_like(shift), floor=floor).utilities(proba)
    logs -= logs[0]

    def objective(params: np.ndarray, second: bool) -> Point:
        log_p, score, information = Softmax().observed(params[-1] * logs + params[:-1, None], outcome, True)
        assert information is not None
        cross = np.einsum("jkm,km->jm", information, logs)
        # A unit-normal prior about a slope of 1 keeps it finite when the folds separate the classes.
        excess = params[-1] - 1
        gradient = np.append(score @ mass, (score * logs).sum(axis=0) @ mass - excess)
        corner = (cross * logs).sum(axis=0) @ mass + 1
        edge = (cross @ mass)[:, None]
        return Point(log_p @ mass - excess**2 / 2, gradient, np.block([[information @ mass, edge], [edge.T, corner]]))

    # From a slope of zero the start is the exact optimum, however extreme the probabilities are.
    start = np.append(np.log(np.bincount(outcome, mass)), 0.0)
    stop, free = Stop(1e-4, 100), np.arange(len(start)) > 0
    with np.errstate(all="ignore"):
        best = maximize(objective, start, stop, free=free)
        if best.params[-1] < _LEAST_SLOPE:
            start[-1], free[-1] = _LEAST_SLOPE, False
            best = maximize(objective, start, stop, free=free)
    return best.point.value, Correction(best.params[:-1], float(best.params[-1]), floor)
