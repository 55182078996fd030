"""What a wrapped model's predictions for the rows that it was fitted to say of it.

A correction takes the model to give the probabilities of the sample. Class weights, resampling, priors and a penalised
intercept all break that. They go by many names, but all make the model miss the mix of classes in its own rows.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcbs._inputs.frames import copy_rows, take_rows
from skcbs._numerics.weights import or_ones
from skcbs._sampling.select import draw_rows, tally

_MOST_ROWS_PER_CLASS = 5_000  # a mean over so many is known to a few percent
_MOST_IMBALANCE = 1.25  # a factor on the odds, which is how far the corrected risks would be off
_CHANCE = 2.0  # standard deviations, for models that were fitted to only some of the rows
_MEMORISED = 0.97  # of every class; a forest of full trees gets 1, and a calibrated model seldom 0.9 of the rare class


@dataclass(frozen=True)
class OwnRows:
    """A model's predictions for its own rows, or for a fixed draw of them if they are many.

    Attributes
    ----------
    proba : ndarray of shape (n_rows, n_classes)
    outcome : ndarray of shape (n_rows,)
    weights : ndarray of shape (n_rows,)
        The weights of the fit, raised so that the drawn rows stand for all.
    """

    proba: np.ndarray
    outcome: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, model: Any, X: Any, outcome: np.ndarray, weights: np.ndarray | None, *, every_row: bool) -> Self:
        weights = or_ones(weights, len(outcome))
        counts = tally(outcome, len(model.classes_))
        if not every_row and counts.max() > _MOST_ROWS_PER_CLASS:
            sizes = np.minimum(counts, _MOST_ROWS_PER_CLASS)
            drawn = draw_rows(outcome, counts, sizes, np.random.default_rng(0))
            X, outcome = take_rows(X, drawn), outcome[drawn]
            weights = weights[drawn] * (counts / sizes)[outcome]
        return cls(np.asarray(model.predict_proba(copy_rows(X)), dtype=float), outcome, weights)

    @property
    def observed(self) -> np.ndarray:
        """The weight of each class."""
        return np.bincount(self.outcome, self.weights)

    @property
    def expected(self) -> np.ndarray:
        """The weight that the model expects of each class."""
        return self.weights @ self.proba

    def misses_mix(self) -> bool:
        """Whether the model gives some class more or less probability than these rows bear out.

        At the optimum of any model with a free intercept, the probability that a class gains from the other classes'
        rows equals what its own rows lose: Σ(y ≠ j) p_j = Σ(y = j) (1 − p_j). Weighting the class by w makes the
        ratio of the two w. That shows even in an overfitted model, whose expected counts are all but exact.
        """
        is_own = self.outcome[:, None] == np.arange(self.proba.shape[1])
        gained = self.weights @ (self.proba * ~is_own)
        lost = self.weights @ ((1 - self.proba) * is_own)
        noise = np.sqrt(np.square(self.weights) @ np.square(is_own - self.proba))
        lopsided = np.maximum(gained, lost) > _MOST_IMBALANCE * np.minimum(gained, lost)
        beyond_chance = np.abs(gained - lost) > _CHANCE * noise
        return bool((lopsided & beyond_chance).any())

    def are_memorised(self) -> bool:
        """Whether nearly all rows of every class are classified rightly. Doing so for a common class is no feat."""
        right = self.proba.argmax(axis=1) == self.outcome
        return bool((np.bincount(self.outcome, self.weights * right) > _MEMORISED * self.observed).all())
