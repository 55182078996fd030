"""The Wald test that coefficients b, with covariance V, are all zero: W = b' V⁻¹ b."""

from itertools import compress
from typing import Any

import numpy as np

from skcbs._docstrings import with_shared_text
from skcbs._estimators.coefficients import Coefficients
from skcbs._estimators.header import describe_covariance
from skcbs._inputs.messages import listing
from skcbs._numerics.linalg import invert, is_well_conditioned
from skcbs._results.estimates import check_level
from skcbs._results.remarks import Remark
from skcbs.inspection._predictor import Predictor
from skcbs.inspection._terms import Term, find_terms, related_terms
from skcbs.inspection._test_result import TestResult, refer

_MOST_CONDITION = 1e12  # inverting a covariance of this condition number leaves about four good digits


@with_shared_text
def wald_test(model: Any, terms: Any, *, level: float = 0.95) -> TestResult:
    """Test that several coefficients are all zero.

    Parameters
    ----------
    $fitted_model
    terms : str or list of str
        Names in ``param_names_``. A name without its class or its brackets stands for all of them: ``"C(stage)"`` is
        ``"C(stage)[T.2]"``, ``"C(stage)[T.3]"``, and so on. So is ``"stage"``, unless a term has that name. An
        interaction's parts may come in any order. Aliased terms among them are not counted.
    level : float, default=0.95
        The verdict rejects where the p-value is under ``1 - level``.

    Returns
    -------
    TestResult
        The statistic, its degrees of freedom and its p-value. A variable's name does not stand for its interactions,
        so the result lists any that were not tested.

    See Also
    --------
    derived : Estimates a function of the coefficients.
    profile_intervals : Tests each coefficient by its likelihood ratio.

    References
    ----------
    Korn, E. L. and Graubard, B. I. (1990). Simultaneous testing of regression coefficients with complex survey data:
    use of Bonferroni t statistics. The American Statistician 44, 270–276.

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> model = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, [1] * 50 + [0] * 50)
    >>> round(inspection.wald_test(model, "x0").statistic, 1)
    15.4
    """
    check_level(level)
    predictor = Predictor.of(model)
    coefficients = predictor.coefficients
    if coefficients.covariance is None:
        raise ValueError("The model was fitted with cov_type=None, so it has no covariance to test with. Refit it.")
    terms = [terms] if isinstance(terms, str) else list(terms)
    labels: Any = [] if predictor.model.base is None else predictor.estimator.classes_
    model_terms = [Term.of(term, labels) for term in coefficients.terms]
    asked = find_terms(model_terms, terms, labels)
    tested = _testable(coefficients, asked)

    estimate = coefficients.params[tested]
    covariance = coefficients.covariance[np.ix_(tested, tested)]
    if not is_well_conditioned(covariance, _MOST_CONDITION):
        raise ValueError(
            f"The covariance of these {len(estimate)} terms is singular: there are too few clusters, or the design "
            "fixes a combination of them. Test fewer terms."
        )
    statistic = float(estimate @ invert(covariance) @ estimate)
    p_value, reference = refer(statistic, len(estimate), predictor.fit.df)
    finding = "these terms are not all zero" if p_value < 1 - level else "the data are consistent with all being zero"
    verdict = f"At the {100 * (1 - level):g}% level, {finding}."

    facts = {"Terms": listing(terms)}
    asked_terms = list(compress(model_terms, asked))
    is_estimated = ~np.isin(coefficients.remarks, [Remark.ALIASED, Remark.NOT_IDENTIFIED])
    related = related_terms(asked_terms, list(compress(model_terms, is_estimated & ~asked)))
    if related:
        facts["Not tested"] = listing(dict.fromkeys(term.name for term in related))
        verdict += f" {_caveat(terms, asked_terms, related)}"
    facts |= {"Standard errors": describe_covariance(predictor.fit.covariance), **reference}
    return TestResult(statistic, len(estimate), p_value, verdict, "Wald test", facts)


def _testable(coefficients: Coefficients, asked: np.ndarray) -> np.ndarray:
    """The terms asked for, less the aliased ones; after refusing any that have no standard error."""
    tested = asked & (coefficients.remarks != Remark.ALIASED)
    lacking = (tested & ~coefficients.have_errors) if tested.any() else asked  # if all are aliased, none is left
    if lacking.any():
        names = np.array(coefficients.terms, dtype=object)
        raise ValueError(
            f"The terms {listing(names[lacking])} are {coefficients.remarks[lacking][0]}, and have no standard "
            "error. Leave them out; for separated terms, pool rare levels, or use PriorCorrectedLogit with "
            "bias_correction='firth'."
        )
    return tested


def _caveat(terms: list[str], tested: list[Term], related: list[Term]) -> str:
    """What the test leaves out, and how to take it in."""
    shared = frozenset().union(*(term.variables for term in tested))
    others = sorted(frozenset().union(*(term.variables for term in related)) - shared)
    if others:
        limit = f"This tests the effect only at the reference level, or 0, of {listing(others)}."
    else:
        limit = "This tests only a part of the effect."
    whole = list(dict.fromkeys([*terms, *(term.prefix + term.name for term in related)]))
    return f"{limit} To test all of it, pass terms={whole!r}."
