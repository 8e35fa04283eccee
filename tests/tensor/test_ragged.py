"""Ragged rows: reading them from each library, looking them up, and giving them back."""

import copy
import datetime as dt
import gc
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import MutableHashTable, StaticHashTable, StaticVocabularyTable, Vocabulary

ROWS = [["a", "z"], [], ["b"]]
LISTS = pa.list_(pa.string())


def sliced(rows):
    return pa.array([["x", "y"], *rows, ["x"]], LISTS)[1:-1]


COLUMNS = {
    "arrow": lambda rows: pa.array(rows, LISTS),
    "large": lambda rows: pa.array(rows, pa.large_list(pa.large_string())),
    "sliced": sliced,
    "chunked": lambda rows: pa.chunked_array([sliced(rows[:1]), [], sliced(rows[1:])], LISTS),
    "polars": lambda rows: pl.Series(rows, dtype=pl.List(pl.String)),
    "polars categories": lambda rows: pl.Series(rows, dtype=pl.List(pl.Categorical)),
    "pandas": lambda rows: pd.Series(rows, dtype=object),
    "pandas in arrow": lambda rows: pd.Series(rows, dtype=pd.ArrowDtype(LISTS)),
    "pandas from parquet": lambda rows: pa.array(rows, LISTS).to_pandas(),
}
every_column = pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
some_rows = st.lists(st.none() | st.lists(st.sampled_from(["a", "b", "zé", "", None]), max_size=4))


@pytest.fixture(scope="module")
def table():
    return StaticHashTable({"a": 1, "b": 2}, 0)


@pytest.mark.parametrize("make", [mk.ragged, *COLUMNS.values()], ids=["ragged", *COLUMNS])
def test_a_lookup_keeps_the_rows(table, make):
    found = table[make(ROWS)]
    assert type(found) is mk.Ragged and len(found) == 3
    assert (found.values.tolist(), found.row_splits.tolist()) == ([1, 0, 2], [0, 2, 2, 3])
    assert table.contains(make(ROWS)).to_list() == [[True, False], [], [True]]
    assert Vocabulary(str).add(make(ROWS)).to_list() == [[0, 1], [], [2]]


@every_column
@given(rows=some_rows)
def test_any_rows_are_read_as_they_are(table, make, rows):
    read = mk.ragged(make(rows))
    assert read.to_list() == rows
    expected = [row and [{"a": 1, "b": 2}.get(key, 0) for key in row] for row in rows]
    assert table[read].to_list() == pa.array(table[read]).to_pylist() == expected


@every_column
def test_a_column_of_even_rows_is_rows_too(table, make):
    assert table[make([["a", "z"], ["b", "a"]])].to_list() == [[1, 0], [2, 1]]


def test_the_values_of_a_null_arrow_row_are_left_out():
    rows = pa.ListArray.from_arrays([0, 1, 3, 4], [1, 2, 3, 4], mask=pa.array([False, True, False]))
    read = mk.ragged(rows)
    assert (read.values.tolist(), read.to_list()) == ([1, 4], [[1], None, [4]])


def test_uneven_plain_lists_name_the_way_out(table):
    with pytest.raises(InvalidArgumentError, match=r"mk\.ragged"):
        table[ROWS]


@pytest.mark.parametrize(
    "rows",
    [
        [np.array([7, 8]), np.array([], int), np.array([9])],
        [(7, 8), range(0), iter([9])],
        [np.array([7, 8], np.int8), [], pd.Series([9])],
        ([7, 8], np.empty(0), pa.array([9])),
    ],
)
def test_rows_may_be_any_sequences(rows):
    read = mk.ragged(rows)
    assert read.to_list() == [[7, 8], [], [9]] and read.values.dtype.kind == "i"


@pytest.mark.parametrize(
    "rows", ["ab", ["ab", "c"], [1, 2], {"a": [1]}, 7, [[1], ["a"]], pa.array([1]), [np.array(1)]]
)
def test_what_is_not_rows_is_refused(rows):
    with pytest.raises(InvalidArgumentError):
        mk.ragged(rows)


