"""A table for a paper, in LaTeX that pdflatex compiles with booktabs alone, in any font encoding."""

import re
import unicodedata

from skcbs._results.paper import Cell, PaperTable

# At 10 points, labels longer than this take over half of an article's line. They are wrapped, unless a word
# would overrun the narrower column.
_LONGEST_LABEL = 40
_LONGEST_WORD = 25

_TEXT = {character: "\\" + character for character in "_%&#${}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    # The default font has other characters in these places.
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    "—": r"\textemdash{}",
    "–": r"\textendash{}",
}

# pdflatex reads accented Latin letters as they are, but has these only as mathematics.
_GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon varphi chi "
    "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATHEMATICS = {letter: "\\" + name for letter, name in zip(_GREEK_LETTERS, _GREEK_NAMES.split(), strict=True)} | {
    "≥": r"\geq",
    "≤": r"\leq",
    "≠": r"\neq",
    "≈": r"\approx",
    "±": r"\pm",
    "×": r"\times",
    "−": "-",
    "∞": r"\infty",
    "√": r"\surd",
    "∈": r"\in",
    "∆": r"\Delta",
    "′": "'",
}
_ESCAPES = str.maketrans(_TEXT | {character: f"${command}$" for character, command in _MATHEMATICS.items()})
# A doubled hyphen or comma is a ligature: it would print as a dash or a quotation mark.
_SPECIAL = re.compile(
    r"(?P<raised>[⁰¹²³⁴-⁹⁺⁻]+)|(?P<lowered>[₀-₉₊₋]+(?:\.[₀-₉]+)?)|(?P<ligature>[-,])(?=(?P=ligature))|."
)


def latex(table: PaperTable) -> str:
    labels = [_escaped(label) for label in table.labels]
    first_column = "l"
    is_long = any(len(label) > _LONGEST_LABEL for label in table.labels)
    can_wrap = all(len(word) <= _LONGEST_WORD for label in table.labels for word in label.split())
    if is_long and can_wrap:
        first_column = r"p{0.4\linewidth}"
        labels = [r"\raggedright\hangindent=1em " + label for label in labels]

    head = [_row("Term", [_escaped(heading) for heading in table.headings])]
    if table.fits:
        head.insert(0, _row("", [_escaped(fit) for fit in table.fits]))
    body = [_row(label, list(map(_cell, cells))) for label, cells in zip(labels, table.rows, strict=True)]
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{first_column}{'r' * len(table.headings)}}}",
        r"\toprule",
        *head,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        *_notes(table),
    ]
    return "\n".join(lines) + "\n"


def _row(label: str, cells: list[str]) -> str:
    # The row break or rule above would take a leading bracket or star as its own argument.
    if label.startswith(("[", "*")):
        label = "{}" + label
    return " & ".join([label, *cells]) + r" \\"


def _cell(cell: Cell) -> str:
    return _escaped(cell.numbers.replace("-", "−")) + _raised(cell.mark)


def _raised(mark: str) -> str:
    return rf"\textsuperscript{{{mark}}}" if mark else ""


def _notes(table: PaperTable) -> list[str]:
    notes = [f"{_raised(mark)} {_escaped(note)}" for mark, note in table.footnotes.items()]
    notes.append(_escaped(table.note))
    return [r"\par\smallskip", r"{\footnotesize\raggedright", *(note + r"\par" for note in notes), "}"]


def _escaped(text: str) -> str:
    """Text on one line, which prints as it reads."""
    # An accent that follows its letter becomes one character with it, which pdflatex can read.
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    text = "".join(filter(str.isprintable, text))
    return _SPECIAL.sub(_replacement, text)


def _replacement(match: re.Match[str]) -> str:
    if match["raised"]:
        return _raised(_escaped(unicodedata.normalize("NFKC", match[0])))
    if match["lowered"]:
        return rf"\textsubscript{{{_escaped(unicodedata.normalize('NFKC', match[0]))}}}"
    if match["ligature"]:
        return match[0] + "{}"
    return match[0].translate(_ESCAPES)
