"""Rows' scores times a matrix, which turns them into influences."""

from typing import Any

import numpy as np

from skcbs._likelihoods.scores import Scores
from skcbs._models.index import Index, LinearIndex
from skcbs._models.rebased import available_values
from skcbs._numerics import matrix as blas
from skcbs._numerics.blocks import sum_blocks


def project(scores: Scores, matrix: np.ndarray) -> np.ndarray:
    """``scores.rows() @ matrix``, without holding the scores."""
    index = scores.source
    result = np.empty((index.n_rows, matrix.shape[1]))

    def fill(rows: slice) -> tuple:
        data, residual, out = index.block(rows), scores.residual[:, rows], result[rows]
        if isinstance(index, LinearIndex) and index.height == 1:
            # A score is r_i (1, x_i). Multiplying by the residual r_i last keeps sparse rows sparse.
            product = data @ matrix[int(index.intercept) :]
            if index.intercept:
                product += matrix[0]
            np.multiply(product, residual.T, out=out)
        else:
            np.dot(index.rmatvec_rows(data, residual), matrix, out=out)
        return ()

    sum_blocks(fill, index.n_rows, index.width + sum(matrix.shape))
    return result


def index_moves(index: Index, data: Any, matrix: np.ndarray) -> np.ndarray:
    """How each column of the matrix, (P, D), moves the index of a block of rows: Z_i @ matrix, of shape (K, D, m)."""
    if not isinstance(index, LinearIndex):
        return np.stack([available_values(index, data, column) for column in matrix.T], axis=1)
    first, moves = int(index.intercept), np.zeros((index.height, matrix.shape[1], data.shape[0]))
    for k, of_class in zip(index.active, np.split(matrix, len(index.active)), strict=True):
        np.add(blas.project(data, of_class[first:].T), of_class[0, :, None] if first else 0.0, out=moves[k])
    return moves
