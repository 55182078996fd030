"""What the data say against the assumptions that offsets and Cosslett's estimator make about cells."""

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from skcbs._designs.strata import Strata
from skcbs._likelihoods.meat import divide, weighted_outer
from skcbs._likelihoods.problem import Problem, Solution
from skcbs._likelihoods.tilted import CellMoments
from skcbs._numerics.linalg import invert
from skcbs._numerics.newton import Point

_LEVEL = 1e-3
_MOST_POOLS = 50
_LEAST_CASES_A_POOL = 10
_LEAST_VARIANCE = 0.1  # of what it would be with random sizes; less is mostly noise in the estimate
_THIN = 0.5  # cells over the root of the sample size


def thinness(strata: Strata) -> float:
    """Cells over the root of the sample size. A bias that comes from each cell grows like this, in standard errors."""
    return strata.n_cells / np.sqrt(strata.drawn.sum())


def thin_cells_caution(strata: Strata) -> str | None:
    """Notice thin cells whose controls were matched to their cases, under a design that does not say so."""
    if strata.planned is not None or strata.population is None or strata.drawn.shape[1] < 2:
        return None
    if strata.n_cells < 5 or thinness(strata) <= _THIN:
        return None
    case = np.argmin(strata.population.sum(axis=0))
    cases = strata.drawn[:, case]
    controls = strata.drawn.sum(axis=1) - cases
    size = strata.population.sum(axis=1)
    # Matched controls follow a cell's cases more closely than its size, as a draw at one rate would not.
    misfit = [
        np.abs(controls - driver * (controls.sum() / driver.sum())).sum() for driver in (cases, size, size * 0 + 1)
    ]
    if not misfit[0] < 0.75 * min(misfit[1:]):
        return None
    return (
        f"The controls look matched to the cases in {strata.n_cells} thin cells. A row's own outcome then moved its "
        "cell's rate, which can bias this fit by a standard error or more. Describe the sample with "
        "MatchedSample(counts, ratio=..., cells=...), which corrects for that."
    )


def cell_effects_caution(
    moments: CellMoments, solution: Solution, point: Point, problem: Problem, covariance: np.ndarray | None
) -> str | None:
    statistic, df = cell_effects_test(moments, solution, point, problem.strata)
    if problem.clusters is not None and covariance is not None:
        statistic /= max(1.0, divide(covariance.diagonal(), solution.bread.diagonal()).max())
    p_value = special.chdtrc(df, statistic) if df else 1.0
    if not p_value < _LEVEL:
        return None
    return (
        f"The cells predict the outcome beyond the features (score test: {statistic:.1f} on {df} degrees of freedom, "
        f"p = {p_value:.1g}). This estimator assumes that they do not, so its coefficients are biased. Make the cell a "
        "feature, or use WESMLClassifier, which does not assume it."
    )


def cell_effects_test(moments: CellMoments, solution: Solution, point: Point, strata: Strata) -> tuple[float, int]:
    """Neyman's score test for adding a constant to each pool of neighbouring cells, with its degrees of freedom.

    Pooling keeps the counts near normal and the cost linear in the cells.
    """
    assert point.hessian is not None
    n_cells, n_classes, size = moments.cross.shape
    cases = strata.drawn[:n_cells, np.argmin(strata.drawn.sum(axis=0))]
    step = max(_LEAST_CASES_A_POOL, cases.sum() / _MOST_POOLS)
    _, starts, pool = np.unique((np.cumsum(cases) - cases) // step, return_index=True, return_inverse=True)
    if n_cells <= _MOST_POOLS and cases.min() >= _LEAST_CASES_A_POOL:
        starts = pool = np.arange(n_cells)
    gradient = np.add.reduceat(moments.gradient[:, 1:], starts).ravel()
    information = block_diag(*np.add.reduceat(moments.information[:, 1:, 1:], starts))
    cross = np.add.reduceat(moments.cross[:, 1:], starts).reshape(-1, size)

    # Take out what the fitted parameters explain. Under a penalty their own score is not zero.
    explained = cross @ invert(solution.information(point.hessian), ~solution.aliased)
    if solution.whole_penalty is not None:
        gradient = gradient - explained @ (solution.whole_penalty @ solution.params)
    scale = np.sqrt(divide(1, information.diagonal()))
    values, vectors = np.linalg.eigh((information - explained @ cross.T) * scale * scale[:, None])
    whiten = (vectors * scale[:, None])[:, values > 1e-4] / np.sqrt(values[values > 1e-4])

    # The design fixes the strata's sizes, which takes a term for each stratum out of the variance.
    own = np.einsum(
        "gj,tjk,tkd->tgd",
        strata.membership,
        moments.information[:, :, 1:],
        whiten.reshape(len(starts), n_classes - 1, -1)[pool],
        optimize=True,
    )
    effects = own - strata.membership @ moments.cross @ (explained.T @ whiten)
    fixed = strata.fixedness[:n_cells].ravel()
    values, vectors = np.linalg.eigh(np.eye(whiten.shape[1]) - weighted_outer(effects.reshape(len(fixed), -1), fixed))
    return float(np.sum((gradient @ whiten @ vectors) ** 2 / np.maximum(values, _LEAST_VARIANCE))), len(values)
