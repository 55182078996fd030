"""The classes' probabilities, and their derivatives in the index."""

from typing import Any, NamedTuple

import numpy as np

from skcbs._models.link import Link
from skcbs._models.logit import Logit


class Response(NamedTuple):
    """Probabilities, (C, m); their gradient in the index, (C, K, m); and their Hessian, (C, K, K, m), or None."""

    proba: np.ndarray
    gradient: np.ndarray
    hessian: Any = None


def response(link: Link, values: np.ndarray, classes: list[int], with_hessian: bool = False) -> Response:
    """The response of these classes at these values of the index.

    A link gives the score s = ∇ log p and the information I = −∇² log p. So ∇p = p s, and ∇²p = p (s s' − I).
    """
    if isinstance(link, Logit) and not with_hessian:
        return _logit_response(link, values, classes)
    n_rows = values.shape[1]
    terms = [link.observed(values, np.full(n_rows, c, dtype=np.int16), with_hessian) for c in classes]
    proba = np.exp([one.log_p for one in terms])
    score = np.array([one.score for one in terms])
    gradient = proba[:, None] * score
    if not with_hessian:
        return Response(proba, gradient)
    information = np.array([one.information for one in terms])
    hessian = gradient[:, :, None] * score[:, None] - proba[:, None, None] * information
    return Response(proba, gradient, hessian)


def _logit_response(link: Logit, values: np.ndarray, classes: list[int]) -> Response:
    """∇p₁ = −∇p₀ = p₀ p₁. This takes one exponential, where the general form takes three functions."""
    both = link.proba(values)
    sign = 2.0 * np.array(classes) - 1
    return Response(both[classes], (both[0] * both[1]) * sign[:, None, None])
