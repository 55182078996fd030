"""Inverses and null spaces of symmetric matrices, whatever the scale of their rows."""

import numpy as np
from scipy.linalg import eigh, lapack, solve_triangular

from skcbs._numerics.caching import cached_property
from skcbs._numerics.penalty import Penalty
from skcbs._numerics.threads import map_threads

_NULL = 1e-13  # eigenvalues of a correlation matrix, relative to the largest, that are only rounding
_LEAST_EIGENVALUE = _NULL / 10  # of a correlation matrix that is to be inverted
SUPPORT = 1e-6  # entries of a unit null vector that are more than rounding
_WEAK = 1e-9  # the share of a column's sum of squares that others leave, below which a Gram matrix keeps under 7 digits
_PANEL = 256  # rows, which is enough for a product to run at full speed
_PRECEDENCE = 2.0**5  # scales up the columns that pivoting must take first


class Inverse:
    """A positive definite inverse of the rows and columns in `free`, with zeros elsewhere.

    A product with it needs only the Cholesky factor, so the `matrix` is formed when it is asked for.
    Where the original is not positive definite, its eigenvalues at a unit diagonal are replaced by their absolute
    values. That keeps a Newton step uphill.
    A block diagonal matrix is given as a stack of semidefinite blocks, (T, G, G), with `free` of shape (T, G).
    """

    def __init__(self, original: np.ndarray, free: np.ndarray | None = None) -> None:
        self.original, self.free = original, free
        self.factor = None
        if original.ndim == 3:
            return
        self.kept = None if free is None or free.all() else np.flatnonzero(free)
        self.part = original if self.kept is None else original.take(self.kept, axis=0).take(self.kept, axis=1)
        factor, failed = lapack.dpotrf(self.part.T, lower=True)  # the transpose is in LAPACK's order already
        if len(factor) and not failed:
            self.factor = factor

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        if self.factor is None:
            return matvec(self.matrix, vector)
        if self.kept is None:
            return lapack.dpotrs(self.factor, vector, lower=True)[0]
        product = np.zeros_like(vector)
        product[self.kept] = lapack.dpotrs(self.factor, vector[self.kept], lower=True)[0]
        return product

    @cached_property
    def matrix(self) -> np.ndarray:
        if self.original.ndim == 3:
            return _invert_blocks(self.original, self.free)
        if self.kept is None:
            return self._invert_part()
        inverse = np.zeros_like(self.original)
        if len(self.kept):
            inverse[np.ix_(self.kept, self.kept)] = self._invert_part()
        return inverse

    def _invert_part(self) -> np.ndarray:
        if self.factor is not None:
            triangle, _ = lapack.dpotri(self.factor, lower=True)
            inverse = np.add(triangle, triangle.T, order="C")
            np.fill_diagonal(inverse, triangle.diagonal())
            return inverse
        values, vectors, scale = _scaled_eigh(self.part)
        root = vectors / scale[:, None] / np.sqrt(np.maximum(np.abs(values), _LEAST_EIGENVALUE))
        return np.dot(root, root.T)


def invert(matrix: np.ndarray, free: np.ndarray | None = None) -> np.ndarray:
    """The `Inverse`, as a matrix."""
    return Inverse(matrix, free).matrix


def _invert_blocks(blocks: np.ndarray, free: np.ndarray | None) -> np.ndarray:
    """Scale each block to a unit diagonal, invert it, and scale back. A scale of 0 drops a row and its column."""
    diagonal = np.einsum("tgg->tg", blocks)
    scale = np.divide(1.0, np.sqrt(diagonal), out=np.zeros_like(diagonal), where=True if free is None else free)
    outer_scale = scale[:, :, None] * scale[:, None]
    scaled = blocks * outer_scale
    np.einsum("tgg->tg", scaled)[:] = 1 + _LEAST_EIGENVALUE
    return np.linalg.inv(scaled) * outer_scale


