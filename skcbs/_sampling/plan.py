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
from skcbs._designs.tables import align_table
from skcbs._designs.totals import PopulationCounts
from skcbs._inputs.messages import check_choice, check_number, listing
from skcbs._sampling.grid import Population
from skcbs._sampling.select import SAFE_DEVIATIONS
from skcbs.exceptions import DesignError

# A size beyond any population, which a float holds exactly and which still fits in 64 bits.
UNLIMITED = 2.0**62


@dataclass(frozen=True)
class Plan:
    """What was asked of each stratum, what it gives this time, and the design of such a sample."""

    grid: Population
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
        """Apply the rule to the population's rows, or to one row per stratum with its count as frequency."""
        matched = None
        if self.sizes is not None:
            grid, wanted, rates = self._by_sizes(rows, units)
        elif self.rates is not None:
            grid, wanted, rates = self._by_rates(rows, units)
        else:
            grid = Population.by_class(rows, units)
            wanted, matched = self._by_ratio(grid, rows.classes)
            rates = grid.rates(wanted)

        if self.scheme == "bernoulli":
            # Given their number, the units kept by independent draws are a uniform draw of that size.
            sizes = rng.binomial(grid.population, rates)
            return Plan(grid, wanted, sizes, self._rates_design(grid, rates, matched))

        sizes = np.minimum(wanted, grid.population)
        if self.scheme == "multinomial" and matched is not None:
            # The design states the rule's rates, which offsets need in small cells.
            # A size that was cut to its stratum's count would lower its rate, so strata at that risk keep fixed sizes.
            may_overflow = sizes + SAFE_DEVIATIONS * np.sqrt(sizes) >= grid.population
            sizes = _multinomial(sizes, grid.population, rng, fixed=may_overflow)
            return Plan(grid, wanted, sizes, self._rates_design(grid, rates, matched))
        if self.scheme == "multinomial":
            sizes = _multinomial(sizes, grid.population, rng, fixed=sizes == grid.population)
        if matched is not None:
            return Plan(grid, wanted, sizes, matched)
        return Plan(grid, wanted, sizes, self._counts_design(grid, wanted, sizes))

    def _counts_design(self, grid: Population, wanted: np.ndarray, sizes: np.ndarray) -> PopulationCounts:
        # A stratum that gave all it had declares the size that was asked of it.
        # That size decides what its rate would have been with one more unit.
        declared = np.where(sizes == grid.population, np.maximum(wanted, sizes), sizes)
        return PopulationCounts(
            grid.table(grid.totals),
            cells=self.cells,
            sizes=grid.table(declared) if grid.counts_units else None,
            proportional=self.rates is not None,
            ignore_columns=self.id_column,
        )

    def _by_ratio(self, grid: Population, classes: np.ndarray) -> tuple[np.ndarray, MatchedSample | None]:
        """The sizes that the ratio asks for; and the design, if whole units are matched within cells."""
        shape = len(grid.cells), len(classes)
        class_totals = grid.totals.reshape(shape).sum(axis=0)
        case = case_position(classes, class_totals, self.pos_label)
        # What the rule would take if the other classes never ran short.
        available = np.full(shape, UNLIMITED)
        available[:, case] = grid.population.reshape(shape)[:, case]
        wanted = matched_sizes(available, case, self.ratio, self.min_controls).astype(np.int64).ravel()
        if not grid.has_cells or not grid.counts_units:
            return wanted, None
        return wanted, MatchedSample(
            grid.table(grid.population),
            ratio=self.ratio,
            cells=self.cells,
            min_controls=self.min_controls,
            pos_label=self.pos_label,
            ignore_columns=self.id_column,
        )

    def _by_sizes(self, rows: Rows, units: np.ndarray | None) -> tuple[Population, np.ndarray, np.ndarray]:
        """The strata of ``sizes``, with the size and the rate of each."""
        grid, values = self._read(self.sizes, "sizes", rows, units)
        sizes = np.nan_to_num(values)
        if (sizes % 1).any():
            raise DesignError(
                f"sizes must hold whole numbers of rows; got {listing(sizes[sizes % 1 > 0], 3)}. For fractions, "
                "use rates."
            )
        wanted = np.minimum(sizes, UNLIMITED).astype(np.int64)
        return grid, wanted, grid.rates(wanted)

    def _by_rates(self, rows: Rows, units: np.ndarray | None) -> tuple[Population, np.ndarray, np.ndarray]:
        """The strata of ``rates``, with the size and the rate of each."""
        grid, values = self._read(self.rates, "rates", rows, units)
        rates = np.nan_to_num(values, nan=1.0)
        if (rates > 1).any():
            raise DesignError(
                f"rates must hold fractions of at most 1; got {listing(rates[rates > 1], 3)}. Divide percentages by "
                "100. For numbers of rows, use sizes."
            )
        expected = rates * grid.population
        nearest = np.floor(expected + 0.5)
        # Rounding must not empty a stratum: nothing would stand for its population.
        fewest = np.where(expected > 0, 1, 0)
        return grid, np.maximum(nearest, fewest).astype(np.int64), rates

    def _read(self, given: Any, argument: str, rows: Rows, units: np.ndarray | None) -> tuple[Population, np.ndarray]:
        """The strata of a table, and its value for each. Only an empty stratum can lack one, and has NaN."""
        entries = read_table(given, argument)
        table = align_table(entries, replace(rows, frequency=None), argument)
        grid = Population.count(rows, units, table.labels, table.stratum)
        values = table.values[: len(grid.cells)].ravel()
        if not values[grid.population > 0].any():
            raise DesignError(f"{argument} is 0 for every stratum of the data, so nothing would be drawn.")
        return grid, values

    def _rates_design(self, grid: Population, rates: np.ndarray, matched: MatchedSample | None) -> Design:
        """The design of a draw with random sizes. An empty stratum that has no rate is given 1."""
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
    """Random sizes with these means. Each stratum's first unit is certain, so chance never leaves one empty.

    The strata that are `fixed` keep their sizes, so the total varies too.
    No size exceeds its `population`, which lowers the mean of a stratum that is nearly all wanted.
    """
    first = np.minimum(sizes, 1)
    rest = sizes - first
    n_rest = rest.sum()
    drawn = first + rng.multinomial(n_rest, rest / max(n_rest, 1))
    return np.where(fixed, sizes, np.minimum(drawn, population))
