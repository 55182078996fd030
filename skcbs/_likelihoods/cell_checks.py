"""What the data say against the assumptions that offsets and Cosslett's estimator make about cells."""

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from skcbs._designs.strata import Strata
from skcbs._likelihoods.leave_one_out import Moves, own_pull, pair_term
from skcbs._likelihoods.meat import divide, weighted_outer
from skcbs._likelihoods.problem import Problem, Solution
from skcbs._likelihoods.tilted import CellMoments, Tilt, TiltedLikelihood
from skcbs._models.link import LogitFamily, own_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import invert
from skcbs._numerics.newton import Point

_LEVEL = 1e-3
_MOST_POOLS = 50
_LEAST_CASES_A_POOL = 10
_LEAST_VARIANCE = 0.1  # of what it would be with random sizes; less is mostly noise in the estimate
_LARGE_PULL = 0.5

# The thinness past which a nuisance parameter a cell costs more than the cells' totals gain. Both are read from the
# section "thresholds" of benchmarks/monte_carlo.py.
THIN_MATCHED = 0.5
THIN_TOTALS = 1.25


def thinness(strata: Strata) -> float:
    """Cells over the root of the sample size. A bias that comes from each cell grows like this, in standard errors."""
    return strata.n_cells / np.sqrt(strata.drawn.sum())


def thin_cells_caution(strata: Strata) -> str | None:
    """Notice thin cells whose rates a row's own outcome moved, by a rule that the design does not give."""
    if strata.held_out_rate is not None or strata.population is None or strata.drawn.shape[1] < 2:
        return None
    if strata.n_cells < 5 or thinness(strata) <= THIN_MATCHED:
        return None
    if _looks_matched(strata.drawn, strata.population):
        return (
            f"The controls look matched to the cases in {strata.n_cells} thin cells. A row's own outcome then moved "
            "its cell's rate, which can bias this fit by a standard error or more. Describe the sample with "
            "MatchedSample(counts, ratio=..., cells=...), which corrects for that."
        )
    if strata.known != "counts" or thinness(strata) <= THIN_TOTALS or own_pull(strata) < _LARGE_PULL:
        return None
    # Sizes that are proportional to the counts, but for rounding, give rates that no row moves.
    proportional = strata.population * (strata.drawn.sum(axis=0) / strata.population.sum(axis=0))
    if np.abs(strata.drawn - proportional).max() <= 1:
        return None
    return (
        f"The {strata.n_cells} cells are so small that a row's own outcome moved its cell's rate, and the sample's "
        "sizes follow no rule that would undo that. This fit can be biased by a standard error. Merge cells, give the "
        "rates that were planned (SamplingRates), or use WESMLClassifier, which is not affected."
    )


def _looks_matched(drawn: np.ndarray, population: np.ndarray) -> bool:
    """Matched controls follow a cell's cases more closely than its size, as a draw at one rate would not."""
    case, size = np.argmin(population.sum(axis=0)), population.sum(axis=1)
    controls = drawn.sum(axis=1) - drawn[:, case]
    drivers = (population[:, case], size, np.ones(len(size)))
    misfit = [np.abs(controls - driver * (controls.sum() / driver.sum())).sum() for driver in drivers]
    return bool(misfit[0] < 0.75 * min(misfit[1:]))


def expected_inverse(likelihood: TiltedLikelihood, solution: Solution, point: Point) -> np.ndarray:
    """The inverse of the expected information, without penalties.

    The tests subtract what it explains from other expected moments. The observed one would leave noise in that.
    """
    assert point.hessian is not None
    if isinstance(likelihood.link, LogitFamily):
        return invert(solution.information(point.hessian), ~solution.aliased)
    index = likelihood.index

    def part(rows: slice) -> tuple:
        data, rates = index.block(rows), likelihood._lookup(likelihood.rates, rows)
        tilt = Tilt.of(likelihood.link, index.values(data, solution.params), rates)
        tilted = rates * tilt.ratio * (1.0 if likelihood.weight is None else likelihood.weight[rows])
        return (index.gram(data, np.einsum("jkm,jlm->klm", tilted[:, None] * tilt.centred, tilt.centred)),)

    return invert(sum_blocks(part, index.n_rows, index.width, index.size**2)[0], ~solution.aliased)


def cell_effects_caution(
    moments: CellMoments,
    moves: Moves | None,
    solution: Solution,
    inverse: np.ndarray,
    problem: Problem,
    covariance: np.ndarray | None,
) -> str | None:
    statistic, df = cell_effects_test(moments, moves, solution, inverse, problem.strata)
    finding = _finding(statistic, df, solution, problem, covariance)
    return finding and (
        f"The cells predict the outcome beyond the features ({finding}). This estimator assumes that they do not, so "
        "its coefficients are biased. Make the cell a feature, or use WESMLClassifier, which does not assume it."
    )


