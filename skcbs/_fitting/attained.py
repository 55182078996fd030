"""The log likelihood at a fit's estimates, and whether it may be set against that of another fit."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from skcbs._designs.strata import Strata
from skcbs._estimation.bias import SAME_WEIGHT
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.solution import Options
from skcbs._likelihoods.conditional import ConditionalLikelihood
from skcbs._likelihoods.profile import ProfileLikelihood


class Pseudo(Enum):
    """Why what was maximised is not taken for the likelihood of the data, so that its ratios are not chi-squared."""

    UNEQUAL_WEIGHTS = auto()
    ROBUST = auto()
    CLUSTERS = auto()
    LEAVE_ONE_OUT = auto()


class Attained(NamedTuple):
    """A likelihood at the estimates.

    Attributes
    ----------
    log_likelihood : float
        Without penalties, and with design weights scaled to a mean of 1.
    n_params : int
        Those that were estimated: the terms that are not aliased, and any unknown rates.
    pseudo : Pseudo or None
        None for a true likelihood.
    is_maximum : bool
        False if a penalty, a prior, Firth's correction or the solver left the estimates elsewhere.
    """

    log_likelihood: float
    n_params: int
    pseudo: Pseudo | None
    is_maximum: bool

    @property
    def aic(self) -> float | None:
        """−2 log L + 2k (Akaike 1974), for the maximum of a true likelihood."""
        if self.pseudo is not None or not self.is_maximum:
            return None
        return -2 * self.log_likelihood + 2 * self.n_params


def attained_by(estimate: Estimate, options: Options) -> Attained:
    """It is read from the solver's last point. Under King and Zeng's correction it is that of the plain maximum."""
    likelihood, solution, strata = estimate.likelihood, estimate.solution, estimate.problem.strata
    value = estimate.point_log_likelihood if options.bias_correction == "firth" else estimate.log_likelihood
    if isinstance(likelihood, ConditionalLikelihood | ProfileLikelihood):
        value += likelihood.constant()
    if estimate.method is Method.WEIGHTED:
        value *= strata.rarest_weight / _mean_weight(strata)  # it was on the scale of the rarest class
    is_maximum = solution.converged and solution.whole_penalty is None and options.bias_correction != "firth"
    return Attained(float(value), int(np.count_nonzero(~solution.aliased)), _pseudo(estimate, options), is_maximum)


def _pseudo(estimate: Estimate, options: Options) -> Pseudo | None:
    if estimate.method is Method.WEIGHTED and not _has_equal_weights(estimate.problem.strata):
        return Pseudo.UNEQUAL_WEIGHTS
    if options.cov_type == "robust":
        return Pseudo.ROBUST
    if estimate.problem.clusters is not None:
        return Pseudo.CLUSTERS
    if estimate.method is Method.LEAVE_ONE_OUT_OFFSETS:
        return Pseudo.LEAVE_ONE_OUT
    return None


def _mean_weight(strata: Strata) -> float:
    return float(strata.class_totals.sum() / strata.class_counts.sum())


def _has_equal_weights(strata: Strata) -> bool:
    """Rates by row count as unequal, which spares a pass over them."""
    if strata.varies_by_row:
        return False
    weights = strata.stratum_weights()[strata.drawn > 0]
    return bool(weights.max() <= weights.min() * (1 + SAME_WEIGHT))
