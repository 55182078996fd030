"""How well a fitted classifier does in the population, with intervals, from the rows of a sample."""

from typing import Any

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.clusters import Clusters, Dyadic, cluster_names, encode_clusters
from skcbs._designs.event import no_event_error
from skcbs._estimators.base import DesignedClassifier
from skcbs._estimators.scoring import scored_strata
from skcbs._estimators.unwrap import unwrap
from skcbs._inputs.frames import drop_columns, get_column
from skcbs._inputs.labels import plain_list
from skcbs._inputs.numbers import is_number
from skcbs._results.estimates import Estimates, check_level
from skcbs._results.remarks import Remark, no_remarks
from skcbs._sampling.base import split_outcome
from skcbs.exceptions import DesignError
from skcbs.metrics._intervals import Interval, ScoredRows
from skcbs.metrics._ranking import Ranking
from skcbs.metrics._tail import Tail
from skcbs.metrics._weights import fitted_mix, model_event, scored_design, scored_event, scored_rows


def performance(
    model: Any, X: Any, y: Any, design: Any, *, top: float = 0.01, level: float = 0.95, random_state: Any = None
) -> Estimates:
    """Measure a fitted classifier in the population, with intervals, from held-out rows of a sample.

    The intervals are for this model on unlimited new data from the same source (the superpopulation), not on the one
    table that a sampler drew from. They do not count the noise of fitting the model, and rows that it was fitted to
    flatter it.

    Parameters
    ----------
    model : fitted classifier
        Any that has ``predict_proba``. If it is an skcbs model with a ``cluster``, X needs that column, and the
        intervals allow for it.
    X : array, sparse matrix or data frame of shape (n_rows, n_columns)
        The model's input, with any cell and rate columns of the design.
    y : array of shape (n_rows,), or str
        The labels, or the name of their column in X.
    design : design
        How these rows were drawn; `RandomSample` means population data.
    top : float, default=0.01
        The share of the population, from the highest risk down, that precision, recall and lift describe. Rows that
        tie at the cut count in proportion.
    level : float, default=0.95
        The confidence level.
    random_state : int, RandomState or Generator, default=None
        Ignored. Nothing is drawn at random: the intervals come from formulas, so the same rows always give the same
        table.

    Returns
    -------
    Estimates
        With the terms ``log_loss``, ``brier``, ``roc_auc``, ``average_precision``, ``calibration`` (the mean risk over
        the prevalence), ``precision``, ``recall`` and ``lift``. Beyond two classes, the first two are of all the
        classes, and the others set the event against the rest. The header names any that were corrected for the few
        controls at the highest risks. The others are scikit-learn's metrics under `population_weights`.

    See Also
    --------
    population_scorer : Gives one metric without an interval, for cross-validation.
    population_weights : The weights under which the rows stand for the population.
    calibration_curve : Sets observed against predicted risk, in bins.

    Notes
    -----
    The standard errors come from each metric's derivatives in the rows' weights (Deville 1999). The losses and
    calibration get Poisson limits of the same skewness (Dobson and others 1991), and the fractions get Wilson's (1927).
    A logistic curve through the highest ranks stands in for the controls that the sample missed there (Qin and Zhang
    1997). It cannot foresee a small group of controls at extreme risk of which the sample holds none.

    References
    ----------
    Deville, J.-C. (1999). Variance estimation for complex statistics and estimators: linearization and residual
    techniques. Survey Methodology 25, 193–203.

    Dobson, A. J., Kuulasmaa, K., Eberle, E. and Scherer, J. (1991). Confidence intervals for weighted sums of Poisson
    parameters. Statistics in Medicine 10, 457–462.

    Qin, J. and Zhang, B. (1997). A goodness-of-fit test for logistic regression models based on case-control data.
    Biometrika 84, 609–618.

    Wilson, E. B. (1927). Probable inference, the law of succession, and statistical inference. Journal of the American
    Statistical Association 22, 209–212.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skcbs import PopulationShares
    >>> from skcbs.metrics import performance
    >>> positive, ill = [[1]] * 90 + [[0]] * 80 + [[1]] * 30, [1] * 100 + [0] * 100
    >>> test = DecisionTreeClassifier().fit(positive, ill)
    >>> auc = performance(test, positive, ill, PopulationShares(0.01))["roc_auc"]
    >>> round(auc.estimate, 2), round(auc.conf_low, 2), round(auc.conf_high, 2)
    (0.8, 0.74, 0.85)
    """
    check_level(level)
    if not (is_number(top) and 0 < top < 1):
        raise ValueError(f"top must be a share of the population strictly between 0 and 1, such as 0.01; got {top!r}.")
    if not hasattr(model, "predict_proba"):
        raise TypeError(
            f"model must be a fitted classifier with predict_proba; got {type(model).__name__}. Put one that gives no "
            "probabilities in CalibratedClassifierCV, or use population_scorer for a metric of its ranks or labels."
        )
    top, design = float(top), scored_design(design)

    # 1. Weight the rows, with the scorers' refusals.
    X, y = split_outcome(X, y)
    rows = scored_rows(design, X, y, estimator=model)
    strata = scored_strata(design, rows, fitted_mix(model, design))
    strata.check_reachable("population_scorer('conditional_log_loss', design) can compare models on this sample.")
    weights = strata.scoring_weights()
    event = scored_event(design, rows, weights, model_event(model))
    if event is None:
        raise no_event_error(rows.classes)
    label, is_case = plain_list(rows.classes)[event], rows.outcome == event
    if not is_case.any():
        raise DesignError(f"No row has the label {label!r}, which is the event. Score rows that hold some.")

    # 2. Rank them, and find each metric.
    clusters = _clusters(model, X)
    proba = _probabilities(model, X, design)
    ranking = Ranking.of(proba[:, event].astype(float), is_case, weights)
    scored = ScoredRows(ranking, Tail.of(ranking), strata.variance(), clusters, level)
    found = _metrics(scored, proba, rows.outcome, top)

    facts = {
        "Model": type(unwrap(model)[-1]).__name__,
        "Design": design._describe(),
        "Rows": f"{len(weights):,}, of which {is_case.sum():,} have the event",
        "Event": f"{label!r}, with a prevalence of {ranking.cases.sum():.3g}",
    }
    return _table(found, level, facts | _method_facts(scored, top))


