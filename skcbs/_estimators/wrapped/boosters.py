"""Where LightGBM, XGBoost and CatBoost depart from scikit-learn's conventions, and from each other's."""

from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import clone

# The argument that weighs evaluation sets, in LightGBM, XGBoost and scikit-learn. CatBoost has none.
WEIGHT_ARGUMENTS = ("eval_sample_weight", "sample_weight_eval_set", "sample_weight_val")
_POOL_ARGUMENTS = ("cat_features", "text_features", "embedding_features")


def is_from(library: str, model: Any) -> bool:
    """Whether the model's class, or one that it extends, belongs to this library. That imports nothing."""
    return any(each.__module__.partition(".")[0] == library for each in type(model).__mro__)


def unfitted_copy(estimator: Any, classifier: Any) -> Any:
    """A clone. CatBoost copies a list of ``cat_features`` whenever it is asked for it, which ``clone`` rejects."""
    return deepcopy(estimator) if is_from("catboost", classifier) else clone(estimator)


def labels_for(classifier: Any, classes: np.ndarray) -> np.ndarray:
    """The labels to fit with. XGBoost takes only 0, 1, ..."""
    return np.arange(len(classes)) if is_from("xgboost", classifier) else classes


def weight_argument(classifier: Any) -> str | None:
    """The one of `WEIGHT_ARGUMENTS` that its ``fit`` has."""
    arguments = signature(classifier.fit).parameters
    return next((name for name in WEIGHT_ARGUMENTS if name in arguments), None)


def weighted_pool(classifier: Any, X: Any, y: np.ndarray, weights: np.ndarray, fit_params: dict[str, Any]) -> Any:
    """An evaluation set for CatBoost, which takes its weights in no other form."""
    from catboost import Pool

    given = classifier.get_params() | fit_params
    return Pool(X, y, weight=weights, **{name: given.get(name) for name in _POOL_ARGUMENTS})
