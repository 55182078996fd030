"""From a table with one row per chooser and alternative to one row per chooser."""

from collections import Counter
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from skcbs._designs.event import find_event
from skcbs._docstrings import with_shared_text
from skcbs._inputs.factorize import factorize, factorize_integers
from skcbs._inputs.frames import as_series, column_names, is_frame, select_columns, take_rows
from skcbs._inputs.labels import Codes, count_codes, encode, label_position, plain_list
from skcbs._inputs.messages import listing, warn
from skcbs._inputs.numbers import as_numbers
from skcbs._inputs.spelling import check_names
from skcbs._models.alternatives import as_in_names
from skcbs._models.discrete_choice import DiscreteChoice
from skcbs._models.limits import MOST_CLASSES

_MOST_SHOWN = 3  # choosers in a message


@with_shared_text
def pivot_choices(
    frame: Any, *, chooser: Any, alternative: Any, choice: Any, attributes: Any, base: Any = None
) -> tuple[Any, Any, DiscreteChoice]:
    """Turn a table with one row per chooser and alternative into one row per chooser, and its `DiscreteChoice`.

    An alternative is unavailable to a chooser who has no row for it. Columns that no argument names are kept if they
    are constant for each chooser, and the model reads them as the chooser's, unless they are the design's cells or the
    estimator's clusters. Those that vary are left out, with a warning.

    Parameters
    ----------
    frame : data frame of shape (n_rows, n_columns)
        A pandas, Polars or PyArrow table, with its rows in any order.
    chooser : str or list of str
        The column, or columns, that identify one choice. If people chose several times, name the occasion too.
    alternative : str
        The column of the alternatives' labels.
    choice : str
        The column that marks each chooser's one chosen row, by 1 or True. Of two other values, such as "yes" and "no",
        the rarer marks it.
    attributes : str or list of str
        The columns that describe the alternatives. Each gets one coefficient.
    $base

    Returns
    -------
    X : data frame of shape (n_choosers, n_wide_columns)
        Sorted by `chooser`, which is the index in pandas and never a column. For each label it has
        ``<attribute>_<label>``, NaN where unavailable, and ``available_<label>``; then the columns that were kept.
    y : series of shape (n_choosers,)
        The label that each row of X chose.
    model : DiscreteChoice
        The model of those columns, to pass as an estimator's ``model``.

    See Also
    --------
    DiscreteChoice : The model that this returns.
    ConditionalLogit : Fits the long table as it is, where the choosers were not drawn on their choices.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcbs import pivot_choices
    >>> trips = pd.DataFrame(
    ...     {"trip": [1, 1, 2], "mode": ["bus", "car", "bus"], "took": [0, 1, 1], "cost": [2, 5, 3], "age": [40, 40, 9]}
    ... )
    >>> X, y, model = pivot_choices(trips, chooser="trip", alternative="mode", choice="took", attributes="cost")
    >>> X.columns.tolist()
    ['cost_bus', 'cost_car', 'available_bus', 'available_car', 'age']
    >>> X["available_car"].tolist(), y.tolist()
    ([True, False], ['car', 'bus'])
    """
    ids, attributes = _as_list(chooser), _as_list(attributes)
    roles = {"chooser": ids, "alternative": [alternative], "choice": [choice], "attributes": attributes}
    others = _other_columns(frame, roles)

    # 1. Give each row its place in a grid of choosers by alternatives.
    choosers = _Choosers(frame, ids)
    labels, label_codes = _read_alternatives(frame[alternative], alternative)
    if base is not None:
        label_position(labels, base, "base")
    place = label_codes.astype(np.intp) * choosers.size + choosers.codes
    n_rows_at = np.bincount(place, minlength=len(labels) * choosers.size).reshape(len(labels), choosers.size)
    is_repeated = n_rows_at > 1
    repeated = [labels[position] for position in np.flatnonzero(is_repeated.any(axis=1))]
    choosers.refuse(
        is_repeated.sum(axis=0) > 0,
        f"have several rows for one alternative ({listing(repeated)})",
        "Drop the duplicates. If people chose several times, add the occasion's column to chooser.",
    )
    chosen_rows = _chosen_rows(frame[choice], choice, choosers)

    # 2. Spread the attributes over the grid.
    grids = [_spread(frame[name], name, place, n_rows_at.shape) for name in attributes]
    grids.append(n_rows_at == 1)
    specs = [{label: f"{name}_{as_in_names(label)}" for label in labels} for name in [*attributes, "available"]]
    wide_names = [name for spec in specs for name in spec.values()]
    kept = _constant_columns(frame, others, choosers, chosen_rows)
    _refuse_clashes([*wide_names, *kept])

    # 3. Join them to what each chooser's chosen row says of the chooser.
    columns = dict(zip(wide_names, (column for grid in grids for column in grid), strict=True))
    chosen = take_rows(select_columns(frame, [*ids, alternative, *kept]), chosen_rows)
    X, y = _assemble(columns, chosen, ids, alternative, kept)
    *attribute_specs, available = specs
    return X, y, DiscreteChoice(dict(zip(attributes, attribute_specs, strict=True)), available=available, base=base)


