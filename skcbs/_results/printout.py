"""A table of text, shown in a terminal or a notebook."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from skcbs._version import VersionedPickle

BLANK = "-"
# Longer tables show only their ends. The limit is the default of pandas.
_MOST_ROWS = 60
_END_ROWS = 10


class Printout(NamedTuple):
    """Cells that are already text. The first column, and any that has no heading, is aligned left."""

    title: str
    facts: Mapping[str, str]
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def text(self) -> str:
        margin = max(map(len, self.facts), default=0) + 1
        lines = [self.title, *(f"  {name + ':':<{margin}} {fact}" for name, fact in self.facts.items())]
        if self.headings:
            lines += ["", *self._text_rows()]
        if self.notes:
            lines += ["", *self.notes]
        return "\n".join(lines)

    def _text_rows(self) -> list[str]:
        """The headings, a rule, and the rows."""
        widths = [max(map(len, column)) for column in zip(self.headings, *self.rows, strict=True)]
        lines = []
        for row in (self.headings, *self.rows):
            cells = zip(row, widths, self._left(), strict=True)
            padded = [cell.ljust(width) if left else cell.rjust(width) for cell, width, left in cells]
            lines.append("  ".join(padded).rstrip())
        rule = "--".join("-" * width for width in widths)
        return [lines[0], rule, *lines[1:]]

    def html(self) -> str:
        """Styles are inline and set no colour, so they suit any theme and touch nothing else on the page."""
        facts = "".join(f"<div><b>{escape(name)}:</b> {escape(fact)}</div>" for name, fact in self.facts.items())
        body = "".join(self._html_row(row, "td", "") for row in self.rows)
        table = (
            '<table style="border-collapse:collapse;margin:.6em 0;font-variant-numeric:tabular-nums">'
            f"<thead>{self._html_row(self.headings, 'th', ';border-bottom:1px solid')}</thead>"
            f"<tbody>{body}</tbody></table>"
        )
        notes = "".join(f"<div>{escape(note)}</div>" for note in self.notes)
        small = '<div style="font-size:90%;opacity:.8;margin-top:.3em">'
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(self.title)}</b>{small}{facts}</div>'
            f"{table if self.headings else ''}{small}{notes}</div></div>"
        )

    def _left(self) -> list[bool]:
        return [position == 0 or not heading for position, heading in enumerate(self.headings)]

    def _html_row(self, row: Sequence[str], tag: str, style: str) -> str:
        cells = (
            f'<{tag} style="padding:.2em .7em;white-space:nowrap;text-align:{"left" if left else "right"}{style}">'
            f"{escape(cell)}</{tag}>"
            for cell, left in zip(row, self._left(), strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"


class Shown(VersionedPickle):
    """A result that is shown as a `Printout`."""

    def _printout(self) -> Printout:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._printout().text()

    def _repr_html_(self) -> str:
        return self._printout().html()


def shown_rows(n_rows: int) -> tuple[list[int], list[str]]:
    """The rows to show, and a note if that is not all of them."""
    if n_rows <= _MOST_ROWS:
        return list(range(n_rows)), []
    note = f"The first and last {_END_ROWS} of {n_rows:,} rows are shown; to_frame() has them all."
    return [*range(_END_ROWS), *range(n_rows - _END_ROWS, n_rows)], [note]


def number(value: float, figures: int = 3) -> str:
    """A number to so many significant figures."""
    if np.isnan(value):
        return BLANK
    if value == 0 or np.isinf(value):
        return f"{value + 0.0:g}"
    rounded = f"{value:.{figures - 1}e}"
    power = int(rounded.partition("e")[2])
    if not -5 < power < 6:
        return rounded
    decimals = max(figures - 1 - power, 0)
    return f"{float(rounded):.{decimals}f}"


def figures_for(value: float, error: float) -> int:
    """Three significant figures, or as many as show the error's leading two."""
    if not (0 < error < abs(value) < np.inf):
        return 3
    powers_apart = np.floor(np.log10(abs(value))) - np.floor(np.log10(error))
    return int(np.clip(powers_apart + 2, 3, 8))


def p_text(p_value: float) -> str:
    if np.isnan(p_value):
        return BLANK
    if p_value < 0.001:
        return "<0.001"
    return f"{p_value:.3f}"


def interval_heading(level: float) -> tuple[str, str]:
    return f"lower {100 * level:g}%", f"upper {100 * level:g}%"
