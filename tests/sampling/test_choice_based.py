import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcbs import ChoiceBasedSampler, MatchedSample, PopulationCounts, SamplingRates
from skcbs.exceptions import DesignError, DesignWarning


def population(counts):
    """Shuffled rows with these counts by (cell, label)."""
    keys = [key for key, count in counts.items() for _ in range(count)]
    frame = pd.DataFrame(keys, columns=["cell", "y"]).sample(frac=1, random_state=0).reset_index(drop=True)
    return frame[["cell"]].assign(x=np.arange(len(frame)) / 7, id=np.arange(len(frame))), frame["y"]


CELLS = {("a", 0): 500, ("a", 1): 10, ("b", 0): 7, ("b", 1): 5, ("c", 0): 300, ("d", 1): 3}
THREE = {(cell, label): count for cell in "ab" for label, count in [("x", 400), ("y", 200), ("z", 9)]}


def drawn(sampler, X, y):
    Xs, ys = sampler.fit_resample(X, y)
    return Xs.assign(y=ys).value_counts(["cell", "y"]).to_dict()


def resolve(sampler, X, y, **kwargs):
    draw = sampler._draw(X, y, **kwargs)
    return draw, sampler.design_._resolve(sampler.design_._read(draw.X, draw.y, draw.cells, draw.frequency))


@pytest.mark.parametrize(("ratio", "controls"), [(0.29, 29), (1, 100), (2.505, 251), (0.001, 2)])
def test_all_cases_are_kept_and_controls_are_rounded_to_nearest(ratio, controls):
    sampler = ChoiceBasedSampler(ratio)
    X, y = population({("a", 0): 900, ("a", 1): 100})
    assert drawn(sampler, X, y) == {("a", 0): controls, ("a", 1): 100}
    assert type(sampler.design_) is PopulationCounts
    assert sampler.design_.counts == {0: 900, 1: 100}


def test_short_and_empty_cells_give_what_they_have():
    sampler = ChoiceBasedSampler(3, cells="cell")
    X, y = population(CELLS)
    assert drawn(sampler, X, y) == {("a", 0): 30, ("a", 1): 10, ("b", 0): 7, ("b", 1): 5, ("c", 0): 2, ("d", 1): 3}
    strata = pd.DataFrame(sampler.strata_).set_index(["cell", "label"])
    assert strata.loc["b", 0].tolist() == [7, 7, 1, 8]
    assert strata.loc["c", 0].tolist() == [300, 2, 2 / 300, 0]
    assert strata.loc["d", 0].tolist() == [0, 0, 1, 9]
    assert type(sampler.design_) is MatchedSample


def test_each_other_class_is_matched_to_the_cases():
    X, y = population(THREE)
    assert set(drawn(ChoiceBasedSampler(2, cells="cell"), X, y).values()) == {9, 18}
    assert drawn(ChoiceBasedSampler(0.1, cells="cell", pos_label="y"), X, y) == {
        (cell, label): count for cell in "ab" for label, count in [("x", 20), ("y", 200), ("z", 9)]
    }


@pytest.mark.parametrize("scheme", ["standard", "multinomial"])
@pytest.mark.parametrize(
    "rule",
    [
        {"ratio": 2},
        {"sizes": {"x": 30, frozenset("yz"): 40}},
        {"sizes": {"a": 10, "b": 50, "unseen": 5}, "cells": "cell"},
        {"rates": dict.fromkeys(THREE, 0.01), "cells": "cell"},
    ],
)
def test_weights_sum_to_the_population_of_every_stratum(rule, scheme):
    X, y = population(THREE)
    for seed in range(5):
        sampler = ChoiceBasedSampler(**rule, scheme=scheme, random_state=seed)
        _, strata = resolve(sampler, X, y)
        assert_allclose(np.bincount(strata.stratum, strata.population_weights()), sampler.strata_["population"])
        assert_array_equal(strata.drawn.ravel(), sampler.strata_["drawn"])


