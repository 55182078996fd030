"""From a model's probabilities in the sample to those in the population."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.utils.parallel import Parallel, delayed

from skcbs._estimation.recalibration import Correction, estimate_correction
from skcbs._estimators.wrapped.boosters import refuse_earlier_model
from skcbs._estimators.wrapped.ensemble import with_own_rows
from skcbs._estimators.wrapped.folds import folds_by_cluster, folds_without_clusters, parts_of_counts
from skcbs._estimators.wrapped.own_rows import OwnRows
from skcbs._estimators.wrapped.repeats import Leak, comparable, is_frequency_table, leak_across
from skcbs._estimators.wrapped.sample import WrappedSample
from skcbs._estimators.wrapped.splitters import FoldShares, complementary, folds_of_splitter
from skcbs._estimators.wrapped.training import Training
from skcbs._inputs.frames import take_rows
from skcbs._numerics.weights import weigh
from skcbs._sampling.base import generator
from skcbs.exceptions import DesignError

_FLOORS = (0.3, 0.1, 1e-2, 1e-3, 1e-6)  # from one that tempers every probability to one that only lifts exact zeros
_LEAST_PER_CLASS = 10  # two units in each of five folds
_CALIBRATED = 0.05  # in log odds, and in the slope: a shift or a shrinkage this small moves mean risk by under 5%
_NO_FLOOR = 1e-300  # only keeps the log of a zero finite
# Simulated shuffled panels exceed both limits, and none of 15 real tables did.
_MOST_LEAK = Leak(gain=0.25, part=0.6)
_STRONG = 0.3  # D² out of fold. Under it, a model that is not sharpened can have gained little from twins.


class FoldOptions(NamedTuple):
    """An estimator's arguments."""

    cv: Any
    ensemble: bool
    n_jobs: int | None
    verbose: int


class Recalibrated(NamedTuple):
    """A correction, and the folds' models if they are to be an ensemble."""

    correction: Correction
    models: list[Any]


def recalibrate(
    training: Training, sample: WrappedSample, shift: np.ndarray, options: FoldOptions
) -> Recalibrated | None:
    """The correction with the least population log loss on out-of-fold predictions; None if a class is too small.

    A plain shift multiplies the odds many times over, and with them every excess of confidence: a forest's
    probability of 1 stays a risk of 1. The slope takes that excess out, and the floor tempers the extremes.

    `shift` is the log of each class's weight, beyond the weights that the model is fitted with.
    """
    X, weights, outcome = training.X, training.weights, training.outcome.astype(np.intp)
    frequency, clusters = sample.strata.rows.frequency, sample.clusters
    class_weights = np.exp(shift - shift.min())
    case = int(np.argmin(np.bincount(outcome, weights) * class_weights))  # the population's rarest class
    is_table = clusters is None and frequency is not None and is_frequency_table(comparable(X), outcome, frequency)
    # Elsewhere a row is one observation, whatever its weight: that may be an amount of money.
    units = frequency if is_table else None
    if np.bincount(outcome, units).min() < _LEAST_PER_CLASS:
        return None

    # 1. Predict each row from the folds that do not hold it.
    refuse_earlier_model(training.params.fixed)
    folds = _folds(options.cv, X, sample, case, units)
    if sample.sampler is not None and options.ensemble:
        rng = generator(sample.sampler.random_state)
        folds = with_own_rows(folds, outcome, sample.member_shares, rng, rows_are_counts=is_table)
    jobs = (delayed(_fit_fold)(training, fold, options.ensemble) for fold in folds)
    models, probas = zip(*Parallel(options.n_jobs, verbose=options.verbose)(jobs), strict=True)
    tested = np.concatenate([np.flatnonzero(fold.test) for fold in folds])
    tested_shares = np.concatenate([fold.test[fold.test > 0] for fold in folds])
    proba, tested_outcome = np.concatenate(probas), outcome[tested]

    # 2. Fit a correction at each floor, and keep the best.
    # The lightest class is made to weigh as much as its units, so that the unit of the weights does not matter.
    population_weights = weigh(tested_shares, weights, tested) * class_weights[tested_outcome]
    n_units = np.bincount(tested_outcome, weigh(tested_shares, units, tested))
    population_weights /= np.min(np.bincount(tested_outcome, population_weights) / n_units)
    fits = [estimate_correction(proba, tested_outcome, population_weights, floor) for floor in _FLOORS]
    correction, log_likelihood = max(fits, key=lambda fit: fit.log_likelihood)

    # 3. Where nothing says which rows belong together, check that a strong model did not gain from twins.
    if clusters is None and not is_table:
        totals = np.bincount(tested_outcome, population_weights)
        null_log_likelihood = special.xlogy(totals, totals / totals.sum()).sum()
        explained = 1 - log_likelihood / null_log_likelihood  # D², or McFadden's (1974) R²
        if correction.slope > 1 or explained > _STRONG:
            _refuse_leak(X, outcome == case, folds, sample.member_shares[outcome])
    return Recalibrated(correction, list(models) if options.ensemble else [])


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


def _folds(cv: Any, X: Any, sample: WrappedSample, case: int, units: np.ndarray | None) -> list[FoldShares]:
    if not isinstance(cv, Integral):
        if units is not None:
            raise DesignError(
                "These rows are a table of counts, and a splitter would hold a pattern's cases out from its controls. "
                "Give cv a number of folds, which deals out the units."
            )
        return folds_of_splitter(cv, X, sample)
    n_folds, outcome = int(cv), sample.strata.rows.outcome.astype(np.intp)
    if units is not None:
        return complementary(parts_of_counts(units, n_folds))
    if sample.clusters is not None:
        fold = folds_by_cluster(outcome, sample.clusters, n_folds)
    else:
        fold = folds_without_clusters(X, outcome, case, n_folds)
    return complementary(np.eye(n_folds)[:, fold])


def _fit_fold(training: Training, fold: FoldShares, keep_model: bool) -> tuple[Any, np.ndarray]:
    """The fold's model, if it is wanted, and its probabilities for the rows that it holds out."""
    model = training.part(fold.train).fit()
    return (model if keep_model else None), model.predict_proba(take_rows(training.X, np.flatnonzero(fold.test)))


def _refuse_leak(X: Any, is_case: np.ndarray, folds: list[FoldShares], shares: np.ndarray) -> None:
    """Look among the rows of one model's sample, since the search for twins is slow in an ensemble's pool."""
    rows = np.flatnonzero(np.random.default_rng(0).random(len(is_case)) < shares)
    is_held_out = np.array([fold.test[rows] for fold in folds])
    fold = np.where(is_held_out.any(axis=0), is_held_out.argmax(axis=0), len(folds))
    leak = leak_across(comparable(take_rows(X, rows)), is_case[rows], fold)
    if leak.gain > _MOST_LEAK.gain and leak.part > _MOST_LEAK.part:
        raise DesignError(
            "Many rows nearly repeat other rows of their class, as one customer's months do. Held-out rows then "
            "flatter the model, and its risks for new units would be far too confident. Say which rows belong "
            "together with cluster=, as a column's name or as fit(X, y, cluster=ids). If the rows are independent "
            "after all, pass cluster=np.arange(len(y)) to fit."
        )
