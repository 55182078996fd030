"""Scorers that work out their weights from the design."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np
from sklearn.metrics import make_scorer

from skcbs._checks.class_mix import ClassMix
from skcbs._designs.background import BackgroundSample
from skcbs._designs.base import Design
from skcbs._designs.matched import MatchedSample
from skcbs._designs.rows import Rows
from skcbs._docstrings import with_shared_text
from skcbs._estimators.scoring import scored_strata, scoring_weights
from skcbs._inputs.frames import follow_rows, take_rows
from skcbs._inputs.messages import check_number
from skcbs._inputs.searches import ending_search, stopping_searches
from skcbs._models.logit import Softmax
from skcbs._numerics.linalg import divide
from skcbs._sampling.base import split_outcome
from skcbs._sampling.select import draw_rows
from skcbs.exceptions import DesignError
from skcbs.metrics._background import background_metric
from skcbs.metrics._catalogue import Metric, named_event, read_metric
from skcbs.metrics._direction import Oracle, is_loss
from skcbs.metrics._weights import fitted_mix, model_event, scored_design, scored_event, scored_rows

_CONDITIONAL = ("conditional_log_loss", "neg_conditional_log_loss")


@with_shared_text
def population_scorer(
    metric: Any, design: Any, *, max_ratio: float | None = None, **arguments: Any
) -> "PopulationScorer":
    """Make a scorer that gives the population's figure from the rows of a sample.

    It serves as ``scoring=`` in ``cross_validate``, ``GridSearchCV`` and ``TunedThresholdClassifierCV``, around any
    classifier. Greater is better, so losses are negated. A fold that the design cannot weight, such as one with no
    cases, stops the search with an error.

    Parameters
    ----------
    metric : str, callable or scorer
        What to measure. Give "log_loss", "brier", "d2", or scikit-learn's name of a classification scorer that takes
        weights; a function ``metric(y_true, y_pred, sample_weight=...)``; or the result of ``make_scorer``.
        "conditional_log_loss" is the log loss within a `MatchedSample`, which needs no weights, and so compares models
        where cells went unsampled. A `BackgroundSample` takes only that, "brier" and "roc_auc".
    $scored_design
    max_ratio : float, default=None
        Score every row of the fold's smallest class, and at most this many times as many of each other class, weighted
        up. On large folds that saves most of a search's time, for a little noise. Every candidate is scored on the
        same rows. A value under 1 counts as 1, and rows with a ``sample_weight`` are all scored.
    **arguments : dict
        Options of the scorer: ``response_method``, which names the estimator's method to call; ``greater_is_better``,
        which is False for a loss; and the metric's own, such as ``pos_label``. For scikit-learn's metrics the first two
        are known, and ``pos_label`` defaults to the event: that of an skcbs model, or else 1, True or the rarer label.
        Any other function is a loss if right predictions give its least value.

    Returns
    -------
    callable
        The scorer, ``scorer(estimator, X, y, sample_weight=None, cells=None)``. Its ``sample_weight`` holds
        frequencies.

    See Also
    --------
    performance : Measures a model in the population, with intervals.
    population_weights : The weights that the scorer uses.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skcbs import PopulationShares
    >>> from skcbs.metrics import population_scorer
    >>> positive, ill = [[1]] * 9 + [[0]] * 10 + [[1]], [1] * 10 + [0] * 10
    >>> test = DecisionTreeClassifier().fit(positive, ill)
    >>> round(population_scorer("precision", PopulationShares(0.01))(test, positive, ill), 4)
    0.0833
    """
    if max_ratio is not None:
        check_number("max_ratio", max_ratio)
    return PopulationScorer(metric, scored_design(design), max_ratio, arguments)


class PopulationScorer:
    """What `population_scorer` returns.

    A scorer from ``make_scorer`` never shows its metric X, where the cells are, and ``TunedThresholdClassifierCV``
    takes no other kind. So this is called as a plain scorer, and in all else stands in for one from ``make_scorer``.
    """

    def __init__(self, metric: Any, design: Design, max_ratio: float | None, arguments: dict[str, Any]) -> None:
        self.metric, self.design, self.max_ratio = metric, design, max_ratio
        self._metric: Any = None
        if isinstance(design, BackgroundSample):
            self._metric = background_metric(metric, has_arguments=bool(arguments or max_ratio))
        elif metric not in _CONDITIONAL:
            self._metric = read_metric(metric, arguments)
        elif not isinstance(design, MatchedSample):
            raise DesignError(f"{metric!r} takes a MatchedSample; got {type(design).__name__}. Use 'log_loss'.")
        elif arguments or max_ratio:
            raise DesignError(f"{metric!r} takes a MatchedSample and no more. Leave out max_ratio and other arguments.")
        # Threshold tuning asks the stand-in which class the thresholds are for.
        event = None if self._is_unweighted else named_event(self._metric)
        if event is None and isinstance(self._metric, Metric):
            event = design._declared_event()
        self._stand_in = make_scorer(self._score_labels, **({} if event is None else {"pos_label": event}))

    @stopping_searches()
    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None, *, cells: Any = None, **params: Any
    ) -> float:
        X, y = split_outcome(X, y)
        with stopping_searches(ValueError):  # nothing here depends on the candidate's predictions
            rows = scored_rows(self.design, X, y, sample_weight, cells, estimator)
        if isinstance(self.design, BackgroundSample):
            strata = self.design._with_event(model_event(estimator))._resolve(rows)
            return self._metric(estimator.predict_proba(X)[:, strata.case], strata)
        if self.metric in _CONDITIONAL:
            return _conditional_log_likelihood(self.design, rows, estimator.predict_proba(X))
        return self._weighted(estimator, X, rows, fitted_mix(estimator, self.design), params)

    def set_score_request(self, **requests: Any) -> Self:
        """Request metadata, such as ``sample_weight`` or ``cells``, as of any scorer when routing is on."""
        self._stand_in.set_score_request(**requests)
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_stand_in":  # pickle and copy ask before there is any state
            raise AttributeError(name)
        return getattr(self._stand_in, name)

    def __repr__(self) -> str:
        return f"population_scorer({getattr(self.metric, '__name__', self.metric)!r}, {self.design!r})"

    @property
    def _is_unweighted(self) -> bool:
        """Whether the metric is a formula of this library's in the probabilities, and no weighted one."""
        return self.metric in _CONDITIONAL or isinstance(self.design, BackgroundSample)

    def _score_labels(
        self, y_true: Any, y_pred: Any, sample_weight: Any = None, cells: Any = None, **params: Any
    ) -> float:
        """The score of predicted labels, which is all that threshold tuning gives."""
        if self.design._rate_names() or (self.design._cell_names() and cells is None):
            raise DesignError(
                "TunedThresholdClassifierCV shows a scorer only labels, and this design's weights depend on columns of "
                "X. Turn metadata routing on, use scoring=population_scorer(metric, RandomSample()).set_score_request("
                "sample_weight='weights'), and call fit(X, y, weights=population_weights(design, X, y))."
            )
        if self._is_unweighted:
            raise _no_threshold()
        rows = scored_rows(self.design, None, y_true, sample_weight, cells)
        params.pop("pos_label", None)  # The metric already has it.
        return self._weighted(_Echo(rows.classes), y_pred, rows, None, params)

    def _weighted(self, estimator: Any, X: Any, rows: Rows, fitted: ClassMix | None, params: dict[str, Any]) -> float:
        """The metric under the population's weights. A user's function is first tried on an `Oracle`."""
        weights, outcome = scoring_weights(self.design, rows, fitted), rows.outcome
        event = scored_event(self.design, rows, weights, model_event(estimator))
        if self.max_ratio is not None and rows.frequency is None:  # Rows of counts are too unequal to draw from.
            kept, weights = _thinned(outcome, weights, self.max_ratio)
            X, outcome, params = take_rows(X, kept), outcome[kept], follow_rows(params, X, kept)

        def score(model: Any, model_input: Any, weights: np.ndarray = weights) -> float:
            scorer = self._metric
            if isinstance(scorer, Metric):
                scorer = scorer.scorer(rows.classes, event)
            return float(scorer(model, model_input, rows.classes.take(outcome), sample_weight=weights, **params))

        if isinstance(self._metric, Metric) and not self._metric.names_weights:
            _check_weights_count(partial(score, Oracle(rows.classes)), outcome, len(rows.classes))
        if isinstance(self._metric, Metric) and not self._metric.has_direction:
            # The direction is found once, and kept for later calls.
            loss = is_loss(partial(score, Oracle(rows.classes)), outcome, len(rows.classes))
            self._metric = replace(self._metric, arguments=self._metric.arguments | {"greater_is_better": not loss})
        return score(estimator, X)


