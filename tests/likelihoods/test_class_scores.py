"""The softmax's sums over classes against those of its listed scores, and the memory of many classes in cells."""

import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import skcbs
from skcbs._designs.matched import matched_sizes
from skcbs._estimators.sample import read_sample
from skcbs._likelihoods import leave_one_out
from skcbs._likelihoods.class_scores import ListedScores, every_class
from skcbs._likelihoods.conditional import conditional_likelihood
from skcbs._likelihoods.problem import Problem
from skcbs._models.choice_index import ChoiceIndex
from skcbs._models.index import LinearIndex
from skcbs._models.logit import Softmax
from skcbs._numerics.groups import group_products
from skcbs._numerics.matrix import Matrix

N_CLASSES, N_ROWS = 9, 40


def linear_index(X, n_classes=N_CLASSES):
    return LinearIndex(Matrix(X, len(X)), True, n_classes, base=0)


def both_forms(values):
    return every_class(Softmax(), values).scores, ListedScores(Softmax().every_class(values).score)


@pytest.mark.parametrize("n_groups", [None, 3])
@pytest.mark.parametrize("has_attributes", [False, True])
def test_sums_by_class_are_those_of_the_listed_scores(has_attributes, n_groups):
    rng = np.random.default_rng(0)
    index = linear_index(rng.normal(size=(N_ROWS, 2)))
    if has_attributes:
        available = (rng.random((N_ROWS, N_CLASSES)) < 0.8) | (np.arange(N_CLASSES) == 0)
        index = ChoiceIndex(Matrix(rng.normal(size=(N_ROWS, 2 * N_CLASSES)), N_ROWS), Matrix(available, N_ROWS), index)
    data = index.block(slice(0, N_ROWS))
    values = index.matvec(data, rng.normal(size=index.n_params))
    classes = [8, 0, 1, 2, 4, 5]
    weights = rng.normal(size=(len(classes), N_ROWS)) * np.isfinite(values[classes])
    groups = n_groups and rng.integers(n_groups, size=N_ROWS)
    found, listed = (form.sums(index, data, classes, weights, groups, n_groups or 1) for form in both_forms(values))
    assert_allclose(found, listed, atol=1e-13)


def test_each_rows_products_keep_their_digits_beside_a_class_that_is_all_but_certain():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(N_CLASSES, N_ROWS))
    values[3, ::2] = 40
    softmax, listed = both_forms(values)
    proba, factor = Softmax().proba(values), rng.uniform(1, 2, values.shape)
    moves = rng.normal(size=(N_CLASSES, 12, N_ROWS))
    covariance = np.einsum("jdm,kdm->jkm", moves, moves)
    assert_allclose(softmax.of(3), listed.of(3), rtol=1e-12)
    assert_allclose(softmax.mix(proba * factor), listed.mix(proba * factor), rtol=1e-9)
    assert_allclose(softmax.outer(proba * factor), listed.outer(proba * factor), rtol=1e-9, atol=1e-30)
    assert_allclose(softmax.variances(covariance, factor), listed.variances(covariance, factor), rtol=1e-10)
    assert_allclose(softmax.along(moves, factor), listed.along(moves, factor), atol=1e-13)


@pytest.mark.parametrize("height", [2, 9])
def test_products_by_group_are_those_of_each_groups_rows(height):
    rng = np.random.default_rng(0)
    left, groups = rng.normal(size=(height, N_ROWS)), rng.choice([0, 1, 3], N_ROWS)
    for right in (left, rng.normal(size=(height + 1, N_ROWS))):
        expected = [left[:, groups == group] @ right[:, groups == group].T for group in range(5)]
        assert_allclose(group_products(left, right, groups, 5), expected, atol=1e-13)


def matched_sample(n_classes, n_cells, n_cases=2):
    """Class 0 is the cases, and each has one control from every other class."""
    rng = np.random.default_rng(0)
    cell, y = np.divmod(np.arange(n_cells * n_classes).repeat(n_cases), n_classes)
    counts = n_cases + rng.integers(1, 9, (n_cells, n_classes)) * (np.arange(n_classes) > 0)
    return skcbs.MatchedSample(dict(np.ndenumerate(counts)), ratio=1), rng.normal(size=(len(y), 1)), y, cell


def test_held_out_rates_are_those_of_the_rule_after_each_move():
    counts = np.array([[7.0, 2, 1, 30], [0, 1, 5, 9], [4, 0, 3, 3]])
    found = skcbs.MatchedSample({}, ratio=1.5, min_controls=1)._held_out_rates(counts, case=1)
    for (cell, left, joined), rate in np.ndenumerate(found):
        moved = np.maximum(counts[cell] - np.eye(4)[left], 0) + np.eye(4)[joined]
        assert rate == matched_sizes(moved, 1, 1.5, 1)[joined] / moved[joined]


@pytest.mark.parametrize("run_floats", [60, 10**6])
@pytest.mark.parametrize("n_classes", [3, 4])
def test_pairs_are_the_sum_over_every_two_rows_of_a_cell(n_classes, run_floats, monkeypatch):
    monkeypatch.setattr(leave_one_out, "_RUN_FLOATS", run_floats)
    design, X, y, cell = matched_sample(n_classes, n_cells=3)
    problem = Problem(linear_index(X, n_classes), Softmax(), read_sample(design, X, y, cells=cell).strata)
    params = np.random.default_rng(0).normal(size=problem.index.n_params)
    proba, rates = Softmax().proba(problem.index.matvec(X, params)).T, problem.strata.held_out_rate

    def move(row, other_class):
        """Of the row's scores for the log rates, and then for the parameters."""
        own, other = rates[cell[row], [y[row], other_class]]
        before, after = (np.eye(n_classes)[y[row]] - r * proba[row] / (r @ proba[row]) for r in (own, other))
        change = after * other[y[row]] / own[y[row]] - before
        return np.append(change, np.outer(change[1:], [1, X[row, 0]]))

    expected = np.zeros((3, n_classes + len(params), n_classes + len(params)))
    for first, second in permutations(range(len(y)), 2):
        if cell[first] == cell[second]:
            expected[cell[first]] += np.outer(move(first, y[second]), move(second, y[first])) / 2
    pairs = leave_one_out.find_pairs(conditional_likelihood(problem), params, problem)
    assert_allclose(pairs.rates, expected[:, :n_classes, :n_classes], atol=1e-14)
    assert_allclose(pairs.cross, expected[:, :n_classes, n_classes:], atol=1e-14)
    assert_allclose(pairs.params, expected[:, n_classes:, n_classes:].sum(axis=0), atol=1e-14)


@pytest.mark.parametrize("estimator", [skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit, skcbs.CosslettLogit])
def test_a_matched_fit_holds_no_array_of_cells_by_classes_cubed(estimator):
    n_classes, n_cells = 80, 4
    design, X, y, cell = matched_sample(n_classes, n_cells)
    tracemalloc.start()
    estimator(design, alpha=0).fit(X, y, cells=cell)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * n_cells * n_classes**3


def test_too_many_classes_are_refused_before_the_design_makes_its_tables():
    n_classes, n_cells = 600, 4
    design, X, y, cell = matched_sample(n_classes, n_cells)
    tracemalloc.start()
    with pytest.raises(ValueError, match="600 classes, and the limit is 200"):
        skcbs.PriorCorrectedLogit(design).fit(X, y, cells=cell)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * n_cells * n_classes**2 / 4
