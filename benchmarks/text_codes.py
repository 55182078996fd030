"""CPU time to code a NumPy array of text by skcbs's own hash and by library calls, alone and within a whole fit.

pandas is shown for comparison: skcbs does not require it. Run with OMP_NUM_THREADS=1.
"""

import itertools
import time
from collections import defaultdict
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

import skcbs
from skcbs._inputs import factorize

N_ROWS = [20_000, 100_000, 2_000_000]  # shorter arrays go to np.unique
N_CELLS = 200
REPEATS = 5


def by_dict(text):
    code_of = defaultdict(itertools.count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, text.tolist()), np.intp, len(text))
    return np.array(list(code_of)), codes


def by_pandas(text):
    codes, levels = pd.factorize(text)
    return levels, codes


METHODS = {
    "own hash": factorize._factorize_text,
    "dict": by_dict,
    "np.unique": partial(np.unique, return_inverse=True),
    "pandas": by_pandas,
}


def code(method, text):
    method(text)


def fit(method, X, y, cells):
    sampler = skcbs.ChoiceBasedSampler(random_state=0)
    with patch.object(factorize, "_factorize_text", method):
        skcbs.PriorCorrectedLogit(design=sampler).fit(X, y, cells=cells)


def report(title, task, *data):
    """Print each method's best time. The methods take turns, so that a busy machine slows them alike."""
    best = dict.fromkeys(METHODS, np.inf)
    for _ in range(REPEATS):
        for name, method in METHODS.items():
            start = time.process_time()
            task(method, *data)
            best[name] = min(best[name], time.process_time() - start)
    print(f"| {title} |", " | ".join(f"{1000 * seconds:.1f}" for seconds in best.values()), "|")


def random_text(n_rows, n_levels, rng):
    levels = np.array([f"cell_{level:06d}" for level in range(n_levels)])
    return rng.choice(levels, n_rows)


rng = np.random.default_rng(0)
print("| Milliseconds |", " | ".join(METHODS), "|")
print("|---|" + "--:|" * len(METHODS))
for n_rows in N_ROWS:
    for n_levels in [N_CELLS, n_rows // 10]:
        report(f"Code {n_rows:,} rows, {n_levels:,} levels", code, random_text(n_rows, n_levels, rng))
    X = rng.standard_normal((n_rows, 10))
    y = rng.logistic(size=n_rows) < X[:, 0] - 5
    report(f"Fit {n_rows:,} rows, {N_CELLS} cells", fit, X, y, random_text(n_rows, N_CELLS, rng))
