"""The semiparametric efficient estimator."""

from skcbs._docstrings import with_shared_text
from skcbs._estimators.unweighted import UnweightedClassifier
from skcbs._fitting.methods import fit_cosslett


@with_shared_text
class CosslettLogit(UnweightedClassifier):
    """Cosslett's efficient estimator, for a sample drawn on the outcome.

    It maximises the likelihood over the coefficients and over the distribution of the features, which has a mass on
    each row. It is the most precise estimator that assumes nothing about that distribution. It does assume that the
    model is right, and that cells say nothing of the outcome beyond the features.

    It equals `PriorCorrectedLogit` for a logit with intercepts and no cells, and wherever only rates are known. It is
    more precise where there are totals by cell, under other links, and in models without intercepts. With many thin
    cells it would be biased, so it then gives the fit of `PriorCorrectedLogit`, and the summary says so.

    Parameters
    ----------
    $design
    $model
    $alpha
    $fit_intercept
    $bias_correction
        Both are refused where this estimator differs from `PriorCorrectedLogit`.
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
        The profile log likelihood at ``params_``, without any penalty. It is on the scale of the log likelihood of
        `PriorCorrectedLogit`, and equals that wherever the two estimators are equal.
    masses_ : ndarray of shape (n_fitted_rows,)
        The estimated distribution of the features in the population: a mass on each fitted row, summing to 1. Rows of
        weight 0, and rows that a sampler left out, have no entry. It exists only if the intercepts are identified.
    $design_attributes
    $population_share_errors_
    $feature_attributes

    See Also
    --------
    PriorCorrectedLogit : Uses the sampling rates, and not the totals in each cell.
    WESMLClassifier : Less precise, but estimates the population's fit even if the model is wrong.
    ParametricLogit : Also assumes that the features are jointly normal.

    References
    ----------
    Cosslett, S. R. (1981). Maximum likelihood estimator for choice-based samples. Econometrica 49, 1289–1316.

    Scott, A. J. and Wild, C. J. (1997). Fitting regression models to case-control data by maximum likelihood.
    Biometrika 84, 57–71.

    $corrections_sources

    Examples
    --------
    >>> from skcbs import PopulationShares, CosslettLogit
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> ill = [1] * 50 + [0] * 50
    >>> model = CosslettLogit(PopulationShares(0.01)).fit(exposed, ill)
    >>> model.predict_proba([[0], [1]])[:, 1].round(4)
    array([0.005 , 0.0294])
    >>> float((model.masses_ @ model.predict_proba(exposed)[:, 1]).round(6))
    0.01
    """

    _estimate = staticmethod(fit_cosslett)
