"""A design lined up with the rows: the one thing that estimators, scorers and effects ask for weights and offsets.

A stratum is one cell with one class, or with one group of classes. A grid is an array of shape (n_cells, n_groups) with
a number for each stratum. The cells that have rows come first, and after them any that only the design's table has.
`Strata.n_cells` counts only the former, so ``grid[: strata.n_cells]`` is the part that has rows.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from skcbs._designs.rows import Rows
from skcbs._designs.variance import IndependentDraws, SamplingVariance
from skcbs._inputs.labels import count_codes
from skcbs._numerics.caching import cached_property
from skcbs._numerics.weights import unweigh, weigh
from skcbs.exceptions import DesignError, IdentificationError


class ClassRates(NamedTuple):
    """The rate that each row would have had in each class.

    Attributes
    ----------
    table : ndarray of shape (n_classes, any)
    codes : ndarray of shape (n_rows,) or None
        Each row's column of the table. Without codes, the table has one column per row, or one in all.
    """

    table: np.ndarray
    codes: np.ndarray | None

    def of(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The rates of these rows, of shape (n_classes, n_rows), or (n_classes, 1) if all rows have the same."""
        if self.codes is not None:
            return self.table.take(self.codes[rows], axis=1)
        return self.table if self.table.shape[1] == 1 else self.table[:, rows]


