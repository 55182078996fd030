"""Leave-one-out offsets, and the covariance that they bring between the rows of a cell, against plain loops.

The loops know only the matching rule. The first test proves them exact, by listing every way that a cell can turn out.
"""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from skcbs import MatchedSample, PriorCorrectedLogit

N_CELLS = 40
CELL_SIZE = 12
POOL_SIZE = 15


def matching(floor):
    """The rate of a cell's controls, with one control per case and at least `floor`."""

    def control_rate(n_controls, n_cases):
        return min(max(n_cases, floor), n_controls) / n_controls

    return control_rate


class Unit:
    """A unit of a cell with these counts, which include it. Every case is drawn."""

    def __init__(self, x, y, counts, control_rate, params):
        self.x, self.y, self.counts, self.control_rate, self.params = x, y, counts, control_rate, params
        other_cases = counts[1] - y
        rate_as_control = control_rate(sum(counts) - other_cases, other_cases)
        risk = expit(x @ params)
        self.chance = 1.0 if y else rate_as_control
        self.risk_if_drawn = risk / (risk + rate_as_control * (1 - risk))
        self.score = (y - self.risk_if_drawn) * x
        self.information = self.risk_if_drawn * (1 - self.risk_if_drawn) * np.outer(x, x)

    def move_if_flipped(self, other):
        """How this unit's expected score changes if another has the other class, per unit of its chance of a draw."""
        more_cases = 1 - 2 * other.y
        counts = (self.counts[0] - more_cases, self.counts[1] + more_cases)
        after = Unit(self.x, self.y, counts, self.control_rate, self.params)
        return (after.chance * after.score - self.chance * self.score) / self.chance


def covariance_of_pairs(units):
    """For the drawn units of one cell. Any two differ in class in one of two ways, hence the half."""
    total = np.zeros((2, 2))
    for one, other in permutations(units, 2):
        if one.y != other.y:
            total += np.outer(one.move_if_flipped(other), other.move_if_flipped(one)) / 2
    return total


@pytest.mark.parametrize("floor", [0, 1])
def test_information_and_pairs_are_the_variance_over_every_outcome_and_draw(floor):
    params = np.array([-1.0, 0.8])
    features = np.column_stack([np.ones(4), [-1.0, 0.2, 0.5, 1.5]])
    risks = expit(features @ params)
    mean, variance, information, pairs = 0.0, 0.0, 0.0, 0.0
    for outcomes in product([0, 1], repeat=4):
        counts = (outcomes.count(0), outcomes.count(1))
        units = [Unit(x, y, counts, matching(floor), params) for x, y in zip(features, outcomes, strict=True)]
        chances = np.array([unit.chance for unit in units])
        for is_drawn in product([False, True], repeat=4):
            probability = np.where(outcomes, risks, 1 - risks).prod() * np.where(is_drawn, chances, 1 - chances).prod()
            if probability == 0:
                continue
            drawn = [unit for unit, kept in zip(units, is_drawn, strict=True) if kept]
            score = sum((unit.score for unit in drawn), np.zeros(2))
            mean += probability * score
            variance += probability * np.outer(score, score)
            information += probability * sum(unit.information for unit in drawn)
            pairs += probability * covariance_of_pairs(drawn)
    assert_allclose(mean, 0, atol=1e-14)
    assert_allclose(information + pairs, variance, rtol=1e-12)
    assert pairs[0, 0] > 0.01 * variance[0, 0]


def population():
    rng = np.random.default_rng(3)
    cell = np.arange(N_CELLS).repeat(CELL_SIZE)
    x = rng.normal(size=len(cell))
    rows = pd.DataFrame({"x": x, "cell": cell, "y": (rng.random(len(cell)) < expit(x - 2.3)).astype(int)})
    n_cases = rows.groupby("cell").y.sum()
    return rows, {t: (CELL_SIZE - n, n) for t, n in n_cases.items()}


def draw(rows, counts, floor):
    """The rows are in random order within a cell, so its first controls are a random draw."""
    wanted = rows.cell.map({t: max(n_cases, floor) for t, (_, n_cases) in counts.items()})
    return rows[(rows.y == 1) | (rows.groupby(["cell", "y"]).cumcount() < wanted)]


def as_table(counts):
    return {(t, y): sizes[y] for t, sizes in counts.items() for y in (0, 1)}


def fit(sample, design, **arguments):
    model = PriorCorrectedLogit(design, alpha=0.0, tol=1e-10, check_cells=False, **arguments)
    return model.fit(sample.drop(columns="y"), sample.y)


def units_by_cell(sample, counts, control_rate, params):
    return {
        t: [Unit(np.array([1.0, row.x]), row.y, counts[t], control_rate, params) for row in rows.itertuples()]
        for t, rows in sample.groupby("cell")
    }


