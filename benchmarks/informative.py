"""How near informative and uniform samples of equal size come to the fit to all rows, and what the draw costs.

python benchmarks/informative.py            distances, over 30 populations a line
python benchmarks/informative.py --speed    timings

A population has 1M rows, 10 normal features and about 1,200 cases. The distance is the squared distance of the
coefficients from the fit to all rows, over the summed variance of that fit.
"""

import argparse
import timeit

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from skcbs import ChoiceBasedSampler, InformativeSampler, PriorCorrectedLogit, RandomSample, WESMLClassifier

ROWS, FEATURES, CASES = 1_000_000, 10, 1200
RATIOS = [1, 5]


def outcomes(X, norm, rng):
    index = X.sum(axis=1) * norm / np.sqrt(FEATURES)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    intercept = brentq(lambda a: np.average(expit(a + norm * nodes), weights=weights) - CASES / ROWS, -30, 0)
    return rng.random(ROWS) < expit(intercept + index)


def distances(norm, seed):
    """At [ratio, sampler, estimator]: the distance, and the number of rows drawn."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((ROWS, FEATURES))
    y = outcomes(X, norm, rng)
    full = PriorCorrectedLogit(design=RandomSample()).fit(X, y)
    found = np.empty((len(RATIOS), 2, 2, 2))
    for r, s, e in np.ndindex(found.shape[:3]):
        sampler = [ChoiceBasedSampler, InformativeSampler][s](RATIOS[r], random_state=seed)
        model = [WESMLClassifier, PriorCorrectedLogit][e](design=sampler, cov_type=None).fit(X, y)
        distance = ((model.params_ - full.params_) ** 2).sum() / np.trace(full.covariance_)
        found[r, s, e] = distance, len(model.sampler_.sample_indices_)
    return found


def accuracy(norms, runs):
    print("| Slopes | Ratio | Rows | Weights: uniform, informative | Gain | Offsets: uniform, informative | Gain |")
    print("|---|---|---|---|---|---|---|")
    for norm in norms:
        means = np.mean([distances(norm, seed) for seed in range(runs)], axis=0)
        for ratio, mean in zip(RATIOS, means, strict=True):
            rows = f"{mean[0, 0, 1]:,.0f}, {mean[1, 0, 1]:,.0f}"
            pairs = [f"{uniform:.2f}, {ours:.2f} | {uniform / ours:.1f}x" for uniform, ours in mean[..., 0].T]
            print(f"| {norm:g} | {ratio} | {rows} | {' | '.join(pairs)} |", flush=True)


def speed():
    import pandas as pd
    import polars as pl
    from imblearn.under_sampling import RandomUnderSampler

    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, FEATURES))
    y = outcomes(X, 2, rng).astype(int)
    frame = pd.DataFrame(X).add_prefix("x")
    mixed = frame.assign(id=np.arange(ROWS), carrier=rng.choice(list("ABCDEFGHIJKL"), ROWS))
    print("| Draw | Input | Time (ms) |\n|---|---|---|")
    informative = InformativeSampler(5).fit
    for name, draw, kind, data in [
        ("InformativeSampler", informative, "numpy", X),
        ("InformativeSampler", informative, "pandas", frame),
        ("InformativeSampler", informative, "pandas, with text", mixed),
        ("InformativeSampler", informative, "polars, with text", pl.from_pandas(mixed)),
        ("RandomUnderSampler", RandomUnderSampler(sampling_strategy=0.2).fit_resample, "numpy", X),
    ]:
        seconds = min(timeit.repeat(lambda draw=draw, data=data: draw(data, y), number=1, repeat=5))
        print(f"| {name} | {kind} | {1e3 * seconds:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--norms", type=float, nargs="+", default=[0, 0.3, 1, 2])
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    speed() if options.speed else accuracy(options.norms, options.runs)
