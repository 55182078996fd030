"""Input that could be read in two ways is refused or noticed, and the message's way out gives the clean result."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import skcbs
from skcbs import ChoiceBasedSampler, PopulationShares, WESMLClassifier, inspection
from skcbs.exceptions import DesignWarning
from skcbs.metrics import calibration_curve, population_scorer

DESIGN = PopulationShares(0.02)


def shuffled(series):
    return series.sample(frac=1, random_state=0)


@pytest.mark.parametrize("argument", ["y", "sample_weight", "cells", "cluster"])
@pytest.mark.parametrize(
    "index", [lambda index: index, lambda index: index.map("id {}".format)], ids=["numbers", "text"]
)
@pytest.mark.parametrize("piped", [False, True])
def test_an_index_in_another_order_is_refused_with_both_pairings(study, argument, index, piped):
    X = study.features.set_axis(index(study.X.index))
    number = pd.Series(np.arange(len(X)), X.index)
    given = {"y": study.y.set_axis(X.index), "sample_weight": number % 3, "cluster": number // 5}
    given["cells"] = study.X.site.set_axis(X.index)
    model = WESMLClassifier(skcbs.PopulationCounts(5 * study.counts))
    model = skcbs.make_pipeline(StandardScaler(), model) if piped else skcbs.make_pipeline(model)
    expected = model.fit(X, **given)[-1].covariance_
    with pytest.raises(ValueError, match=rf"{argument}\.loc\[X\.index\].*{argument}\.set_axis\(X\.index\)"):
        model.fit(X, **given | {argument: shuffled(given[argument])})
    by_index = shuffled(given[argument]).loc[X.index]
    by_position = given[argument].set_axis(X.index[::-1]).set_axis(X.index)
    for mended in (by_index, by_position):
        assert_allclose(model.fit(X, **given | {argument: mended})[-1].covariance_, expected)


def test_every_entry_point_checks_the_index(study):
    X, y = study.features, study.y
    model = WESMLClassifier(DESIGN).fit(X, y)
    for call in (
        lambda y: model.score(X, y),
        lambda y: population_scorer("brier", DESIGN)(model, X, y),
        lambda y: inspection.marginal_effects(model, X, y),
        lambda y: ChoiceBasedSampler(0.5).fit_resample(X, y),
        lambda y: skcbs.InformativeSampler(0.5).fit_resample(X, y),
        lambda y: calibration_curve(y, pd.Series(model.predict_proba(X)[:, 1], X.index), DESIGN),
        lambda y: WESMLClassifier(DESIGN).fit(X.to_numpy(), study.y, y + 1),
        lambda y: WESMLClassifier(DESIGN).fit(X, study.y, cluster=skcbs.Dyadic(X.age, y)),
    ):
        with pytest.raises(ValueError, match="in another order"):
            call(shuffled(y))


def test_an_unrelated_index_is_paired_by_position(study):
    fit = WESMLClassifier(DESIGN).fit(study.features, study.y.reset_index(drop=True))
    assert_allclose(fit.params_, WESMLClassifier(DESIGN).fit(study.features, study.y).params_)


@pytest.mark.parametrize(
    ("step", "message"),
    [(lambda X: X.sort_values("age"), "changed the order"), (lambda X: X[X.age < 2], "must keep every row")],
)
def test_a_transformer_that_moves_or_drops_rows_is_refused(study, step, message):
    with pytest.raises(ValueError, match=message):
        skcbs.make_pipeline(FunctionTransformer(step), WESMLClassifier(DESIGN)).fit(study.features, study.y)
    X = step(study.features)
    assert WESMLClassifier(DESIGN).fit(X, study.y.loc[X.index]).params_[1] > 0.7


@pytest.mark.parametrize("slip", ["Fell ill", "fell ill ", "fell  ill", "fell\N{NO-BREAK SPACE}ill"])
@pytest.mark.parametrize("hold", [np.array, pd.Series, pd.Categorical, pl.Series])
def test_a_mistyped_label_is_refused(study, slip, hold):
    labels = np.where(study.outcome, "fell ill", "well").astype(object)
    labels[study.outcome.argmax()] = slip
    X, model = study.population[["age"]], WESMLClassifier(ChoiceBasedSampler(random_state=0))
    with pytest.raises(ValueError, match="differ only by case or spaces"):
        model.fit(X, hold(labels.tolist()))
    mended = pd.Series(labels).str.lower().str.split().str.join(" ")
    assert model.fit(X, mended).population_shares_[0] == pytest.approx(study.outcome.mean())


@pytest.mark.parametrize("blank", ["", " ", "nan"])
def test_a_missing_label_written_as_text_is_refused(study, blank):
    labels = np.where(np.arange(len(study.y)) < 3, blank, np.where(study.y, "ill", "well"))
    with pytest.raises(ValueError, match="how a missing value reads as text"):
        WESMLClassifier(ChoiceBasedSampler()).fit(study.features, labels)


def test_cells_and_clusters_that_a_slip_has_split(study):
    X, y = study.population, study.outcome
    spaced, capital = (X.site.mask(np.arange(len(X)) % 2 == 0, other) for other in (X.site + " ", X.site.str.upper()))
    with pytest.raises(ValueError, match="'site' has values that differ only by spaces"):
        ChoiceBasedSampler(cells="site").fit(X.assign(site=spaced), y)
    with pytest.raises(ValueError, match="cluster has values that differ only by spaces"):
        WESMLClassifier(skcbs.RandomSample()).fit(X[["age"]], y, cluster=spaced)
    with pytest.warns(DesignWarning, match="differ only by case"):
        ChoiceBasedSampler(cells="site").fit(X.assign(site=capital), y)
    for mended in (spaced.str.strip(), capital.str.lower()):
        assert ChoiceBasedSampler(cells="site").fit(X.assign(site=mended), y).design_.counts == study.counts.to_dict()


@pytest.mark.parametrize("n_rows", [400, 40_000])
@pytest.mark.parametrize(
    "hold",
    [pd.Series, pl.Series, pa.array, list, lambda times: pd.Series(times, dtype=object)],
    ids=["pandas", "polars", "pyarrow", "list", "objects"],
)
def test_the_hour_that_comes_twice_is_two_cells(n_rows, hold):
    first = datetime.datetime(2024, 11, 3, 1, tzinfo=ZoneInfo("America/Chicago"))
    is_later = np.arange(n_rows) % 50 == 0
    cells = [first.replace(fold=int(later)) for later in is_later]
    if hold in (pd.Series, pl.Series, pa.array):
        instants = pd.to_datetime("2024-11-03 06:00", utc=True) + pd.to_timedelta(is_later * 1, "h")
        cells = pa.array(instants.tz_convert("America/Chicago"))
        cells = cells.to_pandas() if hold is pd.Series else cells
    y = np.arange(n_rows) % 7 == 0
    sampler = ChoiceBasedSampler(1).fit(np.zeros((n_rows, 1)), y, cells=hold(cells))
    assert sampler.strata_["population"].reshape(2, 2).sum(axis=1).tolist() == [n_rows * 0.98, n_rows * 0.02]


def test_cells_under_a_microsecond_apart_are_refused(study):
    cells = np.datetime64("2024-01-01", "ns") + np.arange(len(study.y)) % 2
    with pytest.raises(ValueError, match="under a microsecond"):
        ChoiceBasedSampler(0.5).fit(study.features, study.y, cells=cells)


def test_repeated_narrow_sparse_entries_add_up_past_their_type(study):
    rows = np.flatnonzero(study.X.smoker).repeat(3)
    X = sparse.coo_array((np.full(len(rows), 100, np.int8), (rows, 0 * rows)), shape=(len(study.y), 1))
    expected = WESMLClassifier(DESIGN).fit(300 * study.X[["smoker"]], study.y).params_
    assert_allclose(WESMLClassifier(DESIGN).fit(X, study.y).params_, expected)


@pytest.mark.parametrize("argument", ["y", "sample_weight", "cluster"])
def test_masked_values_are_missing(study, argument):
    given = {"y": study.y.to_numpy(), "sample_weight": np.ones(len(study.y)), "cluster": np.arange(len(study.y))}
    given[argument] = np.ma.array(given[argument], mask=np.arange(len(study.y)) < 4)
    with pytest.raises(ValueError, match=f"{argument} has 4 .*missing"):
        WESMLClassifier(DESIGN).fit(study.features, **given)


@pytest.mark.parametrize("name", ["*", "^s.*$", "^site$"])
def test_no_polars_column_name_is_a_pattern(study, name):
    frames = [pl.from_pandas(study.population.rename(columns={"site": each})) for each in ("site", name)]
    y = study.outcome.to_numpy()
    for model_of in (
        lambda cell: WESMLClassifier(ChoiceBasedSampler(cells=cell, random_state=0)),
        lambda cell: WESMLClassifier(skcbs.InformativeSampler(random_state=0), cluster=cell),
    ):
        plain, odd = (model_of(frame.columns[-1]).fit(frame, y) for frame in frames)
        assert odd.param_names_.tolist() == ["intercept", "age", "smoker"]
        assert_allclose(odd.covariance_, plain.covariance_)
    only_cells = WESMLClassifier(ChoiceBasedSampler(cells=name)).fit(frames[1][:, [2]], y)
    assert only_cells.predict_proba(frames[1][:, [2]])[:, 1] == pytest.approx(y.mean())


def test_a_fit_shares_nothing_with_its_arguments(estimator, study):
    X = study.X.assign(family=np.arange(len(study.y)) // 3, other=0)
    counts, cells, cluster = study.counts.copy(), ["site"], ["family"]
    model = estimator(skcbs.PopulationCounts(counts, cells=cells), cluster=cluster)
    pipe = skcbs.make_pipeline(FunctionTransformer(lambda X: X.drop(columns=["site", "other"])), model).fit(X, study.y)

    def results():
        return [pipe.score(X, study.y), *inspection.marginal_effects(pipe, X, study.y).std_error]

    before = results()
    counts.iloc[0] *= 10
    cells[0], cluster[0] = "other", "age"
    model.set_params(alpha=100, cov_type=None, design=DESIGN)
    assert results() == before


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_gives_each_fit_a_new_draw_and_a_seed_the_same(study, generator):
    def draws(random_state):
        model = WESMLClassifier(ChoiceBasedSampler(random_state=random_state))
        return [model.fit(study.population[["age"]], study.outcome).params_[1] for _ in range(2)]

    first, second = draws(generator(0))
    assert first != second
    assert draws(generator(0)) == [first, second]
    assert len(set(draws(0))) == 1
