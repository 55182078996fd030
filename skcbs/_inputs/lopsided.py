"""A shortcut for long columns that one value nearly fills, as the outcome of a rare event does.

One comparison per row is far cheaper than hashing or sorting it, and then leaves few rows to code.
"""

from typing import Any

import numpy as np
from narwhals.dependencies import is_into_series

from skcbs._inputs.factorize import are_zoned, factorize
from skcbs._inputs.frames import as_series, take_rows

# The shortcut changes no code, so these set only the speed.
_FEWEST_ROWS = 100_000  # from which it pays to look at some of them first
_PROBE_ROWS = 101
_FEWEST_ALIKE = 94  # of the probed rows


def lopsided_rows(values: Any) -> np.ndarray | None:
    """If one value fills nearly all rows: the position of one such row, and then those of all the other rows."""
    is_column = type(values) is np.ndarray or is_into_series(values)
    if not is_column or len(values) < _FEWEST_ROWS:
        return None

    # 1. Look at a few evenly spaced rows.
    probed = np.linspace(0, len(values) - 1, _PROBE_ROWS).astype(np.intp)
    levels, codes, n_missing = factorize(take_rows(values, probed))
    if n_missing or are_zoned(levels):  # local times compare equal across a clock change
        return None
    counts = np.bincount(codes)
    if counts.max() < _FEWEST_ALIKE:
        return None

    # 2. Compare every row with one that has the commonest value.
    common_row = int(probed[np.argmax(codes == counts.argmax())])
    try:
        differs = _differs_from_row(values, common_row)
    except TypeError:  # pandas.NA among objects is neither equal nor unequal
        return None
    return np.append(common_row, np.flatnonzero(differs))


def _differs_from_row(values: Any, row: int) -> np.ndarray:
    """Which rows have another value than this row, or none."""
    if isinstance(getattr(values, "dtype", None), np.dtype):
        array = np.asarray(values)
        return array != array[row : row + 1]
    series = as_series(values)
    differs = series != series[row]
    return np.asarray(differs.fill_null(True), dtype=bool)
