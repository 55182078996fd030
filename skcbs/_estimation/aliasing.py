"""Columns that repeat others: exactly, so that a term is aliased, or nearly, so that the fit needs another basis.

A Gram matrix squares the data, and so keeps half their digits. Here it only names suspects. What the other columns
leave of a suspect is then computed from the rows, and the suspect is aliased only if that is rounding.
"""

import numpy as np
from scipy.linalg import lapack

from skcbs._estimation.contrasts import contrast_gram, margins, tempering
from skcbs._models.index import Index
from skcbs._models.rebased import Dependence, Rebase, RebasedIndex, available_values
from skcbs._numerics.blocks import sum_blocks
from skcbs._numerics.linalg import SUPPORT, Inverse, diagonal_scale, invert, weak_columns
from skcbs._numerics.penalty import Penalty
from skcbs._numerics.rounding import Rounding
from skcbs._numerics.weights import or_ones

_MOST_ROUNDS = 4  # each resolves 4.5 more of a float64's 16 digits
_REFINEMENTS = 2  # each gains 7 digits or more, since the columns regressed on have a condition of about 1e9 at most
_CHANCE = 6.0  # standard errors, which no coefficient of a regression on unrelated columns reaches
_MANY_VECTORS = 50  # null vectors, from which one factorisation is far faster than a pivot for each
_TIE = 1e-9  # a relative gap between two columns' sizes that is only rounding


class NearDependenceError(ValueError):
    """The fit cannot be computed in these columns. An estimator repeats it on a `RebasedIndex`."""

    def __init__(self, dependence: Dependence) -> None:
        super().__init__("some columns are nearly collinear.")
        self.dependence = dependence


def find_dependence(
    index: Index, outcome: np.ndarray, frequency: np.ndarray | None, penalty: Penalty | None
) -> Dependence:
    """The aliased terms, and a basis in which no other term nearly repeats the rest.

    Columns are judged without the fit's own weights, which can span many orders and differ between estimators.
    """
    free = np.ones(index.n_params, dtype=bool)
    if penalty is not None:
        # A penalty determines every term, however the columns repeat each other.
        return Dependence.only(_find_rebase(index, outcome, frequency, free, penalty))
    gram = contrast_gram(index, outcome, frequency)
    _, suspects = weak_columns(gram, index.is_constant)
    # Duplicates and sets of indicators have whole coefficients, and leave nothing at all.
    if _vanish(index, outcome, np.rint(suspects)):
        return _with_aliased(index, np.rint(suspects), gram, frequency)
    _, aliased, null = _with_aliased(index, _find_null(index, outcome), gram, frequency)
    free[aliased] = False
    rebase = _find_rebase(index, outcome, frequency, free, None)
    if not len(aliased):
        return Dependence.only(rebase)
    return Dependence(rebase, aliased, rebase.to_new(null))


def rough_dependence(index: Index, outcome: np.ndarray, penalty: Penalty | None) -> Dependence:
    """Take every suspect as aliased, which is enough for a start."""
    gram = contrast_gram(index, outcome, None)
    if penalty is not None:
        gram = penalty.add_to(gram)
    return _with_aliased(index, weak_columns(gram, index.is_constant)[1], gram, None)


def _vanish(index: Index, outcome: np.ndarray, directions: np.ndarray) -> bool:
    """Whether these directions move no row's contrasts at all."""

    # Directions of one term each, such as levels that the sample lacks, are tried at once. Their weights are
    # unrelated irrational numbers, so that columns which are not zero cannot cancel.
    is_lone = np.count_nonzero(directions, axis=0) == 1
    all_lone = directions[:, is_lone] @ np.sqrt(np.pi + np.arange(is_lone.sum()))

    def part(rows: slice) -> tuple:
        data, n_moved = index.block(rows), 0
        for direction in [all_lone, *directions.T[~is_lone]]:
            moves = margins(index, data, outcome[rows], direction)
            n_moved += int(np.count_nonzero((moves != 0) & (moves != np.inf)))
        return (n_moved,)

    if not directions.size:
        return True
    (n_moved,) = sum_blocks(part, index.n_rows, index.width)
    return not n_moved


