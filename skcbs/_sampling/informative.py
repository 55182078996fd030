"""The sampler that spends its rows on the controls that look like cases."""

from typing import Any

import narwhals as nw
import numpy as np

from skcbs._designs.base import Design
from skcbs._designs.event import case_position
from skcbs._designs.rates import SamplingRates
from skcbs._designs.rows import read_rows
from skcbs._designs.totals import PopulationCounts
from skcbs._docstrings import with_shared_text
from skcbs._inputs.frames import column_names, is_frame, is_lazy, take_rows
from skcbs._inputs.messages import check_number
from skcbs._numerics.weights import or_ones, weigh
from skcbs._sampling.base import Draw, Sampler, generator, split_outcome
from skcbs._sampling.grid import Population
from skcbs._sampling.guide import guide_risks
from skcbs._sampling.plan import UNLIMITED
from skcbs._sampling.select import draw_rows, draw_units, tally
from skcbs._sampling.units import input_positions, rows_taken, rows_with_units, whole_units
from skcbs.exceptions import DesignError

_RATE_COLUMN = "sampling_rate"
# The share of the rate that ignores the guide model. Where that is wrong, no weight is over ten times a uniform draw's.
_UNIFORM_SHARE = 0.1
# The guide model's own draw is small, since it needs only rough risks and its cost adds to every fit.
_MOST_GUIDE_CASES = 5000
_GUIDE_CONTROLS_PER_CASE = 2


