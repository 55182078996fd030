"""Fits, ours with standard errors and the peer's without."""

from functools import partial

import data
import numpy as np
import pandas as pd
import peers
import polars as pl
from harness import ACCURACY, Peer, error, fastest_accurate, header, milliseconds, report, seconds, timed
from sklearn.linear_model import LogisticRegression

import skcbs

SHARES = skcbs.PopulationShares(data.PREVALENCE)
WESML, PRIOR, COSSLETT = skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit, skcbs.CosslettLogit


def race(work, model, X, y, peer, goal, part=lambda fit: fit.coef_, **fit_params):
    """Report `model` against a peer, or against the fastest of some solvers of the same problem."""
    fit = partial(model.fit, X, y, **fit_params)
    found, tol = part(fit()), model.tol
    truth = part(model.set_params(tol=1e-10).fit(X, y, **fit_params))
    model.set_params(tol=tol)
    assert error(found, truth) <= ACCURACY, work
    peer = peer if isinstance(peer, Peer) else fastest_accurate(peer, truth)
    report(work, fit, peer, goal)
    return peer


def binary_at(n_rows, n_features, goal, goal_without_errors=None):
    X, y = data.sample(n_rows, n_features)
    size = f"{n_rows:,} x {n_features}"
    weighted = race(f"WESML, {size}", WESML(SHARES), X, y, peers.logistic(X, y, data.design_weights(y)), goal)
    plain = race(f"Prior, {size}", PRIOR(SHARES), X, y, peers.logistic(X, y), goal)
    race(f"Cosslett, {size}", COSSLETT(SHARES), X, y, plain, goal)
    if goal_without_errors:
        for name, estimator, peer in [
            ("WESML", WESML, weighted),
            ("Prior", PRIOR, plain),
            ("Cosslett", COSSLETT, plain),
        ]:
            race(f"{name}, {size}, no errors", estimator(SHARES, cov_type=None), X, y, peer, goal_without_errors)


def small():
    header("Binary logit, small")
    binary_at(2_000, 10, 1.5)
    binary_at(50_000, 20, 7, 12)
    binary_at(170_000, 33, 7, 12)


def large():
    header("Binary logit, large")
    binary_at(1_000_000, 20, 7, 12)
    binary_at(1_000_000, 50, 8, 12)


def wide():
    header("Binary logit, wide")
    binary_at(200_000, 200, 4)
    X, y = data.one_hot(200_000)
    race("WESML, sparse one-hot 200,000 x 250", WESML(SHARES), X, y, peers.logistic(X, y, data.design_weights(y)), 2)
    race("Prior, sparse one-hot 200,000 x 250", PRIOR(SHARES), X, y, peers.logistic(X, y), 2)
    X, y, prevalence = data.flights_one_hot()
    design = skcbs.PopulationShares(prevalence)
    size, weights = (
        f"{X.shape[0]:,} x {X.shape[1]}",
        data.design_weights(y, (1 - prevalence, prevalence)) * (y.mean() / prevalence),
    )
    # With aliased and separated levels there is no common maximum, so both sides use their usual penalty or prior.
    peer = timed(
        "newton-cholesky, C=1", partial(LogisticRegression(solver="newton-cholesky", tol=1e-8).fit, X, y, weights)
    )
    race(f"WESML, real one-hot with separated levels, {size}", WESML(design), X, y, peer, 2)
    race(f"WESML, the same with alpha=1, {size}", WESML(design, alpha=1), X, y, peer, 2)


def containers():
    header("Containers and labels (WESML)")
    for n_rows in (50_000, 500_000):
        X, y = data.sample(n_rows, 20)
        names, weights, size = [f"x{k}" for k in range(20)], data.design_weights(y), f"{n_rows:,} x 20"
        inputs = {
            "Fortran order": (np.asfortranarray(X), 5),
            "pandas": (pd.DataFrame(dict(zip(names, X.T, strict=True))), 5),
            "polars": (pl.DataFrame(X, schema=names), 5),
        }
        for name, (held, goal) in inputs.items():
            peer = race(f"{name}, {size}", WESML(SHARES), held, y, peers.logistic(held, y, weights), goal)
        text = skcbs.PopulationShares({"case": data.PREVALENCE, "control": 1 - data.PREVALENCE})
        race(f"polars, text labels, {size}", WESML(text), held, pl.Series(np.array(["control", "case"])[y]), peer, 5)
        # In single precision the peers cannot reach 1e-6, so they are timed with the conversion that they need.
        single = X.astype(np.float32)
        solver = {
            "newton-cholesky": lambda tol, X=single, y=y, w=weights: peers.logistic(X.astype(float), y, w)[
                "newton-cholesky"
            ](tol)
        }
        race(f"float32, {size}", WESML(SHARES), single, y, solver, 5)
    X, y = data.flights()
    race(f"Late flights, pandas, {len(X):,} x {X.shape[1]}", WESML(skcbs.RandomSample()), X, y, peers.logistic(X, y), 5)


