"""The inner problem of Cosslett's estimator: one small convex minimisation per cell (Scott and Wild 1997).

    F_t(λ) = −Σ_i log D_i − Σ_g (N_g − n_g) log(1 − λ_g / N_t),  where D_i = Σ_g λ_g P_ig

Cell t has N_t units, N_g of them in group g, and n_g of those were drawn. P_ig is row i's probability of group g.
Exact shares Q_g are the limit for large N, where F_t(λ) = −Σ_i log D_i + Σ_g λ_g Q_g.
No two cells share a multiplier, so the Hessian of Σ_t F_t has one block per cell: T blocks, each G x G.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skcbs._numerics.caching import cached_property
from skcbs._numerics.groups import group_products
from skcbs._numerics.newton import Point, Stop, maximize
from skcbs._numerics.weights import weigh

# The last step is still taken, which squares the error. Infeasible shares send λ from n to N, doubling at each step.
_STOP = Stop(tol=1e-7, max_iter=200)
_ALL_DRAWN = 1e-9  # a share of a stratum left undrawn that is only the rounding of its total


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

    @cached_property
    def cell_size(self) -> np.ndarray:
        """N_t, of shape (T, 1)."""
        return self.population.sum(axis=1, keepdims=True)

    @cached_property
    def undrawn(self) -> np.ndarray:
        """N_g − n_g."""
        undrawn = self.population - self.drawn
        return np.where(undrawn > _ALL_DRAWN * self.population, undrawn, 0.0)

    @cached_property
    def free(self) -> np.ndarray:
        """Which multipliers are estimated. That of a stratum that was drawn whole is fixed at N_t."""
        return self.undrawn > 0

    def start(self) -> np.ndarray:
        """λ_g = N_t n_g / N_g, which is feasible for any probabilities."""
        rates = np.divide(self.drawn, self.population, out=np.ones_like(self.drawn), where=self.free)
        return self.cell_size * rates

    def by_row(self, multipliers: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """A grid, (T, G), spread over the rows as (G, m)."""
        return multipliers.T if self.cells is None else multipliers.T.take(self.cells[rows], axis=1)

    def minimize(self, proba: np.ndarray, guess: np.ndarray) -> Multipliers:
        """The minimum in every cell, given each group's probability, (G, n_rows).

        F is NaN if no start is feasible. Where there is no minimum, the fitted shares miss the known ones.
        """

        def objective(params: np.ndarray, with_hessian: bool) -> Point:
            return self._evaluate(proba, params.reshape(guess.shape), with_hessian)

        start = guess
        point = self._evaluate(proba, start, True)
        if not np.isfinite(point.value):
            infeasible = self._sum_by_cell(self._totals(proba, guess) <= 0) > 0
            start = np.where(infeasible[:, None], self.start(), guess)
            point = self._evaluate(proba, start, True)
        if not np.isfinite(point.value):
            n_cells, n_groups = guess.shape
            return Multipliers(start, np.nan, np.zeros((n_cells, n_groups, n_groups)), np.zeros_like(guess))
        optimum = maximize(objective, start.ravel(), _STOP, free=self.free, point=point)
        values = optimum.params.reshape(guess.shape)
        return Multipliers(values, -optimum.point.value, optimum.inverse, optimum.point.detail)

    def _evaluate(self, proba: np.ndarray, multipliers: np.ndarray, with_hessian: bool) -> Point:
        """−Σ_t F_t, which is not finite where the multipliers are infeasible. The detail is the fitted shares."""
        totals = self._totals(proba, multipliers)
        free_multipliers = np.where(self.free, multipliers, 0.0)
        of_drawn = weigh(np.log(totals), self.frequency).sum()
        of_undrawn = np.sum(self.undrawn * np.log1p(-free_multipliers / self.cell_size))
        value = of_drawn + of_undrawn
        if not np.isfinite(value):
            return Point(-np.inf, np.zeros(multipliers.size))

        # −∂F/∂λ_g = Σ_i P_ig / D_i − (N_g − n_g) / (N_t − λ_g)
        ratio = proba / totals
        slack = self.cell_size - free_multipliers
        fitted_shares = np.column_stack([self._sum_by_cell(of_group) for of_group in ratio])
        gradient = (fitted_shares - self.undrawn / slack).ravel()
        if not with_hessian:
            return Point(value, gradient, None, fitted_shares)

        # ∂²F/∂λ_g∂λ_h = Σ_i P_ig P_ih / D_i² + 1[g = h] (N_g − n_g) / (N_t − λ_g)²
        weighted = weigh(ratio, self.frequency)
        hessian = group_products(weighted, ratio, self.cells, len(multipliers))
        diagonal = np.einsum("tgg->tg", hessian)  # a view
        diagonal += self.undrawn / slack**2
        return Point(value, gradient, hessian, fitted_shares)

    def _totals(self, proba: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        """Each row's D_i."""
        return (self.by_row(multipliers) * proba).sum(axis=0)

    def _sum_by_cell(self, values: np.ndarray) -> np.ndarray:
        values = weigh(values, self.frequency)
        if self.cells is None:
            return values.sum(keepdims=True)
        return np.bincount(self.cells, values, len(self.drawn))
