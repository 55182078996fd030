"""Average marginal effects and elasticities, in the raw columns."""

from typing import Any, NamedTuple

import numpy as np

from skcbs._inputs.frames import is_frame
from skcbs._inputs.messages import listing
from skcbs._results.estimates import Estimates
from skcbs.inspection._analytic import Directions, is_indicator
from skcbs.inspection._columns import Column, column_keys, find_column
from skcbs.inspection._effect import Averager, Effect
from skcbs.inspection._probe import MOST_LEVELS, Probe, unused
from skcbs.inspection._scenarios import averager_of


class Slopes(NamedTuple):
    """Effects, their names, and the names of those that are changes from 0 to 1."""

    effect: Effect
    names: list[str]
    indicators: list[str]


def marginal_effects(
    model: Any,
    X: Any,
    y: Any,
    columns: Any = None,
    *,
    pos_label: Any = None,
    level: float = 0.95,
    sample_weight: Any = None,
    cells: Any = None,
    cluster: Any = None,
) -> Estimates:
    """How much the risk changes with each raw column, on average over the population.

    A numeric column gives the average derivative, through every feature that is made of it. A 0/1 column gives the
    average change from 0 to 1, and a categorical one the change from its first level to each of the others.

    Parameters
    ----------
    model, X, y, pos_label, level, sample_weight, cells, cluster
        As in `contrast`.
    columns : name or list of names, optional
        By default, every column that the model uses, but those that say which alternatives are available.

    Returns
    -------
    Estimates

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> ill = [1] * 50 + [0] * 50
    >>> model = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, ill)
    >>> inspection.marginal_effects(model, exposed, ill).estimate.round(4)
    array([0.0244])
    """
    averager = averager_of(model, X, y, pos_label, sample_weight, cells, cluster)
    effect, names, indicators = _slopes(averager, columns, elastic=False)
    terms = averager.predictor.terms(names, averager.classes)
    facts = {"Changed from 0 to 1": listing(indicators)} if indicators else {}
    title = "Average marginal effects"
    return averager.report(effect, terms, "identity", facts, level=level, quantity="effect", title=title)


def elasticities(
    model: Any,
    X: Any,
    y: Any,
    columns: Any = None,
    *,
    pos_label: Any = None,
    level: float = 0.95,
    sample_weight: Any = None,
    cells: Any = None,
    cluster: Any = None,
) -> Estimates:
    """The percentage change in a class's share of the population when a column rises by 1% for everybody.

    This is the aggregate elasticity: the mean of people's own elasticities, weighted by their probabilities. With
    several classes, the term ``"air:cost_car"`` is the elasticity of air's share in the cost of a car.

    Parameters
    ----------
    model, X, y, pos_label, level, sample_weight, cells, cluster
        As in `contrast`.
    columns : name or list of names, optional
        By default, every numeric column that the model uses, but those that hold only 0 and 1.

    Returns
    -------
    Estimates

    Examples
    --------
    >>> from skcbs import PopulationShares, WESMLClassifier, inspection
    >>> price = [[1]] * 30 + [[2]] * 20 + [[1]] * 10 + [[2]] * 40
    >>> bought = [1] * 50 + [0] * 50
    >>> model = WESMLClassifier(PopulationShares(0.1)).fit(price, bought)
    >>> inspection.elasticities(model, price, bought).estimate.round(2)
    array([-2.16])
    """
    averager = averager_of(model, X, y, pos_label, sample_weight, cells, cluster)
    effect, names, _ = _slopes(averager, columns, elastic=True)
    effect = effect.over(averager.risks(averager.predictor.index(averager.study.X)))
    terms, title = averager.predictor.terms(names, averager.classes), "Aggregate elasticities"
    return averager.report(effect, terms, "identity", {}, level=level, quantity="elasticity", title=title)


