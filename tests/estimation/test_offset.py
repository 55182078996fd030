import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from skcbs._estimation.solution import Options
from skcbs._estimation.solve import solve
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._models.index import LinearIndex
from skcbs._models.logit import Logit
from skcbs._models.probit import Probit
from skcbs._numerics.matrix import Matrix


def likelihood_with_offset(link, n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 2))
    offset = rng.normal(size=n_rows) + X[:, 0] / 2
    y = (rng.logistic(size=n_rows) < X @ [0.5, -1.0] + offset - 1).astype(np.int8)
    index = LinearIndex(Matrix(X, n_rows), True, offset=offset[None])
    return RowLikelihood(index, link, y, None, np.bincount(y) / n_rows)


@pytest.mark.parametrize("n_rows", [300, 80_000], ids=["one block", "blocks and a warm start"])
@pytest.mark.parametrize(("link", "reference"), [(Logit(), sm.Logit), (Probit(), sm.Probit)])
def test_an_offset_gives_the_fit_of_statsmodels(link, reference, n_rows):
    likelihood = likelihood_with_offset(link, n_rows)
    index = likelihood.index
    solution, _ = solve(likelihood, Options(tol=1e-10), need_hessian=True)
    expected = reference(likelihood.outcome, sm.add_constant(index.matrix.data), offset=index.offset[0]).fit(disp=0)
    assert_allclose(solution.params, expected.params, rtol=1e-7)
    assert_allclose(solution.bread, expected.cov_params(), rtol=1e-5)
    assert_allclose(likelihood.evaluate(solution.params, False).value, expected.llf)


def test_rows_that_are_taken_keep_their_offsets():
    likelihood, params = likelihood_with_offset(Logit(), 50), np.array([0.1, 0.2, 0.3])
    reversed_rows = likelihood.take(np.arange(50)[::-1], np.ones(50))
    assert_allclose(reversed_rows.evaluate(params, False).value, likelihood.evaluate(params, False).value)