def rate_effect_caution(
    likelihood: TiltedLikelihood,
    solution: Solution,
    inverse: np.ndarray,
    problem: Problem,
    covariance: np.ndarray | None,
) -> str | None:
    """The same check for rates that vary by row: a score test for a free coefficient on the log rate."""
    index = likelihood.index

    def part(rows: slice) -> tuple:
        data, rates = index.block(rows), likelihood.rates[:, rows]
        tilt = Tilt.of(likelihood.link, index.values(data, solution.params), rates)
        tilted, weight = rates * tilt.ratio, 1.0 if likelihood.weight is None else likelihood.weight[rows]
        lean = np.log(rates) - (tilted * np.log(rates)).sum(axis=0)
        own = own_values(lean, likelihood.outcome[rows])
        cross = index.pull(data, ((tilted * lean)[:, None] * tilt.centred).sum(axis=0) * weight)
        return np.sum(own * weight), np.sum(tilted * lean**2 * weight), cross

    gradient, information, cross = sum_blocks(part, index.n_rows, index.width * len(likelihood.rates))
    score, whiten, _ = _beyond_features(np.array([gradient]), np.array([[information]]), cross[None], solution, inverse)
    # Rates that favour surprising rows make the score negative. A cross-fitted pilot makes it positive with no bias,
    # since each half's rates carry the other half's noise, so the test is one-sided.
    if np.sum(score * whiten) >= 0:
        return None
    finding = _finding(float(score @ score), whiten.shape[1], solution, problem, covariance)
    return finding and (
        f"The rows' sampling rates predict the outcome beyond the features ({finding}). This estimator assumes that "
        "they do not, so its coefficients are biased. Add the features that the rates were made from, make the rates "
        "from the features alone (a sampler's pilot=), or use WESMLClassifier, which does not assume it."
    )


def _finding(
    statistic: float, df: int, solution: Solution, problem: Problem, covariance: np.ndarray | None
) -> str | None:
    """A test's result in words, if it rejects. Under clusters it is first deflated by the largest design effect."""
    if problem.clusters is not None and covariance is not None:
        statistic /= max(1.0, divide(covariance.diagonal(), solution.bread.diagonal()).max())
    p_value = special.chdtrc(df, statistic) if df else 1.0
    return f"score test: {statistic:.1f} on {df} degrees of freedom, p = {p_value:.1g}" if p_value < _LEVEL else None


def _beyond_features(
    gradient: np.ndarray, information: np.ndarray, cross: np.ndarray, solution: Solution, inverse: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scores of added terms, less what the fitted parameters explain, and whitened.

    Also the two maps that give them: from the added terms' scores, and from the parameters' scores.
    """
    explained = cross @ inverse
    if solution.whole_penalty is not None:
        # Under a penalty the parameters' own score is not zero.
        gradient = gradient - explained @ (solution.whole_penalty @ solution.params)
    scale = np.sqrt(divide(1, information.diagonal()))
    values, vectors = np.linalg.eigh((information - explained @ cross.T) * scale * scale[:, None])
    whiten = (vectors * scale[:, None])[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
    return gradient @ whiten, whiten, explained.T @ whiten


def cell_effects_test(
    moments: CellMoments, moves: Moves | None, solution: Solution, inverse: np.ndarray, strata: Strata
) -> tuple[float, int]:
    """Neyman's score test for adding a constant to each pool of neighbouring cells, with its degrees of freedom.

    Pooling keeps the counts near normal and the cost linear in the cells.
    """
    n_cells, n_classes, size = moments.cross.shape
    cases = strata.drawn[:n_cells, np.argmin(strata.drawn.sum(axis=0))]
    step = max(_LEAST_CASES_A_POOL, cases.sum() / _MOST_POOLS)
    _, starts, pool = np.unique((np.cumsum(cases) - cases) // step, return_index=True, return_inverse=True)
    if n_cells <= _MOST_POOLS and cases.min() >= _LEAST_CASES_A_POOL:
        starts = pool = np.arange(n_cells)
    gradient = np.add.reduceat(moments.gradient[:, 1:], starts).ravel()
    information = block_diag(*np.add.reduceat(moments.information[:, 1:, 1:], starts))
    cross = np.add.reduceat(moments.cross[:, 1:], starts).reshape(-1, size)
    score, whiten, explained = _beyond_features(gradient, information, cross, solution, inverse)
    by_cell = whiten.reshape(len(starts), n_classes - 1, len(score))[pool]

    def whitened(by_rates: np.ndarray, by_params: np.ndarray) -> np.ndarray:
        return np.einsum("t...j,tjd->t...d", by_rates[..., 1:], by_cell) - by_params @ explained

    # The design fixes the strata's sizes, which takes a term for each stratum out of the variance.
    effects = whitened(strata.membership @ moments.information, strata.membership @ moments.cross)
    fixed = strata.fixedness[:n_cells].ravel()
    variance = np.eye(len(score)) - weighted_outer(effects.reshape(len(fixed), len(score)), fixed)
    if moves is not None and len(score):
        variance += pair_term(whitened(moves.rates, moves.params))
    values, vectors = np.linalg.eigh(variance)
    return float(np.sum((score @ vectors) ** 2 / np.maximum(values, _LEAST_VARIANCE))), len(values)
