"""The names that a formula's code can use: formulaic's, a few of them replaced, and pandas as ``pd``."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues
from formulaic.transforms import TRANSFORMS, basis_spline, hashed, stateful_transform

from skcbs._inputs.messages import listing


@dataclass(frozen=True)
class Categorised:
    """What ``C(...)`` was given. formulaic's own would code a new or missing level as a row of zeros."""

    data: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True


def _hashed(data: Any, levels: int, contrasts: Any = None, *, spans_intercept: bool = False, **options: Any) -> Any:
    buckets = np.array(hashed(data, levels, **options))
    return Categorised(buckets, contrasts, range(levels), spans_intercept)


@stateful_transform
def _basis_spline(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "extend",
    _state: Any = None,
) -> Any:
    """formulaic's ``bs``, but by default extending the end polynomials, as in R: a population outreaches its sample."""
    knots = None if knots is None else sorted(knots)
    basis = partial(basis_spline, df=df, knots=knots, degree=degree, include_intercept=include_intercept, _state=_state)
    if not _state:
        # Under "clip" the knots are quantiles of the values within the bounds, as in R.
        basis(x, lower_bound=lower_bound, upper_bound=upper_bound, extrapolation="clip")
        _refuse_outer_knots(_state["knots"], _state["lower_bound"], _state["upper_bound"])

    if extrapolation == "extend":
        # Where tied values put a knot on a bound, the end piece has no width, and so no polynomial to extend.
        padded_knots = _state["knots"]  # each bound degree + 1 times, with the inner knots between
        if padded_knots[degree + 1] == padded_knots[0]:
            x = np.maximum(x, padded_knots[0])
        if padded_knots[-degree - 2] == padded_knots[-1]:
            x = np.minimum(x, padded_knots[-1])
    return basis(x, extrapolation=extrapolation)


def _cubic_spline(name: str) -> Any:
    """formulaic's spline of this name, but admitting that its columns sum to 1, so that the intercept replaces one."""

    @stateful_transform
    def spline(x: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
        basis = TRANSFORMS[name](x, *args, _state=_state, **options)
        return FactorValues(basis, spans_intercept=_state["constraints"] is None)

    return spline


def _refuse_outer_knots(knots: list[float], lower: float, upper: float) -> None:
    outside = [knot for knot in knots if knot < lower or knot > upper]
    if outside:
        raise ValueError(
            f"the knots {listing(outside)} lie outside the range of the fitted rows, {lower:g} to {upper:g}. Drop "
            "those knots, or widen the range with lower_bound= and upper_bound=."
        )


def _exp10(x: Any) -> Any:
    """10**x. formulaic's ``exp10`` is x**10."""
    return np.power(10.0, x)


FUNCTIONS = TRANSFORMS | {"C": Categorised, "hashed": _hashed, "bs": _basis_spline, "exp10": _exp10, "pd": pd}
FUNCTIONS |= {name: _cubic_spline(name) for name in ("cr", "cs", "cc")}
NAMESPACES = ("np", "pd", "contr")
# These keep in `_state` what they learn from the rows of the fit.
LEARNING = {name for name, function in FUNCTIONS.items() if getattr(function, "__is_stateful_transform__", False)}
