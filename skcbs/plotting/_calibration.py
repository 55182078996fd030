"""The calibration curve."""

from typing import Any, Self

import numpy as np

from skcbs._docstrings import with_shared_text
from skcbs.metrics import calibration_curve
from skcbs.metrics._weights import model_event
from skcbs.plotting._display import GUIDE, Display, as_text


@with_shared_text
class CalibrationDisplay(Display):
    """A plot of the population's observed risk against its predicted risk, on log axes.

    Make one with `from_estimator` or `from_predictions`. It needs the ``plot`` extra.

    Parameters
    ----------
    prob_true : ndarray of shape (n_bins,)
        The population's event rate in each bin. A bin with no events has no place on a log axis, and is not drawn.
    prob_pred : ndarray of shape (n_bins,)
        The population's mean predicted risk in each bin.
    $curve_name

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve that `plot` drew.
    $figure_attributes

    See Also
    --------
    skcbs.metrics.calibration_curve : Computes the points of the curve.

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
    @with_shared_text
    def from_estimator(cls, estimator: Any, X: Any, y: Any, design: Any, **arguments: Any) -> Self:
        """Predict for the rows of a sample, and plot the calibration curve.

        Parameters
        ----------
        estimator : classifier or pipeline
            A fitted model that has ``predict_proba``.
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The rows to predict for, with any columns that the design names.
        y : array-like of shape (n_rows,)
            The observed labels.
        $scored_design
        **arguments : dict
            The ``name`` and ``ax`` of `from_predictions`, and the options of `skcbs.metrics.calibration_curve`:
            ``pos_label``, ``n_bins``, ``strategy``, ``sample_weight`` and ``cells``. For an skcbs model, ``pos_label``
            is by default the model's event.

        Returns
        -------
        CalibrationDisplay
            The display, drawn.
        """
        if arguments.get("pos_label") is None:
            arguments["pos_label"] = model_event(estimator)
        return cls.from_predictions(y, estimator.predict_proba(X), design, X=X, **arguments)

    @classmethod
    @with_shared_text
    def from_predictions(
        cls, y_true: Any, y_prob: Any, design: Any, *, name: str | None = None, ax: Any = None, **arguments: Any
    ) -> Self:
        """Plot the calibration curve of predictions for the rows of a sample.

        Parameters
        ----------
        $predictions
        $scored_design
        $curve_name
        $ax
        **arguments : dict
            The options of `skcbs.metrics.calibration_curve`: ``X``, ``pos_label``, ``n_bins``, ``strategy``,
            ``sample_weight`` and ``cells``.

        Returns
        -------
        CalibrationDisplay
            The display, drawn.
        """
        return cls(*calibration_curve(y_true, y_prob, design, **arguments), name=name).plot(ax)

    @with_shared_text
    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw the curve, and the diagonal of perfect calibration.

        Parameters
        ----------
        $ax
        **style : dict
            Keyword arguments for matplotlib's ``Axes.plot``, such as ``color``.

        Returns
        -------
        self
            The display, drawn.
        """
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
