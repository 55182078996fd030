"""The forest plot shows every number of its tables, or says that it cannot."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose

from skcbs import Estimates
from skcbs.plotting import CoefficientDisplay

Figure = pytest.importorskip("matplotlib.figure").Figure


def drawn(table, terms=None, **style):
    return CoefficientDisplay(table, terms=terms).plot(Figure().subplots(), **style)


def arrows(display, marker):
    """The lines, counted from the top, that end in this arrow."""
    return [round(y) for line in display.ax_.lines if line.get_marker() == marker for y in line.get_ydata()]


def bars(errorbar):
    return [path.vertices[:, 0] for path in errorbar.lines[2][0].get_paths()]


def numbers(display):
    return [text.get_text() for text in display.ax_.texts]


def test_infinite_and_extreme_intervals_end_in_arrows(table_of):
    rows = {"plain": (2, 1, 4), "rare": (3e8, 2.3, inf), "none": (0, 0, 0.6), "wide": (1, 1e-9, 1e9)}
    display = drawn(table_of(rows, remarks={"rare": "separated"}, ratio=True), capsize=2)
    left, right = display.ax_.get_xlim()
    assert 0.1 < left < 0.6 and 4 < right < 10
    assert (arrows(display, "<"), arrows(display, ">")) == ([2, 3], [1, 3])
    assert_allclose(bars(display.errorbar_), [[1, 4], [2.3, right], [left, 0.6], [left, right]])
    assert_allclose(display.errorbar_.lines[0].get_xdata().astype(float), [2, nan, nan, 1])
    assert numbers(display)[:3] == ["Odds ratio (95% CI)", "2.00 (1.00, 4.00)", "— (2.30, ∞)"]


def test_an_ordinary_interval_is_whole_beside_narrow_ones(table_of):
    rows = {"age": (1.02, 1.01, 1.03), "weight": (1.0, 0.99, 1.01), "smoker": (1.1, 0.2, 6)}
    display = drawn(table_of(rows, ratio=True))
    assert arrows(display, "<") == arrows(display, ">") == []


def test_arrows_and_ticks_follow_the_limits(table_of):
    display = drawn(table_of({"a": (2, 1.1, 4), "b": (100, 10, 1000)}, ratio=True))
    display.ax_.set_xlim(0.8, 60)
    assert arrows(display, ">") == [1]
    assert_allclose(bars(display.errorbar_), [[1.1, 4], [10, 60]])
    assert {"1", "2", "5", "10", "20", "50"} <= {label.get_text() for label in display.ax_.get_xticklabels()}


def test_an_estimate_may_lie_outside_its_bootstrap_interval(table_of):
    display = drawn(table_of({"auc": (0.8, 0.81, 0.85)}), fmt="ro")
    assert_allclose(bars(display.errorbar_), [[0.81, 0.85]])
    assert display.ax_.get_xlim()[0] > 0.7  # a metric has no null value to make room for


def test_fits_have_their_own_markers_heights_and_numbers(table_of):
    first = table_of({"a": (1, 0.5, 1.5), "b": (nan, nan, nan)}, p_value=0.1, remarks={"b": "aliased"})
    second = table_of({"c": (3, 2, 4), "b": (-2, -3, -1)}, p_value=0.1)
    display = drawn(Estimates.side_by_side({"first": first, "second": second}), terms={"b": "B", "a": "A"})
    one, two = (errorbar.lines[0] for errorbar in display.errorbar_)
    assert one.get_marker() != two.get_marker()
    assert (one.get_ydata() < two.get_ydata()).all()
    assert_allclose(np.array([one.get_xdata(), two.get_xdata()], dtype=float), [[nan, 1], [-2, nan]])
    assert numbers(display)[1:] == ["— aliased", "−2.00 (−3.00, −1.00)", "1.00 (0.50, 1.50)", ""]
    assert [text.get_text() for text in display.ax_.get_legend().get_texts()] == ["first", "second"]
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["B", "A"]


def test_ratios_and_coefficients_cannot_share_an_axis(table_of):
    tables = {"odds": table_of({"a": (2, 1, 4)}, ratio=True), "logs": table_of({"a": (2, 1, 3)})}
    with pytest.raises(ValueError, match=r"mixes ratios \('odds'\)"):
        drawn(Estimates.side_by_side(tables))
    with pytest.raises(TypeError, match="side_by_side"):
        drawn(tables)


@pytest.mark.parametrize("ratio", [False, True])
def test_a_table_with_no_estimate_is_drawn(table_of, ratio):
    display = drawn(table_of({"a": (nan, nan, nan)}, remarks={"a": "aliased"}, ratio=ratio))
    display.figure_.draw_without_rendering()
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["a (aliased)"]


def test_a_long_interaction_is_broken_between_its_factors(table_of):
    display = drawn(table_of({"C(stage)[T.2]:histology[T.unfavourable]:age": (2, 1, 3)}))
    assert display.ax_.get_yticklabels()[0].get_text() == "C(stage)[T.2]:\nhistology[T.unfavourable]:age"


def test_a_new_figure_has_room_for_long_names_and_dollar_signs(table_of):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    table = table_of({"household income in the year before diagnosis, " * 2: (2, 1, 4), "b": (1, 0.5, 2)}, ratio=True)
    display = CoefficientDisplay(Estimates.side_by_side({r"$5 \frac $9": table, "other": table})).plot()
    pyplot.close(display.figure_)
    display.figure_.draw_without_rendering()
    content, page = display.ax_.get_tightbbox(), display.figure_.bbox
    assert page.contains(*content.min) and page.contains(*content.max)
    assert display.ax_.bbox.width > 2.5 * display.figure_.dpi
