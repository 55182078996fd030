"""Runs a scenario many times, and sums up each estimator's bias, coverage and variance."""

import warnings
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skcbs.exceptions import DesignWarning

from .worlds import World

MOST_BIAS = 0.25
COVERAGE = (0.93, 0.97)


class Contender(NamedTuple):
    """An estimator's class, its arguments, and a context to fit it in."""

    name: str
    estimator: type
    arguments: dict[str, Any] | None = None
    context: Callable = nullcontext


class Scenario(NamedTuple):
    name: str
    world: World
    draw: Callable
    contenders: list[Contender]


@dataclass
class Result:
    """One estimator's errors and standard errors, a row for each run that gave a fit. NaN marks a term not given."""

    runs: int
    errors: list = field(default_factory=list)
    standard_errors: list = field(default_factory=list)
    warned: int = 0

    @property
    def refused(self):
        return 1 - len(self.errors) / self.runs

    @property
    def _given(self):
        """The errors of the terms that every fit gave."""
        errors = np.array(self.errors)
        return errors[:, ~np.isnan(errors).any(axis=0)]

    @property
    def bias(self):
        """The worst term's |bias| over its standard deviation."""
        return np.max(np.abs(self._given.mean(axis=0)) / self._given.std(axis=0))

    @property
    def coverage(self):
        """Of each term's 95% interval. A term that was declared unidentified has an endless one."""
        errors = np.array(self.errors)
        missed = np.abs(errors) > 1.959964 * np.array(self.standard_errors)
        return 1 - missed.mean(axis=0)[~np.isnan(errors).all(axis=0)]

    def variance_over(self, other):
        """The geometric mean, over the terms, of the ratio of variances."""
        return np.exp(np.nanmean(np.log(np.var(self.errors, axis=0) / np.var(other.errors, axis=0))))

    def meets_targets(self, allowance=2.0):
        """Whether bias and coverage are within `allowance` Monte Carlo standard errors of their targets."""
        unit = allowance / np.sqrt(len(self.errors))
        slack = unit * np.sqrt(0.95 * 0.05)
        covers = COVERAGE[0] - slack <= self.coverage.min() and self.coverage.max() <= COVERAGE[1] + slack
        return bool(self.bias <= MOST_BIAS + unit and covers)


def simulate(scenario, runs):
    """Each contender's `Result`, by name. All see the same samples, which the scenario's name seeds."""
    world, rng = scenario.world, np.random.default_rng(zlib.crc32(scenario.name.encode()))
    results = {contender.name: Result(runs) for contender in scenario.contenders}
    for _ in range(runs):
        population = world.draw(rng)
        rows, design = scenario.draw(world, population, rng)
        X, extra = world.fit_arguments(population, rows)
        for name, estimator, arguments, context in scenario.contenders:
            model = estimator(design, model=world.fitted_model, **arguments or {})
            with warnings.catch_warnings(record=True) as caught, context():
                warnings.simplefilter("error")
                warnings.simplefilter("always", DesignWarning)
                try:
                    model.fit(X, population.y[rows], **extra)
                except (ValueError, Warning):
                    continue
            results[name].errors.append(model.params_ - world.truth)
            results[name].standard_errors.append(np.sqrt(model.covariance_.diagonal()))
            results[name].warned += bool(caught)
    return results


def describe(result, baseline=None):
    """A table's cell: bias, the range of coverage, variance over the baseline's, and what else happened."""
    if result.refused > 0.98:
        return "refused"
    parts = [f"{result.bias:.2f}", f"{100 * result.coverage.min():.1f}-{100 * result.coverage.max():.1f}"]
    if baseline is not None and baseline is not result and baseline.refused < 0.98:
        parts.append(f"{result.variance_over(baseline):.2f}")
    shares = {"refused": result.refused, "warned": result.warned / result.runs}
    notes = ", ".join(f"{share:.0%} {what}" for what, share in shares.items() if share >= 0.01)
    text = " / ".join(parts)
    return (text if result.meets_targets() else f"**{text}**") + (f" ({notes})" if notes else "")


def warning_rate(result, baseline=None):
    """A table's cell: how often the fit warned."""
    return f"{result.warned / result.runs:.1%}"


def intercept_coverage(result, baseline=None):
    """A table's cell: the first term's coverage."""
    return f"{result.coverage[0]:.1%}"
