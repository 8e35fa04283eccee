"""The classes of mk.lookup."""

import collections
import contextlib
import copy
import pickle
import random
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from common import entries

import mapkit as mk
from mapkit import TensorSpec as Spec
from mapkit._native.support import memory
from mapkit.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    OpError,
    ResourceExhaustedError,
)
from mapkit.lookup import (
    DenseHashTable,
    KeyValueTensorInitializer,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Vocabulary,
)

KEY_DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", str, bytes]
VALUE_DTYPES = [*KEY_DTYPES, "c8", "c16"]
COLOURS = {"red": 0, "green": 1, "blue": 2}


def extremes(dtype):
    if dtype in (str, bytes):
        return ["", "é\0" * 9] if dtype is str else [b"", b"\xff\0" * 9]
    kind = np.dtype(dtype).kind
    if kind in "bc":
        return [False, True] if kind == "b" else [1 + 2j, -0.5j]
    limits = np.finfo(dtype) if kind == "f" else np.iinfo(dtype)
    return np.array([limits.min, limits.max], dtype).tolist()


def filled(table):
    table.insert(list(COLOURS), list(COLOURS.values()))
    return table


MAKERS = {
    StaticHashTable: lambda: StaticHashTable(COLOURS, -1, name="t"),
    StaticVocabularyTable: lambda: StaticVocabularyTable(COLOURS, 5, name="t"),
    MutableHashTable: lambda: filled(MutableHashTable(str, mk.int64, -1, name="t")),
    DenseHashTable: lambda: filled(DenseHashTable(str, mk.int64, -1, "<e>", "<d>", name="t")),
    Vocabulary: lambda: Vocabulary.from_corpus([list(COLOURS)]),
}


@pytest.fixture(params=MAKERS)
def table(request):
    return MAKERS[request.param]()


@pytest.fixture(params=[MutableHashTable, DenseHashTable])
def mutable(request):
    return MAKERS[request.param]()


def test_reading(table):
    has_buckets = isinstance(table, StaticVocabularyTable)
    assert table[[["green"], ["teal"]]].tolist() == [[1], [6 if has_buckets else -1]]
    assert table.lookup(["teal", b"red"], default=9).tolist() == [9, 0]
    assert table.lookup(["teal", "red", "plum"], [7, 8, 9]).tolist() == [7, 0, 9]
    assert table.lookup("teal", 0) == 0
    assert table.contains([["red", "teal"]]).tolist() == [[True, False]]
    assert "red" in table and "teal" not in table
    assert (len(table), table.size()) == (3, 8 if has_buckets else 3)
    assert entries(table) == [list(COLOURS), [0, 1, 2]]
    assert (table.key_dtype, table.value_dtype) == (mk.string, mk.int64)
    assert table.nbytes >= len("".join(COLOURS))
    assert repr(table).startswith(f"{type(table).__name__}(str -> int64, size=3")
    assert mk.raw_ops.LookupTableFindV2(table.resource_handle, "blue", -1) == 2


@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0, 3), (2, 1, 3)])
def test_keys_keep_their_shape(table, shape):
    keys = np.full(shape, "green")
    for found, dtype in ((table[keys], np.int64), (table.contains(keys), bool)):
        assert type(found) is np.ndarray and (found.shape, found.dtype) == (shape, dtype)
        assert (found == 1).all()


def test_results_are_the_callers_to_change(table):
    def results():
        found = table["teal"], table[None], table[["red"]], table.contains(["red", None])
        return [*found, table.size(), *table.export()]

    before = [result.tolist() for result in results()]
    for result in results():
        result[...] = 77
    assert [result.tolist() for result in results()] == before


@pytest.mark.parametrize("use", [iter, list, reversed, np.asarray, lambda t: ["red"] in t])
def test_a_table_is_no_sequence(table, use):
    with pytest.raises(TypeError, match=r"export|contains"):
        use(table)


@pytest.mark.parametrize(
    "clone",
    [lambda t: t.copy(), copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))],
    ids=["method", "copy", "deepcopy", "pickle"],
)
def test_copies_are_independent(table, clone):
    other = clone(table)
    assert (repr(other), entries(other)) == (repr(table), entries(table))
    assert other["teal"] == table["teal"]
    if hasattr(other, "insert"):
        other["teal"] = 3
    elif hasattr(other, "add"):
        other.add("teal")
    assert "teal" not in table


