"""Each row's risk in the population, with an interval."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy import special

from skcbs._covariance.information import Information
from skcbs._models.index import Index
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import divide
from skcbs._results.estimates import Estimates, make_frame, normal_quantile
from skcbs._results.remarks import Remark, no_remarks
from skcbs._results.table import Shown, Table, interval_heading, number, shown_rows
from skcbs.exceptions import IdentificationError
from skcbs.inspection._predictor import Predictor

_ROUNDING = 1e-5  # of a column's typical size


def risk(model: Any, X: Any, *, pos_label: Any = None, level: float = 0.95) -> Estimates:
    """The probability in the population for each row of X, with an interval.

    Parameters
    ----------
    model : estimator or pipeline
        Fitted.
    X
        Any rows, in the raw columns.
    pos_label : label, optional
        The class whose risk is wanted. By default the event, or each of more than two classes.
    level : float, default=0.95

    Returns
    -------
    Estimates
        A term for each row, named by a pandas index or else by position; with several classes, ``"<class>:<row>"``.

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> model = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, [1] * 50 + [0] * 50)
    >>> risks = inspection.risk(model, [[0], [1]])
    >>> risks.estimate.round(4), risks.conf_high.round(4)
    (array([0.005 , 0.0294]), array([0.0072, 0.0523]))
    """
    predictor = Predictor.of(model)
    predictor.estimator._check_level()
    classes, link = predictor.classes(pos_label), predictor.model.link
    index, values = predictor.values(X, predictor.solution.params)
    log_odds, error, remarks = _log_odds(predictor, index, values, classes)
    terms, facts = predictor.terms(_row_names(X, index.n_rows), classes), predictor.facts(classes)
    table = Estimates._from_normal(
        terms,
        log_odds,
        error,
        level=level,
        scale="logit",
        quantity="risk",
        title="Risks",
        facts=facts,
        remarks=remarks,
        df=predictor.fit.df,
    )
    covariance = predictor.fit.covariance
    if index.height > 1 or covariance is None:
        return table
    # It is the index that is near normal, whatever the link.
    index_error = np.sqrt(np.maximum(_variance(index, covariance.matrix)[0], 0))
    reach = normal_quantile(level, covariance.df) * index_error
    with np.errstate(all="ignore"):
        ends = np.sort([link.proba(values + side * reach)[classes[0]] for side in (-1, 1)], axis=0)
    low, high = np.where(np.isnan(table.std_error), np.nan, ends)
    return replace(table, conf_low=low, conf_high=high)


@dataclass(frozen=True, repr=False, eq=False)
class RiskBounds(Shown):
    """What `risk_bounds` returns.

    Attributes
    ----------
    terms : ndarray of shape (n_rows,)
    low, high : ndarray of shape (n_rows,)
        The least and the greatest estimated risk over the range of prevalences.
    conf_low, conf_high : ndarray of shape (n_rows,)
        An interval that contains the confidence interval at every prevalence in the range. NaN for a risk that rests
        on a separated or aliased term.
    level : float
    facts : dict
    """

    terms: np.ndarray
    low: np.ndarray
    high: np.ndarray
    conf_low: np.ndarray
    conf_high: np.ndarray
    level: float
    facts: Mapping[str, str]

    def to_frame(self, backend: str = "pandas") -> Any:
        """The table as a data frame, as in `Estimates.to_frame`."""
        numbers = {name: getattr(self, name) for name in ("low", "high", "conf_low", "conf_high")}
        return make_frame({"term": self.terms.tolist(), **numbers}, backend)

    def _table(self) -> Table:
        shown, cut = shown_rows(len(self.terms))
        columns = (self.low, self.high, self.conf_low, self.conf_high)
        figures = np.where(np.isnan(self.conf_low), 1, 3)
        rows = [[str(self.terms[k]), *(number(column[k], figures[k]) for column in columns)] for k in shown]
        return Table("Bounds on risks", self.facts, ["", "low", "high", *interval_heading(self.level)], rows, cut)


def risk_bounds(
    model: Any, X: Any, prevalence: tuple[float, float], *, pos_label: Any = None, level: float = 0.95
) -> RiskBounds:
    """Bounds on each row's risk, where the prevalence is known only as a range (King and Zeng 2002).

    The prevalence only moves a logit's intercept, so each risk rises with it, and the bounds contain all between.

    Parameters
    ----------
    model : estimator or pipeline
        A logit for two classes, with an intercept, fitted under `UnknownShares`.
    X
        Any rows, in the raw columns.
    prevalence : (float, float)
        The lowest and the highest share of `pos_label` in the population.
    pos_label : label, optional
        The class whose prevalence is given, and whose risk is wanted. By default the event.
    level : float, default=0.95

    Returns
    -------
    RiskBounds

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
    classes, counts = predictor.classes(pos_label), predictor.record.class_counts
    index, values = predictor.values(X, predictor.solution.params)
    log_odds, error, remarks = _log_odds(predictor, index, values, classes)
    covariance = predictor.fit.covariance
    if covariance is not None and covariance.kind is Information.PLAIN:
        # That counts the numbers of cases and controls as noise, and the correction takes them out again.
        error = np.sqrt(np.maximum(error**2 - np.sum(1 / counts), 0))
    reach = normal_quantile(level, predictor.fit.df) * np.where(remarks == Remark.NONE, error, np.nan)
    low, high = (log_odds + special.logit(q) - special.logit(counts[classes[0]] / counts.sum()) for q in prevalence)
    facts = predictor.facts(classes) | {"Prevalence": f"{prevalence[0]:g} to {prevalence[1]:g}"}
    terms = np.fromiter(_row_names(X, index.n_rows), dtype=object)
    return RiskBounds(terms, *special.expit([low, high, low - reach, high + reach]), level, facts)  # type: ignore[call-arg]


