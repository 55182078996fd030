"""The conditional likelihood maximised over the rates too, for models whose shape identifies them (Cosslett 1981)."""

from dataclasses import replace
from typing import NoReturn

import numpy as np
from scipy import special

from skcbs._likelihoods.meat import describe_meat, meat
from skcbs._likelihoods.problem import Fit, Options, Problem, Solution
from skcbs._likelihoods.scores import Scores
from skcbs._likelihoods.solve import solve
from skcbs._likelihoods.tilted import TiltedLikelihood, conditional_likelihood
from skcbs._likelihoods.unseen import with_unseen
from skcbs._models.link import LogitFamily
from skcbs._numerics.linalg import is_well_conditioned
from skcbs._numerics.newton import Objective, Point, Stop, maximize, penalized
from skcbs.exceptions import IdentificationError

SHARE_GRID = np.array([-14, -10, -7.5, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7.5, 10, 14])  # log odds
_Z = 1.959964
KEPT_DROP = _Z**2 / 2  # the loss of log likelihood within a 95% interval


def fit_unknown_rates(problem: Problem, options: Options) -> Fit:
    """The parameters are extended by the log rate of each class but the first."""
    if options.bias_correction:
        raise ValueError("bias_correction is not derived for estimated shares. Give the shares, or fit intercepts.")
    likelihood, counts = conditional_likelihood(problem), problem.strata.class_counts
    size, extra = problem.index.size, len(counts) - 1
    if isinstance(problem.link, LogitFamily):
        log_rates = np.zeros((1, extra))
    else:
        log_rates = (np.log(counts[1] / counts[0]) - SHARE_GRID)[:, None]
    # The likelihood is nearly flat in the shares and may have several peaks, so look at all of it first.
    profile = [_solve_at(likelihood, rates, counts, problem, options) for rates in log_rates]
    path = np.array([[*solution.params, *rates] for (solution, _), rates in zip(profile, log_rates, strict=True)])
    heights = np.array([height for _, height in profile])
    best = int(np.argmax(heights))
    start = profile[best][0]
    penalty, prior = (None if part is None else np.pad(part, (0, extra)) for part in (start.penalty, start.prior))
    wide = replace(start, penalty=penalty, prior=prior, aliased=np.pad(start.aliased, (0, extra)))
    objective, free = penalized(_joint(likelihood, counts), wide.whole_penalty), ~wide.aliased
    at_edge = len(path) > 1 and best in (0, len(path) - 1)
    optimum = maximize(
        objective, path[best], Stop(options.tol, 1 if at_edge else options.max_iter, problem.unit), free=free
    )
    hessian = optimum.point.hessian
    assert hessian is not None
    if (
        at_edge
        or start.separated.any()
        or not (optimum.converged and is_well_conditioned(hessian[np.ix_(free, free)], 1e10))
    ):
        refuse_unidentified(problem)
    wide = replace(wide, params=optimum.params, bread=optimum.inverse)
    middle, errors = wide.information(hessian), "inverse information"
    own_point = optimum.point._replace(hessian=hessian[:size, :size])
    unseen = with_unseen(likelihood, start, own_point, problem, options).unseen
    if options.cov_type == "robust" or problem.clusters is not None:
        middle = meat(_joint_scores(likelihood, optimum.params, optimum.point), problem.strata, problem.clusters)
        if unseen is not None:
            middle += np.pad(unseen, (0, extra))
        errors = describe_meat(problem.strata, problem.clusters)
    covariance = wide.sandwich(middle)
    if len(path) > 1:
        covariance = widen(covariance, path - optimum.params, optimum.point.value - heights)
        errors += ", widened to the profile likelihood of the shares"
    shares, share_errors = _shares(counts, optimum.params[size:], covariance[size:, size:])
    solution = replace(
        start, params=optimum.params[:size], bread=optimum.inverse[:size, :size], n_iter=start.n_iter + optimum.n_iter
    )
    solution = replace(solution, unseen=unseen)
    kept = covariance[:size, :size] if options.cov_type else None
    return Fit(solution, kept, conditional_likelihood, "conditional (shares estimated)", errors, shares, share_errors)


