"""A fit joined again to its data, which gives each row's influence and the rows that stand for the population."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skcbs._covariance.unseen import unseen_variance
from skcbs._designs.rates import RandomSample
from skcbs._estimation.estimate import Estimate
from skcbs._estimators.conditional_logit import ConditionalLogit
from skcbs._estimators.sample import Sample, read_sample
from skcbs._estimators.unchosen import among_classes
from skcbs._fitting.fingerprint import Fingerprint
from skcbs._inputs.door import check_aligned
from skcbs._inputs.frames import is_lazy, n_rows, take_rows
from skcbs._inputs.messages import rereading
from skcbs._likelihoods.problem import Likelihood, Problem
from skcbs._likelihoods.scores import Scores
from skcbs._numerics.caching import cached_property
from skcbs._numerics.newton import Point, penalize
from skcbs._numerics.threads import hold_blas
from skcbs._sampling.base import Draw, Sampler, split_outcome
from skcbs.exceptions import DesignError
from skcbs.inspection._predictor import Predictor


@dataclass(frozen=True)
class Study:
    """The fitted sample, and the rows to average over: the population that a sampler drew from, or else the sample.

    Attributes
    ----------
    predictor : Predictor
    problem : Problem
        The fitted sample.
    X
        The raw rows to average over.
    averaged : Sample
        How those rows stand for the population.
    drawn : ndarray or None
        The positions of the sample's rows among them; None if they are the sample.
    """

    predictor: Predictor
    problem: Problem
    X: Any
    averaged: Sample
    drawn: np.ndarray | None

    @classmethod
    @rereading()
    def of(cls, predictor: Predictor, X: Any, y: Any, sample_weight: Any, cells: Any, cluster: Any) -> Self:
        """Read the data as `fit` did, and refuse them unless they are the fitted ones."""
        record = predictor.record
        if record.target_shares is not None:
            raise DesignError(
                "This model was retargeted, and its rows stand for the old population. Pass the original model, or "
                "refit it with the new shares in PopulationShares. inspection.risk takes either."
            )
        if record.sampler is not None:
            X, y = split_outcome(X, y)
        check_aligned(X=X, y=y, sample_weight=sample_weight, cells=cells, cluster=cluster)
        read = partial(
            read_sample,
            X=predictor.design_input(X),
            y=y,
            sample_weight=sample_weight,
            cluster=cluster,
            cluster_columns=record.cluster_columns,
        )
        design = record.design if record.sampler is None else _Redraw(record.sampler)
        try:
            sample = read(design, cells=cells)
            if not record.class_counts.all():
                sample = among_classes(sample, record.classes)
            index, _ = predictor.estimator._index(predictor.features(sample.X))
        except ValueError as error:
            raise ValueError(f"{_other_data(predictor)} Reading these gave: {error}") from error
        problem = Problem(index, predictor.model.link, sample.strata, sample.clusters)

        if record.sampler is None:
            study = cls(predictor, problem, _rows_at(X, sample.indices), sample, None)
        elif sample.indices is None:  # drawn from a lazy frame, which is not read again
            study = cls(predictor, problem, sample.X, sample, None)
        else:
            population = read(RandomSample())
            _check_population(predictor, population)
            kept = population.indices  # the rows that have weight
            drawn = sample.indices if kept is None else np.searchsorted(kept, sample.indices)
            study = cls(predictor, problem, _rows_at(X, kept), population, drawn)
        # Without shares there is nothing to average over, and each caller refuses in its own words.
        if sample.strata.gives_shares:
            study.check_rows()
        return study

    @classmethod
    @rereading()
    def of_sets(cls, predictor: Predictor, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any) -> Self:
        """Read the data as the `fit` of a `ConditionalLogit` did. They are yet to pass `check_rows`."""
        estimator = predictor.estimator
        assert isinstance(estimator, ConditionalLogit)
        try:
            rows = predictor.design_input(X)
            sample = estimator._read_sample(
                predictor.record.design, rows, y, sample_weight, groups=groups, offset=offset
            )
            problem = estimator._problem(sample, predictor.features(sample.X))
        except ValueError as error:
            raise ValueError(f"{_other_data(predictor)} Reading these gave: {error}") from error
        return cls(predictor, problem, _rows_at(X, sample.indices), sample, None)

    def check_rows(self) -> None:
        """Refuse rows that are not the fitted ones."""
        if not self._has_fitted_rows():
            raise ValueError(_other_data(self.predictor))

    @cached_property
    def likelihood(self) -> Likelihood:
        """The likelihood that the fit maximised."""
        return self.predictor.fit.likelihood(self.problem)

    @cached_property
    def point(self) -> Point:
        """That likelihood at the fit's parameters, with its Hessian."""
        return self._evaluate(self.predictor.solution.params, True)

    @cached_property
    def unseen(self) -> np.ndarray | None:
        """The variance of the summed scores that the residuals do not show. The fit must have a covariance."""
        fit = self.predictor.fit
        assert fit.covariance is not None
        if fit.covariance.holds_unseen:
            return fit.covariance.unseen
        point = penalize(self.point, fit.solution.params, fit.solution.whole_penalty)
        estimate = Estimate(fit.method, self.problem, self.likelihood, fit.solution, point, fit.shares)
        return unseen_variance(estimate, fit.options)

    def _evaluate(self, params: np.ndarray, with_hessian: bool) -> Point:
        with hold_blas(), np.errstate(all="ignore"):
            return self.likelihood.evaluate(params, with_hessian)

    @property
    def hessian(self) -> np.ndarray:
        """The negated Hessian at `point`, without penalties."""
        assert self.point.hessian is not None
        return self.point.hessian

    def _has_fitted_rows(self) -> bool:
        """Whether these rows have the fingerprint that the fit kept of its own."""
        fit = self.predictor.fit
        if self.problem.strata.rows.classes.tolist() != self.predictor.record.classes.tolist():
            return False
        params = fit.fingerprint.params
        try:
            point = self.point if np.array_equal(params, fit.solution.params) else self._evaluate(params, False)
        except FloatingPointError:
            return False
        found = Fingerprint.of(self.problem, params, point.gradient)
        return fit.fingerprint.matches(found, fit.solution, fit.options.tol, self.problem.unit)

    def weights(self) -> np.ndarray:
        """The share of the population that each of the averaged rows stands for."""
        if self.averaged.strata.unreachable:
            raise DesignError(
                "Cells without cases gave no controls, so no rows stand for them in a population average. Draw with "
                "min_controls=2, or fit to the population with a sampler as the design."
            )
        weights = self.averaged.strata.weights()
        return weights / weights.sum()

    def meat(self, influence: np.ndarray) -> np.ndarray:
        """The covariance of the sum of the sample's rows of `influence`, (n_rows, T)."""
        return self.problem.strata.variance().meat(Scores.from_rows(influence), self.problem.clusters).matrix

    def population_meat(self, influence: np.ndarray) -> np.ndarray:
        """`meat` for the averaged rows."""
        return self.averaged.strata.variance().meat(Scores.from_rows(influence), self.averaged.clusters).matrix


