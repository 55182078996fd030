"""The semiparametric efficient estimator."""

from skcbs._estimators.unweighted import UnweightedClassifier
from skcbs._fitting.methods import fit_cosslett


class CosslettLogit(UnweightedClassifier):
    """Maximum likelihood over the coefficients and a mass on each observed x (Cosslett 1981; Scott and Wild 1997).

    It is the most precise estimator that assumes nothing about the distribution of x. It equals prior correction for a
    logit with intercepts and no cells, and wherever only rates are known; it gains from totals by cell, from other
    links and in models without intercepts. With many thin cells it would be biased, so it then uses the conditional
    likelihood, and the summary says so.

    The parameters are those of `PriorCorrectedLogit`. ``bias_correction`` is refused where the two estimators differ.

    Attributes
    ----------
    loglik_ : float
        The profile log likelihood at ``params_``, on the scale of the conditional one: the two are equal where the
        estimators are.
    masses_ : ndarray of shape (n_fitted_rows,)
        The estimated distribution of x in the population: a mass on each fitted row, summing to 1. Rows of weight 0,
        and rows that a sampler left out, have no entry.

    Notes
    -----
    The other fitted attributes are those of `PriorCorrectedLogit`.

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
