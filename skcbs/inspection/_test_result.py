"""What a hypothesis test returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from skcbs._results.printout import Printout, Shown, number, p_text


@dataclass(frozen=True, repr=False)
class TestResult(Shown):
    """A test's result.

    Attributes
    ----------
    statistic : float
        Chi-squared in large samples. Under clusters, a Wald test refers a multiple of it to F, and prints both.
    df : int
    p_value : float
    verdict : str
        What the result means, in words.
    title : str
    facts : dict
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


def chi_squared_fact(statistic: float, df: int) -> dict[str, str]:
    return {"Chi-squared": f"{number(statistic)} on {df} df"}
