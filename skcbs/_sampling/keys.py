"""Draws that depend only on the ids and the seed: each stratum gives the rows with the smallest hashed ids.

A row's key is its hashed id. The keys are uniform, so the n smallest are a uniform draw of n rows (Sunter 1977).
"""

from typing import Any, Literal

import narwhals as nw
import numpy as np

from skcbs._sampling.ids import FIRST_PRIME, SECOND_PRIME, id_order
from skcbs._sampling.select import overdraws, ranges, tally

KEY_RANGE = FIRST_PRIME
_NANOSECONDS_PER_TICK = {"ns": 1, "us": 1000}


def draw_seeds(rng: np.random.Generator) -> list[int]:
    """The constants of one hash function: the five coefficients of a polynomial, and the mix of two residues."""
    return rng.integers(1, KEY_RANGE, size=6).tolist()


def with_keys(frame: Any, source: str, key: str, seeds: list[int], *, narrow: bool, scale: int = 1) -> Any:
    """Add keys in [0, KEY_RANGE) for a column of integers. Every engine computes the same ones.

    With the primes p = `FIRST_PRIME` and q = `SECOND_PRIME`, and the seeds a4, ..., a0 and m::

        x = ((1 - m) (id mod p) + m (id mod q)) mod p
        key = (a4 x^4 + a3 x^3 + a2 x^2 + a1 x + a0) mod p

    A random polynomial of degree 4 makes any five keys independent (Wegman and Carter 1981); a linear one would draw
    evenly spaced ids. Two residues tell wide ids apart with no division, which Spark does in floating point.

    `narrow` says that `is_narrow` holds of the ids, so that x is the id itself. It saves time, and changes no key.
    Ids that are not narrow count as `scale` times their value, a product that need not fit in 64 bits.
    """
    *coefficients, mix = seeds
    ids = nw.col(source)
    if narrow:
        reduced = ids.cast(nw.Int64)
    else:
        if frame.collect_schema()[source] not in (nw.UInt64, nw.Int128, nw.UInt128, nw.Decimal):
            ids = ids.cast(nw.Int64)
        first = _residue(ids, FIRST_PRIME)
        second = _residue(ids, SECOND_PRIME)
        if scale != 1:
            first = first * scale % FIRST_PRIME
            second = second * scale % SECOND_PRIME
        one_minus_mix = FIRST_PRIME + 1 - mix  # modulo p, and not negative
        reduced = (first * one_minus_mix + second * mix) % FIRST_PRIME
    frame = frame.with_columns(reduced.alias(key))

    # Horner's rule, with a remainder before each product so that none overflows.
    x = nw.col(key)
    polynomial = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        polynomial = (polynomial % FIRST_PRIME) * x + coefficient
    return frame.with_columns((polynomial % FIRST_PRIME).alias(key))


def with_time_keys(frame: Any, source: str, key: str, seeds: list[int], dtype: Any) -> Any:
    """Add keys for timestamps of this dtype, from their `ticks`. An instant has one key, in any unit and time zone."""
    return with_keys(frame, source, key, seeds, narrow=False, scale=_NANOSECONDS_PER_TICK[tick_unit(dtype)])


def ticks(times: nw.Series) -> np.ndarray:
    """The time since 1970 in UTC of timestamps that are in memory, in their `tick_unit`."""
    return times.to_numpy().astype(f"datetime64[{tick_unit(times.dtype)}]").view(np.int64)


def tick_unit(dtype: Any) -> Literal["ns", "us"]:
    """A unit in which timestamps of this dtype are whole numbers that fit in 64 bits."""
    return "ns" if dtype.time_unit == "ns" else "us"


def is_narrow(lowest: Any, highest: Any) -> bool:
    """Whether ids in this range are their own residues."""
    return bool(lowest >= 0 and highest < SECOND_PRIME)


def smallest_keys(stratum: np.ndarray, keys: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
    """The sorted positions of each stratum's `sizes` smallest keys; None if a stratum has too few.

    Of equal keys, the earlier row wins.
    """
    n_found = tally(stratum, len(sizes))
    if (n_found < sizes).any():
        return None
    by_stratum_and_key = np.argsort(stratum.astype(np.int64) * KEY_RANGE + keys, kind="stable")
    stratum_starts = np.cumsum(n_found) - n_found
    return np.sort(by_stratum_and_key[ranges(stratum_starts, sizes)])


def draw_by_id(
    ids: nw.Series, stratum: np.ndarray, population: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The sorted positions of the rows that any engine would choose by these `id_numbers`."""
    seeds = draw_seeds(rng)
    if ids.dtype == nw.Datetime:
        counted = nw.new_series("id", ticks(ids), backend=ids.implementation)
        keyed = with_time_keys(counted.to_frame(), "id", "key", seeds, ids.dtype)
    else:
        keyed = with_keys(ids.to_frame(), "id", "key", seeds, narrow=is_narrow(ids.min(), ids.max()))
    keys = keyed["key"].to_numpy()
    for limits in overdraws(population, sizes, KEY_RANGE):
        rows = np.flatnonzero(keys < limits.take(stratum))
        rows = rows[id_order(ids[rows])]  # of equal keys, the smaller id wins
        chosen = smallest_keys(stratum[rows], keys[rows], sizes)
        if chosen is not None:
            break
    return np.sort(rows[chosen])


def _residue(ids: nw.Expr, prime: int) -> nw.Expr:
    """The remainder in [0, prime). Engines differ on the sign of a negative number's remainder."""
    return ((ids % prime).cast(nw.Int64) + prime) % prime
