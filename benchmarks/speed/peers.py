"""The peers' fits, with no standard errors. Each maps a tolerance to coefficients."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from firthmodels import FirthLogisticRegression
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression
from xlogit import MultinomialLogit


def logistic(X, y, weights=None):
    def scikit_learn(solver, tol):
        coef = LogisticRegression(C=np.inf, solver=solver, tol=tol, max_iter=200).fit(X, y, weights).coef_
        return coef if len(coef) == 1 else coef - coef[0]

    solvers = {
        "newton-cholesky": lambda tol: scikit_learn("newton-cholesky", tol),
        "lbfgs": lambda tol: scikit_learn("lbfgs", tol),
    }
    return solvers | (binomial(X, y, weights, "logit") if y.max() == 1 else {})


def ridge(X, y, weights=None):
    def fit(solver, tol):
        # liblinear penalises its intercept, which a large scale all but undoes.
        scale = 1e4 if solver == "liblinear" else 1.0
        return (
            LogisticRegression(solver=solver, tol=tol, max_iter=1000, intercept_scaling=scale).fit(X, y, weights).coef_
        )

    return {solver: partial(fit, solver) for solver in ("newton-cg", "lbfgs", "liblinear")}


def binomial(X, y, weights, link):
    def glum(tol):
        model = GeneralizedLinearRegressor(family="binomial", link=link, alpha=0, gradient_tol=tol)
        return model.fit(X, y, sample_weight=weights).coef_

    return {"glum": glum}


def probit(X, y):
    X = sm.add_constant(X)
    return {"statsmodels": lambda tol: sm.Probit(y, X).fit(tol=tol, disp=False, skip_hessian=True).params[1:]}


def firth(X, y):
    return {"firthmodels": lambda tol: FirthLogisticRegression(gtol=tol, xtol=tol).fit(X, y).coef_}


def conditional_logit(attributes, y, weights):
    n_choosers, n_alternatives, n_attributes = attributes.shape
    long = attributes.reshape(-1, n_attributes)
    alternatives, ids = np.tile(np.arange(n_alternatives), n_choosers), np.repeat(np.arange(n_choosers), n_alternatives)
    names = [f"a{a}" for a in range(n_attributes)]

    def xlogit(tol):
        model = MultinomialLogit()
        options = {"tol_opts": {"ftol": tol**2, "gtol": tol}, "verbose": 0, "num_hess": False, "skip_std_errs": True}
        model.fit(
            long, alternatives == y[ids], names, alternatives, ids, weights=weights[ids], fit_intercept=True, **options
        )
        return model.coeff_[-n_attributes:]

    return {"xlogit": xlogit}
