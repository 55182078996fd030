"""Fits with many parameters: many sparse columns, many classes, and many alternatives."""

from functools import partial

import data
import numpy as np
import peers
from fits import PRIOR, SHARES, WESML, race
from harness import Peer, fastest_accurate, header, report, seconds, timed
from scipy import sparse
from scipy.linalg import lapack
from sklearn.linear_model import LogisticRegressionCV
from threadpoolctl import threadpool_limits

import skcbs

NEWTON = "newton-cholesky"


def ridge():
    header("Sparse one-hot under a ridge: 60,000 rows, `alpha=1`, no errors")
    inputs = {f"{10 * n_levels:,} columns": data.one_hot(60_000, 10, n_levels + 1) for n_levels in (50, 200, 450)}
    X, y = inputs["4,500 columns"]
    places = np.random.default_rng(data.SEED).integers(2**18, size=X.shape[1])
    hashed = sparse.csr_matrix((X.data, places[X.indices], X.indptr), (len(y), 2**18), copy=True)
    hashed.sum_duplicates()
    inputs["2^18 hashed columns"] = hashed, y
    for size, (X, y) in inputs.items():
        weights = data.design_weights(y)
        race(
            f"WESML, {size}", WESML(SHARES, alpha=1, cov_type=None), X, y, peers.ridge(X, y, weights / weights.min()), 2
        )
        race(f"Prior, {size}", PRIOR(SHARES, alpha=1, cov_type=None), X, y, peers.ridge(X, y), 2)

    header("The same with standard errors, at 4,500 columns")
    X, y = inputs["4,500 columns"]
    matrix = np.asfortranarray(np.eye(X.shape[1] + 1) + 0.1)
    inversion = seconds(partial(_invert, matrix))
    for name, estimator in [("WESML", WESML), ("Prior", PRIOR)]:
        fit = seconds(partial(estimator(SHARES, alpha=1, cov_type=None).fit, X, y))
        floor = Peer("the fit and two Cholesky inversions", fit + 2 * inversion)
        report(name, partial(estimator(SHARES, alpha=1).fit, X, y), floor, 1)
    gram = (X.T @ X).toarray()
    with threadpool_limits(1):
        inversion, decomposition = seconds(partial(_invert, matrix)), seconds(partial(np.linalg.eigh, gram))
    print(f"\nOn one thread, an inversion takes {inversion:.1f} s, and an eigendecomposition {decomposition:.1f} s.")


def classes():
    header("Many classes: 5,000 rows, 10 features")
    for n_classes in (25, 50, 100, 200):
        X, y = data.sample(5_000, 10, shares=[1 / n_classes] * n_classes)
        shares = _falling_shares(n_classes)
        design = skcbs.PopulationShares(dict(enumerate(shares)))
        for name, estimator, weights in [("WESML", WESML, data.design_weights(y, shares)), ("Prior", PRIOR, None)]:
            model, solvers = estimator(design, alpha=0), peers.logistic(X, y, weights)
            race(f"{name}, {n_classes} classes, `alpha=0`", model, X, y, {NEWTON: solvers[NEWTON]}, 2)
        first_order = fastest_accurate({"lbfgs": solvers["lbfgs"]}, model.coef_)
        report(f"Prior, {n_classes} classes, `alpha=0`", partial(model.fit, X, y), first_order)
        tuned = timed("LogisticRegressionCV", partial(LogisticRegressionCV(scoring="neg_log_loss").fit, X, y))
        report(f"Prior, {n_classes} classes, shrunk by default", partial(PRIOR(design).fit, X, y), tuned)

    header("Many alternatives: 5,000 choosers, 5 attributes and a constant per alternative")
    attributes, frame, y = data.choices(5_000, 100)
    shares = _falling_shares(100)
    choice = skcbs.DiscreteChoice({f"a{a}": f"a{a}_{{}}" for a in range(5)})
    model = WESML(skcbs.PopulationShares(dict(enumerate(shares))), model=choice)
    solvers = peers.conditional_logit(attributes, y, data.design_weights(y, shares))
    race("WESML, 100 alternatives", model, frame, y, solvers, 2, lambda fit: fit.params_[:5])


def _invert(matrix):
    return lapack.dpotri(lapack.dpotrf(matrix)[0], overwrite_c=True)


def _falling_shares(n_classes):
    odds = 1 / np.arange(1, n_classes + 1)
    return odds / odds.sum()
