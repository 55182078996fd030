"""The Hausman test of a model: which fits it may compare, and its verdict. `_gap` has the statistic."""

from typing import Any

import numpy as np

from skcbs._designs.background import BackgroundSample
from skcbs._designs.strata import Strata
from skcbs._docstrings import with_shared_text
from skcbs._estimators.header import describe_design
from skcbs._estimators.parametric import ParametricLogit
from skcbs._estimators.wesml import WESMLClassifier
from skcbs._inputs.messages import listing
from skcbs._models.index import Index
from skcbs._models.link import Link
from skcbs._numerics.blocks import sum_blocks
from skcbs._results.estimates import check_level
from skcbs._results.printout import number
from skcbs.exceptions import DesignError
from skcbs.inspection._gap import measure_gap
from skcbs.inspection._predictor import Predictor
from skcbs.inspection._study import Study
from skcbs.inspection._test_result import TestResult, refer

# Odds that differ by less are taken to agree. Epidemiologists let a change of under 10% in an odds ratio pass when they
# choose confounders (Maldonado and Greenland 1993).
_MARGIN = 0.10


@with_shared_text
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
    """Test whether the weighted and the efficient estimates differ by more than chance.

    If the model is right, both estimate the same coefficients, and the efficient fit is the more precise. If it is
    wrong, only the weighted fit estimates the population's best fit. The covariance of the gap comes from each row's
    influence on it, averaged under the model, so the statistic is never negative.

    A large p-value may only mean that the test had no power. So the result also says how far apart the fits' odds may
    be, and the verdict recommends the efficient fit only if that is under 10%.

    Parameters
    ----------
    weighted : WESMLClassifier or pipeline
        The fitted weighted estimator, or a pipeline that ends in one.
    efficient : PriorCorrectedLogit, CosslettLogit or pipeline
        The fitted efficient estimator, or a pipeline that ends in one. It must have the rows, the design, the model,
        the features and the clusters of ``weighted``.
    $fitted_rows
    level : float, default=0.95
        The verdict rejects where the p-value is under ``1 - level``. It is also the confidence of the upper limit.
    $fitted_values
    $fitted_cluster

    Returns
    -------
    TestResult
        The statistic and its p-value, how far apart the fits' odds may be, and which fit to use.

    See Also
    --------
    wald_test : Tests terms that were added to the model.

    References
    ----------
    Hausman, J. A. (1978). Specification tests in econometrics. Econometrica 46, 1251–1271.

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
    check_level(level)
    weighted_predictor = Predictor.of(weighted, "weighted")
    efficient_predictor = Predictor.of(efficient, "efficient")
    if isinstance(efficient_predictor.record.design, BackgroundSample):
        raise DesignError(
            "efficient was fitted to a BackgroundSample, which has no weighted fit to compare it with. Add the terms "
            "that the model may lack, and test them with wald_test."
        )
    names = [type(weighted_predictor.estimator).__name__, type(efficient_predictor.estimator).__name__]
    first_is_weighted = isinstance(weighted_predictor.estimator, WESMLClassifier)
    second_is_weighted = isinstance(efficient_predictor.estimator, WESMLClassifier)
    if not first_is_weighted or second_is_weighted:
        raise TypeError(f"weighted must be a WESMLClassifier, and efficient another estimator; got {listing(names)}.")
    if isinstance(efficient_predictor.estimator, ParametricLogit):
        raise TypeError(
            "efficient is a ParametricLogit, whose estimate also rests on the features' distribution, so the statistic "
            "would not be chi-squared. Test the same model with efficient=PriorCorrectedLogit(...). ParametricLogit "
            "checks its features for normality when it is fitted."
        )
    weighted_study = Study.of(weighted_predictor, X, y, sample_weight, cells, cluster)
    efficient_study = Study.of(efficient_predictor, X, y, sample_weight, cells, cluster)
    _check_comparable(weighted_study, efficient_study)

    gap = measure_gap(weighted_study, efficient_study)
    p_value, reference = refer(gap.statistic, gap.df, gap.error_df)
    with np.errstate(over="ignore"):
        seen, most = np.expm1([gap.size, gap.greatest_size(level)])
    if not gap.df:
        p_value = 1.0
        verdict = "The two estimators coincide for this model and design, so there is nothing to test. Use either."
    elif p_value < 1 - level:
        verdict = f"The fits differ by more than chance, a sign of a wrong model. Trust {names[0]}, or add terms."
    elif most < _MARGIN:
        verdict = (
            f"The fits differ by no more than chance, and their odds agree to within {_MARGIN:.0%}. Use {names[1]}, "
            "which is the more precise."
        )
    else:
        verdict = (
            f"Inconclusive: the fits differ by no more than chance, but the data allow their odds to differ by over "
            f"{_MARGIN:.0%}. Keep {names[0]}, which does not need the model to be right."
        )
    facts = {
        "Fits": " against ".join(names),
        "Design": describe_design(weighted_predictor.record),
        "Gap in the odds": f"{_percent(seen)}; at most {_percent(most)}, with {100 * level:g}% confidence",
    }
    return TestResult(gap.statistic, gap.df, p_value, verdict, "Specification test", facts | reference)


def _percent(fraction: float) -> str:
    return f"{number(100 * fraction)}%"


def _check_comparable(weighted: Study, efficient: Study) -> None:
    """Refuse two fits that differ in anything but the estimator."""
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
        same["features"] = _same_index(first.index, second.index, params)
    if not all(same.values()):
        differing = " and ".join(name for name, equal in same.items() if not equal)
        raise ValueError(f"The two fits have different {differing}, and may differ only in the estimator.")


def _same_link(first: Link, second: Link) -> bool:
    return type(first) is type(second) and first.name == second.name


def _same_design(first: Strata, second: Strata) -> bool:
    same_kind = second.gives_shares and type(first.variance()) is type(second.variance())
    return same_kind and np.allclose(first.weights(), second.weights(), atol=0)


def _same_index(first: Index, second: Index, params: np.ndarray) -> bool:
    def differs(rows: slice) -> tuple:
        of_first, of_second = (index.matvec(index.block(rows), params) for index in (first, second))
        return (int(not np.allclose(of_first, of_second)),)

    return not sum_blocks(differs, first.n_rows, first.width + second.width)[0]
