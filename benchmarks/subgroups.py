"""The time and the peak memory of effects within subgroups, against those of the effect for the whole population.

Run ``python benchmarks/subgroups.py``.
"""

import timeit
import tracemalloc
from functools import partial

import numpy as np
from scipy import special

import skcbs
from skcbs import inspection

N_ROWS, N_FEATURES = 200_000, 10
LEVELS = [None, 2, 10, 100]


def cost(call):
    seconds = min(timeit.repeat(call, number=1, repeat=3))
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return f"{seconds:.2f} s, {peak / 1e6:.0f} MB"


def main():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, N_FEATURES))
    y = rng.random(N_ROWS) < special.expit(X[:, 0] - 4)
    shares, sampler = skcbs.PopulationShares(0.003), skcbs.ChoiceBasedSampler(random_state=0)
    clinic = rng.integers(1000, size=N_ROWS)
    designs = {"shares": (shares, None), "shares, clusters": (shares, clinic), "sampler": (sampler, None)}
    print("| Design | Function | Whole | 2 levels | 10 | 100 |\n|---|---|--:|--:|--:|--:|")
    for name, (design, cluster) in designs.items():
        model = skcbs.WESMLClassifier(design).fit(X, y, cluster=cluster)
        for function, argument in [(inspection.contrast, {0: (0, 1)}), (inspection.marginal_effects, None)]:
            call = partial(function, model, X, y, argument, cluster=cluster)
            costs = [cost(partial(call, by=n and rng.integers(n, size=N_ROWS))) for n in LEVELS]
            print(f"| {name} | {function.__name__} | {' | '.join(costs)} |", flush=True)


if __name__ == "__main__":
    main()
