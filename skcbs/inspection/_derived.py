"""Functions of the coefficients, by the delta method: Var f(b) = g' V g, where g is the gradient of f."""

from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np

from skcbs._docstrings import with_shared_text
from skcbs._estimators.coefficients import Coefficients
from skcbs._estimators.header import INTERVALS
from skcbs._inputs.messages import listing
from skcbs._numerics.derivative import derivative
from skcbs._results.estimates import Estimates
from skcbs._results.remarks import Remark
from skcbs._results.scale import Scale
from skcbs.inspection._predictor import Predictor

Function = Callable[[Mapping[str, float]], float]

_MOST_LISTED = 20
_FAR_MOVES = (-1e3, -1.0, 1.0, 1e3)  # in multiples of 1 + |b|, for a term that the data do not pin down


@with_shared_text
def derived(model: Any, function: Function | Mapping[str, Function], *, level: float = 0.95) -> Estimates:
    """Estimate a function of the coefficients, such as a value of time, with its standard error by the delta method.

    The interval is symmetric, and the p-value is against 0. For an odds ratio, derive its logarithm and exponentiate
    the limits. A result that depends on a separated, aliased or unidentified term has that term's remark.

    Parameters
    ----------
    $fitted_model
    function : callable, or dict of str to callable
        Each takes a mapping from term to coefficient, as ``summary()`` shows them, and returns one number.
    $interval_level

    Returns
    -------
    Estimates
        A term for each key of a dict. A lone function gives one term, "derived".

    See Also
    --------
    wald_test : Tests several coefficients at once.
    contrast : Compares risks, averaged over the population.

    References
    ----------
    Oehlert, G. W. (1992). A note on the delta method. The American Statistician 46, 27–29.

    Examples
    --------
    >>> from skcbs import PriorCorrectedLogit, UnknownShares, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> model = PriorCorrectedLogit(UnknownShares()).fit(exposed, [1] * 50 + [0] * 50)
    >>> row = inspection.derived(model, {"two doses": lambda c: 2 * c["x0"]})["two doses"]
    >>> round(row.estimate, 3), round(row.std_error, 3)
    (3.584, 0.913)
    """
    predictor = Predictor.of(model)
    functions = function if isinstance(function, Mapping) else {"derived": function}
    if not functions or not all(map(callable, functions.values())):
        raise TypeError(
            "function must be a function of the coefficients, such as lambda c: c['time'] / c['cost'], or a dict of "
            f"them; got {function!r}."
        )
    summary = predictor.estimator.summary(level)
    with np.errstate(all="ignore"):
        rows = [_Derived(name, each, predictor.coefficients).row() for name, each in functions.items()]
    estimates, errors, remarks = zip(*rows, strict=True)
    return Estimates._from_normal(
        list(functions),
        np.array(estimates),
        np.array(errors),
        level=level,
        scale=Scale.IDENTITY,
        quantity="estimate",
        title="Functions of the coefficients",
        facts={**summary.facts, INTERVALS: "delta method"},
        remarks=np.array(remarks, dtype=object),
        df=predictor.fit.df,
        in_sets=summary._in_sets,
    )


class _Values(Mapping[str, float]):
    """Coefficients by term. It notes which were `read`, since only those need derivatives."""

    def __init__(self, positions: dict[str, int], params: np.ndarray) -> None:
        self._positions, self._params = positions, params
        self.read: set[int] = set()

    def __getitem__(self, term: str) -> float:
        if term not in self._positions:
            close = get_close_matches(str(term), self._positions, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise KeyError(f"{term!r} is not among the terms, {listing(self._positions, _MOST_LISTED)}.{hint}")
        self.read.add(self._positions[term])
        return self._params[self._positions[term]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


class _Derived:
    """One of the user's functions, at a fit's coefficients."""

    def __init__(self, name: str, function: Function, coefficients: Coefficients) -> None:
        self.name, self.function, self.coefficients = name, function, coefficients
        self.positions = {term: position for position, term in enumerate(coefficients.terms)}
        self.error: Exception | None = None  # the last that the function raised

    def row(self) -> tuple[float, float, str]:
        """The estimate, its standard error and its remark."""
        coefficients = self.coefficients
        values = _Values(self.positions, coefficients.params)
        estimate = self._evaluate(values)
        read = sorted(values.read)
        for remark in (Remark.NOT_IDENTIFIED, Remark.ALIASED, Remark.SEPARATED):
            if any(coefficients.remarks[term] == remark and self._depends_on(term, estimate) for term in read):
                return estimate, np.nan, remark
        if not np.isfinite(estimate):
            at = {coefficients.terms[term]: float(coefficients.params[term]) for term in read}
            raise ValueError(f"The function {self.name!r} has no finite value at the estimates, {at}.") from self.error
        if coefficients.covariance is None:
            return estimate, np.nan, Remark.NONE

        errors = coefficients.std_errors
        varying = [term for term in read if errors[term] > 0]
        gradient = np.array(
            [derivative(partial(self._with, term), coefficients.params[term], errors[term]) for term in varying]
        )
        variance = gradient @ coefficients.covariance[np.ix_(varying, varying)] @ gradient
        return estimate, np.sqrt(np.maximum(variance, 0.0)), Remark.NONE

    def _evaluate(self, values: _Values) -> float:
        """NaN outside the function's domain, where `math` raises an error and NumPy does not."""
        try:
            result = self.function(values)
        except (ArithmeticError, ValueError) as error:
            self.error = error
            return np.nan
        if np.ndim(result) or np.asarray(result).dtype.kind not in "fiu":
            raise TypeError(
                f"The function {self.name!r} must return one number; got {result!r}. For several, pass a dict of "
                "functions."
            )
        return float(result)

    def _with(self, term: int, value: float) -> float:
        """The function, with one coefficient changed."""
        params = self.coefficients.params.copy()
        params[term] = value
        return self._evaluate(_Values(self.positions, params))

    def _depends_on(self, term: int, estimate: float) -> bool:
        """Having read a term is not enough, since ``dict(c)`` reads them all."""
        value = np.nan_to_num(self.coefficients.params[term])
        return any(self._with(term, value + move * (1 + abs(value))) != estimate for move in _FAR_MOVES)
