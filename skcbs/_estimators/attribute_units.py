"""The columns of a choice attribute share one coefficient, so they must share one unit. A scaler gives each its own."""

from typing import Any

import numpy as np

from skcbs._estimators.sample import Sample
from skcbs._inputs.features import Features
from skcbs._inputs.frames import column_names, is_frame
from skcbs._inputs.numbers import as_numbers
from skcbs._models.discrete_choice import ChoiceModel

_ROUNDING = 1e-6  # a scaler may work in single precision


def check_attribute_units(model: ChoiceModel, features: Features, sample: Sample) -> None:
    """Refuse attributes whose columns were rescaled one by one, in our pipeline or before the estimator."""
    for attribute, positions in model.attribute_columns().items():
        if len(positions) < 2:
            continue
        names = [features.names[position] for position in positions]
        columns = [features.matrix.column(position) for position in positions]
        if sample.is_transformed and _stretched_unequally(columns, _named(sample.X, names)):
            cause = "the pipeline multiplies them by different factors"
        # A scaler ahead of a sampler leaves its mark on all the rows, and not on those that were drawn.
        elif _bear_a_scalers_mark(columns) or _bear_a_scalers_mark(_named(sample.undrawn_X, names)):
            cause = "each has a spread of exactly 1"
        else:
            continue
        raise ValueError(
            f"The columns of the attribute {attribute!r} were each rescaled on their own ({cause}), so they no longer "
            "share a unit and cannot share a coefficient. Leave attributes unscaled: the fit does not need it. If "
            "they came in different units, convert them before the pipeline."
        )


def _named(X: Any, names: list[str]) -> list[np.ndarray]:
    """The numeric columns of X that became these features; none unless it has them all."""
    if not is_frame(X):
        return []
    keys = {str(key): key for key in column_names(X)}
    # A ColumnTransformer puts the name of its step in front.
    sources = [name if name in keys else name.partition("__")[2] for name in names]
    columns = [as_numbers(X[keys[source]]) for source in sources if source in keys]
    numeric = [column for column in columns if column is not None]
    return numeric if len(numeric) == len(names) else []


def _stretched_unequally(columns: list[np.ndarray], raw_columns: list[np.ndarray]) -> bool:
    """Whether each column is a linear function of its raw one, and their slopes differ."""
    slopes = [_linear_slope(raw, column) for raw, column in zip(raw_columns, columns, strict=False)]
    known = [slope for slope in slopes if slope is not None]
    return len(known) > 1 and not np.allclose(known, known[0], rtol=100 * _ROUNDING, atol=0)


def _linear_slope(raw: np.ndarray, column: np.ndarray) -> float | None:
    """The slope of the column on the raw one, if that explains it wholly."""
    present = np.isfinite(raw) & np.isfinite(column)
    if not present.any():
        return None
    raw, column = (values[present] - values[present].mean() for values in (raw, column))
    if not (raw.any() and column.any()):
        return None
    slope = np.dot(raw, column) / np.dot(raw, raw)
    return float(slope) if np.abs(column - slope * raw).max() <= 100 * _ROUNDING * np.abs(column).max() else None


def _bear_a_scalers_mark(columns: list[np.ndarray]) -> bool:
    """Whether one of the measures of spread that scalers divide by is 1 in every column."""
    is_one = np.array(bool(columns))
    for column in columns:
        is_one = is_one & _unit_spreads(column)
        if not is_one.any():
            break
    return bool(is_one.any())


def _unit_spreads(column: np.ndarray) -> np.ndarray | bool:
    """Which of `_spreads` are 1, if the values look computed."""
    ordered = np.sort(column.astype(float, copy=False))
    finite = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
    if len(finite) < 2:
        return False
    is_one = np.abs(_spreads(finite) - 1) <= _ROUNDING
    if not is_one.any():
        return False
    # Counts, and shares or prices with two decimals, can have a spread of 1 unscaled. A scaler leaves more decimals.
    hundredths = 100 * finite
    return is_one & (np.abs(hundredths - np.rint(hundredths)).max() > 100 * _ROUNDING)


def _spreads(ordered: np.ndarray) -> np.ndarray:
    """What each kind of scaler would divide these sorted values by."""
    n_values, deviation = len(ordered), ordered.std()
    whole, fraction = np.divmod((n_values - 1) * np.array([0.25, 0.75]), 1)
    below, above = ordered[whole.astype(int)], ordered[whole.astype(int) + 1]
    lower_quartile, upper_quartile = below + fraction * (above - below)
    return np.array(
        [
            deviation,  # StandardScaler and PowerTransformer
            deviation * np.sqrt(n_values / (n_values - 1)),  # the same by hand, in pandas or R
            _largest_if_alone(ordered),  # MinMaxScaler, MaxAbsScaler and QuantileTransformer
            upper_quartile - lower_quartile,  # RobustScaler
        ]
    )


def _largest_if_alone(ordered: np.ndarray) -> float:
    """The largest magnitude; NaN if many rows have it, which shows a share or a cap, and not a scaler."""
    largest = max(-ordered[0], ordered[-1])
    nearly = largest * (1 - _ROUNDING)
    n_largest = ordered.searchsorted(-nearly) + len(ordered) - ordered.searchsorted(nearly, "right")
    return float(largest) if n_largest <= max(2, len(ordered) // 100) else np.nan
