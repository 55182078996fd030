"""A table of estimates with their uncertainty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Estimates:
    """Estimates with standard errors, intervals and p-values."""

    terms: np.ndarray
    estimate: np.ndarray
    std_error: np.ndarray
    conf_low: np.ndarray
    conf_high: np.ndarray
    p_value: np.ndarray

    @classmethod
    def from_normal(
        cls,
        terms: Sequence[str],
        estimate: np.ndarray,
        std_error: np.ndarray,
        *,
        level: float,
        scale: str,
        quantity: str,
        title: str,
        facts: Mapping[str, str],
        remarks: np.ndarray,
    ) -> "Estimates":
        """From estimates that are normal on `scale`."""
        reach = special.ndtri((1 + level) / 2) * std_error
        back = np.exp if scale == "log" else np.asarray
        p_value = 2 * special.ndtr(-np.abs(estimate / std_error))
        shown_error = std_error * np.exp(estimate) if scale == "log" else std_error
        return cls(
            np.array(terms), back(estimate), shown_error, back(estimate - reach), back(estimate + reach), p_value
        )