class _Echo(Oracle):
    """A classifier whose input is its predicted labels."""

    def predict(self, X: Any) -> Any:
        return X

    def predict_proba(self, X: Any) -> NoReturn:
        raise _no_threshold()


def _check_weights_count(metric_of: Callable[..., float], outcome: np.ndarray, n_classes: int) -> None:
    """Refuse a metric that stays the same when the rows that are predicted wrongly weigh more."""
    is_wrong = np.zeros(len(outcome), dtype=bool)
    is_wrong[np.argsort(outcome, kind="stable")[::2]] = True  # half of each class
    predicted = (outcome + is_wrong.astype(np.intp)) % n_classes
    equal_weights = np.ones(len(outcome))
    unequal_weights = equal_weights + is_wrong * (1 + outcome)
    if metric_of(predicted, equal_weights) == metric_of(predicted, unequal_weights):
        raise ending_search(
            ValueError(
                "The metric takes **kwargs but ignores sample_weight, so it would describe the sample. Give it a "
                "sample_weight argument, and use the weights."
            )
        )


def _no_threshold() -> ValueError:
    return ValueError(
        "No threshold changes a metric of probabilities. Tune a metric of labels, such as 'f1' or a cost."
    )


def _thinned(outcome: np.ndarray, weights: np.ndarray, ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """The positions of a fixed draw of the rows, and weights that keep each class's total."""
    counts = np.bincount(outcome)
    sizes = np.minimum(counts, int(np.ceil(max(ratio, 1) * counts[counts > 0].min())))
    kept = draw_rows(outcome, counts, sizes, np.random.default_rng(0))
    factor = divide(np.bincount(outcome, weights), np.bincount(outcome[kept], weights[kept]))
    return kept, weights[kept] * factor.take(outcome[kept])


def _conditional_log_likelihood(design: Design, rows: Rows, proba: np.ndarray) -> float:
    """The mean log probability of a row's class j, given that the row was sampled: r_j p_j / Σ_k r_k p_k.

    The r are the sampling rates in the row's cell (Manski and McFadden 1981).
    """
    rates = scored_strata(design, rows).class_rates().of()
    with np.errstate(divide="ignore"):
        tilted = np.log(np.maximum(proba.T, np.finfo(float).tiny) * rates)
    return float(np.average(Softmax().observed(tilted, rows.outcome, False).log_p, weights=rows.frequency))
