"""Whether the cells, or the rows' rates, predict the outcome beyond the features. Offsets assume that they do not.

Both are score tests for added terms, in Neyman's (1959) C(α) form: the terms' scores, less what the fitted parameters
explain of them, against their variance.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from skcbs._covariance.covariance import Covariance, covariance_in_any_case
from skcbs._designs.strata import Strata
from skcbs._estimation.conditional import ConditionalEstimate
from skcbs._estimation.estimate import Estimate
from skcbs._estimation.solution import Options
from skcbs._inputs.messages import warn
from skcbs._likelihoods.leave_one_out import Pairs
from skcbs._models.link import LogitFamily, own_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import divide, invert, weighted_outer
from skcbs._numerics.weights import weigh
from skcbs.exceptions import DesignWarning

_LEVEL = 1e-3  # every fit is tested, so false alarms must be rare
_MOST_POOLS = 50
_MOST_TERMS = 1_000  # of the test of cells, whose time is their cube; past 21 classes there are fewer pools
_LEAST_CASES_PER_POOL = 10  # for a count that is near normal
_LEAST_VARIANCE = 0.1  # a floor on a tested score's variance, which is 1 with random sizes; less is mostly noise
_EXPLAINED = 1e-4  # the share of an added term's information that is left where it repeats the features


class ScoreTest(NamedTuple):
    """A chi-squared statistic, and the share of its tail that counts: half, if only one sign of the score does."""

    statistic: float
    df: int
    share_of_tail: float = 1.0


class _AddedTerms(NamedTuple):
    """The scores of D combinations of the added terms, which have unit variance if the sizes are random.

    Attributes
    ----------
    score : ndarray of shape (D,)
    from_added, from_params : ndarray of shape (n_added, D) and (P, D)
        A score is the added terms' scores times the first, less the parameters' scores times the second.
    """

    score: np.ndarray
    from_added: np.ndarray
    from_params: np.ndarray


def design_effect(estimate: Estimate, covariance: Covariance | None, options: Options) -> float:
    """The most that clusters inflate any term's variance.

    The tests assume independent rows, so their statistics are divided by this. A fit that has no `covariance`, under
    ``cov_type=None``, gets one for the purpose.
    """
    nothing_to_test = estimate.problem.strata.varies_by_class_alone
    if estimate.problem.clusters is None or nothing_to_test:
        return 1.0
    covariance = covariance or covariance_in_any_case(estimate, options)
    inflation = divide(covariance.matrix.diagonal(), estimate.solution.bread.diagonal())
    return max(1.0, float(inflation.max()))


def check_cell_effects(estimate: ConditionalEstimate, deflation: float) -> None:
    """Warn if the cells or the rates predict the outcome."""
    strata = estimate.problem.strata
    if strata.n_cells > 1 and (finding := _rejection(_cells_test(estimate), deflation)):
        warn(
            f"The cells predict the outcome beyond the features ({finding}). This estimator assumes that they do not, "
            "so its coefficients are biased. Make the cell a feature, or use WESMLClassifier, which does not "
            "assume it.",
            DesignWarning,
        )
    if strata.varies_by_row and (finding := _rejection(_rates_test(estimate), deflation)):
        warn(
            f"The rows' sampling rates predict the outcome beyond the features ({finding}). This estimator assumes "
            "that they do not, so its coefficients are biased. Add the features that the rates were made from, make "
            "the rates from the features alone (a sampler's pilot=), or use WESMLClassifier, which does not assume it.",
            DesignWarning,
        )


def _cells_test(estimate: ConditionalEstimate) -> ScoreTest:
    """Test a constant for each class but the first in each pool of neighbouring cells."""
    strata, moments = estimate.problem.strata, estimate.cell_moments
    starts = _pool_starts(strata)
    gradient = np.add.reduceat(moments.gradient[:, 1:], starts).ravel()
    added = _beyond_features(estimate, gradient, *_pooled(moments.information, moments.cross, starts))
    n_tested = len(added.score)
    if not n_tested:
        return ScoreTest(0.0, 0)

    # As in the parameters' covariance, fixed sizes take a term out, and leave-one-out offsets add one for pairs.
    variance = np.eye(n_tested) - _in_tested_scores(_fixed_size_term(estimate), starts, added)
    if estimate.pairs is not None:
        variance += _in_tested_scores(estimate.pairs, starts, added)
    values, vectors = np.linalg.eigh(variance)
    # s' V⁻¹ s, along the eigenvectors of V
    statistic = np.sum((added.score @ vectors) ** 2 / np.maximum(values, _LEAST_VARIANCE))
    return ScoreTest(float(statistic), n_tested)


def _pool_starts(strata: Strata) -> np.ndarray:
    """Each pool's first cell. Pools keep the counts near normal, and the cost linear."""
    cases = strata.drawn[: strata.n_cells, np.argmin(strata.drawn.sum(axis=0))]
    most_pools = min(_MOST_POOLS, _MOST_TERMS // (strata.n_classes - 1))
    if strata.n_cells <= most_pools and cases.min() >= _LEAST_CASES_PER_POOL:
        return np.arange(strata.n_cells)
    cases_per_pool = max(_LEAST_CASES_PER_POOL, cases.sum() / most_pools)
    cases_before = np.cumsum(cases) - cases
    return np.unique(cases_before // cases_per_pool, return_index=True)[1]


def _pooled(among_rates: np.ndarray, cross: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Covariances of the cells' log rates, among themselves and with the parameters, as those of the added terms."""
    among_added = block_diag(*np.add.reduceat(among_rates, starts)[:, 1:, 1:])
    return among_added, np.add.reduceat(cross, starts)[:, 1:].reshape(len(among_added), -1)


def _fixed_size_term(estimate: ConditionalEstimate) -> Pairs:
    """Σ_h (1/n_h − 1/N_h) a_h a_h', where a_h is the derivative of the scores in stratum h's log rate."""
    strata, moments = estimate.problem.strata, estimate.cell_moments
    of_rates, of_params = strata.by_group(moments.information), strata.by_group(moments.cross)
    n_cells, n_groups, n_params = of_params.shape
    removed = strata.variance().fixed_size_factors(n_cells * n_groups)
    weighted = of_rates.transpose(0, 2, 1) * removed.reshape(n_cells, 1, n_groups)
    return Pairs(weighted_outer(of_params.reshape(-1, n_params), removed), weighted @ of_params, weighted @ of_rates)


def _in_tested_scores(covariance: Pairs, starts: np.ndarray, added: _AddedTerms) -> np.ndarray:
    """A covariance of the scores of the cells' log rates and of the parameters, as one of the tested scores."""
    among_added, cross = _pooled(covariance.rates, covariance.cross, starts)
    from_added, from_params = added.from_added, added.from_params
    of_added = from_added.T @ among_added @ from_added
    of_params = from_params.T @ covariance.params @ from_params
    between = from_added.T @ cross @ from_params
    return of_added + of_params - between - between.T


def _rates_test(estimate: ConditionalEstimate) -> ScoreTest:
    """Test a free coefficient on the log rate, whose score is log π_y − Σ_j P*_j log π_j.

    P*_j is the row's probability of class j, given that it was drawn.
    """
    likelihood, index = estimate.likelihood, estimate.problem.index

    def part(rows: slice) -> tuple:
        data = index.block(rows)
        tilt = likelihood.tilt(data, estimate.solution.params, rows)
        log_rates = np.log(tilt.multipliers)
        by_class = log_rates - (tilt.proba * log_rates).sum(axis=0)
        weighted = weigh(tilt.proba * by_class, likelihood.weight, rows)
        gradient = weigh(own_values(by_class, likelihood.outcome[rows]), likelihood.weight, rows).sum()
        information = np.sum(weighted * by_class)
        cross = index.rmatvec(data, tilt.centred.mix(weighted))
        return gradient, information, cross

    gradient, information, cross = sum_blocks(part, index.n_rows, 2 * index.width)
    added = _beyond_features(estimate, np.array([gradient]), np.array([[information]]), cross[None])
    # Rates that favour surprising rows make the score negative. A cross-fitted guide makes it positive with no bias,
    # since each half's rates carry the other half's noise, so the test is one-sided.
    is_negative = np.sum(added.score * added.from_added) < 0
    if not is_negative:
        return ScoreTest(0.0, 0)
    return ScoreTest(float(added.score @ added.score), 1, share_of_tail=0.5)


def _beyond_features(
    estimate: ConditionalEstimate, gradient: np.ndarray, information: np.ndarray, cross: np.ndarray
) -> _AddedTerms:
    """Whiten g − C I⁻¹ g_θ, whose variance is J − C I⁻¹ C'. Combinations that repeat the features are dropped.

    g and J are the added terms' `gradient` and `information`, and g_θ and I are the parameters'.
    C is `cross`, the information between the two.
    """
    solution = estimate.solution
    regression = cross @ invert(_expected_information(estimate), ~solution.aliased)
    if solution.whole_penalty is not None:
        gradient = gradient - regression @ (solution.whole_penalty @ solution.params)  # g_θ is zero only without one
    scale = np.sqrt(divide(1, information.diagonal()))
    unexplained = information - regression @ cross.T
    values, vectors = np.linalg.eigh(unexplained * scale * scale[:, None])
    is_new = values > _EXPLAINED
    whiten = (vectors * scale[:, None])[:, is_new] / np.sqrt(values[is_new])
    return _AddedTerms(gradient @ whiten, whiten, regression.T @ whiten)


def _expected_information(estimate: ConditionalEstimate) -> np.ndarray:
    """J and C are expected, so an observed I would leave noise in their difference. A logit's two are the same."""
    if isinstance(estimate.problem.link, LogitFamily):
        return estimate.information
    return estimate.likelihood.expected_information(estimate.solution.params)


def _rejection(test: ScoreTest, deflation: float) -> str | None:
    """A test's result in words, if it rejects."""
    statistic = test.statistic / deflation
    p_value = test.share_of_tail * special.chdtrc(test.df, statistic) if test.df else 1.0
    if p_value >= _LEVEL:
        return None
    return f"score test: {statistic:.1f} on {test.df} degrees of freedom, p = {p_value:.1g}"
