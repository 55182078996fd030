"""What a metric's name or function stands for: the prediction that it takes, and its direction."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from inspect import Parameter, signature
from typing import Any, NoReturn

import numpy as np
from sklearn import metrics

from skcbs._designs.event import no_event_error
from skcbs._inputs.messages import listing
from skcbs.metrics._direction import Oracle

_RANKING = ("decision_function", "predict_proba")
_OF_PROBABILITIES = ("log_loss", "brier_score_loss", "d2_log_loss_score", "d2_brier_score")
# scikit-learn's functions, where they do not take labels or are losses.
_RESPONSES = {
    **dict.fromkeys(_OF_PROBABILITIES, "predict_proba"),
    **dict.fromkeys(["roc_auc_score", "average_precision_score", "top_k_accuracy_score"], _RANKING),
    "hinge_loss": "decision_function",
}
# Names that users may give, and the functions of scikit-learn's that they stand for.
_FUNCTIONS = {
    **dict.fromkeys(["log_loss", "neg_log_loss"], "log_loss"),
    **dict.fromkeys(["brier", "brier_score", "brier_score_loss", "neg_brier_score"], "brier_score_loss"),
    **dict.fromkeys(["d2", "d2_log_loss", "d2_log_loss_score"], "d2_log_loss_score"),
    "d2_brier_score": "d2_brier_score",
    **{name: f"{name}_score" for name in ("roc_auc", "average_precision", "precision", "recall", "f1", "jaccard")},
}
_SAME_FOR_BOTH_CLASSES = ("brier_score_loss", "d2_brier_score")
_LOSS_ENDINGS = ("_loss", "_error", "_deviance")  # scikit-learn's convention for its own functions
_WEIGHTED_ENDINGS = ("accuracy", "corrcoef", "_macro", "_micro", "_ovr", "_weighted")  # of scorers that take weights
_SCORER = type(metrics.get_scorer("accuracy"))


@dataclass(frozen=True)
class Metric:
    """A function of labels, predictions and weights, with the arguments of ``make_scorer``."""

    function: Callable[..., float]
    arguments: dict[str, Any]

    @property
    def names_weights(self) -> bool:
        """Whether the function has a ``sample_weight`` of its own, and not only ``**kwargs`` that may swallow it."""
        return "sample_weight" in signature(self.function).parameters

    def scorer(self, classes: np.ndarray, event: int | None) -> Any:
        """The scorer, with the event as its ``pos_label`` where it needs one.

        scikit-learn's default is the label 1. That may be absent, or not be the event, as among the labels 1 and 2.
        """
        if len(classes) > 2 and self._reads_probabilities:  # the rows may lack some of a choice model's alternatives
            return metrics.make_scorer(self.function, **{"labels": classes} | self.arguments)
        if len(classes) > 2 or not self._lacks_event:
            return metrics.make_scorer(self.function, **self.arguments)
        if event is None and _unwrapped(self.function).__name__ not in _SAME_FOR_BOTH_CLASSES:
            raise no_event_error(classes)
        pos_label = classes[1 if event is None else event]
        return metrics.make_scorer(self.function, pos_label=pos_label, **self.arguments)

    @property
    def has_direction(self) -> bool:
        return "greater_is_better" in self.arguments

    @property
    def pos_label(self) -> Any:
        """The event, if the user named one."""
        return self.arguments.get("pos_label", getattr(self.function, "keywords", {}).get("pos_label"))

    @property
    def _reads_probabilities(self) -> bool:
        """Whether this is one of scikit-learn's metrics of every class's probability."""
        return _is_from_sklearn(self.function) and _unwrapped(self.function).__name__ in _OF_PROBABILITIES

    @property
    def _lacks_event(self) -> bool:
        """Whether this is one of scikit-learn's metrics, with a ``pos_label`` that nobody has set."""
        is_known = _is_from_sklearn(self.function) or _unwrapped(self.function) is _partial_roc_auc
        is_set = "pos_label" in self.arguments or "pos_label" in getattr(self.function, "keywords", ())
        return is_known and not is_set and "pos_label" in signature(self.function).parameters


