"""Terms that the data do not determine: aliased ones, which repeat others, and ones that separate the classes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._models.link import own_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import SUPPORT, is_well_conditioned, null_space
from skcbs._numerics.newton import Point

_RECEDING = 0.02  # a step that widens a row's margin by this much, though the likelihood has all but stopped rising
_SETTLED = -0.005  # the most that such a step may narrow any margin
_PRIOR_VARIANCES = (1.0, 4.0)
_SATURATED = 1e-10  # a weighted residual that no longer pulls


def find_aliased(
    likelihood: RowLikelihood, point: Point, penalized: bool, frequency: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the terms to fix at zero; and for each, a column of parameters whose index is zero.

    Of the terms to fix, a column moves only its own, and by enough to give that term a typical size of 1.

    Of terms that depend on each other the last goes, as in R. Of a full set of one-hot columns the commonest goes,
    which makes it the reference level: a rare reference would leave every other level's coefficient imprecise.
    """
    index = likelihood.index
    if not penalized:
        # The fit's own weights can span many orders, so judge the columns without them.
        possible = point.detail != 0 if index.height > 1 else np.ones((1, index.n_rows), dtype=bool)
        gram = _contrast_gram(likelihood, lambda rows: _by_class(possible[:, rows]), frequency)
    else:
        assert point.hessian is not None
        gram = point.hessian
    vectors, scale = null_space(gram)
    dropped = _echelon(vectors)
    for column, vector in enumerate(vectors.T):
        members = np.flatnonzero((np.abs(vector) > SUPPORT * np.abs(vector).max()) & ~index.is_constant)
        weights = vector[members] / scale[members]
        constant = (vector / scale)[index.is_constant]
        if len(members) > 1 and np.allclose(weights, weights[0]) and np.isclose(constant, -weights[0]).any():
            dropped[column] = members[np.flatnonzero(scale[members] >= scale[members].max() * (1 - 1e-9))[-1]]
            _pivot(vectors, dropped[column], column)
    return dropped, vectors / scale[:, None] * np.sqrt(index.n_rows if frequency is None else frequency.sum())


def separate_alone(likelihood: RowLikelihood, residual: np.ndarray, aliased: np.ndarray) -> np.ndarray:
    """The terms that every row pulls the same way, such as a level seen in one class.

    This is the usual separation, and a pass finds it, where `SeparationWatch` needs most of a fit. The rows that such
    terms fit perfectly say nothing of the others, so the search repeats without them.
    """
    index = likelihood.index
    pulls = np.sign(residual, out=np.empty(residual.shape, dtype=np.int8), casting="unsafe")
    found, direction = np.zeros_like(aliased), np.zeros(index.size)

    def part(rows: slice) -> tuple:
        data, own = index.block(rows), pulls[:, rows]
        if found.any():
            own *= ~(_margins(likelihood, data, direction, rows) > 0)
            if index.height > 1:
                own *= (own < 0).any(axis=0)
        return index.pull(data, own.astype(float)), index.pull(abs(data), np.abs(own, dtype=float))

    while True:
        net, gross = sum_blocks(part, index.n_rows, index.width)
        new = (np.abs(net) == gross) & ~aliased & ~found
        if not new.any():
            return found
        found, direction = found | new, np.sign(net) * new


class SeparationWatch:
    """Looks at a Newton step for terms that are running off to infinity, and keeps them in `found`.

    Under separation the step widens the margins of some rows and leaves the rest alone. The terms at fault are those
    that the remaining rows cannot determine. An outlier also slows the solver, but the other rows determine its term.
    """

    def __init__(
        self, likelihood: RowLikelihood, aliased: np.ndarray, held: np.ndarray, unit: float, enabled: bool
    ) -> None:
        self.likelihood = likelihood
        self.open = ~aliased & ~(held & ~likelihood.index.is_constant)
        self.unit = unit
        self.enabled = enabled
        self.found = np.zeros_like(aliased)

    def __call__(self, step: np.ndarray, point: Point, final: bool = False) -> bool:
        """Before the `final` step, wait for the terms that have a maximum to settle, lest they be blamed too."""
        index = self.likelihood.index
        if not (self.enabled and self.open.any()):
            return False
        pulling = np.empty((max(index.height, 2), index.n_rows), dtype=bool)

        def part(rows: slice) -> tuple:
            margins = _margins(self.likelihood, index.block(rows), step, rows)
            pulling[:, rows] = (margins < _RECEDING) & (np.abs(point.detail[:, rows]) > _SATURATED * self.unit)
            return (np.count_nonzero(margins < _SETTLED),)

        if (sum_blocks(part, index.n_rows, index.width)[0] and not final) or pulling.all():
            return False
        gram = _contrast_gram(self.likelihood, lambda rows: pulling[:, rows], None)[np.ix_(self.open, self.open)]
        if is_well_conditioned(gram):
            return False
        vectors, _ = null_space(gram)
        found = np.zeros_like(self.open)
        found[self.open] = np.linalg.norm(vectors, axis=1) > SUPPORT
        # The prior goes on slopes, and intercepts alone cannot separate classes that all occur.
        if (found & ~index.is_constant).any():
            self.found = found
        return bool(self.found.any())


