"""Coverage of the intervals of risks and effects, and the size, power and verdicts of the specification test.

Run ``python benchmarks/coverage_effects.py [--runs 1000] [table] [part of a scenario's name]``.
Every run draws a new population, so the truth is that of the model, found by quadrature.
The tables are "coverage", "subgroups", "test", "verdicts" and "clusters".
"""

import argparse
import re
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
PARTS = [0.01, 0.02, 0.04, 0.1, 0.8]  # of those with x > 0
ADVICE = ["Use PriorCorrectedLogit", "Inconclusive", "Trust WESMLClassifier"]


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


def population(rng, link="logit", square=0.0, n_clusters=None, unequal=False):
    """Features and outcomes depend on each other within clusters; their margins stay the same."""
    x, exposure, chance = rng.normal(size=(3, SIZE))
    if n_clusters:
        group = np.arange(SIZE) * n_clusters // SIZE
        if unequal:  # the sizes are quantiles of a lognormal
            sizes = np.exp(special.ndtri((np.arange(n_clusters) + 0.5) / n_clusters))
            group = rng.choice(n_clusters, SIZE, p=sizes / sizes.sum())
        shared = rng.normal(size=(3, n_clusters))[:, group]
        part = np.array([[0.5], [0.5], [0.1]])
        x, exposure, chance = np.sqrt(1 - part) * [x, exposure, chance] + np.sqrt(part) * shared
    X = pd.DataFrame({"x": x, "exposed": (special.ndtr(exposure) < EXPOSED).astype(int)})
    y = (special.ndtr(chance) < true_risk(x, X["exposed"].to_numpy(), link, square)).astype(int)
    return (X.assign(group=group) if n_clusters else X), y


def draw(design, rng, link="logit", square=0.0, n_clusters=300):
    """The data of one run, and the estimator's arguments."""
    if design == "shares, 5 strong features":
        # Normal features whose mean moves with the class follow a logit. A few controls get nearly all the influence.
        y = np.repeat([0, 1], 500)
        X = rng.normal(size=(1000, 5)) * np.where(y, 1 + square, 1)[:, None] + 2 / np.sqrt(5) * y[:, None]
        return X, y, {"design": skcbs.PopulationShares(0.01)}
    X, y = population(rng, link, square, n_clusters if "clusters" in design else None, "unequal" in design)
    arguments = {"model": link, "cluster": "group" if "clusters" in design else None}
    matched = design == "matched"
    sampler = skcbs.ChoiceBasedSampler(
        ratio=10 if "10 controls" in design else 2,
        cells="band" if matched else None,
        scheme="bernoulli" if design.startswith("rates") else "standard",
        random_state=int(rng.integers(2**31)),
    )
    X = X.assign(band=np.digitize(X["x"], [0, 1])) if matched else X
    if "sampler" in design:
        return X, y, {"design": sampler, **arguments}
    X, y = sampler.fit_resample(X, y)
    shares = skcbs.PopulationShares(mean_risk(None, link, square=square))
    return X, y, {"design": shares if design.startswith("shares") else sampler.design_, **arguments}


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


def subgroup_coverage(design, estimator, runs):
    """For each of `PARTS`: its mean rows, how often it has intervals, and how often each of three holds the truth.

    A subgroup is a random part of those with x > 0, or of the others, so its truth is that of a half normal.
    """
    x = special.ndtri(np.linspace(0.5, 1, 20_001)[1::2])
    without, within = true_risk(x, 0), true_risk(x, 1)
    slope = 0.7 * ((1 - EXPOSED) * without * (1 - without) + EXPOSED * within * (1 - within))
    target = np.array([within.mean() / without.mean(), slope.mean(), without.mean()])
    rng, results = np.random.default_rng(0), []
    for _ in range(runs):
        X, y, arguments = draw(design, rng)
        model = fit(estimator, X, y, arguments)
        by = np.where(X["x"] > 0, np.digitize(rng.random(len(y)), np.cumsum(PARTS)), -1)
        tables = {
            "exposed: 1 vs 0": inspection.contrast(model, X, y, {"exposed": (0, 1)}, by=by),
            "x": inspection.marginal_effects(model, X, y, "x", by=by),
            "1": inspection.shares(model, X, y, {"exposed": 0}, by=by),
        }
        result = np.full((len(PARTS), 5), np.nan)
        for part in range(len(PARTS)):
            result[part, :2] = np.count_nonzero(by == part), 0
            if result[part, 0]:
                rows = [table[f"{term} | group = {part}"] for term, table in tables.items()]
                low, high = np.array([(row.conf_low, row.conf_high) for row in rows]).T
                if np.isfinite(low).all():
                    result[part, 1:] = 1, *((low <= target) & (target <= high))
        results.append(result)
    return np.ma.masked_invalid(results).mean(axis=0).filled(np.nan)


