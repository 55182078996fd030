"""Which cells a part of a matched sample stands for."""

import numpy as np


def rowless_totals(drawn: np.ndarray, planned: np.ndarray, population: np.ndarray, n_cells: int) -> np.ndarray | None:
    """What to put in place of the cells with no rows, which follow the first `n_cells`: their sizes and population.

    A random fold misses some thin cells by chance, and still stands for them: the answer is then None. A subgroup of
    the cells does not stand for the rest. Chance may have emptied some of its own too, and their totals, of shape
    (2, n_classes), are estimated from the cells that it kept (Horvitz and Thompson 1952).
    """
    sizes, n_rows = planned.sum(axis=1), drawn.sum()
    missed = (1 - min(n_rows / sizes.sum(), 1.0)) ** sizes
    if sizes[n_cells:].sum() <= sizes @ missed + 4 * np.sqrt(sizes**2 @ (missed * (1 - missed))):
        return None
    own = sizes[:n_cells]
    fraction, others = min(n_rows / own.sum(), 1.0), np.zeros(n_cells)
    for _ in range(100):
        others = 1 / (1 - (1 - fraction) ** own) - 1
        fraction = min(n_rows / (own @ (1 + others)), 1.0)
    # Cells that the rule never draws from leave no trace, so they are taken to shrink like the rest.
    undrawn = population[sizes == 0].sum(axis=0) * (own @ (1 + others)) / sizes.sum()
    return np.array([others @ planned[:n_cells], others @ population[:n_cells] + undrawn])
