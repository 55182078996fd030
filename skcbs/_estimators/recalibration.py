"""From a model's probabilities in the sample to those in the population."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from skcbs._designs.clusters import Clusters
from skcbs._designs.rows import Rows
from skcbs._estimators.folds import N_FOLDS, folds_by_cluster, folds_without_clusters, parts_of_counts
from skcbs._estimators.inner import fit_inner
from skcbs._estimators.own_rows import OwnRows
from skcbs._estimators.repeats import Leak, comparable, is_frequency_table, leak_across
from skcbs._inputs.frames import take_rows
from skcbs._models.logit import Softmax
from skcbs._numerics.newton import Point, Stop, maximize
from skcbs.exceptions import DesignError

_FLOORS = (0.3, 0.1, 1e-2, 1e-3, 1e-6)
_LEAST_SLOPE = 0.01  # keeps the model's ranking where the folds find no signal in it
_LEAST_PER_CLASS = 2 * N_FOLDS
_CALIBRATED = 0.05  # in log odds, and in the slope: a shift or a shrinkage this small moves mean risk by under 5%
_NO_FLOOR = 1e-300
# Simulated shuffled panels exceed both limits, and none of 15 real tables did.
_MOST_LEAK = Leak(gain=0.25, part=0.6)
_STRONG = 0.3  # D² out of fold. Under it, a model that is not sharpened can have gained little from twins.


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


def recalibrate(
    estimator: Any, X: Any, rows: Rows, clusters: Clusters | None, weights: np.ndarray | None, shift: np.ndarray
) -> Correction | None:
    """The correction with the least population log loss on out-of-fold predictions; None if a class is too small.

    A plain shift multiplies the odds many times over, and with them every excess of confidence: a forest's
    probability of 1 stays a risk of 1. The slope takes that excess out, and the floor tempers the extremes.

    `weights` are those that the model is fitted with, and `shift` is the log of each class's remaining weight.
    """
    outcome = rows.outcome.astype(np.intp)
    case = int(np.argmin(np.bincount(outcome, weights) * np.exp(shift - shift.min())))
    is_table = clusters is None and rows.frequency is not None
    is_table = is_table and is_frequency_table(comparable(X), outcome, rows.frequency)
    # Elsewhere a row is one observation, whatever its weight: that may be an amount of money.
    units = rows.frequency if is_table else None
    n_units = np.bincount(outcome, units)
    if n_units.min() < _LEAST_PER_CLASS:
        return None

    if units is not None:
        parts = parts_of_counts(units)
    elif clusters is not None:
        parts = np.eye(N_FOLDS)[:, folds_by_cluster(outcome, clusters)]
    else:
        parts = np.eye(N_FOLDS)[:, folds_without_clusters(X, outcome, case)]
    proba, tested, mass = _out_of_fold(estimator, X, rows.classes.take(outcome), weights, parts)
    tested_outcome = outcome[tested]

    # The lightest class is made to weigh as much as its units, so that the unit of the weights does not matter.
    population_mass = mass * np.exp(shift - shift.min())[tested_outcome]
    population_mass /= np.min(np.bincount(tested_outcome, population_mass) / n_units)
    fits = [_best_correction(proba, tested_outcome, population_mass, floor) for floor in _FLOORS]
    log_likelihood, correction = max(fits, key=lambda fit: fit[0])

    if clusters is None and not is_table:
        totals = np.bincount(tested_outcome, population_mass)
        explained = 1 - log_likelihood / special.xlogy(totals, totals / totals.sum()).sum()
        if correction.slope > 1 or explained > _STRONG:
            _refuse_leak(X, outcome == case, parts.argmax(axis=0))
    return correction


def level_of_logit(own: OwnRows, shift: np.ndarray) -> Correction:
    """The correction of a logit that is too small to overfit, so that its own rows can stand in for held-out ones.

    The plain shift is right at the maximum of the likelihood, where recalibrating on those rows changes nothing. A
    penalty that moves the intercept or shrinks the slopes spoils that. The slopes then stay as the user shrank them,
    and the shifts make the population's mean risks equal its shares.
    """
    mass = own.weights / own.weights.mean()
    _, in_sample = _best_correction(own.proba, own.outcome, mass, _NO_FLOOR)
    if np.ptp(in_sample.shift) < _CALIBRATED and abs(in_sample.slope - 1) < _CALIBRATED:
        return Correction(shift)
    population_mass = mass * np.exp(shift - shift.min())[own.outcome]
    return Correction(_best_correction(own.proba, own.outcome, population_mass, _NO_FLOOR, slope=1.0)[1].shift)


def _best_correction(
    proba: np.ndarray, outcome: np.ndarray, mass: np.ndarray, floor: float, slope: float | None = None
) -> tuple[float, Correction]:
    """The most weighted log likelihood that shifts can give, with the slope unless it is given; and that correction."""
    logs = Correction(np.zeros(proba.shape[1]), floor=floor).utilities(proba)
    logs -= logs[0]

    # The parameters are the shifts and then the slope.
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
    start = np.append(np.log(np.bincount(outcome, mass)), slope or 0.0)
    free = np.arange(len(start)) > 0  # the first shift is held still
    free[-1] = slope is None
    with np.errstate(all="ignore"):
        best = maximize(objective, start, Stop(1e-4, 100), free=free)
    if best.params[-1] < _LEAST_SLOPE:
        return _best_correction(proba, outcome, mass, floor, _LEAST_SLOPE)
    return best.point.value, Correction(best.params[:-1], float(best.params[-1]), floor)


def _out_of_fold(
    estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None, parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Predictions for what each fold holds out, the positions of those rows, and their held-out weights."""
    probas, tested, masses = [], [], []
    for part in parts[parts.any(axis=1)]:
        train, test = np.flatnonzero(part < 1), np.flatnonzero(part > 0)
        train_weights = None if weights is None else (weights * (1 - part))[train]
        model = fit_inner(estimator, take_rows(X, train), y[train], train_weights)
        probas.append(model.predict_proba(take_rows(X, test)))
        tested.append(test)
        masses.append(part[test] if weights is None else (weights * part)[test])
    return np.concatenate(probas), np.concatenate(tested), np.concatenate(masses)


def _refuse_leak(X: Any, is_case: np.ndarray, fold: np.ndarray) -> None:
    leak = leak_across(comparable(X), is_case, fold)
    if leak.gain > _MOST_LEAK.gain and leak.part > _MOST_LEAK.part:
        raise DesignError(
            "Many rows nearly repeat other rows of their class, as one customer's months do. Held-out rows then "
            "flatter the model, and its risks for new units would be far too confident. Say which rows belong "
            "together with cluster=, as a column's name or as fit(X, y, cluster=ids). If the rows are independent "
            "after all, pass cluster=np.arange(len(y)) to fit."
        )
