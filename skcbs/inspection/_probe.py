"""How a model takes each raw column: not at all, smoothly, or in steps. Transformers are asked by trying."""

from typing import Any, NamedTuple

import numpy as np

from skcbs._inputs.frames import is_frame, take_rows
from skcbs._inputs.messages import listing
from skcbs._models.discrete_choice import ChoiceModel
from skcbs._models.index import Index
from skcbs.inspection._columns import InputColumn
from skcbs.inspection._predictor import Predictor
from skcbs.inspection._study import Study
from skcbs.inspection._times import TimeColumn

MOST_LEVELS = 100  # a column with more values than a table could show is not taken for categories
_STEP = 1e-5  # of a column's standard deviation; near the cube root of epsilon, as suits a central difference
_LEAST_STEP = 1e-8  # of that step; any less would be lost in rounding
_JUMP = 3e-4  # of the index's range; a smooth index moves by about `_STEP` of it, so more than this is a jump


class Nudge(NamedTuple):
    """The index with a column a little lower and a little higher, and one over the distance between the two."""

    down: Index
    up: Index
    per_unit: np.ndarray


class _Move(NamedTuple):
    """The index of changed rows, and the furthest that it is from that of the unchanged ones."""

    changed: Index
    distance: float


class Probe:
    """Watches the index at made-up parameters, so that a coefficient near zero cannot hide a column."""

    def __init__(self, study: Study) -> None:
        self.predictor, self.X = study.predictor, study.X
        solution = self.predictor.solution
        self.rng = np.random.default_rng(0)
        size = np.where(solution.aliased, 1.0, np.sqrt(solution.bread.diagonal()))
        self.params = size * self.rng.uniform(1, 2, len(size))
        self.index, self.values = self.predictor.values(self.X, self.params)
        self.availability = _availability_columns(self.predictor)

    def is_used(self, column: InputColumn) -> bool:
        """Whether the column is a feature, or else whether shuffling it moves the index."""
        if self.predictor.is_bare:
            return not is_frame(self.X) or self.predictor.columns is None or column.key in self.predictor.columns
        if column.key in self.availability:
            return True
        shuffled = take_rows(column.values, self.rng.permutation(self.index.n_rows))
        try:
            with np.errstate(all="ignore"):
                return self._moved(column.replaced(shuffled)).distance > 0
        except ValueError:  # the shuffle made rows that the transformers cannot take, so they read the column
            return True

    def nudge(self, column: InputColumn) -> Nudge | None:
        """None unless the model follows the column smoothly. Rows at an end of its range move only inwards."""
        numbers = column.numbers
        if numbers is None or np.isnan(numbers).all():
            return None
        low, high = np.nanmin(numbers), np.nanmax(numbers)
        step = _STEP * np.nanstd(numbers)
        if low > 0:  # a logarithm bends fast near zero, so small values get a step in proportion to themselves
            step = np.clip(10 * _STEP * numbers, _LEAST_STEP * step, step)
        lower = np.maximum(numbers - step, low)
        upper = np.minimum(numbers + step, high)
        try:
            down = self._moved(column.with_numbers(lower))
            up = self._moved(column.with_numbers(upper))
        except ValueError:  # an encoder met a level that it does not know
            return None
        index_range = np.ptp(self.values[np.isfinite(self.values)])
        if not 0 < max(down.distance, up.distance) <= _JUMP * index_range:
            return None
        width = upper - lower
        return Nudge(down.changed, up.changed, np.divide(1, width, out=np.zeros_like(width), where=width > 0))

    def check_change(self, column: InputColumn, change: Any) -> None:
        """Refuse a change that the model would pass over in silence."""
        if not self.is_used(column):
            raise ValueError(unused(column))
        times = column.times()
        if times is not None:
            self._check_new_times(column, times, change)
        if self.predictor.is_bare or column.numbers is None or callable(change) or column.key in self.availability:
            return
        # An encoder that ignores unknown levels gives every number between two levels the features of no level.
        levels = np.unique(column.numbers[~np.isnan(column.numbers)])
        if np.ndim(change) or not isinstance(change, int | float | np.number) or change in levels:
            return
        if 1 < len(levels) <= MOST_LEVELS and self._ignores_strangers(column, levels):
            raise ValueError(
                f"The model takes {column.name!r} as categories, and {change!r} is none of them: {listing(levels)}."
            )

    def _check_new_times(self, column: InputColumn, times: TimeColumn, change: Any) -> None:
        """Refuse times that X lacks, if the model gives all such times the same features."""
        known = column.levels()
        strangers = [time for time in InputColumn.of(column.changed(change), column.key).levels() if time not in known]
        if not strangers:
            return
        nearby = np.array(times.near(known), dtype=object)
        varied = column.changed(lambda values: self.rng.choice(nearby, len(values)))
        try:
            _, at_many = self.predictor.values(varied, self.params)
            _, at_one = self.predictor.values(column.changed(nearby[0]), self.params)
        except ValueError:  # the transformers refuse what they cannot take, so they pass over nothing
            return
        if np.array_equal(at_many, at_one):
            raise ValueError(
                f"The model takes {column.name!r} as categories, and {listing(strangers)} is none of them: "
                f"{listing(known)}."
            )

    def _ignores_strangers(self, column: InputColumn, levels: np.ndarray) -> bool:
        """Whether two numbers just inside the outer levels give one index, though those levels give two."""
        first = levels[0] + (levels[1] - levels[0]) * _STEP
        last = levels[-1] - (levels[-1] - levels[-2]) * _STEP
        near_first, near_last, at_first, at_last = (
            self.predictor.values(column.changed(value), self.params)[1]
            for value in (first, last, levels[0], levels[-1])
        )
        return np.array_equal(near_first, near_last) and not np.array_equal(at_first, at_last)

    def _moved(self, X: Any) -> _Move:
        index, values = self.predictor.values(X, self.params)
        finite = np.isfinite(self.values)
        return _Move(index, float(np.abs(values[finite] - self.values[finite]).max()))


def _availability_columns(predictor: Predictor) -> list[Any]:
    """The columns that say which alternatives a chooser has."""
    model = predictor.model
    if not isinstance(model, ChoiceModel) or not model.available:
        return []
    names = predictor.columns or []
    return [names[position] for position in model.available if position >= 0]


def unused(column: InputColumn) -> str:
    """The message for a column that the model does not use."""
    return (
        f"The model makes no feature of the column {column.name!r}, or the column never varies, so it has no effect "
        "to report. Cells and clusters are not features."
    )