def _check_bounded(predictor: Predictor, prevalence: Any) -> None:
    pair = np.shape(prevalence) == (2,) and all(isinstance(end, Real) for end in prevalence)
    if not (pair and 0 < prevalence[0] <= prevalence[1] < 1):
        raise ValueError(f"prevalence must be (lowest, highest), strictly between 0 and 1; got {prevalence!r}.")
    if len(predictor.labels) > 2 or predictor.fit.identifies_level:
        raise IdentificationError(
            "risk_bounds needs a logit for two classes, with an intercept, fitted under UnknownShares: "
            "PriorCorrectedLogit(UnknownShares()). In other fits the slopes move with the prevalence, so the risks at "
            "the ends of the range need not contain those between."
        )


def _log_odds(predictor: Predictor, index: Index, values: np.ndarray, classes: list[int]) -> tuple[np.ndarray, ...]:
    """The log odds of each class against the rest, its standard error and a remark; by row, then by class."""
    with np.errstate(all="ignore"):
        log_p, score, _ = predictor.model.link.every_class(values)
        rest = np.array([np.logaddexp.reduce(np.delete(log_p, c, axis=0)) for c in classes])
        log_odds = log_p[classes] - rest
        gradient = score[classes] * (np.isfinite(log_odds) * divide(1, np.exp(rest)))[:, None]

    def spread(matrix: np.ndarray) -> np.ndarray:
        return np.einsum("ckm,klm,clm->mc", gradient, _variance(index, matrix), gradient).ravel()

    covariance, excess = predictor.fit.covariance, predictor.prior_excess()
    error = np.full(log_odds.size, np.nan) if covariance is None else np.sqrt(np.maximum(spread(covariance.matrix), 0))
    remarks = no_remarks(log_odds.size)
    if excess is not None:
        remarks[spread(excess) > 0] = Remark.SEPARATED
    if predictor.solution.null is not None:
        remarks[_unlike_any_fitted(index, predictor.solution.null).repeat(len(classes))] = Remark.ALIASED
    return log_odds.T.ravel(), error, remarks


def _unlike_any_fitted(index: Index, null: np.ndarray) -> np.ndarray:
    """Which rows break a relation that held among the fitted columns, as a level that the sample missed does."""
    unlike = np.zeros(index.n_rows, dtype=bool)

    def fill(rows: slice) -> tuple:
        data = index.block(rows)
        for vector in null.T:
            moves = index.matvec(data, vector)
            unlike[rows] |= (np.isfinite(moves) & (np.abs(moves) > _ROUNDING)).any(axis=0)
        return ()

    sum_blocks(fill, index.n_rows, index.width)
    return unlike


def _variance(index: Index, covariance: np.ndarray) -> np.ndarray:
    variance = np.empty((index.height, index.height, index.n_rows))

    def fill(rows: slice) -> tuple:
        variance[:, :, rows] = index.variance(index.block(rows), covariance)
        return ()

    sum_blocks(fill, index.n_rows, index.width + index.n_params * index.height)
    return variance


def _row_names(X: Any, n_rows: int) -> Any:
    return X.index.tolist() if is_pandas_dataframe(X) else range(n_rows)
