"""What each row would have added to a weighted and to an efficient fit, in every class that it might have had.

Given that it was drawn, a row has class j with the chance r_j P_j / Σ_k r_k P_k, for sampling rates r (Bayes' rule).
Its weighted score is then Z' s_j / r_j, and its efficient score Z' c_j, with s and c as in `Tilt`. Rows are taken one
block at a time, so nothing of the size of X is held.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skcbs._likelihoods.profile import ProfileLikelihood
from skcbs._likelihoods.tilt import Tilt
from skcbs._models.link import LogitFamily
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import divide
from skcbs._numerics.weights import weigh
from skcbs.inspection._projection import index_moves
from skcbs.inspection._study import Study


class Expected(NamedTuple):
    """Sums over the rows, averaged over their classes.

    Attributes
    ----------
    weighted_hessian, efficient_hessian : ndarray of shape (P, P)
        Negated.
    weighted_squares : ndarray of shape (P, P)
        The sum of the outer products of the units' weighted scores.
    pair_weight : float
        Σ_i w_i Σ_{j<k} p_ij p_ik. With two classes it is Σ w p (1 − p).
    """

    weighted_hessian: np.ndarray
    efficient_hessian: np.ndarray
    weighted_squares: np.ndarray
    pair_weight: float


class Influences(NamedTuple):
    """A block of m rows: one unit's influence in each of J classes, (J, D, m), and the chance of each, (J, m)."""

    rows: slice
    by_class: np.ndarray
    chance: np.ndarray


class EveryOutcome:
    """The rows of an efficient fit, at its estimate."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.index, self.link, self.strata, _ = study.problem
        self.rates = self.strata.class_rates()

    def expected(self) -> Expected:
        """A class's chance times its weight is P_j / D, and Σ_j P_j s_j s_j' is the classes' mean information."""
        index, sample = self.index, self.strata.rows

        def part(rows: slice) -> tuple:
            data, _, drawn = self._block(rows, with_hessian=not isinstance(self.link, LogitFamily))
            log_p, scores, information = drawn.terms
            mass = weigh(drawn.ratio, sample.frequency, rows)
            # The efficient fit's Hessian is that of the classes seen, which in the logit family makes no difference.
            to_expected: Any = 0.0
            if information is not None:
                unseen = weigh(drawn.proba - drawn.indicators(sample.outcome[rows]), sample.frequency, rows)
                to_expected = index.gram(data, np.einsum("jm,jklm->klm", unseen, information))
            return (
                index.gram(data, scores.outer(mass)),
                to_expected,
                index.gram(data, scores.outer(mass * divide(1, drawn.multipliers))),
                -np.vdot(mass, np.expm1(log_p)) / 2,  # Σ_j p_j (1 − p_j) counts each pair twice
            )

        with np.errstate(all="ignore"):
            hessian, to_expected, squares, pairs = sum_blocks(part, index.n_rows, 2 * index.width, index.n_params**2)
        return Expected(hessian, self.study.hessian + to_expected, squares, pairs)

    def sum_influences(
        self, function: Callable[[Influences], tuple], weighted: np.ndarray, efficient: np.ndarray, result_size: int
    ) -> list[Any]:
        """Add up `function` over the blocks. An influence is the gap between the scores times these, each (P, D)."""
        index, likelihood = self.index, self.study.likelihood

        def part(rows: slice) -> tuple:
            data, values, drawn = self._block(rows)
            influence = drawn.terms.scores.along(index_moves(index, data, weighted), divide(1, drawn.multipliers))
            if isinstance(likelihood, ProfileLikelihood):
                influence -= self._of_profile(likelihood, data, values, rows, efficient)
            else:
                influence -= drawn.centred.along(index_moves(index, data, efficient))
            return function(Influences(rows, influence, drawn.proba))

        width = index.width + self.strata.n_classes * weighted.shape[1]
        with np.errstate(all="ignore"):
            return sum_blocks(part, index.n_rows, width, result_size)

    def _block(self, rows: slice, with_hessian: bool = False) -> tuple[Any, np.ndarray, Tilt]:
        data = self.index.block(rows)
        values = self.index.matvec(data, self.study.predictor.solution.params)
        return data, values, Tilt.of(self.link, values, self.rates.of(rows), with_hessian)

    def _of_profile(
        self, likelihood: ProfileLikelihood, data: Any, values: np.ndarray, rows: slice, matrix: np.ndarray
    ) -> np.ndarray:
        """The scores of Cosslett's profile times the matrix, (J, D, m). A unit moves its cell's multipliers too."""
        point = self.study.point
        tilt = likelihood.tilt(values, point.detail.multipliers, rows)
        influence = tilt.centred.along(index_moves(self.index, data, matrix))
        via_fitted_shares = likelihood.via_fitted_shares(point, rows)
        for outcome, of_class in enumerate(influence):
            of_class += np.dot(matrix.T, (likelihood.via_given_share(point, outcome, rows) - via_fitted_shares).T)
        return influence
