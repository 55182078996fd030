"""The parameters of ``fit`` that are for the wrapped model."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, process_routing

from skcbs._estimators.sample import Sample
from skcbs._estimators.unwrap import is_frozen
from skcbs._estimators.wrapped.boosters import refuse_offsets
from skcbs._estimators.wrapped.evaluation import EvaluationSets, read_evaluation
from skcbs._estimators.wrapped.inner import final_classifier
from skcbs._inputs.door import check_aligned
from skcbs._inputs.frames import is_lazy, params_by_row, take_rows
from skcbs._inputs.messages import listing


@dataclass(frozen=True)
class FitParams:
    """What a wrapped model is fitted with, besides X, y and weights.

    Attributes
    ----------
    fixed : dict
        Named as the wrapped model takes them: in a pipeline, as <step>__<parameter>.
    by_row : dict
        The same, for those with a value per row.
    evaluation : EvaluationSets or None
    """

    fixed: dict[str, Any]
    by_row: dict[str, Any]
    evaluation: EvaluationSets | None

    @classmethod
    def of(cls, params: dict[str, Any], estimator: Any, X: Any, sample: Sample, asked: Sample) -> Self:
        """The parameters, for the rows of X that are in the sample. A name with no step is for the classifier.

        `asked` is the sample that the design asked for. It differs only from an ensemble's pool.
        """
        classifier, prefix = final_classifier(estimator)
        own, others = {}, {}
        for key, value in params.items():
            name = key.removeprefix(prefix)
            if "__" in name:  # it is for an earlier step of a pipeline
                others[key] = value
            else:
                own[name] = value
        _check_own(own, estimator, classifier)
        evaluation, own = read_evaluation(own, asked)
        params = others | {prefix + key: value for key, value in own.items()}

        by_row = {} if is_lazy(X) else params_by_row(params, X)
        check_aligned(**{"X": X} | by_row)
        fixed = {key: value for key, value in params.items() if key not in by_row}
        found = cls(fixed, by_row, evaluation)
        return found if sample.indices is None else found._at(sample.indices)

    def for_fold(self, rows: np.ndarray) -> Self:
        """The parameters for a fit to these rows. Callbacks keep state, so each fold gets its own."""
        callbacks = {key: deepcopy(value) for key, value in self.fixed.items() if key.endswith("callbacks")}
        return replace(self._at(rows), fixed=self.fixed | callbacks)

    def with_evaluation(self, change: Callable[[EvaluationSets], EvaluationSets]) -> Self:
        return self if self.evaluation is None else replace(self, evaluation=change(self.evaluation))

    def _at(self, rows: np.ndarray) -> Self:
        return replace(self, by_row={key: take_rows(value, rows) for key, value in self.by_row.items()})


def _check_own(params: dict[str, Any], estimator: Any, classifier: Any) -> None:
    if params and is_frozen(estimator):
        raise TypeError(f"fit got {listing(params)}, but a frozen model is not fitted, and takes no parameters.")
    if "sample_weight" in params:
        raise TypeError("Pass the weights as fit(X, y, sample_weight=...), so that the design is applied to them.")
    if "groups" in params and classifier is estimator and "groups" not in signature(classifier.fit).parameters:
        raise TypeError(f"{type(classifier).__name__} takes no groups. For the folds of cv, give them as cluster=.")
    refuse_offsets(classifier, params)


def requests_of(estimator: Any) -> Any:
    """What answers for a model under metadata routing.

    A classifier that knows nothing of routing, as CatBoost does not, is taken to request all that its ``fit`` names.
    """
    classifier, _ = final_classifier(estimator)
    if hasattr(classifier, "get_metadata_routing"):
        return estimator
    requests = MetadataRequest(owner=type(classifier).__name__)
    for name in signature(classifier.fit).parameters.keys() - {"X", "y", "sample_weight"}:
        requests.fit.add_request(param=name, alias=True)
    return requests


def routed(owner: Any, params: dict[str, Any]) -> dict[str, Any]:
    """The parameters of the owner's ``estimator``, under the names that it takes them by when routing is off."""
    if not (params and get_config()["enable_metadata_routing"]):
        return params
    return _by_step(requests_of(owner.estimator), process_routing(owner, "fit", **params)["estimator"]["fit"])


def _by_step(estimator: Any, params: dict[str, Any]) -> dict[str, Any]:
    """What each step of a pipeline requests, as <step>__<parameter>."""
    if not (params and isinstance(estimator, Pipeline)):
        return dict(params)
    requested = process_routing(estimator, "fit", **params)
    named: dict[str, Any] = {}
    for name, step in estimator.steps:
        by_method = requested.get(name, {})
        own = by_method.get("fit") or by_method.get("fit_transform") or {}
        named |= {f"{name}__{key}": value for key, value in _by_step(step, own).items()}
    return named
