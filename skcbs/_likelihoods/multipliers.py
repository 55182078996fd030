"""The inner problem of Cosslett's estimator: one small convex minimisation a cell, all solved together.

    F_t(λ) = -Σ_i log(Σ_g λ_g P_ig) - Σ_g (N_g - n_g) log(1 - λ_g / N_t)

Exact shares are its limit for large N, where the second sum is Σ_g λ_g Q_g.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

_TOL = 1e-7  # of the last Newton decrement, whose step is still taken
_MAX_ITER = 200


class Multipliers(NamedTuple):
    """The minimum: λ, (T, G); F's sum; its inverse Hessians, (T, G, G); and the fitted Q(g | t), (T, G)."""

    values: np.ndarray
    objective: float
    inverse: np.ndarray
    fitted_shares: np.ndarray


@dataclass(frozen=True)
class InnerProblem:
    """The parts of F that do not depend on the parameters. `population` and `drawn` have shape (T, G)."""

    cells: np.ndarray | None
    frequency: np.ndarray | None
    population: np.ndarray
    drawn: np.ndarray

    @property
    def cell_size(self) -> np.ndarray:
        return self.population.sum(axis=1, keepdims=True)

    @property
    def rest(self) -> np.ndarray:
        """Units not drawn. Where there are none, λ is fixed at the cell's size."""
        rest = self.population - self.drawn
        return np.where(rest > 1e-9 * self.population, rest, 0.0)

    def start(self) -> np.ndarray:
        """Multipliers proportional to the rates, which are feasible for any probabilities."""
        return self.cell_size * np.divide(
            self.drawn, self.population, out=np.ones_like(self.drawn), where=self.rest > 0
        )

    def by_row(self, multipliers: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """A grid, (T, G), spread over the rows as (G, m)."""
        return multipliers.T if self.cells is None else multipliers.T.take(self.cells[rows], axis=1)

    def minimize(self, proba: np.ndarray, guess: np.ndarray) -> Multipliers:
        """Newton's method with a line search for each cell, given each group's probability, (G, n_rows)."""
        multipliers = guess
        objective, total = self._objective(proba, multipliers)
        if not np.isfinite(objective).all():
            multipliers = np.where(np.isfinite(objective)[:, None], guess, self.start())
            objective, total = self._objective(proba, multipliers)
        noise = 1e-13 * (np.abs(objective) + self.drawn.sum(axis=1))
        for _ in range(_MAX_ITER):
            gradient, inverse, fitted = self._derivatives(proba / total, multipliers)
            step = -np.einsum("tgh,th->tg", inverse, gradient)
            promise = -(step * gradient).sum(axis=1)
            done = ~(promise > np.maximum(_TOL**2, noise / 100))
            length = np.ones(len(step))
            for _ in range(60):
                new, total = self._objective(proba, multipliers + length[:, None] * step)
                failed = ~(new <= objective - 0.1 * length * promise + noise)
                if not failed.any():
                    break
                length[failed] = np.where(length[failed] > 1e-15, length[failed] / 2, 0.0)
            multipliers, objective = multipliers + length[:, None] * step, new
            if (done | (length < 1e-9)).all():
                break
        return Multipliers(multipliers, float(objective.sum()), inverse, fitted)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        values = values if self.frequency is None else values * self.frequency
        return values.sum(keepdims=True) if self.cells is None else np.bincount(self.cells, values, len(self.drawn))

    def _objective(self, proba: np.ndarray, multipliers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """F by cell, which is NaN or infinite where the multipliers are infeasible; and each row's total."""
        total = (self.by_row(multipliers) * proba).sum(axis=0)
        rest = self.rest
        unseen = rest * np.log1p(-np.where(rest > 0, multipliers, 0.0) / self.cell_size)
        return -self._sum(np.log(total)) - unseen.sum(axis=1), total

    def _derivatives(self, ratio: np.ndarray, multipliers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        n_groups, rest = len(ratio), self.rest
        free = rest > 0
        fitted = np.column_stack([self._sum(row) for row in ratio])
        slack = np.where(free, self.cell_size - multipliers, 1.0)
        hessian = np.empty((len(rest), n_groups, n_groups))
        for g, h in combinations_with_replacement(range(n_groups), 2):
            hessian[:, g, h] = hessian[:, h, g] = self._sum(ratio[g] * ratio[h])
        diagonal = np.einsum("tgg->tg", hessian)
        diagonal += rest / slack**2
        scale = np.divide(1.0, np.sqrt(diagonal), out=np.zeros_like(rest), where=free)
        scale = scale[:, :, None] * scale[:, None]
        hessian *= scale
        diagonal[:] = 1 + 1e-14
        return rest / slack - fitted, np.linalg.inv(hessian) * scale, fitted
