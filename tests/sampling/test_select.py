from collections import Counter
from math import comb

import narwhals as nw
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from skcbs._sampling import keys
from skcbs._sampling.select import draw_ranks, draw_rows

IDS = {
    "consecutive": np.arange(4000),
    "strided": np.arange(4000) * 1024,
    "strided by the modulus": np.arange(4000) * (2**31 - 1),
    "high bits only": np.arange(4000, dtype=np.uint64) << np.uint64(52),
    "64-bit": np.random.default_rng(0).integers(-(2**63), 2**63, size=4000),
}


def test_every_subset_of_ranks_is_equally_likely():
    strata = 6000
    ranks = draw_ranks(np.full(2 * strata, 6), np.tile([2, 4], strata), np.random.default_rng(0)).reshape(-1, 6) % 6
    for part in [ranks[:, :2], ranks[:, 2:]]:
        seen = Counter(map(tuple, part.tolist()))
        assert len(seen) == comb(6, 2)
        assert stats.chisquare(list(seen.values())).pvalue > 0.001


@pytest.mark.parametrize("shares", [[0.9, 0.09, 0.01], [0.4, 0.3, 0.3]])
def test_long_columns_give_exact_sizes_spread_evenly(shares):
    rng = np.random.default_rng(0)
    stratum = rng.choice(3, 200_000, p=shares)
    rows = draw_rows(stratum, np.bincount(stratum), np.array([3000, 1000, 0]), rng)
    assert_array_equal(np.bincount(stratum[rows], minlength=3), [3000, 1000, 0])
    assert (np.diff(rows) > 0).all()
    assert stats.kstest(rows / 200_000, "uniform").pvalue > 0.001


@pytest.mark.parametrize("kind", IDS)
def test_hashed_ids_are_included_uniformly_and_independently(kind):
    ids, runs, rate = nw.from_native(pl.Series("id", IDS[kind]), series_only=True), 100, 0.1
    stratum, population, sizes = np.arange(4000) // 2000, np.array([2000, 2000]), np.array([200, 200])
    included = np.zeros((runs, 4000))
    for seed, run in enumerate(included):
        run[keys.draw_by_id(ids, stratum, population, sizes, np.random.default_rng(seed))] = 1
    scaled = (included - rate) / np.sqrt(rate * (1 - rate))
    assert 1e-4 < stats.chi2.sf((scaled.sum(axis=0) ** 2).sum() / runs, 3998) < 1 - 1e-4
    between_seeds = (scaled @ scaled.T)[np.triu_indices(runs, 1)] / np.sqrt(4000)
    assert abs(between_seeds.mean()) < 0.06
    assert between_seeds.std() == pytest.approx(1, abs=0.05)
    # A linear hash passes the checks above, but draws neighbours together or apart.
    between_neighbours = (scaled[:, 1:] * scaled[:, :-1]).sum(axis=1) / np.sqrt(4000)
    assert between_neighbours.std() == pytest.approx(1, abs=0.25)


def test_keys_are_the_polynomial_in_exact_arithmetic():
    seeds, prime = keys.draw_seeds(np.random.default_rng(0)), 2**31 - 1
    for ids, narrow in [([0, 7, 2**31 - 20], True), ([0, 7, -1, 2**63 - 1, -(2**63)], False)]:
        found = keys.with_keys(nw.from_native(pl.DataFrame({"id": ids})), "id", "key", seeds, narrow=narrow)["key"]
        folded = [i % prime + seeds[5] * (i % (2**31 - 19) - i % prime) for i in ids]
        assert found.to_list() == [sum(c * x ** (4 - k) for k, c in enumerate(seeds[:5])) % prime for x in folded]
