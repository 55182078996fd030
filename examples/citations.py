"""Do patents cite their neighbours? A study of 20 million pairs, of which about 40,000 are ever built.

The patents and citations are SIMULATED, so that the estimates can be held against the truth. Some patents cite more
than others and some are cited more, so pairs that share a patent are dependent, and errors are clustered by patent.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

import skcbs

TRUTH = {"intercept": -8.8, "same_class": 2.5, "same_region": 0.8, "lag": -0.1}
FEATURES = list(TRUTH)[1:]


def features(citing, cited):
    """Takes columns of pairs, or arrays that broadcast to all pairs."""
    return {
        "same_class": (citing["class"] == cited["class"]).astype(int),
        "same_region": (citing["region"] == cited["region"]).astype(int),
        "lag": (citing["year"] - cited["year"]).astype(float),
    }


def not_later(citing, cited):
    return cited["year"] <= citing["year"]


def risk(values):
    return expit(TRUTH["intercept"] + sum(TRUTH[name] * values[name] for name in FEATURES))


def simulate(size, rng):
    """Patents, citations, and the true average marginal effects. Only a simulation has to visit every pair."""
    levels = {"class": 25, "region": 8, "year": 12}
    patents = pd.DataFrame({"id": np.arange(size)} | {name: rng.integers(n, size=size) for name, n in levels.items()})
    cites, is_cited = rng.gamma(2, 1 / 2, size=(2, size))  # with mean 1, so the model holds on average
    cited = {name: patents[name].to_numpy()[None] for name in patents}
    links, effects, n_pairs = [], 0, 0
    for block in np.array_split(patents["id"].to_numpy(), 50):
        citing = {name: values[0, block, None] for name, values in cited.items()}
        possible = not_later(citing, cited) & (citing["id"] != cited["id"])
        values = {name: value[possible] for name, value in features(citing, cited).items()}
        first, second = np.nonzero(possible)
        p = risk(values)
        linked = rng.random(len(p)) < p * cites[block[first]] * is_cited[second]
        links.append(pd.DataFrame({"citing": block[first[linked]], "cited": second[linked]}))
        changes = [risk(values | {name: 1}) - risk(values | {name: 0}) for name in FEATURES[:2]]
        effects += np.sum([*changes, TRUTH["lag"] * p * (1 - p)], axis=1)
        n_pairs += len(p)
    return patents, pd.concat(links), effects / n_pairs


def sample(patents, citations, min_controls):
    pairs, y, design = skcbs.sample_pairs(
        patents,
        None,
        citations,
        id_column="id",
        cells=["class", "year"],
        allowed=not_later,
        min_controls=min_controls,
        random_state=0,
    )
    citing, cited = ({name: pairs[name + side] for name in patents} for side in ["_left", "_right"])
    return pairs[[*design.cells, "id_left", "id_right"]].assign(**features(citing, cited)), y, design


def fit(X, y, design):
    model = skcbs.WESMLClassifier(design=design, cluster=skcbs.Dyadic("id_left", "id_right")).fit(X, y)
    return model.summary(), skcbs.inspection.marginal_effects(model, X, y)


def main():
    patents, citations, true_effects = simulate(6000, np.random.default_rng(0))
    X, y, design = sample(patents, citations, min_controls=2)
    print(f"Simulated data: {len(citations):,} citations among {sum(design.counts.values()):,} possible pairs.")
    print(f"The sample has {len(y):,} pairs.\n")
    right = fit(X, y, design)
    print(right[0])

    # The common shortcut: match only where there are citations, and take those cells for the population.
    X, y, design = sample(patents, citations, min_controls=0)
    counts = {key: count for key, count in design.counts.items() if design.counts.get((*key[:-1], 1))}
    wrong = fit(X, y, skcbs.PopulationCounts(counts, cells=design.cells))

    titles = ["Coefficients", "Average marginal effects, in citations per million pairs"]
    for title, scale, truth, ours, shortcut in zip(
        titles, [1, 1e6], [[*TRUTH.values()], true_effects], right, wrong, strict=True
    ):
        table = {
            "truth": truth,
            "estimate": ours.estimate,
            "std. error": ours.std_error,
            "without link-free cells": shortcut.estimate,
        }
        print(f"\n{title}\n{(scale * pd.DataFrame(table, index=ours.terms)).round(3)}")
        assert (np.abs(ours.estimate - truth) < 3 * ours.std_error).all()


if __name__ == "__main__":
    main()
