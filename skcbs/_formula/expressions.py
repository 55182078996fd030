"""The Python code of one factor: which columns it reads, and its value."""

import ast
import builtins
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skcbs._formula.arithmetic import as_floats, calculate, operands_of
from skcbs._formula.columns import Column
from skcbs._formula.functions import FUNCTIONS, LEARNING, NAMESPACES
from skcbs._formula.parsing import alias_quoted_names, restore_quoted_names
from skcbs._inputs.messages import listing

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Pow: "pow", ast.BitXor: "xor"}
_UNARY_OPERATORS = {ast.USub: "neg", ast.Invert: "invert"}
# Code that calls one of these on a column has said what its missing values mean.
_MISSING_AWARE = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "nan_to_num"}
# These turn a missing value into a missing value.
_KEEP_MISSING = {"log", "log2", "log10", "log1p", "exp", "sqrt", "abs"}

_BACKTICKS = "Put an unusual column name in backticks, as in log(`body.mass`)."
_IN_PLACE_OF_R = {
    "factor": "For categories, write C(x).",
    "relevel": "To choose the reference level, write C(x, contr.treatment(base=level)).",
    "ns": "For a natural spline, write cr(x, df=4).",
    "ifelse": "Write np.where(condition, a, b).",
    "sqrt": "Write np.sqrt(x).",
    "strata": "For matched sets, leave it out, and give the column to ConditionalLogit as its groups.",
}

# What each call such as center(age) has learnt, by the text of the call.
States = dict[str, dict[str, Any]]


class OtherRowsError(ValueError):
    """A term's value for a row depends on the other rows."""

    @classmethod
    def of(cls, term: str) -> "OtherRowsError":
        return cls(
            f"The term {term!r} gives a row a value that depends on the other rows, so a prediction would change with "
            "the rows that come with it. Use center(), scale(), poly() or bs(), which remember what they learn in "
            "fit; or write the constants out, as in I(age - 50); or compute the column before you sample."
        )


