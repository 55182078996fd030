"""What the first stage of a fit hands to the later ones. It holds the rows, so it is never stored."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

import numpy as np

from skcbs._estimation.solution import Solution
from skcbs._likelihoods.problem import Likelihood, Problem
from skcbs._numerics.linalg import invert
from skcbs._numerics.newton import Point, penalized


class Method(Enum):
    """The likelihood that was maximised."""

    WEIGHTED = auto()
    OFFSETS = auto()
    LEAVE_ONE_OUT_OFFSETS = auto()
    OFFSETS_SLOPES_ONLY = auto()
    BY_SET = auto()
    BACKGROUND = auto()
    FREE_RATES = auto()
    PROFILE = auto()
    NORMAL = auto()
    NORMAL_SLOPES_ONLY = auto()
    NORMAL_FREE_SHARES = auto()


@dataclass(frozen=True)
class Estimate:
    """A solution, with the likelihood that it maximises.

    Attributes
    ----------
    method : Method
    problem : Problem
    likelihood : Likelihood
    solution : Solution
    point : Point
        The penalised likelihood, within the solver's tolerance of the solution.
    shares : ndarray of shape (n_classes,)
        The population's share of each class; NaN if they are not identified, and then nor are the intercepts.
    """

    method: Method
    problem: Problem
    likelihood: Likelihood
    solution: Solution
    point: Point
    shares: np.ndarray

    @property
    def information(self) -> np.ndarray:
        """The observed information, without penalties."""
        return self.solution.information(self.point.hessian)

    @property
    def point_log_likelihood(self) -> float:
        """The value of `point`, without the penalties that the solution has."""
        params, penalty = self.solution.params, self.solution.whole_penalty
        return float(self.point.value + (0.0 if penalty is None else params @ (penalty @ params) / 2))

    @property
    def log_likelihood(self) -> float:
        """At the solution, without penalties. The solver's last step, from `point`, rises by half of g'H⁻¹g."""
        gradient = self.point.gradient
        last_rise = self.solution.converged * gradient @ (self.solution.bread @ gradient) / 2
        return self.point_log_likelihood + float(last_rise)

    def with_hessian(self) -> Self:
        """This estimate with an exact Hessian and bread, which the solver skips unless it is asked for them."""
        if self.point.hessian is not None:
            return self
        solution = self.solution
        point = penalized(self.likelihood.evaluate, solution.whole_penalty)(solution.params, True)
        assert point.hessian is not None
        return replace(self, point=point, solution=replace(solution, bread=invert(point.hessian, ~solution.aliased)))
