"""A sample, with what else the wrapped model is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skcbs._estimators.sample import Sample
from skcbs._estimators.wrapped.fit_params import FitParams


@dataclass(frozen=True, kw_only=True)
class WrappedSample(Sample):
    """A `Sample` for `CorrectedClassifier`.

    Attributes
    ----------
    params : FitParams
    member_shares : ndarray of shape (n_classes,)
        The share of each class's rows that one model is fitted to. It is under 1 only in an ensemble's pool.
    n_given : int or None
        The number of rows that ``fit`` was given; None for a lazy frame.
    """

    params: FitParams
    member_shares: np.ndarray
    n_given: int | None

    def with_other_rows(self, transform: Callable[[Any], Any]) -> Self:
        return replace(self, params=self.params.with_evaluation(lambda sets: sets.transformed(transform)))
