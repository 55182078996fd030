"""Doing what a sampler's message says gives the draw that was meant, and a design that stands for the population."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import skcbs
from skcbs import ChoiceBasedSampler, InformativeSampler, WESMLClassifier, sample_pairs
from skcbs.exceptions import DesignError
from skcbs.metrics import population_weights

SIZES, RATES = {"sizes": {0: 100, 1: 50}}, {"rates": {0: 0.1, 1: 0.5}}


@pytest.mark.parametrize(
    ("message", "wrong", "mended"),
    [
        ("give only one", SIZES | RATES, SIZES),
        ("give only one", SIZES | RATES, RATES),
        ("For fractions, use rates", {"sizes": RATES["rates"]}, RATES),
        ("Divide percentages by 100", {"rates": {0: 10, 1: 50}}, RATES),
        ("For numbers of rows, use sizes", {"rates": SIZES["sizes"]}, SIZES),
    ],
)
def test_sizes_and_rates_are_told_apart(message, wrong, mended):
    X, y = np.zeros((1100, 1)), np.repeat([0, 1], [1000, 100])
    with pytest.raises(DesignError, match=message):
        ChoiceBasedSampler(**wrong).fit(X, y)
    assert np.bincount(ChoiceBasedSampler(**mended).fit_resample(X, y)[1]).tolist() == [100, 50]


@pytest.mark.parametrize(
    ("wrong", "mended"),
    [
        ({"cells": "ward", "min_controls": 0}, {"cells": "ward", "min_controls": 1}),
        ({"rates": {0: 0, 1: 1}}, {"rates": {0: 0.2, 1: 1}}),
    ],
)
def test_a_bernoulli_draw_gives_every_stratum_a_chance(population, wrong, mended):
    X, y = population.features.assign(ward=population.X.index % 400), population.y
    with pytest.raises(DesignError, match="would never draw from"):
        ChoiceBasedSampler(scheme="bernoulli", **wrong).fit(X, y)
    sampler = ChoiceBasedSampler(scheme="bernoulli", random_state=0, **mended)
    drawn = sampler.fit_resample(X, y)
    assert population_weights(sampler.design_, *drawn).sum() == pytest.approx(len(y), rel=0.06)


def test_a_lazy_frame_has_its_cells_named_and_is_collected_for_weights(population):
    frame = pl.from_pandas(population.X.assign(y=population.y))
    sampler, repeats = ChoiceBasedSampler(random_state=0), 1 + population.X.smoker.to_numpy()
    with pytest.raises(DesignError, match="Name the cell columns"):
        sampler.fit(frame.lazy(), "y", cells=frame["site"])
    named = ChoiceBasedSampler(cells="site").fit(frame.lazy(), "y")
    assert named.design_.counts == frame.to_pandas().value_counts(["site", "y"]).to_dict()
    with pytest.raises(DesignError, match="collect the frame first"):
        WESMLClassifier(sampler).fit(frame.drop("site").lazy(), "y", repeats)
    collected = WESMLClassifier(sampler).fit(frame.drop("site").lazy().collect(), "y", repeats)
    assert collected.population_shares_[1] == pytest.approx(np.average(population.y, weights=repeats))


def test_what_the_informative_sampler_refuses_is_drawn_in_another_way(population):
    X, y = population.features, population.y
    sampler, lazy = InformativeSampler(random_state=0), pl.from_pandas(X.assign(y=y)).lazy()
    for message, call in [
        ("pass the sampler as an estimator's design=", lambda: sampler.fit_resample(X.to_numpy(), y)),
        ("To match on them, use ChoiceBasedSampler", lambda: sampler.fit_resample(X, y, cells=population.X.site)),
        ("Collect the lazy frame, or use ChoiceBasedSampler", lambda: sampler.fit_resample(lazy, "y")),
    ]:
        with pytest.raises(DesignError, match=message):
            call()
    for fit in (
        WESMLClassifier(sampler).fit(X.to_numpy(), y),
        skcbs.make_pipeline(sampler, WESMLClassifier()).fit(X.to_numpy(), y)[-1],
        WESMLClassifier(ChoiceBasedSampler(random_state=0)).fit(X, y, cells=population.X.site),
        WESMLClassifier(sampler).fit(lazy.collect(), "y"),
        WESMLClassifier(ChoiceBasedSampler(random_state=0)).fit(lazy, "y"),
    ):
        assert_allclose(fit.params_, population.params, atol=0.15)


def test_a_column_of_rates_marks_a_sample_or_is_renamed(population):
    sampler = InformativeSampler(random_state=0)
    X, y = sampler.fit_resample(population.features, population.y)
    with pytest.raises(DesignError, match="fit it with the design_ of the sampler"):
        WESMLClassifier(InformativeSampler()).fit(X, y)
    assert_allclose(WESMLClassifier(sampler.design_).fit(X, y).params_, population.params, atol=0.1)
    clashing = population.features.rename(columns={"age": "sampling_rate"})
    with pytest.raises(DesignError, match="rename the column"):
        WESMLClassifier(sampler).fit(clashing, population.y)
    renamed = WESMLClassifier(sampler).fit(clashing.rename(columns={"sampling_rate": "x"}), population.y)
    assert_allclose(renamed.params_, population.params, atol=0.1)


def test_an_array_of_text_needs_a_pilot_that_reads_it(population):
    X, y = population.X[["site"]].to_numpy(dtype=str), population.y
    with pytest.raises(ValueError, match="give pilot="):
        skcbs.make_pipeline(InformativeSampler(), OneHotEncoder(drop="first"), WESMLClassifier()).fit(X, y)
    sampler = InformativeSampler(pilot=make_pipeline(OneHotEncoder(), LogisticRegression()), random_state=0)
    model = skcbs.make_pipeline(sampler, OneHotEncoder(drop="first"), WESMLClassifier()).fit(X, y)
    assert_allclose(model.predict_proba([["a"], ["b"], ["c"]])[:, 1], y.groupby(X[:, 0]).mean(), rtol=0.15)


UNITS = pd.DataFrame({"id": range(20), "year": [1, 2] * 10})
LINKS = [(1, 0), (3, 0), (2, 4)]


def later(left, right):
    return left["year"] >= right["year"]


def pair_totals(links, units=UNITS, allowed=later):
    """The numbers of unlinked and of linked pairs that a draw stands for."""
    pairs, y, design = sample_pairs(
        units, None, pd.DataFrame(links), id_column="id", cells="year", allowed=allowed, random_state=0
    )
    return np.bincount(y, population_weights(design, pairs, y))


@pytest.mark.parametrize(
    ("message", "link"),
    [("or allow those", (0, 1)), ("or add the units", (20, 0)), ("no self-pairs", (5, 5)), ("duplicates", (1, 0))],
)
def test_links_that_are_not_pairs_are_dropped(message, link):
    with pytest.raises(DesignError, match=message):
        pair_totals([*LINKS, link])
    assert_allclose(pair_totals(LINKS), [90 + 90 + 100 - 3, 3])


def test_links_are_kept_by_allowing_their_cells_or_adding_their_units():
    assert_allclose(pair_totals([*LINKS, (0, 1)], allowed=None), [20 * 19 - 4, 4])
    units = pd.concat([UNITS, pd.DataFrame({"id": [20], "year": [2]})])
    assert_allclose(pair_totals([*LINKS, (20, 0)], units), [90 + 110 + 110 - 4, 4])
