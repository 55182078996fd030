"""A fitted model for another prevalence.

Where the classes' shares go from Q to Q*, and the features within each class stay as they were, Bayes' rule gives

    P*(j | x) ∝ P(j | x) · Q*_j / Q_j

(Elkan 2001; Saerens, Latinne and Decaestecker 2002).
"""

from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from skcbs._deployment.linear_odds import multiply_odds
from skcbs._designs.entries import read_table, spelled
from skcbs._designs.event import has_natural_event
from skcbs._designs.rates import SamplingRates
from skcbs._designs.rows import Rows
from skcbs._designs.totals import PopulationShares
from skcbs._designs.unknown import UnknownShares
from skcbs._docstrings import with_shared_text
from skcbs._estimation.estimate import Method
from skcbs._estimators.corrected import CorrectedClassifier
from skcbs._estimators.linear import LinearClassifier
from skcbs._estimators.record import SampleRecord
from skcbs._estimators.unwrap import unwrap
from skcbs._inputs.messages import listing
from skcbs._inputs.numbers import is_number
from skcbs.exceptions import DesignError, IdentificationError

# These estimate the shares together with the slopes, so that neither can be moved without the other.
_SHARES_FROM_SHAPE = (Method.FREE_RATES, Method.NORMAL_FREE_SHARES, Method.NORMAL_SLOPES_ONLY)


@with_shared_text
def retarget(model: Any, shares: Any) -> Any:
    """Copy a fitted model for a population with another prevalence.

    It assumes that the features are distributed as before within each class. No rows are needed. Every row's odds are
    multiplied alike; in an ensemble, those of each of its models. A logit that was fitted under `UnknownShares` gains
    its intercept.

    Parameters
    ----------
    model : estimator or pipeline
        A fitted skcbs estimator, alone or in a pipeline. A fitted search gives its best estimator.
    shares : float or table
        The new population's share of each class, as ``{label: share}`` or counts from ``value_counts``. They are
        taken as exact. A lone number is the share of the event.

    Returns
    -------
    estimator or pipeline
        Its predictions, ``score``, ``summary`` and ``population_shares_`` are the new population's. Its ``design`` is
        unchanged, so fitting it again undoes the retargeting.

    See Also
    --------
    to_sklearn : Exports the result as plain scikit-learn objects.
    PopulationShares : Declares the prevalence before the fit.

    References
    ----------
    $prior_shift_sources

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit, retarget
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> model = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, [1] * 50 + [0] * 50)
    >>> retarget(model, 0.1).predict_proba([[0], [1]])[:, 1].round(4)
    array([0.0526, 0.25  ])
    """
    estimator = unwrap(model)[-1]
    if not isinstance(estimator, LinearClassifier | CorrectedClassifier):
        raise TypeError(
            f"model must be a fitted skcbs estimator, or a pipeline or fitted search of one; got "
            f"{type(estimator).__name__}, which does not know its population's shares. For another fitted classifier, "
            "fit CorrectedClassifier(FrozenEstimator(model), design) to its rows, and retarget that."
        )
    estimator._check_fitted()
    old_shares = _shares_of_predictions(estimator)
    new_shares = _read_shares(shares, estimator._record_, estimator.pos_label)
    log_ratios = np.log(new_shares / old_shares)

    twin = deepcopy(_without_searches(model))
    estimator = unwrap(twin)[-1]
    if isinstance(estimator, CorrectedClassifier):
        estimator.shift_ = estimator.shift_ + log_ratios - log_ratios[0]
    else:
        multiply_odds(estimator, log_ratios, new_shares)
    estimator.population_shares_ = new_shares
    estimator._record_ = replace(estimator._record_, target_shares=new_shares)
    return twin


