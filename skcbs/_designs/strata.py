"""The one value that every design resolves to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from skcbs._designs.rows import Rows
from skcbs._inputs.labels import count_codes
from skcbs._numerics.caching import cached_property
from skcbs.exceptions import DesignError, IdentificationError

_CONTROLS_A_FEATURE = 20


@dataclass(frozen=True)
class Strata:
    """How these rows were drawn. Grids have shape (n_cells, n_groups); a group is one class or several.

    Attributes
    ----------
    rows : Rows
    known : {"shares", "counts", "rates", "nothing"}
        What is known of the population, and so what is random.
    group : ndarray of shape (n_classes,)
        The group of each class.
    stratum : ndarray of shape (n_rows,)
        Each row's position in a flattened grid.
    drawn : grid
        Units in the sample, n_h.
    rate : grid
        The probability of being drawn, π_h; under shares, up to one factor. NaN where it was not given.
    census : grid
        The number of units whose count gave each stratum's share: N_h for counts, m·Q_h for a survey of m,
        infinity for exact shares, and n_h for rates.
    population : grid or None
        The counts N_h or the shares Q_h.
    planned : grid or None
        The sizes that a matching rule draws. The rows may be a part of that sample.
    held_out_rate : ndarray of shape (n_cells, n_classes, n_classes) or None
        At [t, y, j], the rate that a unit of class y would have had in class j, where its class moves the rates.
    row_rate : ndarray of shape (n_classes, n_rows) or None
        Rates that vary by row, in place of `rate`. NaN where they were not given.
    unreachable : str or None
        Why weighting cannot stand for the whole population, if it cannot.
    """

    rows: Rows
    known: Literal["shares", "counts", "rates", "nothing"]
    group: np.ndarray
    stratum: np.ndarray
    drawn: np.ndarray
    rate: np.ndarray
    census: np.ndarray
    population: np.ndarray | None = None
    planned: np.ndarray | None = None
    held_out_rate: np.ndarray | None = None
    row_rate: np.ndarray | None = None
    unreachable: str | None = None

    @property
    def n_cells(self) -> int:
        """The number of cells that have rows. They come first in the grids."""
        return len(self.rows.cell_keys)

    @property
    def by_class(self) -> bool:
        """Whether the rates depend on the class and on nothing else."""
        return self.row_rate is None and len(self.drawn) == 1

    @property
    def is_uniform(self) -> bool:
        """Whether every unit is known to have had a rate of 1."""
        return self.known != "nothing" and self.by_class and bool((self.rate == 1).all())

    @property
    def sizes(self) -> np.ndarray:
        """The grid of sizes that the draw held fixed."""
        return self.drawn if self.planned is None else self.planned

    @property
    def fixedness(self) -> np.ndarray:
        """The grid of 1/n_h - 1/N_h: the variance of a log rate that the design removes by fixing the sizes."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.sizes > 0, 1 / self.sizes - 1 / self.census, 0.0)

    @property
    def membership(self) -> np.ndarray:
        """Ones at [g, j] where class j belongs to group g."""
        return (self.group == np.arange(self.drawn.shape[1])[:, None]).astype(float)

    @cached_property
    def class_counts(self) -> np.ndarray:
        """Units of each class in the sample."""
        if self.drawn.shape[1] == len(self.group):
            return self.drawn.sum(axis=0)
        return count_codes(self.rows.outcome, len(self.group), self.rows.frequency)

    @cached_property
    def class_totals(self) -> np.ndarray:
        """The design weights summed by class."""
        if self.row_rate is None and self.drawn.shape[1] == len(self.group):
            return (self.drawn * self.stratum_weights()).sum(axis=0)
        return count_codes(self.rows.outcome, len(self.group), self.weights())

    @property
    def class_shares(self) -> np.ndarray:
        """The share of each class in the population: known, or else estimated by weighting."""
        if self.population is not None and self.drawn.shape[1] == len(self.group):
            return self.population.sum(axis=0) / self.population.sum()
        return self.class_totals / self.class_totals.sum()

    @property
    def rarest_weight(self) -> float:
        """The mean design weight of the class that is rarest in the population."""
        totals = self.class_totals
        return float(np.min((totals / self.class_counts)[totals <= totals.min() * (1 + 1e-9)]))

    def overfits(self, n_features: int) -> bool:
        """Whether a thinned class has so few rows for these features that a linear fit's mean risk is far too high.

        The fit learns to keep the drawn controls' risks low, and the controls that were left out get no such help.
        """
        if n_features < 20 or self.known == "nothing":
            return False
        thinned = self.class_counts / self.class_shares < 0.5 * np.max(self.class_counts / self.class_shares)
        return bool(thinned.any() and self.class_counts[thinned].sum() < _CONTROLS_A_FEATURE * n_features)

    def stratum_weights(self) -> np.ndarray:
        """The grid of 1/π_h, with zero for strata that have no rows."""
        if self.known == "nothing":
            raise IdentificationError(
                "Weighting needs the population's shares, and UnknownShares does not give them. Give "
                "PopulationShares, or use PriorCorrectedLogit, whose slopes do not depend on them."
            )
        return np.divide(1.0, self.rate, out=np.zeros_like(self.rate), where=self.drawn > 0)

    def weights(self, scale: float = 1.0) -> np.ndarray:
        """Each row's frequency over its rate, times `scale`."""
        if self.row_rate is None:
            weights = (scale * self.stratum_weights()).ravel().take(self.stratum)
        else:
            weights = scale / np.take_along_axis(self.row_rate, self.rows.outcome[None], axis=0)[0]
        return weights if self.rows.frequency is None else weights * self.rows.frequency

    def population_weights(self, scale: float = 1.0) -> np.ndarray:
        """`weights`, where they make the rows stand for the whole population; else an error."""
        if self.unreachable:
            raise DesignError(self.unreachable)
        return self.weights(scale)

    def class_rates(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The rate that each row would have had in each class, as a table and the rows' positions in it.

        Row i's rates are ``table[:, codes[i]]``. Where codes is None, the table has one column a row, or one in all.
        """
        if self.row_rate is not None:
            table, codes = self.row_rate, None
        elif self.held_out_rate is not None:
            table, codes = self.held_out_rate.reshape(-1, len(self.group)).T, self.stratum
        else:
            table = self.rate[: self.n_cells, self.group].T
            codes = None if self.rows.cells is None else self.rows.cells.codes
        if np.isnan(table).any():
            raise DesignError(
                "This correction needs the rate that each row would have had in every class, and the design lacks "
                "some. Give a rate for every label in every cell, as in SamplingRates({0: 'rate', 1: 1.0}), where "
                "'rate' holds the rate as a control, on the cases' rows too. Or weight instead (WESMLClassifier), "
                "which needs only each row's own rate."
            )
        return table, codes


def stratum_rates(sizes: np.ndarray, population: np.ndarray) -> np.ndarray:
    """The share of each stratum that these sizes take. A stratum with no population has a rate of 1."""
    return np.divide(sizes, population, out=np.ones(population.shape), where=population > 0)
