"""Each row's risk in the population, with an interval."""

from dataclasses import replace
from typing import Any

import numpy as np

from skcbs._docstrings import with_shared_text
from skcbs._results.estimates import Estimates, normal_quantile
from skcbs._results.scale import Scale
from skcbs.inspection._log_odds import index_covariance, row_log_odds, row_names
from skcbs.inspection._predictor import Predictor


@with_shared_text
def risk(model: Any, X: Any, *, pos_label: Any = None, level: float = 0.95) -> Estimates:
    """Estimate the probability in the population for each row of X, with an interval.

    It is the risk that ``predict_proba`` gives. If that is shrunk, the intervals allow for it, and have their level on
    average over rows: a row whose true risk is extreme is covered less often.

    Parameters
    ----------
    $fitted_model
    $any_rows
    $reported_class
    $interval_level

    Returns
    -------
    Estimates
        A term for each row, named by a pandas index or else by position; with several classes, ``"<class>:<row>"``.

    See Also
    --------
    risk_bounds : Bounds the risks where the prevalence is known only as a range.
    shares : Averages the risks over the population.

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
    classes = predictor.classes(pos_label)
    index, values = predictor.values(X, predictor.fit.predicting_params)
    log_odds = row_log_odds(predictor, index, values, classes)
    table = Estimates._from_normal(
        predictor.terms(row_names(X, index.n_rows), classes),
        log_odds.estimate,
        log_odds.std_error,
        level=level,
        scale=Scale.LOGIT,
        quantity="risk",
        title="Risks",
        facts=predictor.facts(classes, shows_predictions=True),
        remarks=log_odds.remarks,
        df=predictor.fit.df,
    )
    covariance = predictor.fit.predicting_covariance
    if index.height > 1 or covariance is None:
        return table

    # With one index it is that which is near normal, whatever the link. So the interval is F(index ± z · error).
    index_error = np.sqrt(np.maximum(index_covariance(index, covariance.matrix)[0], 0))
    half_width = normal_quantile(level, covariance.df) * index_error
    link = predictor.model.link
    with np.errstate(all="ignore"):
        below = link.proba(values - half_width)[classes[0]]
        above = link.proba(values + half_width)[classes[0]]
    ends = np.sort([below, above], axis=0)  # the first class's risk falls as the index rises
    low, high = np.where(np.isnan(table.std_error), np.nan, ends)
    return replace(table, conf_low=low, conf_high=high)
