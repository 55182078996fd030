"""The forest plot."""

import textwrap
from itertools import cycle
from typing import Any, Self

import numpy as np

from skcbs._docstrings import with_shared_text
from skcbs._estimators.unwrap import unwrap
from skcbs._inputs.messages import listing
from skcbs._results.entry import Entry, typeset
from skcbs._results.estimates import Comparison, Estimates
from skcbs._results.lines import Line, choose_lines
from skcbs._results.paper import capitalised
from skcbs._results.scale import Scale
from skcbs.plotting._display import GUIDE, Display, as_text, without_intercepts
from skcbs.plotting._intervals import axis_range, draw_intervals

# Fits differ in shape and fill, which print in black and white.
_MARKERS = [
    {"marker": "s"},
    {"marker": "o", "markerfacecolor": "white"},
    {"marker": "D"},
    {"marker": "^", "markerfacecolor": "white"},
    {"marker": "o"},
    {"marker": "s", "markerfacecolor": "white"},
    {"marker": "^"},
    {"marker": "D", "markerfacecolor": "white"},
]
# Sizes in inches, for matplotlib's 10-point type. With short names the figure is as wide as a journal's page.
_AXES_WIDTH = 3.0
_CHARACTER_WIDTH = 0.08
_TEXT_HEIGHT = 0.19
_ROW_GAP = 0.11
_MARGINS = 0.7
# Names are wrapped before they are wider than the axes.
_WRAPPER = textwrap.TextWrapper(
    40, expand_tabs=False, replace_whitespace=False, break_long_words=False, break_on_hyphens=False
)
# A legend on one line may overhang the axes by half. Each marker takes the room of a few characters.
_LONGEST_LEGEND = 56
_KEY_CHARACTERS = 6


