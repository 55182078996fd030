"""What estimators and pipelines need of any sampler."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skcbs._designs.base import Design


@dataclass(frozen=True)
class Draw:
    """The rows that a sampler chose, in the containers and order that came in.

    Attributes
    ----------
    X, y
        The drawn rows. X keeps its cell and id columns, and has no outcome or rate column.
    indices : ndarray or None
        Their positions in the input; None for a lazy frame.
    cells
        Their cells, if the cells were given as values.
    frequency : ndarray or None
        The number of units drawn from each row, if there were frequency weights.
    rate_columns : mapping of name to ndarray
        The columns that the sampler's ``design_`` names as rates.
    """

    X: Any
    y: Any
    indices: np.ndarray | None
    cells: Any = None
    frequency: np.ndarray | None = None
    rate_columns: Mapping[Any, np.ndarray] = field(default_factory=dict)


class Sampler(BaseEstimator):
    """A rule for drawing from population data. A new sampler gives `_draw`."""

    design_: Design

    def _draw(self, X: Any, y: Any, cells: Any = None, sample_weight: Any = None) -> Draw:
        """Choose the rows, and set ``design_`` and the other fitted attributes."""
        raise NotImplementedError

    def _cell_names(self) -> list[Any]:
        """The columns of X that hold the cells."""
        return []

    def _id_names(self) -> list[Any]:
        """The columns of X that only identify rows, and so are never features."""
        return []
