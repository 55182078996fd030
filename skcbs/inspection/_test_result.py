"""What a hypothesis test returns, and where its p-value comes from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from skcbs._results.printout import Printout, Shown, number, p_text


@dataclass(frozen=True, repr=False)
class TestResult(Shown):
    """The result of a hypothesis test.

    `wald_test` and `specification_test` return it. It prints as a short report.

    Attributes
    ----------
    statistic : float
        The statistic, which is chi-squared in large samples. Under clusters, a multiple of it is referred to F, and
        both are printed.
    df : int
        Its degrees of freedom.
    p_value : float
        The chance of so large a statistic, were the hypothesis true.
    verdict : str
        What the result means, in words.
    title : str
        The name of the test.
    facts : dict of str to str
        The other lines of the report, such as what was tested.

    See Also
    --------
    wald_test : Tests that several coefficients are all zero.
    specification_test : Tests a weighted fit against an efficient one.

    Examples
    --------
    >>> from skcbs import PopulationShares, PriorCorrectedLogit, inspection
    >>> exposed = [[1]] * 30 + [[0]] * 20 + [[1]] * 10 + [[0]] * 40
    >>> model = PriorCorrectedLogit(PopulationShares(0.01)).fit(exposed, [1] * 50 + [0] * 50)
    >>> result = inspection.wald_test(model, "x0")
    >>> result.df, result.p_value < 0.001
    (1, True)
    """

    __test__ = False  # pytest would collect it from any test module that imports it

    statistic: float
    df: int
    p_value: float
    verdict: str
    title: str
    facts: Mapping[str, str]

    def _printout(self) -> Printout:
        return Printout(self.title, {**self.facts, "p-value": p_text(self.p_value)}, [], [], [self.verdict])


def refer(statistic: float, n_terms: int, error_df: float) -> tuple[float, dict[str, str]]:
    """The p-value, and the lines that say which distribution gave it.

    A covariance with d degrees of freedom makes the statistic W of k terms Hotelling's T². Then
    W (d − k + 1) / (k d) is F on k and d − k + 1 degrees of freedom (Korn and Graubard 1990). That matters when the
    clusters are few.
    """
    if np.isinf(error_df):
        return float(special.chdtrc(n_terms, statistic)), {"Chi-squared": f"{number(statistic)} on {n_terms} df"}
    denominator_df = error_df - n_terms + 1
    if denominator_df < 1:
        raise ValueError(f"{error_df + 1:.0f} clusters are too few to test {n_terms} terms at once. Test fewer terms.")
    ratio = statistic * denominator_df / (n_terms * error_df)
    lines = {"Wald statistic": number(statistic), "F": f"{number(ratio)} on {n_terms} and {denominator_df:.0f} df"}
    return float(special.fdtrc(n_terms, denominator_df, ratio)), lines
