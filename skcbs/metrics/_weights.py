"""The weights under which rows stand for the population."""

from typing import Any

import numpy as np

from skcbs._checks.class_mix import ClassMix
from skcbs._designs.base import Design
from skcbs._designs.event import find_event
from skcbs._designs.rates import RandomSample
from skcbs._designs.rows import Rows
from skcbs._docstrings import with_shared_text
from skcbs._estimators.base import DesignedClassifier
from skcbs._estimators.scoring import among_fitted_classes, scoring_weights
from skcbs._estimators.unwrap import unwrap
from skcbs._inputs.labels import label_position, plain_list
from skcbs._inputs.messages import listing
from skcbs._sampling.base import Sampler
from skcbs.exceptions import DesignError


@with_shared_text
def population_weights(design: Any, X: Any, y: Any, *, sample_weight: Any = None, cells: Any = None) -> np.ndarray:
    """Compute the weights under which a sample's rows stand for the population.

    They are for a metric, a plot or a library that knows nothing of designs. Never pass them to the ``fit`` of an skcbs
    estimator, which would then correct twice.

    Parameters
    ----------
    $scored_design
    X : data frame of shape (n_rows, n_columns), or None
        The rows, which are read only for the cell and rate columns that the design names.
    y : array-like of shape (n_rows,)
        The labels.
    $frequencies
    $cell_values

    Returns
    -------
    ndarray of shape (n_rows,)
        Each row's weight, times its frequency. Under counts the weights sum to the population's size, under shares they
        average 1, and under rates they are 1 / rate.

    See Also
    --------
    population_scorer : Applies the weights in cross-validation.

    Examples
    --------
    >>> from skcbs import PopulationCounts
    >>> from skcbs.metrics import population_weights
    >>> population_weights(PopulationCounts({0: 900, 1: 10}), None, [0, 0, 0, 1, 1])
    array([300., 300., 300.,   5.,   5.])
    """
    design = scored_design(design)
    return scoring_weights(design, scored_rows(design, X, y, sample_weight, cells))


def scored_design(design: Any) -> Design:
    """The design of the scored rows. A sampler is given population data, and so is its scorer."""
    if isinstance(design, Sampler):
        if hasattr(design, "design_"):
            raise DesignError(
                "This sampler has drawn, so the rows could be its sample or its population. Pass sampler.design_ for "
                "the sample, or RandomSample() for population data."
            )
        return RandomSample()
    if not isinstance(design, Design):
        raise DesignError(
            f"design must say how the scored rows were drawn, such as PopulationShares(0.01) or sampler.design_, or "
            f"RandomSample() for population data; got {design!r}."
        )
    return design


def scored_rows(
    design: Design, X: Any, y: Any, sample_weight: Any = None, cells: Any = None, estimator: Any = None
) -> Rows:
    """Read rows that hold the classes of a fitted estimator, or at least two if those are not known."""
    rows = design._read(X, y, cells, sample_weight)
    classes = np.asarray(getattr(estimator, "classes_", rows.classes))
    rows = among_fitted_classes(rows, classes, unwrap(estimator)[-1])
    if len(rows.classes) < 2:
        raise DesignError(
            f"The scored rows all have the label {listing(rows.classes)}, so they cannot stand for the population. "
            "Stratify the folds (StratifiedKFold), or use fewer."
        )
    return rows


def scored_event(design: Design, rows: Rows, weights: np.ndarray, pos_label: Any = None) -> int | None:
    """The event's position, by the rule that estimators follow; None for a tie."""
    named = design.pos_label if pos_label is None else pos_label
    if named is not None:
        return label_position(plain_list(rows.classes), named, "pos_label", DesignError)
    return find_event(rows.classes, np.bincount(rows.outcome, weights))


def model_event(model: Any) -> Any:
    """The label of the event, where the model is one of ours and knows it; else None."""
    inner = unwrap(model)[-1]
    if not isinstance(inner, DesignedClassifier):
        return None
    inner._check_fitted()
    record = inner._record_
    return None if record.event is None else record.labels[record.event]


def fitted_mix(model: Any, design: Design) -> ClassMix | None:
    """What rates do not say of the classes, from a model of ours that was fitted under the same rates.

    A candidate with another design must not be scored by its own idea of the population. One whose probabilities are
    not the population's at all is refused.
    """
    inner = unwrap(model)[-1]
    if not isinstance(inner, DesignedClassifier):
        return None
    inner._check_fitted()
    inner._check_level()
    return inner._class_mix() if inner._record_.design == design else None
