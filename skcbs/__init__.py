"""scikit-learn estimators for samples drawn on the outcome: choice-based, case-control and matched."""

from skcbs._designs.matched import MatchedSample
from skcbs._designs.rates import RandomSample, SamplingRates
from skcbs._designs.totals import PopulationCounts, PopulationShares
from skcbs._designs.unknown import UnknownShares

__version__ = "0.1.0"

__all__ = [
    "MatchedSample",
    "PopulationCounts",
    "PopulationShares",
    "RandomSample",
    "SamplingRates",
    "UnknownShares",
]
