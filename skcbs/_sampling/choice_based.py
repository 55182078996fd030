"""The sampler for case-control, matched and other choice-based draws."""

from copy import copy
from typing import Any

import numpy as np

from skcbs._designs.entries import read_table
from skcbs._designs.rows import Rows, read_rows
from skcbs._docstrings import with_shared_text
from skcbs._inputs.frames import as_names, get_column, is_lazy, take_rows
from skcbs._sampling.base import Draw, Sampler, generator, split_outcome
from skcbs._sampling.ids import id_numbers, id_order
from skcbs._sampling.keys import draw_by_id
from skcbs._sampling.lazy import LazyPopulation
from skcbs._sampling.plan import UNLIMITED, Plan, Rule
from skcbs._sampling.select import draw_rows, draw_units
from skcbs._sampling.units import input_positions, rows_taken, rows_with_units, whole_units
from skcbs.exceptions import DesignError


@with_shared_text
class ChoiceBasedSampler(Sampler):
    """Draw from population data on the outcome: by default every case, and `ratio` controls per case.

    Use it as an estimator's ``design``, as the first step of `skcbs.Pipeline`, or by hand through `fit_resample`.
    X may also be a Polars LazyFrame, a DuckDB relation, or a Dask or PySpark frame, with y the name of a column.
    Only the sample is then collected: as a Polars frame from Polars, and as a pandas frame from the others.

    Parameters
    ----------
    ratio : float, default=5
        The number of rows of each other class to draw per case, within each cell. A cell that is short gives all that
        it has.
    cells : str or list of str, default=None
        The columns of X to match on. A cell is one combination of their values, and a stratum is one label within one
        cell.
    min_controls : int, default=2
        The fewest rows of each other class that `ratio` draws from a cell, even from one without cases.
    sizes : table, default=None
        The number of rows to draw from each stratum, in place of `ratio` and `min_controls`. Keys are ``label``,
        ``(cell, ..., label)``, or the cell alone. A ``frozenset`` of labels is one stratum of several outcomes.
    rates : table, default=None
        The fraction of each stratum to draw, in place of `ratio` and `min_controls`, with keys like those of `sizes`.
        Fixed sizes are rounded to the nearest whole number, but never down to 0.
    scheme : {"standard", "bernoulli", "multinomial"}, default="standard"
        How the rows are drawn. "standard" draws exactly the sizes asked for. "bernoulli" keeps each row independently,
        at the rate that gives those sizes on average. "multinomial" lets each draw pick its stratum first, with those
        sizes as means. No row is drawn twice.
    pos_label : label, default=None
        The label of the cases. By default it is the rarest.
    id_column : str, default=None
        A column of unique ids. A seed then gives the same rows whatever their order or partitioning, and for integer
        and timestamp ids on every engine. The column is never a feature.
    $random_state

    Attributes
    ----------
    design_ : design
        How the sample was drawn, to pass to an estimator. A Bernoulli draw gives `SamplingRates`. A ratio within
        cells gives `MatchedSample` under the standard scheme, and `SamplingRates` under the multinomial. Any other
        draw gives `PopulationCounts`, with its sizes.
    $sampler_attributes

    See Also
    --------
    InformativeSampler : Favours the controls that look like cases.
    sample_matched_sets : Gives each case controls of its own.
    skcbs.planning.ratio_curve : Shows how many controls per case are enough.

    Examples
    --------
    >>> import numpy as np
    >>> from skcbs import ChoiceBasedSampler
    >>> X, y = np.arange(1000.0)[:, None], np.arange(1000) % 100 == 0
    >>> sampler = ChoiceBasedSampler(ratio=3, random_state=0)
    >>> X_sample, y_sample = sampler.fit_resample(X, y)
    >>> X_sample.shape
    (40, 1)
    >>> sampler.design_
    PopulationCounts(counts={False: 990, True: 10}, sizes={False: 30, True: 10})
    """

    def __init__(
        self,
        ratio: float = 5,
        *,
        cells: Any = None,
        min_controls: int = 2,
        sizes: Any = None,
        rates: Any = None,
        scheme: str = "standard",
        pos_label: Any = None,
        id_column: Any = None,
        random_state: Any = None,
    ) -> None:
        self.ratio = ratio
        self.cells = cells
        self.min_controls = min_controls
        self.sizes = sizes
        self.rates = rates
        self.scheme = scheme
        self.pos_label = pos_label
        self.id_column = id_column
        self.random_state = random_state

    def _cell_names(self) -> list[Any]:
        return as_names(self.cells, "cells")

    def _multiplied(self, factor: int) -> dict[str, Any]:
        if self.sizes is not None:
            return {"sizes": _times(self.sizes, "sizes", factor, UNLIMITED)}
        if self.rates is not None:
            return {"rates": _times(self.rates, "rates", factor, 1.0)}
        return {"ratio": factor * self.ratio, "min_controls": factor * self.min_controls}

    def _hidden_names(self) -> list[Any]:
        if not isinstance(self.id_column, str | int | None):
            raise DesignError(f"id_column takes the name of one column of X; got {type(self.id_column).__name__}.")
        return as_names(self.id_column, "id_column")

    def _draw(self, X: Any, y: Any, cells: Any = None, sample_weight: Any = None) -> Draw:
        rule = Rule(
            ratio=self.ratio,
            cells=copy(self.cells),
            min_controls=self.min_controls,
            sizes=self.sizes,
            rates=self.rates,
            scheme=self.scheme,
            pos_label=self.pos_label,
            id_column=self.id_column,
        )
        draw_from = self._draw_lazy if is_lazy(X) else self._draw_in_memory
        draw, plan = draw_from(X, y, cells, sample_weight, rule, generator(self.random_state))
        return self._record(draw, plan.design, plan.grid.report(plan.wanted, plan.sizes))

    def _draw_lazy(
        self, X: Any, y: Any, cells: Any, sample_weight: Any, rule: Rule, rng: np.random.Generator
    ) -> tuple[Draw, Plan]:
        if cells is not None or sample_weight is not None:
            raise DesignError(
                "A lazy frame has no row order for cells= or sample_weight= to follow. Name the cell columns in the "
                "sampler's constructor; to use weights, collect the frame first."
            )
        id_column = self.id_column if self._hidden_names() else None
        population = LazyPopulation(X, y, self._cell_names(), id_column)
        rows, _ = rows_with_units(population.rows)
        plan = rule.plan(rows, whole_units(rows.frequency), rng)
        return population.draw(plan, rng), plan

    def _draw_in_memory(
        self, X: Any, y: Any, cells: Any, sample_weight: Any, rule: Rule, rng: np.random.Generator
    ) -> tuple[Draw, Plan]:
        X, y = split_outcome(X, y)
        rows, kept = rows_with_units(read_rows(X, y, self._cell_names(), cells, sample_weight))
        ids = None
        if self._hidden_names():
            column = get_column(X, self.id_column, "id_column")
            if kept is not None:
                column = take_rows(column, kept)
            ids = id_numbers(column, self.id_column)
        units = whole_units(rows.frequency)
        plan = rule.plan(rows, units, rng)
        chosen, frequency = _choose(rows, units, ids, plan, rng)
        return Draw.at(input_positions(chosen, kept), X, y, cells, frequency), plan


def _times(table: Any, argument: str, factor: int, most: float) -> dict[Any, float]:
    keys, values, _ = read_table(table, argument)
    return {key if len(key) > 1 else key[0]: min(factor * value, most) for key, value in zip(keys, values, strict=True)}


def _choose(
    rows: Rows, units: np.ndarray | None, ids: Any, plan: Plan, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """The positions of the drawn rows, and their frequencies in the sample."""
    stratum, population = plan.grid.stratum, plan.grid.population
    if units is not None and units.max() > 1:
        # In the order of the ids, the same seed takes the same units however the rows are ordered.
        order = slice(None) if ids is None else id_order(ids)
        taken = np.empty(len(units))
        taken[order] = draw_units(stratum[order], units[order], plan.sizes, rng)
        return rows_taken(taken)
    if ids is None:
        chosen = draw_rows(stratum, population, plan.sizes, rng)
    else:
        chosen = draw_by_id(ids, stratum, population, plan.sizes, rng)
    return chosen, take_rows(rows.frequency, chosen)