class _Choosers:
    """Each row's chooser, numbered in the sorted order of the ids."""

    def __init__(self, frame: Any, ids: list[Any]) -> None:
        self.columns = [frame[name] for name in ids]
        self.codes = np.zeros(len(frame), dtype=np.intp)
        for name, column in zip(ids, self.columns, strict=True):
            levels, codes = encode(column, f"The chooser column {name!r}")
            # Number each (chooser so far, level) pair, and keep the pairs that occur.
            pairs, pair_codes = factorize_integers(self.codes * len(levels) + codes)
            self.size, self.codes = len(pairs), pair_codes.astype(np.intp)

    def refuse(self, is_bad: np.ndarray, fault: str, remedy: str) -> None:
        """Refuse the choosers that are bad, if any are, and show the first few ids."""
        bad = np.flatnonzero(is_bad)
        if not len(bad):
            return
        rows = np.array([np.argmax(self.codes == code) for code in bad[:_MOST_SHOWN]])
        parts = [as_series(take_rows(column, rows)).to_list() for column in self.columns]
        ids = parts[0] if len(parts) == 1 else zip(*parts, strict=True)
        raise ValueError(f"{len(bad):,} of {self.size:,} choosers {fault}, such as {listing(ids)}. {remedy}")


def _as_list(names: Any) -> list[Any]:
    return list(names) if np.ndim(names) else [names]


def _other_columns(frame: Any, roles: dict[str, list[Any]]) -> list[Any]:
    """The columns that have no role, after checking that each role has columns of its own."""
    if not is_frame(frame):
        raise TypeError(f"frame must be a data frame in memory; got {type(frame).__name__}. Collect a lazy one first.")
    if not len(frame):
        raise ValueError("frame has no rows.")
    present = column_names(frame)
    for argument, names in roles.items():
        if not names or any(name not in present for name in names):
            raise ValueError(f"{argument} must name columns of frame, which has {listing(present, 30)}; got {names!r}.")
    named = [name for names in roles.values() for name in names]
    repeated = [name for name, count in Counter(named).items() if count > 1]
    if repeated:
        raise ValueError(f"The column {listing(repeated)} is named twice among {', '.join(roles)}. Name it once.")
    return [name for name in present if name not in named]


def _read_alternatives(column: Any, name: Any) -> Codes:
    """The column, coded, with a list of plain labels as its levels."""
    what = f"The alternative column {name!r}"
    levels, codes = encode(column, what)
    if not 2 <= len(levels) <= MOST_CLASSES:
        raise ValueError(
            f"{what} has {len(levels):,} labels, and DiscreteChoice takes 2 to {MOST_CLASSES}. For more, or for labels "
            "that differ from chooser to chooser, fit ConditionalLogit to the long table."
        )
    check_names(levels, what)
    labels = plain_list(levels)
    if any(isinstance(label, float) and not label.is_integer() for label in labels):
        raise ValueError(f"{what} has fractions ({listing(labels)}), which cannot be classes. Convert it to text.")
    return Codes(labels, codes)


