"""The section of the Monte Carlo study on matched sets, risk sets and sampled alternatives."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from skcbs import ConditionalLogit, sample_matched_sets
from skcbs.exceptions import DesignWarning

from .draws import Drawn
from .study import Contender, Scenario
from .worlds import Population

TRUTH = np.array([0.5, -0.7, 0.3])
FEATURES = ["dose", "exposed", "age"]


class SetWorld(NamedTuple):
    """Its `study` takes a generator, and gives the rows to fit: a frame with the columns set and offset, and y."""

    study: Callable
    truth: np.ndarray
    fitted_model: None = None

    def draw(self, rng):
        return Population(*self.study(rng), None, None)

    def fit_arguments(self, population, rows):
        return population.X, {}


def _people(rng, size):
    """A cohort in 200 practices, whose own levels move both the dose and the risk; and each person's log ratio."""
    practice = rng.integers(200, size=size)
    level = rng.normal(0, 0.7, 200)[practice]
    people = pd.DataFrame(
        {
            "dose": rng.normal(level),
            "exposed": rng.random(size) < 0.3,
            "age": rng.normal(size=size),
            "practice": practice,
        }
    )
    return people, level + people[FEATURES].to_numpy(float) @ TRUTH


def _drawn(people, outcome, **matching):
    with warnings.catch_warnings(action="ignore", category=DesignWarning):  # now and then a case is left short
        X, y = sample_matched_sets(people, outcome, **matching)
    return X[FEATURES].assign(set=X["matched_set"], offset=0.0), y


def _matched(rng, **matching):
    people, index = _people(rng, 40_000)
    is_case = index + rng.logistic(size=len(people)) > 5.3
    return _drawn(people, is_case, random_state=rng, **matching)


def _several_cases(rng, n_sets, size):
    """Every member of each set, whose own level is as strong as the features."""
    people, _ = _people(rng, n_sets * size)
    sets = np.arange(n_sets).repeat(size)
    level = rng.standard_normal(n_sets)[sets]
    X = people[FEATURES].assign(dose=people["dose"] + level, set=sets, offset=0.0)
    return X, X[FEATURES].to_numpy(float) @ TRUTH + level + rng.logistic(size=len(X)) > 1


def _risk_sets(rng, ratio, rate, late_entry=False):
    """Weibull times under proportional hazards, with censoring. The truth is the log hazard ratios."""
    people, _ = _people(rng, round(500 / rate))
    event = np.sqrt(rng.exponential(size=len(people)) / (2 * rate * np.exp(people[FEATURES].to_numpy(float) @ TRUTH)))
    entry = rng.uniform(0, 0.5, len(people)) * (1 + people["exposed"]) / 2 * late_entry
    end = entry + rng.uniform(0, 1, len(people))
    people = people.assign(entry=entry, exit=np.minimum(event, end), died=event <= end)[event > entry]
    return _drawn(people, "died", ratio=ratio, time="exit", entry="entry", random_state=rng)


def _sampled_alternatives(rng, by_importance, n_choosers=600, n_alternatives=100, n_kept=8):
    """Each alternative that was not chosen is kept independently, the attractive ones more often or all alike."""
    people, _ = _people(rng, n_choosers * n_alternatives)
    utility = (people[FEATURES].to_numpy(float) @ TRUTH).reshape(n_choosers, n_alternatives)
    chosen = (np.arange(n_alternatives) == (utility + rng.gumbel(size=utility.shape)).argmax(axis=1)[:, None]).ravel()
    chance = special.expit(special.logit(n_kept / n_alternatives) + 0.6 * by_importance * people["dose"])
    X = people[FEATURES].assign(set=np.arange(n_choosers).repeat(n_alternatives), offset=-np.log(chance))
    kept = chosen | (rng.random(len(X)) < chance)
    return X[kept], chosen[kept]


STUDIES = {
    "pairs, matched on a practice": partial(_matched, ratio=1, cells="practice"),
    "1:4, matched on a practice": partial(_matched, ratio=4, cells="practice"),
    "1:4, on a practice and within 1 of age": partial(_matched, ratio=4, cells="practice", within={"age": 1}),
    "300 sets of 6, with any number of cases": partial(_several_cases, n_sets=300, size=6),
    "8 strata of 250": partial(_several_cases, n_sets=8, size=250),
    "risk sets, 1 control, a rare event": partial(_risk_sets, ratio=1, rate=0.02),
    "risk sets, 5 controls, a common event": partial(_risk_sets, ratio=5, rate=0.5),
    "risk sets, 5 controls, late entry": partial(_risk_sets, ratio=5, rate=0.05, late_entry=True),
    "8 of 100 alternatives, drawn alike": partial(_sampled_alternatives, by_importance=False),
    "8 of 100 alternatives, drawn by importance": partial(_sampled_alternatives, by_importance=True),
}


def _estimator(design, model, **arguments):
    return ConditionalLogit("set", offset="offset", **arguments)


def _every_row(world, population, rng):
    return Drawn(np.arange(len(population.y)), None)


def sets():
    """ConditionalLogit on matched sets, on risk sets against the true hazard ratios, and on sampled alternatives."""
    contenders = [
        Contender("Default errors", _estimator),
        Contender("Robust errors", _estimator, {"cov_type": "robust"}),
    ]
    for name, study in STUDIES.items():
        # Each set is centred on its case's age, so age has no true coefficient under a caliper.
        truth = np.where(np.equal(FEATURES, "age") & ("within" in study.keywords), np.nan, TRUTH)
        has_few_sets = study.keywords.get("n_sets", np.inf) < 100  # its robust intervals are Student's
        yield Scenario(name, SetWorld(study, truth), _every_row, contenders[:1] if has_few_sets else contenders)
