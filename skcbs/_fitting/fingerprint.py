"""A few numbers by which a fit knows its own rows again, in any order, without holding them or fitting again."""

from typing import NamedTuple, Self

import numpy as np

from skcbs._estimation.solution import Solution
from skcbs._likelihoods.problem import Problem

_SAME = 1e-3  # standard errors by which the same rows may seem to move a fit, beyond what its tolerance allows
_TOLERANCES = 10  # multiples of `tol` allowed, since the solver only estimates its distance from the maximum
_ROUNDING = 1e-9  # the relative change that summing the rows in another order may bring


class Fingerprint(NamedTuple):
    """The counts tell rows that were repeated, and the gradient any change of features, labels, cells or weights.

    Attributes
    ----------
    class_counts : ndarray of shape (n_classes,)
    clusters : tuple of float
        For each way, the sum over its clusters of the square of Σ (1 + y_i), with y a class's position.
    params, gradient : ndarray of shape (P,)
        The maximum, before King and Zeng's correction moves it; and there, the gradient of the likelihood without
        penalties.
    """

    class_counts: np.ndarray
    clusters: tuple[float, ...]
    params: np.ndarray
    gradient: np.ndarray

    @classmethod
    def of(cls, problem: Problem, params: np.ndarray, gradient: np.ndarray) -> Self:
        ways = problem.clusters.ways if problem.clusters else ()
        sums = [np.bincount(way.codes, problem.strata.fitted_outcome + 1.0) for way in ways]
        squares = sorted(float(each @ each) for each in sums)
        return cls(problem.strata.class_counts, tuple(squares), params, gradient)

    def matches(self, other: Self, solution: Solution, tol: float, unit: float) -> bool:
        """Whether the other rows have the same counts and clusters, and would leave the solution where it is."""
        if self.class_counts.shape != other.class_counts.shape or self.clusters != other.clusters:
            return False
        if not np.allclose(self.class_counts, other.class_counts, rtol=_ROUNDING, atol=0):
            return False
        # How far the other rows would move the solution, against its standard errors.
        newton_step = solution.bread @ (other.gradient - self.gradient)
        errors = np.sqrt(solution.bread.diagonal() * unit)
        allowed = (_SAME + _TOLERANCES * tol) * errors + _ROUNDING * np.abs(solution.params)
        return bool((np.abs(newton_step) <= allowed).all())
