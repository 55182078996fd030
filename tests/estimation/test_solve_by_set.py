"""The solver needs no more than `Solvable`: here it gets a conditional logit, whose terms are matched sets."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from statsmodels.discrete.conditional_models import ConditionalLogit

from skcbs._estimation.solution import Options
from skcbs._estimation.solve import solve
from skcbs._models.index import LinearIndex, index_values
from skcbs._numerics.matrix import Matrix
from skcbs._numerics.newton import Point

EXACT = Options(tol=1e-10)


class SetLikelihood:
    """−Σ_sets log(1 + Σ_controls exp(−margin)), for sets of any size with one case each."""

    def __init__(self, differences, sets, weight=1.0, thinning=None):
        self.differences, self.sets, self.weight, self.thinning = differences, sets, weight, thinning
        self.index = LinearIndex(Matrix(differences, len(sets)), intercept=False)
        self.outcome = np.ones(len(sets), dtype=np.int8)

    def start(self):
        return np.zeros(self.index.n_params)

    def subsample(self):
        if self.thinning is None:
            return None
        kept = self.sets % self.thinning == 0
        return SetLikelihood(self.differences[kept], self.sets[kept] // self.thinning, weight=self.thinning)

    def evaluate(self, params, with_hessian):
        index, rows = self.index, slice(0, len(self.sets))
        data = index.block(rows)
        odds = np.exp(-index_values(index, data, params, rows))
        totals = 1 + np.bincount(self.sets, odds[0])
        proba = odds / totals[self.sets]
        value, residual = -self.weight * np.log(totals).sum(), self.weight * proba
        if not with_hessian:
            return Point(value, index.rmatvec(data, residual))
        means = index.rmatvec_groups(data, proba, self.sets, len(totals))
        hessian = index.gram(data, residual[None]) - self.weight * means.T @ means
        return Point(value, index.rmatvec(data, residual), hessian, residual)


def matched_sets(n_sets):
    rng = np.random.default_rng(0)
    sets = np.repeat(np.arange(n_sets), rng.integers(2, 6, size=n_sets))
    X = rng.normal(size=(len(sets), 2))
    y = np.zeros(len(sets), dtype=bool)
    for label in range(n_sets):
        members = np.flatnonzero(sets == label)
        y[rng.choice(members, p=special.softmax(X[members] @ [1.0, -0.5]))] = True
    return X, y, sets


def by_set(X, y, sets, **arguments):
    return SetLikelihood(X[y][sets[~y]] - X[~y], sets[~y], **arguments)


def reference(X, y, sets):
    return ConditionalLogit(y.astype(int), X, groups=sets).fit(method="newton", disp=0)


def test_a_likelihood_by_set_gives_the_fit_of_statsmodels_with_or_without_a_warm_start():
    data = matched_sets(200)
    expected = reference(*data)
    for thinning in (None, 4):
        solution, _ = solve(by_set(*data, thinning=thinning), EXACT, need_hessian=True)
        assert solution.converged
        assert_allclose(solution.params, expected.params, rtol=1e-7)
        assert_allclose(solution.bread, expected.cov_params(), rtol=1e-5)


def test_a_column_that_is_constant_within_sets_is_aliased():
    X, y, sets = matched_sets(60)
    solution, _ = solve(by_set(np.column_stack([X, sets % 7]), y, sets), EXACT, need_hessian=True)
    assert_array_equal(solution.aliased, [False, False, True])
    assert_allclose(solution.params, [*reference(X, y, sets).params, 0], rtol=1e-7)


def test_a_column_that_separates_only_within_sets_is_held_finite():
    X, y, sets = matched_sets(60)
    exposure = sets + y * (sets < 5)
    solution, _ = solve(by_set(np.column_stack([X, exposure]), y, sets), EXACT, need_hessian=True)
    assert solution.converged
    assert_array_equal(solution.separated, [False, False, True])
    assert 0 < solution.params[2] < 5


def test_a_ridge_balances_the_gradient_of_a_likelihood_by_set():
    likelihood = by_set(*matched_sets(60))
    solution, _ = solve(likelihood, EXACT._replace(alpha=3.0), need_hessian=True)
    assert_allclose(likelihood.evaluate(solution.params, False).gradient, 3.0 * solution.params)