def test_a_tiny_rate_draws_one_row_that_stands_for_all():
    X, y = population({("a", 0): 7, ("a", 1): 3})
    draw, strata = resolve(ChoiceBasedSampler(rates={0: 0.01, 1: 1}), X, y)
    assert strata.weights()[draw.y == 0].tolist() == [7]


def test_a_stratum_that_is_never_drawn_is_refused_by_the_design():
    X, y = population({("a", 0): 50, ("a", 1): 5, ("b", 0): 40, ("b", 1): 5})
    sizes = {("a", 0): 5, ("a", 1): 5, ("b", 0): 0, ("b", 1): 5}
    with pytest.raises(DesignError, match=r"40.000% of the population"):
        resolve(ChoiceBasedSampler(sizes=sizes, cells="cell"), X, y)
    with pytest.raises(DesignError, match=r"never draw from \('b', 0\)"):
        ChoiceBasedSampler(sizes=sizes, cells="cell", scheme="bernoulli").fit(X, y)


@pytest.mark.parametrize(("scheme", "variance"), [("bernoulli", 30 * 0.9), ("multinomial", 48 * 29 / 48 * 19 / 48)])
def test_random_sizes_have_their_schemes_mean_and_variance(scheme, variance):
    y = np.arange(600) % 2
    sampler = ChoiceBasedSampler(sizes={0: 30, 1: 20}, scheme=scheme, random_state=np.random.default_rng(0))
    sizes = np.array([np.bincount(sampler.fit_resample(y, y)[1]) for _ in range(400)])
    assert_allclose(sizes.mean(axis=0), [30, 20], atol=0.8)
    assert sizes[:, 0].var() == pytest.approx(variance, rel=0.25)
    if scheme == "multinomial":
        assert (sizes.sum(axis=1) == 50).all()
    else:
        assert type(sampler.design_) is SamplingRates
        assert sampler.design_.rates == {0: 0.1, 1: 20 / 300}


@pytest.mark.parametrize("scheme", ["bernoulli", "multinomial"])
def test_random_matching_gives_a_case_the_rate_that_it_would_have_had_as_a_control(scheme):
    X, y = population(CELLS)
    draw, strata = resolve(ChoiceBasedSampler(3, cells="cell", scheme=scheme, random_state=0), X, y)
    table, codes = strata.class_rates()
    in_a = (draw.X["cell"] == "a").to_numpy()
    assert_allclose(table[0, codes][in_a], np.where(draw.y[in_a], 27 / 501, 30 / 500))


@pytest.mark.parametrize("rule", [{}, {"cells": "cell"}, {"cells": "cell", "id_column": "id"}])
def test_every_row_of_a_stratum_is_equally_likely(rule):
    X, y = population({("a", 0): 150, ("a", 1): 8, ("b", 0): 12, ("b", 1): 4})
    sampler = ChoiceBasedSampler(2, **rule, random_state=np.random.default_rng(0))
    runs = 200
    times = np.bincount(np.concatenate([sampler.fit(X, y).sample_indices_ for _ in range(runs)]), minlength=len(y))
    rate = (X["cell"].map({"a": 16 / 150, "b": 8 / 12}) if rule else pd.Series(24 / 162, X.index))[y == 0]
    statistic = ((times[y == 0] - runs * rate) ** 2 / (runs * rate * (1 - rate))).sum()
    assert 0.001 < stats.chi2.sf(statistic, 162) < 0.999