@dataclass(frozen=True, kw_only=True)
class Strata:
    """Rows that were each kept independently, at known rates.

    The subclass `KnownTotals` also knows the population's totals. `UnknownRates` does not know the rates.

    Attributes
    ----------
    rows : Rows
    group : ndarray of shape (n_classes,)
        The group of each class.
    stratum : ndarray of shape (n_rows,)
        Each row's position in a flattened grid.
    drawn : grid
        The units among the rows, n_h.
    rate : grid
        The probability of being drawn, π_h. NaN where it was not given.
    row_rate : ndarray of shape (n_classes, n_rows) or None
        Rates that vary by row, in place of `rate`. NaN where they were not given.
    held_out_rate : ndarray of shape (n_cells, n_classes, n_classes) or None
        Where a unit's own class moved its cell's rates: at [t, y, j], the rate that a unit of class y in cell t would
        have had in class j.
    unreachable : str or None
        Why no weights can stand for the whole population, if none can.
    """

    gives_shares: ClassVar[bool] = True

    rows: Rows
    group: np.ndarray
    stratum: np.ndarray
    drawn: np.ndarray
    rate: np.ndarray
    row_rate: np.ndarray | None = None
    held_out_rate: np.ndarray | None = None
    unreachable: str | None = None

    @classmethod
    def by_class_alone(cls, rows: Rows) -> Self:
        """One stratum per class, each with a rate of 1."""
        n_classes = len(rows.classes)
        drawn = count_codes(rows.outcome, n_classes, rows.frequency)[None]
        rows = replace(rows, cells=None)
        return cls(rows=rows, group=np.arange(n_classes), stratum=rows.outcome, drawn=drawn, rate=np.ones_like(drawn))

    # The layout

    @property
    def n_cells(self) -> int:
        """The number of cells that have rows."""
        return len(self.rows.cell_keys)

    @property
    def n_classes(self) -> int:
        return len(self.group)

    @property
    def separates_classes(self) -> bool:
        """Whether each class is a group of its own."""
        return self.drawn.shape[1] == self.n_classes

    @property
    def ignores_outcome(self) -> bool:
        """Whether all classes are one group, so that the draw depended on the cell at most."""
        return self.drawn.shape[1] == 1

    @property
    def membership(self) -> np.ndarray:
        """Ones at [g, j] where class j belongs to group g."""
        return (self.group == np.arange(self.drawn.shape[1])[:, None]).astype(float)

    def by_group(self, by_class: np.ndarray) -> np.ndarray:
        """Sum an array of shape (any, n_classes, any) over each group's classes. It may be the same array."""
        if np.array_equal(self.group, np.arange(self.n_classes)):
            return by_class
        return self.membership @ by_class

    @property
    def fitted_outcome(self) -> np.ndarray:
        """Each row's class, as the likelihood lays the rows out."""
        return self.rows.outcome

    # What the rates depend on

    @property
    def varies_by_row(self) -> bool:
        return self.row_rate is not None

    @property
    def varies_by_class_alone(self) -> bool:
        return not self.varies_by_row and len(self.drawn) == 1

    @property
    def is_uniform(self) -> bool:
        """Whether every unit is known to have had the same chance, so that nothing needs correcting."""
        return self.gives_shares and self.varies_by_class_alone and bool((self.rate == 1).all())

    @property
    def leaves_one_out(self) -> bool:
        """Whether a row's offsets are those that its cell would have had without it."""
        return self.held_out_rate is not None

    # Weights

    @cached_property
    def class_counts(self) -> np.ndarray:
        """The units of each class among the rows."""
        if self.separates_classes:
            return self.drawn.sum(axis=0)
        return count_codes(self.rows.outcome, self.n_classes, self.rows.frequency)

    @cached_property
    def class_totals(self) -> np.ndarray:
        """The design weights, summed by class."""
        if self.separates_classes and not self.varies_by_row:
            return (self.drawn * self.stratum_weights()).sum(axis=0)
        return count_codes(self.rows.outcome, self.n_classes, self.weights())

    @cached_property
    def class_shares(self) -> np.ndarray:
        """The share of each class in the population that the rows stand for."""
        return self.class_totals / self.class_totals.sum()

    @cached_property
    def rarest_weight(self) -> float:
        """The mean design weight of the class that is rarest in the population; of equally rare ones, the least."""
        has_rows = self.class_counts > 0
        totals, counts = self.class_totals[has_rows], self.class_counts[has_rows]
        is_rarest = totals <= totals.min() * (1 + 1e-9)
        return float(np.min((totals / counts)[is_rarest]))

    @property
    def heaviest_weight(self) -> float:
        """The largest design weight of one unit."""
        if self.varies_by_row:
            return float(unweigh(self.weights(), self.rows.frequency).max())
        return float(self.stratum_weights().max())

    def stratum_weights(self) -> np.ndarray:
        """The grid of 1 / π_h, with zero for strata that have no rows."""
        return np.divide(1.0, self.rate, out=np.zeros_like(self.rate), where=self.drawn > 0)

    def weights(self, scale: float = 1.0) -> np.ndarray:
        """Each row's frequency over its rate, times `scale`."""
        if self.row_rate is None:
            weights = (scale * self.stratum_weights()).ravel().take(self.stratum)
        else:
            weights = scale / np.take_along_axis(self.row_rate, self.rows.outcome[None], axis=0)[0]
        return weigh(weights, self.rows.frequency)

    def population_weights(self, scale: float = 1.0) -> np.ndarray:
        """`weights`, where they make the rows stand for the whole population; else an error."""
        self.check_reachable()
        return self.weights(scale)

    def scoring_weights(self) -> np.ndarray:
        """`population_weights`, on the scale that the design suggests."""
        return self.population_weights()

    def check_reachable(self, way_out: str = "") -> None:
        """Refuse whatever needs weights, if some of the population could never have been drawn."""
        if self.unreachable:
            way_out = way_out or "Use PriorCorrectedLogit or CosslettLogit, which correct for this."
            raise DesignError(f"{self.unreachable} {way_out} Or draw with min_controls=2.")

    # Offsets and variance

    def class_rates(self) -> ClassRates:
        """The rates whose logs are the offsets."""
        if self.row_rate is not None:
            rates = ClassRates(self.row_rate, None)
        elif self.held_out_rate is not None:
            rates = ClassRates(self.held_out_rate.reshape(-1, self.n_classes).T, self.stratum)
        else:
            rates = ClassRates(self.rate[: self.n_cells, self.group].T, self.rows.cell_codes)
        if np.isnan(rates.table).any():
            raise DesignError(
                "This correction needs the rate that each row would have had in every class, and the design lacks "
                "some. Give a rate for every label in every cell, as in SamplingRates({0: 'rate', 1: 1.0}), where "
                "'rate' holds the rate as a control, on the cases' rows too. Or weight instead (WESMLClassifier), "
                "which needs only each row's own rate."
            )
        return rates

    def variance(self) -> SamplingVariance:
        """What is random about the draw."""
        return IndependentDraws(self.rows.frequency)

    # Other views of the same draw

    def given_sizes(self) -> "Strata":
        """The draw, for an estimator that conditions on the number of rows in each stratum."""
        return self


@dataclass(frozen=True, kw_only=True)
class UnknownRates(Strata):
    """Rows that were drawn on the class, at rates that nobody knows. `rate` holds ones in their place."""

    gives_shares: ClassVar[bool] = False

    @cached_property
    def class_shares(self) -> np.ndarray:
        """The shares in the sample, which are all that is known."""
        return self.class_counts / self.class_counts.sum()

    def stratum_weights(self) -> np.ndarray:
        raise IdentificationError(
            "Weighting needs the population's shares, and UnknownShares does not give them. Give "
            "PopulationShares, or use PriorCorrectedLogit, whose slopes do not depend on them."
        )


def stratum_rates(sizes: np.ndarray, population: np.ndarray) -> np.ndarray:
    """The share of each stratum that these sizes take. A stratum with no population has a rate of 1."""
    return np.divide(sizes, population, out=np.ones(population.shape), where=population > 0)
