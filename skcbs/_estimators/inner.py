"""A wrapped classifier: what it must not do, and how it is given weights."""

from collections.abc import Iterator, Mapping
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skcbs._estimators.base import DesignedClassifier
from skcbs._sampling.base import Sampler
from skcbs.exceptions import DesignError

# Arguments of scikit-learn, imbalanced-learn, LightGBM, XGBoost and CatBoost that move the class mix, each with the
# value that does not. None never does.
_NEUTRAL = {
    **dict.fromkeys(["class_weight", "class_weights", "auto_class_weights", "sampling_strategy"]),
    **dict.fromkeys(["priors", "class_prior"]),
    **dict.fromkeys(["is_unbalance", "unbalance", "unbalanced_sets"], False),
    **dict.fromkeys(["scale_pos_weight", "pos_bagging_fraction", "neg_bagging_fraction", "fit_prior"], 1),
}
# LogisticRegression stops when the gradient of the mean loss is under tol, and that gradient scales with the
# prevalence. A slope was off by 4% at a prevalence of 10 tols, and by 55% at 1.
_LEAST_SHARE_IN_TOLS = 20


def check_inner(estimator: Any) -> None:
    """Refuse a classifier whose probabilities are not those of the rows that it is given."""
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(f"estimator must be a classifier instance; got {estimator!r}.")
    for culprit in _rebalancers(estimator):
        raise DesignError(
            f"The wrapped model changes the mix of classes itself, with {culprit}, so the corrected probabilities "
            "would be wrong. Remove that. To balance the classes, pass design=ChoiceBasedSampler(ratio=...) to "
            "CorrectedClassifier; to flag more cases, tune the threshold."
        )
    if not hasattr(estimator, "predict_proba"):
        name = type(last_step(estimator)).__name__
        raise TypeError(f"{name} has no predict_proba, so there is nothing to correct. Use CalibratedClassifierCV.")


def last_step(estimator: Any) -> Any:
    """The estimator at the end of any nested pipelines."""
    return last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def is_frozen(estimator: Any) -> bool:
    return isinstance(last_step(estimator), FrozenEstimator)


def is_logit(estimator: Any) -> bool:
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV  # slow to import

    return isinstance(last_step(estimator), LogisticRegression | LogisticRegressionCV)


def check_converges(estimator: Any, rarest_share: float) -> None:
    """Refuse design weights under which LogisticRegression stops early, as it does with no warning."""
    if is_logit(estimator) and rarest_share < _LEAST_SHARE_IN_TOLS * last_step(estimator).tol:
        raise DesignError(
            f"With weights that make a class {rarest_share:.2g} of the total, LogisticRegression stops far from the "
            "optimum. Use WESMLClassifier, which is the same weighted fit and converges at any prevalence."
        )


def fit_inner(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
    """Fit a clone. Weights go to the last step of a pipeline."""
    params = {} if weights is None else {_weight_argument(estimator): weights}
    # Nothing else is passed on, so users need not request the weights when routing is on.
    with config_context(enable_metadata_routing=False):
        fitted = clone(estimator)
        fitted.fit(X, y, **params)
    return fitted


def _weight_argument(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        return f"{name}__{_weight_argument(step)}"
    arguments = signature(estimator.fit).parameters
    if "sample_weight" not in arguments and all(each.kind != Parameter.VAR_KEYWORD for each in arguments.values()):
        raise DesignError(
            f"{type(estimator).__name__}.fit takes no sample_weight, which method='weights', frequencies and rates "
            "that vary within a class all need. Use a classifier that takes weights, such as WESMLClassifier or "
            "HistGradientBoostingClassifier, or a design without cells and method='auto'."
        )
    return "sample_weight"


def _rebalancers(part: Any) -> Iterator[str]:
    """Search an estimator, its parts and its search grids."""
    if isinstance(part, Sampler | DesignedClassifier) or hasattr(part, "fit_resample"):
        yield type(part).__name__
    elif isinstance(part, list | tuple):
        for item in part:
            yield from _rebalancers(item)
    elif isinstance(part, Mapping):
        for key, value in part.items():
            name = str(key).rpartition("__")[2]
            if name in _NEUTRAL and not _is_neutral(value, _NEUTRAL[name]):
                yield f"{name}={value!r}"
            yield from _rebalancers(value)
    elif hasattr(part, "get_params") and not (isinstance(part, type) or _only_transforms(part)):
        yield from _rebalancers(part.get_params(deep=False))


def _only_transforms(part: Any) -> bool:
    """A model inside a transformer, such as a feature selector, may weight as it likes."""
    return hasattr(part, "transform") and not hasattr(part, "predict") and not isinstance(part, Pipeline)


def _is_neutral(value: Any, neutral: Any) -> bool:
    if isinstance(value, list | tuple | np.ndarray):
        return all(_is_neutral(item, neutral) for item in value)
    return value is None or value == neutral
