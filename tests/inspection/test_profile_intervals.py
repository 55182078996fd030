"""Profile intervals against brute force and closed forms, and their refusals. tests/reference has them against R."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import skcbs
from skcbs import ConditionalLogit, CosslettLogit, PopulationShares, PriorCorrectedLogit, RandomSample, UnknownShares
from skcbs.exceptions import SeparationWarning
from skcbs.inspection import profile_intervals

CRITICAL = stats.chi2.ppf(0.95, 1)
EXPOSED, ILL = np.repeat([[1.0], [0.0]], [6, 94], axis=0), np.repeat([1, 0], 50)


def limits(table):
    return np.array([table.conf_low, table.conf_high])


def fit_separated(model, X, y, **values):
    with pytest.warns(SeparationWarning):
        return model.fit(X, y, **values)


def test_a_firth_summary_points_to_intervals_that_find_what_wald_misses():
    model = PriorCorrectedLogit(PopulationShares(0.01), bias_correction="firth").fit(EXPOSED, ILL)
    assert "profile_intervals" in model.summary().facts["Advice"]
    assert "profile_intervals" not in model.summary().to_markdown().replace("\\", "")
    assert model.summary()["x0"].p_value > 0.05
    assert profile_intervals(model, EXPOSED, ILL)["x0"].p_value == pytest.approx(0.011, abs=5e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_separated_term_is_open_on_its_own_side(sign):
    model = fit_separated(PriorCorrectedLogit(UnknownShares(), alpha=0), sign * EXPOSED, ILL)
    table = profile_intervals(model, sign * EXPOSED, ILL)
    near, far = limits(table)[::sign, 1]
    assert far == table.estimate[1] == sign * np.inf

    supremum = 44 * np.log(44 / 94) + 50 * np.log(50 / 94)
    held = sm.GLM(ILL, np.ones(100), sm.families.Binomial(), offset=near * sign * EXPOSED[:, 0]).fit()
    assert 2 * (supremum - held.llf) == pytest.approx(CRITICAL, abs=1e-5)
    assert table.p_value[1] == pytest.approx(stats.chi2.sf(2 * (supremum - 100 * np.log(0.5)), 1), rel=1e-5)
    assert "inf" in repr(table)


def test_terms_that_separate_the_same_rows_have_no_limit_and_leave_the_others_theirs():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(ILL), EXPOSED[:, 0], EXPOSED[:, 0] * rng.uniform(1, 2, 100)])
    table = profile_intervals(fit_separated(PriorCorrectedLogit(RandomSample(), alpha=0), X, ILL), X, ILL)
    assert np.isinf(limits(table)[:, 2:]).all()
    assert_allclose(table.p_value[2:], 1)
    rest = PriorCorrectedLogit(RandomSample()).fit(X[6:, :1], ILL[6:])
    assert_allclose(limits(table)[:, :2], limits(profile_intervals(rest, X[6:, :1], ILL[6:])), atol=1e-5)


def test_pairs_that_all_point_one_way_give_the_binomial_limit():
    pairs = np.tile(np.arange(50), 2)
    X = np.column_stack([EXPOSED, pairs])
    model = fit_separated(ConditionalLogit(), X, ILL, groups=pairs)
    table = profile_intervals(model, X, ILL, groups=pairs, odds_ratios=True)
    chance = np.exp(-CRITICAL / 2 / 6)  # of the case being the exposed one, in each of six pairs
    assert_allclose(limits(table)[:, 0], [chance / (1 - chance), np.inf], rtol=1e-6)
    assert table.remarks[1] == "not identified"


def test_sets_take_an_offset_for_an_event_that_sorts_first(case_control):
    X, y = case_control(120, 1)
    frame = pd.DataFrame({"x": X[:, 0], "set": np.arange(120) // 6})
    plain = profile_intervals(ConditionalLogit("set").fit(frame, y), frame, y)
    frame, labels = frame.assign(known=0.5 * frame["x"]), np.where(y, "case", "control")
    steps = skcbs.Formula("x"), ConditionalLogit("set", offset="known", pos_label="case")
    moved = profile_intervals(skcbs.make_pipeline(*steps).fit(frame, labels), frame, labels)
    assert_allclose(limits(moved), limits(plain) - 0.5, atol=1e-6)


def test_shifted_columns_give_the_profile_of_the_raw_intercept(case_control):
    X, y = case_control(100, 2)
    X += [2000, 0]
    model = PriorCorrectedLogit(RandomSample()).fit(X, y)
    assert model._model_.shift is not None
    for limit in limits(profile_intervals(model, X, y))[:, 0]:
        held = sm.GLM(y, X, sm.families.Binomial(), offset=np.full(100, limit)).fit([-limit / 2000, 0])
        assert 2 * (model.loglik_ - held.llf) == pytest.approx(CRITICAL, abs=1e-5)


def test_rebased_and_aliased_columns_leave_a_profile_as_it_is(case_control):
    X, y = case_control(200, 2)
    plain = profile_intervals(PriorCorrectedLogit(RandomSample()).fit(X, y), X, y)
    start = 1e6 * X[:, 0]
    near = np.column_stack([start, start + X[:, 1], np.zeros(200)])
    model = PriorCorrectedLogit(RandomSample()).fit(near, y)
    assert model._model_.dependence is not None
    table = profile_intervals(model, near, y)
    assert_allclose(limits(table)[:, [0, 2]], limits(plain)[:, [0, 2]], atol=1e-6)
    assert_allclose(limits(table)[:, 1], -limits(plain)[::-1, 2], atol=1e-5)
    assert table.remarks[3] == "aliased"


def test_fixed_sizes_narrow_the_intercept_and_no_slope(case_control):
    X, y = case_control(2000, 2)
    model = PriorCorrectedLogit(PopulationShares(0.01)).fit(X, y)
    table = profile_intervals(model, X, y)
    random = profile_intervals(PriorCorrectedLogit(RandomSample()).fit(X, y), X, y)
    assert_allclose(limits(table)[:, 1:], limits(random)[:, 1:], atol=1e-6)
    assert_allclose(np.ptp(limits(table)[:, 0]), np.ptp(limits(model.summary())[:, 0]), rtol=0.01)
    assert random.std_error[0] ** 2 - table.std_error[0] ** 2 == pytest.approx((1 / np.bincount(y)).sum(), rel=1e-4)


def test_cosslett_profile_tests_as_two_fits_do(study):
    design = skcbs.PopulationCounts(study.counts, cells="site")
    X = study.X.assign(noise=np.random.default_rng(0).normal(size=len(study.X)))
    full, reduced = CosslettLogit(design).fit(X, study.y), CosslettLogit(design).fit(study.X, study.y)
    p_value = stats.chi2.sf(2 * (full.loglik_ - reduced.loglik_), 1)
    assert profile_intervals(full, X, study.y)["noise"].p_value == pytest.approx(p_value, rel=1e-5)


def test_a_sampler_is_given_its_population_and_a_level_is_kept(study):
    X, y = study.population[["smoker"]], study.outcome
    model = PriorCorrectedLogit(skcbs.ChoiceBasedSampler(1, random_state=0)).fit(X, y)
    drawn_X, drawn_y = skcbs.ChoiceBasedSampler(1, random_state=0).fit_resample(X, y)

    def excess(value):
        held = sm.GLM(drawn_y, np.ones(len(drawn_y)), sm.families.Binomial(), offset=value * drawn_X["smoker"]).fit()
        return 2 * (model.loglik_ - held.llf) - stats.chi2.ppf(0.8, 1)

    high = optimize.brentq(excess, model.params_[1], 2, xtol=1e-8)
    assert profile_intervals(model, X, y, level=0.8)["smoker"].conf_high == pytest.approx(high, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "message", "way_out"),
    [
        (skcbs.WESMLClassifier(PopulationShares(0.1)), "unequal weights", None),
        (PriorCorrectedLogit(RandomSample(), cov_type="robust"), "may be wrong", {"cov_type": "design"}),
        (PriorCorrectedLogit(RandomSample(), cov_type=None), "cov_type=None", {"cov_type": "design"}),
        (PriorCorrectedLogit(RandomSample(), cluster="family"), "clusters", None),
        (PriorCorrectedLogit(RandomSample(), alpha=1.0), "alpha=0", {"alpha": 0}),
        (PriorCorrectedLogit(RandomSample(), bias_correction="king-zeng"), "firth", {"bias_correction": "firth"}),
        (PriorCorrectedLogit(UnknownShares(), fit_intercept=False), "several peaks", {"fit_intercept": True}),
    ],
)
def test_a_ratio_without_a_chi_squared_law_is_refused(model, message, way_out, case_control):
    X, y = case_control(100, 1)
    frame = pd.DataFrame({"x": X[:, 0], "family": np.arange(100) % 20})
    with pytest.raises(ValueError, match=message):
        profile_intervals(model.fit(frame, y), frame, y)
    if way_out:
        assert profile_intervals(model.set_params(**way_out).fit(frame, y), frame, y)["x"].conf_low > 0


def test_other_data_are_refused_even_without_shares(case_control):
    X, y = case_control(120, 2)
    sets = np.arange(120) // 6
    with pytest.raises(ValueError, match="not the data"):
        profile_intervals(PriorCorrectedLogit(UnknownShares()).fit(X, y), X[::-1], y)
    with pytest.raises(ValueError, match="groups= and offset="):
        profile_intervals(ConditionalLogit().fit(X, y, groups=sets), X, y, groups=np.arange(120) % 20)


def test_firth_fits_rows_that_the_plain_fit_is_all_but_sure_of():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=40), -500)
    y = (x + rng.logistic(size=41) > 0) * 1
    X = np.column_stack([x, np.append(np.full(40, 2.0), 3)])
    model = PriorCorrectedLogit(RandomSample(), bias_correction="firth").fit(X, y)
    assert np.isfinite(limits(profile_intervals(model, X, y))).all()


def test_a_profile_that_is_level_near_zero_still_has_its_limit():
    """The second column tells only one case apart. That lets the intercept fall for ever, but not rise."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(200, 1, 30), np.full(30, 200)])
    y = (X[:, 0] + rng.logistic(size=30) < 200) * 1
    X[0], y[0] = [200, 1200], 1
    table = profile_intervals(fit_separated(PriorCorrectedLogit(RandomSample(), alpha=0), X, y), X, y)
    rest = profile_intervals(PriorCorrectedLogit(RandomSample()).fit(X[1:, :1], y[1:]), X[1:, :1], y[1:])
    assert table.conf_low[0] == -np.inf
    assert table.conf_high[0] == pytest.approx(rest.conf_high[0], rel=0.01)
