"""The effects of `_analytic` under the softmax, in time and memory that follow the number of terms.

Feature j moves the index along d_j, and the probability of class c at the rate

    e_jc = p_c (d_jc − Σ_k p_k d_jk)

(Greene 2018, ch. 18). With s_c the gradient of log p_c in the index, the gradient of e_jc is e_jc s_c − p_c e_j in the
index, and p_c s_c in the direction. Sums of those are matrix products, so no row's Hessian is ever formed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skcbs._likelihoods.class_scores import weighted_sums
from skcbs._numerics.groups import group_products
from skcbs.inspection._analytic import Directions
from skcbs.inspection._delta import Effect
from skcbs.inspection._effect import AveragedBlock


class _FeatureEffect(NamedTuple):
    """Each row's effect, (C, m); and the averages' gradients through the index, (G, C, P), and in d_j, (G, C, K)."""

    value: np.ndarray
    through_index: np.ndarray
    in_direction: np.ndarray


class SoftmaxDirections(Directions):
    """`Directions` of a multinomial logit or a discrete choice model."""

    def slopes(self, positions: np.ndarray) -> Effect:
        if len(positions) > self.index.height:  # then the K parts of the mean gradient are the fewer averages
            return super().slopes(positions)
        return self._slopes_times(positions, lambda column: 1.0)

    def log_slopes(self, positions: np.ndarray) -> Effect:
        # The attributes of what is not available may be missing.
        return self._slopes_times(positions, lambda column: np.where(np.isfinite(column), column, 0.0))

    def flips(self, positions: np.ndarray) -> Effect:
        def flip(block: AveragedBlock, proba: np.ndarray, direction: np.ndarray, column: np.ndarray) -> _FeatureEffect:
            sign = 1.0 - 2.0 * (column == 1)  # a row at 0 moves up, and one at 1 down
            moved = self.link.proba(block.values + direction[:, None] * sign)
            after, before = moved[self.classes] * sign, proba[self.classes] * sign
            through_index = block.score_sums(moved, self.classes, after) - block.score_sums(proba, self.classes, before)
            return _FeatureEffect(after - before, through_index, self._in_direction(block, moved, 1.0))

        return self._each_feature(positions, flip)

    def _mean_gradient(self) -> Effect:
        def quantity(block: AveragedBlock) -> tuple[np.ndarray, np.ndarray]:
            proba = self.link.proba(block.values)
            rates, jacobians = zip(*(self._rates(block, proba, unit, 1.0) for unit in np.eye(len(proba))), strict=True)
            return np.concatenate(rates), np.concatenate(jacobians, axis=1).swapaxes(0, 1)

        return self.averager.average(self.index, quantity, self.index.height * len(self.classes))

    def _slopes_times(self, positions: np.ndarray, factor_of: Callable[[np.ndarray], Any]) -> Effect:
        """The averages of e_j, each row's times a function of its own feature j."""

        def slope(block: AveragedBlock, proba: np.ndarray, direction: np.ndarray, column: np.ndarray) -> _FeatureEffect:
            factor = factor_of(column)
            rates, through_index = self._rates(block, proba, direction, factor)
            return _FeatureEffect(rates, through_index, self._in_direction(block, proba, factor))

        return self._each_feature(positions, slope)

    def _rates(
        self, block: AveragedBlock, proba: np.ndarray, direction: np.ndarray, factor: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's e times its `factor`, (C, m), and the averages' gradients through the index, (G, C, P)."""
        # Only differences matter. From the commonest class they keep their digits, however near 1 its probability is.
        direction = direction - direction[self.averager.predictor.fit.shares.argmax()]
        rates = proba * (direction[:, None] - direction @ proba) * factor
        own = rates[self.classes]
        weighted = proba[self.classes] * block.weights
        through_index = block.score_sums(proba, self.classes, own)
        through_index -= weighted_sums(block.index, block.data, weighted, rates, block.subgroup, block.n_subgroups)
        return own, through_index

    def _in_direction(self, block: AveragedBlock, proba: np.ndarray, factor: Any) -> np.ndarray:
        """Σ w p_c s_c, each row times its `factor`. The entries of s_c = e_c − p sum to zero, which gives entry c."""
        weighted = proba[self.classes] * (block.weights * factor)
        sums = -group_products(weighted, proba, block.subgroup, block.n_subgroups)
        own = (slice(None), np.arange(len(self.classes)), self.classes)
        sums[own] = 0.0
        sums[own] = -sums.sum(axis=2)
        return sums

    def _each_feature(self, positions: np.ndarray, effect_of: Callable[..., _FeatureEffect]) -> Effect:
        def quantity(block: AveragedBlock) -> tuple[np.ndarray, np.ndarray]:
            proba = self.link.proba(block.values)
            values, jacobians = [], []
            for position, column in zip(positions, self._block(block.rows, positions), strict=True):
                value, through_index, in_direction = effect_of(block, proba, self.direction[position], column)
                values.append(value)
                jacobians.append(through_index + in_direction @ self.jacobian[position])
            return np.concatenate(values), np.concatenate(jacobians, axis=1).swapaxes(0, 1)

        return self.averager.average(self.index, quantity, len(positions) * len(self.classes))
