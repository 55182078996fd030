"""The parts of a term's name, such as ``"bus:sex[T.M]:C(stage)[T.2]"``: its class, its factors and their levels."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from skcbs._inputs.messages import listing

# A level may hold anything, even a lone bracket as "(49, 59]" does. So it runs to the "]" that ends its factor.
_LEVEL = re.compile(r"\[.*?\](?=:|$)", re.DOTALL)
_QUOTED = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*\"""")
# A formula's functions and methods. Other parentheses are part of a column's name, as in "height(cm)".
_CALL = re.compile(r"(C|I|Q|bs|cr|cs|cc|poly|center|scale|standardize|hashed|abs|log\d*|exp\d*|\w+(\.\w+)+)\(")
# In a call: a name in backticks, a string to pass over, or a name that is no attribute, function or keyword argument.
_VARIABLE = re.compile(r"""`([^`]*)`|'[^']*'|"[^"]*"|(?<![\w.])([^\W\d]\w*)\b(?!\s*(?:\(|=[^=]))""")
_NOT_VARIABLES = frozenset({"", "np", "pd", "contr", "True", "False", "None"})
_MOST_LISTED = 30


class Factor(NamedTuple):
    """One side of an interaction: ``"C(stage)"``, and ``"[T.2]"`` or no level."""

    name: str
    level: str

    @property
    def variables(self) -> frozenset[str]:
        """The columns that it is made from."""
        in_call = _VARIABLE.findall(self.name) if _CALL.match(self.name) else []
        return frozenset(map("".join, in_call)) - _NOT_VARIABLES or frozenset([self.name.strip("`")])

    @property
    def spellings(self) -> set[str]:
        """With and without its level, and as its column if it has only one."""
        columns = self.variables if len(self.variables) == 1 else ()
        return {self.name + self.level, self.name, *columns, *(f"`{column}`" for column in columns)}


class Term(NamedTuple):
    """`prefix` is the class and its colon, or empty."""

    prefix: str
    factors: list[Factor]

    @classmethod
    def of(cls, text: str, labels: Sequence[Any]) -> Self:
        prefixes = [f"{label}:" for label in labels if text.startswith(f"{label}:")]
        prefix = max(prefixes, key=len, default="")
        return cls(prefix, _factors(text.removeprefix(prefix)))

    @property
    def name(self) -> str:
        """Without its class and its levels."""
        return ":".join(factor.name for factor in self.factors)

    @property
    def variables(self) -> frozenset[str]:
        return frozenset().union(*(factor.variables for factor in self.factors))

    def is_called(self, wanted: str) -> bool:
        """Whether that is this term, with or without its class, and with or without its levels."""
        with_levels = ":".join(map("".join, self.factors))
        return wanted in (with_levels, self.name, self.prefix + with_levels, self.prefix + self.name)

    def is_described_by(self, wanted: "Term") -> bool:
        """Whether that has this term's factors, in any order and under any of their spellings."""
        if wanted.prefix not in ("", self.prefix) or len(wanted.factors) != len(self.factors):
            return False
        parts = sorted("".join(factor).strip() for factor in wanted.factors)
        return any(sorted(spelled) == parts for spelled in product(*(factor.spellings for factor in self.factors)))


def find_terms(terms: list[Term], wanted: list[str], labels: Sequence[Any]) -> np.ndarray:
    """Which terms answer to one of the wanted names. A looser spelling counts only where no term has that very name."""
    found, strangers = np.zeros(len(terms), dtype=bool), []
    for name in wanted:
        answers = [term.is_called(name) for term in terms]
        if not any(answers) and isinstance(name, str):
            described = Term.of(name, labels)
            answers = [term.is_described_by(described) for term in terms]
        if not any(answers):
            strangers.append(name)
        found |= answers
    if strangers or not wanted:
        names = dict.fromkeys(term.name for term in terms)
        raise ValueError(
            f"terms must be among {listing(names, _MOST_LISTED)}; got {strangers!r}. Each of those stands for all of "
            "its coefficients. For just one, give its name in the summary."
        )
    return found


def related_terms(tested: list[Term], others: list[Term]) -> list[Term]:
    """Those of the `others` that use all the variables of a tested term, as its interactions and its powers do."""
    kinds = {(term.prefix, term.name): term.variables for term in tested}

    def is_related(other: Term) -> bool:
        used = other.variables
        return any(
            prefix == other.prefix and name != other.name and variables <= used
            for (prefix, name), variables in kinds.items()
        )

    return list(filter(is_related, others))


def _factors(text: str) -> list[Factor]:
    """Split at the colons that are outside calls, quotes and levels."""
    factors, start, position, depth = [], 0, 0, 0
    while position < len(text):
        character = text[position]
        if (depth or character == "`") and (quoted := _QUOTED.match(text, position)):
            position = quoted.end()
        elif not depth and (level := _LEVEL.match(text, position)):
            factors.append(Factor(text[start:position], level.group()))
            start = position = level.end() + 1
        elif not depth and character == ":":
            factors.append(Factor(text[start:position], ""))
            start = position = position + 1
        else:
            depth += (character == "(") - (character == ")")
            position += 1
    if start <= len(text):
        factors.append(Factor(text[start:], ""))
    return factors
