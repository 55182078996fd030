"""How many controls to draw, and from which cells."""

from skcbs.planning._allocate import allocate
from skcbs.planning._curve import RatioCurve, ratio_curve
from skcbs.planning._refit import smallest_adequate_ratio

__all__ = ["RatioCurve", "allocate", "ratio_curve", "smallest_adequate_ratio"]