@pytest.mark.parametrize(
    "splits", [[], [1, 3], [0, 2], [0, 4], [0, 2, 1, 3], [[0, 3]], [0.0, 3.0], [0, None, 3], 3]
)
def test_bad_splits_are_refused(splits):
    with pytest.raises(InvalidArgumentError, match="row_splits"):
        mk.Ragged([7, 8, 9], splits)


def test_splits_cannot_be_changed_afterwards():
    splits = np.array([0, 1, 3])
    rows = mk.Ragged([7, 8, 9], splits)
    splits[1] = 99
    with pytest.raises(ValueError, match="read-only"):
        rows.row_splits[1] = 99
    assert rows.to_list() == [[7], [8, 9]]


def test_padded():
    rows = mk.ragged([[7, 8, 9], [], None, [6]])
    assert rows.padded().tolist() == [[7, 8, 9], [0, 0, 0], [0, 0, 0], [6, 0, 0]]
    assert rows.padded(2, fill=-1).tolist() == [[7, 8], [-1, -1], [-1, -1], [6, -1]]
    assert rows.padded(0).shape == (4, 0) and mk.ragged([]).padded().shape == (0, 0)
    assert mk.ragged(ROWS).padded().tolist() == [["a", "z"], ["", ""], ["b", ""]]
    assert mk.ragged([[dt.date(2020, 1, 2)], []]).padded().tolist() == [
        [dt.date(2020, 1, 2)],
        [None],
    ]
    for arguments in [(-1,), (2, 0.5), (2, "a"), (2, [1, 2])]:
        with pytest.raises(InvalidArgumentError):
            rows.padded(*arguments)


def test_values_may_be_vectors():
    table = StaticHashTable({"a": [1, 2], "b": [3, 4]}, 0)
    found = table[mk.ragged(ROWS)]
    assert found.to_list() == pa.array(found).to_pylist() == [[[1, 2], [0, 0]], [], [[3, 4]]]
    assert found.padded(1).tolist() == [[[1, 2]], [[0, 0]], [[3, 4]]]


def test_keys_may_be_vectors_or_several_columns():
    rows = mk.ragged([[(1, 2), (2, 1)], [], [(1, 2)]])
    for table in (
        MutableHashTable(mk.int64, mk.int64, 0, key_shape=(2,)),
        MutableHashTable((mk.int64, mk.int8), mk.int64, 0),
    ):
        table.accumulate(rows, 1)
        assert table[rows].to_list() == [[2, 1], [], [2]]
        assert table[mk.Ragged(np.array([[1, 2], [7, 7]]), [0, 2])].to_list() == [[2, 0]]


def test_an_arrow_array_outlives_its_rows():
    array = pa.array(StaticHashTable({1: "één"}, "")[mk.ragged([[1, 2], [1]])])
    gc.collect()
    array.validate(full=True)
    assert array.type == LISTS and array.to_pylist() == [["één", ""], ["één"]]
    assert pl.Series(mk.ragged(ROWS)).to_list() == ROWS


@pytest.mark.parametrize("rows", [[[1, None], None, []], ROWS, [[dt.date(2020, 1, 2)], []]])
def test_pickle_and_copy(rows):
    for twin in (pickle.loads(pickle.dumps(mk.ragged(rows))), copy.deepcopy(mk.ragged(rows))):
        assert twin.to_list() == rows


def test_numpy_does_not_take_rows_for_an_array():
    with pytest.raises(TypeError, match="padded"):
        np.asarray(mk.ragged(ROWS))


def test_changes_take_ragged_keys():
    table = MutableHashTable(str, mk.int64, 0)
    table.accumulate(mk.ragged([["a", "b"], ["a"]]), 1)
    table.insert(mk.ragged([["c"], ["d", "e"]]), 7)
    table.remove(pa.array([["b", None], ["e"]]))
    assert dict(zip(*table.export(), strict=True)) == {"a": 2, "c": 7, "d": 7}


def test_ids_go_back_to_rows_of_keys():
    words = Vocabulary.from_corpus(pa.array(ROWS))
    assert words.keys(words[mk.ragged(ROWS)]).to_list() == ROWS
    assert StaticVocabularyTable({"a": 0}, 1)[mk.ragged(ROWS)].to_list() == [[0, 1], [], [1]]


