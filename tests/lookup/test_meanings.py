"""An input means what its type says, and no number changes on its way in."""

import collections
import itertools
import sys
import types

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import (
    KeyValueTensorInitializer,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Vocabulary,
)
from mapkit.preprocessing import Hashing, IntegerLookup


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_a_tuple_of_arrays_is_columns(make, count):
    table = StaticHashTable({(1, 2): 10, (3, 4): 20, (1, 3): 30}, -1)
    users, items = make([1, 3, 1])[:count], make([2, 4, 3])[:count]
    assert table[users, items].tolist() == [10, 20, 30][:count]
    if count:
        made = StaticHashTable(KeyValueTensorInitializer((users, items), range(count)), -1)
        assert made[(1, 2)] == Vocabulary.from_keys((users, items))[(1, 2)] == 0


def test_a_tuple_of_specs_is_columns():
    table, spec = StaticHashTable({(1, 2): 10}, -1), mk.TensorSpec([5], mk.int64)
    assert mk.eval_shape(lambda a, b: table[a, b], spec, spec).shape == (5,)


def test_the_wrong_number_of_columns_is_refused_before_they_are_split():
    table = MutableHashTable((mk.int64, mk.int64), mk.int64, 0)
    with pytest.raises(InvalidArgumentError, match="have 1000000000 columns"):
        table[np.broadcast_to(0, 10**9)]


class Stream:
    """Arrow data of another library, which can be exported only once."""

    def __init__(self, data):
        self._data = [data]

    def __arrow_c_stream__(self, requested_schema=None):
        return self._data.pop().__arrow_c_stream__()


def test_a_stream_is_read_once():
    pairs, words = StaticHashTable({("a", 1): 5}, -1), StaticHashTable({"a": 5}, -1)
    frame = pa.table({"k": ["a", "b"], "n": [1, 1]})
    assert pairs[Stream(frame)].tolist() == pairs[frame.to_reader()].tolist() == [5, -1]
    assert pa.array(pairs.map(Stream(frame))).to_pylist() == [5, None]
    assert words[Stream(frame["k"])].tolist() == [5, -1]
    assert words[Stream(pa.chunked_array([[["a"]]]))].to_list() == [[5]]
    for corpus in (Stream(frame), frame.to_reader(1)):
        assert Vocabulary.from_corpus(corpus).keys().tolist() == [("a", 1), ("b", 1)]


def test_records_are_no_scalar_keys():
    with pytest.raises(InvalidArgumentError, match="are records"):
        StaticHashTable({1: 5}, -1)[pa.array([[{"a": 1, "b": 1}]])]


# from_corpus


def test_bigrams_are_keys():
    words = ["to", "be", "to", "be"]
    pairs = list(itertools.pairwise(words))
    expected = [("to", "be"), ("be", "to")]
    assert Vocabulary.from_corpus([pairs]).keys().tolist() == expected
    with pytest.raises(InvalidArgumentError, match="each item or each tuple"):
        Vocabulary.from_corpus(pairs)
    assert Vocabulary.from_corpus(pairs, key_dtype=(str, str)).keys().tolist() == expected
    assert Vocabulary.from_corpus(pairs, key_dtype=str).keys().tolist() == ["to", "be"]
    assert Vocabulary.from_corpus([("a", 1), ("a", 1)]).counts.tolist() == [2]


def test_counters_count():
    seen = collections.Counter(rare=1, common=5, gone=0)
    for corpus, counts in [(seen, [5, 1]), ([["rare"], seen, seen], [10, 3])]:
        words = Vocabulary.from_corpus(corpus)
        assert (words.keys().tolist(), words.counts.tolist()) == (["common", "rare"], counts)


@pytest.mark.parametrize(
    "counted",
    [
        {"a": 1, "b": 2},
        pd.Series(list("abb")).value_counts(),
        pd.Series([7, 8, 8]).value_counts(),
        pd.DataFrame({"k": [7, 8, 8]}).groupby("k").size(),
    ],
)
def test_what_may_be_counts_is_refused(counted):
    for corpus in (counted, [["x"], counted]):
        with pytest.raises(InvalidArgumentError, match="Counter"):
            Vocabulary.from_corpus(corpus)
    assert Vocabulary.from_corpus(collections.Counter(dict(counted))).counts.tolist() == [2, 1]


def test_proportions_are_no_keys():
    with pytest.raises(InvalidArgumentError, match="Counter"):
        Vocabulary.from_corpus(pd.Series(list("abb")).value_counts(normalize=True))


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array])
def test_a_null_row_has_no_keys(make):
    assert Vocabulary.from_corpus(make([None, ["a"]])).keys().tolist() == ["a"]


