"""The calls and operators of a formula's code, with the answers of arithmetic rather than those of a dtype."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from skcbs._formula.columns import widen_integers

_ARRAYS = (pd.Series, np.ndarray)
# These must count booleans as 0 and 1: NumPy's sum of two is their "or", and pandas' minus is "not".
_COUNTING = {"add", "radd", "sub", "rsub", "subtract", "neg", "negative", "pow"}
# A 64-bit integer that overflows is off by a multiple of 2**64; rounding a float in its range, by far less.
_OVERFLOW_ERROR = 2.0**63


def calculate(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function or a method. Integers stay exact, unless the answer does not fit one."""
    if function is operator.xor:
        _refuse_caret_as_power(args)
    if function is operator.invert:
        _refuse_tilde_on_integers(args)
    operands = operands_of(function, args)
    is_method = len(operands) > len(args)

    def call(values: Any) -> Any:
        if is_method:
            return getattr(values[0], function.__name__)(*values[1:], **kwargs)
        return function(*values, **kwargs)

    # 1. Count booleans as integers, and widen floats.
    if _counts_booleans(function):
        operands = _convert(operands, "b", np.int64)
    if isinstance(function, np.ufunc) or function in (operator.add, operator.sub, operator.mul, operator.pow):
        operands = _convert(operands, "f", np.float64)
    if not _has_integers(operands):
        return call(operands)

    # 2. Compute with 64-bit integers.
    operands = _map_arrays(operands, "iu", widen_integers)
    try:
        exact = call(operands)
    except (OverflowError, ValueError):  # a constant beyond 64 bits, or a negative power
        return call(as_floats(operands))
    if not _has_integers(exact) or not isinstance(exact, _ARRAYS):
        return exact

    # 3. Integers overflow silently. Compute again with floats, and take that answer if the two are far apart.
    try:
        rounded = call(as_floats(operands))
    except (TypeError, IndexError):  # bit operations and indices, which only integers have
        return exact
    if np.shape(rounded) != exact.shape:
        return exact
    overflowed = np.any(np.abs(np.asarray(rounded, dtype=float) - np.asarray(exact)) >= _OVERFLOW_ERROR)
    return rounded if overflowed else exact


def operands_of(function: Callable[..., Any], args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments, after the array whose method this is, if it is one."""
    owner = getattr(function, "__self__", None)
    return (owner, *args) if isinstance(owner, _ARRAYS) else args


def as_floats(values: Any) -> Any:
    """The values, with every array of numbers or booleans as float64."""
    return _convert(values, "biuf", np.float64)


def _counts_booleans(function: Callable[..., Any]) -> bool:
    """Whether the function must be given booleans as the integers 0 and 1."""
    if getattr(function, "__name__", None) in _COUNTING:
        return True
    # A function such as exp would answer for booleans in half precision. NumPy's code for a boolean is "?".
    return isinstance(function, np.ufunc) and not any(loop.startswith("?") for loop in function.types)


def _has_integers(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_has_integers, values))
    return isinstance(values, _ARRAYS) and values.dtype.kind in "iu"


def _convert(values: Any, kinds: str, dtype: type) -> Any:
    return _map_arrays(values, kinds, lambda array: array if array.dtype == dtype else array.astype(dtype))


def _map_arrays(values: Any, kinds: str, convert: Callable[[Any], Any]) -> Any:
    """Convert the arrays whose dtype is of these kinds, in lists too."""
    if type(values) in (list, tuple):
        return type(values)(_map_arrays(value, kinds, convert) for value in values)
    if isinstance(values, _ARRAYS) and values.dtype.kind in kinds:
        return convert(values)
    return values


def _refuse_caret_as_power(operands: tuple[Any, ...]) -> None:
    if not all(np.asarray(operand).dtype == bool for operand in operands):
        raise ValueError(
            "inside a term the code is Python, where ^ is not a power but an exclusive or. Write ** for a power, as "
            "in I(x**2), or != to compare two 0/1 columns."
        )


def _refuse_tilde_on_integers(operands: tuple[Any, ...]) -> None:
    if _has_integers(operands):
        raise ValueError("~ turns the integers 0 and 1 into -1 and -2. For 'not x', write x == 0.")
