"""A fit joined again to its data, which gives each row's influence and the rows that stand for the population."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skcbs._designs.rates import RandomSample
from skcbs._estimators.sample import Sample
from skcbs._inputs.door import check_aligned
from skcbs._inputs.frames import is_lazy, n_rows, take_rows
from skcbs._likelihoods.meat import meat
from skcbs._likelihoods.problem import Fit, Problem
from skcbs._likelihoods.scores import Scores
from skcbs._numerics.threads import hold_blas
from skcbs._sampling.base import Draw, Sampler, split_outcome
from skcbs.exceptions import DesignError
from skcbs.inspection._fitted import Fitted

_SAME = 1e-3  # the gap between two fits of the same rows, in standard errors, over what tol allows


@dataclass(frozen=True)
class Study:
    """The fitted sample, and the rows to average over: the population that a sampler drew from, or else the sample.

    Attributes
    ----------
    fitted : Fitted
    problem : Problem
        The fitted sample.
    X
        The raw rows to average over.
    averaged : Sample
        How those rows stand for the population.
    drawn : ndarray or None
        The positions of the sample's rows among them; None if they are the sample.
    """

    fitted: Fitted
    problem: Problem
    X: Any
    averaged: Sample
    drawn: np.ndarray | None

    @classmethod
    def of(cls, fitted: Fitted, X: Any, y: Any, sample_weight: Any, cells: Any, cluster: Any) -> Self:
        """Read the data as `fit` did, and refuse them unless they give the same fit."""
        estimator, model = fitted.estimator, fitted.state.model
        sampler = vars(estimator).get("sampler_")
        if sampler is not None:
            X, y = split_outcome(X, y)
        check_aligned(X=X, y=y, sample_weight=sample_weight, cells=cells, cluster=cluster)
        given = fitted.design_input(X)
        design = vars(estimator)["design_"] if sampler is None else _Redraw(sampler)
        try:
            sample = estimator._read_sample(design, given, y, sample_weight, cells=cells, cluster=cluster)
            index = estimator._index(fitted.features(sample.X))[0]
            problem = Problem(index, model.link, sample.strata, sample.clusters)
            with hold_blas(), np.errstate(all="ignore"):
                refit = estimator._estimate(problem, estimator._options())
        except (ValueError, FloatingPointError) as error:
            raise ValueError(f"{_other_data(fitted)} Fitting these gave: {error}") from error
        if not _same_fit(refit, fitted, problem.unit):
            raise ValueError(_other_data(fitted))
        if sampler is None:
            return cls(fitted, problem, X if sample.indices is None else take_rows(X, sample.indices), sample, None)
        if sample.indices is None:
            return cls(fitted, problem, sample.X, sample, None)
        population = estimator._read_sample(RandomSample(), given, y, sample_weight, cluster=cluster)
        kept = population.indices
        # A sampler counts units, or rows if the weights have fractions.
        sizes = population.strata.class_counts.sum(), len(population.strata.stratum)
        if sampler.strata_["population"].sum() not in sizes:
            raise ValueError(_other_data(fitted))
        if kept is None:
            return cls(fitted, problem, X, population, sample.indices)
        return cls(fitted, problem, take_rows(X, kept), population, np.searchsorted(kept, sample.indices))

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
        return meat(Scores.from_rows(influence), self.problem.strata, self.problem.clusters)

    def population_meat(self, influence: np.ndarray) -> np.ndarray:
        """`meat` for the averaged rows."""
        return meat(Scores.from_rows(influence), self.averaged.strata, self.averaged.clusters)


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


def _same_fit(refit: Fit, fitted: Fitted, unit: float) -> bool:
    """The covariance tells apart what the coefficients cannot: other clusters, or every row twice."""
    fit, slack = fitted.state.fit, _SAME + 10 * fitted.estimator._options().tol
    params, spread = fit.solution.params, fit.solution.bread.diagonal()
    if refit.errors != fit.errors or (refit.covariance is None) != (fit.covariance is None):
        return False
    if not (np.abs(refit.solution.params - params) <= slack * np.sqrt(spread * unit) + 1e-9 * np.abs(params)).all():
        return False
    if fit.covariance is None or refit.covariance is None:
        return True
    variance = fit.covariance.diagonal()
    return bool((np.abs(refit.covariance.diagonal() - variance) <= 10 * slack * variance + _SAME**2 * spread).all())


def _other_data(fitted: Fitted) -> str:
    message = (
        "These are not the data that the model was fitted to: they do not give the same fit. Pass the X and y that "
        "fit was given, with the same sample_weight=, cells= and cluster=. For other rows, use inspection.risk."
    )
    if "sampler_" in vars(fitted.estimator):
        message += (
            " A sampler drew this model's rows, so pass the whole population, in the same order. For a lazy frame, "
            "the sampler needs an id_column and an integer random_state."
        )
    if not fitted.is_bare:
        message += " Transformers must give the same output in transform as in fit_transform; TargetEncoder does not."
    return message
