"""A table for a paper, as a pipe table of Markdown."""

from skcbs._results.paper import PaperTable

# Every dialect takes a backslash before the first group. Only some do before the second, but all read its entities.
# The dollar, tilde, caret and at sign are mathematics, subscripts, superscripts and citations in pandoc.
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "`*_[|"}
    | {character: f"&#{ord(character)};" for character in "\\$~^@"}
    | {"&": "&amp;", "<": "&lt;"}
)
# Raised letters are characters, and so survive a conversion that drops HTML.
_RAISED = str.maketrans("abcdefgh", "ᵃᵇᶜᵈᵉᶠᵍʰ")


def markdown(table: PaperTable) -> str:
    headings = list(table.headings)
    if table.fits:
        headings = [f"{fit}: {heading}" for fit, heading in zip(table.fits, headings, strict=True)]
    rows = [["Term", *map(_escaped, headings)]]
    for label, cells in zip(table.labels, table.rows, strict=True):
        rows.append([_escaped(label), *(cell.numbers + cell.mark.translate(_RAISED) for cell in cells)])

    # Some dialects want three characters in each cell of the rule.
    first, *others = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    padded = [[label.ljust(first), *map(str.rjust, cells, others)] for label, *cells in rows]
    rule = [":".ljust(first, "-"), *(":".rjust(width, "-") for width in others)]
    padded.insert(1, rule)

    paragraphs = ["\n".join(f"| {' | '.join(row)} |" for row in padded)]
    paragraphs += [f"{mark.translate(_RAISED)} {_escaped(note)}" for mark, note in table.footnotes.items()]
    paragraphs.append(_escaped(table.note))
    return "\n\n".join(paragraphs) + "\n"


def _escaped(text: str) -> str:
    """Text on one line, with nothing in it that is markup."""
    return " ".join(text.split()).translate(_ESCAPES)
