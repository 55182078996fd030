"""Equal rows of a NumPy array of fixed-width text, found without sorting it or making Python strings of it.

No library does that: `np.unique` sorts to find the inverse, and a dict or pandas first makes a string of every row.
With 2 million rows in 200 cells, a whole fit with a sampler takes 3 times as long with a dict, and 10 times as long
with `np.unique`. `benchmarks/text_codes.py` measures it. Delete this module once a library call is as fast.
"""

import numpy as np

_BLOCK_ROWS = 1 << 14  # few enough that their letters stay in cache
_MOST_BITS = 22  # a table of 32 megabytes


def stand_ins(text: np.ndarray) -> np.ndarray:
    """For each row, the position of a row with the same text. Equal rows nearly always share one.

    A text with the code points x_j goes to a slot of a table. The hash is multiply-shift (Dietzfelbinger, Hagerup,
    Katajainen and Penttonen 1997), summed over the letters, with an odd multiplier a_j for each position::

        slot = the highest bits of (sum_j a_j x_j mod 2^32)

    One row holds each slot, and stands in for the rows that equal it. Any other row there stands for itself, so a
    collision costs time and never merges two texts.
    """
    n_rows = len(text)
    letters = np.ascontiguousarray(text).view(np.uint32).reshape(n_rows, -1)
    width = letters.shape[1]
    multipliers = np.random.default_rng(0).integers(2**32, size=width, dtype=np.uint32) | 1
    n_bits = min(n_rows.bit_length(), _MOST_BITS)
    holder_of_slot = np.full(1 << n_bits, -1)

    result = np.empty(n_rows, dtype=np.intp)
    for start in range(0, n_rows, _BLOCK_ROWS):
        block = letters[start : start + _BLOCK_ROWS]
        positions = np.arange(start, start + len(block))
        # 1. Hash.
        hashes = block @ multipliers
        slots = (hashes >> (32 - n_bits)).astype(np.intp)
        # 2. Fill the slots that are still free.
        at_free_slot = np.flatnonzero(holder_of_slot.take(slots) < 0)
        holder_of_slot[slots[at_free_slot]] = positions[at_free_slot]
        # 3. Compare each row with its slot's holder, letter for letter.
        holders = holder_of_slot.take(slots)
        unequal_letters = np.flatnonzero(letters.take(holders, axis=0) != block)
        collided = unequal_letters // width
        holders[collided] = positions[collided]
        result[start : start + _BLOCK_ROWS] = holders
    return result
