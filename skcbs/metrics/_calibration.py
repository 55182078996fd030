"""Observed against predicted risk, in the population."""

from typing import Any

import numpy as np

from skcbs._designs.event import no_event_error
from skcbs._estimators.scoring import scoring_weights
from skcbs._inputs.door import check_aligned
from skcbs._inputs.messages import check_choice, check_number
from skcbs.metrics._ranking import midpoints
from skcbs.metrics._weights import scored_design, scored_event, scored_rows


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
    """The population's event rate against its mean predicted risk, in bins of risk.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
    y_prob : array of shape (n_rows,) or (n_rows, n_classes)
        The predicted probability of `pos_label`, or all that ``predict_proba`` returns.
    design : design or sampler
    X, sample_weight, cells
        As in `population_weights`.
    pos_label : label, optional
        The event, set against all other labels. By default it is that of the design; else 1 or True; else the rarest.
    n_bins : int, default=10
    strategy : {"events", "quantile", "uniform"}, default="events"
        Bins of equal expected events, which are equally precise; of equal population; or of equal width.

    Returns
    -------
    prob_true, prob_pred : ndarray of shape (n_bins,) or shorter
        Empty bins are left out.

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
