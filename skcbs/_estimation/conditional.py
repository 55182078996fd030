"""Prior correction: the maximum of the conditional likelihood at the design's rates (Manski and McFadden 1981)."""

from dataclasses import dataclass

import numpy as np

from skcbs._designs.strata import Strata
from skcbs._estimation.bias import check_correctable, solve_rows
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.solution import Options
from skcbs._likelihoods.conditional import CellMoments, ConditionalLikelihood, conditional_likelihood
from skcbs._likelihoods.leave_one_out import Pairs, find_pairs
from skcbs._likelihoods.problem import Problem
from skcbs._numerics.caching import cached_property


@dataclass(frozen=True)
class ConditionalEstimate(Estimate):
    """An `Estimate` with the sums by cell that its covariance and its checks share."""

    likelihood: ConditionalLikelihood

    @cached_property
    def cell_moments(self) -> CellMoments:
        strata = self.problem.strata
        return self.likelihood.cell_moments(self.solution.params, strata.rows.cell_numbers(), strata.n_cells)

    @cached_property
    def pairs(self) -> Pairs | None:
        """The covariances between the rows of a cell, through leave-one-out offsets."""
        return find_pairs(self.likelihood, self.solution.params, self.problem)


def estimate_conditional(problem: Problem, options: Options) -> ConditionalEstimate:
    """Fit with the log rates as offsets. If the design gives no rates, the model's intercepts must absorb them."""
    check_correctable(problem, options)
    strata, likelihood = problem.strata, conditional_likelihood(problem)
    will_be_checked = options.check_cells and not strata.varies_by_class_alone
    solution, point = solve_rows(likelihood, problem, options, need_hessian=bool(options.cov_type or will_be_checked))
    shares = likelihood.shares if strata.gives_shares else np.full(strata.n_classes, np.nan)
    return ConditionalEstimate(_method(strata), problem, likelihood, solution, point, shares)


def _method(strata: Strata) -> Method:
    if not strata.gives_shares:
        return Method.OFFSETS_SLOPES_ONLY
    return Method.LEAVE_ONE_OUT_OFFSETS if strata.leaves_one_out else Method.OFFSETS
