"""Scorers, reports, weights and calibration curves that speak of the population, from the rows of a sample."""

from skcbs.metrics._calibration import calibration_curve
from skcbs.metrics._performance import performance
from skcbs.metrics._scorer import population_scorer
from skcbs.metrics._weights import population_weights

__all__ = ["calibration_curve", "performance", "population_scorer", "population_weights"]
