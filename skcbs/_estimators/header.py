"""The lines above a table, which say what was fitted and how. They are for people: no code reads them."""

from typing import Any

from skcbs._covariance.covariance import Covariance, Sandwich
from skcbs._covariance.information import Information
from skcbs._designs.event import EventRule
from skcbs._designs.sets import SetCounts
from skcbs._estimation.cosslett import Shortcut
from skcbs._estimation.estimate import Method
from skcbs._estimators.record import SampleRecord
from skcbs._fitting.attained import Pseudo
from skcbs._fitting.fit import Fit
from skcbs._inputs.messages import listing
from skcbs._results.estimates import ADVICE

STANDARD_ERRORS = "Standard errors"
LOG_LIKELIHOOD = "Log likelihood"
INTERVALS = "Intervals"

_MOST_LISTED = 20
_RARER_IN = {EventRule.RARER_IN_POPULATION: "population", EventRule.RARER_IN_SAMPLE: "sample"}
_METHODS = {
    Method.WEIGHTED: "weighted (WESML)",
    Method.OFFSETS: "conditional (offsets)",
    Method.LEAVE_ONE_OUT_OFFSETS: "conditional (leave-one-out offsets)",
    Method.OFFSETS_SLOPES_ONLY: "conditional (slopes only)",
    Method.BY_SET: "conditional on each set's number of cases (exact)",
    Method.BACKGROUND: "conditional (cases against background)",
    Method.FREE_RATES: "conditional (shares estimated)",
    Method.PROFILE: "Cosslett's profile",
    Method.NORMAL: "concentrated, with normal features",
    Method.NORMAL_SLOPES_ONLY: "concentrated, with normal features (slopes only)",
    Method.NORMAL_FREE_SHARES: "concentrated, with normal features (shares estimated)",
}
_SHORTCUTS = {
    None: "{method}",
    Shortcut.NO_TOTALS_BY_CLASS: "{method}",
    Shortcut.INTERCEPTS_ABSORB_RATES: (
        "Cosslett's profile, which equals the {method} for a logit with intercepts and one cell"
    ),
    Shortcut.UNSAMPLED_CELLS: "{method} in place of Cosslett's profile, since cells without cases were not sampled",
    Shortcut.THIN_CELLS: "{method} in place of Cosslett's profile, since the cells are thin",
    Shortcut.OUTCOME_IGNORED: "ordinary, since sampling ignored the outcome",
}
_COVARIANCES = {
    Information.PLAIN: "inverse information",
    Information.GIVEN_SIZES: "inverse information, given the sample's sizes",
    Information.OF_PROFILE: "inverse information of the profile",
    Sandwich.PLAIN: "sandwich",
    Sandwich.STRATIFIED: "stratified sandwich",
    Sandwich.CLUSTERED: "clustered ({counts} clusters)",
    Sandwich.DYADIC: "dyadic clusters ({counts} members)",
}


def header(record: SampleRecord, fit: Fit, *, shows_predictions: bool = False) -> dict[str, str]:
    """The lines that every table of this fit has. A table shows either the predictions or the estimates."""
    counts = zip(record.labels, record.class_counts, strict=True)
    lines = {
        "Design": describe_design(record),
        "Sample": ", ".join(f"{count:,.0f} of {label!r}" for label, count in counts),
        "Likelihood": _describe_likelihood(fit),
        STANDARD_ERRORS: describe_covariance(fit.covariance),
    }
    if record.sets is not None:
        lines["Design"] = _describe_sets(record.sets, record)
    if fit.shrunk is not None:
        lines["Shrinkage"] = _describe_shrinkage(fit.shrunk.alpha, shows_predictions)
    if fit.share_errors is not None:
        shares = zip(record.labels, fit.shares, fit.share_errors, strict=True)
        lines["Estimated shares"] = ", ".join(
            f"{label!r}: {share:.3g} (error {error:.2g})" for label, share, error in shares
        )
    if record.target_shares is not None:
        targets = zip(record.labels, record.target_shares, strict=True)
        lines["Retargeted to"] = ", ".join(f"{label!r}: {share:.4g}" for label, share in targets)
    if not fit.solution.converged:
        lines["Warning"] = "the solver did not converge"
    return lines


