"""One pass over the rows, in blocks that fit the cache."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from skcbs._numerics.threads import map_threads

_BLOCK_FLOATS = 700_000  # 5.6 MB of float64
_WORTH_TWO_THREADS = 3e7  # products in a Gram matrix, which then takes about a millisecond
_MOST_LANES = 32  # runs of blocks, each summed by one thread


def sum_blocks(function: Callable[[slice], tuple], n_rows: int, width: int, result_size: int = 0) -> list[Any]:
    """Add up, item by item, the tuples that `function` returns for each block of rows.

    Blocks are added in an order that depends on the sizes alone, so the sums do not depend on the number of threads.

    Parameters
    ----------
    function : callable
        Takes a slice of rows. It may also write to those rows of an array. Arrays that it returns must be its own.
    n_rows : int
    width : int
        About how many floats `function` touches per row.
    result_size : int
        About how many floats it returns. Large results get larger blocks, and fewer partial sums.
    """
    n_floats = n_rows * width
    n_blocks = math.ceil(n_floats / max(_BLOCK_FLOATS, 4 * result_size))
    n_products = n_floats * min(math.sqrt(result_size), width)  # a sparse row meets only its own values
    if n_blocks <= 1 and n_products < _WORTH_TWO_THREADS:
        return list(function(slice(0, n_rows)))
    n_blocks = min(n_blocks + n_blocks % 2, n_rows)  # even, so that two threads get equal work
    blocks = _even_slices(n_rows, n_blocks)
    # Each lane holds a partial sum. Together they are kept to a sixteenth of the size of the data.
    affordable_lanes = max(2, n_floats // (16 * result_size + 1))
    n_lanes = min(n_blocks, _MOST_LANES, affordable_lanes)
    lanes = [blocks[run] for run in _even_slices(n_blocks, n_lanes)]
    return _total(map_threads(lambda lane: _total(map(function, lane)), lanes))


def _even_slices(length: int, n_slices: int) -> list[slice]:
    ends = (length * k // n_slices for k in range(n_slices + 1))
    return [slice(start, stop) for start, stop in pairwise(ends)]


def _total(parts: Any) -> list[Any]:
    parts = iter(parts)
    total = list(next(parts))
    for part in parts:
        for position, item in enumerate(part):
            total[position] += item
    return total
