"""Whether a user's own metric is a loss, which its values show and its name does not."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

# The most probability that is left for the other classes. Some is, so that a log loss stays finite. It is far under
# any prevalence, or predicting no case at all would be as well calibrated as being right.
_DOUBT = 1e-9


class Oracle(ClassifierMixin, BaseEstimator):
    """A classifier whose input is the position of the class that it is to predict."""

    def __init__(self, classes: np.ndarray) -> None:
        self.classes = self.classes_ = classes

    def predict(self, X: Any) -> Any:
        return self.classes_.take(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        n_classes = len(self.classes_)
        doubt = np.linspace(_DOUBT / 2, _DOUBT, len(X))[:, None]  # no ties, which a metric's quantiles may not bear
        return np.where(X[:, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> np.ndarray:
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs


def is_loss(metric_of: Callable[[np.ndarray], float], outcome: np.ndarray, n_classes: int) -> bool:
    """Whether right predictions give less than wrong ones, and no more than any one class for all rows does.

    The second test spares a function that only describes the predictions, such as the share of rows flagged.
    `metric_of` takes the position of each row's predicted class.
    """
    outcome = outcome.astype(np.intp)
    mistaken = (outcome + 1) % n_classes
    with np.errstate(all="ignore"):
        right = metric_of(outcome)
        wrong = _value_or_nan(metric_of, mistaken)
        if np.isnan(wrong):
            half_mistaken = np.where(np.arange(len(outcome)) % 2, mistaken, outcome)
            wrong = _value_or_nan(metric_of, half_mistaken)
        constants = (_value_or_nan(metric_of, np.full_like(outcome, label)) for label in range(n_classes))
        return right < wrong and not any(constant < right for constant in constants)


def _value_or_nan(metric_of: Callable[[np.ndarray], float], predicted: np.ndarray) -> float:
    """A metric such as the cost per case found need not be defined where no case is found."""
    try:
        return metric_of(predicted)
    except (ArithmeticError, ValueError):
        return np.nan