def test_a_column_is_keys_whatever_its_frames_index():
    frame = pd.DataFrame({"user": [7, 8, 8]}, index=list("abc"))
    assert Vocabulary.from_corpus(frame["user"]).keys().tolist() == [8, 7]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_one_kind_needs_a_key_dtype(make):
    frame = make({"from": ["Oslo", "Rome"], "to": ["Rome", "Bern"]})
    with pytest.raises(InvalidArgumentError, match="each cell or each row"):
        Vocabulary.from_corpus(frame)
    assert Vocabulary.from_corpus(frame, key_dtype=str).keys().tolist() == ["Rome", "Oslo", "Bern"]
    assert Vocabulary.from_corpus(frame, key_dtype=(str, str))[frame].tolist() == [0, 1]
    assert Vocabulary.from_corpus(make({"a": ["x"], "n": [1]})).keys().tolist() == [("x", 1)]


@pytest.mark.parametrize("keys", [pa.array([], pa.int32()), pa.array([None], pa.int32())])
def test_a_corpus_without_keys_keeps_its_type(keys):
    assert Vocabulary.from_corpus(keys, nulls="skip").key_dtype == mk.int32


# Hashing


@pytest.mark.parametrize("mask", [None, "", "<pad>"])
def test_a_missing_value_has_one_bin(mask):
    hashing, known = (
        Hashing(1000, mask_value=mask),
        ["N14228"] if mask is not None else ["a", 1.5, 7],
    )
    missing = [None, np.nan, pd.NA, [np.nan], np.array([np.nan]), np.array([np.nan], object)]
    for value in known:
        makers = list, pd.Series, pl.Series, pa.array, lambda x: pd.Series(x).to_numpy()
        missing += [make([value, None]) for make in makers]
    assert len({np.ravel(hashing(each))[-1] for each in missing}) == 1


# Bags


@pytest.mark.parametrize("make_keys", [list, mk.ragged, pl.Series, pd.Series])
@pytest.mark.parametrize("make_weights", [list, mk.ragged, pa.array, pd.Series])
def test_rows_of_weights(make_keys, make_weights):
    emb = mk.Embedding(1, str)
    emb.assign(["a", "b"], [[1], [10]])
    keys, weights = make_keys([["a", "b"], ["a"]]), make_weights([[1.0, 2.0], [4.0]])
    for read in (emb.lookup, emb):
        assert np.asarray(read(keys, mode="sum", weights=weights)).tolist() == [[21], [4]]
    with pytest.raises(InvalidArgumentError, match="cut into bags as the keys are"):
        emb.lookup(keys, weights=make_weights([[1.0], [2.0, 4.0]]))


@pytest.mark.parametrize("make", [list, np.array])
def test_a_mode_pools_a_matrix(make):
    emb = mk.Embedding(1)
    emb.assign([1, 2], [[1], [3]])
    assert emb.lookup(make([[1, 2], [2, 2]]), mode="mean").tolist() == [[2], [3]]
    assert emb.lookup(make([[1, 2]]), mode="sum", weights=make([[2, 1]])).tolist() == [[5]]
    assert emb.lookup(make([[1, 2]])).shape == (1, 2, 1)


@pytest.mark.parametrize("shape", [lambda x: [x[:2], x[2:]], lambda x: np.reshape(x, (2, 2))])
def test_rows_of_weights_keep_their_gradient(shape):
    emb, weights = mk.Embedding(1), mk.constant([1.0, 1, 1, 1])
    emb.assign([1, 2], [[1], [3]])
    with mk.GradientTape() as tape:
        tape.watch(weights)
        loss = np.sum(emb([[1, 2], [2, 2]], mode="sum", weights=shape(weights)))
    assert tape.gradient(loss, weights).numpy().tolist() == [1, 3, 3, 3]


# Numbers

GAPS = {
    "floats": pd.Series([3.0, None]),
    "objects": pd.Series([3.0, np.nan], dtype=object),
    "index": pd.Index([3.0, None]),
    "in arrow": pd.Series(pd.arrays.ArrowExtensionArray(pa.array([3.0, np.nan]))),
    "sparse": pd.Series([3.0, None], dtype="Sparse[float]"),
}


