"""Cosslett's multipliers, against the equations that define them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcbs._likelihoods.multipliers import InnerProblem


@pytest.mark.parametrize("is_feasible", [True, False])
def test_multipliers_solve_every_cell_and_are_fixed_in_a_stratum_drawn_whole(is_feasible):
    rng = np.random.default_rng(0)
    cells = np.repeat(np.arange(30), 12)
    proba = rng.dirichlet([20, 2, 1], size=len(cells)).T
    drawn = np.full((30, 3), 4.0)
    undrawn = np.column_stack([rng.integers(100, 900, 30), rng.integers(1, 40, 30), np.arange(30) % 3])
    inner = InnerProblem(cells, None, drawn + undrawn, drawn)
    guess = inner.start()
    if not is_feasible:
        guess[::4, 0] = -1e4
    with np.errstate(invalid="ignore"):
        multipliers = inner.minimize(proba, guess).values

    # Scott and Wild (1997): λ_g = N_t − (N_g − n_g) / Q_g, at the fitted shares Q.
    ratio = proba / (multipliers[cells].T * proba).sum(axis=0)
    shares = np.column_stack([np.bincount(cells, of_group) for of_group in ratio])
    cell_size = (drawn + undrawn).sum(axis=1, keepdims=True)
    assert_allclose(multipliers, cell_size - undrawn / shares, rtol=1e-9)
    assert_allclose(shares.sum(axis=1), 1, rtol=1e-9)
