"""A wrapped classifier: what it must be, and how it is given weights."""

from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skcbs._estimators.base import DesignedClassifier
from skcbs._estimators.unwrap import transformers_of, unwrap
from skcbs._inputs.frames import copy_rows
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
    return _ends_in_logit(estimator) and not any(map(_learns_from_labels, steps))


def _learns_from_labels(step: Any) -> bool:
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


def fit_inner(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
    """Fit a clone. Weights go to the last step of a pipeline."""
    # A model may rescale its weights in place, and they may be the caller's.
    params = {} if weights is None else {_weight_argument(estimator): weights.copy()}
    # Nothing else is passed on, so users need not request the weights when routing is on.
    with config_context(enable_metadata_routing=False):
        fitted = clone(estimator)
        fitted.fit(copy_rows(X), y, **params)
    return fitted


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


def _weight_argument(estimator: Any) -> str:
    """The name under which `fit` hands weights on to the classifier."""
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        return f"{name}__{_weight_argument(step)}"
    arguments = signature(estimator.fit).parameters
    if "sample_weight" in arguments:
        return "sample_weight"
    if any(argument.kind == Parameter.VAR_KEYWORD for argument in arguments.values()):
        inner = estimator.get_params(deep=False).get("estimator")  # a search passes its parameters on as they are
        return _weight_argument(inner) if isinstance(inner, Pipeline) else "sample_weight"
    raise DesignError(
        f"{type(estimator).__name__}.fit takes no sample_weight, which method='weights', frequencies and rates "
        "that vary within a class all need. Use a classifier that takes weights, such as "
        "HistGradientBoostingClassifier."
    )