def test_saving(table, tmp_path):
    table.save(tmp_path / "table")
    other = mk.load(tmp_path / "table")
    assert (repr(other), entries(other)) == (repr(table), entries(table))


@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize("key_dtype", KEY_DTYPES)
def test_any_key_dtype_goes_with_any_value_dtype(key_dtype, shape):
    keys = extremes(key_dtype)
    keys = [keys, keys[::-1]] if shape else keys
    for value_dtype in VALUE_DTYPES:
        values = extremes(value_dtype)
        values = [[values] * 3, [values[::-1]] * 3] if shape else values
        pairs = KeyValueTensorInitializer(keys[1:], values[1:], key_dtype, value_dtype)
        changing = MutableHashTable(key_dtype, value_dtype, values[0], key_shape=shape)
        changing[keys[1]] = values[1]
        for table in (StaticHashTable(pairs, values[0]), changing):
            assert table[keys].tolist() == values
            assert table[keys].dtype == (object if value_dtype in (str, bytes) else value_dtype)
            assert table.contains(keys).tolist() == [False, True]
            assert entries(table) == [keys[1:], values[1:]]
        changing.clear()
        assert [part.shape for part in changing.export()] == [
            (0, *shape),
            (0, *np.shape(values[0])),
        ]


def test_maps_as_values():
    empty = mk.map_ops.empty_tensor_map()
    table = MutableHashTable(str, mk.variant, empty)
    table["one"] = mk.map_ops.tensor_map_insert(empty, 1, 2)
    assert [len(value) for value in table[["one", "none", None]]] == [1, 0, 0]


@pytest.mark.parametrize(
    ("source", "described"),
    [
        ({1: 0.5}, "int64 -> float64"),
        ({"a": b"x"}, "str -> string"),
        ({b"a": ["x", "y"]}, "string -> str[2]"),
        ({(1, 2): True}, "int64[2] -> bool"),
        (pd.Series(np.float32([1]), ["a"]), "str -> float32"),
        (KeyValueTensorInitializer(np.int8([1]), np.array(["x"])), "int8 -> str"),
        (KeyValueTensorInitializer(pa.array([b"a"]), pl.Series(["x"])), "string -> str"),
    ],
)
def test_the_data_decides_the_dtypes(source, described):
    default = "" if "-> str" in described else False
    assert f"({described}, size=1)" in repr(StaticHashTable(source, default))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_float_keys_compare_by_value(dtype):
    vocabulary = Vocabulary(dtype)
    keys = np.array([0.0, -0.0, np.nan, -np.nan, np.nan, np.inf, -np.inf], dtype)
    keys.view(f"u{keys.itemsize}")[4] += 1  # another payload
    assert vocabulary.add(keys).tolist() == [0, 0, 1, 1, 1, 2, 3]
    assert vocabulary.add(0.1) == vocabulary[np.array(0.1, dtype)] == 4


def test_vectors_of_strings_keep_their_parts_apart():
    keys = [["ab", "c"], ["a", "bc"], ["abc", ""], ["", "abc"], ["a\0", "bc"], ["a", "\0bc"]]
    table = StaticHashTable(KeyValueTensorInitializer(keys, range(6)), -1)
    assert table[[keys[:3], keys[3:]]].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (b"a", "bc") in table and ("c", "ab") not in table
    for wrong in ("a", ["a"], ["a", "b", "c"]):
        with pytest.raises(InvalidArgumentError, match="shape"):
            table[wrong]


@pytest.mark.parametrize(
    ("dtype", "out"),
    [(str, "é"), (np.dtypes.StringDType(), "é"), (bytes, b"\xc3\xa9"), (mk.string, b"\xc3\xa9")],
)
def test_str_and_bytes_are_one_key(dtype, out):
    table = MutableHashTable(dtype, dtype, "é")
    table.insert(["é", "é".encode()], ["x", "é"])
    assert entries(table) == entries(table.copy()) == [[out], [out]]
    assert table[["é", b"\xff"]].tolist() == [out, out]
    raw = mk.raw_ops.LookupTableFindV2(table.resource_handle, ["é"], "")
    assert raw.numpy().tolist() == [b"\xc3\xa9"]