def refuse_unidentified(problem: Problem) -> NoReturn:
    raise IdentificationError(
        f"These data do not identify the population's shares under the {problem.link.name} model: the likelihood is "
        "flat in them, or highest where a class vanishes. Give PopulationShares, or use a logit with intercepts, whose "
        "slopes do not depend on the shares."
    )


def widen(covariance: np.ndarray, moves: np.ndarray, drops: np.ndarray) -> np.ndarray:
    """Stretch a covariance until its 95% intervals reach every point of a profile that a likelihood ratio test keeps.

    A weakly identified likelihood is far from quadratic, and its curvature at the peak promises too much.
    `moves`, (n_points, P), are the profile's points less the estimate, with the profiled parameter last; `drops` are
    their losses of log likelihood.
    """
    moves, roots = np.vstack([moves, np.zeros(moves.shape[1])]), np.sqrt(2 * np.maximum(np.append(drops, 0), 0))
    order = np.argsort(moves[:, -1])
    moves, roots = moves[order], roots[order]
    kept = roots < _Z
    # The interval ends between two points, where the root of the drop is nearly linear.
    k = np.flatnonzero(kept[1:] != kept[:-1])
    ends = moves[k] + (moves[k + 1] - moves[k]) * ((_Z - roots[k]) / (roots[k + 1] - roots[k]))[:, None]
    for move in np.vstack([ends, moves[kept]]):
        lacking = np.max(
            1 / _Z**2 - np.divide(covariance.diagonal(), move**2, out=np.full(len(move), np.inf), where=move != 0)
        )
        covariance = covariance + max(lacking, 0.0) * np.outer(move, move)
    return covariance


def _at(likelihood: TiltedLikelihood, log_rates: np.ndarray, counts: np.ndarray) -> TiltedLikelihood:
    rates = np.exp(np.append(0.0, log_rates))
    return replace(likelihood, rates=rates[:, None], shares=counts / rates / np.sum(counts / rates))


def _constant(likelihood: TiltedLikelihood, log_rates: np.ndarray, counts: np.ndarray) -> float:
    """The rows' own log rates, which only offsets already count."""
    return 0.0 if isinstance(likelihood.link, LogitFamily) else counts[1:] @ log_rates


def _solve_at(
    likelihood: TiltedLikelihood, log_rates: np.ndarray, counts: np.ndarray, problem: Problem, options: Options
) -> tuple[Solution, float]:
    solution, point = solve(_at(likelihood, log_rates, counts), problem, options, need_hessian=False)
    return solution, point.value + _constant(likelihood, log_rates, counts)


def _joint(likelihood: TiltedLikelihood, counts: np.ndarray) -> Objective:
    size = likelihood.index.size

    def evaluate(params: np.ndarray, second: bool) -> Point:
        tilted = _at(likelihood, params[size:], counts)
        value, gradient, hessian, residual = tilted.evaluate(params[:size], True)
        (own_gradient,), (own,), (cross,) = tilted.cell_moments(params[:size], None, 1)
        assert hessian is not None
        joint = np.block([[hessian, cross[1:].T], [cross[1:], own[1:, 1:]]])
        value += _constant(likelihood, params[size:], counts)
        return Point(value, np.append(gradient, own_gradient[1:]), joint, residual)

    return evaluate


def _joint_scores(likelihood: TiltedLikelihood, params: np.ndarray, point: Point) -> Scores:
    index = likelihood.index
    log_p = likelihood.link.log_proba(index.values(index.block(slice(0, index.n_rows)), params[: index.size]))
    tilted = special.softmax(log_p.T + np.append(0.0, params[index.size :]), axis=1)
    surprise = (likelihood.outcome[:, None] == np.arange(len(log_p))) - tilted
    surprise *= 1.0 if likelihood.weight is None else likelihood.weight[:, None]
    return Scores.from_rows(np.hstack([likelihood.scores(point).rows(), surprise[:, 1:]]))


def _shares(counts: np.ndarray, log_rates: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Q_j is proportional to n_j over its rate. Its variance is given the n_j, as they were fixed."""
    shares = special.softmax(np.log(counts) - np.append(0.0, log_rates))
    fixed = np.diag(1 / counts[1:]) + 1 / counts[0]
    slopes = (np.diag(shares) - np.outer(shares, shares))[:, 1:]
    return shares, np.sqrt(np.maximum(np.einsum("jk,kl,jl->j", slopes, covariance - fixed, slopes), 0))
