"""Uniform draws without replacement, from many strata at once.

Strata are positions in flat arrays. `stratum` holds each row's, `population` how many each stratum has to draw from,
and `sizes` how many it must give. A row of frequency f stands for f units.
"""

from collections.abc import Iterator

import numpy as np

from skcbs._inputs.labels import count_codes

_BLOCK_ROWS = 1 << 16  # few enough that their keys and limits stay in cache
_KEY_RANGE = 1 << 16  # keys have 16 bits
_KEYS_PER_WORD = 4  # of 64 random bits
# From this share of the rows, a stratum is drawn by rank. Like the two below, it sets the speed and not the odds.
_DOMINANT_SHARE = 0.75
_SPARE_ROWS = 8  # for strata so small that the normal approximation fails
_WIDENING = 4  # of the limits, after a try that found too few rows
# A normal count lies this many standard deviations from its mean, on one side, 3 times in 10 million.
SAFE_DEVIATIONS = 5


def draw_ranks(population: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Number all units from 0, stratum after stratum, and return the sorted numbers of `sizes` units of each.

    Units are drawn with replacement until enough are distinct. By symmetry every set of that size is then equally
    likely, and the cost follows the sizes alone.
    """
    edges = np.concatenate([[0], np.cumsum(population)])
    starts, stops = edges[:-1], edges[1:]
    # Where most units are wanted, picking those to leave out makes fewer repeats.
    inverted = sizes > population // 2
    n_to_pick = np.where(inverted, population - sizes, sizes)

    picked = np.zeros(0, dtype=np.int64)
    n_lacking = n_to_pick
    while n_lacking.any():
        new = np.sort(rng.integers(starts.repeat(n_lacking), stops.repeat(n_lacking)))
        picked = np.sort(np.concatenate([picked, new]), kind="stable")  # merges two sorted runs in linear time
        is_first = np.append(True, picked[1:] != picked[:-1])
        picked = picked[is_first]
        n_lacking = n_to_pick - np.diff(np.searchsorted(picked, edges))

    # In an inverted stratum the units that were not picked are drawn, and elsewhere those that were.
    units_of_inverted = ranges(starts[inverted], population[inverted])
    return np.setxor1d(picked, units_of_inverted, assume_unique=True)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The integers of several ranges, one range after another."""
    first_positions = np.cumsum(lengths) - lengths
    shifts = starts - first_positions
    return shifts.repeat(lengths) + np.arange(lengths.sum())


def skip(ranks: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """The integers that have these ranks once the sorted integers `skipped` are taken out."""
    n_kept_below = skipped - np.arange(len(skipped))
    n_passed = np.searchsorted(n_kept_below, ranks, side="right")
    return ranks + n_passed


def overdraws(population: np.ndarray, sizes: np.ndarray, key_range: int) -> Iterator[np.ndarray]:
    """Limits under which uniform keys almost surely give each stratum enough rows; then wider ones, up to all rows.

    The number of keys under a limit is binomial, with a variance below its mean. So for a size n, the first limit
    expects n + 5 sqrt(n) + 8 rows. The idea is that of Meng (2013), "Scalable simple random sampling and stratified
    sampling".
    """
    is_wanted = sizes > 0
    expected = sizes + SAFE_DEVIATIONS * np.sqrt(sizes) + _SPARE_ROWS
    share = np.where(is_wanted, expected, 0) / np.maximum(population, 1)
    while True:
        yield np.ceil(np.minimum(share, 1) * key_range).astype(np.int64)
        if (share[is_wanted] >= 1).all():
            return
        share *= _WIDENING


def draw_rows(stratum: np.ndarray, population: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The sorted positions of `sizes` rows of each stratum."""
    largest = int(population.argmax())
    if population[largest] < _DOMINANT_SHARE * len(stratum):
        return _draw_by_thinning(stratum, population, sizes, rng)

    # Rare events: the largest stratum is drawn by rank, so its rows need no random key each.
    # Skipping the few other rows turns those ranks into positions.
    other_rows = np.flatnonzero(stratum != largest)
    ranks = draw_ranks(population[[largest]], sizes[[largest]], rng)
    from_largest = skip(ranks, other_rows)

    other_sizes = sizes.copy()
    other_sizes[largest] = 0
    from_others = other_rows[_draw_by_thinning(stratum[other_rows], population, other_sizes, rng)]
    return np.sort(np.concatenate([from_largest, from_others]), kind="stable")


def draw_units(stratum: np.ndarray, units: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How many of each row's units are among the `sizes` that each stratum gives.

    Both steps treat a stratum's units alike, so every set of the right size is equally likely.
    """
    n_strata = len(sizes)
    # 1. Independent draws come near the sizes, however many units there are.
    rates = sizes / np.maximum(tally(stratum, n_strata, units), 1)
    taken = rng.binomial(units, rates[stratum])

    # 2. A stratum that is short draws more from the units left. One that is over gives back some that it took.
    shortfall = sizes - tally(stratum, n_strata, taken)
    movable = np.where(shortfall[stratum] > 0, units - taken, taken)
    ranks = draw_ranks(tally(stratum, n_strata, movable), np.abs(shortfall), rng)
    by_stratum = np.argsort(stratum, kind="stable")
    # A row holds the ranks from the previous row's stop up to its own.
    rank_stops = np.cumsum(movable[by_stratum])
    moved_rows = by_stratum[np.searchsorted(rank_stops, ranks, side="right")]
    np.add.at(taken, moved_rows, np.sign(shortfall)[stratum[moved_rows]])
    return taken


def tally(stratum: np.ndarray, n_strata: int, units: np.ndarray | None = None) -> np.ndarray:
    """The number of rows, or of units, in each stratum."""
    return count_codes(stratum, n_strata, units).astype(np.int64)


def _draw_by_thinning(
    stratum: np.ndarray, population: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Keep a few rows too many, independently, and draw from those, so that only they need sorting."""
    n_strata = len(sizes)
    for limits in overdraws(population, sizes, _KEY_RANGE):
        candidates = _under_limits(stratum, limits.astype(np.int32), rng)
        n_found = tally(stratum[candidates], n_strata)
        if (n_found >= sizes).all():
            break
    # NumPy sorts integers of up to 16 bits by radix, in linear time.
    narrow_stratum = stratum[candidates].astype(np.min_scalar_type(n_strata))
    by_stratum = np.argsort(narrow_stratum, kind="stable")
    ranks = draw_ranks(n_found, sizes, rng)
    return np.sort(candidates[by_stratum[ranks]])


def _under_limits(stratum: np.ndarray, limits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each row a uniform key, and return the positions of those under their stratum's limit."""
    kept = np.empty(len(stratum), dtype=bool)
    for start in range(0, len(stratum), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        block = stratum[rows]
        words = rng.integers(2**64, size=len(block) // _KEYS_PER_WORD + 1, dtype=np.uint64)
        keys = words.view(np.uint16)[: len(block)]
        np.less(keys, limits.take(block), out=kept[rows])
    return np.flatnonzero(kept)
