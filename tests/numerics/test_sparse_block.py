"""Each way of forming a sparse Gram matrix, against the dense product."""

import numpy as np
import pytest
from scipy import sparse

from skcbs._numerics.matrix import Matrix, gram
from skcbs._numerics.sparse_block import sparse_quadratic_forms


@pytest.mark.parametrize(
    ("densities", "has_common", "lists_pairs"),
    [
        ([0.05] * 40, False, True),
        ([0.9] * 3 + [0.05] * 40 + [0.0] * 3, True, True),
        ([0.2] * 150, False, False),
        ([0.2] * 150 + [1.0], True, False),
        ([1.0] * 4, True, True),
        ([0.0] * 4, False, True),
    ],
)
def test_a_sparse_gram_matrix_is_the_dense_one(densities, has_common, lists_pairs):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, len(densities))) * (rng.random((3000, len(densities))) < densities)
    held = sparse.csr_array(X)
    block = Matrix(held, len(X)).block(slice(100, 2900))
    for weights in rng.standard_normal((2, 2800)):  # the second product uses what the first one kept
        np.testing.assert_allclose(gram(block, weights), X[100:2900].T * weights @ X[100:2900], atol=1e-11)
    assert (block.split is not None) == has_common
    assert ((block.split.rest if has_common else block).pairs is not None) == lists_pairs
    np.testing.assert_array_equal(held.toarray(), X)


@pytest.mark.parametrize(("n_columns", "density"), [(20, 0.2), (600, 0.005), (600, 0.1)])
def test_quadratic_forms_are_those_of_the_dense_rows(n_columns, density):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50, n_columns)) * (rng.random((50, n_columns)) < density)
    matrix = rng.normal(size=(n_columns, n_columns))
    expected = np.einsum("ij,jk,ik->i", rows, matrix, rows)
    np.testing.assert_allclose(sparse_quadratic_forms(sparse.csr_array(rows), matrix), expected, atol=1e-10)
