import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.preprocessing import StandardScaler

import skcbs
from skcbs import inspection
from skcbs.exceptions import SeparationWarning

SHARES = skcbs.PopulationShares(0.03)


def compare(X, y, design=SHARES, efficient=skcbs.PriorCorrectedLogit, sample_weight=None, **arguments):
    fits = [one(design, **arguments).fit(X, y, sample_weight) for one in (skcbs.WESMLClassifier, efficient)]
    return inspection.specification_test(*fits, X, y, sample_weight=sample_weight)


def test_a_wald_test_across_classes_equals_that_of_statsmodels(case_control):
    X, y = case_control(n_classes=3)
    found = inspection.wald_test(skcbs.PriorCorrectedLogit(skcbs.UnknownShares()).fit(X, y), ["x1", "2:x2"])
    expected = sm.MNLogit(y, sm.add_constant(X)).fit(disp=0).wald_test(np.eye(8)[[2, 6, 7]], scalar=True)
    assert (found.statistic, found.df, found.p_value) == pytest.approx((expected.statistic, 3, expected.pvalue), 1e-5)


def test_a_wald_test_skips_aliased_terms_and_refuses_separated_ones(study):
    X = study.features.assign(copy=study.X["smoker"], rare=study.y * (study.y.cumsum() < 9))
    with pytest.warns(SeparationWarning):
        model = skcbs.WESMLClassifier(SHARES).fit(X, study.y)
    found = inspection.wald_test(model, ["smoker", "copy"])
    assert (found.df, found.p_value) == (1, pytest.approx(model.summary()["smoker"].p_value))
    for terms, message in [(["age", "rare"], "separated"), ("copy", "aliased"), ("weight", "must be among")]:
        with pytest.raises(ValueError, match=message):
            inspection.wald_test(model, terms)
    assert compare_quietly(X, study.y).df == 3


def compare_quietly(X, y):
    with pytest.warns(SeparationWarning):
        return compare(X, y)


def test_the_verdict_follows_a_missing_square(case_control):
    X, y = case_control(3000, 1, seed=1)
    assert "Use PriorCorrectedLogit" in compare(*case_control(20_000, 1, seed=1)).verdict
    X = X * np.where(y, 1.4, 1)[:, None]
    assert "Trust WESMLClassifier" in repr(compare(X, y))
    assert compare(np.c_[X, X**2], y).p_value > 0.05


def test_a_test_without_power_does_not_recommend_the_efficient_fit(import_benchmark):
    draw = import_benchmark("coverage_effects").draw
    X, y, arguments = draw("shares, 5 strong features", np.random.default_rng(0), square=0.2)
    result = compare(X, y, **arguments)
    assert result.p_value > 0.05
    assert result.verdict.startswith("Inconclusive") and "PriorCorrectedLogit" not in result.verdict


@pytest.mark.parametrize(("n_classes", "link"), [(2, "logit"), (2, "probit"), (3, "logit")])
def test_the_gap_is_that_between_the_log_odds_of_the_two_fits(case_control, n_classes, link):
    X, y = case_control(20_000, 2, n_classes)
    X = X * np.where(y, 0.55, 0.5)[:, None]
    shares = np.array([[0.8, 0.2], [0.8, 0.12, 0.08]][n_classes - 2])
    design = skcbs.PopulationShares(dict(enumerate(shares)))
    fits = [kind(design, model=link).fit(X, y) for kind in (skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit)]
    first, second = (fit.predict_proba(X) for fit in fits)
    moves = np.log(first / second)
    j, k = np.triu_indices(n_classes, 1)
    weights = (shares / np.bincount(y))[y, None] * second[:, j] * second[:, k]
    expected = np.expm1(np.sqrt(np.average((moves[:, j] - moves[:, k]) ** 2, weights=weights)))
    shown = inspection.specification_test(*fits, X, y).facts["Gap in the odds"].partition("%")[0]
    assert float(shown) / 100 == pytest.approx(expected, rel=0.1)  # the test takes one Newton step, and not all


