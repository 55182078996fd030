"""What all designs share."""

from collections.abc import Mapping
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_pandas_series
from sklearn.base import BaseEstimator

from skcbs._designs.entries import read_table
from skcbs._designs.rows import Rows, read_rows
from skcbs._designs.strata import Strata
from skcbs._inputs.frames import as_names, get_column, is_frame
from skcbs._version import VersionedPickle


class Design(VersionedPickle, BaseEstimator):
    """How the rows were drawn. A design is a value: it is never fitted, and holds nothing but its parameters.

    A new design gives `_resolve` and `_describe`.
    """

    # For designs that do not take these parameters.
    cells: Any = None
    ignore_columns: Any = None
    pos_label: Any = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Design) and type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(type(self))

    def _values(self) -> dict[str, Any]:
        """The parameters, with tables in a form that ``==`` compares as a whole."""
        return {name: _comparable(value, name) for name, value in vars(self).items()}

    def _snapshot(self) -> Self:
        """A copy that no later change to the caller's tables or lists can reach."""
        twin = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Design):
                setattr(twin, name, value._snapshot())
            elif isinstance(value, Mapping):
                setattr(twin, name, dict(value))  # its keys and numbers cannot change, and it may have millions
            elif not isinstance(value, float | str | None):
                setattr(twin, name, deepcopy(value))
        return twin

    def _hidden_names(self) -> list[Any]:
        """The columns of X that nothing may make features of."""
        return [*self._rate_names(), *as_names(self.ignore_columns, "ignore_columns")]

    def _cell_names(self) -> list[Any]:
        """The columns of X that hold the cells."""
        return as_names(self.cells, "cells")

    def _rate_names(self) -> list[Any]:
        """The columns of X that hold rates."""
        return []

    def _read(self, X: Any, y: Any, cells: Any = None, sample_weight: Any = None) -> Rows:
        """Code the columns that this design uses."""
        rows = read_rows(X, y, self._cell_names(), cells, sample_weight)
        rate_columns = {name: get_column(X, name, "rates") for name in self._rate_names()}
        return replace(rows, rate_columns=rate_columns) if rate_columns else rows

    def _resolve(self, rows: Rows) -> Strata:
        """Line the design up with the rows, and refuse one that does not cover them."""
        raise NotImplementedError

    def _resolve_scored(self, rows: Rows) -> Strata:
        """`_resolve` for rows that are scored and not fitted. A design may allow these to lack some strata."""
        return self._resolve(rows)

    def _declared_event(self) -> Any:
        """The event's label, if the design tells it without any rows; else None."""
        return self.pos_label

    def _describe(self) -> str:
        """A few words for the header of a summary."""
        raise NotImplementedError


def _comparable(value: Any, name: str) -> Any:
    if isinstance(value, Mapping) or is_pandas_series(value) or is_frame(value):
        keys, values, _ = read_table(value, name)
        return dict(zip(keys, values, strict=True))
    return list(value) if isinstance(value, tuple | np.ndarray) else value
