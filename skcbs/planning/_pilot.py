"""A pilot fit as a picture of the population, and the covariance that other sample sizes would give.

A stratum h is a cell and a class. It has N_h units, and a planned sample draws n_h of them, at the rate r_h = n_h/N_h.
Pilot row i stands for a_ij = p_ij / Σ_k p_ik r⁰_k units of class j, where p are the model's probabilities and r⁰ the
pilot's own rates in the row's cell. A sum over the population is then a sum over i and j, weighted by a_ij.

With s_ij and I_ij the score and information of row i in class j, each covariance is B M B:

- The weighted estimator (Manski and Lerman 1977) has B⁻¹ = Σ a_ij I_ij and M = Σ a_ij s_ij s_ij' / r_j − F.
- The conditional estimator (Manski and McFadden 1981) has B⁻¹ = Σ a_ij r_j c_ij c_ij' and M = B⁻¹ − F. Here
  c_ij = s_ij − Σ_k q_ik s_ik is the score given that the row was drawn, and q_ik is proportional to a_ik r_k.

F is what fixing the sizes removes (`SamplingVariance.fixed_size_term`). A fit's penalty is added to B⁻¹.
For the weighted estimator and for `spreads`, the a_ij are first rescaled to sum to N_h in each stratum.

In the einsums, j runs over classes, k and l over a row's index, m over rows, t over cells and p over parameters.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from skcbs._designs.background import BackgroundStrata
from skcbs._designs.event import case_position
from skcbs._designs.strata import Strata, stratum_rates
from skcbs._designs.totals.strata import KnownShares, KnownTotals
from skcbs._estimators.cosslett import CosslettLogit
from skcbs._estimators.prior import PriorCorrectedLogit
from skcbs._estimators.wesml import WESMLClassifier
from skcbs._likelihoods.class_scores import ClassScores, ClassTerms, every_class
from skcbs._likelihoods.conditional import absorbs_rates
from skcbs._likelihoods.problem import Problem
from skcbs._models.index import Index, variance_width
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.caching import cached_property
from skcbs._numerics.linalg import divide, invert, weighted_outer
from skcbs._numerics.weights import weigh
from skcbs.exceptions import DesignError
from skcbs.inspection._predictor import Predictor
from skcbs.inspection._study import Study


class BreadAndMeat(NamedTuple):
    """B and M, each (P, P)."""

    bread: np.ndarray
    meat: np.ndarray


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
    by_class : ClassTerms
        Every row's log probability, score and information, in every class.
    units : ndarray of shape (n_classes, n_rows)
        The a_ij.
    population : grid
        The N_h. Under shares, they are scaled so that there are just the pilot's cases.
    case : int
        The position of the cases among the classes.
    """

    predictor: Predictor
    index: Index
    data: Any
    strata: Strata
    cell: np.ndarray
    by_class: ClassTerms
    units: np.ndarray
    population: np.ndarray
    case: int

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, sample_weight: Any, cells: Any) -> Self:
        """Read a fitted model with the data that it was fitted to."""
        predictor = Predictor.of(model)
        predictor.estimator._check_level()
        problem = Study.of(predictor, X, y, sample_weight, cells, None).problem
        _check_plannable(predictor, problem)
        strata, index, rows = problem.strata, problem.index, problem.strata.rows

        # 1. The population of each stratum.
        population = strata.population if isinstance(strata, KnownTotals) else strata.drawn * strata.stratum_weights()
        drawn_by = predictor.record.sampler or predictor.record.design
        case = case_position(rows.classes, population.sum(axis=0), drawn_by.pos_label)
        if isinstance(strata, KnownShares):
            population = population * (strata.class_counts[case] / population[:, case].sum())
        population = population[: strata.n_cells]

        # 2. What each row would contribute in each class.
        data = index.block(slice(0, index.n_rows))
        with np.errstate(all="ignore"):
            by_class = every_class(problem.link, index.matvec(data, predictor.solution.params), with_hessian=True)

        # 3. The units that it stands for.
        cell = np.zeros(index.n_rows, dtype=np.intp) if rows.cells is None else rows.cells.codes.astype(np.intp)
        proba = np.exp(by_class.log_p)
        rates = stratum_rates(strata.drawn[: strata.n_cells], population)[cell].T
        chance_of_draw = (proba * rates).sum(axis=0)
        units = weigh(proba / chance_of_draw, rows.frequency)
        return cls(predictor, index, data, strata, cell, by_class, units, population, case)

    @property
    def terms(self) -> list[str]:
        return self.predictor.model.terms

    @property
    def is_slope(self) -> np.ndarray:
        """The terms that a plan is for by default: those that the pilot determines, less the intercepts if it can."""
        known = self.predictor.coefficients.have_errors
        slopes = known & ~self.index.is_constant
        return slopes if slopes.any() else known

    def std_errors(self, sizes: np.ndarray) -> np.ndarray:
        """The standard errors, (P,), of a sample with this grid of sizes."""
        bread, meat = self._sandwich(sizes)
        lever = self.index.basis @ bread  # B, with rows for the coefficients of the raw columns
        variance = np.maximum(((lever @ meat) * lever).sum(axis=1), 0)
        return np.where(self.predictor.coefficients.have_errors, np.sqrt(variance), np.nan)

    def _sandwich(self, sizes: np.ndarray) -> BreadAndMeat:
        if isinstance(self.predictor.estimator, WESMLClassifier):
            return self._weighted_sandwich(sizes)
        return self._conditional_sandwich(sizes)

    def spreads(self, importance: np.ndarray) -> np.ndarray:
        """The grid of standard deviations of a unit's influence, with each term's square times its `importance`.

        A unit's influence is B s. With G = B' diag(importance) B, and T_h the sum of a stratum's scores,

            (N_h S_h)² = N_h Σ a_ij s_ij' G s_ij − T_h' G T_h.
        """
        lever = self.index.basis @ self._weighted_bread
        metric = weighted_outer(lever, importance)
        index, unit_squares = self.index, np.empty_like(self.units)

        def fill(rows: slice) -> tuple:
            data = index.block(rows)
            scores = every_class(self.predictor.model.link, index.matvec(data, self.predictor.solution.params)).scores
            unit_squares[:, rows] = scores.variances(index.variance(data, metric))
            return ()

        with np.errstate(all="ignore"):
            sum_blocks(fill, index.n_rows, variance_width(index))
        sum_of_squares = self._by_stratum(self._stratum_units * unit_squares)
        square_of_sum = np.einsum("tjp,tjp->tj", self._totals @ metric, self._totals)
        need_squared = self.population * sum_of_squares - square_of_sum  # (N_h S_h)²
        return divide(np.sqrt(np.maximum(need_squared, 0)), self.population)

    @cached_property
    def _stratum_units(self) -> np.ndarray:
        """`units`, made to add up to each stratum's population."""
        return self.units * divide(self.population, self._by_stratum(self.units))[self.cell].T

    @cached_property
    def _totals(self) -> np.ndarray:
        """The T_h, (n_cells, n_classes, P)."""
        return self._sums(self._stratum_units, self.by_class.scores)

    @cached_property
    def _weighted_bread(self) -> np.ndarray:
        log_p, scores, by_class = self.by_class
        if by_class is None:  # every class has the same information, which is then the variance of the score
            information = scores.outer(np.exp(log_p)) * self._stratum_units.sum(axis=0)
        else:
            information = np.einsum("jm,jklm->klm", self._stratum_units, by_class)
        # The penalty was set against weights that give the rarest class a mean of 1.
        totals = self.population.sum(axis=0)
        unit = totals.min() / self.strata.class_counts[totals.argmin()]
        return self._bread(self.index.gram(self.data, information), unit)

    def _weighted_sandwich(self, sizes: np.ndarray) -> BreadAndMeat:
        weights = divide(self.population, sizes)[self.cell].T  # 1 / r_j
        squares = self._squares(self._stratum_units * weights, self.by_class.scores)
        return BreadAndMeat(self._weighted_bread, squares - self._fixed(self._totals, sizes))

    def _conditional_sandwich(self, sizes: np.ndarray) -> BreadAndMeat:
        sampled = self.units * stratum_rates(sizes, self.population)[self.cell].T  # a_ij r_j
        proba = divide(sampled, np.broadcast_to(sampled.sum(axis=0), sampled.shape))  # q_ij
        score = self.by_class.scores.centred(proba)  # c_ij
        information = self._squares(sampled, score)
        fixed = self._fixed(self._sums(sampled, score), sizes)
        return BreadAndMeat(self._bread(information), information - fixed)

    def _fixed(self, totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """F, the variance that holding the sizes fixed removes."""
        return self.strata.variance().with_sizes(sizes).fixed_size_term(totals.reshape(sizes.size, -1))

    def _bread(self, information: np.ndarray, unit: float = 1.0) -> np.ndarray:
        """B: the inverse of the information plus `unit` times the fit's penalty, over the terms not aliased."""
        solution = self.predictor.solution
        if solution.whole_penalty is not None:
            information = solution.whole_penalty.add_to(information, factor=unit)
        return invert(information, ~solution.aliased)

    def _squares(self, units: np.ndarray, score: ClassScores) -> np.ndarray:
        """The sum of the scores' outer products, (P, P)."""
        return self.index.gram(self.data, score.outer(units))

    def _sums(self, units: np.ndarray, score: ClassScores) -> np.ndarray:
        """The scores summed in each stratum, (n_cells, n_classes, P)."""
        return score.sums(self.index, self.data, range(len(units)), units, self.cell, self.strata.n_cells)

    def _by_stratum(self, values: np.ndarray) -> np.ndarray:
        """Values of shape (n_classes, n_rows), summed into a grid."""
        return np.array([np.bincount(self.cell, each) for each in values]).T


def _check_plannable(predictor: Predictor, problem: Problem) -> None:
    if not predictor.record.class_counts.all():
        raise DesignError(
            "Nobody chose one of this model's alternatives, so the pilot has no rows to project for it. Plan with the "
            "model of the choice among the others: drop that alternative's columns, and refit."
        )
    strata, estimator = problem.strata, predictor.estimator
    if isinstance(strata, BackgroundStrata):
        raise DesignError(
            "Plans are for draws of cases and controls, and this pilot is a BackgroundSample, which has no controls. "
            "To plan a case-control study, give a pilot whose outcomes are known. To choose the size of a background, "
            "refit with parts of it, and compare the standard errors."
        )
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
