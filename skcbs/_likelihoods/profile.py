"""Cosslett's (1981) likelihood with the distribution of x profiled out; for counts, Scott and Wild's (1997).

    ℓ(θ) = Σ_i log P(y_i | x_i) + Σ_t min over λ of F_t(λ, θ)

F is the inner problem of `multipliers.py`. By the envelope theorem ℓ's gradient is that at fixed λ, which is the tilted
likelihood's. Its negated Hessian is the tilted one plus Σ_t C_t' F_t''⁻¹ C_t, where C_t is minus the derivative in θ of
F_t's gradient in λ.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from skcbs._designs.totals.strata import KnownTotals
from skcbs._likelihoods.class_scores import pass_width
from skcbs._likelihoods.multipliers import InnerProblem, Multipliers
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.scores import Scores
from skcbs._likelihoods.tilt import Tilt
from skcbs._models.index import index_values
from skcbs._models.link import own_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import divide
from skcbs._numerics.newton import Point
from skcbs._numerics.weights import weigh

# Exact shares are fitted as counts, with this many units in the rarest stratum for each row of its cell. Unlike the
# limit itself, that is finite at every point, so the solver can start where no masses reproduce the shares.
EXACT = 1e9


class ProfileDetail(NamedTuple):
    """The profile at one point, for T cells and G groups of classes.

    Attributes
    ----------
    residual : ndarray of shape (K, n_rows)
        Of the tilted likelihood, times the frequencies.
    ratio : ndarray of shape (G, n_rows)
        P_ig / D_i.
    multipliers : Multipliers
    sensitivity : ndarray of shape (T, G, P)
        F''⁻¹ C, which is how the multipliers follow the parameters.
    """

    residual: np.ndarray
    ratio: np.ndarray
    multipliers: Multipliers
    sensitivity: np.ndarray


class ProfileLikelihood:
    """The profile log likelihood. It keeps its best point's multipliers, to start the inner problem from."""

    def __init__(self, problem: Problem, inflation: float = EXACT) -> None:
        strata = problem.strata.given_sizes()
        assert isinstance(strata, KnownTotals)
        self.problem, self.strata = problem._replace(strata=strata), strata
        self.cell = strata.rows.cell_numbers()
        drawn = strata.drawn[: strata.n_cells]
        cells = self.cell if strata.n_cells > 1 else None
        self.inner = InnerProblem(cells, strata.rows.frequency, _as_counts(strata, inflation), drawn)
        self.guess, self.best = self.inner.start(), -np.inf

    def evaluate(self, params: np.ndarray, with_hessian: bool) -> Point:
        """Always with the Hessian, which costs little beside the inner problem."""
        index, link, strata, _ = self.problem
        frequency, membership = strata.rows.frequency, strata.membership
        n_cells, n_groups = self.inner.drawn.shape
        values = np.empty((index.height, index.n_rows))
        residual = np.empty_like(values)
        ratio = np.empty((n_groups, index.n_rows))

        # 1. Each group's probability, and from those the multipliers.
        def predict(rows: slice) -> tuple:
            values[:, rows] = index_values(index, index.block(rows), params, rows)
            ratio[:, rows] = membership @ link.proba(values[:, rows])
            return ()

        sum_blocks(predict, index.n_rows, index.width)
        multipliers = self.inner.minimize(ratio, self.guess)  # `ratio` holds P_ig until step 2 divides it by D_i

        # 2. The derivatives at fixed multipliers, and C.
        def part(rows: slice) -> tuple:
            data, outcome = index.block(rows), strata.rows.outcome[rows]
            tilt = self.tilt(values[:, rows], multipliers, rows)
            is_own = tilt.indicators(outcome)
            residual[:, rows] = weigh(tilt.centred.mix(is_own), frequency, rows)
            ratio[:, rows] /= tilt.total
            # The gradient of P_ig / D_i in the index is the sum of (P_ij / D_i) c_ij over the classes of group g.
            by_class = weigh(tilt.ratio, frequency, rows)
            return (
                weigh(own_values(tilt.terms.log_p, outcome), frequency, rows).sum(),  # F has the rest, −Σ log D
                index.rmatvec(data, residual[:, rows]),
                index.gram(data, weigh(tilt.information(is_own), frequency, rows)),
                tilt.centred.sums(index, data, range(strata.n_classes), by_class, self.cell[rows], n_cells),
            )

        result_size = (n_cells * n_groups + index.n_params) * index.n_params
        value, gradient, hessian, cross = sum_blocks(part, index.n_rows, pass_width(index), result_size)
        cross = strata.by_group(cross)

        # 3. What the multipliers add by following the parameters.
        sensitivity = multipliers.inverse @ cross
        hessian += np.dot(cross.reshape(-1, index.n_params).T, sensitivity.reshape(-1, index.n_params))
        value += multipliers.objective
        if value > self.best:
            self.guess, self.best = multipliers.values, value
        detail = ProfileDetail(residual, ratio, multipliers, sensitivity)
        return Point(value, gradient, (hessian + hessian.T) / 2, detail)

    def tilt(self, values: np.ndarray, multipliers: Multipliers, rows: slice) -> Tilt:
        """One block under its cells' multipliers, from the `values` of its index."""
        by_class = self.inner.by_row(multipliers.values, rows)[self.strata.group]
        return Tilt.of(self.problem.link, values, by_class, True)

    def constant(self) -> float:
        """Σ_g n_g log λ_g + (N_g − n_g) log(1 − n_g / N_g), at the multipliers λ_g = N_t n_g / N_g of the design.

        With this added, the value equals the conditional log likelihood wherever the model reproduces the totals.
        """
        inner = self.inner
        of_drawn = special.xlogy(inner.drawn, inner.start())
        of_undrawn = special.xlog1py(inner.undrawn, -divide(inner.drawn, inner.population))
        return float(of_drawn.sum() + of_undrawn.sum())

    def scores(self, point: Point) -> Scores:
        """What each row adds to the gradient, directly and by moving its cell's multipliers and its stratum's total."""
        index, sample = self.problem.index, self.strata.rows
        scores = Scores(index, point.detail.residual).rows()

        def add_indirect(rows: slice) -> tuple:
            indirect = self.via_given_share(point, sample.outcome[rows], rows) - self.via_fitted_shares(point, rows)
            scores[rows] += weigh(indirect.T, sample.frequency, rows).T
            return ()

        sum_blocks(add_indirect, index.n_rows, 3 * index.n_params)
        return Scores.from_rows(scores)

    def via_fitted_shares(self, point: Point, rows: slice) -> np.ndarray:
        """What a unit takes from the gradient by adding P_ig / D_i to the fitted share of each group, (m, P)."""
        ratio, sensitivity = point.detail.ratio[:, rows], point.detail.sensitivity
        n_cells, n_groups, n_params = sensitivity.shape
        strata = self.cell[rows, None].astype(np.intp) * n_groups + np.arange(n_groups)
        pointers = np.arange(0, strata.size + 1, n_groups)
        by_stratum = sparse.csr_array((ratio.T.ravel(), strata.ravel(), pointers), (len(strata), n_cells * n_groups))
        return by_stratum @ sensitivity.reshape(-1, n_params)

    def via_given_share(self, point: Point, outcome: np.ndarray | int, rows: slice) -> np.ndarray:
        """What a unit of this class adds to the gradient by adding its stratum's mean to the given share, (m, P)."""
        stratum = self.cell[rows], self.strata.group[outcome]
        share_per_unit = divide(point.detail.multipliers.fitted_shares[stratum], self.inner.drawn[stratum])
        return share_per_unit[:, None] * point.detail.sensitivity[stratum]

    def share_gap(self, point: Point) -> float:
        """The largest relative gap between given and fitted shares, where they are fitted as huge counts.

        At F's minimum λ_g / N_t = 1 − (N_g − n_g) / (N_t Q̂_g) for the fitted share Q̂_g, which tends to 1 − Q_g / Q̂_g.
        """
        return float(np.abs(point.detail.multipliers.values / self.inner.cell_size).max())

    def masses(self, point: Point) -> np.ndarray:
        """The estimated distribution of x: each cell's total, spread over its rows in proportion to 1 / D_i."""
        within_cell = point.detail.ratio.sum(axis=0)  # 1 / D_i, since the groups' probabilities sum to 1
        masses = weigh(within_cell * self.strata.population.sum(axis=1)[self.cell], self.strata.rows.frequency)
        return masses / masses.sum()


def _as_counts(strata: KnownTotals, inflation: float) -> np.ndarray:
    """The counts whose likelihood stands for what is known of the cells that have rows."""
    drawn = strata.drawn[: strata.n_cells]
    if strata.are_exact:
        shares = strata.population[: strata.n_cells]
        cell_size = inflation * drawn.sum(axis=1) / shares.min(axis=1)
        return shares * cell_size[:, None]
    # A survey's likelihood is that of its counts. One that is smaller than the sample is scaled up to hold it.
    counted = strata.counted[: strata.n_cells]
    highest_rate = divide(drawn, counted).max(axis=1, keepdims=True)
    return counted * np.maximum(highest_rate, 1)
