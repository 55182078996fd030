import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skcbs._models.choice_index import ChoiceIndex
from skcbs._models.index import LinearIndex
from skcbs._models.logit import softmax_information
from skcbs._numerics.matrix import Matrix, Shift
from skcbs._numerics.row_matrices import RowMatrices, times

ROWS = 40
DATA = np.random.default_rng(0).normal(size=(ROWS, 9))
X = DATA[:, :3]
INDEXES = {
    "dense": LinearIndex(Matrix(X, ROWS), True),
    "no intercept": LinearIndex(Matrix(X, ROWS), False),
    "columns": LinearIndex(Matrix(list(X.T), ROWS), True, 3, 0),
    "sparse": LinearIndex(Matrix(sparse.csr_array(X * (X > 0)), ROWS), True, 3, 1),
    "choice": ChoiceIndex(Matrix(DATA[:, 3:], ROWS), None, LinearIndex(Matrix(X, ROWS), True, 3, 2)),
    "many classes": LinearIndex(Matrix(X, ROWS), True, 6, 2),
    "many classes, sparse": LinearIndex(Matrix(sparse.csr_array(X * (X > 0)), ROWS), False, 6, 0),
    "many alternatives": ChoiceIndex(Matrix(DATA, ROWS), None, LinearIndex(Matrix([], ROWS), True, 9, 1)),
}


@pytest.mark.parametrize("name", INDEXES)
@pytest.mark.parametrize("n_groups", [2, 9])
def test_products_agree_with_the_matrix_that_is_never_built(name, n_groups):
    index, rng = INDEXES[name], np.random.default_rng(1)
    data = index.block(slice(0, ROWS))
    Z = np.array([index.matvec(data, unit) for unit in np.eye(index.n_params)])
    residual, groups = rng.normal(size=(index.height, ROWS)), rng.integers(n_groups, size=ROWS)
    weights, covariance = residual[:, None] * residual, np.cov(rng.normal(size=(index.n_params, 50)))
    rows = np.einsum("pkm,km->mp", Z, residual)
    assert_allclose(index.rmatvec_rows(data, residual), rows, atol=1e-12)
    assert_allclose(index.rmatvec(data, residual), rows.sum(axis=0), atol=1e-12)
    assert_allclose(
        index.rmatvec_groups(data, residual, groups, n_groups), np.eye(n_groups)[groups].T @ rows, atol=1e-12
    )
    assert_allclose(index.gram(data, weights), rows.T @ rows, atol=1e-11)
    assert_allclose(index.gram(data, -weights), -rows.T @ rows, atol=1e-11)
    assert_allclose(index.variance(data, covariance), np.einsum("pkm,pq,qlm->klm", Z, covariance, Z), atol=1e-11)


@pytest.mark.parametrize("name", [name for name, index in INDEXES.items() if index.height > 1])
@pytest.mark.parametrize("is_square", [True, False])
@pytest.mark.parametrize("signs", [[1], [-1], [-1, 1], [0, -1]])
def test_a_gram_matrix_of_outer_products_is_that_of_the_whole_matrices(name, is_square, signs, monkeypatch):
    monkeypatch.setattr("skcbs._models.index._LEAST_ROWS", 7)
    index, rng = INDEXES[name], np.random.default_rng(1)
    data = index.block(slice(0, ROWS))
    Z = np.array([index.matvec(data, unit) for unit in np.eye(index.n_params)])
    diagonal, left, right = rng.normal(size=(3, index.height, ROWS))
    right, factor = left if is_square else right, rng.random(ROWS) * rng.choice(signs, ROWS)
    whole = factor * (left[:, None] * right + right[:, None] * left) / 2
    whole[range(index.height), range(index.height)] = diagonal
    weights = RowMatrices(diagonal, left, right, factor)
    assert_allclose(np.asarray(weights), whole, atol=1e-14)
    assert_allclose(index.gram(data, weights), np.einsum("pkm,klm,qlm->pq", Z, whole, Z), atol=1e-11)


def test_a_product_with_the_information_keeps_its_digits_where_one_class_is_all_but_certain():
    information = softmax_information(np.array([[1.0], *[[1e-30]] * 9]))
    assert_allclose(times(information, 1e15 * np.eye(10, 1)), [[9e-15], *[[-1e-15]] * 9], rtol=1e-12)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shift", [Shift(np.array([3.0, 0, -2]), None), Shift(np.array([3.0, 0, -2]), 1)])
def test_the_basis_undoes_the_shift(hold, shift):
    plain, shifted = (LinearIndex(Matrix(hold(X), ROWS, one), shift.anchor is None, 3, 0) for one in (None, shift))
    params, rows = np.random.default_rng(2).normal(size=plain.n_params), slice(0, ROWS)
    assert_allclose(
        shifted.matvec(shifted.block(rows), params), plain.matvec(plain.block(rows), shifted.basis @ params)
    )
