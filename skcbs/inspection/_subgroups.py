"""The parts of the population within which effects are averaged: a survey's domains."""

import datetime
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from narwhals.dependencies import is_into_series

from skcbs._designs.rows import read_values
from skcbs._inputs.door import check_aligned
from skcbs._inputs.factorize import factorize_integers
from skcbs._inputs.frames import as_series, is_lazy, n_rows, name_of, take_rows
from skcbs._inputs.labels import Codes, encode, plain, plain_list
from skcbs._inputs.messages import listing
from skcbs._numerics.linalg import divide
from skcbs._numerics.weights import unweigh
from skcbs.inspection._columns import InputColumn, column_keys, in_declared_order
from skcbs.inspection._probe import MOST_LEVELS
from skcbs.inspection._study import Study

# The spread of fewer rows or clusters is too often far too small. The table "subgroups" of
# benchmarks/coverage_effects.py measures the coverage from this size upwards.
LEAST_SIZE = 10


class _Named(NamedTuple):
    """A column of `by`."""

    name: str
    values: Any


@dataclass(frozen=True)
class Subgroups:
    """G subgroups of the averaged rows. An effect has a term for each, and they run fastest among its terms.

    Attributes
    ----------
    names : list of str
        Such as "sex = F".
    codes : ndarray of shape (n_rows,) or None
        Each row's subgroup. None if there is only the whole population.
    """

    names: list[str]
    codes: np.ndarray | None

    @classmethod
    def of(cls, by: Any, X: Any, study: Study) -> Self:
        """From a public function's `by` and `X`."""
        if by is None:
            return cls(["the population"], None)
        (names, codes), *others = (_encode_levels(column) for column in _read_columns(by, X, study))
        for other in others:
            n_levels = len(other.levels)
            pairs, codes = factorize_integers(codes.astype(np.intp) * n_levels + other.codes)
            _check_count(len(pairs), "by", "combinations")
            names = [f"{names[pair // n_levels]}, {other.levels[pair % n_levels]}" for pair in pairs]
        return cls(names, codes.astype(np.intp))

    def __len__(self) -> int:
        return len(self.names)

    def terms(self, terms: Sequence[Any]) -> Sequence[Any]:
        """Each term once per subgroup."""
        if self.codes is None:
            return terms
        return [f"{term} | {name}" for term in terms for name in self.names]

    def members(self, position: int) -> slice | np.ndarray:
        """The rows of one subgroup."""
        return slice(None) if self.codes is None else np.flatnonzero(self.codes == position)

    def normalise(self, weights: np.ndarray) -> np.ndarray:
        """The population's weights, scaled to a sum of 1 within each subgroup."""
        if self.codes is None:
            return weights
        totals = np.bincount(self.codes, weights)
        if not totals.all():
            empty = [name for name, total in zip(self.names, totals, strict=True) if not total]
            raise ValueError(
                f"No background row has {listing(empty)}, so none stands for that part of the population. In by, "
                "merge it with another level."
            )
        return weights / totals[self.codes]

    def sums(self, values: np.ndarray, weights: np.ndarray, rows: slice) -> np.ndarray:
        """Σ w_i q_i in each subgroup, (Q, G), for the values, (Q, m), and the weights of one block of rows."""
        if self.codes is None:
            return np.dot(values, weights)[:, None]
        return np.array([np.bincount(self.codes[rows], one * weights, len(self)) for one in values])

    def too_small(self, study: Study) -> np.ndarray:
        """Which subgroups have too few rows or clusters to show how much their average varies.

        One that has half of what the whole sample has is not singled out.
        """
        if self.codes is None:
            return np.zeros(1, dtype=bool)
        (whole,) = _effective_sizes(study, np.zeros_like(self.codes))
        return _effective_sizes(study, self.codes) < min(LEAST_SIZE, whole / 2)


def _effective_sizes(study: Study, codes: np.ndarray) -> np.ndarray:
    """Each subgroup's (Σ w)² / Σ w² (Kish 1965), over units or over clusters, whichever gives the least."""
    weights, clusters = study.weights(), study.averaged.clusters
    # A row of f units and weight w adds f (w / f)².
    squares = np.bincount(codes, weights * unweigh(weights, study.averaged.strata.rows.frequency))
    for way in [] if clusters is None else clusters.ways:
        parts, part = factorize_integers(codes * len(way.levels) + way.codes)  # a cluster's rows in one subgroup
        squares = np.maximum(squares, np.bincount(parts // len(way.levels), np.bincount(part, weights) ** 2))
    return divide(np.bincount(codes, weights) ** 2, squares).round(6)  # or ten equal weights could count as 9.99


def _read_columns(by: Any, X: Any, study: Study) -> list[_Named]:
    """The columns that `by` names or holds, for the averaged rows."""
    if isinstance(by, list) and len(by) < MOST_LEVELS and any(map(is_into_series, by)):  # as in pandas' groupby
        return [column for each in by for column in _read_columns(each, X, study)]
    if _are_names(by, X, study):
        columns = [InputColumn.of(study.X, key) for key in (by if isinstance(by, list | tuple) else [by])]
        return [_Named(column.name, column.values) for column in columns]
    if is_lazy(X):
        raise ValueError("X is a lazy frame, whose rows have no order, so by must be the name of one of its columns.")
    check_aligned(X=X, by=by)
    kept = study.averaged.indices
    named = []
    for values in read_values(by, "by", n_rows(X)):
        name = "group" if name_of(values) is None else str(name_of(values))
        named.append(_Named(name, values if kept is None else take_rows(values, kept)))
    return named


def _are_names(by: Any, X: Any, study: Study) -> bool:
    """Whether `by` names columns. A list holds values if it has one per row, or more than X has columns."""
    if not isinstance(by, list | tuple):
        return isinstance(by, Hashable) and not is_into_series(by)
    has_one_per_row = not is_lazy(X) and len(by) == n_rows(X)
    return 0 < len(by) <= len(column_keys(study.X)) and not has_one_per_row


def _encode_levels(column: _Named) -> Codes:
    """Code a column, with its levels as text: in the order of its declared categories, or sorted."""
    what = f"The by column {column.name!r}"
    levels, codes = encode(column.values, what)
    _check_count(len(levels), what, "values")
    order = np.array(in_declared_order(plain_list(levels), column.values))
    row_of_level = np.empty(len(levels), dtype=np.intp)
    row_of_level[codes] = np.arange(len(codes))
    # The column's own values are shown, since `levels` has times in UTC.
    texts = _as_text(take_rows(column.values, row_of_level[order]))
    return Codes([f"{column.name} = {text}" for text in texts], np.argsort(order).take(codes))


def _as_text(values: Any) -> list[str]:
    """Times are shown as dates if all are at midnight."""
    if is_into_series(values):
        series = as_series(values)
        values = series.to_numpy() if series.dtype.is_float() else series.to_list()  # a list would widen float32
    levels = [plain(level) if isinstance(level, np.datetime64 | np.timedelta64) else level for level in values]
    if all(isinstance(level, datetime.datetime) and level.time() == datetime.time() for level in levels):
        levels = [level.date() for level in levels]
    return [str(level) for level in levels]


def _check_count(count: int, what: str, things: str) -> None:
    if count > MOST_LEVELS:
        raise ValueError(
            f"{what} has {count:,} {things}, and at most {MOST_LEVELS} subgroups are reported. Merge levels, or cut a "
            "continuous column into bands, as in by=pandas.qcut(values, 4)."
        )
