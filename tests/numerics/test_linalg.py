import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg

from skcbs._numerics.linalg import relative_eigh, sandwich


@pytest.mark.parametrize("size", [3, 600])
def test_a_sandwich_is_the_plain_product_and_is_symmetric(size):
    bread, meat = (np.cov(rows) for rows in np.random.default_rng(0).normal(size=(2, size, 50)))
    product = sandwich(bread, meat)
    assert_allclose(product, bread @ meat @ bread, atol=1e-9)
    assert_array_equal(product, product.T)


def test_relative_eigenvalues_ignore_scales_and_repeated_columns():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(30, 4)), rng.exponential(size=30)
    expected = linalg.eigvalsh(rows.T * weights @ rows, rows.T @ rows)
    rows = np.c_[rows, rows[:, 0] + rows[:, 1], np.zeros(30)] * [1, 1e9, 1e-9, 1, 1, 1]
    matrix, reference = rows.T * weights @ rows, rows.T @ rows
    ratios, directions = relative_eigh(matrix, reference, most=np.inf)
    assert_allclose(ratios, expected)
    assert_allclose(directions @ directions.T, reference)
    assert_allclose(directions * ratios @ directions.T, matrix)
    assert_allclose(relative_eigh(matrix, reference, most=expected[1] * 1.001)[0], expected[:2])
