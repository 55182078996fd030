"""The precision that each ratio of controls to cases keeps."""

from typing import Any, Self

import numpy as np

from skcbs._docstrings import with_shared_text
from skcbs._results.lines import term_labels
from skcbs.planning import RatioCurve, ratio_curve
from skcbs.plotting._display import GUIDE, Display, as_text, without_intercepts

_MOST_CURVES = 10  # as many as matplotlib has colours


@with_shared_text
class RatioCurveDisplay(Display):
    """A plot of each slope's standard error against the number of controls per case.

    Each standard error is shown as a multiple of its value with every control. It needs the ``plot`` extra.

    Parameters
    ----------
    curve : RatioCurve
        The projected standard errors, from `skcbs.planning.ratio_curve`.
    $curve_terms

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        The curves that `plot` drew, one for each term.
    $figure_attributes

    See Also
    --------
    skcbs.planning.ratio_curve : Computes the curves.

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
    @with_shared_text
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, terms: Any = None, ax: Any = None, **arguments: Any
    ) -> Self:
        """Project the standard errors from a pilot fit, and plot them.

        Parameters
        ----------
        estimator : estimator or pipeline
            $pilot
        $pilot_rows
        $curve_terms
        $ax
        **arguments : dict
            The options of `skcbs.planning.ratio_curve`: ``ratios``, ``loss``, ``min_controls``, ``sample_weight`` and
            ``cells``.

        Returns
        -------
        RatioCurveDisplay
            The display, drawn.
        """
        return cls(ratio_curve(estimator, X, y, **arguments), terms=terms).plot(ax)

    @with_shared_text
    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw the curves, with lines at the loss that is allowed and at the smallest adequate ratio.

        Parameters
        ----------
        $ax
        **style : dict
            Keyword arguments for matplotlib's ``Axes.plot``, such as ``linewidth``.

        Returns
        -------
        self
            The display, drawn.
        """
        curve, ax = self.curve, self._use(ax)
        relative = dict(zip(curve.terms, (curve.std_error / curve.full_std_error).T, strict=True))
        available = curve.terms[np.isfinite(curve.full_std_error)].tolist()
        asked = self.terms
        if asked is None:
            slopes = without_intercepts(available, curve._intercepts)
            asked = sorted(slopes, key=lambda term: -relative[term][0])[:_MOST_CURVES]
        terms = term_labels(available, asked)
        self.lines_ = [ax.plot(curve.ratios, relative[term], **{"marker": "."} | style)[0] for term in terms]
        limit = ax.axhline(1 + curve.loss, **GUIDE)
        handles = [*self.lines_, limit]
        labels = [*map(as_text, terms.values()), f"{100 * curve.loss:g}% wider"]
        if curve.smallest_ratio is not None:
            handles.append(ax.axvline(curve.smallest_ratio, **GUIDE | {"linestyle": "--"}))
            labels.append("smallest adequate ratio")
        ax.set(xscale="log", xlabel="Controls per case", ylabel="Standard error over that with all controls")
        ax.set_xticks(curve.ratios, [f"{ratio:g}" for ratio in curve.ratios])
        ax.set_xticks([], minor=True)
        ax.legend(handles, labels)
        return self
