"""A finished fit. It is plain data: arrays, enums and frozen values, none of them shared with the caller."""

from dataclasses import dataclass

import numpy as np

from skcbs._covariance.covariance import Covariance
from skcbs._estimation.by_set import set_likelihood
from skcbs._estimation.cosslett import Shortcut
from skcbs._estimation.estimate import Method
from skcbs._estimation.solution import Options, Solution
from skcbs._fitting.attained import Attained
from skcbs._fitting.fingerprint import Fingerprint
from skcbs._likelihoods.background import stacked_problem
from skcbs._likelihoods.conditional import conditional_likelihood
from skcbs._likelihoods.problem import Likelihood, Problem
from skcbs._likelihoods.profile import ProfileLikelihood
from skcbs._likelihoods.weighted import weighted_likelihood
from skcbs._parametric.concentrated import ConcentratedLikelihood
from skcbs._shrinkage.shrink import Shrunk


@dataclass(frozen=True, kw_only=True)
class Fit:
    """What an estimator stores of its estimation. Parameters are in the basis of the model's `Index`.

    Attributes
    ----------
    method : Method
    shortcut : Shortcut or None
        Why `method` is not the estimator's own.
    options : Options
    solution : Solution
    covariance : Covariance or None
    fingerprint : Fingerprint
    attained : Attained
    shares : ndarray of shape (n_classes,)
        The population's share of each class; NaN if they are not identified, and then nor are the intercepts.
    share_errors : ndarray of shape (n_classes,) or None
        Their standard errors, where the model estimates them.
    masses : ndarray of shape (n_rows,) or None
        The estimated distribution of x, where the estimator gives one.
    unidentified : boolean ndarray of shape (P,) or None
        The slopes that the likelihood does not involve, such as those of columns that are constant within sets.
    shrunk : Shrunk or None
        What predicts in place of the solution, if that would overfit.
    """

    method: Method
    shortcut: Shortcut | None = None
    options: Options
    solution: Solution
    covariance: Covariance | None
    fingerprint: Fingerprint
    attained: Attained
    shares: np.ndarray
    share_errors: np.ndarray | None = None
    masses: np.ndarray | None = None
    unidentified: np.ndarray | None = None
    shrunk: Shrunk | None = None

    @property
    def predicting_params(self) -> np.ndarray:
        return (self.shrunk or self.solution).params

    @property
    def predicting_covariance(self) -> Covariance | None:
        return (self.shrunk or self).covariance

    @property
    def identifies_level(self) -> bool:
        """Whether the intercepts, and so the risks, are known."""
        return not np.isnan(self.shares[0])

    @property
    def models_features(self) -> bool:
        """Whether the likelihood is that of the features too, so that fits to other columns have another scale."""
        return self.method in (Method.NORMAL, Method.NORMAL_SLOPES_ONLY, Method.NORMAL_FREE_SHARES)

    @property
    def df(self) -> float:
        """The degrees of freedom of its intervals."""
        return np.inf if self.covariance is None else self.covariance.df

    def likelihood(self, problem: Problem) -> Likelihood:
        """The likelihood that was maximised, unless the shares were among its parameters."""
        match self.method:
            case Method.WEIGHTED:
                return weighted_likelihood(problem)
            case Method.BY_SET:
                return set_likelihood(problem)
            case Method.PROFILE:
                return ProfileLikelihood(problem)
            case Method.NORMAL:
                return ConcentratedLikelihood(problem)
            case Method.BACKGROUND:
                return conditional_likelihood(stacked_problem(problem))
            case _:
                return conditional_likelihood(problem)
