"""The binary logit and the softmax. No probability is found as one minus another, so tails stay exact."""

import numpy as np

from skcbs._models.link import LogitFamily, Terms, against_sign, own_values

_LARGEST_EXPONENT = 700.0


class Logit(LogitFamily):
    """P(y = 1) = 1 / (1 + exp(-index))."""

    name = "logit"

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        sign = against_sign(outcome)
        against = index[0] * sign
        odds = np.exp(np.minimum(against, _LARGEST_EXPONENT))
        loss = np.maximum(np.log1p(odds), against, out=against)
        inverse = odds + 1.0
        miss = np.divide(odds, inverse, out=odds)
        information = (miss / inverse)[None, None] if with_hessian else None
        sign *= miss
        return Terms(np.negative(loss, out=loss), np.negative(sign, out=sign)[None], information)

    def proba(self, index: np.ndarray) -> np.ndarray:
        odds = np.exp(np.minimum(index[0], _LARGEST_EXPONENT))
        total = odds + 1.0
        return np.array([1.0 / total, odds / total])

    def offsets(self, log_rates: np.ndarray) -> np.ndarray:
        return log_rates[1:] - log_rates[:1]

    def skew(self, index: np.ndarray, variance: np.ndarray) -> np.ndarray:
        control, case = self.proba(index)
        return variance[0] * (control * case * (control - case))


class Softmax(LogitFamily):
    """P(y = j) is proportional to exp(index[j]). An index of minus infinity rules a class out."""

    name = "multinomial logit"

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        chosen = outcome == np.arange(len(index), dtype=outcome.dtype)[:, None]
        lowered = index - index.max(axis=0)
        own = own_values(lowered, outcome)
        proba = np.exp(lowered, out=lowered)
        score = proba * ~chosen
        others = score.sum(axis=0)
        excess = others + np.expm1(own)
        scale = 1.0 / (1.0 + excess)
        score -= chosen * others
        score *= -scale
        information = None
        if with_hessian:
            proba *= scale
            information = proba[:, None] * -proba
            diagonal = np.einsum("jjm->jm", information)
            diagonal[:] = 0.0
            diagonal -= information.sum(axis=1)
        return Terms(own - np.log1p(excess), score, information)

    def log_proba(self, index: np.ndarray) -> np.ndarray:
        lowered = index - index.max(axis=0)
        top = lowered == 0
        return lowered - np.log1p((np.exp(lowered) * ~top).sum(axis=0) + (top.sum(axis=0) - 1))

    def proba(self, index: np.ndarray) -> np.ndarray:
        raised = np.exp(index - index.max(axis=0))
        return raised / raised.sum(axis=0)

    def offsets(self, log_rates: np.ndarray) -> np.ndarray:
        return log_rates

    def skew(self, index: np.ndarray, variance: np.ndarray) -> np.ndarray:
        proba = self.proba(index)
        spread = np.einsum("jjm->jm", variance) - 2 * np.einsum("jkm,km->jm", variance, proba)
        return proba * (spread - (proba * spread).sum(axis=0))
