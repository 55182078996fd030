"""What all designs share."""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from skcbs._designs.rows import Rows, read_rows
from skcbs._designs.strata import Strata
from skcbs._inputs.frames import as_names, get_column
from skcbs._inputs.labels import count_codes
from skcbs.exceptions import DesignError

# The log likelihood ratio that marks rows as population data. A true sample reaches it at most once in e^7 times.
_EVIDENCE = 7.0


class ClassMix(NamedTuple):
    """The share of each class in the sample that a model was fitted to, and in its population."""

    sample: np.ndarray
    population: np.ndarray


class Design(BaseEstimator):
    """How the rows were drawn. A design is only a description: it is never fitted, and never changes.

    A new design gives `_resolve` and `_describe`, and `_scoring_weights` if the default does not suit.
    """

    cells: Any = None
    _id_columns: Sequence[Any] = ()  # set by whatever drew the rows, so that their ids never become features

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        twin._id_columns = self._id_columns
        return twin

    def _snapshot(self) -> Self:
        """A copy that no later change to the caller's tables or lists can reach."""
        twin = copy(self)
        for name, value in vars(self).items():
            # A mapping's keys and numbers cannot change, and it may have millions.
            setattr(twin, name, dict(value) if isinstance(value, Mapping) else deepcopy(value))
        return twin

    def _hidden_names(self) -> list[Any]:
        """The columns of X that nothing may make features of."""
        return [*self._rate_names(), *self._id_columns]

    def _cell_names(self) -> list[Any]:
        """The columns of X that hold the cells."""
        return as_names(self.cells, "cells")

    def _rate_names(self) -> list[Any]:
        """The columns of X that hold rates."""
        return []

    def _read(self, X: Any, y: Any, cells: Any = None, sample_weight: Any = None) -> Rows:
        """Code the columns that this design uses."""
        rows = read_rows(X, y, self._cell_names(), cells, sample_weight)
        rates = {name: get_column(X, name, "rates") for name in self._rate_names()}
        return replace(rows, rate_columns=rates) if rates else rows

    def _resolve(self, rows: Rows) -> Strata:
        """Check the design against the rows, and work out their rates."""
        raise NotImplementedError

    def _doubt(self, strata: Strata) -> str | None:
        """What to warn of at a fit, where the design could be meant as given but looks like a common mistake."""
        return None

    def _describe(self) -> str:
        """A few words for the header of a summary."""
        raise NotImplementedError

    def _scoring_weights(self, rows: Rows, fitted: ClassMix | None = None) -> np.ndarray:
        """Weights, frequencies included, under which scored rows stand for the population.

        The rows may be a fold of the sample or a hold-out of the population: the weights suit them, or this refuses.
        """
        return self._resolve(rows).population_weights()


def refuse_sample_data(rows: Rows, fitted: ClassMix) -> None:
    """Refuse rows, meant to be population data, whose mix of classes is the sample's and far from the population's."""
    counts = count_codes(rows.outcome, len(rows.classes), rows.frequency)
    odds = np.log(fitted.sample / fitted.population)
    misfit = counts @ np.log(counts / counts.sum() / fitted.sample)
    if np.ptp(odds) > np.log(2) and counts @ odds > _EVIDENCE > misfit:
        raise DesignError(
            "These rows look like the sample that the model drew, but a model with a sampler scores population data. "
            "To score a sample, use population_scorer(metric, model.design_) (model[-1].design_ for a pipeline)."
        )


def refuse_population_data(present: np.ndarray, sample: np.ndarray, population: np.ndarray) -> None:
    """Refuse rows whose mix of strata is far likelier under the population's mix than under the sample's."""
    seen = present > 0
    odds = (population[seen] / population.sum()) / (sample[seen] / sample.sum())
    if present[seen] @ np.log(odds) > _EVIDENCE:
        raise DesignError(
            "These rows look like population data, not like rows of the sample that the design describes, so its "
            "rates would weight them wrongly. Score population data with no weights: use scikit-learn's metrics, "
            "or population_scorer(metric, RandomSample())."
        )
