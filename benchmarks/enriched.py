"""The recipe for a random survey with a choice-based top-up, against a known truth.

Run ``python benchmarks/enriched.py``. A survey of 600 finds about 35 who chose the rarest of three alternatives, and
200 more of them are added.
"""

from typing import NamedTuple

import numpy as np

import skcbs

SURVEY_SIZE, TOP_UP_SIZE = 600, 200
TRUTH = np.array([[-1.0, 0.5], [-3.0, 1.0]])  # the intercept and the slope of each alternative but the first


class Accuracy(NamedTuple):
    """For each coefficient, its bias in standard deviations, and the coverage of its 95% interval."""

    bias: np.ndarray
    coverage: np.ndarray

    @classmethod
    def of(cls, tables):
        truth = TRUTH.ravel()
        errors = np.array([table.estimate - truth for table in tables])
        covered = [(table.conf_low <= truth) & (truth <= table.conf_high) for table in tables]
        return cls(errors.mean(axis=0) / errors.std(axis=0), np.mean(covered, axis=0))


def draw(rng):
    """The survey's rows, and then those of the top-up."""
    x = rng.normal(size=(6000, 1))
    utility = rng.gumbel(size=(len(x), 3))
    utility[:, 1:] += TRUTH[:, 0] + x * TRUTH[:, 1]
    y = utility.argmax(axis=1)
    top_up = SURVEY_SIZE + np.flatnonzero(y[SURVEY_SIZE:] == 2)[:TOP_UP_SIZE]
    rows = np.concatenate([np.arange(SURVEY_SIZE), top_up])
    return x[rows], y[rows]


def simulate(runs):
    """The accuracy with the survey's size declared, and with its shares taken as exact."""
    rng, tables = np.random.default_rng(0), {SURVEY_SIZE: [], None: []}
    for _ in range(runs):
        X, y = draw(rng)
        shares = dict(enumerate(np.bincount(y[:SURVEY_SIZE]) / SURVEY_SIZE))
        for size, found in tables.items():
            design = skcbs.PopulationShares(shares, survey_size=size)
            found.append(skcbs.PriorCorrectedLogit(design).fit(X, y).summary(base=0))
    return [Accuracy.of(found) for found in tables.values()]


if __name__ == "__main__":
    for name, accuracy in zip(["With survey_size", "As exact"], simulate(runs=2000), strict=True):
        print(f"{name}: bias {accuracy.bias.round(2)}, coverage {accuracy.coverage.round(3)}")