def event_facts(record: SampleRecord) -> dict[str, str]:
    """A summary's line on why this label is the event, where only its rarity made it so."""
    if record.event_rule not in _RARER_IN:
        return {}
    label = record.labels[record.known_event()]
    return {"Event": f"{label!r}, the rarer label in the {_RARER_IN[record.event_rule]} (no pos_label was given)"}


def column_facts(record: SampleRecord, left_out: dict[str, list[Any]]) -> dict[str, str]:
    """A summary's lines on the columns of X that are not features, or need not be."""
    lines = {}
    parts = [f"{listing(names, _MOST_LISTED)} ({part})" for part, names in left_out.items() if names]
    if parts:
        lines["Not features"] = "; ".join(parts)
    if record.transformed_cells:
        names = listing(record.transformed_cells, _MOST_LISTED)
        lines["Cells" if record.sets is None else "Sets"] = f"defined by {names}"
    return lines


def likelihood_facts(fit: Fit) -> dict[str, str]:
    """A summary's lines on the likelihood. One that is weighted, or of the features too, would only mislead."""
    attained = fit.attained
    if fit.models_features or attained.pseudo is Pseudo.UNEQUAL_WEIGHTS:
        return {}
    caveat = "" if attained.is_maximum else " (at the estimates, which are not its maximum)"
    lines = {LOG_LIKELIHOOD: f"{attained.log_likelihood:,.3f}{caveat}"}
    if attained.aic is not None:
        lines["AIC"] = f"{attained.aic:,.3f}"
    if fit.options.bias_correction == "firth" and attained.pseudo is None and not fit.options.alpha:
        lines[ADVICE] = "inspection.profile_intervals gives better intervals than these where counts are small"
    return lines


def describe_design(record: SampleRecord) -> str:
    cells = f"; {record.n_cells:,} cells" if record.n_cells > 1 else ""
    return record.design._describe() + cells


def _describe_sets(sets: SetCounts, record: SampleRecord) -> str:
    if record.event is None:
        members = [f"row labelled {label!r}" for label in record.labels]
    else:
        members = ["control", "case"] if record.event else ["case", "control"]
    lacking = [f"{count:,} with no {member}" for member, count in zip(members, sets.n_lacking, strict=True) if count]
    return f"{sets.n_sets:,} sets" + (f"; the fit ignores {' and '.join(lacking)}" if lacking else "")


def _describe_shrinkage(alpha: float, shows_predictions: bool) -> str:
    shrunk = f"shrunk (alpha_={alpha:.3g})"
    if shows_predictions:
        return f"this table is {shrunk}, like predict_proba; with alpha=0 it would follow summary()"
    return f"none in this table; predict_proba, coef_ and inspection.risk are {shrunk}"


def describe_covariance(covariance: Covariance | None) -> str:
    if covariance is None:
        return "none (cov_type=None)"
    # Both ways of a dyad have the same members.
    counts = covariance.cluster_counts[:1] if covariance.kind is Sandwich.DYADIC else covariance.cluster_counts
    text = _COVARIANCES[covariance.kind].format(counts=" by ".join(f"{count:,}" for count in counts))
    return f"{text}, widened to the profile likelihood of the shares" if covariance.is_widened else text


def _describe_likelihood(fit: Fit) -> str:
    parts = [_SHORTCUTS[fit.shortcut].format(method=_METHODS[fit.method])]
    if fit.options.bias_correction:
        parts.append(f"{fit.options.bias_correction} correction")
    if fit.options.alpha:
        parts.append(f"alpha={fit.options.alpha:g} (intervals ignore its shrinkage)")
    return "; ".join(parts)
