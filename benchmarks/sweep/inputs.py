"""Simulated inputs, each of any size in any of its dimensions."""

import numpy as np
import pandas as pd
from scipy import sparse

import skcbs


def generator():
    return np.random.default_rng(0)


def sample(rows, columns, classes=2):
    """Normal features whose mean moves with the class. The classes are equally common."""
    rng = generator()
    y = rng.permutation(rows) % classes
    X = rng.standard_normal((rows, columns))
    X += (rng.standard_normal((classes, columns)) / np.sqrt(2 * columns))[y]
    return X, y


def from_normal_population(rows, columns):
    """Every case and half of the controls, from normal features and a logit under which half the units are cases."""
    rng = generator()
    X = rng.standard_normal((rows * 4 // 3, columns))
    y = X[:, 0] + rng.logistic(size=len(X)) > 0
    kept = y | (rng.random(len(y)) < 0.5)
    return X[kept], y[kept]


def shares(classes=2):
    """A population in which the first class is ten times as common as each other."""
    weights = np.array([10] + [1] * (classes - 1))
    return skcbs.PopulationShares(dict(enumerate(weights / weights.sum())))


def design_weights(y):
    return np.where(y == 0, 10.0, 1.0)


def codes(rows, levels):
    """Equally common levels, in a random order."""
    return np.random.default_rng(levels).permutation(rows) % levels


def text(rows, levels):
    return pd.Series([f"level {k}" for k in range(levels)]).take(codes(rows, levels)).array


def indicators(rows, columns, per_row):
    """A sparse matrix with up to `per_row` ones in each row, and labels that follow it."""
    rng = generator()
    places = np.arange(rows).repeat(per_row), rng.integers(columns, size=rows * per_row)
    X = sparse.csr_matrix((np.ones(rows * per_row), places), (rows, columns))
    index = X @ rng.normal(0, 1 / np.sqrt(per_row), columns)
    return X, (index - index.mean() + rng.logistic(size=rows) > 0).astype(int)


def in_cells(rows, columns, classes, cells):
    """A sample with as many rows in each stratum, its cells, and the counts of a population. Class 0 is taken whole."""
    X, y = sample(rows, columns, classes)
    cell = np.empty(rows, dtype=int)
    cell[np.argsort(y, kind="stable")] = np.arange(rows) % cells
    drawn = np.bincount(cell * classes + y).reshape(cells, classes)
    counts = {(t, j): int(size * (10 if j else 1)) for (t, j), size in np.ndenumerate(drawn)}
    return X, y, cell, counts


def population(rows, columns=5, cells=10):
    """A frame with a text column `cell`, and an outcome with 2% events."""
    rng = generator()
    X = pd.DataFrame(rng.standard_normal((rows, columns))).add_prefix("x")
    return X.assign(cell=text(rows, cells)), (X["x0"] + rng.logistic(size=rows) > 4.3).to_numpy(int)


def long_choices(choosers, alternatives, attributes):
    """A row for each chooser and alternative, and the names of the attributes."""
    rng = generator()
    frame = pd.DataFrame(rng.standard_normal((choosers * alternatives, attributes))).add_prefix("a")
    utility = (frame["a0"] + rng.gumbel(size=len(frame))).to_numpy().reshape(choosers, alternatives)
    chooser, alternative = np.divmod(np.arange(len(frame)), alternatives)
    chosen = alternative == utility.argmax(axis=1)[chooser]
    return frame.assign(chooser=chooser, alternative=alternative, chosen=chosen), list(frame.columns)
