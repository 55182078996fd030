"""The estimator that models the features too."""

from collections.abc import Sequence
from typing import Any

from sklearn.utils import Tags

from skcbs._docstrings import with_shared_text
from skcbs._estimators.linear import LinearClassifier
from skcbs._estimators.record import SampleRecord
from skcbs._estimators.sample import Sample
from skcbs._fitting.methods import fit_parametric
from skcbs._inputs.features import read_features
from skcbs._inputs.messages import check_choice, listing
from skcbs._models.model import BINARY_LINKS
from skcbs._parametric.normality import NotNormalError


@with_shared_text
class ParametricLogit(LinearClassifier):
    """Maximum likelihood for two classes, with features that are jointly normal in the population.

    Where they are, no estimator is more precise. Where they are not it is biased, so it refuses discrete columns,
    columns that fail a test of normality, and fits that disagree with prior correction by more than chance. It also
    refuses designs with cells. `CosslettLogit` assumes nothing of the features, and is seldom much less precise.

    If the sampling ignored the outcome, this is the ordinary fit, and the features may be anything. Under
    `UnknownShares` it estimates the shares. If the data cannot bound them away from 0 and 1, a logit gives its slopes
    only.

    Parameters
    ----------
    $design
    model : {"logit", "probit", "cloglog"}, default="logit"
        How the features set the probability of the event: a logit, a probit or a complementary log-log.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    $pos_label
    $cluster
    $cov_type
    $tol
    $max_iter

    Attributes
    ----------
    $classes_
    coef_ : ndarray of shape (1, n_features)
        The slopes. They are for ``classes_[1]``, whichever class is the event.
    intercept_ : ndarray of shape (1,)
        The intercept that goes with ``coef_``, for the population. It is 0 without ``fit_intercept``, and NaN where it
        is not identified.
    alpha_ : float
        Always 0, since this estimator has no penalty.
    params_ : ndarray of shape (n_params,)
        The estimates that `summary` shows, the intercept included. They are for the event.
    $estimate_attributes
    loglik_ : float
        The log likelihood at ``params_``. It exists only if the sampling ignored the outcome. Otherwise the likelihood
        is that of the features too, and cannot compare models that have different ones.
    $design_attributes
    $population_share_errors_
    $feature_attributes

    See Also
    --------
    CosslettLogit : The most precise estimator that assumes nothing of the features.
    PriorCorrectedLogit : The fit that this one is checked against.

    References
    ----------
    $manski_mcfadden_1981

    Examples
    --------
    >>> import numpy as np
    >>> from skcbs import ParametricLogit, PopulationShares
    >>> rng = np.random.default_rng(0)
    >>> ill = np.repeat([0, 1], 500)
    >>> dose = rng.normal(ill, 1.0)[:, None]
    >>> ParametricLogit(PopulationShares(0.001)).fit(dose, ill).params_.round(1)
    array([-7.4,  1. ])
    """

    _estimate = staticmethod(fit_parametric)

    def __init__(
        self,
        design: Any = None,
        *,
        model: str = "logit",
        fit_intercept: bool = True,
        pos_label: Any = None,
        cluster: Any = None,
        cov_type: str | None = "design",
        tol: float = 1e-6,
        max_iter: int = 100,
    ) -> None:
        self.design = design
        self.model = model
        self.fit_intercept = fit_intercept
        self.pos_label = pos_label
        self.cluster = cluster
        self.cov_type = cov_type
        self.tol = tol
        self.max_iter = max_iter

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("model", self.model, BINARY_LINKS)

    def _fit_features(
        self, sample: Sample, record: SampleRecord, X: Any, names: Sequence[str] | None
    ) -> dict[str, Any]:
        n_classes = len(sample.strata.rows.classes)
        if n_classes > 2:
            raise ValueError(
                f"Only binary classification is supported by ParametricLogit, and y has {n_classes} classes. "
                "Use CosslettLogit."
            )
        try:
            return super()._fit_features(sample, record, X, names)
        except NotNormalError as error:
            known = read_features(X, names).names
            culprit = f"the column {listing(known[k] for k in error.columns)}" if len(error.columns) else "X"
            raise ValueError(
                f"ParametricLogit takes the features to be jointly normal and is biased otherwise, but {culprit} "
                f"{error}. Use CosslettLogit, which assumes nothing of their distribution."
            ) from None