def between_bread(cells, meat):
    bread = np.linalg.inv(sum(unit.information for units in cells.values() for unit in units))
    return bread @ meat @ bread


def competition(units, y):
    """Minus the covariance of two drawn units of class y in a cell, per product of their scores."""
    n_drawn = sum(unit.y == y for unit in units)
    return (1 - n_drawn / units[0].counts[y]) / (n_drawn - 1)


@pytest.mark.parametrize("floor", [0, 2])
def test_the_covariance_from_the_model_counts_the_pairs(floor):
    rows, counts = population()
    sample = draw(rows, counts, floor)
    model = fit(sample, MatchedSample(as_table(counts), ratio=1, cells="cell", min_controls=floor))
    cells = units_by_cell(sample, counts, matching(floor), model.params_)
    meat = np.zeros((2, 2))
    for t, units in cells.items():
        n_controls = sum(unit.y == 0 for unit in units)
        in_log_rate = sum(unit.information[0] for unit in units)
        meat += sum(unit.information for unit in units) + covariance_of_pairs(units)
        meat -= (1 / n_controls - 1 / counts[t][0]) * np.outer(in_log_rate, in_log_rate)
    assert_allclose(sum(unit.score for units in cells.values() for unit in units), 0, atol=1e-8)
    assert_allclose(model.covariance_, between_bread(cells, meat), rtol=1e-7)


@pytest.mark.parametrize("floor", [0, 2])
def test_the_sandwich_counts_the_pairs(floor):
    rows, counts = population()
    sample = draw(rows, counts, floor)
    model = fit(sample, MatchedSample(as_table(counts), ratio=1, cells="cell", min_controls=floor), cov_type="robust")
    cells = units_by_cell(sample, counts, matching(floor), model.params_)
    meat = np.zeros((2, 2))
    for units in cells.values():
        meat += sum(np.outer(unit.score, unit.score) for unit in units) + covariance_of_pairs(units)
        for one, other in permutations(units, 2):
            if one.y == other.y:
                meat -= competition(units, one.y) * np.outer(one.score, other.score)
    assert_allclose(model.covariance_, between_bread(cells, meat), rtol=1e-7)


@pytest.mark.parametrize("n_split", [0, 15, N_CELLS])
def test_pairs_are_added_only_for_cells_that_no_cluster_holds_whole(n_split, floored):
    """Each row of the first `n_split` cells is a cluster. The other cells lie whole in clusters, two by two."""
    rows, counts = population()
    sample = draw(rows, counts, 0)
    sample = sample.assign(group=np.where(sample.cell < n_split, -1 - sample.index, sample.cell // 2))
    model = fit(sample, MatchedSample(as_table(counts), ratio=1, cells="cell"), cluster="group")
    cells = units_by_cell(sample, counts, matching(0), model.params_)
    scores = np.array([unit.score for units in cells.values() for unit in units])
    totals = pd.DataFrame(scores).groupby(sample.group.to_numpy()).sum().to_numpy()
    clustered = len(totals) / (len(totals) - 1) * totals.T @ totals
    competing = np.zeros((max(cells) + 1, 2, 2))
    for t, units in cells.items():
        for one, other in permutations(units, 2):
            if one.y == other.y:
                competing[t] += competition(units, one.y) * np.outer(one.score, other.score)
    meat = floored(clustered, competing[:n_split].sum(axis=0), scores.T @ scores - competing.sum(axis=0))
    meat += sum(covariance_of_pairs(units) for t, units in cells.items() if t < n_split)
    assert_allclose(model.covariance_, between_bread(cells, meat), rtol=1e-7)


def test_a_unit_whose_cell_has_no_other_case_is_offset_by_the_rate_of_the_pool():
    """That holds for the pool's controls, and for a cell's only case, which as a control would have joined the pool."""
    rows, counts = population()
    with_cases = {t: sizes for t, sizes in counts.items() if sizes[1]}
    pool = rows[~rows.cell.isin(list(with_cases))]
    sample = pd.concat([draw(rows, counts, 0), pool.sample(POOL_SIZE, random_state=0)])
    table = as_table(with_cases) | {(None, 0): len(pool), (None, 1): 0}
    model = fit(sample, MatchedSample(table, ratio=1, cells="cell", pool_size=POOL_SIZE))

    def control_rate(n_controls, n_cases):
        return matching(0)(n_controls, n_cases) if n_cases else POOL_SIZE / len(pool)

    cells = units_by_cell(sample, counts, control_rate, model.params_)
    assert {0, 1, 2} <= {counts[t][1] for t in cells}
    assert_allclose(sum(unit.score for units in cells.values() for unit in units), 0, atol=1e-8)
