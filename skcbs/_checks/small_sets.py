"""A refusal of an indicator for each of many small sets.

The parameters then grow with the rows, and the fit is not consistent (Neyman and Scott 1948). For pairs it doubles
every log odds ratio, and for sets of n rows it stretches them by about n / (n − 1) (Breslow and Day 1980, ch. 7).
"""

import numpy as np
from scipy import special

from skcbs._designs.sets import SetStrata
from skcbs._designs.strata import Strata
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.matrix import Block, Matrix, combine, spread_positions
from skcbs._numerics.weights import or_ones
from skcbs.exceptions import DesignError

_SMALL = 20  # units in a set, up to which the stretch is 5% or more
_MANY = 10  # sets
_MOST_UNITS = 0.5  # the share of the units that such sets must hold
_NEARLY_ALL = 0.9
_BY_CHANCE = 1e-4  # how seldom levels that were not matched may be as even in their cases as those refused
_PROBED_ROWS = 9  # whose median is a rare indicator's usual value


def check_small_sets(matrix: Matrix, strata: Strata) -> None:
    """Refuse columns that mark many small sets, for a binary outcome.

    Rare levels of a category are common in prediction, where shrinking deals with them. So where there is a population
    to predict for, only sets that were plainly matched are refused.
    """
    n_units = strata.class_counts.sum()
    if matrix.n_columns < _MANY or _SMALL * matrix.n_columns < _MOST_UNITS * n_units or isinstance(strata, SetStrata):
        return
    sizes, cases = _small_sets(matrix, strata)
    if len(sizes) < _MANY or sizes.sum() < _MOST_UNITS * n_units:
        return
    if _are_matched(sizes, cases) or (not strata.gives_shares and sizes.sum() >= _NEARLY_ALL * n_units):
        size = sizes.mean()
        raise DesignError(
            f"{len(sizes):,} columns of X each mark a set or level of about {size:.0f} rows. A coefficient for each "
            f"would make the other log odds ratios about {size / (size - 1):.2f} times too large. Drop those columns, "
            "and use ConditionalLogit with the set as its groups. If you only predict, set alpha above 0."
        )


def _small_sets(matrix: Matrix, strata: Strata) -> tuple[np.ndarray, np.ndarray]:
    """The units and the cases of each small set. A row's set is the rarest of the columns that mark it."""
    units = or_ones(strata.rows.frequency, matrix.n_rows)
    usual: np.ndarray | float = 0.0
    if not matrix.is_sparse:  # a scaler moves an indicator's zeros
        usual = np.median(matrix.take(spread_positions(matrix.n_rows, _PROBED_ROWS)).block(slice(0, _PROBED_ROWS)), 0)

    def marks(rows: slice) -> Block:
        return matrix.block(rows) != usual

    (sizes,) = sum_blocks(lambda rows: (combine(marks(rows), units[None, rows])[0],), matrix.n_rows, matrix.width)
    small = np.flatnonzero((sizes > 1) & (sizes <= _SMALL))
    if len(small) < _MANY:
        return np.zeros(0), np.zeros(0)
    small = small[np.argsort(sizes[small], kind="stable")]

    def count(rows: slice) -> tuple:
        among_small = marks(rows)[:, small]
        first, is_in_a_set = np.ravel(among_small.argmax(axis=1)), among_small.sum(axis=1) > 0
        members = units[rows] * is_in_a_set
        return np.bincount(first, members, len(small)), np.bincount(
            first, members * strata.rows.outcome[rows], len(small)
        )

    members, cases = sum_blocks(count, matrix.n_rows, matrix.width)
    is_set = members == sizes[small]  # a rare exposure has lost its rows to their sets
    return members[is_set], cases[is_set]


def _are_matched(sizes: np.ndarray, cases: np.ndarray) -> bool:
    """Whether the sets' cases are too even for chance: in their share, by Pearson's statistic, or in being one."""
    share = cases.sum() / sizes.sum()
    pearson = np.sum((cases - share * sizes) ** 2 / sizes) / (share * (1 - share)) if 0 < share < 1 else np.inf
    n_lone = max(np.count_nonzero(cases == 1), np.count_nonzero(sizes - cases == 1))
    # A set of two or more has exactly one case at most half the time.
    are_lone = n_lone >= _NEARLY_ALL * len(sizes) and special.bdtrc(n_lone - 1, len(sizes), 0.5) < _BY_CHANCE
    return bool(are_lone or special.chdtr(len(sizes) - 1, pearson) < _BY_CHANCE)
