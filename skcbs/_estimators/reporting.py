"""A fit in the user's terms: raw coefficients, the summary table and warnings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcbs._designs.strata import Strata
from skcbs._estimators.sample import Sample
from skcbs._inputs.labels import label_position, plain_list
from skcbs._inputs.messages import listing, warn
from skcbs._likelihoods.problem import Fit, Options
from skcbs._models.discrete_choice import ChoiceModel
from skcbs._models.index import Index
from skcbs._models.link import LogitFamily
from skcbs._models.model import Model
from skcbs._results.estimates import Estimates
from skcbs.exceptions import DesignWarning, SeparationWarning


@dataclass(frozen=True)
class Report:
    """Coefficients of the raw columns, and what to say of them. Terms with a remark have NaN in the covariance."""

    title: str
    model: Model
    labels: list[Any]
    params: np.ndarray
    covariance: np.ndarray | None
    remarks: np.ndarray
    facts: dict[str, str]
    df: float

    @classmethod
    def of(cls, title: str, model: Model, index: Index, fit: Fit, sample: Sample, options: Options) -> "Report":
        solution, basis, strata = fit.solution, index.basis, sample.strata
        params = basis @ solution.params
        remarks = np.full(len(params), "", dtype=object)
        # A column that was rebased shares its parameter with the columns that it nearly repeats.
        shared = basis[:, solution.separated].any(axis=1) & ~index.is_constant & (model.dependence is not None)
        remarks[solution.separated | shared], remarks[solution.aliased] = "separated", "aliased"
        if np.isnan(fit.shares[0]):
            params[index.is_constant], remarks[index.is_constant] = np.nan, "not identified"
        covariance = None
        if fit.covariance is not None:
            covariance = basis @ fit.covariance @ basis.T
            covariance = (covariance + covariance.T) / 2
            # A variance that the design makes zero can round below it.
            np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0))
            covariance[remarks != ""] = covariance[:, remarks != ""] = np.nan
        labels = plain_list(strata.rows.classes)
        sizes = ", ".join(
            f"{count:,.0f} of {label!r}" for label, count in zip(labels, strata.class_counts, strict=True)
        )
        extras = [f"{options.bias_correction} correction"] * bool(options.bias_correction)
        extras += [f"alpha={options.alpha:g} (intervals ignore its shrinkage)"] * bool(options.alpha)
        facts = {
            "Design": sample.design._describe() + (f"; {strata.n_cells:,} cells" if strata.n_cells > 1 else ""),
            "Sample": sizes,
            "Likelihood": "; ".join([fit.method, *extras]),
            "Standard errors": fit.errors if options.cov_type else "none (cov_type=None)",
        }
        if fit.share_errors is not None:
            estimated = zip(labels, fit.shares, fit.share_errors, strict=True)
            facts["Estimated shares"] = ", ".join(f"{label!r}: {q:.3g} (error {e:.2g})" for label, q, e in estimated)
        if not solution.converged:
            facts["Warning"] = "the solver did not converge"
        # Clustered errors rest on one number a cluster, so intervals are Student's.
        df = np.inf if sample.clusters is None else min(len(way.levels) for way in sample.clusters.ways) - 1
        return cls(title, model, labels, params, covariance, remarks, facts, df)

    def summary(self, level: float, odds_ratios: bool, pos_label: Any) -> Estimates:
        model, labels, sign = self.model, self.labels, 1
        if odds_ratios and not isinstance(model.link, LogitFamily):
            raise ValueError(
                f"odds_ratios=True needs a logit, and the model is {model.description!r}. For ratios of risks, use "
                "skcbs.inspection.contrast."
            )
        if model.base is not None:
            if pos_label is not None:
                raise ValueError(
                    f"pos_label is for binary models. Here each class is set against {labels[model.base]!r}."
                )
            modelled = f"each class against {labels[model.base]!r}"
        else:
            sign = 1 if pos_label is None or label_position(labels, pos_label, "pos_label") else -1
            if sign < 0 and not model.link.symmetric:
                raise ValueError(
                    f"The {model.description} link is not symmetric, and it was fitted for {labels[1]!r}. To model "
                    f"{labels[0]!r}, refit with the outcome y == {labels[0]!r}, and recode the design to match: True "
                    f"takes the entries of {labels[0]!r}."
                )
            modelled = f"P(y = {labels[sign > 0]!r})"
        errors = np.full(len(self.params), np.nan) if self.covariance is None else np.sqrt(self.covariance.diagonal())
        return Estimates._from_normal(
            model.terms,
            sign * self.params,
            errors,
            level=level,
            scale="log" if odds_ratios else "identity",
            quantity="odds ratio" if odds_ratios else "coefficient",
            title=self.title,
            facts={"Model": f"{model.description} for {modelled}", **self.facts},
            remarks=self.remarks,
            df=self.df,
        )


def warn_about(fit: Fit, report: Report, strata: Strata, options: Options) -> None:
    """Raise the warnings that a fit calls for."""
    solution, terms = fit.solution, np.array(report.model.terms, dtype=object)
    if solution.aliased.any():
        warn(
            f"The terms {listing(terms[solution.aliased], 20)} are aliased: constant, or collinear with other terms. "
            "They are fixed at 0 and have no standard error; predictions for rows like these are unaffected. To "
            f"silence this, {_aliasing_remedy(report.model)}.",
            SeparationWarning,
        )
    if solution.separated.any():
        separated = solution.separated | (report.remarks == "separated")
        warn(
            f"The terms {listing(terms[separated], 20)} separate the classes, so the likelihood has no maximum. A "
            "weak prior holds them finite: risks are usable, but these terms have no standard error. To estimate "
            f"them, {_separation_remedy(report.model)}.",
            SeparationWarning,
        )
    if not solution.converged:
        warn(
            f"The solver stopped after {solution.n_iter} iterations short of the maximum, so the fit is unreliable. "
            "Look for extreme values in X, such as codes for missing values, and impute them or take logarithms. If "
            f"there are none, raise max_iter (now {options.max_iter}).",
            ConvergenceWarning,
        )
    n_features = int(np.count_nonzero(~solution.aliased)) // (len(fit.shares) - 1)
    if not options.alpha and strata.overfits(n_features):
        warn(
            f"The sample has too few controls for {n_features} unpenalised terms, so the fit is overconfident and its "
            "risks can be several times too high. Draw more controls (a higher ratio), or use "
            "PriorCorrectedLogit and choose alpha by cross-validation.",
            DesignWarning,
        )
    for caution in fit.cautions:
        warn(caution, DesignWarning)


def _aliasing_remedy(model: Model) -> str:
    if isinstance(model, ChoiceModel):
        # The columns of an attribute that is no longer named would pass for features of the chooser.
        return "drop their columns from X, and take any attribute among them out of DiscreteChoice"
    return "drop them, or use OneHotEncoder(drop='first')"


def _separation_remedy(model: Model) -> str:
    if isinstance(model.link, LogitFamily):
        return "pool rare levels, set alpha > 0, or use PriorCorrectedLogit with bias_correction='firth'"
    return "pool rare levels, or set alpha > 0"
