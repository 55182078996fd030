"""The covariance of a sum of row scores: the meat of a sandwich. The design decides it, and the model has no say.

    u_i   a unit's score
    T_h   the sum of the scores in stratum h
    n_h   the stratum's size in the sample
    N_h   its count in the cohort or survey that gave its total; infinite for exact shares

Fixing the sizes takes Σ (1/n_h − 1/N_h) T_h T_h' out of the covariance of independent draws (Breslow and Cain 1988).
`fixed_size_term` gives that sum, for a meat that follows from the model. `meat` estimates the whole covariance from the
scores, by the unbiased formulas of survey sampling.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy import sparse

from skcbs._designs.clusters import Clusters
from skcbs._numerics.linalg import divide, roots, weighted_outer
from skcbs._numerics.weights import or_ones


class RowScores(Protocol):
    """A vector for each row, frequency included, of which only these sums are needed."""

    def sums(self, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """The sum of the scores in each group, (n_groups, P)."""

    def squares(self, chosen: np.ndarray) -> np.ndarray:
        """The sum of the outer products of the chosen rows' scores, (P, P)."""

    def moments(
        self, frequency: np.ndarray | None, groups: np.ndarray | None = None, factor: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """The sum of the units' outer products, each times its group's `factor`; and `sums`, if there are groups."""


class Meat(NamedTuple):
    """The covariance of the summed scores.

    Attributes
    ----------
    matrix : ndarray of shape (P, P)
    squares : ndarray of shape (P, P) or None
        Σ u_i u_i', if it was found on the way. Under fixed sizes each term carries its stratum's small-sample factor.
    """

    matrix: np.ndarray
    squares: np.ndarray | None = None


@dataclass(frozen=True)
class SamplingVariance:
    """What is random about a draw."""

    frequency: np.ndarray | None

    def meat(self, scores: RowScores, clusters: Clusters | None = None) -> Meat:
        """The covariance of the summed scores, estimated from their spread."""
        return self._unclustered(scores) if clusters is None else Meat(self._clustered(scores, clusters))

    def unit_squares(self, scores: RowScores) -> np.ndarray:
        """Σ u_i u_i'."""
        return scores.moments(self.frequency)[0]

    def fixed_size_term(self, totals: np.ndarray) -> np.ndarray:
        """Σ (1/n_h − 1/N_h) T_h T_h', for the totals of the first strata, of shape (any, P)."""
        return weighted_outer(totals, self.fixed_size_factors(len(totals)))

    def fixed_size_factors(self, n_strata: int) -> np.ndarray:
        """The 1/n_h − 1/N_h of the first strata."""
        raise NotImplementedError

    def with_sizes(self, sizes: np.ndarray) -> Self:
        """The variance of the same kind of draw, had the first strata given these sizes."""
        raise NotImplementedError

    def _unclustered(self, scores: RowScores) -> Meat:
        raise NotImplementedError

    def _clustered(self, scores: RowScores, clusters: Clusters) -> np.ndarray:
        raise NotImplementedError


@dataclass(frozen=True)
class IndependentDraws(SamplingVariance):
    """Every unit was kept or left independently, so no size is fixed: M = Σ u_i u_i'."""

    def fixed_size_factors(self, n_strata: int) -> np.ndarray:
        return np.zeros(n_strata)

    def with_sizes(self, sizes: np.ndarray) -> Self:
        return self

    def _unclustered(self, scores: RowScores) -> Meat:
        squares = self.unit_squares(scores)
        return Meat(squares, squares)

    def _clustered(self, scores: RowScores, clusters: Clusters) -> np.ndarray:
        return clusters.sum_of_squares(scores.sums, scores.squares)


@dataclass(frozen=True)
class Stratified(SamplingVariance):
    """A fixed number of units was drawn from each stratum.

    Attributes
    ----------
    stratum : ndarray of shape (n_rows,)
    sizes, counted : ndarray of shape (n_strata,)
        n_h and N_h.
    """

    stratum: np.ndarray
    sizes: np.ndarray
    counted: np.ndarray

    def fixed_size_factors(self, n_strata: int) -> np.ndarray:
        sizes, counted = self.sizes[:n_strata], self.counted[:n_strata]
        return np.where(sizes > 0, divide(1, sizes) - divide(1, counted), 0.0)

    def with_sizes(self, sizes: np.ndarray) -> Self:
        return replace(self, sizes=sizes.ravel())


@dataclass(frozen=True)
class StratifiedOnShares(Stratified):
    """The shares come from outside the sample: M = Σ S_h + Σ T_h T_h' / N_h.

    S_h = n_h / (n_h − 1) · (Σ u_i u_i' − T_h T_h' / n_h) is the spread within a stratum (Cochran 1977, ch. 5). The
    second sum is the noise of a survey, and is zero for exact shares. One unit has no spread, so its bare square
    stands in.
    """

    def _unclustered(self, scores: RowScores) -> Meat:
        # With c = 1 / (n_h − 1), S_h = (1 + c) Σ u_i u_i' − c T_h T_h'.
        centring = divide(1, self.sizes - 1)
        squares, totals = scores.moments(self.frequency, self.stratum, 1 + centring)
        return Meat(squares - weighted_outer(totals, centring - divide(1, self.counted)), squares)

    def _clustered(self, scores: RowScores, clusters: Clusters) -> np.ndarray:
        """Known shares fix each stratum's weight, so the scores are centred, as by postStratify in R's survey."""
        totals = scores.sums(self.stratum, len(self.sizes))
        means = totals * divide(1, self.sizes)[:, None]
        units = or_ones(self.frequency, len(self.stratum))

        def centred_sums(groups: np.ndarray, n_groups: int) -> np.ndarray:
            sums = scores.sums(groups, n_groups)
            sums -= _cross_table(groups, n_groups, self.stratum, len(means), units) @ means
            return sums

        def centred_squares(chosen: np.ndarray) -> np.ndarray:
            """Σ (u_i − m_h)(u_i − m_h)' = Σ u_i u_i' − Σ_h (e_h m_h' + m_h e_h'), where e_h = Σ (u_i − m_h / 2)."""
            n_strata = len(means)
            stratum = np.where(chosen, self.stratum.astype(np.intp), n_strata)
            counts = np.bincount(stratum, minlength=n_strata + 1)[:, None]
            excess = scores.sums(stratum, n_strata + 1)[:n_strata] - counts[:n_strata] * means / 2
            cross = np.dot(excess.T, means)
            return scores.squares(chosen) - cross - cross.T

        # That formula takes each row for one unit.
        squares = clusters.sum_of_squares(centred_sums, centred_squares if self.frequency is None else None)
        return squares + weighted_outer(totals, divide(1, self.counted))


@dataclass(frozen=True)
class TwoPhase(Stratified):
    """A cohort was drawn from the model, and the sample from the cohort (Särndal, Swensson and Wretman 1992, ch. 9).

    Two units of one stratum compete for its places, so their scores covary by −c_h u_i u_j', where
    c_h = (1 − n_h / N_h) / (n_h − 1). Summed over the pairs, M = Σ u_i u_i' − Σ c_h (T_h T_h' − Σ_h u_i u_i').
    """

    def _competition(self) -> np.ndarray:
        """c_h. It is zero for a stratum that was taken whole, and for one unit, which has no pairs."""
        return divide(1 - divide(self.sizes, self.counted), self.sizes - 1)

    def _unclustered(self, scores: RowScores) -> Meat:
        squares, all_pairs = self._squares_and_pairs(scores)
        return Meat(squares - all_pairs, squares)

    def _clustered(self, scores: RowScores, clusters: Clusters) -> np.ndarray:
        """The clusters' squares hold all of the covariance of pairs that share a cluster. The other pairs compete."""
        squares, all_pairs = self._squares_and_pairs(scores)
        within_clusters = clusters.sum_of_squares_within(scores.sums, self.stratum, self._competition(), self.frequency)
        clustered = clusters.sum_of_squares(scores.sums, scores.squares)
        return _subtract_down_to(clustered, all_pairs - within_clusters, floor=squares - all_pairs)

    def _squares_and_pairs(self, scores: RowScores) -> tuple[np.ndarray, np.ndarray]:
        """Σ (1 + c_h) u_i u_i', and Σ c_h T_h T_h'."""
        competition = self._competition()
        squares, totals = scores.moments(self.frequency, self.stratum, 1 + competition)
        return squares, weighted_outer(totals, competition)


def _subtract_down_to(clustered: np.ndarray, correction: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """`clustered` less `correction`, which in no direction may take it under `floor`, the meat of independent rows.

    For an intercept the two terms are large and nearly equal, and with few clusters the first is noisy. Their bare
    difference is unbiased, but now and then near zero. The directions are those in which `clustered` is the identity
    and `correction` is diagonal, so that slopes, which the correction hardly touches, keep their clustered variance.
    The floor is this library's own rule; the section "clusters" of benchmarks/monte_carlo.py measures its coverage.
    Where `clustered` is itself under `floor`, it is the bound.
    """
    root, inverse_root = roots(clustered)
    removed, rotation = np.linalg.eigh(inverse_root.T @ correction @ inverse_root)
    directions = inverse_root @ rotation
    # Along each direction `clustered` is 1, `correction` is `removed`, and `floor` is `least`.
    least = np.einsum("pk,pk->k", directions, floor @ directions)
    kept = np.maximum(1 - removed, np.clip(least, 0, 1))
    return weighted_outer((root @ rotation).T, kept)


def _cross_table(first: np.ndarray, n_first: int, second: np.ndarray, n_second: int, weights: np.ndarray) -> Any:
    """The weights summed by two sets of codes: in an array if that is no larger than the rows, and else sparse."""
    if n_first * n_second > len(weights):
        return sparse.coo_array((weights, (first, second)), shape=(n_first, n_second))
    both = np.multiply(first, n_second, dtype=np.intp) + second
    return np.bincount(both, weights, n_first * n_second).reshape(n_first, n_second)
