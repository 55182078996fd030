"""A fitted logit as plain scikit-learn objects."""

from collections.abc import Iterator
from copy import deepcopy
from importlib.util import find_spec
from operator import itemgetter
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skcbs._estimation.estimate import Method
from skcbs._estimators.corrected import CorrectedClassifier
from skcbs._estimators.linear import LinearClassifier
from skcbs._estimators.unwrap import transformers_of, unwrap
from skcbs._inputs.messages import listing
from skcbs._models.discrete_choice import ChoiceModel
from skcbs._models.link import LogitFamily
from skcbs._pipeline import Pipeline
from skcbs.exceptions import IdentificationError


def to_sklearn(model: Any) -> Any:
    """Export a fitted logit, or a pipeline that ends in one, as plain scikit-learn objects.

    The result gives the same probabilities. It holds nothing of skcbs, so its pickle opens where skcbs is not
    installed, and converters such as skl2onnx take it. It is for predicting: fitting it again would correct nothing.

    Parameters
    ----------
    model : estimator or pipeline
        A fitted skcbs logit, or a `CorrectedClassifier` of a ``LogisticRegression``, alone or in a pipeline. A fitted
        search gives its best estimator.

    Returns
    -------
    LogisticRegression or sklearn.pipeline.Pipeline
        A pipeline if there are transformers, or columns that the design named. X may have those columns or lack them.
        Its steps are named after their classes.

    See Also
    --------
    retarget : Moves a fitted model to another prevalence.
    save_design : Stores a design beside its sample.

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit, to_sklearn
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> plain = to_sklearn(PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, [1] * 50 + [0] * 50))
    >>> plain
    LogisticRegression()
    >>> plain.predict_proba([[0], [1]])[:, 1].round(4)
    array([0.005 , 0.0294])
    """
    *wrappers, estimator = unwrap(model)
    if not isinstance(estimator, LinearClassifier | CorrectedClassifier):
        raise TypeError(
            f"model must be a fitted skcbs logit, or a pipeline or fitted search of one; got "
            f"{type(estimator).__name__}."
        )
    estimator._check_fitted()
    last_steps = _linear_steps(estimator) if isinstance(estimator, LinearClassifier) else _corrected_steps(estimator)
    steps = [*_transformers(wrappers), *last_steps]
    _refuse_own_parts(steps)
    return deepcopy(steps[0] if len(steps) == 1 else make_pipeline(*steps))


def _transformers(wrappers: list[Any]) -> list[Any]:
    """All that the wrappers do to X, in order."""
    steps = []
    for wrapper in wrappers:
        if isinstance(wrapper, FixedThresholdClassifier | TunedThresholdClassifierCV):
            raise ValueError(
                f"The export would lose the threshold of {type(wrapper).__name__}. Export the estimator inside it, and "
                "compare its probabilities with the threshold."
            )
        own = transformers_of(wrapper)
        if own and isinstance(wrapper, Pipeline):
            own = _hiding(wrapper._hidden_columns(), own)
        steps += own
    return steps


def _linear_steps(estimator: LinearClassifier) -> list[Any]:
    _check_is_plain_logit(estimator)
    logit = LogisticRegression()
    logit.classes_ = estimator.classes_
    logit.coef_, logit.intercept_ = estimator.coef_, estimator.intercept_
    logit.n_features_in_ = estimator.n_features_in_
    logit.n_iter_ = np.array([estimator.n_iter_])
    if hasattr(estimator, "feature_names_in_"):
        logit.feature_names_in_ = estimator.feature_names_in_
    if estimator._columns_ is None:  # an array has no columns for a design to name
        return [logit]
    return _hiding(estimator._record_.ignored_columns, [logit])


