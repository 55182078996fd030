"""A column is read as the kind that it had in fit, whatever holds it."""

import datetime as dt
import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcbs import Formula


def in_pandas(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


def in_arrow(array):
    return [pa.table({"x": array}), pd.DataFrame({"x": pd.arrays.ArrowExtensionArray(array)})]


def features(text, fitted, given, **options):
    return np.asarray(Formula(text, **options).fit(fitted).transform(given))


def integer_frames(values):
    dtypes = ["int8", "uint64", "float32", "float64", "Int16", "Float64", "int32[pyarrow]", object, "Sparse[int]"]
    polars_dtypes = [pl.UInt8, pl.Int128, pl.Float64, pl.Decimal(4, 1)]
    return [
        *(in_pandas(values, dtype) for dtype in dtypes),
        in_pandas(values, pd.CategoricalDtype([3, 9, 2, 1])),
        in_pandas([Decimal(value) for value in values]),
        *(pl.DataFrame({"x": values}).cast(dtype) for dtype in polars_dtypes),
        *in_arrow(pa.array(values)),
        *in_arrow(pa.array(values).dictionary_encode()),
        *in_arrow(pa.array([Decimal(value) for value in values])),
    ]


def text_frames(values):
    return [
        *(in_pandas(values, dtype) for dtype in [object, "string", "string[pyarrow]", "category"]),
        in_pandas(values, pd.CategoricalDtype(list("czba"))),
        *(pl.DataFrame({"x": pl.Series(values, dtype=dtype)}) for dtype in [pl.String, pl.Categorical, pl.Enum("cba")]),
        *in_arrow(pa.array(values)),
        *in_arrow(pa.array(values).dictionary_encode()),
    ]


def boolean_frames(values):
    frames = [in_pandas(values, dtype) for dtype in [bool, "boolean", object]]
    return [*frames, pl.DataFrame({"x": values}), *in_arrow(pa.array(values))]


@pytest.mark.parametrize(
    ("text", "fitted"),
    [
        ("x", in_pandas([1, 2, 3], "category")),
        ("x", in_pandas(["01", "02", "03"])),
        ("C(x)", in_pandas([1, 2, 3])),
        ("C(x)", in_pandas([1.0, 2.0, 3.0])),
        ("C(x.astype(str))", in_pandas([1, 2, 3])),
        *(("x", frame) for frame in in_arrow(pa.array([3, 1, 2]).dictionary_encode())),
    ],
)
def test_levels_are_matched_by_value(text, fitted):
    for given in integer_frames([3, 1, 2]):
        assert_array_equal(features(text, fitted, given), [[0, 1], [0, 0], [1, 0]])
    for given in integer_frames([2]):
        assert_array_equal(features(text, fitted, given), [[1, 0]])


def test_numbers_stay_numbers():
    for fitted, given in itertools.product([in_pandas([1, 2], object), in_pandas([0.5, 2])], integer_frames([3, 1])):
        assert_array_equal(features("x + I(x**5)", fitted, given), [[3, 243], [1, 1]])
    assert_array_equal(features("x", in_pandas([1, 2]), in_pandas([1.5])), [[1.5]])


def test_decimals_are_numbers():
    doses = [Decimal("0.30"), None, Decimal("1.25")]
    for frame in [in_pandas(doses), pl.DataFrame({"x": doses}), *in_arrow(pa.array(doses))]:
        assert_array_equal(features("x", frame, frame), [[0.3], [np.nan], [1.25]])


def test_whole_levels_are_named_as_integers():
    for values in (in_pandas([1, 2], "uint8"), in_pandas([1, 2, None], "Int64"), pl.DataFrame({"x": [1, 2, None]})):
        names = Formula("C(x) + C(x * 10)").fit(values).get_feature_names_out()
        assert names.tolist() == ["C(x)[T.2]", "C(x * 10)[T.20]"]


def test_text_keeps_the_fitted_order_of_levels():
    fitted = in_pandas(list("abc"), pd.CategoricalDtype(list("bca"), ordered=True))
    for given in text_frames(["a", "b", None, "c"]):
        expected = [[0, 1, 1, 2], [0, 0, 0, 0], [np.nan] * 4, [1, 0, 0, 1]]
        assert_array_equal(features("x + I(x > 'c') + I(x.cat.codes)", fitted, given), expected)


def test_booleans_and_zero_one_are_interchangeable():
    for fitted in boolean_frames([True, False]):
        formula = Formula("x + C(x) + I(~x)").fit(fitted)
        assert formula.get_feature_names_out().tolist() == ["x", "C(x)[T.True]", "I(~x)"]
        for given in [*boolean_frames([False, True]), in_pandas([0, 1]), in_pandas([0.0, 1.0])]:
            assert_array_equal(formula.transform(given), [[0, 0, 1], [1, 1, 0]])
    for given in boolean_frames([False, True]):
        assert_array_equal(features("x + C(x)", in_pandas([0, 1]), given), [[0, 0], [1, 1]])


def test_a_level_is_the_same_in_single_and_double_precision():
    for first, second in itertools.permutations(["float32", "float64"]):
        found = features("C(x) + I(x == 0.1)", in_pandas([0.1, 0.2], first), in_pandas([0.2, 0.1], second))
        assert_array_equal(found, [[1, 0], [0, 1]])


@pytest.mark.parametrize("handle_unknown", ["error", "reference"])
@pytest.mark.parametrize(
    ("text", "fitted", "given"),
    [
        ("x", in_pandas([1, 2]), in_pandas(["1", "2"])),
        ("C(x)", in_pandas([1, 2]), in_pandas(["1", "2"])),
        ("I(x == 2)", in_pandas([1, 2], "category"), in_pandas(["1", "2"])),
        ("x", in_pandas([1, 2]), in_pandas([1, "n/a"])),
        ("x", in_pandas(["a", "b"]), in_pandas([0, 1])),
        ("x", in_pandas(["1", "01"]), in_pandas([1])),
        ("x", in_pandas([True, False]), in_pandas([1, 2])),
        ("x", in_pandas([1, 2]), in_pandas([dt.date(2020, 1, 1)])),
        ("I(x.dt.year)", in_pandas([dt.date(2020, 1, 1)]), in_pandas(["2020-01-01"])),
    ],
)
def test_a_kind_that_cannot_be_converted_is_refused_by_name(text, fitted, given, handle_unknown):
    with pytest.raises(ValueError, match=r"'x' held .* in fit, and now holds"):
        features(text, fitted, given, handle_unknown=handle_unknown)


def test_numbers_mixed_with_text_must_be_declared_categorical():
    frame = in_pandas([1, 2, "3+"])
    with pytest.raises(ValueError, match=r"'x' holds text mixed.*write C\(x\)"):
        Formula("x").fit(frame)
    assert_array_equal(features("C(x)", frame, frame), [[0, 0], [1, 0], [0, 1]])
    assert_array_equal(features("C(x)", frame, in_pandas([2])), [[1, 0]])


DAYS = [dt.date(2020, 1, 3), dt.date(2020, 2, 1)]
SPANS = [dt.timedelta(minutes=1), dt.timedelta(days=1)]


def time_frames(values, pandas_kind):
    frames = [in_pandas(values, object).astype(f"{pandas_kind}[{unit}]") for unit in ("s", "ms", "ns")]
    return [*frames, in_pandas(values, object), pl.DataFrame({"x": values}), *in_arrow(pa.array(values))]


def test_bare_dates_times_and_durations_are_refused_by_name():
    clock = [dt.time(9), dt.time(17)]
    others = [in_pandas(clock), pl.DataFrame({"x": clock}), in_pandas(pd.period_range("2020", periods=2, freq="M"))]
    for frame in [*time_frames(DAYS, "datetime64"), *time_frames(SPANS, "timedelta64"), *others]:
        with pytest.raises(ValueError, match=r"'x' holds (dates|durations|times of day).*write C\(x\)"):
            Formula("x").fit(frame)
        assert_array_equal(features("C(x)", frame, frame), [[0], [1]])
    for text in ("poly(x, 1)", "I(x - pd.Timestamp('2020-01-01'))"):
        with pytest.raises(ValueError, match="give a duration a unit"):
            Formula(text).fit(in_pandas(DAYS))


def test_dates_and_durations_have_one_answer_in_any_unit():
    text = "C(x.dt.month) + I((x - pd.Timestamp('2020-01-01')).dt.days) + I(x.astype('int64') / 86400e6)"
    for fitted, given in itertools.product(time_frames(DAYS, "datetime64"), repeat=2):
        assert_allclose(features(text, fitted, given), [[0, 2, 18264], [1, 31, 18293]])
    for fitted, given in itertools.product(time_frames(SPANS, "timedelta64"), repeat=2):
        assert_allclose(features("I(x.dt.total_seconds())", fitted, given), [[60], [86400]])


def test_instants_are_read_on_the_fitted_clock_across_a_clock_change():
    utc = pd.Series(pd.date_range("2021-10-31 00:30", periods=3, freq="h", tz="UTC"))
    paris = utc.dt.tz_convert("Europe/Paris")
    offsets = in_pandas([dt.datetime.fromisoformat(instant.isoformat()) for instant in paris], object)
    zoned = [in_pandas(paris), in_pandas(paris, object), pl.from_pandas(in_pandas(paris)), *in_arrow(pa.array(paris))]
    text = "I(x.dt.hour) + I((x - pd.Timestamp('2021-10-31', tz='UTC')).dt.total_seconds() / 3600)"
    for fitted, given in itertools.product(zoned, [*zoned, offsets, in_pandas(utc.dt.tz_convert("Asia/Tokyo"))]):
        assert_array_equal(features(text, fitted, given), [[2, 0.5], [2, 1.5], [3, 2.5]])

    naive = in_pandas(utc.dt.tz_localize(None))
    with pytest.raises(ValueError, match=r"'x' had the time zone Europe/Paris.*tz_localize"):
        features(text, zoned[0], naive)
    assert_array_equal(features(text, zoned[0], in_pandas(naive.x.dt.tz_localize("UTC")))[:, 0], [2, 2, 3])
