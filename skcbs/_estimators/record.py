"""What a fitted estimator remembers of its sample."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcbs._designs.background import BackgroundStrata
from skcbs._designs.base import Design
from skcbs._designs.clusters import cluster_names
from skcbs._designs.event import EventRule, event_rule, find_event, find_event_in_sample, no_event_error
from skcbs._designs.rates import RandomSample
from skcbs._designs.sets import SetCounts, SetStrata
from skcbs._designs.strata import Strata
from skcbs._designs.totals import PopulationShares
from skcbs._designs.totals.strata import KnownTotals
from skcbs._estimators.sample import Sample
from skcbs._inputs.frames import as_names
from skcbs._inputs.labels import plain_list
from skcbs._models.model import Model
from skcbs._sampling.base import Sampler
from skcbs.exceptions import DesignError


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
        The position of the class that results speak of. None if in doubt, and beyond two classes unless one was named.
    event_rule : EventRule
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
    share_counts : ndarray of shape (n_classes,) or None
        For a draw on the class alone, the counts that the population's shares rest on; infinite for exact shares.
    target_shares : ndarray of shape (n_classes,) or None
        The shares that `retarget` gave the model.
    """

    design: Design
    sampler: Sampler | None
    classes: np.ndarray
    class_counts: np.ndarray
    n_cells: int
    event: int | None
    event_rule: EventRule
    cluster_columns: Any
    ignored_columns: list[Any]
    left_out: dict[str, list[Any]]
    transformed_cells: list[Any]
    sets: SetCounts | None
    share_counts: np.ndarray | None
    target_shares: np.ndarray | None = None

    @classmethod
    def of(cls, sample: Sample, pos_label: Any, cluster_columns: Any, ignored_columns: list[Any]) -> Self:
        strata = sample.strata
        if pos_label is None and strata.n_classes == 2:  # the estimator's own comes first
            pos_label = (sample.sampler or sample.design).pos_label
        return cls(
            design=sample.design,
            sampler=sample.sampler,
            classes=strata.rows.classes,
            class_counts=strata.class_counts,
            n_cells=strata.n_cells,
            event=_event_of(strata, pos_label),
            event_rule=event_rule(strata.rows.classes, pos_label, knows_shares=strata.gives_shares),
            cluster_columns=copy(cluster_columns),
            ignored_columns=ignored_columns,
            left_out=_left_out(sample, cluster_columns),
            transformed_cells=list(sample.cell_columns) if sample.is_transformed else [],
            sets=strata.counts if isinstance(strata, SetStrata) else None,
            share_counts=_share_counts(strata),
        )

    @property
    def labels(self) -> list[Any]:
        return plain_list(self.classes)

    @property
    def input_design(self) -> Design:
        """The design of data like those that ``fit`` was given. After `retarget`, it weights them to the new shares."""
        if self.target_shares is None:
            return self.design if self.sampler is None else RandomSample()
        if self.sampler is None and self.share_counts is None:
            raise DesignError(
                "This model was retargeted, and its sample was not drawn on the class alone, so score cannot tell how "
                "to weight rows. Use population_scorer('d2', design) on the new population's rows, with their design."
            )
        return PopulationShares(dict(zip(self.labels, self.target_shares.tolist(), strict=True)))

    def known_event(self) -> int:
        """`event`, or a refusal."""
        if self.event is None:
            raise self.doubt_of_event()
        return self.event

    def doubt_of_event(self) -> DesignError:
        """Why `event` is None, and the way out."""
        return no_event_error(self.classes, self.class_counts if self.event_rule is EventRule.RARER_IN_SAMPLE else None)

    def reverses(self, model: Model) -> bool:
        """Whether the event's coefficients are minus the fit's, which are for the second of two classes."""
        return model.base is None and self.event == 0  # only a binary model has no base class


def _left_out(sample: Sample, cluster_columns: Any) -> dict[str, list[Any]]:
    design = sample.design
    hidden = {"clusters": cluster_names(cluster_columns), "rates": design._rate_names()}
    if sample.sampler is None:
        hidden["ignored"] = as_names(design.ignore_columns, "ignore_columns")
    else:
        hidden["ids"] = sample.sampler._hidden_names()
    # Not every name is hidden: a sampler may add a column of rates of its own, and a cluster may be a cell too.
    left_out = {part: [name for name in names if name in sample.hidden_columns] for part, names in hidden.items()}
    if sample.is_transformed:
        return left_out
    return {"sets" if isinstance(sample.strata, SetStrata) else "cells": list(sample.cell_columns)} | left_out


def _share_counts(strata: Strata) -> np.ndarray | None:
    if isinstance(strata, BackgroundStrata) or not (strata.varies_by_class_alone and strata.separates_classes):
        return None
    return strata.counted[0] if isinstance(strata, KnownTotals) else strata.class_counts


def _event_of(strata: Strata, pos_label: Any) -> int | None:
    if pos_label is None and strata.n_classes > 2:
        return None
    if not strata.gives_shares:
        return find_event_in_sample(strata.rows.classes, strata.class_counts, pos_label)
    return find_event(strata.rows.classes, strata.class_shares, pos_label)
