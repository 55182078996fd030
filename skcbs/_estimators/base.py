"""What every classifier with a design shares, whatever it fits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from skcbs._checks.class_mix import ClassMix, check_part_of_draw, refuse_sample_rows
from skcbs._checks.mistakes import doubt_design, doubt_frequencies
from skcbs._designs.clusters import cluster_names
from skcbs._designs.totals.strata import PlannedDraw
from skcbs._docstrings import with_shared_text
from skcbs._estimators.background import refuse_background
from skcbs._estimators.record import SampleRecord
from skcbs._estimators.sample import Sample, checked_design, read_sample
from skcbs._estimators.scoring import among_fitted_classes, explained_log_loss, scoring_weights
from skcbs._estimators.unchosen import with_unchosen
from skcbs._inputs.door import admit, is_permuted
from skcbs._inputs.frames import n_rows
from skcbs._inputs.searches import stopping_searches
from skcbs._sampling.base import split_outcome
from skcbs._version import VersionedPickle


class DesignedClassifier(VersionedPickle, ClassifierMixin, BaseEstimator):
    """A classifier that is fitted to a sample and speaks of the population.

    A subclass gives `_fit_features` and `predict_log_proba`. The names of all fitted attributes, the private
    ones too, end in an underscore.
    """

    design: Any
    cluster: Any
    pos_label: Any
    classes_: np.ndarray
    population_shares_: np.ndarray
    _record_: SampleRecord
    _takes_other_arguments = False  # whether `fit` passes any others on, to a model that it wraps
    _row_arguments: tuple[str, ...] = ("sample_weight", "cells", "cluster")  # those of `fit` with a value for each row

    @with_shared_text
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, cells: Any = None, cluster: Any = None) -> Self:
        """Fit to a sample, or to population data if the design is a sampler.

        Parameters
        ----------
        $fit_arguments

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        DesignError
            If the design is malformed, or contradicts the rows.
        """
        return self._fit(X, y, sample_weight, cells=cells, cluster=cluster)

    @with_shared_text
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, cells: Any = None) -> float:
        """Compute the share of the population's log loss that the model explains (D²).

        Rows are weighted to stand for the population, whether they are a fold of the sample or a hold-out of the
        population. If the design is a sampler, pass population data.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The rows to score, with the features and any columns that the design names.
        $y
        $frequencies
        $cell_values

        Returns
        -------
        float
            1 for a perfect model, and 0 for one that gives everybody the population's shares.

        Raises
        ------
        DesignError
            If the design cannot weight these rows to stand for the population.
        """
        return self._score(self, X, y, sample_weight, cells)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _forget(self) -> None:
        """Drop an earlier fit, so that one that fails leaves nothing behind."""
        self.__dict__ = {name: value for name, value in self.__dict__.items() if not name.endswith("_")}

    def _check_arguments(self) -> None:
        """Refuse bad constructor arguments, before any data are read."""

    def _accepted_design(self, design: Any) -> Any:
        """The design to fit under, or a refusal of one that this estimator cannot fit."""
        refuse_background(design, type(self).__name__)
        return design

    def _check_classes(self, n_classes: int) -> None:
        """Refuse more classes than this estimator can fit."""

    def _fit(self, X: Any, y: Any, sample_weight: Any, **row_values: Any) -> Self:
        self._forget()
        sample = self._read_sample(checked_design(self.design), X, y, sample_weight, **row_values)
        return self._fit_sample(sample, sample.X, [*sample.cell_columns, *sample.hidden_columns])

    def _read_sample(
        self, design: Any, X: Any, y: Any, sample_weight: Any = None, *, cells: Any = None, cluster: Any = None
    ) -> Sample:
        """The first half of `fit`. A pipeline fits its transformers between the halves."""
        self._check_arguments()
        design = self._accepted_design(design)
        sample = read_sample(
            design,
            X,
            y,
            sample_weight=sample_weight,
            cells=cells,
            cluster=cluster,
            cluster_columns=self.cluster,
            check_classes=self._check_classes,
        )
        doubt_frequencies(sample.strata.rows, drawn_by_sampler=sample.sampler is not None)
        if sample.sampler is None:
            if isinstance(sample.strata, PlannedDraw):
                check_part_of_draw(sample.strata)
            doubt_design(sample.design, sample.strata)
        return sample

    def _fit_sample(
        self, sample: Sample, X: Any, ignored: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Self:
        """The second half of `fit`. X is the sample's rows or their transform; its `ignored` columns are left out.

        `names` are those of X's columns, if it has none of its own.
        """
        if X is not sample.X:
            _check_transformed(X, sample)
            sample = replace(sample, is_transformed=True)
        X = admit(X, ignored)
        sample = with_unchosen(self, sample, X, names)
        record = SampleRecord.of(sample, self.pos_label, self.cluster, list(ignored))
        self.__dict__.update(self._fit_features(sample, record, X, names))
        self._record_ = record
        self.design_ = sample.design
        if sample.sampler is not None:
            self.sampler_ = sample.sampler
        self.classes_ = record.classes
        return self

    def _fit_features(
        self, sample: Sample, record: SampleRecord, X: Any, names: Sequence[str] | None
    ) -> dict[str, Any]:
        """The fitted attributes, ``population_shares_`` among them. They are stored only if all goes well."""
        raise NotImplementedError

    def _hidden_names(self) -> list[Any]:
        """The columns of X that its own arguments name, and that no transformer may see."""
        return cluster_names(self.cluster)

    def _values_to_predict(self, X: Any) -> dict[str, Any]:
        """What its predictions read from the raw rows, as arguments for a pipeline to carry past its transformers."""
        return {}

    def _features(self, X: Any) -> Any:
        """X without the design's columns, which it need not have."""
        self._check_fitted()
        return admit(X, self._record_.ignored_columns)

    def _check_level(self) -> None:
        """Refuse whatever needs the population's probabilities, if the fit does not identify them."""

    def _class_mix(self) -> ClassMix:
        """The classes' shares in the fitted sample, and in the population."""
        counts = self._record_.class_counts
        return ClassMix(counts / counts.sum(), self.population_shares_)

    def _score(self, model: Any, X: Any, y: Any, sample_weight: Any, cells: Any = None) -> float:
        """D² for the raw rows X. The model is this estimator, or a pipeline that ends in it."""
        self._check_fitted()
        design = self._record_.input_design
        X, y = split_outcome(X, y)
        with stopping_searches(ValueError):  # nothing here depends on the candidate's predictions
            rows = among_fitted_classes(design._read(X, y, cells, sample_weight), self.classes_, self)
            if self._record_.sampler is not None:
                refuse_sample_rows(rows, self._class_mix())
            self._check_level()
            weights = scoring_weights(design, rows, self._class_mix())
        return explained_log_loss(model.predict_log_proba(X), rows.outcome, weights)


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
