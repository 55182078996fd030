"""scikit-learn estimators for samples drawn on the outcome: choice-based, case-control and matched."""

from importlib import import_module
from types import ModuleType

from skcbs._designs.clusters import Dyadic
from skcbs._designs.matched import MatchedSample
from skcbs._designs.rates import RandomSample, SamplingRates
from skcbs._designs.totals import PopulationCounts, PopulationShares
from skcbs._designs.unknown import UnknownShares
from skcbs._estimators.corrected import CorrectedClassifier
from skcbs._estimators.cosslett import CosslettLogit
from skcbs._estimators.parametric import ParametricLogit
from skcbs._estimators.prior import PriorCorrectedLogit
from skcbs._estimators.wesml import WESMLClassifier
from skcbs._formula import Formula
from skcbs._models.discrete_choice import DiscreteChoice
from skcbs._pipeline import Pipeline, make_pipeline
from skcbs._results.estimates import Estimates
from skcbs._sampling.choice_based import ChoiceBasedSampler
from skcbs._sampling.informative import InformativeSampler
from skcbs._sampling.pairs import sample_pairs

__version__ = "0.1.0"

__all__ = [
    "ChoiceBasedSampler",
    "CorrectedClassifier",
    "CosslettLogit",
    "DiscreteChoice",
    "Dyadic",
    "Estimates",
    "Formula",
    "InformativeSampler",
    "MatchedSample",
    "ParametricLogit",
    "Pipeline",
    "PopulationCounts",
    "PopulationShares",
    "PriorCorrectedLogit",
    "RandomSample",
    "SamplingRates",
    "UnknownShares",
    "WESMLClassifier",
    "make_pipeline",
    "sample_pairs",
]


def __getattr__(name: str) -> ModuleType:
    """Load the optional modules on first use, which keeps ``import skcbs`` light."""
    if name not in ("inspection", "metrics", "planning", "plotting"):
        raise AttributeError(f"module 'skcbs' has no attribute {name!r}")
    return import_module(f"skcbs.{name}")
