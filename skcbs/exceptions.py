"""The errors and warnings of skcbs."""

__all__ = ["DesignError", "DesignWarning", "IdentificationError", "SeparationWarning"]


class DesignError(ValueError):
    """The design is malformed, contradicts the data, or does not support what was asked.

    It is a ``ValueError``. Its message names the cause and the way out.

    See Also
    --------
    DesignWarning : For a design that is doubtful, and not surely wrong.

    Examples
    --------
    >>> from skcbs import PopulationShares, WESMLClassifier
    >>> WESMLClassifier(PopulationShares({0: 99, 1: 1})).fit([[0], [1], [0], [1]], [0, 0, 1, 1])
    Traceback (most recent call last):
        ...
    skcbs.exceptions.DesignError: shares must sum to 1 over all strata, but sum to 100. Divide percentages by 100.
    """


class IdentificationError(ValueError):
    """The design and the model together cannot tell what was asked.

    It is a ``ValueError``. The usual cause is asking for risks from a sample whose prevalence is not known.

    See Also
    --------
    skcbs.UnknownShares : The design under which a logit gives odds ratios and no risks.
    skcbs.retarget : Gives such a fit a prevalence.

    Examples
    --------
    >>> from skcbs import PriorCorrectedLogit, UnknownShares
    >>> model = PriorCorrectedLogit(UnknownShares()).fit([[0], [1], [0], [1]], [0, 0, 1, 1])
    >>> model.predict_proba([[1]])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
        ...
    skcbs.exceptions.IdentificationError: Under UnknownShares a logit's slopes are identified but its intercept is ...
    """


class DesignWarning(UserWarning):
    """The data suggest that the design or the estimator is not the one that suits them.

    It is a ``UserWarning``, so the work goes on. To stop instead, turn it into an error, as below.

    See Also
    --------
    DesignError : For a design that is surely wrong.

    Examples
    --------
    >>> import warnings
    >>> from skcbs import WESMLClassifier
    >>> from skcbs.exceptions import DesignWarning
    >>> with warnings.catch_warnings(action="error", category=DesignWarning):  # doctest: +ELLIPSIS
    ...     WESMLClassifier(design=None).fit([[0], [1], [0], [1]], [0, 0, 1, 1])
    Traceback (most recent call last):
        ...
    skcbs.exceptions.DesignWarning: ...
    """


class SeparationWarning(UserWarning):
    """The data do not determine some coefficients: their terms separate the classes, or repeat other terms.

    It is a ``UserWarning``. The fit is finite and its predictions are usable, but those terms have no standard errors,
    and the summary marks them.

    See Also
    --------
    skcbs.PriorCorrectedLogit : Estimates separated terms, with ``bias_correction="firth"``.
    skcbs.inspection.profile_intervals : Gives a separated term an interval with one finite end.

    Examples
    --------
    >>> import warnings
    >>> from skcbs import PriorCorrectedLogit, UnknownShares
    >>> exposed, ill = [[1]] * 6 + [[0]] * 94, [1] * 50 + [0] * 50
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     model = PriorCorrectedLogit(UnknownShares()).fit(exposed, ill)
    >>> caught[0].category.__name__
    'SeparationWarning'
    """