def _clusters(model: Any, X: Any) -> Clusters | None:
    """The rows' clusters, if the model is one of ours and names their columns."""
    inner = unwrap(model)[-1]
    declared = inner._record_.cluster_columns if isinstance(inner, DesignedClassifier) else None
    names = cluster_names(declared)
    if not names:
        return None
    columns = [get_column(X, name, "cluster") for name in names]
    return encode_clusters(columns, [f"The cluster column {name!r}" for name in names], isinstance(declared, Dyadic))


def _probabilities(model: Any, X: Any, design: Design) -> np.ndarray:
    """The predictions. The model is not shown the design's columns unless it was fitted with them."""
    fitted_names = getattr(model, "feature_names_in_", None)
    if fitted_names is not None and not isinstance(unwrap(model)[-1], DesignedClassifier):
        design_names = [*design._cell_names(), *design._hidden_names()]
        X = drop_columns(X, [name for name in design_names if name not in list(fitted_names)])
    proba = np.asarray(model.predict_proba(X))
    if not ((proba >= 0) & (proba <= 1)).all():
        raise ValueError("The model's predict_proba gave values that are missing or outside [0, 1].")
    return proba


def _metrics(scored: ScoredRows, proba: np.ndarray, outcome: np.ndarray, top: float) -> dict[str, Interval]:
    """Every metric. The losses follow scikit-learn, which clips probabilities, and halves a binary Brier score."""
    risk, rank = scored.ranking.risk, scored.ranking.rank
    least = float(np.finfo(np.result_type(proba, np.float32)).eps)
    is_own_class = outcome[:, None] == np.arange(proba.shape[1])
    log_loss = -np.log(np.clip(proba[is_own_class].astype(float), least, 1 - least))
    worst_brier = 1.0 if proba.shape[1] == 2 else 2.0
    brier = worst_brier / 2 * np.square(proba.astype(float) - is_own_class).sum(axis=1)
    precision, recall, lift = scored.at_top(top)
    return {
        "log_loss": scored.mean(log_loss, as_control=-np.log(np.clip(1 - risk, least, 1 - least))),
        "brier": scored.mean(brier, as_control=worst_brier * risk**2).capped(worst_brier),
        "roc_auc": scored.roc_auc(),
        "average_precision": scored.average_precision(),
        "calibration": scored.mean(risk[rank], as_control=risk, per_case=True),
        "precision": precision,
        "recall": recall,
        "lift": lift,
    }


def _method_facts(scored: ScoredRows, top: float) -> dict[str, str]:
    """What the top rests on, and where the figures depart from plain weighting."""
    ranking, tail, clusters = scored.ranking, scored.tail, scored.clusters
    in_top = ranking.in_top(top)
    n_controls, n_cases = np.bincount(ranking.is_case, in_top[ranking.rank])
    facts = {
        "Top": f"{100 * top:g}% of the population, with {n_cases:,.0f} sampled cases and {n_controls:,.0f} controls"
    }
    if tail is not None:
        holds_tail = in_top[tail.n_ranks - 1] == 1
        corrected = "average_precision" if holds_tail else "average_precision, precision, recall and lift"
        facts["Corrected"] = f"{corrected}, for the few controls at the highest risks"
    if clusters is not None:
        facts["Clusters"] = " by ".join(f"{count:,}" for count in clusters.counts)
    return facts


def _table(found: dict[str, Interval], level: float, facts: dict[str, str]) -> Estimates:
    estimate, std_error, conf_low, conf_high = np.array(list(found.values())).T
    remarks = no_remarks(len(found))
    remarks[conf_low == conf_high] = Remark.FIXED
    return Estimates(
        terms=np.array(list(found), dtype=object),
        estimate=estimate,
        std_error=std_error,
        conf_low=conf_low,
        conf_high=conf_high,
        p_value=np.full(len(found), np.nan),
        remarks=remarks,
        level=level,
        title="Performance in the population",
        facts=facts,
    )
