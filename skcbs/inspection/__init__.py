"""Risks, effects and tests from a fitted estimator or pipeline, for the population that it speaks of."""

from skcbs.inspection._bounds import RiskBounds, risk_bounds
from skcbs.inspection._derived import derived
from skcbs.inspection._marginal import elasticities, marginal_effects
from skcbs.inspection._profile import profile_intervals
from skcbs.inspection._risk import risk
from skcbs.inspection._scenarios import contrast, shares
from skcbs.inspection._specification import specification_test
from skcbs.inspection._test_result import TestResult
from skcbs.inspection._wald import wald_test

__all__ = [
    "RiskBounds",
    "TestResult",
    "contrast",
    "derived",
    "elasticities",
    "marginal_effects",
    "profile_intervals",
    "risk",
    "risk_bounds",
    "shares",
    "specification_test",
    "wald_test",
]
