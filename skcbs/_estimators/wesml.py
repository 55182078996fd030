"""The weighted estimator."""

from typing import Any

from skcbs._estimators.linear import LinearClassifier
from skcbs._fitting.methods import fit_weighted


class WESMLClassifier(LinearClassifier):
    """Weighted exogenous sample maximum likelihood (Manski and Lerman 1977).

    Each row is weighted by the inverse of its sampling rate. That estimates the fit to the whole population even when
    the model is wrong, at some cost in variance.

    Parameters
    ----------
    design : design or sampler, optional
        How the rows were drawn, or a sampler that draws them from population data. None corrects nothing, and warns.
    model : {"logit", "probit", "cloglog"} or DiscreteChoice, default="logit"
        The logit is multinomial beyond two classes.
    alpha : "auto" or float, default="auto"
        Under "auto" the estimates (``params_``, the summary, effects and tests) are those of maximum likelihood. The
        predictions (``coef_`` and ``intercept_`` too) are the same unless they would overfit, and are then shrunk.
        A number is an L2 penalty on the slopes of both, against the summed log loss: 1/C in scikit-learn's older
        spelling. Design weights are scaled so that the rarest class has mean weight 1.
    fit_intercept : bool, default=True
    bias_correction : {None, "king-zeng", "firth"}, default=None
        A small-sample correction, for logit models.
    pos_label : label, optional
        The event: the class that ``params_``, tables, effects and scorers speak of. By default it is that of the
        sampler or design; else 1 or True; else the label that is rarer in the population.
    cluster : str, list of str or Dyadic, optional
        Columns of X within whose values rows may be dependent. A list clusters in several ways.
    cov_type : {"design", "robust", None}, default="design"
        "design" is the covariance that suits the design and the estimator. "robust" is the sandwich, which does not
        assume that the model is right; weighting always uses it. None skips standard errors.
    tol : float, default=1e-6
        How far from the maximum the coefficients may be, in standard errors.
    max_iter : int, default=100

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
        With ``coef_``, what predicts.
    alpha_ : float
        The penalty that "auto" chose, or 0 if it shrank nothing; else the number given. The one chosen is that of the
        median column, in its own unit, so passing it as ``alpha`` gives another fit.
    params_, param_names_ : ndarray of shape (n_params,)
        The estimates, and their names.
    covariance_ : ndarray of shape (n_params, n_params) or None
        NaN for terms that the data do not determine.
    loglik_ : float
        The log likelihood at ``params_``, without any penalty. Design weights are scaled to a mean of 1. Unless they
        are equal it is no true likelihood, and gives neither an AIC nor a test.
    population_shares_ : ndarray of shape (n_classes,)
    design_ : design
        The design that was fitted; the sampler's, if there was one.
    sampler_ : sampler
        The fitted sampler, if there was one.
    n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn. The design's columns are not features.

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
