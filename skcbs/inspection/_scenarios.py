"""The population's risks and shares, were some columns changed for everybody."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skcbs._inputs.labels import plain
from skcbs._inputs.messages import check_choice
from skcbs._results.estimates import Estimates
from skcbs.inspection._columns import Column
from skcbs.inspection._effect import Averager, Effect
from skcbs.inspection._predictor import Predictor
from skcbs.inspection._probe import Probe
from skcbs.inspection._study import Study

_SCALES = {"ratio": "log", "difference": "identity", "share": "logit"}


def contrast(
    model: Any,
    X: Any,
    y: Any,
    changes: Mapping[Any, tuple[Any, Any]],
    *,
    kind: str = "ratio",
    pos_label: Any = None,
    level: float = 0.95,
    sample_weight: Any = None,
    cells: Any = None,
    cluster: Any = None,
) -> Estimates:
    """The population's risk were a column `b` for everybody, against its risk were the column `a`.

    Every other column stays as it is, so this is the standardised (marginal) risk ratio or difference.

    Parameters
    ----------
    model : estimator or pipeline
        Fitted.
    X, y
        The data that `model` was fitted to; other data are refused.
    changes : mapping
        ``{column: (a, b)}``, in the raw columns. Each of `a` and `b` is one value, or a function of the column.
        Each entry is a contrast of its own. To change columns together, give ``{(c1, c2): ((a1, a2), (b1, b2))}``.
    kind : {"ratio", "difference"}, default="ratio"
    pos_label : label, optional
        The class whose risk is compared. By default the event, or each of more than two classes.
    level : float, default=0.95
    sample_weight, cells, cluster
        As they were given to ``fit``.

    Returns
    -------
    Estimates

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> ill = [1] * 50 + [0] * 50
    >>> model = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, ill)
    >>> inspection.contrast(model, exposed, ill, {"x0": (0, 1)}).estimate.round(2)
    array([5.85])
    """
    check_choice("kind", kind, ("ratio", "difference"))
    if not (isinstance(changes, Mapping) and changes and all(_is_sized(pair, 2) for pair in changes.values())):
        raise ValueError(
            f"changes must map each column to a pair of values, as in {{'age': (40, 60)}}; got {changes!r}."
        )
    averager = averager_of(model, X, y, pos_label, sample_weight, cells, cluster)
    probe, effects, names = Probe(averager.study), [], []
    for key, pair in changes.items():
        keys, sides = (key, pair) if isinstance(key, tuple) else ((key,), [[side] for side in pair])
        if not all(_is_sized(side, len(keys)) for side in sides):
            raise ValueError(f"The columns {key!r} need a value each on both sides; got {pair!r}.")
        first, second = (_scenario(averager, probe, dict(zip(keys, side, strict=True))) for side in sides)
        effects.append(second.over(first) if kind == "ratio" else second.minus(first))
        names.append(", ".join(f"{k}: {_text(b)} vs {_text(a)}" for k, a, b in zip(keys, *sides, strict=True)))
    terms, title = averager.predictor.terms(names, averager.classes), f"Risk {kind}s"
    return averager.report(Effect.stack(effects), terms, _SCALES[kind], {}, level=level, quantity=kind, title=title)


def shares(
    model: Any,
    X: Any,
    y: Any,
    changes: Mapping[Any, Any] | None = None,
    *,
    kind: str = "share",
    level: float = 0.95,
    sample_weight: Any = None,
    cells: Any = None,
    cluster: Any = None,
) -> Estimates:
    """Each class's share of the population under a scenario: market shares, or a standardised risk.

    Parameters
    ----------
    model, X, y, level, sample_weight, cells, cluster
        As in `contrast`.
    changes : mapping, optional
        ``{column: value}`` or ``{column: function of its values}``, all applied together. By default, none.
    kind : {"share", "difference", "ratio"}, default="share"
        The shares under the scenario, or their difference from or ratio to the shares as things are.

    Returns
    -------
    Estimates
        The terms are the labels.

    Examples
    --------
    >>> from skcbs import PopulationShares, WESMLClassifier, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> status = ["ill"] * 50 + ["well"] * 50
    >>> model = WESMLClassifier(PopulationShares({"ill": 0.01, "well": 0.99})).fit(exposed, status)
    >>> round(inspection.shares(model, exposed, status, {"x0": 0})["ill"].estimate, 4)
    0.005
    """
    check_choice("kind", kind, _SCALES)
    if not isinstance(changes, Mapping | None) or (kind != "share" and not changes):
        raise ValueError(f"changes must map columns to values or functions, as in {{'fare': 0}}; got {changes!r}.")
    averager = averager_of(model, X, y, None, sample_weight, cells, cluster)
    averager.classes = list(range(len(averager.predictor.labels)))
    probe, changes = Probe(averager.study), changes or {}
    effect = _scenario(averager, probe, changes)
    if kind != "share":
        effect = (effect.over if kind == "ratio" else effect.minus)(averager.risks(probe.index))
    facts = {"Scenario": ", ".join(f"{key} = {_text(value)}" for key, value in changes.items()) or "no change"}
    terms = averager.predictor.labels
    return averager.report(effect, terms, _SCALES[kind], facts, level=level, quantity=kind, title="Population shares")


def averager_of(model: Any, X: Any, y: Any, pos_label: Any, *row_arguments: Any) -> Averager:
    predictor = Predictor.of(model)
    predictor.estimator._check_level()
    return Averager(Study.of(predictor, X, y, *row_arguments), predictor.classes(pos_label))


def _scenario(averager: Averager, probe: Probe, changes: Mapping[Any, Any]) -> Effect:
    X = averager.study.X
    for key, change in changes.items():
        probe.check_change(Column.of(averager.study.X, key), change)
        X = Column.of(X, key).changed(change)
    return averager.risks(averager.predictor.values(X, averager.predictor.solution.params)[0])


def _is_sized(values: Any, size: int) -> bool:
    return isinstance(values, tuple | list | np.ndarray) and len(values) == size


def _text(change: Any) -> str:
    if callable(change):
        return getattr(change, "__name__", "<lambda>").replace("<lambda>", "f") + "(x)"
    return f"{change:g}" if isinstance(plain(change), float) else str(change)
