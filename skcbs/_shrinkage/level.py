"""The level of the risks: the part of the index that all rows share."""

import numpy as np

from skcbs._models.index import Index
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import invert
from skcbs._numerics.row_matrices import RowMatrices, Weights
from skcbs._numerics.weights import or_ones

_SPANNED = 0.999  # the share of a constant's sum of squares that columns must explain to stand in for an intercept


def level_directions(index: Index, frequency: np.ndarray | None, aliased: np.ndarray) -> np.ndarray:
    """Parameters, (P, n_levels), that each add 1 to one number of every row's index; of several, not to the first.

    They are the intercepts. A model that has none may have a constant column or a full set of indicators, which least
    squares finds. Otherwise its level cannot move, and n_levels is 0.
    """
    has_several = index.height > 1
    targets = np.eye(index.height)[has_several:]
    if index.is_constant.any():
        return np.transpose([index.constants(target) for target in targets])

    centring = np.eye(index.height) - has_several / index.height  # of several numbers, only the differences matter
    weights = or_ones(frequency, index.n_rows)

    def part(rows: slice) -> tuple:
        data = index.block(rows)
        products = [index.rmatvec(data, np.outer(centring @ target, weights[rows])) for target in targets]
        return index.gram(data, _centring_by_row(index.height, weights[rows])), np.transpose(products)

    gram, products = sum_blocks(part, index.n_rows, index.width, index.n_params**2)
    directions = invert(gram, ~aliased) @ products
    explained = (directions * products).sum(axis=0) / (centring[0, 0] * weights.sum())
    fits_anything = np.count_nonzero(~aliased) >= index.n_rows * len(targets)
    return directions if explained.min() > _SPANNED and not fits_anything else directions[:, :0]


def _centring_by_row(height: int, weights: np.ndarray) -> Weights:
    """Each row's weight times I − 11' / K; for one number, the weight alone."""
    if height == 1:
        return weights[None, None]
    ones = np.ones((height, len(weights)))
    return RowMatrices(ones * (1 - 1 / height), ones, ones, -ones[0] / height) * weights
