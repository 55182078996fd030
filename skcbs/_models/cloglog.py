"""The complementary log-log link."""

import numpy as np

from skcbs._models.link import Link, Terms

_LEAST_INDEX = -700.0  # exp underflows soon below this
_MOST_INDEX = 300.0  # under half the way to where exp overflows, so that products of two hazards stay finite
_SMALL_HAZARD = 1e-4  # below which two terms of a series are more exact than a difference that cancels


class Cloglog(Link):
    """P(y = 1) = 1 − exp(−h), for the hazard h = exp(index) (McCullagh and Nelder 1989, section 4.3).

    A control has log probability −h, score −h and information h.
    A case has log probability log(1 − exp(−h)), score s = h / (exp(h) − 1) and information s (s + h − 1).
    """

    name = "cloglog"
    symmetric = False
    is_concave = True

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        case = outcome == 1
        hazard = np.exp(np.clip(index[0], _LEAST_INDEX, _MOST_INDEX))
        survival = np.exp(-hazard)
        risk = -np.expm1(-hazard)

        # Take the log through whichever of the two is smaller, since that one has all its digits.
        log_of_high_risk = np.log1p(-np.minimum(survival, 0.5))
        log_risk = np.where(survival < 0.5, log_of_high_risk, np.log(risk))
        log_risk += np.minimum(index[0] - _LEAST_INDEX, 0.0)  # what the clip cut off, where log risk is the index
        log_p = np.where(case, log_risk, -hazard)

        slope = hazard * survival / risk
        score = np.where(case, slope, -hazard)[None]
        if not with_hessian:
            return Terms(log_p, score, None)

        # The gap is s + h − 1, which is h / 2 + h² / 12 + O(h⁴).
        series = hazard * (0.5 + hazard / 12)
        gap = np.where(hazard < _SMALL_HAZARD, series, slope + hazard - 1.0)
        return Terms(log_p, score, np.where(case, slope * gap, hazard)[None, None])

    def index_of(self, shares: np.ndarray) -> np.ndarray:
        # From the smaller share, which has all its digits.
        if shares[1] < 0.5:
            return np.log(-np.log1p(-shares[1:]))
        return np.log(-np.log(shares[:1]))