def _find_null(index: Index, outcome: np.ndarray) -> np.ndarray:
    """The directions, (P, n_aliased), that move the rows by no more than rounding.

    Each round regresses the suspects on the other columns. A residual that is only rounding gives a null direction.
    Any other residual replaces its column, so that the next round can see a dependence that it was hiding.
    """
    rounding = index.rounding()
    factor = tempering(index, rounding.size)
    rebase = Rebase.identity(index.n_params)
    free = np.ones(index.n_params, dtype=bool)
    null = []
    for _ in range(_MOST_ROUNDS):
        positions, directions = _residual_columns(index, rebase, outcome, factor**2, free, None)
        if not len(positions):
            break
        is_null = np.zeros(len(positions), dtype=bool)
        for column, direction in enumerate(rebase.to_old(directions).T):
            if _is_rounding(index, outcome, direction, rounding, factor):
                is_null[column] = True
                null.append(direction)
        free[positions[is_null]] = False
        rebase = rebase.then(positions[~is_null], directions[:, ~is_null])
    return np.reshape(null, (len(null), index.n_params)).T


def _is_rounding(
    index: Index, outcome: np.ndarray, direction: np.ndarray, rounding: Rounding, factor: np.ndarray
) -> bool:
    """Whether no tempered row moves by more than the rounding of the columns could move some row."""
    moved, allowed = np.empty((2, index.n_rows))

    def fill(rows: slice) -> tuple:
        data = index.block(rows)
        moves = np.abs(margins(index, data, outcome[rows], direction))
        moved[rows] = moves.max(axis=0, where=np.isfinite(moves), initial=0.0)
        allowed[rows] = available_values(index, abs(data), np.abs(direction) * rounding.relative).max(axis=0)
        return ()

    sum_blocks(fill, index.n_rows, index.width)
    most_rounding = np.max(factor * allowed) + np.abs(direction) @ rounding.absolute
    return bool(np.max(factor * moved) <= most_rounding)


def _find_rebase(
    index: Index, outcome: np.ndarray, weight: np.ndarray | None, free: np.ndarray, penalty: Penalty | None
) -> Rebase:
    """A basis in which no free term nearly repeats the others."""
    rebase = Rebase.identity(index.n_params)
    for _ in range(_MOST_ROUNDS):
        positions, directions = _residual_columns(index, rebase, outcome, weight, free, penalty)
        if not len(positions):
            break
        rebase = rebase.then(positions, directions)
    return rebase


