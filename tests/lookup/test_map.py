"""`map` gives back the kind of column that it was given."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import DenseHashTable, StaticHashTable, StaticVocabularyTable, Vocabulary

NOON = dt.datetime(2020, 1, 2, 12)
VALUES = {
    "int": [2**60 + 1, -1],
    "float": [0.5, -2.0],
    "bool": [True, False],
    "str": ["één", ""],
    "bytes": [b"\xff", b""],
    "date": [NOON.date(), dt.date(1900, 1, 1)],
    "naive": [NOON, NOON.replace(microsecond=1)],
    "zoned": [NOON.replace(tzinfo=dt.UTC), NOON.replace(hour=1, tzinfo=dt.UTC)],
    "duration": [dt.timedelta(1), dt.timedelta(0)],
    "vector": [[1, 2], [3, 4]],
}
COLUMNS = {
    "list": list,
    "pandas": pd.Series,
    "pandas objects": lambda keys: pd.Series(keys, dtype=object),
    "pandas in arrow": lambda keys: pd.Series(keys, dtype=pd.ArrowDtype(pa.string())),
    "pandas categories": lambda keys: pd.Series(keys, dtype="category"),
    "polars": pl.Series,
    "polars categories": lambda keys: pl.Series(keys, dtype=pl.Categorical),
    "arrow": pa.array,
    "arrow dictionary": lambda keys: pa.array(keys).dictionary_encode(),
    "chunked": lambda keys: pa.chunked_array([keys[:1], keys[1:]], pa.string()),
}


def as_list(column):
    if isinstance(column, pd.Series):
        return [None if pd.isna(each) is True else each for each in column.tolist()]
    return column if type(column) is list else pa.chunked_array(column).to_pylist()


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("library", COLUMNS)
def test_a_miss_is_null_or_the_default(library, kind):
    first, second = VALUES[kind]
    table = StaticHashTable({"a": first, "b": second}, first)
    keys = COLUMNS[library](["b", "z", None, "a", "b", "b"])
    if kind == "date" and library.startswith("pandas") and "arrow" not in library:
        first, second = map(pd.Timestamp, (first, second))  # pandas has no dtype of days
    found = table.map(keys)
    assert type(found) is type(keys) or isinstance(found, pa.Array)
    found, filled = (
        pa.chunked_array([f]) if isinstance(f, pa.Array) else f
        for f in (found, table.map(keys, second))
    )
    assert as_list(found) == [second, None, None, first, second, second]
    assert as_list(filled) == [second, second, second, first, second, second]


def test_pandas_keeps_its_index_and_name():
    table = StaticHashTable({"a": 1}, 0)
    keys = pd.Series(["z", "a"], index=[9, 9], name="k")
    pd.testing.assert_series_equal(table.map(keys), pd.Series([None, 1], [9, 9], "Int64", "k"))
    pd.testing.assert_series_equal(table.map(keys, 5), pd.Series([5, 1], [9, 9], name="k"))
    pd.testing.assert_index_equal(table.map(pd.Index(keys), 5), pd.Index([5, 1], name="k"))
    assert table.map(pl.Series("k", ["a"])).name == "k"


def test_an_array_has_no_null():
    table = StaticHashTable({"a": 1}, -7)
    assert table.map(np.array(["a", "z"])).tolist() == [1, -7]
    assert table.map(np.array(["a", "z"]), 0).tolist() == [1, 0]


@pytest.mark.needs("torch")
def test_a_tensor_gives_a_tensor():
    import torch

    found = StaticHashTable({7: 0.5}, -1).map(torch.tensor([[7, 8]]))
    assert type(found) is torch.Tensor and found.tolist() == [[0.5, -1]]
    with pytest.raises(InvalidArgumentError, match="cannot hold"):
        StaticHashTable({7: "a"}, "").map(torch.tensor([7]))


@pytest.mark.parametrize("rows", [[["a", "z"], None, [], [None, "b"]], [["a", "z"], ["b", "b"]]])
@pytest.mark.parametrize("make", [pa.array, pl.Series, pd.Series])
def test_a_list_column_stays_one(make, rows):
    mapping = {"a": "x", "b": "y"}
    found = StaticHashTable(mapping, "?").map(make(rows))
    assert type(found) is type(make(rows))
    found = found.to_pylist() if isinstance(found, pa.Array) else found.to_list()
    assert found == [row and [mapping.get(key) for key in row] for row in rows]


def test_a_value_that_equals_the_default_is_no_miss():
    assert StaticHashTable({"a": 0}, 0).map(["a", "z"]) == [0, None]


def test_each_class_has_it():
    dense = DenseHashTable(mk.int64, mk.int64, 5, empty_key=0, deleted_key=-1)
    dense[7] = 1
    assert dense.map([7, None, 8]) == [1, None, None]
    assert StaticVocabularyTable({"a": 0}, 1).map(["a", "z", None]) == [0, 1, None]
    assert Vocabulary.from_keys(["a"], default=0).map(["a", "z"]) == [0, None]
    emb = mk.Embedding(2, optimizer=mk.optimizers.SGD())
    emb.assign([7], [[1, 2]])
    assert emb.map(pl.Series([7, 8])).to_list() == [[1, 2], None]


def test_a_frame_gives_a_column():
    table = StaticHashTable({("ash", 1): 0, ("elm", 2): 1}, -1)
    columns = {"tree": ["elm", "elm"], "age": [2, 1]}
    found = table.map(pd.DataFrame(columns, index=[5, 6]), 9)
    pd.testing.assert_series_equal(found, pd.Series([1, 9], [5, 6]))
    assert table.map(pl.DataFrame(columns)).to_list() == [1, None]
    assert table.map(pa.table(columns)).to_pylist() == [1, None]


def test_a_matrix_is_no_column():
    with pytest.raises(InvalidArgumentError, match="one column"):
        StaticHashTable({1: 2}, 0).map(pd.DataFrame({"a": [1], "b": [2]}))


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array])
def test_an_empty_column_has_the_values_dtype(make):
    found = StaticHashTable({1: 0.5}, 0).map(make(np.empty(0, int)))
    assert len(found) == 0 and np.asarray(found).dtype == float


@given(
    mapping=st.dictionaries(st.integers(-5, 5), st.text(max_size=14), min_size=1),
    keys=st.lists(st.none() | st.integers(-6, 6), min_size=1),
)
def test_it_agrees_with_pandas_and_polars(mapping, keys):
    table = StaticHashTable(mapping, "")
    for column in (pd.Series(keys, dtype="Int64"), pd.Series(keys, dtype=float)):
        assert as_list(table.map(column)) == as_list(column.astype("Int64").map(mapping))
    column = pl.Series(keys, dtype=pl.Int64)
    assert table.map(column).equals(column.replace_strict(mapping, default=None))


@pytest.mark.parametrize("make", [list, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize(
    ("value", "null"),
    [(NOON, pd.NaT), (NOON.date(), np.datetime64("NaT", "D")), (7, np.nan), ("x", pd.NA)],
)
def test_a_null_default_gives_nulls(make, value, null):
    table, column = StaticHashTable({"a": value}, value), make(["a", "z"])
    found, expected = (pa.array(table.map(column, each)) for each in (null, None))
    assert found == expected and found.is_null().to_pylist() == [False, True]


def test_a_column_with_nulls_as_its_own_default():
    column = pl.Series(["a", None, "z"])
    assert StaticHashTable({"a": "b"}, "").map(column, column).to_list() == ["b", None, "z"]
    with pytest.raises(InvalidArgumentError, match=r"defaults\[2\] is 0.5"):
        StaticHashTable({"a": 1}, 0).map(column, [1, None, 0.5])


@pytest.mark.parametrize("make", [pd.Series, pl.Series])
def test_a_missing_vector_in_a_list_is_one_null(make):
    found = StaticHashTable({"a": [1, 2]}, 0).map(make([["a", "z"], []]))
    assert found.to_list() == [[[1, 2], None], []]