class _Redraw(Sampler):
    """Gives the rows that a fitted sampler drew."""

    def __init__(self, sampler: Any) -> None:
        self.sampler = sampler
        self.design_ = sampler.design_

    def _cell_names(self) -> list[Any]:
        return self.sampler._cell_names()

    def _draw(self, X: Any, y: Any, cells: Any = None, sample_weight: Any = None) -> Draw:
        drawn = self.sampler._drawn_
        indices = drawn.indices
        if indices is None or is_lazy(X):
            return clone(self.sampler)._draw(X, y, cells, sample_weight)
        if n_rows(X) <= indices.max() or n_rows(y) != n_rows(X):
            raise ValueError(f"X has {n_rows(X):,} rows and y {n_rows(y):,}; the sampler drew row {indices.max():,}.")
        return replace(drawn, X=take_rows(X, indices), y=take_rows(y, indices), cells=take_rows(cells, indices))


def _rows_at(X: Any, positions: np.ndarray | None) -> Any:
    return X if positions is None else take_rows(X, positions)


def _check_population(predictor: Predictor, population: Sample) -> None:
    """Refuse a population of another size than the one that the sampler drew from."""
    sampler: Any = predictor.record.sampler
    # A sampler counts units, or rows if the weights have fractions.
    n_units = population.strata.class_counts.sum()
    n_counted_rows = len(population.strata.stratum)
    if sampler.strata_["population"].sum() not in (n_units, n_counted_rows):
        raise ValueError(_other_data(predictor))


def _other_data(predictor: Predictor) -> str:
    message = (
        "These are not the data that the model was fitted to: they do not give the same fit. Pass the X and y that "
        "fit was given, with the same sample_weight="
    )
    if predictor.record.sets is None:
        message += (
            ", cells= and cluster=. For other rows, use inspection.risk. For the shares of another population, average "
            "its rows with their weights w, if any: np.average(model.predict_proba(X), axis=0, weights=w)."
        )
    else:
        message += ", groups= and offset=."
    if predictor.record.sampler is not None:
        message += (
            " A sampler drew this model's rows, so pass the whole population, in the same order. For a lazy frame, "
            "the sampler needs an id_column and an integer random_state."
        )
    if not predictor.is_bare:
        message += " Transformers must give the same output in transform as in fit_transform; TargetEncoder does not."
    return message
