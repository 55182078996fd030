"""The conditional likelihood estimator."""

from typing import Any

from skcbs._designs.background import BackgroundSample
from skcbs._docstrings import with_shared_text
from skcbs._estimators.background import explained_stacked_loss, refuse_known_outcomes
from skcbs._estimators.scoring import check_scored_classes
from skcbs._estimators.unweighted import UnweightedClassifier
from skcbs._fitting.methods import fit_conditional
from skcbs._inputs.searches import stopping_searches
from skcbs._sampling.base import split_outcome


@with_shared_text
class PriorCorrectedLogit(UnweightedClassifier):
    """Logistic regression with prior correction, for a sample drawn on the outcome.

    It maximises the likelihood of each row's class, given that the row was sampled. For a logit, that is an ordinary
    fit with the log sampling rates as offsets.

    It is more precise than weighting. It assumes that the model is right, and that cells say nothing of the outcome
    beyond the features. Under `MatchedSample` the offsets leave each row's own outcome out, so thin cells add no bias.
    It is the one estimator that fits a `BackgroundSample`.

    Parameters
    ----------
    $design
    $model
    $alpha
    $fit_intercept
    $bias_correction
    $pos_label
    $cluster
    $cov_type
    $tol
    $max_iter
    $check_cells

    Attributes
    ----------
    $classes_
    $coefficient_attributes
    $estimate_attributes
    loglik_ : float
        The conditional log likelihood at ``params_``, without any penalty. The summary has its AIC.
    $design_attributes
    $population_share_errors_
    $feature_attributes

    See Also
    --------
    WESMLClassifier : Less precise, but estimates the population's fit even if the model is wrong.
    CosslettLogit : Also uses the population's totals in each cell.
    ConditionalLogit : For matched sets, with no population totals.

    References
    ----------
    $prentice_pyke_1979

    $manski_mcfadden_1981

    $breslow_cain_1988

    $corrections_sources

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
        design = self._record_.input_design
        if not isinstance(design, BackgroundSample):
            return super()._score(model, X, y, sample_weight, cells)
        X, y = split_outcome(X, y)
        with stopping_searches(ValueError):
            rows = design._read(X, y, cells, sample_weight)
            check_scored_classes(rows, self.classes_)
            strata = design._resolve(rows)
            refuse_known_outcomes(strata, self._class_mix())
        return explained_stacked_loss(model.predict_log_proba(X), strata)
