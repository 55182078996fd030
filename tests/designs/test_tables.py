"""A table means the same in every spelling, and one that contradicts the data is refused with its cause."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict

import skcbs
from skcbs import MatchedSample, PopulationCounts, PopulationShares, SamplingRates, WESMLClassifier
from skcbs.exceptions import DesignError, IdentificationError

SPELLINGS = {
    "mapping": lambda frame: frame.value_counts(["site", "y"]).to_dict(),
    "label first": lambda frame: frame.value_counts(["y", "site"]),
    "crosstab": lambda frame: pd.crosstab(frame.site, frame.y),
    "crosstab, transposed": lambda frame: pd.crosstab(frame.y, frame.site),
    "long frame": lambda frame: frame.groupby(["site", "y"], as_index=False).size(),
    "one-column frame": lambda frame: frame.value_counts(["site", "y"]).to_frame(),
    "unused levels": lambda frame: (
        frame.astype({"site": pd.CategoricalDtype(list("zcba"))}).groupby(["site", "y"], observed=False).size()
    ),
    "polars": lambda frame: pl.from_pandas(frame).group_by("y", "site").len(),
}


@pytest.fixture(scope="module")
def expected(study):
    weights = study.counts / study.X.assign(y=study.y).value_counts(["site", "y"])
    rates = 1 / weights[list(zip(study.X.site, study.y, strict=True))].to_numpy()
    return WESMLClassifier(SamplingRates("rate")).fit(study.features.assign(rate=rates), study.y).params_


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_of_a_table(study, expected, name):
    design = PopulationCounts(SPELLINGS[name](study.population.assign(y=study.outcome)), cells="site")
    assert_allclose(WESMLClassifier(design).fit(study.X, study.y).params_, expected)


DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 3)]


@pytest.mark.parametrize("hold", [lambda X: X, pl.from_pandas], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (pd.Series([1.0, 2.0, 3.0]), [1, 2, 3]),
        (pd.Series([1, 2, 3], dtype="Int8"), np.array([1.0, 2.0, 3.0])),
        (pd.Series(list("abc"), dtype=pd.CategoricalDtype(list("zcba"))), "abc"),
        (pd.Series(list("abc"), dtype="string[pyarrow]"), "abc"),
        (pd.Series(pd.to_datetime(DAYS)), DAYS),
        (pd.Series(DAYS), np.array(DAYS, dtype="datetime64[ns]")),
        (pd.Series(pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")), pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")),
    ],
    ids=["floats", "nullable", "unused levels", "Arrow text", "timestamps", "dates", "time zone"],
)
def test_equal_cells_match_whatever_their_type(study, expected, hold, cells, keys):
    X = study.X.assign(site=cells.take(study.X.site.map("abc".index)).array)
    counts = {(keys["abc".index(site)], label): count for (site, label), count in study.counts.items()}
    assert_allclose(WESMLClassifier(PopulationCounts(counts, cells="site")).fit(hold(X), study.y).params_, expected)


@pytest.mark.parametrize("cell_name", ["smoker", None])
def test_a_table_with_the_label_first_is_turned_by_the_name_of_y(study, cell_name):
    X, y = study.population[["age"]], study.outcome
    table, cells = 3 * pd.crosstab(y, study.population.smoker), study.population.smoker.rename(cell_name)
    turned, straight = (WESMLClassifier(PopulationCounts(one)).fit(X, y, cells=cells) for one in (table, table.T))
    assert_allclose(turned.params_, straight.params_)


def test_cross_val_predicts_recoding_of_labels_is_named(study):
    model = WESMLClassifier(PopulationShares({"control": 0.98, "case": 0.02}))
    with pytest.raises(DesignError, match="cross_val_predict"):
        cross_val_predict(model, study.features, np.array(["control", "case"])[study.y], method="predict_proba")


def test_cells_of_several_columns(study, expected):
    def split(X):
        return X.assign(first=X.site == "a", second=X.site == "b").drop(columns="site")

    counts = split(study.population).assign(y=study.outcome).value_counts(["second", "y", "first"])
    model = WESMLClassifier(PopulationCounts(counts, cells=["first", "second"]))
    assert_allclose(model.fit(split(study.X), study.y).params_, expected)


def test_strata_on_cells_alone_need_no_offset_and_weight_by_cell(study):
    X, y = study.population[:4000], study.outcome[:4000]
    factors = {"a": 2, "b": 5, "c": 9}
    design = PopulationCounts(X.site.value_counts() * pd.Series(factors), cells="site")
    plain = X.drop(columns="site")
    assert_allclose(
        WESMLClassifier(design).fit(X, y).params_,
        WESMLClassifier(skcbs.RandomSample()).fit(plain, y, X.site.map(factors)).params_,
    )
    for estimator in (skcbs.PriorCorrectedLogit, skcbs.CosslettLogit):
        assert_allclose(
            estimator(design).fit(X, y).covariance_, estimator(skcbs.RandomSample()).fit(plain, y).covariance_
        )


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (PopulationShares({0: 98, 1: 2}), "percentages"),
        (PopulationShares({0: 9800, 1: 200}), "PopulationCounts"),
        (PopulationShares(2.5), "percentage"),
        (PopulationShares(0), "strictly between"),
        (PopulationShares(1), "strictly between"),
        (PopulationShares(-0.1), "strictly between"),
        (PopulationShares({0: 1.0, 1: 0.0}), "population of 0"),
        (PopulationShares({1: 0.02}), "no entry for the label 0"),
        (PopulationShares({"0": 0.98, "1": 0.02}), "labels are '0', '1', and y's are 0, 1"),
        (PopulationShares({0: 0.9, 1: 0.05, 2: 0.05}), "No row has the label 2, which holds 5.000%"),
        (PopulationShares({0: 0.5, frozenset({0, 1}): 0.5}), "two strata"),
        (PopulationCounts({0: 10**6, 1: 5}), "below the sample's own size"),
        (PopulationCounts({0: 10**6, 1: np.nan}), "finite numbers"),
        (PopulationCounts([10**6, 10**4]), "must be a mapping"),
        (PopulationCounts({("a", 0): 10**6, ("a", 1): 10**4}), "Name the cell columns"),
        (PopulationCounts({0: 10**6, 1: 10**4}, cells="smoker"), "look like labels"),
        (PopulationCounts({0: 10**6, 1: 10**4}, cells="region"), "'region', which X lacks"),
        (SamplingRates({0: 50, 1: 1}), r"in \(0, 1\]"),
        (SamplingRates(0.1), "whose rate"),
        (SamplingRates("age"), "rate column 'age'"),
        (MatchedSample({0: 10**6, 1: 10**4}, ratio=0.01), "not a random part"),
    ],
)
def test_a_design_that_contradicts_the_data_is_refused(estimator, study, design, message):
    with pytest.raises(DesignError, match=message):
        estimator(design).fit(study.features, study.y)


@pytest.mark.parametrize("labels", [["control", "case"], [1, 2]])
def test_a_lone_share_needs_labels_that_say_which_is_the_event(estimator, study, labels):
    with pytest.raises(DesignError, match="Give a mapping"):
        estimator(PopulationShares(0.02)).fit(study.features, np.array(labels)[study.y])


def test_population_with_no_sampled_row_is_refused_with_its_share(estimator, study):
    design = PopulationCounts(study.counts.to_dict() | {("d", 0): 10_000}, cells="site")
    with pytest.raises(DesignError, match=r"25\.000% of the population.*\('d', 0\).*MatchedSample"):
        estimator(design).fit(study.X, study.y)


def test_missing_cells_are_counted(estimator, study):
    X = study.X.assign(site=study.X.site.mask(np.arange(len(study.y)) < 7))
    with pytest.raises(ValueError, match="'site' has 7 missing"):
        estimator(PopulationCounts(study.counts, cells="site")).fit(X, study.y)


def test_each_rows_own_rate_is_not_enough_for_offsets(study):
    with pytest.raises(DesignError, match="WESMLClassifier"):
        skcbs.PriorCorrectedLogit(SamplingRates("rate")).fit(
            study.features.assign(rate=np.where(study.y, 1, 0.1)), study.y
        )


def test_unknown_shares_give_slopes_and_refuse_what_needs_the_level(study):
    model = skcbs.PriorCorrectedLogit(skcbs.UnknownShares()).fit(study.features, study.y)
    known = skcbs.PriorCorrectedLogit(PopulationShares(0.001)).fit(study.features, study.y)
    assert_allclose(model.params_, [np.nan, *known.params_[1:]])
    assert_allclose(model.summary().std_error, [np.nan, *known.summary().std_error[1:]], rtol=1e-6)
    for call in (model.predict, model.predict_proba, model.decision_function):
        with pytest.raises(IdentificationError):
            call(study.features)
    with pytest.raises(IdentificationError, match="PriorCorrectedLogit"):
        WESMLClassifier(skcbs.UnknownShares()).fit(study.features, study.y)


@pytest.mark.parametrize(
    "design",
    [
        PopulationShares(0.1, survey_size=9),
        PopulationCounts({0: 5, 1: 2}),
        MatchedSample({0: 5, 1: 2}, ratio=2),
        SamplingRates("rate"),
        skcbs.UnknownShares(),
        skcbs.RandomSample(),
    ],
    ids=repr,
)
def test_designs_clone_pickle_and_print_as_they_are_typed(design):
    for twin in (clone(design), pickle.loads(pickle.dumps(design)), eval(repr(design), dict(vars(skcbs)))):
        assert twin.get_params() == design.get_params()
