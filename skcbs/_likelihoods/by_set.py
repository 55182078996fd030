"""The likelihood of which rows of each set are its cases, given how many are. `set_terms.py` has the formulas."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from skcbs._designs.sets import Sets
from skcbs._likelihoods.scores import Scores
from skcbs._likelihoods.set_terms import one_chosen, several_chosen
from skcbs._likelihoods.subsample import THINNING, is_worth_a_subsample
from skcbs._models.index import Index, index_values
from skcbs._models.within_sets import paired
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.matrix import spread_positions
from skcbs._numerics.newton import Point

_LEAST_SETS = 100  # from which an eighth of the sets, taken whole, can stand for all
_ROWS_PER_CHOSEN = 4  # three controls per case give three quarters of the information of any number


@dataclass(frozen=True)
class SetLikelihood:
    """A `Solvable`. The rows of `index` are laid out as `sets`, and each set stands for `weight` sets."""

    index: Index
    sets: Sets
    weight: float = 1.0

    @property
    def outcome(self) -> np.ndarray:
        return self.sets.is_chosen

    @property
    def is_concave(self) -> bool:
        return True

    def start(self) -> np.ndarray:
        return np.zeros(self.index.n_params)

    def subsample(self) -> Self | None:
        n_sets = self.sets.runs.n_sets
        n_telling = min(self.index.n_rows, _ROWS_PER_CHOSEN * int(np.count_nonzero(self.sets.is_chosen)))
        if n_sets < _LEAST_SETS or not is_worth_a_subsample(n_telling, self.index.n_params):
            return None
        sets, rows = self.sets.take(spread_positions(n_sets, n_sets // THINNING))
        return replace(self, index=self.index.take(rows), sets=sets, weight=self.weight * n_sets / sets.runs.n_sets)

    def comparisons(self, residual: np.ndarray) -> Index:
        """Each row against the row of the other class in its set that is fitted worst.

        Of all the pairs of a case and a control, these are the last to be separated.
        """
        runs, is_chosen, miss = self.sets.runs, self.sets.is_chosen, np.abs(residual[0])
        worst_chosen = runs.position_of_largest(np.where(is_chosen, miss, -1.0))
        worst_other = runs.position_of_largest(np.where(is_chosen, -1.0, miss))
        return paired(self.index, np.where(is_chosen, runs.spread(worst_other), runs.spread(worst_chosen)))

    def evaluate(self, params: np.ndarray, with_hessian: bool) -> Point:
        """One pass. With the Hessian come the weighted residuals, (1, n_rows), as the point's detail."""
        index, sets = self.index, self.sets
        residual = np.empty((1, index.n_rows)) if with_hessian else None

        def part(rows: slice) -> tuple:
            """The sets that begin in these rows."""
            own = sets.runs.beginning_in(rows)
            middle = min(max(sets.n_simple, own.start), own.stop)
            halves = [half for half in (slice(own.start, middle), slice(middle, own.stop)) if half.start < half.stop]
            parts = [self._sum_sets(params, half, residual) for half in halves]
            return tuple(sum(each[item] for each in parts) for item in range(2 + with_hessian))

        sums = sum_blocks(part, index.n_rows, index.width, with_hessian * index.n_params**2)
        value, gradient, *hessian = (self.weight * total for total in sums)
        return Point(value, gradient) if residual is None else Point(value, gradient, hessian[0], residual)

    def scores(self, point: Point) -> Scores:
        """Only their sums over whole sets have a meaning."""
        return Scores(self.index, point.detail)

    def _sum_sets(self, params: np.ndarray, which: slice, residual: np.ndarray | None) -> tuple:
        """The value and gradient of sets that are all simple, or none. Given a `residual` to fill, the Hessian too."""
        index, sets = self.index, self.sets
        runs, rows = sets.runs.part(which)
        data = index.block(rows)
        codes = cache(runs.codes)

        def set_sums(weights: np.ndarray) -> np.ndarray:
            return index.rmatvec_groups(data, weights[None], codes(), runs.n_sets)

        values = index_values(index, data, params, rows)[0]
        frequency = None if sets.frequency is None else sets.frequency[rows]
        sums = None if residual is None else set_sums
        if which.start < sets.n_simple:
            terms = one_chosen(values, sets.chosen_rows[which] - rows.start, frequency, runs, sums)
        else:
            terms = several_chosen(values, sets.is_chosen[rows], frequency, runs, sums)
        gradient = index.rmatvec(data, terms.residual[None])
        if residual is None or terms.curvature is None:
            return terms.value, gradient
        np.multiply(terms.residual, self.weight, out=residual[0, rows])
        return terms.value, gradient, index.gram(data, terms.curvature[None, None]) + terms.shared
