"""The recalibration's estimate, against a general optimiser."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from skcbs._estimation.recalibration import estimate_correction


@pytest.mark.parametrize("slope", [None, 1.0])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_correction_maximises_the_likelihood_with_its_prior(n_classes, slope):
    rng = np.random.default_rng(0)
    utilities = rng.normal(size=(120, n_classes))
    outcome = (utilities + rng.gumbel(size=utilities.shape)).argmax(axis=1)
    overconfident = special.softmax(3 * utilities, axis=1)
    weights = rng.uniform(0.5, 2, size=120)

    def loss(params):
        own_slope = slope or params[0]
        index = np.append(0, params[1:]) + own_slope * np.log(overconfident + 0.01)
        return (own_slope - 1) ** 2 / 2 - weights @ special.log_softmax(index, axis=1)[np.arange(120), outcome]

    best = optimize.minimize(loss, np.zeros(n_classes))
    correction, log_likelihood = estimate_correction(overconfident, outcome, weights, 0.01, slope)
    assert_allclose(correction.shift, np.append(0, best.x[1:]), atol=1e-5)
    assert correction.slope == pytest.approx(slope or best.x[0], abs=1e-5)
    assert log_likelihood == pytest.approx(-best.fun)
