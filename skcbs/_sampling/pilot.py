"""A rough risk for every row of a population, from fits to a small draw of it."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.utils import check_array

from skcbs._inputs.door import admit
from skcbs._inputs.frames import as_series, is_frame, n_rows, split_columns, take_rows
from skcbs._inputs.labels import encode, plain, plain_list
from skcbs._inputs.numbers import as_numbers

_FEWEST = 3  # cases, and controls, that each half needs
_MOST_LEVELS = 50
_BLOCK_VALUES = 1 << 17


def pilot_risks(
    pilot: Any,
    X: Any,
    y: Any,
    case: Any,
    train: np.ndarray,
    is_case: np.ndarray,
    offset: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each row's risk of being a case.

    The rows are halved at random, and each half is scored by a fit to the other. A model that had seen a case would
    give it too high a rate, and the correction would be biased by that.

    Parameters
    ----------
    train : ndarray of shape (n_train,)
        The positions of the rows to fit to. `is_case` marks their cases, whose label is `case`.
    offset : float
        What turns log odds among those rows into the population's.
    """
    X = admit(X)
    half = rng.integers(2, size=n_rows(X), dtype=bool)
    if np.bincount(2 * half[train] + is_case, minlength=4).min() < _FEWEST:
        return np.ones(len(half))
    if pilot is None:
        index = _linear_index(X, train, is_case, half)
    else:
        index = np.empty(len(half))
        for side in [False, True]:
            fitted_to, scored = train[half[train] != side], np.flatnonzero(half == side)
            model = clone(pilot).fit(take_rows(X, fitted_to), take_rows(y, fitted_to))
            index[scored] = _log_odds(model, take_rows(X, scored), case)
    # Held-out rows say how far to trust the index: one that is noise gets a slope near 0, and so uniform rates.
    seen = index[train]
    centre, spread = seen.mean(), seen.std() or 1.0
    intercept, (slope,) = _ridge_logit((seen[:, None] - centre) / spread, is_case)
    index -= centre
    index *= max(slope, 0) / spread
    index += intercept + offset
    return expit(index, out=index)


def _log_odds(model: Any, X: Any, case: Any) -> np.ndarray:
    labels = plain_list(np.asarray(model.classes_))
    if plain(case) not in labels:
        raise ValueError(f"pilot has the classes {labels}, which lack the cases' label {case!r}.")
    position = labels.index(plain(case))
    if not hasattr(model, "predict_proba"):
        scores = model.decision_function(X)
        return scores[:, position] if scores.ndim == 2 else scores * (2 * position - 1)
    index = logit(model.predict_proba(X)[:, position])
    if np.isnan(index).any():
        raise ValueError(f"pilot predicted NaN for {np.isnan(index).sum()} rows. It must give every row a probability.")
    finite = index[np.isfinite(index)]  # trees predict 0 and 1
    return index.clip(finite.min(initial=-1.0), finite.max(initial=1.0))


def _ridge_logit(Z: Any, is_case: np.ndarray) -> tuple[float, np.ndarray]:
    from sklearn.linear_model import LogisticRegression  # slow to import

    model = LogisticRegression(tol=1e-3, max_iter=1000).fit(Z, is_case)
    return model.intercept_[0], model.coef_[0]


