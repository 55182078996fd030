"""The average slope of the risk in each raw column.

Columns that are the features have exact derivatives (`_analytic`). Those that pass through transformers have central
differences (`_probe`). A column that the model takes in steps has changes between its levels instead.
"""

from typing import Any, NamedTuple

import numpy as np

from skcbs._inputs.frames import is_frame
from skcbs._inputs.messages import listing
from skcbs.inspection._analytic import Directions, is_indicator
from skcbs.inspection._columns import InputColumn, column_keys, find_column
from skcbs.inspection._delta import Effect
from skcbs.inspection._effect import Averager
from skcbs.inspection._multinomial import SoftmaxDirections
from skcbs.inspection._probe import MOST_LEVELS, Nudge, Probe, unused


class FeatureSlopes(NamedTuple):
    """Effects, their names, and the names of those that are changes from 0 to 1."""

    effect: Effect
    names: list[str]
    indicators: list[str]


def column_slopes(averager: Averager, columns: Any, elastic: bool) -> FeatureSlopes:
    """Derivatives in the columns, or in their logarithms if `elastic`.

    A column that has none is refused if it was named, and otherwise left out.
    """
    X = averager.study.X
    named = columns is not None
    if isinstance(columns, str | int):
        columns = [columns]
    keys = [find_column(X, key) for key in columns] if named else column_keys(X)

    if averager.predictor.is_bare:
        found = _of_features(averager, keys, named, elastic)
    else:
        found = _through_transformers(averager, keys, named, elastic)
    if found is None:
        raise ValueError(f"None of the columns ({listing(keys)}) has {'an elasticity' if elastic else 'an effect'}.")
    return found


def _of_features(averager: Averager, keys: list[Any], named: bool, elastic: bool) -> FeatureSlopes | None:
    X = averager.study.X
    directions = Directions(averager) if averager.predictor.model.height == 1 else SoftmaxDirections(averager)
    features = directions.features.columns or column_keys(X)
    used, indicator = directions.used(), directions.indicators()
    position_of = {key: k for k, key in enumerate(features) if used[k]}
    if named:
        for key in keys:
            if key not in position_of:
                raise ValueError(unused(InputColumn.of(X, key)))
            if elastic and indicator[position_of[key]]:
                raise ValueError(_no_elasticity(InputColumn.of(X, key)))
    positions = np.array([position_of[key] for key in keys if key in position_of], dtype=int)
    if elastic:
        positions = positions[~indicator[positions]]
    if not len(positions):
        return None

    # The continuous columns are done together, and then the indicators.
    flipped = indicator[positions]
    effects = []
    if not flipped.all():
        slopes = directions.log_slopes if elastic else directions.slopes
        effects.append(slopes(positions[~flipped]))
    if flipped.any():
        effects.append(directions.flips(positions[flipped]))
    terms_per_column = len(averager.classes) * len(averager.subgroups)
    stacked_order = np.argsort(flipped.repeat(terms_per_column), kind="stable")
    effect = Effect.stack(effects).take(np.argsort(stacked_order))  # back to the order that was asked for

    names = np.array([str(features[k]) if is_frame(X) else f"x{k}" for k in positions])
    return FeatureSlopes(effect, names.tolist(), names[flipped].tolist())


def _through_transformers(averager: Averager, keys: list[Any], named: bool, elastic: bool) -> FeatureSlopes | None:
    probe = Probe(averager.study)
    effects, indicators = {}, []
    for key in keys:
        column = InputColumn.of(averager.study.X, key)
        indicator = column.numbers is not None and is_indicator(column.numbers)
        nudge = None if indicator else probe.nudge(column)
        if nudge is not None:
            _refuse_imputed(column, probe)
            effects[column.name] = _central_difference(averager, column, nudge, elastic)
        elif key in probe.availability or not probe.is_used(column):
            if named:
                raise ValueError(unused(column))
        elif elastic:
            if named:
                raise ValueError(_no_elasticity(column))
        elif indicator:
            (effects[column.name],) = _level_changes(averager, column, [0, 1]).values()
            indicators.append(column.name)
        else:
            effects |= _level_changes(averager, column, list(column.levels()))
    if not effects:
        return None
    return FeatureSlopes(Effect.stack(list(effects.values())), list(effects), indicators)


def _central_difference(averager: Averager, column: InputColumn, nudge: Nudge, elastic: bool) -> Effect:
    """The average of (p(up) − p(down)) / (up − down), times the column if `elastic`."""
    assert column.numbers is not None
    factor = nudge.per_unit * np.nan_to_num(column.numbers) if elastic else nudge.per_unit
    return averager.risks(nudge.up, factor).minus(averager.risks(nudge.down, factor))


def _level_changes(averager: Averager, column: InputColumn, levels: list[Any]) -> dict[str, Effect]:
    """The change in the average risk from the first level to each of the others, by name."""
    first, *others = levels
    if len(others) >= MOST_LEVELS:
        raise ValueError(
            f"The model does not follow {column.name!r} smoothly (it is binned or encoded, or its slope is infinite "
            f"somewhere), and it has over {MOST_LEVELS} values. Leave it out with columns=, and compare the values "
            "that matter with inspection.contrast."
        )

    def risks_at(level: Any) -> Effect:
        return averager.risks(averager.predictor.index(column.changed(level)))

    base = risks_at(first)
    return {f"{column.name}: {level} vs {first}": risks_at(level).minus(base) for level in others}


def _refuse_imputed(column: InputColumn, probe: Probe) -> None:
    """Attributes of what is not available may be missing, and then rightly have no effect."""
    assert column.numbers is not None
    missing = np.count_nonzero(np.isnan(column.numbers) & np.isfinite(probe.values).all(axis=0))
    if missing:
        raise ValueError(
            f"Column {column.name!r} is missing in {missing:,} rows, which have no slope in it. Impute it before the "
            "pipeline, leave it out with columns=, or compare two values with inspection.contrast."
        )


def _no_elasticity(column: InputColumn) -> str:
    return f"Column {column.name!r} is 0/1, categorical or binned, so it has no elasticity. Use inspection.contrast."
