"""The complementary log-log link."""

import numpy as np

from skcbs._models.link import Link, Terms


class Cloglog(Link):
    """P(y = 1) = 1 - exp(-exp(index))."""

    name = "cloglog"
    symmetric = False

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        case = outcome == 1
        hazard = np.exp(np.clip(index[0], -700.0, 300.0))
        survival, risk = np.exp(-hazard), -np.expm1(-hazard)
        log_risk = np.where(survival < 0.5, np.log1p(-np.minimum(survival, 0.5)), np.log(risk))
        log_risk += np.minimum(index[0] + 700.0, 0.0)
        slope = hazard * survival / risk
        information = None
        if with_hessian:
            # The series stands in where slope + hazard - 1 would cancel.
            gap = np.where(hazard < 1e-4, hazard * (0.5 + hazard / 12), slope + hazard - 1.0)
            information = np.where(case, slope * gap, hazard)[None, None]
        return Terms(np.where(case, log_risk, -hazard), np.where(case, slope, -hazard)[None], information)

    def index_of(self, shares: np.ndarray) -> np.ndarray:
        return np.log(-np.log1p(-shares[1:]) if shares[1] < 0.5 else -np.log(shares[:1]))
