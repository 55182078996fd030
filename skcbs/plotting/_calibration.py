"""The calibration curve."""

from typing import Any, Self

import numpy as np

from skcbs.metrics import calibration_curve
from skcbs.metrics._weights import model_event
from skcbs.plotting._display import GUIDE, Display, as_text


class CalibrationDisplay(Display):
    """The population's observed risk against its predicted risk, on log axes.

    Parameters
    ----------
    prob_true, prob_pred : ndarray of shape (n_bins,)
        From `skcbs.metrics.calibration_curve`. A bin with no events has no place on a log axis, and is not drawn.
    name : str, optional
        The curve's entry in the legend.

    Attributes
    ----------
    line_, ax_, figure_
        What `plot` drew, and where.

    Examples
    --------
    >>> from skcbs import PopulationCounts
    >>> from skcbs.plotting import CalibrationDisplay
    >>> y, risk = [0, 0, 0, 1, 0, 1, 1, 1], [0.01] * 4 + [0.1] * 4
    >>> display = CalibrationDisplay.from_predictions(y, risk, PopulationCounts({0: 132, 1: 4}))
    """

    def __init__(self, prob_true: np.ndarray, prob_pred: np.ndarray, *, name: str | None = None) -> None:
        self.prob_true, self.prob_pred, self.name = prob_true, prob_pred, name

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any, design: Any, **arguments: Any) -> Self:
        """Predict for rows that were drawn by `design`, and plot. The other arguments are `from_predictions`'s.

        For an skcbs model, ``pos_label`` is by default the model's event.
        """
        if arguments.get("pos_label") is None:
            arguments["pos_label"] = model_event(estimator)
        return cls.from_predictions(y, estimator.predict_proba(X), design, X=X, **arguments)

    @classmethod
    def from_predictions(
        cls, y_true: Any, y_prob: Any, design: Any, *, name: str | None = None, ax: Any = None, **arguments: Any
    ) -> Self:
        """Plot `skcbs.metrics.calibration_curve`, which takes the other arguments."""
        return cls(*calibration_curve(y_true, y_prob, design, **arguments), name=name).plot(ax)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure. `style` goes to ``Axes.plot``."""
        from skcbs.plotting._ticks import plain_log_ticks

        ax = self._use(ax)
        ax.set_xscale("log", nonpositive="mask")
        ax.set_yscale("log", nonpositive="mask")
        (self.line_,) = ax.plot(self.prob_pred, self.prob_true, **{"marker": "o", "label": as_text(self.name)} | style)
        # Two close points, so that the diagonal does not widen the limits.
        middle = np.mean(self.prob_pred)
        ax.axline((middle, middle), (middle * 1.001, middle * 1.001), **GUIDE)
        for axis in (ax.xaxis, ax.yaxis):
            plain_log_ticks(axis, lambda risk, _: f"{100 * risk:g}%")
        ax.set(xlabel="Predicted risk", ylabel="Observed risk in the population")
        if self.name is not None:
            ax.legend(frameon=False)
        return self
