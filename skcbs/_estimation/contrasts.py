"""The contrasts between each row's own class and its rivals. They are all that a likelihood sees of the columns."""

from typing import Any

import numpy as np

from skcbs._models.index import Index
from skcbs._models.link import own_values
from skcbs._models.rebased import available_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.row_matrices import RowMatrices
from skcbs._numerics.weights import weigh

_FAR_ROW = 10  # times the median row's size, which normal or indicator columns hardly reach


def margins(index: Index, data: Any, outcome: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """How far a move in this direction favours each row's own class over each rival, (K, m).

    It is infinite for a rival that is not available.
    """
    moves = index.matvec(data, direction)
    if len(moves) == 1:
        return moves * (2.0 * outcome - 1)
    return own_values(moves, outcome) - moves


def contrast_gram(
    index: Index, outcome: np.ndarray, weight: np.ndarray | None, rivals: np.ndarray | None = None
) -> np.ndarray:
    """The Gram matrix of the contrasts with the `rivals`, (K, n_rows): by default, all that are available.

    It is Σ_i Z_i' W_i Z_i, where W_i = w_i Σ_j (e_y − e_j)(e_y − e_j)' over the rivals j of row i's class y.
    """

    def part(rows: slice) -> tuple:
        data = index.block(rows)
        if rivals is not None:
            kept = rivals[:, rows].astype(float)
        elif index.height == 1:
            kept = np.ones((1, rows.stop - rows.start))
        else:
            kept = np.isfinite(index.matvec(data, np.zeros(index.n_params))).astype(float)
        kept = weigh(kept, weight, rows)
        if index.height == 1:
            return (index.gram(data, kept[None]),)
        own = outcome[rows] == np.arange(index.height)[:, None]
        kept *= ~own
        diagonal = kept + own * kept.sum(axis=0)
        return (index.gram(data, RowMatrices(diagonal, own.astype(float), kept, np.full(kept.shape[1], -2.0))),)

    return sum_blocks(part, index.n_rows, index.width, index.n_params**2)[0]


def tempering(index: Index, typical: np.ndarray) -> np.ndarray:
    """A factor for each row that brings outliers down to the size of the rest. It changes no linear relation.

    `typical`, (P,), is the usual size of what each parameter multiplies.
    """
    size = np.empty(index.n_rows)

    def fill(rows: slice) -> tuple:
        size[rows] = available_values(index, abs(index.block(rows)), 1 / typical).max(axis=0)
        return ()

    sum_blocks(fill, index.n_rows, index.width)
    most = _FAR_ROW * max(float(np.median(size)), 1.0)
    return most / np.maximum(size, most)