def _slopes(averager: Averager, columns: Any, elastic: bool) -> Slopes:
    """Derivatives in the columns, or in their logarithms if `elastic`."""
    X, named = averager.study.X, columns is not None
    if named:
        keys = [find_column(X, key) for key in ([columns] if isinstance(columns, str | int) else columns)]
    else:
        keys = column_keys(X)
    found = (_of_features if averager.predictor.is_bare else _through_transformers)(averager, keys, named, elastic)
    if found is None:
        raise ValueError(f"None of the columns ({listing(keys)}) has {'an elasticity' if elastic else 'an effect'}.")
    return found


def _of_features(averager: Averager, keys: list[Any], named: bool, elastic: bool) -> Slopes | None:
    directions, X = Directions(averager), averager.study.X
    features = directions.features.columns or column_keys(X)
    used, indicator = directions.used(), directions.indicators()
    position_of = {key: k for k, key in enumerate(features) if used[k]}
    for key in keys if named else ():
        if key not in position_of:
            raise ValueError(unused(Column.of(X, key)))
        if elastic and indicator[position_of[key]]:
            raise ValueError(_no_elasticity(Column.of(X, key)))
    positions = np.array([position_of[key] for key in keys if key in position_of], dtype=int)
    positions = positions[~indicator[positions]] if elastic else positions
    if not len(positions):
        return None
    flipped = indicator[positions]
    parts = [(directions.log_slopes if elastic else directions.slopes, ~flipped), (directions.flips, flipped)]
    effect = Effect.stack([method(positions[chosen]) for method, chosen in parts if chosen.any()])
    order = np.argsort(np.argsort(flipped.repeat(len(averager.classes)), kind="stable"))
    names = np.array([str(features[k]) if is_frame(X) else f"x{k}" for k in positions])
    return Slopes(effect.take(order), names.tolist(), names[flipped].tolist())


def _through_transformers(averager: Averager, keys: list[Any], named: bool, elastic: bool) -> Slopes | None:
    probe, effects, indicators = Probe(averager.study), {}, []
    for key in keys:
        column = Column.of(averager.study.X, key)
        indicator = column.numbers is not None and is_indicator(column.numbers)
        nudge = None if indicator else probe.nudge(column)
        if nudge is not None and column.numbers is not None:
            _refuse_imputed(column, probe)
            factor = nudge.per_unit * np.nan_to_num(column.numbers) if elastic else nudge.per_unit
            effects[column.name] = averager.risks(nudge.up, factor).minus(averager.risks(nudge.down, factor))
        elif key in probe.availability or not probe.is_used(column):
            if named:
                raise ValueError(unused(column))
        elif not elastic:
            changes = _level_changes(averager, column)
            effects |= {column.name: next(iter(changes.values()))} if indicator else changes
            indicators += [column.name] * indicator
        elif named:
            raise ValueError(_no_elasticity(column))
    return Slopes(Effect.stack(list(effects.values())), list(effects), indicators) if effects else None


def _level_changes(averager: Averager, column: Column) -> dict[str, Effect]:
    first, *others = (0, 1) if column.numbers is not None and is_indicator(column.numbers) else column.levels()
    if len(others) >= MOST_LEVELS:
        raise ValueError(
            f"The model does not follow {column.name!r} smoothly (it is binned or encoded, or its slope is infinite "
            f"somewhere), and it has over {MOST_LEVELS} values. Leave it out with columns=, and compare the values "
            "that matter with inspection.contrast."
        )
    base, *rest = (averager.risks(averager.predictor.index(column.changed(level))) for level in (first, *others))
    return {f"{column.name}: {level} vs {first}": risks.minus(base) for level, risks in zip(others, rest, strict=True)}


def _refuse_imputed(column: Column, probe: Probe) -> None:
    """Attributes of what is not available may be missing, and then rightly have no effect."""
    assert column.numbers is not None
    missing = np.count_nonzero(np.isnan(column.numbers) & np.isfinite(probe.values).all(axis=0))
    if missing:
        raise ValueError(
            f"Column {column.name!r} is missing in {missing:,} rows, which have no slope in it. Impute it before the "
            "pipeline, leave it out with columns=, or compare two values with inspection.contrast."
        )


def _no_elasticity(column: Column) -> str:
    return f"Column {column.name!r} is 0/1, categorical or binned, so it has no elasticity. Use inspection.contrast."
