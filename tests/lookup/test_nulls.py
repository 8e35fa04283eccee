"""Nulls and whole floats in lookups, and the options of `accumulate` and `insert`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import DenseHashTable, MutableHashTable, StaticHashTable, Vocabulary


def as_dict(table):
    return dict(zip(*(part.tolist() for part in table.export()), strict=True))


def test_floats_find_whole_numbers():
    table = StaticHashTable({0: 9, 11: 1, 12: 2}, -1)
    assert table[pd.Series([11, None, 12])].tolist() == [1, -1, 2]
    assert table[[11.5, -0.0, 12.0, 0.25]].tolist() == [-1, 9, 2, -1]
    assert (11.0 in table, table.get(12.0), table.get(float("nan"))) == (True, 2, None)
    narrow = MutableHashTable(mk.uint8, mk.int64, -1)
    narrow[[0, 255]] = 1
    assert narrow[[256.0, -1.0, 255.0]].tolist() == [-1, -1, 1]


@pytest.mark.parametrize(("dtype", "bits"), [(np.float64, 53), (np.float32, 24), (np.float16, 11)])
def test_floats_that_cannot_tell_integers_apart_are_refused(dtype, bits):
    table = StaticHashTable({2**bits - 1: 1, 2**bits: 2}, 0)
    assert table[np.array([2**bits - 1], dtype)].tolist() == [1]
    for sign in (1, -1):
        with pytest.raises(InvalidArgumentError, match="too large"):
            table[np.array([sign * 2**bits], dtype)]


@pytest.mark.parametrize(("key", "words"), [(1.5, "cannot hold"), (2.0**53, "too large")])
def test_only_a_whole_float_is_stored_as_an_integer(key, words):
    with pytest.raises(InvalidArgumentError, match=words):
        MutableHashTable(mk.int64, mk.int64, 0).insert([key], [1])


def test_insert_takes_one_value_for_all():
    table = MutableHashTable(str, mk.int64, [0, 0])
    table[[["a"], ["b"]]] = [1, 2]
    assert as_dict(table) == {"a": [1, 2], "b": [1, 2]}
    names = MutableHashTable(mk.int64, str, "")
    names.insert(np.arange(2), "x")
    names.insert([], "y")
    assert as_dict(names) == {0: "x", 1: "x"}


entries = st.lists(
    st.tuples(st.none() | st.integers(0, 4), st.none() | st.integers(-9, 9)), min_size=1
)


@pytest.mark.parametrize("op", ["add", "min", "max"])
@given(
    st.sampled_from(["Int64", float, "category"]), st.sampled_from([mk.int32, mk.float64]), entries
)
def test_accumulate_agrees_with_groupby(op, dtype, values, entries):
    frame = pd.DataFrame(entries, columns=["key", "delta"], dtype="Int64")
    table = MutableHashTable(mk.int64, values, 0)
    table.accumulate(frame["key"].astype(dtype), frame["delta"].astype(float), op=op, nulls="skip")
    expected = frame.dropna().groupby("key")["delta"].agg({"add": "sum"}.get(op, op))
    assert as_dict(table) == expected.to_dict()


@pytest.mark.parametrize("make", [list, pl.Series, lambda keys: pd.Series(keys, dtype="category")])
def test_nulls_are_an_error_unless_skipped(make):
    keys, table = make(["a", None, "a", "a"]), MutableHashTable(str, mk.int64, 0)
    with pytest.raises(InvalidArgumentError, match=r"keys\[1\] is null"):
        table.accumulate(keys, 1)
    with pytest.raises(InvalidArgumentError, match="is null"):
        Vocabulary.from_corpus([keys])
    table.accumulate(keys, 1, nulls="skip")
    assert as_dict(table) == {"a": 3}
    assert Vocabulary.from_corpus([make([None]), keys], nulls="skip").counts.tolist() == [3]


def test_skipping_nulls_does_not_skip_what_does_not_fit():
    table = MutableHashTable(mk.int8, mk.int8, 0)
    for keys, deltas in [([None, 300], 1), ([None, 1], [1, 300]), ([np.nan, 1.5], 1)]:
        with pytest.raises(InvalidArgumentError, match="cannot hold"):
            table.accumulate(keys, deltas, nulls="skip")
    assert len(table) == 0


def test_a_skipped_null_is_not_taken_for_a_reserved_key():
    table = DenseHashTable(mk.int64, mk.int64, 0, empty_key=0, deleted_key=-1)
    table.accumulate([7, None], 1, nulls="skip")
    assert as_dict(table) == {7: 1}


def test_nan_wins_a_minimum_unless_skipped():
    table = MutableHashTable(str, mk.float32, np.inf)
    table.accumulate(["a", "a", "a"], [1, np.nan, 0], op="min")
    table.accumulate(["b", "b", "b"], [1, np.nan, 0], op="min", nulls="skip")
    np.testing.assert_equal(table[["a", "b"]], [np.nan, 0])


@pytest.mark.parametrize("options", [{"op": "mean"}, {"op": None}, {"nulls": "drop"}, {"nulls": 1}])
def test_bad_options(options):
    with pytest.raises(InvalidArgumentError, match=f"{next(iter(options))} must be"):
        MutableHashTable(str, mk.int64, 0).accumulate("a", 1, **options)


@pytest.mark.parametrize(("dtype", "value"), [(mk.complex64, 0), (str, "")])
def test_values_without_an_order(dtype, value):
    with pytest.raises(InvalidArgumentError, match="have a max"):
        MutableHashTable(str, dtype, value).accumulate("a", value, op="max")


@pytest.mark.parametrize(
    ("corpus", "keys"),
    [
        (pd.Series([11, None, 12, 12]), [12, 11]),
        (pa.array([1.5, np.nan, np.nan]).dictionary_encode(), [1.5]),
        (pd.DataFrame({"age": [1, None], "kind": ["ash", "elm"]}), [(1, "ash")]),
        (pd.Series([np.nan, ["a", "b"], ["b"]]), ["b", "a"]),
        ([pd.Series([np.nan]), pd.Series(["a"])], ["a"]),
    ],
)
def test_skipping_nulls_skips_nan_keys(corpus, keys):
    assert Vocabulary.from_corpus(corpus, nulls="skip").keys().tolist() == keys
