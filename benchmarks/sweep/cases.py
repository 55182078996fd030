"""What is swept. Above each function stand its dimensions: the sizes, and the power of the size that the job follows.

Work that needs the Hessian follows the square of the parameters, or their cube once they near the rows in number.
Our fits include standard errors, but for `wide_ridge`, and the peers' do not.
"""

import tempfile
from functools import partial
from pathlib import Path

import duckdb
import inputs
import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from formulaic import model_matrix
from imblearn.under_sampling import RandomUnderSampler
from measure import Feature, Work
from sklearn import pipeline
from sklearn.calibration import CalibratedClassifierCV, calibration_curve
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import get_scorer
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from xlogit import MultinomialLogit

import skcbs
from skcbs import inspection, metrics, planning

WESML, PRIOR, COSSLETT = skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit, skcbs.CosslettLogit
FEATURES = {}


def tens(first, last, power=1):
    """From `first` by factors of ten, and then `last`."""
    sizes = [first * 10**k for k in range(9) if first * 10**k < last]
    return [*sizes, last], power


def swept(*variants, **dimensions):
    """Enter a function as a feature; or once for each variant, which is a name and the function's first argument."""

    def enter(prepare):
        for name, first in variants:
            FEATURES[name] = Feature(partial(prepare, first), dimensions)
        if not variants:
            FEATURES[prepare.__name__] = Feature(prepare, dimensions)
        return prepare

    return enter


ROWS, POPULATION = tens(10**4, 10**6), tens(10**5, 10**7)
COLUMNS, CLASSES = tens(10, 1_000, 2), tens(2, 200, 2)
CELLS = tens(10, 10_000)


def logit_peer(X, y, weights=None):
    return "newton-cholesky", partial(
        LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-6).fit, X, y, weights
    )


def fitted(rows, columns, classes=2, estimator=WESML):
    X, y = inputs.sample(rows, columns, classes)
    return estimator(inputs.shares(classes), alpha=0).fit(X, y), X, y


# Estimators


@swept(("wesml", WESML), ("prior", PRIOR), rows=ROWS, columns=COLUMNS, classes=CLASSES)
def dense(estimator, rows=20_000, columns=5, classes=2):
    X, y = inputs.sample(rows, columns, classes)
    weights = inputs.design_weights(y) if estimator is WESML else None
    return Work(partial(estimator(inputs.shares(classes), alpha=0).fit, X, y), *logit_peer(X, y, weights))


@swept(rows=tens(1_000, 100_000), columns=COLUMNS, classes=tens(2, 20, 2))
def shrunk(rows=4_000, columns=20, classes=2):
    X, y = inputs.sample(rows, columns, classes)
    peer = partial(LogisticRegressionCV(scoring="neg_log_loss").fit, X, y, inputs.design_weights(y))
    return Work(partial(WESML(inputs.shares(classes)).fit, X, y), "LogisticRegressionCV", peer)


@swept(rows=ROWS, columns=tens(5, 500, 2), classes=tens(2, 20, 3))
def firth(rows=10_000, columns=5, classes=2):
    X, y = inputs.sample(rows, columns, classes)
    return Work(partial(PRIOR(inputs.shares(classes), alpha=0, bias_correction="firth").fit, X, y))


@swept(rows=ROWS, columns=tens(5, 500, 2))
def parametric(rows=20_000, columns=5):
    X, y = inputs.from_normal_population(rows, columns)
    return Work(partial(skcbs.ParametricLogit(skcbs.PopulationShares(0.5)).fit, X, y))


@swept(rows=ROWS, columns=tens(5, 500, 2))
def background(rows=20_000, columns=5):
    return Work(partial(PRIOR(skcbs.BackgroundSample(0.05, pos_label=1), alpha=0).fit, *inputs.sample(rows, columns)))


@swept(columns=tens(49, 4_900, 3), values_per_row=tens(1, 100, 2))
def sparse(columns=500, values_per_row=10):
    X, y = inputs.indicators(60_000, columns, values_per_row)
    return Work(partial(WESML(inputs.shares(), alpha=1).fit, X, y))


@swept(rows=ROWS, columns=tens(500, 2**18), values_per_row=tens(1, 100))
def wide_ridge(rows=60_000, columns=2_000, values_per_row=10):
    X, y = inputs.indicators(rows, columns, values_per_row)
    weights = inputs.design_weights(y)  # scaled as ours are, so that the penalty is the same
    peer = partial(LogisticRegression(solver="newton-cg", tol=1e-8).fit, X, y, weights / weights.min())
    return Work(partial(WESML(inputs.shares(), alpha=1, cov_type=None).fit, X, y), "newton-cg", peer)


