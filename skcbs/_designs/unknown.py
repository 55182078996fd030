"""Samples of which nothing is known but that they depended on the outcome."""

from skcbs._designs.base import Design
from skcbs._designs.rows import Rows
from skcbs._designs.strata import UnknownRates
from skcbs._docstrings import with_shared_text
from skcbs.exceptions import DesignError


@with_shared_text
class UnknownShares(Design):
    """A sample that was drawn on the outcome, at rates that nobody knows.

    This is the design of a plain case-control study. A logit's odds ratios and their standard errors do not depend on
    the rates. Its intercept does, so the intercept is NaN, and whatever needs it raises `IdentificationError`.

    Probit, cloglog, a logit without intercepts and `ParametricLogit` estimate the shares from the shape of the model,
    which is weak evidence.

    See Also
    --------
    PopulationShares : Gives risks too, where the prevalence is known.
    ConditionalLogit : For a matched study.
    skcbs.inspection.risk_bounds : Bounds the risks, where the prevalence is known as a range.

    References
    ----------
    $prentice_pyke_1979

    Examples
    --------
    >>> from skcbs import PriorCorrectedLogit, UnknownShares
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> ill = [1] * 50 + [0] * 50
    >>> model = PriorCorrectedLogit(UnknownShares()).fit(exposed, ill)
    >>> round(model.summary(odds_ratios=True)["x0"].estimate, 2)
    6.0
    """

    def _resolve(self, rows: Rows) -> UnknownRates:
        if rows.cells is not None:
            raise DesignError(
                "UnknownShares takes no cells. For matched pairs, sets or strata of any size with no population "
                "totals, use skcbs.ConditionalLogit, with the cells as its groups."
            )
        return UnknownRates.by_class_alone(rows)

    def _describe(self) -> str:
        return "drawn on the outcome, shares unknown"
