"""Grow each feature along each of its dimensions: python benchmarks/sweep [feature ...]. Needs Linux.

Prints the worst row of each feature as Markdown, and every row to the standard error stream as it is measured.
"""

import os
import sys
import warnings

# Times are those of one thread, so the limits must be set before the libraries load.
os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1"))
warnings.simplefilter("ignore")

from cases import FEATURES  # noqa: E402
from measure import HEADER, sweep  # noqa: E402

names = sys.argv[1:] or list(FEATURES)
if unknown := set(names) - set(FEATURES):
    sys.exit(f"Unknown: {', '.join(sorted(unknown))}. The features are {', '.join(FEATURES)}.")

worst = []
for name in names:
    rows = []
    for row in sweep(name, FEATURES[name]):
        print(row, file=sys.stderr, flush=True)
        rows.append(row)
    worst.append(max(rows, key=lambda row: row.badness))
print(HEADER, *worst, sep="\n")