def matvec(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """``matrix @ vector``, where the matrix may be a stack of diagonal blocks as in `Inverse`."""
    if matrix.ndim == 3:
        return np.einsum("tgh,th->tg", matrix, vector.reshape(len(matrix), -1)).ravel()
    return np.dot(matrix, vector)


def is_well_conditioned(matrix: np.ndarray, most: float = 1e9) -> bool:
    """Whether the matrix is positive definite, with no variance inflation factor above `most`."""
    factor, failed = lapack.dpotrf(matrix)
    if failed:
        return False
    root, _ = lapack.dtrtri(factor)
    inflation = np.square(root).sum(axis=1) * matrix.diagonal()  # (A⁻¹)_jj A_jj
    return bool(inflation.max() < most)


def null_space(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal null vectors, as columns, of the matrix scaled to a unit diagonal; and the scale.

    ``vectors / scale[:, None]`` are null vectors of the matrix itself.
    """
    values, vectors, scale = _scaled_eigh(matrix)
    return vectors[:, values <= _NULL * max(values[-1], 1.0)], scale


def weak_columns(gram: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the r columns that the others all but determine, and the combinations that give their residuals.

    Pivoted Cholesky, U'U, chooses the columns to keep, starting with those in the mask `first`.
    A combination, one column of a (P, r) array, is a weak column less its regression on the kept ones, U₁₁⁻¹ U₁₂.
    """
    scale = diagonal_scale(gram) / np.where(first, _PRECEDENCE, 1.0)
    factor, order, rank, _ = lapack.dpstrf(gram / scale / scale[:, None], tol=_WEAK)
    kept, weak = order[:rank] - 1, order[rank:] - 1  # LAPACK counts from 1
    combinations = np.zeros((len(gram), len(weak)))
    combinations[weak, np.arange(len(weak))] = 1.0
    combinations[kept] = -solve_triangular(factor[:rank, :rank], factor[:rank, rank:], check_finite=False)
    return weak, combinations / scale[:, None] * scale[weak]


def roots(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R and S, both (P, rank), such that ``R @ R.T`` is the matrix's positive part and ``S.T @ R`` is the identity."""
    values, vectors, scale = _scaled_eigh(matrix)
    positive = values > _NULL * max(values[-1], 1.0)
    vectors, lengths = vectors[:, positive], np.sqrt(values[positive])
    return vectors * scale[:, None] * lengths, vectors / scale[:, None] / lengths


def relative_eigh(matrix: np.ndarray, reference: np.ndarray, most: float) -> tuple[np.ndarray, np.ndarray]:
    """Ratios s under `most`, and directions R, (P, len(s)), of a matrix against a semidefinite reference.

    With all the ratios, R R' would be the reference, and R diag(s) R' the matrix within the reference's range.
    Pivoted Cholesky, L L', finds that range, and s and Q are the eigenvalues and vectors of L⁻¹ A L⁻ᵀ. R is L Q.
    """
    scale = diagonal_scale(reference)
    factor, order, rank, _ = lapack.dpstrf(reference / scale / scale[:, None], tol=_NULL * len(scale), lower=True)
    order -= 1  # LAPACK counts from 1
    kept = order[:rank]
    if not rank:
        return np.zeros(0), np.zeros((len(scale), 0))
    within = matrix[np.ix_(kept, kept)] / scale[kept] / scale[kept, None]
    whitened, _ = lapack.dsygst(within.T, factor[:rank, :rank], lower=True, overwrite_a=True)
    ratios, vectors = eigh(whitened, driver="evd", overwrite_a=True, check_finite=False)
    n_under = np.searchsorted(ratios, most)
    directions = np.empty((len(scale), n_under))
    directions[order] = np.dot(np.tril(factor[:, :rank]), vectors[:, :n_under])
    return ratios[:n_under], directions * scale[:, None]


def diagonal_scale(matrix: np.ndarray) -> np.ndarray:
    """What to divide the rows and the columns by for a unit diagonal; 1 where the diagonal is zero."""
    scale = np.sqrt(np.abs(matrix.diagonal()))
    scale[scale == 0] = 1.0
    return scale


def nearest_semidefinite(matrix: np.ndarray) -> np.ndarray:
    """The matrix with the negative eigenvalues of its correlation form set to zero."""
    values, vectors, scale = _scaled_eigh(matrix)
    if values[0] >= 0:
        return matrix
    root = vectors * scale[:, None] * np.sqrt(np.maximum(values, 0))
    return np.dot(root, root.T)


def _scaled_eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ascending eigenvalues and the eigenvectors of the matrix scaled to a unit diagonal; and the scale."""
    scale = diagonal_scale(matrix)
    values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    return values, vectors, scale


def sandwich(bread: np.ndarray, meat: np.ndarray | Penalty) -> np.ndarray:
    """B M B for symmetric B and M. Large ones are multiplied by panels of rows, on threads, up to the diagonal only."""
    if len(bread) <= _PANEL:
        product = np.dot(bread, meat @ bread)
        return (product + product.T) / 2
    product = np.empty_like(bread)

    def fill(first: int) -> None:
        last = first + _PANEL
        panel = np.dot((meat @ bread[first:last].T).T, bread[:last].T)
        on_diagonal = panel[:, first:]
        product[first:last, first:last] = (on_diagonal + on_diagonal.T) / 2
        product[first:last, :first] = panel[:, :first]
        product[:first, first:last] = panel[:, :first].T

    map_threads(fill, range(0, len(bread), _PANEL)[::-1])
    return product


def weighted_outer(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sum of the outer products of the rows."""
    return np.dot(vectors.T * weights, vectors)


def divide(numerator: np.ndarray | float, denominator: np.ndarray) -> np.ndarray:
    """A quotient that is zero where the denominator is not positive."""
    return np.divide(numerator, denominator, out=np.zeros(denominator.shape), where=denominator > 0)
