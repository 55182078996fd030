"""Cosslett's (1981) estimator: the maximum of the profile likelihood, where that beats the conditional one's."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from skcbs._designs.totals.strata import KnownCounts, KnownTotals, PlannedDraw
from skcbs._estimation.conditional import ConditionalEstimate
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.settled import is_settled
from skcbs._estimation.solution import Options, Solution
from skcbs._likelihoods.conditional import ConditionalLikelihood, absorbs_rates
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.profile import EXACT, ProfileLikelihood
from skcbs._numerics.matrix import spread_positions
from skcbs._numerics.newton import Optimum, Point, Stop, maximize, penalized
from skcbs._numerics.weights import weigh
from skcbs.exceptions import DesignError

# The thinness past which a nuisance parameter per cell costs more than the cells' totals gain: where the controls were
# matched to the cases, and elsewhere. Both are read from the section "thresholds" of benchmarks/monte_carlo.py.
THIN_MATCHED = 0.5
THIN = 1.25

# Exact shares are approached as ever larger counts. An inflation is the rarest stratum's count per row of its cell.
_TOWARDS_EXACT = (1.0, 1e2, 1e4, 1e6, EXACT)
_SHARES_MET = 1e-4  # the relative gap between given and fitted shares that counts as none
_LARGE_COUNTS = 1e3  # an inflation from which a gap that can close at all shrinks as fast as the counts grow
_MANY_ROWS = 10_000  # from which the profile is so near quadratic that its last Newton step can be trusted

# Far from its maximum the profile is not concave, and a Newton step can leap to where every risk is 0 or 1. So a step
# may move the median row's index by this much at most.
_LONGEST_MOVE = 4.0
_PROBED_ROWS = 201


class Shortcut(Enum):
    """Why an estimator gave the conditional likelihood's maximum in place of its own."""

    NO_TOTALS_BY_CLASS = auto()
    INTERCEPTS_ABSORB_RATES = auto()
    UNSAMPLED_CELLS = auto()
    THIN_CELLS = auto()
    OUTCOME_IGNORED = auto()


@dataclass(frozen=True)
class ProfileEstimate(Estimate):
    """An `Estimate` with the conditional one that it started from."""

    likelihood: ProfileLikelihood
    start: ConditionalEstimate


def cosslett_shortcut(problem: Problem, options: Options) -> Shortcut | None:
    """Why the conditional likelihood is the same as the profile, or better; None if it is not."""
    strata = problem.strata
    if not isinstance(strata, KnownTotals) or strata.ignores_outcome:
        return Shortcut.NO_TOTALS_BY_CLASS
    if absorbs_rates(problem) and not strata.leaves_one_out:
        return Shortcut.INTERCEPTS_ABSORB_RATES
    if strata.unreachable:
        return Shortcut.UNSAMPLED_CELLS
    # Counts without sizes do not say how the cells were drawn, so only the check on thin cells shows that offsets are
    # safe. With that check off, keep the profile however thin the cells are, as R does.
    if type(strata) is KnownCounts and not options.check_cells:
        return None
    is_matched = isinstance(strata, PlannedDraw) and strata.sizes_follow_cases
    most_thinness = THIN_MATCHED if is_matched else THIN
    if strata.n_cells > 1 and strata.thinness > most_thinness:
        return Shortcut.THIN_CELLS
    return None


def check_profile_applies(strata: KnownTotals, options: Options) -> None:
    if options.bias_correction:
        raise ValueError(
            f"bias_correction={options.bias_correction!r} is not derived for Cosslett's profile likelihood, which this "
            "design and model call for. Use PriorCorrectedLogit."
        )
    if strata.are_exact and not strata.population[: strata.n_cells].all():
        raise DesignError(
            "shares gives a class a share of exactly 0 in some cell, which the model cannot reproduce. Give the "
            "counts that the shares came from (PopulationCounts), or use PriorCorrectedLogit."
        )


def estimate_profile(start: ConditionalEstimate, options: Options) -> ProfileEstimate:
    """Climb from the conditional estimate, which is consistent, to the profile's maximum beside it."""
    likelihood, solution = ProfileLikelihood(start.problem), start.solution
    point = penalized(likelihood.evaluate, solution.whole_penalty)(solution.params, True)
    if likelihood.strata.are_exact and likelihood.share_gap(point) >= _SHARES_MET:
        likelihood, optimum = _approach_exact_shares(start.problem, solution, options)
    else:
        optimum = _climb(likelihood, solution, solution.params, options, point)
    solution = solution.continued_to(optimum)
    return ProfileEstimate(Method.PROFILE, likelihood.problem, likelihood, solution, optimum.point, start.shares, start)


def conditional_masses(likelihood: ConditionalLikelihood, params: np.ndarray) -> np.ndarray:
    """The distribution of x that goes with a conditional estimate: each row over its chance of being drawn."""
    masses = weigh(1 / likelihood.inclusion(params), likelihood.weight)
    return masses / masses.sum()


def _approach_exact_shares(problem: Problem, start: Solution, options: Options) -> tuple[ProfileLikelihood, Optimum]:
    """Where no masses reproduce the shares at the start, fit them as counts that grow."""
    params, gap = start.params, np.inf
    for inflation in _TOWARDS_EXACT:
        likelihood = ProfileLikelihood(problem, inflation)
        optimum = _climb(likelihood, start, params, options)
        params, last_gap = optimum.params, gap
        gap = likelihood.share_gap(optimum.point)
        if inflation > _LARGE_COUNTS and gap > max(last_gap / 2, _SHARES_MET):
            break
    if gap > _SHARES_MET:
        raise DesignError(
            "No coefficients let this model reproduce the exact shares in every cell from the sampled rows. Add "
            "features that tell the cells apart, give the counts that the shares came from (PopulationCounts), or "
            "use WESMLClassifier."
        )
    return likelihood, optimum


def _climb(
    likelihood: ProfileLikelihood, start: Solution, params: np.ndarray, options: Options, point: Point | None = None
) -> Optimum:
    """Maximise from `params`, under the penalties of `start` and with its aliased terms fixed."""
    index = likelihood.problem.index
    objective = penalized(likelihood.evaluate, start.whole_penalty)
    probe = index.take(spread_positions(index.n_rows, min(index.n_rows, _PROBED_ROWS)))
    probed = probe.block(slice(0, probe.n_rows))

    def reach(step: np.ndarray) -> float:
        """The step's move of the median probed row, as a multiple of the longest allowed."""
        moves = np.nan_to_num(probe.matvec(probed, step), neginf=0.0)
        return float(np.median(np.abs(moves).max(axis=0))) / _LONGEST_MOVE

    def settled(params: np.ndarray, step: np.ndarray, point: Point) -> bool:
        return is_settled(index, step, point.detail.residual, lambda: objective(params + step, True).detail.residual)

    stop = Stop(options.tol, options.max_iter, likelihood.problem.unit, trust_last_step=index.n_rows > _MANY_ROWS)
    return maximize(objective, params, stop, free=~start.aliased, point=point, reach=reach, settled=settled)
