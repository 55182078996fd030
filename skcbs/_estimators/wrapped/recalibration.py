"""From a model's probabilities in the sample to those in the population."""

from typing import Any

import numpy as np
from scipy import special

from skcbs._designs.clusters import Clusters
from skcbs._designs.rows import Rows
from skcbs._estimation.recalibration import Correction, estimate_correction
from skcbs._estimators.wrapped.folds import N_FOLDS, folds_by_cluster, folds_without_clusters, parts_of_counts
from skcbs._estimators.wrapped.inner import fit_inner
from skcbs._estimators.wrapped.own_rows import OwnRows
from skcbs._estimators.wrapped.repeats import Leak, comparable, is_frequency_table, leak_across
from skcbs._inputs.frames import take_rows
from skcbs._numerics.weights import weigh
from skcbs.exceptions import DesignError

_FLOORS = (0.3, 0.1, 1e-2, 1e-3, 1e-6)  # from one that tempers every probability to one that only lifts exact zeros
_LEAST_PER_CLASS = 2 * N_FOLDS  # two units in each fold
_CALIBRATED = 0.05  # in log odds, and in the slope: a shift or a shrinkage this small moves mean risk by under 5%
_NO_FLOOR = 1e-300  # only keeps the log of a zero finite
# Simulated shuffled panels exceed both limits, and none of 15 real tables did.
_MOST_LEAK = Leak(gain=0.25, part=0.6)
_STRONG = 0.3  # D² out of fold. Under it, a model that is not sharpened can have gained little from twins.


def recalibrate(
    estimator: Any, X: Any, rows: Rows, clusters: Clusters | None, weights: np.ndarray | None, shift: np.ndarray
) -> Correction | None:
    """The correction with the least population log loss on out-of-fold predictions; None if a class is too small.

    A plain shift multiplies the odds many times over, and with them every excess of confidence: a forest's
    probability of 1 stays a risk of 1. The slope takes that excess out, and the floor tempers the extremes.

    `weights` are those that the model is fitted with, and `shift` is the log of each class's remaining weight.
    """
    outcome = rows.outcome.astype(np.intp)
    class_weights = np.exp(shift - shift.min())
    case = int(np.argmin(np.bincount(outcome, weights) * class_weights))  # the population's rarest class
    is_table = clusters is None and rows.frequency is not None
    is_table = is_table and is_frequency_table(comparable(X), outcome, rows.frequency)
    # Elsewhere a row is one observation, whatever its weight: that may be an amount of money.
    units = rows.frequency if is_table else None
    n_units = np.bincount(outcome, units)
    if n_units.min() < _LEAST_PER_CLASS:
        return None

    # 1. Predict each row from the folds that do not hold it.
    if units is not None:
        parts = parts_of_counts(units)
    elif clusters is not None:
        parts = np.eye(N_FOLDS)[:, folds_by_cluster(outcome, clusters)]
    else:
        parts = np.eye(N_FOLDS)[:, folds_without_clusters(X, outcome, case)]
    proba, tested, tested_weights = _out_of_fold(estimator, X, rows.classes.take(outcome), weights, parts)
    tested_outcome = outcome[tested]

    # 2. Fit a correction at each floor, and keep the best.
    # The lightest class is made to weigh as much as its units, so that the unit of the weights does not matter.
    population_weights = tested_weights * class_weights[tested_outcome]
    population_weights /= np.min(np.bincount(tested_outcome, population_weights) / n_units)
    fits = [estimate_correction(proba, tested_outcome, population_weights, floor) for floor in _FLOORS]
    correction, log_likelihood = max(fits, key=lambda fit: fit.log_likelihood)

    # 3. Where nothing says which rows belong together, check that a strong model did not gain from twins.
    if clusters is None and not is_table:
        totals = np.bincount(tested_outcome, population_weights)
        null_log_likelihood = special.xlogy(totals, totals / totals.sum()).sum()
        explained = 1 - log_likelihood / null_log_likelihood  # D², or McFadden's (1974) R²
        if correction.slope > 1 or explained > _STRONG:
            _refuse_leak(X, outcome == case, parts.argmax(axis=0))
    return correction


def level_of_logit(own: OwnRows, shift: np.ndarray) -> Correction:
    """The correction of a logit that is too small to overfit, so that its own rows can stand in for held-out ones.

    The plain shift is right at the maximum of the likelihood, where recalibrating on those rows changes nothing. A
    penalty that moves the intercept or shrinks the slopes spoils that. The slopes then stay as the user shrank them,
    and the shifts make the population's mean risks equal its shares.
    """
    weights = own.weights / own.weights.mean()
    in_sample = estimate_correction(own.proba, own.outcome, weights, _NO_FLOOR).correction
    if np.ptp(in_sample.shift) < _CALIBRATED and abs(in_sample.slope - 1) < _CALIBRATED:
        return Correction(shift)
    population_weights = weights * np.exp(shift - shift.min())[own.outcome]
    in_population = estimate_correction(own.proba, own.outcome, population_weights, _NO_FLOOR, slope=1.0).correction
    return Correction(in_population.shift)


def _out_of_fold(
    estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None, parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Predictions for what each fold holds out, the positions of those rows, and their held-out weights."""
    probas, tested, tested_weights = [], [], []
    for part in parts[parts.any(axis=1)]:
        train, test = np.flatnonzero(part < 1), np.flatnonzero(part > 0)
        train_weights = None if weights is None else (weights * (1 - part))[train]
        model = fit_inner(estimator, take_rows(X, train), y[train], train_weights)
        probas.append(model.predict_proba(take_rows(X, test)))
        tested.append(test)
        tested_weights.append(weigh(part, weights)[test])
    return np.concatenate(probas), np.concatenate(tested), np.concatenate(tested_weights)


def _refuse_leak(X: Any, is_case: np.ndarray, fold: np.ndarray) -> None:
    leak = leak_across(comparable(X), is_case, fold)
    if leak.gain > _MOST_LEAK.gain and leak.part > _MOST_LEAK.part:
        raise DesignError(
            "Many rows nearly repeat other rows of their class, as one customer's months do. Held-out rows then "
            "flatter the model, and its risks for new units would be far too confident. Say which rows belong "
            "together with cluster=, as a column's name or as fit(X, y, cluster=ids). If the rows are independent "
            "after all, pass cluster=np.arange(len(y)) to fit."
        )
