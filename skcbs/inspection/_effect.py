"""Smooth functions of population averages, and their standard errors.

A row's influence on an average is its own term, plus the average's gradient times its influence on the coefficients.
The design's meat turns influences into a covariance, as it does for the scores of a fit.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from skcbs._estimation.solution import Solution, add_optional
from skcbs._estimators.header import describe_covariance
from skcbs._likelihoods.scores import Scores
from skcbs._models.index import Index, LinearIndex
from skcbs._models.link import Link
from skcbs._models.logit import Logit
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import divide
from skcbs._results.estimates import Estimates
from skcbs._results.remarks import Remark, no_remarks
from skcbs.inspection._study import Study

_ROUNDING = 1e-5  # a relative size that is only the error of the solver or of a finite difference

Quantity = Callable[[np.ndarray, slice], tuple[np.ndarray, np.ndarray]]
"""Takes a block's index and its rows, and gives Q numbers a row, (Q, m), and their gradient in the index, (Q, K, m)."""


class Effect(NamedTuple):
    """T functions of Q averages and P parameters.

    Attributes
    ----------
    estimate : ndarray of shape (T,)
    jacobian : ndarray of shape (T, P)
        The derivative in the parameters, with the rows held fixed.
    mix : ndarray of shape (T, Q)
        The derivative in the averages.
    rows : ndarray of shape (Q, n_rows)
        What is averaged.
    """

    estimate: np.ndarray
    jacobian: np.ndarray
    mix: np.ndarray
    rows: np.ndarray

    @classmethod
    def stack(cls, effects: Sequence["Effect"]) -> "Effect":
        if len(effects) == 1:
            return effects[0]
        estimate, jacobian, mix, rows = zip(*effects, strict=True)
        return cls(np.concatenate(estimate), np.concatenate(jacobian), block_diag(*mix), np.concatenate(rows))

    def take(self, positions: np.ndarray) -> "Effect":
        return Effect(self.estimate[positions], self.jacobian[positions], self.mix[positions], self.rows)

    def minus(self, other: "Effect") -> "Effect":
        """The difference of two plain averages."""
        return Effect(self.estimate - other.estimate, self.jacobian - other.jacobian, self.mix, self.rows - other.rows)

    def over(self, other: "Effect") -> "Effect":
        """The ratio to `other`, whose terms are repeated if they are fewer."""
        other = other.take(np.arange(len(self.estimate)) % len(other.estimate))
        scale = np.divide(1, other.estimate, out=np.full(len(self.estimate), np.nan), where=other.estimate != 0)[
            :, None
        ]
        ratio = self.estimate[:, None] * scale
        return Effect(
            ratio[:, 0],
            scale * (self.jacobian - ratio * other.jacobian),
            scale * np.hstack([self.mix, -ratio * other.mix]),
            np.concatenate([self.rows, other.rows]),
        )


