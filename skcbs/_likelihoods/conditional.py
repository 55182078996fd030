"""The conditional likelihood, Σ log P*(y_i | x_i), of each row's class given that it was drawn.

For a logit, tilting by the rates adds log π_j to the index of class j, so this is an ordinary fit with offsets (Manski
and McFadden 1981; Breslow and Cain 1988). Other links go through `Tilt`, which defines P*, D and c. Their value leaves
out Σ log π_y, which does not depend on the parameters.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skcbs._designs.strata import ClassRates
from skcbs._inputs.labels import count_codes
from skcbs._likelihoods.class_scores import pass_width
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._likelihoods.tilt import Tilt
from skcbs._models.index import index_values
from skcbs._models.link import LogitFamily, Terms, own_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.caching import cached_property
from skcbs._numerics.groups import group_products
from skcbs._numerics.weights import weigh

_NEVER = 1e-150  # stands for a rate of 0, so that a row that could not have had another class drops out smoothly


class CellMoments(NamedTuple):
    """Derivatives of the conditional log likelihood in the log rates of each cell.

    Attributes
    ----------
    gradient : ndarray of shape (n_cells, n_classes)
        Observed less expected counts: Σ_i (1[y_i = j] − P*_ij).
    information : ndarray of shape (n_cells, n_classes, n_classes)
        Σ_i P*_ij (1[j = k] − P*_ik).
    cross : ndarray of shape (n_cells, n_classes, P)
        The information between a log rate and the parameters, Σ_i P*_ij Z_i' c_ij; a_tj in Breslow and Cain (1988).
    """

    gradient: np.ndarray
    information: np.ndarray
    cross: np.ndarray


@dataclass(frozen=True)
class ConditionalLikelihood(RowLikelihood):
    """A `RowLikelihood` of the probabilities that `rates` tilt."""

    rates: ClassRates

    @cached_property
    def _offsets(self) -> ClassRates:
        """The offsets in place of the rates, so that `of` finds each row's."""
        assert isinstance(self.link, LogitFamily)
        return self.rates._replace(table=self.link.offsets(np.log(self.rates.table)))

    def offset(self, values: np.ndarray, rows: slice) -> np.ndarray:
        return values + self._offsets.of(rows)

    def terms(self, values: np.ndarray, rows: slice, with_hessian: bool) -> Terms:
        if isinstance(self.link, LogitFamily):
            return super().terms(values, rows, with_hessian)
        tilt = Tilt.of(self.link, values, self.rates.of(rows), with_hessian)
        return tilt.observed(self.outcome[rows], with_hessian)

    @property
    def is_concave(self) -> bool:
        return isinstance(self.link, LogitFamily)

    def constant(self) -> float:
        """What the value leaves out of the log likelihood."""
        if isinstance(self.link, LogitFamily):
            return 0.0
        if self.rates.table.shape[1] == 1:
            return float(count_codes(self.outcome, len(self.shares), self.weight) @ np.log(self.rates.table[:, 0]))
        return float(weigh(np.log(own_values(self.rates.of(), self.outcome)), self.weight).sum())

    def take(self, rows: np.ndarray, factor: np.ndarray) -> Self:
        return replace(super().take(rows, factor), rates=ClassRates(self.rates.of(rows), None))

    def tilt(self, data: Any, params: np.ndarray, rows: slice) -> Tilt:
        """The tilted probabilities of one block."""
        return Tilt.of(self.link, index_values(self.index, data, params, rows), self.rates.of(rows))

    def inclusion(self, params: np.ndarray) -> np.ndarray:
        """Each row's probability of being drawn given x alone, D = Σ_j π_j P_j."""
        index = self.index
        inclusion = np.empty(index.n_rows)

        def fill(rows: slice) -> tuple:
            proba = self.link.proba(index_values(index, index.block(rows), params, rows))
            proba *= self.rates.of(rows)
            proba.sum(axis=0, out=inclusion[rows])
            return ()

        sum_blocks(fill, index.n_rows, index.width)
        return inclusion

    def expected_information(self, params: np.ndarray) -> np.ndarray:
        """The information averaged over the classes that each row might have had, (P, P)."""
        index = self.index

        def part(rows: slice) -> tuple:
            data = index.block(rows)
            information = self.tilt(data, params, rows).expected_information()
            return (index.gram(data, weigh(information, self.weight, rows)),)

        return sum_blocks(part, index.n_rows, index.width, index.n_params**2)[0]

    def cell_moments(self, params: np.ndarray, cells: np.ndarray, n_cells: int) -> CellMoments:
        """The derivatives in the log rates, where `cells` numbers each row's cell."""
        index, n_classes = self.index, len(self.shares)
        others = np.arange(1, n_classes)

        # Scaling all of a cell's rates changes nothing, so each derivative sums to zero over the classes. The pass
        # leaves out the first class and the diagonal, which follow from that.
        def part(rows: slice) -> tuple:
            data, cell = index.block(rows), cells[rows]
            tilt = self.tilt(data, params, rows)
            expected = weigh(tilt.proba[1:], self.weight, rows)
            observed = weigh(self.outcome[rows] == others[:, None], self.weight, rows)
            return (
                np.column_stack([np.bincount(cell, of_class, n_cells) for of_class in observed - expected]),
                group_products(expected, tilt.proba[:-1], cell, n_cells),
                tilt.centred.sums(index, data, others.tolist(), expected, cell, n_cells),
            )

        result_size = n_cells * n_classes * index.n_params
        gradient, products, cross = sum_blocks(part, index.n_rows, pass_width(index), result_size)
        below_diagonal = np.zeros((n_cells, n_classes, n_classes))
        below_diagonal[:, 1:, :-1] = -np.tril(products)
        information = below_diagonal + below_diagonal.transpose(0, 2, 1)
        np.einsum("tjj->tj", information)[:] = -information.sum(axis=2)
        return CellMoments(_with_first_class(gradient), information, _with_first_class(cross))


def _with_first_class(others: np.ndarray) -> np.ndarray:
    """Complete an array whose second axis, the classes, sums to zero."""
    return np.concatenate([-others.sum(axis=1, keepdims=True), others], axis=1)


def conditional_likelihood(problem: Problem) -> ConditionalLikelihood:
    """The conditional likelihood at the design's rates."""
    strata, rows = problem.strata, problem.strata.rows
    table, codes = strata.class_rates()
    rates = ClassRates(np.maximum(table, _NEVER), codes)
    return ConditionalLikelihood(problem.index, problem.link, rows.outcome, rows.frequency, strata.class_shares, rates)


def absorbs_rates(problem: Problem) -> bool:
    """Whether the rates do no more than move the model's intercepts."""
    has_intercepts = bool(problem.index.is_constant.any())
    return problem.strata.varies_by_class_alone and isinstance(problem.link, LogitFamily) and has_intercepts
