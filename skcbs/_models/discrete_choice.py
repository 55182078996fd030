"""McFadden's (1974) conditional logit, from a table with one row per chooser."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from skcbs._docstrings import with_shared_text
from skcbs._inputs.features import Features
from skcbs._inputs.labels import label_position, plain, plain_list
from skcbs._inputs.messages import listing
from skcbs._inputs.recoding import RECODING, are_codes
from skcbs._models.alternatives import columns_by_label, refuse_strays, unchosen_alternatives
from skcbs._models.choice_index import ChoiceIndex
from skcbs._models.logit import Softmax
from skcbs._models.model import Model, class_terms
from skcbs._numerics.matrix import Matrix
from skcbs._version import VersionedPickle

_ABSENT = -1  # in place of a column's position, for a label that has no such column


@with_shared_text
class DiscreteChoice(VersionedPickle, BaseEstimator):
    """McFadden's conditional logit: alternatives have attributes, and each attribute has one coefficient.

    X has one row per chooser, so cross-validation splits people. Columns that are neither attributes nor availability
    describe the chooser, and get a coefficient for each alternative but `base`. The summary lists them.
    `pivot_choices` makes X, y and this model from a table with one row per alternative.

    Parameters
    ----------
    attributes : mapping
        A mapping from each attribute's name to its columns. Give those as a pattern such as ``"cost_{}"``, which is
        filled with each label, or as ``{label: column}``. The attribute is zero for labels that are absent from such a
        mapping, or have None.
    available : str or mapping, default=None
        A pattern or ``{label: column}`` for columns that are 1 where the chooser had that alternative, and 0 where
        not. Labels that are absent or have None are always available. Attributes of an unavailable alternative may be
        missing.
    $base

    See Also
    --------
    pivot_choices : Makes X, y and this model from a table with one row per alternative.
    ConditionalLogit : Fits such a table as it is, where the choosers were not drawn on their choices.

    Notes
    -----
    The alternatives are y's labels, any other label that has a column for every pattern, and the keys of any mapping
    that lists all of y's labels. One that nobody chose is among ``classes_`` and gets a probability. It has no constant
    to estimate, so it needs ``fit_intercept=False``; and a design that tells how it would have been drawn:
    `RandomSample`, `SamplingRates` with its rate, or `PopulationCounts` with its count of 0.

    ``cross_val_predict`` and ensembles recode any labels as 0, 1, ... So if y holds those codes and has no name, each
    of them must be named here: by a pattern, as `base`, or in a mapping such as ``{0: None, 1: "fare1", 2: "fare2"}``.

    References
    ----------
    McFadden, D. (1974). Conditional logit analysis of qualitative choice behavior. In Frontiers in Econometrics.
    Academic Press.

    Examples
    --------
    >>> from skcbs import DiscreteChoice, PopulationShares, WESMLClassifier
    >>> model = DiscreteChoice({"cost": "cost_{}", "wait": {"air": "wait_air", "bus": "wait_bus"}}, base="car")
    >>> estimator = WESMLClassifier(PopulationShares({"air": 0.2, "bus": 0.1, "car": 0.7}), model=model)
    """

    def __init__(self, attributes: Mapping[str, Any], *, available: Any = None, base: Any = None) -> None:
        self.attributes = attributes
        self.available = available
        self.base = base

    def _specs(self) -> list[Any]:
        """The pattern or the mapping of each attribute, and of availability."""
        if not (isinstance(self.attributes, Mapping) and self.attributes):
            raise ValueError(
                f"attributes must map names to columns, as in {{'cost': 'cost_{{}}'}}; got {self.attributes!r}."
            )
        return [spec for spec in [*self.attributes.values(), self.available] if spec is not None]

    def _unchosen(self, names: list[str], labels: list[Any]) -> list[Any]:
        """The alternatives that these columns describe, besides y's labels."""
        return unchosen_alternatives(self._specs(), names, labels)

    def _check_codes(self, classes: np.ndarray) -> None:
        """For labels that a meta-estimator may have recoded."""
        _require_every_code(self._specs(), self.base, plain_list(classes))

    def _bind(self, features: Features, classes: np.ndarray, intercept: bool) -> "ChoiceModel":
        specs = self._specs()
        if features.columns is None:
            raise ValueError("DiscreteChoice finds its columns by name, so X must be a data frame.")
        labels, names = plain_list(classes), features.names
        base = 0 if self.base is None else label_position(labels, self.base, "base")
        attributes = np.array([_positions(spec, labels, names) for spec in self.attributes.values()]).T
        available = None if self.available is None else _positions(self.available, labels, names)
        used = {*attributes.flat, *(available or ())}
        chooser = [position for position in range(len(names)) if position not in used]
        refuse_strays(specs, [names[k] for k in chooser], labels)
        terms = [
            *map(str, self.attributes),
            *class_terms(classes, base, ["intercept"] * intercept + [names[k] for k in chooser]),
        ]
        return ChoiceModel(
            Softmax(),
            "conditional logit",
            terms,
            intercept,
            len(labels),
            base,
            attributes=attributes,
            available=available,
            chooser=chooser,
            column_names=names,
        )


