"""The check that a row's value is the same whatever rows come with it."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd

from skcbs._formula.columns import NUMERIC, Column, Kind
from skcbs._formula.expressions import Expression, OtherRowsError, States
from skcbs._formula.values import Values, evaluate, take_rows

_SPREAD_ROWS = 5  # besides the extremes; any one of them shows a rank, a lag or a running total
_TOLERANCE = 1e-6  # relative; a few roundings in single precision
_CANCELLATION = 1e-12  # what rounding leaves of a zero, as in a constrained spline's basis


def refuse_dependence_on_other_rows(
    expression: Expression, columns: Mapping[str, Column], values: Values, states: States
) -> None:
    """Compute some rows again in other company, with what was learnt held fixed, and refuse if a value changes."""
    n_rows = len(next(iter(values.parts.values())).missing)
    rows = _telling_rows([*columns.values(), *values.parts.values()], n_rows)
    each_alone = rows[:, None]
    doubled_in_reverse = rows[::-1].repeat(2)
    every_second_row = np.arange(0, n_rows, 2)
    for batch in [*each_alone, doubled_in_reverse, every_second_row]:
        try:
            again = _evaluate_rows(expression, columns, batch, states)
        except ValueError as error:  # such as quantiles of one row
            raise OtherRowsError.of(expression.text) from error
        if not _agree(values, batch, again):
            raise OtherRowsError.of(expression.text)

    # What fills a missing value shows only if there is one, and the rows of the fit may have none.
    for name in expression.handled:
        if columns[name].missing.any():
            continue
        # Take the rows twice, and mark this column as missing in the second copy.
        holed = take_rows(expression, columns, np.r_[rows, rows])
        holed[name] = replace(holed[name], missing=np.arange(2 * len(rows)) >= len(rows))
        try:
            filled = _evaluate_rows(expression, holed, np.arange(2 * len(rows)), states)
        except ValueError:  # transform will refuse such a missing value in the same way
            continue
        refuse_dependence_on_other_rows(replace(expression, handled=frozenset()), holed, filled, states)


def _evaluate_rows(expression: Expression, columns: Mapping[str, Column], rows: np.ndarray, states: States) -> Values:
    with np.errstate(all="ignore"):
        return evaluate(expression, take_rows(expression, columns, rows), len(rows), deepcopy(states))


def _telling_rows(columns: list[Column], n_rows: int) -> np.ndarray:
    """Rows from end to end, and those where a rule that touches few rows would act.

    Those are each column's first missing value, and its extremes or its rarest level.
    """
    rows = set(np.linspace(0, n_rows - 1, _SPREAD_ROWS).astype(int))
    for column in columns:
        rows.add(column.missing.argmax())
        present = np.flatnonzero(~column.missing)
        if column.kind in NUMERIC and len(present):
            numbers = column.present()
            rows.update(present[[numbers.argmin(), numbers.argmax()]])
        elif column.kind in (Kind.TEXT, Kind.CATEGORY) and len(present):
            codes = pd.factorize(column.present())[0]
            rarest = np.bincount(codes).argmin()
            rows.add(present[np.argmax(codes == rarest)])
    return np.array(sorted(rows))


def _agree(values: Values, rows: np.ndarray, again: Values) -> bool:
    """Whether `again` equals these rows of `values`, up to rounding."""
    if list(values.parts) != list(again.parts):
        return False
    for whole, after in zip(values.parts.values(), again.parts.values(), strict=True):
        before = whole.take(rows)
        if not np.array_equal(before.missing, after.missing):
            return False
        if before.kind is Kind.REAL and after.kind in NUMERIC:
            same = np.allclose(before.present(), after.present(), rtol=_TOLERANCE, atol=_CANCELLATION)
        elif before.kind in NUMERIC and after.kind in NUMERIC:
            same = np.array_equal(before.present(), after.present())
        else:
            same = before.present().tolist() == after.present().tolist()
        if not same:
            return False
    return True