@pytest.mark.parametrize("bad", [b"\xff", b"\xc3", b"\xed\xa0\x80", "\ud800"], ids=ascii)
def test_a_table_of_str_stores_only_utf8(bad):
    table = MutableHashTable(str, str, "")
    for store in (
        lambda: table.insert(["a", bad, b"\xa9"], ["x"] * 3),
        lambda: table.insert(["a", "b"], ["x", bad]),
        lambda: Vocabulary(str).add(bad),
        lambda: StaticHashTable({"a": 0, bad: 1}, 0),
        lambda: MutableHashTable(str, str, bad),
    ):
        with pytest.raises(InvalidArgumentError, match=r"(?i)utf-8"):
            store()
    assert len(table) == 0


def test_arrays_may_change_once_handed_over():
    keys, values, default, reserved = np.array([1]), np.array([[2]]), np.array([3]), np.array(0)
    pairs = KeyValueTensorInitializer(keys, values)
    static = StaticHashTable(pairs, default)
    dense = DenseHashTable(int, int, default, reserved, -1)
    dense.insert(keys, values)
    for each in (keys, values, default, reserved):
        each[...] = 9
    for table in (static, dense, StaticHashTable(pairs, 3)):
        assert table[[1, 9]].tolist() == [[2], [3]]


def test_a_key_repeats_only_with_the_same_value():
    assert len(StaticHashTable(KeyValueTensorInitializer([1, 1], [np.nan, np.nan]), 0)) == 1
    with pytest.raises(FailedPreconditionError, match="same key"):
        StaticHashTable({"a": 1, b"a": 2}, 0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: StaticHashTable({}, 0),
        lambda: StaticHashTable([("a", 1)], 0),
        lambda: StaticHashTable({"a": 1}, 0.5),
        lambda: StaticHashTable({"a": 1}, None),
        lambda: StaticHashTable({"a": [1, 2]}, [0, 0, 0]),
        lambda: StaticHashTable({"a": 1, 2: 3}, 0),
        lambda: StaticHashTable(KeyValueTensorInitializer([1, 2], [1]), 0),
        lambda: StaticVocabularyTable(COLOURS, 0),
        lambda: StaticVocabularyTable({"a": 0.5}, 1),
        lambda: StaticVocabularyTable({0.5: 0}, 1),
        lambda: StaticVocabularyTable({(1, 2): 0}, 1),
        lambda: MutableHashTable(mk.complex64, int, 0),
        lambda: MutableHashTable(int, mk.uint8, -1),
        lambda: MutableHashTable(int, int, 0, key_shape=[2, 2]),
        lambda: MutableHashTable(int, int, 0, key_shape=[None]),
        lambda: DenseHashTable(int, int, 0, 1, 1),
        lambda: DenseHashTable(int, int, 0, [0, 0], 1),
        lambda: Vocabulary("word"),
        lambda: Vocabulary.from_corpus("text"),
        lambda: Vocabulary.from_corpus([["a"]], specials="<pad>"),
        lambda: Vocabulary.from_corpus([["a"]], max_size=1, specials=["x", "y"]),
        lambda: Vocabulary.from_corpus([["a"], [1]]),
    ],
)
def test_bad_constructions(make):
    with pytest.raises(InvalidArgumentError):
        make()


def test_changing(mutable):
    mutable.insert(["teal", "red", "teal"], [7, 8, 9])
    mutable.accumulate(["plum", "green", "plum"], [10, 20, 30])
    mutable.reserve(0)
    assert entries(mutable) == [[*COLOURS, "teal", "plum"], [8, 21, 2, 9, 39]]
    mutable.remove([["red", "red"], ["ocre", "plum"]])
    assert dict(zip(*entries(mutable), strict=True)) == {"green": 21, "blue": 2, "teal": 9}
    handle, small = mutable.resource_handle, mutable.nbytes
    mutable.reserve(50_000)
    assert mutable.nbytes > 50_000 * 8 and len(mutable) == 3
    mutable.clear()
    assert mutable.nbytes <= small and len(mutable) == 0
    mk.raw_ops.LookupTableInsertV2(handle, ["again"], [1])
    assert entries(mutable) == [["again"], [1]]


