"""Lining the columns of new rows up with those of the fit, and those that a transformer picks with those it gets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skcbs._inputs.features import Features, read_features
from skcbs._inputs.frames import column_names, is_frame, select_columns
from skcbs._inputs.messages import listing, warn


def match_columns(X: Any, fitted: list[Any] | None, n_columns: int, owner: str) -> Features:
    """Read X with its columns in the fitted order: by name if both have names, and else by position."""
    named = is_frame(X)
    if named and fitted is not None and (names := column_names(X)) != fitted:
        if set(names) != set(fitted):
            raise _other_names(names, fitted)
        features = read_features(X)
        return Features(features.matrix.select([names.index(name) for name in fitted]), fitted)
    features = read_features(X)
    if features.matrix.n_columns != n_columns:
        raise ValueError(
            f"X has {features.matrix.n_columns} features, but {owner} is expecting {n_columns} features as input."
        )
    if not named and fitted and isinstance(fitted[0], str):
        warn(f"X does not have valid feature names, but {owner} was fitted with feature names.", UserWarning)
    return features


def in_fitted_order(X: Any, fitted: Sequence[Any] | None) -> Any:
    """X for a wrapped model, which may read a frame's columns by position and say nothing."""
    if fitted is None or not is_frame(X):
        return X
    names, fitted = column_names(X), list(fitted)
    if names == fitted:
        return X
    if set(fitted) <= set(names):
        return select_columns(X, fitted)
    if len(names) == len(fitted):
        raise _other_names(names, fitted)
    return X  # Only a model that picks its columns by name can take these.


def check_selections(step: Any, names: list[Any], hidden: Sequence[Any]) -> None:
    """Refuse a first step that picks hidden columns, or picks by positions that hiding them moves."""
    taken_out = [name for name in names if name in hidden]
    if not taken_out:
        return
    from sklearn.compose import ColumnTransformer  # slow to import
    from sklearn.pipeline import Pipeline

    while isinstance(step, Pipeline):
        step = step.steps[0][1]
    if not isinstance(step, ColumnTransformer):
        return
    visible = [name for name in names if name not in hidden]
    for part, _, selection in step.transformers:
        if callable(selection):
            continue
        picked = _picked(selection, names)
        if picked is not None and picked != _picked(selection, visible):
            raise ValueError(
                f"No transformer sees {listing(taken_out)}, since cluster, rate, id and outcome columns are taken out "
                f"first. So the ColumnTransformer's {part!r} would not get the columns {listing(picked)} that "
                f"{selection!r} picks from X. Pick columns by name, and leave those out: they need no dropping."
            )


def _picked(selection: Any, names: list[Any]) -> list[Any] | None:
    """The columns that a ColumnTransformer's names, positions or mask pick; None if they do not fit these."""
    if isinstance(selection, slice):
        if isinstance(selection.start, str) or isinstance(selection.stop, str):
            return None
        return names[selection]
    keys = np.atleast_1d(selection)
    if keys.dtype.kind not in "iub":
        return [key for key in keys.tolist() if key in names]
    try:
        return [names[position] for position in np.arange(len(names))[keys]]
    except IndexError:
        return None


def _other_names(names: list[Any], fitted: list[Any]) -> ValueError:
    lacking, strangers = [n for n in fitted if n not in names], [n for n in names if n not in fitted]
    return ValueError(
        "The feature names should match those that were passed during fit."
        + (f" X lacks {listing(lacking)}." if lacking else "")
        + (f" The fit did not see {listing(strangers)}." if strangers else "")
    )