def _check_is_plain_logit(estimator: LinearClassifier) -> None:
    model = estimator._model_
    if estimator._fit_.method is Method.BY_SET:
        raise IdentificationError(
            "ConditionalLogit's probabilities depend on the other rows of a set, which no scikit-learn model reads. "
            "Take coef_: the softmax of X @ coef_[0] within each set is each row's chance of having the second label."
        )
    if not estimator._fit_.identifies_level:
        raise IdentificationError(
            "Under UnknownShares the intercept is not known, so there are no probabilities to export. Give it a "
            "prevalence first, with retarget(model, shares), or refit with PopulationShares."
        )
    if not isinstance(model.link, LogitFamily):
        raise ValueError(f"scikit-learn has no {model.link.name} model. Refit with model='logit'.")
    if isinstance(model, ChoiceModel) and model.available is not None:
        raise ValueError(
            "LogisticRegression cannot rule out the alternatives that available= does. Take the utilities "
            "X @ coef_.T + intercept_ yourself, and their softmax over the available alternatives."
        )


def _corrected_steps(corrected: CorrectedClassifier) -> list[Any]:
    """exp(shift) · p ** slope is a logit too, if p is: its index is that of p times the slope, plus the shift."""
    *wrappers, inner = unwrap(getattr(corrected, "estimator_", corrected.estimator))
    if not isinstance(inner, LogisticRegression) or hasattr(corrected, "estimators_") or corrected.floor_:
        raise ValueError(
            f"This CorrectedClassifier of {type(inner).__name__} is not a logit. Export what it wraps with that "
            "library's own tools, and correct its probabilities with shift_, slope_ and floor_, as the class "
            "describes. For a logit, fit WESMLClassifier."
        )
    is_binary = len(corrected.classes_) == 2
    if not is_binary and (inner.solver == "liblinear" or getattr(inner, "multi_class", None) == "ovr"):
        raise ValueError("A logit for each class against the rest is no multinomial logit. Refit with solver='lbfgs'.")
    logit = deepcopy(inner)
    shift = np.diff(corrected.shift_) if is_binary else corrected.shift_
    logit.coef_ = corrected.slope_ * inner.coef_
    logit.intercept_ = corrected.slope_ * inner.intercept_ + shift
    logit.fit_intercept = True
    steps = [*_transformers(wrappers), logit]
    return steps if corrected._columns_ is None else _hiding(corrected._record_.ignored_columns, steps)


def _hiding(hidden: list[Any], steps: list[Any]) -> list[Any]:
    """The steps, after one that keeps just the columns that they were fitted to, if they need it."""
    first = steps[0]
    if not hidden:
        return steps
    if not hasattr(first, "feature_names_in_"):
        raise ValueError(
            f"The export must leave out the columns {listing(hidden)}, and scikit-learn can do that only by name, but "
            f"{type(first).__name__} recorded no names. Refit to a frame whose column names are all text, with a first "
            "step that sets feature_names_in_, such as a ColumnTransformer."
        )
    if isinstance(first, ColumnTransformer):  # it picks its own by name
        return steps
    names = first.feature_names_in_.tolist()
    if any(map(_runs_users_code, _parts(steps))):
        # Such code may need the library that X came in, which this keeps. No converter takes either.
        return [FunctionTransformer(itemgetter(names)), *steps]
    library: Any = "pandas" if find_spec("pandas") else "polars"
    selector = ColumnTransformer([("features", "passthrough", names)], verbose_feature_names_out=False)
    one_row = nw.from_dict({name: [0.0] for name in names}, backend=library).to_native()
    return [selector.set_output(transform=library).fit(one_row), *steps]


def _runs_users_code(part: Any) -> bool:
    return isinstance(part, FunctionTransformer) or (hasattr(part, "transform") and _package_of(part) != "sklearn")


def _package_of(part: Any) -> str:
    """Where a function, or an object's class, was defined."""
    return (getattr(part, "__module__", None) or "").partition(".")[0]


def _refuse_own_parts(steps: list[Any]) -> None:
    for part in _parts(steps):
        if _package_of(part) == "skcbs":
            raise ValueError(
                f"A step holds skcbs's {type(part).__name__}, which scikit-learn has no equal of. Make the features "
                "with its own transformers (OneHotEncoder, SplineTransformer, PolynomialFeatures), or export the last "
                "step alone, to_sklearn(model[-1]), and give that the features."
            )


def _parts(value: Any) -> Iterator[Any]:
    """The value, and all that its parameters hold."""
    yield value
    if isinstance(value, BaseEstimator):
        value = list(value.get_params(deep=False).values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from _parts(each)
