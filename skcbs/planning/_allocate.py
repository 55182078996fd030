"""A budget of rows, spread over strata.

Neyman's allocation (Cochran 1977, section 5.5) makes n_h proportional to N_h S_h, where N_h is a stratum's population
and S_h the standard deviation of its units' influence.
"""

from typing import Any

import numpy as np
from scipy import optimize

from skcbs._designs.totals.strata import KnownShares, KnownTotals
from skcbs._docstrings import with_shared_text
from skcbs._inputs.frames import as_names
from skcbs._inputs.messages import check_number, listing
from skcbs.exceptions import DesignError
from skcbs.planning._pilot import Pilot

_LEAST_NEED = 1e-12  # of the greatest need; small enough to get rows only once every other stratum is full
# The logarithm of the multiplier lies between these. e⁻¹ gives no stratum a row, and e⁷⁰ gives the least need 10¹⁸.
_LOG_MULTIPLIERS = (-1, 70)


@with_shared_text
def allocate(
    model: Any,
    X: Any,
    y: Any,
    budget: int,
    *,
    terms: Any = None,
    min_size: int = 2,
    sample_weight: Any = None,
    cells: Any = None,
) -> dict[Any, int]:
    """Spread a budget of rows over the strata of a pilot fit, so that the coefficients are most precise.

    This is Neyman's allocation for the weighted estimator: each stratum's size is proportional to its population times
    the spread of its units' influence. It minimises the sum of the terms' variances, each relative to its variance in
    the whole population, and assumes that the pilot's model is right.

    Parameters
    ----------
    model : estimator or pipeline
        $pilot
        Its design's cells and classes are the strata.
    $pilot_rows
    budget : int
        The number of rows to draw, cases included.
    terms : str or list of str, default=None
        The coefficients that matter, named as in ``param_names_``. By default all the slopes.
    min_size : int, default=2
        The fewest rows to draw from a stratum. A stratum that has fewer gives all that it has.
    $pilot_values

    Returns
    -------
    dict
        The sizes, as ``{label: size}`` or ``{(cell, ..., label): size}``, to pass as ``ChoiceBasedSampler(sizes=...)``.
        No size is above its stratum's population, unless the design gives only shares.

    See Also
    --------
    ratio_curve : Shows how many controls per case are enough.
    skcbs.ChoiceBasedSampler : Draws the sizes.

    References
    ----------
    Cochran, W. G. (1977). Sampling Techniques, third edition. Wiley.

    Examples
    --------
    >>> from skcbs import PopulationCounts, WESMLClassifier
    >>> from skcbs.planning import allocate
    >>> X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
    >>> pilot = WESMLClassifier(PopulationCounts({0: 50_000, 1: 80})).fit(X, y)
    >>> allocate(pilot, X, y, budget=500)
    {0: 420, 1: 80}
    """
    check_number("budget", budget, whole=True)
    check_number("min_size", min_size, whole=True)
    pilot = Pilot.of(model, X, y, sample_weight, cells)
    strata, population = pilot.strata, pilot.population
    if isinstance(strata, KnownTotals):
        unseen = strata.population[strata.n_cells :].sum() / strata.population.sum()
        if unseen:
            raise DesignError(
                f"{unseen:.3%} of the population is in cells where the pilot has no row. Draw it with min_controls=2."
            )
    chosen = _chosen(pilot, as_names(terms, "terms"))
    # Each term counts by its variance relative to that in the whole population.
    importance = np.divide(1, pilot.std_errors(population) ** 2, out=np.zeros(len(chosen)), where=chosen)
    # Shares give no counts, so only the budget limits a stratum's size.
    most = np.where(population > 0, budget, 0) if isinstance(strata, KnownShares) else np.round(population)
    least = np.minimum(min_size, most)
    if not least.sum() <= budget <= most.sum():
        raise ValueError(
            f"budget must be from {least.sum():,.0f}, for min_size={min_size} rows per stratum, to the population's "
            f"{most.sum():,.0f}; got {budget:,}."
        )
    need = population * pilot.spreads(importance)  # N_h S_h
    sizes = _apportion(budget, need.ravel(), least.ravel(), most.ravel())
    keys = [(*cell, label) if cell else label for cell in strata.rows.cell_keys for label in pilot.predictor.labels]
    return dict(zip(keys, sizes.tolist(), strict=True))


def _chosen(pilot: Pilot, terms: list[Any]) -> np.ndarray:
    """Which terms the plan is for."""
    if not terms:
        return pilot.is_slope
    have_errors = pilot.predictor.coefficients.have_errors
    known = [term for term, has_error in zip(pilot.terms, have_errors, strict=True) if has_error]
    if strangers := [term for term in terms if term not in known]:
        raise ValueError(f"terms has {listing(strangers)}, but the pilot estimates only {listing(known)}.")
    return np.array([term in terms for term in pilot.terms])


def _apportion(budget: int, need: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Whole numbers that sum to the budget, in proportion to `need` between their limits."""
    # Strata of identical units need no more rows, but share what the others cannot take.
    need = np.maximum(need / (need.max() or 1), _LEAST_NEED)

    def sizes_at(log_multiplier: float) -> np.ndarray:
        return np.clip(np.exp(log_multiplier) * need, least, most)

    root = optimize.brentq(lambda x: sizes_at(x).sum() - budget, *_LOG_MULTIPLIERS, xtol=1e-13)
    exact = sizes_at(root)

    # Round down, and give the rows that are left to the largest remainders.
    sizes = np.floor(exact).astype(int)
    by_remainder = np.argsort(sizes - exact, kind="stable")
    sizes[by_remainder[: budget - sizes.sum()]] += 1
    return sizes
