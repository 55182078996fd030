"""A table of estimates with their uncertainty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import special

from skcbs._docstrings import with_shared_text
from skcbs._inputs.messages import listing
from skcbs._results.entry import Entry
from skcbs._results.latex import latex
from skcbs._results.lines import Line, choose_lines, line_up, needs_intervals
from skcbs._results.markdown import markdown
from skcbs._results.paper import PaperTable, one_fit, several_fits
from skcbs._results.printout import BLANK, Printout, Shown, figures_for, interval_heading, number, p_text, shown_rows
from skcbs._results.remarks import FOOTNOTES, FOOTNOTES_IN_SETS, USABLE, Remark
from skcbs._results.scale import Scale

ADVICE = "Advice"  # a line of the header that is for the analyst, and is left out of a paper
_COLUMNS = ("estimate", "std_error", "conf_low", "conf_high", "p_value")


class Row(NamedTuple):
    """One term of `Estimates`."""

    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    p_value: float


class Publishable(Shown):
    """A result that can also be written as a table for a paper."""

    @with_shared_text
    def to_markdown(self, *, terms: Any = None) -> str:
        """Write the table in Markdown, rounded for a paper, with its remarks and header as notes.

        Parameters
        ----------
        $paper_terms

        Returns
        -------
        str
            The table and its notes.

        Examples
        --------
        >>> from skcbs import PriorCorrectedLogit, UnknownShares
        >>> X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
        >>> table = PriorCorrectedLogit(UnknownShares()).fit(X, y).summary(odds_ratios=True)
        >>> print(table.to_markdown(terms={"x0": "Exposed"}))  # doctest: +ELLIPSIS
        | Term    | Odds ratio (95% CI) | p-value |
        | :------ | ------------------: | ------: |
        | Exposed |   6.00 (2.45, 14.7) |  <0.001 |
        ...
        """
        return markdown(self._paper_table(terms))

    @with_shared_text
    def to_latex(self, *, terms: Any = None) -> str:
        """Write the table in LaTeX, rounded for a paper, with its remarks and header as notes.

        Parameters
        ----------
        $paper_terms
            Labels are text, not LaTeX.

        Returns
        -------
        str
            A ``tabular`` and its notes. It needs the LaTeX package ``booktabs``.

        Examples
        --------
        >>> from skcbs import PriorCorrectedLogit, UnknownShares
        >>> X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
        >>> table = PriorCorrectedLogit(UnknownShares()).fit(X, y).summary(odds_ratios=True)
        >>> "x0 & 6.00 (2.45, 14.7)" in table.to_latex()
        True
        """
        return latex(self._paper_table(terms))

    def _paper_table(self, terms: Any) -> PaperTable:
        raise NotImplementedError


@dataclass(frozen=True, repr=False, eq=False)
class Estimates(Publishable):
    """A table of estimates, with their standard errors, intervals and p-values.

    An estimator's ``summary`` returns one, as do most functions of `skcbs.inspection`. It prints as a table.
    ``estimates[term]`` gives one row, as a named tuple of ``estimate``, ``std_error``, ``conf_low``, ``conf_high`` and
    ``p_value``.

    Attributes
    ----------
    terms : ndarray of shape (n_terms,)
        The name of each row.
    estimate : ndarray of shape (n_terms,)
        The estimates, on the scale that ``quantity`` names.
    std_error : ndarray of shape (n_terms,)
        Their standard errors, on the same scale. NaN where there is none.
    conf_low : ndarray of shape (n_terms,)
        The lower end of each confidence interval. For ratios and risks the interval is found on the log or link scale,
        so it is not symmetric.
    conf_high : ndarray of shape (n_terms,)
        The upper end of each confidence interval. Either end of a profile interval may be infinite.
    p_value : ndarray of shape (n_terms,)
        The two-sided p-values, against 0, or against 1 for a ratio. NaN for risks and shares, which have no null value.
    remarks : ndarray of shape (n_terms,)
        Why a term has no p-value: "separated", "aliased", "not identified" or "fixed". Otherwise empty.
    level : float
        The confidence level of the intervals, such as 0.95.
    quantity : str
        What was estimated, such as "coefficient" or "odds ratio".
    title : str
        The first line of the printed table.
    facts : dict
        The header: the model, the design, the likelihood and the kind of standard error.

    See Also
    --------
    skcbs.plotting.CoefficientDisplay : Draws the table as a forest plot.
    skcbs.inspection.profile_intervals : Intervals for coefficients that suit small samples.

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> ill = [1] * 50 + [0] * 50
    >>> table = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, ill).summary(odds_ratios=True)
    >>> round(table["x0"].estimate, 2), round(table["x0"].conf_low, 2)
    (6.0, 2.45)
    """

    terms: np.ndarray
    estimate: np.ndarray
    std_error: np.ndarray
    conf_low: np.ndarray
    conf_high: np.ndarray
    p_value: np.ndarray
    remarks: np.ndarray
    level: float = 0.95
    quantity: str = "estimate"
    title: str = "Estimates"
    facts: Mapping[str, str] = field(default_factory=dict)
    _is_ratio: bool = False
    _intercepts: tuple[str, ...] = ()
    _in_sets: bool = False

    @classmethod
    def _from_normal(
        cls,
        terms: Sequence[Any] | np.ndarray,
        estimate: np.ndarray,
        std_error: np.ndarray,
        *,
        level: float,
        scale: Scale,
        quantity: str,
        title: str,
        facts: Mapping[str, str],
        remarks: np.ndarray,
        df: float = np.inf,
        is_intercept: np.ndarray | None = None,
        in_sets: bool = False,
    ) -> "Estimates":
        """From estimates that are normal on `scale`. Remarked terms lose their errors.

        `df` is the degrees of freedom of the errors, and `in_sets` says that the fit compared rows within sets.
        """
        names = np.fromiter(terms, dtype=object, count=len(terms))
        error = np.where(remarks == Remark.NONE, std_error, np.nan)
        half_width = normal_quantile(level, df) * error
        with np.errstate(all="ignore"):
            # A probability has no null value to test.
            tail = np.nan if scale is Scale.LOGIT else special.stdtr(df, -np.abs(estimate / error))
            return cls(
                terms=names,
                estimate=scale.inverse(estimate),
                std_error=error * scale.inverse_slope(estimate),
                conf_low=scale.inverse(estimate - half_width),
                conf_high=scale.inverse(estimate + half_width),
                p_value=np.where(error > 0, 2 * tail, np.nan),
                remarks=np.where(error == 0, Remark.FIXED, remarks),
                level=level,
                quantity=quantity,
                title=title,
                facts=dict(facts),
                _is_ratio=scale is Scale.LOG,
                _intercepts=() if is_intercept is None else tuple(names[is_intercept]),
                _in_sets=in_sets,
            )

    def __getitem__(self, term: Any) -> Row:
        terms = self.terms.tolist()
        if term not in terms:
            raise KeyError(f"{term!r} is not among the terms, {listing(terms)}.")
        return Row(*(float(getattr(self, name)[terms.index(term)]) for name in _COLUMNS))

    __iter__ = None  # Python would otherwise iterate by looking up 0, 1, ... as terms.

    @with_shared_text
    def to_frame(self, backend: str = "pandas") -> Any:
        """Convert the table to a data frame.

        Parameters
        ----------
        $backend

        Returns
        -------
        data frame of shape (n_terms, 7)
            Its columns are ``term``, ``estimate``, ``std_error``, ``conf_low``, ``conf_high``, ``p_value`` and
            ``remark``.
        """
        return make_frame(self._columns(), backend)

    @staticmethod
    def side_by_side(tables: Mapping[str, "Estimates"]) -> "Comparison":
        """Set several tables side by side, with their terms lined up.

        Parameters
        ----------
        tables : mapping of str to Estimates
            The tables, from the left. Each key heads its table's column.

        Returns
        -------
        Comparison
            It prints as one table, has ``to_frame()``, ``to_markdown()`` and ``to_latex()``, and can be given to
            `skcbs.plotting.CoefficientDisplay`. Estimates come with their standard errors, or with their intervals
            if any is a ratio or has an interval that is not symmetric.

        Examples
        --------
        >>> from skcbs import Estimates, PopulationShares, WESMLClassifier
        >>> X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
        >>> fits = {f"{q:.0%}": WESMLClassifier(PopulationShares(q)).fit(X, y).summary() for q in (0.01, 0.05)}
        >>> Estimates.side_by_side(fits).to_frame().shape
        (4, 8)
        """
        if not (isinstance(tables, Mapping) and tables and all(isinstance(t, Estimates) for t in tables.values())):
            raise TypeError("tables must map names to Estimates, as in {'weighted': model.summary(), ...}.")
        return Comparison({str(name): table for name, table in tables.items()})

    def _columns(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in _COLUMNS}
        return {"term": self.terms.tolist(), **numbers, "remark": self.remarks.tolist()}

    def _entry(self, row: int) -> Entry:
        estimate, error, low, high, p_value = (float(getattr(self, name)[row]) for name in _COLUMNS)
        return Entry(estimate, error, low, high, p_value, str(self.remarks[row]), self._is_ratio)

    def _entries(self) -> list[tuple[Any, Entry]]:
        return [(term, self._entry(row)) for row, term in enumerate(self.terms.tolist())]

    def _lines(self) -> list[Line]:
        return line_up([self._entries()])

    def _heading(self, with_interval: bool = True) -> str:
        """What a cell holds, as in "odds ratio (95% CI)"."""
        if with_interval:
            return f"{self.quantity} ({100 * self.level:g}% CI)"
        return f"{self.quantity} (SE)"

    def _paper_facts(self) -> dict[str, str]:
        """The caption is the author's, so the title joins the notes. It says what a "ratio" or an "effect" is of."""
        return {"Estimates": self.title} | {name: fact for name, fact in self.facts.items() if name != ADVICE}

    def _baseline_odds(self) -> tuple[str, ...]:
        """The intercepts of a table of odds ratios, which are no ratios."""
        return self._intercepts if self._is_ratio else ()

    def _notes(self) -> list[str]:
        footnotes = FOOTNOTES_IN_SETS if self._in_sets else FOOTNOTES
        return [note for remark, note in footnotes.items() if (self.remarks == remark).any()]

    def _paper_table(self, terms: Any) -> PaperTable:
        return one_fit(choose_lines(self._lines(), terms, self._baseline_odds()), self._heading(), self._paper_facts())

    def _printout(self) -> Printout:
        shown, cut = shown_rows(len(self.terms))
        headings = ["", self.quantity, "std. error", *interval_heading(self.level), "p-value", ""]
        rows = [[str(self.terms[k]), *_cells(self._entry(k)), self.remarks[k]] for k in shown]
        # The terms and the estimates are always shown; any other column only if it holds something.
        filled = [k for k in range(2, len(headings)) if any(row[k] not in ("", BLANK) for row in rows)]
        kept = [0, 1, *filled]
        rows = [[row[k] for k in kept] for row in rows]
        return Printout(self.title, self.facts, [headings[k] for k in kept], rows, self._notes() + cut)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Publishable):
    """Several `Estimates`, by name."""

    tables: Mapping[str, Estimates]

    @with_shared_text
    def to_frame(self, backend: str = "pandas") -> Any:
        """Convert the tables to one data frame.

        Parameters
        ----------
        $backend

        Returns
        -------
        data frame
            The frames of the tables, one below another, with their names in the column ``fit``.
        """
        parts = [{"fit": [name] * len(table.terms), **table._columns()} for name, table in self.tables.items()]
        return make_frame({key: [value for part in parts for value in part[key]] for key in parts[0]}, backend)

    def _lines(self) -> list[Line]:
        return line_up([table._entries() for table in self.tables.values()])

    def _paper_table(self, terms: Any) -> PaperTable:
        baselines = [term for table in self.tables.values() for term in table._baseline_odds()]
        lines = choose_lines(self._lines(), terms, baselines)
        with_intervals = needs_intervals(lines)
        headings = {name: table._heading(with_intervals) for name, table in self.tables.items()}
        facts = self._facts([table._paper_facts() for table in self.tables.values()])
        return several_fits(lines, headings, facts, with_intervals)

    def _printout(self) -> Printout:
        tables, lines = list(self.tables.values()), self._lines()
        with_intervals = needs_intervals(lines)
        shown, cut = shown_rows(len(lines))
        rows = [[lines[k].label, *(_brief(entry, with_intervals) for entry in lines[k].entries)] for k in shown]
        notes = list(dict.fromkeys(note for table in tables for note in table._notes()))
        title = "Estimates (standard errors)"
        quantities = [table.quantity for table in tables]
        if with_intervals:
            title = "Estimates (confidence intervals)"
            quantities = [table._heading() for table in tables]
        headers = [{"Quantity": quantity, **table.facts} for quantity, table in zip(quantities, tables, strict=True)]
        return Printout(title, self._facts(headers), ["", *self.tables], rows, notes + cut)

    def _facts(self, headers: Sequence[Mapping[str, str]]) -> dict[str, str]:
        """A fact that all the tables share is said once, and any other once for each table that has it."""
        facts = {}
        for key in dict.fromkeys(key for header in headers for key in header):
            said = {name: header[key] for name, header in zip(self.tables, headers, strict=True) if key in header}
            if len(said) == len(headers) and len(set(said.values())) == 1:
                facts[key] = headers[0][key]
            else:
                facts |= {f"{key} ({name})": fact for name, fact in said.items()}
        return facts


