"""The folds of a recalibration. Whatever stands on both sides of a fold makes a model look better than it is."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skcbs._designs.clusters import Clusters
from skcbs._estimators.wrapped.repeats import comparable, leak_across
from skcbs.exceptions import DesignError

# Each fold gets several stretches of rows, so that a file sorted by a feature is predicted between rows that were
# fitted, and not beyond them.
_BLOCKS_PER_FOLD = 5
_FEW_RUNS = 250  # with more, the blocks' ends part under a tenth of the runs from their neighbours
_LONG_RUN = 3  # rows on average; in random order a run of cases averages 2 at one control per case, and less with more
_LEAST_GAIN = 0.2  # from twins; see `Leak`. Simulated panels gave 0.3 or more.
_MOST_HELD_OUT = 2 / 3  # of a class's rows in one fold; the model of the rest would say little of the model of all


def folds_without_clusters(X: Any, outcome: np.ndarray, case: int, n_folds: int) -> np.ndarray:
    """Each row's fold, where nothing says which rows belong together.

    Twins are rows that nearly repeat each other, as one customer's months do. A file sorted by customer or by time
    keeps them close, so by default neighbouring rows share a fold.

    A file sorted by label within sites would then have a site's cases held out from its controls, so it gets random
    folds. It is known by its few and long runs of cases. A small panel has those too, but its cases have twins.
    """
    n_classes, is_case = int(outcome.max()) + 1, outcome == case
    n_runs = np.count_nonzero(np.diff(is_case, prepend=False) & is_case)
    if n_runs < min(_FEW_RUNS, is_case.sum() / _LONG_RUN):
        at_random = _folds_at_random(outcome, n_folds)
        if leak_across(comparable(X), is_case, at_random).gain < _LEAST_GAIN:
            return at_random
    return _folds_by_position(outcome, n_classes, n_folds)


def _folds_at_random(outcome: np.ndarray, n_folds: int) -> np.ndarray:
    """Stratified folds: each class's rows are shuffled, and dealt out in turn."""
    shuffled = np.random.default_rng(0).permutation(len(outcome))
    by_class = shuffled[np.argsort(outcome[shuffled], kind="stable")]
    return np.argsort(by_class) % n_folds


def _folds_by_position(outcome: np.ndarray, n_classes: int, n_folds: int) -> np.ndarray:
    """Folds made of stretches of neighbouring rows."""
    mass = _class_balanced(outcome)
    position = np.cumsum(mass) - mass
    # A run of one label is probably one unit's rows, so it is cut only if it would fill half a fold.
    run = np.append(0, np.cumsum(outcome[1:] != outcome[:-1]))
    run_mass = np.bincount(run, mass)
    run_position = np.cumsum(run_mass) - run_mass
    position = np.where(run_mass[run] < 0.5 / n_folds, run_position[run], position)
    return _deal(position, outcome, n_classes, n_folds)


def folds_by_cluster(outcome: np.ndarray, clusters: Clusters, n_folds: int) -> np.ndarray:
    """Each row's fold, such that rows that share a cluster in any way share a fold."""
    n_classes, group = int(outcome.max()) + 1, linked_groups(clusters)
    group = np.random.default_rng(0).permutation(group.max() + 1)[group]  # the groups are dealt in random order
    group_mass = np.bincount(group, _class_balanced(outcome))
    group_position = np.cumsum(group_mass) - group_mass
    fold = _deal(group_position[group], outcome, n_classes, n_folds)
    held_out = _class_shares(fold, n_folds, outcome, n_classes).max()
    if held_out > _MOST_HELD_OUT:
        raise DesignError(
            f"Recalibration holds out whole clusters, but {held_out:.0%} of a class's rows are in one cluster, or in "
            "clusters that share rows. Give as cluster the one column that identifies repeated units, or use "
            "method='prior' with a model that does not overfit."
        )
    return fold


def parts_of_counts(counts: np.ndarray, n_folds: int) -> np.ndarray:
    """The fraction of each row that each fold holds out, (n_folds, n_rows), where rows are the cells of a table.

    Such a row stands for many units with the same features, and it is the units that are dealt out, in turn.
    """
    # FoldShares k gets each unit whose number, plus k, is a multiple of the number of folds.
    ends = np.cumsum(counts) + np.arange(n_folds)[:, None]
    starts = ends - counts
    return (ends // n_folds - starts // n_folds) / counts


def _class_balanced(outcome: np.ndarray) -> np.ndarray:
    """A mass for each row. They sum to 1, and each class has an equal part."""
    counts = np.bincount(outcome)
    return (1 / (counts * len(counts)))[outcome]


def _class_shares(group: np.ndarray, n_groups: int, outcome: np.ndarray, n_classes: int) -> np.ndarray:
    """The share of each class's rows that each group holds, (n_groups, n_classes)."""
    counts = np.bincount(group * n_classes + outcome, minlength=n_groups * n_classes).reshape(n_groups, n_classes)
    return counts / counts.sum(axis=0)


def _deal(position: np.ndarray, outcome: np.ndarray, n_classes: int, n_folds: int) -> np.ndarray:
    """Cut positions in [0, 1) into blocks, and give each block to the fold that most lacks its classes."""
    n_blocks = n_folds * _BLOCKS_PER_FOLD * n_classes
    block = np.minimum((position * n_blocks).astype(np.intp), n_blocks - 1)
    shares = _class_shares(block, n_blocks, outcome, n_classes)
    held, fold = np.zeros((n_folds, n_classes)), np.empty(n_blocks, dtype=np.intp)
    # The largest block goes first, to the fold whose shares of the classes overlap least with its own.
    for largest in np.argsort(-shares.max(axis=1), kind="stable"):
        fold[largest] = np.argmin(held @ shares[largest])
        held[fold[largest]] += shares[largest]
    return fold[block]


def linked_groups(clusters: Clusters) -> np.ndarray:
    """Number the groups of rows that clusters link, directly or through other rows, in order of their first rows."""
    n_rows = len(clusters.ways[0].codes)
    # The graph's nodes are the rows and then the clusters. The two ways of dyadic clusters are of the same members.
    nodes, n_nodes = [], n_rows
    for way in clusters.ways:
        first_node = n_rows if clusters.dyadic else n_nodes
        nodes.append(first_node + way.codes.astype(np.intp))
        n_nodes = first_node + len(way.levels)
    rows = np.tile(np.arange(n_rows), len(nodes))
    graph = sparse.coo_array((np.ones(len(rows)), (rows, np.concatenate(nodes))), shape=(n_nodes, n_nodes))
    return connected_components(graph, directed=False)[1][:n_rows].astype(np.intp)