def _chosen_rows(column: Any, name: Any, choosers: _Choosers) -> np.ndarray:
    """The position of each chooser's one chosen row."""
    mark, is_chosen = _read_choice(column, name)
    rows = np.flatnonzero(is_chosen)
    n_choices = np.bincount(choosers.codes[rows], minlength=choosers.size)
    choosers.refuse(
        n_choices == 0,
        f"have no row where {name!r} is {mark!r}",
        "Drop them, or give every chooser a row for the alternative of choosing nothing.",
    )
    choosers.refuse(
        n_choices > 1,
        f"have several rows where {name!r} is {mark!r}",
        "Correct or drop them. For sets with several choices, fit ConditionalLogit to the long table.",
    )
    by_chooser = np.empty(choosers.size, dtype=np.intp)
    by_chooser[choosers.codes[rows]] = rows
    return by_chooser


def _read_choice(column: Any, name: Any) -> tuple[Any, np.ndarray]:
    """The value that marks a choice, which is the column's event, and the rows that have it."""
    levels, codes = encode(column, f"The choice column {name!r}")
    values = plain_list(levels)
    if values in ([0], [1]):
        return 1, np.full(len(codes), values == [1])
    event = find_event(levels, count_codes(codes, 2)) if len(values) == 2 else None
    if event is None:
        finding = "equally often" if len(values) == 2 else "and not two values"
        raise ValueError(
            f"The choice column {name!r} holds {listing(values)}, {finding}, so nothing says which rows were chosen. "
            "Make it a column of booleans, by comparing it with the value that marks a choice; or with the "
            "alternative column, if it holds the label that was chosen."
        )
    return values[event], codes == event


def _spread(column: Any, name: Any, place: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An attribute on the grid, with NaN where there is no row."""
    numbers = as_numbers(column)
    if numbers is None:
        raise ValueError(f"The attribute {name!r} must hold numbers. Convert it, or encode it as columns of 0 and 1.")
    # Single precision stays so, since a fit allows for the rounding of its columns.
    grid = np.full(shape, np.nan, dtype=np.float32 if numbers.dtype == np.float32 else np.float64)
    grid.ravel()[place] = numbers
    return grid


def _constant_columns(frame: Any, names: list[Any], choosers: _Choosers, chosen_rows: np.ndarray) -> list[Any]:
    """Those of the named columns that have one value for each chooser. A warning lists the others."""
    n_varying = {}
    for name in names:
        values = _comparable(frame[name])
        own = values[chosen_rows][choosers.codes]
        differs = (values != own) & ~(np.isnan(values) & np.isnan(own))
        if differs.any():
            n_varying[name] = np.count_nonzero(np.bincount(choosers.codes[differs]))
    if n_varying:
        counts = ", ".join(f"{name!r} (for {count:,})" for name, count in n_varying.items())
        warn(
            f"These columns are left out, since they vary among the rows of some of the {choosers.size:,} choosers: "
            f"{counts}. If one describes the alternatives, add it to attributes. If it describes the chooser, give all "
            "of a chooser's rows its value. If it marks what was available, drop the rows that were not. Otherwise "
            "drop the column, which ends this warning.",
            UserWarning,
        )
    return [name for name in names if name not in n_varying]


def _comparable(column: Any) -> np.ndarray:
    """Numbers that are equal where the column's values are, with NaN where those are missing."""
    numbers = as_numbers(column)
    if numbers is not None:
        return numbers
    present = np.flatnonzero(~as_series(column).is_null().to_numpy())
    codes = np.full(len(column), np.nan)
    if len(present):
        codes[present] = factorize(take_rows(column, present))[1]
    return codes


def _refuse_clashes(names: list[Any]) -> None:
    clashes = [name for name, count in Counter(map(str, names)).items() if count > 1]
    if clashes:
        raise ValueError(
            f"X would have two columns called {listing(clashes)}, since it has <attribute>_<label> and "
            "available_<label> beside the chooser's columns. Rename the column of frame that gives that name."
        )


def _assemble(
    columns: dict[str, np.ndarray], chosen: Any, ids: list[Any], alternative: Any, kept: list[Any]
) -> tuple[Any, Any]:
    """X and y in the library of `chosen`, which holds each chooser's chosen row."""
    if is_pandas_dataframe(chosen):
        chosen = chosen.set_index(ids)
        X = type(chosen)(columns, index=chosen.index).join(select_columns(chosen, kept))
        return X, chosen[alternative]
    wide = nw.from_dict(columns, backend=nw.get_native_namespace(chosen))
    if kept:
        wide = nw.concat([wide, nw.from_native(select_columns(chosen, kept), eager_only=True)], how="horizontal")
    return wide.to_native(), chosen[alternative]
