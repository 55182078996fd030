"""Fitting the wrapped model, to the whole sample or to a part of it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from skcbs._estimators.unwrap import is_frozen, transformers_of
from skcbs._estimators.wrapped.boosters import labels_for, switch_on_stopping, unfitted_copy
from skcbs._estimators.wrapped.evaluation import EvaluationSets
from skcbs._estimators.wrapped.fit_params import FitParams
from skcbs._estimators.wrapped.inner import check_fitted_inner, check_takes_weights, final_classifier, passed_to
from skcbs._inputs.frames import copy_rows, take_rows


@dataclass(frozen=True)
class Training:
    """A model, and all that it is to be fitted to."""

    estimator: Any
    X: Any
    outcome: np.ndarray
    classes: np.ndarray
    weights: np.ndarray | None
    params: FitParams

    def at_rates(self, rates: np.ndarray) -> Self:
        """With any evaluation sets weighted for a model whose rows hold the classes at these rates."""
        return replace(self, params=self.params.with_evaluation(lambda sets: sets.at_rates(rates)))

    def part(self, shares: np.ndarray) -> Self:
        """This share of each row. Only a weighted row, which may stand for many, has a share between 0 and 1."""
        rows = np.flatnonzero(shares)
        weights = None if self.weights is None else (self.weights * shares)[rows]
        params = self.params.for_fold(rows)
        return replace(self, X=take_rows(self.X, rows), outcome=self.outcome[rows], weights=weights, params=params)

    def fit(self) -> Any:
        """A fitted copy of the model. Weights go to the last step of a pipeline."""
        classifier, prefix = final_classifier(self.estimator)
        labels = labels_for(classifier, self.classes)
        params = self.params.fixed | self.params.by_row
        if self.weights is not None:
            check_takes_weights(classifier)
            # A model may rescale its weights in place, and they may be the caller's.
            params[f"{prefix}sample_weight"] = self.weights.copy()
        # Every parameter is named for its step already, so users need not request the weights when routing is on.
        with config_context(enable_metadata_routing=False):
            model = unfitted_copy(self.estimator, classifier)
            X, y = copy_rows(self.X), labels.take(self.outcome)
            if self.params.evaluation is None:
                model.fit(X, y, **params)
            else:
                _fit_evaluating(model, X, y, params, self.params.evaluation, labels)
        check_fitted_inner(model, self.classes if is_frozen(model) else labels)
        return model


def _fit_evaluating(
    model: Any, X: Any, y: np.ndarray, params: dict[str, Any], evaluation: EvaluationSets, labels: np.ndarray
) -> None:
    """Fit with evaluation sets. A pipeline would hand them on untransformed, so its steps are fitted here."""
    if not isinstance(model, Pipeline):
        _refuse_hidden_transformers(model)
        classifier, prefix = final_classifier(model)
        switch_on_stopping(classifier)
        own = {key.removeprefix(prefix): value for key, value in params.items()}
        arguments = evaluation.as_arguments(classifier, labels, own)
        model.fit(X, y, **params, **{prefix + key: value for key, value in arguments.items()})
        return
    if any(hasattr(step, "fit_resample") for _, step in model.steps[:-1]):
        raise ValueError("A resampler would leave the model on another scale than its evaluation set. Take it out.")
    name, last = model.steps[-1]
    own = {key.removeprefix(f"{name}__"): value for key, value in params.items() if key.startswith(f"{name}__")}
    others = {key: value for key, value in params.items() if not key.startswith(f"{name}__")}
    head = Pipeline([*model.steps[:-1], (name, "passthrough")], memory=model.memory, verbose=model.verbose)
    features = head.fit_transform(X, y, **others)
    model.steps = [*head.steps[:-1], (name, last)]  # they are clones if there is a cache
    _fit_evaluating(last, features, y, own, evaluation.transformed(lambda X: head.transform(copy_rows(X))), labels)


def _refuse_hidden_transformers(model: Any) -> None:
    inner = passed_to(model)
    if inner is not None and transformers_of(inner):
        raise ValueError(
            f"{type(model).__name__} would hand the evaluation set past its pipeline's transformers, untransformed. "
            "Put the transformers before it, or put the search around CorrectedClassifier."
        )
