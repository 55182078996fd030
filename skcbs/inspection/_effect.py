"""Population averages under a model, and their standard errors, by influence functions.

An average is m = Σ w_i q_i(θ), with weights w that sum to 1. It errs because the rows are a sample, and because θ is
estimated. For a smooth function f of such averages, row i's influence has a term for each (Graubard and Korn 1999,
"Predictive margins with survey data"):

    z_i = (∂f/∂m) w_i (q_i − m)  +  (∂f/∂θ) B u_i,

where u_i is the row's score and B the fit's bread. The design's meat turns the z_i into a covariance, as it does for
the scores of a fit.

Within a subgroup, w sums to 1 over its rows and is 0 elsewhere. The second term still runs over every row, and the
design is still that of the whole sample: this is a domain estimate (Särndal, Swensson and Wretman 1992, ch. 10).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skcbs._designs.background import BackgroundStrata
from skcbs._estimation.solution import Solution
from skcbs._estimators.header import describe_covariance
from skcbs._inputs.messages import listing
from skcbs._likelihoods.class_scores import SoftmaxScores, rmatvec_by_group
from skcbs._likelihoods.scores import Scores
from skcbs._models.index import Index
from skcbs._models.logit import Softmax
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.weights import weigh
from skcbs._results.estimates import Estimates
from skcbs._results.remarks import Remark, no_remarks
from skcbs._results.scale import Scale
from skcbs.inspection._delta import Effect
from skcbs.inspection._predictor import Predictor
from skcbs.inspection._projection import project
from skcbs.inspection._response import response
from skcbs.inspection._study import Study
from skcbs.inspection._subgroups import LEAST_SIZE, Subgroups

_ROUNDING = 1e-5  # a relative size that is only the error of the solver or of a finite difference

# Only the terms' own variances are shown, and a meat finds their covariances too. Batches keep that cost linear.
_TERMS_PER_BATCH = 128


@dataclass(frozen=True)
class AveragedBlock:
    """A block of m averaged rows: its `data` in the index, the index's `values`, (K, m), and the rows' `weights`."""

    index: Index
    rows: slice
    data: Any
    values: np.ndarray
    weights: np.ndarray
    subgroup: np.ndarray | None
    n_subgroups: int

    def jacobian(self, gradients: np.ndarray) -> np.ndarray:
        """Σ w_i Z_i' g_i in each subgroup, (Q, G, P), for gradients in the index of shape (Q, K, m)."""
        weighted = (gradient * self.weights for gradient in gradients)
        return np.array([rmatvec_by_group(self.index, self.data, g, self.subgroup, self.n_subgroups) for g in weighted])

    def score_sums(self, proba: np.ndarray, classes: list[int], factors: np.ndarray) -> np.ndarray:
        """Σ w_i a_ic Z_i' s_ic, (G, C, P), for factors a, (C, m), and the scores s of a softmax at `proba`."""
        weighted = factors * self.weights
        return SoftmaxScores(proba).sums(self.index, self.data, classes, weighted, self.subgroup, self.n_subgroups)


Quantity = Callable[[AveragedBlock], tuple[np.ndarray, np.ndarray]]
"""Gives Q numbers per row, (Q, m), and the jacobian of their weighted sum in each subgroup, (Q, G, P)."""


