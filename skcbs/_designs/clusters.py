"""Groups of rows whose outcomes may depend on each other."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skcbs._inputs.frames import as_names
from skcbs._inputs.labels import Codes, encode, plain_list
from skcbs._inputs.spelling import blank_values, check_names
from skcbs.exceptions import DesignError


@dataclass(frozen=True)
class Dyadic:
    """Clusters for rows that are pairs: two rows may be dependent if they share either member.

    Use it where both members come from one set of units (two countries, two patents). Where they come from two sets
    (buyers and sellers), give ``cluster=[first, second]``.

    Parameters
    ----------
    first, second : str
        The columns of X that identify the members. As ``fit(X, y, cluster=Dyadic(...))``, their values.

    Examples
    --------
    >>> from skcbs import Dyadic, SamplingRates, WESMLClassifier
    >>> model = WESMLClassifier(SamplingRates({0: 0.01, 1: 1.0}), cluster=Dyadic("exporter", "importer"))
    """

    first: Any
    second: Any


class Clusters(NamedTuple):
    """One `Codes` for each way of clustering. Two that are `dyadic` share their levels."""

    ways: list[Codes]
    dyadic: bool = False

    def describe(self) -> str:
        if self.dyadic:
            return f"dyadic clusters ({len(self.ways[0].levels):,} members)"
        return f"clustered ({' by '.join(f'{len(way.levels):,}' for way in self.ways)} clusters)"


def cluster_names(cluster: Any) -> list[Any]:
    """The columns of X that an estimator's ``cluster`` argument names."""
    return as_names([cluster.first, cluster.second] if isinstance(cluster, Dyadic) else cluster, "cluster")


def encode_clusters(columns: list[Any], names: list[str], dyadic: bool) -> Clusters:
    """Code the cluster columns, each of which must have at least two levels."""
    ways = [encode(column, name, sort=False) for column, name in zip(columns, names, strict=True)]
    if dyadic:
        if len({isinstance(way.levels[0], str) for way in ways}) > 1:
            raise DesignError("One column of Dyadic holds text and the other does not, so no member would match.")
        members: dict[Any, int] = {}
        moves = [
            np.array([members.setdefault(level, len(members)) for level in plain_list(way.levels)]) for way in ways
        ]
        levels = np.fromiter(members, dtype=object)
        ways = [Codes(levels, move.take(way.codes)) for move, way in zip(moves, ways, strict=True)]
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
