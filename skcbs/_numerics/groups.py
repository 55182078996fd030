"""Sums of products within groups of rows."""

from itertools import pairwise

import numpy as np

_FEW_PRODUCTS = 64  # per row; up to here a pass for each is faster than a matrix product for each group


def group_products(left: np.ndarray, right: np.ndarray, groups: np.ndarray | None, n_groups: int) -> np.ndarray:
    """Σ a_i b_i' in each group, (n_groups, A, B), for the columns of `left`, (A, m), and of `right`, (B, m).

    Without `groups`, all rows are one group.
    """
    if groups is None:
        return np.dot(left, right.T)[None]
    products = np.zeros((n_groups, len(left), len(right)))
    if len(left) * len(right) <= _FEW_PRODUCTS:
        for a, b in np.ndindex(len(left), len(right)):
            is_known = left is right and b < a
            products[:, a, b] = products[:, b, a] if is_known else np.bincount(groups, left[a] * right[b], n_groups)
        return products
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    for group, (start, stop) in zip(present, pairwise([*starts, len(order)]), strict=True):
        members = order[start:stop]
        np.dot(left[:, members], right[:, members].T, out=products[group])
    return products
