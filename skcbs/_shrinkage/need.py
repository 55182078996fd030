"""Whether predictions from the estimates would overfit.

Noise in the estimates adds about ½ tr(V I) to the population's log loss, where V is their covariance and I is the
population's information (Takeuchi 1976). That excess is set against the log loss of a constant.
"""

import numpy as np

from skcbs._covariance.covariance import Covariance, covariance_in_any_case
from skcbs._estimation.cosslett import ProfileEstimate
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.solution import Options
from skcbs._likelihoods.conditional import ConditionalLikelihood
from skcbs._numerics.linalg import divide

_LEAST_SLOPES = 10  # a smaller model is never shrunk, so that its risks are those of a textbook
NEGLIGIBLE = 0.005  # an excess, as a share of the constant's loss. Shrinking can add no more than that to D².


def would_overfit(estimate: Estimate, covariance: Covariance | None, options: Options) -> bool:
    """The answer does not depend on ``cov_type``: where it needs a covariance that is missing, one is computed."""
    _, _, strata, clusters = estimate.problem
    n_slopes = _count_slopes(estimate)
    if not n_slopes or _is_small_model(estimate, n_slopes) or not strata.gives_shares:
        return False
    excess = excess_without_signal(estimate)
    if excess > NEGLIGIBLE:
        return True

    if estimate.method is Method.WEIGHTED:
        # The weighted likelihood is the population's own, so its trace is twice the excess in its own loss.
        constant_loss = entropy(strata.class_shares) * strata.class_totals.sum() / strata.rarest_weight
        most_trace = 2 * NEGLIGIBLE * constant_loss
        # A unit of weight w adds at most w times its information to the meat, so the trace is at most P w.
        if clusters is None and n_slopes * strata.heaviest_weight / strata.rarest_weight <= most_trace:
            return False
        return _trace(estimate, covariance, options) > most_trace

    if clusters is not None:
        excess *= max(_trace(estimate, covariance, options) / n_slopes, 1.0)
    # The better the classes are told apart, the less information the sample has. A row's information p (1 − p) and
    # its expected loss vanish together, so this library takes the one to fall in proportion to the other.
    return excess > NEGLIGIBLE * _unexplained_share(estimate)


def excess_without_signal(estimate: Estimate) -> float:
    """The excess, as a share of the constant's loss, were the slopes zero and the rows independent.

    Each column then adds ½ Σ_j Q_j (1 − Q_j) / n_j, for the population's shares Q and the sample's sizes n.
    """
    strata = estimate.problem.strata
    shares = strata.class_shares
    n_columns = _count_slopes(estimate) / (strata.n_classes - 1)
    return float(n_columns * divide(shares * (1 - shares), strata.class_counts).sum() / 2 / entropy(shares))


def _is_small_model(estimate: Estimate, n_slopes: int) -> bool:
    """Aliased slopes do not count, unless there are so few rows that any columns would be aliased."""
    index, _, strata, _ = estimate.problem
    n_declared = np.count_nonzero(~index.is_constant)
    lacks_rows = n_declared >= index.n_rows * (strata.n_classes - 1)
    return bool((n_declared if lacks_rows else n_slopes) < _LEAST_SLOPES)


def _count_slopes(estimate: Estimate) -> int:
    """Those that are not aliased."""
    return int(np.count_nonzero(~estimate.problem.index.is_constant & ~estimate.solution.aliased))


def entropy(totals: np.ndarray) -> float:
    """The log loss per unit of predicting, for everyone, the shares that these totals by class have."""
    shares = totals[totals > 0] / totals.sum()
    return float(-shares @ np.log(shares))


def _unexplained_share(estimate: Estimate) -> float:
    """1 − D² in the sample: the conditional likelihood's loss, over that of the sample's own shares."""
    if isinstance(estimate, ProfileEstimate):
        estimate = estimate.start
    assert isinstance(estimate.likelihood, ConditionalLikelihood)
    counts = estimate.problem.strata.class_counts
    loss = -(estimate.point.value + estimate.likelihood.constant())
    return loss / (counts.sum() * entropy(counts))


def _trace(estimate: Estimate, covariance: Covariance | None, options: Options) -> float:
    """tr(V H) over the slopes, for the likelihood's own information H. For independent, unweighted rows it is P."""
    if covariance is None:
        estimate = estimate.with_hessian()
        covariance = covariance_in_any_case(estimate, options)
    is_slope = ~estimate.problem.index.is_constant
    assert estimate.point.hessian is not None
    return float(np.einsum("pq,qp->p", covariance.matrix, estimate.point.hessian) @ is_slope)
