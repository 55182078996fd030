"""Advice that holds only with a condition, or with a second step, states it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import accuracy_score, brier_score_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

import skcbs
from skcbs import ChoiceBasedSampler, PopulationShares, SamplingRates, WESMLClassifier, planning
from skcbs.exceptions import DesignError
from skcbs.metrics import population_scorer


def test_a_pilot_drawn_at_rates_by_row_is_drawn_again(population):
    X, y = population.features, population.y
    with pytest.raises(ValueError, match="only if every row of a stratum had the same chance"):
        planning.ratio_curve(WESMLClassifier(skcbs.InformativeSampler(random_state=0)).fit(X, y), X, y)
    pilot = WESMLClassifier(ChoiceBasedSampler(random_state=0)).fit(X, y)
    drawn = WESMLClassifier(ChoiceBasedSampler(3, random_state=1)).fit(X, y)
    assert_allclose(planning.ratio_curve(pilot, X, y, [3]).std_error[0], drawn.covariance_.diagonal() ** 0.5, rtol=0.1)


def test_a_clustered_pilot_keeps_one_row_per_cluster(sample):
    X, y = sample.features, sample.y
    repeated, labels = pd.concat([X.assign(id=X.index)] * 4), pd.concat([y] * 4)
    design = PopulationShares(0.04)
    clustered = WESMLClassifier(design, cluster="id").fit(repeated, labels)
    with pytest.raises(ValueError, match="one row per cluster"):
        planning.ratio_curve(clustered, repeated, labels)
    planned = planning.ratio_curve(WESMLClassifier(design).fit(X, y), X, y, [(y == 0).sum() / y.sum()])
    assert_allclose(planned.std_error[0], clustered.covariance_.diagonal() ** 0.5, rtol=0.1)


def test_cells_are_left_out_only_if_the_draw_ignored_them(population, sample):
    share = population.y.mean()
    with pytest.raises(ValueError, match="only if the draw ignored them"):
        WESMLClassifier(PopulationShares(share, cells="site")).fit(sample.X, sample.y)
    fit = WESMLClassifier(PopulationShares(share)).fit(sample.features, sample.y)
    assert_allclose(fit.params_, sample.params, atol=1e-6)


def test_rates_by_cell_are_not_advised_away(population, by_site, level):
    with pytest.raises(ValueError, match=r"such as HistGradientBoostingClassifier\.$"):
        skcbs.CorrectedClassifier(KNeighborsClassifier(), by_site.design).fit(by_site.X, by_site.y)
    boosting = HistGradientBoostingClassifier(max_iter=10, learning_rate=0.3, max_depth=2)
    model = skcbs.CorrectedClassifier(boosting, by_site.design).fit(by_site.X, by_site.y)
    assert level(model, population.X) == pytest.approx(1, abs=0.06)


def test_a_column_of_own_rates_is_not_taken_for_the_rates_of_controls(by_site):
    own = by_site.features.assign(rate=1 / by_site.weights)
    with pytest.raises(ValueError, match="on the cases' rows too"):
        skcbs.PriorCorrectedLogit(SamplingRates("rate")).fit(own, by_site.y)
    as_control = own.assign(rate=own.rate.groupby(by_site.X.site).transform("min"))
    fit = skcbs.PriorCorrectedLogit(SamplingRates({0: "rate", 1: 1.0})).fit(as_control, by_site.y)
    assert_allclose(fit.params_, [-4, 0.9, 0.6], atol=0.15)


@pytest.mark.parametrize("slip", ["Fell ill ", "fell  ill", "fell\N{NO-BREAK SPACE}ill"])
def test_the_recipe_for_spelling_mends_inner_spaces(sample, logit, slip):
    labels = sample.y.map({0: "able", 1: "fell ill"})
    labels.iloc[sample.y.argmax()] = slip
    model = WESMLClassifier(skcbs.RandomSample())
    with pytest.raises(ValueError, match=r"\.str\.split\(\)\.str\.join\(' '\)"):
        model.fit(sample.features, labels)
    model.fit(sample.features, labels.str.lower().str.split().str.join(" "))
    assert_allclose(model.params_, logit(sample.features, sample.y), atol=1e-6)


def test_shares_less_a_label_are_rescaled(sample):
    X, y = sample.features, sample.y
    with pytest.raises(ValueError, match="divide the other shares by their sum"):
        WESMLClassifier(PopulationShares({0: 0.93, 1: 0.04, 2: 0.03})).fit(X, y)
    fit = WESMLClassifier(PopulationShares({0: 0.93 / 0.97, 1: 0.04 / 0.97})).fit(X, y)
    assert fit.population_shares_[1] == pytest.approx(4 / 97)


def test_several_metrics_are_a_dict_of_scorers(sample):
    X, y, names = sample.features, sample.y, ["log_loss", "brier"]
    with pytest.raises(ValueError, match="a dict of scorers"):
        population_scorer(names, sample.design)
    model = WESMLClassifier(sample.design).fit(X, y)
    scorers = {name: population_scorer(name, sample.design) for name in names}
    expected = brier_score_loss(y, model.predict_proba(X)[:, 1], sample_weight=sample.weights)
    assert -scorers["brier"](model, X, y) == pytest.approx(expected)


def test_a_pipeline_keeps_the_design_on_its_last_step(population):
    model = skcbs.make_pipeline(ChoiceBasedSampler(random_state=0), WESMLClassifier())
    drawn = model.fit(population.features, population.y)[0].sample_indices_
    X, y = population.features.iloc[drawn], population.y.iloc[drawn]
    with pytest.raises(ValueError, match=r"model\[-1\]\.design_"):
        model.score(X, y)
    expected = brier_score_loss(population.y, model.predict_proba(population.features)[:, 1])
    assert -population_scorer("brier", model[-1].design_)(model, X, y) == pytest.approx(expected, rel=0.02)


def test_a_search_after_a_sampler_goes_around_the_whole(population, level):
    X, y, sampler = population.features, population.y, ChoiceBasedSampler(random_state=0)
    with pytest.raises(ValueError, match="around the whole"):
        skcbs.make_pipeline(sampler, GridSearchCV(WESMLClassifier(), {"alpha": [0, 1]})).fit(X, y)
    search = GridSearchCV(skcbs.make_pipeline(sampler, WESMLClassifier()), {"wesmlclassifier__alpha": [0, 1]}, cv=2)
    assert level(search.fit(X, y)) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("blank", ["", " ", "NULL"])
def test_rows_with_a_blank_cluster_get_ids_of_their_own(blank):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 1)), rng.random(400) < 0.4
    ids = pd.Series(np.arange(400).astype(str))
    model = skcbs.WESMLClassifier(skcbs.SamplingRates({False: 0.1, True: 1.0}))
    with pytest.raises(DesignError, match="an id of its own"):
        model.fit(X, y, cluster=ids.where(ids.index > 150, blank))
    assert model.fit(X, y, cluster=ids).covariance_ == pytest.approx(clone(model).fit(X, y).covariance_, rel=0.01)


def test_a_metric_that_swallows_the_weights_is_given_them():
    y = np.arange(200) % 2
    model = DummyClassifier(strategy="constant", constant=0).fit(y[:, None], y)
    design = skcbs.PopulationShares(0.01)
    with pytest.raises(ValueError, match="use the weights"):
        population_scorer(lambda y, said, **_: accuracy_score(y, said), design)(model, y[:, None], y)
    passed_on = population_scorer(lambda y, said, **weights: accuracy_score(y, said, **weights), design)
    assert passed_on(model, y[:, None], y) == pytest.approx(0.99)


def test_a_rule_beside_a_rate_column_is_left_out(sample):
    X, rates = sample.features.assign(rate=0.1), {0: "rate", 1: 1.0}
    rule = skcbs.PopulationCounts({0: 10**5, 1: 10**4}, sizes=500)
    with pytest.raises(DesignError, match="Leave rule out"):
        WESMLClassifier(SamplingRates(rates, rule=rule)).fit(X, sample.y)
    expected = WESMLClassifier(SamplingRates({0: 0.1, 1: 1.0})).fit(sample.features, sample.y)
    assert_allclose(WESMLClassifier(SamplingRates(rates)).fit(X, sample.y).params_, expected.params_)


def test_accents_in_two_encodings_are_normalised(sample):
    labels = sample.y.map({0: "sain", 1: "d\u00e9c\u00e8s"})
    mixed = labels.where(np.arange(len(labels)) % 2 == 0, labels.str.normalize("NFD"))
    model = WESMLClassifier(skcbs.RandomSample())
    with pytest.raises(ValueError, match=r"normalize\('NFC'\)"):
        model.fit(sample.features, mixed)
    found = model.fit(sample.features, mixed.str.normalize("NFC")).params_
    assert_allclose(found, model.fit(sample.features, labels).params_)