def check_level(level: float) -> None:
    """Refuse a confidence level that is not a fraction."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must be a fraction strictly between 0 and 1, such as 0.95; got {level!r}.")


def normal_quantile(level: float, df: float = np.inf) -> float:
    """How many standard errors an interval reaches on each side: a normal quantile, or Student's t on `df`."""
    check_level(level)
    tail = (1 - level) / 2
    if np.isinf(df):
        return float(-special.ndtri(tail))
    return float(-special.stdtrit(df, tail))


def make_frame(columns: dict[str, Any], backend: Any) -> Any:
    return nw.from_dict(columns, backend=backend).to_native()


def _cells(entry: Entry) -> list[str]:
    """The five numbers of a row, as text."""
    value, error, low, high, p_value, remark, _ = entry
    if remark == Remark.SEPARATED:
        rough = "~" + number(value, 1) if np.isfinite(value) else number(value)
        return [rough, BLANK, number(low), number(high), p_text(p_value)]
    if remark not in USABLE:
        return [BLANK] * len(_COLUMNS)
    figures = figures_for(value, entry.margin() if np.isnan(error) else error)
    return [number(value, figures), number(error), number(low, figures), number(high, figures), p_text(p_value)]


def _brief(entry: Entry | None, with_interval: bool) -> str:
    """A row in one cell."""
    if entry is None:
        return ""
    value, error, low, high, _ = _cells(entry)
    if entry.remark == Remark.SEPARATED and entry.has_interval():
        return f"{value} ({low}, {high}; {entry.remark})"
    if entry.remark:
        return f"{value} ({entry.remark})"
    if with_interval:
        return entry.with_interval(missing=BLANK)
    return f"{value} ({error})"
