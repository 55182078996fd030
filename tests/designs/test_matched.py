"""Part of a matched sample stands for the right population: all of it if it is a fold, or the cells that it covers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import skcbs
from skcbs.metrics import population_weights


@pytest.fixture(scope="module", params=[30, 1500], ids=["thick", "thin"])
def matched(request):
    rng, size = np.random.default_rng(5), 400_000
    cell = rng.integers(request.param, size=size)
    X = pd.DataFrame({"x": rng.normal(size=size), "age": cell / request.param, "cell": cell})
    y = -7 + 0.7 * X.x + 4 * X.age + rng.logistic(size=size) > 0
    sampler = skcbs.ChoiceBasedSampler(4, cells="cell", random_state=0)
    return X, y, *sampler.fit_resample(X, y), sampler.design_


@pytest.mark.parametrize("oldest", [1.0, 0.5], ids=["every cell", "the low-risk half"])
@pytest.mark.parametrize("fraction", [1.0, 0.99, 0.7])
def test_risks_and_shares_are_those_of_the_cells_covered(matched, oldest, fraction):
    X, y, Xs, ys, design = matched
    part = (Xs.age < oldest) & (np.random.default_rng(0).random(len(Xs)) < fraction)
    prevalence = y[X.age < oldest].mean()
    # The draw's rates hold for any part of it, so a fold's prevalence has the noise of its count of cases.
    noise = np.sqrt((1 - fraction) / ys[part].sum())
    models = [skcbs.WESMLClassifier(design), skcbs.PriorCorrectedLogit(design), skcbs.CosslettLogit(design)]
    for model in [*models, skcbs.CorrectedClassifier(LogisticRegression(), design)]:
        model.fit(Xs[part], ys[part])
        assert model.predict_proba(X[X.age < oldest])[:, 1].mean() == pytest.approx(prevalence, rel=0.05)
        assert model.population_shares_[1] == pytest.approx(prevalence, rel=max(0.03, 2 * noise))
    weights = population_weights(design, Xs[part], ys[part])
    assert np.average(ys[part], weights=weights) == pytest.approx(prevalence, rel=max(0.03, 2 * noise))
