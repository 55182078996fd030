"""Times skcbs beside its peers, in one process and at equal accuracy."""

import gc
import time
import tracemalloc
from functools import partial
from typing import NamedTuple

import numpy as np

ACCURACY = 1e-6
TOLERANCES = [10.0**-power for power in range(3, 13)]


class Peer(NamedTuple):
    name: str
    seconds: float


def seconds(function, budget=0.6):
    """The best of at least three runs, and of as many as fit in the budget. A run of over 3 s stands alone."""
    gc.collect()
    time.sleep(0.15)  # BLAS and OpenMP threads spin for a while after the last contender's calls
    times = []
    while (len(times) < 3 or sum(times) < budget) and min(times, default=0) < 3:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes(function):
    """The most memory that Python and numpy allocate during one call."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def error(found, truth):
    return np.max(np.abs(np.ravel(found) - np.ravel(truth)) / (1 + np.abs(np.ravel(truth))))


def fastest_accurate(solvers, truth):
    """Each solver takes a tolerance and returns coefficients. It is timed at the loosest that reaches `truth`.

    If none does, the first is timed at its tightest, and its name says how near it came.
    """
    peers = []
    for name, solve in solvers.items():
        for tol in TOLERANCES:
            start = time.perf_counter()
            accurate = error(solve(tol), truth) <= ACCURACY
            if peers and time.perf_counter() - start > 2 * min(peer.seconds for peer in peers) + 0.1:
                break
            if accurate:
                peers.append(timed(name, partial(solve, tol)))
                break
    if peers:
        return min(peers, key=lambda peer: peer.seconds)
    name, solve = next(iter(solvers.items()))
    return timed(f"{name} (to {error(solve(TOLERANCES[-1]), truth):.0e})", partial(solve, TOLERANCES[-1]))


def timed(name, function):
    return Peer(name, seconds(function))


def header(title):
    print(f"\n### {title}\n")
    print("| Work | skcbs, ms | Set against | ms | Ratio | Goal | skcbs peak, MB |\n|---|--:|---|--:|--:|--:|--:|")


def report(work, ours, peer, goal=None):
    """Print one row. The ratio is the peer's time over ours, and one short of its goal is in bold."""
    mine = seconds(ours)
    ratio = peer.seconds / mine
    shown = f"{ratio:.3g}" if goal is None or ratio >= goal else f"**{ratio:.3g}**"
    cells = [work, milliseconds(mine), peer.name, milliseconds(peer.seconds), shown, f"{goal:.3g}" if goal else ""]
    print("|", " | ".join(cells), f"| {peak_megabytes(ours):,.0f} |", flush=True)


def milliseconds(duration):
    return f"{duration * 1e3:,.0f}" if duration > 0.1 else f"{duration * 1e3:.3g}"
