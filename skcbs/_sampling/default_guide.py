"""The default guide model: a ridge logit on standardised numbers and on the indicators of short lists of levels.

It reads the raw columns of a population, and accepts missing values. `numbers` is an array, a sparse matrix, or a list
of columns; `factors` holds the codes of each column of text.
"""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from skcbs._inputs.frames import as_series, is_frame, split_columns
from skcbs._inputs.labels import encode
from skcbs._inputs.numbers import as_numbers

_MOST_LEVELS = 50  # of a column of text: enough for regions or ages, and too few for names or ids
_BLOCK_VALUES = 1 << 17  # a megabyte of floats, which stays in cache
_ROUNDING = 1e-13  # a spread under this share of the mean is the rounding of a constant: some 500 machine epsilons


def ridge_logit(Z: Any, is_case: np.ndarray) -> tuple[float, np.ndarray]:
    """The intercept and the slopes. The tolerance is loose, since an error here costs precision and adds no bias."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    model = LogisticRegression(tol=1e-3, max_iter=1000).fit(Z, is_case)
    return model.intercept_[0], model.coef_[0]


def default_log_odds(X: Any, train: np.ndarray, is_case: np.ndarray, half: np.ndarray) -> np.ndarray:
    """Each row's log odds, from a fit to the training rows of the other half."""
    if is_frame(X):
        numbers, factors = _frame_columns(X, train)
    else:
        numbers, factors = _array_columns(X), []

    # 1. Lay out the training rows.
    centre, scale = _standards(_rows_of(numbers, np.unique(train)))
    Z, widths = _training_matrix(numbers, factors, train, centre, scale)
    if not Z.shape[1]:
        return np.zeros(len(half))

    # 2. Fit twice. Column k of the coefficients scores half k.
    intercepts = np.empty(2)
    coef = np.empty((2, Z.shape[1])).T
    for side in [0, 1]:
        other_half = half[train] != side
        intercepts[side], coef[:, side] = ridge_logit(Z[other_half], is_case[other_half])

    # 3. Return to the raw columns: a + b (x - centre) scale = (a - centre b scale) + (b scale) x.
    slopes, *level_effects = np.split(coef, np.cumsum(widths)[:-1])
    slopes = slopes * scale[:, None]
    intercepts -= centre @ slopes

    # 4. Score every row by both fits, which is cheaper than parting the rows, and keep its own half's score.
    log_odds = np.empty(len(half))
    block_rows = len(half) if sparse.issparse(numbers) else _BLOCK_VALUES // (len(centre) + 1) + 1
    for start in range(0, len(half), block_rows):
        rows = slice(start, start + block_rows)
        both = _product(_rows_of(numbers, rows), slopes, centre) + intercepts
        for codes, effects in zip(factors, level_effects, strict=True):
            both += effects.take(codes[rows], axis=0)
        log_odds[rows] = np.where(half[rows], both[:, 1], both[:, 0])
    return log_odds


def _training_matrix(
    numbers: Any, factors: list[np.ndarray], train: np.ndarray, centre: np.ndarray, scale: np.ndarray
) -> tuple[Any, list[int]]:
    """The standardised numbers and then each factor's indicators; and the number of columns in each of those parts."""
    values = _rows_of(numbers, train)
    if sparse.issparse(values):
        return sparse.csr_array(values.multiply(scale)), [len(scale)]
    parts = [_filled((values - centre) * scale)]
    for codes in factors:
        indicators = np.eye(codes.max() + 1)
        parts.append(indicators[codes[train]])
    return np.hstack(parts), [part.shape[1] for part in parts]


def _product(block: Any, slopes: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """``block @ slopes``, with the centre in place of values that are missing or infinite."""
    with np.errstate(invalid="ignore", over="ignore"):
        both = block @ slopes
    bad = np.flatnonzero(~(np.isfinite(both[:, 0]) & np.isfinite(both[:, 1])))
    if len(bad):
        both[bad] = _filled(block[bad] - centre) @ slopes + centre @ slopes
    return both


def _filled(values: np.ndarray) -> np.ndarray:
    """The values, with 0 for those that are missing or infinite."""
    return np.nan_to_num(values, posinf=0.0, neginf=0.0)


def _standards(values: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each column's centre, and the factor that standardises it.

    Dense columns get the mean and 1 / sd, or a factor of 0 if they are constant or look like ids.
    Sparse columns get 0 and 1 / max |x|.
    """
    if sparse.issparse(values):
        centre = np.zeros(values.shape[1])  # any other would fill the matrix
        spread = abs(values).max(axis=0).toarray().ravel()
    else:
        finite = np.ma.masked_invalid(values)
        centre = finite.mean(axis=0).filled(0)
        spread = finite.std(axis=0).filled(0)
        # In a file that lists its cases first, an id would predict the outcome perfectly.
        spread[_look_like_ids(values)] = 0
    varies = spread > _ROUNDING * np.abs(centre)
    return centre, np.divide(1, spread, out=np.zeros(len(spread)), where=varies)


def _look_like_ids(values: np.ndarray) -> np.ndarray:
    """Which columns hold whole numbers that all differ."""
    ordered = np.sort(values, axis=0)
    are_whole = (ordered == ordered.round()).all(axis=0)
    are_distinct = (ordered[1:] > ordered[:-1]).all(axis=0)
    return are_whole & are_distinct


def _rows_of(numbers: Any, rows: Any) -> Any:
    if isinstance(numbers, list):
        return np.array([column[rows] for column in numbers], dtype=float).T
    return numbers[rows].astype(float, copy=False)


def _array_columns(X: Any) -> Any:
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if np.isfinite(X.data).all():
            return X
        return sparse.csr_array((_filled(X.data), X.indices, X.indptr), X.shape)
    try:
        return check_array(X, ensure_all_finite=False)
    except ValueError as error:
        raise ValueError(
            f"The default guide model takes a frame or a table of numbers; else give pilot=. {error}"
        ) from None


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
    if not numbers:
        return np.zeros((X.shape[0], 0)), factors
    return numbers, factors


def _level_codes(column: nw.Series, levels: list[Any]) -> np.ndarray:
    """Missing values and other levels share the last code."""
    known = column.is_in(levels).fill_null(False)
    codes = np.full(len(column), len(levels), dtype=np.int8)
    values = column.filter(known)
    if column.dtype == nw.String:
        values = values.cast(nw.String)  # a pandas column of objects counts as text, and may hold numbers too
    codes[np.asarray(known, dtype=bool)] = encode(values.to_native(), "X").codes
    return codes
