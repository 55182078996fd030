"""Probabilities tilted by one multiplier per class: P*_j = λ_j P_j / D, where D = Σ_l λ_l P_l.

With the sampling rates as multipliers, P* is a row's chance of each class given that it was drawn, by Bayes' rule.
Cosslett's profile likelihood has the same form, with multipliers that are estimated.
"""

from typing import NamedTuple, Self

import numpy as np

from skcbs._models.link import Link, LogitFamily, Terms, own_values


class Tilt(NamedTuple):
    """A block of m rows under given multipliers. K is the height of the index.

    Attributes
    ----------
    terms : Terms
        Of log P_j, for every class.
    multipliers : ndarray of shape (n_classes, m) or (n_classes, 1)
        λ_j.
    total : ndarray of shape (m,)
        D.
    ratio : ndarray of shape (n_classes, m)
        P_j / D.
    centred : ndarray of shape (n_classes, K, m)
        The gradient of log(P_j / D) in the index: s_j − Σ_l P*_l s_l, where s_j is that of log P_j.
    """

    terms: Terms
    multipliers: np.ndarray
    total: np.ndarray
    ratio: np.ndarray
    centred: np.ndarray

    @classmethod
    def of(cls, link: Link, values: np.ndarray, multipliers: np.ndarray, with_hessian: bool = False) -> Self:
        # In the logit family every class has the same information, which cancels from the ratio.
        terms = link.every_class(values, with_hessian and not isinstance(link, LogitFamily))
        proba = np.exp(terms.log_p)
        total = (multipliers * proba).sum(axis=0)
        ratio = proba / total
        mean_score = np.einsum("jm,jkm->km", multipliers * ratio, terms.score)
        return cls(terms, multipliers, total, ratio, terms.score - mean_score)

    @property
    def proba(self) -> np.ndarray:
        """P*_j, of shape (n_classes, m)."""
        return self.multipliers * self.ratio

    def expected_information(self) -> np.ndarray:
        """Σ_j P*_j c_j c_j', of shape (K, K, m), where c_j is `centred`."""
        return np.einsum("jkm,jlm->klm", self.proba[:, None] * self.centred, self.centred)

    def observed(self, outcome: np.ndarray, with_hessian: bool) -> Terms:
        """The terms of log(P_y / D). Its information is the expected one plus Σ_j (1[y = j] − P*_j) I_j.

        I_j is the information of log P_j.
        """
        is_own = outcome == np.arange(len(self.ratio))[:, None]
        log_p = own_values(self.terms.log_p, outcome) - np.log(self.total)
        score = (is_own[:, None] * self.centred).sum(axis=0)
        if not with_hessian:
            return Terms(log_p, score, None)
        information = self.expected_information()
        if self.terms.information is not None:
            information += np.einsum("jm,jklm->klm", is_own - self.proba, self.terms.information)
        return Terms(log_p, score, information)
