"""Probabilities tilted by one multiplier per class: P*_j = λ_j P_j / D, where D = Σ_l λ_l P_l.

With the sampling rates as multipliers, P* is a row's chance of each class given that it was drawn, by Bayes' rule.
Cosslett's profile likelihood has the same form, with multipliers that are estimated.
"""

from typing import NamedTuple, Self

import numpy as np

from skcbs._likelihoods.class_scores import ClassScores, ClassTerms, every_class
from skcbs._models.link import Link, Terms, own_values
from skcbs._numerics.row_matrices import Weights


class Tilt(NamedTuple):
    """A block of m rows under given multipliers. K is the height of the index.

    Attributes
    ----------
    terms : ClassTerms
        Of log P_j.
    multipliers : ndarray of shape (n_classes, m) or (n_classes, 1)
        λ_j.
    total : ndarray of shape (m,)
        D.
    ratio : ndarray of shape (n_classes, m)
        P_j / D.
    proba : ndarray of shape (n_classes, m)
        P*_j.
    centred : ClassScores
        The gradient c_j of log(P_j / D) in the index: s_j − Σ_l P*_l s_l, where s_j is that of log P_j.
    """

    terms: ClassTerms
    multipliers: np.ndarray
    total: np.ndarray
    ratio: np.ndarray
    proba: np.ndarray
    centred: ClassScores

    @classmethod
    def of(cls, link: Link, values: np.ndarray, multipliers: np.ndarray, with_hessian: bool = False) -> Self:
        terms = every_class(link, values, with_hessian)
        proba = np.exp(terms.log_p)
        total = (multipliers * proba).sum(axis=0)
        ratio = proba / total
        tilted = multipliers * ratio
        return cls(terms, multipliers, total, ratio, tilted, terms.scores.centred(tilted))

    def observed(self, outcome: np.ndarray, with_hessian: bool) -> Terms:
        """The terms of log(P_y / D)."""
        is_own = self.indicators(outcome)
        log_p = own_values(self.terms.log_p, outcome) - np.log(self.total)
        return Terms(log_p, self.centred.mix(is_own), self.information(is_own) if with_hessian else None)

    def indicators(self, outcome: np.ndarray) -> np.ndarray:
        """1[y = j], of shape (n_classes, m)."""
        return (outcome == np.arange(len(self.ratio))[:, None]).astype(float)

    def expected_information(self) -> Weights:
        """Σ_j P*_j c_j c_j', of shape (K, K, m)."""
        return self.centred.outer(self.proba)

    def information(self, is_own: np.ndarray) -> Weights:
        """The expected information plus Σ_j (1[y = j] − P*_j) I_j, where I_j is the information of log P_j.

        In the logit family every class has the same I_j, so that sum is zero.
        """
        if self.terms.information is None:
            return self.expected_information()
        return self.expected_information() + np.einsum("jm,jklm->klm", is_own - self.proba, self.terms.information)
