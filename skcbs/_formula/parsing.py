"""The terms of a formula, by formulaic's parser, with quoted names kept safe and lost powers refused."""

import keyword
import re
from collections.abc import Iterator
from typing import Any

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Token

# formulaic would take a column named 1 for the intercept, so that name keeps its backticks.
COLUMN_ONE = "`1`"

_STRING_OR_QUOTED_NAME = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?P<name>[^`]*)`""")
_ALIAS = re.compile(r"_quoted_\d+_")


def parse(formula: str) -> Any:
    """The terms of a right-hand side."""
    parser = _Parser()
    try:
        _refuse_lost_numbers(parser.get_ast(formula), formula)
        terms = formulaic.Formula.from_spec(formula, parser=parser)
    except (FormulaicError, SyntaxError) as error:
        reason = "write C(x) in place of as.factor(x)." if "as.factor(" in formula else str(error).splitlines()[0]
        raise ValueError(f"formula={formula!r} cannot be read: {reason}") from error
    if not isinstance(terms, formulaic.SimpleFormula):
        raise ValueError(f"formula takes a right-hand side only, with no ~ or |; got {formula!r}.")
    _refuse_lost_powers(parser.get_ast(formula), formula)
    return terms


def quote(name: str) -> str:
    """A column's name as code must spell it."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name)
    return name if is_plain or name == COLUMN_ONE else f"`{name}`"


def alias_quoted_names(text: str) -> tuple[str, dict[str, str]]:
    """The text with a Python identifier for each name in backticks, and the name behind each identifier."""
    alias_of: dict[str, str] = {}

    def replace(match: re.Match[str]) -> str:
        if match["name"] is None:
            return match[0]
        alias = alias_of.setdefault(match["name"], f"_quoted_{len(alias_of)}_")
        return f" {alias} "

    aliased = _STRING_OR_QUOTED_NAME.sub(replace, text).strip()
    return aliased, {alias: name for name, alias in alias_of.items()}


def restore_quoted_names(text: str, names: dict[str, str]) -> str:
    return _ALIAS.sub(lambda match: f"`{names[match[0]]}`" if match[0] in names else match[0], text)


class _Parser(DefaultFormulaParser):
    """formulaic restores quoted names by replacing substrings, which garbles ``np.abs(`a`)``. So it sees none."""

    def get_tokens_from_formula(self, formula: str, *, context: Any) -> list[Token]:
        aliased, names = alias_quoted_names(formula)
        tokens = list(super().get_tokens_from_formula(aliased, context=context))
        for token in tokens:
            if token.kind is Token.Kind.PYTHON:
                token.token = restore_quoted_names(token.token, names)
            elif token.token in names:
                name = names[token.token]
                token.token = COLUMN_ONE if name == "1" else name
        _refuse_names_that_read_as_code(tokens)
        return tokens


def _refuse_names_that_read_as_code(tokens: list[Token]) -> None:
    """formulaic tells factors apart by their text alone."""
    names = {token.token for token in tokens if token.kind is Token.Kind.NAME}
    for token in tokens:
        is_computed = token.kind in (Token.Kind.PYTHON, Token.Kind.VALUE) and not token.token.isidentifier()
        if is_computed and token.token in names:
            raise ValueError(
                f"The formula uses {token.token!r} both as a column's name and as code. Rename the column."
            )


def nesting_factors(formula: str) -> list[str]:
    """The factors that stand alone to the left of a ``/``, which nests what follows in them."""
    found = []
    for node in _operations(_Parser().get_ast(formula)):
        if node.operator.symbol == "/":
            factors = [factor for term in node.args[0].to_terms() for factor in term.factors]
            if len(factors) == 1:
                found.append(factors[0].expr)
    return found


def _operations(node: Any) -> Iterator[ASTNode]:
    if isinstance(node, ASTNode):
        yield node
        for operand in node.args:
            yield from _operations(operand)


def _refuse_lost_numbers(tree: Any, formula: str) -> None:
    """Between terms, ``age - 50`` removes a term that is not there, and ``cost / 100`` divides nothing."""
    for node in _operations(tree):
        if node.operator.symbol not in ("+", "-", "*", "/"):
            continue
        values = [arg.token for arg in node.args if isinstance(arg, Token) and arg.kind is Token.Kind.VALUE]
        numbers = [value for value in values if value not in ("0", "1")]
        if numbers:
            raise ValueError(
                f"In formula={formula!r}, {node.operator.symbol} combines terms, and does no arithmetic with "
                f"{numbers[0]}. Put arithmetic inside I(), as in I(x {node.operator.symbol} {numbers[0]})."
            )


def _refuse_lost_powers(node: Any, formula: str) -> None:
    """Between terms, powers and products ask for interactions, and a term's interaction with itself is the term."""
    if not isinstance(node, ASTNode):
        return
    for operand in node.args:
        _refuse_lost_powers(operand, formula)
    symbol = node.operator.symbol
    if symbol not in ("^", "**", "*", ":"):
        return
    left, right = (list(operand.to_terms()) for operand in node.args)
    if len(left) != 1:
        return
    if symbol in ("^", "**"):
        exponent = str(right[0])
    elif left == right:
        exponent = "2"
    else:
        return
    term = str(left[0])
    base = " * ".join(map(_as_code, left[0].factors))
    if len(left[0].factors) > 1:
        base = f"({base})"
    if exponent != "1":
        raise ValueError(
            f"In formula={formula!r}, {symbol} asks for the interaction of {term!r} with itself, which is only "
            f"{term!r} again. For a power, write I({base}**{exponent})."
        )


def _as_code(factor: Factor) -> str:
    return quote(factor.expr) if factor.eval_method is Factor.EvalMethod.LOOKUP else f"({factor.expr})"
