"""A quadratic penalty, θ'Ωθ / 2, whose P x P matrix Ω is never built."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Penalty:
    """Ω = diag(d) + R' diag(s) R, where R has few rows, and mostly none.

    Attributes
    ----------
    diagonal : ndarray of shape (P,)
        d.
    root : ndarray of shape (r, P)
        R.
    signs : ndarray of shape (r,)
        s, which is 1 or −1.
    """

    diagonal: np.ndarray
    root: np.ndarray
    signs: np.ndarray

    @classmethod
    def from_diagonal(cls, diagonal: np.ndarray) -> Self:
        return cls(diagonal, np.zeros((0, len(diagonal))), np.zeros(0))

    def __matmul__(self, params: np.ndarray) -> np.ndarray:
        """Ω times parameters of shape (P,) or (P, any)."""
        product = (self.diagonal * params.T).T
        if len(self.root):
            product += (self.root.T * self.signs) @ (self.root @ params)
        return product

    def whole_diagonal(self) -> np.ndarray:
        """The diagonal of Ω."""
        return self.diagonal + self.signs @ np.square(self.root)

    def add_to(self, matrix: np.ndarray, factor: float = 1.0) -> np.ndarray:
        """The matrix plus `factor` times Ω, in a new array."""
        total = matrix.copy()
        np.fill_diagonal(total, matrix.diagonal() + factor * self.diagonal)
        if len(self.root):
            total += (self.root.T * (factor * self.signs)) @ self.root
        return total

    def padded(self, n_more: int) -> "Penalty":
        """The same penalty on a longer vector, whose last `n_more` parameters it leaves alone."""
        return Penalty(np.pad(self.diagonal, (0, n_more)), np.pad(self.root, [(0, 0), (0, n_more)]), self.signs)

    def less(self, root: np.ndarray) -> "Penalty":
        """Ω − S'S, for S of shape (any, P)."""
        return Penalty(self.diagonal, np.vstack([self.root, root]), np.append(self.signs, -np.ones(len(root))))


def add_penalties(first: Penalty | None, second: Penalty | None) -> Penalty | None:
    """Their sum. None stands for no penalty."""
    if first is None or second is None:
        return first or second
    root, signs = np.vstack([first.root, second.root]), np.append(first.signs, second.signs)
    return Penalty(first.diagonal + second.diagonal, root, signs)
