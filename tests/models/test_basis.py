import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcbs._models.choice_index import ChoiceIndex
from skcbs._models.index import LinearIndex
from skcbs._models.rebased import Dependence, Rebase, RebasedIndex
from skcbs._numerics.matrix import Matrix, Shift
from skcbs._numerics.penalty import Penalty, add_penalties

ROWS = 30
DATA = np.random.default_rng(0).normal(size=(ROWS, 9))
AMOUNTS = np.array([3.0, 0, -2])


def linear(shift, intercept=True, height=1, base=None):
    return LinearIndex(Matrix(DATA[:, :3], ROWS, shift), intercept, height, base)


def choice(shift):
    return ChoiceIndex(Matrix(DATA[:, 3:], ROWS), None, linear(shift, height=3, base=1))


def rebased(shift):
    rebase = Rebase(np.array([3]), np.array([[0.0], [-0.5], [0.0], [1.0]]))
    return RebasedIndex(linear(shift), Dependence.only(rebase))


RAW_AND_CHANGED = {
    "unchanged": (linear(None), linear(None)),
    "shifted": (linear(None), linear(Shift(AMOUNTS, None))),
    "anchored": (linear(None, False, 3, 0), linear(Shift(AMOUNTS, 1), False, 3, 0)),
    "choice": (choice(None), choice(Shift(AMOUNTS, None))),
    "rebased": (linear(None), rebased(None)),
    "shifted and rebased": (linear(None), rebased(Shift(AMOUNTS, None))),
}


def columns_of(index):
    data = index.block(slice(0, ROWS))
    return np.array([index.matvec(data, unit).ravel() for unit in np.eye(index.n_params)]).T


@pytest.fixture(params=RAW_AND_CHANGED)
def basis_and_matrix(request):
    """An index's basis, and the matrix that regressing its columns on the raw ones finds."""
    raw, changed = RAW_AND_CHANGED[request.param]
    return changed.basis, np.linalg.lstsq(columns_of(raw), columns_of(changed), rcond=None)[0].round(10)


def test_a_basis_acts_as_its_matrix(basis_and_matrix):
    basis, matrix = basis_and_matrix
    square = np.random.default_rng(1).normal(size=matrix.shape)
    assert_allclose(basis @ square[0], matrix @ square[0])
    assert_allclose(basis @ square, matrix @ square)
    assert_allclose(basis.covariance(square), matrix @ square @ matrix.T)
    for is_marked in np.eye(len(matrix), dtype=bool):
        assert_array_equal(basis.depends_on(is_marked), matrix[:, is_marked].any(axis=1))


def test_a_ridge_with_a_prior_acts_as_its_matrix(basis_and_matrix):
    basis, matrix = basis_and_matrix
    rng = np.random.default_rng(2)
    strength, precision = rng.uniform(size=(2, len(matrix)))
    square = rng.normal(size=matrix.shape)
    penalty = add_penalties(basis.ridge(strength), Penalty.from_diagonal(precision))
    expected = matrix.T @ np.diag(strength) @ matrix + np.diag(precision)
    assert_allclose(penalty @ square[0], expected @ square[0])
    assert_allclose(penalty @ square, expected @ square)
    assert_allclose(penalty.add_to(square, factor=-1.0), square - expected)
    assert_allclose(penalty.padded(2) @ np.eye(len(matrix) + 2), np.pad(expected, (0, 2)))


def test_a_ridge_on_many_shifted_columns_holds_a_few_numbers_per_column():
    n_columns = 200_000
    index = LinearIndex(Matrix(np.ones((1, n_columns)), 1, Shift(np.ones(n_columns), None)), True)
    penalty = index.basis.ridge(2.0 * ~index.is_constant)
    assert index.basis.rows.shape == (1, n_columns + 1)
    assert penalty.root.size == 0
    assert (penalty @ np.ones(n_columns + 1)).sum() == 2 * n_columns
