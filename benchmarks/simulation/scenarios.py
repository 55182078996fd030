"""The sections of the Monte Carlo study."""

from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np

from skcbs import CosslettLogit, ParametricLogit, PriorCorrectedLogit, WESMLClassifier
from skcbs._checks import cell_effects
from skcbs._designs.variance import IndependentDraws, StratifiedOnShares
from skcbs._estimation import cosslett
from skcbs._parametric import estimate as parametric

from .background import background
from .draws import as_counts, by_sampler, by_sizes, table
from .sets import sets
from .study import Contender, Scenario
from .worlds import COEFFICIENTS, RISK, World

WESML = Contender("WESML", WESMLClassifier)
PRIOR = Contender("Prior correction", PriorCorrectedLogit)
COSSLETT = Contender("Cosslett", CosslettLogit)
PARAMETRIC = Contender("Parametric", ParametricLogit)
THREE = [WESML, PRIOR, COSSLETT]
ROBUST = [WESML, *(one._replace(arguments={"cov_type": "robust"}) for one in (PRIOR, COSSLETT, PARAMETRIC))]

DESIGNS = {
    "exact shares": partial(by_sizes, known="shares"),
    "surveyed shares": partial(by_sizes, known="survey", survey_size=10_000),
    "counts": partial(by_sizes, known="counts"),
    "counts, multinomial draw": partial(by_sizes, known="counts", scheme="multinomial"),
    "rates, Bernoulli draw": partial(by_sizes, known="rates", scheme="bernoulli"),
}


def _sizes(model, n_cells=1):
    return np.array([800, 400] if model in RISK else [600, 300, 300]) // n_cells


def designs():
    """Every model under every design and scheme, drawn on the outcome alone."""
    for model in COEFFICIENTS:
        contenders = [*THREE, PARAMETRIC] if model in RISK else THREE
        for name, draw in DESIGNS.items():
            yield Scenario(f"{model}, {name}", World(model), draw(_sizes(model)), contenders)
    for known, scheme in [("shares", "multinomial"), ("shares", "bernoulli"), ("counts", "bernoulli")]:
        name = f"logit, {known.replace('shares', 'exact shares')}, {scheme.replace('bern', 'Bern')} draw"
        yield Scenario(name, World(), by_sizes(_sizes("logit"), known, scheme), [*THREE, PARAMETRIC])


def cells():
    """The same, drawn on the outcome within 4 cells."""
    for model in COEFFICIENTS:
        for name, draw in DESIGNS.items():
            yield Scenario(f"{model}, {name}", World(model, n_cells=4), draw(_sizes(model, 4)), THREE)


