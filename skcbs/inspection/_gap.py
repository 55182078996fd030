"""The gap between a weighted and an efficient fit, against its covariance were the model right.

Each row's influence on the gap is found for every class that the row might have had, and averaged under the model.
The influences that were seen would not do: the rows of most influence are rare, so a sample that lacks them has both
a large gap and a small variance, and a test of nominal size 5% can reject half the time.
"""

from dataclasses import replace

import numpy as np

from skcbs._estimation.solution import Solution
from skcbs._fitting.fit import Fit
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.scores import Scores
from skcbs._numerics.linalg import invert, is_well_conditioned
from skcbs._numerics.weights import or_ones
from skcbs.inspection._effect import project
from skcbs.inspection._study import Study

_COINCIDE = 1e-7  # the variance of a gap, over that of the weighted estimate, that is only rounding
_LEAST = 1e-30  # stands for a probability of 0, so that a row's influence can be divided by it


def gap_statistic(weighted: Study, efficient: Study) -> tuple[float, int]:
    """The chi-squared statistic and its degrees of freedom.

    The gap is that between one Newton step of each estimator from the efficient estimate. With both taken at one
    point, penalties and bias corrections drop out, and a gap that the model makes zero is zero in every row.
    """
    problem, solution = efficient.problem, efficient.predictor.solution
    free = ~(solution.aliased | solution.separated | weighted.predictor.solution.separated)
    if not free.any():
        raise ValueError("Every term is separated or aliased, so there are no estimates to compare.")
    with np.errstate(all="ignore"):
        expanded, chance = _every_outcome(problem, solution.params)
        (first, first_bread), (second, second_bread) = (
            _scores_and_bread(one.predictor.fit, expanded, solution, free) for one in (weighted, efficient)
        )
    spread = first_bread.T @ first.moments(expanded.strata.rows.frequency)[0] @ first_bread
    scale = np.linalg.cholesky(invert(spread))
    influence = project(first, first_bread @ scale)
    influence -= project(second, second_bread @ scale)
    values, vectors = np.linalg.eigh(_model_meat(influence, expanded))
    whiten = vectors[:, values > _COINCIDE] / np.sqrt(values[values > _COINCIDE])
    if not whiten.size:
        return 0.0, 0
    own = problem.strata.rows.outcome.astype(np.intp) * problem.index.n_rows + np.arange(problem.index.n_rows)
    influence = influence @ whiten
    influence /= chance[:, None]
    gap, df = influence[own].sum(axis=0), whiten.shape[1]
    statistic = gap @ (gap if problem.clusters is None else invert(_design_effect(influence[own], efficient)) @ gap)
    # Rows of large influence spread the statistic wider than a chi-squared, so give it that distribution's variance.
    shrink = np.sqrt(2 * df / (2 * df + _excess_variance(influence, chance, problem)))
    return float(df + (statistic - df) * shrink), df


def _excess_variance(influence: np.ndarray, chance: np.ndarray, problem: Problem) -> float:
    """The sum of the units' fourth cumulants, which is what the statistic's variance exceeds 2 df by."""
    frequency = or_ones(problem.strata.rows.frequency, problem.index.n_rows)
    chance = chance.reshape(-1, problem.index.n_rows)
    square = np.einsum("ij,ij->i", influence, influence).reshape(chance.shape) / np.square(frequency)
    cumulant = (chance * square**2).sum(axis=0) - 3 * (chance * square).sum(axis=0) ** 2
    return max(float(np.sum(frequency * cumulant)), 0.0)


def _every_outcome(problem: Problem, params: np.ndarray) -> tuple[Problem, np.ndarray]:
    """The rows once for each class, with frequencies split by the chance of that class given that they were drawn."""
    index, link, strata, _ = problem
    chance = strata.class_rates().of() * link.proba(index.matvec(index.block(slice(0, index.n_rows)), params))
    chance = np.maximum(chance / chance.sum(axis=0), _LEAST)
    source = np.tile(np.arange(index.n_rows), strata.n_classes)
    return Problem(index.take(source), link, strata.with_every_outcome(chance)), chance.ravel()


def _scores_and_bread(fit: Fit, problem: Problem, at: Solution, free: np.ndarray) -> tuple[Scores, np.ndarray]:
    likelihood = fit.likelihood(problem)
    point = likelihood.evaluate(at.params, True)
    assert point.hessian is not None
    return likelihood.scores(point), invert(point.hessian, ~at.aliased)[:, free]


def _model_meat(influence: np.ndarray, expanded: Problem) -> np.ndarray:
    """The expected sum of squares, less what the design removes by fixing the strata's sizes."""
    strata, scores = expanded.strata, Scores.from_rows(influence)
    outer = scores.moments(strata.rows.frequency)[0]
    totals = scores.sums(strata.stratum, strata.drawn.size)
    # Sizes as the model expects them keep the difference positive.
    expected_sizes = np.bincount(strata.stratum, strata.rows.frequency, strata.drawn.size)
    return outer - strata.variance().with_sizes(expected_sizes).fixed_size_term(totals)


def _design_effect(seen: np.ndarray, study: Study) -> np.ndarray:
    """The factor, (df, df), by which clustering multiplies the covariance of the influences that were seen."""
    alone = replace(study, problem=study.problem._replace(clusters=None)).meat(seen)
    clustered = study.meat(seen)
    if not (is_well_conditioned(clustered) and is_well_conditioned(alone)):
        raise ValueError(f"There are too few clusters to test {len(alone)} gaps at once. Test a smaller model.")
    values, vectors = np.linalg.eigh(alone)
    root = vectors / np.sqrt(values) @ vectors.T
    return root @ clustered @ root