@pytest.mark.parametrize("dtype", VALUE_DTYPES[1:12] + VALUE_DTYPES[-2:])
def test_accumulate_matches_numpy(dtype):
    rng = np.random.default_rng(0)
    keys, deltas = rng.integers(0, 25, 300), rng.integers(0, 4, (300, 2)).astype(dtype)
    table, expected = MutableHashTable(int, dtype, [1, 2]), np.array([[1, 2]] * 25, dtype)
    for each in (deltas, deltas[0]):
        table.accumulate(keys, each)
        np.add.at(expected, keys, each)
    assert table[range(25)].tolist() == expected.tolist()


@pytest.mark.parametrize(("empty", "deleted", "key"), [(0, -1, 5), ([0, 0], [0, 1], [1, 0])])
def test_reserved_keys(empty, deleted, key):
    table = DenseHashTable(int, float, 0, empty, deleted, initial_num_buckets=4)
    table.insert_or_assign([key], [1])
    for each in (table, table.copy()):
        for keys in ([key, empty], [key, deleted]):
            for method, *rest in [[each.lookup], [each.erase], [each.insert, [2, 2]]]:
                with pytest.raises(InvalidArgumentError, match="_key"):
                    method(keys, *rest)
            assert each.contains(keys).tolist() == [True, False]
        assert entries(each) == [[key], [1]]


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("insert", (["red", "new"], [5])),
        ("insert", (["red", "new"], [5, 0.5])),
        ("insert", (["red", "new"], [5, 2**63])),
        ("insert", (["red", "new"], [5, None])),
        ("insert", (["red", "new", 1], [5, 5, 5])),
        ("accumulate", (["red", "new"], [5, 5, 5])),
        ("accumulate", (["red", "new", b"\xff"], 5)),
        ("accumulate", (["red", "new"], 0.5)),
        ("remove", (["red", 1],)),
        ("remove", ([["red"], []],)),
        ("reserve", (-1,)),
        ("reserve", (2**40,)),
        ("lookup", (["red", None], [1, 2, 3])),
    ],
)
def test_a_failed_call_changes_nothing(mutable, method, arguments):
    with pytest.raises(OpError):
        getattr(mutable, method)(*arguments)
    assert entries(mutable) == [list(COLOURS), [0, 1, 2]]


@pytest.mark.parametrize(
    ("make", "methods"),
    [
        (lambda: MutableHashTable(int, int, 0), "lookup contains remove insert accumulate"),
        (lambda: StaticVocabularyTable({1: 0}, 1), "lookup"),
        (lambda: Vocabulary(int), "add"),
    ],
)
@pytest.mark.parametrize(("key", "given"), [("a", "strings"), (mk.constant(1), "int32")])
def test_keys_of_another_kind_are_named_plainly(make, methods, key, given):
    words = f"^The keys are {given}, but the table holds int64 keys.$"
    for method in methods.split():
        values = [[1]] * (method in ("insert", "accumulate"))
        with pytest.raises(InvalidArgumentError, match=words):
            getattr(make(), method)([key], *values)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda table, value: table.insert([1], [value]), "values"),
        (lambda table, value: table.accumulate([1], value), "deltas"),
        (lambda table, value: table.lookup([1], default=value), "defaults"),
        (lambda table, value: table.lookup([1, None], default=value), "defaults"),
    ],
)
@pytest.mark.parametrize(("value", "given"), [("a", "strings"), (0.5j, "complex128")])
def test_values_of_another_kind_are_named_plainly(call, name, value, given):
    words = rf"^The {name} are {given}, but the table holds int64 values\.$"
    with pytest.raises(InvalidArgumentError, match=words):
        call(MutableHashTable(int, int, 0), value)
    with pytest.raises(InvalidArgumentError, match=rf"^{name}.* is 0.5, which int64 cannot hold"):
        call(MutableHashTable(int, int, 0), 0.5)


def test_del_removes_those_that_are_there():
    table = MutableHashTable(str, int, 0)
    table[["a", "b", "c"]] = [1, 2, 3]
    del table["a"], table[["c", "d"]]
    assert [part.tolist() for part in table.export()] == [["b"], [2]]