def models():
    header("Other models")
    for n_rows in (20_000, 200_000):
        size, shares = f"{n_rows:,} x 20", (0.85, 0.1, 0.04, 0.01)
        design = skcbs.PopulationShares(dict(enumerate(shares)))
        X, y = data.sample(n_rows, 20, shares=[0.25] * 4)
        race(f"WESML, 4 classes, {size}", WESML(design), X, y, peers.logistic(X, y, data.design_weights(y, shares)), 4)
        race(f"Prior, 4 classes, {size}", PRIOR(design), X, y, peers.logistic(X, y), 4)

        attributes, frame, y = data.choices(n_rows)
        model = WESML(design, model=skcbs.DiscreteChoice({f"a{a}": f"a{a}_{{}}" for a in range(5)}))
        solvers = peers.conditional_logit(attributes, y, data.design_weights(y, shares))
        race(f"WESML, discrete choice, {n_rows:,} x 4 x 5", model, frame, y, solvers, 4, lambda fit: fit.params_[:5])

        X, y = data.sample(n_rows, 20)
        peer = race(f"Plain probit, {size}", WESML(skcbs.RandomSample(), model="probit"), X, y, peers.probit(X, y), 4)
        for name, estimator in [("WESML", WESML), ("Prior", PRIOR), ("Cosslett", COSSLETT)]:
            race(f"{name}, probit, {size} (peer: plain probit)", estimator(SHARES, model="probit"), X, y, peer, 4)
        race(
            f"WESML, cloglog, {size}",
            WESML(SHARES, model="cloglog"),
            X,
            y,
            peers.binomial(X, y, data.design_weights(y), "cloglog"),
            4,
        )
        race(
            f"ParametricLogit, {size}",
            skcbs.ParametricLogit(SHARES),
            X,
            y,
            timed("prior correction", partial(PRIOR(SHARES).fit, X, y)),
            None,
        )
        peer = race(f"Firth, {size}", PRIOR(SHARES, bias_correction="firth"), X, y, peers.firth(X, y), 4)
        race(f"King-Zeng, {size} (peer: Firth)", PRIOR(SHARES, bias_correction="king-zeng"), X, y, peer, 4)


def cells():
    header("Cells (peer: a plain logit)")
    X, y = data.sample(100_000, 20)
    peer = fastest_accurate(peers.logistic(X, y), PRIOR(SHARES).fit(X, y).coef_)
    for n_cells, goal in [(10, None), (200, 1 / 2), (5_000, 1 / 3)]:
        X, y, cell, counts = data.with_cells(100_000, 20, n_cells)
        for name, estimator in [("WESML", WESML), ("Prior", PRIOR), ("Cosslett", COSSLETT)]:
            model = estimator(skcbs.PopulationCounts(counts))
            race(
                f"{name}, 100,000 x 20, {n_cells:,} cells",
                model,
                X,
                y,
                peer,
                goal if name == "Cosslett" else None,
                cells=cell,
            )


def scaling():
    header("Ten times the size (a ratio of 1/12 or more meets the goal)")

    def cosslett(n_rows, n_cells):
        X, y, cell, counts = data.with_cells(n_rows, 20, n_cells)
        return partial(COSSLETT(skcbs.PopulationCounts(counts)).fit, X, y, cells=cell)

    def wesml(n_rows, n_clusters=None):
        X, y = data.sample(n_rows, 20)
        cluster = n_clusters and np.random.default_rng(data.SEED).integers(n_clusters, size=n_rows)
        return partial(WESML(SHARES).fit, X, y, cluster=cluster)

    report("WESML, 1M rows", wesml(1_000_000), timed("100,000 rows", wesml(100_000)), 1 / 12)
    report(
        "Cosslett, 1M rows, 200 cells", cosslett(1_000_000, 200), timed("100,000 rows", cosslett(100_000, 200)), 1 / 12
    )
    report(
        "Cosslett, 1M rows, 1,000 cells",
        cosslett(1_000_000, 1_000),
        timed("100 cells", cosslett(1_000_000, 100)),
        1 / 12,
    )
    report(
        "WESML, 1M rows, 100,000 clusters",
        wesml(1_000_000, 100_000),
        timed("10,000 clusters", wesml(1_000_000, 10_000)),
        1 / 12,
    )


def covariances():
    header("Standard errors at 1M x 20 (set against the same fit with its default errors)")
    X, y = data.sample(1_000_000, 20)
    first, second = np.random.default_rng(data.SEED).integers(100_000, size=(2, len(y)))
    counts = skcbs.PopulationCounts({0: 10**8, 1: 10**6})
    for name, estimator, design in [
        ("WESML, shares", WESML, SHARES),
        ("WESML, counts", WESML, counts),
        ("Prior, counts", PRIOR, counts),
    ]:
        plain = timed("no clusters", partial(estimator(design).fit, X, y))
        report(f"{name}, 100,000 clusters", partial(estimator(design).fit, X, y, cluster=first), plain, 1 / 2)
    report("Prior, robust", partial(PRIOR(counts, cov_type="robust").fit, X, y), plain)
    report("Prior, two-way clusters", partial(PRIOR(counts).fit, X, y, cluster=np.c_[first, second % 100]), plain)
    report("Prior, dyadic", partial(PRIOR(counts).fit, X, y, cluster=skcbs.Dyadic(first, second)), plain)


def population():
    header("A population of 10M x 20 with 0.1% events")
    X, y = data.sample(10_000_000, 20, shares=(0.999, 0.001))
    solver = {"newton-cholesky": peers.logistic(X, y)["newton-cholesky"]}
    peer = race("The exact fit", PRIOR(skcbs.RandomSample()), X, y, solver, 7)
    report("Drawing 5 controls per case, and fitting", partial(WESML(skcbs.ChoiceBasedSampler(5)).fit, X, y), peer, 100)


def floor():
    print("\n### The floor\n\n| Size | `X @ b`, ms | `X.T @ X`, ms |\n|---|--:|--:|")
    for n_rows, n_features in [(50_000, 20), (1_000_000, 20), (1_000_000, 50), (200_000, 200)]:
        X, _ = data.sample(n_rows, n_features)
        times = [milliseconds(seconds(partial(np.dot, *pair))) for pair in [(X, X[0]), (X.T, X)]]
        print(f"| {n_rows:,} x {n_features} | {' | '.join(times)} |")
