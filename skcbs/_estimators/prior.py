"""The conditional likelihood estimator."""

from typing import Any

from skcbs._designs.background import BackgroundSample
from skcbs._estimators.background import explained_stacked_loss, refuse_known_outcomes
from skcbs._estimators.scoring import check_scored_classes
from skcbs._estimators.unweighted import UnweightedClassifier
from skcbs._fitting.methods import fit_conditional
from skcbs._inputs.searches import stopping_searches
from skcbs._sampling.base import split_outcome


class PriorCorrectedLogit(UnweightedClassifier):
    """The likelihood of each row's class given that it was sampled; for a logit, an offset for the log rates.

    It is more precise than weighting, and assumes that the model is right and that cells say nothing of the outcome
    beyond the features. Under `MatchedSample` the offsets leave each row's own outcome out, so thin cells add no bias.
    It is the one estimator that fits a `BackgroundSample`.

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
        The event, as in `WESMLClassifier`.
    cluster : str, list of str or Dyadic, optional
        Columns of X within whose values rows may be dependent. A list clusters in several ways.
    cov_type : {"design", "robust", None}, default="design"
        "design" is the covariance that suits the design and the estimator. "robust" is the sandwich, which does not
        assume that the model is right; weighting always uses it. None skips standard errors.
    tol : float, default=1e-6
        How far from the maximum the coefficients may be, in standard errors.
    max_iter : int, default=100
    check_cells : bool, default=True
        Test that the cells say nothing of the outcome beyond the features, and warn if they do.

    Attributes
    ----------
    loglik_ : float
        The conditional log likelihood at ``params_``, without any penalty. The summary has its AIC.
    population_share_errors_ : ndarray of shape (n_classes,)
        The standard errors of ``population_shares_``, where the model estimates them under `UnknownShares`.

    Notes
    -----
    The other fitted attributes are those of `WESMLClassifier`.

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> ill = [1] * 50 + [0] * 50
    >>> model = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, ill)
    >>> model.predict_proba([[0], [1]])[:, 1].round(4)
    array([0.005 , 0.0294])
    """

    _estimate = staticmethod(fit_conditional)

    def _accepted_design(self, design: Any) -> Any:
        return design._with_event(self.pos_label) if isinstance(design, BackgroundSample) else design

    def _score(self, model: Any, X: Any, y: Any, sample_weight: Any, cells: Any = None) -> float:
        """No weights make a background sample stand for the population, so it has a D² of its own."""
        self._check_fitted()
        design = self._record_.design
        if not isinstance(design, BackgroundSample):
            return super()._score(model, X, y, sample_weight, cells)
        X, y = split_outcome(X, y)
        with stopping_searches(ValueError):
            rows = design._read(X, y, cells, sample_weight)
            check_scored_classes(rows, self.classes_)
            strata = design._resolve(rows)
            refuse_known_outcomes(strata, self._class_mix())
        return explained_stacked_loss(model.predict_log_proba(X), strata)
