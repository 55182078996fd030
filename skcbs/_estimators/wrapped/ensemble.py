"""An ensemble of draws: each fold's model gets controls of its own.

The sampler draws one pool, ten times as large as it was asked to. Each model is fitted to a part of the pool's training
rows that has the size asked for, and predicts all of the pool's held-out rows.
"""

import numpy as np

from skcbs._estimators.wrapped.splitters import FoldShares

# At 5 controls per case that is 50. Five models then share no control, and the level of the risks is known about as
# well as the number of cases allows.
POOL_FACTOR = 10


def with_own_rows(
    folds: list[FoldShares], outcome: np.ndarray, shares: np.ndarray, rng: np.random.Generator, *, rows_are_counts: bool
) -> list[FoldShares]:
    """The folds, each fitting only these `shares` of the classes. They overlap as little as the shares allow."""
    if rows_are_counts:
        return [fold._replace(train=fold.train * shares[outcome]) for fold in folds]
    # Each class's rows stand evenly around a circle, in random order. Each fold takes an arc, from a start of its own.
    position = np.empty(len(outcome))
    for label, count in enumerate(np.bincount(outcome)):
        position[outcome == label] = rng.permutation(count) / count
    arcs = ((position - start) % 1 for start in np.arange(len(folds)) / len(folds))
    return [fold._replace(train=fold.train * (arc <= shares[outcome])) for fold, arc in zip(folds, arcs, strict=True)]
