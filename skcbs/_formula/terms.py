"""From factors to features. formulaic decides the coding and the names once, and the products are then plain arrays."""

import functools
import itertools
from collections import Counter
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues, ModelSpec
from formulaic.materializers import PandasMaterializer
from formulaic.materializers.types import EvaluatedFactor
from formulaic.transforms import C
from formulaic.utils.variables import Variable

from skcbs._formula.column_types import categorical
from skcbs._formula.expressions import States
from skcbs._formula.factors import Factor
from skcbs._formula.parsing import COLUMN_ONE
from skcbs._inputs.messages import listing


@dataclass(frozen=True)
class Coding:
    """How a factor enters one product.

    A categorical factor has a `table` of contrasts, (n_features, n_levels + 1). Its last column is NaN, for the code
    -1 of a missing value. A numeric factor gives its fields from `first` on, which is 1 if the first is dropped.
    """

    factor: str
    table: np.ndarray | None = None
    first: int = 0

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values[self.first :] if self.table is None else self.table.take(values, axis=1)


@dataclass(frozen=True)
class Product:
    """A block of features: `scale` times every product of one feature from each coding."""

    scale: float
    codings: tuple[Coding, ...]


def build_spec(terms: Any, written: Mapping[str, Any], factors: Mapping[str, Factor]) -> ModelSpec:
    """formulaic's plan for the terms, from one made-up row. `written` holds the factors as it parsed them."""
    materializer = PandasMaterializer(pd.DataFrame(index=[0]))
    states: States = {}
    for key, factor in factors.items():
        variables = {Variable(name, roles=["value"], source="data") for name in factor.expression.columns.values()}
        materializer.factor_cache[key] = EvaluatedFactor(written[key], _one_row(factor), variables)
        states |= factor.states
    spec = ModelSpec(formula=terms, na_action="ignore", output="numpy", transform_state=deepcopy(states))
    try:
        return materializer.get_model_matrix(spec).model_spec
    except (ValueError, TypeError) as error:
        raise ValueError(f"The contrasts in {str(terms)!r} do not suit the levels of X: {error}") from error


def feature_names(spec: ModelSpec) -> list[str]:
    """The features' names, without the intercept. That stays in the formula, so that each first level is dropped."""
    names = []
    for term in spec.structure:
        if str(term.term) == "1":
            continue
        if COLUMN_ONE in term.term.factors:
            names += [name.replace(COLUMN_ONE, "1") for name in term.columns]
        else:
            names += term.columns
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"The formula gives several features the name {listing(repeated)}. Rename the column.")
    return names


def plan_products(spec: ModelSpec, factors: Mapping[str, Factor]) -> list[Product]:
    """The blocks of features, in the order of `feature_names`. The intercept has no factors, and gives no block."""
    products = []
    for term in spec.structure:
        for scoped_term in term.scoped_terms:
            codings = tuple(_coding(scoped, spec, factors) for scoped in scoped_term.factors)
            if codings:
                products.append(Product(scoped_term.scale, codings))
    return products


def multiply(products: list[Product], values: Mapping[str, np.ndarray], features: np.ndarray) -> None:
    """Fill `features`, (n_features, n_rows). Within a product the first factor varies fastest, as in R."""
    position = 0
    for product in products:
        first, *others = product.codings
        if first.table is not None and not others:
            # A lone categorical factor is looked up in place. Its code -1 wraps round to the table's last column.
            block = features[position : position + len(first.table)]
            (first.table * product.scale).take(values[first.factor], axis=1, out=block, mode="wrap")
            position += len(block)
            continue
        blocks = [coding.apply(values[coding.factor]) for coding in reversed(product.codings)]
        for parts in itertools.product(*blocks):
            np.multiply(functools.reduce(np.multiply, parts), product.scale, out=features[position])
            position += 1
    assert position == len(features)


def _one_row(factor: Factor) -> FactorValues:
    """A made-up value that shows formulaic the factor's levels or fields."""
    if factor.is_categorical:
        level = pd.Series(categorical(np.zeros(1, dtype=int), factor.type))
        return C(level, factor.contrasts, spans_intercept=factor.spans_intercept)
    if factor.fields == (None,):
        return FactorValues(np.zeros(1), kind="numerical")
    basis = dict.fromkeys(factor.fields, np.zeros(1))
    return FactorValues(basis, kind="numerical", spans_intercept=factor.spans_intercept, drop_field=factor.fields[0])


def _coding(scoped: Any, spec: ModelSpec, factors: Mapping[str, Factor]) -> Coding:
    """The coding of one of formulaic's scoped factors. It is `reduced` if it must drop a column to keep full rank."""
    key = scoped.factor.expr
    factor = factors[key]
    if not factor.is_categorical:
        return Coding(key, first=int(scoped.reduced))
    if scoped.reduced and len(factor.type.levels) == 1:
        return Coding(key, np.empty((0, 2)))  # the only level is dropped, which leaves no feature
    matrix = spec.factor_contrasts[scoped.factor.factor].get_coding_matrix(reduced_rank=scoped.reduced)
    table = np.asarray(matrix, dtype=float).T
    return Coding(key, np.column_stack([table, np.full(len(table), np.nan)]))
