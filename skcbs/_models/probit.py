"""The probit link."""

import numpy as np
from scipy import special

from skcbs._models.link import Link, Terms, against_sign

_TAIL = 35.0  # the normal tail underflows soon past this


class Probit(Link):
    """P(y = 1) = Φ(index)."""

    name = "probit"

    def observed(self, index: np.ndarray, outcome: np.ndarray, second: bool) -> Terms:
        sign = -against_sign(outcome)
        z = index[0] * sign
        size = np.minimum(np.abs(z), _TAIL)
        tail = special.ndtr(-size)
        likely = z > 0
        log_p = np.where(likely, np.log1p(-tail), np.log(tail))
        mills = np.exp(-0.5 * size * size - log_p) * (2 * np.pi) ** -0.5
        gap = mills + z
        far = np.flatnonzero(z < -_TAIL)
        if len(far):
            # Laplace's continued fraction gives the Mills ratio's excess over |z| with no cancellation.
            depth, excess = -z[far], 0.0
            for term in range(8, 0, -1):
                excess = term / (depth + excess)
            log_p[far], mills[far], gap[far] = special.log_ndtr(z[far]), depth + excess, excess
        return Terms(log_p, (sign * mills)[None], (mills * gap)[None, None] if second else None)

    def index_of(self, shares: np.ndarray) -> np.ndarray:
        return special.ndtri(shares[1:]) if shares[1] < 0.5 else -special.ndtri(shares[:1])
