"""Looking through the wrappers that leave a model's probabilities as they are."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline


def unwrap(model: Any) -> list[Any]:
    """The model and what it wraps, from the outside in. The last is the one that makes the probabilities.

    It looks through pipelines, frozen models, and fitted searches and thresholds, nested in any order. It stops at
    calibrators and ensembles, whose probabilities are their own.
    """
    if isinstance(model, FrozenEstimator):  # first, since it answers for every attribute of what it holds
        inner = model.estimator
    elif isinstance(model, Pipeline):
        inner = model.steps[-1][1]
    elif isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        inner = getattr(model, "estimator_", model.estimator)
    else:
        inner = getattr(model, "best_estimator_", None)  # searches have no public base class
    return [model] if inner is None else [model, *unwrap(inner)]


def is_frozen(model: Any) -> bool:
    """Whether fitting leaves the innermost model as it is."""
    return any(isinstance(layer, FrozenEstimator) for layer in unwrap(model))


def transformers_of(layer: Any) -> list[Any]:
    """The steps that one layer applies to X when it predicts. Steps that are switched off, or only resample, do not."""
    if not isinstance(layer, Pipeline):
        return []
    return [step for _, step in layer.steps[:-1] if hasattr(step, "transform") and not hasattr(step, "fit_resample")]
