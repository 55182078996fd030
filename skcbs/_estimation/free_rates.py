"""Estimating the population's shares from the shape of the model, where the design does not give them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, NoReturn

import numpy as np

from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.solution import Options, Solution
from skcbs._estimation.solve import solve
from skcbs._likelihoods.conditional import conditional_likelihood
from skcbs._likelihoods.free_rates import FreeRatesLikelihood
from skcbs._likelihoods.problem import Problem
from skcbs._models.link import LogitFamily
from skcbs._numerics.linalg import is_well_conditioned
from skcbs._numerics.newton import Stop, maximize, penalized
from skcbs.exceptions import IdentificationError

# Log odds of the share. The likelihood is nearly flat in them and may have several peaks, so all are looked at first.
SHARE_GRID = np.array([-14, -10, -7.5, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7.5, 10, 14])
_FLAT = 1e10  # a variance inflation factor at which the rates repeat the coefficients but for rounding


class ShareProfile(NamedTuple):
    """The best fit at each share of a grid, against the estimate.

    Attributes
    ----------
    moves : ndarray of shape (n_points, P + 1)
        Its parameters less the estimate's, with the one that stands for the share last.
    drops : ndarray of shape (n_points,)
        Its loss of log likelihood.
    """

    moves: np.ndarray
    drops: np.ndarray


@dataclass(frozen=True)
class FreeRatesEstimate(Estimate):
    """An `Estimate` whose parameters are the model's and then the log rates.

    Attributes
    ----------
    coefficients : Solution
        For the model's parameters alone.
    profile : ShareProfile or None
        None in the logit family, whose likelihood is concave in the rates.
    """

    likelihood: FreeRatesLikelihood
    coefficients: Solution
    profile: ShareProfile | None

    @property
    def log_rates(self) -> np.ndarray:
        return self.solution.params[self.problem.index.n_params :]


def estimate_free_rates(problem: Problem, options: Options) -> FreeRatesEstimate:
    if options.bias_correction:
        raise ValueError("bias_correction is not derived for estimated shares. Give the shares, or fit intercepts.")
    counts, n_params = problem.strata.class_counts, problem.index.n_params
    likelihood = FreeRatesLikelihood(conditional_likelihood(problem), counts)

    # 1. Fit the model at each point of the grid.
    is_concave = isinstance(problem.link, LogitFamily)
    if is_concave:
        grid = np.zeros((1, len(counts) - 1))
    else:
        sample_log_odds = np.log(counts[1] / counts[0])
        grid = (sample_log_odds - SHARE_GRID)[:, None]  # log(π_1 / π_0), since π_j is proportional to n_j / Q_j
    frequency = problem.strata.rows.frequency
    solutions, heights = [], np.empty(len(grid))
    for position, log_rates in enumerate(grid):
        at_rates = likelihood.at(log_rates)
        solution, point = solve(at_rates, options, need_hessian=False, frequency=frequency, unit=problem.unit)
        solutions.append(solution)
        heights[position] = point.value + likelihood.constant(log_rates)
    best = int(np.argmax(heights))
    is_at_an_end = not is_concave and best in (0, len(grid) - 1)
    if is_at_an_end or solutions[best].separated.any():
        refuse_unidentified(problem)

    # 2. Free the rates, and climb from the best.
    start = _extended(solutions[best], grid[best])
    objective, free = penalized(likelihood.evaluate, start.whole_penalty), ~start.aliased
    optimum = maximize(objective, start.params, Stop(options.tol, options.max_iter, problem.unit), free=free)
    assert optimum.point.hessian is not None
    if not (optimum.converged and is_well_conditioned(optimum.point.hessian[np.ix_(free, free)], _FLAT)):
        refuse_unidentified(problem)

    solution = start.continued_to(optimum)
    of_model = optimum._replace(params=optimum.params[:n_params], inverse=optimum.inverse[:n_params, :n_params])
    path = np.hstack([[each.params for each in solutions], grid])
    return FreeRatesEstimate(
        Method.FREE_RATES,
        problem,
        likelihood,
        solution,
        optimum.point,
        shares=likelihood.shares(optimum.params[n_params:]),
        coefficients=solutions[best].continued_to(of_model),
        profile=None if is_concave else ShareProfile(path - optimum.params, optimum.point.value - heights),
    )


def refuse_unidentified(problem: Problem) -> NoReturn:
    raise IdentificationError(
        f"These data do not identify the population's shares under the {problem.link.name} model: the likelihood is "
        "flat in them, or highest where a class vanishes. Give PopulationShares, or use a logit with intercepts, whose "
        "slopes do not depend on the shares."
    )


def _extended(solution: Solution, log_rates: np.ndarray) -> Solution:
    """A solution with no separated term, and the log rates as further parameters, which no penalty touches."""
    padding = (0, len(log_rates))
    return replace(
        solution,
        params=np.append(solution.params, log_rates),
        penalty=None if solution.penalty is None else solution.penalty.padded(len(log_rates)),
        aliased=np.pad(solution.aliased, padding),
        separated=np.pad(solution.separated, padding),
    )
