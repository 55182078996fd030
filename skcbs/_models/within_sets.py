"""Columns as differences between rows, which is all that a comparison within a set sees of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skcbs._models.index import Index, LinearIndex
from skcbs._models.rebased import RebasedIndex
from skcbs._numerics.matrix import Block, Matrix, spread_positions, to_dense

_ROUNDING = 1e-14  # of a column's size: 45 units in the last place
_PROBED_ROWS = 64


@dataclass(frozen=True, kw_only=True)
class Differences(Matrix):
    """Rows of `raw`, each less a reference that its set shares. A column's unit and its rounding are those of `raw`."""

    raw: Matrix
    source: np.ndarray

    def column(self, position: int) -> np.ndarray:
        return self.raw.column(position)[self.source]

    def sampled_columns(self) -> Iterator[np.ndarray]:
        return self.raw.sampled_columns()

    def take(self, rows: np.ndarray) -> Self:
        return replace(super().take(rows), source=self.source[rows])


@dataclass(frozen=True, kw_only=True)
class Pairs(Matrix):
    """Each row of `rows` less its partner, made block by block."""

    rows: Matrix
    partner: np.ndarray

    def block(self, rows: slice) -> Block:
        return self.rows.block(rows) - rows_of(self.rows, self.partner[rows])

    def sampled_columns(self) -> Iterator[np.ndarray]:
        return self.rows.sampled_columns()


def paired(index: Index, partner: np.ndarray) -> Index:
    """The index of each row less that of its partner."""
    matrix = linear_part(index).matrix
    return with_fields(index, matrix=Pairs(matrix.data, matrix.n_rows, rows=matrix, partner=partner))


def linear_part(index: Index) -> LinearIndex:
    """The index in the columns as they came, if it was rebased."""
    linear = index.old if isinstance(index, RebasedIndex) else index
    assert isinstance(linear, LinearIndex)
    return linear


def with_fields(index: Index, **fields: Any) -> Index:
    """The index with other fields in its `linear_part`."""
    linear = replace(linear_part(index), **fields)
    return replace(index, old=linear) if isinstance(index, RebasedIndex) else linear


def clear_rounding(differences: Block, raw: Matrix, source: np.ndarray) -> None:
    """Zero the columns that differ within sets only by rounding, as a spline of a matched age can."""
    probed = spread_positions(len(source), min(len(source), _PROBED_ROWS))
    most_rounding = _ROUNDING * np.abs(to_dense(rows_of(raw, source[probed]))).max(axis=0)
    if sparse.issparse(differences):
        is_real = np.abs(differences.data) >= most_rounding[differences.indices]
        differences.data *= np.isin(differences.indices, differences.indices[is_real])
        return
    for position in np.flatnonzero(np.abs(differences[probed]).max(axis=0) < most_rounding):
        if np.abs(differences[:, position]).max() < most_rounding[position]:
            differences[:, position] = 0.0


def central_rows(matrix: Matrix, triples: np.ndarray) -> np.ndarray:
    """Of each three rows, whose positions are (3, any), the one that is nearest the other two. It is no outlier."""
    if (triples == triples[0]).all():
        return triples[0]
    first, second, third = (rows_of(matrix, positions) for positions in triples)
    # The nearest row stands opposite the longest side of their triangle.
    opposite_sides = [abs(one - other).sum(axis=1) for one, other in [(second, third), (first, third), (first, second)]]
    return np.take_along_axis(triples, np.argmax(opposite_sides, axis=0)[None], axis=0)[0]


def rows_of(matrix: Matrix, positions: np.ndarray) -> Block:
    """These rows, in a new block."""
    return matrix.take(positions).block(slice(0, len(positions)))


def largest_in_set(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each row, the largest value in its set."""
    largest = np.full(int(codes.max()) + 1, -np.inf)
    np.maximum.at(largest, codes, values)
    return largest[codes]


def log_chances(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log of each row's chance of being its set's one case, which is a softmax within the set; and of not being."""
    lowered = values - largest_in_set(values, codes)
    odds, is_top = np.exp(lowered), lowered == 0
    # The odds of the other rows are summed without a top row's 1, beside which tiny ones would be lost.
    rest = (np.bincount(codes, odds * ~is_top) + (np.bincount(codes, is_top) - 1))[codes]
    with np.errstate(divide="ignore"):
        return lowered - np.log1p(rest), np.log(rest + (1 - odds)) - np.log1p(rest)
