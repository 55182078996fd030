"""Cases, beside a sample of the whole population whose outcome is not known."""

from dataclasses import dataclass, fields
from typing import Any, NoReturn, Self

import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.event import has_natural_event
from skcbs._designs.rows import Rows
from skcbs._designs.strata import Strata
from skcbs._designs.totals.strata import KnownShares, with_exact_shares
from skcbs._designs.variance import SamplingVariance
from skcbs._inputs.labels import label_position, plain, plain_list
from skcbs._inputs.messages import listing
from skcbs._inputs.numbers import is_number
from skcbs._numerics.weights import weigh
from skcbs.exceptions import DesignError


class BackgroundSample(Design):
    """Cases, and a random sample of the whole population whose outcome is not known.

    Ecologists call such data presence and background, and machine learning calls them positive and unlabelled. The
    background holds cases too, so it is no sample of controls. `PriorCorrectedLogit` fits it, for every binary link.

    Parameters
    ----------
    prevalence : float
        The share of the population that are cases. It is taken as exact.
    pos_label : label, default=None
        The label of the cases. By default it is the estimator's ``pos_label``, or else 1 or True, where the labels are
        {0, 1}, {-1, 1} or booleans. The other label marks the background, and in predictions stands for "not a case".

    See Also
    --------
    PriorCorrectedLogit : The estimator that fits this design.
    PopulationShares : For controls that are known not to be cases.

    References
    ----------
    Lancaster, T. and Imbens, G. (1996). Case-control studies with contaminated controls. Journal of Econometrics 71,
    145–160.

    Ward, G., Hastie, T., Barry, S., Elith, J. and Leathwick, J. R. (2009). Presence-only data and the EM algorithm.
    Biometrics 65, 554–563.

    Examples
    --------
    >>> from skcbs import BackgroundSample, PriorCorrectedLogit
    >>> wet = [[1]] * 30 + [[0]] * 20 + [[1]] * 20 + [[0]] * 80
    >>> seen = [1] * 50 + [0] * 100
    >>> model = PriorCorrectedLogit(BackgroundSample(0.2)).fit(wet, seen)
    >>> model.predict_proba([[0], [1]])[:, 1].round(4)
    array([0.1, 0.6])
    """

    def __init__(self, prevalence: float, *, pos_label: Any = None) -> None:
        self.prevalence = prevalence
        self.pos_label = pos_label

    def _resolve(self, rows: Rows) -> "BackgroundStrata":
        if not (is_number(self.prevalence) and 0 < self.prevalence < 1):
            raise DesignError(
                f"prevalence must be one number, strictly between 0 and 1; got {self.prevalence!r}. It is the share of "
                "the population that are cases, as a fraction and not a percentage."
            )
        if rows.cells is not None:
            raise DesignError(
                "BackgroundSample takes no cells: the cases and the background must each be a random sample. Fit each "
                "cell on its own, with its own prevalence."
            )
        by_class = Strata.by_class_alone(rows)
        layout = {field.name: getattr(by_class, field.name) for field in fields(Strata)}
        return BackgroundStrata(**layout, prevalence=float(self.prevalence), case=self._case(rows))

    def _case(self, rows: Rows) -> int:
        """The position of the cases' label. Neither label's number of rows says anything about it."""
        labels = plain_list(rows.classes)
        if len(labels) != 2:
            raise DesignError(
                f"BackgroundSample needs two labels, for the cases and the background, and y has {listing(labels)}. "
                "Fit each kind of case against the background on its own."
            )
        if self.pos_label is not None:
            return label_position(labels, self.pos_label, "pos_label", DesignError)
        if not has_natural_event(labels):
            raise DesignError(
                f"y holds {listing(labels)}, and nothing says which are the cases and which the background. Name the "
                f"cases' label, as in BackgroundSample({self.prevalence:g}, pos_label=...)."
            )
        return 1

    def _with_event(self, pos_label: Any) -> Self:
        """This design, with an estimator's ``pos_label`` as the label of the cases."""
        if pos_label is None:
            return self
        if self.pos_label is None:
            marks_background = plain(pos_label) in (0, -1)
        else:
            marks_background = plain(pos_label) != plain(self.pos_label)
        if marks_background:
            raise DesignError(
                f"pos_label={pos_label!r} is the label of the background, and the event must be that of the cases. "
                f"Leave it out; summary and inspection take a pos_label of their own. If the cases are labelled "
                f"{pos_label!r}, use BackgroundSample({self.prevalence!r}, pos_label={pos_label!r})."
            )
        return type(self)(self.prevalence, pos_label=pos_label)

    def _describe(self) -> str:
        return f"cases and a background sample, at a prevalence of {self.prevalence:g} (taken as exact)"


@dataclass(frozen=True, kw_only=True)
class BackgroundStrata(Strata):
    """Two strata that overlap: the cases, whose label is at position `case`, and the whole population.

    `rate` holds ones, since the background is no class and has no rate.
    """

    prevalence: float
    case: int

    @property
    def is_uniform(self) -> bool:
        return False

    @property
    def class_shares(self) -> np.ndarray:
        return self._by_label(case=self.prevalence, background=1 - self.prevalence)

    def stacked(self) -> KnownShares:
        """The rows as a case-control sample of a stacked population (Ward, Hastie, Barry, Elith and Leathwick 2009).

        That has every unit once as background, and every case once more as a case: Q cases per unit of background.
        """
        totals = self._by_label(case=self.prevalence, background=1.0)
        return with_exact_shares(self, totals[None] / totals.sum())

    def weights(self, scale: float = 1.0) -> np.ndarray:
        """The background alone stands for the population's features. No weights give its outcomes too."""
        return weigh(scale * (self.rows.outcome != self.case), self.rows.frequency)

    def check_reachable(self, way_out: str = "") -> NoReturn:
        raise DesignError(
            "Under BackgroundSample no row is known to be a control, so no weights make the rows stand for the "
            "population. Use PriorCorrectedLogit's score, or population_scorer with 'conditional_log_loss', 'brier' or "
            "'roc_auc'. Anything else needs rows whose outcome is known, under their own design."
        )

    def variance(self) -> SamplingVariance:
        return self.stacked().variance()

    def _by_label(self, *, case: float, background: float) -> np.ndarray:
        return np.where(np.arange(2) == self.case, case, background)
