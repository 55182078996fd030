"""Times profile intervals for 20 terms at 20,000 rows beside R's confint, and compares their limits.

Run it as ``python benchmarks/profile_intervals.py``, with Rscript on the path. Neither time includes the fit.
"""

import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np

import skcbs
from skcbs import inspection

N_ROWS, N_TERMS, N_RUNS = 20_000, 20, 3
R_SCRIPT = """
data <- read.csv(commandArgs(TRUE), header = FALSE)
fit <- glm(V1 ~ ., binomial, data)
seconds <- system.time(limits <- suppressMessages(confint(fit)))[["elapsed"]]
cat(seconds, format(c(limits), digits = 12))
"""


def confint_in_r(X, y):
    """Its seconds, and its lower and upper limits."""
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "confint.R"), Path(folder, "data.csv")
        script.write_text(R_SCRIPT)
        np.savetxt(data, np.column_stack([y, X]), delimiter=",")
        printed = subprocess.run(["Rscript", script, data], check=True, capture_output=True, text=True).stdout
    seconds, *limits = map(float, printed.split())
    return seconds, np.reshape(limits, (2, -1))


def main():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N_ROWS, N_TERMS - 1))
    X[:, ::2] = X[:, ::2] > 1  # half the columns are indicators
    y = (X @ np.linspace(-0.5, 0.5, N_TERMS - 1) + rng.logistic(size=N_ROWS) > 2).astype(int)
    model = skcbs.PriorCorrectedLogit(skcbs.RandomSample()).fit(X, y)

    table = inspection.profile_intervals(model, X, y)
    ours = min(timeit.repeat(lambda: inspection.profile_intervals(model, X, y), number=1, repeat=N_RUNS))
    theirs, limits = confint_in_r(X, y)
    gap = np.abs(limits - [table.conf_low, table.conf_high]).max()
    print("| skcbs (s) | R's confint (s) | Ratio | Largest gap in a limit |\n|--:|--:|--:|--:|")
    print(f"| {ours:.2f} | {theirs:.2f} | {theirs / ours:.0f} | {gap:.1e} |")


if __name__ == "__main__":
    main()
