"""Refusals that a parameter search cannot swallow."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from skcbs.exceptions import DesignError, IdentificationError

_NOTE = "skcbs stops here, since a score of NaN would let the first candidate win"


@contextmanager
def stopping_searches() -> Iterator[None]:
    """Let a design's refusal to score end a search or a cross-validation.

    scikit-learn turns a scorer's error into NaN and a warning that quotes the traceback. A design refuses a fold for
    every candidate alike, so that one warning is made an error again. The filter matches only our own note.
    """
    try:
        yield
    except (DesignError, IdentificationError) as error:
        error.add_note(_NOTE)
        warnings.filterwarnings("error", message=f"(?s)Scoring failed.*{_NOTE}", category=UserWarning)
        raise
