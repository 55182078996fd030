"""A model bound to the columns and classes of one fit."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skcbs._inputs.features import Features
from skcbs._inputs.messages import listing
from skcbs._models.cloglog import Cloglog
from skcbs._models.index import Index, LinearIndex
from skcbs._models.link import Link
from skcbs._models.logit import Logit, Softmax
from skcbs._models.probit import Probit
from skcbs._models.rebased import Dependence, RebasedIndex
from skcbs._numerics.matrix import Matrix, Shift

BINARY_LINKS = {link.name: link for link in (Logit(), Probit(), Cloglog())}


@dataclass(frozen=True)
class Model:
    """Everything needed to turn a feature matrix into probabilities, but the parameters. It holds no rows.

    Attributes
    ----------
    link : Link
    description : str
    terms : list of str
        The parameters' names.
    intercept : bool
    height : int
        The numbers in a row's index.
    base : int or None
        The class whose intercept and slopes are zero, if every class has an index.
    shift : Shift or None
        How columns far from zero are brought near it. The parameters of a fit are those of the shifted columns.
    dependence : Dependence or None
        A further change of basis, if some columns nearly repeat others.
    """

    link: Link
    description: str
    terms: list[str]
    intercept: bool
    height: int = 1
    base: int | None = None
    shift: Shift | None = None
    dependence: Dependence | None = None

    def index(self, matrix: Matrix) -> Index:
        """The index of these rows."""
        return self._linear(matrix)

    def rebased_index(self, matrix: Matrix) -> Index:
        """The index of these rows, in the parameters of the fit."""
        index = self.index(matrix)
        return index if self.dependence is None else RebasedIndex(index, self.dependence)

    def shifted(self, matrix: Matrix) -> Self:
        """This model, with the shift that these rows call for."""
        return replace(self, shift=matrix.find_shift(self.intercept))

    def coefficients(self, matrix: Matrix, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each index's intercept, (K,), and its slope on every column, (K, n_columns)."""
        return self._linear(matrix).table(params)

    def check_outcomes(self, matrix: Matrix, outcome: np.ndarray) -> None:
        """Refuse outcomes that the model rules out."""

    def _linear(self, matrix: Matrix) -> LinearIndex:
        shifted = matrix if self.shift is None else replace(matrix, shift=self.shift)
        return LinearIndex(shifted, self.intercept, self.height, self.base)


def bind_model(model: Any, features: Features, classes: np.ndarray, intercept: bool) -> Model:
    """The `Model` that an estimator's ``model`` argument stands for. A model that is an object binds itself."""
    if hasattr(model, "_bind"):
        return model._bind(features, classes, intercept)
    if not (isinstance(model, str) and model in BINARY_LINKS):
        raise ValueError(f"model must be one of {listing(BINARY_LINKS)} or a DiscreteChoice; got {model!r}.")
    names = ["intercept"] * intercept + features.names
    if len(classes) == 2:
        return Model(BINARY_LINKS[model], model, names, intercept)
    if model != "logit":
        raise ValueError(
            f"Only binary classification is supported by model={model!r}, and y has {len(classes)} classes. "
            "Use model='logit', which is multinomial beyond two classes."
        )
    return Model(Softmax(), Softmax.name, class_terms(classes, 0, names), intercept, len(classes), base=0)


def class_terms(classes: np.ndarray, base: int, names: list[str]) -> list[str]:
    """The names of parameters that every class but the base has."""
    return [f"{label}:{name}" for position, label in enumerate(classes) if position != base for name in names]
