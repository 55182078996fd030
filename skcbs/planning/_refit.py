"""Choosing the ratio in a parameter search."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skcbs._inputs.messages import check_number, listing


def smallest_adequate_ratio(
    cv_results: Mapping[str, Any], *, metric: str = "score", tolerance: float | None = None
) -> int:
    """Pick the smallest ratio whose score is as good as the best, within noise.

    Pass this function as a search's ``refit=``, and set its options with ``functools.partial``. Once corrected, scores
    are flat past a few controls per case, so a search's own winner is chance. Among the candidates at the chosen ratio,
    this picks the best.

    Parameters
    ----------
    cv_results : dict
        The search's ``cv_results_``. One of its parameters must be a ``ratio``.
    metric : str, default="score"
        The key of the scorer, where ``scoring`` is a dict.
    tolerance : float, default=None
        How far below the best mean score an adequate one may be, in the score's units. By default, the standard error
        of the best mean over the folds.

    Returns
    -------
    int
        The position of the chosen candidate.

    See Also
    --------
    ratio_curve : Chooses the ratio by the coefficients' standard errors, from one fit.

    References
    ----------
    Breiman, L., Friedman, J. H., Olshen, R. A. and Stone, C. J. (1984). Classification and Regression Trees. Wadsworth.

    Examples
    --------
    >>> from skcbs.planning import smallest_adequate_ratio
    >>> results = {"params": [{"design__ratio": ratio} for ratio in (1, 5, 20)],
    ...            "split0_test_score": [0.05, 0.090, 0.092], "split1_test_score": [0.07, 0.110, 0.112]}
    >>> smallest_adequate_ratio(results)
    1
    """
    ratios = _ratios(cv_results["params"])
    folds = _fold_scores(cv_results, metric)
    means = folds.mean(axis=0)
    if not np.isfinite(means).any():
        raise ValueError("No candidate has a finite score. Search with error_score='raise' to see why.")
    if tolerance is None:
        if len(folds) < 2:
            raise ValueError("One split cannot show how noisy the scores are. Use more folds, or give tolerance=.")
        # The one-standard-error rule (Breiman, Friedman, Olshen and Stone 1984).
        best = folds[:, np.nanargmax(means)]
        tolerance = best.std(ddof=1) / np.sqrt(len(folds))
    check_number("tolerance", tolerance, zero=True)
    adequate = np.flatnonzero(means >= np.nanmax(means) - tolerance)
    return int(min(adequate, key=lambda k: (ratios[k], -means[k])))


def _ratios(candidates: list[dict[str, Any]]) -> list[float]:
    """Each candidate's ratio. One that has none counts as the largest."""
    names = {name for candidate in candidates for name in candidate if name.rpartition("__")[2] == "ratio"}
    if len(names) != 1:
        raise ValueError(
            "The search must vary one sampler's ratio, as in {'design__ratio': [1, 5, 20]}; it varies "
            f"{listing(candidates[0])}."
        )
    (name,) = names
    return [candidate.get(name, np.inf) for candidate in candidates]


def _fold_scores(cv_results: Mapping[str, Any], metric: str) -> np.ndarray:
    """The scores, (n_folds, n_candidates)."""
    keys = [key for key in cv_results if key.startswith("split") and key.partition("_")[2] == f"test_{metric}"]
    if not keys:
        metrics = [key.removeprefix("split0_test_") for key in cv_results if key.startswith("split0_test_")]
        raise ValueError(
            f"metric={metric!r} is not among the search's scores, {listing(metrics)}. Name one, as in "
            "refit=functools.partial(smallest_adequate_ratio, metric=...)."
        )
    return np.array([cv_results[key] for key in keys], dtype=float)
