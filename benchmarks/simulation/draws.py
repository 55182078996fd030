"""Ways to draw a sample and to describe it. Each takes a world, its population and a generator."""

from typing import Any, NamedTuple

import numpy as np

from skcbs import ChoiceBasedSampler, PopulationCounts, PopulationShares, UnknownShares


class Drawn(NamedTuple):
    rows: np.ndarray
    design: Any


def table(grid, labels=None):
    """A grid of cells by labels, as the mapping that designs take."""
    labels = labels or range(grid.shape[1])
    if len(grid) == 1:
        return dict(zip(labels, grid[0].tolist(), strict=True))
    return {(t, label): v for t, line in enumerate(grid.tolist()) for label, v in zip(labels, line, strict=True)}


def by_sampler(keep=1.0, **arguments):
    """The sampler's own design; `keep` is the fraction of its rows that a random fold holds."""

    def draw(world, population, rng):
        sampler = ChoiceBasedSampler(**arguments, random_state=rng)
        sampler.fit_resample(population.X, population.y, cells=population.cell)
        rows = sampler.sample_indices_
        return Drawn(rows[rng.random(len(rows)) < keep], sampler.design_)

    return draw


def by_sizes(size, known, scheme="standard", survey_size=None, grouped=False):
    """Up to `size` rows from each stratum. If `grouped`, classes 1 and 2 are one stratum."""
    labels = [0, frozenset({1, 2})] if grouped else None

    def draw(world, population, rng):
        shares = np.add.reduceat(world.shares, [0, 1], axis=1) if grouped else world.shares
        sizes = table(np.broadcast_to(size, shares.shape), labels)
        rows, design = by_sampler(sizes=sizes, scheme=scheme)(world, population, rng)
        if known == "survey":
            surveyed = rng.multinomial(survey_size, shares.ravel()).reshape(shares.shape) / survey_size
            design = PopulationShares(table(surveyed, labels), survey_size=survey_size)
        elif known == "counts" and scheme == "bernoulli":
            stratum = population.y + (0 if population.cell is None else population.cell * shares.shape[1])
            design = PopulationCounts(table(np.bincount(stratum, minlength=shares.size).reshape(shares.shape)))
        elif known == "shares":
            design = PopulationShares(table(shares, labels))
        elif known == "nothing":
            design = UnknownShares()
        return Drawn(rows, design)

    return draw


def as_counts(declared_draw):
    """A sample whose design gives the counts, and not how its sizes were chosen."""

    def draw(world, population, rng):
        rows, design = declared_draw(world, population, rng)
        return Drawn(rows, PopulationCounts(design.counts))

    return draw
