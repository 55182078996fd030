import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder

import skcbs
from skcbs import inspection


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("last_level", [4.0, np.nan])
def test_a_scenario_at_a_level_that_the_encoder_would_ignore_is_refused(last_level):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"stage": rng.choice([1.0, 2.0, 3.0, last_level], 600)})
    y = rng.random(600) < 0.1 * X.stage.fillna(4)
    encoder = OneHotEncoder(drop="first", handle_unknown="ignore")
    model = skcbs.make_pipeline(encoder, skcbs.WESMLClassifier(skcbs.RandomSample())).fit(X, y)
    assert inspection.shares(model, X, y, {"stage": 2})[True].estimate == pytest.approx(y[X.stage == 2].mean())
    with pytest.raises(ValueError, match="is none of them"):
        inspection.shares(model, X, y, {"stage": 7})
