"""What a fitted estimator remembers of its sample."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.clusters import cluster_names
from skcbs._designs.event import find_event, no_event_error
from skcbs._designs.rates import RandomSample
from skcbs._designs.sets import SetCounts, SetStrata
from skcbs._estimators.sample import Sample
from skcbs._inputs.labels import plain_list
from skcbs._models.model import Model
from skcbs._sampling.base import Sampler


@dataclass(frozen=True)
class SampleRecord:
    """How the fitted rows were drawn and read. A later ``set_params`` changes none of it.

    Attributes
    ----------
    design : Design
    sampler : Sampler or None
        The fitted sampler, if one drew the rows.
    classes, class_counts : ndarray of shape (n_classes,)
    n_cells : int
    event : int or None
        The position of the class that results speak of. None for a tie, and beyond two classes unless one was named.
    cluster_columns
        The estimator's ``cluster`` argument.
    ignored_columns : list
        The columns of X that are not features.
    left_out : dict
        The columns that the design and ``cluster`` took out of X, by the part that they play.
    transformed_cells : list
        The columns of cells, or of sets, that a pipeline's transformers were free to make features of.
    sets : SetCounts or None
        For rows in matched sets.
    """

    design: Design
    sampler: Sampler | None
    classes: np.ndarray
    class_counts: np.ndarray
    n_cells: int
    event: int | None
    cluster_columns: Any
    ignored_columns: list[Any]
    left_out: dict[str, list[Any]]
    transformed_cells: list[Any]
    sets: SetCounts | None

    @classmethod
    def of(cls, sample: Sample, pos_label: Any, cluster_columns: Any, ignored_columns: list[Any]) -> Self:
        strata = sample.strata
        return cls(
            design=sample.design,
            sampler=sample.sampler,
            classes=strata.rows.classes,
            class_counts=strata.class_counts,
            n_cells=strata.n_cells,
            event=_event_of(sample, pos_label),
            cluster_columns=copy(cluster_columns),
            ignored_columns=ignored_columns,
            left_out=_left_out(sample, cluster_columns),
            transformed_cells=list(sample.cell_columns) if sample.is_transformed else [],
            sets=strata.counts if isinstance(strata, SetStrata) else None,
        )

    @property
    def labels(self) -> list[Any]:
        return plain_list(self.classes)

    @property
    def input_design(self) -> Design:
        """The design of data like those that ``fit`` was given."""
        return self.design if self.sampler is None else RandomSample()

    def known_event(self) -> int:
        """`event`, or a refusal."""
        if self.event is None:
            raise no_event_error(self.classes)
        return self.event

    def reverses(self, model: Model) -> bool:
        """Whether the event's coefficients are minus the fit's, which are for the second of two classes."""
        return model.base is None and self.event == 0  # only a binary model has no base class


def _left_out(sample: Sample, cluster_columns: Any) -> dict[str, list[Any]]:
    design = sample.design
    hidden = {
        "clusters": cluster_names(cluster_columns),
        "rates": design._rate_names(),
        "ids": [] if sample.sampler is None else sample.sampler._hidden_names(),
        "ignored": [name for name in design._hidden_names() if name not in design._rate_names()],
    }
    # Not every name is hidden: a sampler may add a column of rates of its own, and a cluster may be a cell too.
    left_out = {part: [name for name in names if name in sample.hidden_columns] for part, names in hidden.items()}
    if sample.is_transformed:
        return left_out
    return {"sets" if isinstance(sample.strata, SetStrata) else "cells": list(sample.cell_columns)} | left_out


def _event_of(sample: Sample, pos_label: Any) -> int | None:
    """The estimator's own ``pos_label`` comes first, and then that of its sampler or design."""
    strata = sample.strata
    if pos_label is None:
        if strata.n_classes > 2:
            return None
        pos_label = (sample.sampler or sample.design).pos_label
    return find_event(strata.rows.classes, strata.class_shares, pos_label)
