"""Where LightGBM, XGBoost and CatBoost depart from scikit-learn's conventions, and from each other's."""

from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import clone

# The argument that weighs evaluation sets, in LightGBM, XGBoost and scikit-learn. CatBoost has none.
WEIGHT_ARGUMENTS = ("eval_sample_weight", "sample_weight_eval_set", "sample_weight_val")
_POOL_ARGUMENTS = ("cat_features", "text_features", "embedding_features")
_OFFSETS = ("init_score", "base_margin", "baseline")
_EARLIER_MODELS = ("init_model", "xgb_model")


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


def refuse_offsets(classifier: Any, fit_params: dict[str, Any]) -> None:
    """A booster is fitted on top of its offsets, and predicts without them."""
    if not any(is_from(library, classifier) for library in ("lightgbm", "xgboost", "catboost")):
        return
    for name in _OFFSETS:
        if fit_params.get(name) is not None and np.ptp(np.asarray(fit_params[name]), axis=0).any():
            raise ValueError(f"The model's probabilities would leave {name} out, and be wrong. Make it a column of X.")


def refuse_earlier_model(fit_params: dict[str, Any]) -> None:
    """Before folds are fitted. A model to go on from may have seen the rows that they hold out."""
    for key, value in fit_params.items():
        if key.endswith(_EARLIER_MODELS) and value is not None:
            raise ValueError(
                f"Every fold would start from {key}, which may have seen its held-out rows, so the model cannot be "
                "recalibrated. Leave it out; or, if it was fitted to rows drawn at the same rates, use method='prior'."
            )


def switch_on_stopping(classifier: Any) -> None:
    """scikit-learn's boosters ignore an evaluation set beside 10,000 rows or fewer, and a draw is often that small."""
    if getattr(classifier, "early_stopping", None) == "auto":
        classifier.set_params(early_stopping=True)
