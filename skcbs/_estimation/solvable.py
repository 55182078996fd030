"""All that the solver asks of a likelihood. It need not be a sum of one term per row."""

from typing import Protocol

import numpy as np

from skcbs._models.index import Index
from skcbs._numerics.newton import Point


class Solvable(Protocol):
    """A log likelihood that sees its parameters only through comparisons of what happened with what did not.

    A likelihood by row compares each row's class with the other classes, and one by set compares a case with a control
    of its set. Aliasing and separation are properties of the comparisons, so the solver finds both without knowing
    which it has.
    """

    @property
    def index(self) -> Index:
        """Z. A direction that favours every row's outcome in it separates the classes."""

    @property
    def outcome(self) -> np.ndarray:
        """The class that happened in each row, (n_rows,)."""

    @property
    def is_concave(self) -> bool:
        """Whether that is known. It then has one maximum, and no row's information is negative."""

    def start(self) -> np.ndarray:
        """Parameters at which the likelihood is finite."""

    def evaluate(self, params: np.ndarray, with_hessian: bool) -> Point:
        """Its value and gradient, and if asked its negated Hessian.

        With the Hessian, the point's detail holds residuals r, (K, n_rows), such that the gradient is Z'r. A residual
        has the sign that favours its outcome, and vanishes as that outcome becomes certain.
        """

    def comparisons(self, residual: np.ndarray) -> Index:
        """For each row, the comparison that is hardest to win at a point with these residuals. By row, that is Z."""

    def subsample(self) -> "Solvable | None":
        """A likelihood of few rows or sets, weighted to stand for all, whose maximum is a warm start.

        None if the data are too few to gain from one.
        """