@with_shared_text
class CoefficientDisplay(Display):
    """A forest plot: estimates with their intervals, and the numbers beside them.

    Ratios are drawn on a log axis. An interval that is infinite or extremely wide ends in an arrow. So does one that is
    cut by ``ax_.set_xlim``. A term that has no estimate is marked with the reason. It needs the ``plot`` extra.

    Parameters
    ----------
    estimates : Estimates or Comparison
        The table to draw, from ``summary()`` or `skcbs.inspection`. For several, each with its own marker, pass the
        result of ``Estimates.side_by_side``.
    $forest_terms

    Attributes
    ----------
    errorbar_ : matplotlib ErrorbarContainer, or a list of them
        The markers and intervals that `plot` drew. For tables side by side, it is a list with one for each.
    $figure_attributes

    See Also
    --------
    skcbs.Estimates : The table, which can also be written as Markdown or LaTeX.

    Examples
    --------
    >>> from skcbs import PopulationShares, WESMLClassifier
    >>> from skcbs.plotting import CoefficientDisplay
    >>> X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
    >>> model = WESMLClassifier(PopulationShares(0.01)).fit(X, y)
    >>> display = CoefficientDisplay.from_estimator(model, odds_ratios=True)
    """

    def __init__(self, estimates: Estimates | Comparison, *, terms: Any = None) -> None:
        self.estimates, self.terms = estimates, terms

    @classmethod
    @with_shared_text
    def from_estimator(cls, estimator: Any, *, terms: Any = None, ax: Any = None, **arguments: Any) -> Self:
        """Plot the coefficients of a fitted model.

        Parameters
        ----------
        estimator : estimator, pipeline or search
            A fitted skcbs estimator that has a ``summary``, alone or in a pipeline or a search.
        $forest_terms
        $ax
        **arguments : dict
            The options of its ``summary``: ``level``, ``odds_ratios``, ``pos_label`` and ``base``.

        Returns
        -------
        CoefficientDisplay
            The display, drawn.
        """
        final = unwrap(estimator)[-1]
        if not hasattr(final, "summary"):
            raise TypeError(f"{type(final).__name__} has no summary of coefficients. Pass an skcbs linear estimator.")
        return cls(final.summary(**arguments), terms=terms).plot(ax)

    @with_shared_text
    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw the forest plot.

        Parameters
        ----------
        $ax
        **style : dict
            Keyword arguments for matplotlib's ``Axes.errorbar``, such as ``color``.

        Returns
        -------
        self
            The display, drawn.
        """
        tables = self._tables()
        lines = self._lines(tables)
        labels = [_label(line) for line in lines]
        numbers = [[_numbers(entry, line) for entry in line.entries] for line in lines]
        ax = self._use(ax, _figure_size(labels, numbers))

        # Lines are one unit apart, and the fits share the middle of each.
        offsets = (np.arange(len(tables)) - (len(tables) - 1) / 2) / (len(tables) + _ROW_GAP / _TEXT_HEIGHT)
        heights = np.arange(len(lines))[:, None] + offsets
        ax.set_yticks(range(len(lines)), [as_text(label) for label in labels])
        ax.set_ylim(len(lines) - 0.5, -0.5)
        errorbars = _draw_fits(ax, lines, heights, style)

        headings = [capitalised(table._heading()) for table in tables.values()]
        names = list(tables)
        heading = headings[0]
        if len(set(headings)) > 1:
            names = [f"{name}: {heading}" for name, heading in zip(names, headings, strict=True)]
            heading = "Estimate (CI)"
        ax.set_xlabel(as_text(heading))
        _write_numbers(ax, heading, numbers, heights)
        ax.spines[["left", "top", "right"]].set_visible(False)
        ax.tick_params(axis="y", length=0, pad=8)

        if isinstance(self.estimates, Comparison):
            _set_fits_apart(ax, errorbars, names, len(lines))
            self.errorbar_ = errorbars
        else:
            (self.errorbar_,) = errorbars
        return self

    def _tables(self) -> dict[str, Estimates]:
        if isinstance(self.estimates, Estimates):
            return {"": self.estimates}
        if not isinstance(self.estimates, Comparison):
            raise TypeError(
                f"estimates must be a table such as model.summary(); got {type(self.estimates).__name__}. "
                "For several, pass Estimates.side_by_side({name: table, ...})."
            )
        tables = dict(self.estimates.tables)
        ratios = [name for name, table in tables.items() if table._is_ratio]
        if 0 < len(ratios) < len(tables):
            raise ValueError(
                f"estimates mixes ratios ({listing(ratios)}) with other quantities, which cannot share an axis. "
                "Give every summary the same odds_ratios, or plot the tables apart."
            )
        return tables

    def _lines(self, tables: dict[str, Estimates]) -> list[Line]:
        lines = self.estimates._lines()
        terms = self.terms
        if terms is None:
            intercepts = {term for table in tables.values() for term in table._intercepts}
            terms = without_intercepts([line.term for line in lines], intercepts)
        return choose_lines(lines, terms)


def _shared_remark(line: Line) -> str:
    """A remark that every fit makes is said once, after the term."""
    remarks = {entry.remark for entry in line.present()}
    return remarks.pop() if len(remarks) == 1 else ""


def _label(line: Line) -> str:
    label = line.label
    if remark := _shared_remark(line):
        label += f" ({remark})"
    # An interaction has no spaces, so a tab after each colon stands for a place to break. Words stay whole.
    breakable = " ".join(label.split()).replace(":", ":\t")
    return _WRAPPER.fill(breakable).replace("\t", "")


def _numbers(entry: Entry | None, line: Line) -> str:
    if entry is None:
        return ""
    numbers = typeset(entry.reported().with_interval()).replace("-", "−")
    if entry.remark == _shared_remark(line) or not entry.remark:
        return numbers
    return f"{numbers} {entry.remark}"


def _figure_size(labels: list[str], numbers: list[list[str]]) -> tuple[float, float]:
    """Room for the text, around axes of a fixed width."""
    n_fits = len(numbers[0])
    label_width = max(len(part) for label in labels for part in label.split("\n"))
    numbers_width = max(len("Odds ratio (95% CI)"), *(len(cell) for row in numbers for cell in row))
    width = _MARGINS + _AXES_WIDTH + _CHARACTER_WIDTH * (label_width + numbers_width)
    label_height = max(label.count("\n") + 1 for label in labels)
    row_height = _ROW_GAP + _TEXT_HEIGHT * max(n_fits, label_height)
    legend_height = _TEXT_HEIGHT * (n_fits + 1)
    return width, _MARGINS + legend_height + row_height * len(labels)


def _draw_fits(ax: Any, lines: list[Line], heights: np.ndarray, style: dict[str, Any]) -> list[Any]:
    """Each fit's estimates and intervals, on an axis that suits them, with a line at no effect."""
    from matplotlib import cbook
    from matplotlib.lines import Line2D

    from skcbs.plotting._ticks import plain_log_ticks

    # The estimate and its two bounds, by line and fit.
    values = np.full((3, *heights.shape), np.nan)
    for row, line in enumerate(lines):
        for fit, entry in enumerate(line.entries):
            if entry is not None:
                shown = entry.reported()
                values[:, row, fit] = shown.estimate, shown.low, shown.high

    entries = [entry for line in lines for entry in line.present()]
    is_ratio = entries[0].is_ratio
    no_effect = np.nan  # risks, shares and metrics have none, and so no p-values
    if is_ratio:
        no_effect = 1.0
        ax.set_xscale("log")
    elif any(not np.isnan(entry.p_value) for entry in entries):
        no_effect = 0.0
    limits = axis_range(values, no_effect, Scale.LOG if is_ratio else Scale.IDENTITY)
    if not np.isnan(no_effect):
        ax.axvline(no_effect, **GUIDE | {"color": "0.35", "linestyle": "--", "zorder": 1})

    style = cbook.normalize_kwargs(style, Line2D)
    errorbars = []
    for fit, marker in zip(range(heights.shape[1]), cycle(_MARKERS)):
        look = {"color": "black", "linestyle": "none", "markersize": 5, "elinewidth": 1.1, **marker}
        if "fmt" in style:
            look = {}  # keywords would override the user's format
        errorbars.append(draw_intervals(ax, values[:, :, fit], heights[:, fit], limits, look | style))
    if is_ratio:
        plain_log_ticks(ax.xaxis, "{x:g}")
    else:
        ax.locator_params(axis="x", nbins=6)  # matplotlib's own choice leaves no gap between labels such as 0.05
    return errorbars


