"""The probit link."""

import numpy as np
from scipy import special

from skcbs._models.link import Link, Terms, against_sign

_TAIL = 35.0  # the normal tail underflows soon past this


class Probit(Link):
    """P(y = 1) = Φ(index)."""

    name = "probit"

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        return _terms(index[0], -against_sign(outcome), *_tail_and_density(index[0]), with_hessian)

    def every_class(self, index: np.ndarray, with_hessian: bool = False) -> Terms:
        # The classes share the normal tail, which is most of the cost.
        log_p, score, information = _terms(index, np.array([[-1.0], [1.0]]), *_tail_and_density(index), with_hessian)
        return Terms(log_p, score.swapaxes(0, 1), None if information is None else np.moveaxis(information, 2, 0))

    def index_of(self, shares: np.ndarray) -> np.ndarray:
        return special.ndtri(shares[1:]) if shares[1] < 0.5 else -special.ndtri(shares[:1])


def _tail_and_density(index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = np.minimum(np.abs(index), _TAIL)
    return special.ndtr(-size), np.exp(-0.5 * size * size) * (2 * np.pi) ** -0.5


def _terms(index: np.ndarray, sign: np.ndarray, tail: np.ndarray, density: np.ndarray, with_hessian: bool) -> Terms:
    """Of log Φ(sign * index)."""
    z = index * sign
    likely = z > 0
    # Arithmetic on the mask is exact here, and several times faster than np.where.
    log_p = likely * np.log1p(-tail) + ~likely * np.log(tail)
    mills = density / np.abs(likely - tail)
    gap = mills + z
    far = z < -_TAIL
    if far.any():
        # Laplace's continued fraction gives the Mills ratio's excess over |z| with no cancellation.
        depth, excess = -z[far], 0.0
        for term in range(8, 0, -1):
            excess = term / (depth + excess)
        log_p[far], mills[far], gap[far] = special.log_ndtr(z[far]), depth + excess, excess
    return Terms(log_p, (sign * mills)[None], (mills * gap)[None, None] if with_hessian else None)
