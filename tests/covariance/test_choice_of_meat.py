"""Which meat prior correction gets, and what a separated term's prior adds to it, against formulas written out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from skcbs import PopulationCounts, PopulationShares, PriorCorrectedLogit, SamplingRates
from skcbs.exceptions import SeparationWarning

PER_STRATUM = 5


class Study:
    """A fit to 5 cases and 5 controls per cell, and both of the covariances that it might have."""

    def __init__(self, n_cells, as_shares):
        rng = np.random.default_rng(2)
        cell, y = np.divmod(np.arange(2 * n_cells).repeat(PER_STRATUM), 2)
        x = rng.normal(0.7 * y)
        counts = np.column_stack([rng.integers(60, 90, n_cells), rng.integers(8, 12, n_cells)])
        if as_shares:
            design = PopulationShares(dict(np.ndenumerate(counts / counts.sum())), cells="cell")
        else:
            design = PopulationCounts(dict(np.ndenumerate(counts)), cells="cell")
        model = PriorCorrectedLogit(design, alpha=0.0, tol=1e-10, check_cells=False)
        self.covariance = model.fit(pd.DataFrame({"x": x, "cell": cell}), y).covariance_

        features = np.column_stack([np.ones(len(y)), x])
        risk = expit(features @ model.params_ + np.log(counts[cell, 0] / counts[cell, 1]))
        curvature = features * (risk * (1 - risk))[:, None]
        scores = features * (y - risk)[:, None]
        information = features.T @ curvature
        from_model, from_scores = information.copy(), np.zeros((2, 2))
        for (t, label), count in np.ndenumerate(counts):
            rate = 0.0 if as_shares else PER_STRATUM / count
            in_log_rate = curvature[cell == t].sum(axis=0)
            from_model -= (1 - rate) / PER_STRATUM * np.outer(in_log_rate, in_log_rate)
            own = scores[(cell == t) & (y == label)]
            from_scores += rate * own.T @ own + (1 - rate) * PER_STRATUM * np.cov(own.T)
        bread = np.linalg.inv(information)
        self.breslow_cain = bread @ from_model @ bread
        self.sandwich = bread @ from_scores @ bread


# With 10 rows per cell, cells over the root of the rows passes the limit of 1.25 between 15 cells and 16.
@pytest.mark.parametrize(("n_cells", "as_shares"), [(3, True), (16, False)], ids=["shares by cell", "thin counts"])
def test_the_sandwich_stands_in_where_the_difference_would_be_noisy(n_cells, as_shares):
    study = Study(n_cells, as_shares)
    assert (study.breslow_cain.diagonal() > 0).all()  # a negative variance would be another reason for the sandwich
    assert_allclose(study.covariance, study.sandwich, rtol=1e-7)


@pytest.mark.parametrize(("n_cells", "as_shares"), [(1, True), (15, False)], ids=["shares by class", "thick counts"])
def test_elsewhere_the_covariance_is_that_of_breslow_and_cain(n_cells, as_shares):
    study = Study(n_cells, as_shares)
    assert_allclose(study.covariance, study.breslow_cain, rtol=1e-7)


@pytest.mark.parametrize("cov_type", ["design", "robust"])
def test_the_prior_of_a_separated_term_counts_as_one_more_observation(cov_type):
    rng = np.random.default_rng(4)
    y = np.repeat([0, 1], 30)
    X = np.column_stack([rng.normal(y), np.arange(60) < 12])  # the indicator's rows are all controls
    model = PriorCorrectedLogit(SamplingRates({0: 0.1, 1: 1.0}), alpha=0.0, cov_type=cov_type, tol=1e-10)
    with pytest.warns(SeparationWarning):
        model.fit(X, y)

    params = np.append(model.intercept_, model.coef_)
    features = np.column_stack([np.ones(60), X])
    risk = expit(features @ params + np.log(10))
    scores = features * (y - risk)[:, None]
    information = features.T * (risk * (1 - risk)) @ features
    # At the maximum the prior's pull balances the score, which gives its precision away.
    prior = np.diag([0, 0, scores[:, 2].sum() / params[2]])
    meat = information if cov_type == "design" else scores.T @ scores
    bread = np.linalg.inv(information + prior)
    assert_allclose(model.covariance_[:2, :2], (bread @ (meat + prior) @ bread)[:2, :2], rtol=1e-7)
