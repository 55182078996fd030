"""What a table for a paper holds, whichever language it is written in."""

import math
from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from skcbs._results.entry import Entry, typeset
from skcbs._results.lines import Line
from skcbs._results.remarks import PAPER_FOOTNOTES


class Cell(NamedTuple):
    """Numbers as text, with the letter of their footnote."""

    numbers: str
    mark: str = ""


class PaperTable(NamedTuple):
    """All is plain text, not yet escaped."""

    fits: Sequence[str]  # the names above the columns of numbers, if there are several fits
    headings: Sequence[str]  # of the columns of numbers
    labels: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    footnotes: Mapping[str, str]  # by their letters
    note: str


def one_fit(lines: Sequence[Line], heading: str, facts: Mapping[str, str]) -> PaperTable:
    """Estimates with intervals, then standard errors and p-values if there are any. Ratios need no standard errors."""
    marks = _marks(lines)
    entries = [line.present()[0].reported() for line in lines]
    headings = [capitalised(heading)]
    columns = [[_cell(entry, marks, with_interval=True) for entry in entries]]
    if any(not entry.is_ratio and not math.isnan(entry.std_error) for entry in entries):
        headings.append("SE")
        columns.append([Cell(typeset(entry.rounded(entry.std_error))) for entry in entries])
    if any(not math.isnan(entry.p_value) for entry in entries):
        headings.append("p-value")
        columns.append([Cell(entry.p_text()) for entry in entries])
    rows = list(zip(*columns, strict=True))
    return PaperTable([], headings, [line.label for line in lines], rows, _footnotes(marks), _note(facts))


def several_fits(
    lines: Sequence[Line], headings: Mapping[str, str], facts: Mapping[str, str], with_intervals: bool
) -> PaperTable:
    """A column for each fit. `headings` says, by the fit's name, what its cells hold."""
    marks = _marks(lines)
    rows = [[_cell(entry, marks, with_intervals) for entry in line.entries] for line in lines]
    labels = [line.label for line in lines]
    contents = [capitalised(heading) for heading in headings.values()]
    return PaperTable(list(headings), contents, labels, rows, _footnotes(marks), _note(facts))


def capitalised(text: str) -> str:
    """With a capital first, and the rest as it is."""
    return text[:1].upper() + text[1:]


def _cell(entry: Entry | None, marks: Mapping[str, str], with_interval: bool) -> Cell:
    if entry is None:
        return Cell("")
    entry = entry.reported()
    numbers = entry.with_interval() if with_interval else entry.with_error()
    return Cell(typeset(numbers), marks.get(entry.remark, ""))


def _marks(lines: Sequence[Line]) -> dict[str, str]:
    """A letter for each remark, in the order of reading."""
    remarks = dict.fromkeys(entry.remark for line in lines for entry in line.present() if entry.remark)
    return dict(zip(remarks, ascii_lowercase, strict=False))


def _footnotes(marks: Mapping[str, str]) -> dict[str, str]:
    return {mark: PAPER_FOOTNOTES.get(remark, remark) for remark, mark in marks.items()}


def _note(facts: Mapping[str, str]) -> str:
    return " ".join(f"{name}: {fact.removesuffix('.')}." for name, fact in facts.items())
