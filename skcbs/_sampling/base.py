"""What all samplers share, and what estimators and pipelines need of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, clone
from sklearn.utils import Tags, TransformerTags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from skcbs._checks.mistakes import doubt_population
from skcbs._designs.base import Design
from skcbs._designs.rates import SamplingRates
from skcbs._designs.totals import PopulationCounts
from skcbs._docstrings import with_shared_text
from skcbs._inputs.frames import drop_columns, get_column, is_frame, take_rows
from skcbs._version import VersionedPickle


@dataclass(frozen=True)
class Draw:
    """The rows that a sampler chose, in the containers and order that came in.

    Attributes
    ----------
    X, y
        The drawn rows. X keeps its cell and id columns, and has no outcome or rate column.
    indices : ndarray or None
        Their positions in the input; None for a lazy frame.
    cells
        Their cells, if the cells were given as values.
    frequency : ndarray or None
        The number of units drawn from each row, if there were frequency weights.
    rate_columns : mapping of name to ndarray
        The columns that the sampler's ``design_`` names as rates.
    """

    X: Any
    y: Any
    indices: np.ndarray | None
    cells: Any = None
    frequency: np.ndarray | None = None
    rate_columns: Mapping[Any, np.ndarray] = field(default_factory=dict)

    @classmethod
    def at(cls, indices: np.ndarray, X: Any, y: Any, cells: Any, frequency: np.ndarray | None) -> Self:
        """The rows of X, y and cells at these positions."""
        return cls(take_rows(X, indices), take_rows(y, indices), indices, take_rows(cells, indices), frequency)


class Sampler(VersionedPickle, OneToOneFeatureMixin, BaseEstimator):
    """A rule for drawing from population data. A new sampler gives `_draw`, and ends it with `_record`."""

    design_: Design
    strata_: dict[str, np.ndarray]
    ratio: float
    random_state: Any
    pos_label: Any = None
    _is_pool = False  # whether it draws for an ensemble, and so may well keep most rows

    @property
    def rates_(self) -> SamplingRates:
        """The same draw as known rates, which hold for any rows chosen by their features, such as one period."""
        check_is_fitted(self)
        design, strata = self.design_, self.strata_
        if isinstance(design, SamplingRates):
            return design
        keys = strata["label"].tolist()
        has_cells = "cell" in strata
        if has_cells:
            cells = [cell if isinstance(cell, tuple) else (cell,) for cell in strata["cell"]]
            keys = [(*cell, label) for cell, label in zip(cells, keys, strict=True)]
        # In a small cell, a unit's own class moves its rate. Offsets need the rule that set the sizes to undo that.
        lacks_sizes = isinstance(design, PopulationCounts) and design.sizes is None
        has_rule = has_cells and not lacks_sizes
        return SamplingRates(
            dict(zip(keys, strata["rate"].tolist(), strict=True)),
            cells=design.cells,
            rule=design if has_rule else None,
            ignore_columns=design.ignore_columns,
        )

    @with_shared_text
    def fit(self, X: Any, y: Any, *, cells: Any = None) -> Self:
        """Draw a sample, and keep only the fitted attributes.

        Parameters
        ----------
        $population_arguments

        Returns
        -------
        self
            The fitted sampler, whose ``sample_indices_`` are the drawn rows.
        """
        self._draw(X, y, cells)
        return self

    @with_shared_text
    def fit_resample(self, X: Any, y: Any, *, cells: Any = None) -> tuple[Any, Any]:
        """Draw a sample from population data.

        Parameters
        ----------
        $population_arguments

        Returns
        -------
        X_sample : array-like, sparse matrix or data frame of shape (n_drawn, n_columns)
            The drawn rows, in the container, dtypes and order that came in. If y was a name, they lack that column.
        y_sample : array-like of shape (n_drawn,)
            Their labels.
        """
        draw = self._draw(X, y, cells)
        return draw.X, draw.y

    @with_shared_text
    def fit_transform(self, X: Any, y: Any, *, cells: Any = None) -> Any:
        """Draw a sample, and return its rows without their labels.

        Parameters
        ----------
        $population_arguments

        Returns
        -------
        array-like, sparse matrix or data frame of shape (n_drawn, n_columns)
            The drawn rows of X.
        """
        return self._draw(X, y, cells).X

    def transform(self, X: Any) -> Any:
        """Return X as it is, since rows are drawn only while fitting.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The rows that a pipeline predicts for.

        Returns
        -------
        array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The same object.
        """
        return X

    def set_output(self, *, transform: Any = None) -> Self:
        """Accept a pipeline's choice of container, and ignore it.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, default=None
            It has no effect: rows leave in the container that they came in.

        Returns
        -------
        self
            The sampler, unchanged.
        """
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags()
        tags.target_tags.required = True
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _draw(self, X: Any, y: Any, cells: Any = None, sample_weight: Any = None) -> Draw:
        """Choose the rows, and set ``design_`` and the other fitted attributes."""
        raise NotImplementedError

    def _pooled(self, factor: int) -> Self:
        """An unfitted sampler that asks for this many times the rows."""
        pool = clone(self).set_params(random_state=self.random_state, **self._multiplied(factor))
        pool._is_pool = True
        return pool

    def _multiplied(self, factor: int) -> dict[str, Any]:
        """The parameters that change in `_pooled`."""
        return {"ratio": factor * self.ratio}

    def _cell_names(self) -> list[Any]:
        """The columns of X that hold the cells."""
        return []

    def _hidden_names(self) -> list[Any]:
        """The columns of X that only identify rows, and so are never features."""
        return []

    def _record(self, draw: Draw, design: Design, strata: dict[str, np.ndarray]) -> Draw:
        """Set the fitted attributes, and hand the draw on."""
        if not self._is_pool:
            doubt_population(type(self).__name__, strata["drawn"].sum(), strata["population"].sum())
        validate_data(self, draw.X, skip_check_array=True)
        self.design_, self.strata_, self.sample_indices_ = design, strata, draw.indices
        # With the population at hand again, this is enough to rebuild the sample.
        self._drawn_ = replace(draw, X=None, y=None, cells=None)
        return draw


def generator(random_state: Any) -> np.random.Generator:
    """NumPy's faster generator, seeded by anything that scikit-learn takes as a ``random_state``."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    seed = check_random_state(random_state).randint(2**32, size=4, dtype=np.uint32)  # 128 bits
    return np.random.default_rng(seed)


def split_outcome(X: Any, y: Any) -> tuple[Any, Any]:
    """X and y apart, where y may be the name of a column of X."""
    if isinstance(y, str) and is_frame(X):
        return drop_columns(X, [y]), get_column(X, y, "y")
    return X, y
