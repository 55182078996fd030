"""Evaluation sets, on which a booster stops early.

They are data of the same kind as X, so a sampler draws from them too. The model gives the probabilities of its sample,
so each set is weighted to look as its own population would, had it been drawn at the rates of that sample.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skcbs._designs.base import Design
from skcbs._estimators.sample import Sample, checked_design, read_sample
from skcbs._estimators.scoring import check_scored_classes, scoring_weights
from skcbs._estimators.wrapped.boosters import WEIGHT_ARGUMENTS, is_from, weight_argument, weighted_pool
from skcbs._sampling.base import Sampler, split_outcome
from skcbs.exceptions import DesignError

_PAIRS = "eval_set"
_LABELS_OF = {"X_val": "y_val", "eval_X": "eval_y"}  # in scikit-learn, and in LightGBM
EVALUATION_FEATURES = (_PAIRS, *_LABELS_OF)
_HARMLESS = 1.25  # a ratio of weights that can be left out, since it hardly moves the round of least loss


class EvaluationSet(NamedTuple):
    """The rows that were kept, with their weights."""

    X: Any
    outcome: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class EvaluationSets:
    """The evaluation sets of a fit, and the name of the argument that held their features."""

    argument: str
    sets: list[EvaluationSet]

    def transformed(self, transform: Callable[[Any], Any]) -> Self:
        return replace(self, sets=[each._replace(X=transform(each.X)) for each in self.sets])

    def at_rates(self, rates: np.ndarray) -> Self:
        """The sets, weighted as a sample with these rates by class would be."""
        reweighted = [each._replace(weights=each.weights * rates[each.outcome]) for each in self.sets]
        return replace(self, sets=[each._replace(weights=each.weights / each.weights.mean()) for each in reweighted])

    def as_arguments(self, classifier: Any, labels: np.ndarray, fit_params: dict[str, Any]) -> dict[str, Any]:
        """The sets in the form that they came in, with weights in the form that the classifier takes."""
        features, weights = [each.X for each in self.sets], [each.weights for each in self.sets]
        targets = [labels.take(each.outcome) for each in self.sets]
        if self.argument == _PAIRS and is_from("catboost", classifier):
            parts = zip(features, targets, weights, strict=True)
            return {_PAIRS: [weighted_pool(classifier, *part, fit_params) for part in parts]}

        name = weight_argument(classifier)
        arguments: dict[str, Any] = {}
        if name is None:
            _refuse_unequal(weights, classifier)
        else:
            arguments[name] = weights[0] if self.argument == "X_val" else weights
        if self.argument == "X_val":
            return arguments | {"X_val": features[0], "y_val": targets[0]}
        if self.argument == "eval_X":  # LightGBM codes the labels of y and of eval_set, but not those of eval_y
            return arguments | {"eval_X": tuple(features), "eval_y": tuple(each.outcome for each in self.sets)}
        return arguments | {_PAIRS: list(zip(features, targets, strict=True))}


def read_evaluation(params: dict[str, Any], sample: Sample) -> tuple[EvaluationSets | None, dict[str, Any]]:
    """The evaluation sets among a classifier's fit parameters, if there are any; and the other parameters."""
    given = [name for name in EVALUATION_FEATURES if params.get(name) is not None]
    if not given:
        return None, params
    if len(given) > 1:
        raise ValueError(f"fit got both {given[0]} and {given[1]}. Give the evaluation sets in one of them.")
    argument, others = given[0], dict(params)
    pairs = _pop_pairs(others, argument)
    sets = []
    for (X, y), frequency in zip(pairs, _pop_frequencies(others, len(pairs)), strict=True):
        try:
            sets.append(_read_set(sample, X, y, frequency))
        except ValueError as error:
            raise type(error)(f"{argument} is read as X is, under the same design. {error}") from error
    return (EvaluationSets(argument, sets) if sets else None), others


def _pop_pairs(params: dict[str, Any], argument: str) -> list[tuple[Any, Any]]:
    """Each set's X and y. One set may stand alone, outside a list."""
    given = params.pop(argument)
    if argument == _PAIRS:
        is_one_pair = isinstance(given, tuple) and not (given and isinstance(given[0], tuple))
        pairs = list(given) if isinstance(given, list | tuple) and not is_one_pair else [given]
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise ValueError(
                "eval_set must hold pairs, as in eval_set=[(X_val, y_val)], so that the design can be applied to their "
                "rows. A Pool or a file cannot be read."
            )
        return pairs
    labels = params.pop(_LABELS_OF[argument], None)
    if labels is None:
        raise ValueError(f"fit got {argument} without {_LABELS_OF[argument]}.")
    return list(zip(given, labels, strict=True)) if isinstance(given, tuple) else [(given, labels)]


def _pop_frequencies(params: dict[str, Any], n_sets: int) -> list[Any]:
    """Each set's frequencies, or None."""
    for name in WEIGHT_ARGUMENTS:
        given = params.pop(name, None)
        if given is not None:
            by_set = [given] if name == "sample_weight_val" else list(given)
            if len(by_set) != n_sets:
                raise ValueError(f"{name} must be a list with an array for each of the {n_sets} evaluation sets.")
            return by_set
    return [None] * n_sets


def _read_set(sample: Sample, X: Any, y: Any, frequency: Any) -> EvaluationSet:
    design: Design | Sampler = sample.sampler or sample.design
    if sample.strata.rows.cells is not None and not design._cell_names():
        raise DesignError("Its cells are not known, since cells= has values only for X. Name the cell columns instead.")
    if isinstance(design, Sampler):
        drawn = read_sample(checked_design(design), X, y, sample_weight=frequency)
        X, rows, weights = drawn.X, drawn.strata.rows, drawn.strata.population_weights()
        check_scored_classes(rows, sample.strata.rows.classes)
    else:
        X, y = split_outcome(X, y)
        rows = design._read(X, y, None, frequency)
        check_scored_classes(rows, sample.strata.rows.classes)
        weights = scoring_weights(design, rows, sample.class_mix)
    return EvaluationSet(X, rows.outcome, weights)


def _refuse_unequal(weights: list[np.ndarray], classifier: Any) -> None:
    if any(each.max() > _HARMLESS * each.min() for each in weights):
        raise DesignError(
            f"Under this design the evaluation set needs weights, and {type(classifier).__name__}.fit has no argument "
            f"for them, such as {WEIGHT_ARGUMENTS[0]}. Leave the set out, or use a classifier that has one."
        )
