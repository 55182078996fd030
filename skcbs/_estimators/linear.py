"""What the estimators of an index model share: checking arguments, storing a fit, and predicting."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from sklearn.utils import Tags

from skcbs._checks.small_sets import check_small_sets
from skcbs._checks.solution import check_solution
from skcbs._designs.clusters import Clusters
from skcbs._docstrings import with_shared_text
from skcbs._estimation.aliasing import NearDependenceError
from skcbs._estimation.solution import Options
from skcbs._estimators.attribute_units import check_attribute_units
from skcbs._estimators.base import DesignedClassifier
from skcbs._estimators.coefficients import Coefficients
from skcbs._estimators.columns import match_columns
from skcbs._estimators.header import column_facts, event_facts, header, likelihood_facts
from skcbs._estimators.record import SampleRecord
from skcbs._estimators.sample import Sample
from skcbs._estimators.summary import chosen_coefficients, model_facts
from skcbs._fitting.fit import Fit
from skcbs._inputs.features import Features, read_features, refuse_not_finite
from skcbs._inputs.frames import is_frame
from skcbs._inputs.messages import check_choice, check_number, warn
from skcbs._likelihoods.problem import Problem
from skcbs._models.discrete_choice import ChoiceModel
from skcbs._models.index import Index
from skcbs._models.limits import check_classes, check_parameters
from skcbs._models.link import LogitFamily, Reflected
from skcbs._models.model import Model, bind_model
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.matrix import Matrix
from skcbs._numerics.threads import hold_blas
from skcbs._results.estimates import Estimates
from skcbs._results.remarks import Remark
from skcbs._results.scale import Scale
from skcbs.exceptions import DesignWarning, IdentificationError


class LinearClassifier(DesignedClassifier):
    """A classifier whose probabilities are a link of a linear index. A subclass gives `_estimate`."""

    model: Any
    fit_intercept: bool
    n_features_in_: int
    _model_: Model
    _fit_: Fit
    _coefficients_: Coefficients
    _columns_: list[Any] | None
    _feature_names_: list[Any] | None  # those of `_columns_`, or of a pipeline's output

    @staticmethod
    def _estimate(problem: Problem, options: Options) -> Fit:
        raise NotImplementedError

    @property
    def loglik_(self) -> float:
        """The log likelihood at ``params_``, without any penalty, and before King and Zeng's correction."""
        self._check_fitted()
        if self._fit_.models_features:
            raise AttributeError(
                f"{type(self).__name__} has no loglik_: its likelihood is that of the features too, so it cannot "
                "compare models. Use CosslettLogit, or inspection.wald_test."
            )
        return self._fit_.attained.log_likelihood

    @with_shared_text
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute each row's linear index in the population, which for a binary logit is its log odds.

        Parameters
        ----------
        $X_to_predict

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, one number per row, which rises with the probability of ``classes_[1]``. With more, each
            class's index, in the order of ``classes_``.
        """
        values = self._predict(X, self._fitted_model().link.decision, self._model_.height)
        if len(self.classes_) > 2:
            return values
        # A choice model has a utility for each of its two classes.
        return values[:, 0] if values.shape[1] == 1 else values[:, 1] - values[:, 0]

    @with_shared_text
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict each class's probability in the population.

        Parameters
        ----------
        $X_to_predict

        Returns
        -------
        $probabilities

        Raises
        ------
        IdentificationError
            If the intercepts are not identified, as for a logit under `UnknownShares`.
        """
        return self._predict(X, self._fitted_model().link.proba, len(self.classes_))

    @with_shared_text
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Predict the log of each class's probability in the population.

        It stays accurate where the probability itself would round to 0.

        Parameters
        ----------
        $X_to_predict

        Returns
        -------
        $log_probabilities
        """
        return self._predict(X, self._fitted_model().link.log_proba, len(self.classes_))

    @with_shared_text
    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's likeliest class in the population.

        $predict
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def summary(
        self, level: float = 0.95, odds_ratios: bool = False, pos_label: Any = None, base: Any = None
    ) -> Estimates:
        """Tabulate the coefficients, with their standard errors, intervals and p-values.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level of the intervals.
        odds_ratios : bool, default=False
            Whether to show the exponentials of the coefficients, which are odds ratios. Only logit models allow it.
        pos_label : label, default=None
            In a binary model, the class whose probability the coefficients describe. By default it is the event.
        base : label, default=None
            In a multinomial logit, the class that the others are set against. By default it is the first.

        Returns
        -------
        Estimates
            A row for each term, under a header that names the model, the design and the kind of standard error.
        """
        model = self._fitted_model()
        if odds_ratios and not isinstance(model.link, LogitFamily):
            raise ValueError(
                f"odds_ratios=True needs a logit, and the model is {model.description!r}. For ratios of risks, use "
                "skcbs.inspection.contrast."
            )
        shown, modelled = chosen_coefficients(self._coefficients_, model, self._record_, pos_label, base)
        shows_event = model.base is None and pos_label is None
        return Estimates._from_normal(
            shown.terms,
            shown.params,
            shown.std_errors,
            level=level,
            scale=Scale.LOG if odds_ratios else Scale.IDENTITY,
            quantity="odds ratio" if odds_ratios else "coefficient",
            title=type(self).__name__,
            facts={
                **model_facts(model, modelled),
                **(event_facts(self._record_) if shows_event else {}),
                **column_facts(self._record_, self._left_out()),
                **header(self._record_, self._fit_),
                **likelihood_facts(self._fit_),
            },
            remarks=shown.remarks,
            is_intercept=shown.is_intercept,
            in_sets=self._record_.sets is not None,
            df=self._fit_.df,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = self.model == "logit" or not isinstance(self.model, str)
        return tags

    def _options(self) -> Options:
        options = Options(**{name: getattr(self, name) for name in Options._fields if hasattr(self, name)})
        is_auto = isinstance(options.alpha, str) and options.alpha == "auto"
        return options._replace(alpha=0.0, may_shrink=True) if is_auto else options

    def _check_arguments(self) -> None:
        options = self._options()
        check_number("alpha", options.alpha, zero=True, besides="auto")
        check_number("tol", options.tol)
        check_number("max_iter", options.max_iter, whole=True)
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        check_choice("check_cells", options.check_cells, (True, False))
        check_choice("bias_correction", options.bias_correction, (None, "king-zeng", "firth"))
        check_choice("cov_type", options.cov_type, ("design", "robust", None))

    def _fit_features(
        self, sample: Sample, record: SampleRecord, X: Any, names: Sequence[str] | None
    ) -> dict[str, Any]:
        features, options = read_features(X, names), self._options()
        model = self._bound_model(features, sample, record, options)
        if model.height == 1 and not options.alpha:
            check_small_sets(features.matrix, sample.strata)
        with hold_blas(), np.errstate(all="ignore"):  # trial steps may overflow, and the solver steps back from them
            model, matrix, clusters = self._arranged(model, features.matrix, sample)
            problem = Problem(model.index(matrix), model.link, sample.strata, clusters)
            try:
                model, index, fit = self._fit_in_sound_basis(model, matrix, problem, options)
            except FloatingPointError:
                _refuse_not_finite(features, model)
            coefficients = Coefficients.of(model, index, fit)
        separated = fit.solution.separated | (coefficients.remarks == Remark.SEPARATED)
        aliased = coefficients.remarks == Remark.ALIASED
        is_shrunk = fit.shrunk is not None
        check_solution(fit.solution, aliased, separated, model, index, options, is_shrunk=is_shrunk, method=fit.method)

        predicting = index.basis @ fit.predicting_params
        if not fit.identifies_level:
            predicting[index.is_constant] = np.nan
        intercepts, slopes = model.coefficients(features.matrix, predicting)
        if model.height == 2:  # scikit-learn gives two classes one row
            intercepts, slopes = intercepts[1:] - intercepts[:1], slopes[1:] - slopes[:1]
        # The fit is for the second class, as scikit-learn's are. From here on, the coefficients are the event's.
        if record.reverses(model):
            coefficients = coefficients.negated()

        columns = features.columns if is_frame(X) else None
        has_names = columns is not None and all(isinstance(name, str) for name in columns)
        optional = {
            "feature_names_in_": np.array(columns, dtype=object) if has_names else None,
            "masses_": fit.masses,
            "population_share_errors_": fit.share_errors,
        }
        return {name: value for name, value in optional.items() if value is not None} | {
            "coef_": slopes,
            "intercept_": intercepts,
            "alpha_": float((fit.shrunk or options).alpha),
            "params_": coefficients.params,
            "param_names_": np.array(model.terms, dtype=object),
            "covariance_": coefficients.covariance,
            "n_iter_": fit.solution.n_iter,
            "population_shares_": fit.shares,
            "n_features_in_": features.matrix.n_columns,
            "_model_": model,
            "_fit_": fit,
            "_coefficients_": coefficients,
            "_columns_": columns,
            "_feature_names_": features.columns,
        }

    def _check_classes(self, n_classes: int) -> None:
        check_classes(n_classes)

    def _bound_model(self, features: Features, sample: Sample, record: SampleRecord, options: Options) -> Model:
        """The model of these columns and classes, or a refusal."""
        n_classes = len(record.classes)
        check_classes(n_classes)
        needs_square = bool(options.cov_type or options.bias_correction or not options.alpha)
        # Binding names every parameter, which is slow for very many. So first check a lower bound on their number.
        # In a choice model, n_classes columns may share one.
        n_columns = features.matrix.n_columns
        least = n_columns * (n_classes - 1) if isinstance(self.model, str) else n_columns // n_classes
        check_parameters(least, needs_square=needs_square, is_lower_bound=True)
        model = bind_model(self.model, features, record.classes, bool(self.fit_intercept))
        check_parameters(len(model.terms), needs_square=needs_square)
        if not model.terms:
            raise ValueError("There is nothing to fit: X has 0 feature(s), and fit_intercept is False.")
        if isinstance(model, ChoiceModel):
            if sample.strata.rows.may_be_recoded:
                self.model._check_codes(record.classes)
            check_attribute_units(model, features, sample)
        model.check_outcomes(features.matrix, sample.strata.rows.outcome)

        # An asymmetric link must describe the event, and a fit is for the second class.
        if not model.link.symmetric and record.known_event() == 0:
            return replace(model, link=Reflected(model.link))
        if model.base is None and record.event is None and not sample.strata.gives_shares:
            warn(f"{record.doubt_of_event()} Until then, params_ are those of {record.labels[1]!r}.", DesignWarning)
        return model

    def _arranged(self, model: Model, matrix: Matrix, sample: Sample) -> tuple[Model, Matrix, Clusters | None]:
        """The model, the rows and their clusters, in the form that the solver works best in."""
        return model.shifted(matrix), matrix.settled() if isinstance(self.model, str) else matrix, sample.clusters

    def _fit_in_sound_basis(
        self, model: Model, matrix: Matrix, problem: Problem, options: Options
    ) -> tuple[Model, Index, Fit]:
        """Fit in the columns as they are, unless the solver finds that some nearly repeat others."""
        try:
            return model, problem.index, self._estimate(problem, options)
        except NearDependenceError as error:
            model = replace(model, dependence=error.dependence)
        index = model.rebased_index(matrix)
        return model, index, self._estimate(problem._replace(index=index), options)

    def _left_out(self) -> dict[str, list[Any]]:
        """The columns of X that are not features, by the part that they play."""
        return self._record_.left_out

    def _fitted_model(self) -> Model:
        self._check_fitted()
        return self._model_

    def _matched_features(self, X: Any) -> Features:
        """The features of new rows, in the fitted order."""
        features = match_columns(self._features(X), self._columns_, self.n_features_in_, type(self).__name__)
        return features._replace(columns=features.columns or self._feature_names_)

    def _index(self, X: Any) -> tuple[Index, Features]:
        """The index of new rows, in the parameters of the solution."""
        features = self._matched_features(X)
        return self._model_.rebased_index(features.matrix), features

    def _check_level(self) -> None:
        """Refuse whatever needs the intercepts, if they are not identified."""
        if not self._fit_.identifies_level:
            raise IdentificationError(
                "Under UnknownShares a logit's slopes are identified but its intercept is not, so risks cannot be "
                "known. Refit with PopulationShares; for a prevalence known as a range, see inspection.risk_bounds."
            )

    def _predict(self, X: Any, respond: Callable[[np.ndarray], np.ndarray], n_columns: int) -> np.ndarray:
        index, features = self._index(X)
        self._check_level()
        return respond_by_blocks(self._model_, index, features, self._fit_.predicting_params, respond, n_columns)


def respond_by_blocks(
    model: Model,
    index: Index,
    features: Features,
    params: np.ndarray,
    respond: Callable[[np.ndarray], np.ndarray],
    n_columns: int,
) -> np.ndarray:
    """A function of each row's index, of shape (n_rows, n_columns). Rows that are not finite are refused."""
    result = np.empty((index.n_rows, n_columns))

    def fill(rows: slice) -> tuple:
        data = index.block(rows)
        values = index.matvec(data, params)
        for column, response in enumerate(respond(values)):
            result[rows, column] = response
        return (index.count_invalid(data, values),)

    with np.errstate(all="ignore"):
        (n_invalid,) = sum_blocks(fill, index.n_rows, index.width)
        if n_invalid:
            _refuse_not_finite(features, model)
    return result


def _refuse_not_finite(features: Features, model: Model) -> NoReturn:
    refuse_not_finite(features, has_alternatives=isinstance(model, ChoiceModel))
