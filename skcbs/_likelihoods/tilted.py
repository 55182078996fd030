"""The likelihood of a row's class given that it was sampled: P(y | x) tilted by one multiplier a class."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._models.link import Link, LogitFamily, Terms, own_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.caching import cached_property

_NEVER = 1e-150  # stands for a rate of 0, so that a row that could not have had another class drops out smoothly


class Tilt(NamedTuple):
    """A block's rows under multipliers λ, with D = Σ λ_j P_j.

    Attributes
    ----------
    terms : Terms
        Of log P_j, for every class.
    total : ndarray of shape (m,)
        D.
    ratio : ndarray of shape (n_classes, m)
        P_j / D.
    centred : ndarray of shape (n_classes, K, m)
        The gradient of log(P_j / D) in the index.
    """

    terms: Terms
    total: np.ndarray
    ratio: np.ndarray
    centred: np.ndarray

    @classmethod
    def of(cls, link: Link, values: np.ndarray, multipliers: np.ndarray, second: bool = False) -> "Tilt":
        # In the logit family every class has the same information, which cancels from the ratio.
        terms = link.every_class(values, second and not isinstance(link, LogitFamily))
        proba = np.exp(terms.log_p)
        total = (multipliers * proba).sum(axis=0)
        ratio = proba / total
        return cls(terms, total, ratio, terms.score - np.einsum("jm,jkm->km", multipliers * ratio, terms.score))

    def observed(self, outcome: np.ndarray, multipliers: np.ndarray, second: bool) -> Terms:
        """The terms of log(P_y / D)."""
        own = outcome == np.arange(len(self.ratio))[:, None]
        log_p = own_values(self.terms.log_p, outcome) - np.log(self.total)
        information = None
        if second:
            tilted = multipliers * self.ratio
            information = np.einsum("jkm,jlm->klm", tilted[:, None] * self.centred, self.centred)
            if self.terms.information is not None:
                information += np.einsum("jm,jklm->klm", own - tilted, self.terms.information)
        return Terms(log_p, (own[:, None] * self.centred).sum(axis=0), information)


class CellMoments(NamedTuple):
    """Derivatives of the conditional log likelihood in the log rates of each cell.

    Attributes
    ----------
    gradient : ndarray of shape (n_cells, n_classes)
        Observed less expected counts.
    information : ndarray of shape (n_cells, n_classes, n_classes)
    cross : ndarray of shape (n_cells, n_classes, P)
        The information between a log rate and the parameters; a_tj in Breslow and Cain (1988).
    """

    gradient: np.ndarray
    information: np.ndarray
    cross: np.ndarray


@dataclass(frozen=True)
class TiltedLikelihood(RowLikelihood):
    """The conditional likelihood. Row i's rates by class are ``rates[:, codes[i]]``, as in `Strata.class_rates`."""

    rates: np.ndarray
    codes: np.ndarray | None

    @cached_property
    def _offsets(self) -> np.ndarray:
        assert isinstance(self.link, LogitFamily)
        return self.link.offsets(np.log(self.rates))

    def _lookup(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        if self.codes is not None:
            return table.take(self.codes[rows], axis=1)
        return table if table.shape[1] == 1 else table[:, rows]

    def offset(self, values: np.ndarray, rows: slice) -> np.ndarray:
        return values + self._lookup(self._offsets, rows)

    def terms(self, values: np.ndarray, rows: slice, second: bool) -> Terms:
        if isinstance(self.link, LogitFamily):
            return super().terms(values, rows, second)
        rates = self._lookup(self.rates, rows)
        return Tilt.of(self.link, values, rates, second).observed(self.outcome[rows], rates, second)

    def take(self, rows: np.ndarray, factor: np.ndarray) -> Self:
        return replace(super().take(rows, factor), rates=self._lookup(self.rates, rows), codes=None)

    def inclusion(self, params: np.ndarray) -> np.ndarray:
        """Each row's probability of being drawn, given x alone."""
        index = self.index
        inclusion = np.empty(index.n_rows)

        def fill(rows: slice) -> tuple:
            proba = self.link.proba(index.values(index.block(rows), params))
            proba *= self._lookup(self.rates, rows)
            proba.sum(axis=0, out=inclusion[rows])
            return ()

        sum_blocks(fill, index.n_rows, index.width)
        return inclusion

    def cell_moments(self, params: np.ndarray, cells: np.ndarray | None, n_cells: int) -> CellMoments:
        index, n_classes = self.index, len(self.rates)

        def part(rows: slice) -> tuple:
            data, rates = index.block(rows), self._lookup(self.rates, rows)
            tilt = Tilt.of(self.link, index.values(data, params), rates)
            cell = np.zeros(rows.stop - rows.start, dtype=np.intp) if cells is None else cells[rows].astype(np.intp)
            weight = 1.0 if self.weight is None else self.weight[rows]
            tilted = rates * tilt.ratio
            expected = weight * tilted
            gradient = np.zeros((n_cells, n_classes))
            information = np.zeros((n_cells, n_classes, n_classes))
            cross = np.zeros((n_cells, n_classes, index.size))
            for j in range(1, n_classes):
                gradient[:, j] = np.bincount(cell, weight * (self.outcome[rows] == j) - expected[j], n_cells)
                cross[:, j] = index.pull_groups(data, expected[j] * tilt.centred[j], cell, n_cells)
                for k in range(j):
                    information[:, j, k] = information[:, k, j] = -np.bincount(cell, expected[j] * tilted[k], n_cells)
            return gradient, information, cross

        size = n_cells * n_classes * index.size
        gradient, information, cross = sum_blocks(part, index.n_rows, index.width * n_classes, size)
        # Scaling all of a cell's rates changes nothing, so each derivative sums to zero over the classes.
        gradient[:, 0], cross[:, 0] = -gradient.sum(axis=1), -cross.sum(axis=1)
        np.einsum("tjj->tj", information)[:] = -information.sum(axis=2)
        return CellMoments(gradient, information, cross)


def conditional_likelihood(problem: Problem) -> TiltedLikelihood:
    strata = problem.strata
    rates, codes = strata.class_rates()
    shares = strata.class_counts / strata.class_counts.sum() if strata.known == "nothing" else strata.class_shares
    rows = strata.rows
    return TiltedLikelihood(
        problem.index, problem.link, rows.outcome, rows.frequency, shares, np.maximum(rates, _NEVER), codes
    )
