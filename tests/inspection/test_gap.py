"""The variance of the specification test's statistic, against a list of every way that the outcomes can fall."""

from itertools import product

import numpy as np
import pytest

from skcbs.inspection._gap import _cumulants


@pytest.mark.parametrize("frequency", [None, np.array([2.0, 1.0, 2.0])])
@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_the_excess_variance_is_that_over_every_outcome(n_classes, frequency):
    rng, n_rows, df = np.random.default_rng(0), 3, 3
    chance = rng.uniform(0.01, 0.05, size=(n_classes, n_rows))
    chance[0] = 1 - chance[1:].sum(axis=0)
    influence = rng.normal(size=(n_classes, n_rows, df))
    influence -= np.einsum("jm,jmd->md", chance, influence)
    influence = influence @ np.diag([1.0, 0.5, 2.0])
    repeats = np.ones(n_rows, dtype=int) if frequency is None else frequency.astype(int)
    covariance = np.einsum("m,jm,jmd,jme->de", repeats, chance, influence, influence)
    influence = influence @ np.linalg.cholesky(np.linalg.inv(covariance))

    row_of_unit = np.arange(n_rows).repeat(repeats)
    outcomes = np.array(list(product(range(n_classes), repeat=len(row_of_unit))))
    probability = chance[outcomes, row_of_unit].prod(axis=1)
    statistic = (influence[outcomes, row_of_unit].sum(axis=1) ** 2).sum(axis=1)
    assert probability @ statistic == pytest.approx(df)
    variance = probability @ (statistic - df) ** 2

    trace, cumulant = _cumulants(influence.swapaxes(1, 2), chance)
    assert trace @ repeats == pytest.approx(df)
    assert cumulant @ repeats == pytest.approx(variance - 2 * df, rel=1e-10)
