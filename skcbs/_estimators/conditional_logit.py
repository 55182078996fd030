"""Conditional logistic regression."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from skcbs._designs.clusters import Clusters
from skcbs._designs.rows import read_rows
from skcbs._designs.sets import SetStrata, clusters_of_sets, sets_as_clusters
from skcbs._designs.unknown import UnknownShares
from skcbs._docstrings import with_shared_text
from skcbs._estimation.by_set import log_likelihood_of, within_sets
from skcbs._estimation.solution import Options
from skcbs._estimators.linear import LinearClassifier, respond_by_blocks
from skcbs._estimators.record import SampleRecord
from skcbs._estimators.sample import Sample, read_sample
from skcbs._estimators.scoring import check_scored_classes
from skcbs._estimators.set_rows import SetColumns, set_strata
from skcbs._fitting.methods import fit_by_set
from skcbs._inputs.messages import check_number
from skcbs._inputs.searches import stopping_searches
from skcbs._likelihoods.problem import Problem
from skcbs._models.model import Model
from skcbs._models.within_sets import largest_in_set, log_chances
from skcbs._numerics.matrix import Matrix
from skcbs._sampling.base import split_outcome
from skcbs.exceptions import IdentificationError


@with_shared_text
class ConditionalLogit(LinearClassifier):
    """Conditional logistic regression, for matched sets.

    It maximises the exact likelihood of which rows of each set are its cases, given how many are. Sets may have any
    size and any number of cases. It fits matched pairs and sets, frequency matching, nested case-control studies, step
    selection, and choices with a row per alternative.

    It needs no population totals, and whatever a set's rows share drops out. So there is no intercept, and the fit
    gives odds ratios and no risks.

    Parameters
    ----------
    groups : str or list of str, default=None
        The columns of X whose values say which set a row is in. Rows may come in any order. For an X with no named
        columns, pass the values as ``groups=`` to each method.
    offset : str, default=None
        The column of X that holds a known part of each row's log odds. For sampled alternatives it is minus the log of
        each one's chance of being drawn (McFadden 1978).
    alpha : float, default=0.0
        The L2 penalty on the coefficients. It is set against the summed log loss.
    cluster : str, list of str or Dyadic, default=None
        Columns of X within whose values sets may be dependent, such as the person who made several choices.
    cov_type : {"design", "robust", None}, default="design"
        How the standard errors are found. "design" takes the inverse information, or with ``cluster`` the sandwich.
        "robust" takes the sandwich, which does not assume that the model is right; without ``cluster``, each set is a
        cluster. None skips the standard errors.
    pos_label : label, default=None
        The label of the cases. By default it is 1 or True; else the label with fewer rows, unless that reads as a
        control's.
    tol : float, default=1e-10
        The solver stops once the coefficients are within this many standard errors of the maximum.
    $max_iter

    Attributes
    ----------
    $classes_
    coef_ : ndarray of shape (1, n_features)
        The log odds ratios for ``classes_[1]``, whichever label the cases have. It is 0 for a term that is not
        identified.
    intercept_ : ndarray of shape (1,)
        Always 0, since the model has no intercept.
    alpha_ : float
        The penalty, which is ``alpha``.
    params_ : ndarray of shape (n_features,)
        The log odds ratios of being a case, which `summary` shows. A term that is constant within every set is not
        identified, and is NaN.
    $estimate_attributes
    loglik_ : float
        The conditional log likelihood at ``params_``, without any penalty.
    population_shares_ : ndarray of shape (2,)
        Always NaN, since matched sets do not tell how common the cases are.
    design_ : UnknownShares
        Always `UnknownShares`, since nothing is assumed of the sampling rates.
    $feature_attributes

    See Also
    --------
    sample_matched_sets : Draws matched sets from a cohort.
    MatchedSample : Gives risks too, where the population's counts in each cell are known.
    DiscreteChoice : The model for choices with one row per chooser.

    References
    ----------
    $breslow_day_1980

    McFadden, D. (1978). Modelling the choice of residential location. In Spatial Interaction Theory and Planning
    Models. North-Holland.

    Examples
    --------
    Of 30 pairs that differ in their exposure, the case is the exposed one in 20.

    >>> from skcbs import ConditionalLogit
    >>> exposed = [[1], [0]] * 20 + [[0], [1]] * 10
    >>> ill, pair = [1, 0] * 30, sorted(list(range(30)) * 2)
    >>> model = ConditionalLogit().fit(exposed, ill, groups=pair)
    >>> model.summary(odds_ratios=True).estimate.round(6)
    array([2.])
    """

    design = UnknownShares()
    model = "logit"
    fit_intercept = False
    _row_arguments = ("sample_weight", "groups", "offset", "cluster")
    _estimate = staticmethod(fit_by_set)
    _set_columns_: SetColumns
    _has_offset_: bool

    def __init__(
        self,
        groups: Any = None,
        *,
        offset: Any = None,
        alpha: float = 0.0,
        cluster: Any = None,
        cov_type: str | None = "design",
        pos_label: Any = None,
        tol: float = 1e-10,
        max_iter: int = 100,
    ) -> None:
        self.groups = groups
        self.offset = offset
        self.alpha = alpha
        self.cluster = cluster
        self.cov_type = cov_type
        self.pos_label = pos_label
        self.tol = tol
        self.max_iter = max_iter

    @with_shared_text
    def fit(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, offset: Any = None, cluster: Any = None
    ) -> Self:
        """Fit to the sets that have both a case and a control.

        The other sets say nothing of the coefficients. The summary counts them.

        Parameters
        ----------
        $X_in_sets
        $y
        $set_frequencies
        $set_values
        cluster : array-like of shape (n_rows,), default=None
            Each row's cluster, for an X that has no named columns.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, groups=groups, offset=offset, cluster=cluster)

    @with_shared_text
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute each row's linear index, ``X @ coef_[0]``, without any offset.

        Parameters
        ----------
        $X_to_predict

        Returns
        -------
        ndarray of shape (n_rows,)
            The index for ``classes_[1]``. Only its differences within a set have a meaning.
        """
        index, features = self._index(X)
        params = self._fit_.solution.params
        return respond_by_blocks(self._model_, index, features, params, lambda values: values, 1)[:, 0]

    @with_shared_text
    def predict_proba(self, X: Any, *, groups: Any = None, offset: Any = None) -> np.ndarray:
        """Predict each row's chance of being its set's one case, and of not being it.

        A model that was fitted with an offset needs one here too. For full sets of alternatives, give zeros.

        Parameters
        ----------
        $X_in_sets
        $set_values

        Returns
        -------
        $probabilities
            The column of the cases sums to 1 within each set.
        """
        return np.exp(self.predict_log_proba(X, groups=groups, offset=offset))

    @with_shared_text
    def predict_log_proba(self, X: Any, *, groups: Any = None, offset: Any = None) -> np.ndarray:
        """Predict the log of each row's chance of being its set's one case, and of not being it.

        Parameters
        ----------
        $X_in_sets
        $set_values

        Returns
        -------
        $log_probabilities
        """
        of_case, of_control = log_chances(self._log_odds_of_case(X, offset), self._set_columns_.read_sets(X, groups))
        return np.column_stack([of_control, of_case] if self._record_.known_event() else [of_case, of_control])

    @with_shared_text
    def predict(self, X: Any, *, groups: Any = None, offset: Any = None) -> np.ndarray:
        """Predict which row of each set is its case.

        Parameters
        ----------
        $X_in_sets
        $set_values

        Returns
        -------
        ndarray of shape (n_rows,)
            The cases' label for the likeliest row of each set, and for any that ties with it. The rest get the other
            label.
        """
        values, codes = self._log_odds_of_case(X, offset), self._set_columns_.read_sets(X, groups)
        event = self._record_.known_event()
        return self.classes_[np.where(values == largest_in_set(values, codes), event, 1 - event)]

    @with_shared_text
    def score(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, offset: Any = None
    ) -> float:
        """Compute the share of the sets' conditional log loss that the model explains (D², or McFadden's R²).

        In cross-validation keep the sets whole, with ``GroupKFold``.

        Parameters
        ----------
        $X_in_sets
        $y
        $set_frequencies
        $set_values

        Returns
        -------
        float
            1 for a perfect model, and 0 for one whose coefficients are all zero.
        """
        return self._score(self, X, y, sample_weight, groups=groups, offset=offset)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _options(self) -> Options:
        return Options(self.alpha, cov_type=self.cov_type, tol=self.tol, max_iter=self.max_iter)

    def _check_arguments(self) -> None:
        check_number("alpha", self.alpha, zero=True)  # there is no population for "auto" to predict for
        super()._check_arguments()

    def _hidden_names(self) -> list[Any]:
        groups, offset = SetColumns.of(self.groups, self.offset)
        return [name for name in [*super()._hidden_names(), *offset] if name not in groups]

    def _read_sample(  # type: ignore[override]
        self,
        design: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
        cluster: Any = None,
    ) -> Sample:
        self._check_arguments()
        columns = SetColumns.of(self.groups, self.offset)
        sample = read_sample(design, X, y, sample_weight=sample_weight, cluster=cluster, cluster_columns=self.cluster)
        codes, offsets = columns.read_sets(X, groups), columns.read_offset(X, offset)
        strata = set_strata(sample.strata.rows, codes, offsets, sample.indices)
        hidden = [name for name in [*sample.hidden_columns, *columns.offset] if name not in columns.groups]
        return replace(sample, strata=strata, cell_columns=columns.groups, hidden_columns=hidden)

    def _fit_features(
        self, sample: Sample, record: SampleRecord, X: Any, names: Sequence[str] | None
    ) -> dict[str, Any]:
        strata = _for_second_class(sample, record)
        fitted = super()._fit_features(replace(sample, strata=strata), record, X, names)
        return fitted | {
            "_set_columns_": SetColumns.of(self.groups, self.offset),
            "_has_offset_": strata.offset is not None,
        }

    def _arranged(self, model: Model, matrix: Matrix, sample: Sample) -> tuple[Model, Matrix, Clusters | None]:
        assert isinstance(sample.strata, SetStrata)
        sets = sample.strata.sets
        clusters = sample.clusters and clusters_of_sets(sample.clusters, sets)
        if clusters is None and self.cov_type == "robust":
            clusters = sets_as_clusters(sets)
        return model, within_sets(matrix, sets), clusters

    def _problem(self, sample: Sample, X: Any) -> Problem:
        """The sample and its features X, laid out by set in the parameters of the fit."""
        strata, model = _for_second_class(sample, self._record_), self._model_
        matrix = within_sets(self._matched_features(X).matrix, strata.sets)
        return Problem(model.rebased_index(matrix), model.link, strata)

    def _left_out(self) -> dict[str, list[Any]]:
        return super()._left_out() | {"offset": self._set_columns_.offset}

    def _check_level(self) -> None:
        raise IdentificationError(
            "ConditionalLogit compares rows within sets, so it gives odds ratios and no risks. Use summary or "
            "wald_test. For risks, put the population's counts in a MatchedSample, and give it to WESMLClassifier, or "
            "to PriorCorrectedLogit if cells without cases were not sampled."
        )

    def _values_to_predict(self, X: Any) -> dict[str, Any]:
        self._check_fitted()
        return self._set_columns_.values_in(X)

    def _log_odds_of_case(self, X: Any, offset: Any) -> np.ndarray:
        return self.decision_function(X) * (2 * self._record_.known_event() - 1) + self._offset_of(X, offset)

    def _offset_of(self, X: Any, values: Any) -> np.ndarray | float:
        offset = self._set_columns_.read_offset(X, values)
        if offset is None and self._has_offset_:
            raise ValueError("The model was fitted with an offset, so pass offset=. For full sets, give zeros.")
        return 0.0 if offset is None else offset

    def _score(self, model: Any, X: Any, y: Any, sample_weight: Any, groups: Any = None, offset: Any = None) -> float:
        self._check_fitted()
        X, y = split_outcome(X, y)
        with stopping_searches(ValueError):  # nothing here depends on the candidate's predictions
            rows = read_rows(X, y, sample_weight=sample_weight)
            check_scored_classes(rows, self.classes_)
            sets = set_strata(rows, self._set_columns_.read_sets(X, groups), None, None).sets
            null = np.zeros(len(rows.outcome)) + self._offset_of(X, offset)
        if null.any() and self._record_.known_event() == 0:
            null = -null
        return 1 - log_likelihood_of(null + model.decision_function(X), sets) / log_likelihood_of(null, sets)


def _for_second_class(sample: Sample, record: SampleRecord) -> SetStrata:
    """The sample's strata. The user's offset is the event's, and a fit is for the second class."""
    strata = sample.strata
    assert isinstance(strata, SetStrata)
    if strata.offset is not None and record.known_event() == 0:
        return replace(strata, offset=-strata.offset)
    return strata
