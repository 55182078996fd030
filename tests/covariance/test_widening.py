"""Where a probit estimates the shares, its intervals are set against a profile likelihood that scipy maximises."""

import numpy as np
import pytest
from scipy import optimize, special

from skcbs import PriorCorrectedLogit, UnknownShares

Z_95 = special.ndtri(0.975)
PER_CLASS = 1500
LOG_ODDS = np.array([-14, -10, -7.5, *range(-6, 7), 7.5, 10, 14])  # of the share, where the fit looks at its profile


@pytest.fixture(scope="module")
def sample():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    y = 1.5 * x - 2 + rng.normal(size=len(x)) > 0
    return np.append(x[~y][:PER_CLASS], x[y][:PER_CLASS]), np.repeat([0, 1], PER_CLASS)


def loss(params, x, y):
    """Minus the conditional log likelihood, in the intercept, the slope and the log odds of the share."""
    index = params[0] + params[1] * x
    log_odds_if_drawn = special.log_ndtr(index) - special.log_ndtr(-index) - params[2]
    return -special.log_expit((2 * y - 1) * log_odds_if_drawn).sum()


def profile(log_odds, x, y):
    """The best parameters at this share, and their loss."""
    start = [special.ndtri(special.expit(log_odds)), 1.0]
    best = optimize.minimize(lambda own: loss([*own, log_odds], x, y), start, jac="3-point", tol=1e-7)
    return np.append(best.x, log_odds), best.fun


def hessian(params, x, y, step=1e-3):
    def second_difference(one, other):
        return sum(a * b * loss(params + a * one + b * other, x, y) for a in (-1, 1) for b in (-1, 1))

    steps = step * np.eye(len(params))
    return np.array([[second_difference(one, other) for other in steps] for one in steps]) / (2 * step) ** 2


def test_intervals_reach_every_point_that_a_likelihood_ratio_test_keeps_and_no_further(sample):
    x, y = sample
    model = PriorCorrectedLogit(UnknownShares(), model="probit", alpha=0.0, tol=1e-10).fit(x[:, None], y)
    share = model.population_shares_[1]
    estimate = np.append(model.params_, special.logit(share))
    # The errors of the shares leave out the noise of the sample's sizes, which the likelihood counts.
    variance_of_log_odds = (model.population_share_errors_[1] / (share * (1 - share))) ** 2 + 2 / PER_CLASS
    reach = Z_95 * np.sqrt(np.append(model.covariance_.diagonal(), variance_of_log_odds))

    points, losses = zip(*(profile(log_odds, x, y) for log_odds in np.sort([*LOG_ODDS, estimate[2]])), strict=True)
    moves = np.array(points) - estimate
    signed_roots = np.sign(moves[:, 2]) * np.sqrt(2 * np.abs(np.array(losses) - loss(estimate, x, y)))
    kept = np.flatnonzero(np.abs(signed_roots) < Z_95)
    around = slice(kept[0] - 1, kept[-1] + 2)
    ends = [[np.interp(z, signed_roots[around], column) for column in moves[around].T] for z in (-Z_95, Z_95)]
    furthest = np.abs(np.vstack([ends, moves[kept]])).max(axis=0)

    reach_of_curvature = Z_95 * np.sqrt(np.linalg.inv(hessian(estimate, x, y)).diagonal())
    assert (furthest / reach_of_curvature).max() > 1.1
    assert (furthest / reach).max() == pytest.approx(1, abs=1e-5)