@pytest.mark.parametrize("column", GAPS.values(), ids=GAPS)
def test_nan_in_pandas_is_a_null(column):
    sums, floats = MutableHashTable(str, mk.float64, 0), Vocabulary.from_keys([np.nan, 3.0])
    for store in (lambda: sums.accumulate(["a", "a"], column), lambda: floats.add(column)):
        with pytest.raises(InvalidArgumentError, match=r"\[1\] is null"):
            store()
    assert floats[column].tolist() == [1, -1]
    np.testing.assert_equal(sums.lookup(["y", "z"], column), [3, np.nan])
    np.testing.assert_equal(mk.constant(column).numpy(), [3, np.nan])


def test_ids_after_dropna():
    ids = pd.Series([7, None, 8]).dropna()
    (table := MutableHashTable(mk.int64, mk.int32, 0)).insert(ids, ids)
    assert table[[7, 8]].tolist() == [7, 8]
    assert Vocabulary(mk.int64).add(ids).tolist() == [0, 1]


@pytest.mark.parametrize("make", [list, np.array, pd.Series, lambda x: [x[0], int(x[1])]])
def test_whole_floats_never_merge(make):
    table, keys = MutableHashTable(mk.float32, mk.float32, 0), make([1700000000.0, 1700000001.0])
    with pytest.raises(InvalidArgumentError, match=r"keys\[1\] is 1700000001.*exactly"):
        table.insert(keys, [1, 2])
    table.insert([1700000000.0, 0.1], 1700000001.0)  # values do round, and so do small keys
    assert table[keys].tolist() == [1700000000, 0] and table[0.1] == 1700000000


@pytest.mark.parametrize("ids", [{"a": 1, "b": 2}, {"a": 0, "b": 4}])
def test_no_key_has_the_id_of_a_bucket(ids):
    with pytest.raises(InvalidArgumentError, match="unknown keys would get too"):
        StaticVocabularyTable(ids, 3)


def test_the_advice_for_ids_from_one():
    assert StaticVocabularyTable({"<pad>": 0, "a": 1, "b": 2}, 1)[["b", "z"]].tolist() == [2, 3]


@pytest.mark.parametrize("make", [list, np.array, pd.Categorical, lambda x: np.array(x, float)])
def test_wide_integers_are_hashed_as_given(make):
    narrow, wide = (
        StaticVocabularyTable(KeyValueTensorInitializer([5], [0], dtype), 1000)
        for dtype in (mk.int32, mk.int64)
    )
    keys = [5, 6, *range(2**40, 2**40 + 50)] * 2
    assert narrow[make(keys)].tolist() == wide[keys].tolist()


def test_wide_integers_in_a_column_of_a_key_are_hashed_as_given():
    table = StaticVocabularyTable(
        KeyValueTensorInitializer([(5, "a", 1)], [0], (mk.int32, str, mk.int8)), 10**9
    )
    keys = [(2**40 + n, word, last) for n in range(20) for word in "ab" for last in (1, 2, 300)]
    keys += [(2**70, "a", 1), (5, "a", 257), (6, "a", 1), (5, "a", 1)]
    ids = table[keys].tolist()
    assert len(set(ids)) == len(keys)
    assert ids == [int(table[key]) for key in keys]
    assert table[pd.DataFrame(keys[:120])].tolist() == ids[:120]
    assert table[[(2**40, None, 1)]].tolist() == table[[(5, None, 1)]].tolist()


@pytest.mark.parametrize("other", [float("nan"), 0.5, None])
@pytest.mark.parametrize("mask", [None, 2**24 + 1])
def test_a_layer_rounds_no_integer_for_the_floats_beside_it(other, mask):
    inputs = [2**24 + 1, other, 2**24, 2**60 + 1, 3, 2.0**24 + 1]
    for layer in (Hashing(10**6, mask), IntegerLookup(vocabulary=[2**60, 2**60 + 1, 3])):
        assert layer(inputs).tolist() == [layer([each])[0] for each in inputs]
        assert layer([inputs]).tolist() == [layer(inputs).tolist()]


def test_a_layer_rounds_no_float64_for_the_gaps_beside_it():
    layer, row = Hashing(1000), np.array([123456789.0])
    assert layer(mk.ragged([row, []])).values.tolist() == layer(row).tolist()
    assert layer([row[0], None])[0] == layer(row)[0]


@pytest.mark.parametrize("row", [[1.0, np.nan], np.array([1, np.nan]), np.float32([1, np.nan])])
@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.list_(pa.float64()))])
def test_nan_in_a_pandas_column_of_lists_is_a_null(row, dtype):
    column = pd.Series([row], dtype=dtype)
    for default, keys in [([0, 0], ["a"]), (0, mk.ragged([["a", "b"]]))]:
        table = MutableHashTable(str, mk.float32, default)
        with pytest.raises(InvalidArgumentError, match="is null"):
            table.accumulate(keys, column)
        assert len(table) == 0


