"""A pipeline that reads the design from the raw input, and fits its transformers to the drawn rows only."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple, Self

from sklearn import get_config, pipeline
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if

from skcbs._designs.base import Design
from skcbs._docstrings import with_shared_text
from skcbs._estimators.base import DesignedClassifier
from skcbs._estimators.columns import check_selections
from skcbs._estimators.conditional_logit import ConditionalLogit
from skcbs._estimators.encoders import check_encoders
from skcbs._estimators.sample import checked_design
from skcbs._estimators.unwrap import transformers_of, unwrap
from skcbs._estimators.wrapped.evaluation import EVALUATION_FEATURES
from skcbs._inputs.door import admit, check_aligned
from skcbs._inputs.frames import column_names, follow_rows, is_frame, is_lazy, params_by_row
from skcbs._inputs.messages import listing
from skcbs._results.estimates import Estimates
from skcbs._sampling.base import Sampler
from skcbs._version import VersionedPickle
from skcbs.exceptions import DesignError

_FORM = "skcbs.make_pipeline(sampler, transformers..., estimator)"


class _FitParams(NamedTuple):
    """The parameters of the sampler and the last step, and those of the transformers."""

    own: dict[str, Any]
    others: dict[str, Any]


def _hiding(name: str) -> Any:
    """scikit-learn's method of this name, given X without the hidden columns."""

    @wraps(getattr(pipeline.Pipeline, name), assigned=("__name__", "__doc__"), updated=())
    def method(self: "Pipeline", X: Any, **params: Any) -> Any:
        final = self.steps[-1][1]
        reads_raw_rows = isinstance(final, DesignedClassifier) and name.startswith("predict")
        if reads_raw_rows and (values := final._values_to_predict(X)):
            features = self._visible(X)
            for transformer in transformers_of(self):
                features = transformer.transform(features)
            return getattr(final, name)(features, **values | params)
        return getattr(super(Pipeline, self), name)(self._visible(X), **params)

    return available_if(_inherited(name))(method)


def _inherited(name: str) -> Callable[["Pipeline"], bool]:
    """A test of whether scikit-learn's pipeline offers this method, which depends on the last step."""
    return lambda self: hasattr(super(Pipeline, self), name)


