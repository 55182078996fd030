"""The estimators behave as scikit-learn expects."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import skcbs
from skcbs.exceptions import DesignWarning

CLASSES = [skcbs.WESMLClassifier, skcbs.PriorCorrectedLogit, skcbs.CosslettLogit]
DESIGNS = [None, skcbs.RandomSample(), skcbs.ChoiceBasedSampler(random_state=0)]
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


@pytest.mark.filterwarnings("ignore::skcbs.exceptions.DesignWarning", "ignore::skcbs.exceptions.SeparationWarning")
@parametrize_with_checks([cls(design) for cls in CLASSES for design in DESIGNS] + [CLASSES[0](model="probit")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_no_design_fits_as_a_random_sample_and_lists_the_choices(estimator, case_control):
    with pytest.warns(DesignWarning, match="PopulationShares.*RandomSample") as caught:
        model = estimator().fit(*case_control())
    assert caught[0].filename == __file__
    assert_array_equal(model.params_, estimator(skcbs.RandomSample()).fit(*case_control()).params_)


def test_clone_and_pickle_keep_the_design_and_the_fit(estimator, study):
    model = estimator(skcbs.PopulationCounts(study.counts, cells="site")).fit(study.X, study.y)
    for twin in (pickle.loads(pickle.dumps(model)), clone(model).fit(study.X, study.y)):
        assert_array_equal(twin.predict_proba(study.X), model.predict_proba(study.X))
        assert_array_equal(twin.summary().std_error, model.summary().std_error)


def test_a_fitted_estimator_holds_no_rows(estimator, case_control):
    model = estimator(skcbs.PopulationShares(0.01)).fit(*case_control(20_000))
    assert len(pickle.dumps(model)) < 5_000 + np.size(getattr(model, "masses_", ())) * 8


@pytest.mark.parametrize("held", [True, False], ids=["held sample", "population"])
def test_model_selection_with_cells_scores_the_population(estimator, study, held):
    design = (
        skcbs.PopulationCounts(study.counts, cells="site")
        if held
        else skcbs.ChoiceBasedSampler(cells="site", random_state=0)
    )
    X, y = (study.X, study.y) if held else (study.population, study.outcome)
    whole = study.population.drop(columns="site"), study.outcome
    truth = estimator(skcbs.RandomSample()).fit(*whole).score(*whole)
    search = GridSearchCV(estimator(design), {"alpha": [0.0, 1e4]}, cv=FOLDS, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_params_ == {"alpha": 0.0}
    assert search.best_score_ == pytest.approx(truth, abs=0.015)
    assert_allclose(cross_val_score(estimator(design), X, y, cv=FOLDS).mean(), search.best_score_)


def test_a_fit_changes_neither_the_data_nor_the_design(estimator, study):
    X, y, counts, weights = study.X.copy(), study.y.copy(), study.counts.copy(), np.ones(len(study.y))
    sampler = skcbs.ChoiceBasedSampler(cells="site")
    estimator(skcbs.PopulationCounts(counts, cells="site")).fit(X, y, weights)
    estimator(sampler).fit(study.population, study.outcome)
    assert X.equals(study.X) and y.equals(study.y) and counts.equals(study.counts) and (weights == 1).all()
    assert not hasattr(sampler, "design_")


def test_a_failed_fit_leaves_nothing_behind(estimator, study):
    model = estimator(skcbs.PopulationShares(0.02)).fit(study.features, study.y)
    with pytest.raises(ValueError, match="'age'"):
        model.fit(study.features.assign(age=np.nan), study.y)
    assert vars(model).keys() == model.get_params(deep=False).keys()
    with pytest.raises(NotFittedError):
        model.predict(study.features)


def test_too_few_iterations_warn(estimator, case_control):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        estimator(skcbs.PopulationShares(0.01), max_iter=1).fit(*case_control())


@pytest.mark.parametrize(
    "argument",
    [
        {"alpha": -1},
        {"alpha": "1"},
        {"tol": 0},
        {"max_iter": 2.5},
        {"cov_type": "HC1"},
        {"bias_correction": True},
        {"model": "tobit"},
        {"fit_intercept": "no"},
        {"design": 0.01},
    ],
    ids=str,
)
def test_a_bad_argument_is_refused_by_name(estimator, case_control, argument):
    with pytest.raises(ValueError, match=f"^{next(iter(argument))} must be"):
        estimator(**{"design": skcbs.RandomSample(), **argument}).fit(*case_control())
