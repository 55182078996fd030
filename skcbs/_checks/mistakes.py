"""Designs and weights that could be meant as given, but look like a common mistake. Each draws a warning."""

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.rates import SamplingRates
from skcbs._designs.rows import Rows
from skcbs._designs.strata import Strata
from skcbs._designs.totals.strata import KnownCounts, KnownShares
from skcbs._inputs.labels import plain_list
from skcbs._inputs.messages import warn
from skcbs.exceptions import DesignWarning

_LEAST_THINNING = 1.5  # of the controls' mean weight over the cases'; nobody draws on the outcome for less
_MANY_ROWS = 20  # whose frequencies would hardly all agree by chance
_ALMOST_ALL = 0.9  # of a population; at the default ratio a sampler keeps that much only where cases are over 15%


def doubt_design(design: Design, strata: Strata) -> None:
    """Notice a design that corrects nothing, since it describes the sample and not its population."""
    if isinstance(strata, KnownCounts) and np.array_equal(strata.drawn, strata.population):
        warn(
            "counts equals the counts of these very rows, so nothing is corrected. If the rows are a sample, give the "
            "counts of the population that it came from. If they are the whole population, use RandomSample().",
            DesignWarning,
        )
    elif isinstance(strata, KnownShares) and strata.rate.min() > 1 - 1e-9:  # the highest rate is 1
        warn(
            "shares equals the mix of these very rows, so nothing is corrected. If the rows are a sample drawn on the "
            "outcome, give the shares of the population that it came from. If they are not, use RandomSample().",
            DesignWarning,
        )
    elif isinstance(design, SamplingRates) and isinstance(design.rates, str):
        _doubt_rate_column(design.rates, strata)


def _doubt_rate_column(name: str, strata: Strata) -> None:
    """Notice a log that kept every case, but wrote the controls' rate on every row."""
    mean_weight = strata.class_totals / strata.class_counts
    thins_a_class = mean_weight.max() > _LEAST_THINNING * strata.rarest_weight
    if thins_a_class or np.nanmax(strata.row_rate) == 1:  # type: ignore[arg-type]
        return
    labels = plain_list(strata.rows.classes)
    case = labels[int(np.argmin(strata.class_totals))]
    by_label = {label: 1.0 if label == case else name for label in labels}
    warn(
        f"The rate column {name!r} keeps the rarest label, {case!r}, no more often than the others, so the mix of "
        f"classes is not corrected. If every case was kept, use SamplingRates({by_label}). If the rates are right, "
        "divide them by the largest, which changes no estimate and ends this warning.",
        DesignWarning,
    )


def doubt_frequencies(rows: Rows, drawn_by_sampler: bool) -> None:
    """Notice design weights that were passed as frequencies."""
    frequency = rows.frequency
    if frequency is None:
        return
    if np.abs(frequency - np.rint(frequency)).max() > 1e-9:
        sign = "has fractions"
    elif not drawn_by_sampler and _follow_strata(rows, frequency):
        sign = "depends on the stratum alone"
    else:
        return
    warn(
        f"sample_weight {sign}, but it counts repeats of a row, in the standard errors too, and the design is applied "
        "on top of it. If these are survey weights or inverse probabilities w, leave them out, drop any rows where w "
        "is 0, add the column rate = w.min() / w to X, and use the design SamplingRates('rate').",
        DesignWarning,
    )


def _follow_strata(rows: Rows, frequency: np.ndarray) -> bool:
    """Whether the frequencies differ between strata but never within one, over more rows than chance allows."""
    stratum = rows.strata_codes(np.arange(len(rows.classes)))
    one_of_each = np.zeros(len(rows.cell_keys) * len(rows.classes))
    one_of_each[stratum] = frequency
    # A stratum's first row agrees with itself, and a frequency of 1 is too common to be evidence.
    n_agreeing = np.count_nonzero(frequency > 1) - np.count_nonzero(one_of_each > 1)
    return bool(n_agreeing >= _MANY_ROWS and np.ptp(frequency) > 0 and (one_of_each.take(stratum) == frequency).all())


def doubt_population(sampler_name: str, n_drawn: int, n_population: int) -> None:
    """Notice a sampler that was given a sample."""
    if n_drawn > _ALMOST_ALL * n_population:
        warn(
            f"{sampler_name} kept {n_drawn:,} of {n_population:,} rows. It takes the data to be the whole population; "
            "if they are already a sample, predicted risks will be far too high. Describe such a sample with "
            "PopulationShares or PopulationCounts. For a population that needs no sampling, use design=RandomSample().",
            DesignWarning,
        )
