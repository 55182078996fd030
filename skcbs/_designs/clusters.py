"""Groups of rows whose outcomes may depend on each other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from skcbs._inputs.factorize import factorize_integers
from skcbs._inputs.frames import as_names
from skcbs._inputs.labels import Codes, encode, plain_list
from skcbs._inputs.spelling import blank_values, check_names
from skcbs._numerics.caching import cached_property
from skcbs._numerics.linalg import nearest_semidefinite, weighted_outer
from skcbs.exceptions import DesignError

_NEGLIGIBLE = 1e-3  # of a variance, and so 0.05% of a standard error


@dataclass(frozen=True)
class Dyadic:
    """Clusters for rows that are pairs: two rows may be dependent if they share either member.

    Use it where both members come from one set of units (two countries, two patents). Where they come from two sets
    (buyers and sellers), give ``cluster=[first, second]``.

    Parameters
    ----------
    first : str or array-like of shape (n_rows,)
        The column of X that identifies each pair's first member. In ``fit(X, y, cluster=Dyadic(...))``, give its
        values.
    second : str or array-like of shape (n_rows,)
        The column, or the values, of the second member. A unit must have the same id on either side.

    See Also
    --------
    sample_pairs : Draws a sample of pairs from tables of units.

    References
    ----------
    Aronow, P. M., Samii, C. and Assenova, V. A. (2015). Cluster-robust variance estimation for dyadic data. Political
    Analysis 23, 564–577.

    Examples
    --------
    >>> from skcbs import Dyadic, SamplingRates, WESMLClassifier
    >>> model = WESMLClassifier(SamplingRates({0: 0.01, 1: 1.0}), cluster=Dyadic("exporter", "importer"))
    """

    first: Any
    second: Any


GroupSums = Callable[[np.ndarray, int], np.ndarray]
"""Takes each row's group and the number of groups, and gives the sum of the rows' scores in each, (n_groups, P)."""

RowSquares = Callable[[np.ndarray], np.ndarray]
"""Takes a mask of the rows, and gives the sum of their scores' outer products, (P, P)."""


class _Grouping(NamedTuple):
    """One sum of squares in a clustered covariance.

    Attributes
    ----------
    sign : float
    memberships : list of ndarray of shape (n_rows,)
        Each puts every row in a group, or in none by the number `n_groups`. A pair has two: one for each member.
    n_groups : int
    small_sample : float
        The factor that makes up for the degree of freedom lost to the mean.
    """

    sign: float
    memberships: list[np.ndarray]
    n_groups: int
    small_sample: float


