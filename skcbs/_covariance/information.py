"""The covariance that follows from the model being right. Its meat is the information I, less what the design fixed.

The bread B is the inverse of I + Ω, for a ridge Ω, so B I B is B − B Ω B. Any weak prior counts as information here,
so that a separated term leaves risks uncertain.
"""

from enum import Enum, auto

import numpy as np

from skcbs._designs.totals.strata import KnownShares, KnownTotals
from skcbs._estimation.conditional import ConditionalEstimate
from skcbs._estimation.cosslett import THIN, ProfileEstimate
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.solution import Solution
from skcbs._likelihoods.conditional import absorbs_rates
from skcbs._models.link import LogitFamily
from skcbs._numerics.linalg import divide, sandwich, weighted_outer

_ROUNDING = 1e-15  # of a difference, relative to its terms


class Information(Enum):
    """A meat that follows from the model."""

    PLAIN = auto()
    GIVEN_SIZES = auto()
    OF_PROFILE = auto()


def model_covariance(estimate: Estimate) -> tuple[np.ndarray, Information] | None:
    """None where the estimator does not assume the model, or the formula would be too noisy."""
    if estimate.method is Method.WEIGHTED:
        return None
    if isinstance(estimate, ConditionalEstimate):
        return _conditional_covariance(estimate)
    if isinstance(estimate, ProfileEstimate):
        return _of_information(estimate.solution) + _survey_noise(estimate), Information.OF_PROFILE
    return _of_information(estimate.solution), Information.PLAIN


def _of_information(solution: Solution) -> np.ndarray:
    """B I B, in a new array."""
    bread = solution.bread
    if solution.penalty is None:
        return bread.copy()
    matrix = bread - sandwich(bread, solution.penalty)
    # The rows say nothing of a column of zeros, so what is left of its variance is rounding.
    is_empty = matrix.diagonal() <= _ROUNDING * bread.diagonal()
    matrix[is_empty] = matrix[:, is_empty] = 0.0
    return matrix


def pairs_of_rows(estimate: Estimate) -> np.ndarray | None:
    """The covariance between rows that leave-one-out offsets bring, if there is any."""
    if isinstance(estimate, ConditionalEstimate) and estimate.pairs is not None:
        return estimate.pairs.params
    return None


def _conditional_covariance(estimate: ConditionalEstimate) -> tuple[np.ndarray, Information] | None:
    """The meat is I − Σ_h (1/n_h − 1/N_h) a_h a_h' (Breslow and Cain 1988).

    a_h is the derivative of the score in log π_h.
    """
    strata, bread = estimate.problem.strata, estimate.solution.bread
    if isinstance(strata, KnownTotals) and _difference_is_noisy(strata):
        return None
    matrix = _of_information(estimate.solution)
    pairs = pairs_of_rows(estimate)
    if pairs is not None:
        matrix += sandwich(bread, pairs)
    if not isinstance(strata, KnownTotals):
        return matrix, Information.PLAIN
    by_stratum = (strata.membership @ _rate_derivatives(estimate)).reshape(-1, len(bread))
    matrix -= strata.variance().fixed_size_term(by_stratum @ bread)
    return matrix, Information.GIVEN_SIZES


def _difference_is_noisy(strata: KnownTotals) -> bool:
    """Whether the information less the term for fixed sizes is unreliable, so that a sandwich is better.

    With shares by cell, the two are nearly equal. With thin cells and plain offsets, noise inflates the second.
    """
    if strata.n_cells == 1 or strata.leaves_one_out:
        return False
    return isinstance(strata, KnownShares) or strata.thinness > THIN


def _rate_derivatives(estimate: ConditionalEstimate) -> np.ndarray:
    """The a_h by cell and class, (n_cells, n_classes, P), which are `CellMoments.cross`.

    Where a log rate only moves the intercepts, they are read from the information, with no pass over the rows.
    """
    index, link, strata, _ = estimate.problem
    if not absorbs_rates(estimate.problem):
        return estimate.cell_moments.cross
    assert isinstance(link, LogitFamily)
    offset_per_log_rate = link.offsets(np.eye(strata.n_classes)).T
    as_intercepts = np.array([index.constants(offset) for offset in offset_per_log_rate])
    return (as_intercepts @ estimate.information)[None]


def _survey_noise(estimate: ProfileEstimate) -> np.ndarray | float:
    """The noise that is lost where a survey's counts N were fitted as larger ones, Ñ.

    Its meat is Σ_h (1/N_h − 1/Ñ_h) T_h T_h'.
    """
    likelihood, strata = estimate.likelihood, estimate.likelihood.strata
    surveyed, fitted = strata.counted[: strata.n_cells], likelihood.inner.population
    lost = (divide(1, surveyed) - divide(1, fitted)).ravel()
    if not (lost > 0).any():
        return 0.0
    score_totals = likelihood.scores(estimate.point).sums(strata.stratum, len(lost))
    return weighted_outer(score_totals @ estimate.solution.bread, lost)
