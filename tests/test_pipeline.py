import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import pipeline
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import skcbs
from skcbs import ChoiceBasedSampler, WESMLClassifier, make_pipeline
from skcbs.exceptions import DesignError


def encoder():
    return make_column_transformer(
        (OneHotEncoder(drop="first"), ["site"]), remainder=StandardScaler(), verbose_feature_names_out=False
    )


def sampler():
    return ChoiceBasedSampler(3, cells="site", random_state=0)


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("form", ["first step", "design", "cached"])
def test_a_pipeline_equals_the_steps_by_hand(estimator, study, form, output, tmp_path):
    by_hand = sampler()
    X, y = by_hand.fit_resample(study.population, study.outcome)
    columns = encoder().fit(X)
    expected = estimator(clone(by_hand.design_).set_params(cells=None)).fit(columns.transform(X), y, cells=X.site)
    steps = [encoder(), estimator(sampler())] if form == "design" else [sampler(), encoder(), estimator()]
    pipe = make_pipeline(*steps, memory=str(tmp_path) if form == "cached" else None)
    if output == "pandas":
        pipe[-2].set_params(onehotencoder__sparse_output=False)
        pipe.set_output(transform="pandas")
    pipe = pickle.loads(pickle.dumps(clone(pipe).fit(study.population, study.outcome)))
    assert list(pipe[-1].param_names_) == ["intercept", "site_b", "site_c", "age", "smoker"]
    assert_allclose(pipe[-1].covariance_, expected.covariance_, atol=1e-12)
    assert_allclose(pipe.predict_proba(study.population), expected.predict_proba(columns.transform(study.population)))


def test_with_no_transformer_the_cells_are_not_features(study):
    pipe = make_pipeline(sampler(), "passthrough", WESMLClassifier()).fit(study.population, study.outcome)
    alone = WESMLClassifier(sampler()).fit(study.population, study.outcome)
    assert pipe.score(study.population, study.outcome) == alone.score(study.population, study.outcome)
    assert len(pipe[0].sample_indices_) == 4 * study.outcome.sum()


def test_a_held_samples_design_is_read_from_the_raw_input(estimator, study):
    design = skcbs.PopulationCounts(study.counts, cells="site")
    pipe = make_pipeline(make_column_transformer((StandardScaler(), ["age", "smoker"])), estimator(design))
    alone = estimator(design).fit(study.X, study.y)
    assert pipe.fit(study.X, study.y).score(study.X, study.y) == pytest.approx(alone.score(study.X, study.y))


def test_transformers_never_see_rates_or_clusters(study):
    X = study.features.assign(rate=np.where(study.y, 0.6, 0.04), family=np.arange(len(study.y)) // 3)
    pipe = make_pipeline(StandardScaler(), WESMLClassifier(skcbs.SamplingRates("rate"), cluster="family")).fit(
        X, study.y
    )
    assert list(pipe[0].feature_names_in_) == ["age", "smoker"]
    assert pipe[:-1].transform(X).shape == clone(pipe[:-1][:1]).fit_transform(X).shape == (len(X), 2)
    assert_allclose(pipe.predict_proba(X), pipe.predict_proba(study.features))
    assert_allclose(pipe.predict_proba(X), clone(pipe[-1]).fit(X, study.y).predict_proba(X))


def test_a_slice_with_the_sampler_fits_its_transformers_to_the_drawn_rows(study):
    head = make_pipeline(sampler(), encoder(), WESMLClassifier())[:-1]
    assert len(head.fit_transform(study.population, study.outcome)) == 4 * study.outcome.sum()
    assert len(head.transform(study.population)) == len(study.population)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_follow_their_rows_to_every_step(study, routing):
    X, y = study.population.drop(columns="site"), study.outcome
    weights = (X.age < 1.5).to_numpy(int)
    with sklearn.config_context(enable_metadata_routing=routing):
        scaler, model = StandardScaler(), WESMLClassifier()
        params = {"standardscaler__sample_weight": weights, "wesmlclassifier__sample_weight": weights}
        if routing:
            scaler.set_fit_request(sample_weight=True), model.set_fit_request(sample_weight=True)
            params = {"sample_weight": weights}
        pipe = make_pipeline(ChoiceBasedSampler(random_state=0), scaler, model).fit(X, y, **params)
    assert (X.age.iloc[pipe[0].sample_indices_] < 1.5).all()
    assert pipe.predict_proba(X[weights == 1])[:, 1].mean() == pytest.approx(y[weights == 1].mean(), rel=0.03)


@pytest.mark.parametrize("routing", [False, True])
def test_searching_and_threshold_tuning(study, routing):
    pipe = make_pipeline(sampler(), encoder(), WESMLClassifier())
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipe, {"choicebasedsampler__ratio": [1, 5]}, cv=3, n_jobs=2, error_score="raise")
        tuned = TunedThresholdClassifierCV(pipe, cv=2, thresholds=30).fit(study.population, study.outcome)
        risk = search.fit(study.population, study.outcome).predict_proba(study.population)[:, 1]
    assert risk.mean() == pytest.approx(study.outcome.mean(), rel=0.05)
    assert tuned.best_threshold_ == pytest.approx(study.outcome.mean(), abs=0.03)