def grouped():
    """Three classes, two of which are one stratum."""
    for n_cells in (0, 4):
        for name in ("exact shares", "surveyed shares", "counts", "rates, Bernoulli draw"):
            draw = DESIGNS[name](600 // max(n_cells, 1), grouped=True)
            yield Scenario(f"{name}, {n_cells or 'no'} cells", World("multinomial", n_cells=n_cells), draw, THREE)


def robust():
    """Sandwich errors: cov_type="robust"."""
    for model, n_cells in [("logit", 0), ("probit", 0), ("logit", 4), ("multinomial", 4)]:
        for name in ("exact shares", "surveyed shares", "counts"):
            draw = DESIGNS[name](_sizes(model, max(n_cells, 1)))
            contenders = ROBUST[:3] if n_cells else ROBUST
            yield Scenario(f"{model}, {name}, {n_cells or 'no'} cells", World(model, n_cells=n_cells), draw, contenders)


def _with_cases(cases_a_cell, model="logit"):
    """A world with about 500 cases."""
    return World(model, n_cells=round(500 / cases_a_cell))


def matched():
    """Every case and 3 controls per case in each cell, with a floor of 2 controls a cell or none."""
    for cases in (40, 10, 3, 1, 0.4):
        for floor in (2, 0):
            draw = by_sampler(ratio=3, min_controls=floor)
            yield Scenario(f"{cases:g} cases a cell, floor {floor}", _with_cases(cases), draw, THREE)
    for cases, floor in [(40, 2), (3, 2), (0.4, 2), (0.4, 0)]:
        draw = by_sampler(ratio=3, min_controls=floor, keep=0.5)
        yield Scenario(f"{cases:g} cases a cell, floor {floor}, half the rows", _with_cases(cases), draw, THREE)
    for model in ("probit", "cloglog", "multinomial", "discrete choice"):
        yield Scenario(f"3 cases a cell, floor 2, {model}", _with_cases(3, model), by_sampler(ratio=3), THREE)
    for scheme in ("bernoulli", "multinomial"):
        for cases in (40, 3):
            name = f"{cases} cases a cell, floor 2, {scheme.replace('bern', 'Bern')} draw"
            yield Scenario(name, _with_cases(cases), by_sampler(ratio=3, scheme=scheme), THREE)
    yield Scenario("3 cases a cell, floor 2, robust errors", _with_cases(3), by_sampler(ratio=3), ROBUST[:3])
    yield Scenario("3 cases a cell, floor 2, given as counts", _with_cases(3), as_counts(by_sampler(ratio=3)), THREE)


def unknown():
    """UnknownShares. The first three have 2,000 rows, strong effects and a true share near 20%."""
    worlds = {"logit": (-2.5, 2.0, 1.0, 0.5), "probit": (-1.4, 1.1, 0.6, 0.3), "cloglog": (-2.6, 1.6, 0.8, 0.4)}
    for model, given in worlds.items():
        yield Scenario(model, World(model, size=6_000, given=given), by_sizes(1000, "nothing"), [PRIOR, PARAMETRIC])
    yield Scenario("logit, true share 4%", World(), by_sizes(_sizes("logit"), "nothing"), [PRIOR, PARAMETRIC])
    draw = by_sizes(_sizes("multinomial"), "nothing")
    yield Scenario("multinomial, true shares 6% and 4%", World("multinomial"), draw, [PRIOR])


def clusters():
    """Outcomes and a feature that are dependent within clusters."""
    for dependence in ("one-way", "two-way", "dyadic"):
        for name in ("exact shares", "counts", "rates, Bernoulli draw"):
            world, draw = World(dependence=dependence), DESIGNS[name](_sizes("logit"))
            yield Scenario(f"{dependence}, {name}", world, draw, [*THREE, PARAMETRIC])
        world = World(dependence=dependence, n_cells=4)
        yield Scenario(f"{dependence}, counts, 4 cells", world, DESIGNS["counts"](_sizes("logit", 4)), THREE)
    world = World(dependence="one-way")
    yield Scenario("one-way, surveyed shares", world, DESIGNS["surveyed shares"](_sizes("logit")), [*THREE, PARAMETRIC])
    yield Scenario("one-way, exact shares, 4 cells", replace(world, n_cells=4), by_sizes([200, 100], "shares"), THREE)
    yield Scenario("one-way, matched, 3 cases a cell", replace(world, n_cells=167), by_sampler(ratio=3), THREE)
    for model in ("probit", "multinomial"):
        yield Scenario(
            f"one-way, counts, {model}", replace(world, model=model), by_sizes(_sizes(model), "counts"), THREE
        )


def centring():
    """The intercept's coverage under exact shares, with clustered scores centred within strata, and not."""
    uncentred = partial(mock.patch.object, StratifiedOnShares, "_clustered", IndependentDraws._clustered)
    contenders = [WESML._replace(name="Centred"), WESML._replace(name="Not centred", context=uncentred)]
    for dependence in ("one-way", "dyadic"):
        yield Scenario(dependence, World(dependence=dependence), by_sizes(_sizes("logit"), "shares"), contenders)


def wrong():
    """The truth has a term that the model lacks. Errors are measured from the population's best fit."""
    for name in ("exact shares", "counts"):
        draw = DESIGNS[name](_sizes("logit"))
        yield Scenario(f"missing square, {name}", World(square=-0.25), draw, [*THREE, PARAMETRIC])
    world = World(n_cells=4, cell_effect=1.0)
    yield Scenario("missing cell effects, counts", world, DESIGNS["counts"](_sizes("logit", 4)), THREE)


def thresholds():
    """Cosslett's profile, never switched, beside the conditional likelihood. Thinness is cells / sqrt(rows)."""
    never = partial(mock.patch.multiple, cosslett, THIN_MATCHED=np.inf, THIN=np.inf)
    contenders = [PRIOR._replace(name="Conditional"), COSSLETT._replace(name="Profile", context=never)]
    for thinness in (0.5, 1, 2, 4):
        world = World(n_cells=round(thinness * np.sqrt(2000)))
        yield Scenario(f"matched, thinness {thinness:g}", world, by_sampler(ratio=3), contenders)
    for known in ("counts", "shares"):
        for thinness in (0.5, 1.25, 2.5):
            n_cells = round(thinness * np.sqrt(1200))
            world = World(n_cells=n_cells, given=(-1.5, 0.7, 0.5, 0.4))
            yield Scenario(
                f"{known}, one size, thinness {thinness:g}", world, by_sizes(round(600 / n_cells), known), contenders
            )
    world = World(n_cells=200, given=(-1.5, 0.7, 0.5, 0.4))
    uneven = np.random.default_rng(0).integers(1, 10, (200, 2))
    yield Scenario("counts, one size, thinness 4.5", world, by_sizes(5, "counts"), contenders)
    rates = table(np.tile([0.1, 0.4], (200, 1)))
    yield Scenario("counts, proportional sizes, thinness 4.5", world, by_sampler(rates=rates), contenders)
    yield Scenario("counts, arbitrary sizes, thinness 4.5", world, by_sizes(uneven, "counts"), contenders)
    # With their sizes undeclared these are refused, so the check is off.
    unchecked = [one._replace(arguments={"check_cells": False}) for one in contenders]
    draw = as_counts(by_sizes(uneven, "counts"))
    yield Scenario("undeclared arbitrary sizes, thinness 4.5", world, draw, unchecked)
    draw = as_counts(by_sampler(ratio=3))
    yield Scenario("undeclared matched sizes, thinness 4.5", World(n_cells=200), draw, unchecked)


def checks():
    """How often prior correction warns that cells predict the outcome: by default, and at a level of 5%."""
    loose = partial(mock.patch.object, cell_effects, "_LEVEL", 0.05)
    contenders = [PRIOR._replace(name="Level 0.1%"), PRIOR._replace(name="Level 5%", context=loose)]
    for effect in (0, 0.2, 0.5):
        for name in ("counts", "exact shares"):
            world = World(n_cells=8, cell_effect=effect)
            yield Scenario(f"8 cells, {name}, effects of {effect:g}", world, DESIGNS[name]([100, 50]), contenders)
    for cases, floor, effect in [(10, 2, 0), (10, 2, 0.5), (1, 2, 0), (1, 0, 0), (1, 2, 0.5), (1, 2, 1)]:
        name = f"matched, {cases} cases a cell, floor {floor}, effects of {effect:g}"
        world = replace(_with_cases(cases), cell_effect=effect)
        yield Scenario(name, world, by_sampler(ratio=3, min_controls=floor), contenders)


def normality():
    """ParametricLogit on a skewed feature, under counts, with its checks and without."""
    unchecked = partial(
        mock.patch.multiple, parametric, refuse_non_normal=mock.DEFAULT, refuse_disagreement=mock.DEFAULT
    )
    contenders = [PRIOR, PARAMETRIC, PARAMETRIC._replace(name="Parametric, unchecked", context=unchecked)]
    for skew in (0.1, 0.3, 0.6, 1.2):
        yield Scenario(f"skewness {skew:g}", World(skew=skew), by_sizes(_sizes("logit"), "counts"), contenders)


SECTIONS = [designs, cells, grouped, robust, matched, unknown, clusters, centring, wrong, thresholds, checks, normality]
SECTIONS += [background, sets]
