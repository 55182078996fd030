"""What goes on around a fit: drawing, predicting, scoring, effects, searching and importing."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import data
import numpy as np
import pandas as pd
import polars as pl
from harness import header, report, timed
from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import skcbs

SHARES = skcbs.PopulationShares(data.PREVALENCE)


def drawing():
    header("Drawing 5 controls per case from 10M x 10, with 0.1% events")
    X, y = data.sample(10_000_000, 10, shares=(0.999, 0.001))
    frame, text = pd.DataFrame(X).add_prefix("x"), pd.Series(["control", "case"]).take(y).reset_index(drop=True)
    ours, theirs = skcbs.ChoiceBasedSampler(5), RandomUnderSampler(sampling_strategy=0.2)
    for name, held in [("numpy", (X, y)), ("pandas", (frame, pd.Series(y)))]:
        peer = timed("imbalanced-learn", partial(theirs.fit_resample, *held))
        report(name, partial(ours.fit_resample, *held), peer, 40)
    report("polars (peer: on pandas)", partial(ours.fit_resample, pl.from_pandas(frame), pl.Series(y)), peer, 40)
    report(
        "pandas, text labels",
        partial(ours.fit_resample, frame, text),
        timed("imbalanced-learn", partial(theirs.fit_resample, frame, text)),
        40,
    )

    names = pd.Series([f"cell {k}" for k in range(10_000)])
    frame["cell"] = names.take(np.random.default_rng(data.SEED).integers(10_000, size=len(y))).array

    def by_group():
        """The quickest draw in pandas, though its sizes ignore the cases: one share of each cell's controls."""
        return frame[y == 1], frame[y == 0].groupby("cell").sample(frac=0.005, random_state=np.random.default_rng(0))

    peer, matched = timed("groupby().sample", by_group), skcbs.ChoiceBasedSampler(5, cells="cell")
    report("pandas, 10,000 text cells", partial(matched.fit_resample, frame, y), peer, 5)
    report("polars, 10,000 text cells", partial(matched.fit_resample, pl.from_pandas(frame), y), peer, 5)


def predicting():
    header("predict_proba, 20 features")
    for n_classes in (2, 4):
        X, y = data.sample(1_000_000, 20, shares=[1 / n_classes] * n_classes)
        holders = {
            "numpy": np.asarray,
            "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
            "polars": lambda X: pl.DataFrame(X, orient="row"),
        }
        for name, hold in holders.items() if n_classes == 2 else [("numpy", np.asarray)]:
            ours = skcbs.WESMLClassifier(skcbs.RandomSample()).fit(hold(X[:5000]), y[:5000])
            theirs = LogisticRegression().fit(hold(X[:5000]), y[:5000])
            for size, held in [("1 row", hold(X[:1])), ("1M rows", hold(X))]:
                peer = timed("LogisticRegression", partial(theirs.predict_proba, held))
                report(f"{n_classes} classes, {name}, {size}", partial(ours.predict_proba, held), peer, 1)


def scoring():
    header("Scoring 200,000 x 20 (peer: scikit-learn's scorer, given the weights)")
    X, y = data.sample(200_000, 20)
    model, weights = skcbs.WESMLClassifier(SHARES).fit(X, y), data.design_weights(y)
    for name in ("d2_log_loss_score", "neg_log_loss", "neg_brier_score", "roc_auc", "average_precision"):
        peer = timed("scikit-learn", partial(get_scorer(name), model, X, y, sample_weight=weights))
        ours = model.score if name.startswith("d2") else partial(skcbs.metrics.population_scorer(name, SHARES), model)
        report("score" if name.startswith("d2") else name, partial(ours, X, y), peer)


def effects():
    header("Effects at 1M x 20 (set against one fit)")
    X, y = data.sample(1_000_000, 20)
    X = pd.DataFrame(X).add_prefix("x")
    weighted, efficient = skcbs.WESMLClassifier(SHARES), skcbs.PriorCorrectedLogit(SHARES).fit(X, y)
    fit, inspection = timed("the fit", partial(weighted.fit, X, y)), skcbs.inspection
    report("All marginal effects", partial(inspection.marginal_effects, weighted, X, y), fit, 1 / 3)
    flags = X.assign(**{name: (X[name] > 0) * 1.0 for name in X.columns[:5]})
    flagged = skcbs.WESMLClassifier(SHARES).fit(flags, y)
    report("The same, with five 0/1 columns", partial(inspection.marginal_effects, flagged, flags, y), fit, 1 / 3)
    report("A risk ratio", partial(inspection.contrast, weighted, X, y, {"x0": (0, 1)}, kind="ratio"), fit)
    report("Every row's risk", partial(inspection.risk, weighted, X), fit)
    report("Specification test", partial(inspection.specification_test, weighted, efficient, X, y), fit)


def searching():
    header("A grid search of 20 fits to 400,000 x 20, with n_jobs=2")
    X, y = data.sample(500_000, 20)

    def search(n_jobs):
        return GridSearchCV(skcbs.WESMLClassifier(SHARES), {"alpha": [0.0, 1.0, 10.0, 100.0]}, n_jobs=n_jobs).fit(X, y)

    search(2)  # starts the workers
    with threadpool_limits(1):
        alone = timed("n_jobs=1, one thread", partial(search, 1))
    report("Two workers", partial(search, 2), alone, 1)
    report("Two workers", partial(search, 2), timed("n_jobs=1, two threads", partial(search, 1)))


def importing():
    print("\n### Import\n")
    with tempfile.TemporaryDirectory() as cache:  # for compiled modules, as an installed package has
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        for statement in ("import skcbs", "from skcbs import WESMLClassifier, ChoiceBasedSampler"):
            code = f"import time, sklearn; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
            added = min(float(subprocess.check_output([sys.executable, "-c", code], env=environment)) for _ in range(7))
            print(f"- `{statement}` adds {added * 1e3:.0f} ms to `import sklearn` (goal: under 100).")
