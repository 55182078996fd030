"""What every classifier with a design shares, whatever it fits."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from skcbs._designs.base import ClassMix, Design, refuse_sample_data
from skcbs._designs.rates import RandomSample
from skcbs._designs.rows import Rows
from skcbs._estimators.sample import Sample, checked_design, read_sample
from skcbs._inputs.door import admit, is_permuted
from skcbs._inputs.frames import n_rows
from skcbs._inputs.labels import plain_list
from skcbs._inputs.messages import listing, warn
from skcbs._inputs.searches import stopping_searches
from skcbs._sampling.base import split_outcome
from skcbs.exceptions import DesignError, DesignWarning

_KEPT_AS_FITTED = ("design", "estimator")  # as design_ and estimator_


class DesignedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that is fitted to a sample and speaks of the population.

    A subclass gives `_fit_features` and `predict_log_proba`, and keeps its private fitted state in ``_state``.
    """

    design: Any
    cluster: Any
    classes_: np.ndarray
    population_shares_: np.ndarray

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, cells: Any = None, cluster: Any = None) -> Self:
        """Fit to a sample, or to population data if the design is a sampler.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)
            Columns that the design or ``cluster`` names are not features. A sampler also takes a lazy frame.
        y : array of shape (n_rows,), or str
            The labels, or the name of their column in X.
        sample_weight : array of shape (n_rows,), optional
            Frequencies: a weight of 3 is three rows, in the standard errors too. Never pass design weights.
        cells, cluster : array of shape (n_rows,) or (n_rows, n_ways), optional
            The cells or clusters as values, for an X that has no named columns.

        Returns
        -------
        self
        """
        self._forget()
        sample = self._read_sample(checked_design(self.design), X, y, sample_weight, cells=cells, cluster=cluster)
        return self._fit_sample(sample, sample.X, [*sample.cell_columns, *sample.hidden_columns])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, cells: Any = None) -> float:
        """The share of the population's log loss that the model explains (D²).

        Rows are weighted to stand for the population, whether they are a fold of the sample or a hold-out of the
        population. Where the design cannot weight them rightly, this raises `DesignError`.

        Parameters
        ----------
        X, y, sample_weight, cells
            As in `fit`.

        Returns
        -------
        float
            1 for a perfect model, and 0 for one that gives everybody the population's shares.
        """
        return self._score(self.predict_log_proba, X, y, sample_weight, cells)

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)

    def _check_fitted(self) -> None:
        if "classes_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _forget(self) -> None:
        """Drop an earlier fit, so that one that fails leaves nothing behind."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_state"]:
            delattr(self, name)

    def _as_fitted(self) -> Self:
        """This fit with the arguments that made it, whatever ``set_params`` has set since."""
        self._check_fitted()
        twin = copy(self)
        twin.__dict__.update(vars(self)["_arguments_"])
        return twin

    def _read_sample(
        self, design: Any, X: Any, y: Any, sample_weight: Any = None, *, cells: Any = None, cluster: Any = None
    ) -> Sample:
        self._check_arguments()
        return read_sample(
            design, X, y, sample_weight=sample_weight, cells=cells, cluster=cluster, cluster_columns=self.cluster
        )

    def _check_arguments(self) -> None:
        """Refuse bad constructor arguments, before any data are read."""

    def _fit_sample(
        self, sample: Sample, X: Any, ignored: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Self:
        """Fit to X, which is the sample's rows or their transform, less the `ignored` columns.

        `names` are those of X's columns, if it has none of its own.
        """
        if X is not sample.X:
            _check_transformed(X, sample)
        if sample.sampler is None and (doubt := sample.design._doubt(sample.strata)):
            warn(doubt, DesignWarning)
        arguments = {name: copy(value) for name, value in vars(self).items() if name not in _KEPT_AS_FITTED}
        self.__dict__.update(
            self._fit_features(sample, admit(X, ignored), names),
            design_=sample.design,
            _ignored_columns_=list(ignored),
            _sample_counts_=sample.strata.class_counts,
            _arguments_=arguments,
        )
        if sample.sampler is not None:
            self.sampler_ = sample.sampler
        self.classes_ = sample.strata.rows.classes
        return self

    def _fit_features(self, sample: Sample, X: Any, names: Sequence[str] | None) -> dict[str, Any]:
        """The fitted attributes, ``population_shares_`` among them. They are stored only if all goes well."""
        raise NotImplementedError

    def _features(self, X: Any) -> Any:
        """X without the design's columns, which it need not have."""
        self._check_fitted()
        return admit(X, vars(self)["_ignored_columns_"])

    def _check_level(self) -> None:
        """Refuse whatever needs the population's probabilities, if the fit does not identify them."""

    def _scoring_design(self) -> Design:
        """The design of data like those that `fit` was given."""
        return RandomSample() if "sampler_" in vars(self) else vars(self)["design_"]

    def _class_mix(self) -> ClassMix:
        counts = vars(self)["_sample_counts_"]
        return ClassMix(counts / counts.sum(), self.population_shares_)

    def _score(
        self, predict_log_proba: Callable[[Any], np.ndarray], X: Any, y: Any, sample_weight: Any, cells: Any = None
    ) -> float:
        """D² of the predictions for the raw rows X."""
        self._check_fitted()
        design = self._scoring_design()
        X, y = split_outcome(X, y)
        with stopping_searches(ValueError):  # nothing here depends on the candidate's predictions
            rows = design._read(X, y, cells, sample_weight)
            check_scored_classes(rows, self.classes_)
            if "sampler_" in vars(self):
                refuse_sample_data(rows, self._class_mix())
            self._check_level()
            weights = design._scoring_weights(rows, self._class_mix())
        log_proba = predict_log_proba(X)
        totals = np.bincount(rows.outcome, weights)
        own = np.take_along_axis(log_proba, rows.outcome[:, None], axis=1)[:, 0]
        return float(1 - np.dot(weights, np.where(weights > 0, own, 0)) / np.dot(totals, np.log(totals / totals.sum())))


def _check_transformed(features: Any, sample: Sample) -> None:
    """Refuse transformers that lost rows or moved them, since the labels stay where they were."""
    size = len(sample.strata.rows.outcome)
    if n_rows(features) != size:
        raise ValueError(
            f"The transformers turned {size:,} rows into {n_rows(features):,}. They must keep every row: filter X and "
            "y before the pipeline."
        )
    if is_permuted(sample.X, features):
        raise ValueError("The transformers changed the order of the rows, and not of y. Sort before the pipeline.")


def check_scored_classes(rows: Rows, classes: np.ndarray) -> None:
    """Refuse scored rows that do not hold exactly the fitted classes."""
    seen = rows.classes if rows.frequency is None else rows.classes[np.bincount(rows.outcome, rows.frequency) > 0]
    fitted = plain_list(classes)
    strangers = [label for label in plain_list(rows.classes) if label not in fitted]
    if strangers:
        raise ValueError(
            f"y has the label {listing(strangers)}, but the model was fitted to {listing(fitted)}. "
            "In cross-validation, stratify the folds (StratifiedKFold)."
        )
    lacking = [label for label in fitted if label not in plain_list(seen)]
    if lacking:
        raise DesignError(
            f"The scored rows have no label {listing(lacking)}, so they cannot stand for the population. Stratify the "
            "folds (StratifiedKFold), or use fewer."
        )
