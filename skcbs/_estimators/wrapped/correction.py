"""Which correction one fitted model gets: a recalibration, a plain shift, or a refusal."""

from functools import cache
from typing import Any

import numpy as np

from skcbs._designs.strata import Strata
from skcbs._estimation.recalibration import Correction
from skcbs._estimators.unwrap import is_frozen, unwrap
from skcbs._estimators.wrapped.inner import is_logit
from skcbs._estimators.wrapped.own_rows import OwnRows
from skcbs._estimators.wrapped.recalibration import FoldOptions, level_of_logit, recalibrate
from skcbs._estimators.wrapped.sample import WrappedSample
from skcbs._estimators.wrapped.training import Training
from skcbs._inputs.messages import listing, warn
from skcbs.exceptions import DesignError, DesignWarning

_MANY_FEATURES = 20
_LEAST_CONTROLS_PER_FEATURE = 20


def correction_of(
    fitted: Any, training: Training, sample: WrappedSample, shift: np.ndarray, method: str, options: FoldOptions
) -> Correction:
    """A recalibration where one is called for and can be made; else the plain shift, if the model bears it."""
    strata, frozen = sample.strata, is_frozen(training.estimator)

    @cache
    def own_rows() -> OwnRows:
        return OwnRows.of(fitted, training.X, training.outcome, training.weights, every_row=is_logit(fitted))

    # Under uniform rates there is no shift to magnify overconfidence, so only a missed mix needs mending.
    if method == "auto" and not frozen and (not strata.is_uniform or own_rows().misses_mix()):
        if _is_small_logit(fitted, strata):
            return level_of_logit(own_rows(), shift)
        recalibrated = recalibrate(training, sample, shift, options)
        if recalibrated is not None:
            return recalibrated.correction
    if own_rows().misses_mix():
        raise DesignError(_missed_mix(own_rows(), frozen, method))
    if frozen and not strata.is_uniform and own_rows().are_memorised():
        warn(
            "The frozen model classifies its own rows almost perfectly. If it is overfitted, as deep trees and "
            "forests are, shifting its odds gives risks several times too high. Pass it unfrozen, so that it is "
            "recalibrated, or freeze CalibratedClassifierCV(model).",
            DesignWarning,
        )
    return Correction(shift)


def _is_small_logit(fitted: Any, strata: Strata) -> bool:
    """Whether the model has a free intercept, and too few parameters to overfit."""
    model = unwrap(fitted)[-1]
    return is_logit(fitted) and model.fit_intercept and not _has_too_few_controls(strata, model.n_features_in_)


def _has_too_few_controls(strata: Strata, n_features: int) -> bool:
    """Whether a thinned class has so few rows for these features that a linear fit's mean risk is far too high."""
    if n_features < _MANY_FEATURES or not strata.gives_shares:
        return False
    rates = strata.class_counts / strata.class_shares
    thinned = rates < rates.max() / 2
    return bool(thinned.any() and strata.class_counts[thinned].sum() < _LEAST_CONTROLS_PER_FEATURE * n_features)


def _missed_mix(own: OwnRows, frozen: bool, method: str) -> str:
    """The message for a model that misses the mix of classes and cannot be recalibrated."""
    if frozen:
        way_out = "Pass the sample that it was fitted to, or pass the model unfrozen, so that it is recalibrated."
    elif method == "auto":
        way_out = "A class has under 10 rows, too few to recalibrate on, so use a model that does neither."
    else:
        way_out = "Use method='auto', which recalibrates it."
    return (
        f"The wrapped model misses the mix of classes in these rows: it expects {listing(own.expected.round(1))}, and "
        f"they hold {listing(own.observed.round(1))}. Shifting its odds would give wrong risks. It may rebalance the "
        f"classes (class_weight, a resampler, priors), or be badly calibrated. {way_out}"
    )
