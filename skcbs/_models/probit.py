"""The probit link."""

import numpy as np
from scipy import special

from skcbs._models.link import Link, Terms, against_sign

_TAIL = 35.0  # the normal tail underflows soon past this
_FRACTION_TERMS = 8  # of Laplace's continued fraction, which so far out is then exact to rounding


class Probit(Link):
    """P(y = 1) = Φ(index)."""

    name = "probit"

    def observed(self, index: np.ndarray, outcome: np.ndarray, with_hessian: bool) -> Terms:
        return _terms(index[0], -against_sign(outcome), *_tail_and_density(index[0]), with_hessian)

    def every_class(self, index: np.ndarray, with_hessian: bool = False) -> Terms:
        # The classes share the normal tail, which is most of the cost.
        signs = np.array([[-1.0], [1.0]])
        log_p, score, information = _terms(index, signs, *_tail_and_density(index), with_hessian)
        if information is not None:
            information = np.moveaxis(np.asarray(information), 2, 0)
        return Terms(log_p, score.swapaxes(0, 1), information)

    def index_of(self, shares: np.ndarray) -> np.ndarray:
        # From the smaller share, which has all its digits.
        if shares[1] < 0.5:
            return special.ndtri(shares[1:])
        return -special.ndtri(shares[:1])


def _tail_and_density(index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Φ(−|index|) and φ(index)."""
    size = np.minimum(np.abs(index), _TAIL)
    return special.ndtr(-size), np.exp(-0.5 * size * size) * (2 * np.pi) ** -0.5


def _terms(index: np.ndarray, sign: np.ndarray, tail: np.ndarray, density: np.ndarray, with_hessian: bool) -> Terms:
    """The terms of log Φ(z), for z = sign · index.

    With the inverse Mills ratio λ = φ(z) / Φ(z), the score is sign · λ and the information is λ (λ + z) (Greene,
    Econometric Analysis, on the probit's Hessian).
    """
    z = index * sign
    likely = z > 0
    # Arithmetic on the mask is exact here, and several times faster than np.where.
    log_p = likely * np.log1p(-tail) + ~likely * np.log(tail)
    mills = density / np.abs(likely - tail)  # Φ(z) is 1 − tail where z is positive, and the tail elsewhere
    gap = mills + z
    far = z < -_TAIL
    if far.any():
        # Laplace's continued fraction gives λ − |z| with no cancellation.
        # It is 1 / (|z| + 2 / (|z| + 3 / ...)): Abramowitz and Stegun (1964), 26.2.14.
        depth, excess = -z[far], 0.0
        for term in range(_FRACTION_TERMS, 0, -1):
            excess = term / (depth + excess)
        log_p[far] = special.log_ndtr(z[far])
        mills[far] = depth + excess
        gap[far] = excess
    information = (mills * gap)[None, None] if with_hessian else None
    return Terms(log_p, (sign * mills)[None], information)