@swept(("wesml_cells", WESML), ("prior_cells", PRIOR), ("cosslett", COSSLETT), rows=ROWS, cells=CELLS, classes=CLASSES)
def in_cells(estimator, rows=40_000, cells=10, classes=2):
    X, y, cell, counts = inputs.in_cells(rows, 2, classes, cells)
    return Work(partial(estimator(skcbs.PopulationCounts(counts), alpha=0).fit, X, y, cells=cell))


@swept(rows=ROWS, cells=CELLS, classes=CLASSES)
def matched(rows=20_000, cells=10, classes=2):
    X, y, cell, counts = inputs.in_cells(rows, 2, classes, cells)
    return Work(partial(PRIOR(skcbs.MatchedSample(counts, ratio=1), alpha=0).fit, X, y, cells=cell))


@swept(("clusters", np.column_stack), ("dyadic", lambda ids: skcbs.Dyadic(*ids)), rows=ROWS, clusters=tens(100, 10**5))
def clustered(ways, rows=200_000, clusters=1_000):
    """Two ways of clustering, or the two members of a pair."""
    cluster = ways(list(inputs.generator().integers(clusters, size=(2, rows))))
    return Work(partial(WESML(inputs.shares(), alpha=0).fit, *inputs.sample(rows, 20), cluster=cluster))


def pivoted(frame, names):
    return skcbs.pivot_choices(frame, chooser="chooser", alternative="alternative", choice="chosen", attributes=names)


@swept(choosers=tens(1_000, 100_000), alternatives=CLASSES, attributes=tens(1, 100, 2))
def discrete_choice(choosers=5_000, alternatives=4, attributes=5):
    frame, names = inputs.long_choices(choosers, alternatives, attributes)
    X, y, model = pivoted(frame, names)
    long = frame[names], frame["chosen"], names, frame["alternative"], frame["chooser"]
    peer = partial(MultinomialLogit().fit, *long, fit_intercept=True, verbose=0, skip_std_errs=True)
    return Work(partial(WESML(skcbs.RandomSample(), model=model, alpha=0).fit, X, y), "xlogit", peer)


@swept(sets=tens(1_000, 100_000), rows_per_set=tens(2, 2_000), columns=tens(5, 500, 2), cases=tens(2, 200))
def conditional_logit(sets=1_000, rows_per_set=5, columns=5, cases=1):
    size = rows_per_set * cases
    X, _ = inputs.sample(sets * size, columns)
    groups, place = np.divmod(np.arange(len(X)), size)
    return Work(partial(skcbs.ConditionalLogit().fit, X, place < cases, groups=groups))


@swept(rows=ROWS, classes=tens(2, 200, 2))
def corrected(rows=20_000, classes=2):
    X, y = inputs.sample(rows, 2, classes)
    tree = DecisionTreeClassifier(max_depth=3, max_features=1, random_state=0)
    peer = partial(CalibratedClassifierCV(tree, ensemble=False).fit, X, y, inputs.design_weights(y))
    return Work(
        partial(skcbs.CorrectedClassifier(tree, inputs.shares(classes)).fit, X, y), "CalibratedClassifierCV", peer
    )


@swept(rows=ROWS, columns=tens(10, 1_000), classes=tens(2, 200))
def predict(rows=50_000, columns=5, classes=2):
    model, X, y = fitted(4_000, columns, classes)
    peer, (new, _) = LogisticRegression(max_iter=2).fit(X, y), inputs.sample(rows, columns)
    return Work(partial(model.predict_proba, new), "LogisticRegression", partial(peer.predict_proba, new))


@swept(classes=tens(400, 4_000, 1), columns=tens(10_000, 10**6))
def refusals(classes=2, columns=2):
    """Models past the limits, in a matched design. All that they should cost is the reading of their input."""
    _, y, cell, counts = inputs.in_cells(max(50 * classes, 1_000), 1, classes, 50)
    X, _ = inputs.indicators(len(y), columns, 2)

    def refused():
        try:
            PRIOR(skcbs.MatchedSample(counts, ratio=1)).fit(X, y, cells=cell)
        except ValueError as error:
            if "limit" in str(error):
                return
        raise AssertionError("It was not refused for its size.")

    return Work(refused)


# Samplers


