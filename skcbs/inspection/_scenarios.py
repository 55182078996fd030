"""The population's risks and shares, were some columns changed for everybody."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skcbs._docstrings import with_shared_text
from skcbs._inputs.labels import plain
from skcbs._inputs.messages import check_choice
from skcbs._results.estimates import Estimates
from skcbs._results.scale import Scale
from skcbs.inspection._columns import InputColumn
from skcbs.inspection._delta import Effect
from skcbs.inspection._effect import Averager
from skcbs.inspection._probe import Probe

_SCALES = {"ratio": Scale.LOG, "difference": Scale.IDENTITY, "share": Scale.LOGIT}


@with_shared_text
def contrast(
    model: Any,
    X: Any,
    y: Any,
    changes: Mapping[Any, tuple[Any, Any]],
    *,
    by: Any = None,
    kind: str = "ratio",
    pos_label: Any = None,
    level: float = 0.95,
    sample_weight: Any = None,
    cells: Any = None,
    cluster: Any = None,
) -> Estimates:
    """Compare the population's risk were a column `b` for everybody with its risk were the column `a`.

    Every other column stays as it is, so this is the standardised (marginal) risk ratio or difference.

    Parameters
    ----------
    $fitted_model
    $fitted_rows
    changes : mapping
        ``{column: (a, b)}``, in the raw columns. Each of `a` and `b` is one value, or a function of the column.
        Each entry is a contrast of its own. To change columns together, give ``{(c1, c2): ((a1, a2), (b1, b2))}``.
    $by
    kind : {"ratio", "difference"}, default="ratio"
        Whether to divide the risk at `b` by the risk at `a`, or to subtract the latter.
    $reported_class
    $interval_level
    $fitted_values
    $fitted_cluster

    Returns
    -------
    Estimates
        A term for each entry of ``changes``, such as ``"age: 60 vs 40"``. With several classes, one per class.

    See Also
    --------
    marginal_effects : Gives the average slope in each column.
    shares : Gives every class's share under one scenario.

    References
    ----------
    $graubard_korn_1999

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> ill = [1] * 50 + [0] * 50
    >>> model = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, ill)
    >>> inspection.contrast(model, exposed, ill, {"x0": (0, 1)}).estimate.round(2)
    array([5.85])
    >>> inspection.contrast(model, exposed, ill, {"x0": (0, 1)}, by=["F", "M"] * 50).terms.tolist()
    ['x0: 1 vs 0 | group = F', 'x0: 1 vs 0 | group = M']
    """
    check_choice("kind", kind, ("ratio", "difference"))
    if not (isinstance(changes, Mapping) and changes and all(_is_sized(pair, 2) for pair in changes.values())):
        raise ValueError(
            f"changes must map each column to a pair of values, as in {{'age': (40, 60)}}; got {changes!r}."
        )
    averager = Averager.of(model, X, y, pos_label, sample_weight, cells, cluster, by)
    probe = Probe(averager.study)
    effects, names = [], []
    for key, pair in changes.items():
        first, second = _sides(key, pair)
        before = _scenario(averager, probe, first)
        after = _scenario(averager, probe, second)
        effects.append(_compare(after, before, kind))
        names.append(", ".join(f"{column}: {_text(second[column])} vs {_text(first[column])}" for column in first))
    terms = averager.predictor.terms(names, averager.classes)
    title = f"Risk {kind}s"
    return averager.report(Effect.stack(effects), terms, _SCALES[kind], {}, level=level, quantity=kind, title=title)


@with_shared_text
def shares(
    model: Any,
    X: Any,
    y: Any,
    changes: Mapping[Any, Any] | None = None,
    *,
    by: Any = None,
    kind: str = "share",
    level: float = 0.95,
    sample_weight: Any = None,
    cells: Any = None,
    cluster: Any = None,
) -> Estimates:
    """Estimate each class's share of the population under a scenario: market shares, or a standardised risk.

    Parameters
    ----------
    $fitted_model
    $fitted_rows
    changes : mapping, default=None
        ``{column: value}`` or ``{column: function of its values}``, all applied together. By default nothing changes.
    $by
    kind : {"share", "difference", "ratio"}, default="share"
        The shares under the scenario, or their difference from or ratio to the shares as things are.
    $interval_level
    $fitted_values
    $fitted_cluster

    Returns
    -------
    Estimates
        The terms are the labels; with ``by``, text such as ``"ill | sex = F"``.

    See Also
    --------
    contrast : Compares two scenarios.
    elasticities : Gives the shares' response to a small change.

    References
    ----------
    $graubard_korn_1999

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
    averager = Averager.of(model, X, y, None, sample_weight, cells, cluster, by)
    averager.classes = list(range(len(averager.predictor.labels)))
    probe = Probe(averager.study)
    changes = changes or {}
    effect = _scenario(averager, probe, changes)
    if kind != "share":
        effect = _compare(effect, averager.risks(probe.index), kind)
    facts = {"Scenario": ", ".join(f"{key} = {_text(value)}" for key, value in changes.items()) or "no change"}
    terms = averager.predictor.labels
    return averager.report(effect, terms, _SCALES[kind], facts, level=level, quantity=kind, title="Population shares")


def _sides(key: Any, pair: Any) -> list[dict[Any, Any]]:
    """The two scenarios of one entry of a contrast's `changes`, each as {column: change}."""
    if not isinstance(key, tuple):
        return [{key: side} for side in pair]
    if not all(_is_sized(side, len(key)) for side in pair):
        raise ValueError(f"The columns {key!r} need a value each on both sides; got {pair!r}.")
    return [dict(zip(key, side, strict=True)) for side in pair]


def _compare(after: Effect, before: Effect, kind: str) -> Effect:
    return after.over(before) if kind == "ratio" else after.minus(before)


def _scenario(averager: Averager, probe: Probe, changes: Mapping[Any, Any]) -> Effect:
    """The average risks with these changes made to every row."""
    X = averager.study.X
    for key, change in changes.items():
        probe.check_change(InputColumn.of(averager.study.X, key), change)
        X = InputColumn.of(X, key).changed(change)
    index, _ = averager.predictor.values(X, averager.predictor.solution.params)
    return averager.risks(index)


def _is_sized(values: Any, size: int) -> bool:
    return isinstance(values, tuple | list | np.ndarray) and len(values) == size


def _text(change: Any) -> str:
    if callable(change):
        return getattr(change, "__name__", "<lambda>").replace("<lambda>", "f") + "(x)"
    return f"{change:g}" if isinstance(plain(change), float) else str(change)
