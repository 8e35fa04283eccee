"""Any slice of a column gives that slice of the whole column's result, of the same type."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mapkit as mk
from mapkit.lookup import (
    DenseHashTable,
    KeyValueTensorInitializer,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Vocabulary,
)
from mapkit.preprocessing import Hashing, IntegerLookup, StringLookup

DAY = dt.date(2020, 1, 2)
PAIR = pa.struct([("tree", pa.string()), ("age", pa.int64())])
# A key dtype; five keys, of which tables hold two and reserve two; and their Arrow type.
KINDS = {
    "int": (mk.int64, [7, 2**40, 0, -1, -2], pa.int64()),
    "str": (str, ["a", "één", "", "x", "y"], pa.string()),
    "date": ("datetime64[D]", [DAY + dt.timedelta(n) for n in range(5)], pa.date32()),
    "pair": ((str, mk.int64), [("a", 1), ("b", 2), ("a", 2), ("x", 0), ("y", 0)], PAIR),
    "vector": (mk.int64, [(1, 2), (2, 1), (0, 0), (-1, -1), (-2, -2)], pa.list_(pa.int64())),
}


def in_pandas(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


def as_objects(array):
    return pd.Series(array.to_pylist(), dtype=object)


def as_frame(array):
    return pa.Table.from_arrays(array.flatten(), [field.name for field in array.type])


# Each makes a column of an Arrow array, and has a type that outlasts slicing.
TYPED = {
    "arrow": lambda array: array,
    "chunked": lambda array: pa.chunked_array([array[:1], array[1:1], array[1:]]),
    "polars": pl.Series,
    "pandas in arrow": in_pandas,
}
UNTYPED = {"list": lambda array: array.to_pylist(), "pandas objects": as_objects}
SCALAR = {
    "pandas": lambda array: array.to_pandas(),
    "categorical": lambda array: array.to_pandas().astype("category"),
    "dictionary": lambda array: array.dictionary_encode(),
    "runs": pc.run_end_encode,
    "numpy objects": lambda array: np.array(array.to_pylist(), object),
}
RECORDS = {
    "table": as_frame,
    "polars frame": lambda array: pl.DataFrame(as_frame(array)),
    "pandas frame": lambda array: as_frame(array).to_pandas(),
}


def filled(table, keys, values):
    table.insert(keys[:2], values)
    return table


def calls(kind, has_rows):
    """Each class's ways to answer for a column."""
    dtype, keys, _ = KINDS[kind]
    numbered = KeyValueTensorInitializer(keys[:2], [0, 1], dtype)
    shape = (2,) if kind == "vector" else ()
    tables = {
        "static": StaticHashTable(numbered, -1),
        "mutable": filled(MutableHashTable(dtype, str, "?", key_shape=shape), keys, ["p", "q"]),
        "dense": filled(DenseHashTable(dtype, mk.float32, [0, 0], *keys[3:]), keys, np.eye(2)),
    }
    if kind != "vector":
        tables["buckets"] = StaticVocabularyTable(numbered, 99)
        tables["vocabulary"] = Vocabulary.from_keys(keys[:2], key_dtype=dtype)
        tables["embedding"] = emb = mk.Embedding(2, dtype, seed=0)
        emb(keys[:3])
    found = {
        f"{name}.{method}": getattr(table, method)
        for name, table in tables.items()
        for method in ("lookup", "contains", "map")
    }
    if kind != "vector":
        found["embedding()"] = lambda column: emb(column).numpy()
    if kind != "vector" and has_rows:
        found["sum"] = lambda column: emb.lookup(column, mode="sum")
    if kind in ("int", "str"):
        layer = IntegerLookup if kind == "int" else StringLookup
        found["layer"] = layer(vocabulary=keys[:2], num_oov_indices=3)
        found["hashing"], found["masked"] = Hashing(1000), Hashing(1000, mask_value=keys[2])
    return found


def described(result):
    """A result's class and element type, and its rows."""
    if isinstance(result, mk.Ragged):
        return (mk.Ragged, pa.array(result).type), result.to_list()
    if isinstance(result, pa.Array | pa.ChunkedArray):
        return (type(result), result.type), result.to_pylist()
    if isinstance(result, pd.Series):
        rows = [None if pd.isna(row) is True else row for row in result.tolist()]
        return (pd.Series, result.dtype), list(zip(result.index, rows, strict=True))
    if isinstance(result, pl.Series):
        return (pl.Series, result.dtype), result.to_list()
    if isinstance(result, list):
        return list, result
    return (type(result), result.dtype, result.shape[1:]), result.tolist()