@swept(rows=POPULATION, columns=tens(5, 500), cells=tens(10, 10**5))
def sampler(rows=200_000, columns=5, cells=10):
    X, y = inputs.population(rows, columns, cells)
    peer = partial(RandomUnderSampler(sampling_strategy=0.2).fit_resample, X, y)
    ours = partial(skcbs.ChoiceBasedSampler(5, cells="cell").fit_resample, X, y)
    return Work(ours, "imbalanced-learn, without cells", peer) if cells <= 100 else Work(ours)


@swept(rows=POPULATION, columns=tens(5, 500, 2), levels=tens(5, 50_000))
def informative_sampler(rows=100_000, columns=5, levels=5):
    return Work(
        partial(skcbs.InformativeSampler(random_state=0).fit_resample, *inputs.population(rows, columns, levels))
    )


def duckdb_table(frame):
    connection = duckdb.connect(config={"threads": 1})
    connection.from_df(frame).create("population")
    return connection.table("population")


@swept(
    ("polars", lambda frame: pl.from_pandas(frame).lazy()),
    ("duckdb", duckdb_table),
    rows=POPULATION,
    columns=tens(5, 500),
    cells=tens(10, 10**5),
)
def lazy(engine, rows=200_000, columns=2, cells=10):
    X, y = inputs.population(rows, columns, cells)
    frame = engine(X.assign(y=y, id=np.arange(rows)))
    return Work(
        partial(skcbs.ChoiceBasedSampler(5, cells="cell", id_column="id", random_state=0).fit_resample, frame, "y")
    )


