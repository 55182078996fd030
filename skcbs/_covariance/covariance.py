"""The covariance of an estimate, B M B (Huber 1967; White 1982).

The bread B is the inverse of the negated Hessian. The meat M is the covariance of the summed scores.

The meat either follows from the model (`information.py`) or is estimated from the scores' spread under the design
(`_designs/variance.py`). `covariance_of` is the one place that chooses.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from skcbs._covariance.information import Information, model_covariance, pairs_of_rows
from skcbs._covariance.unseen import unseen_variance
from skcbs._designs.totals.strata import KnownTotals
from skcbs._estimation.estimate import Estimate
from skcbs._estimation.solution import Options, Solution
from skcbs._numerics.linalg import nearest_semidefinite, sandwich

_ROUNDING = 1e-9  # of a term's inverse curvature: a variance that is negative by less is one that the design makes zero


class Sandwich(Enum):
    """A meat that was estimated from the scores."""

    PLAIN = auto()
    STRATIFIED = auto()
    CLUSTERED = auto()
    DYADIC = auto()


@dataclass(frozen=True)
class Covariance:
    """The covariance of a fit's parameters, and how it was found.

    Attributes
    ----------
    matrix : ndarray of shape (P, P)
    kind : Information or Sandwich
    unseen : ndarray of shape (P, P) or None
        The variance of the summed scores that the residuals do not show, if `holds_unseen`. Any other sandwich of this
        fit needs it too.
    cluster_counts : tuple of int
        The number of clusters in each way, if there are any.
    is_widened : bool
        Whether it was stretched to a profile likelihood of the shares.
    """

    matrix: np.ndarray
    kind: Information | Sandwich
    unseen: np.ndarray | None
    cluster_counts: tuple[int, ...] = ()
    is_widened: bool = False

    @property
    def holds_unseen(self) -> bool:
        """Whether the fit looked for it. It costs an eigendecomposition, so most fits that need none do not."""
        return self.kind not in (Information.PLAIN, Information.GIVEN_SIZES)

    @property
    def df(self) -> float:
        """The degrees of freedom. Clustered errors rest on one number per cluster, so their intervals are Student's."""
        return min(self.cluster_counts) - 1 if self.cluster_counts else np.inf


def covariance_of(estimate: Estimate, options: Options) -> Covariance | None:
    """By default from the model, wherever the estimator assumes it and the rows are independent; else a sandwich."""
    if options.cov_type is None:
        return None
    if options.cov_type == "design" and estimate.problem.clusters is None:
        covariance = _from_model(estimate, options)
        if covariance is not None:
            return covariance
    return _from_scores(estimate, options)


def covariance_in_any_case(estimate: Estimate, options: Options) -> Covariance:
    """`covariance_of`, even under ``cov_type=None``. The estimate must have its Hessian."""
    covariance = covariance_of(estimate, options._replace(cov_type=options.cov_type or "design"))
    assert covariance is not None
    return covariance


def _from_model(estimate: Estimate, options: Options) -> Covariance | None:
    found = model_covariance(estimate)
    if found is None:
        return None
    matrix, kind = found
    # Taking out the term for fixed sizes can leave a small sample with a negative variance.
    if (matrix.diagonal() < -_ROUNDING * estimate.solution.bread.diagonal()).any():
        return None
    # Only effects need the unseen variance. They can find it from the rows, unless it is that of a profile's start.
    return Covariance(matrix, kind, unseen_variance(estimate, options) if kind is Information.OF_PROFILE else None)


def _from_scores(estimate: Estimate, options: Options) -> Covariance:
    _, _, strata, clusters = estimate.problem
    meat, squares = strata.variance().meat(estimate.likelihood.scores(estimate.point), clusters)
    pairs = pairs_of_rows(estimate)
    if pairs is not None:
        meat = nearest_semidefinite(meat + pairs)
    unseen = unseen_variance(estimate, options, squares)
    matrix = _between_bread(estimate.solution, meat, unseen)
    if clusters is not None:
        return Covariance(matrix, Sandwich.DYADIC if clusters.dyadic else Sandwich.CLUSTERED, unseen, clusters.counts)
    return Covariance(matrix, Sandwich.STRATIFIED if isinstance(strata, KnownTotals) else Sandwich.PLAIN, unseen)


def _between_bread(solution: Solution, meat: np.ndarray, unseen: np.ndarray | None) -> np.ndarray:
    """B M B. The weak prior's own spread joins the meat, so that a separated term leaves risks uncertain."""
    if unseen is not None:
        meat = meat + unseen
    if solution.prior is not None:
        meat = solution.prior.add_to(meat)
    return sandwich(solution.bread, meat)
