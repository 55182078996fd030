"""The covariance of a sum of row scores. The design decides it, and the model has no say."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy import sparse

from skcbs._designs.clusters import Clusters
from skcbs._designs.strata import Strata
from skcbs._inputs.labels import encode
from skcbs._likelihoods.scores import Scores
from skcbs._numerics.linalg import nearest_semidefinite

GroupSums = Callable[[np.ndarray, int], np.ndarray]


def meat(scores: Scores, strata: Strata, clusters: Clusters | None = None) -> np.ndarray:
    """The design-based covariance of the summed scores, (P, P)."""
    return meat_and_squares(scores, strata, clusters)[0]


def meat_and_squares(scores: Scores, strata: Strata, clusters: Clusters | None) -> tuple[np.ndarray, np.ndarray | None]:
    """`meat`, and the sum of the units' outer products if that was found on the way."""
    if clusters is not None:
        return _clustered(scores, strata, clusters), None
    if strata.population is None:
        outer = scores.moments(strata.rows.frequency)[0]
        return outer, outer
    sizes, census = strata.sizes.ravel(), strata.census.ravel()
    # A stratum of one unit cannot be centred, and its bare square already counts the noise in its total.
    several = sizes > 1
    taken = divide(sizes, census) if strata.known == "counts" else 0.0
    factor = 1 + (1 - taken) * divide(several, sizes - 1)
    outer, totals = scores.moments(strata.rows.frequency, strata.stratum, factor)
    centring = several * divide(factor, sizes) - (several | (strata.known == "shares")) * divide(1, census)
    return outer - weighted_outer(totals, centring) - thinning_term(totals, strata), outer


def describe_meat(strata: Strata, clusters: Clusters | None) -> str:
    if clusters is not None:
        return clusters.describe()
    return "sandwich" if strata.population is None else "stratified sandwich"


def thinning_term(totals: np.ndarray, strata: Strata) -> np.ndarray | float:
    """The variance removed by rescaling the rates of part of a matched sample to the class sizes present."""
    if strata.planned is None:
        return 0.0
    n_cells = strata.n_cells
    by_class = totals.reshape(-1, strata.drawn.shape[1], totals.shape[-1]).sum(axis=0)
    return weighted_outer(by_class, 1 / strata.class_counts - 1 / strata.planned[:n_cells].sum(axis=0))


def weighted_outer(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sum of the outer products of the rows."""
    return np.dot(vectors.T * weights, vectors)


def divide(numerator: np.ndarray | float, denominator: np.ndarray) -> np.ndarray:
    """A quotient that is zero where the denominator is not positive."""
    return np.divide(numerator, denominator, out=np.zeros(denominator.shape), where=denominator > 0)


def _clustered(scores: Scores, strata: Strata, clusters: Clusters) -> np.ndarray:
    sums: GroupSums = scores.sums
    survey: np.ndarray | float = 0.0
    if strata.known == "shares":
        # Known shares fix each stratum's weight, so only the scores' spread within strata is noise.
        totals = scores.sums(strata.stratum, strata.drawn.size)
        sums = _centred_sums(scores, strata, totals * divide(1, strata.drawn.ravel())[:, None])
        survey = weighted_outer(totals, divide(1, strata.census.ravel()))
    if len(clusters.ways) == 1:
        return _one_way(sums(clusters.ways[0].codes, len(clusters.ways[0].levels))) + survey
    # A difference of sums of squares can come out negative.
    return nearest_semidefinite((_dyadic if clusters.dyadic else _multiway)(sums, clusters)) + survey


def _centred_sums(scores: Scores, strata: Strata, means: np.ndarray) -> GroupSums:
    units = np.ones(len(strata.stratum)) if strata.rows.frequency is None else strata.rows.frequency

    def sums(groups: np.ndarray, n_groups: int) -> np.ndarray:
        total = scores.sums(groups, n_groups)
        if n_groups * len(means) <= len(units):
            cross = np.multiply(groups, len(means), dtype=np.intp) + strata.stratum
            counts = np.bincount(cross, units, n_groups * len(means)).reshape(n_groups, -1)
        else:
            counts = sparse.coo_array((units, (groups, strata.stratum)), shape=(n_groups, len(means)))
        total -= counts @ means
        return total

    return sums


def _one_way(totals: np.ndarray) -> np.ndarray:
    return np.dot(totals.T, totals) * (len(totals) / (len(totals) - 1))


def _multiway(sums: GroupSums, clusters: Clusters) -> np.ndarray:
    """Cameron, Gelbach and Miller (2011): add the odd intersections of the ways, and subtract the even ones."""
    parts = []
    for depth in range(1, len(clusters.ways) + 1):
        for (levels, codes), *rest in combinations(clusters.ways, depth):
            for way in rest:
                levels, codes = encode(codes.astype(np.int64) * len(way.levels) + way.codes, "cluster")
            parts.append((-1) ** (depth + 1) * _one_way(sums(codes, len(levels))))
    return np.sum(parts, axis=0)


def _dyadic(sums: GroupSums, clusters: Clusters) -> np.ndarray:
    """Aronow, Samii and Assenova (2015): cluster on each member, less the pairs, which that counts twice."""
    (members, first), (_, second) = clusters.ways
    size, alone = len(members), first == second
    # A row that pairs a member with itself is counted once, so its second entry goes to a spare last group.
    by_member = sums(first, size) + sums(np.where(alone, size, second), size + 1)[:size]
    pairs, pair = encode(
        np.where(alone, size**2, np.minimum(first, second) * size + np.maximum(first, second)), "cluster"
    )
    by_pair = sums(pair, len(pairs))[: len(pairs) - int(alone.any())]
    return (np.dot(by_member.T, by_member) - np.dot(by_pair.T, by_pair)) * (size / (size - 1))
