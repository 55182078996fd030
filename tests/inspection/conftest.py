import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skcbs


@pytest.fixture(scope="session")
def same_table():
    def check(found, expected, rtol=1e-6):
        for name in ("estimate", "std_error", "conf_low", "conf_high"):
            assert np.isfinite(getattr(expected, name)).all()
            assert_allclose(getattr(found, name), getattr(expected, name), rtol=rtol, atol=1e-10, err_msg=name)

    return check


@pytest.fixture(scope="session")
def travel():
    """X, y, a model and a design. The modes are not in alphabetical order, and the train is not always there."""
    rng, size, modes = np.random.default_rng(3), 900, ["train", "air", "car"]
    cost, income, has_train = rng.uniform(1, 4, (size, 3)), rng.normal(2, 1, size), rng.random(size) < 0.8
    utility = -0.8 * cost + np.outer(income, [0.1, 0.4, 0]) + rng.gumbel(size=(size, 3))
    utility[~has_train, 0], cost[~has_train, 0] = -np.inf, np.nan
    X = pd.DataFrame(cost, columns=[f"cost_{mode}" for mode in modes])
    X = X.assign(income=income, urban=rng.integers(2, size=size), has_train=has_train)
    model = skcbs.DiscreteChoice({"cost": "cost_{}"}, available={"train": "has_train"}, base="car")
    design = skcbs.PopulationShares({"train": 0.1, "air": 0.3, "car": 0.6})
    return X, pd.Series(np.array(modes)[utility.argmax(axis=1)]), model, design
