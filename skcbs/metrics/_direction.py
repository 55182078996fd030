"""Whether a user's own metric is a loss, which its values show and its name does not."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

_DOUBT = 0.01  # the probability left for the other classes, so that a log loss stays finite


class Oracle(ClassifierMixin, BaseEstimator):
    """A classifier whose input is the position of the class that it is to predict."""

    def __init__(self, classes: np.ndarray) -> None:
        self.classes = self.classes_ = classes

    def predict(self, X: Any) -> Any:
        return self.classes_.take(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        n_classes = len(self.classes_)
        return np.where(X[:, None] == np.arange(n_classes), 1 - _DOUBT, _DOUBT / (n_classes - 1))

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
    with np.errstate(all="ignore"):
        right = metric_of(outcome)
        if not right < metric_of((outcome + 1) % n_classes):
            return False
        return not any(metric_of(np.full_like(outcome, label)) < right for label in range(n_classes))
