"""A rough risk for every row of a population, which guides `InformativeSampler`'s rates.

The guide model is the sampler's ``pilot`` argument, or else the ridge logit of `default_guide`.
"""

from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.base import clone

from skcbs._inputs.door import admit
from skcbs._inputs.frames import n_rows, take_rows
from skcbs._inputs.labels import plain, plain_list
from skcbs._sampling.default_guide import default_log_odds, ridge_logit

# Cases, and controls, that each half needs. With fewer, a fit says nothing.
_FEWEST_PER_HALF = 3


def guide_risks(
    guide: Any,
    X: Any,
    y: Any,
    case: Any,
    train: np.ndarray,
    is_case: np.ndarray,
    offset: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each row's risk of being a case; or ones, if there are too few rows to fit to.

    The rows are halved at random, and each half is scored by a fit to the other. A model that had seen a case would
    give it too high a rate, and the correction would be biased by that. The scores s are then recalibrated by a ridge
    logit (Platt 1999). Its intercept a and slope b, and the mean and sd of s, come from the training rows::

        risk = expit(a + max(b, 0) (s - mean s) / sd s + offset)

    Scores that are noise get a slope b near 0, and so nearly uniform rates.

    Parameters
    ----------
    guide : classifier or None
        None is the default guide model, which needs no `y`.
    train : ndarray of shape (n_train,)
        The positions of the rows to fit to. `is_case` marks their cases, whose label is `case`.
    offset : float
        What turns log odds among those rows into the population's.
    """
    X = admit(X)
    half = rng.integers(2, size=n_rows(X), dtype=bool)
    by_half_and_class = np.bincount(2 * half[train] + is_case, minlength=4)
    if by_half_and_class.min() < _FEWEST_PER_HALF:
        return np.ones(len(half))

    if guide is None:
        scores = default_log_odds(X, train, is_case, half)
    else:
        scores = _cross_fitted_log_odds(guide, X, y, case, train, half)

    held_out = scores[train]
    centre = held_out.mean()
    spread = held_out.std() or 1.0
    intercept, (slope,) = ridge_logit((held_out[:, None] - centre) / spread, is_case)
    # In place, since there is a score for every row of the population.
    scores -= centre
    scores *= max(slope, 0) / spread
    scores += intercept + offset
    return expit(scores, out=scores)


def _cross_fitted_log_odds(guide: Any, X: Any, y: Any, case: Any, train: np.ndarray, half: np.ndarray) -> np.ndarray:
    """Each row's log odds, from a clone fitted to the training rows of the other half."""
    log_odds = np.empty(len(half))
    for side in [False, True]:
        fitted_to = train[half[train] != side]
        scored = np.flatnonzero(half == side)
        model = clone(guide).fit(take_rows(X, fitted_to), take_rows(y, fitted_to))
        log_odds[scored] = _log_odds(model, take_rows(X, scored), case)
    return log_odds


def _log_odds(model: Any, X: Any, case: Any) -> np.ndarray:
    """Finite log odds of a case; or the decision function, of a model without probabilities."""
    labels = plain_list(np.asarray(model.classes_))
    if plain(case) not in labels:
        raise ValueError(f"pilot has the classes {labels}, which lack the cases' label {case!r}.")
    position = labels.index(plain(case))

    if not hasattr(model, "predict_proba"):
        scores = model.decision_function(X)
        if scores.ndim == 2:
            return scores[:, position]
        # With two classes there is one score, which favours the second.
        return scores if position == 1 else -scores

    log_odds = logit(model.predict_proba(X)[:, position])
    n_missing = np.isnan(log_odds).sum()
    if n_missing:
        raise ValueError(f"pilot predicted NaN for {n_missing} rows. It must give every row a probability.")
    finite = log_odds[np.isfinite(log_odds)]  # trees predict 0 and 1
    return log_odds.clip(finite.min(initial=-1.0), finite.max(initial=1.0))
