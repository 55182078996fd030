"""The weighted likelihood, Σ w_i log P(y_i | x_i) with w_i = 1 / π_i (Manski and Lerman 1977)."""

import numpy as np

from skcbs._designs.strata import Strata
from skcbs._likelihoods.problem import Problem
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._numerics.weights import unweigh


def weighted_likelihood(problem: Problem) -> RowLikelihood:
    """Weights are scaled so that the rarest class has mean weight 1, which puts the sum on a sample's scale."""
    strata = problem.strata
    weights = strata.rows.frequency
    if not strata.is_uniform:
        weights = strata.population_weights(1 / strata.rarest_weight)
    return RowLikelihood(problem.index, problem.link, strata.rows.outcome, weights, strata.class_shares)


def unit_weights(strata: Strata) -> np.ndarray:
    """The weight of one unit of each row, on the scale of `weighted_likelihood`."""
    return unweigh(strata.weights(1 / strata.rarest_weight), strata.rows.frequency)