def test_a_sampler_is_the_design_inside_scikit_learns_pipeline(estimator, study):
    X, y = study.population.drop(columns="site"), study.outcome
    pipe = pipeline.make_pipeline(StandardScaler(), estimator(ChoiceBasedSampler(random_state=0)))
    search = GridSearchCV(pipe, {f"{pipe.steps[-1][0]}__design__ratio": [2, 5]}, cv=2, error_score="raise").fit(X, y)
    assert search.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)


@pytest.mark.filterwarnings("ignore:No design was given")
def test_a_sampler_as_a_step_of_scikit_learns_pipeline_is_shown_the_forms_that_work(study):
    with pytest.raises(ValueError, match=r"skcbs\.make_pipeline.*design="):
        pipeline.make_pipeline(sampler(), encoder(), WESMLClassifier()).fit(study.population, study.outcome)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([sampler(), encoder(), WESMLClassifier(skcbs.PopulationShares(0.1))], "two designs"),
        ([FunctionTransformer(), sampler(), WESMLClassifier()], "first step"),
        ([sampler(), sampler(), WESMLClassifier()], "the only one"),
        ([sampler(), pipeline.make_pipeline(sampler(), encoder()), WESMLClassifier()], "the only one"),
        ([sampler(), encoder(), LogisticRegression()], r"CorrectedClassifier\(LogisticRegression"),
    ],
)
def test_forms_that_would_give_wrong_probabilities_are_refused(study, steps, message):
    with pytest.raises(DesignError, match=message):
        make_pipeline(*steps).fit(study.population, study.outcome)


@pytest.mark.parametrize("piped", [False, True])
def test_the_outcome_may_be_a_column_and_is_then_never_a_feature(study, piped):
    frame = study.population.assign(ill=study.outcome)
    model = make_pipeline(sampler(), encoder(), WESMLClassifier()) if piped else WESMLClassifier(sampler())
    expected = clone(model).fit(study.population, study.outcome).score(study.population, study.outcome)
    assert model.fit(frame, "ill").score(frame, "ill") == model.score(study.population, study.outcome) == expected


@pytest.mark.parametrize("middle", [[], ["passthrough"], [StandardScaler()]], ids=["bare", "passthrough", "scaler"])
@pytest.mark.parametrize(
    "name", ["sample_weights", "clf__sample_weight", "wesmlclassifier__weights", "passthrough__sample_weight"]
)
def test_a_fit_parameter_that_no_step_takes_is_refused(study, middle, name):
    pipe = make_pipeline(ChoiceBasedSampler(), *middle, WESMLClassifier())
    with pytest.raises(TypeError, match=f"{name!r}, which no step takes"):
        pipe.fit(study.population[["age"]], study.outcome, **{name: np.ones(len(study.outcome))})


