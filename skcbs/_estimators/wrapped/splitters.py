"""The folds of a recalibration, from the argument ``cv``."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv

from skcbs._estimators.wrapped.folds import linked_groups
from skcbs._estimators.wrapped.sample import WrappedSample
from skcbs._inputs.frames import n_rows
from skcbs.exceptions import DesignError


class FoldShares(NamedTuple):
    """The share of each row that a fold's model is fitted to, and the share that it predicts."""

    train: np.ndarray
    test: np.ndarray


def check_cv_argument(cv: Any) -> None:
    is_count = isinstance(cv, Integral) and not isinstance(cv, bool) and int(cv) >= 2
    is_splitter = not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__"))
    if not (is_count or is_splitter):
        raise ValueError(f"cv must be a number of folds, from 2; a splitter; or pairs of row positions. Got {cv!r}.")


def complementary(held_out: np.ndarray) -> list[FoldShares]:
    """Folds that each fit all that they do not predict, from the shares that they hold out, (n_folds, n_rows)."""
    return [FoldShares(1 - test, test) for test in held_out if test.any()]


def folds_of_splitter(cv: Any, X: Any, sample: WrappedSample) -> list[FoldShares]:
    """The user's folds of the sample, whose features are X."""
    outcome = sample.strata.rows.outcome
    groups = None if sample.clusters is None else linked_groups(sample.clusters)
    if isinstance(cv, PredefinedSplit) or not hasattr(cv, "split"):
        folds = _by_input_position(check_cv(cv), sample)
    else:
        splits = cv.split(X, outcome, _groups_for(cv, groups))
        folds = [FoldShares(*(_marked(rows, len(outcome)) for rows in split)) for split in splits]
    folds = [fold for fold in folds if fold.test.any()]

    def classes_in(shares: np.ndarray) -> int:
        return np.count_nonzero(np.bincount(outcome, shares))  # type: ignore[return-value]

    n_classes = sample.strata.n_classes
    if not folds or min(classes_in(fold.train) for fold in folds) < n_classes:
        raise DesignError("cv has a fold with no row of some class to fit to. Use fewer folds, or stratified ones.")
    if classes_in(sum(fold.test for fold in folds)) < n_classes:  # type: ignore[arg-type]
        raise DesignError("cv never holds out a row of some class, so there is nothing to recalibrate on.")
    for fold in folds:
        _refuse_overlap(fold, groups)
    return folds


def _by_input_position(cv: Any, sample: WrappedSample) -> list[FoldShares]:
    """Folds that name the rows that `fit` was given, of which a sampler kept only some."""
    if sample.n_given is None:
        raise DesignError("A lazy frame has no row positions for cv to name. Give a splitter, such as KFold().")
    kept = np.arange(n_rows(sample.X)) if sample.indices is None else sample.indices
    splits = [(_positions(train), _positions(test)) for train, test in cv.split()]
    named = np.concatenate([rows for split in splits for rows in split])
    lacks_rows = isinstance(cv, PredefinedSplit) and len(cv.test_fold) < sample.n_given
    if lacks_rows or named.min() < 0 or named.max() >= sample.n_given:
        raise DesignError(
            f"cv names the rows {named.min():,} to {named.max():,}, and fit was given {sample.n_given:,}. Inside "
            "another cross-validation the positions differ, so give a splitter, such as TimeSeriesSplit()."
        )
    return [FoldShares(np.isin(kept, train) * 1.0, np.isin(kept, test) * 1.0) for train, test in splits]


def _positions(rows: Any) -> np.ndarray:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows


def _marked(rows: np.ndarray, size: int) -> np.ndarray:
    shares = np.zeros(size)
    shares[rows] = 1.0
    return shares


def _groups_for(cv: Any, groups: np.ndarray | None) -> np.ndarray | None:
    """The clusters, unless the splitter says that it takes no groups."""
    declares = hasattr(cv, "get_metadata_routing")
    takes_groups = declares and bool(cv.get_metadata_routing().consumes("split", ["groups"]))
    if groups is None and takes_groups:
        raise DesignError(f"{type(cv).__name__} needs groups. Give them as cluster=.")
    return groups if takes_groups or not declares else None


def _refuse_overlap(fold: FoldShares, groups: np.ndarray | None) -> None:
    """A model that has seen the rows or the clusters that it predicts looks better than it is."""
    if (fold.train * fold.test).any():
        raise DesignError("cv has a fold that is fitted to rows that it also predicts. Keep the two apart.")
    if groups is not None and np.isin(groups[fold.test > 0], groups[fold.train > 0]).any():
        raise DesignError(
            "cv puts rows of one cluster on both sides of a fold, which flatters the model. Give a number of folds, "
            "or a splitter of groups, such as StratifiedGroupKFold()."
        )
