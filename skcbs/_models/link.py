"""What a link must give. Rows are the last axis of every array: m rows, each with an index of K numbers."""

from typing import NamedTuple

import numpy as np

from skcbs._numerics.row_matrices import Weights


class Terms(NamedTuple):
    """Each row's log probability, (m,); its gradient in the index, (K, m); and its negated Hessian, (K, K, m)."""

    log_p: np.ndarray
    score: np.ndarray
    information: Weights | None


class Link:
    """Probabilities from an index: one number per row (K = 1) for two classes, or one utility per class.

    A new link gives `name`, `observed` and `index_of`. Unless F(−z) = 1 − F(z), it also sets `symmetric` to False.
    """

    name: str
    symmetric = True  # whether swapping two classes only flips the sign of the index
    is_concave = False  # whether each log probability is known to be, which allows faster solvers

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        """The terms for the classes in `outcome`, in new arrays. `information` is None unless `with_hessian`."""
        raise NotImplementedError

    def index_of(self, shares: np.ndarray) -> np.ndarray:
        """The index, (K,), at which the classes have these probabilities."""
        raise NotImplementedError

    def every_class(self, index: np.ndarray, with_hessian: bool = False) -> Terms:
        """`observed` for each class in turn, stacked on a new first axis."""
        outcomes = np.arange(max(len(index), 2), dtype=np.int16)
        by_class = [self.observed(index, np.full(index.shape[1], outcome), with_hessian) for outcome in outcomes]
        log_p, score, information = zip(*by_class, strict=True)
        return Terms(np.array(log_p), np.array(score), np.array(information) if with_hessian else None)

    def decision(self, index: np.ndarray) -> np.ndarray:
        """What ``decision_function`` shows: the index, with any offset that the link itself holds."""
        return index

    def log_proba(self, index: np.ndarray) -> np.ndarray:
        """The log probability of each class, (n_classes, m)."""
        return self.every_class(index).log_p

    def proba(self, index: np.ndarray) -> np.ndarray:
        """The probability of each class, (n_classes, m), each to full relative precision."""
        return np.exp(self.log_proba(index))


class Reflected(Link):
    """A binary link applied to the first class: P(y = 0) = F(−index). The index still rises with P(y = 1)."""

    symmetric = False

    def __init__(self, link: Link) -> None:
        self.link = link
        self.name = link.name
        self.is_concave = link.is_concave

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        log_p, score, information = self.link.observed(-index, 1 - outcome, with_hessian)
        return Terms(log_p, -score, information)

    def index_of(self, shares: np.ndarray) -> np.ndarray:
        return -self.link.index_of(shares[::-1])


class LogitFamily(Link):
    """Links under which sampling on the outcome only adds an offset to the index."""

    is_concave = True

    def offsets(self, log_rates: np.ndarray) -> np.ndarray:
        """The offsets, (K, ...), of log rates by class, (n_classes, ...)."""
        raise NotImplementedError

    def skew(self, index: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The gradient in the index, (K, m), of ``trace(variance @ information)``, at a fixed `variance`, (K, K, m)."""
        raise NotImplementedError

    def index_of(self, shares: np.ndarray) -> np.ndarray:
        return self.offsets(np.log(shares))


def own_values(by_class: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Each row's entry for its own class, from an array of shape (n_classes, m)."""
    flat_positions = outcome.astype(np.intp) * len(outcome) + np.arange(len(outcome))
    return by_class.ravel().take(flat_positions)


def against_sign(outcome: np.ndarray) -> np.ndarray:
    """-1.0 for class 1, and 1.0 for class 0."""
    return (1 - 2 * outcome.astype(np.int8, copy=False)).astype(float)