def test_cells_reach_the_sampler_under_any_of_their_names(study):
    X, y, cells = study.population[["age"]], study.outcome, study.population.site
    pipe = make_pipeline(ChoiceBasedSampler(random_state=0), WESMLClassifier())
    for name in ("cells", "choicebasedsampler__cells", "wesmlclassifier__cells"):
        assert pipe.fit(X, y, **{name: cells})[-1].design_.counts == study.counts.to_dict()
    with pytest.raises(TypeError, match="cells twice"):
        pipe.fit(X, y, cells=cells, wesmlclassifier__cells=cells)
    with sklearn.config_context(enable_metadata_routing=True):
        pipe[0].set_fit_request(cells=True), pipe[1].set_fit_request(cells=False)
        assert pipe.fit(X, y, cells=cells)[-1].design_.counts == study.counts.to_dict()


def test_a_sampler_before_a_wrapped_estimator_is_shown_the_flat_form(study):
    X, y = study.population[["age"]], study.outcome
    for last in (
        pipeline.make_pipeline(StandardScaler(), WESMLClassifier()),
        TunedThresholdClassifierCV(WESMLClassifier()),
    ):
        with pytest.raises(DesignError, match="in this pipeline itself"):
            make_pipeline(ChoiceBasedSampler(), last).fit(X, y)
    flat = TunedThresholdClassifierCV(make_pipeline(ChoiceBasedSampler(random_state=0), WESMLClassifier()), cv=2)
    assert flat.fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)


def picking(study, selection):
    X = study.population[["age", "smoker"]].assign(id=np.arange(len(study.outcome)), noise=lambda X: X.id % 7)
    columns = make_column_transformer((StandardScaler(), selection), verbose_feature_names_out=False)
    pipe = make_pipeline(ChoiceBasedSampler(3, random_state=0), columns, WESMLClassifier(cluster="id"))
    return pipe.fit(X[["age", "id", "smoker", "noise"]], study.outcome)


@pytest.mark.parametrize("selection", [[0, 2], [3], slice(2, None), [True, False, True, False], ["age", "id"]])
def test_a_selection_that_hiding_a_column_would_change_is_refused(study, selection):
    with pytest.raises(ValueError, match="No transformer sees 'id'"):
        picking(study, selection)


@pytest.mark.parametrize("selection", [[0, -1], ["age", "noise"], lambda X: ["age", "noise"]])
def test_a_selection_that_hiding_a_column_leaves_alone_works(study, selection):
    assert list(picking(study, selection)[-1].param_names_) == ["intercept", "age", "noise"]


def test_the_summary_is_the_last_steps(study):
    pipe = skcbs.make_pipeline(StandardScaler(), skcbs.WESMLClassifier(skcbs.PopulationShares(0.03)))
    table = pipe.fit(study.features, study.y).summary(odds_ratios=True)
    np.testing.assert_allclose(table.estimate, np.exp(pipe[-1].params_))
    assert not hasattr(skcbs.make_pipeline(StandardScaler()), "summary")


def test_a_step_that_works_in_place_leaves_the_callers_frame_alone_beside_a_hidden_column(study):
    def stretch(X):
        X.loc[:, "age"] *= 100
        return X

    X = study.features.assign(id=np.arange(len(study.y)) // 2)
    before = X.copy()
    model = skcbs.WESMLClassifier(skcbs.PopulationShares(0.03), cluster="id")
    skcbs.make_pipeline(FunctionTransformer(stretch), model).fit(X, study.y).predict_proba(X)
    assert X.equals(before)


class WithAnchors(LogisticRegression):
    def fit(self, X, y, sample_weight=None, anchors=None):
        self.anchors_ = anchors
        return super().fit(X, y, sample_weight)


def test_transform_input_that_cannot_reach_a_wrapped_model_is_refused_with_a_way_out():
    rng = np.random.default_rng(0)
    X, y, design = rng.normal(5, 1, (400, 2)), np.arange(400) % 2, skcbs.PopulationShares(0.1)
    with sklearn.config_context(enable_metadata_routing=True):
        inner = WithAnchors().set_fit_request(anchors=True)
        outside = skcbs.make_pipeline(
            StandardScaler(), skcbs.CorrectedClassifier(inner, design), transform_input=["anchors"]
        )
        with pytest.raises(ValueError, match="transform_input names 'anchors'"):
            outside.fit(X, y, anchors=X[:5])
        outside.set_params(transform_input=None).fit(X, y, anchors=X[:5] - 5)
    assert_allclose(outside[-1].estimator_.anchors_, X[:5] - 5)