def weak_prior(likelihood: RowLikelihood, separated: np.ndarray, frequency: np.ndarray | None) -> np.ndarray:
    """The precision of a normal prior for each separated slope.

    A column's unit is twice its variance over its mean absolute deviation. That is 1 for every indicator, however
    rare, where the standard deviation would let a rare level's coefficient run far. Per unit, the prior's variance
    grows with the surplus or lack of cases, as under a heavy tail: one case is often chance, and a dozen are not.
    """
    index = likelihood.index
    strength, slopes = np.zeros(index.size), np.flatnonzero(separated & ~index.is_constant).tolist()
    surplus = np.abs(likelihood.evaluate(likelihood.start(), False).gradient) if slopes else strength
    for position in slopes:
        values = index.regressor(position)
        centre = np.average(values.mean(axis=0), weights=frequency)
        distance = np.abs(values - centre) if np.ptp(values) else np.abs(values)
        square, absolute = (np.average(moment.mean(axis=0), weights=frequency) for moment in (distance**2, distance))
        unit = 2 * square / absolute
        strength[position] = unit**2 / np.clip(surplus[position] / unit / 2, *_PRIOR_VARIANCES)
    return strength


def _margins(likelihood: RowLikelihood, data: Any, direction: np.ndarray, rows: slice) -> np.ndarray:
    """How far a move in this direction favours each row's own class over each rival, (K, m)."""
    moves, outcome = likelihood.index.values(data, direction), likelihood.outcome[rows]
    return moves * (2.0 * outcome - 1) if len(moves) == 1 else own_values(moves, outcome) - moves


def _by_class(mask: np.ndarray) -> np.ndarray:
    return mask if len(mask) > 1 else np.repeat(mask, 2, axis=0)


def _contrast_gram(
    likelihood: RowLikelihood, rivals: Callable[[slice], np.ndarray], frequency: np.ndarray | None
) -> np.ndarray:
    """The unweighted Gram matrix of the contrasts between each row's class and its `rivals`, (n_classes, m)."""
    index = likelihood.index

    def part(rows: slice) -> tuple:
        kept = rivals(rows) * (1.0 if frequency is None else frequency[rows])
        if index.height == 1:
            return (index.gram(index.block(rows), kept[None, :1]),)
        own = likelihood.outcome[rows] == np.arange(index.height)[:, None]
        kept *= ~own
        weights = -(own[:, None] * kept + kept[:, None] * own)
        np.einsum("jjm->jm", weights)[:] = kept + own * kept.sum(axis=0)
        return (index.gram(index.block(rows), weights),)

    return sum_blocks(part, index.n_rows, index.width, index.size**2)[0]


def _echelon(vectors: np.ndarray) -> np.ndarray:
    """Reduce null vectors in place so that each ends in a term that the others lack, and return those terms."""
    last = np.zeros(vectors.shape[1], dtype=int)
    for column in range(vectors.shape[1]):
        rest = np.abs(vectors[:, column:])
        rest /= rest.max(axis=0)
        last[column] = np.flatnonzero(rest.max(axis=1) > SUPPORT)[-1]
        best = column + int(rest[last[column]].argmax())
        vectors[:, [column, best]] = vectors[:, [best, column]]
        _pivot(vectors, last[column], column)
    return last


def _pivot(vectors: np.ndarray, term: int, column: int) -> None:
    pivot = vectors[:, column] / vectors[term, column]
    vectors -= np.outer(pivot, vectors[term])
    vectors[:, column] = pivot
