"""Shared wording of errors, and warnings that point at the caller's line."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any

import numpy as np

_is_rereading = ContextVar("is_rereading", default=False)  # warnings.catch_warnings would silence other threads too


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Show the first few items by their repr, so that ``1`` and ``'1'`` can be told apart."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    text = ", ".join(shown[:most])
    if len(shown) > most:
        text += f" and {len(shown) - most} more"
    return text


@contextmanager
def rereading() -> Iterator[None]:
    """Silence `warn` while data are read again, since their fit has given its warnings."""
    token = _is_rereading.set(True)
    try:
        yield
    finally:
        _is_rereading.reset(token)


def warn(message: str, category: type[Warning]) -> None:
    """Warn from the first frame outside this package."""
    if _is_rereading.get():
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("skcbs."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> None:
    """Refuse an argument that is none of the choices."""
    if not (isinstance(value, str | bool | np.bool_ | None) and value in choices):
        raise ValueError(f"{name} must be one of {listing(choices)}; got {value!r}.")


def check_number(name: str, value: Any, *, zero: bool = False, whole: bool = False, besides: str = "") -> None:
    """Refuse an argument that is not a finite positive number (or zero, if allowed).

    `besides` is a word that the argument also takes, for the message to name.
    """
    number_type = Integral if whole else Real
    is_number = isinstance(value, number_type) and not isinstance(value, bool)
    if is_number and (0 < value < np.inf or (zero and value == 0)):
        return
    kind = "a whole number" if whole else "a finite number"
    bound = "of at least 0" if zero else "above 0"
    word = f"{besides!r} or " if besides else ""
    raise ValueError(f"{name} must be {word}{kind} {bound}; got {value!r}.")
