"""Whether a small Newton step means that the maximum is near.

It need not. One outlier can make up nearly all the curvature along a term. Each step then only takes the pull of that
row down by a factor of e, and looks small in standard errors, though the other rows would move the term far.

The step solves ``Z'(r - W Z step) = 0``, for residuals r and curvatures W. If it changes no row's residual by much,
the bracket is a feasible point of the dual problem beside r, and the duality gap is about half the squared decrement.
"""

from collections.abc import Callable

import numpy as np

from skcbs._models.index import Index
from skcbs._models.rebased import available_values
from skcbs._numerics.blocks import sum_blocks

# A move of the index that changes no residual by half. Cloglog's is the steepest: the log of its residual has a slope
# of up to 745 before it underflows, and exp(745 * STILL) is 1.45.
STILL = 5e-4
_MOST_CHANGE = 1.6  # the factor by which a residual may change; a row that dominates changes by e


def is_settled(index: Index, step: np.ndarray, residual: np.ndarray, residual_after: Callable[[], np.ndarray]) -> bool:
    """Whether the step leaves every row's residual about as it is. Seldom is `residual_after` needed to tell."""

    def part(rows: slice) -> tuple:
        return (np.count_nonzero(np.abs(available_values(index, index.block(rows), step)) > STILL),)

    (n_moved,) = sum_blocks(part, index.n_rows, index.width)
    if not n_moved:
        return True
    before, after = np.abs(residual), np.abs(residual_after())
    return bool((np.maximum(before, after) <= _MOST_CHANGE * np.minimum(before, after)).all())
