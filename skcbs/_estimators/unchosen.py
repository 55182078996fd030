"""Alternatives that nobody chose, as classes that have no rows.

They stand in each chooser's denominator, so they bear on the coefficients of the attributes. They are refused where a
term of their own has no maximum, or where the design does not tell how someone who chose one would have been drawn.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.entries import read_table
from skcbs._designs.rates import RandomSample, SamplingRates
from skcbs._designs.rows import Rows
from skcbs._designs.totals import PopulationCounts
from skcbs._estimators.sample import Sample
from skcbs._inputs.features import Features, read_features
from skcbs._inputs.frames import column_names, is_frame
from skcbs._inputs.labels import encode, plain_list
from skcbs._inputs.messages import listing
from skcbs._inputs.recoding import RECODING
from skcbs._inputs.spelling import check_labels
from skcbs._models.discrete_choice import DiscreteChoice
from skcbs.exceptions import DesignError, IdentificationError

_LEAVE_OUT = (
    "Or model the choice among the others: drop its rows before pivot_choices, or its columns from X and from "
    "DiscreteChoice. In cross-validation, stratify the folds."
)


def is_choice_estimator(estimator: Any) -> bool:
    """Whether the estimator's classes are the alternatives of a choice model, and need not all have rows."""
    return isinstance(getattr(estimator, "model", None), DiscreteChoice)


def with_unchosen(estimator: Any, sample: Sample, X: Any, names: Sequence[str] | None) -> Sample:
    """The sample, with a class for each alternative that the features X describe. `names` are those of an array."""
    if not is_choice_estimator(estimator):
        return sample
    choice, rows = estimator.model, sample.strata.rows
    labels = plain_list(rows.classes)
    columns = column_names(X) if is_frame(X) else names or []
    unchosen = choice._unchosen([str(column) for column in columns], labels)
    if not unchosen:
        return sample
    classes = encode(np.fromiter([*labels, *unchosen], dtype=object), "The list of alternatives").levels
    check_labels(classes)

    _refuse_recoded(rows, unchosen)
    if estimator.fit_intercept:
        raise IdentificationError(
            f"Nobody chose {listing(unchosen)}, which the columns of DiscreteChoice name as an alternative, so its "
            "constant has no estimate. If the columns describe the chooser, rename them. If it is an alternative, set "
            f"fit_intercept=False, so that its attributes alone give its share. {_LEAVE_OUT}"
        )
    _check_chooser_terms(choice, read_features(X, names), classes, unchosen)
    _check_design(sample, unchosen)
    return among_classes(sample, classes)


def among_classes(sample: Sample, classes: np.ndarray) -> Sample:
    """The sample, with its design lined up with classes that include its own."""
    return replace(sample, strata=sample.design._resolve(sample.strata.rows.among(classes)))


def _refuse_recoded(rows: Rows, unchosen: list[Any]) -> None:
    """Recoding turns the labels 0, 1 and 3 into 0, 1 and 2. It would then seem that nobody chose the last."""
    labels = plain_list(rows.classes)
    could_be_codes = rows.names[-1] is None and rows.classes.dtype.kind in "iu" and min(labels + unchosen) == 0
    if could_be_codes and max(unchosen) > max(labels):
        raise ValueError(
            f"No row of y has the label {listing(unchosen)}, so y's labels, {listing(labels)}, may not be the ones "
            f"that the columns mean. If they are, pass y as a series that has a name. {RECODING}"
        )


def _check_chooser_terms(choice: DiscreteChoice, features: Features, classes: np.ndarray, unchosen: list[Any]) -> None:
    """A column of one sign acts as a constant does: its coefficient can push the alternative's share to 0 for all."""
    model = choice._bind(features, classes, intercept=False)
    labels = plain_list(classes)
    for label in unchosen:
        columns = model.one_signed_columns(features.matrix, labels.index(label))
        if columns:
            raise IdentificationError(
                f"Nobody chose {label!r}, so its coefficients on the chooser's columns {listing(columns)} have no "
                "estimate. Drop those columns, or make each an attribute of alternatives that were chosen, as in "
                f"{{{columns[0]!r}: {{label: {columns[0]!r}}}}}. {_LEAVE_OUT}"
            )


def _check_design(sample: Sample, unchosen: list[Any]) -> None:
    """That no row chose an alternative is evidence only if someone who did could have been drawn."""
    if sample.sampler is None and _covers(sample.design, unchosen):
        return
    raise DesignError(
        f"No row chose {listing(unchosen)}, and this {type(sample.sampler or sample.design).__name__} does not tell at "
        "what rate someone who did would have been drawn. Use SamplingRates with a rate for every alternative; "
        "PopulationCounts without sizes, with a count of 0 if nobody in the population chose it; or RandomSample() for "
        f"all of a population's rows. {_LEAVE_OUT}"
    )


def _covers(design: Design, unchosen: list[Any]) -> bool:
    """Whether the design has an entry for each of these labels, or needs none."""
    if isinstance(design, SamplingRates) and design.rule is None:
        table = design.rates
    elif isinstance(design, PopulationCounts) and design.sizes is None:
        table = design.counts
    else:
        return isinstance(design, RandomSample)
    if isinstance(table, str):  # each row's own rate
        return True
    # Which part of a key is the label is for the design to say. It refuses a table that has these only as cells.
    parts = {part for key in read_table(table, "The design's table").keys for part in key}
    members = parts.union(*(part for part in parts if isinstance(part, frozenset)))
    return members.issuperset(unchosen)