def test_with_clusters_the_statistic_is_referred_to_f(case_control):
    X, y = case_control()
    clinic = np.arange(len(y)) % 12
    kinds = skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit
    fits = [kind(SHARES, cov_type=None).fit(X, y, cluster=clinic) for kind in kinds]
    result = inspection.specification_test(*fits, X, y, cluster=clinic)
    df = int(result.facts["F"].split()[-2])
    assert result.p_value == pytest.approx(stats.f.sf(result.statistic * df / (4 * (df + 3)), 4, df))
    uneven = np.where(np.arange(len(y)) < 500, 0, clinic)
    fits = [fit.fit(X, y, cluster=uneven) for fit in fits]
    assert int(inspection.specification_test(*fits, X, y, cluster=uneven).facts["F"].split()[-2]) < df <= 12 - 4


def test_the_statistic_ignores_units_and_takes_weights_as_repeats(study):
    X, y, counts = study.X, study.y, np.arange(len(study.y)) % 2 + 1
    design = skcbs.PopulationCounts(2 * study.counts, cells="site")
    rows, arguments = np.repeat(np.arange(len(y)), counts), {"design": design, "efficient": skcbs.CosslettLogit}
    expected = compare(X.iloc[rows], y.iloc[rows], **arguments)
    moved = X.assign(age=1e9 + 1e6 * X["age"])
    found = compare(moved, y, sample_weight=counts, **arguments)
    assert found.statistic == pytest.approx(expected.statistic, rel=1e-5)
    assert found.facts["Gap in the odds"] == expected.facts["Gap in the odds"]


def test_estimators_that_coincide_leave_nothing_to_test(study):
    for result in (compare(study.X[["smoker"]], study.y), compare(study.features, study.y, skcbs.RandomSample())):
        assert (result.statistic, result.df, result.p_value) == (0, 0, 1)


def test_a_choice_model_is_tested(travel):
    X, y, spec, _ = travel
    result = compare(X, y, skcbs.PopulationShares({"train": 0.1, "air": 0.3, "car": 0.6}), model=spec)
    assert result.df == 7
    assert result.p_value > 0.01


def test_fits_that_differ_in_more_than_the_estimator_are_refused(study):
    X, y = study.features.to_numpy(), study.y
    weighted = skcbs.WESMLClassifier(SHARES).fit(X, y)
    for other, message in [
        (skcbs.PriorCorrectedLogit(skcbs.PopulationShares(0.1)), "designs"),
        (skcbs.PriorCorrectedLogit(SHARES, model="probit"), "models"),
        (skcbs.make_pipeline(StandardScaler(), skcbs.PriorCorrectedLogit(SHARES)), "features"),
    ]:
        with pytest.raises(ValueError, match=message):
            inspection.specification_test(weighted, other.fit(X, y), X, y)
    with pytest.raises(TypeError, match="weighted must be"):
        inspection.specification_test(other, weighted, X, y)
    X, y = study.population[["age"]], study.outcome
    first, second = (skcbs.ChoiceBasedSampler(random_state=seed) for seed in (0, 1))
    with pytest.raises(ValueError, match="random_state"):
        inspection.specification_test(
            skcbs.WESMLClassifier(first).fit(X, y), skcbs.PriorCorrectedLogit(second).fit(X, y), X, y
        )


def test_a_clustered_wald_test_prints_the_f_that_gave_its_p_value(case_control):
    X, y = case_control()
    model = skcbs.WESMLClassifier(skcbs.RandomSample()).fit(X, y, cluster=np.arange(len(y)) % 12)
    result = inspection.wald_test(model, ["x1", "x2"])
    ratio = result.statistic * 10 / (2 * 11)
    assert result.p_value == pytest.approx(stats.f.sf(ratio, 2, 10))
    assert f"{ratio:.3g} on 2 and 10 df" in repr(result) and "Chi-squared" not in repr(result)
