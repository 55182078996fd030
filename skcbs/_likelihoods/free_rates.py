"""The conditional likelihood as a function of the rates too, for a design that does not give them (Cosslett 1981)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from skcbs._designs.strata import ClassRates
from skcbs._likelihoods.conditional import ConditionalLikelihood
from skcbs._likelihoods.scores import Scores
from skcbs._models.link import LogitFamily
from skcbs._numerics.newton import Point
from skcbs._numerics.weights import weigh


@dataclass(frozen=True)
class FreeRatesLikelihood:
    """Its parameters are the model's, and then the log rate of each class over that of the first.

    Attributes
    ----------
    conditional : ConditionalLikelihood
        Its own rates are ignored, since `at` replaces them.
    counts : ndarray of shape (n_classes,)
        The units of each class in the sample.
    """

    conditional: ConditionalLikelihood
    counts: np.ndarray

    def shares(self, log_rates: np.ndarray) -> np.ndarray:
        """The population's shares that these rates imply: Q_j is proportional to n_j / π_j."""
        return special.softmax(np.log(self.counts) - np.append(0.0, log_rates))

    def at(self, log_rates: np.ndarray) -> ConditionalLikelihood:
        """The likelihood of the model's parameters alone, but for `constant`."""
        rates = np.exp(np.append(0.0, log_rates))
        return replace(self.conditional, rates=ClassRates(rates[:, None], None), shares=self.shares(log_rates))

    def constant(self, log_rates: np.ndarray) -> float:
        """Σ log π_y over the rows. Offsets already count it, and log(P_y / D) does not."""
        return 0.0 if isinstance(self.conditional.link, LogitFamily) else self.counts[1:] @ log_rates

    def evaluate(self, params: np.ndarray, with_hessian: bool) -> Point:
        """Always with the Hessian. The detail is the residuals and the parameters."""
        coefficients, log_rates = np.split(params, [self.conditional.index.n_params])
        likelihood = self.at(log_rates)
        value, gradient, hessian, residual = likelihood.evaluate(coefficients, True)
        one_cell = np.zeros(likelihood.index.n_rows, dtype=np.intp)
        (rate_gradient,), (rate_information,), (cross,) = likelihood.cell_moments(coefficients, one_cell, 1)
        assert hessian is not None
        return Point(
            value + self.constant(log_rates),
            np.append(gradient, rate_gradient[1:]),
            np.block([[hessian, cross[1:].T], [cross[1:], rate_information[1:, 1:]]]),
            (residual, params),
        )

    def scores(self, point: Point) -> Scores:
        """A row's score in the log rate of class j is 1[y = j] − P*_j."""
        residual, params = point.detail
        index, every_row = self.conditional.index, slice(0, self.conditional.index.n_rows)
        coefficients, log_rates = np.split(params, [index.n_params])
        proba = self.at(log_rates).tilt(index.block(every_row), coefficients, every_row).proba
        is_own = self.conditional.outcome == np.arange(len(proba))[:, None]
        in_rates = weigh(is_own - proba, self.conditional.weight)[1:].T
        return Scores.from_rows(np.hstack([Scores(index, residual).rows(), in_rates]))
