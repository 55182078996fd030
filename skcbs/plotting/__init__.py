"""Pictures of calibration, coefficients and the ratio curve. Drawing needs matplotlib, the ``plot`` extra."""

from skcbs.plotting._calibration import CalibrationDisplay
from skcbs.plotting._coefficients import CoefficientDisplay
from skcbs.plotting._ratio_curve import RatioCurveDisplay

__all__ = ["CalibrationDisplay", "CoefficientDisplay", "RatioCurveDisplay"]
