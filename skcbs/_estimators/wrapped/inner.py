"""A wrapped classifier: what it must be, and where its parameters go."""

from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skcbs._estimators.base import DesignedClassifier
from skcbs._estimators.unwrap import transformers_of, unwrap
from skcbs._inputs.labels import plain_list
from skcbs._inputs.messages import listing
from skcbs.exceptions import DesignError

# LogisticRegression stops when the gradient of the mean loss is under tol, and that gradient scales with the
# prevalence. A slope was off by 4% at a prevalence of 10 tols, and by 55% at 1.
_LEAST_SHARE_IN_TOLS = 20


def check_inner(estimator: Any) -> None:
    """Refuse what is no classifier, or needs no correction."""
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(f"estimator must be a classifier instance; got {estimator!r}.")
    model = unwrap(estimator)[-1]
    if isinstance(model, DesignedClassifier):
        raise DesignError(
            f"The wrapped {type(model).__name__} corrects for a design itself, so it would be corrected twice. Give "
            "it the design, and use it without CorrectedClassifier."
        )


def is_logit(estimator: Any) -> bool:
    """Whether the whole model is a logit: its last step is one, and no step before that has seen the labels.

    A step such as TargetEncoder gives the model's own rows away, so they cannot stand in for held-out ones.
    """
    steps = [step for layer in unwrap(estimator) for step in transformers_of(layer)]
    return _ends_in_logit(estimator) and not any(map(learns_from_labels, steps))


def learns_from_labels(step: Any) -> bool:
    nested = step.get_params(deep=True).values() if hasattr(step, "get_params") else ()
    parts = [part for part in (step, *nested) if isinstance(part, BaseEstimator)]
    return any(get_tags(part).target_tags.required for part in parts)


def _ends_in_logit(estimator: Any) -> bool:
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV  # slow to import

    return isinstance(unwrap(estimator)[-1], LogisticRegression | LogisticRegressionCV)


def check_converges(estimator: Any, rarest_share: float) -> None:
    """Refuse design weights under which LogisticRegression stops early, as it does with no warning."""
    if _ends_in_logit(estimator) and rarest_share < _LEAST_SHARE_IN_TOLS * unwrap(estimator)[-1].tol:
        raise DesignError(
            f"With weights that make a class {rarest_share:.2g} of the total, LogisticRegression stops far from the "
            "optimum. Use WESMLClassifier, which is the same weighted fit and converges at any prevalence."
        )


def check_fitted_inner(fitted: Any, classes: np.ndarray) -> None:
    """Refuse a model that gives no probabilities of these classes. Some, such as a stack, know only once fitted."""
    if not hasattr(fitted, "predict_proba"):
        name = type(unwrap(fitted)[-1]).__name__
        raise TypeError(
            f"{name} has no predict_proba, so there is nothing to correct. Wrap CalibratedClassifierCV({name}(...))."
        )
    own = plain_list(np.asarray(fitted.classes_))
    if own != plain_list(classes):
        raise ValueError(
            f"The wrapped model has the classes {listing(own)}, but y has {listing(classes)}. They must be the same, "
            "and in that order."
        )


def final_classifier(estimator: Any) -> tuple[Any, str]:
    """The model that the parameters of `fit` reach, and what their names must start with to reach it."""
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        classifier, prefix = final_classifier(step)
        return classifier, f"{name}__{prefix}"
    inner = passed_to(estimator)
    return (estimator, "") if inner is None else final_classifier(inner)


def passed_to(estimator: Any) -> Any:
    """What a search hands its fit parameters to, as they are; None for any other model."""
    # One that names the weights, as bagging does, may use them itself.
    uses_weights = "sample_weight" in signature(estimator.fit).parameters
    if uses_weights or isinstance(estimator, FrozenEstimator) or not _takes_any_argument(estimator):
        return None
    return estimator.get_params(deep=False).get("estimator")


def check_takes_weights(classifier: Any) -> None:
    if "sample_weight" not in signature(classifier.fit).parameters and not _takes_any_argument(classifier):
        raise DesignError(
            f"{type(classifier).__name__}.fit takes no sample_weight, which method='weights', frequencies and rates "
            "that vary within a class all need. Use a classifier that takes weights, such as "
            "HistGradientBoostingClassifier."
        )


def _takes_any_argument(estimator: Any) -> bool:
    return any(argument.kind == Parameter.VAR_KEYWORD for argument in signature(estimator.fit).parameters.values())
