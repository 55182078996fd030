"""A refusal of a target encoder on a column that the draw depended on.

Matching gives every cell the same share of cases, so an encoder that learns from the sample finds no effect of the
cell. What it outputs is the noise of its own folds, which points away from each row's label.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skcbs._designs.strata import Strata
from skcbs._estimators.unwrap import transformers_of
from skcbs._estimators.wrapped.inner import learns_from_labels
from skcbs._inputs.frames import copy_rows, split_columns
from skcbs._inputs.numbers import as_numbers
from skcbs.exceptions import DesignError

# Of the way from chance to certainty. Levels within a cell give 1, less their ties: 0.3 at two rows per level.
_TELLING = 0.25


def may_encode_cells(pipeline: Any, strata: Strata) -> bool:
    """Whether the draw depended on cells, and a transformer learns from the labels."""
    draws_by_cell = strata.n_cells > 1 and not strata.ignores_outcome
    return draws_by_cell and any(map(learns_from_labels, transformers_of(pipeline)))


def check_encoders(head: Any, X: Any, features: Any, strata: Strata) -> None:
    """`features` are what the fitted transformers `head` made of X in ``fit_transform``.

    A target encoder is known by what it does, whatever its library and whatever the column is called. Its output was
    cross-fitted, so it differs from that of ``transform``. It encodes the cells if either tells the other.
    """
    if not may_encode_cells(head, strata):
        return
    cells = strata.rows.cell_numbers()
    for column in _changed_columns(features, head.transform(copy_rows(X))):
        values = np.unique(column, return_inverse=True)[1]
        if _tells(cells, values) or _tells(values, cells):
            raise DesignError(
                "A target encoder is given a column that the draw was matched on, or one that lies within it. Matching "
                "hides that column's effect from it, and the risks can come out twice too high. Draw without matching "
                "on it, or one-hot encode it, or give each level's rate in the population as a column of X."
            )


def check_wrapped_encoders(estimator: Any, X: Any, strata: Strata) -> None:
    """`check_encoders` for the transformers of a wrapped pipeline, which are fitted once more for it."""
    if may_encode_cells(estimator, strata):
        head = make_pipeline(*map(clone, transformers_of(estimator)), "passthrough")
        features = head.fit_transform(copy_rows(X), strata.rows.classes.take(strata.rows.outcome))
        check_encoders(head, X, features, strata)


def _tells(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two rows that share the first code share the second too, far beyond chance or always."""
    both = np.unique(first * np.int64(len(first)) + second, return_inverse=True)[1]
    with_first, with_second, with_both = (np.bincount(codes)[codes] - 1 for codes in (first, second, both))
    has_partner = with_first > 0
    if not has_partner.any():
        return False
    agreement = np.mean(with_both[has_partner] / with_first[has_partner])
    chance = with_second.mean() / (len(second) - 1)
    return bool(agreement - chance >= _TELLING * (1 - chance))


def _changed_columns(before: Any, after: Any) -> list[np.ndarray]:
    """The numeric columns of `after` that differ from those of `before`."""
    if sparse.issparse(after):
        changed = np.unique((sparse.csr_array(before) - sparse.csr_array(after)).nonzero()[1])
        return list(sparse.csr_array(after)[:, changed].toarray().T)
    pairs = zip(map(as_numbers, split_columns(before)), map(as_numbers, split_columns(after)), strict=True)
    numeric = [(old, new) for old, new in pairs if old is not None and new is not None]
    return [new for old, new in numeric if not np.allclose(old, new, equal_nan=True)]
