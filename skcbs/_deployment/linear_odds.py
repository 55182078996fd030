"""Multiplying the odds of a fitted index model. A logit's intercepts take the factor, and otherwise the link does."""

from dataclasses import replace

import numpy as np

from skcbs._covariance.covariance import Covariance
from skcbs._covariance.information import Information
from skcbs._estimators.coefficients import Coefficients
from skcbs._estimators.linear import LinearClassifier
from skcbs._fitting.fit import Fit
from skcbs._likelihoods.tilt import Tilt
from skcbs._models.link import Link, LogitFamily, Terms
from skcbs._numerics.linalg import weighted_outer
from skcbs._numerics.matrix import Matrix


class Tilted(Link):
    """Another link's probabilities, each times a ratio, and scaled to a sum of 1."""

    def __init__(self, link: Link, log_ratios: np.ndarray) -> None:
        self.link = link
        self.log_ratios = log_ratios
        self.name = link.name
        self.symmetric = link.symmetric

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        tilt = Tilt.of(self.link, index, np.exp(self.log_ratios)[:, None], with_hessian)
        terms = tilt.observed(outcome, with_hessian)
        return terms._replace(log_p=terms.log_p + self.log_ratios.take(outcome))


class TiltedLogit(Tilted, LogitFamily):
    """For a logit that has no intercepts, the ratios are an offset that all rows share."""

    link: LogitFamily

    def offsets(self, log_rates: np.ndarray) -> np.ndarray:
        return self.link.offsets(log_rates)

    def decision(self, index: np.ndarray) -> np.ndarray:
        return self.link.decision(index) + self.offsets(self.log_ratios)[:, None]


def multiply_odds(estimator: LinearClassifier, log_ratios: np.ndarray, shares: np.ndarray) -> None:
    """Change the estimator in place, so that it predicts for a population with these shares."""
    model = estimator._model_
    estimator._fit_ = replace(estimator._fit_, shares=shares, masses=None)
    estimator.__dict__.pop("masses_", None)  # the distribution of x in the old population
    if not isinstance(model.link, LogitFamily):
        description = f"{model.link.name} (its odds then retargeted)"
        estimator._model_ = replace(model, link=Tilted(model.link, log_ratios), description=description)
    elif model.intercept:
        _move_intercepts(estimator, model.link, log_ratios)
    else:
        estimator._model_ = replace(model, link=TiltedLogit(model.link, log_ratios))
        estimator.intercept_ = estimator.intercept_ + _as_intercept_attribute(model.link.offsets(log_ratios))


def _move_intercepts(estimator: LinearClassifier, link: LogitFamily, log_ratios: np.ndarray) -> None:
    model, record, fit = estimator._model_, estimator._record_, estimator._fit_
    no_rows = Matrix(np.zeros((0, estimator.n_features_in_)), 0)
    index = model.rebased_index(no_rows)

    # Row j is how the parameters move with the log of class j's share.
    per_log_share = np.array([index.constants(offset) for offset in link.offsets(np.eye(len(log_ratios))).T])
    noise = None
    if fit.covariance is not None and record.share_counts is not None and record.target_shares is None:
        # The log of a count N has a variance of 1 / N.
        noise = weighted_outer(per_log_share, 1 / record.share_counts)
    fit = _moved(fit, log_ratios @ per_log_share, noise)

    coefficients = Coefficients.of(model, index, fit)
    if record.reverses(model):
        coefficients = coefficients.negated()
    intercepts, _ = model.coefficients(no_rows, index.basis @ fit.predicting_params)
    estimator.__dict__.update(
        intercept_=_as_intercept_attribute(intercepts),
        params_=coefficients.params,
        covariance_=coefficients.covariance,
        _coefficients_=coefficients,
        _fit_=fit,
    )


def _moved(fit: Fit, move: np.ndarray, noise: np.ndarray | None) -> Fit:
    """The fit with its estimates and its shrunk parameters moved alike."""
    solution = replace(fit.solution, params=fit.solution.params + move)
    shrunk = fit.shrunk
    if shrunk is not None:
        shrunk = replace(shrunk, params=shrunk.params + move, covariance=_without(shrunk.covariance, noise))
    return replace(fit, solution=solution, covariance=_without(fit.covariance, noise), shrunk=shrunk)


def _without(covariance: Covariance | None, noise: np.ndarray | None) -> Covariance | None:
    """Take out the noise of the old shares, which the new intercepts do not rest on.

    A sandwich holds only an estimate of that noise, and taking it out could leave a negative variance. So it is kept.
    """
    if covariance is None or noise is None or not isinstance(covariance.kind, Information):
        return covariance
    return replace(covariance, matrix=covariance.matrix - noise, kind=Information.GIVEN_SIZES)


def _as_intercept_attribute(intercepts: np.ndarray) -> np.ndarray:
    """scikit-learn gives two classes one intercept, where a choice model has one for each."""
    return np.diff(intercepts) if len(intercepts) == 2 else intercepts
