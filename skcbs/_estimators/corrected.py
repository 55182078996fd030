"""Any classifier, corrected for the design."""

from collections.abc import Sequence
from functools import partial, reduce
from operator import add
from typing import Any, NoReturn, Self

import numpy as np
from scipy import special
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from skcbs._docstrings import with_shared_text
from skcbs._estimation.recalibration import Correction
from skcbs._estimators.base import DesignedClassifier
from skcbs._estimators.columns import in_fitted_order
from skcbs._estimators.encoders import check_wrapped_encoders
from skcbs._estimators.record import SampleRecord
from skcbs._estimators.sample import Sample
from skcbs._estimators.unwrap import is_frozen, transformers_of, unwrap
from skcbs._estimators.wrapped.correction import correction_of
from skcbs._estimators.wrapped.ensemble import POOL_FACTOR
from skcbs._estimators.wrapped.fit_params import FitParams, requests_of, routed
from skcbs._estimators.wrapped.inner import check_inner
from skcbs._estimators.wrapped.recalibration import FoldOptions, recalibrate
from skcbs._estimators.wrapped.sample import WrappedSample
from skcbs._estimators.wrapped.splitters import check_cv_argument
from skcbs._estimators.wrapped.training import Training
from skcbs._estimators.wrapped.weights import split_weights
from skcbs._inputs.door import admit
from skcbs._inputs.frames import column_names, copy_rows, is_frame, is_lazy, n_rows
from skcbs._inputs.messages import check_choice
from skcbs._models.logit import Softmax
from skcbs.exceptions import DesignError