def test_uneven_rows_within_rows_get_no_advice_that_fails():
    for read in (mk.ragged, StaticHashTable({"a": 1}, 0).lookup):
        with pytest.raises(InvalidArgumentError, match="only the outer rows"):
            read(pa.array([[["a"], []], [["b"]]]))


def test_a_zone_that_polars_cannot_hold():
    table = StaticHashTable({1: pd.Timestamp("2020-01-01T00:00+05:30")}, None)
    with pytest.raises(InvalidArgumentError, match="cannot hold the values"):
        table.map(pl.Series([1]))


def test_a_title_says_whether_numbers_are_ids(tmp_path):
    (path := tmp_path / "words.csv").write_text("word,id\ncat,10\ndog,30\nemu,20\n")
    with pytest.raises(InvalidArgumentError, match="Pass column=0, id_column=1, "):
        Vocabulary.from_file(path)
    path.write_text("word,count\ncat,2\ndog,1\nemu,0\n")
    with pytest.raises(InvalidArgumentError, match=r"id_column=TextFileIndex\.LINE_NUMBER, "):
        Vocabulary.from_file(path)
    options = {"id_column": mk.lookup.TextFileIndex.LINE_NUMBER, "delimiter": ",", "skip_lines": 1}
    assert Vocabulary.from_file(path, column=0, **options)[["cat", "emu"]].tolist() == [0, 2]


# Other libraries


def test_runs_round_no_integer():
    column = pc.run_end_encode(pa.array([0, 2**62 + 1, 2**62 + 1, None, 2**62]))[1:]
    assert StaticHashTable({2**62 + 1: 1, 2**62: 2}, -1)[column].tolist() == [1, 1, -1, 2]
    with pytest.raises(InvalidArgumentError, match=r"element \[2\] is None"):
        mk.constant(column)


def test_pyarrow_can_ask_for_a_type():
    for rows in ([[1, 2], [], None], []):
        found = pa.array(mk.ragged(rows), type=pa.large_list(pa.int32()))
        assert found == pa.array(rows, pa.large_list(pa.int32()))


@pytest.mark.parametrize("library", ["torch", "pandas", "polars", "pyarrow", "mapkit.sparse"])
def test_a_library_that_another_thread_is_importing(monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, types.ModuleType(library))
    table = StaticHashTable({"a": 1}, 0)
    assert table.map(np.array(["a"])).tolist() == table[iter(["a"])].tolist() == [1]


def test_the_advice_for_uneven_values():
    table, values = MutableHashTable(str, mk.int64, [0, 0]), [[1], [2, 3]]
    for store in (table.insert, KeyValueTensorInitializer):
        with pytest.raises(InvalidArgumentError, match=r"mk\.ragged\(rows\)\.padded\(\)"):
            store(["a", "b"], values)
        store(["a", "b"], mk.ragged(values).padded())
    assert table[["a", "b"]].tolist() == [[1, 0], [2, 3]]


def test_plain_rows_of_values_for_ragged_keys():
    table = MutableHashTable(str, mk.int64, 0)
    table.insert(mk.ragged([["a"], ["b", "c"]]), [[1], [2, 3]])
    assert table[["a", "b", "c"]].tolist() == [1, 2, 3]


def test_an_index_has_no_float16():
    assert StaticHashTable({1: np.float16(1.5)}, 0).map(pd.Index([1])).tolist() == [1.5]


THROUGH = {
    "constant": mk.constant,
    "a list of them": lambda x: mk.constant([x, x]),
    "map": lambda x: mk.map_ops.tensor_map_insert(mk.TensorMap(), "x", x),
    "tensor array": lambda x: mk.TensorArray(mk.float32, 1).write(0, x).read(0),
    "segment_mean": lambda x: mk.sparse.segment_mean(x, [0], [0]),
    "sparse tensor": lambda x: mk.SparseTensor([[0]], x, [1]),
    "ragged": lambda x: mk.ragged([x]),
    "Ragged": lambda x: mk.Ragged(x, [0, 1]),
    "default": lambda x: StaticHashTable({1: 0.5}, 0).lookup([2], x),
    "map's default": lambda x: StaticHashTable({1: 0.5}, 0).map([2], x),
    "weights": lambda x: mk.Embedding(1)([7], row_splits=[0, 1], weights=x),
}


