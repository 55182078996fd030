"""Differences and ratios of averages, with the derivatives that the delta method needs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

_ROUNDING = 1e-13  # relative, between two sums of the same numbers


class Effect(NamedTuple):
    """T functions f of Q averages m and P parameters θ.

    Attributes
    ----------
    estimate : ndarray of shape (T,)
    jacobian : ndarray of shape (T, P)
        ∂f/∂θ, with the rows held fixed.
    mix : sparse array of shape (T, Q)
        ∂f/∂m.
    rows : ndarray of shape (Q, n_rows)
        What is averaged.
    """

    estimate: np.ndarray
    jacobian: np.ndarray
    mix: sparse.csr_array
    rows: np.ndarray

    @classmethod
    def stack(cls, effects: Sequence["Effect"]) -> "Effect":
        """The terms of several effects, one after another."""
        if len(effects) == 1:
            return effects[0]
        estimate, jacobian, mix, rows = zip(*effects, strict=True)
        mixes = sparse.block_diag(mix, format="csr")
        return cls(np.concatenate(estimate), np.concatenate(jacobian), mixes, np.concatenate(rows))

    def take(self, positions: np.ndarray) -> "Effect":
        """The terms at these positions."""
        return Effect(self.estimate[positions], self.jacobian[positions], self.mix[positions], self.rows)

    def averages_used(self) -> tuple[np.ndarray, np.ndarray]:
        """`mix`, as a dense array, and `rows`, both for only the averages that these terms depend on."""
        used = np.unique(self.mix.indices)
        return self.mix[:, used].toarray(), self.rows if len(used) == len(self.rows) else self.rows[used]

    def minus(self, other: "Effect") -> "Effect":
        """The difference of two plain averages, which is the average of the rows' differences."""
        return Effect(self.estimate - other.estimate, self.jacobian - other.jacobian, self.mix, self.rows - other.rows)

    def over(self, other: "Effect") -> "Effect":
        """The ratio r = a / b, with dr = (da − r db) / b. The terms of `other` are repeated if they are fewer."""
        n_terms = len(self.estimate)
        other = other.take(np.arange(n_terms) % len(other.estimate))
        reciprocal = np.divide(1, other.estimate, out=np.full(n_terms, np.nan), where=other.estimate != 0)
        reciprocal = reciprocal[:, None]
        ratio = self.estimate[:, None] * reciprocal
        jacobian = reciprocal * (self.jacobian - ratio * other.jacobian)
        # A scenario may change nothing in a subgroup. What is left of the ratio's derivatives is then only rounding.
        gaps = np.linalg.norm(self.jacobian - other.jacobian, axis=1)
        is_one = (np.abs(ratio[:, 0] - 1) <= _ROUNDING) & (gaps <= _ROUNDING * np.linalg.norm(other.jacobian, axis=1))
        ratio[is_one], jacobian[is_one], reciprocal[is_one] = 1.0, 0.0, 0.0
        mix = sparse.hstack([self.mix * reciprocal, other.mix * (-ratio * reciprocal)], format="csr")
        return Effect(ratio[:, 0], jacobian, mix, np.concatenate([self.rows, other.rows]))