def _without_searches(model: Any) -> Any:
    """The model with each search's best estimator in the search's place, since its scores are the old population's."""
    layers = unwrap(model)
    if len(layers) == 1:
        return model
    if isinstance(model, TunedThresholdClassifierCV):
        raise DesignError(
            "This threshold was tuned at the old prevalence, and may not suit the new. Retarget model.estimator_, and "
            "give the result a threshold: FixedThresholdClassifier(FrozenEstimator(retargeted), threshold=...)."
        )
    inner = _without_searches(layers[1])
    if isinstance(model, FrozenEstimator):
        return FrozenEstimator(inner)
    if isinstance(model, Pipeline):
        return _with(model, steps=[*model.steps[:-1], (model.steps[-1][0], inner)])
    if isinstance(model, FixedThresholdClassifier):
        return _with(model, estimator_=inner) if hasattr(model, "estimator_") else _with(model, estimator=inner)
    return inner


def _with(wrapper: Any, **attributes: Any) -> Any:
    """A shallow copy with these attributes."""
    twin = copy(wrapper)
    vars(twin).update(attributes)
    return twin


def _shares_of_predictions(estimator: LinearClassifier | CorrectedClassifier) -> np.ndarray:
    """The Q of the population that the fitted parameters describe; or a refusal."""
    record = estimator._record_
    if not record.class_counts.all():
        raise IdentificationError(
            f"Nobody chose {listing(record.classes[record.class_counts == 0])}, so it has no share to scale. Refit to "
            "the choice among the other alternatives."
        )
    if isinstance(record.design, SamplingRates) and record.design.rule is not None:
        _refuse_unsampled_cells(record.design)
    if isinstance(estimator, CorrectedClassifier):
        return estimator.population_shares_
    method = estimator._fit_.method
    if method is Method.BY_SET:
        estimator._check_level()
    if method in _SHARES_FROM_SHAPE:
        raise IdentificationError(
            "Under UnknownShares this model's slopes rest on its own estimate of the shares, so other shares cannot be "
            "put in their place. Refit with PopulationShares."
        )
    if estimator._fit_.identifies_level:
        return estimator.population_shares_
    # With no rates to offset, the intercepts are those of the sample (Prentice and Pyke 1979).
    return record.class_counts / record.class_counts.sum()


def _refuse_unsampled_cells(design: SamplingRates) -> None:
    if 0 in design._entries().values:
        raise IdentificationError(
            "Some cells were never sampled, so these rates do not tell the prevalence that the model's risks stand "
            "for. Refit with the sampler's design_, which has the counts, or draw with min_controls=2."
        )


def _read_shares(shares: Any, record: SampleRecord, pos_label: Any) -> np.ndarray:
    """The Q*, in the order of the classes."""
    labels = record.labels
    if is_number(shares):
        shares = _with_other_class(float(shares), record, pos_label)
    keys, values, _ = read_table(shares, "shares")
    strangers = [spelled(key) for key in keys if len(key) > 1 or key[0] not in labels]
    if strangers:
        raise DesignError(
            f"shares must have one entry for each of the model's labels, {listing(labels)}, with no cells or groups; "
            f"got the key {listing(strangers)}."
        )
    if all(is_number(value) and value >= 1 for value in values):  # counts
        shares = {key[0]: value / sum(values) for key, value in zip(keys, values, strict=True)}
    one_row_per_class = Rows(record.classes, np.arange(len(labels)))
    return PopulationShares(shares)._resolve(one_row_per_class).class_shares


def _with_other_class(share: float, record: SampleRecord, pos_label: Any) -> dict[Any, float]:
    labels = record.labels
    if len(labels) > 2:
        raise DesignError(f"A lone share is for two classes. Give {{label: share}} for each of {listing(labels)}.")
    if not 0 < share < 1:
        raise DesignError(f"A lone share is a prevalence, a fraction strictly between 0 and 1; got {share!r}.")
    if isinstance(record.design, UnknownShares) and pos_label is None and not has_natural_event(labels):
        raise DesignError(
            f"Under UnknownShares nothing says which of {listing(labels)} is the rare one, so a lone share could be "
            "that of either. Give {label: share} for both."
        )
    event = record.known_event()
    return {labels[event]: share, labels[1 - event]: 1 - share}