def _residual_columns(
    index: Index,
    rebase: Rebase,
    outcome: np.ndarray,
    weight: np.ndarray | None,
    free: np.ndarray,
    penalty: Penalty | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The suspects among the free terms of `rebase`, and the directions that give their least-squares residuals.

    This is iterative refinement: the residuals are computed from the rows, and regressed again.
    """

    def gram_in(basis: Rebase) -> np.ndarray:
        gram = contrast_gram(RebasedIndex(index, Dependence.only(basis)), outcome, weight)
        if penalty is not None:
            change = basis.to_old(np.eye(index.n_params))
            gram += change.T @ (penalty @ change)
        return gram

    gram = gram_in(rebase)
    weak, within_free = weak_columns(gram[np.ix_(free, free)], index.is_constant[free])
    positions = np.flatnonzero(free)[weak]
    directions = np.zeros((index.n_params, len(weak)))
    directions[free] = within_free
    if not len(positions):
        return positions, directions
    kept = free.copy()
    kept[positions] = False
    inverse = invert(gram, kept)
    for _ in range(_REFINEMENTS):
        products = gram_in(rebase.then(positions, directions))[:, positions]
        directions -= inverse @ products
    gram, inverse = gram[np.ix_(kept, kept)], inverse[np.ix_(kept, kept)]
    for column, position in enumerate(positions):
        squares = products[position, column]
        directions[kept, column] = _pruned(directions[kept, column], gram, inverse, squares, index.n_rows)
    return positions, directions


def _pruned(direction: np.ndarray, gram: np.ndarray, inverse: np.ndarray, squares: float, n_rows: int) -> np.ndarray:
    """The direction without the terms that are in it by chance, unless that would double its residual.

    The arrays hold only the terms regressed on. `inverse` is that of `gram`, and `squares` is the residual sum of
    squares.
    """
    errors = np.sqrt(inverse.diagonal() * squares / n_rows)
    by_chance = np.abs(direction) < _CHANCE * errors
    change = -direction * by_chance
    if not change.any():
        return direction
    # The terms that stay make up what they can of those that go.
    change -= Inverse(gram, ~by_chance) @ (gram @ change)
    added_squares = change @ gram @ change
    if added_squares > 3 * squares:  # four times the squares is twice the residual
        return direction
    return direction + change


def _with_aliased(index: Index, null: np.ndarray, gram: np.ndarray, frequency: np.ndarray | None) -> Dependence:
    """Choose a term to fix at zero for each null direction.

    Of terms that depend on each other the last goes, as in R. Of a full set of one-hot columns the commonest goes,
    which makes it the reference level: a rare reference would leave every other level's coefficient imprecise.
    """
    scale = diagonal_scale(gram)
    vectors = null * scale[:, None]
    dropped = _echelon(vectors)
    for column, vector in enumerate(vectors.T):
        reference = _reference_level(vector, scale, index.is_constant)
        if reference is not None:
            dropped[column] = reference
            _pivot(vectors, reference, column)
    # Back in the parameters' units, each direction moves its dropped term by one over that column's root mean square.
    n_units = or_ones(frequency, index.n_rows).sum()
    return Dependence(Rebase.identity(index.n_params), dropped, vectors / scale[:, None] * np.sqrt(n_units))


def _reference_level(vector: np.ndarray, scale: np.ndarray, is_constant: np.ndarray) -> int | None:
    """If a scaled null vector says that some columns sum to an intercept, the last of the commonest of them."""
    is_involved = np.abs(vector) > SUPPORT * np.abs(vector).max()
    levels = np.flatnonzero(is_involved & ~is_constant)
    if len(levels) < 2:
        return None
    direction = vector / scale
    weight = direction[levels[0]]
    are_alike = np.allclose(direction[levels], weight)
    cancel_an_intercept = np.isclose(direction[is_constant], -weight).any()
    if not (are_alike and cancel_an_intercept):
        return None
    is_commonest = scale[levels] >= scale[levels].max() * (1 - _TIE)
    return int(levels[is_commonest][-1])


def _echelon(vectors: np.ndarray) -> np.ndarray:
    """Reduce null vectors in place so that each ends in a term that the others lack, and return those terms."""
    # A column of zeros, such as a level that the sample lacks, has a null vector to itself. Those need no search.
    is_lone = np.count_nonzero(vectors, axis=0) == 1
    vectors[:] = vectors[:, np.argsort(~is_lone, kind="stable")]
    n_lone = int(is_lone.sum())
    last = np.abs(vectors).argmax(axis=0)
    vectors[last[:n_lone]] = np.eye(n_lone, vectors.shape[1])  # each such term is 1 in its own vector, and else 0
    # With more columns than rows there are very many vectors, and mostly the last terms can all go.
    tail = np.setdiff1d(np.arange(len(vectors)), last[:n_lone])[len(vectors) - vectors.shape[1] :]
    if len(tail) >= _MANY_VECTORS:
        _, _, reduced, is_singular = lapack.dgesv(vectors[tail, n_lone:].T, vectors[:, n_lone:].T)
        if not is_singular and np.abs(reduced).max() < 1 / SUPPORT:
            vectors[:, n_lone:], last[n_lone:] = reduced.T, tail
            vectors[tail, n_lone:] = np.eye(len(tail))
            return last
    for column in range(n_lone, vectors.shape[1]):
        rest = np.abs(vectors[:, column:])
        rest /= rest.max(axis=0)
        last[column] = np.flatnonzero(rest.max(axis=1) > SUPPORT)[-1]
        best = column + int(rest[last[column]].argmax())
        vectors[:, [column, best]] = vectors[:, [best, column]]
        _pivot(vectors, last[column], column)
    return last


def _pivot(vectors: np.ndarray, term: int, column: int) -> None:
    """One step of Gauss-Jordan elimination: give this column a 1 for the term, and every other a 0."""
    pivot = vectors[:, column] / vectors[term, column]
    others = np.flatnonzero(vectors[term])  # few, since most null vectors of indicators share no term
    vectors[:, others] -= np.outer(pivot, vectors[term, others])
    vectors[:, column] = pivot