@pytest.mark.needs("torch")
@pytest.mark.parametrize("use", THROUGH.values(), ids=THROUGH)
def test_a_torch_gradient_is_never_dropped(use):
    import torch

    x = torch.ones(1, requires_grad=True)
    with pytest.raises(InvalidArgumentError, match=r"requires grad.*detach"):
        use(x)
    use(x.detach())
    with torch.no_grad():
        use(x)


@pytest.mark.needs("torch")
def test_a_table_stores_a_torch_tensor_that_requires_grad():
    import torch

    x, table = torch.ones(2, requires_grad=True), MutableHashTable(int, mk.float32, [0, 0])
    table.insert([1, 2], [x, 2 * x])
    assert table[[1, 2]].tolist() == [[1, 1], [2, 2]]


@pytest.mark.parametrize("make", [mk.ragged, pd.Series, pl.Series, pa.array])
def test_the_defaults_of_ragged_keys_are_one_value_or_the_same_rows(make):
    table, keys = StaticHashTable({"a": 1}, 0), make([["a", "z"], []])
    for call in (table.lookup, table.map):
        for defaults in (make([[7, 8], []]), [[7, 8], []], np.int64(8)):
            assert mk.ragged(call(keys, defaults)).to_list() == [[1, 8], []]
        # There are two rows and two keys, so a flat vector could be meant for either.
        for defaults in ([7, 8], pl.Series([7, 8]), make([[7], [8]])):
            with pytest.raises(InvalidArgumentError, match="or rows of the same lengths"):
                call(keys, defaults)


@pytest.mark.needs("torch")
def test_a_transposed_jagged_tensor_is_not_cut_by_its_offsets():
    torch = pytest.importorskip("torch")
    parts = [torch.arange(6).reshape(2, 3), torch.arange(6, 12).reshape(2, 3)]
    jagged = torch.nested.nested_tensor(parts, layout=torch.jagged)
    assert mk.ragged(jagged.transpose(1, 2)).to_list() == [part.T.tolist() for part in parts]


def test_a_corpus_that_does_not_know_its_length():
    class Loader:
        def __iter__(self):
            return iter([["a", "b"], ["b"]])

        def __len__(self):
            raise TypeError("The dataset length is unknown.")

    seen = []
    words = Vocabulary.from_corpus(Loader(), progress=lambda *state: seen.append(state))
    assert words.keys().tolist() == ["b", "a"] and seen[-1] == (2, None)


def test_ragged_is_advised_for_uneven_rows_and_not_for_uneven_columns():
    rows = np.array([np.array([1, 2]), np.array([1])], object)  # as RaggedTensor.numpy() gives
    table = StaticHashTable({1: 5}, 0)
    with pytest.raises(InvalidArgumentError, match=r"takes them as mk.ragged\(rows\)"):
        table[rows]
    assert table[mk.ragged(rows)].to_list() == [[5, 0], [5]]
    with pytest.raises(InvalidArgumentError, match="columns differ in shape"):
        StaticHashTable({(1, 2): 5}, 0)[np.array([1, 1]), 2]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("```csv\nword,count\ncat,9\ndog,7\nemu,3\nfox,1\n```\n", "Delete both its ends"),
        ("word,count\ncat,#DIV/0!\ndog,7\nemu,3\nfox,1\n", "if it is an entry, skip_lines is 1"),
    ],
)
def test_the_advice_keeps_a_header_apart_from_what_is_beside_it(tmp_path, text, advice):
    (path := tmp_path / "words.csv").write_text(text)
    with pytest.raises(InvalidArgumentError, match=advice):
        Vocabulary.from_file(path)


@pytest.mark.parametrize("nan", [float("nan"), np.float32("nan")])
@pytest.mark.parametrize("form", [list, lambda x: [x], lambda x: np.array(x, object)])
@pytest.mark.parametrize("mask", [None, 0])
def test_hashing_takes_nan_among_bools_for_a_null(nan, form, mask):
    layer = Hashing(10**6, mask)
    expected = [*layer([True, False]), *layer([None])]
    assert layer(form([True, False, nan])).ravel().tolist() == expected
    assert layer(form([nan, None, True])).ravel().tolist() == [expected[n] for n in (2, 2, 0)]
    with pytest.raises(InvalidArgumentError, match="mix bools"):
        layer(form([True, nan, 1.0]))
    assert layer(mk.ragged([[True, False], [nan]])).values.tolist() == expected
