"""From raw input to the rows that are fitted: draw if the design is a sampler, and read the design's columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skcbs._checks.class_mix import ClassMix
from skcbs._designs.base import Design
from skcbs._designs.clusters import Clusters, Dyadic, cluster_names, encode_clusters
from skcbs._designs.rates import RandomSample
from skcbs._designs.rows import check_enough_units, one_class_error, read_frequency, read_rows, read_values
from skcbs._designs.strata import Strata
from skcbs._inputs.door import check_aligned
from skcbs._inputs.frames import drop_columns, get_column, n_rows, take_rows
from skcbs._inputs.messages import warn
from skcbs._sampling.base import Draw, Sampler, split_outcome
from skcbs.exceptions import DesignError, DesignWarning

_CHOICES = (
    "PopulationShares, PopulationCounts, MatchedSample, SamplingRates or UnknownShares for a sample drawn on the "
    "outcome; a ChoiceBasedSampler to draw one from population data; BackgroundSample for cases and unlabelled rows; "
    "or RandomSample() if sampling ignored the outcome"
)


@dataclass(frozen=True)
class Sample:
    """The rows to fit, and how they got here.

    Attributes
    ----------
    X, y
        The rows, in the containers that came in. X still has the cell and rate columns.
    indices : ndarray or None
        Their positions in the input; None if they are all of it, or if it was lazy.
    design : Design
    sampler : Sampler or None
        The fitted sampler, if one drew the rows.
    strata : Strata
    clusters : Clusters or None
    cell_columns : list
        Columns of X that are not features, though transformers may make features of them.
    hidden_columns : list
        Columns of X that nothing may make features of: rates, clusters, ids and the outcome.
    undrawn_X
        The X that a sampler drew from; None if there was no sampler.
    is_transformed : bool
        Whether the features are a pipeline's transform of X.
    """

    X: Any
    y: Any
    indices: np.ndarray | None
    design: Design
    sampler: Sampler | None
    strata: Strata
    clusters: Clusters | None
    cell_columns: list[Any]
    hidden_columns: list[Any]
    undrawn_X: Any
    is_transformed: bool = False

    @property
    def class_mix(self) -> ClassMix:
        counts = self.strata.class_counts
        return ClassMix(counts / counts.sum(), self.strata.class_shares)

    def with_other_rows(self, transform: Callable[[Any], Any]) -> Self:
        """Transform any rows that the fit only predicts, as it does an evaluation set."""
        return self


def checked_design(design: Any) -> Design | Sampler:
    """An estimator's ``design`` argument as an object of its own, which a fit may keep."""
    if design is None:
        warn(f"No design was given, so nothing is corrected. Pass design= as {_CHOICES}.", DesignWarning)
        return RandomSample()
    if not isinstance(design, Design | Sampler):
        raise DesignError(f"design must be {_CHOICES}; got {design!r}.")
    if isinstance(design, Design):
        return design._snapshot()
    # A clone would copy a generator too, and every fit would then make the same draw.
    return clone(design).set_params(random_state=design.random_state)


def read_sample(
    design: Design | Sampler,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    cells: Any = None,
    cluster: Any = None,
    cluster_columns: Any = None,
    check_classes: Callable[[int], None] | None = None,
) -> Sample:
    """Draw the rows if the design is a sampler, and resolve the design to their `Strata`.

    `cells` and `cluster` are values, and `cluster_columns` is names. A sampler is fitted in place.
    `check_classes` sees the number of classes before the design makes its tables, which can grow as its square.
    """
    sampler = design if isinstance(design, Sampler) else None
    outcome_column = [y] if isinstance(y, str) else []
    X, y = split_outcome(X, y)
    members = [cluster.first, cluster.second] if isinstance(cluster, Dyadic) else [cluster]
    for member in members:
        check_aligned(X=X, y=y, sample_weight=sample_weight, cluster=member)

    # 1. Choose the rows.
    cell_columns, cluster_keys = design._cell_names(), cluster_names(cluster_columns)
    if isinstance(design, Sampler):
        hidden = design._hidden_names()
        # A sampler may fit a guide model to whatever columns it is shown, so it sees no clusters that it does not need.
        only_clusters = [name for name in cluster_keys if name not in cell_columns + hidden]
        draw = design._draw(drop_columns(X, only_clusters), y, cells, sample_weight)
        design = design.design_
    else:
        draw, hidden = _without_empty_rows(X, y, cells, sample_weight), design._hidden_names()

    # 2. Code their labels, cells, rates and clusters.
    if draw.rate_columns:
        rows = read_rows(draw.X, draw.y, design._cell_names(), draw.cells, draw.frequency)
        rows = replace(rows, rate_columns=draw.rate_columns)
    else:
        rows = design._read(draw.X, draw.y, draw.cells, draw.frequency)
    if len(rows.classes) < 2:
        raise one_class_error(rows)
    if check_classes is not None:
        check_classes(len(rows.classes))
    check_enough_units(rows)
    clusters = _read_clusters(X, draw, cluster, cluster_columns)

    # 3. Resolve the design.
    strata = design._resolve(rows)
    hidden = [name for name in [*hidden, *cluster_keys, *outcome_column] if name not in cell_columns]
    undrawn_X = None if sampler is None else X
    return Sample(draw.X, draw.y, draw.indices, design, sampler, strata, clusters, cell_columns, hidden, undrawn_X)


def _read_clusters(X: Any, draw: Draw, values: Any, named: Any) -> Clusters | None:
    """The drawn rows' clusters, from values for all the rows of X, or else from its named columns."""
    if values is not None:
        parts = [values.first, values.second] if isinstance(values, Dyadic) else [values]
        columns = [column for part in parts for column in read_values(part, "cluster", n_rows(X))]
        labels = ["cluster"] * len(columns)
    else:
        columns = [get_column(draw.X if draw.indices is None else X, name, "cluster") for name in cluster_names(named)]
        labels = [f"The cluster column {name!r}" for name in cluster_names(named)]
    if draw.indices is not None:
        columns = [take_rows(column, draw.indices) for column in columns]
    is_dyadic = isinstance(named if values is None else values, Dyadic)
    return encode_clusters(columns, labels, is_dyadic) if columns else None


def _without_empty_rows(X: Any, y: Any, cells: Any, sample_weight: Any) -> Draw:
    """All the rows but those of weight 0."""
    frequency = None if sample_weight is None else read_frequency(sample_weight, n_rows(X))
    if frequency is None or frequency.all():
        return Draw(X, y, None, cells, frequency)
    read_rows(X, y, cells=cells)  # Lengths that differ would go unseen once rows are taken.
    kept = np.flatnonzero(frequency)
    return Draw.at(kept, X, y, cells, frequency[kept])