def test_rows_are_an_embeddings_bags():
    emb = mk.Embedding(1, str, optimizer=mk.optimizers.SGD(1), init_std=0)
    emb.assign(["a", "z", "b"], [[2], [4], [6]])
    assert emb.lookup(mk.ragged(ROWS)).tolist() == [[3], [0], [6]]
    assert emb.lookup(pa.array([["a", "z"], ["b", "b"]]), mode="mean").tolist() == [[3], [6]]
    assert emb.map(mk.ragged(ROWS)).to_list() == [[[2], [4]], [], [[6]]]
    with mk.GradientTape() as tape:
        loss = np.sum(emb(pa.array(ROWS), mode="sum"))
    emb.apply_gradients(tape.gradient(loss, emb))
    assert emb.lookup(["a", "z", "b"]).tolist() == [[1], [3], [5]]


def test_a_sparse_tensor_of_keys_gives_one_of_values(table):
    keys = mk.sparse.SparseTensor([[0, 1], [2, 0]], ["b", "z"], [3, 2])
    assert table[keys].to_dense().numpy().tolist() == [[0, 2], [0, 0], [0, 0]]
    assert table.contains(keys).values.numpy().tolist() == [True, False]
    assert Vocabulary(mk.int64).add(mk.sparse.SparseTensor([[4]], [9], [5])).shape == (5,)
    with pytest.raises(InvalidArgumentError, match="scalars"):
        StaticHashTable({"b": [1, 2]}, 0)[keys]


def test_shapes(table):
    splits = mk.TensorSpec([4], mk.int64)
    found = mk.eval_shape(
        lambda keys, splits: table[mk.Ragged(keys, splits)].values,
        *(mk.TensorSpec([None], mk.string), splits),
    )
    assert found == mk.TensorSpec([None], mk.int64)
    assert mk.eval_shape(lambda: table[mk.ragged(ROWS)].values) == mk.TensorSpec([3], mk.int64)


@pytest.mark.needs("torch")
@pytest.mark.filterwarnings("ignore:.*nested tensors")
@pytest.mark.parametrize("layout", ["jagged", "strided"])
def test_nested_tensors(layout):
    import torch

    parts = [torch.tensor([7, 9]), torch.tensor([], dtype=torch.int64), torch.tensor([8])]
    rows = torch.nested.nested_tensor(parts, layout=getattr(torch, layout))
    table = StaticHashTable({7: 1, 8: 2}, 0)
    assert table[rows].to_list() == [[1, 0], [], [2]]
    assert [row.tolist() for row in table.map(rows).unbind()] == [[1, 0], [], [2]]


@pytest.mark.parametrize("make_keys", [mk.ragged, pl.Series])
@pytest.mark.parametrize("make_values", [mk.ragged, pl.Series, pd.Series])
@pytest.mark.parametrize(
    ("keys", "values"), [(ROWS, [[1, 2], [], [3]]), ([["a"], ["b"]], [[1], [2]])]
)
def test_changes_take_rows_of_values(make_keys, make_values, keys, values):
    table = MutableHashTable(str, mk.int64, 0)
    table.insert(make_keys(keys), make_values(values))
    table.accumulate(make_keys(keys), make_values(values))
    assert table[mk.ragged(keys)].to_list() == [[2 * each for each in row] for row in values]


@pytest.mark.parametrize("change", [MutableHashTable.insert, MutableHashTable.accumulate])
@pytest.mark.parametrize("values", [pl.Series([1, 2, 3]), mk.ragged([[1], [2], [3]])])
def test_a_value_for_each_row_is_not_taken_for_one_for_each_key(change, values):
    table = MutableHashTable(str, mk.int64, 0)
    with pytest.raises(InvalidArgumentError, match="rows of the same lengths"):
        change(table, pl.Series(ROWS), values)
    assert len(table) == 0


def test_the_advice_for_a_value_for_each_row():
    table, keys = MutableHashTable(str, mk.int64, 0), pl.Series(ROWS)
    splits = mk.ragged(keys).row_splits
    table.accumulate(keys, mk.Ragged(np.repeat(pl.Series([1, 2, 3]), np.diff(splits), 0), splits))
    assert table[keys].to_list() == [[1, 1], [], [3]]