def tests(design, estimator, link, square, runs, n_clusters=300):
    """Each run's specification test, when the fits leave out a square term of this size."""
    rng = np.random.default_rng(0)
    for _ in range(runs):
        X, y, arguments = draw(design, rng, link, square, n_clusters)
        fits = [fit(name, X, y, arguments) for name in ("WESML", estimator)]
        yield inspection.specification_test(*fits, X, y)


def rejections(design, estimator, link, square, runs, n_clusters=300):
    """How often the specification test rejects at 5%."""
    return np.mean([test.p_value < 0.05 for test in tests(design, estimator, link, square, runs, n_clusters)])


def true_gap(design, square):
    """The root mean square gap between the log odds that the two fits estimate, from 200 samples put together."""
    rng = np.random.default_rng(1)
    samples = [draw(design, rng, square=square) for _ in range(200)]
    X, y = (np.concatenate([sample[k] for sample in samples]) for k in (0, 1))
    prevalence = 0.01 if "strong" in design else mean_risk(square=square)
    arguments = {"design": skcbs.PopulationShares(prevalence)}
    weighted, efficient = (fit(name, X, y, arguments).decision_function(X) for name in ("WESML", "Offsets"))
    weights = np.where(y, prevalence / y.mean(), (1 - prevalence) / (1 - y.mean()))
    weights *= special.expit(efficient) * special.expit(-efficient)
    return np.sqrt(np.average((weighted - efficient) ** 2, weights=weights))


def verdicts(design, square, runs):
    """How often the verdict is each of `ADVICE`; and each run's upper limit for the gap in the odds."""
    results = list(tests(design, "Offsets", "logit", square, runs))
    rates = [np.mean([advice in test.verdict for test in results]) for advice in ADVICE]
    limits = [re.search("at most (.*?)%", test.facts["Gap in the odds"])[1] for test in results]
    return rates, np.array([float(limit.replace(",", "")) for limit in limits]) / 100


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
SUBGROUPS = [
    ("counts", "WESML"),
    ("shares", "Offsets"),
    ("matched", "WESML"),
    ("sampler", "Offsets"),
    ("counts, clusters", "WESML"),
    ("sampler, clusters", "Offsets"),
]
VERDICTS = {
    "shares": [0.0, 0.05, 0.1, 0.2],
    "shares, 10 controls per case": [0.0, 0.2],
    "shares, 5 strong features": [0.0, 0.2],
}


def percents(rates):
    return ["-" if np.isnan(rate) else f"{rate:.1%}" for rate in rates]


def coverage_rows(only, runs):
    yield ["Design", "Estimator", "Model", *QUANTITIES]
    for scenario in chosen(COVERAGE, only):
        yield [*scenario, *percents(coverage(*scenario, runs))]


def subgroup_rows(only, runs):
    yield ["Design", "Estimator", "Rows", "Has intervals", "Ratio", "Slope", "Share"]
    for scenario in chosen(SUBGROUPS, only):
        for size, *rates in subgroup_coverage(*scenario, runs):
            yield [*scenario, f"{size:,.0f}", *percents(rates)]


def test_rows(only, runs):
    yield ["Design", "Against", "Model", "Size", "Power"]
    for scenario in chosen(TESTS, only):
        power = rejections(*scenario, 0.2, runs) if scenario[2] == "logit" else np.nan
        yield [*scenario, *percents([rejections(*scenario, 0.0, runs), power])]


def verdict_rows(only, runs):
    yield ["Design", "Square", "True gap", "Efficient", "Inconclusive", "Rejected", "Median limit", "Limit holds"]
    for design in (name for name in VERDICTS if only in name):
        for square in VERDICTS[design]:
            gap = np.expm1(true_gap(design, square)) if square else 0.0
            rates, limits = verdicts(design, square, runs)
            yield [design, f"{square:g}", *percents([gap, *rates, np.median(limits), np.mean(limits >= gap)])]


def cluster_rows(only, runs):
    yield ["Design", "Size, 10 clusters", "20", "50", "Power, 10 clusters", "20", "50"]
    for design in (
        name for name in ("counts, clusters", "shares, clusters", "rates, unequal clusters") if only in name
    ):
        rates = [rejections(design, "Offsets", "logit", square, runs, n) for square in (0.0, 0.2) for n in (10, 20, 50)]
        yield [design, *percents(rates)]


def chosen(scenarios, only):
    return [scenario for scenario in scenarios if only in " ".join(scenario)]


TABLES = {
    "coverage": coverage_rows,
    "subgroups": subgroup_rows,
    "test": test_rows,
    "verdicts": verdict_rows,
    "clusters": cluster_rows,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=TABLES)
    parser.add_argument("only", nargs="?", default="")
    parser.add_argument("--runs", type=int, default=1000)
    given = parser.parse_args()
    for name in [given.table] if given.table else TABLES:
        rows = TABLES[name](given.only, given.runs)
        headings = next(rows)
        print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
