"""Horizontal intervals that end in an arrow where they leave the axes."""

from typing import Any

import numpy as np

from skcbs._results.scale import Scale

# How far an axis reaches past the outermost estimates. Ordinary intervals fit with room to spare, and one that is
# wider would squeeze the others: a factor of 30 for ratios, and otherwise ten times the spread of the picture.
_RATIO_REACH = np.log(30)
_SPREADS = 10


def axis_range(values: np.ndarray, no_effect: float, scale: Scale) -> np.ndarray:
    """The two ends of an axis that shows every estimate, no effect, and the bounds that are not far from them.

    `values` holds the estimates, the lower bounds and the upper bounds along its first axis.
    """
    with np.errstate(all="ignore"):
        if scale is Scale.LOG:
            values, no_effect = np.log(values), np.log(no_effect)
        estimate, low, high = values
        widths = _finite(high - low)

    # 1. Each row must show its estimate, or else a bound.
    either_bound = np.where(np.isfinite(low), low, high)
    anchors = np.where(np.isfinite(estimate), estimate, either_bound)
    needed = _finite(anchors, no_effect)
    if not needed.size:
        return np.full(2, np.nan)

    # 2. Add the bounds that are within reach.
    if scale is Scale.LOG:
        reach = _RATIO_REACH
    elif widths.size:
        reach = _SPREADS * max(np.median(widths), np.ptp(needed))
    else:
        reach = np.inf
    bounds = _finite(low, high)
    is_near = (bounds >= needed.min() - reach) & (bounds <= needed.max() + reach)
    shown = _finite(needed, bounds[is_near])

    # 3. An interval that is cut off needs some length before its arrow.
    room = (np.ptp(shown) or 1.0) / 4
    shown = _finite(shown, anchors[low < shown.min()] - room, anchors[high > shown.max()] + room)

    # 4. A little more, so that rounding in the change of scale leaves nothing out.
    ends = np.array([shown.min() - room / 100, shown.max() + room / 100])
    with np.errstate(over="ignore"):
        return scale.inverse(ends)


def draw_intervals(ax: Any, values: np.ndarray, heights: np.ndarray, limits: np.ndarray, style: dict[str, Any]) -> Any:
    """Draw one fit, and return its ``ErrorbarContainer``. The arrows follow later changes of the axis's limits."""
    estimate, low, high = values
    # matplotlib takes distances from the estimate, and can draw none that is infinite or negative.
    # So it is given only what lies within the limits, for the markers and caps. The bars are laid out below.
    is_within = (values >= limits[0]) & (values <= limits[1])
    inner_estimate, inner_low, inner_high = np.where(is_within, values, np.nan)
    distances = np.maximum([inner_estimate - inner_low, inner_high - inner_estimate], 0)
    errorbar = ax.errorbar(inner_estimate, heights, xerr=distances, **style)
    (bars,) = errorbar.lines[2]
    arrow = {"color": bars.get_color()[0], "linestyle": "none", "markersize": 5, "clip_on": False}
    arrows = [ax.plot([], [], marker=marker, in_layout=False, **arrow)[0] for marker in "<>"]

    def cut_at_edges(ax: Any) -> None:
        left, right = ax.get_xlim()
        ends = np.clip([low, high], *sorted([left, right]))
        # A missing bound leaves half an interval.
        ends = np.where(np.isnan(ends), estimate, ends)
        bars.set_segments([[(start, y), (stop, y)] for start, stop, y in zip(*ends, heights, strict=True)])
        leaving = [low < min(left, right), high > max(left, right)]
        if ax.xaxis_inverted():
            leaving.reverse()
        for heads, edge, leaves in zip(arrows, (left, right), leaving, strict=True):
            heads.set_data(np.full(leaves.sum(), edge), heights[leaves])

    ax.update_datalim([(limit, heights[0]) for limit in limits])
    ax.autoscale_view(scaley=False)
    cut_at_edges(ax)
    ax.callbacks.connect("xlim_changed", cut_at_edges)
    return errorbar


def _finite(*arrays: np.ndarray | float) -> np.ndarray:
    values = np.concatenate([np.ravel(array) for array in arrays])
    return values[np.isfinite(values)]
