"""A factor's value for each row. Rows that lack a column that it needs are kept from its code, and are missing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues
from formulaic.utils.cast import as_columns

from skcbs._formula.columns import Column, array_of, read_column
from skcbs._formula.expressions import Expression, OtherRowsError, States
from skcbs._formula.functions import Categorised


@dataclass(frozen=True)
class Values:
    """One column under the key None, or the named columns of a basis; and the arguments of ``C``, if it was called."""

    parts: dict[Any, Column]
    spans_intercept: bool = False
    categorised: Categorised | None = None


def complete_rows(expression: Expression, columns: Mapping[str, Column], n_rows: int) -> np.ndarray:
    """Which rows have what the code needs. Given the others, ``x > 0`` or ``C(x)`` would hide that they are missing."""
    complete = np.ones(n_rows, dtype=bool)
    for name in set(expression.columns.values()) - expression.handled:
        complete &= ~columns[name].missing
    return complete


def take_rows(expression: Expression, columns: Mapping[str, Column], rows: np.ndarray) -> dict[str, Column]:
    """The columns that the code reads, at these positions or under this mask."""
    needed = {name: columns[name] for name in expression.columns.values()}
    if rows.dtype == bool and rows.all():
        return needed
    return {name: column.take(rows) for name, column in needed.items()}


def evaluate(expression: Expression, columns: Mapping[str, Column], n_rows: int, states: States) -> Values:
    """Run the code on complete rows, and read what it returns."""
    if expression.is_column:
        return Values({None: columns[expression.name]})
    result = expression.evaluate(columns, states)
    if isinstance(result, Categorised):
        column = _read_part(result.data, expression, n_rows)
        return Values({None: column}, result.spans_intercept, result)

    spans_intercept = isinstance(result, FactorValues) and result.__formulaic_metadata__.spans_intercept
    result = as_columns(result)
    parts = result if isinstance(result, dict) else {None: result}
    return Values({key: _read_part(part, expression, n_rows) for key, part in parts.items()}, spans_intercept)


def _read_part(part: Any, expression: Expression, n_rows: int) -> Column:
    if isinstance(part, FactorValues):
        part = part.__wrapped__
    if np.shape(part) != (n_rows,):
        if np.ndim(part) == 1 and expression.columns:
            raise OtherRowsError.of(expression.text)
        raise ValueError(f"The term {expression.text!r} must give one value per row; got the shape {np.shape(part)}.")
    if not isinstance(part, np.ndarray):
        part = array_of(pd.Series(part))
    return read_column(part, expression.text)
