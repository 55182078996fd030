"""What a design sees of the data: each row's class, cell, frequency and rate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skcbs._inputs.door import check_aligned
from skcbs._inputs.factorize import code_type
from skcbs._inputs.frames import get_column, n_rows, name_of, split_columns
from skcbs._inputs.labels import Codes, encode_cells, encode_outcome, plain_list
from skcbs._inputs.messages import listing
from skcbs._inputs.numbers import as_numbers
from skcbs._inputs.recoding import are_codes
from skcbs._inputs.searches import ending_search
from skcbs.exceptions import DesignError


@dataclass(frozen=True)
class Rows:
    """The columns that matter to a design, coded.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The sorted labels. Only a choice model's may include some that no row has.
    outcome : ndarray of shape (n_rows,)
        Each row's position in `classes`.
    cells : Codes or None
        Each row's cell; the levels are tuples.
    frequency : ndarray of shape (n_rows,) or None
        How many units each row stands for.
    rate_columns : mapping of name to ndarray of shape (n_rows,)
        The columns of X that hold each row's sampling rate.
    names : tuple
        What the cell columns and, last, y are called; None for those that have no name.
    """

    classes: np.ndarray
    outcome: np.ndarray
    cells: Codes | None = None
    frequency: np.ndarray | None = None
    rate_columns: Mapping[Any, np.ndarray] = field(default_factory=dict)
    names: tuple = (None,)

    @property
    def may_be_recoded(self) -> bool:
        """Whether y is what a meta-estimator passes in place of any labels: the codes 0, 1, ..., with no name."""
        return self.names[-1] is None and are_codes(plain_list(self.classes))

    @property
    def cell_keys(self) -> list[tuple]:
        """The cells that occur. Without cells there is one, the empty tuple."""
        return [()] if self.cells is None else self.cells.levels

    @property
    def cell_codes(self) -> np.ndarray | None:
        """Each row's position in `cell_keys`; None without cells."""
        return None if self.cells is None else self.cells.codes

    def among(self, classes: np.ndarray) -> Self:
        """These rows, coded by classes that include their own. The other classes have no rows."""
        labels = plain_list(classes)
        positions = np.array([labels.index(label) for label in plain_list(self.classes)])
        return replace(self, classes=classes, outcome=positions.astype(code_type(len(labels))).take(self.outcome))

    def cell_numbers(self) -> np.ndarray:
        """`cell_codes` as wide integers, and zeros without cells."""
        if self.cells is None:
            return np.zeros(len(self.outcome), dtype=np.intp)
        return self.cells.codes.astype(np.intp)

    def strata_codes(self, group: np.ndarray) -> np.ndarray:
        """Each row's position in a flattened (cell, group) table, where class j belongs to ``group[j]``."""
        n_groups = int(group.max()) + 1
        classes_are_groups = (group == np.arange(len(group))).all()
        within = self.outcome if classes_are_groups else group.take(self.outcome)
        if self.cells is None:
            return within
        # cell * n_groups + group, with one new array
        codes = np.multiply(self.cells.codes, n_groups, dtype=np.intp)
        codes += within
        return codes


def read_rows(X: Any, y: Any, cell_names: Sequence[Any] = (), cells: Any = None, sample_weight: Any = None) -> Rows:
    """Code y and the cells, which are either named columns of X or given as values."""
    classes, outcome = encode_outcome(y)
    size = len(outcome)
    if X is not None and n_rows(X) != size:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows(X)} rows and y has {size}. If a sampler is a step "
            "of scikit-learn's Pipeline, which cannot shorten y, use skcbs.make_pipeline(sampler, ..., estimator), "
            "or leave the step out and pass the sampler as the estimator's design=."
        )
    if not size:
        raise ValueError("Found 0 samples, while a minimum of 1 is required.")
    check_aligned(X=X, y=y, sample_weight=sample_weight, cells=cells)
    coded, columns = None, []
    if cells is not None:
        columns = read_values(cells, "cells", size)
        coded = encode_cells(columns, ["cells"] * len(columns))
    elif cell_names:
        columns = [get_column(X, name, "cells") for name in cell_names]
        coded = encode_cells(columns, [f"The cell column {name!r}" for name in cell_names])
    if len(cell_names) != len(columns):
        cell_names = [name_of(column) for column in columns]
    frequency = read_frequency(sample_weight, size)
    return Rows(classes, outcome, coded, frequency, names=(*cell_names, name_of(y)))


def one_class_error(rows: Rows) -> ValueError:
    """The error for rows that can be neither sampled on the outcome nor fitted."""
    return ending_search(
        ValueError(
            f"y has only one class, {listing(rows.classes)}, and two or more are needed. In cross-validation, stratify "
            "the folds (StratifiedKFold), or start a TimeSeriesSplit later."
        )
    )


def check_enough_units(rows: Rows) -> None:
    """Refuse frequencies that were scaled to a sum of 1. A sample has at least one unit per class."""
    if rows.frequency is None or rows.frequency.sum() >= len(rows.classes):
        return
    raise ValueError(
        f"sample_weight counts repeats of a row, but adds up to {rows.frequency.sum():.3g} over the "
        f"{len(rows.outcome):,} rows to fit, which is less than one unit per class. Give counts that were not scaled. "
        "AdaBoostClassifier passes such weights, and its votes would undo the correction: put it inside, as "
        "CorrectedClassifier(AdaBoostClassifier(), design). For survey weights w, leave them out, drop any rows "
        "where w is 0, add the column rate = w.min() / w to X, and use the design SamplingRates('rate')."
    )


def read_values(values: Any, argument: str, size: int) -> list[Any]:
    """The columns of an argument to ``fit`` that holds a value, or several, for every row."""
    if isinstance(values, str):
        raise DesignError(
            f"fit's {argument}= takes a value for each row; got {values!r}. A column's name goes to the constructor."
        )
    columns = split_columns(values)
    if n_rows(columns[0]) != size:
        raise ValueError(f"{argument} has {n_rows(columns[0])} rows, but y has {size}.")
    return columns


def read_frequency(sample_weight: Any, size: int) -> np.ndarray | None:
    """Check frequency weights."""
    if sample_weight is None:
        return None
    numbers = as_numbers(sample_weight)
    if numbers is None:
        raise ValueError("sample_weight must hold numbers, one per row. It counts repeats of a row.")
    frequency = numbers.astype(float, copy=False)
    if frequency.ndim == 0:
        frequency = np.full(size, frequency)
    if frequency.shape != (size,):
        raise ValueError(f"sample_weight has shape {frequency.shape}, but y has {size} rows.")
    is_valid = np.isfinite(frequency) & (frequency >= 0)
    bad = np.count_nonzero(~is_valid)
    if bad:
        raise ValueError(f"sample_weight has {bad} negative, infinite or missing values. It counts repeats of a row.")
    if not frequency.any():
        raise ValueError("sample_weight is zero for all rows; at least one weight must be non-zero.")
    return frequency
