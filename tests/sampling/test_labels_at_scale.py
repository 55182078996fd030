"""The shortcuts that long columns take must code them as the plain way does."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from skcbs._inputs.labels import count_codes, encode

SIZE = 110_000
CONTAINERS = [
    np.array,
    lambda values: np.repeat(values, 2)[::2],
    lambda values: values.astype(object),
    lambda values: pd.Series(values, index=np.arange(SIZE)[::-1]),
    lambda values: pd.Series(values).convert_dtypes(),
    lambda values: pd.Series(values, dtype="category"),
    pl.Series,
    lambda values: pa.chunked_array([values[:9], values[9:]]),
]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("levels", [[5, -3, 2**40], [2.0, 0.5, 3.0], ["m", "zz", "a"], [True, False, False]])
def test_rare_labels_are_coded_as_by_sorting(container, levels):
    values = np.random.default_rng(0).choice(levels, SIZE, p=[0.995, 0.004, 0.001])
    found, codes = encode(container(values), "y")
    expected, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    assert found.tolist() == expected.tolist()
    assert_array_equal(codes, inverse)
    assert_array_equal(count_codes(codes, len(found)), counts)


@pytest.mark.parametrize("container", CONTAINERS)
def test_many_text_levels_are_coded_as_by_sorting(container):
    values = np.array([f"é{k}" for k in np.random.default_rng(0).integers(9000, size=SIZE)])
    found, codes = encode(container(values), "cells")
    expected, inverse = np.unique(values, return_inverse=True)
    assert found.tolist() == expected.tolist()
    assert_array_equal(codes, inverse)


@pytest.mark.parametrize(
    "container",
    [
        lambda values: np.array(values, dtype=float),
        np.array,
        lambda values: np.array([pd.NA if value is None else value for value in values]),
        lambda values: pd.Series(values, dtype="Int8"),
        lambda values: pd.Series(values, dtype="str"),
        lambda values: pd.Series(values, dtype="category"),
        pl.Series,
    ],
)
def test_missing_values_among_rare_labels_are_counted(container):
    values = [0] * SIZE
    values[5:9] = [1, None, None, None]
    with pytest.raises(ValueError, match="y has 3 missing"):
        encode(container(values), "y")
