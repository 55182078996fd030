"""Profile-likelihood intervals and likelihood-ratio tests for the coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from skcbs._covariance.covariance import Sandwich
from skcbs._covariance.information import Information
from skcbs._docstrings import with_shared_text
from skcbs._estimation.bias import firth_objective
from skcbs._estimation.estimate import Method
from skcbs._estimation.profiling import Limits, Profiler
from skcbs._estimators.conditional_logit import ConditionalLogit
from skcbs._estimators.header import INTERVALS, LOG_LIKELIHOOD, STANDARD_ERRORS
from skcbs._fitting.attained import Pseudo
from skcbs._fitting.fit import Fit
from skcbs._inputs.messages import listing, warn
from skcbs._likelihoods.conditional import absorbs_rates
from skcbs._likelihoods.rowwise import RowLikelihood
from skcbs._numerics.threads import hold_blas
from skcbs._results.estimates import ADVICE, Estimates, normal_quantile
from skcbs._results.remarks import Remark
from skcbs._results.scale import Scale
from skcbs.inspection._predictor import Predictor
from skcbs.inspection._study import Study

_SAME_VARIANCE = 1e-6  # a relative gap between two variances that is only the solver's error
_GIVEN_SIZES = (Information.GIVEN_SIZES, Information.OF_PROFILE, Sandwich.STRATIFIED)
_WHY_NOT = {
    Pseudo.UNEQUAL_WEIGHTS: "under unequal weights. Use summary(), or fit PriorCorrectedLogit, which needs no weights",
    Pseudo.ROBUST: "if the model may be wrong, as cov_type='robust' allows. Use summary(), or cov_type='design'",
    Pseudo.CLUSTERS: "for rows that depend on each other in clusters. Use summary(), whose intervals allow for them",
    Pseudo.LEAVE_ONE_OUT: (
        "under a matched design's leave-one-out offsets. Use summary(), or ConditionalLogit with the cells as groups"
    ),
}


@with_shared_text
def profile_intervals(
    model: Any,
    X: Any,
    y: Any,
    *,
    level: float = 0.95,
    odds_ratios: bool = False,
    sample_weight: Any = None,
    cells: Any = None,
    groups: Any = None,
    offset: Any = None,
) -> Estimates:
    """Tabulate the coefficients, with profile-likelihood intervals and likelihood-ratio p-values.

    They are better than the summary's where some counts are small. Under ``bias_correction="firth"`` they are those of
    the penalised likelihood. Otherwise a separated term has an infinite estimate, and an interval that is open on that
    side. Fits with unequal weights, clusters, robust errors or a ridge are refused.

    Parameters
    ----------
    $fitted_model
    $fitted_rows
    $interval_level
    odds_ratios : bool, default=False
        Whether to show the exponentials of the coefficients, which are odds ratios. Only logit models allow it.
    $fitted_values
    groups : array-like of shape (n_rows,), default=None
        The sets that the ``fit`` of a `ConditionalLogit` was given, if any.
    offset : array-like of shape (n_rows,), default=None
        The offsets that the ``fit`` of a `ConditionalLogit` was given, if any.

    Returns
    -------
    Estimates
        The terms of ``summary()``.

    See Also
    --------
    wald_test : Tests several coefficients at once.

    References
    ----------
    Heinze, G. and Schemper, M. (2002). A solution to the problem of separation in logistic regression. Statistics in
    Medicine 21, 2409–2419.

    Venzon, D. J. and Moolgavkar, S. H. (1988). A method for computing profile-likelihood-based confidence intervals.
    Applied Statistics 37, 87–94.

    Examples
    --------
    Of 50 cases 6 were exposed, and of 50 controls none.

    >>> from skcbs import PriorCorrectedLogit, UnknownShares, inspection
    >>> exposed, ill = [[1]] * 6 + [[0]] * 94, [1] * 50 + [0] * 50
    >>> model = PriorCorrectedLogit(UnknownShares(), bias_correction="firth").fit(exposed, ill)
    >>> row = inspection.profile_intervals(model, exposed, ill, odds_ratios=True)["x0"]
    >>> round(row.estimate, 1), round(row.conf_low, 2), round(row.p_value, 3)
    (14.8, 1.67, 0.011)
    """
    predictor = Predictor.of(model)
    _check_likelihood_ratio(predictor.fit)
    summary = predictor.estimator.summary(level, odds_ratios)
    study = _study(predictor, X, y, sample_weight, cells, groups, offset)

    # Each of the event's coefficients is a row of this matrix times the solver's parameters.
    rows = study.problem.index.basis @ np.eye(len(summary.terms))
    if predictor.record.reverses(predictor.model):
        rows = -rows
    remarks = predictor.coefficients.remarks.copy()
    remarks[remarks == Remark.SEPARATED] = Remark.NONE  # they have intervals here
    has_profile = remarks == Remark.NONE
    effects = _design_effects(study, rows, has_profile)

    found = np.full((len(rows), len(Limits._fields)), np.nan)
    found[:, 0] = predictor.coefficients.params
    with hold_blas(), np.errstate(all="ignore"):
        profiler = _profiler(study)
        for term in np.flatnonzero(has_profile):
            if effects[term] > 0:
                found[term] = profiler.limits(rows[term], normal_quantile(level) * np.sqrt(effects[term]))
            else:
                remarks[term] = Remark.FIXED
                found[term] = Limits(found[term, 0], 0.0, found[term, 0], found[term, 0], np.nan)
        estimate, variance, low, high, root = found.T
        _warn_of_missing(summary.terms[has_profile & (effects > 0) & np.isnan([low, high, root]).any(axis=0)])
        scale = Scale.LOG if odds_ratios else Scale.IDENTITY
        return replace(
            summary,
            estimate=scale.inverse(estimate),
            std_error=np.sqrt(variance * effects) * scale.inverse_slope(estimate),
            conf_low=scale.inverse(low),
            conf_high=scale.inverse(high),
            p_value=special.chdtrc(1, root**2 / effects),
            remarks=remarks,
            facts=_facts(summary, predictor.fit, effects != 1, has_profile & ~np.isfinite(estimate)),
        )


def _check_likelihood_ratio(fit: Fit) -> None:
    """Refuse a fit whose likelihood ratios do not have a chi-squared law, or whose estimates are not their peak."""
    if fit.attained.pseudo is not None:
        raise ValueError(f"A likelihood ratio has no chi-squared law {_WHY_NOT[fit.attained.pseudo]}.")
    if fit.options.alpha:
        raise ValueError(
            f"A likelihood ratio has no chi-squared law under alpha={fit.options.alpha:g}. Refit with alpha=0: "
            "separated terms need no penalty here."
        )
    if fit.options.bias_correction == "king-zeng":
        raise ValueError("King and Zeng's estimates maximise no likelihood. Refit with bias_correction='firth'.")
    if fit.method in (Method.FREE_RATES, Method.NORMAL_SLOPES_ONLY, Method.NORMAL_FREE_SHARES):
        raise ValueError(
            "This fit sought the population's shares in the shape of the model, and such a likelihood may have several "
            "peaks. Use summary(), give PopulationShares, or fit PriorCorrectedLogit as a logit with intercepts."
        )
    if fit.covariance is None:
        raise ValueError("The model was fitted with cov_type=None, and the search starts from its errors. Refit it.")
    if not fit.solution.converged:
        raise ValueError(
            "The fit did not converge, so there is no maximum to start from. Refit with a larger max_iter."
        )


def _study(predictor: Predictor, X: Any, y: Any, sample_weight: Any, cells: Any, groups: Any, offset: Any) -> Study:
    if isinstance(predictor.estimator, ConditionalLogit):
        if cells is not None:
            raise ValueError("ConditionalLogit takes no cells. Pass its sets as groups=.")
        study = Study.of_sets(predictor, X, y, sample_weight, groups, offset)
    elif groups is None and offset is None:
        study = Study.of(predictor, X, y, sample_weight, cells, None)
    else:
        raise ValueError("groups and offset are for ConditionalLogit. Pass a design's cells as cells=.")
    if not study.problem.strata.gives_shares:  # `Study.of` has checked any other
        study.check_rows()
    return study


def _profiler(study: Study) -> Profiler:
    fit, likelihood = study.predictor.fit, study.likelihood
    if fit.options.bias_correction != "firth":
        return Profiler.of(likelihood.evaluate, fit.solution)
    assert isinstance(likelihood, RowLikelihood)
    return Profiler.of(firth_objective(likelihood, fit.solution), fit.solution)


def _design_effects(study: Study, rows: np.ndarray, has_profile: np.ndarray) -> np.ndarray:
    """Each coefficient's variance under the design, over that which the likelihood's curvature gives.

    The likelihood takes the size of each stratum as random. Fixed sizes make intercepts, and terms that tell cells
    apart, more precise than it says. Their statistic is then this ratio times a chi-squared (Rao and Scott 1984).
    """
    fit, coefficients = study.predictor.fit, study.predictor.coefficients
    assert fit.covariance is not None
    effects = np.ones(len(rows))
    if fit.covariance.kind not in _GIVEN_SIZES:
        return effects
    is_affected = has_profile & coefficients.have_errors
    if fit.method is not Method.BACKGROUND and absorbs_rates(study.problem):
        is_affected &= coefficients.is_intercept  # and the slopes are as if sizes were random (Prentice and Pyke 1979)
    by_curvature = ((rows @ fit.solution.bread) * rows).sum(axis=1)
    np.divide(coefficients.std_errors**2, by_curvature, out=effects, where=is_affected)
    effects[np.abs(effects - 1) < _SAME_VARIANCE] = 1.0
    effects[effects < _SAME_VARIANCE] = 0.0
    return effects


def _warn_of_missing(terms: np.ndarray) -> None:
    if len(terms):
        warn(
            f"The solver could not follow the profile of {listing(terms)} far enough, so some limits or p-values "
            "are NaN. Pool rare levels and look for extreme values in X, or use summary().",
            ConvergenceWarning,
        )


def _facts(summary: Estimates, fit: Fit, is_scaled: np.ndarray, is_separated: np.ndarray) -> dict[str, str]:
    """The summary's header, with what differs here."""
    facts = {name: fact for name, fact in summary.facts.items() if name != ADVICE}
    facts[STANDARD_ERRORS] = "inverse information"
    penalised = "penalised " if fit.options.bias_correction else ""
    facts[INTERVALS] = f"{penalised}profile likelihood, with likelihood-ratio p-values"
    if is_scaled.any():
        facts["Scaled"] = f"{listing(summary.terms[is_scaled])} (for the sample's fixed sizes)"
    if is_separated.any():
        facts.pop(LOG_LIKELIHOOD, None)  # that of the summary's estimates, which a prior held finite
        facts["Separated"] = f"{listing(summary.terms[is_separated])} (no finite estimate)"
    return facts
