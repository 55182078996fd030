"""A formula that has been fitted: frozen values that any number of threads can apply."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic import ModelSpec
from formulaic.parser.types import Factor as WrittenFactor

from skcbs._formula.column_types import ColumnType, categorical, conform, type_of
from skcbs._formula.columns import Column, Kind, read_columns
from skcbs._formula.expressions import Expression
from skcbs._formula.factors import Factor, fit_factor
from skcbs._formula.levels import known_codes
from skcbs._formula.parsing import COLUMN_ONE, nesting_factors, parse
from skcbs._formula.terms import Product, build_spec, feature_names, multiply, plan_products
from skcbs._inputs.frames import column_names, n_rows


@dataclass(frozen=True)
class FittedFormula:
    """Each column's type by its name, each factor by its text, and the products and names of the features."""

    types: dict[str, ColumnType]
    factors: dict[str, Factor]
    products: list[Product]
    names: list[str]

    def features(self, X: Any, handle_unknown: str) -> np.ndarray:
        """The features, (n_features, n_rows)."""
        size = n_rows(X)
        columns = read_columns(X, self.types)
        columns = {name: conform(column, self.types[name], name) for name, column in columns.items()}
        values = {}
        for key, factor in self.factors.items():
            readable = self._without_unplaced_levels(columns, factor.expression, handle_unknown)
            if factor.is_categorical:
                values[key] = factor.codes(readable, size, handle_unknown)
            else:
                values[key] = factor.numbers(readable, size)
        features = np.empty((len(self.names), size))
        multiply(self.products, values, features)
        return features

    def _without_unplaced_levels(
        self, columns: dict[str, Column], expression: Expression, handle_unknown: str
    ) -> dict[str, Column]:
        """The columns, with new levels refused or replaced where the factor could read a level's order or number.

        A new level has neither. The replacement, under ``handle_unknown="reference"``, is the column's first level.
        """
        if expression.plain is not None:
            return columns
        columns = dict(columns)
        fallback = 0 if handle_unknown == "reference" else None
        for name in expression.columns.values():
            fitted = self.types[name]
            if fitted.kind is Kind.CATEGORY and (fitted.ordered or ".cat." in expression.text):
                codes = known_codes(columns[name], fitted, name, fallback)
                columns[name] = Column(Kind.CATEGORY, categorical(codes, fitted), columns[name].missing)
        return columns


def fit_formula(formula: str, X: Any, handle_unknown: str) -> tuple[FittedFormula, ModelSpec]:
    """Parse the formula, fit each factor to X, and let formulaic plan the features."""
    terms = parse(formula)
    written = _written_factors(terms)
    available = {str(name) for name in column_names(X)}
    expressions = {key: _expression(factor, available) for key, factor in written.items()}

    names = dict.fromkeys(name for expression in expressions.values() for name in expression.columns.values())
    columns = read_columns(X, names)
    types = {name: type_of(column) for name, column in columns.items()}
    factors = {key: fit_factor(expression, columns, n_rows(X)) for key, expression in expressions.items()}
    for factor in factors.values():
        # C(levels=...) may have left out a level that occurs.
        if factor.is_categorical and not factor.expression.is_column:
            factor.codes(columns, n_rows(X), handle_unknown)
    for key in nesting_factors(formula):
        if key in factors:
            _refuse_lost_ratio(factors[key], columns, n_rows(X))

    spec = build_spec(terms, written, factors)
    return FittedFormula(types, factors, plan_products(spec, factors), feature_names(spec)), spec


def _refuse_lost_ratio(numerator: Factor, columns: dict[str, Column], size: int) -> None:
    """Terms can be nested in categories, or in an indicator. After a quantity, ``/`` was meant to divide."""
    if numerator.is_categorical:
        return
    numbers = numerator.numbers(columns, size)
    if not np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
        name = numerator.expression.text
        raise ValueError(
            f"Between terms, {name} / x does not divide: it gives {name} and the product of the two. For a ratio, "
            f"write I({name} / x); for the product, {name} + {name}:x."
        )


def _written_factors(terms: Any) -> dict[str, WrittenFactor]:
    """The factors by their text, without constants such as the intercept."""
    written: dict[str, WrittenFactor] = {}
    for term in terms:
        for factor in term.factors:
            if factor.eval_method is not WrittenFactor.EvalMethod.LITERAL:
                written.setdefault(factor.expr, factor)
    return written


def _expression(factor: WrittenFactor, available: set[str]) -> Expression:
    if factor.eval_method is WrittenFactor.EvalMethod.PYTHON:
        return Expression.of_code(factor.expr, available)
    return Expression.of_column("1" if factor.expr == COLUMN_ONE else factor.expr)
