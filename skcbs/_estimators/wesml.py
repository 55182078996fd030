"""The weighted estimator."""

from typing import Any

from skcbs._docstrings import with_shared_text
from skcbs._estimators.linear import LinearClassifier
from skcbs._fitting.methods import fit_weighted


@with_shared_text
class WESMLClassifier(LinearClassifier):
    """Weighted exogenous sample maximum likelihood (WESML), for a sample drawn on the outcome.

    Each row is weighted by the inverse of its sampling rate. That estimates the fit to the whole population even when
    the model is wrong, at some cost in variance.

    Parameters
    ----------
    $design
    $model
    $alpha
    $fit_intercept
    $bias_correction
        Here "king-zeng" needs two classes, and "firth" needs equal weights.
    $pos_label
    $cluster
    $cov_type
    $tol
    $max_iter

    Attributes
    ----------
    $classes_
    $coefficient_attributes
    $estimate_attributes
    loglik_ : float
        The weighted log likelihood at ``params_``, without any penalty. Design weights are scaled to a mean of 1.
        Unless they are equal it is no true likelihood, and gives neither an AIC nor a test.
    $design_attributes
    $feature_attributes

    See Also
    --------
    PriorCorrectedLogit : More precise, if the model is right.
    CorrectedClassifier : Corrects any other classifier for the design.
    skcbs.inspection.specification_test : Tests a model by comparing its weighted and unweighted fits.

    References
    ----------
    Manski, C. F. and Lerman, S. R. (1977). The estimation of choice probabilities from choice based samples.
    Econometrica 45, 1977–1988.

    $corrections_sources

    Examples
    --------
    >>> from skcbs import PopulationShares, WESMLClassifier
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> ill = [1] * 50 + [0] * 50
    >>> model = WESMLClassifier(PopulationShares(0.01)).fit(exposed, ill)
    >>> model.predict_proba([[0], [1]])[:, 1].round(4)
    array([0.005 , 0.0294])
    """

    _estimate = staticmethod(fit_weighted)

    def __init__(
        self,
        design: Any = None,
        *,
        model: Any = "logit",
        alpha: float | str = "auto",
        fit_intercept: bool = True,
        bias_correction: str | None = None,
        pos_label: Any = None,
        cluster: Any = None,
        cov_type: str | None = "design",
        tol: float = 1e-6,
        max_iter: int = 100,
    ) -> None:
        self.design = design
        self.model = model
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.bias_correction = bias_correction
        self.pos_label = pos_label
        self.cluster = cluster
        self.cov_type = cov_type
        self.tol = tol
        self.max_iter = max_iter
