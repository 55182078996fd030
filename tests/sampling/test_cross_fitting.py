"""No row's rate comes from a model that saw the row."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from skcbs import InformativeSampler

N_ROWS = 4000
N_CASES = 16  # with twice as many controls, few enough that the default model takes the rows' names as levels


def population():
    """Each row has a name of its own, which says nothing of any other row."""
    row = np.arange(N_ROWS)
    y = (row < N_CASES).astype(int)
    exposed = np.where(y, row >= 2, row % 10 == 0)
    return pd.DataFrame({"exposed": exposed.astype(float), "name": [f"row {k}" for k in row]}), y


def test_every_row_is_scored_once_by_a_clone_that_never_saw_it():
    calls = []

    class Recorder(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_, self.seen_ = np.unique(y), set(X.name)
            return self

        def decision_function(self, X):
            calls.append((self.seen_, list(X.name)))
            return X.exposed.to_numpy()

    X, y = population()
    InformativeSampler(pilot=Recorder(), random_state=0).fit_resample(X, y)
    assert sorted(name for _, scored in calls for name in scored) == sorted(X.name)
    assert set(X.name[y == 1]) <= set().union(*(seen for seen, _ in calls))
    for seen, scored in calls:
        assert seen.isdisjoint(scored)


def test_the_default_model_cannot_tell_a_case_by_its_name():
    """A rate then depends only on exposure and on the half, so cases have the same four rates as controls."""
    X, y = population()
    sample, y_sample = InformativeSampler(ratio=20, random_state=0).fit_resample(X, y)
    rates = sample.sampling_rate.round(12)
    assert rates.nunique() == 4
    assert set(rates[y_sample == 1]) <= set(rates[y_sample == 0])
