"""Average marginal effects and elasticities, in the raw columns."""

from typing import Any

from skcbs._docstrings import with_shared_text
from skcbs._inputs.messages import listing
from skcbs._results.estimates import Estimates
from skcbs._results.scale import Scale
from skcbs.inspection._effect import Averager
from skcbs.inspection._slopes import column_slopes


@with_shared_text
def marginal_effects(
    model: Any,
    X: Any,
    y: Any,
    columns: Any = None,
    *,
    by: Any = None,
    pos_label: Any = None,
    level: float = 0.95,
    sample_weight: Any = None,
    cells: Any = None,
    cluster: Any = None,
) -> Estimates:
    """Estimate how much the risk changes with each raw column, on average over the population.

    A numeric column gives the average derivative, through every feature that is made of it. A 0/1 column gives the
    average change from 0 to 1, and a categorical one the change from its first level to each of the others.

    Parameters
    ----------
    $fitted_model
    $fitted_rows
    columns : str or list of str, default=None
        The raw columns to report. By default they are all that the model uses, but those that say which alternatives
        are available.
    $by
    $reported_class
    $interval_level
    $fitted_values
    $fitted_cluster

    Returns
    -------
    Estimates
        A term for each column, or for each of its levels but the first. With several classes, one per class.

    See Also
    --------
    contrast : Compares the risks at two values of a column.
    elasticities : Gives the changes in percent.

    References
    ----------
    $graubard_korn_1999

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> ill = [1] * 50 + [0] * 50
    >>> model = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, ill)
    >>> inspection.marginal_effects(model, exposed, ill).estimate.round(4)
    array([0.0244])
    """
    averager = Averager.of(model, X, y, pos_label, sample_weight, cells, cluster, by)
    effect, names, indicators = column_slopes(averager, columns, elastic=False)
    terms = averager.predictor.terms(names, averager.classes)
    facts = {"Changed from 0 to 1": listing(indicators)} if indicators else {}
    title = "Average marginal effects"
    return averager.report(effect, terms, Scale.IDENTITY, facts, level=level, quantity="effect", title=title)


@with_shared_text
def elasticities(
    model: Any,
    X: Any,
    y: Any,
    columns: Any = None,
    *,
    pos_label: Any = None,
    level: float = 0.95,
    sample_weight: Any = None,
    cells: Any = None,
    cluster: Any = None,
) -> Estimates:
    """Estimate the percentage change in a class's share of the population when a column rises by 1% for everybody.

    This is the aggregate elasticity: the mean of people's own elasticities, weighted by their probabilities. With
    several classes, the term ``"air:cost_car"`` is the elasticity of air's share in the cost of a car.

    Parameters
    ----------
    $fitted_model
    $fitted_rows
    columns : str or list of str, default=None
        The raw columns to report. By default they are the numeric ones that the model uses, but those that hold only 0
        and 1.
    $reported_class
    $interval_level
    $fitted_values
    $fitted_cluster

    Returns
    -------
    Estimates
        A term for each column. With several classes, one per class.

    See Also
    --------
    marginal_effects : Gives the changes in the risk itself.
    shares : Gives the shares after a change of any size.

    References
    ----------
    Ben-Akiva, M. and Lerman, S. R. (1985). Discrete Choice Analysis: Theory and Application to Travel Demand. MIT
    Press.

    Examples
    --------
    >>> from skcbs import PopulationShares, WESMLClassifier, inspection
    >>> price = [[1]] * 30 + [[2]] * 20 + [[1]] * 10 + [[2]] * 40
    >>> bought = [1] * 50 + [0] * 50
    >>> model = WESMLClassifier(PopulationShares(0.1)).fit(price, bought)
    >>> inspection.elasticities(model, price, bought).estimate.round(2)
    array([-2.16])
    """
    averager = Averager.of(model, X, y, pos_label, sample_weight, cells, cluster)
    effect, names, _ = column_slopes(averager, columns, elastic=True)
    # Σ w x (∂p/∂x) / Σ w p (Ben-Akiva and Lerman 1985, ch. 5)
    shares = averager.risks(averager.predictor.index(averager.study.X))
    effect = effect.over(shares)
    terms = averager.predictor.terms(names, averager.classes)
    title = "Aggregate elasticities"
    return averager.report(effect, terms, Scale.IDENTITY, {}, level=level, quantity="elasticity", title=title)
