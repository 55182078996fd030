"""Which part of the correction is made by weights, and which by a shift of the odds."""

from typing import Any, NamedTuple

import numpy as np

from skcbs._designs.strata import Strata
from skcbs._estimators.wrapped.inner import check_converges
from skcbs._numerics.weights import or_ones
from skcbs.exceptions import DesignError, IdentificationError


class SplitWeights(NamedTuple):
    """The part of the design weights that the model is fitted with, if any; and the log of the rest, by class."""

    within: np.ndarray | None
    shift: np.ndarray


def split_weights(strata: Strata, method: str, estimator: Any) -> SplitWeights:
    if not strata.gives_shares:
        raise IdentificationError(
            "Under UnknownShares the population's probabilities cannot be known. Give PopulationShares."
        )
    strata.check_reachable()
    if method == "weights" and not strata.is_uniform:
        check_converges(estimator, strata.class_shares.min())
        return SplitWeights(strata.weights(1 / strata.rarest_weight), np.zeros(strata.n_classes))
    rows = strata.rows
    # The design weights, scaled so that the units of each class weigh 1 on average.
    within = strata.weights() * (strata.class_counts / strata.class_totals).take(rows.outcome)
    varies = not np.allclose(within, or_ones(rows.frequency, len(within)), rtol=1e-9, atol=0)
    if varies and method == "prior":
        raise DesignError(
            "method='prior' shifts every row's odds alike, but these rates vary by cell or by row. Use "
            "method='auto', which weights for that, or PriorCorrectedLogit, which gives each row its own offset."
        )
    # The prior correction: minus the log of each class's rate, up to a constant (Elkan 2001).
    shift = np.log(strata.class_shares / strata.class_counts)
    return SplitWeights(within if varies else None, shift)