@dataclass(frozen=True, kw_only=True)
class ChoiceModel(Model):
    """A bound `DiscreteChoice`: the column positions of the attributes, (K, n_attributes), and of the rest."""

    attributes: np.ndarray
    available: list[int] | None
    chooser: list[int]
    column_names: list[str]

    def attribute_columns(self) -> dict[str, list[int]]:
        """The positions of each attribute's distinct columns."""
        return {
            name: sorted(set(positions) - {_ABSENT})
            for name, positions in zip(self.terms, self.attributes.T.tolist(), strict=False)
        }

    @property
    def chooser_names(self) -> list[str]:
        """The columns that were read as the chooser's."""
        return [self.column_names[position] for position in self.chooser]

    def one_signed_columns(self, matrix: Matrix, alternative: int) -> list[str]:
        """The chooser's columns that never change sign among those who had this alternative."""
        available = self._availability(matrix)
        had_it = slice(None) if available is None else available.column(alternative) == 1
        columns = {self.column_names[position]: matrix.column(position)[had_it] for position in self.chooser}
        return [name for name, values in columns.items() if (values >= 0).all() or (values <= 0).all()]

    def index(self, matrix: Matrix) -> ChoiceIndex:
        attributes = _columns(matrix, self.attributes.flat, absent=0.0)
        return ChoiceIndex(attributes, self._availability(matrix), self._linear(matrix.select(self.chooser)))

    def shifted(self, matrix: Matrix) -> Self:
        return replace(self, shift=matrix.select(self.chooser).find_shift(self.intercept))

    def coefficients(self, matrix: Matrix, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n_attributes = self.attributes.shape[1]
        slopes = np.zeros((self.height, matrix.n_columns))
        intercepts, slopes[:, self.chooser] = super().coefficients(matrix.select(self.chooser), params[n_attributes:])
        label, attribute = np.nonzero(self.attributes != _ABSENT)
        np.add.at(slopes, (label, self.attributes[label, attribute]), params[attribute])
        return intercepts, slopes

    def check_outcomes(self, matrix: Matrix, outcome: np.ndarray) -> None:
        available = self._availability(matrix)
        if available is not None:
            count = sum(np.count_nonzero((outcome == k) & (available.column(k) == 0)) for k in range(self.height))
            if count:
                raise ValueError(f"{count} rows chose an alternative that available= rules out. Correct or drop them.")

    def _availability(self, matrix: Matrix) -> Matrix | None:
        if self.available is None:
            return None
        available = _columns(matrix, self.available, absent=1.0)
        for position, column in zip(self.available, available.data, strict=True):
            is_valid = (column == 0) | (column == 1)
            if not is_valid.all():
                raise ValueError(
                    f"The column {self.column_names[position]!r} of available= must hold 0 and 1, or booleans, with "
                    f"none missing, but {np.count_nonzero(~is_valid)} rows have {listing(np.unique(column[~is_valid]))}"
                    ". Set them to 1 where the chooser had that alternative and to 0 where not, or drop those rows."
                )
        count = np.count_nonzero(~np.any(available.data, axis=0))
        if count:
            raise ValueError(f"{count} rows have no available alternative. Correct or drop them.")
        return available


def _columns(matrix: Matrix, positions: Any, absent: float) -> Matrix:
    """The columns at these positions, with the constant `absent` where there is none."""
    filler = np.broadcast_to(absent, matrix.n_rows)
    return Matrix([filler if position == _ABSENT else matrix.column(position) for position in positions], matrix.n_rows)


def _positions(spec: Any, labels: list[Any], names: list[str]) -> list[int]:
    """The column of each label, under a pattern or a mapping."""
    given = columns_by_label(spec, labels)
    strangers = [label for label in given if label not in labels]
    if strangers:
        message = f"DiscreteChoice names the label {listing(strangers)}, but y holds only {listing(labels)}."
        message += (
            " Spell it as y does. For an alternative that nobody chose, list every alternative in one mapping, with "
            "None for those that lack the attribute."
        )
        raise ValueError(f"{message} {RECODING}" if are_codes(labels) else message)
    columns = {label: str(column) for label, column in given.items() if column is not None}
    lacking = [column for column in columns.values() if column not in names]
    if lacking:
        raise ValueError(
            f"DiscreteChoice needs the column {listing(lacking)}, which X lacks; X has {listing(names)}. For an "
            "attribute that only some alternatives have, give {label: column}. Under cross_val_predict or an ensemble, "
            "which recode the labels, code y as 0, 1, ... yourself."
        )
    return [names.index(columns[label]) if label in columns else _ABSENT for label in labels]


def _require_every_code(specs: list[Any], base: Any, codes: list[Any]) -> None:
    """Refuse keys that could be other labels than the codes. Keys that cover all the codes can be no others."""
    named = {plain(base)}.union(*(columns_by_label(spec, codes) for spec in specs))
    unnamed = [code for code in codes if code not in named]
    if unnamed:
        completed = dict.fromkeys(codes) | columns_by_label(specs[0], codes)
        raise ValueError(
            f"DiscreteChoice never names the label {listing(unnamed)}, so y's labels, {listing(codes)}, may not be the "
            f"ones that its keys mean. If they are, name every alternative, as in {completed}. {RECODING}"
        )
