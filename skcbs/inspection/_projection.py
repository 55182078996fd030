"""Rows' scores times a matrix, which turns them into influences."""

import numpy as np

from skcbs._likelihoods.scores import Scores
from skcbs._models.index import LinearIndex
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
