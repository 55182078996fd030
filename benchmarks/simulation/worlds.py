"""Populations with known coefficients. Nothing here uses skcbs to work out a truth."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

from skcbs import DiscreteChoice, Dyadic

RISK = {"logit": special.expit, "probit": special.ndtr, "cloglog": lambda index: -np.expm1(-np.exp(index))}
COEFFICIENTS = {
    "logit": [-3.8, 1.0, 0.5, 0.7],
    "probit": [-2.1, 0.5, 0.25, 0.35],
    "cloglog": [-3.8, 1.0, 0.5, 0.7],
    "multinomial": [-3.0, 0.8, 0.3, 0.4, -3.6, -0.5, 0.8, -0.3],
    "discrete choice": [-0.7, -3.0, 0.5, -3.6, -0.3],
}
CHOICE_COLUMNS = ["cost_0", "cost_1", "cost_2", "income"]


class Population(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    cell: np.ndarray | None
    ways: np.ndarray | None


@dataclass(frozen=True)
class World:
    """Standard normal features. With cells, the first is shifted by its cell, and the last is a trait of the cell.

    `square` and `cell_effect` add terms to the index that the fitted model lacks. `dependence` ties outcomes and
    features together within clusters, and leaves each unit's own distribution as it is. `skew` makes the first feature
    lognormal, with about that skewness.
    """

    model: str = "logit"
    size: int = 12_000
    n_cells: int = 0
    square: float = 0.0
    cell_effect: float = 0.0
    dependence: str | None = None
    skew: float = 0.0
    given: tuple = field(default=(), repr=False)

    @property
    def coefficients(self):
        return np.array(self.given or COEFFICIENTS[self.model])

    @property
    def n_features(self):
        return 4 if self.model == "discrete choice" else 3

    @property
    def fitted_model(self):
        if self.model == "discrete choice":
            return DiscreteChoice({"cost": "cost_{}"})
        return self.model if self.model in RISK else "logit"

    @cached_property
    def traits(self):
        """For each cell: the shift of the first feature, the last feature, and an effect of its own."""
        traits = np.random.default_rng(1).normal(size=(3, self.n_cells))
        return (traits - traits.mean(axis=1, keepdims=True)) / traits.std(axis=1, keepdims=True)

    def features(self, noise, cell):
        if self.skew:
            noise[:, 0] = np.expm1(noise[:, 0] * self.skew / 3) * 3 / self.skew
        if cell is not None:
            noise[:, 0] = 0.6 * self.traits[0, cell] + 0.8 * noise[:, 0]
            noise[:, -1] = self.traits[1, cell]
        return noise

    def proba(self, X, cell):
        """Each class's true probability, (n_classes, n_rows)."""
        beta = self.coefficients
        if self.model in RISK:
            index = beta[0] + X @ beta[1:] + self.square * X[:, 0] ** 2
            risk = RISK[self.model](index + (self.cell_effect * self.traits[2, cell] if self.cell_effect else 0))
            return np.array([1 - risk, risk])
        own = X if self.model == "multinomial" else X[:, 3:]
        table = beta[self.model != "multinomial" :].reshape(2, -1)
        utility = np.vstack([np.zeros(len(X)), table[:, :1] + table[:, 1:] @ own.T])
        return special.softmax(utility + (0 if self.model == "multinomial" else beta[0] * X[:, :3].T), axis=0)

    def draw(self, rng):
        cell = rng.integers(self.n_cells, size=self.size) if self.n_cells else None
        noise, ways = rng.standard_normal((self.n_features, self.size)).T, None
        if self.dependence:
            ways, shared = self._clusters(rng)
            noise[:, 0] = np.sqrt(0.5) * (noise[:, 0] + shared[0])
            luck = special.ndtr(np.sqrt(0.2) * shared[1] + np.sqrt(0.8) * rng.standard_normal(self.size))
        else:
            luck = rng.random(self.size)
        X = self.features(noise, cell)
        return Population(X, (luck > np.cumsum(self.proba(X, cell), axis=0)[:-1]).sum(axis=0), cell, ways)

    def _clusters(self, rng):
        """Each unit's clusters, and two standard normal shocks that it shares with them."""
        n_ways, n_levels = {"one-way": (1, 400), "two-way": (2, 400), "dyadic": (2, 800)}[self.dependence]
        ways, shocks = rng.integers(n_levels, size=(n_ways, self.size)), rng.standard_normal((n_ways, 2, n_levels))
        if self.dependence == "dyadic":
            ways[1], shocks[1] = (ways[0] + rng.integers(1, n_levels, self.size)) % n_levels, shocks[0]
        return ways.T, sum(shock[:, way] for shock, way in zip(shocks, ways, strict=True)) / np.sqrt(n_ways)

    def fit_arguments(self, population, rows):
        """X and the arguments of ``fit`` for some of the rows."""
        X, extra = population.X[rows], {}
        if self.n_cells:
            extra["cells"] = population.cell[rows]
        if self.dependence:
            ways = population.ways[rows]
            extra["cluster"] = Dyadic(*ways.T) if self.dependence == "dyadic" else ways
        return pd.DataFrame(X, columns=CHOICE_COLUMNS) if self.model == "discrete choice" else X, extra

    def _nodes(self):
        """Gauss-Hermite nodes that stand for the infinite population: X, cells and masses."""
        points, weights = np.polynomial.hermite_e.hermegauss(20)
        random = self.n_features - bool(self.n_cells)
        grid = np.array(list(product(range(20), repeat=random)))
        noise = np.pad(points[grid], ((0, 0), (0, self.n_features - random)))
        repeats = max(self.n_cells, 1)
        cell = np.repeat(np.arange(repeats), len(grid)) if self.n_cells else None
        mass = np.tile(weights[grid].prod(axis=1), repeats)
        return self.features(np.tile(noise, (repeats, 1)), cell), cell, mass / mass.sum()

    @cached_property
    def shares(self):
        """The exact share of each stratum, (n_cells, n_classes)."""
        X, cell, mass = self._nodes()
        joint = self.proba(X, cell) * mass
        return joint.reshape(len(joint), max(self.n_cells, 1), -1).sum(axis=2).T

    @cached_property
    def truth(self):
        """The coefficients; under a wrong model, those of the logit that fits the population best."""
        if not (self.square or self.cell_effect):
            return self.coefficients
        X, cell, mass = self._nodes()
        Z, risk = np.column_stack([np.ones(len(X)), X]), self.proba(X, cell)[1]
        return optimize.fsolve(lambda beta: (mass * (risk - special.expit(Z @ beta))) @ Z, self.coefficients)
