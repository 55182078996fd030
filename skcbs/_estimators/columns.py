"""Lining the columns of new rows up with those of the fit."""

from collections.abc import Sequence
from typing import Any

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


def _other_names(names: list[Any], fitted: list[Any]) -> ValueError:
    lacking, strangers = [n for n in fitted if n not in names], [n for n in names if n not in fitted]
    return ValueError(
        "The feature names should match those that were passed during fit."
        + (f" X lacks {listing(lacking)}." if lacking else "")
        + (f" The fit did not see {listing(strangers)}." if strangers else "")
    )
