"""What a scenario's function may return."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder

import skcbs
from skcbs import inspection


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"fare": rng.normal(size=400), "ticket": rng.choice(["day", "week", None], 400)})
    y = rng.logistic(size=len(X)) < X.fare + (X.ticket == "day")
    columns = make_column_transformer((OneHotEncoder(drop="first"), ["ticket"]), remainder="passthrough")
    return skcbs.make_pipeline(columns, skcbs.WESMLClassifier(skcbs.RandomSample())).fit(X, y), X, y


def test_a_series_in_another_order_is_refused(fitted):
    model, X, y = fitted
    with pytest.raises(ValueError, match="same index as X, but in another order"):
        inspection.shares(model, X, y, {"fare": lambda _: 2 * X.fare.sort_values()})


def test_missing_levels_may_stay_missing(fitted):
    model, X, y = fitted
    shares = inspection.shares(model, X, y, {"ticket": lambda ticket: np.where(ticket == "day", "week", ticket)})
    assert_allclose(shares.estimate, model.predict_proba(X.replace({"day": "week"})).mean(axis=0))