class Averager:
    """Takes population averages over the rows of a study, within each subgroup, and reports them."""

    def __init__(self, study: Study, classes: list[int], subgroups: Subgroups) -> None:
        self.study = study
        self.predictor = study.predictor
        self.classes = classes
        self.subgroups = subgroups
        self.weights = subgroups.normalise(study.weights())

    @classmethod
    def of(
        cls, model: Any, X: Any, y: Any, pos_label: Any, sample_weight: Any, cells: Any, cluster: Any, by: Any = None
    ) -> "Averager":
        """From the arguments of a public function."""
        predictor = Predictor.of(model)
        predictor.estimator._check_level()
        study = Study.of(predictor, X, y, sample_weight, cells, cluster)
        return cls(study, predictor.classes(pos_label), Subgroups.of(by, X, study))

    def average(self, index: Index, quantity: Quantity, size: int) -> Effect:
        """m = Σ w_i q_i and ∂m/∂θ = Σ w_i ∂q_i/∂θ, for a quantity that gives `size` numbers per row.

        The terms run by number, and within it by subgroup. A term's `mix` applies to the rows of its own subgroup.
        """
        params, subgroups = self.predictor.solution.params, self.subgroups
        by_row = np.empty((size, index.n_rows))

        def block_sums(rows: slice) -> tuple:
            data, weights = index.block(rows), self.weights[rows]
            subgroup = None if subgroups.codes is None else subgroups.codes[rows]
            block = AveragedBlock(index, rows, data, index.matvec(data, params), weights, subgroup, len(subgroups))
            by_row[:, rows], jacobian = quantity(block)
            return subgroups.sums(by_row[:, rows], weights, rows).ravel(), jacobian.reshape(-1, index.n_params)

        n_terms = size * len(subgroups)
        with np.errstate(all="ignore"):
            estimate, jacobian = sum_blocks(block_sums, index.n_rows, index.width + 2 * size, n_terms * index.n_params)
        mix = sparse.eye_array(size, format="csr")[np.arange(size).repeat(len(subgroups))]
        return Effect(estimate, jacobian, mix, by_row)

    def risks(self, index: Index, factor: np.ndarray | None = None) -> Effect:
        """The average probability of each class, times each row's `factor`."""
        link, classes = self.predictor.model.link, self.classes

        def of_any_link(block: AveragedBlock) -> tuple[np.ndarray, np.ndarray]:
            risk = response(link, block.values, classes)
            return weigh(risk.proba, factor, block.rows), block.jacobian(weigh(risk.gradient, factor, block.rows))

        def of_softmax(block: AveragedBlock) -> tuple[np.ndarray, np.ndarray]:
            proba = link.proba(block.values)
            risk = weigh(proba[classes], factor, block.rows)
            return risk, block.score_sums(proba, classes, risk).swapaxes(0, 1)  # ∇p = p ∇ log p

        return self.average(index, of_softmax if isinstance(link, Softmax) else of_any_link, len(classes))

    def report(
        self, effect: Effect, terms: Sequence[Any], scale: Scale, facts: dict[str, str], **table: Any
    ) -> Estimates:
        """The table of an effect, whose interval is found on `scale`."""
        terms = self.subgroups.terms(terms)
        remarks = self._remarks(effect)
        too_small = self.subgroups.too_small(self.study)
        with np.errstate(all="ignore"):
            variance = self._reported_variance(effect, too_small)
            estimate, error = scale.transform(effect.estimate, np.sqrt(variance))
        _refuse_negative((variance < 0) & (remarks == Remark.NONE), terms)
        return Estimates._from_normal(
            terms,
            estimate,
            error,
            scale=scale,
            facts=self._facts(facts, too_small),
            remarks=remarks,
            df=self.predictor.fit.df,
            **table,
        )

    def _facts(self, extra: dict[str, str], too_small: np.ndarray) -> dict[str, str]:
        facts = self.predictor.facts(self.classes)
        if isinstance(self.study.averaged.strata, BackgroundStrata):
            facts["Averaged over"] = "the background"
        elif self.study.drawn is None:
            facts["Averaged over"] = "the sample, weighted to stand for the population"
        else:
            facts["Averaged over"] = "the population"
        facts |= extra
        covariance = self.predictor.fit.covariance
        if covariance is not None:
            kind = describe_covariance(covariance) if self.study.problem.clusters else "sandwich"
            facts["Standard errors"] = f"{kind}, for the coefficients and the averaging"
        if too_small.any():
            names = listing(np.array(self.subgroups.names)[too_small])
            facts["No interval"] = f"{names} (in effect, under {LEAST_SIZE} rows or clusters)"
        return facts

    def _remarks(self, effect: Effect) -> np.ndarray:
        """Mark the effects that rest on separated or aliased terms."""
        remarks = no_remarks(len(effect.estimate))
        excess = self.predictor.prior_excess()
        if excess is not None:
            remarks[_quadratic(effect.jacobian, excess) > 0] = Remark.SEPARATED
        remarks[_rests_on_aliased(effect.jacobian, self.predictor.solution, self.study.hessian)] = Remark.ALIASED
        return remarks

    def _reported_variance(self, effect: Effect, too_small: np.ndarray) -> np.ndarray:
        fit, study = self.predictor.fit, self.study
        variance = np.full(len(effect.estimate), np.nan)
        if fit.covariance is None:
            return variance
        scores = study.likelihood.scores(study.point)
        # Every row has an influence on every subgroup. One subgroup at a time keeps those to the size of one table's.
        for position in np.flatnonzero(~too_small).tolist():
            terms = np.arange(position, len(variance), len(self.subgroups))
            # A clustered meat is repaired as a whole, where it is not positive, so its terms stay together.
            n_batches = 1 if study.problem.clusters else math.ceil(len(terms) / _TERMS_PER_BATCH)
            for batch in np.array_split(terms, n_batches):
                variance[batch] = self._variance(effect.take(batch), position, scores)
        # The design can fix an effect, as known shares fix the average risk. Its variance is then only rounding.
        model_variance = _quadratic(effect.jacobian, fit.solution.bread)
        is_fixed = np.abs(variance) <= _ROUNDING**2 * model_variance
        return np.where(is_fixed, 0.0, variance)

    def _variance(self, effect: Effect, subgroup: int, scores: Scores) -> np.ndarray:
        """One subgroup's variance of Σ z_i, with z_i = a_i + c_i: the terms of the averaging and of the coefficients.

        Where a sampler drew the fitted rows, the a_i run over its whole population and the c_i over the sample. With
        M the sample's meat and M₀ the population's, and c_i = 0 outside the sample, the covariance is then
        M(c) + [M₀(a + c) − M₀(c)]. The bracket is the variance of Σ a_i and its covariances with Σ c_i.

        Two parts of the coefficients' meat belong to no row, and are added last: that of the prior on separated
        terms, and the `unseen` variance of terms that a penalty holds finite.
        """
        study, solution = self.study, self.predictor.solution
        lever = solution.bread @ effect.jacobian.T  # B (∂f/∂θ)', so that c_i = u_i' lever
        influence = project(scores, lever)
        if study.drawn is None:
            self._add_averaging(influence, effect, subgroup)
            covariance = study.meat(influence)
        else:
            in_population = np.zeros((len(self.weights), len(effect.estimate)))
            in_population[study.drawn] = influence
            covariance = study.meat(influence) - study.population_meat(in_population)
            self._add_averaging(in_population, effect, subgroup)
            covariance += study.population_meat(in_population)
        variance = covariance.diagonal()
        if study.unseen is not None:
            variance = variance + _quadratic(lever.T, study.unseen)
        if solution.prior is not None:
            variance = variance + (lever * (solution.prior @ lever)).sum(axis=0)
        return variance

    def _add_averaging(self, influence: np.ndarray, effect: Effect, subgroup: int) -> None:
        """Add a_i = (∂f/∂m) w_i (q_i − m) to the influences of the subgroup's rows."""
        members = self.subgroups.members(subgroup)
        mix, values = effect.averages_used()
        values, weights = values[:, members], self.weights[members]
        mean = np.dot(values, weights)[:, None]
        own = influence[members]

        def add(rows: slice) -> tuple:
            deviations = (values[:, rows] - mean) * weights[rows]
            own[rows] += np.dot(deviations.T, mix.T)
            return ()

        sum_blocks(add, len(weights), sum(mix.shape))
        influence[members] = own


