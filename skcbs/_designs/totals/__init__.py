"""The designs that know each stratum's total in the population, and the `Strata` that they give."""

from skcbs._designs.totals.counts import PopulationCounts
from skcbs._designs.totals.shares import PopulationShares

__all__ = ["PopulationCounts", "PopulationShares"]
