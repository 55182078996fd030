"""`score` is the population's D², on a fold of the sample and on a hold-out of the population, or it refuses."""

import numpy as np
import pytest
from sklearn.metrics import d2_log_loss_score
from sklearn.model_selection import GridSearchCV

import skcbs
from skcbs.exceptions import DesignError
from skcbs.metrics import population_scorer


@pytest.fixture(scope="module")
def plain_sample(study):
    sampler = skcbs.ChoiceBasedSampler(3, random_state=0)
    return sampler.fit_resample(study.population.drop(columns="site"), study.outcome)


@pytest.mark.parametrize("spelling", ["shares", "counts", "rates"])
def test_a_sample_and_a_population_hold_out_are_scored_rightly_or_refused(estimator, study, plain_sample, spelling):
    X, y = plain_sample
    counts = study.outcome.value_counts()
    design = {
        "shares": skcbs.PopulationShares(study.outcome.mean()),
        "counts": skcbs.PopulationCounts(counts),
        "rates": skcbs.SamplingRates(y.value_counts() / counts),
    }[spelling]
    model, population = estimator(design).fit(X, y), study.population.drop(columns="site")
    if spelling == "rates":
        with pytest.raises(DesignError, match="look like population data"):
            model.score(population, study.outcome)
    else:
        assert model.score(population, study.outcome) == pytest.approx(
            d2_log_loss_score(study.outcome, model.predict_proba(population))
        )
    weights = y.map(counts / y.value_counts())
    assert model.score(X, y) == pytest.approx(d2_log_loss_score(y, model.predict_proba(X), sample_weight=weights))


def test_counts_by_cell_score_a_population_hold_out_rightly(estimator, study):
    model = estimator(skcbs.PopulationCounts(study.counts, cells="site")).fit(study.X, study.y)
    expected = d2_log_loss_score(study.outcome, model.predict_proba(study.population))
    assert model.score(study.population, study.outcome) == pytest.approx(expected)


@pytest.mark.parametrize("scheme", ["standard", "bernoulli"])
@pytest.mark.parametrize("size", [30_000, 600])
def test_rates_by_cell_refuse_a_population_hold_out_however_small(estimator, study, scheme, size):
    sampler = skcbs.ChoiceBasedSampler(3, cells="site", scheme=scheme, random_state=0)
    X, y = sampler.fit_resample(study.population, study.outcome)
    with pytest.raises(DesignError, match="population data"):
        estimator(sampler.design_).fit(X, y).score(study.population[:size], study.outcome[:size])


def test_a_model_that_drew_its_own_sample_scores_rows_as_they_are(estimator, study):
    model = estimator(skcbs.ChoiceBasedSampler(cells="site", random_state=0)).fit(study.population, study.outcome)
    X, y, weights = study.population[:5000], study.outcome[:5000], np.arange(5000) % 3
    assert model.score(X, y, weights) == pytest.approx(
        d2_log_loss_score(y, model.predict_proba(X), sample_weight=weights)
    )


def test_a_model_that_drew_its_own_sample_refuses_to_score_that_sample(estimator, study):
    model = estimator(skcbs.ChoiceBasedSampler(cells="site", random_state=0)).fit(study.population, study.outcome)
    drawn = model.sampler_.sample_indices_
    with pytest.raises(DesignError, match="look like the sample"):
        model.score(study.population.iloc[drawn], study.outcome.iloc[drawn])


def test_a_search_under_unknown_shares_stops_and_picks_no_winner(plain_sample):
    with pytest.raises(UserWarning, match="risks cannot be known"):
        GridSearchCV(skcbs.PriorCorrectedLogit(skcbs.UnknownShares()), {"alpha": [1e6, 0]}).fit(*plain_sample)


def test_a_sampler_that_has_drawn_does_not_say_which_rows_are_scored(study):
    with pytest.raises(DesignError, match="its sample or its population"):
        population_scorer("log_loss", skcbs.ChoiceBasedSampler().fit(study.population, study.outcome))


def test_a_fold_with_no_cases_says_to_stratify(estimator, plain_sample):
    X, y = plain_sample
    with pytest.raises(DesignError, match="Stratify"):
        estimator(skcbs.PopulationShares(0.03)).fit(X, y).score(X[y == 0], y[y == 0])
