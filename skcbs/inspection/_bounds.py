"""Bounds on risks, where the prevalence is known only as a range.

Under a prevalence τ, a logit fitted to a sample whose share of cases is ȳ gives the risk

    expit(x'β + logit τ − logit ȳ)

(the prior correction; King and Zeng 2001). That rises with τ, so its values at the two ends of a range bound it
(King and Zeng 2002).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from skcbs._covariance.information import Information
from skcbs._docstrings import with_shared_text
from skcbs._estimation.estimate import Method
from skcbs._results.estimates import make_frame, normal_quantile
from skcbs._results.printout import Printout, Shown, interval_heading, number, shown_rows
from skcbs._results.remarks import Remark
from skcbs.exceptions import IdentificationError
from skcbs.inspection._log_odds import row_log_odds, row_names
from skcbs.inspection._predictor import Predictor


@dataclass(frozen=True, repr=False, eq=False)
class RiskBounds(Shown):
    """Bounds on each row's risk, over a range of prevalences.

    `risk_bounds` returns it. It prints as a table.

    Attributes
    ----------
    terms : ndarray of shape (n_rows,)
        The rows' names: a pandas index, or else their positions.
    low : ndarray of shape (n_rows,)
        The estimated risk at the lowest prevalence.
    high : ndarray of shape (n_rows,)
        The estimated risk at the highest prevalence.
    conf_low : ndarray of shape (n_rows,)
        The lower limit of an interval that contains the confidence interval at every prevalence in the range. NaN for
        a risk that rests on a separated or aliased term.
    conf_high : ndarray of shape (n_rows,)
        The upper limit of that interval.
    level : float
        The confidence level of the intervals.
    facts : dict of str to str
        The lines of the table's header, such as the model and the range of prevalences.

    See Also
    --------
    risk_bounds : Finds the bounds.

    Examples
    --------
    >>> from skcbs import PriorCorrectedLogit, UnknownShares, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> model = PriorCorrectedLogit(UnknownShares()).fit(exposed, [1] * 50 + [0] * 50)
    >>> inspection.risk_bounds(model, [[0], [1]], (0.002, 0.005)).to_frame().columns.tolist()
    ['term', 'low', 'high', 'conf_low', 'conf_high']
    """

    terms: np.ndarray
    low: np.ndarray
    high: np.ndarray
    conf_low: np.ndarray
    conf_high: np.ndarray
    level: float
    facts: Mapping[str, str]

    @with_shared_text
    def to_frame(self, backend: str = "pandas") -> Any:
        """Convert the bounds to a data frame.

        Parameters
        ----------
        $backend

        Returns
        -------
        data frame of shape (n_rows, 5)
            Its columns are ``term``, ``low``, ``high``, ``conf_low`` and ``conf_high``.
        """
        numbers = {name: getattr(self, name) for name in ("low", "high", "conf_low", "conf_high")}
        return make_frame({"term": self.terms.tolist(), **numbers}, backend)

    def _printout(self) -> Printout:
        shown, cut = shown_rows(len(self.terms))
        columns = (self.low, self.high, self.conf_low, self.conf_high)
        # A risk without an interval is only a rough one.
        figures = np.where(np.isnan(self.conf_low), 1, 3)
        rows = [[str(self.terms[k]), *(number(column[k], figures[k]) for column in columns)] for k in shown]
        return Printout("Bounds on risks", self.facts, ["", "low", "high", *interval_heading(self.level)], rows, cut)


@with_shared_text
def risk_bounds(
    model: Any, X: Any, prevalence: tuple[float, float], *, pos_label: Any = None, level: float = 0.95
) -> RiskBounds:
    """Bound each row's risk, where the prevalence is known only as a range.

    The prevalence only moves a logit's intercept, so each risk rises with it, and the bounds contain all between.

    Parameters
    ----------
    model : estimator or pipeline
        A logit for two classes, with an intercept, fitted under `UnknownShares`.
    $any_rows
    prevalence : (float, float)
        The lowest and the highest share of ``pos_label`` in the population.
    pos_label : label, default=None
        The class whose prevalence is given, and whose risk is wanted. By default it is the event.
    $interval_level

    Returns
    -------
    RiskBounds
        The least and the greatest risk of each row, and an interval around both.

    See Also
    --------
    risk : Gives the risks where the prevalence is known.
    skcbs.UnknownShares : The design of such a fit.

    References
    ----------
    King, G. and Zeng, L. (2002). Estimating risk and rate levels, ratios and differences in case-control studies.
    Statistics in Medicine 21, 1409–1427.

    Examples
    --------
    >>> from skcbs import PriorCorrectedLogit, UnknownShares, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> model = PriorCorrectedLogit(UnknownShares()).fit(exposed, [1] * 50 + [0] * 50)
    >>> bounds = inspection.risk_bounds(model, [[1]], (0.002, 0.005))
    >>> bounds.low.round(4), bounds.high.round(4)
    (array([0.006]), array([0.0149]))
    """
    predictor = Predictor.of(model)
    _check_bounded(predictor, prevalence)
    classes = predictor.classes(pos_label)
    index, values = predictor.values(X, predictor.solution.params)
    log_odds = row_log_odds(predictor, index, values, classes)

    counts = predictor.record.class_counts
    sample_log_odds = special.logit(counts[classes[0]] / counts.sum())
    low = log_odds.estimate + special.logit(prevalence[0]) - sample_log_odds
    high = log_odds.estimate + special.logit(prevalence[1]) - sample_log_odds

    error = np.where(log_odds.remarks == Remark.NONE, log_odds.std_error, np.nan)
    covariance = predictor.fit.covariance
    if covariance is not None and covariance.kind is Information.PLAIN:
        # The plain information counts n₁ and n₀ as random, and so overstates the variance of the corrected
        # intercept by 1/n₁ + 1/n₀ (Prentice and Pyke 1979).
        error = np.sqrt(np.maximum(error**2 - np.sum(1 / counts), 0))
    half_width = normal_quantile(level, predictor.fit.df) * error

    return RiskBounds(
        terms=np.fromiter(row_names(X, index.n_rows), dtype=object),
        low=special.expit(low),
        high=special.expit(high),
        conf_low=special.expit(low - half_width),
        conf_high=special.expit(high + half_width),
        level=level,
        facts=predictor.facts(classes) | {"Prevalence": f"{prevalence[0]:g} to {prevalence[1]:g}"},
    )


def _check_bounded(predictor: Predictor, prevalence: Any) -> None:
    is_pair = np.shape(prevalence) == (2,) and all(isinstance(end, Real) for end in prevalence)
    if not (is_pair and 0 < prevalence[0] <= prevalence[1] < 1):
        raise ValueError(f"prevalence must be (lowest, highest), strictly between 0 and 1; got {prevalence!r}.")
    if predictor.fit.method is Method.BY_SET:
        predictor.estimator._check_level()
    if len(predictor.labels) > 2 or predictor.fit.identifies_level:
        raise IdentificationError(
            "risk_bounds needs a logit for two classes, with an intercept, fitted under UnknownShares: "
            "PriorCorrectedLogit(UnknownShares()). In other fits the slopes move with the prevalence, so the risks at "
            "the ends of the range need not contain those between."
        )
