"""Samples with every case, and controls matched to them by cell."""

from typing import Any

import numpy as np

from skcbs._designs.base import ClassMix, Design, refuse_population_data
from skcbs._designs.coverage import rowless_totals
from skcbs._designs.entries import read_table
from skcbs._designs.rows import Rows
from skcbs._designs.strata import Strata, stratum_rates
from skcbs._designs.tables import Table, align_table
from skcbs._designs.totals import doubt_own_counts, population_of
from skcbs._inputs.labels import label_position, plain_list
from skcbs._inputs.messages import check_number
from skcbs.exceptions import DesignError

# A Poisson count of cases is 1 in this many cells, and 0 in none, too rarely to be chance.
_LONE_CASE_CELLS = 10


class MatchedSample(Design):
    """A sample of every case, and of `ratio` controls a case within each cell.

    The rates follow from the rule and not from the rows present, so a fold of the sample still fits, however thin
    the cells are. Rows from only some of the cells stand for the population of those cells.

    Parameters
    ----------
    counts : table
        The population's size by cell and label, in any form that `PopulationCounts` takes. List the cells without
        cases too.
    ratio : float
        Controls drawn a case, from each other class. A cell with ``N`` cases gives ``floor(ratio * N + 0.5)``, or all
        that it has.
    cells : str or list of str, optional
        The columns of X that were matched on.
    min_controls : int, default=0
        The fewest controls drawn from any cell. With 0, cells without cases were never sampled: `WESMLClassifier`
        refuses that, and `PriorCorrectedLogit` and `CosslettLogit` correct for it.
    pos_label : label, optional
        The label of the cases. By default, the rarest in `counts`.

    Examples
    --------
    >>> from skcbs import MatchedSample
    >>> counts = {("north", 0): 900, ("north", 1): 4, ("south", 0): 700, ("south", 1): 0}
    >>> design = MatchedSample(counts, ratio=3, cells="region", min_controls=2)
    """

    def __init__(
        self, counts: Any, *, ratio: float, cells: Any = None, min_controls: int = 0, pos_label: Any = None
    ) -> None:
        self.counts = counts
        self.ratio = ratio
        self.cells = cells
        self.min_controls = min_controls
        self.pos_label = pos_label

    def _resolve(self, rows: Rows) -> Strata:
        check_number("ratio", self.ratio)
        check_number("min_controls", self.min_controls, zero=True, whole=True)
        table = align_table(read_table(self.counts, "counts"), rows, "counts")
        if any(isinstance(label, frozenset) for label in table.labels):
            raise DesignError("MatchedSample needs a count for each label in each cell. Use PopulationCounts.")
        population, drawn = population_of(table), table.present
        case = case_position(rows.classes, population.sum(axis=0), self.pos_label)
        planned = self._planned(table, population, case)
        excess = drawn > planned * (1 + 1e-9)
        if excess.any():
            raise DesignError(
                f"The rows outnumber what the rule draws in {table.keys(excess)}: {drawn[excess][0]:g} against "
                f"{planned[excess][0]:g}. Check counts, ratio and min_controls, or describe the sample with "
                "PopulationCounts. If these rows are population data, score them with no weights."
            )
        n_cells, unreachable = len(rows.cell_keys), self._unreachable(population, planned, case)
        rowless = rowless_totals(drawn, planned, population, n_cells)
        if rowless is not None:
            drawn = drawn[: n_cells + 1]
            planned, population = (
                np.vstack([g[:n_cells], r]) for g, r in zip((planned, population), rowless, strict=True)
            )
        whole_cells = np.array_equal(drawn[:n_cells], planned[:n_cells])
        kept = np.ones(len(table.labels)) if whole_cells else drawn.sum(axis=0) / planned.sum(axis=0)
        return Strata(
            rows,
            "counts",
            table.group,
            table.stratum,
            drawn,
            rate=kept * stratum_rates(planned, population),
            census=population,
            population=population,
            planned=planned,
            held_out_rate=kept * self._held_out_rates(population[:n_cells], case),
            unreachable=unreachable,
        )

    def _planned(self, table: Table, population: np.ndarray, case: int) -> np.ndarray:
        return matched_sizes(population, case, self.ratio, self.min_controls)

    def _held_out_rates(self, population: np.ndarray, case: int) -> np.ndarray:
        """Move one unit from class y to class j, and see what rate the rule then gives class j."""
        unit = np.eye(population.shape[1])
        moved = np.maximum(population[:, None, None] - unit[:, None], 0) + unit
        sizes = matched_sizes(moved, case, self.ratio, self.min_controls)
        return np.diagonal(sizes, axis1=2, axis2=3) / np.diagonal(moved, axis1=2, axis2=3)

    def _unreachable(self, population: np.ndarray, planned: np.ndarray, case: int) -> str | None:
        remedy = "Use PriorCorrectedLogit or CosslettLogit, which correct for this, or draw with min_controls=2."
        missed = population[planned == 0].sum() / population.sum()
        if missed:
            return (
                f"{missed:.3%} of the population is in cells that gave no controls (min_controls={self.min_controls}), "
                f"so no weights can stand for it. {remedy}"
            )
        cases = population[:, case]
        if not self.min_controls and cases.all() and np.count_nonzero(cases == 1) >= _LONE_CASE_CELLS:
            return (
                "counts has many cells with one case and no cell with none, so the cells without cases seem to have "
                f"been left out, and no weights can stand for them. {remedy}"
            )
        return None

    def _scored_strata(self, rows: Rows) -> Strata:
        """`_resolve`, for rows that must be part of the sample."""
        strata = self._resolve(rows)
        assert strata.planned is not None and strata.population is not None
        # A fold of whole cells has its own mix of strata, and is plainly not population data.
        if not np.array_equal(strata.drawn[: strata.n_cells], strata.planned[: strata.n_cells]):
            grids = strata.drawn, strata.planned, strata.population
            refuse_population_data(*grids)
            # Rows that pass for a subgroup of the cells are still given away by their mix of classes.
            refuse_population_data(*(grid.sum(axis=0) for grid in grids))
        return strata

    def _scoring_weights(self, rows: Rows, fitted: ClassMix | None = None) -> np.ndarray:
        strata = self._scored_strata(rows)
        assert strata.population is not None
        if strata.unreachable:
            raise DesignError(
                "Cells without cases gave no controls, so no weights make these rows stand for the population. To "
                "compare models on this sample, pass scoring=population_scorer('conditional_log_loss', design). For "
                "population figures, draw with min_controls=2."
            )
        return strata.weights() * (strata.population.sum(axis=0) / strata.class_totals).take(rows.outcome)

    def _doubt(self, strata: Strata) -> str | None:
        return doubt_own_counts(strata)

    def _describe(self) -> str:
        return f"matched sample, {self.ratio:g} controls a case and at least {self.min_controls} a cell"


def matched_sizes(population: np.ndarray, case: int, ratio: float, min_controls: int) -> np.ndarray:
    """What the matching rule draws from counts whose last axis is the class."""
    wanted = np.maximum(np.floor(ratio * population[..., case, None] + 0.5), min_controls)
    sizes = np.minimum(population, wanted)
    sizes[..., case] = population[..., case]
    return sizes


def case_position(classes: np.ndarray, totals: np.ndarray, pos_label: Any) -> int:
    """The position of the cases among the classes: `pos_label`, or the rarest (the last of equals)."""
    if pos_label is None:
        return len(totals) - 1 - int(np.argmin(totals[::-1]))
    return label_position(plain_list(classes), pos_label, "pos_label", DesignError)
