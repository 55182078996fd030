"""A symmetric K x K matrix for each of m rows, held in O(K m) numbers.

With several classes, a row's information, the square of its score and its contrasts are each a diagonal plus outer
products. Held so, their cost grows with the number of classes, and not with its square.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

_FEW = 6  # classes, up to which a product with the whole matrices is the faster


@dataclass(frozen=True)
class RowMatrices:
    """Stands for an array W of shape (K, K, m). Off the diagonal, W_jk = c (l_j r_k + r_j l_k) / 2.

    The diagonal is given whole, since as a difference it would lose the digits of p (1 − p) where p is near 1.

    Attributes
    ----------
    diagonal, left, right : ndarray of shape (K, m)
        W_jj, l and r. Products take half the time if `left` is `right`.
    factor : ndarray of shape (m,)
        c.
    """

    diagonal: np.ndarray
    left: np.ndarray
    right: np.ndarray
    factor: np.ndarray

    def __mul__(self, weights: np.ndarray) -> Self:
        """Each row's matrix times its weight."""
        return replace(self, diagonal=self.diagonal * weights, factor=self.factor * weights)

    def __getitem__(self, entry: tuple[int, int]) -> np.ndarray:
        """W_jk, (m,)."""
        j, k = entry
        if j == k:
            return self.diagonal[j]
        if self.left is self.right:
            return self.left[j] * self.left[k] * self.factor
        return (self.left[j] * self.right[k] + self.right[j] * self.left[k]) * self.factor / 2

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        whole = self.left[:, None] * (self.right * self.factor)
        if self.left is not self.right:
            whole = (whole + whole.swapaxes(0, 1)) / 2
        np.einsum("jjm->jm", whole)[:] = self.diagonal
        return whole


Weights = np.ndarray | RowMatrices
"""An array of shape (K, K, m), or what stands for one. With one number per row it is always an array."""


def outer_products(vectors: np.ndarray, factor: np.ndarray | None = None) -> Weights:
    """Each row's c v v', for vectors of shape (K, m) and a factor of shape (m,)."""
    squares = np.square(vectors)
    if factor is not None:
        squares *= factor
    if len(vectors) == 1:
        return squares[None]
    return RowMatrices(squares, vectors, vectors, np.ones(vectors.shape[1]) if factor is None else factor)


def times(weights: Weights, vectors: np.ndarray) -> np.ndarray:
    """Each row's W v, for vectors of shape (K, m), or (K, any, m) for several in each row."""
    if len(vectors) == 1:
        return weights[0, 0] * vectors
    if isinstance(weights, np.ndarray) or len(vectors) <= _FEW:
        return np.einsum("jkm,k...m->j...m", np.asarray(weights), vectors)
    diagonal, left, right = weights.diagonal, weights.left, weights.right
    if vectors.ndim == 3:
        diagonal, left, right = diagonal[:, None], left[:, None], right[:, None]
    product = sums_of_others(right * vectors)
    product *= left * weights.factor
    if weights.left is not weights.right:
        product = (product + right * weights.factor * sums_of_others(left * vectors)) / 2
    product += diagonal * vectors
    return product


def sums_of_others(terms: np.ndarray) -> np.ndarray:
    """For each of a row's K terms, the sum of the other K − 1, in a new array of the same shape, (K, ..., m).

    It adds the terms before to the terms after. The total less a term would be mere rounding beside a large term.
    """
    sums = np.empty_like(terms)
    sums[0] = 0.0
    for k in range(1, len(terms)):  # np.cumsum is several times slower along this axis
        np.add(sums[k - 1], terms[k - 1], out=sums[k])
    after = terms[-1].copy()
    for k in range(len(terms) - 2, -1, -1):
        sums[k] += after
        after += terms[k]
    return sums
