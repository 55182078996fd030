"""The variance that a sandwich misses where a penalty holds a term finite.

A cell with no cases has fitted risks near zero, and so residuals near zero. Their squares then say that its scores do
not vary, though the model expects a case there now and then. An unpenalised fit calls that separation. Under Firth's
penalty or a ridge, a sandwich would give the term a standard error near zero.
"""

import numpy as np

from skcbs._designs.strata import Strata
from skcbs._estimation.cosslett import ProfileEstimate
from skcbs._estimation.estimate import Estimate, Method
from skcbs._estimation.solution import Options, Solution
from skcbs._likelihoods.class_scores import every_class
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._likelihoods.weighted import unit_weights
from skcbs._models.index import index_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import relative_eigh
from skcbs._numerics.weights import weigh

# A ridge that alone holds a coefficient b finite makes up 1 / (1 + |b|) of its curvature, which is well above this.
_HOLDING = 0.02


def unseen_variance(estimate: Estimate, options: Options, squares: np.ndarray | None = None) -> np.ndarray | None:
    """What to add to a meat that was made from the residuals; None unless a penalty may be holding a term finite.

    `squares` is the sum of the units' outer products, if that is at hand.
    """
    if isinstance(estimate, ProfileEstimate):
        # The profile's scores are not those of independent rows, but it has the empty cells of its start.
        return unseen_variance(estimate.start, options)
    if not (options.bias_correction == "firth" or _ridge_holds(estimate.solution)):
        return None
    strata, likelihood = estimate.problem.strata, estimate.likelihood
    if squares is None:
        squares = strata.variance().unit_squares(likelihood.scores(estimate.point))
    if estimate.method is not Method.WEIGHTED or strata.is_uniform:
        return _shortfall(squares, estimate.information)
    assert isinstance(likelihood, RowLikelihood)
    expected = _expected_squares(likelihood, estimate.solution.params, _least_weights(strata))
    return _shortfall(squares, expected)


def _ridge_holds(solution: Solution) -> bool:
    """Whether the user's penalty gives some term a notable part of its curvature."""
    if solution.penalty is None:
        return False
    part_of_curvature = (solution.penalty @ solution.bread).diagonal()
    return bool(part_of_curvature.max() > _HOLDING)


def _shortfall(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """What to add to the scores' sum of squares, where it is less than the model expects.

    In a direction where it is the share s < 1 of that, add the share (1 - s)². An empty cell then gets the model's own
    variance, no direction gets under three quarters of it, and the chance shortfalls of a large sample add O(1 / n).
    """
    shares, directions = relative_eigh(seen, expected, most=1.0)
    lacking = directions * np.minimum(1 - shares, 1)
    return np.dot(lacking, lacking.T)


def _expected_squares(likelihood: RowLikelihood, params: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """``Σ_i w_i Σ_j P_ij w_j s_ij s_ij'``: the weighted scores' sum of squares, as the model expects it.

    s_ij is the score that row i would have in class j, and w_j is that class's entry of `class_weights`.
    """
    index = likelihood.index

    def part(rows: slice) -> tuple:
        data = index.block(rows)
        log_p, scores, _ = every_class(likelihood.link, index_values(index, data, params, rows))
        mass = weigh(np.exp(log_p) * class_weights[:, None], likelihood.weight, rows)
        return (index.gram(data, scores.outer(mass)),)

    return sum_blocks(part, index.n_rows, index.width, index.n_params**2)[0]


def _least_weights(strata: Strata) -> np.ndarray:
    """The least design weight of a unit of each class; of any unit, for an alternative that nobody chose."""
    weights = unit_weights(strata)
    by_class = [weights[strata.rows.outcome == j] for j in range(strata.n_classes)]
    return np.array([own.min() if len(own) else weights.min() for own in by_class])
