"""A quick slice of benchmarks/monte_carlo.py, with the allowance for Monte Carlo error that its few runs call for."""

import pytest

from benchmarks.simulation import scenarios
from benchmarks.simulation.study import describe, simulate

SLICE = [
    (scenarios.designs, "logit, surveyed shares"),
    (scenarios.cells, "logit, exact shares"),
    (scenarios.grouped, "counts, no cells"),
    (scenarios.matched, "3 cases a cell, floor 2, half the rows"),
    (scenarios.clusters, "dyadic, exact shares"),
    (scenarios.thresholds, "counts, one size, thinness 4.5"),
]


def scenario_named(section, name):
    return next(scenario for scenario in section() if scenario.name == name)


@pytest.mark.parametrize(("section", "name"), SLICE, ids=[name for _, name in SLICE])
def test_estimates_are_unbiased_and_intervals_cover(section, name):
    scenario = scenario_named(section, name)
    by_default = [contender for contender in scenario.contenders if contender.name != "Profile"]
    for result in simulate(scenario._replace(contenders=by_default), runs=120).values():
        assert not result.refused and result.meets_targets(), describe(result)


def test_only_weighting_finds_the_best_fit_of_a_wrong_model():
    scenario = scenario_named(scenarios.wrong, "missing square, counts")
    weighted, offsets = simulate(scenario._replace(contenders=scenario.contenders[:2]), runs=120).values()
    assert weighted.meets_targets(), describe(weighted)
    assert offsets.bias > 0.7


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0, 0.02), (0.5, 0.9, 1)])
def test_the_cell_check_warns_only_of_cells_that_matter(effect, least, most):
    scenario = scenario_named(scenarios.checks, f"8 cells, counts, effects of {effect}")
    (result,) = simulate(scenario._replace(contenders=scenario.contenders[:1]), runs=60).values()
    assert least <= result.warned / result.runs <= most
