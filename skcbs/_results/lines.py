"""The terms of one or more tables, lined up, chosen and labelled."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from skcbs._inputs.messages import listing
from skcbs._results.entry import Entry


class Line(NamedTuple):
    """A term with its entry in each table, which is None where the table lacks it."""

    term: Any
    label: str
    entries: list[Entry | None]

    def present(self) -> list[Entry]:
        return [entry for entry in self.entries if entry is not None]


def line_up(tables: Sequence[Sequence[tuple[Any, Entry]]]) -> list[Line]:
    """A line for each term, in the order first seen. A term that repeats, as the index of a frame may, has several."""
    lines: dict[tuple[Any, int], Line] = {}
    for position, table in enumerate(tables):
        seen: Counter[Any] = Counter()
        for term, entry in table:
            seen[term] += 1
            line = lines.setdefault((term, seen[term]), Line(term, str(term), [None] * len(tables)))
            line.entries[position] = entry
    return list(lines.values())


def choose_lines(lines: list[Line], terms: Any, left_out: Collection[Any] = ()) -> list[Line]:
    """The lines that the argument `terms` asks for. By default, all that are not `left_out`, unless that is all."""
    if terms is None:
        return [line for line in lines if line.term not in left_out] or lines
    by_term = defaultdict(list)
    for line in lines:
        by_term[line.term].append(line)
    labels = term_labels(list(by_term), terms)
    return [line._replace(label=label) for term, label in labels.items() for line in by_term[term]]


def term_labels(available: list[Any], terms: Any) -> dict[Any, str]:
    """Read the argument `terms`: one term, several, or a mapping from terms to labels."""
    if isinstance(terms, str):
        terms = [terms]
    if not isinstance(terms, Mapping):
        terms = {term: term for term in terms}
    if not terms:
        raise ValueError(f"terms is empty. Name some of {listing(available)}, or leave it out.")
    if strangers := [term for term in terms if term not in available]:
        raise ValueError(f"terms has {listing(strangers)}, which is not among {listing(available)}.")
    return {term: str(label) for term, label in terms.items()}


def needs_intervals(lines: Sequence[Line]) -> bool:
    """Whether standard errors alone would hide something. Tables side by side all show the one or the other."""
    return any(entry.needs_interval() for line in lines for entry in line.present())
