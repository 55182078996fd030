"""Standard errors against the number of controls per case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcbs._designs.matched import matched_sizes
from skcbs._docstrings import with_shared_text
from skcbs._inputs.messages import check_number
from skcbs._results.estimates import make_frame
from skcbs._results.printout import Printout, Shown, number, shown_rows
from skcbs.planning._pilot import Pilot


@dataclass(frozen=True, repr=False, eq=False)
class RatioCurve(Shown):
    """The standard errors that each number of controls per case would give.

    `ratio_curve` returns it. It prints as a table.

    Attributes
    ----------
    ratios : ndarray of shape (n_ratios,)
        The numbers of controls per case, in rising order.
    terms : ndarray of shape (n_terms,)
        The names of the coefficients.
    std_error : ndarray of shape (n_ratios, n_terms)
        Each term's projected standard error at each ratio. NaN for terms that the pilot does not determine.
    full_std_error : ndarray of shape (n_terms,)
        The standard errors with every control.
    worst_loss : ndarray of shape (n_ratios,)
        The largest excess of a slope's standard error over `full_std_error`; 0.1 is 10% wider.
    loss : float
        The largest ``worst_loss`` that counts as adequate.
    smallest_ratio : float or None
        The smallest of `ratios` whose `worst_loss` is at most `loss`, if there is one.

    See Also
    --------
    ratio_curve : Projects the curve from a pilot fit.
    skcbs.plotting.RatioCurveDisplay : Plots it.

    Examples
    --------
    >>> from skcbs import PopulationCounts, PriorCorrectedLogit
    >>> from skcbs.planning import ratio_curve
    >>> X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
    >>> pilot = PriorCorrectedLogit(PopulationCounts({0: 50_000, 1: 50})).fit(X, y)
    >>> ratio_curve(pilot, X, y, ratios=[1, 10]).worst_loss.round(2)
    array([0.58, 0.07])
    """

    ratios: np.ndarray
    terms: np.ndarray
    std_error: np.ndarray
    full_std_error: np.ndarray
    worst_loss: np.ndarray
    loss: float
    smallest_ratio: float | None
    _intercepts: tuple[str, ...] = ()

    @with_shared_text
    def to_frame(self, backend: str = "pandas") -> Any:
        """Convert the curve to a data frame.

        Parameters
        ----------
        $backend

        Returns
        -------
        data frame of shape (n_ratios * n_terms, 3)
            Its columns are ``ratio``, ``term`` and ``std_error``.
        """
        columns = {"ratio": self.ratios.repeat(len(self.terms)), "term": self.terms.tolist() * len(self.ratios)}
        return make_frame(columns | {"std_error": self.std_error.ravel()}, backend)

    def _printout(self) -> Printout:
        shown, cut = shown_rows(len(self.terms))
        rows = [[str(self.terms[k]), *map(number, self.std_error[:, k]), number(self.full_std_error[k])] for k in shown]
        rows.append(["worst loss", *(f"{loss:.0%}" for loss in self.worst_loss), "0%"])
        answer = "none of these" if self.smallest_ratio is None else f"{self.smallest_ratio:g}"
        facts = {f"Smallest ratio that loses at most {100 * self.loss:g}%": answer}
        headings = ["", *(f"{ratio:g}" for ratio in self.ratios), "all"]
        return Printout("Standard errors by controls per case", facts, headings, rows, cut)


@with_shared_text
def ratio_curve(
    model: Any,
    X: Any,
    y: Any,
    ratios: Sequence[float] = (1, 2, 3, 5, 10, 20, 50, 100),
    *,
    loss: float = 0.1,
    min_controls: int = 2,
    sample_weight: Any = None,
    cells: Any = None,
) -> RatioCurve:
    """Project each coefficient's standard error from one pilot fit to other numbers of controls per case.

    The projected samples hold every case, and are matched within the pilot's cells, as by `ChoiceBasedSampler`. Under
    `PopulationShares`, which gives no counts, they have the pilot's number of cases. These are large-sample standard
    errors, and they assume that the pilot's model is right.

    Parameters
    ----------
    model : estimator or pipeline
        $pilot
    $pilot_rows
    ratios : sequence of float, default=(1, 2, 3, 5, 10, 20, 50, 100)
        The numbers of controls per case to project to.
    loss : float, default=0.1
        How much wider than with every control a slope's standard error may be, for a ratio to count as adequate. The
        default allows 10%.
    min_controls : int, default=2
        The fewest controls that a projected sample takes from a cell, even from one without cases. It is at least 1.
    $pilot_values

    Returns
    -------
    RatioCurve
        The standard errors at each ratio, and the smallest adequate ratio.

    See Also
    --------
    allocate : Spreads a fixed budget of rows over the strata.
    smallest_adequate_ratio : Chooses the ratio by cross-validation, for prediction.
    skcbs.plotting.RatioCurveDisplay : Plots the curve.

    Examples
    --------
    >>> from skcbs import PopulationCounts, PriorCorrectedLogit
    >>> from skcbs.planning import ratio_curve
    >>> X, y = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40, [1] * 50 + [0] * 50
    >>> pilot = PriorCorrectedLogit(PopulationCounts({0: 50_000, 1: 50})).fit(X, y)
    >>> ratio_curve(pilot, X, y, loss=0.1).smallest_ratio
    10.0
    """
    check_number("loss", loss)
    check_number("min_controls", min_controls, whole=True)
    if np.ndim(ratios) != 1 or not len(ratios):
        raise ValueError(f"ratios must be a list of one or more numbers; got {ratios!r}.")
    for ratio in ratios:
        check_number("Each of ratios", ratio)
    rising = np.unique(np.asarray(ratios, dtype=float))
    pilot = Pilot.of(model, X, y, sample_weight, cells)
    plans = [matched_sizes(pilot.population, pilot.case, ratio, min_controls) for ratio in rising]
    errors = np.array([pilot.std_errors(sizes) for sizes in plans])
    full = pilot.std_errors(pilot.population)
    worst = (errors[:, pilot.is_slope] / full[pilot.is_slope]).max(axis=1) - 1
    adequate = rising[worst <= loss]
    terms = np.array(pilot.terms, dtype=object)
    return RatioCurve(
        ratios=rising,
        terms=terms,
        std_error=errors,
        full_std_error=full,
        worst_loss=worst,
        loss=loss,
        smallest_ratio=float(adequate[0]) if len(adequate) else None,
        _intercepts=tuple(terms[pilot.index.is_constant]),
    )