@with_shared_text
class Pipeline(VersionedPickle, pipeline.Pipeline):
    """A scikit-learn pipeline that carries a design past its transformers.

    The design is a sampler as the first step, or else the last step's ``design``. It is read from the raw input, rows
    are drawn, and only then are the transformers fitted. They see the cell columns, and whatever they output is a
    feature. They never see cluster, rate or id columns, and nor does a slice such as ``pipe[:-1]``.

    ``predict``, ``predict_proba``, ``predict_log_proba``, ``decision_function`` and ``transform`` pass every row
    through the transformers, and call the last step's method. A sampler draws only in `fit`.

    Parameters
    ----------
    steps : list of (str, estimator) tuples
        The named steps, in order: perhaps a sampler, then any transformers, then the estimator. After a sampler, the
        classifier must be an skcbs estimator with no ``design`` of its own.
    $transform_input
    $memory
    $verbose

    Attributes
    ----------
    named_steps : Bunch
        The steps, by name.
    classes_ : ndarray of shape (n_classes,)
        The last step's labels. They exist only if it is a classifier.
    n_features_in_ : int
        The number of columns that the first step saw in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. They exist only if the first step has them.

    See Also
    --------
    make_pipeline : Builds a pipeline, and names its steps.
    Formula : A transformer that makes features from a formula.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.preprocessing import StandardScaler
    >>> import skcbs
    >>> X, y = make_classification(20_000, 5, n_redundant=0, weights=[0.99], random_state=0)
    >>> sampler = skcbs.ChoiceBasedSampler(ratio=5, random_state=0)
    >>> pipe = skcbs.make_pipeline(sampler, StandardScaler(), skcbs.WESMLClassifier()).fit(X, y)
    >>> bool(abs(pipe.predict_proba(X)[:, 1].mean() / y.mean() - 1) < 0.1)
    True
    """

    steps: list[tuple[str, Any]]
    # The columns hidden by the pipeline that this one is a slice of.
    _hidden_by_parent: Sequence[Any] = ()
    # All the hidden columns, as the last fit settled them. They include the outcome's, if y was a name.
    _hidden_when_fitted: Sequence[Any] | None = None

    predict = _hiding("predict")
    predict_proba = _hiding("predict_proba")
    predict_log_proba = _hiding("predict_log_proba")
    decision_function = _hiding("decision_function")
    transform = _hiding("transform")

    @with_shared_text
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Draw the rows, fit the transformers to them, and fit the last step with the design.

        Parameters
        ----------
        $pipeline_fit_arguments
        **params : dict
            Arguments for the ``fit`` of the last step, if it is an skcbs estimator, and ``<step>__<parameter>`` for any
            step. Those with a value per row follow their rows. An evaluation set is transformed as X is.

        Returns
        -------
        self
            The fitted pipeline.
        """
        sampler, final = self._checked_sampler(), self.steps[-1][1]
        self._start_fit(X, y, params)
        if not isinstance(final, DesignedClassifier):
            self._fit_transformers("fit", X, y, params)
            return self
        final._forget()
        own, others = self._split_params(params)
        self._check_transform_input(own)

        # 1. Read the design from the raw input, and draw the rows.
        sample = final._read_sample(sampler or checked_design(final.design), X, y, **own)
        if not self._transformers():
            final._fit_sample(sample, sample.X, [*sample.cell_columns, *sample.hidden_columns])
            return self

        # 2. Fit the transformers to the drawn rows.
        visible = admit(sample.X, sample.hidden_columns)
        head = self._head()
        features = head.fit_transform(visible, sample.y, **follow_rows(others, X, sample.indices))
        self._adopt(head.steps[:-1])
        check_encoders(head, visible, features, sample.strata)
        sample = sample.with_other_rows(lambda other: head.transform(self._visible(other)))

        # 3. Fit the last step to their output.
        final._fit_sample(sample, features, names=None if is_frame(features) else self._output_names(visible))
        return self

    @available_if(_inherited("fit_transform"))
    @with_shared_text
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit a pipeline that ends in a transformer, and return the transform of the drawn rows.

        Parameters
        ----------
        $pipeline_fit_arguments
        **params : dict
            Arguments for the steps, as ``<step>__<parameter>``. Those with a value per row follow their rows.

        Returns
        -------
        array-like, sparse matrix or data frame of shape (n_drawn, n_output_features)
            The last step's output for the drawn rows, or for every row if there is no sampler.
        """
        self._checked_sampler()
        self._start_fit(X, y, params)
        return self._fit_transformers("fit_transform", X, y, params)

    @available_if(_inherited("score"))
    @with_shared_text
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """Compute the last step's score, with the design read from the raw input.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The raw rows to score, with any columns that the design names.
        y : array-like of shape (n_rows,), or str, default=None
            The labels. An skcbs estimator also takes the name of the column of X that holds them.
        $frequencies
        **params : dict
            Other arguments for the last step's ``score``, such as ``cells``.

        Returns
        -------
        float
            The last step's score. For an skcbs estimator it is D², the share of the log loss that the model explains.
        """
        final = self.steps[-1][1]
        if not isinstance(final, DesignedClassifier):
            return super().score(self._visible(X), y, sample_weight=sample_weight, **params)
        return final._score(self, X, y, sample_weight, **params)

    @available_if(lambda self: hasattr(self.steps[-1][1], "summary"))
    def summary(self, *args: Any, **kwargs: Any) -> Estimates:
        """Tabulate the last step's coefficients, with their standard errors, intervals and p-values.

        Parameters
        ----------
        *args : tuple
            Positional arguments for the last step's ``summary``.
        **kwargs : dict
            Keyword arguments for it: ``level``, ``odds_ratios``, ``pos_label`` and ``base``.

        Returns
        -------
        Estimates
            A row for each term. The terms are named after the transformers' output.
        """
        return self.steps[-1][1].summary(*args, **kwargs)

    def __getitem__(self, position: Any) -> Any:
        part = super().__getitem__(position)
        if isinstance(position, slice):
            part._hidden_by_parent = self._hidden_columns()
        return part

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if self._hidden_by_parent:
            twin._hidden_by_parent = self._hidden_by_parent
        return twin

    def _checked_sampler(self) -> Sampler | None:
        """The first step, if it is a sampler; after refusing the forms that would give wrong probabilities."""
        steps = [step for _, step in self.steps]
        final = steps[-1]
        is_nested = isinstance(steps[0], pipeline.Pipeline) and _holds_sampler(steps[0])
        if is_nested or any(map(_holds_sampler, steps[1:])):
            raise DesignError(
                f"A sampler must be the first step, and the only one, so that it sees the raw rows: {_FORM}."
            )
        if not isinstance(steps[0], Sampler):
            if hasattr(steps[0], "fit_resample"):
                raise DesignError(f"{type(steps[0]).__name__} does not pass its rates on. Use ChoiceBasedSampler.")
            return None
        if isinstance(final, ConditionalLogit):
            raise DesignError("ConditionalLogit takes no sampler. Draw its sets first, with sample_matched_sets.")
        if isinstance(final, DesignedClassifier):
            if final.design is not None:
                raise DesignError(
                    f"There are two designs: the sampler {self.steps[0][0]!r}, and the last step's design=. For "
                    f"population data use {_FORM} with no design=; for a sample already drawn, leave the sampler out."
                )
        elif isinstance(unwrap(getattr(final, "estimator", final))[-1], DesignedClassifier):  # an unfitted search too
            raise DesignError(
                f"The sampler's design cannot reach an estimator inside {type(final).__name__}. Put the estimator and "
                f"its transformers in this pipeline itself, {_FORM}, and any search or threshold around the whole."
            )
        elif hasattr(final, "predict") or is_classifier(self) or is_regressor(self):
            raise DesignError(
                f"{type(final).__name__} cannot correct for the sampler, so its probabilities would be many times too "
                f"high. Make the last step CorrectedClassifier({type(final).__name__}(...)), or an skcbs estimator."
            )
        return steps[0]

    def _start_fit(self, X: Any, y: Any, params: dict[str, Any]) -> None:
        """Check the input, and settle which columns the transformers must not see."""
        if params and not is_lazy(X):
            check_aligned(**{"X": X, "y": y} | params_by_row(params, X))
        outcome_column = [y] if isinstance(y, str) else []
        self._hidden_when_fitted = [*outcome_column, *self._declared_hidden()]
        if is_frame(X) and self._transformers():
            check_selections(self._transformers()[0][1], column_names(X), self._hidden_when_fitted)

    def _hidden_columns(self) -> list[Any]:
        return self._declared_hidden() if self._hidden_when_fitted is None else list(self._hidden_when_fitted)

    def _declared_hidden(self) -> list[Any]:
        """The cluster, rate and id columns that the steps name, less any that are cells too."""
        first, final = self.steps[0][1], self.steps[-1][1]
        design, names = first, []
        if isinstance(final, DesignedClassifier):
            names = final._hidden_names()
            if not isinstance(first, Sampler):
                design = final.design
        if isinstance(design, Design | Sampler):
            names = [name for name in names + design._hidden_names() if name not in design._cell_names()]
        return [*self._hidden_by_parent, *names]

    def _visible(self, X: Any) -> Any:
        return admit(X, self._hidden_columns())

    def _transformers(self) -> list[tuple[str, Any]]:
        """The steps before the last, less the sampler and those that pass through."""
        steps = self.steps[:-1]
        return [(name, step) for name, step in steps if not (step is None or isinstance(step, str | Sampler))]

    def _plain(self, steps: list[tuple[str, Any]]) -> pipeline.Pipeline:
        """scikit-learn's own pipeline of these steps, with our settings."""
        return pipeline.Pipeline(steps, transform_input=self.transform_input, memory=self.memory, verbose=self.verbose)

    def _head(self) -> pipeline.Pipeline:
        """The transformers alone. The last step passes through, so that they are cached as in the whole pipeline."""
        return self._plain([*self._transformers(), (self.steps[-1][0], "passthrough")])

    def _adopt(self, fitted: list[tuple[str, Any]]) -> None:
        """Take over the fitted steps, which are clones if there is a cache."""
        by_name = dict(fitted)
        self.steps = [(name, by_name.get(name, step)) for name, step in self.steps]

    def _fit_transformers(self, method: str, X: Any, y: Any, params: dict[str, Any]) -> Any:
        """Fit a pipeline whose last step is not one of ours."""
        steps = list(self.steps)
        if isinstance(steps[0][1], Sampler):
            draw = steps[0][1]._draw(X, y)
            X, y, params = draw.X, draw.y, follow_rows(params, X, draw.indices)
            steps[0] = (steps[0][0], "passthrough")
        plain = self._plain(steps)
        result = getattr(plain, method)(self._visible(X), y, **params)
        self._adopt([(name, step) for name, step in plain.steps if step != "passthrough"])
        return result

    def _split_params(self, params: dict[str, Any]) -> _FitParams:
        """Hand out the parameters of `fit`. None is left over."""
        if params and get_config()["enable_metadata_routing"]:
            return self._split_by_routing(params)
        return self._split_by_prefix(params)

    def _check_transform_input(self, own: dict[str, Any]) -> None:
        """The last step reads its parameters with the raw rows, before there is a fitted transformer."""
        refused = [name for name in self.transform_input or () if name in own and name not in EVALUATION_FEATURES]
        if refused and self._transformers():
            raise ValueError(
                f"transform_input names {listing(refused)}, but an skcbs estimator can have only evaluation sets "
                f"transformed: {listing(EVALUATION_FEATURES)}. Take it out of transform_input, and pass it in the "
                "form that the classifier needs."
            )

    def _split_by_routing(self, params: dict[str, Any]) -> _FitParams:
        (first, first_step), (last, _) = self.steps[0], self.steps[-1]
        routed = process_routing(self, "fit", **params)
        own = dict(routed[last]["fit"])
        if isinstance(first_step, Sampler):
            own = {**routed[first]["fit_transform"], **own}
        wanted = self._head().get_metadata_routing().consumes("fit_transform", list(params))
        return _FitParams(own, {key: params[key] for key in wanted})

    def _split_by_prefix(self, params: dict[str, Any]) -> _FitParams:
        """A name is <step>__<parameter>, or else is for the last step."""
        (first, first_step), (last, final) = self.steps[0], self.steps[-1]
        readers = [first, last] if isinstance(first_step, Sampler) else [last]
        transformers = [name for name, _ in self._transformers()]
        own, others = {}, {}
        for key, value in params.items():
            step, argument = key.split("__", 1) if "__" in key else (last, key)
            if step in transformers:
                others[key] = value
            elif step not in readers or not (argument in final._row_arguments or final._takes_other_arguments):
                raise TypeError(
                    f"fit got the parameter {key!r}, which no step takes. It takes {listing(final._row_arguments)} "
                    f"for the last step, {last!r}, and <step>__<parameter> for a transformer: "
                    f"{listing(transformers) or None}."
                )
            elif argument in own:
                raise TypeError(f"fit got {argument} twice, once as {key!r}. Give it once.")
            else:
                own[argument] = value
        return _FitParams(own, others)

    def _output_names(self, X: Any) -> list[str] | None:
        """The names of the transformers' output, if every one of them gives names."""
        columns = column_names(X) if is_frame(X) else []
        names = columns if columns and all(isinstance(name, str) for name in columns) else None
        for _, step in self._transformers():
            try:
                names = step.get_feature_names_out(names).tolist()
            except AttributeError:  # scikit-learn's way of saying that a step, or a part of it, gives no names
                return None
        return names


@with_shared_text
def make_pipeline(*steps: Any, memory: Any = None, transform_input: Any = None, verbose: bool = False) -> Pipeline:
    """Build a `Pipeline`, and name each step after its class, in lower case.

    Parameters
    ----------
    *steps : estimators
        The steps, in order: perhaps a sampler, then any transformers, then the estimator.
    $memory
    $transform_input
    $verbose

    Returns
    -------
    Pipeline
        The pipeline of those steps.

    See Also
    --------
    Pipeline : Takes steps with names of your own.

    Examples
    --------
    >>> import skcbs
    >>> list(skcbs.make_pipeline(skcbs.ChoiceBasedSampler(), skcbs.WESMLClassifier()).named_steps)
    ['choicebasedsampler', 'wesmlclassifier']
    """
    return Pipeline(
        pipeline.make_pipeline(*steps).steps, memory=memory, transform_input=transform_input, verbose=verbose
    )


def _holds_sampler(step: Any) -> bool:
    if isinstance(step, pipeline.Pipeline):
        return any(_holds_sampler(inner) for _, inner in step.steps)
    return hasattr(step, "fit_resample")
