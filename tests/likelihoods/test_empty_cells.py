"""Small-sample corrections, and sandwiches under a penalty, where a cell has no cases."""

import numpy as np
import pandas as pd
import pytest

import skcbs
from skcbs import PriorCorrectedLogit, RandomSample, WESMLClassifier, inspection

X = pd.DataFrame({"treated": np.repeat([0, 1], 80)})
Y = (np.arange(160) < 5).astype(int)
HALDANE = np.log(0.5 / 80.5) - np.log(5.5 / 75.5)


def test_firth_under_unequal_weights_is_refused_and_the_way_out_gives_haldanes_estimate():
    design = skcbs.PopulationShares(0.001)
    with pytest.raises(ValueError, match="Use PriorCorrectedLogit"):
        WESMLClassifier(design, bias_correction="firth").fit(X, Y)
    assert PriorCorrectedLogit(design, bias_correction="firth").fit(X, Y).params_[1] == pytest.approx(HALDANE)


@pytest.mark.parametrize("penalty", [{"bias_correction": "firth"}, {"alpha": 0.1}], ids=str)
@pytest.mark.parametrize("cluster", [None, np.arange(160) % 40], ids=["rows", "clusters"])
def test_sandwiches_stay_near_the_models_own_error(estimator, penalty, cluster):
    own = PriorCorrectedLogit(RandomSample(), **penalty).fit(X, Y).summary().std_error[1]
    robust = estimator(RandomSample(), cov_type="robust", **penalty).fit(X, Y, cluster=cluster)
    assert robust.summary().std_error[1] == pytest.approx(own, rel=0.1)


def test_the_risk_of_an_empty_cell_is_as_uncertain_in_an_average_as_alone():
    model = PriorCorrectedLogit(RandomSample(), bias_correction="firth").fit(X, Y)
    assert inspection.contrast(model, X, Y, {"treated": (0, 1)}).p_value[0] > 0.03  # Fisher's exact test gives 0.06


def test_sandwich_intervals_after_firth_cover():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        y = rng.logistic(size=160) < -2.3 - 2 * X["treated"]
        table = WESMLClassifier(RandomSample(), bias_correction="firth").fit(X, y).summary()
        covered.append(table.conf_low[1] < -2 < table.conf_high[1])
    assert np.mean(covered) > 0.93


def test_king_zeng_does_not_overcorrect_an_oversampled_cell():
    cell = np.repeat([0, 1, 0, 1], [400, 10, 50, 20])
    y = np.repeat([0, 1], [410, 70])
    design = skcbs.SamplingRates({(0, 0): 0.01, (1, 0): 1, (0, 1): 1, (1, 1): 1})
    model = WESMLClassifier(design, bias_correction="king-zeng").fit(cell[:, None], y, cells=cell)
    assert model.decision_function([[1]])[0] == pytest.approx(np.log(20 / 10) + 1 / 40 - 1 / 20)
