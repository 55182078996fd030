"""Bias, coverage and variance of every estimator, on populations with known coefficients.

    python -m benchmarks.monte_carlo [--runs 500] [--match TEXT] [SECTION ...]

Each entry is the worst term's |bias| over its standard deviation / the range of the terms' 95% coverage / the variance
over the first column's. Bold marks a bias above 0.25, or coverage outside 93 to 97, by more than Monte Carlo error.
"""

import argparse

from benchmarks.simulation.scenarios import SECTIONS, centring, checks
from benchmarks.simulation.study import describe, intercept_coverage, simulate, warning_rate


def print_line(*entries):
    print("| " + " | ".join(entries) + " |", flush=True)


def print_section(section, runs, match):
    scenarios = [scenario for scenario in section() if match in scenario.name]
    names = list(dict.fromkeys(contender.name for scenario in scenarios for contender in scenario.contenders))
    show = {checks: warning_rate, centring: intercept_coverage}.get(section, describe)
    print_line("Scenario", *names)
    print_line(*["---"] * (1 + len(names)))
    for scenario in scenarios:
        results = simulate(scenario, runs)
        baseline = results[names[0]]
        print_line(scenario.name, *(show(results[name], baseline) if name in results else "" for name in names))


def main():
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default all")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--match", default="", help="only the scenarios whose name has this text")
    arguments = parser.parse_args()
    for name in arguments.sections or sections:
        print(f"\n### {name}\n\n{sections[name].__doc__}\n")
        print_section(sections[name], arguments.runs, arguments.match)


if __name__ == "__main__":
    main()
