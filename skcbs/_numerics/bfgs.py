"""An inverse Hessian that is learnt from gradients."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Inverted(Protocol):
    """The inverse of a negated Hessian. A product with it is far cheaper than its `matrix`."""

    def __matmul__(self, gradient: np.ndarray) -> np.ndarray: ...

    @property
    def matrix(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Bfgs:
    """A `first` inverse plus U'V, where `left` is U and `right` is V. Each update adds two rows to both."""

    first: np.ndarray | Inverted
    left: np.ndarray
    right: np.ndarray

    @classmethod
    def starting_at(cls, first: np.ndarray | Inverted, n_params: int) -> "Bfgs":
        no_rows = np.empty((0, n_params))
        return cls(first, no_rows, no_rows)

    def __matmul__(self, gradient: np.ndarray) -> np.ndarray:
        return self.first @ gradient + np.dot(np.dot(self.right, gradient), self.left)

    @property
    def matrix(self) -> np.ndarray:
        first = self.first if isinstance(self.first, np.ndarray) else self.first.matrix
        return first + np.dot(self.left.T, self.right)

    def updated(self, step: np.ndarray, fall: np.ndarray) -> "Bfgs":
        """After a step s, along which the gradient fell by y (Nocedal and Wright 2006, 6.17).

        The inverse H changes by (1 + y'Hy / s'y) ss' / s'y − (Hys' + sy'H) / s'y, which is sa' + as' for a `partner` a.
        """
        curvature = np.dot(step, fall)
        if curvature <= 0:
            return self
        mapped = (self @ fall) / curvature
        partner = step * ((1 + np.dot(fall, mapped)) / (2 * curvature)) - mapped
        pair = np.array([step, partner])
        return Bfgs(self.first, np.concatenate([self.left, pair]), np.concatenate([self.right, pair[::-1]]))
