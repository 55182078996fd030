"""The binary logit and the softmax. No probability is found as one minus another, so tails stay exact."""

import numpy as np

from skcbs._models.link import LogitFamily, Terms, against_sign, own_values
from skcbs._numerics.row_matrices import RowMatrices, sums_of_others

_LARGEST_EXPONENT = 700.0  # exp overflows soon past this


class Logit(LogitFamily):
    """P(y = 1) = 1 / (1 + exp(-index))."""

    name = "logit"

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        """With q the probability of the other class: log(1 − q), the score ±q, and the information q (1 − q).

        Arrays are reused in place, since this is the innermost work of most fits.
        """
        sign = against_sign(outcome)
        against = index[0] * sign  # the log odds against the row's own class
        is_capped = not against.max(initial=0.0) <= _LARGEST_EXPONENT
        odds = np.exp(np.minimum(against, _LARGEST_EXPONENT) if is_capped else against)
        # The maximum undoes the cap on the exponent.
        loss = np.maximum(np.log1p(odds), against) if is_capped else np.log1p(odds, out=against)
        total = odds + 1.0  # 1 / (1 − q)
        miss = np.divide(odds, total, out=odds)  # q
        information = np.divide(miss, total, out=total)[None, None] if with_hessian else None
        score = np.negative(np.multiply(sign, miss, out=sign), out=sign)
        return Terms(np.negative(loss, out=loss), score[None], information)

    def proba(self, index: np.ndarray) -> np.ndarray:
        odds = np.exp(np.minimum(index[0], _LARGEST_EXPONENT))
        total = odds + 1.0
        return np.array([1.0 / total, odds / total])

    def log_proba(self, index: np.ndarray) -> np.ndarray:
        """Both classes share the term log(1 + exp(−|index|))."""
        shared = np.log1p(np.exp(-np.abs(index[0])))
        return np.array([np.minimum(-index[0], 0) - shared, np.minimum(index[0], 0) - shared])

    def offsets(self, log_rates: np.ndarray) -> np.ndarray:
        return log_rates[1:] - log_rates[:1]

    def skew(self, index: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The information is p (1 − p), whose derivative is p (1 − p) (1 − 2p)."""
        control, case = self.proba(index)
        return variance[0] * (control * case * (control - case))


class Softmax(LogitFamily):
    """P(y = j) is proportional to exp(index[j]). An index of minus infinity rules a class out."""

    name = "multinomial logit"

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        """log p_y, the score 1[y = j] − p_j, and the information diag(p) − pp' (McFadden 1974)."""
        chosen = outcome == np.arange(len(index), dtype=outcome.dtype)[:, None]
        lowered = index - index.max(axis=0)
        own = own_values(lowered, outcome)
        proba = np.exp(lowered, out=lowered)

        # The sum of the exponentials is 1 + excess. A tiny excess keeps its digits only if 1 is never added to it.
        score = proba * ~chosen
        others = score.sum(axis=0)
        excess = others + np.expm1(own)
        scale = 1.0 / (1.0 + excess)

        # The own class's 1 − p_y is the sum of the others' probabilities.
        score -= chosen * others
        score *= -scale
        information = None
        if with_hessian:
            proba *= scale
            information = softmax_information(proba)
        return Terms(own - np.log1p(excess), score, information)

    def log_proba(self, index: np.ndarray) -> np.ndarray:
        # The largest exponential is exactly 1, and log1p takes the sum of the rest.
        lowered = index - index.max(axis=0)
        top = lowered == 0
        below_top = (np.exp(lowered) * ~top).sum(axis=0)
        n_ties = top.sum(axis=0) - 1
        return lowered - np.log1p(below_top + n_ties)

    def proba(self, index: np.ndarray) -> np.ndarray:
        raised = np.exp(index - index.max(axis=0))
        return raised / raised.sum(axis=0)

    def offsets(self, log_rates: np.ndarray) -> np.ndarray:
        return log_rates

    def skew(self, index: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """p_j (s_j − Σ_k p_k s_k), where s_j = V_jj − 2 (Vp)_j."""
        proba = self.proba(index)
        spread = np.einsum("jjm->jm", variance) - 2 * np.einsum("jkm,km->jm", variance, proba)
        return proba * (spread - (proba * spread).sum(axis=0))


def softmax_information(proba: np.ndarray) -> RowMatrices:
    """diag(p) − pp', for probabilities of shape (K, m)."""
    return RowMatrices(proba * sums_of_others(proba), proba, proba, np.full(proba.shape[1], -1.0))
