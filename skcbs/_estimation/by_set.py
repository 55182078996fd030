"""The maximum of the likelihood by set: conditional logistic regression (Breslow and Day 1980; McFadden 1974)."""

import numpy as np
from scipy import sparse

from skcbs._designs.sets import Sets, SetStrata
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.solution import Options
from skcbs._estimation.solve import solve
from skcbs._likelihoods.by_set import SetLikelihood
from skcbs._likelihoods.problem import Problem
from skcbs._models.index import LinearIndex
from skcbs._models.within_sets import Differences, central_rows, clear_rounding, linear_part, rows_of, with_fields
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.matrix import Matrix


def within_sets(matrix: Matrix, sets: Sets) -> Differences:
    """The rows as `Sets` lays them out, each less the most central of its set's `landmarks`.

    That changes no set's likelihood. It makes a column that is constant within sets exactly zero, and loses no digits
    to a set's own level. The reference is a whole row, so that columns which sum to a constant come to sum to zero.
    """
    runs, landmarks = sets.runs, sets.source[sets.landmarks()]
    if matrix.is_sparse:
        references = rows_of(matrix, runs.spread(central_rows(matrix, landmarks)))
        data = sparse.diags_array(runs.spread(sets.signs)) @ (rows_of(matrix, sets.source) - references)
        data = sparse.csr_array(data).sorted_indices()
        clear_rounding(data, matrix, sets.source)
        return Differences(data, len(sets.source), raw=matrix, source=sets.source)

    data = np.empty((len(sets.source), matrix.n_columns))
    is_in_order = np.array_equal(sets.source, np.arange(len(data)))  # as most files are, and then a view will do

    def fill(rows: slice) -> tuple:
        which = runs.beginning_in(rows)
        if which.start == which.stop:
            return ()
        own, rows = runs.part(which)
        block = matrix.block(rows) if is_in_order else rows_of(matrix, sets.source[rows])
        references = rows_of(matrix, central_rows(matrix, landmarks[:, which]))
        np.subtract(block, own.spread(references), out=data[rows])
        if sets.signs[which].min() < 0:
            data[rows] *= own.spread(sets.signs[which])[:, None]
        return ()

    sum_blocks(fill, len(data), 3 * matrix.width)
    clear_rounding(data, matrix, sets.source)
    return Differences(data, len(data), raw=matrix, source=sets.source)


def set_likelihood(problem: Problem) -> SetLikelihood:
    """The problem's index must be that of `within_sets`."""
    strata, index = problem.strata, problem.index
    assert isinstance(strata, SetStrata)
    if strata.offset is not None:
        index = with_fields(index, offset=_laid_out(strata.offset, strata.sets))
    return SetLikelihood(index, strata.sets)


def estimate_by_set(problem: Problem, options: Options) -> Estimate:
    likelihood = set_likelihood(problem)
    frequency = likelihood.sets.frequency
    solution, point = solve(likelihood, options, need_hessian=bool(options.cov_type), frequency=frequency)
    return Estimate(Method.BY_SET, problem, likelihood, solution, point, np.full(2, np.nan))


def constant_within_sets(estimate: Estimate) -> np.ndarray:
    """Which columns never differ within a set that has both classes, (P,)."""
    index, solution = linear_part(estimate.problem.index), estimate.solution
    if solution.penalty is None and not solution.aliased.any():  # such a column would be aliased
        return np.zeros(index.n_params, dtype=bool)

    def part(rows: slice) -> tuple:
        return (index.rmatvec(abs(index.block(rows)), np.ones((1, rows.stop - rows.start))),)

    return sum_blocks(part, index.n_rows, index.width)[0] == 0


def log_likelihood_of(values: np.ndarray, sets: Sets) -> float:
    """The log likelihood of the sets, given each input row's log odds of the second class."""
    no_columns = LinearIndex(Matrix([], len(sets.source)), intercept=False, offset=_laid_out(values, sets))
    with np.errstate(all="ignore"):
        return float(SetLikelihood(no_columns, sets).evaluate(np.zeros(0), False).value)


def _laid_out(values: np.ndarray, sets: Sets) -> np.ndarray:
    """A value for each input row, (1, n_rows), as `within_sets` gives a column."""
    values = values[sets.source]
    references = np.median(values[sets.landmarks()], axis=0)
    return ((values - sets.runs.spread(references)) * sets.runs.spread(sets.signs))[None]
