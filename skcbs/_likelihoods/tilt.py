"""Probabilities tilted by one multiplier per class: P*_j = λ_j P_j / D, where D = Σ_l λ_l P_l.

With the sampling rates as multipliers, P* is a row's chance of each class given that it was drawn, by Bayes' rule.
Cosslett's profile likelihood has the same form, with multipliers that are estimated.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from skcbs._likelihoods.class_scores import ClassScores, ClassTerms, every_class
from skcbs._models.index import Index
from skcbs._models.link import Link, Terms, own_values
from skcbs._numerics.weights import weigh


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
        return Terms(log_p, self.centred.mix(is_own), self._information(is_own) if with_hessian else None)

    def indicators(self, outcome: np.ndarray) -> np.ndarray:
        """1[y = j], of shape (n_classes, m)."""
        return (outcome == np.arange(len(self.ratio))[:, None]).astype(float)

    def gram(self, index: Index, data: Any, chance: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """The rows' information about the parameters, (P, P), if they have each class with this `chance`."""
        if self.terms.information is None:
            return self.centred.gram(index, data, weigh(self.proba, weight))
        return index.gram(data, weigh(self._information(chance), weight))

    def _information(self, chance: np.ndarray) -> np.ndarray:
        """Σ_j P*_j c_j c_j' + Σ_j (chance_j − P*_j) I_j, where I_j is the information of log P_j.

        In the logit family every class has the same I_j, so the second sum is zero.
        """
        information = self.centred.outer(self.proba)
        if self.terms.information is not None:
            information += np.einsum("jm,jklm->klm", chance - self.proba, self.terms.information)
        return information
