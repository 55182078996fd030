"""Uniform draws without replacement, from many strata at once. Strata are positions in flat arrays."""

from collections.abc import Iterator

import numpy as np

from skcbs._inputs.labels import count_codes

_BLOCK = 1 << 16  # rows whose keys and limits stay in cache
_KEY_RANGE = 1 << 16


def draw_ranks(population: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Number all units in a row, stratum after stratum, and draw `sizes` of each. The cost follows the sizes alone."""
    edges = np.concatenate([[0], np.cumsum(population)])
    dense = sizes > population // 2  # there, choosing the units to leave out makes fewer repeats
    missing = wanted = np.where(dense, population - sizes, sizes)
    ranks = np.zeros(0, dtype=np.int64)
    while missing.any():
        new = np.sort(rng.integers(edges[:-1].repeat(missing), edges[1:].repeat(missing)))
        ranks = np.sort(np.concatenate([ranks, new]), kind="stable")
        ranks = ranks[np.append(True, ranks[1:] != ranks[:-1])]
        missing = wanted - np.diff(np.searchsorted(ranks, edges))
    return np.setxor1d(ranks, ranges(edges[:-1][dense], population[dense]), assume_unique=True)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The integers of several ranges, one range after another."""
    return (starts - np.cumsum(lengths) + lengths).repeat(lengths) + np.arange(lengths.sum())


def skip(ranks: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """The integers that have these ranks once the sorted integers `skipped` are taken out."""
    return ranks + np.searchsorted(skipped - np.arange(len(skipped)), ranks, side="right")


def overdraws(population: np.ndarray, sizes: np.ndarray, key_range: int) -> Iterator[np.ndarray]:
    """Limits under which uniform keys almost surely give each stratum enough rows; then wider ones, up to all rows."""
    share = np.where(sizes > 0, sizes + 5 * np.sqrt(sizes) + 8, 0) / np.maximum(population, 1)
    while True:
        yield np.ceil(np.minimum(share, 1) * key_range).astype(np.int64)
        if (share[sizes > 0] >= 1).all():
            return
        share *= 4


def draw_rows(stratum: np.ndarray, population: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The sorted positions of `sizes` rows of each stratum."""
    largest = int(population.argmax())
    if population[largest] < 0.75 * len(stratum):
        return _thin(stratum, population, sizes, rng)
    # Rare events: the few other rows locate the largest stratum's, which then need no random key each.
    others = np.flatnonzero(stratum != largest)
    ranks = draw_ranks(population[[largest]], sizes[[largest]], rng)
    rest = _thin(stratum[others], population, np.where(np.arange(len(sizes)) == largest, 0, sizes), rng)
    return np.sort(np.concatenate([skip(ranks, others), others[rest]]), kind="stable")


def draw_units(stratum: np.ndarray, units: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How many of each row's units are among the `sizes` that each stratum gives."""
    # Independent draws come near the sizes however many units there are. The rest is added or taken back.
    taken = rng.binomial(units, (sizes / np.maximum(tally(stratum, len(sizes), units), 1))[stratum])
    gap = sizes - tally(stratum, len(sizes), taken)
    movable = np.where(gap[stratum] > 0, units - taken, taken)
    order = np.argsort(stratum, kind="stable")
    ranks = draw_ranks(tally(stratum, len(sizes), movable), np.abs(gap), rng)
    moved = order[np.searchsorted(np.cumsum(movable[order]), ranks, side="right")]
    np.add.at(taken, moved, np.sign(gap)[stratum[moved]])
    return taken


def tally(stratum: np.ndarray, size: int, units: np.ndarray | None = None) -> np.ndarray:
    """The number of rows, or of units, in each stratum."""
    return count_codes(stratum, size, units).astype(np.int64)


def _thin(stratum: np.ndarray, population: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep a few rows too many, independently, so that only those need sorting."""
    for limits in overdraws(population, sizes, _KEY_RANGE):
        rows = _under_limits(stratum, limits.astype(np.int32), rng)
        found = tally(stratum[rows], len(sizes))
        if (found >= sizes).all():
            break
    order = np.argsort(stratum[rows].astype(np.min_scalar_type(len(sizes))), kind="stable")
    return np.sort(rows[order[draw_ranks(found, sizes, rng)]])


def _under_limits(stratum: np.ndarray, limits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    kept = np.empty(len(stratum), dtype=bool)
    for start in range(0, len(stratum), _BLOCK):
        block = stratum[start : start + _BLOCK]
        keys = rng.integers(2**64, size=len(block) // 4 + 1, dtype=np.uint64).view(np.uint16)  # four keys a draw
        np.less(keys[: len(block)], limits.take(block), out=kept[start : start + _BLOCK])
    return np.flatnonzero(kept)
