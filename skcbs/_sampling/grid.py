"""The strata of a population, counted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skcbs._designs.entries import spelled
from skcbs._designs.rows import Rows
from skcbs._designs.strata import stratum_rates
from skcbs._inputs.labels import count_codes, plain_list
from skcbs._sampling.select import tally


@dataclass(frozen=True)
class Population:
    """The strata of a population: cells by groups of classes, flattened.

    The stratum of cell c and group g is ``c * len(labels) + g``.

    Attributes
    ----------
    cells : list of tuple
    labels : list
        A label, or a frozenset of labels, for each group.
    stratum : ndarray of shape (n_rows,)
        Each row's stratum.
    population : ndarray of shape (n_strata,)
        How many there are to draw from: units, or rows if the frequencies are fractional.
    totals : ndarray of shape (n_strata,)
        The sum of the frequencies. It is `population` itself unless they are fractional.
    """

    cells: list[tuple]
    labels: list[Any]
    stratum: np.ndarray
    population: np.ndarray
    totals: np.ndarray

    @classmethod
    def count(cls, rows: Rows, units: np.ndarray | None, labels: list[Any], stratum: np.ndarray) -> "Population":
        """Count the strata. `units` are the frequencies, if those are whole numbers."""
        n_strata = len(rows.cell_keys) * len(labels)
        population = tally(stratum, n_strata, units)
        is_fractional = units is None and rows.frequency is not None
        totals = count_codes(stratum, n_strata, rows.frequency) if is_fractional else population
        return cls(rows.cell_keys, labels, stratum, population, totals)

    @classmethod
    def by_class(cls, rows: Rows, units: np.ndarray | None) -> "Population":
        """One stratum for each class in each cell."""
        stratum = rows.strata_codes(np.arange(len(rows.classes)))
        return cls.count(rows, units, plain_list(rows.classes), stratum)

    @property
    def has_cells(self) -> bool:
        """Whether there are cell columns. Without them the only cell is the empty tuple."""
        return len(self.cells[0]) > 0

    @property
    def counts_units(self) -> bool:
        """Whether sizes are in the unit of the totals. They count rows instead where frequencies are fractional."""
        return self.totals is self.population

    def table(self, values: np.ndarray) -> dict[Any, Any]:
        """A value for each stratum, keyed as designs take them."""
        keys = self.labels
        if self.has_cells:
            keys = [(*cell, label) for cell in self.cells for label in self.labels]
        return dict(zip(keys, values.tolist(), strict=True))

    def report(self, wanted: np.ndarray, drawn: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of a sampler's ``strata_``."""
        columns = {}
        if self.has_cells:
            cells = np.fromiter(map(spelled, self.cells), dtype=object)
            columns["cell"] = cells.repeat(len(self.labels))
        labels = np.fromiter(self.labels, dtype=object)
        columns["label"] = np.tile(labels, len(self.cells))
        columns["population"] = self.population
        columns["drawn"] = drawn
        columns["rate"] = self.rates(drawn)
        columns["shortfall"] = np.maximum(wanted - self.population, 0)
        return columns

    def rates(self, sizes: np.ndarray) -> np.ndarray:
        """The rates of these sizes, where a stratum that is short gives all that it has."""
        return np.minimum(stratum_rates(sizes, self.population), 1.0)
