"""Tests of several terms, and of the model's specification."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from skcbs._designs.strata import Strata
from skcbs._estimators.header import describe_covariance, describe_design
from skcbs._estimators.wesml import WESMLClassifier
from skcbs._inputs.messages import listing
from skcbs._likelihoods.problem import Problem
from skcbs._models.link import Link
from skcbs._numerics.linalg import invert, is_well_conditioned
from skcbs._results.estimates import normal_quantile
from skcbs._results.remarks import Remark
from skcbs._results.table import Shown, Table, number, p_text
from skcbs.inspection._gap import gap_statistic
from skcbs.inspection._predictor import Predictor
from skcbs.inspection._study import Study


@dataclass(frozen=True, repr=False)
class TestResult(Shown):
    """A test's result.

    Attributes
    ----------
    statistic : float
        Chi-squared in large samples. Under clusters, a Wald test refers a multiple of it to F, and prints both.
    df : int
    p_value : float
    verdict : str
        What the result means, in words.
    title : str
    facts : dict
    """

    __test__ = False  # pytest would collect it from any test module that imports it

    statistic: float
    df: int
    p_value: float
    verdict: str
    title: str
    facts: Mapping[str, str]

    def _table(self) -> Table:
        return Table(self.title, {**self.facts, "p-value": p_text(self.p_value)}, [], [], [self.verdict])


def wald_test(model: Any, terms: Any, *, level: float = 0.95) -> TestResult:
    """Test that several coefficients are all zero.

    Parameters
    ----------
    model : estimator or pipeline
        Fitted.
    terms : str or list of str
        Names in ``param_names_``. A name without its class or its brackets stands for all of them: ``"C(stage)"`` is
        ``"C(stage)[T.2]"``, ``"C(stage)[T.3]"``, and so on. Aliased terms among them are not counted.
    level : float, default=0.95
        The verdict rejects where the p-value is under ``1 - level``.

    Returns
    -------
    TestResult

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> model = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, [1] * 50 + [0] * 50)
    >>> round(inspection.wald_test(model, "x0").statistic, 1)
    15.4
    """
    normal_quantile(level)
    predictor = Predictor.of(model)
    coefficients, names = predictor.coefficients, np.array(predictor.model.terms, dtype=object)
    if coefficients.covariance is None:
        raise ValueError("The model was fitted with cov_type=None, so it has no covariance to test with. Refit it.")
    terms = [terms] if isinstance(terms, str) else list(terms)
    asked = _find_terms(predictor, terms)
    chosen = asked & (coefficients.remarks != Remark.ALIASED)
    lacking = (chosen & (coefficients.remarks != Remark.NONE)) if chosen.any() else asked
    if lacking.any():
        raise ValueError(
            f"The terms {listing(names[lacking])} are {coefficients.remarks[lacking][0]}, and have no standard "
            "error. Leave them out; for separated terms, pool rare levels, or use PriorCorrectedLogit with "
            "bias_correction='firth'."
        )
    estimate, covariance = coefficients.params[chosen], coefficients.covariance[np.ix_(chosen, chosen)]
    if not is_well_conditioned(covariance, 1e12):
        raise ValueError(
            f"The covariance of these {len(estimate)} terms is singular: there are too few clusters, or the design "
            "fixes a combination of them. Test fewer terms."
        )
    statistic = float(estimate @ invert(covariance) @ estimate)
    p_value, reference = _refer_wald(statistic, len(estimate), predictor.fit.df)
    verdict = f"At the {100 * (1 - level):g}% level, " + (
        "these terms are not all zero." if p_value < 1 - level else "the data are consistent with all being zero."
    )
    facts = {"Terms": listing(terms), "Standard errors": describe_covariance(predictor.fit.covariance), **reference}
    return TestResult(statistic, len(estimate), p_value, verdict, "Wald test", facts)


def _refer_wald(statistic: float, n_terms: int, error_df: float) -> tuple[float, dict[str, str]]:
    """The p-value, and the lines that say which distribution gave it.

    A covariance with d degrees of freedom makes the statistic W of k terms Hotelling's, so that W (d − k + 1) / (k d)
    is F on k and d − k + 1 degrees of freedom (Korn and Graubard 1990). That matters when the clusters are few.
    """
    if np.isinf(error_df):
        return float(special.chdtrc(n_terms, statistic)), _chi_squared(statistic, n_terms)
    denominator_df = error_df - n_terms + 1
    if denominator_df < 1:
        raise ValueError(f"{error_df + 1:.0f} clusters are too few to test {n_terms} terms at once. Test fewer terms.")
    ratio = statistic * denominator_df / (n_terms * error_df)
    lines = {"Wald statistic": number(statistic), "F": f"{number(ratio)} on {n_terms} and {denominator_df:.0f} df"}
    return float(special.fdtrc(n_terms, denominator_df, ratio)), lines


def _chi_squared(statistic: float, df: int) -> dict[str, str]:
    return {"Chi-squared": f"{number(statistic)} on {df} df"}


def _find_terms(predictor: Predictor, wanted: list[str]) -> np.ndarray:
    model = predictor.model
    classes = "" if model.base is None else "|".join(re.escape(f"{label}:") for label in predictor.estimator.classes_)
    spellings = [{term, re.sub(f"^({classes})", "", term)} for term in model.terms]
    spellings = [names | {re.sub(r"\[[^][]*\]", "", name) for name in names} for names in spellings]
    strangers = [name for name in wanted if not any(name in names for names in spellings)]
    if strangers or not wanted:
        raise ValueError(f"terms must be among {listing(model.terms, 20)}; got {strangers!r}.")
    return np.array([not names.isdisjoint(wanted) for names in spellings])


def specification_test(
    weighted: Any,
    efficient: Any,
    X: Any,
    y: Any,
    *,
    level: float = 0.95,
    sample_weight: Any = None,
    cells: Any = None,
    cluster: Any = None,
) -> TestResult:
    """Test whether the weighted and the efficient estimates differ by more than chance (Hausman 1978).

    If the model is right, both estimate the same coefficients, and the efficient fit is the more precise. If it is
    wrong, only the weighted fit estimates the population's best fit. The covariance of the gap comes from each row's
    influence on it, averaged under the model, so the statistic is never negative.

    Parameters
    ----------
    weighted : WESMLClassifier, or a pipeline that ends in one
    efficient : PriorCorrectedLogit or CosslettLogit, or a pipeline that ends in one
        Both fitted to the same rows, with the same design, model, features and clusters.
    X, y, sample_weight, cells, cluster
        As they were given to ``fit``.
    level : float, default=0.95
        The verdict rejects where the p-value is under ``1 - level``.

    Returns
    -------
    TestResult

    Examples
    --------
    >>> import numpy as np
    >>> from skcbs import ChoiceBasedSampler, PriorCorrectedLogit, WESMLClassifier, inspection
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(50_000, 1))
    >>> y = rng.logistic(size=50_000) < -5 + X[:, 0] + 0.5 * X[:, 0] ** 2
    >>> sampler = ChoiceBasedSampler(ratio=3, random_state=0)
    >>> weighted, efficient = WESMLClassifier(sampler).fit(X, y), PriorCorrectedLogit(sampler).fit(X, y)
    >>> inspection.specification_test(weighted, efficient, X, y).p_value < 0.001
    True
    """
    normal_quantile(level)
    fits = Predictor.of(weighted, "weighted"), Predictor.of(efficient, "efficient")
    names = [type(predictor.estimator).__name__ for predictor in fits]
    if [isinstance(predictor.estimator, WESMLClassifier) for predictor in fits] != [True, False]:
        raise TypeError(f"weighted must be a WESMLClassifier, and efficient another estimator; got {listing(names)}.")
    studies = [Study.of(predictor, X, y, sample_weight, cells, cluster) for predictor in fits]
    _check_comparable(*studies)
    statistic, df = gap_statistic(*studies)
    p_value = float(special.chdtrc(df, statistic)) if df else 1.0
    if not df:
        verdict = "The two estimators coincide for this model and design, so there is nothing to test. Use either."
    elif p_value < 1 - level:
        verdict = f"The fits differ by more than chance, a sign of a wrong model. Trust {names[0]}, or add terms."
    else:
        verdict = f"The fits differ by no more than chance. Use {names[1]}, which is the more precise."
    facts = {"Fits": " against ".join(names), "Design": describe_design(fits[0].record)}
    return TestResult(statistic, df, p_value, verdict, "Specification test", facts | _chi_squared(statistic, df))


def _check_comparable(weighted: Study, efficient: Study) -> None:
    first, second = weighted.problem, efficient.problem
    models = weighted.predictor.model, efficient.predictor.model
    if not (first.index.n_rows == second.index.n_rows and np.array_equal(weighted.drawn, efficient.drawn)):  # type: ignore[arg-type]
        raise ValueError("The two models were fitted to different rows. Give their samplers one integer random_state.")
    same = {
        "models": _same_link(models[0].link, models[1].link) and models[0].terms == models[1].terms,
        "designs": _same_design(first.strata, second.strata),
        "clusters": weighted.predictor.fit.fingerprint.clusters == efficient.predictor.fit.fingerprint.clusters,
    }
    if all(same.values()):
        params = efficient.predictor.solution.params
        same["features"] = np.allclose(_values(first, params), _values(second, params))
    if not all(same.values()):
        differing = " and ".join(name for name, equal in same.items() if not equal)
        raise ValueError(f"The two fits have different {differing}, and may differ only in the estimator.")


def _same_link(first: Link, second: Link) -> bool:
    return type(first) is type(second) and first.name == second.name


def _same_design(first: Strata, second: Strata) -> bool:
    same_kind = second.gives_shares and type(first.variance()) is type(second.variance())
    return same_kind and np.allclose(first.weights(), second.weights(), atol=0)


def _values(problem: Problem, params: np.ndarray) -> np.ndarray:
    return problem.index.matvec(problem.index.block(slice(0, problem.index.n_rows)), params)
