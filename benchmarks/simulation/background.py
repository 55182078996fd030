"""The section of the Monte Carlo study on cases and a background sample."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from skcbs import BackgroundSample, PriorCorrectedLogit

from .draws import Drawn
from .study import Contender, Scenario
from .worlds import COEFFICIENTS, RISK, Population, World

CONTENDERS = [
    Contender("Default errors", PriorCorrectedLogit),
    Contender("Robust errors", PriorCorrectedLogit, {"cov_type": "robust"}),
]
BACKGROUND_PER_CASE = 5


@dataclass(frozen=True)
class BackgroundWorld(World):
    """A world that shows only `n_cases` of its cases, labelled 1, and other units of any outcome, labelled 0."""

    n_cases: int = 0

    def draw(self, rng):
        cases = np.empty((0, self.n_features))
        while len(cases) < self.n_cases:
            population = super().draw(rng)
            cases = np.vstack([cases, population.X[population.y == 1]])
        unlabelled = super().draw(rng).X[: BACKGROUND_PER_CASE * self.n_cases]
        labels = np.repeat([1, 0], [self.n_cases, len(unlabelled)])
        return Population(np.vstack([cases[: self.n_cases], unlabelled]), labels, None, None)


def _at_prevalence(world, prevalence):
    """The world with its usual slopes, and the intercept that gives this prevalence."""

    def with_intercept(intercept):
        return replace(world, given=(intercept, *COEFFICIENTS[world.model][1:]))

    return with_intercept(optimize.brentq(lambda intercept: with_intercept(intercept).shares[0, 1] - prevalence, -9, 3))


def _every_row(world, population, rng):
    return Drawn(np.arange(len(population.y)), BackgroundSample(world.shares[0, 1]))


def background():
    """Prior correction under BackgroundSample, with 5 rows of background per case."""
    for n_cases in (1000, 200):
        for model in RISK:
            for prevalence in (0.01, 0.2, 0.5):
                world = _at_prevalence(BackgroundWorld(model, n_cases=n_cases), prevalence)
                yield Scenario(f"{model}, prevalence {prevalence:g}, {n_cases:,} cases", world, _every_row, CONTENDERS)
