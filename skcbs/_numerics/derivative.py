"""The derivative of a function that can only be evaluated, whatever the scale of its argument."""

from collections.abc import Callable

import numpy as np

_FIRST_STEP = 1e-6  # of the argument's scale. A central difference then errs by about 1e-10, from rounding.
_LEAST_SCALE = 1e-6  # of the spread; an argument that is nearer to zero is taken as zero
_PROBE = 1e-4  # of the spread. A function that this move leaves exactly as it was is constant nearby.
_N_STEPS = 35  # each is e times the last, so they span 15 orders of magnitude
_AGREEMENT = 1e-8  # the relative gap between two successive differences at which they are taken as right


def derivative(function: Callable[[float], float], x: float, spread: float) -> float:
    """f'(x) by central differences, where `spread` is how far x is uncertain. NaN if f is not finite nearby.

    No one step suits every function: 1 / x needs one far below |x|, and exp(x) at a tiny x one far above it. So steps
    start small, clear of any pole or kink, and grow until rounding no longer makes successive differences disagree.
    """

    def difference(step: float) -> float:
        above, below = x + step, x - step
        return (function(above) - function(below)) / (above - below)

    if function(x + _PROBE * spread) == function(x - _PROBE * spread) == function(x):
        return 0.0
    first_step = _FIRST_STEP * np.clip(abs(x), _LEAST_SCALE * spread, spread)
    best = previous = difference(first_step)
    least_gap = np.inf
    # The factor is irrational, so that two differences cannot agree merely by rounding alike.
    for step in first_step * np.exp(np.arange(1, _N_STEPS)):
        slope = difference(step)
        if not np.isfinite(slope):
            break
        gap = abs(slope - previous) / abs(slope) if slope else np.inf
        if gap < least_gap:
            best, least_gap = slope, gap
        if gap < _AGREEMENT:
            break
        previous = slope
    return best