@with_shared_text
class CorrectedClassifier(DesignedClassifier):
    """Fit any classifier to a sample drawn on the outcome, and predict the population's probabilities.

    Parameters
    ----------
    estimator : classifier or pipeline
        The model to fit. It needs ``predict_proba``, and gets X as it came, less the design's columns. If it is already
        fitted, wrap it in ``FrozenEstimator`` and pass the sample that it was fitted to. A model whose probabilities
        miss the mix of classes in its own rows, as under ``class_weight``, is recalibrated, or else refused.
    $design
    method : {"auto", "prior", "weights"}, default="auto"
        How to correct for the design. "prior" fits without weights and shifts the odds, which needs rates that depend
        on the outcome alone. "weights" fits with the inverse rates as weights. "auto" shifts the odds, and weights only
        for the differences between rates within a class. A shift magnifies a flexible model's overconfidence, so "auto"
        then recalibrates it on folds of the sample, unless the model is frozen or a class has under 10 rows. A
        ``LogisticRegression`` with few features for its rows needs no folds.
    cv : int, splitter or list of (train, test) pairs, default=5
        The folds of the recalibration. A number gives folds of neighbouring rows, or of whole clusters. A splitter is
        given the sample, with the clusters as its groups. Pairs and ``PredefinedSplit`` name rows of the X that
        ``fit`` was given.
    cluster : str, list of str or Dyadic, default=None
        Columns of X that identify repeated units, such as customers. Recalibration never splits a cluster. Without
        one it keeps neighbouring rows together, and refuses if near-twins still stand on both sides of a fold.
    ensemble : bool, default=False
        Whether to keep the folds' models and average their corrected probabilities, in place of one fit to the whole
        sample. Under a sampler each model has its own controls, from a pool of ten times as many. ``design_`` and
        ``sampler_`` are then those of the pool. It needs ``method="auto"``, and a model that is not frozen.
    $pos_label
    n_jobs : int, default=None
        How many folds to fit at once. None is 1, unless a joblib context says otherwise, and -1 is one per core.
        Boosters already use every core.
    verbose : int, default=0
        Above 0, each fold is reported as it ends.

    Attributes
    ----------
    $classes_
    estimator_ : classifier
        The fitted model, whose own probabilities are not corrected. It exists only with ``ensemble=False``.
    estimators_ : list of classifiers
        The fitted models of the ensemble. They exist only with ``ensemble=True``.
    coef_ : ndarray
        The wrapped model's coefficients, which are not corrected; in an ensemble, their mean. They exist only if that
        model has them, and has no transformers.
    feature_importances_ : ndarray of shape (n_features,)
        The wrapped model's importances; in an ensemble, their mean. They exist only if that model has them, and has no
        transformers.
    shift_ : ndarray of shape (n_classes,)
        What the correction adds to each class's log odds against the first class. Where the wrapped model gives p, the
        population's probabilities are proportional to ``exp(shift_) * (p + floor_) ** slope_``.
    slope_ : float
        The factor on the wrapped model's log odds, which is under 1 if it was overconfident. Without recalibration it
        is 1.
    floor_ : float
        What is added to the wrapped model's probabilities, so that a 0 is not taken as certain. Without recalibration
        it is 0.
    $design_attributes
    $feature_attributes

    See Also
    --------
    ChoiceBasedSampler : Draws the sample from population data.
    PriorCorrectedLogit : A corrected logit, with standard errors.
    retarget : Moves a fitted model to another prevalence.
    skcbs.metrics.performance : Measures a model in the population, from a sample.

    References
    ----------
    $prior_shift_sources

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skcbs import ChoiceBasedSampler, CorrectedClassifier
    >>> X, y = make_classification(50_000, 5, n_redundant=0, weights=[0.98], class_sep=0.5, random_state=0)
    >>> tree = DecisionTreeClassifier(max_depth=4, random_state=0)
    >>> model = CorrectedClassifier(tree, ChoiceBasedSampler(ratio=2, random_state=0)).fit(X, y)
    >>> bool(abs(model.predict_proba(X)[:, 1].mean() / y.mean() - 1) < 0.1)
    True
    """

    _takes_other_arguments = True
    estimator_: Any
    estimators_: list[Any]
    shift_: np.ndarray
    slope_: float
    floor_: float
    _models_: list[Any]
    _columns_: list[Any] | None

    def __init__(
        self,
        estimator: Any,
        design: Any = None,
        *,
        method: str = "auto",
        cv: Any = 5,
        cluster: Any = None,
        ensemble: bool = False,
        pos_label: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.design = design
        self.method = method
        self.cv = cv
        self.cluster = cluster
        self.ensemble = ensemble
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.verbose = verbose

    @with_shared_text
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, cells: Any = None, cluster: Any = None, **fit_params: Any
    ) -> Self:
        """Fit to a sample, or to population data if the design is a sampler.

        Parameters
        ----------
        $fit_arguments
        **fit_params : dict
            Arguments for the wrapped model's ``fit``. Those with a value per row follow their rows. An evaluation set
            (``eval_set``; ``X_val`` and ``y_val``; ``eval_X`` and ``eval_y``) is data of the same kind as X: a sampler
            draws from it, the design weights it, and any transformers transform it.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, cells=cells, cluster=cluster, **fit_params)

    @with_shared_text
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict each class's probability in the population.

        Parameters
        ----------
        $X_to_predict

        Returns
        -------
        $probabilities
        """
        return np.mean([Softmax().proba(utilities) for utilities in self._utilities(X)], axis=0).T

    @with_shared_text
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Predict the log of each class's probability in the population.

        Parameters
        ----------
        $X_to_predict

        Returns
        -------
        $log_probabilities
        """
        logs = [Softmax().log_proba(utilities) for utilities in self._utilities(X)]
        return (logs[0] if len(logs) == 1 else special.logsumexp(logs, axis=0) - np.log(len(logs))).T

    @with_shared_text
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute each row's log odds in the population.

        Parameters
        ----------
        $X_to_predict

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, the log odds of ``classes_[1]``. With more, the log of each class's probability. The
            values are always finite.
        """
        # Ranking metrics refuse the infinite odds of a model that gives exact zeros.
        logs = np.maximum(self.predict_log_proba(X), np.log(np.finfo(float).tiny))
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    @with_shared_text
    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's likeliest class in the population.

        $predict
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def coef_(self) -> np.ndarray:
        """The wrapped model's coefficients."""
        return self._passed_on("coef_")

    @property
    def feature_importances_(self) -> np.ndarray:
        """The wrapped model's importances."""
        return self._passed_on("feature_importances_")

    @property
    def loglik_(self) -> NoReturn:
        """Not available, since a wrapped model has no likelihood of its own. Reading it raises ``AttributeError``."""
        raise AttributeError("CorrectedClassifier has no loglik_. Compare models by score, or metrics.performance.")

    def get_metadata_routing(self) -> MetadataRouter:
        """Tell scikit-learn where to route metadata.

        Returns
        -------
        MetadataRouter
            It sends the weights, cells and clusters to this estimator, and the rest to the wrapped model's ``fit``.
        """
        to_inner = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=requests_of(self.estimator), method_mapping=to_inner)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator)
            tags.input_tags, tags.non_deterministic = inner.input_tags, inner.non_deterministic
        return tags

    def _check_arguments(self) -> None:
        check_choice("method", self.method, ("auto", "prior", "weights"))
        check_choice("ensemble", self.ensemble, (True, False))
        check_cv_argument(self.cv)
        check_inner(self.estimator)
        if self.ensemble and (self.method != "auto" or is_frozen(self.estimator)):
            raise ValueError("ensemble=True fits a model per fold, so it needs method='auto' and an unfrozen model.")

    def _read_sample(
        self,
        design: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        cells: Any = None,
        cluster: Any = None,
        **fit_params: Any,
    ) -> Sample:
        read = partial(super()._read_sample, X=X, y=y, sample_weight=sample_weight, cells=cells, cluster=cluster)
        asked = read(design)
        # An ensemble draws again, a larger pool. The first draw tells how large each of its models' samples is.
        is_pooled = self.ensemble and asked.sampler is not None
        sample = read(design._pooled(POOL_FACTOR)) if is_pooled else asked
        return WrappedSample(
            **vars(sample),
            params=FitParams.of(routed(self, fit_params), self.estimator, X, sample, asked),
            member_shares=np.minimum(asked.strata.class_counts / sample.strata.class_counts, 1.0),
            n_given=None if is_lazy(X) else n_rows(X),
        )

    def _fit_features(
        self, sample: Sample, record: SampleRecord, X: Any, names: Sequence[str] | None
    ) -> dict[str, Any]:
        assert isinstance(sample, WrappedSample)
        rows = sample.strata.rows
        within, shift = split_weights(sample.strata, self.method, self.estimator)
        if is_frozen(self.estimator):
            _check_frozen_design(sample, within)
            X = _as_frozen_model_saw(X, self.estimator)
        columns = column_names(X) if is_frame(X) else None
        sample = sample.with_other_rows(lambda other: in_fitted_order(admit(other, record.ignored_columns), columns))
        weights = rows.frequency if within is None else within
        check_wrapped_encoders(self.estimator, X, sample.strata)
        training = Training(self.estimator, X, rows.outcome, rows.classes, weights, sample.params)
        rates = np.exp(-shift)  # at which the weighted sample holds each class of the population

        options = FoldOptions(self.cv, self.ensemble, self.n_jobs, self.verbose)
        ensemble = None
        if self.ensemble:
            ensemble = recalibrate(training.at_rates(rates * sample.member_shares), sample, shift, options)
        if ensemble is None:
            training = training.at_rates(rates)
            fitted = training.fit()
            correction, models = correction_of(fitted, training, sample, shift, self.method, options), [fitted]
        else:
            correction, models = ensemble
        inherited = [name for name in ("n_features_in_", "feature_names_in_") if hasattr(models[0], name)]
        public = {"estimators_": models} if self.ensemble else {"estimator_": models[0]}
        return {
            **{name: getattr(models[0], name) for name in inherited},
            **public,
            "shift_": correction.shift - correction.shift[0],
            "slope_": correction.slope,
            "floor_": correction.floor,
            "population_shares_": sample.strata.class_shares,
            "_models_": models,
            "_columns_": columns,
        }

    def _utilities(self, X: Any) -> list[np.ndarray]:
        """For each model, the population's log probabilities but for a constant per row, (n_classes, n_rows)."""
        features = in_fitted_order(self._features(X), self._columns_)
        correction = Correction(self.shift_, self.slope_, self.floor_)
        *others, last = self._models_
        probas = [model.predict_proba(copy_rows(features)) for model in others]  # a model may overwrite its input
        return [correction.utilities(proba) for proba in [*probas, last.predict_proba(features)]]

    def _passed_on(self, name: str) -> np.ndarray:
        """The models' mean of an attribute with a number per column, if no transformer has changed the columns."""
        self._check_fitted()
        if any(transformers_of(layer) for layer in unwrap(self._models_[0])):
            raise AttributeError(f"{name} would describe transformed columns. Read it from the pipeline's last step.")
        values = [getattr(unwrap(model)[-1], name) for model in self._models_]
        return reduce(add, values) / len(values)


def _as_frozen_model_saw(X: Any, model: Any) -> Any:
    """X with its columns in the order of the model's own fit, where the model recorded these names."""
    seen = list(getattr(model, "feature_names_in_", ()))
    return in_fitted_order(X, seen) if is_frame(X) and set(seen) == set(column_names(X)) else X


def _check_frozen_design(sample: Sample, within: np.ndarray | None) -> None:
    if sample.sampler is not None:
        raise DesignError(
            "A frozen model was not fitted to the rows that this sampler draws, so their rates say nothing of it. "
            "Pass the sample that it was fitted to, with that sample's design, such as sampler.design_."
        )
    if within is not None:
        raise DesignError(
            "A frozen model cannot be refitted with weights, which method='weights' and rates that vary by cell or "
            "by row need. Pass the model unfrozen."
        )