def test_frames_keep_their_container_dtypes_index_and_order():
    X, y = population(CELLS)
    X = X.assign(cell=pd.Categorical(X["cell"], list("zdcba")), n=pd.array([None] * len(X), "Int8"))
    X.index = y.index = np.arange(len(X))[::-1] // 3
    before = X.copy()
    sampler = ChoiceBasedSampler(3, cells="cell", random_state=0)
    Xs, ys = sampler.fit_resample(X, y)
    rows = sampler.sample_indices_
    assert (np.diff(rows) > 0).all()
    pd.testing.assert_frame_equal(Xs, X.iloc[rows])
    pd.testing.assert_series_equal(ys, y.iloc[rows])
    pd.testing.assert_frame_equal(X, before)
    for other in [pl.from_pandas(X.assign(y=y)), pa.Table.from_pandas(X.assign(y=y), preserve_index=False)]:
        Xs, ys = sampler.fit_resample(other, "y")
        assert type(Xs) is type(other)
        assert_array_equal(Xs["id"], rows)
        assert_array_equal(ys, y.iloc[rows])
        assert "y" not in sampler.get_feature_names_out()


@pytest.mark.parametrize(
    "container", [np.array, np.asfortranarray, np.ndarray.tolist, sparse.csr_array, sparse.csc_matrix, sparse.coo_array]
)
def test_cells_given_as_values_draw_the_same_rows(container):
    X, y = population(CELLS)
    named = ChoiceBasedSampler(3, cells="cell", random_state=0).fit(X, y)
    values = container(X[["id", "x"]].to_numpy())
    draw, strata = resolve(ChoiceBasedSampler(3, random_state=0), values, y.tolist(), cells=X["cell"].tolist())
    assert type(draw.X) is type(values)
    assert_array_equal(sparse.csr_array(draw.X).toarray()[:, 0], named.sample_indices_)
    assert strata.weights().sum() == pytest.approx(len(y))


def test_several_cell_columns_and_dates():
    X, y = population(CELLS)
    X["day"] = [datetime.date(2020, 1, 1 + i % 2) for i in X["id"]]
    _, strata = resolve(ChoiceBasedSampler(3, cells=["cell", "day"]), pl.from_pandas(X), y)
    assert strata.weights().sum() == pytest.approx(len(y))


@pytest.mark.parametrize("spell", [np.int16, lambda ids: ids * 2**50 - 2**55, lambda ids: ids.map("id{}".format)])
@pytest.mark.parametrize("weighted", [False, True])
def test_ids_make_the_draw_independent_of_row_order(spell, weighted):
    X, y = population(CELLS)
    X = X.assign(id=spell(X["id"]), y=y, weight=1 + weighted * (X["id"] % 3))
    sampler = ChoiceBasedSampler(3, cells="cell", id_column="id", scheme="bernoulli", random_state=4)
    shuffled = X.sample(frac=1, random_state=1)
    draws = [sampler._draw(frame, "y", None, frame["weight"]) for frame in [X, shuffled, pl.from_pandas(shuffled)]]
    first, *others = (dict(zip(draw.X["id"], draw.frequency, strict=True)) for draw in draws)
    assert others == [first, first]


@pytest.mark.parametrize("dtype", ["uint16", "Int64", "int64[pyarrow]", "category", object])
def test_integer_ids_give_the_same_rows_in_any_dtype(dtype):
    X, y = population(CELLS)
    X["id"] *= 3
    sampler = ChoiceBasedSampler(id_column="id", random_state=0)
    assert_array_equal(
        clone(sampler).fit(X.astype({"id": dtype}), y).sample_indices_, sampler.fit(X, y).sample_indices_
    )


def test_whole_weights_draw_units_as_repeated_rows_would():
    y, weight = np.array([0, 0, 0, 0, 1, 1, 2]), np.array([10, 30, 0, 60, 4, 6, 0])
    sampler = ChoiceBasedSampler(2, random_state=np.random.default_rng(0))
    taken = np.zeros((500, 7))
    for run in taken:
        draw = sampler._draw(y, y, None, weight)
        run[draw.indices] = draw.frequency
    assert sampler.design_.counts == {0: 100, 1: 10}
    assert (taken[:, :4].sum(axis=1) == 20).all()
    assert (taken[:, [2, 4, 5, 6]] == [0, 4, 6, 0]).all()
    exact = stats.multivariate_hypergeom([10, 30, 60], 20)
    assert_allclose(taken[:, [0, 1, 3]].mean(axis=0), exact.mean(), atol=0.3)
    assert_allclose(taken[:, [0, 1, 3]].var(axis=0), exact.var(), rtol=0.2)


