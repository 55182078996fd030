"""A refusal of a target encoder on a column that the draw depended on.

Matching gives every cell the same share of cases, so an encoder that learns from the sample finds no effect of the
cell. What it outputs is the noise of its own folds, which points away from each row's label.
"""

from typing import Any

import numpy as np
from scipy import sparse

from skcbs._designs.strata import Strata
from skcbs._estimators.unwrap import transformers_of
from skcbs._estimators.wrapped.inner import learns_from_labels
from skcbs._inputs.frames import copy_rows, split_columns
from skcbs._inputs.numbers import as_numbers
from skcbs.exceptions import DesignError


def check_encoders(head: Any, X: Any, features: Any, strata: Strata) -> None:
    """`features` are what the fitted transformers `head` made of X in ``fit_transform``.

    A target encoder is known by what it does, whatever its library and whatever the column is called. Its output was
    cross-fitted, so it differs from that of ``transform``. It encodes the cells if that is constant within each.
    """
    draws_by_cell = strata.n_cells > 1 and not strata.ignores_outcome
    if not (draws_by_cell and any(map(learns_from_labels, transformers_of(head)))):
        return
    cells = strata.rows.cell_numbers()
    first_of_cell = np.unique(cells, return_index=True)[1][cells]
    if np.array_equal(first_of_cell, np.arange(len(cells))):  # every column is constant within cells of one row
        return
    settled = head.transform(copy_rows(X))
    for column in _changed_columns(features, settled):
        if np.allclose(column, column[first_of_cell], equal_nan=True):
            raise DesignError(
                "A target encoder is given a column that the draw was matched on. Matching hides that column's effect "
                "from it, and the risks can come out twice too high. Draw without matching on it, or one-hot encode "
                "it, or give each level's rate in the population as a column of X."
            )


def _changed_columns(before: Any, after: Any) -> list[np.ndarray]:
    """The numeric columns of `after` that differ from those of `before`."""
    if sparse.issparse(after):
        changed = np.unique((sparse.csr_array(before) - sparse.csr_array(after)).nonzero()[1])
        return list(sparse.csr_array(after)[:, changed].toarray().T)
    pairs = zip(map(as_numbers, split_columns(before)), map(as_numbers, split_columns(after)), strict=True)
    numeric = [(old, new) for old, new in pairs if old is not None and new is not None]
    return [new for old, new in numeric if not np.allclose(old, new, equal_nan=True)]
