"""Effects of columns that are themselves the features. A column then moves the index along a fixed direction."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.matrix import to_dense
from skcbs.inspection._columns import as_table
from skcbs.inspection._effect import Averager, Effect, response

_PROBE_ROWS = 64


class Directions:
    """Effects of the features at given positions, each with a term for every class of the averager.

    Attributes
    ----------
    jacobian : ndarray of shape (n_features, K, P)
        The derivative of the index in each feature is this times the parameters.
    """

    def __init__(self, averager: Averager) -> None:
        self.averager = averager
        predictor = averager.predictor
        self.index, self.features = predictor.estimator._index(as_table(averager.study.X))
        self.link, self.classes = predictor.model.link, averager.classes
        stub = self.features.matrix.take(np.arange(1))
        self.jacobian = np.array([predictor.model.coefficients(stub, unit)[1] for unit in self.index.basis.T]).T
        self.direction = self.jacobian @ predictor.solution.params

    def used(self) -> np.ndarray:
        """Which features have a coefficient; those that say what is available have none."""
        return np.count_nonzero(self.jacobian, axis=(1, 2)) > 0

    def indicators(self) -> np.ndarray:
        """Which features hold only 0 and 1."""
        matrix = self.features.matrix

        def others(rows: slice) -> tuple:
            block = matrix.block(rows)
            if sparse.issparse(block):
                return (np.bincount(block.indices, _neither(block.data), matrix.n_columns),)
            return (_neither(block).any(axis=0).astype(float),)

        if others(slice(0, min(matrix.n_rows, _PROBE_ROWS)))[0].all():
            return np.zeros(matrix.n_columns, dtype=bool)
        return sum_blocks(others, matrix.n_rows, matrix.width)[0] == 0

    def slopes(self, positions: np.ndarray) -> Effect:
        """Average derivatives. They are all mixes of the average gradient in the index."""
        n_classes, height = len(self.classes), self.index.height

        def quantity(values: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
            _, gradient, hessian = response(self.link, values, self.classes, with_hessian=True)
            return gradient.reshape(n_classes * height, -1), hessian.reshape(n_classes * height, height, -1)

        mean = self.averager.average(self.index, quantity, n_classes * height)
        mix = np.einsum("jk,cd->jcdk", self.direction[positions], np.eye(n_classes)).reshape(-1, n_classes * height)
        direct = np.einsum("ck,jkp->jcp", mean.estimate.reshape(n_classes, height), self.jacobian[positions])
        return Effect(mix @ mean.estimate, mix @ mean.jacobian + direct.reshape(len(mix), -1), mix, mean.rows)

    def flips(self, positions: np.ndarray) -> Effect:
        """Average changes from 0 to 1. Each row is at one of the two already."""

        def term(values: np.ndarray, rows: slice) -> tuple[np.ndarray, ...]:
            proba, gradient, _ = response(self.link, values, self.classes)
            change = np.empty((len(positions), *proba.shape))
            in_index, in_direction = np.empty((2, len(positions), *gradient.shape))
            for j, ones in enumerate(self._block(rows, positions) == 1):
                sign = 1.0 - 2.0 * ones
                flipped = values + self.direction[positions[j], :, None] * sign
                moved, in_direction[j], _ = response(self.link, flipped, self.classes)
                np.multiply(moved - proba, sign, out=change[j])
                np.multiply(in_direction[j] - gradient, sign, out=in_index[j])
            return change, in_index, in_direction

        return self._by_feature(positions, term)

    def log_slopes(self, positions: np.ndarray) -> Effect:
        """Average derivatives in the logarithm of each feature."""

        def term(values: np.ndarray, rows: slice) -> tuple[np.ndarray, ...]:
            _, gradient, hessian = response(self.link, values, self.classes, with_hessian=True)
            block = self._block(rows, positions)
            block = np.where(np.isfinite(block), block, 0.0)  # the attributes of what is not available may be missing
            move = self.direction[positions][:, :, None] * block[:, None]
            quantity = np.einsum("jkm,ckm->jcm", move, gradient)
            return quantity, np.einsum("jkm,cklm->jclm", move, hessian), block[:, None, None] * gradient

        return self._by_feature(positions, term)

    def _block(self, rows: slice, positions: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(to_dense(self.features.matrix.block(rows)[:, positions]).T)

    def _by_feature(self, positions: np.ndarray, term: Callable[[np.ndarray, slice], tuple[np.ndarray, ...]]) -> Effect:
        """`term` gives a quantity, (J, C, m), and its gradients in the index and in the direction, (J, C, K, m)."""
        size, by_block = len(positions) * len(self.classes), {}

        def quantity(values: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
            own, in_index, in_direction = term(values, rows)
            by_block[rows.start] = np.dot(in_direction.reshape(-1, own.shape[-1]), self.averager.weights[rows])
            return own.reshape(size, -1), in_index.reshape(size, self.index.height, -1)

        effect = self.averager.average(self.index, quantity, size)
        mean = np.sum([by_block[start] for start in sorted(by_block)], axis=0)
        direct = mean.reshape(len(positions), len(self.classes), -1) @ self.jacobian[positions]
        return effect._replace(jacobian=effect.jacobian + direct.reshape(size, -1))


def is_indicator(numbers: np.ndarray) -> bool:
    return not _neither(numbers).any()


def _neither(numbers: np.ndarray) -> np.ndarray:
    """Which are neither 0 nor 1, nor missing."""
    return (numbers != 0) & (numbers != 1) & (numbers == numbers)
