"""Pictures of calibration, coefficients and the ratio curve. Drawing needs matplotlib, the ``plot`` extra."""

from typing import Any, Self

import numpy as np

from skcbs._estimators.unwrap import unwrap
from skcbs._inputs.messages import listing
from skcbs._results.estimates import Estimates
from skcbs._results.remarks import USABLE
from skcbs.metrics import calibration_curve
from skcbs.metrics._weights import model_event
from skcbs.planning import RatioCurve, ratio_curve

__all__ = ["CalibrationDisplay", "CoefficientDisplay", "RatioCurveDisplay"]

_GUIDE = {"color": "0.55", "linestyle": ":", "linewidth": 1, "zorder": 0}
_MOST_CURVES = 10  # as many as matplotlib has colours


class _Display:
    def _use(self, ax: Any, height: float = 4.0) -> Any:
        """Keep these axes, or those of a new figure of this height in inches."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(6, height), layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        return ax


class CalibrationDisplay(_Display):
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
        ax = self._use(ax)
        ax.set_xscale("log", nonpositive="mask")
        ax.set_yscale("log", nonpositive="mask")
        (self.line_,) = ax.plot(self.prob_pred, self.prob_true, **{"marker": "o", "label": _text(self.name)} | style)
        # Two close points, so that the diagonal does not widen the limits.
        middle = np.mean(self.prob_pred)
        ax.axline((middle, middle), (middle * 1.001, middle * 1.001), **_GUIDE)
        for axis in (ax.xaxis, ax.yaxis):
            _plain_log_ticks(axis, lambda risk, _: f"{100 * risk:g}%")
        ax.set(xlabel="Predicted risk", ylabel="Observed risk in the population")
        if self.name is not None:
            ax.legend(frameon=False)
        return self


class CoefficientDisplay(_Display):
    """Estimates with their intervals, one term a line. Ratios are drawn on a log axis.

    Parameters
    ----------
    estimates : Estimates
        A ``summary()``, or any result of `skcbs.inspection`. A term that has no interval is marked with the reason.
    terms : list of str, optional
        The terms to show, from the top. By default all but the intercepts.

    Attributes
    ----------
    errorbar_, ax_, figure_
        What `plot` drew, and where.

    Examples
    --------
    >>> from skcbs import PopulationShares, WESMLClassifier
    >>> from skcbs.plotting import CoefficientDisplay
    >>> X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
    >>> model = WESMLClassifier(PopulationShares(0.01)).fit(X, y)
    >>> display = CoefficientDisplay.from_estimator(model, odds_ratios=True)
    """

    def __init__(self, estimates: Estimates, *, terms: Any = None) -> None:
        self.estimates, self.terms = estimates, terms

    @classmethod
    def from_estimator(cls, estimator: Any, *, terms: Any = None, ax: Any = None, **arguments: Any) -> Self:
        """Plot the ``summary`` of an estimator, pipeline or search. The other arguments are the summary's."""
        final = unwrap(estimator)[-1]
        if not hasattr(final, "summary"):
            raise TypeError(f"{type(final).__name__} has no summary of coefficients. Pass an skcbs linear estimator.")
        return cls(final.summary(**arguments), terms=terms).plot(ax)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure. `style` goes to ``Axes.errorbar``."""
        table = self.estimates
        terms = _shown_terms(table.terms, table._intercepts, self.terms)
        rows = [table[term] for term in terms]
        remarks = dict(zip(table.terms, table.remarks, strict=True))
        has_interval = [remarks[term] in USABLE for term in terms]
        estimate, _, low, high, _ = np.where(has_interval, np.array(rows).T, np.nan)
        ax = self._use(ax, height=1.2 + 0.3 * len(terms))
        lines = np.arange(len(terms))
        is_ratio = table._is_ratio
        self.errorbar_ = ax.errorbar(estimate, lines, xerr=[estimate - low, high - estimate], **{"fmt": "o"} | style)
        no_effect = 1.0 if is_ratio else 0.0
        ax.axvline(no_effect, **_GUIDE)
        if is_ratio:
            ax.set_xscale("log")
            _plain_log_ticks(ax.xaxis, "{x:g}")
        labels = [f"{term} ({remarks[term]})" if remarks[term] else term for term in terms]
        ax.set_yticks(lines, [_text(label) for label in labels])
        quantity = table.quantity[0].upper() + table.quantity[1:]
        ax.set(ylim=(len(terms) - 0.5, -0.5), xlabel=f"{quantity}, with its {100 * table.level:g}% interval")
        return self


class RatioCurveDisplay(_Display):
    """Each slope's standard error against the ratio, as a multiple of its value with every control.

    Parameters
    ----------
    curve : RatioCurve
    terms : list of str, optional
        The terms to show. By default the slopes, or the ten that lose most.

    Attributes
    ----------
    lines_, ax_, figure_
        What `plot` drew, and where.

    Examples
    --------
    >>> from skcbs import PopulationShares, WESMLClassifier
    >>> from skcbs.plotting import RatioCurveDisplay
    >>> X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
    >>> pilot = WESMLClassifier(PopulationShares(0.01)).fit(X, y)
    >>> display = RatioCurveDisplay.from_estimator(pilot, X, y)
    """

    def __init__(self, curve: RatioCurve, *, terms: Any = None) -> None:
        self.curve, self.terms = curve, terms

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, terms: Any = None, ax: Any = None, **arguments: Any
    ) -> Self:
        """Plot `skcbs.planning.ratio_curve`, which takes the other arguments."""
        return cls(ratio_curve(estimator, X, y, **arguments), terms=terms).plot(ax)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure. `style` goes to ``Axes.plot``."""
        curve, ax = self.curve, self._use(ax)
        relative = dict(zip(curve.terms, (curve.std_error / curve.full_std_error).T, strict=True))
        terms = _shown_terms(curve.terms[np.isfinite(curve.full_std_error)], curve._intercepts, self.terms)
        if self.terms is None:
            terms = sorted(terms, key=lambda term: -relative[term][0])[:_MOST_CURVES]
        self.lines_ = [ax.plot(curve.ratios, relative[term], **{"marker": "."} | style)[0] for term in terms]
        limit = ax.axhline(1 + curve.loss, **_GUIDE)
        handles = [*self.lines_, limit]
        labels = [*map(_text, terms), f"{100 * curve.loss:g}% wider"]
        if curve.smallest_ratio is not None:
            handles.append(ax.axvline(curve.smallest_ratio, **_GUIDE | {"linestyle": "--"}))
            labels.append("smallest adequate ratio")
        ax.set(xscale="log", xlabel="Controls per case", ylabel="Standard error over that with all controls")
        ax.set_xticks(curve.ratios, [f"{ratio:g}" for ratio in curve.ratios])
        ax.set_xticks([], minor=True)
        ax.legend(handles, labels)
        return self


