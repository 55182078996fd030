"""Designs come back from their files as they were. The files in designs/ were written once, and must always open."""

import datetime as dt
import enum
import json
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import skcbs
from skcbs import MatchedSample, PopulationCounts, PopulationShares, SamplingRates, load_design, save_design
from skcbs._designs.base import Design
from skcbs.exceptions import DesignError

FILES = Path(__file__).parent / "designs"
NEW_YORK = ZoneInfo("America/New_York")
CELLS = [
    None,
    True,
    -3,
    2**70 + 1,
    0.1,
    float("inf"),
    "1",
    'Zürich "北" \\ \n',
    b"\x00\xff",
    Decimal("1.50"),
    Fraction(1, 3),
    UUID(int=7),
    ("north", 2),
    dt.date(2024, 2, 29),
    dt.time(9, 30),
    dt.datetime(2024, 3, 1, 12, 0, 0, 5),
    dt.datetime(2024, 3, 2, tzinfo=dt.UTC),
    dt.datetime(2024, 3, 3, tzinfo=dt.timezone(dt.timedelta(hours=5, minutes=30))),
    dt.datetime(2024, 11, 3, 1, 30, fold=1, tzinfo=NEW_YORK),
    dt.timedelta(days=-1, microseconds=3),
    np.datetime64("2024-04-01"),
    np.timedelta64(90, "m"),
    pd.Timestamp("2024-05-01 00:00:00.000000001", tz=NEW_YORK),
    pd.Timedelta(days=-2, nanoseconds=5),
    pd.Period("2024-06", "M"),
    pd.Interval(40, 50),
]
COUNTS = {("north", 0): 900, ("north", 1): 4, ("south", 0): 700, ("south", 1): 2}
SERIES = pd.Series(COUNTS, name="count").rename_axis(["region", "ill"])
MATCHED = MatchedSample(COUNTS, ratio=2.5, cells="region", min_controls=2, pos_label=1, ignore_columns=["id"])
VERSION_1 = {
    "background": skcbs.BackgroundSample(0.2, pos_label="seen"),
    "counts": PopulationCounts(COUNTS, cells=["region"], sizes=dict.fromkeys(COUNTS, 2), proportional=True),
    "counts_frame": PopulationCounts(pl.from_pandas(SERIES.reset_index()), cells="region", sizes=2),
    "counts_series": PopulationCounts(SERIES, cells="region"),
    "kinds_of_cell": SamplingRates({(cell, False): 0.5 for cell in CELLS}, cells="cell"),
    "matched": MATCHED,
    "matched_pool": MatchedSample(COUNTS | {(None, 0): 5000, (None, 1): 0}, ratio=3, cells="region", pool_size=10),
    "random": skcbs.RandomSample(),
    "rates_by_row": SamplingRates({False: "rate", True: 1.0}),
    "rates_with_rule": SamplingRates(dict.fromkeys(COUNTS, 0.25), cells="region", rule=MATCHED),
    "shares": PopulationShares({"car": 0.7, frozenset(["bus", "rail"]): 0.3}, survey_size=5000),
    "unknown": skcbs.UnknownShares(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "design.json"


@pytest.fixture
def stored(path):
    def save_and_load(design):
        save_design(design, path)
        return load_design(str(path))

    return save_and_load


@pytest.mark.parametrize("name", VERSION_1)
def test_files_of_version_1_open(name, stored):
    assert load_design(FILES / f"v1_{name}.json") == VERSION_1[name] == stored(VERSION_1[name])


def test_every_design_has_a_file():
    public = [getattr(skcbs, name) for name in skcbs.__all__]
    designs = {each for each in public if isinstance(each, type) and issubclass(each, Design)}
    assert {type(load_design(file)) for file in FILES.glob("*.json")} == designs


def test_cells_keep_their_types_and_zones(stored):
    for design in [stored(VERSION_1["kinds_of_cell"]), load_design(FILES / "v1_kinds_of_cell.json")]:
        assert [repr(key) for key in design.rates] == [repr((cell, False)) for cell in CELLS]


def as_days(site):
    return site.map({"a": dt.date(2024, 1, 1), "b": dt.date(2024, 1, 2), "c": dt.date(2024, 1, 3)})


RECODINGS = {
    "text": lambda site: site.astype("category"),
    "dates": as_days,
    "zones": lambda site: pd.to_datetime(as_days(site)).dt.tz_localize("Asia/Tokyo"),
    "periods": lambda site: pd.to_datetime(as_days(site)).dt.to_period("D"),
    "bands": lambda site: pd.cut(site.map(ord), 3),
    "big": lambda site: site.map(ord).astype("uint64") + np.uint64(2**63),
    "decimals": lambda site: site.map(lambda text: Decimal(ord(text)) / 7),
}


@pytest.mark.parametrize("recode", RECODINGS.values(), ids=RECODINGS)
def test_a_stored_design_gives_the_same_weights(recode, study, stored):
    X, y = study.population[:3000], study.outcome[:3000] == 1
    X = X.assign(site=recode(X.site))
    sampler = skcbs.ChoiceBasedSampler(cells=["site", "smoker"], random_state=0)
    sample = sampler.fit_resample(X, y)
    counts = X.assign(y=y).value_counts(["y", "smoker", "site"])  # only the names give the order
    tables = [counts, counts.reset_index(), counts.unstack("y")]
    for design in [sampler.design_, sampler.rates_, *(PopulationCounts(each, cells=sampler.cells) for each in tables)]:
        loaded = stored(design)
        assert loaded == design
        assert (
            skcbs.metrics.population_weights(loaded, *sample) == skcbs.metrics.population_weights(design, *sample)
        ).all()


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table])
def test_a_frame_comes_back_in_its_own_library(library, stored):
    times = [dt.datetime(2024, 1, day, tzinfo=NEW_YORK) for day in (1, 2)]
    table = library({"day": times, "id": [2**62 + 1, None], "y": [False, True], "n": [Decimal(9), Decimal(1)]})
    assert stored(PopulationCounts(table, cells=["day", "id"])).counts.equals(table)


