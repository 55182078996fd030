"""How many units each stratum gives, and the design that describes the result. Never sees X."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.entries import read_table
from skcbs._designs.event import case_position
from skcbs._designs.matched import MatchedSample, matched_sizes
from skcbs._designs.rates import SamplingRates
from skcbs._designs.rows import Rows
from skcbs._designs.strata import stratum_rates
from skcbs._designs.tables import align_table
from skcbs._designs.totals import PopulationCounts
from skcbs._inputs.labels import count_codes, plain_list
from skcbs._inputs.messages import check_choice, check_number, listing
from skcbs._sampling.select import tally
from skcbs.exceptions import DesignError


@dataclass(frozen=True)
class Grid:
    """The strata of a population: cells by groups of classes, flattened.

    Attributes
    ----------
    cells : list of tuple
    labels : list
        A label, or a frozenset of labels, for each group.
    stratum : ndarray of shape (n_rows,)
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
    def count(cls, rows: Rows, units: np.ndarray | None, labels: list[Any], stratum: np.ndarray) -> "Grid":
        """Count the strata. `units` are the frequencies, if those are whole numbers."""
        size = len(rows.cell_keys) * len(labels)
        population = tally(stratum, size, units)
        fractional = units is None and rows.frequency is not None
        totals = count_codes(stratum, size, rows.frequency) if fractional else population
        return cls(rows.cell_keys, labels, stratum, population, totals)

    @classmethod
    def by_class(cls, rows: Rows, units: np.ndarray | None) -> "Grid":
        """One stratum for each class in each cell."""
        return cls.count(rows, units, plain_list(rows.classes), rows.strata_codes(np.arange(len(rows.classes))))

    @property
    def counts_units(self) -> bool:
        """Whether sizes are in the unit of the totals. They count rows instead where frequencies are fractional."""
        return self.totals is self.population

    def table(self, values: np.ndarray) -> dict[Any, Any]:
        """A value for each stratum, keyed as designs take them."""
        keys = [(*cell, label) for cell in self.cells for label in self.labels] if self.cells[0] else self.labels
        return dict(zip(keys, values.tolist(), strict=True))

    def report(self, wanted: np.ndarray, drawn: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of a sampler's ``strata_``."""
        cells = np.fromiter((cell[0] if len(cell) == 1 else cell for cell in self.cells), dtype=object)
        return ({"cell": cells.repeat(len(self.labels))} if self.cells[0] else {}) | {
            "label": np.tile(np.fromiter(self.labels, dtype=object), len(self.cells)),
            "population": self.population,
            "drawn": drawn,
            "rate": self.rates(drawn),
            "shortfall": np.maximum(wanted - self.population, 0),
        }

    def rates(self, sizes: np.ndarray) -> np.ndarray:
        """The rates of these sizes, where a stratum that is short gives all that it has."""
        return np.minimum(stratum_rates(sizes, self.population), 1.0)


@dataclass(frozen=True)
class Plan:
    """What was asked of each stratum, what it gives this time, and the design of such a sample."""

    grid: Grid
    wanted: np.ndarray
    sizes: np.ndarray
    design: Design


@dataclass(frozen=True)
class Rule:
    """The arguments of `ChoiceBasedSampler` that decide the sizes."""

    ratio: Any
    cells: Any
    min_controls: int
    sizes: Any
    rates: Any
    scheme: str
    pos_label: Any
    id_column: Any

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, ["standard", "bernoulli", "multinomial"])
        check_number("min_controls", self.min_controls, zero=True, whole=True)
        if self.sizes is not None and self.rates is not None:
            raise DesignError("sizes and rates were both given. Each fixes the draw, so give only one.")
        if self.sizes is None and self.rates is None:
            check_number("ratio", self.ratio)

    def plan(self, rows: Rows, units: np.ndarray | None, rng: np.random.Generator) -> Plan:
        """Apply the rule to the population's rows, or to one row a stratum with its count as frequency."""
        matched = None
        if self.sizes is not None:
            grid, wanted, rates = self._by_sizes(rows, units)
        elif self.rates is not None:
            grid, wanted, rates = self._by_rates(rows, units)
        else:
            grid = Grid.by_class(rows, units)
            wanted, matched = self._by_ratio(grid, rows.classes)
            rates = grid.rates(wanted)
        if self.scheme == "bernoulli":
            # Given their number, the units kept by independent draws are a uniform draw of that size.
            return Plan(grid, wanted, rng.binomial(grid.population, rates), self._rates_design(grid, rates, matched))
        sizes = np.minimum(wanted, grid.population)
        if self.scheme == "multinomial" and matched is not None:
            # Thin cells need the rule's rates. Those hold only if no draw overflows its stratum.
            sizes = _multinomial(sizes, grid.population, rng, fixed=sizes + 5 * np.sqrt(sizes) >= grid.population)
            return Plan(grid, wanted, sizes, self._rates_design(grid, rates, matched))
        if self.scheme == "multinomial":
            sizes = _multinomial(sizes, grid.population, rng, fixed=sizes == grid.population)
        return Plan(grid, wanted, sizes, matched or self._counts_design(grid, wanted, sizes))

    def _counts_design(self, grid: Grid, wanted: np.ndarray, sizes: np.ndarray) -> PopulationCounts:
        # A stratum that gave all it had keeps the size that was asked of it, which decides its units' held-out rates.
        declared = np.where(sizes == grid.population, np.maximum(wanted, sizes), sizes)
        return PopulationCounts(
            grid.table(grid.totals),
            cells=self.cells,
            sizes=grid.table(declared) if grid.counts_units else None,
            proportional=self.rates is not None,
            ignore_columns=self.id_column,
        )

    def _by_ratio(self, grid: Grid, classes: np.ndarray) -> tuple[np.ndarray, MatchedSample | None]:
        shape = len(grid.cells), len(classes)
        case = case_position(classes, grid.totals.reshape(shape).sum(axis=0), self.pos_label)
        unlimited = np.where(np.arange(len(classes)) == case, grid.population.reshape(shape), 2.0**62)
        wanted = matched_sizes(unlimited, case, self.ratio, self.min_controls).astype(np.int64).ravel()
        if not grid.cells[0] or not grid.counts_units:
            return wanted, None
        return wanted, MatchedSample(
            grid.table(grid.population),
            ratio=self.ratio,
            cells=self.cells,
            min_controls=self.min_controls,
            pos_label=self.pos_label,
            ignore_columns=self.id_column,
        )

    def _by_sizes(self, rows: Rows, units: np.ndarray | None) -> tuple[Grid, np.ndarray, np.ndarray]:
        grid, values = self._read(self.sizes, "sizes", rows, units)
        sizes = np.nan_to_num(values)
        if (sizes % 1).any():
            raise DesignError(
                f"sizes must hold whole numbers of rows; got {listing(sizes[sizes % 1 > 0], 3)}. For fractions, "
                "use rates."
            )
        wanted = np.minimum(sizes, 2.0**62).astype(np.int64)
        return grid, wanted, grid.rates(wanted)

    def _by_rates(self, rows: Rows, units: np.ndarray | None) -> tuple[Grid, np.ndarray, np.ndarray]:
        grid, values = self._read(self.rates, "rates", rows, units)
        rates = np.nan_to_num(values, nan=1.0)
        if (rates > 1).any():
            raise DesignError(
                f"rates must hold fractions of at most 1; got {listing(rates[rates > 1], 3)}. Divide percentages by "
                "100. For numbers of rows, use sizes."
            )
        expected = rates * grid.population
        # Rounding must not empty a stratum: nothing would stand for its population.
        return grid, np.maximum(np.floor(expected + 0.5), expected > 0).astype(np.int64), rates

    def _read(self, given: Any, argument: str, rows: Rows, units: np.ndarray | None) -> tuple[Grid, np.ndarray]:
        entries = read_table(given, argument)
        table = align_table(entries, replace(rows, frequency=None), argument)
        grid = Grid.count(rows, units, table.labels, table.stratum)
        values = table.values[: len(grid.cells)].ravel()
        if not values[grid.population > 0].any():
            raise DesignError(f"{argument} is 0 for every stratum of the data, so nothing would be drawn.")
        return grid, values

    def _rates_design(self, grid: Grid, rates: np.ndarray, matched: MatchedSample | None) -> Design:
        never = (rates == 0) & (grid.population > 0)
        if never.any():
            strata = listing(key for key, missed in grid.table(never).items() if missed)
            raise DesignError(
                f"scheme={self.scheme!r} would never draw from {strata}, "
                "so nothing would stand for them. Give those strata a size or rate above 0; with a ratio, set "
                "min_controls to 1 or more."
            )
        table = grid.table(np.where(rates > 0, rates, 1.0))
        return SamplingRates(table, cells=self.cells, rule=matched, ignore_columns=self.id_column)


def _multinomial(
    sizes: np.ndarray, population: np.ndarray, rng: np.random.Generator, *, fixed: np.ndarray
) -> np.ndarray:
    """Random sizes with these means. Each stratum's first unit is certain, so chance never leaves one empty."""
    first = np.minimum(sizes, 1)
    rest = sizes - first
    drawn = first + rng.multinomial(rest.sum(), rest / max(rest.sum(), 1))
    return np.where(fixed, sizes, np.minimum(drawn, population))
