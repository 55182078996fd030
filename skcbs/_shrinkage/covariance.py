"""The covariance of the errors in shrunk parameters. Its intervals have their level on average over rows."""

from dataclasses import replace

import numpy as np

from skcbs._covariance.covariance import Covariance, covariance_of
from skcbs._estimation.estimate import Estimate
from skcbs._estimation.solution import Options
from skcbs._numerics.linalg import sandwich
from skcbs._shrinkage.ridge import Ridge
from skcbs._shrinkage.search import Strength

_LEAST_INFORMATION = 1e-12  # which rounding could otherwise take under zero


def shrunk_covariance(
    shrunk: Estimate, ridge: Ridge, strength: Strength, calibrated: np.ndarray, options: Options
) -> Covariance | None:
    """B M B + B Ω Σ Ω B + c c'.

    The first term is the noise. The second is the bias of the penalty Ω, averaged over a prior whose covariance is Σ
    (Wahba 1983; Nychka 1988). In the third, c is the move that calibration made, which may be all noise.

    A small sample can put the prior's variance near zero by chance, so Σ is raised by its own standard error. That and
    the third term are this library's own rules, and benchmarks/coverage_shrunk.py measures their coverage.
    """
    covariance = covariance_of(shrunk, options)
    if covariance is None:
        return None
    params, bread = shrunk.solution.params, shrunk.solution.bread

    # The information in the log of the prior's variance is ½ Σ_j k_j², if the fit keeps the part k_j of direction j.
    kept = np.eye(len(params)) - ridge.penalty(strength.by_column) @ bread
    information = (np.sum(kept * kept.T) - ridge.levels.shape[1]) / 2
    raised = 1 + 1 / np.sqrt(max(information, _LEAST_INFORMATION))

    # Ω Σ Ω is Ω times the inflation, and `covariance` is B (M + Ω) B.
    surplus = ridge.penalty(strength.by_column * (strength.inflation * raised - 1))
    move = calibrated - params
    return replace(covariance, matrix=covariance.matrix + sandwich(bread, surplus) + np.outer(move, move))
