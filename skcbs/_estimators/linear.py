"""What the estimators of an index model share: checking arguments, storing a fit, and predicting."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Tags

from skcbs._estimators.attribute_units import check_attribute_units
from skcbs._estimators.base import DesignedClassifier
from skcbs._estimators.columns import match_columns
from skcbs._estimators.reporting import Report, warn_about
from skcbs._estimators.sample import Sample
from skcbs._inputs.features import Features, read_features, refuse_not_finite
from skcbs._inputs.frames import is_frame
from skcbs._inputs.messages import check_choice, check_number
from skcbs._likelihoods.aliasing import NearDependenceError
from skcbs._likelihoods.problem import Fit, Options, Problem
from skcbs._models.discrete_choice import ChoiceModel
from skcbs._models.index import Index
from skcbs._models.model import Model, bind_model
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.matrix import Matrix
from skcbs._numerics.threads import hold_blas
from skcbs._results.estimates import Estimates
from skcbs.exceptions import IdentificationError

MOST_PARAMETERS = 5_000
MOST_CLASSES = 200


class State(NamedTuple):
    """A fit, the model that it is of, the columns that it came with, and what a summary says of it."""

    model: Model
    fit: Fit
    columns: list[Any] | None
    report: Report


class LinearClassifier(DesignedClassifier):
    """A classifier whose probabilities are a link of a linear index. A subclass gives `_estimate`."""

    model: Any
    fit_intercept: bool
    n_features_in_: int
    _state: State

    @staticmethod
    def _estimate(problem: Problem, options: Options) -> Fit:
        raise NotImplementedError

    def decision_function(self, X: Any) -> np.ndarray:
        """The linear index in the population: the log odds, for a logit.

        Returns
        -------
        ndarray of shape (n_rows,) for two classes, else (n_rows, n_classes)
        """
        values = self._predict(X, lambda values: values, self._fitted().model.height)
        return (
            values if len(self.classes_) > 2 else values[:, 0] if values.shape[1] == 1 else values[:, 1] - values[:, 0]
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability in the population, of shape (n_rows, n_classes)."""
        return self._predict(X, self._fitted().model.link.proba, len(self.classes_))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The log of `predict_proba`, exact far into the tails."""
        return self._predict(X, self._fitted().model.link.log_proba, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class in the population. For a rare event that is seldom the event: tune a threshold."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def summary(self, level: float = 0.95, odds_ratios: bool = False, pos_label: Any = None) -> Estimates:
        """The coefficients, with standard errors, intervals and p-values.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level of the intervals.
        odds_ratios : bool, default=False
            Show exp(coefficient). For logit models only.
        pos_label : label, optional
            Of two classes, the one whose probability is modelled. By default ``classes_[1]``.

        Returns
        -------
        Estimates
        """
        return self._fitted().report.summary(level, odds_ratios, pos_label)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = self.model not in ("probit", "cloglog")
        return tags

    def _options(self) -> Options:
        return Options(**{name: getattr(self, name) for name in Options._fields if hasattr(self, name)})

    def _check_arguments(self) -> None:
        options = self._options()
        check_number("alpha", options.alpha, zero=True)
        check_number("tol", options.tol)
        check_number("max_iter", options.max_iter, whole=True)
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        check_choice("check_cells", options.check_cells, (True, False))
        check_choice("bias_correction", options.bias_correction, (None, "king-zeng", "firth"))
        check_choice("cov_type", options.cov_type, ("design", "robust", None))

    def _fit_features(self, sample: Sample, X: Any, names: Sequence[str] | None) -> dict[str, Any]:
        features, rows, options = read_features(X, names), sample.strata.rows, self._options()
        _check_size(len(rows.classes), MOST_CLASSES, "classes")
        _check_size(features.matrix.n_columns // len(rows.classes), MOST_PARAMETERS, "or more parameters")
        model = bind_model(self.model, features, rows.classes, bool(self.fit_intercept))
        _check_size(len(model.terms), MOST_PARAMETERS, "parameters")
        if not model.terms:
            raise ValueError("There is nothing to fit: X has 0 feature(s), and fit_intercept is False.")
        if isinstance(model, ChoiceModel):
            check_attribute_units(model, features, sample)
        model.check_outcomes(features.matrix, rows.outcome)
        # Trial steps may overflow; the solver steps back from them.
        with hold_blas(), np.errstate(all="ignore"):
            model = model.shifted(features.matrix)
            matrix = features.matrix.settled() if isinstance(self.model, str) else features.matrix
            try:
                model, index, fit = self._fit_in_sound_basis(model, matrix, sample, options)
            except FloatingPointError:
                refuse_not_finite(features)
            report = Report.of(type(self).__name__, model, index, fit, sample, options)
        warn_about(fit, report, sample.strata, options)
        intercepts, slopes = model.coefficients(features.matrix, report.params)
        if model.height == 2:
            intercepts, slopes = intercepts[1:] - intercepts[:1], slopes[1:] - slopes[:1]
        fitted = {
            "coef_": slopes,
            "intercept_": intercepts,
            "params_": report.params,
            "param_names_": np.array(model.terms, dtype=object),
            "covariance_": report.covariance,
            "n_iter_": fit.solution.n_iter,
            "population_shares_": fit.shares,
            "n_features_in_": features.matrix.n_columns,
            "_state": State(model, fit, features.columns if is_frame(X) else None, report),
        }
        if is_frame(X) and all(isinstance(name, str) for name in features.columns or ()):
            fitted["feature_names_in_"] = np.array(features.columns, dtype=object)
        optional = {"masses_": fit.masses, "population_share_errors_": fit.share_errors}
        return fitted | {name: value for name, value in optional.items() if value is not None}

    def _fit_in_sound_basis(
        self, model: Model, matrix: Matrix, sample: Sample, options: Options
    ) -> tuple[Model, Index, Fit]:
        """Fit in the columns as they are, unless the solver finds that some nearly repeat others."""
        problem = Problem(model.index(matrix), model.link, sample.strata, sample.clusters)
        try:
            return model, problem.index, self._estimate(problem, options)
        except NearDependenceError as error:
            model = replace(model, dependence=error.dependence)
        index = model.rebased_index(matrix)
        return model, index, self._estimate(problem._replace(index=index), options)

    def _fitted(self) -> State:
        self._check_fitted()
        return self._state

    def _index(self, X: Any) -> tuple[Index, Features]:
        """The index of new rows, whose parameters are ``_state.fit.solution.params``."""
        state = self._fitted()
        features = match_columns(self._features(X), state.columns, self.n_features_in_, type(self).__name__)
        return state.model.rebased_index(features.matrix), features

    def _check_level(self) -> None:
        """Refuse whatever needs the intercepts, if they are not identified."""
        if np.isnan(self.population_shares_[0]):
            raise IdentificationError(
                "Under UnknownShares a logit's slopes are identified but its intercept is not, so risks cannot be "
                "known. Refit with PopulationShares; for a prevalence known as a range, see inspection.risk_bounds."
            )

    def _predict(self, X: Any, respond: Callable[[np.ndarray], np.ndarray], n_columns: int) -> np.ndarray:
        index, features = self._index(X)
        self._check_level()
        params = self._state.fit.solution.params
        result = np.empty((index.n_rows, n_columns))

        def fill(rows: slice) -> tuple:
            data = index.block(rows)
            values = index.values(data, params)
            for column, response in enumerate(respond(values)):
                result[rows, column] = response
            return (index.count_invalid(data, values),)

        with np.errstate(all="ignore"):
            if sum_blocks(fill, index.n_rows, index.width)[0]:
                refuse_not_finite(features)
        return result


def _check_size(size: int, most: int, what: str) -> None:
    if size > most:
        raise ValueError(
            f"The model has {size:,} {what}, and the limit is {most:,}, since a fit holds several square matrices of "
            "the parameters. Wrap a classifier that is made for this size in CorrectedClassifier."
        )
