"""An estimator, a pipeline or a search, as a map from raw columns to a linear index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcbs._estimation.solution import Solution
from skcbs._estimators.coefficients import Coefficients
from skcbs._estimators.header import header
from skcbs._estimators.linear import LinearClassifier, respond_by_blocks
from skcbs._estimators.record import SampleRecord
from skcbs._estimators.unwrap import transformers_of, unwrap
from skcbs._fitting.fit import Fit
from skcbs._inputs.door import admit
from skcbs._inputs.labels import label_position
from skcbs._models.index import Index
from skcbs._models.model import Model
from skcbs._pipeline import Pipeline

# The prior's part in the variance of a separated coefficient is about 1 / (1 + |coefficient|), well above this.
_PRIOR_PART = 0.02


@dataclass(frozen=True)
class Predictor:
    """A fitted estimator, with the transformers that lead to it. It holds no rows; a `Study` adds those.

    Attributes
    ----------
    estimator : LinearClassifier
    before : list of transformers
        Those that run before the design is read, as in a pipeline of scikit-learn's.
    after : list of transformers
        Those that run after it, as in ours.
    hidden : list
        The columns that the transformers in `after` never see.
    """

    estimator: LinearClassifier
    before: list[Any]
    after: list[Any]
    hidden: list[Any]

    @classmethod
    def of(cls, model: Any, argument: str = "model") -> Self:
        """Unwrap a user's model. `argument` is its name in errors."""
        *wrappers, estimator = unwrap(model)
        if not isinstance(estimator, LinearClassifier):
            raise TypeError(
                f"{argument} must be an skcbs estimator with coefficients, such as WESMLClassifier, or a pipeline or a "
                f"fitted search of one; got {type(estimator).__name__}, which has no standard errors."
            )
        after, hidden = [], []
        # Only our pipeline reads the design before its transformers, and only for its own last step.
        if wrappers and isinstance(wrappers[-1], Pipeline):
            reader = wrappers.pop()
            after, hidden = transformers_of(reader), reader._hidden_columns()
        before = [step for wrapper in wrappers for step in transformers_of(wrapper)]
        estimator._check_fitted()
        return cls(estimator, before, after, hidden)

    @property
    def model(self) -> Model:
        return self.estimator._model_

    @property
    def fit(self) -> Fit:
        return self.estimator._fit_

    @property
    def solution(self) -> Solution:
        return self.fit.solution

    @property
    def coefficients(self) -> Coefficients:
        return self.estimator._coefficients_

    @property
    def record(self) -> SampleRecord:
        return self.estimator._record_

    @property
    def columns(self) -> list[Any] | None:
        """The names of the estimator's input, if it was a frame."""
        return self.estimator._columns_

    @property
    def labels(self) -> list[Any]:
        return self.record.labels

    @property
    def is_bare(self) -> bool:
        """Whether the raw columns are the features."""
        return not (self.before or self.after)

    def design_input(self, X: Any) -> Any:
        """Raw rows as the design saw them."""
        return _transformed(X, self.before)

    def features(self, X: Any) -> Any:
        """The estimator's input, from the design's."""
        return _transformed(admit(X, self.hidden), self.after)

    def index(self, X: Any) -> Index:
        """The index of raw rows."""
        return self.estimator._index(self.features(self.design_input(X)))[0]

    def values(self, X: Any, params: np.ndarray) -> tuple[Index, np.ndarray]:
        """The index of raw rows, and its values, (K, n_rows), after refusing rows that are not finite."""
        index, features = self.estimator._index(self.features(self.design_input(X)))
        values = respond_by_blocks(self.model, index, features, params, lambda values: values, index.height)
        return index, np.ascontiguousarray(values.T)

    def classes(self, pos_label: Any) -> list[int]:
        """The classes to report: the one named, or the event, or each of more than two."""
        if pos_label is not None:
            return [label_position(self.labels, pos_label, "pos_label")]
        if self.record.event is None and len(self.labels) > 2:
            return list(range(len(self.labels)))
        return [self.record.known_event()]

    def terms(self, names: Sequence[Any], classes: list[int]) -> list[Any]:
        """A term for each name and, within it, each class."""
        if len(classes) == 1:
            return list(names)
        labels = [self.labels[c] for c in classes]
        return [f"{label}:{name}" for name in names for label in labels]

    def facts(self, classes: list[int], *, shows_predictions: bool = False) -> dict[str, str]:
        """The header of a table about these classes."""
        modelled = f"P(y = {self.labels[classes[0]]!r})" if len(classes) == 1 else "each class's probability"
        lines = header(self.record, self.fit, shows_predictions=shows_predictions)
        return {"Model": f"{self.model.description} for {modelled}", **lines}

    def prior_excess(self) -> np.ndarray | None:
        """A matrix E, (P, P), such that a quantity with gradient g rests on a separated term where g'Eg > 0.

        Most averages depend a little on every term, so it is the prior's part in their variance that decides. With B
        the bread and Λ the prior's precision, that part is g'BΛBg / g'Bg. So E = BΛB − `_PRIOR_PART` · B.
        """
        bread, prior = self.solution.bread, self.solution.prior
        return None if prior is None else bread @ (prior @ bread) - _PRIOR_PART * bread


def _transformed(X: Any, steps: list[Any]) -> Any:
    for step in steps:
        X = step.transform(X)
    return X
