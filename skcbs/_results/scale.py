"""The scales on which an estimate is taken to be normal. Errors move between them by the delta method."""

from enum import Enum

import numpy as np
from scipy import special

from skcbs._numerics.linalg import divide


class Scale(Enum):
    """Differences are normal as they are, ratios in their logarithm, and probabilities in their log odds."""

    IDENTITY = "identity"
    LOG = "log"
    LOGIT = "logit"

    def transform(self, value: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A value v and its standard error, on this scale: d log v = dv / v, and d logit v = dv / (v (1 − v))."""
        if self is Scale.LOG:
            return np.log(value), error * divide(1, value)
        if self is Scale.LOGIT:
            return special.logit(np.minimum(value, 1)), error * divide(1, value * (1 - value))
        return value, error

    def inverse(self, estimate: np.ndarray) -> np.ndarray:
        """The value that an estimate on this scale stands for."""
        if self is Scale.LOG:
            return np.exp(estimate)
        if self is Scale.LOGIT:
            return special.expit(estimate)
        return np.asarray(estimate)

    def inverse_slope(self, estimate: np.ndarray) -> np.ndarray | float:
        """The derivative of `inverse`."""
        if self is Scale.LOG:
            return np.exp(estimate)
        if self is Scale.LOGIT:
            return special.expit(estimate) * special.expit(-estimate)
        return 1.0