def test_what_cannot_be_stored_is_refused_and_leaves_the_old_file(path):
    save_design(MATCHED, path)
    colour = enum.Enum("Colour", ["RED"])
    with pytest.raises(DesignError, match=r"cannot hold.*Colour"):
        save_design(SamplingRates({colour.RED: 1.0}), path)
    with pytest.raises(DesignError, match="design_ or rates_"):
        save_design(skcbs.ChoiceBasedSampler(), path)
    with pytest.raises(DesignError, match="must be a design"):
        save_design(COUNTS, path)
    assert load_design(path) == MATCHED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2.*Upgrade"),
        ('"version": 1', '"version": "1"', "damaged: its version"),
        ('"skcbs design"', '"other"', "not a design file"),
        ('"design":', '"plan":', "holds no design"),
        ('"MatchedSample"', '"Pipeline"', "type must be one of"),
        ('"parameters"', '"arguments"', "lacks its parameters"),
        ('"min_controls": 2, ', "", "lacks the parameter 'min_controls'"),
        ('"ratio"', '"rate"', "damaged.*'rate'"),
        ('"ratio": 2.5', '"ratio": 2.5, "ratio": 5', "name twice"),
        ("2.5", "NaN", "NaN is not a number"),
        ('"table"', '"pickle"', "no kind of value"),
        ('"south"', '"north"', "stratum twice"),
        ('"south"', '{"date": "2024-13-01"}', "one date cannot be read"),
        ('"south"', '{"datetime": ["2024-01-01T00:00+00:00", "Mars/Tharsis"]}', "Mars/Tharsis"),
        ("}}}", "", "not valid JSON"),
    ],
)
def test_a_damaged_or_later_file_gets_a_clear_error(old, new, message, path):
    text = json.dumps(json.loads((FILES / "v1_matched.json").read_text()))
    path.write_text(text.replace(old, new))
    with pytest.raises(DesignError, match=message):
        load_design(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_again_opens(encoding, path):
    path.write_text((FILES / "v1_matched.json").read_text(), encoding=encoding, newline="\r\n")
    assert load_design(path) == MATCHED
