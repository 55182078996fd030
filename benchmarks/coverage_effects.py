"""Coverage of the intervals of risks and effects, and the size and power of the specification test.

Run ``python benchmarks/coverage_effects.py [--runs 1000] [coverage | test] [part of a scenario's name]``.
Every run draws a new population, so the truth is that of the model, found by quadrature.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import special

import skcbs
from skcbs import inspection
from skcbs.exceptions import DesignWarning

SIZE = 30_000
EXPOSED = 0.3
NODES, MASSES = np.polynomial.hermite_e.hermegauss(60)
MASSES = MASSES / MASSES.sum()
PROFILE = pd.DataFrame({"x": [1.0], "exposed": [1]})
ESTIMATORS = {"WESML": skcbs.WESMLClassifier, "Offsets": skcbs.PriorCorrectedLogit, "Cosslett": skcbs.CosslettLogit}
QUANTITIES = ["Risk", "Ratio", "Difference", "Slope", "Share"]


def true_risk(x, exposed, link="logit", square=0.0):
    if link == "probit":
        return special.ndtr(-2.3 + 0.3 * x + 0.25 * exposed)
    return special.expit(-4.5 + 0.7 * x + 0.6 * exposed + square * (x**2 - 1))


def mean_risk(exposed=None, link="logit", shift=0.0, square=0.0):
    mix = {0: 1 - EXPOSED, 1: EXPOSED} if exposed is None else {exposed: 1.0}
    return sum(share * MASSES @ true_risk(NODES + shift, value, link, square) for value, share in mix.items())


def truth(link):
    without, within = mean_risk(0, link), mean_risk(1, link)
    slope = (mean_risk(None, link, 1e-5) - mean_risk(None, link, -1e-5)) / 2e-5
    return np.array([true_risk(1.0, 1, link), within / without, within - without, slope, without])


def population(rng, link="logit", square=0.0, clustered=False):
    """With clusters, features and outcomes depend on each other in groups of 100; their margins stay the same."""
    x, exposure, chance = rng.normal(size=(3, SIZE))
    if clustered:
        shared = rng.normal(size=(3, SIZE // 100)).repeat(100, axis=1)
        part = np.array([[0.5], [0.5], [0.1]])
        x, exposure, chance = np.sqrt(1 - part) * [x, exposure, chance] + np.sqrt(part) * shared
    X = pd.DataFrame({"x": x, "exposed": (special.ndtr(exposure) < EXPOSED).astype(int)})
    y = (special.ndtr(chance) < true_risk(x, X["exposed"].to_numpy(), link, square)).astype(int)
    return (X.assign(group=np.arange(SIZE) // 100) if clustered else X), y


def draw(design, rng, link="logit", square=0.0):
    """The data of one run, and the estimator's arguments."""
    if design == "shares, 5 strong features":
        # Normal features whose mean moves with the class follow a logit. A few controls get nearly all the influence.
        y = np.repeat([0, 1], 500)
        X = rng.normal(size=(1000, 5)) * np.where(y, 1 + square, 1)[:, None] + 2 / np.sqrt(5) * y[:, None]
        return X, y, {"design": skcbs.PopulationShares(0.01)}
    X, y = population(rng, link, square, clustered="clusters" in design)
    arguments = {"model": link, "cluster": "group" if "clusters" in design else None}
    matched = design == "matched"
    sampler = skcbs.ChoiceBasedSampler(
        ratio=2,
        cells="band" if matched else None,
        scheme="bernoulli" if design == "rates" else "standard",
        random_state=int(rng.integers(2**31)),
    )
    X = X.assign(band=np.digitize(X["x"], [0, 1])) if matched else X
    if "sampler" in design:
        return X, y, {"design": sampler, **arguments}
    X, y = sampler.fit_resample(X, y)
    known = skcbs.PopulationShares(mean_risk(None, link, square=square)) if design == "shares" else sampler.design_
    return X, y, {"design": known, **arguments}


def fit(estimator, X, y, arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DesignWarning)  # the check of the cells is a test, and sometimes rejects
        return ESTIMATORS[estimator](**arguments).fit(X, y)


def intervals(model, X, y):
    change = {"exposed": (0, 1)}
    rows = [
        inspection.risk(model, PROFILE)[0],
        inspection.contrast(model, X, y, change)["exposed: 1 vs 0"],
        (effects := inspection.marginal_effects(model, X, y))["exposed"],
        effects["x"],
        inspection.shares(model, X, y, {"exposed": 0})[1],
    ]
    return np.array([(row.conf_low, row.conf_high) for row in rows]).T


def coverage(design, estimator, link, runs):
    """The fraction of the 95% intervals of each of `QUANTITIES` that hold the truth."""
    rng, target, covered = np.random.default_rng(0), truth(link), []
    for _ in range(runs):
        X, y, arguments = draw(design, rng, link)
        low, high = intervals(fit(estimator, X, y, arguments), X, y)
        covered.append((low <= target) & (target <= high))
    return np.mean(covered, axis=0)


def rejections(design, estimator, link, square, runs):
    """How often the specification test rejects at 5%, when the fits leave out a square term of this size."""
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(runs):
        X, y, arguments = draw(design, rng, link, square)
        fits = [fit(name, X, y, arguments) for name in ("WESML", estimator)]
        rejected += inspection.specification_test(*fits, X, y).p_value < 0.05
    return rejected / runs


COVERAGE = [
    ("counts", "WESML", "logit"),
    ("counts", "Offsets", "logit"),
    ("shares", "WESML", "logit"),
    ("shares", "Offsets", "logit"),
    ("shares", "Cosslett", "probit"),
    ("rates", "WESML", "logit"),
    ("matched", "WESML", "logit"),
    ("matched", "Offsets", "logit"),
    ("matched", "Cosslett", "logit"),
    ("sampler", "WESML", "logit"),
    ("sampler", "Offsets", "logit"),
    ("counts, clusters", "WESML", "logit"),
    ("sampler, clusters", "Offsets", "logit"),
]
TESTS = [
    ("counts", "Offsets", "logit"),
    ("shares", "Offsets", "logit"),
    ("shares, 5 strong features", "Offsets", "logit"),
    ("rates", "Offsets", "logit"),
    ("matched", "Offsets", "logit"),
    ("matched", "Cosslett", "logit"),
    ("shares", "Cosslett", "probit"),
    ("counts, clusters", "Offsets", "logit"),
]


def show(scenario, cells):
    print("| " + " | ".join([*scenario, *cells]) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=["coverage", "test"])
    parser.add_argument("only", nargs="?", default="")
    parser.add_argument("--runs", type=int, default=1000)
    given = parser.parse_args()
    if given.table != "test":
        show(["Design", "Estimator", "Model"], QUANTITIES)
        print("|---|---|---|" + "--:|" * len(QUANTITIES))
        for scenario in (one for one in COVERAGE if given.only in " ".join(one)):
            show(scenario, [f"{rate:.1%}" for rate in coverage(*scenario, given.runs)])
    if given.table != "coverage":
        print("\n| Design | Against | Model | Size | Power |\n|---|---|---|--:|--:|")
        for scenario in (one for one in TESTS if given.only in " ".join(one)):
            squares = [0.0, 0.2] if scenario[2] == "logit" else [0.0]
            show(scenario, [*(f"{rejections(*scenario, square, given.runs):.1%}" for square in squares), "-"][:2])


if __name__ == "__main__":
    main()
