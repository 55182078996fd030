"""Effects of columns that are themselves the features. A column then moves the index along a fixed direction.

With v a row's index, p(v) a class's probability and d_j = ∂v/∂x_j the direction of feature j, the effects average

- a slope, ∇p(v)' d_j;
- a change from 0 to 1, p(v at x_j = 1) − p(v at x_j = 0);
- a slope in log x_j, x_j ∇p(v)' d_j

(Greene 2018, ch. 17). The parameters enter through both v and d_j, so each jacobian has two parts.

In the einsums, j runs over features, c over classes, k and l over the index, g over subgroups, m over rows and p over
parameters.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.matrix import to_dense
from skcbs.inspection._columns import as_indexable
from skcbs.inspection._delta import Effect
from skcbs.inspection._effect import AveragedBlock, Averager
from skcbs.inspection._response import response

_FIRST_ROWS = 64  # enough to show that a continuous column is no indicator, which saves a pass over the rest


class _RowEffects(NamedTuple):
    """Each row's effect, (J, C, m), and its gradients in the index and in the direction, (J, C, K, m)."""

    value: np.ndarray
    in_index: np.ndarray
    in_direction: np.ndarray


class Directions:
    """Effects of the features at given positions, each with a term for every class of the averager.

    Its effects are for an index of one number. `SoftmaxDirections` has those of an index with a number per class.

    Attributes
    ----------
    jacobian : ndarray of shape (n_features, K, P)
        The derivative of the index in each feature is this times the parameters.
    direction : ndarray of shape (n_features, K)
        That product.
    """

    def __init__(self, averager: Averager) -> None:
        self.averager = averager
        predictor = averager.predictor
        self.index, self.features = predictor.estimator._index(as_indexable(averager.study.X))
        self.link, self.classes = predictor.model.link, averager.classes
        # The slopes are linear in the parameters, so the jacobian holds the slopes that each parameter gives alone.
        one_row = self.features.matrix.take(np.arange(1))  # only the columns matter
        basis = self.index.basis @ np.eye(self.index.n_params)
        self.jacobian = np.array([predictor.model.coefficients(one_row, params)[1] for params in basis.T]).T
        self.direction = self.jacobian @ predictor.solution.params

    def used(self) -> np.ndarray:
        """Which features have a coefficient; those that say what is available have none."""
        return np.count_nonzero(self.jacobian, axis=(1, 2)) > 0

    def indicators(self) -> np.ndarray:
        """Which features hold only 0 and 1."""
        matrix = self.features.matrix

        def others(rows: slice) -> tuple:
            """A number per feature, which is positive if these rows hold another value."""
            block = matrix.block(rows)
            if sparse.issparse(block):
                return (np.bincount(block.indices, _neither(block.data), matrix.n_columns),)
            return (_neither(block).any(axis=0).astype(float),)

        (in_first_rows,) = others(slice(0, min(matrix.n_rows, _FIRST_ROWS)))
        if in_first_rows.all():
            return np.zeros(matrix.n_columns, dtype=bool)
        return sum_blocks(others, matrix.n_rows, matrix.width)[0] == 0

    def slopes(self, positions: np.ndarray) -> Effect:
        """Average derivatives, ḡ' d_j. They all come from ḡ, the average of ∇p(v)."""
        mean, direction = self._mean_gradient(), self.direction[positions]
        gradient = mean.estimate.reshape(self.index.height, -1)
        estimate = (direction @ gradient).ravel()
        through_index = direction @ mean.jacobian.reshape(self.index.height, -1)
        through_direction = gradient.T @ self.jacobian[positions]
        jacobian = through_index.reshape(len(estimate), -1) + through_direction.reshape(len(estimate), -1)
        mix = sparse.kron(direction, sparse.eye_array(gradient.shape[1]), format="csr") @ mean.mix
        return Effect(estimate, jacobian, mix, mean.rows)

    def flips(self, positions: np.ndarray) -> Effect:
        """Average changes from 0 to 1.

        Each row is at one of the two already. With s = 1 at 0 and s = −1 at 1, its change is s (p(v + s d_j) − p(v)).
        """

        def term(values: np.ndarray, rows: slice) -> _RowEffects:
            proba, gradient, _ = response(self.link, values, self.classes)
            change = np.empty((len(positions), *proba.shape))
            in_index, in_direction = np.empty((2, len(positions), *gradient.shape))
            for j, ones in enumerate(self._block(rows, positions) == 1):
                sign = 1.0 - 2.0 * ones  # a row at 0 moves up, and one at 1 down
                flipped = values + self.direction[positions[j], :, None] * sign
                moved, in_direction[j], _ = response(self.link, flipped, self.classes)
                np.multiply(moved - proba, sign, out=change[j])
                np.multiply(in_direction[j] - gradient, sign, out=in_index[j])
            return _RowEffects(change, in_index, in_direction)

        return self._by_feature(positions, term)

    def log_slopes(self, positions: np.ndarray) -> Effect:
        """Average derivatives in the logarithm of each feature."""

        def term(values: np.ndarray, rows: slice) -> _RowEffects:
            _, gradient, hessian = response(self.link, values, self.classes, with_hessian=True)
            block = self._block(rows, positions)
            block = np.where(np.isfinite(block), block, 0.0)  # the attributes of what is not available may be missing
            move = self.direction[positions][:, :, None] * block[:, None]
            return _RowEffects(
                value=np.einsum("jkm,ckm->jcm", move, gradient),
                in_index=np.einsum("jkm,cklm->jclm", move, hessian),
                in_direction=block[:, None, None] * gradient,
            )

        return self._by_feature(positions, term)

    def _mean_gradient(self) -> Effect:
        """ḡ. Its terms run by number of the index, and within it by class."""

        def quantity(block: AveragedBlock) -> tuple[np.ndarray, np.ndarray]:
            _, gradient, hessian = response(self.link, block.values, self.classes, with_hessian=True)
            return gradient[:, 0], block.jacobian(hessian[:, 0])

        return self.averager.average(self.index, quantity, len(self.classes))

    def _block(self, rows: slice, positions: np.ndarray) -> np.ndarray:
        """These rows of these features, (J, m)."""
        return np.ascontiguousarray(to_dense(self.features.matrix.block(rows)[:, positions]).T)

    def _by_feature(self, positions: np.ndarray, term: Callable[[np.ndarray, slice], _RowEffects]) -> Effect:
        """The average of the rows' effects that `term` gives."""
        size = len(positions) * len(self.classes)
        subgroups = self.averager.subgroups
        by_block = {}  # keyed by first row, so that the order of the sum does not depend on the threads

        def quantity(block: AveragedBlock) -> tuple[np.ndarray, np.ndarray]:
            own, in_index, in_direction = term(block.values, block.rows)
            by_block[block.rows.start] = subgroups.sums(in_direction.reshape(size, -1), block.weights, block.rows)
            return own.reshape(size, -1), block.jacobian(in_index.reshape(size, 1, -1))

        effect = self.averager.average(self.index, quantity, size)
        mean = np.sum([by_block[start] for start in sorted(by_block)], axis=0)
        mean = mean.reshape(len(positions), len(self.classes), 1, len(subgroups))
        through_direction = np.einsum("jckg,jkp->jcgp", mean, self.jacobian[positions])
        return effect._replace(jacobian=effect.jacobian + through_direction.reshape(effect.jacobian.shape))


def is_indicator(numbers: np.ndarray) -> bool:
    """Whether a column holds only 0 and 1, where it is not missing."""
    return not _neither(numbers).any()


def _neither(numbers: np.ndarray) -> np.ndarray:
    """Which are neither 0 nor 1, nor missing."""
    return (numbers != 0) & (numbers != 1) & (numbers == numbers)