@dataclass(frozen=True)
class Clusters:
    """One `Codes` for each way of clustering. Two that are `dyadic` share their levels."""

    ways: list[Codes]
    dyadic: bool = False

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of clusters in each way."""
        return tuple(len(way.levels) for way in self.ways)

    def sum_of_squares(self, sums: GroupSums, squares: RowSquares | None = None) -> np.ndarray:
        """Σ u_i u_j' over the pairs of rows that share a cluster in any way, a row with itself included.

        `squares` only saves time and memory.
        """
        total: Any = 0.0
        for sign, memberships, n_groups, small_sample in self._groupings:
            if squares is not None and len(memberships) == 1 and n_groups > len(memberships[0]) / 2:
                part = _squares_of_small_groups(memberships[0], n_groups, sums, squares)
            else:
                totals = _total(sums(groups, n_groups + 1) for groups in memberships)[:n_groups]
                part = np.dot(totals.T, totals)
            total = total + sign * small_sample * part
        # A difference of sums of squares can come out negative.
        return total if len(self.ways) == 1 else nearest_semidefinite(total)

    def sum_of_squares_within(
        self, sums: GroupSums, stratum: np.ndarray, weights: np.ndarray, frequency: np.ndarray | None
    ) -> np.ndarray:
        """`sum_of_squares` over the pairs that share a stratum too, each times its stratum's weight.

        Groups of at most m units add at most m Σ u_i u_i' (Cauchy and Schwarz). Where the weights make that negligible,
        their pass over the rows is saved.
        """
        total: Any = 0.0
        for sign, memberships, n_groups, _ in self._groupings:
            group_sizes = _total(np.bincount(groups, frequency, n_groups + 1) for groups in memberships)[:n_groups]
            if weights.max() * group_sizes.max(initial=0) < _NEGLIGIBLE:
                continue
            # A part is one group's rows in one stratum, and its key is group * n_strata + stratum.
            # Rows that have no group or no weight share the key `ignored`.
            n_strata = len(weights)
            ignored = n_groups * n_strata
            has_weight = weights[stratum] != 0
            keys = [np.multiply(groups, n_strata, dtype=np.int64) + stratum for groups in memberships]
            keys = [np.where(has_weight, np.minimum(key, ignored), ignored) for key in keys]
            parts, part = factorize_integers(np.concatenate(keys))
            totals = _total(sums(each, len(parts)) for each in part.reshape(len(keys), -1))
            part_weights = np.where(parts < ignored, weights[parts % n_strata], 0.0)
            total = total + sign * weighted_outer(totals, part_weights)
        return total

    @cached_property
    def _groupings(self) -> list[_Grouping]:
        return self._by_members() if self.dyadic else self._by_intersections()

    def _by_intersections(self) -> list[_Grouping]:
        """Add the odd intersections of the ways, and subtract the even ones (Cameron, Gelbach and Miller 2011)."""
        groupings = []
        for depth in range(1, len(self.ways) + 1):
            for (levels, codes), *others in combinations(self.ways, depth):
                for other in others:
                    levels, codes = factorize_integers(codes.astype(np.int64) * len(other.levels) + other.codes)
                n_groups = len(levels)
                groupings.append(_Grouping((-1) ** (depth + 1), [codes], n_groups, n_groups / (n_groups - 1)))
        return groupings

    def _by_members(self) -> list[_Grouping]:
        """Cluster on each member, less the pairs, which that counts twice (Aronow, Samii and Assenova 2015)."""
        (members, first), (_, second) = self.ways
        n_members = len(members)
        small_sample = n_members / (n_members - 1)
        # A row that pairs a member with itself is counted once: in no second group, and in no pair.
        is_alone = first == second
        by_member = [first, np.where(is_alone, n_members, second)]
        unordered = np.minimum(first, second) * n_members + np.maximum(first, second)
        pairs, pair = factorize_integers(np.where(is_alone, n_members**2, unordered))
        n_pairs = len(pairs) - int(is_alone.any())
        return [_Grouping(1, by_member, n_members, small_sample), _Grouping(-1, [pair], n_pairs, small_sample)]


def _squares_of_small_groups(groups: np.ndarray, n_groups: int, sums: GroupSums, squares: RowSquares) -> np.ndarray:
    """The sum of the groups' squared totals. To save memory, rows that are alone in a group are squared directly."""
    sizes = np.bincount(groups, minlength=n_groups + 1)
    sizes[n_groups] = 0  # the rows that are in no group
    is_shared = sizes > 1
    n_shared = int(np.count_nonzero(is_shared))
    shared_group = np.where(is_shared, np.cumsum(is_shared) - 1, n_shared)
    totals = sums(shared_group.take(groups), n_shared + 1)[:n_shared]
    return np.dot(totals.T, totals) + squares((sizes == 1).take(groups))


def _total(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return reduce(np.add, arrays)


def cluster_names(cluster: Any) -> list[Any]:
    """The columns of X that an estimator's ``cluster`` argument names."""
    return as_names([cluster.first, cluster.second] if isinstance(cluster, Dyadic) else cluster, "cluster")


def encode_clusters(columns: list[Any], names: list[str], dyadic: bool) -> Clusters:
    """Code the cluster columns, each of which must have at least two levels."""
    ways = [encode(column, name, sort=False) for column, name in zip(columns, names, strict=True)]
    if dyadic:
        if len({isinstance(way.levels[0], str) for way in ways}) > 1:
            raise DesignError("One column of Dyadic holds text and the other does not, so no member would match.")
        # Give both columns one set of levels.
        members: dict[Any, int] = {}
        new_codes = [
            np.array([members.setdefault(level, len(members)) for level in plain_list(way.levels)]) for way in ways
        ]
        levels = np.fromiter(members, dtype=object)
        ways = [Codes(levels, new.take(way.codes)) for new, way in zip(new_codes, ways, strict=True)]
    for way, name in zip(ways, names, strict=True):
        check_names(way.levels, name)
        if blank := blank_values(way.levels):
            raise DesignError(
                f"{name} has the value {blank[0]!r}, which is how a missing value reads as text. Those rows would "
                "form one cluster. If they are unrelated, give each an id of its own."
            )
        if len(way.levels) < 2:
            raise DesignError(f"{name} has a single value. Clustered errors need many clusters.")
    return Clusters(ways, dyadic)