def _write_numbers(ax: Any, heading: str, numbers: list[list[str]], heights: np.ndarray) -> None:
    """A column to the right of the axes."""
    beside = {"textcoords": "offset points", "annotation_clip": False}
    ax.annotate(as_text(heading), (1, 1), (12, 2), xycoords="axes fraction", va="bottom", weight="bold", **beside)
    for text, height in zip(np.ravel(numbers), heights.ravel(), strict=True):
        ax.annotate(text, (1, height), (12, 0), xycoords=ax.get_yaxis_transform(), va="center_baseline", **beside)


def _set_fits_apart(ax: Any, errorbars: list[Any], names: list[str], n_lines: int) -> None:
    """Shade every other term, to show which marks belong together, and name the markers below the axis."""
    from matplotlib import transforms

    for row in range(0, n_lines, 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.94", linewidth=0, zorder=0)
    below_label = ax.transAxes + transforms.ScaledTranslation(0, -2.5 * _TEXT_HEIGHT, ax.figure.dpi_scale_trans)
    is_short = sum(len(name) + _KEY_CHARACTERS for name in names) <= _LONGEST_LEGEND
    ax.legend(
        [errorbar.lines[0] for errorbar in errorbars],
        [as_text(name) for name in names],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below_label,
        ncols=len(names) if is_short else 1,
        frameon=False,
        handletextpad=0.2,
    )
