"""A quick slice of benchmarks/monte_carlo.py, with the allowance for Monte Carlo error that its few runs call for."""

import pytest

SLICE = [
    ("designs", "logit, surveyed shares"),
    ("cells", "logit, exact shares"),
    ("grouped", "counts, no cells"),
    ("matched", "3 cases a cell, floor 2, half the rows"),
    ("clusters", "dyadic, exact shares"),
    ("thresholds", "counts, one size, thinness 4.5"),
]


@pytest.fixture
def monte_carlo(import_benchmark):
    return import_benchmark("simulation.study")


@pytest.fixture
def scenario_named(import_benchmark):
    def find(section, name):
        candidates = getattr(import_benchmark("simulation.scenarios"), section)()
        return next(scenario for scenario in candidates if scenario.name == name)

    return find


@pytest.mark.parametrize(("section", "name"), SLICE, ids=[name for _, name in SLICE])
def test_estimates_are_unbiased_and_intervals_cover(section, name, scenario_named, monte_carlo):
    scenario = scenario_named(section, name)
    by_default = [contender for contender in scenario.contenders if contender.name != "Profile"]
    for result in monte_carlo.simulate(scenario._replace(contenders=by_default), runs=120).values():
        assert not result.refused and result.meets_targets(), monte_carlo.describe(result)


def test_only_weighting_finds_the_best_fit_of_a_wrong_model(scenario_named, monte_carlo):
    scenario = scenario_named("wrong", "missing square, counts")
    weighted, offsets = monte_carlo.simulate(scenario._replace(contenders=scenario.contenders[:2]), runs=120).values()
    assert weighted.meets_targets(), monte_carlo.describe(weighted)
    assert offsets.bias > 0.7


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0, 0.02), (0.5, 0.9, 1)])
def test_the_cell_check_warns_only_of_cells_that_matter(effect, least, most, scenario_named, monte_carlo):
    scenario = scenario_named("checks", f"8 cells, counts, effects of {effect}")
    (result,) = monte_carlo.simulate(scenario._replace(contenders=scenario.contenders[:1]), runs=60).values()
    assert least <= result.warned / result.runs <= most
