"""One factor of a formula, such as ``age``, ``C(stage)`` or ``bs(dose, df=4)``: what it learns, and its values."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms.contrasts import TreatmentContrasts

from skcbs._formula.column_types import ColumnType, conform
from skcbs._formula.columns import NUMERIC, Column, Kind
from skcbs._formula.expressions import Expression, States, time_advice
from skcbs._formula.independence import refuse_dependence_on_other_rows
from skcbs._formula.levels import known_codes, learn_levels
from skcbs._formula.parsing import quote
from skcbs._formula.values import Values, complete_rows, evaluate, take_rows
from skcbs._inputs.messages import listing

_NUMBERS = ColumnType(Kind.REAL)


@dataclass(frozen=True)
class Factor:
    """A fitted factor.

    `states` holds knots and centres. `fields` names the columns of a basis, and is (None,) for one column.
    `spans_intercept` says that the columns sum to a constant, so that one is dropped beside an intercept.
    """

    expression: Expression
    states: States
    type: ColumnType
    fields: tuple[Any, ...]
    spans_intercept: bool
    contrasts: Any = None

    @property
    def is_categorical(self) -> bool:
        return self.type.kind is Kind.CATEGORY

    def numbers(self, columns: Mapping[str, Column], n_rows: int) -> np.ndarray:
        """A numeric factor's values, (n_fields, n_rows), with NaN where they are missing."""
        rows, parts = self._parts(columns, n_rows)
        if self.expression.is_column and not parts[0].missing.any():
            return np.asarray(parts[0].values, dtype=float)[None]  # which is only read
        numbers = np.full((len(self.fields), n_rows), np.nan)
        for field, part in enumerate(parts):
            numbers[field, rows] = np.where(part.missing, np.nan, part.values)
        return numbers

    def codes(self, columns: Mapping[str, Column], n_rows: int, handle_unknown: str) -> np.ndarray:
        """A categorical factor's position in its levels, with -1 where it is missing."""
        rows, parts = self._parts(columns, n_rows)
        fallback = self._reference() if handle_unknown == "reference" else None
        codes = np.full(n_rows, -1)
        for part in parts:
            codes[rows] = known_codes(part, self.type, self.expression.name, fallback)
        return codes

    def _parts(self, columns: Mapping[str, Column], n_rows: int) -> tuple[Any, list[Column]]:
        """The rows that can be computed, and their values in the fitted type; no values if there are no such rows."""
        expression = self.expression
        if expression.plain is not None:
            return slice(None), [conform(columns[expression.plain], self.type, self.expression.name)]
        rows = complete_rows(expression, columns, n_rows)
        if not rows.any():
            return rows, []
        values = evaluate(expression, take_rows(expression, columns, rows), rows.sum(), deepcopy(self.states))
        if tuple(values.parts) != self.fields:
            raise ValueError(f"The term {expression.text!r} gives other columns than in fit: {listing(values.parts)}.")
        return rows, [conform(part, self.type, self.expression.name) for part in values.parts.values()]

    def _reference(self) -> int:
        """The first level, unless a treatment coding names another as its base."""
        contrasts = self.contrasts() if isinstance(self.contrasts, type) else self.contrasts
        if isinstance(contrasts, TreatmentContrasts):
            coding = np.asarray(contrasts.get_coding_matrix(list(self.type.levels), reduced_rank=True))
            return int(np.flatnonzero(~coding.any(axis=1))[0])  # the base is the level that is coded as zeros
        return 0


def fit_factor(expression: Expression, columns: Mapping[str, Column], n_rows: int) -> Factor:
    """Learn from the rows that have every column that the factor needs."""
    rows = complete_rows(expression, columns, n_rows)
    columns = take_rows(expression, columns, rows)
    if not rows.any():
        raise ValueError(f"The term {expression.text!r} has no row to learn from: each lacks {listing(columns)}.")
    states: States = {}
    values = evaluate(expression, columns, rows.sum(), states)
    if expression.plain is None:
        refuse_dependence_on_other_rows(expression, columns, values, states)

    fields = tuple(values.parts)
    name = expression.name
    if values.categorised is not None:
        levels = learn_levels(values.parts[None], values.categorised.levels, name)
        return Factor(
            expression, states, levels, fields, values.spans_intercept, deepcopy(values.categorised.contrasts)
        )
    if fields == (None,) and values.parts[None].kind in (Kind.TEXT, Kind.CATEGORY):
        return Factor(expression, states, learn_levels(values.parts[None], None, name), fields, spans_intercept=True)
    _refuse_other_than_numbers(values, expression)
    return Factor(expression, states, _NUMBERS, fields, values.spans_intercept)


def _refuse_other_than_numbers(values: Values, expression: Expression) -> None:
    for part in values.parts.values():
        if part.kind in NUMERIC:
            continue
        code = expression.text if expression.plain is None else quote(expression.plain)
        if part.kind in (Kind.DATE, Kind.DURATION):
            advice = time_advice(code if expression.plain else "t")
        else:
            advice = "Convert it to numbers."
        raise ValueError(
            f"{expression.text!r} holds {part.kind.value}, such as {listing(part.present()[:2])}, which could be a "
            f"quantity or categories. {advice} For one level per value, write C({code})."
        )