def test_huge_weights_cost_nothing():
    draw = ChoiceBasedSampler(2)._draw(None, [0, 0, 1], None, [1e13, 3e13, 1e9])
    assert draw.frequency.sum() == 3e9
    assert draw.frequency[1] / draw.frequency[0] == pytest.approx(3, rel=1e-3)


def test_fractional_weights_follow_their_rows():
    X, y = population({("a", 0): 200, ("a", 1): 5, ("b", 0): 100, ("b", 1): 5})
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y)) * (X["id"] % 10 > 0).to_numpy()
    sampler = ChoiceBasedSampler(3, cells="cell")
    draw, strata = resolve(sampler, X, y, sample_weight=weight)
    assert_array_equal(draw.frequency, weight[draw.indices])
    assert draw.frequency.all()
    assert_allclose(np.bincount(strata.stratum, strata.weights()), pd.Series(weight).groupby([X["cell"], y]).sum())


def test_data_that_are_already_a_sample_draw_a_warning():
    X, y = population({("a", 0): 52, ("a", 1): 10})
    with pytest.warns(DesignWarning, match="kept 60 of 62 rows.*PopulationShares"):
        ChoiceBasedSampler(5).fit(X, y)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"ratio": 0}, "ratio must be"),
        ({"ratio": {0: 5}}, "ratio must be"),
        ({"min_controls": 1.5}, "min_controls must be a whole"),
        ({"scheme": "poisson"}, "scheme must be"),
        ({"pos_label": "1"}, "pos_label='1' is not among"),
        ({"sizes": {0: 1, 1: 1}, "rates": {0: 1, 1: 1}}, "only one"),
        ({"sizes": {0: 0.5, 1: 1}}, "whole numbers.*use rates"),
        ({"sizes": {0: 0, 1: 0}}, "nothing would be drawn"),
        ({"sizes": {0: 5}}, "no entry for the label 1"),
        ({"rates": {0: 10, 1: 100}}, "percentages"),
        ({"cells": "region"}, "'region', which X lacks"),
        ({"cells": "gaps"}, "'gaps' has 83 missing"),
        ({"id_column": "gaps"}, "'gaps' has 83 missing"),
        ({"id_column": "cell"}, "repeated ids"),
        ({"id_column": ["id"]}, "one column"),
    ],
)
def test_bad_arguments_are_refused_by_name(rule, message):
    X, y = population(CELLS)
    sampler = ChoiceBasedSampler(**rule)
    with pytest.raises(ValueError, match=message):
        sampler.fit(X.assign(gaps=X["cell"].where(X["id"] % 10 > 0)), y)
    assert not hasattr(sampler, "design_")


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="only one class"):
        ChoiceBasedSampler().fit(np.zeros((5, 1)), np.ones(5))


def test_it_samples_only_while_fitting():
    X, y = population(CELLS)
    X = X.drop(columns="cell")
    sampler = pickle.loads(pickle.dumps(clone(ChoiceBasedSampler(3, random_state=0))))
    assert len(sampler.fit_transform(X, y)) == 72
    assert sampler.transform(X) is X
    pipe = make_pipeline(sampler, StandardScaler()).set_output(transform="pandas")
    assert pipe.fit_transform(X, y).shape == (72, 2)
    assert pipe.transform(X).shape == X.shape
    assert pipe.get_feature_names_out().tolist() == ["x", "id"]


def test_imbalanced_learns_pipeline_refuses_it():
    imblearn = pytest.importorskip("imblearn.pipeline", exc_type=ImportError)
    X, y = population(CELLS)
    with pytest.raises(TypeError, match="implements both"):
        imblearn.make_pipeline(ChoiceBasedSampler(), LogisticRegression()).fit(X[["x"]], y)
