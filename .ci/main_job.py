"""The main job on an installed skcbs, with only its required dependencies."""

import sys
from importlib.resources import files

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

import skcbs

assert "site-packages" in skcbs.__file__ and (files("skcbs") / "py.typed").is_file()
rng = np.random.default_rng(0)
X = rng.standard_normal((200_000, 3))
y = X @ [1.0, -0.5, 0.0] + rng.logistic(size=len(X)) > 5
for estimator in (skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit, skcbs.CosslettLogit):
    pipe = skcbs.make_pipeline(skcbs.ChoiceBasedSampler(random_state=0), StandardScaler(), estimator())
    best = GridSearchCV(pipe, {"choicebasedsampler__ratio": [2, 10]}, error_score="raise").fit(X, y).best_estimator_
    assert abs(best.predict_proba(X)[:, 1].mean() / y.mean() - 1) < 0.05
print(best[-1].summary(), skcbs.inspection.marginal_effects(best, X, y), sep="\n")
assert not {"pandas", "polars", "matplotlib", "formulaic"} & set(sys.modules)
