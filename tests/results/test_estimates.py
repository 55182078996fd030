import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import skcbs
from skcbs import Estimates
from skcbs._results.printout import number
from skcbs._results.scale import Scale
from skcbs.exceptions import SeparationWarning

SHARES = skcbs.PopulationShares(0.03)


def line_of(table, term):
    return next(line for line in repr(table).splitlines() if line.startswith(term)).split()[1:]


def test_intervals_and_p_values_are_normal_and_odds_ratios_their_exponentials(study):
    model = skcbs.WESMLClassifier(SHARES).fit(study.features, study.y)
    table, odds = model.summary(level=0.9), model.summary(level=0.9, odds_ratios=True)
    error = np.sqrt(model.covariance_.diagonal())
    assert_allclose([table.conf_low, table.conf_high], stats.norm.interval(0.9, model.params_, error))
    assert_allclose(table.p_value, stats.chi2.sf((model.params_ / error) ** 2, 1))
    assert_allclose([odds.estimate, odds.conf_low], np.exp([table.estimate, table.conf_low]))
    assert_allclose([odds.p_value, odds.std_error], [table.p_value, odds.estimate * error])
    assert [float(cell) for cell in line_of(table, "age")[:4]] == pytest.approx(table["age"][:4], rel=5e-3)
    assert all(fact in repr(table) for fact in ("P(y = 1)", "taken as exact", "WESML", "sandwich", "lower 90%"))
    assert repr(pickle.loads(pickle.dumps(table))) == repr(table)


@pytest.mark.parametrize("level", [0, 1, 95, -0.5, np.nan, "0.95", None, True])
def test_a_level_must_be_a_fraction(study, level):
    with pytest.raises(ValueError, match="level must be"):
        skcbs.WESMLClassifier(SHARES).fit(study.features, study.y).summary(level)


def test_terms_that_the_data_do_not_determine_show_no_precision(study):
    X = study.features.assign(copy=study.X["smoker"], rare=study.y * (study.y.cumsum() < 9))
    with pytest.warns(SeparationWarning):
        table = skcbs.PriorCorrectedLogit(skcbs.UnknownShares()).fit(X, study.y).summary()
    assert line_of(table, "copy") == ["-"] * 5 + ["aliased"]
    assert line_of(table, "intercept") == ["-"] * 5 + ["not", "identified"]
    assert line_of(table, "rare") == [f"~{table['rare'].estimate:.0f}"] + ["-"] * 4 + ["separated"]
    assert np.isnan(table["rare"][1:]).all()


def test_an_error_of_zero_has_no_p_value():
    table = Estimates._from_normal(
        ["a", "b"],
        np.array([0.0, 2.0]),
        np.zeros(2),
        level=0.95,
        scale=Scale.IDENTITY,
        quantity="effect",
        title="",
        facts={},
        remarks=np.array(["", ""], dtype=object),
    )
    assert np.isnan(table.p_value).all()
    assert line_of(table, "b") == ["2.00", "0", "2.00", "2.00", "fixed"]


def test_names_and_labels_stay_text_in_html(study):
    X, y = study.features.rename(columns={"age": "<script>a&b"}), study.y.map({0: "<i>", 1: "<u>"})
    table = skcbs.WESMLClassifier(skcbs.RandomSample()).fit(X, y).summary()
    for html in (table._repr_html_(), Estimates.side_by_side({"<em>": table})._repr_html_()):
        assert "&lt;script&gt;a&amp;b" in html
        assert not any(tag in html for tag in ("<script>", "<i>", "<u>", "<em>"))


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_fits_side_by_side_line_their_terms_up(study, backend):
    small = skcbs.WESMLClassifier(SHARES).fit(study.X[["smoker"]], study.y).summary()
    large = skcbs.PriorCorrectedLogit(SHARES).fit(study.features, study.y).summary()
    both = Estimates.side_by_side({"small": small, "large": large})
    shown = [float(cell.strip("()")) for cell in line_of(both, "smoker")]
    assert shown == pytest.approx([*small["smoker"][:2], *large["smoker"][:2]], rel=5e-3)
    assert len(line_of(both, "age")) == 2
    assert list(both.to_frame(backend)["fit"]) == ["small"] * 2 + ["large"] * 3
    assert list(large.to_frame(backend)["conf_low"]) == large.conf_low.tolist()


def test_a_long_table_is_cut(study):
    table = skcbs.inspection.risk(skcbs.WESMLClassifier(SHARES).fit(study.features, study.y), study.features)
    assert len(repr(table).splitlines()) < 40
    assert len(table.to_frame()) == len(study.y)


def test_numbers_keep_three_figures():
    values = [0.99996, 1234.5, 0.00012345, 1.2345e-9, -0.0, np.inf, np.nan]
    assert [number(value) for value in values] == ["1.00", "1230", "0.000123", "1.23e-09", "0", "inf", "-"]
