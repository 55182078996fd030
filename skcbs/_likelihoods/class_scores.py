"""The score that a row would have in each of J classes, and the sums of those scores that estimators and effects need.

s_j is the gradient of log P_j in the index, so a row's score in class j is Z_i' s_j. Under the softmax, s_j = e_j − p
for the unit vector e_j. Those J x J numbers per row are never held.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skcbs._models.choice_index import ChoiceIndex
from skcbs._models.index import Index, LinearIndex
from skcbs._models.link import Link, LogitFamily
from skcbs._models.logit import Softmax, softmax_information
from skcbs._models.rebased import RebasedIndex, available_values
from skcbs._numerics.groups import group_products
from skcbs._numerics.row_matrices import RowMatrices, Weights, sums_of_others

_FEW_SUMS = 4  # up to here a pass for each sum is as fast as one matrix product, however few the parameters
_SHARED = -1  # the owner of a parameter that moves the index of several classes


class ClassScores:
    """The s_j of a block of m rows. Weights a_j have the shape (J, m)."""

    def of(self, outcome: int) -> np.ndarray:
        """One class's s_j, (K, m)."""
        raise NotImplementedError

    def mix(self, weights: np.ndarray) -> np.ndarray:
        """Σ_j a_j s_j, (K, m)."""
        raise NotImplementedError

    def outer(self, weights: np.ndarray) -> Weights:
        """Σ_j a_j s_j s_j', (K, K, m)."""
        raise NotImplementedError

    def variances(self, covariance: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """The variance of each a_j s_j' v, (J, m), where the index v has this covariance, (K, K, m)."""
        raise NotImplementedError

    def along(self, moves: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """Each a_j s_j' v, (J, D, m), for D moves v of the index, (K, D, m)."""
        raise NotImplementedError

    def centred(self, proba: np.ndarray) -> "ClassScores":
        """The scores less their mean under these probabilities."""
        raise NotImplementedError

    def sums(
        self,
        index: Index,
        data: Any,
        classes: Sequence[int],
        weights: np.ndarray,
        groups: np.ndarray | None,
        n_groups: int,
    ) -> np.ndarray:
        """Σ_i a_ij Z_i' s_ij by group and class, (n_groups, C, P), for C of the classes and their weights, (C, m)."""
        sums = np.empty((n_groups, len(classes), index.n_params))
        for position, outcome in enumerate(classes):
            sums[:, position] = rmatvec_by_group(index, data, weights[position] * self.of(outcome), groups, n_groups)
        return sums


@dataclass(frozen=True)
class ListedScores(ClassScores):
    """Any link's scores, in an array of shape (J, K, m)."""

    scores: np.ndarray

    def of(self, outcome: int) -> np.ndarray:
        return self.scores[outcome]

    def mix(self, weights: np.ndarray) -> np.ndarray:
        return np.einsum("jm,jkm->km", weights, self.scores)

    def outer(self, weights: np.ndarray) -> Weights:
        return np.einsum("jkm,jlm->klm", weights[:, None] * self.scores, self.scores)

    def variances(self, covariance: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        weighted = self.scores.swapaxes(0, 1) * weights
        return np.einsum("kjm,klm,ljm->jm", weighted, covariance, weighted)

    def along(self, moves: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        return np.einsum("kjm,kdm->jdm", self.scores.swapaxes(0, 1) * weights, moves)

    def centred(self, proba: np.ndarray) -> "ListedScores":
        return ListedScores(self.scores - self.mix(proba))


@dataclass(frozen=True)
class SoftmaxScores(ClassScores):
    """s_j = e_j − p, for probabilities p of shape (J, m).

    The entries of each s_j sum to zero, which gives 1 − p_j without a subtraction.
    """

    proba: np.ndarray

    def of(self, outcome: int) -> np.ndarray:
        score = -self.proba
        score[outcome] = 0.0
        score[outcome] = -score.sum(axis=0)
        return score

    def mix(self, weights: np.ndarray) -> np.ndarray:
        """Entry k is a_k Σ_(j ≠ k) p_j − p_k Σ_(j ≠ k) a_j."""
        return weights * sums_of_others(self.proba) - self.proba * sums_of_others(weights)

    def outer(self, weights: np.ndarray) -> Weights:
        """It is diag(a) − ap' − pa' + (Σ a) pp', which is diag(p) − pp' if the weights are p itself."""
        proba = self.proba
        if weights is proba:
            return softmax_information(proba)
        diagonal = weights * sums_of_others(proba) ** 2 + sums_of_others(weights) * proba**2
        return RowMatrices(diagonal, proba, weights.sum(axis=0) * proba - 2 * weights, np.ones(proba.shape[1]))

    def variances(self, covariance: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """s_j' V s_j = V_jj − 2 (Vp)_j + p'Vp. That would be only rounding where p_j is near 1, so not for the top."""
        with_mean = np.einsum("jkm,km->jm", covariance, self.proba)
        variances = np.einsum("jjm->jm", covariance) - 2 * with_mean + (self.proba * with_mean).sum(axis=0)
        is_top = self.proba.argmax(axis=0) == np.arange(len(variances))[:, None]
        top = self.mix(is_top * weights)
        of_top = (top * np.einsum("jkm,km->jm", covariance, top)).sum(axis=0)
        return np.where(is_top, of_top, variances * np.where(is_top, 0.0, weights) ** 2)

    def along(self, moves: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        slopes = moves - np.einsum("km,kdm->dm", self.proba, moves)
        slopes *= np.broadcast_to(weights, self.proba.shape)[:, None]
        return slopes

    def centred(self, proba: np.ndarray) -> "SoftmaxScores":
        return SoftmaxScores(proba)

    def sums(
        self,
        index: Index,
        data: Any,
        classes: Sequence[int],
        weights: np.ndarray,
        groups: np.ndarray | None,
        n_groups: int,
    ) -> np.ndarray:
        """Σ a_ij Z_i' e_j − Σ a_ij Z_i' p_i. The second sum is one matrix product."""
        if _are_few(len(classes), index):
            return super().sums(index, data, classes, weights, groups, n_groups)
        sums = weighted_sums(index, data, -weights, self.proba, groups, n_groups)
        by_class = np.zeros_like(self.proba)
        by_class[classes] = weights
        own = rmatvec_by_group(index, data, by_class, groups, n_groups)
        owners = _owners(index)
        positions, params = np.nonzero(np.equal.outer(classes, owners))
        sums[:, positions, params] += own[:, params]
        ones = np.ones((1, weights.shape[1]))
        for param in np.flatnonzero(owners == _SHARED).tolist():
            values = weights * _column(index, data, param)[classes]
            sums[:, :, param] += group_products(values, ones, groups, n_groups)[:, :, 0]
        return sums


class ClassTerms(NamedTuple):
    """Each class's log P_j, (J, m); its gradient in the index; and its negated Hessian, (J, K, K, m).

    The last is None unless it was asked for and differs between the classes, which in the logit family it does not.
    """

    log_p: np.ndarray
    scores: ClassScores
    information: np.ndarray | None


def every_class(link: Link, values: np.ndarray, with_hessian: bool = False) -> ClassTerms:
    """The terms of every class at these values of the index."""
    if isinstance(link, Softmax):
        log_p = link.log_proba(values)
        return ClassTerms(log_p, SoftmaxScores(np.exp(log_p)), None)
    log_p, scores, information = link.every_class(values, with_hessian and not isinstance(link, LogitFamily))
    assert not isinstance(information, RowMatrices)
    return ClassTerms(log_p, ListedScores(scores), information)


def pass_width(index: Index) -> int:
    """About how many floats a pass touches per row, if it takes `sums` over every class."""
    return 2 * index.width + (0 if _are_few(index.height, index) else index.n_params)


def rmatvec_by_group(
    index: Index, data: Any, residual: np.ndarray, groups: np.ndarray | None, n_groups: int
) -> np.ndarray:
    """Σ Z_i' r_i in each group, (n_groups, P). Without `groups`, all rows are one group."""
    if groups is None:
        return index.rmatvec(data, residual)[None]
    return index.rmatvec_groups(data, residual, groups, n_groups)


def weighted_sums(
    index: Index, data: Any, weights: np.ndarray, residual: np.ndarray, groups: np.ndarray | None, n_groups: int
) -> np.ndarray:
    """Σ_i a_ci Z_i' r_i by group, (n_groups, C, P), for C sets of weights, (C, m), and one residual, (K, m)."""
    if _are_few(len(weights), index):
        return np.stack([rmatvec_by_group(index, data, weight * residual, groups, n_groups) for weight in weights], 1)
    return group_products(weights, index.rmatvec_rows(data, residual).T, groups, n_groups)


def _are_few(n_sums: int, index: Index) -> bool:
    """Whether a pass for each sum, which keeps sparse rows sparse, touches less than the rows' whole scores would."""
    return n_sums <= max(_FEW_SUMS, index.n_params / index.height)


def _owners(index: Index) -> np.ndarray:
    """The one class whose index each parameter moves, or `_SHARED`, (P,)."""
    if isinstance(index, LinearIndex):
        return np.repeat(index.active, index.stride)
    if isinstance(index, ChoiceIndex):
        return np.concatenate([np.full(index.n_attributes, _SHARED), _owners(index.chooser)])
    assert isinstance(index, RebasedIndex)
    owners = _owners(index.old)
    owners[index.rebase.positions] = _SHARED
    return owners


def _column(index: Index, data: Any, param: int) -> np.ndarray:
    """One column of each Z_i, (K, m)."""
    return available_values(index, data, np.eye(1, index.n_params, param)[0])