class Averager:
    """Takes population averages over the rows of a study, and reports them."""

    def __init__(self, study: Study, classes: list[int]) -> None:
        self.study = study
        self.predictor = study.predictor
        self.classes = classes
        self.weights = study.weights()

    def average(self, index: Index, quantity: Quantity, size: int) -> Effect:
        """The average of a quantity that gives `size` numbers a row."""
        held, params = np.empty((size, index.n_rows)), self.predictor.solution.params

        def part(rows: slice) -> tuple:
            data, weights = index.block(rows), self.weights[rows]
            held[:, rows], gradient = quantity(index.matvec(data, params), rows)
            return np.dot(held[:, rows], weights), np.array([index.rmatvec(data, one * weights) for one in gradient])

        with np.errstate(all="ignore"):
            estimate, jacobian = sum_blocks(part, index.n_rows, index.width + 2 * size * index.height)
        return Effect(estimate, jacobian, np.eye(size), held)

    def risks(self, index: Index, factor: np.ndarray | None = None) -> Effect:
        """The average probability of each class, times each row's `factor`."""

        def quantity(values: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
            proba, gradient, _ = response(self.predictor.model.link, values, self.classes)
            return (proba, gradient) if factor is None else (proba * factor[rows], gradient * factor[rows])

        return self.average(index, quantity, len(self.classes))

    def report(
        self, effect: Effect, terms: Sequence[Any], scale: str, facts: dict[str, str], **table: Any
    ) -> Estimates:
        """The table of an effect, whose interval is found on `scale`."""
        fit, study = self.predictor.fit, self.study
        solution, jacobian, estimate = fit.solution, effect.jacobian, effect.estimate
        remarks = no_remarks(len(estimate))
        error = np.full(len(estimate), np.nan)
        with np.errstate(all="ignore"):
            if fit.covariance is not None:
                variance = self._variance(effect, study.likelihood.scores(study.point), fit.covariance.unseen)
                natural = _quadratic(jacobian, solution.bread)
                error = np.sqrt(np.where(np.abs(variance) <= _ROUNDING**2 * natural, 0.0, variance))
            if scale == "log":
                estimate, error = np.log(estimate), error * divide(1, estimate)
            elif scale == "logit":
                estimate, error = special.logit(np.minimum(estimate, 1)), error * divide(1, estimate * (1 - estimate))
        if (excess := self.predictor.prior_excess()) is not None:
            remarks[_quadratic(jacobian, excess) > 0] = Remark.SEPARATED
        remarks[_rests_on_aliased(jacobian, solution, study.hessian)] = Remark.ALIASED
        over = "the population" if study.drawn is not None else "the sample, weighted to stand for the population"
        facts = self.predictor.facts(self.classes) | {"Averaged over": over} | facts
        if fit.covariance is not None:
            kind = describe_covariance(fit.covariance) if study.problem.clusters else "sandwich"
            facts["Standard errors"] = f"{kind}, for the coefficients and the averaging"
        df = self.predictor.fit.df
        return Estimates._from_normal(terms, estimate, error, scale=scale, facts=facts, remarks=remarks, df=df, **table)

    def _variance(self, effect: Effect, scores: Scores, unseen: np.ndarray | None) -> np.ndarray:
        study, solution = self.study, self.predictor.solution
        response = solution.bread @ effect.jacobian.T
        mean = np.dot(effect.rows, self.weights)[:, None]

        def own(rows: slice) -> np.ndarray:
            return np.dot(((effect.rows[:, rows] - mean) * self.weights[rows]).T, effect.mix.T)

        if study.drawn is None:
            covariance = study.meat(project(scores, response, own))
        else:
            # The whole population was averaged. Add what its own terms bring, alone and with the sample's influence.
            through = project(scores, response)
            spread = np.zeros((len(self.weights), len(effect.estimate)))
            spread[study.drawn] = through
            covariance = study.meat(through) - study.population_meat(spread)
            spread += own(slice(None))
            covariance += study.population_meat(spread)
        beyond_rows = add_optional(solution.prior, unseen)
        return covariance.diagonal() + (0 if beyond_rows is None else _quadratic(response.T, beyond_rows))


def response(link: Link, values: np.ndarray, classes: list[int], with_hessian: bool = False) -> tuple[Any, Any, Any]:
    """The classes' probabilities, (C, m); their gradient in the index, (C, K, m); and if asked, their Hessian."""
    if isinstance(link, Logit) and not with_hessian:  # one exponential, where the general form takes three functions
        both = link.proba(values)
        return both[classes], (both[0] * both[1]) * (2.0 * np.array(classes) - 1)[:, None, None], None
    terms = [link.observed(values, np.full(values.shape[1], c, dtype=np.int16), with_hessian) for c in classes]
    proba, score = np.exp([one.log_p for one in terms]), np.array([one.score for one in terms])
    gradient = proba[:, None] * score
    if not with_hessian:
        return proba, gradient, None
    information = np.array([one.information for one in terms])
    return proba, gradient, gradient[:, :, None] * score[:, None] - proba[:, None, None] * information


def project(scores: Scores, matrix: np.ndarray, extra: Callable[[slice], np.ndarray] | None = None) -> np.ndarray:
    """``scores.rows() @ matrix``, plus the rows of `extra`, without holding the scores."""
    index = scores.source
    result = np.empty((index.n_rows, matrix.shape[1]))

    def fill(rows: slice) -> tuple:
        data, residual, out = index.block(rows), scores.residual[:, rows], result[rows]
        if isinstance(index, LinearIndex) and index.height == 1:  # multiplying first keeps sparse rows sparse
            product = data @ matrix[int(index.intercept) :]
            product += matrix[0] * index.intercept
            np.multiply(product, residual.T, out=out)
        else:
            np.dot(index.rmatvec_rows(data, residual), matrix, out=out)
        if extra is not None:
            out += extra(rows)
        return ()

    sum_blocks(fill, index.n_rows, index.width + sum(matrix.shape))
    return result


def _quadratic(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.einsum("tp,tp->t", vectors @ matrix, vectors)


def _rests_on_aliased(jacobian: np.ndarray, solution: Solution, hessian: np.ndarray) -> np.ndarray:
    """Which effects would differ had other terms of an aliased set been the ones fixed at zero."""
    null = np.eye(len(hessian))[:, solution.aliased] - solution.bread @ hessian[:, solution.aliased]
    scale = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
    size = np.outer(np.linalg.norm(jacobian / scale, axis=1), np.linalg.norm(null.T * scale, axis=1))
    return (np.abs(jacobian @ null) > _ROUNDING * size).any(axis=1)
