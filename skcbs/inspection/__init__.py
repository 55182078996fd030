"""Risks, effects and tests from a fitted estimator or pipeline, for the population that it speaks of."""

from skcbs.inspection._hypotheses import TestResult, specification_test, wald_test
from skcbs.inspection._marginal import elasticities, marginal_effects
from skcbs.inspection._risk import RiskBounds, risk, risk_bounds
from skcbs.inspection._scenarios import contrast, shares

__all__ = [
    "RiskBounds",
    "TestResult",
    "contrast",
    "elasticities",
    "marginal_effects",
    "risk",
    "risk_bounds",
    "shares",
    "specification_test",
    "wald_test",
]
