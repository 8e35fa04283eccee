"""The numbers that `accumulate` gives: overflow, rounding, and where a new key starts."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import MutableHashTable

cases = pytest.mark.parametrize
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FORMS = {"list": list, "objects": lambda keys: np.array(keys, object), "category": pd.Categorical}
each_form = cases("form", FORMS.values(), ids=FORMS)


def entries(table):
    return list(zip(*(part.tolist() for part in table.export()), strict=True))


@cases("dtype", INTEGERS)
@given(data=st.data())
def test_integers_add_exactly_or_change_nothing(dtype, data):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = st.sampled_from([low, low // 2, max(low, -1), 0, 1, high // 2, high // 2 + 1, high])
    table, expected = MutableHashTable(mk.int64, dtype, 0), {}
    for batch in data.draw(st.lists(st.lists(st.tuples(st.integers(0, 3), numbers), max_size=4))):
        sums, fits = dict(expected), True
        for key, delta in batch:
            sums[key] = sums.get(key, 0) + delta
            fits &= low <= sums[key] <= high
        arguments = [key for key, _ in batch], np.array([delta for _, delta in batch], dtype)
        if fits:
            table.accumulate(*arguments)
            expected = sums
        else:
            with pytest.raises(InvalidArgumentError, match=f"overflows {dtype}"):
                table.accumulate(*arguments)
        assert entries(table) == list(expected.items())


@each_form
@cases(
    ("dtype", "delta", "times"),
    [("int32", 2**30, 2), ("uint8", 1, 300), ("uint8", 1, 256), ("int8", -1, 129)],
)
def test_counts_that_overflow_change_nothing(form, dtype, delta, times):
    table = MutableHashTable(str, dtype, [0, 0])
    table["old"] = [1, 2]
    with pytest.raises(InvalidArgumentError, match="overflows"):
        table.accumulate(form(["old", "new", *["a"] * times]), [0, delta])
    assert entries(table) == [("old", [1, 2])]


@each_form
def test_a_sum_may_fit_where_the_total_of_its_deltas_does_not(form):
    table = MutableHashTable(str, mk.int8, -128)
    table.accumulate(form(["a"] * 255), 1)
    assert table.get("a") == 127


@each_form
@cases("delta", [2**62, -(2**62)], ids=["beyond the greatest", "onto NaT"])
def test_durations_overflow(form, delta):
    table = MutableHashTable(str, "timedelta64[ns]", None)
    table.accumulate("a", np.timedelta64(delta, "ns"))
    for keys in (["b", "a"], ["b"] * 2, ["b"] * 20):
        with pytest.raises(InvalidArgumentError, match=r"overflows.*coarser unit"):
            table.accumulate(form(keys), np.timedelta64(delta, "ns"))
    assert entries(table) == [("a", delta)]


@cases(
    ("dtype", "delta", "times"),
    [("float32", 0.1, 10**7), ("float16", 1, 5000), ("complex64", 0.1 + 0.3j, 10**5)],
)
def test_a_long_sum_of_floats_is_rounded_once(dtype, delta, times):
    table = MutableHashTable(mk.int8, dtype, 0)
    table.accumulate(np.zeros(times, np.int8), delta)
    assert table[0] == np.array(np.array(delta, dtype).item() * times, dtype)


@cases("dtype", ["float16", "float32"])
@cases("shape", [(), (1,), (3,), (0,)], ids=str)
@cases(("size", "count"), [(1, 5), (7, 3), (7, 500), (70_001, 300_000)])
def test_floats_agree_with_a_sum_in_float64(dtype, shape, size, count):
    rng = np.random.default_rng(0)
    table = MutableHashTable(mk.int64, dtype, np.zeros(shape, dtype))
    # Tiny numbers have the bits of small integers, which the sums use to mark their rows.
    bits = rng.integers(9, size=(size, *shape)).astype(f"u{np.dtype(dtype).itemsize}")
    for start in (bits.view(dtype), rng.normal(size=bits.shape).astype(dtype)):
        table[np.arange(size)] = start
        keys, deltas = rng.integers(size, size=count), rng.normal(size=(count, *shape))
        table.accumulate(keys, deltas.astype(dtype))
        expected = start.astype(np.float64)
        np.add.at(expected, keys, deltas.astype(dtype).astype(np.float64))
        np.testing.assert_array_equal(table[np.arange(size)], expected.astype(dtype), strict=True)


@cases(
    ("dtype", "default"),
    [*((dtype, 4) for dtype in INTEGERS), ("float16", 0), ("float64", math.nan), ("m8[s]", 4)],
)
@cases(("op", "extreme"), [("min", 3), ("max", 5)])
def test_an_extreme_starts_from_the_first_delta(dtype, default, op, extreme):
    table = MutableHashTable(str, dtype, np.array(default).astype(dtype))
    table.accumulate(["a", "a", "b", "c"], np.array([3, 5, 3, 5]).astype(dtype), op=op)
    table.accumulate(pd.Categorical(["d"] * 9), np.array(7).astype(dtype), op=op)
    assert table[["a", "b", "c", "d"]].astype(int).tolist() == [extreme, 3, 5, 7]