def _linear_index(X: Any, train: np.ndarray, is_case: np.ndarray, half: np.ndarray) -> np.ndarray:
    """The default pilot: a ridge logit on standardised numbers and on the indicators of short lists of levels."""
    numbers, factors = _frame_columns(X, train) if is_frame(X) else (_array_columns(X), [])
    seen = _rows_of(numbers, train)
    centre, scale = _standards(_rows_of(numbers, np.unique(train)))
    standard = seen.multiply(scale) if sparse.issparse(seen) else _filled((seen - centre) * scale)
    parts = [standard, *(np.eye(codes.max() + 1)[codes[train]] for codes in factors)]
    Z = sparse.csr_array(standard) if sparse.issparse(seen) else np.hstack(parts)
    if not Z.shape[1]:
        return np.zeros(len(half))
    fits = [_ridge_logit(Z[half[train] != side], is_case[half[train] != side]) for side in [False, True]]
    slopes, *effects = np.split(np.array([coef for _, coef in fits]).T, np.cumsum([p.shape[1] for p in parts])[:-1])
    slopes = slopes * scale[:, None]
    intercepts = np.array([intercept for intercept, _ in fits]) - centre @ slopes
    index = np.empty(len(half))
    step = len(half) if sparse.issparse(seen) else _BLOCK_VALUES // (len(centre) + 1) + 1
    for start in range(0, len(half), step):
        rows = slice(start, start + step)
        both = _product(_rows_of(numbers, rows), slopes, centre) + intercepts
        for codes, effect in zip(factors, effects, strict=True):
            both += effect.take(codes[rows], axis=0)
        index[rows] = np.where(half[rows], both[:, 1], both[:, 0])
    return index


def _product(block: Any, slopes: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """``block @ slopes``, with the centre in place of values that are missing or infinite."""
    with np.errstate(invalid="ignore", over="ignore"):
        both = block @ slopes
    bad = np.flatnonzero(~(np.isfinite(both[:, 0]) & np.isfinite(both[:, 1])))
    if len(bad):
        both[bad] = _filled(block[bad] - centre) @ slopes + centre @ slopes
    return both


def _filled(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, posinf=0.0, neginf=0.0)


def _standards(seen: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each column's centre and the factor that standardises it, which is 0 for ids and constants."""
    if sparse.issparse(seen):
        centre, spread = np.zeros(seen.shape[1]), abs(seen).max(axis=0).toarray().ravel()
    else:
        finite = np.ma.masked_invalid(seen)
        centre, spread = finite.mean(axis=0).filled(0), finite.std(axis=0).filled(0)
        # In a file that lists its cases first, an id would predict the outcome perfectly.
        ordered = np.sort(seen, axis=0)
        spread[(ordered == ordered.round()).all(axis=0) & (ordered[1:] > ordered[:-1]).all(axis=0)] = 0
    return centre, np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 1e-13 * np.abs(centre))


def _rows_of(numbers: Any, rows: Any) -> Any:
    if isinstance(numbers, list):
        return np.array([column[rows] for column in numbers], dtype=float).T
    return numbers[rows].astype(float, copy=False)


def _array_columns(X: Any) -> Any:
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        return X if np.isfinite(X.data).all() else sparse.csr_array((_filled(X.data), X.indices, X.indptr), X.shape)
    try:
        return check_array(X, ensure_all_finite=False)
    except ValueError as error:
        raise ValueError(f"The default pilot takes a frame or a table of numbers; else give pilot=. {error}") from None


def _frame_columns(X: Any, train: np.ndarray) -> tuple[Any, list[np.ndarray]]:
    """The columns of numbers, and codes for the columns of text that have few levels. The rest is left out."""
    numbers, factors = [], []
    for native in split_columns(X):
        column, values = as_series(native), as_numbers(native)
        if values is not None:
            numbers.append(values)
        elif column.dtype in (nw.String, nw.Categorical, nw.Enum):
            levels = column[train].drop_nulls().unique().to_list()
            if 1 < len(levels) <= _MOST_LEVELS:
                factors.append(_level_codes(column, levels))
    return numbers or np.zeros((X.shape[0], 0)), factors


def _level_codes(column: nw.Series, levels: list[Any]) -> np.ndarray:
    """Missing values and other levels share the last code."""
    known = column.is_in(levels).fill_null(False)
    codes = np.full(len(column), len(levels), dtype=np.int8)
    values = column.filter(known)
    # A pandas column of objects counts as text, and may hold numbers too.
    values = values.cast(nw.String) if column.dtype == nw.String else values
    codes[np.asarray(known, dtype=bool)] = encode(values.to_native(), "X").codes
    return codes