@with_shared_text
class InformativeSampler(Sampler):
    """Keep every case, and mostly the controls that a guide model finds hard to tell from cases.

    With strong predictors most controls say nothing, so the same number of rows lands far nearer to the fit to the
    whole population than a uniform draw does. Each control is kept independently, at a rate proportional to
    ``0.9 * risk / mean risk + 0.1`` and at most 1 (Fithian and Hastie 2014; Wang, Zhang and Wang 2021).
    Where the guide model finds little, a uniform draw of fixed size does better, and is made instead.

    Parameters
    ----------
    ratio : float, default=5
        The expected number of rows of each other class per case. Cases are the rarest class.
    pilot : classifier or pipeline, default=None
        The guide model, which gives the risks. Two clones are fitted to halves of a small case-control draw of the raw
        X, and no row is scored by a clone that saw it. The default is a ridge logit on the columns of numbers and the
        columns of text with up to 50 levels. It leaves out dates and integer ids, and accepts missing values.
    $random_state

    Attributes
    ----------
    design_ : SamplingRates or PopulationCounts
        How the sample was drawn, to pass to an estimator. It is `PopulationCounts` after a uniform draw. Otherwise it
        names the column ``"sampling_rate"``, or with more than two classes ``"sampling_rate_<label>"`` for each class
        of controls.
    $sampler_attributes

    See Also
    --------
    ChoiceBasedSampler : Draws the controls uniformly, or within cells.
    SamplingRates : The design of a draw with a rate for each row.

    Notes
    -----
    Weighting corrects for any guide model. Offsets (`PriorCorrectedLogit`, `CosslettLogit`) need it to use nothing
    that predicts y beyond the model's features.

    References
    ----------
    Fithian, W. and Hastie, T. (2014). Local case-control sampling: efficient subsampling in imbalanced data sets.
    Annals of Statistics 42, 1693–1724.

    Wang, H., Zhang, A. and Wang, C. (2021). Nonuniform negative sampling and log odds correction with rare events
    data. Advances in Neural Information Processing Systems 34.

    Examples
    --------
    >>> import numpy as np
    >>> from skcbs import InformativeSampler, PriorCorrectedLogit
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100_000, 1))
    >>> y = rng.logistic(size=100_000) < 2 * X[:, 0] - 6
    >>> PriorCorrectedLogit(design=InformativeSampler(ratio=2, random_state=0)).fit(X, y).coef_.round()
    array([[2.]])
    """

    def __init__(self, ratio: float = 5, *, pilot: Any = None, random_state: Any = None) -> None:
        self.ratio = ratio
        self.pilot = pilot
        self.random_state = random_state

    @with_shared_text
    def fit_resample(self, X: Any, y: Any, *, cells: Any = None) -> tuple[Any, Any]:
        """Draw a sample from population data, and add the rate column that ``design_`` names.

        Parameters
        ----------
        X : data frame of shape (n_rows, n_columns)
            The population, in memory. For an array, pass the sampler as an estimator's ``design``.
        $y
        cells : None, default=None
            This sampler has no cells, and refuses any.

        Returns
        -------
        X_sample : data frame of shape (n_drawn, n_sample_columns)
            The drawn rows, in the container, dtypes and order that came in, with a rate column for each class of
            controls. If y was a name, they lack that column.
        y_sample : array-like of shape (n_drawn,)
            Their labels.
        """
        if not (is_frame(X) or is_lazy(X)):
            raise DesignError(
                f"fit_resample adds a column of rates, so X must be a data frame; got {type(X).__name__}. For arrays, "
                "pass the sampler as an estimator's design=, or as the first step of skcbs.make_pipeline."
            )
        draw = self._draw(X, y, cells)
        frame = nw.from_native(draw.X)
        rates = [nw.new_series(name, rate, backend=frame.implementation) for name, rate in draw.rate_columns.items()]
        return frame.with_columns(*rates).to_native(), draw.y

    def _draw(self, X: Any, y: Any, cells: Any = None, sample_weight: Any = None) -> Draw:
        self._check(X, cells)
        rng = generator(self.random_state)
        X, y = split_outcome(X, y)
        rows, kept = rows_with_units(read_rows(X, y, sample_weight=sample_weight))
        if kept is not None:
            X = take_rows(X, kept)
        units = whole_units(rows.frequency)
        grid = Population.by_class(rows, units)
        case = case_position(rows.classes, grid.totals, None)
        names = _rate_names(grid.labels, case, X)
        wanted = self._wanted(grid, case)

        appeal = self._appeal(X, rows.classes, grid, units, case, rng)
        design: Design
        if _worth_varying(appeal, units, X):
            # A row of class j is kept at the rate min(1, factors[j] * appeal). Each case's rate is 1.
            factors = np.array([_rate_factor(appeal, rows.outcome == j, units, size) for j, size in enumerate(wanted)])
            chosen, taken = _keep_independently(factors.take(rows.outcome) * appeal, units, rng)
            rates = {name: np.minimum(factors[j] * appeal[chosen], 1.0) for j, name in names.items()}
            design = SamplingRates({label: names.get(j, 1.0) for j, label in enumerate(grid.labels)})
        else:
            chosen, taken = _keep_evenly(grid, units, np.minimum(wanted, grid.population), rng)
            rates = {name: np.full(len(chosen), grid.rates(wanted)[j]) for j, name in names.items()}
            sizes = grid.table(wanted) if grid.counts_units else None
            design = PopulationCounts(grid.table(grid.totals), sizes=sizes, ignore_columns=list(rates))

        indices = input_positions(chosen, kept)
        frequency = take_rows(rows.frequency, chosen) if taken is None else taken.astype(float)
        draw = Draw(take_rows(X, chosen), take_rows(y, indices), indices, frequency=frequency, rate_columns=rates)
        n_drawn = tally(rows.outcome[chosen], len(wanted), taken)
        return self._record(draw, design, grid.report(wanted, n_drawn))

    def _check(self, X: Any, cells: Any) -> None:
        check_number("ratio", self.ratio)
        gives_scores = hasattr(self.pilot, "predict_proba") or hasattr(self.pilot, "decision_function")
        if self.pilot is not None and not gives_scores:
            raise ValueError(f"pilot must be a classifier with predict_proba or decision_function; got {self.pilot!r}.")
        if cells is not None:
            raise DesignError("InformativeSampler takes no cells. To match on them, use ChoiceBasedSampler.")
        if is_lazy(X):
            raise DesignError(
                "InformativeSampler scores every row with its guide model, so X must be in memory. Collect the lazy "
                "frame, or use ChoiceBasedSampler."
            )

    def _wanted(self, grid: Population, case: int) -> np.ndarray:
        """The expected size of each class: every case, and `ratio` times as many of each other class, at least 1."""
        n_cases = grid.population[case]
        n_controls = np.clip(np.floor(self.ratio * n_cases + 0.5), 1, UNLIMITED)  # halves round up
        wanted = np.full(len(grid.labels), n_controls).astype(np.int64)
        wanted[case] = n_cases
        return wanted

    def _appeal(
        self,
        X: Any,
        classes: np.ndarray,
        grid: Population,
        units: np.ndarray | None,
        case: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Each row's rate as a control, up to a factor and before the cap: 0.9 risk / mean risk + 0.1.

        Its mean is 1. Local case-control sampling keeps a row at the rate |y - risk| (Fithian and Hastie 2014).
        For a control that is the risk, to which the first term is proportional.
        """
        population, outcome = grid.population, grid.stratum
        # 1. Draw a small case-control sample, with one entry per unit.
        n_cases = min(population[case], _MOST_GUIDE_CASES)
        sizes = np.minimum(population, _GUIDE_CONTROLS_PER_CASE * n_cases)
        sizes[case] = n_cases
        train, taken = _keep_evenly(grid, units, sizes, rng)
        if taken is not None:
            train = train.repeat(taken)

        # 2. Its log odds lack log(population odds / sample odds) (Prentice and Pyke 1979).
        population_odds = population[case] / (population.sum() - population[case])
        n_controls = sizes.sum() - n_cases
        offset = np.log(population_odds * n_controls / n_cases)

        # 3. Score the population, and turn the risks into rates in place.
        y = None if self.pilot is None else classes[outcome]
        is_case = outcome[train] == case
        risk = guide_risks(self.pilot, X, y, grid.labels[case], train, is_case, offset, rng)
        risk *= (1 - _UNIFORM_SHARE) / np.average(risk, weights=units)
        risk += _UNIFORM_SHARE
        return risk


def _rate_names(labels: list[Any], case: int, X: Any) -> dict[int, str]:
    """The name of the rate column, by the position of each class but the cases."""
    names = {j: f"{_RATE_COLUMN}_{label}" for j, label in enumerate(labels) if j != case}
    if len(names) == 1:
        names = dict.fromkeys(names, _RATE_COLUMN)
    for name in names.values():
        if is_frame(X) and name in column_names(X):
            raise DesignError(
                f"X already has a column {name!r}. If it is a sample, fit it with the design_ of the sampler that "
                "drew it; if not, rename the column."
            )
    return names


def _worth_varying(appeal: np.ndarray, units: np.ndarray | None, X: Any) -> bool:
    """Whether uneven rates gain more than a random size loses.

    Uneven rates cut each coefficient's sampling variance by about their own variance, as a share. They also make the
    sample's size random, which adds about one coefficient's worth to the intercept's. The rule of thumb is::

        var(appeal) (n_columns + 3) > 2

    Either draw is corrected exactly, so a wrong choice costs only precision.
    """
    n_units = len(appeal) if units is None else units.sum()
    mean_square = weigh(appeal, units) @ appeal / n_units
    variance = mean_square - 1  # the mean is 1
    first_row = take_rows(X, np.array([0]))
    n_columns = np.prod(np.shape(first_row))
    return bool(variance * (n_columns + 3) > 2)


def _rate_factor(appeal: np.ndarray, members: np.ndarray, units: np.ndarray | None, size: float) -> float:
    """The c for which rates of ``min(1, c * appeal)`` keep `size` of a class's units on average.

    Given the units whose rates are capped at 1 (Tillé 2006, Sampling Algorithms, chapter 2)::

        c = (size - number of capped units) / (total appeal of the other units)
    """
    appeal = appeal[members]
    if units is not None:
        units = units[members]
    frequency = or_ones(units, len(appeal))
    if size >= frequency.sum():
        return 1 / _UNIFORM_SHARE  # no appeal is under that share, so every rate is 1
    total_appeal = float(weigh(appeal, units).sum())
    factor = size / total_appeal
    n_capped_rows = 0
    # What the cap takes from some rows goes to the others, which may bring more of them to the cap.
    while True:
        capped = np.flatnonzero(appeal > 1 / factor)
        if len(capped) <= n_capped_rows:
            return factor
        n_capped_rows = len(capped)
        size_left = size - frequency[capped].sum()
        appeal_left = total_appeal - appeal[capped] @ frequency[capped]
        factor = size_left / appeal_left


def _keep_independently(
    rate: np.ndarray, units: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows that independent draws keep, and how many of each one's units, if they have units."""
    if units is None:
        return np.flatnonzero(rng.random(len(rate)) < rate), None
    return rows_taken(rng.binomial(units, np.minimum(rate, 1.0)))


def _keep_evenly(
    grid: Population, units: np.ndarray | None, sizes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """As `_keep_independently`, for a uniform draw of fixed sizes."""
    if units is None:
        return draw_rows(grid.stratum, grid.population, sizes, rng), None
    return rows_taken(draw_units(grid.stratum, units, sizes, rng))
