"""scikit-learn estimators for samples drawn on the outcome: choice-based, case-control and matched."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import scipy.linalg  # noqa: F401  It loads a BLAS, which a thread limit set after this import must reach.

from skcbs._version import __version__ as __version__

if TYPE_CHECKING:
    from skcbs._deployment.design_file import load_design, save_design
    from skcbs._deployment.export import to_sklearn
    from skcbs._deployment.retarget import retarget
    from skcbs._designs.background import BackgroundSample
    from skcbs._designs.clusters import Dyadic
    from skcbs._designs.matched import MatchedSample
    from skcbs._designs.rates import RandomSample, SamplingRates
    from skcbs._designs.totals import PopulationCounts, PopulationShares
    from skcbs._designs.unknown import UnknownShares
    from skcbs._estimators.conditional_logit import ConditionalLogit
    from skcbs._estimators.corrected import CorrectedClassifier
    from skcbs._estimators.cosslett import CosslettLogit
    from skcbs._estimators.parametric import ParametricLogit
    from skcbs._estimators.prior import PriorCorrectedLogit
    from skcbs._estimators.wesml import WESMLClassifier
    from skcbs._formula.transformer import Formula
    from skcbs._models.discrete_choice import DiscreteChoice
    from skcbs._pipeline import Pipeline, make_pipeline
    from skcbs._pivot import pivot_choices
    from skcbs._results.estimates import Estimates
    from skcbs._sampling.choice_based import ChoiceBasedSampler
    from skcbs._sampling.informative import InformativeSampler
    from skcbs._sampling.pairs import sample_pairs
    from skcbs._sampling.sets import sample_matched_sets


__all__ = [
    "BackgroundSample",
    "ChoiceBasedSampler",
    "ConditionalLogit",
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
    "load_design",
    "make_pipeline",
    "pivot_choices",
    "retarget",
    "sample_matched_sets",
    "sample_pairs",
    "save_design",
    "to_sklearn",
]

# Each name loads on first use, so that a program pays only for the parts that it needs.
_MODULES = ("exceptions", "inspection", "metrics", "planning", "plotting")
_HOMES = {
    "BackgroundSample": "_designs.background",
    "ChoiceBasedSampler": "_sampling.choice_based",
    "ConditionalLogit": "_estimators.conditional_logit",
    "CorrectedClassifier": "_estimators.corrected",
    "CosslettLogit": "_estimators.cosslett",
    "DiscreteChoice": "_models.discrete_choice",
    "Dyadic": "_designs.clusters",
    "Estimates": "_results.estimates",
    "Formula": "_formula.transformer",
    "InformativeSampler": "_sampling.informative",
    "MatchedSample": "_designs.matched",
    "ParametricLogit": "_estimators.parametric",
    "Pipeline": "_pipeline",
    "PopulationCounts": "_designs.totals",
    "PopulationShares": "_designs.totals",
    "PriorCorrectedLogit": "_estimators.prior",
    "RandomSample": "_designs.rates",
    "SamplingRates": "_designs.rates",
    "UnknownShares": "_designs.unknown",
    "WESMLClassifier": "_estimators.wesml",
    "load_design": "_deployment.design_file",
    "make_pipeline": "_pipeline",
    "pivot_choices": "_pivot",
    "retarget": "_deployment.retarget",
    "sample_matched_sets": "_sampling.sets",
    "sample_pairs": "_sampling.pairs",
    "save_design": "_deployment.design_file",
    "to_sklearn": "_deployment.export",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        found = globals()[name] = getattr(import_module(f"skcbs.{_HOMES[name]}"), name)
        return found
    if name in _MODULES:
        return import_module(f"skcbs.{name}")
    raise AttributeError(f"module 'skcbs' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
