"""One estimate with its interval, rounded as a journal would print it."""

import math
import re
from typing import NamedTuple

from skcbs._results.remarks import USABLE, Remark

NO_VALUE = "—"
# From 0.0001 to 999999 a number is shorter written out than with a power of ten.
_PLAIN_POWERS = range(-4, 6)
# An interval that needs more figures than this is rounding error.
_MOST_FIGURES = 8
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Entry(NamedTuple):
    """A row of `Estimates`. Any number may be missing or infinite, and the interval need not be symmetric."""

    estimate: float
    std_error: float
    low: float
    high: float
    p_value: float
    remark: str
    is_ratio: bool

    def reported(self) -> "Entry":
        """Without the numbers that the data do not determine."""
        if self.remark == Remark.FIXED:
            return self._replace(std_error=math.nan, low=math.nan, high=math.nan)
        if self.remark in USABLE:
            return self
        if self.remark == Remark.SEPARATED:
            # The value comes from a prior, but a profile likelihood still has a bound and a test.
            return self._replace(estimate=math.nan, std_error=math.nan)
        return self._replace(estimate=math.nan, std_error=math.nan, low=math.nan, high=math.nan, p_value=math.nan)

    def has_interval(self) -> bool:
        return not (math.isnan(self.low) and math.isnan(self.high))

    def needs_interval(self) -> bool:
        """Whether the interval says more than the standard error does."""
        if self.is_ratio:
            return True
        if not self.has_interval():
            return False
        middle = (self.low + self.high) / 2
        # A millionth of the width is far above rounding error, and far below what is printed.
        is_symmetric = math.isclose(middle, self.estimate, abs_tol=1e-6 * abs(self.high - self.low))
        return not (is_symmetric and math.isfinite(middle) and math.isfinite(self.std_error))

    def margin(self) -> float:
        """The distance to the nearer bound, or else the standard error, or else NaN."""
        distances = [abs(bound - self.estimate) for bound in (self.low, self.high)]
        return min(filter(_is_size, distances), default=self.std_error)

    def with_interval(self, missing: str = NO_VALUE) -> str:
        """As in "2.31 (1.40, 3.82)"."""
        value = self.rounded(self.estimate, missing)
        if not self.has_interval():
            return value
        return f"{value} ({self.rounded(self.low, missing)}, {self.rounded(self.high, missing)})"

    def with_error(self) -> str:
        """As in "0.837 (0.256)"."""
        value = self.rounded(self.estimate)
        if math.isnan(self.std_error):
            return value
        return f"{value} ({self.rounded(self.std_error)})"

    def p_text(self) -> str:
        """Three decimals near the usual levels of a test, and two elsewhere. It is never rounded to 0 or 1."""
        if math.isnan(self.p_value):
            return NO_VALUE
        if self.p_value < 0.001:
            return "<0.001"
        if self.p_value > 0.99:
            return ">0.99"
        if round(self.p_value, 3) < 0.1:
            return f"{self.p_value:.3f}"
        return f"{self.p_value:.2f}"

    def rounded(self, value: float, missing: str = NO_VALUE) -> str:
        """One of the row's numbers, to the precision of the row."""
        if math.isnan(value):
            return missing
        if self.is_ratio:
            return self._rounded_ratio(value)
        return self._rounded_difference(value)

    def _rounded_ratio(self, value: float) -> str:
        """Three figures from 1 up, and two below. A narrow interval gets enough to tell its numbers apart."""
        if not _is_size(value):
            return f"{value:g}"
        figures = 3 if value >= 1 else 2
        decimals = _decimals(value, figures)
        if value < 1:
            decimals = max(decimals, 2)  # 0.996 is 1.00, not 1.0
        is_narrow = self.high < 2 * self.low
        if is_narrow and _is_size(self.margin()):
            decimals = max(decimals, min(_decimals(self.margin(), 1), _decimals(value, _MOST_FIGURES)))
        return _written(value, decimals, size=value)

    def _rounded_difference(self, value: float) -> str:
        """The row's numbers share their decimals: enough for three figures of its size, and two of its margin."""
        sizes = list(filter(_is_size, [abs(self.estimate), self.margin()]))
        size = max(sizes, default=abs(value))
        if math.isinf(value) or size == 0:
            return f"{value:zg}"
        decimals = _decimals(size, 3)
        if _is_size(self.margin()):
            decimals = max(decimals, min(_decimals(self.margin(), 2), _decimals(size, _MOST_FIGURES)))
        return _written(value, decimals, size)


def typeset(numbers: str) -> str:
    """Numbers with their powers of ten and infinities as print has them: 1.2e-05 is 1.2×10⁻⁵."""
    raised = re.sub(r"e([+-]\d+)", lambda power: "×10" + str(int(power[1])).translate(_RAISED), numbers)
    return raised.replace("inf", "∞")


def _is_size(value: float) -> bool:
    return 0 < value < math.inf


def _decimals(value: float, figures: int) -> int:
    """The decimals that show so many significant figures. They are negative where the last is left of the units."""
    power = int(f"{value:.{figures - 1}e}".partition("e")[2])
    return figures - 1 - power


def _written(value: float, decimals: int, size: float) -> str:
    """The value to these decimals, with a power of ten if numbers of this size call for one."""
    if math.floor(math.log10(size)) in _PLAIN_POWERS and abs(value) < 10**_MOST_FIGURES:
        return f"{value:z.{max(decimals, 0)}f}"
    rounded = round(value, decimals)
    if rounded == 0:
        return "0"
    figures = decimals + 1 + math.floor(math.log10(abs(rounded)))
    return f"{rounded:.{min(figures, _MOST_FIGURES) - 1}e}"