def named_event(metric: Any) -> Any:
    """The ``pos_label`` that a `Metric` or a finished scorer was given; None if it was given none."""
    if isinstance(metric, Metric):
        return metric.pos_label
    # A finished scorer shows its arguments only when printed, with no quotes around text. So "1" reads like 1, and a
    # label may hold what looks like its end. Try each end, as a literal and as text, until the scorer accepts one.
    _, found, rest = repr(metric).rpartition("pos_label=")
    if not found:
        return None
    texts = [rest[: end.start()] for end in re.finditer(r", \w+=|\)", rest)]
    readings = [reading for text in texts for reading in (_literal(text), text)]
    return next((reading for reading in readings if _accepts(metric, reading)), readings[0])


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


class _AskedError(Exception):
    """A scorer got as far as asking for predictions."""


class _Silent(Oracle):
    """A classifier that stops a scorer when it is asked to predict."""

    def predict(self, X: Any) -> NoReturn:
        raise _AskedError


def _accepts(scorer: Any, label: Any) -> bool:
    """Whether the label is the scorer's event. A scorer of labels looks for that in ``classes_`` before it predicts."""
    classes = np.array([label, label])
    try:
        scorer(_Silent(classes), np.arange(2), classes)
    except (_AskedError, ValueError, TypeError) as error:
        return isinstance(error, _AskedError)
    return False


def read_metric(metric: Any, arguments: dict[str, Any]) -> Any:
    """A `Metric`, or a scorer of scikit-learn's that is ready as it is."""
    if isinstance(metric, str):
        metric = getattr(metrics, _FUNCTIONS.get(metric, ""), None) or _named_scorer(metric)
    if isinstance(metric, _SCORER):
        if arguments:
            raise ValueError(f"{metric!r} is a finished scorer, and cannot take {listing(arguments)}. Pass a function.")
        return metric
    if not callable(metric):
        raise ValueError(
            f"metric must be a name, a function or a scorer; got {metric!r}. For several, pass scoring= a dict of "
            "scorers, one per metric."
        )
    takes = signature(metric).parameters
    open_ended = any(each.kind == Parameter.VAR_KEYWORD for each in takes.values())
    if "sample_weight" not in takes and not open_ended:
        raise ValueError(f"metric must take sample_weight, or it cannot speak of the population; {metric!r} does not.")
    if _is_from_sklearn(metric):
        return _sklearn_metric(metric, arguments)
    return Metric(metric, arguments)


def _sklearn_metric(function: Any, arguments: dict[str, Any]) -> Metric:
    """One of scikit-learn's functions, whose name tells its prediction and its direction."""
    name = _unwrapped(function).__name__
    known = {
        "response_method": _RESPONSES.get(name, "predict"),
        "greater_is_better": not name.endswith(_LOSS_ENDINGS),
    }
    keywords = getattr(function, "keywords", {})
    if name == "roc_auc_score" and "max_fpr" in keywords | arguments:
        return Metric(partial(_partial_roc_auc, **keywords), known | arguments)
    if "pos_label" not in signature(function).parameters:  # it treats both classes alike
        arguments = {key: value for key, value in arguments.items() if key != "pos_label"}
    return Metric(function, known | arguments)


def _partial_roc_auc(y_true: Any, y_score: Any, *, pos_label: Any = 1, **arguments: Any) -> float:
    """The area up to ``max_fpr`` depends on which class is the event, and scikit-learn's takes the last."""
    return metrics.roc_auc_score(y_true == pos_label, y_score, **arguments)


def _named_scorer(name: str) -> Any:
    """scikit-learn's scorer of this name, if it is one for classes that takes weights."""
    names = [each for each in metrics.get_scorer_names() if each.endswith(_WEIGHTED_ENDINGS) and "ovo" not in each]
    if name not in names:
        choices = sorted({*names, *_FUNCTIONS, "conditional_log_loss"} - {name})
        raise ValueError(
            f"metric={name!r} is not a classification metric that takes weights. The nearest names are "
            f"{listing(get_close_matches(name, choices, 5, 0))}. A function with a sample_weight argument also works."
        )
    return metrics.get_scorer(name)


def _unwrapped(function: Any) -> Any:
    return function.func if isinstance(function, partial) else function


def _is_from_sklearn(function: Any) -> bool:
    return (getattr(_unwrapped(function), "__module__", None) or "").startswith("sklearn.")