def _shown_terms(available: np.ndarray, intercepts: tuple[str, ...], asked: Any) -> list[Any]:
    """The terms asked for. By default all but the intercepts, unless there are no others."""
    terms = available.tolist()
    if asked is None:
        return [term for term in terms if term not in intercepts] or terms
    asked = [asked] if isinstance(asked, str) else list(asked)
    if strangers := [term for term in asked if term not in terms]:
        raise ValueError(f"terms has {listing(strangers)}, which is not among {listing(terms)}.")
    return asked


def _plain_log_ticks(axis: Any, formatter: Any) -> None:
    """Round numbers in place of powers of ten, as closely as the axis's range calls for."""
    from matplotlib import ticker

    low, high = axis.get_view_interval()
    if high > 100 * low:
        locator: ticker.Locator = ticker.LogLocator(subs=(1,))
    elif high > 8 * low:
        locator = ticker.LogLocator(subs=(1, 2, 5))
    else:
        locator = ticker.AutoLocator()
    axis.set_major_locator(locator)
    axis.set_major_formatter(formatter)
    axis.set_minor_formatter(ticker.NullFormatter())


def _text(label: Any) -> str | None:
    """matplotlib would read what lies between two dollar signs as mathematics."""
    return None if label is None else str(label).replace("$", r"\$")
