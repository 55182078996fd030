"""Ticks for a log axis. This imports matplotlib, so it is itself imported only to draw."""

from typing import Any

from matplotlib import ticker

# Ratios of an axis's two ends. Past the first, ticks at 1, 2 and 5 would be more than eight; short of the second,
# they could be fewer than three.
_WIDE = 300
_NARROW = 10


class _RoundNumbers(ticker.LogLocator):
    """As closely as the axis's range calls for, whenever that is set."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted([vmin, vmax])
        if high > _WIDE * low:
            return super().tick_values(low, high)
        if high > _NARROW * low:
            return ticker.LogLocator(subs=(1, 2, 5), numticks=10).tick_values(low, high)
        evenly = ticker.MaxNLocator(nbins=6, steps=[1, 2, 5, 10]).tick_values(low, high)
        return [tick for tick in evenly if tick > 0]


def plain_log_ticks(axis: Any, formatter: Any) -> None:
    """Round numbers in place of powers of ten."""
    axis.set_major_locator(_RoundNumbers())
    axis.set_major_formatter(formatter)
    axis.set_minor_formatter(ticker.NullFormatter())