@swept(units=ROWS, links=tens(1_000, 100_000), levels=tens(3, 3_000))
def pairs(units=100_000, links=5_000, levels=10):
    table = pd.DataFrame({"id": np.arange(units), "cell": inputs.codes(units, levels)})
    ends = inputs.generator().integers(units // 2, size=(links, 2)) + np.array([0, units // 2])
    linked = pd.DataFrame(ends, columns=["first", "second"]).drop_duplicates()
    return Work(partial(skcbs.sample_pairs, table, None, linked, id_column="id", cells="cell", random_state=0))


RULES = [
    ("matched_sets", {}),
    ("calipers", {"within": {"x1": 0.1}}),
    ("risk_sets", {"time": "x2", "within": {"x1": 0.1}}),
]


@swept(*RULES, rows=ROWS, cells=CELLS, controls_per_case=tens(1, 100))
def sets(rule, rows=100_000, cells=10, controls_per_case=5):
    X, y = inputs.population(rows, 3, cells)
    return Work(partial(skcbs.sample_matched_sets, X, y, ratio=controls_per_case, cells="cell", random_state=0, **rule))


# Features


@swept(rows=ROWS, columns=tens(5, 500), levels=tens(10, 1_000))
def formula(rows=20_000, columns=5, levels=10):
    X, _ = inputs.population(rows, columns, levels)
    terms = " + ".join([*X.columns, "x0:x1"])
    return Work(lambda: skcbs.Formula(terms).fit_transform(X), "formulaic", partial(model_matrix, terms, X))


@swept(choosers=ROWS, alternatives=tens(2, 200), attributes=tens(1, 100))
def pivot(choosers=10_000, alternatives=4, attributes=3):
    frame, names = inputs.long_choices(choosers, alternatives, attributes)
    peer = partial(frame.pivot, index="chooser", columns="alternative", values=[*names, "chosen"])
    return Work(partial(pivoted, frame, names), "pandas, unchecked", peer)


@swept(rows=ROWS, levels=tens(10, 1_000, 2))
def pipelines(rows=100_000, levels=10):
    X, y = inputs.population(rows, 1, levels)
    ours = skcbs.make_pipeline(
        skcbs.ChoiceBasedSampler(5, random_state=0), OneHotEncoder(), WESML(alpha=1, cov_type=None)
    )
    peer = pipeline.make_pipeline(OneHotEncoder(), LogisticRegression(solver="newton-cg"))
    return Work(partial(ours.fit, X[["cell"]], y), "scikit-learn, on all rows", partial(peer.fit, X[["cell"]], y))


# Inspection and planning


@swept(rows=ROWS, columns=COLUMNS, classes=CLASSES, subgroups=tens(1, 100))
def marginal_effects(rows=10_000, columns=5, classes=2, subgroups=1):
    model, X, y = fitted(rows, columns, classes)
    ours = partial(
        inspection.marginal_effects, model, X, y, by=inputs.codes(rows, subgroups) if subgroups > 1 else None
    )
    if classes > 2 or subgroups > 1:
        return Work(ours)
    peer = sm.Logit(y, sm.add_constant(X)).fit(disp=False)
    return Work(ours, "statsmodels", peer.get_margeff)


@swept(rows=ROWS, columns=tens(2, 200, 2), levels=tens(10, 100, 2))
def effects_by_formula(rows=10_000, columns=5, levels=3):
    """Each column's effect takes all the features to be made again."""
    X, y = inputs.population(rows, columns, levels)
    model = skcbs.make_pipeline(skcbs.Formula(" + ".join(X.columns)), WESML(skcbs.RandomSample(), alpha=0)).fit(X, y)
    return Work(partial(inspection.marginal_effects, model, X, y))


@swept(alternatives=tens(5, 50, 3), attributes=tens(1, 10, 2))
def choice_elasticities(alternatives=5, attributes=2):
    """Every attribute of every alternative has an elasticity for every share."""
    X, y, choice = pivoted(*inputs.long_choices(5_000, alternatives, attributes))
    return Work(partial(inspection.elasticities, WESML(skcbs.RandomSample(), model=choice, alpha=0).fit(X, y), X, y))


OF_A_FIT = {
    "contrast": lambda model, X, y: inspection.contrast(model, X, y, {"x0": (0, 1)}),
    "risk": lambda model, X, y: inspection.risk(model, X),
    "wald_test": lambda model, X, y: inspection.wald_test(model, "x0"),
    "derived": lambda model, X, y: inspection.derived(model, lambda terms: sum(terms.values())),
    "ratio_curve": planning.ratio_curve,
    "allocate": lambda model, X, y: planning.allocate(model, X, y, len(y)),
    "tables": lambda model, X, y: [show(model.summary()) for show in (str, skcbs.Estimates.to_latex)],
    "deployment": lambda model, X, y: skcbs.to_sklearn(skcbs.retarget(model, model.design_.shares)),
}


@swept(*OF_A_FIT.items(), rows=ROWS, columns=COLUMNS, classes=CLASSES)
def of_a_fit(function, rows=10_000, columns=3, classes=2):
    return Work(partial(function, *fitted(rows, columns, classes)))


@swept(rows=ROWS, columns=COLUMNS, classes=tens(2, 200, 3))
def specification_test(rows=4_000, columns=1, classes=2):
    """Each row has an influence in every class, which is one more factor of the classes."""
    weighted, X, y = fitted(rows, columns, classes)
    return Work(partial(inspection.specification_test, weighted, fitted(rows, columns, classes, PRIOR)[0], X, y))


@swept(rows=ROWS, columns=tens(2, 200, 3))
def profile_intervals(rows=5_000, columns=5):
    """Each limit of each term is a fit."""
    return Work(partial(inspection.profile_intervals, *fitted(rows, columns, estimator=PRIOR)))


@swept(cells=tens(10, 10_000))
def plans_in_cells(cells=10):
    X, y, cell, counts = inputs.in_cells(100_000, 5, 2, cells)
    model = WESML(skcbs.PopulationCounts(counts), alpha=0).fit(X, y, cells=cell)
    return Work(
        lambda: (planning.allocate(model, X, y, len(y), cells=cell), planning.ratio_curve(model, X, y, cells=cell))
    )


# Metrics and stored designs


@swept(rows=ROWS, classes=tens(2, 200))
def scorer(rows=50_000, classes=2):
    model, (X, y) = fitted(4_000, 3, classes)[0], inputs.sample(rows, 3, classes)
    peer = partial(get_scorer("neg_log_loss"), model, X, y, sample_weight=inputs.design_weights(y))
    ours = partial(metrics.population_scorer("neg_log_loss", inputs.shares(classes)), model, X, y)
    return Work(ours, "scikit-learn, given the weights", peer)


@swept(rows=ROWS)
def performance(rows):
    return Work(partial(metrics.performance, *fitted(rows, 3), inputs.shares()))


@swept(rows=POPULATION)
def calibration(rows):
    risks = inputs.generator().random(rows)
    y = np.random.default_rng(1).random(rows) < risks
    peer = partial(calibration_curve, y, risks, n_bins=10, strategy="quantile")
    return Work(
        partial(metrics.calibration_curve, y, risks, skcbs.PopulationShares(0.1)), "scikit-learn, unweighted", peer
    )


@swept(cells=tens(1_000, 100_000))
def stored_design(cells):
    *_, counts = inputs.in_cells(2 * cells, 1, 2, cells)

    def store_and_load():
        with tempfile.TemporaryDirectory() as folder:
            skcbs.save_design(skcbs.PopulationCounts(counts), Path(folder, "design.json"))
            skcbs.load_design(Path(folder, "design.json"))

    return Work(store_and_load)
