"""A fit's parameters as the user knows them: for the raw columns, and for the event."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skcbs._fitting.fit import Fit
from skcbs._models.index import Index
from skcbs._models.model import Model, class_terms
from skcbs._results.remarks import Remark, no_remarks


@dataclass(frozen=True)
class Coefficients:
    """Named coefficients. Those with a remark have NaN in the covariance.

    Attributes
    ----------
    terms : list of str
    params : ndarray of shape (P,)
    covariance : ndarray of shape (P, P) or None
    remarks, is_intercept : ndarray of shape (P,)
    """

    terms: list[str]
    params: np.ndarray
    covariance: np.ndarray | None
    remarks: np.ndarray
    is_intercept: np.ndarray

    @classmethod
    def of(cls, model: Model, index: Index, fit: Fit) -> Self:
        """Map the solver's parameters, and their covariance, back to those of the raw columns."""
        basis = index.basis
        remarks = _remarks(model, index, fit)
        params = basis @ fit.solution.params
        params[remarks == Remark.NOT_IDENTIFIED] = np.nan
        covariance = None if fit.covariance is None else _tidied(basis.covariance(fit.covariance.matrix), remarks)
        return cls(model.terms, params, covariance, remarks, index.is_constant)

    @property
    def have_errors(self) -> np.ndarray:
        """Which terms the data determine."""
        return self.remarks == Remark.NONE

    @property
    def std_errors(self) -> np.ndarray:
        return np.full(len(self.params), np.nan) if self.covariance is None else np.sqrt(self.covariance.diagonal())

    def negated(self) -> Self:
        """The coefficients of a binary model, for the other class."""
        return replace(self, params=0.0 - self.params)  # a plain minus would print an aliased term as -0

    def against(self, base: int, classes: np.ndarray) -> "Coefficients":
        """A multinomial logit's coefficients against another class than the first: β_j − β_base."""
        n_names = len(self.params) // (len(classes) - 1)
        by_class = np.eye(len(classes))[:, 1:]  # row j picks β_j, and the first class's is zero
        class_differences = np.delete(by_class - by_class[base], base, axis=0)
        differences = np.kron(class_differences, np.eye(n_names))  # the terms run by class, and within it by name

        # A difference takes the remark of either of its terms. The later remarks here overrule the earlier.
        remarks = no_remarks(len(self.params))
        for remark in (Remark.SEPARATED, Remark.ALIASED, Remark.NOT_IDENTIFIED):
            remarks[differences[:, self.remarks == remark].any(axis=1)] = remark
        params = differences @ np.nan_to_num(self.params)
        params[remarks == Remark.NOT_IDENTIFIED] = np.nan
        covariance = None
        if self.covariance is not None:
            covariance = _tidied(differences @ np.nan_to_num(self.covariance) @ differences.T, remarks)
        names = [term.removeprefix(f"{classes[1]}:") for term in self.terms[:n_names]]
        return Coefficients(class_terms(classes, base, names), params, covariance, remarks, self.is_intercept)


def _remarks(model: Model, index: Index, fit: Fit) -> np.ndarray:
    solution = fit.solution
    remarks = no_remarks(len(solution.params))
    remarks[solution.separated] = Remark.SEPARATED
    if model.dependence is not None:
        # A column that was rebased shares its parameter with the columns that it nearly repeats.
        remarks[index.basis.depends_on(solution.separated) & ~index.is_constant] = Remark.SEPARATED
    remarks[solution.aliased] = Remark.ALIASED
    if not fit.identifies_level:
        remarks[index.is_constant] = Remark.NOT_IDENTIFIED
    if fit.unidentified is not None:
        remarks[fit.unidentified] = Remark.NOT_IDENTIFIED
    return remarks


def _tidied(mapped: np.ndarray, remarks: np.ndarray) -> np.ndarray:
    """The covariance of a linear map of the parameters, made symmetric, with NaN for the terms that have a remark."""
    mapped = (mapped + mapped.T) / 2
    # A variance that the design makes zero can round below it.
    np.fill_diagonal(mapped, np.maximum(mapped.diagonal(), 0))
    unknown = remarks != Remark.NONE
    if unknown.any():
        mapped[unknown] = mapped[:, unknown] = np.nan
    return mapped
