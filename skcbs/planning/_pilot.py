"""A pilot fit as a picture of the population, and the covariance that other sample sizes would give."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcbs._designs.event import case_position
from skcbs._designs.strata import Strata, stratum_rates
from skcbs._designs.totals.strata import KnownShares, KnownTotals
from skcbs._estimators.cosslett import CosslettLogit
from skcbs._estimators.prior import PriorCorrectedLogit
from skcbs._estimators.wesml import WESMLClassifier
from skcbs._likelihoods.conditional import absorbs_rates
from skcbs._likelihoods.problem import Problem
from skcbs._models.index import Index
from skcbs._models.link import Terms
from skcbs._numerics.caching import cached_property
from skcbs._numerics.linalg import divide, invert, weighted_outer
from skcbs._numerics.weights import weigh
from skcbs.exceptions import DesignError
from skcbs.inspection._predictor import Predictor
from skcbs.inspection._study import Study


@dataclass(frozen=True)
class Pilot:
    """Each of the pilot's rows stands for population units of every class, in the proportions that the model gives.

    The risky controls that decide a standard error are rare among a pilot's controls, but its cases show where they
    are. Grids have shape (n_cells, n_classes).

    Attributes
    ----------
    predictor : Predictor
    index : Index
    data
        All of the index's rows, as one block.
    strata : Strata
    cell : ndarray of shape (n_rows,)
    classes : Terms
        Every row's terms in every class.
    units : ndarray of shape (n_classes, n_rows)
    population : grid
        Under shares, it is scaled so that it has just the pilot's cases.
    case : int
        The position of the cases among the classes.
    """

    predictor: Predictor
    index: Index
    data: Any
    strata: Strata
    cell: np.ndarray
    classes: Terms
    units: np.ndarray
    population: np.ndarray
    case: int

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, sample_weight: Any, cells: Any) -> Self:
        predictor = Predictor.of(model)
        predictor.estimator._check_level()
        problem = Study.of(predictor, X, y, sample_weight, cells, None).problem
        strata, index, rows = problem.strata, problem.index, problem.strata.rows
        _check_plannable(predictor, problem)
        population = strata.population if isinstance(strata, KnownTotals) else strata.drawn * strata.stratum_weights()
        drawn_by = predictor.record.sampler or predictor.record.design
        case = case_position(rows.classes, population.sum(axis=0), drawn_by.pos_label)
        scale = strata.class_counts[case] / population[:, case].sum() if isinstance(strata, KnownShares) else 1.0
        population = scale * population[: strata.n_cells]
        cell = np.zeros(index.n_rows, dtype=np.intp) if rows.cells is None else rows.cells.codes.astype(np.intp)
        data = index.block(slice(0, index.n_rows))
        with np.errstate(all="ignore"):
            classes = problem.link.every_class(index.matvec(data, predictor.solution.params), True)
        # A class that a row cannot have, such as an unavailable alternative, adds nothing.
        classes = classes._replace(score=np.where(np.isfinite(classes.log_p)[:, None], classes.score, 0))
        proba = np.exp(classes.log_p)
        rates = stratum_rates(strata.drawn[: strata.n_cells], population)[cell].T
        units = weigh(proba / (proba * rates).sum(axis=0), rows.frequency)
        return cls(predictor, index, data, strata, cell, classes, units, population, case)

    @property
    def terms(self) -> list[str]:
        return self.predictor.model.terms

    @property
    def is_slope(self) -> np.ndarray:
        """The terms that a plan is for by default: those that the pilot determines, less the intercepts if it can."""
        known = self.predictor.coefficients.have_errors
        return known & ~self.index.is_constant if (known & ~self.index.is_constant).any() else known

    def std_errors(self, sizes: np.ndarray) -> np.ndarray:
        """The standard errors, (P,), of a sample with this grid of sizes."""
        weighted = isinstance(self.predictor.estimator, WESMLClassifier)
        bread, meat = (self._weighted_bread, self._weighted_meat(sizes)) if weighted else self._conditional(sizes)
        lever = self.index.basis @ bread
        variance = np.maximum(((lever @ meat) * lever).sum(axis=1), 0)
        return np.where(self.predictor.coefficients.have_errors, np.sqrt(variance), np.nan)

    def spreads(self, importance: np.ndarray) -> np.ndarray:
        """The grid of standard deviations of a unit's influence, with each term's square times its `importance`."""
        lever = self.index.basis @ self._weighted_bread
        metric, score = weighted_outer(lever, importance), self.classes.score
        squares = np.einsum("jkm,klm,jlm->jm", score, self.index.variance(self.data, metric), score)
        totals = self._totals
        spread = self._by_stratum(self._stratum_units * squares) * self.population
        spread -= np.einsum("tjp,tjp->tj", totals @ metric, totals)
        return divide(np.sqrt(np.maximum(spread, 0)), self.population)

    @cached_property
    def _stratum_units(self) -> np.ndarray:
        """`units`, made to add up to each stratum's population."""
        return self.units * divide(self.population, self._by_stratum(self.units))[self.cell].T

    @cached_property
    def _totals(self) -> np.ndarray:
        return self._sums(self._stratum_units, self.classes.score)

    @cached_property
    def _weighted_bread(self) -> np.ndarray:
        assert self.classes.information is not None
        information = np.einsum("jm,jklm->klm", self._stratum_units, self.classes.information)
        # The penalty was set against weights that give the cases a mean of 1.
        unit = self.population[:, self.case].sum() / self.strata.class_counts[self.case]
        return self._bread(self.index.gram(self.data, information), unit)

    def _weighted_meat(self, sizes: np.ndarray) -> np.ndarray:
        weights = divide(self.population, sizes)[self.cell].T
        return self._squares(self._stratum_units * weights, self.classes.score) - self._fixed(self._totals, sizes)

    def _conditional(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sampled = self.units * stratum_rates(sizes, self.population)[self.cell].T
        proba = divide(sampled, np.broadcast_to(sampled.sum(axis=0), sampled.shape))
        score = self.classes.score - np.einsum("jm,jkm->km", proba, self.classes.score)
        information = self._squares(sampled, score)
        return self._bread(information), information - self._fixed(self._sums(sampled, score), sizes)

    def _fixed(self, totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The variance that holding the sizes fixed removes."""
        return self.strata.variance().with_sizes(sizes).fixed_size_term(totals.reshape(sizes.size, -1))

    def _bread(self, information: np.ndarray, unit: float = 1.0) -> np.ndarray:
        solution = self.predictor.solution
        penalty = 0 if solution.whole_penalty is None else unit * solution.whole_penalty
        return invert(information + penalty, ~solution.aliased)

    def _squares(self, units: np.ndarray, score: np.ndarray) -> np.ndarray:
        return self.index.gram(self.data, np.einsum("jm,jkm,jlm->klm", units, score, score))

    def _sums(self, units: np.ndarray, score: np.ndarray) -> np.ndarray:
        """The scores summed in each stratum, (n_cells, n_classes, P)."""
        parts = units[:, None] * score
        return np.stack(
            [self.index.rmatvec_groups(self.data, each, self.cell, self.strata.n_cells) for each in parts], 1
        )

    def _by_stratum(self, values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.cell, each) for each in values]).T


def _check_plannable(predictor: Predictor, problem: Problem) -> None:
    strata, estimator = problem.strata, predictor.estimator
    if problem.clusters is not None:
        raise DesignError(
            "Plans assume independent rows, and this pilot has clusters. Refit it to one row per cluster, without "
            "cluster= and its column."
        )
    if strata.varies_by_row or not (strata.separates_classes and strata.gives_shares):
        raise DesignError(
            "A pilot's design must give one rate, share or count for each label in each cell. Draw the pilot with "
            "ChoiceBasedSampler, or describe it with PopulationCounts, but only if every row of a stratum had the "
            "same chance."
        )
    if isinstance(estimator, WESMLClassifier | PriorCorrectedLogit):
        return
    if not (isinstance(estimator, CosslettLogit) and absorbs_rates(problem)):
        raise DesignError(
            f"The standard errors of this {type(estimator).__name__} cannot be projected. Plan with "
            "PriorCorrectedLogit, whose errors are no smaller."
        )
