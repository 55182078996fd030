"""Observed against predicted risk, in the population."""

from typing import Any

import numpy as np

from skcbs._designs.event import no_event_error
from skcbs._docstrings import with_shared_text
from skcbs._estimators.scoring import scoring_weights
from skcbs._inputs.door import check_aligned
from skcbs._inputs.messages import check_choice, check_number
from skcbs.metrics._ranking import midpoints
from skcbs.metrics._weights import scored_design, scored_event, scored_rows


@with_shared_text
def calibration_curve(
    y_true: Any,
    y_prob: Any,
    design: Any,
    *,
    X: Any = None,
    pos_label: Any = None,
    n_bins: int = 10,
    strategy: str = "events",
    sample_weight: Any = None,
    cells: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the population's event rate and its mean predicted risk, in bins of risk.

    Parameters
    ----------
    $predictions
    $scored_design
    $X_for_design
    pos_label : label, default=None
        The event, set against all other labels. By default it is that of the design; else 1 or True; else the rarest.
    n_bins : int, default=10
        The number of bins.
    strategy : {"events", "quantile", "uniform"}, default="events"
        How the bins are cut. "events" gives each the same expected number of events, so they are about equally precise.
        "quantile" gives each the same share of the population, and "uniform" the same width.
    $frequencies
    $cell_values

    Returns
    -------
    prob_true : ndarray of shape (n_filled_bins,)
        The population's event rate in each bin. Empty bins are left out.
    prob_pred : ndarray of shape (n_filled_bins,)
        The population's mean predicted risk in each of those bins.

    See Also
    --------
    skcbs.plotting.CalibrationDisplay : Plots the curve.
    performance : Measures a model in the population, with intervals.

    Examples
    --------
    >>> from skcbs import PopulationCounts
    >>> from skcbs.metrics import calibration_curve
    >>> y, risk = [0, 0, 0, 1, 0, 1, 1, 1], [0.01] * 4 + [0.1] * 4
    >>> observed, predicted = calibration_curve(y, risk, PopulationCounts({0: 132, 1: 4}), n_bins=2)
    >>> observed.round(3), predicted.round(3)
    (array([0.01 , 0.083]), array([0.01, 0.1 ]))
    """
    check_number("n_bins", n_bins, whole=True)
    check_choice("strategy", strategy, ("events", "quantile", "uniform"))
    design = scored_design(design)
    check_aligned(y_true=y_true, y_prob=y_prob)
    rows = scored_rows(design, X, y_true, sample_weight, cells)
    weights = scoring_weights(design, rows)
    event = scored_event(design, rows, weights, pos_label)
    if event is None:
        raise no_event_error(rows.classes)
    risk = np.asarray(y_prob, dtype=float)
    if risk.shape not in (weights.shape, (len(weights), len(rows.classes))):
        raise ValueError(f"y_prob has shape {risk.shape}, for {len(weights)} rows of {len(rows.classes)} classes.")
    risk = risk if risk.ndim == 1 else risk[:, event]
    if not ((risk >= 0) & (risk <= 1)).all():
        raise ValueError("y_prob has values that are missing or outside [0, 1]. Pass the result of predict_proba.")

    bins = _bins(risk, weights, n_bins, strategy)
    population = np.bincount(bins, weights)
    observed = np.bincount(bins, weights * (rows.outcome == event))
    expected = np.bincount(bins, weights * risk)
    filled = population > 0
    return observed[filled] / population[filled], expected[filled] / population[filled]


def _bins(risk: np.ndarray, weights: np.ndarray, n_bins: int, strategy: str) -> np.ndarray:
    """Each row's bin. A strategy places the rows between 0 and 1, and that range is cut into equal parts."""
    if strategy == "uniform":
        position = risk
    elif strategy == "events" and risk.any():
        position = _midranks(risk, weights * risk)
    else:
        position = _midranks(risk, weights)
    inner_edges = np.linspace(0, 1, n_bins + 1)[1:-1]
    return np.searchsorted(inner_edges, position)


def _midranks(values: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The share of the mass below each value, with half of that at it, so that ties stay in one bin."""
    codes = np.unique(values, return_inverse=True)[1]
    return midpoints(np.bincount(codes, mass)).take(codes)