@pytest.mark.parametrize("ids", [["x"], [0.5], np.int32([0]), [[0, 1]]], ids=str)
def test_buckets_need_scalar_int64_ids(ids):
    with pytest.raises(InvalidArgumentError, match="scalar int64 ids"):
        StaticVocabularyTable(KeyValueTensorInitializer(["a"], ids), 1)


@pytest.mark.parametrize("method", ["insert", "accumulate", "add"])
def test_running_out_of_memory_changes_nothing(method):
    keys = ["red", *(f"a longer key {i}" for i in range(3000))]
    arguments = [keys] if method == "add" else [keys, np.full(len(keys), 5)]
    for allowed in range(200):
        table = MAKERS[Vocabulary if method == "add" else MutableHashTable]()
        memory.fail_allocation(allowed)
        try:
            getattr(table, method)(*arguments)
            break
        except ResourceExhaustedError:
            pass
        finally:
            memory.fail_allocation(None)
        assert entries(table) == [list(COLOURS), [0, 1, 2]]
    assert allowed > 0 and len(table) == 3003


@pytest.mark.parametrize(
    ("dtype", "key_shape", "key_of"),
    [
        (mk.int64, (), lambda i: (i - 900) << 40),
        (mk.float32, (), lambda i: i / 8),
        (str, (), lambda i: f"{i}" + "é" * (i % 23)),
        (mk.int16, (3,), lambda i: (i % 7, i // 7, -1)),
        (bytes, (2,), lambda i: (b"x" * (i % 9), b"%d" % (i // 9))),
    ],
)
def test_against_a_dict(dtype, key_shape, key_of, probe):
    rng, model, is_ordered = random.Random(0), {}, True
    table = MutableHashTable(dtype, int, -3, key_shape=key_shape)
    for _ in range(80):
        keys = [key_of(rng.randrange(2000)) for _ in range(rng.choice([1, 2, 30, 1100]))]
        values = [rng.randrange(-99, 99) for _ in keys]
        assert table[keys].tolist() == [model.get(key, -3) for key in keys]
        assert table.contains(keys).tolist() == [key in model for key in keys]
        step = rng.choices(["insert", "accumulate", "remove", "clear", "copy"], [6, 6, 4, 1, 1])[0]
        if step == "insert":
            table[keys] = values
            model.update(zip(keys, values, strict=True))
        elif step == "accumulate":
            table.accumulate(keys, values)
            for key, value in zip(keys, values, strict=True):
                model[key] = model.get(key, -3) + value
        elif step == "remove":
            table.remove(keys)
            gone, is_ordered = set(keys), False
            model = {key: value for key, value in model.items() if key not in gone}
        elif step == "clear":
            table.clear()
            model, is_ordered = {}, True
        else:
            table = table.copy()
        keys, values = entries(table)
        pairs = list(zip(map(tuple, keys) if key_shape else keys, values, strict=True))
        assert pairs == list(model.items()) if is_ordered else dict(pairs) == model
        assert len(table) == len(model)


@pytest.mark.parametrize("shape", [(), (None, 3), None])
def test_shapes_of_reading(table, shape):
    keys = Spec(shape, mk.string)
    assert mk.eval_shape(table.lookup, keys) == Spec(shape, mk.int64)
    assert mk.eval_shape(lambda k: table[k], keys) == Spec(shape, mk.int64)
    assert mk.eval_shape(table.lookup, keys, Spec((), mk.int64)) == Spec(shape, mk.int64)
    assert mk.eval_shape(table.contains, keys) == Spec(shape, mk.bool)
    assert mk.eval_shape(table.size) == Spec((), mk.int64)
    assert mk.eval_shape(table.export) == (Spec((None,), mk.string), Spec((None,), mk.int64))
    assert mk.eval_shape(lambda: table[["red", None]]) == Spec((2,), mk.int64)
    with pytest.raises(InvalidArgumentError):
        mk.eval_shape(table.lookup, Spec(shape, mk.int64))


def test_shapes_of_changing(mutable):
    def change(keys, values):
        mutable.insert(keys, values)
        mutable.accumulate(keys, values)
        mutable.remove(keys)
        mutable["new"] = 1
        mutable.remove(["red", None])
        mutable.reserve(10**6)
        mutable.clear()

    nbytes = mutable.nbytes
    assert mk.eval_shape(change, Spec((2,), mk.string), Spec((None,), mk.int64)) is None
    with pytest.raises(InvalidArgumentError, match="shape"):
        mk.eval_shape(change, Spec((2,), mk.string), Spec((3,), mk.int64))
    assert entries(mutable) == [list(COLOURS), [0, 1, 2]] and mutable.nbytes == nbytes


def test_shapes_of_vectors():
    table = MutableHashTable(int, mk.float32, np.zeros((4, 1)), key_shape=[2])
    assert mk.eval_shape(table.lookup, Spec((None, 2), int)) == Spec((None, 4, 1), mk.float32)
    assert mk.eval_shape(table.contains, Spec((5, None), int)) == Spec((5,), mk.bool)
    assert mk.eval_shape(table.export) == (Spec((None, 2), int), Spec((None, 4, 1), mk.float32))
    with pytest.raises(InvalidArgumentError):
        mk.eval_shape(table.lookup, Spec((None, 3), int))


def test_shapes_of_a_vocabulary():
    vocabulary = Vocabulary(str)
    assert mk.eval_shape(vocabulary.add, Spec((None, 2), mk.string)) == Spec((None, 2), int)
    assert mk.eval_shape(lambda: vocabulary.add(["a"])) == Spec((1,), int)
    assert mk.eval_shape(vocabulary.keys, Spec((3,), int)) == Spec((3,), mk.string)
    assert mk.eval_shape(vocabulary.keys) == Spec((None,), mk.string)
    assert len(vocabulary) == 0


@pytest.mark.parametrize("kind", MAKERS)
def test_shapes_of_a_table_made_inside(kind):
    assert mk.eval_shape(lambda k: MAKERS[kind]()[k], Spec((4,), mk.string)) == Spec((4,), int)


@pytest.mark.parametrize("use", ["copy", "from_file"])
def test_shapes_of_a_table_derived_inside(use, tmp_path):
    (tmp_path / "words").write_text("a\n")
    table = Vocabulary(str)
    make = table.copy if use == "copy" else lambda: Vocabulary.from_file(tmp_path / "words")
    assert mk.eval_shape(lambda k: make()[k], Spec((4,), mk.string)) == Spec((4,), int)


def test_vocabulary():
    vocabulary = Vocabulary(str, name="words")
    assert vocabulary.keys().tolist() == []
    assert vocabulary.add([["b", "a"], [b"b", ""]]).tolist() == [[0, 1], [0, 2]]
    assert vocabulary[["c", "a"]].tolist() == [-1, 1] and vocabulary.add("c") == 3
    assert vocabulary.keys([[3], [0]]).tolist() == [["c"], ["b"]] and vocabulary.keys(1) == "a"
    for ids in (-1, [0, 4], [None], [2**64], [0.5]):
        with pytest.raises(OpError):
            vocabulary.keys(ids)
    with pytest.raises(OpError):
        mk.raw_ops.LookupTableRemoveV2(vocabulary.resource_handle, ["b"])
    assert vocabulary.keys().tolist() == ["b", "a", "", "c"]


@pytest.mark.parametrize("count", [1, 1023, 1024, 1025, 40_000])
@pytest.mark.parametrize("dtype", [int, str])
def test_vocabulary_matches_factorize(dtype, count):
    keys = np.random.default_rng(count).integers(0, count, count).astype(dtype)
    vocabulary, (ids, distinct) = Vocabulary(dtype), pd.factorize(keys)
    assert vocabulary.add(keys).tolist() == vocabulary[keys].tolist() == ids.tolist()
    assert vocabulary.keys().tolist() == distinct.tolist()


@pytest.mark.parametrize("specials", [[], ["<pad>", "w2", "<pad>", "w40"]])
@pytest.mark.parametrize(("min_count", "max_size"), [(1, None), (3, None), (2, 9), (999, 3)])
def test_from_corpus_matches_a_counter(min_count, max_size, specials):
    rng = np.random.default_rng(0)
    batches = [[f"w{i}" for i in rng.zipf(1.4, size)] for size in (0, 200, 1, 0, 300)]
    counts = collections.Counter(word for batch in batches for word in batch)
    common = [word for word, count in counts.most_common() if count >= min_count]
    vocabulary = Vocabulary.from_corpus(iter(batches), min_count, max_size, specials)
    assert vocabulary.keys().tolist() == list(dict.fromkeys(specials + common))[:max_size]


@pytest.mark.parametrize(
    ("batches", "options", "keys"),
    [
        ([], {}, []),
        ([], {"specials": [5]}, [5]),
        ([[], [[1, 2], [2, 3]]], {}, [2, 1, 3]),
        ([[b"\xff"]], {}, [b"\xff"]),
        ([["a"]], {"key_dtype": bytes, "specials": ["x"]}, [b"x", b"a"]),
        ([pa.array(["a"]), pl.Series(["b"]), pd.Series(["b"])], {}, ["b", "a"]),
    ],
)
def test_the_dtype_of_a_corpus(batches, options, keys):
    assert Vocabulary.from_corpus(batches, **options).keys().tolist() == keys


@pytest.mark.parametrize("form", [pd.Series, pl.Series, pa.array])
def test_a_column_of_documents_is_a_corpus(form):
    documents = form([["to", "be"], ["or", "not", "to"]])
    assert Vocabulary.from_corpus(documents).keys().tolist() == ["to", "be", "or", "not"]


@pytest.mark.parametrize(("form", "total"), [(list, 3), (iter, None)])
def test_progress_in_batches(form, total):
    calls = []
    Vocabulary.from_corpus(form([["a"], [], ["b"]]), progress=lambda *call: calls.append(call))
    assert calls[-3:] == [(1, total), (2, total), (3, total)]


def test_progress_in_bytes(tmp_path):
    calls, size = [], (tmp_path / "words").write_text("".join(f"{i:099}\n" for i in range(9000)))
    Vocabulary.from_file(tmp_path / "words", progress=lambda *call: calls.append(call))
    assert calls == sorted(calls) and calls[0][0] < size and calls[-1] == (size, size)


def test_the_bar_goes_to_standard_error_when_asked(capsys):
    for progress in (None, False, True):
        Vocabulary.from_corpus([["a"]], progress=progress)
        out, err = capsys.readouterr()
        assert not out and ("100%" in err.split("\r")[-1] if progress else not err)


def test_the_bar_is_imported_late_and_leaves_nothing_behind():
    script = """if True:
        import multiprocessing, sys, threading
        from mapkit.lookup import Vocabulary
        Vocabulary.from_corpus([["a"]], progress=lambda done, total: None)
        assert "tqdm" not in sys.modules
        Vocabulary.from_corpus([["a"]], progress=True)
        assert threading.active_count() == 1 and sys.modules["tqdm"].tqdm.monitor_interval
        assert multiprocessing.get_start_method(allow_none=True) is None
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError, OSError, UnicodeError])
def test_a_progress_function_stops_the_work(error, tmp_path):
    def stop(done, total):
        raise error("enough")

    (tmp_path / "words").write_text("a\n")
    for make, source in ((Vocabulary.from_file, tmp_path / "words"), (Vocabulary.from_corpus, [])):
        with pytest.raises(error, match=r"^enough$"):
            make(source, progress=stop)
        make(source)


@pytest.mark.parametrize(
    "call", ["from_corpus(itertools.repeat(['a'] * 1000)", "from_file('/dev/stdin'"]
)
def test_ctrl_c_stops_endless_work(call):
    script = f"""if True:
        import itertools, signal, sys, mapkit as mk
        signal.signal(signal.SIGINT, signal.default_int_handler)
        begun = []
        def announce(done, total):
            begun or begun.append(print("begun", flush=True))
        try:
            mk.lookup.Vocabulary.{call}, progress=announce)
        except KeyboardInterrupt:
            sys.exit(42 + int(mk.lookup.Vocabulary(str).add("a")))
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            if "stdin" in call:
                child.stdin.write(b"word\n" * 60_000)  # over one block, and the pipe stays open
                child.stdin.flush()
            assert child.stdout.readline() == b"begun\n"
            for _ in range(9):  # a signal just before a read blocks is not seen until the next
                child.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(timeout=2)
                    break
            assert child.returncode == 42
        finally:
            child.kill()
