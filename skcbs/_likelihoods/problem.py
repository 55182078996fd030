"""The data of a fit, and what every likelihood of them gives. Parameters are in the basis of the `Index`."""

from typing import NamedTuple, Protocol

import numpy as np

from skcbs._designs.clusters import Clusters
from skcbs._designs.strata import Strata
from skcbs._likelihoods.scores import Scores
from skcbs._models.index import Index
from skcbs._models.link import Link
from skcbs._numerics.newton import Point


class Problem(NamedTuple):
    """The features as an index, the model's link, and how the rows were drawn and may depend on each other."""

    index: Index  # type: ignore[assignment]
    link: Link
    strata: Strata
    clusters: Clusters | None = None

    @property
    def unit(self) -> float:
        """The mean frequency of a row, which is what one row weighs in a log likelihood."""
        return float(self.strata.class_counts.sum() / self.index.n_rows)


class Likelihood(Protocol):
    """A log likelihood of the parameters."""

    def evaluate(self, params: np.ndarray, with_hessian: bool) -> Point:
        """Its value and gradient, and if asked its negated Hessian and whatever `scores` needs."""

    def scores(self, point: Point) -> Scores:
        """What each row adds to the gradient, at a point that was evaluated with its Hessian."""