def _refuse_negative(is_negative: np.ndarray, terms: Sequence[Any]) -> None:
    """Under a sampler the variance is a difference of meats, which few clusters can leave below zero."""
    if is_negative.any():
        negative = [term for term, flagged in zip(terms, is_negative, strict=True) if flagged]
        raise ValueError(
            f"The estimated variance of {listing(negative)} is negative: there are too few clusters or rows to tell "
            "the noise of the draw from that of the population. If a sampler drew the rows, fit the drawn rows with "
            "its design_, and pass those rows here."
        )


def _quadratic(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """v' A v for each row v of `vectors`."""
    return np.einsum("tp,tp->t", vectors @ matrix, vectors)


def _rests_on_aliased(jacobian: np.ndarray, solution: Solution, hessian: np.ndarray) -> np.ndarray:
    """Which effects would differ had other terms of an aliased set been the ones fixed at zero.

    For an aliased term k, the parameters can move along e_k − B H e_k without changing the fit. An effect is estimable
    only if its gradient is orthogonal to every such direction (Searle 1971, ch. 5).
    """
    null = np.eye(len(hessian))[:, solution.aliased] - solution.bread @ hessian[:, solution.aliased]
    # Lengths are taken in units of each term's information, so that the columns' units do not matter.
    scale = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
    gradient_lengths = np.linalg.norm(jacobian / scale, axis=1)
    null_lengths = np.linalg.norm(null.T * scale, axis=1)
    limit = _ROUNDING * np.outer(gradient_lengths, null_lengths)
    return (np.abs(jacobian @ null) > limit).any(axis=1)
