"""One pass over the rows, in blocks that fit the cache."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from skcbs._numerics.threads import map_threads

_BLOCK_FLOATS = 700_000
_MOST_LANES = 32


def sum_blocks(function: Callable[[slice], tuple], n_rows: int, width: int, result_size: int = 0) -> list[Any]:
    """Add up, item by item, the tuples that `function` returns for each block of rows.

    Blocks are added in an order that depends on the sizes alone, so the sums do not depend on the number of threads.

    Parameters
    ----------
    function : callable
        Takes a slice of rows. It may also write to those rows of an array. Arrays that it returns must be its own.
    n_rows : int
    width : int
        About how many floats `function` touches for a row.
    result_size : int
        About how many floats it returns. Large results get larger blocks, and fewer partial sums.
    """
    n_blocks = -(-n_rows * width // max(_BLOCK_FLOATS, 4 * result_size))
    if n_blocks <= 1:
        return list(function(slice(0, n_rows)))
    n_blocks = min(n_blocks + n_blocks % 2, n_rows)
    blocks = [slice(*ends) for ends in pairwise(n_rows * k // n_blocks for k in range(n_blocks + 1))]
    n_lanes = min(n_blocks, _MOST_LANES, max(2, n_rows * width // (16 * result_size + 1)))
    lanes = [blocks[a:b] for a, b in pairwise(n_blocks * k // n_lanes for k in range(n_lanes + 1))]
    return _total(map_threads(lambda lane: _total(map(function, lane)), lanes))


def _total(parts: Any) -> list[Any]:
    parts = iter(parts)
    total = list(next(parts))
    for part in parts:
        for position, item in enumerate(part):
            total[position] += item
    return total
