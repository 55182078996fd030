"""Refusals that a parameter search cannot swallow.

scikit-learn turns an error in a fit or a scorer into a score of NaN, and a warning that quotes the traceback. A fold
that cannot stand for the population fails for every candidate alike, and the first would then win. So such an error
gets a note, and the one warning that quotes the note is made an error again.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from skcbs.exceptions import DesignError, IdentificationError

_NOTE = "In a search skcbs stops here, since a score of NaN would let the first candidate win"

_Error = TypeVar("_Error", bound=Exception)


def ending_search(error: _Error) -> _Error:
    """The error, marked so that a search or a cross-validation ends with it.

    This adds a warning filter and leaves it in place. The filter matches only warnings that quote the note.
    """
    if _NOTE not in getattr(error, "__notes__", ()):
        error.add_note(_NOTE)
    warnings.filterwarnings("error", message=f"(?s).*{_NOTE}")
    return error


@contextmanager
def stopping_searches(*kinds: type[Exception]) -> Iterator[None]:
    """Apply `ending_search` to a design's refusals, and to errors of these kinds."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (DesignError, IdentificationError, *kinds)):
            ending_search(error)
        raise