def check(answers, column, length, start, stop):
    for name, answer in answers.items():
        kind, rows = described(answer(column))
        assert len(rows) == length, name
        for part in (slice(start, stop), slice(start, start + 1), slice(0, 0), slice(0, 2)):
            assert described(answer(column[part])) == (kind, rows[part]), (name, part)


def cases(kinds, *groups):
    pairs = [(kind, library) for kind in kinds for group in groups for library in group]
    makers = {name: make for group in groups for name, make in group.items()}
    return [pytest.param(kind, makers[name], id=f"{kind}-{name}") for kind, name in pairs]


def as_arrow(kind, picks):
    _, keys, arrow_type = KINDS[kind]

    def pick(number):
        return list(map(pick, number)) if type(number) is list else number and keys[number - 1]

    return list(map(pick, picks)), arrow_type


some_keys = st.lists(st.none() | st.integers(1, 3), max_size=5)
some_rows = st.lists(st.none() | some_keys, max_size=4)
bounds = st.integers(0, 6), st.integers(0, 8)
few = settings(max_examples=3)


@pytest.mark.parametrize(
    ("kind", "make"),
    cases(KINDS, TYPED, UNTYPED) + cases(["int", "str", "date"], SCALAR) + cases(["pair"], RECORDS),
)
@few
@given(some_keys, *bounds)
def test_a_column_of_keys(kind, make, picks, start, stop):
    array = pa.array(*as_arrow(kind, [None, None, 1, *picks]))  # the first two rows are only nulls
    check(calls(kind, False), make(array), len(array), start, stop)


@pytest.mark.parametrize(("kind", "make"), cases(KINDS, TYPED))
@few
@given(some_rows, *bounds)
def test_a_column_of_lists(kind, make, picks, start, stop):
    rows, arrow_type = as_arrow(kind, [None, None, [1, 2], [], [None], *picks])
    check(calls(kind, True), make(pa.array(rows, pa.list_(arrow_type))), len(rows), start, stop)


@pytest.mark.parametrize(("kind", "make"), cases(["int", "str"], TYPED))
@few
@given(st.lists(st.none() | st.lists(st.integers(1, 3), min_size=2, max_size=2)), *bounds)
def test_lists_of_a_fixed_size(kind, make, picks, start, stop):
    rows, arrow_type = as_arrow(kind, [None, None, [1, None], *picks])
    column, answers = make(pa.array(rows, pa.list_(arrow_type, 2))), calls(kind, True)
    assert answers["static.lookup"](column).shape == (len(rows), 2)
    check(answers, column, len(rows), start, stop)


@pytest.mark.parametrize(("kind", "make"), cases(["int", "str", "pair"], UNTYPED))
@few
@given(some_rows, *bounds)
def test_rows_that_have_no_type_of_their_own(kind, make, picks, start, stop):
    """A mode says that they are rows, and so does `mk.ragged`."""
    rows, arrow_type = as_arrow(kind, [None, None, [1, 2], [], [None], *picks])
    answers = calls(kind, True)
    chosen = {name: lambda column, name=name: answers[name](mk.ragged(column)) for name in answers}
    chosen["sum"] = answers["sum"]
    check(chosen, make(pa.array(rows, pa.list_(arrow_type))), len(rows), start, stop)


@pytest.mark.needs("torch")
@pytest.mark.parametrize(("kind", "make"), cases(["int", "str", "pair"], TYPED, UNTYPED))
@few
@given(some_rows, *bounds)
def test_torch_modules(kind, make, picks, start, stop):
    rows, arrow_type = as_arrow(kind, [None, None, [1, 2], [], [None], *picks])
    bag = mk.torch.EmbeddingBag(2, KINDS[kind][0])
    collection = mk.torch.EmbeddingCollection({"x": bag.table})
    answers = {
        "bag": lambda column: bag(column).detach().numpy(),
        "collection": lambda column: collection({"x": column}).detach().numpy(),
    }
    check(answers, make(pa.array(rows, pa.list_(arrow_type))), len(rows), start, stop)