@dataclass(frozen=True)
class Expression:
    """A factor as it was written, and as `code` that is rewritten to run through this package's checks.

    `columns` maps the code's identifiers to columns. `handled` are the columns whose missing values the code deals
    with. `plain` is the column, if the factor is just that column or ``C`` of it.
    """

    text: str
    code: str
    columns: dict[str, str]
    handled: frozenset[str] = frozenset()
    plain: str | None = None

    @property
    def name(self) -> str:
        """What errors call the factor's values."""
        return self.plain or self.text

    @property
    def is_column(self) -> bool:
        """Whether it is a column as it stands, with no code to run."""
        return self.code == "column"

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        return cls(name, "column", {"column": name}, plain=name)

    @classmethod
    def of_code(cls, text: str, available: Collection[str]) -> "Expression":
        aliased, quoted = alias_quoted_names(text)
        tree = ast.parse(aliased, mode="eval").body
        rewriter = _Rewriter(available, quoted)
        match tree:
            case ast.Call(func=ast.Name(id="C"), args=[data, *_]):
                plain = rewriter.column_of(data)
            case _:
                plain = rewriter.column_of(tree)
        code = ast.unparse(rewriter.visit(tree))
        return cls(text, code, rewriter.columns, frozenset(rewriter.handled), plain)

    def evaluate(self, columns: Mapping[str, Column], states: States) -> Any:
        """Run the code. Functions such as ``center`` read their entry of `states`, or fill it if it is absent."""

        def learn(key: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            if args and getattr(args[0], "dtype", np.dtype(float)).kind in "mM":
                raise ValueError(f"{key} needs numbers. {time_advice('t')}")
            return function(*as_floats(args), _state=states.setdefault(key, {}), **kwargs)

        def calculate_by_row(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            result = calculate(function, *args, **kwargs)
            takes_column = any(isinstance(operand, pd.Series) for operand in operands_of(function, args))
            gives_one_value = result is not None and pd.api.types.is_scalar(result)
            if takes_column and gives_one_value and function is not len:
                raise OtherRowsError.of(self.text)  # a statistic of the column, such as its mean
            return result

        scope = FUNCTIONS | {identifier: columns[name].to_series() for identifier, name in self.columns.items()}
        scope |= {"_learn": learn, "_calculate": calculate, "_calculate_by_row": calculate_by_row}
        scope |= {"_functions": vars(builtins) | FUNCTIONS, "_operator": operator}
        try:
            return eval(self.code, scope)
        except OtherRowsError:
            raise
        except NameError as error:
            advice = _IN_PLACE_OF_R.get(str(error.name), _BACKTICKS)
            raise ValueError(
                f"The term {self.text!r} uses {error.name!r}, which is neither a column of X nor a function that "
                f"formulas know. {advice}"
            ) from error
        except Exception as error:
            names = listing(dict.fromkeys(self.columns.values()))
            raise ValueError(f"The term {self.text!r} cannot be computed from {names or 'X'}: {error}") from error


def time_advice(name: str) -> str:
    return (
        f"Say what matters about a date, as in C({name}.dt.month) or I(({name} - pd.Timestamp('2020-01-01')).dt.days) "
        f"(with tz= if it has a time zone), and give a duration a unit, as in I({name}.dt.total_seconds())."
    )


class _Rewriter(ast.NodeTransformer):
    """Finds the columns, and routes calls and operators through the helpers that `Expression.evaluate` supplies.

    For example::

        log(x)     becomes  _calculate_by_row(log, x)         which refuses a statistic of a column
        x + z      becomes  _calculate(_operator.add, x, z)   which is `arithmetic.calculate`
        center(x)  becomes  _learn("center(x)", center, x)    which keeps what is learnt under that key
    """

    def __init__(self, available: Collection[str], quoted: dict[str, str]) -> None:
        self.available = available
        self.quoted = quoted
        self.columns: dict[str, str] = {}
        self.handled: set[str] = set()
        self.parameters: set[str] = set()  # of the enclosing lambdas
        self.caller = "_calculate_by_row"

    def column_of(self, node: ast.AST) -> str | None:
        """The column that this node names: bare, in backticks, or through ``Q``. None if it names none."""
        match node:
            case ast.Name(id=name) if name in self.quoted:
                return self.quoted[name]
            case ast.Name(id=name) if name in self.available and name not in self.parameters:
                return name
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
                return str(name)
        return None

    def visit(self, node: ast.AST) -> Any:
        name = self.column_of(node)
        if name is None:
            return super().visit(node)
        identifier = node.id if isinstance(node, ast.Name) else f"_column_{len(self.columns)}_"
        self.columns[identifier] = name
        return ast.Name(identifier)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        match node.value:
            case ast.Name(id=name) if name in NAMESPACES and hasattr(FUNCTIONS[name], node.attr):
                return ast.Attribute(_function(name), node.attr)
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if type(node.op) not in _OPERATORS:
            return self.generic_visit(node)
        return self._operation(_OPERATORS[type(node.op)], node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if type(node.op) not in _UNARY_OPERATORS:
            return self.generic_visit(node)
        return self._operation(_UNARY_OPERATORS[type(node.op)], node.operand)

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        outer = self.parameters
        self.parameters = outer | {argument.arg for argument in node.args.args}
        node.body = self._allowing_statistics(node.body)  # its argument may be a row
        self.parameters = outer
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute) and node.func.attr in _MISSING_AWARE:
            self.handled.update(self._columns_in_arithmetic(node.func.value))
            for argument in node.args[:1]:
                self.handled.update(self._columns_in_arithmetic(argument))

        name = node.func.id if isinstance(node.func, ast.Name) else None
        key = restore_quoted_names(ast.unparse(node), self.quoted)
        function = self.visit(node.func) if name is None else _function(name)
        # Settings such as knots=x.quantile([0.5]) count only in fit, so they may use all its rows.
        is_remembered = name in LEARNING or name == "C"
        visit_setting = self._allowing_statistics if is_remembered else self.visit
        data, settings = node.args[:1], node.args[1:]
        args = [*map(self.visit, data), *map(visit_setting, settings)]
        keywords = [visit_setting(keyword) for keyword in node.keywords]
        if name in LEARNING:
            return ast.Call(ast.Name("_learn"), [ast.Constant(key), function, *args], keywords)
        return ast.Call(ast.Name(self.caller), [function, *args], keywords)

    def _columns_in_arithmetic(self, node: ast.AST) -> set[str]:
        """The columns whose missing values reach this value as missing. A comparison would make them False."""
        if name := self.column_of(node):
            return {name}
        match node:
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right=right):
                return self._columns_in_arithmetic(left) | self._columns_in_arithmetic(right)
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[operand]) if name in _KEEP_MISSING:
                return self._columns_in_arithmetic(operand)
        return set()

    def _operation(self, name: str, *operands: ast.expr) -> ast.AST:
        function = ast.Attribute(ast.Name("_operator"), name)
        return ast.Call(ast.Name("_calculate"), [function, *map(self.visit, operands)], [])

    def _allowing_statistics(self, node: ast.AST) -> Any:
        """Rewrite a node whose calls may reduce a column to one value."""
        outer, self.caller = self.caller, "_calculate"
        rewritten = self.visit(node)
        self.caller = outer
        return rewritten


def _function(name: str) -> ast.expr:
    """A reference that a column of the same name cannot hide."""
    if name in FUNCTIONS or hasattr(builtins, name):
        return ast.Subscript(ast.Name("_functions"), ast.Constant(name))
    return ast.Name(name)
