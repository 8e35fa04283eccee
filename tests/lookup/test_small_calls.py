"""Small calls take a compiled shortcut. Nothing but their speed may show that."""

import sys
import threading

import numpy as np
import pytest
from common import both_key_dtypes, both_modes, column, entries
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit.errors import InvalidArgumentError, OpError
from mapkit.lookup import (
    DenseHashTable,
    KeyValueTensorInitializer,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Vocabulary,
)


def tables_of(key_dtype):
    keys, ids = column(key_dtype, range(5)), list(range(5))
    source = KeyValueTensorInitializer(keys, ids, key_dtype)
    mutable = MutableHashTable(key_dtype, mk.int64, -1)
    dense = DenseHashTable(key_dtype, mk.int64, -1, *column(key_dtype, [100, 101]))
    vocabulary = Vocabulary(key_dtype)
    mutable[keys] = dense[keys] = vocabulary.add(keys)
    return [
        StaticHashTable(source, -1),
        StaticVocabularyTable(source, 7),
        mutable,
        dense,
        vocabulary,
    ]


@both_key_dtypes
@both_modes
def test_get_answers_as_a_dict_does(key_dtype, mmap, tmp_path):
    present, absent = column(key_dtype, [3, 9])
    for table in tables_of(key_dtype):
        table.save(tmp_path / "table")
        for each in (table, mk.load(tmp_path / "table", mmap)):
            assert type(each.get(present)) is int
            assert (each.get(present), each.get(present, "none")) == (3, 3)
            assert (each.get(absent), each.get(absent, "none")) == (None, "none")
            assert each.get(None, default=5) == 5


@both_modes
@pytest.mark.parametrize(
    "values",
    [[-1, 2**40], [0.5, 0.0], [True, False], [1j, 0j], ["é", ""], [b"\xff", b""], [[1, 2], [0, 0]]],
)
@pytest.mark.parametrize("keys", [[4, 5], ["a", "b"], [0.5, 1.5], [(1, 2), (3, 4)]])
def test_get_gives_python_values_even_those_that_equal_the_default(keys, values, mmap, tmp_path):
    StaticHashTable(dict(zip(keys, values, strict=True)), values[1]).save(tmp_path / "table")
    table = mk.load(tmp_path / "table", mmap)
    found = [table.get(key) for key in keys]
    assert (found, type(found[0])) == (values, type(values[0]))


def test_get_gives_an_embedding_row_and_a_stored_map():
    embedding = mk.Embedding(2, optimizer=mk.optimizers.SGD())
    embedding.assign([7], [[0, 1]])
    assert (embedding.get(7), embedding.get(8), len(embedding)) == ([0, 1], None, 1)
    maps = MutableHashTable(mk.int64, mk.variant, mk.TensorMap())
    maps[1] = mk.map_ops.tensor_map_insert(mk.TensorMap(), "a", 2)
    assert (int(maps.get(1)["a"]), maps.get(2)) == (2, None)


def test_get_refuses_what_lookup_refuses_and_several_keys():
    table = StaticHashTable({1: 2}, -1)
    assert table.get(2**70) is None
    with pytest.raises(InvalidArgumentError, match="keys are strings"):
        table.get("1")
    with pytest.raises(TypeError, match="one key"):
        table.get([1])
    with pytest.raises(InvalidArgumentError, match="empty_key"):
        DenseHashTable(mk.int64, mk.int64, 0, -1, -2).get(-1)


def outcome(call):
    try:
        result = call()
    except (OpError, TypeError) as error:
        return type(error), str(error)
    return (result.dtype, result.shape, result.tolist()) if hasattr(result, "dtype") else result


def without_shortcuts(call):
    """They stand aside while any thread infers shapes."""
    started, done = threading.Event(), threading.Event()
    thread = threading.Thread(target=mk.eval_shape, args=[lambda: started.set() or done.wait()])
    thread.start()
    started.wait()
    try:
        return call()
    finally:
        done.set()
        thread.join()


EDGES = [-(2**63) - 1, -(2**63), -129, -128, -1, 100, 127, 128, 255, 256, 2**63, 2**64 - 1, 2**64]
KEY = st.one_of(
    st.integers(0, 6),
    st.sampled_from([*EDGES, None, True, 1.0, np.int64(2), np.uint8(2), b"\xff", "\ud800"]),
    st.sampled_from([*column(str, [*range(7), 100]), "0é".encode(), "x" * 3000]),
)
ARRAY = st.builds(
    lambda numbers, dtype, shape: np.array(numbers, dtype).reshape(shape)[::-1],
    st.lists(st.integers(0, 101), min_size=4, max_size=4),
    st.sampled_from(["i1", "u1", "i4", "i8", "u8", ">i8", "?", "f8"]),
    st.sampled_from([(4,), (2, 2)]),
)
KEYS = KEY | ARRAY | st.lists(KEY, max_size=3) | st.lists(st.integers(0, 6), max_size=4).map(tuple)
METHODS = ["lookup", "__getitem__", "contains", "__contains__", "get", "add", "remove"]
CALL = st.one_of(
    st.tuples(st.sampled_from(METHODS), KEYS),
    st.tuples(
        st.sampled_from(["lookup", "insert", "accumulate"]),
        KEYS,
        st.sampled_from([5, 0.5, 2**63, [5], [5, 6], "a", np.arange(4), np.int32(3)]),
    ),
)


@pytest.mark.parametrize("key_dtype", [mk.int64, mk.uint64, mk.int8, mk.uint8, str])
@given(calls=st.lists(CALL, min_size=4, max_size=8))
def test_shortcuts_give_the_results_and_errors_of_the_ops(key_dtype, calls):
    def run():
        return [
            [outcome(lambda t=t, c=c: getattr(t, c[0])(*c[1:])) for c in calls if hasattr(t, c[0])]
            + entries(t)
            for t in tables_of(key_dtype)
        ]

    assert run() == without_shortcuts(run)


def test_brackets_and_in_follow_a_subclass():
    class Folding(StaticHashTable):
        def lookup(self, keys, default=None):
            return super().lookup(keys.lower(), default)

        def contains(self, keys):
            return super().contains(keys.lower())

    table = Folding({"a": 1}, 0)
    assert table["A"] == 1
    assert "A" in table


@both_key_dtypes
def test_small_calls_keep_the_gil(key_dtype):
    """With a long switch interval, the other thread gets a turn only if a call lets go of it."""
    table, keys = MutableHashTable(key_dtype, mk.int64, 0), column(key_dtype, range(8))
    turns, go = [], threading.Event()

    def calls():
        table[keys[0]] = 1
        table.accumulate(keys, 1)
        table.remove(keys[:2])
        mk.raw_ops.LookupTableFindV2(table.resource_handle, keys, 0)
        return table[keys], table.contains(keys), table.get(keys[3]), len(table)

    calls()  # the first imports modules
    interval, other = (
        sys.getswitchinterval(),
        threading.Thread(target=lambda: turns.append(go.wait())),
    )
    sys.setswitchinterval(60)
    try:
        other.start()
        go.set()
        for _ in range(3000):
            calls()
        assert not turns
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize("step, most", [(1, 27), (-1, 35), (2**40, 35)])
def test_a_static_table_holds_each_fact_once(step, most):
    keys = np.random.default_rng(0).integers(-(2**63), 2**63, 3_000_000)
    values = step * np.arange(len(keys))
    table = StaticHashTable(KeyValueTensorInitializer(keys, values), -1)
    assert table.nbytes <= most * len(keys)
    np.testing.assert_array_equal(table.export(), [keys, values])


@pytest.mark.parametrize("position", [1, 3000, 4999])
def test_a_repeated_key_is_found_wherever_it_is(position, probe):
    keys = np.arange(5000) * 7
    keys[position] = 0
    assert entries(StaticHashTable(KeyValueTensorInitializer(keys, keys), -1))[0] == [
        0,
        *keys[keys > 0],
    ]
    with pytest.raises(mk.errors.FailedPreconditionError, match="different value"):
        StaticHashTable(KeyValueTensorInitializer(keys, np.arange(5000)), -1)


def test_a_corpus_of_short_documents_counts_as_one_batch_does():
    words = np.array([f"w{n}" for n in np.random.default_rng(0).zipf(1.5, 30_000)], object)
    forms = [list, list, tuple, np.array, lambda part: [part.tolist()]]
    documents = [forms[n % 997 % 5](part) for n, part in enumerate(words.reshape(-1, 10))]
    expected = Vocabulary.from_corpus([words]).keys().tolist()
    assert Vocabulary.from_corpus(iter([[], *documents, []])).keys().tolist() == expected
    with pytest.raises(InvalidArgumentError, match=r"keys\[1\] is null"):
        Vocabulary.from_corpus([["a"], ["b"], ["c", None]])


def test_a_corpus_may_refill_one_list():
    def documents(buffer):
        for word in "abcb":
            buffer[:] = [word]
            yield buffer

    assert Vocabulary.from_corpus(documents([])).keys().tolist() == ["b", "a", "c"]


EDGES = [0, 1, -1, 2**24 + 1, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63), 2**64, 0.1, 2.0, 3e38, 1e39]


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64", "uint8"])
@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from(["a", b"a", "b", b"\xff"]), st.sampled_from(EDGES))
    )
)
def test_one_key_changes_as_a_batch_of_one_does(dtype, changes):
    def outcome(table, adds, key, value):
        try:
            (table.accumulate if adds else table.__setitem__)(key, value)
        except InvalidArgumentError:
            return "refused", entries(table)
        return table[key].dtype, table[key].ravel().tolist(), entries(table)

    alone, batched = (MutableHashTable(str, dtype, 1) for _ in range(2))
    for adds, key, value in changes:
        expected = outcome(batched, adds, np.array([key], object), np.array([value], object))
        np.testing.assert_equal(outcome(alone, adds, key, value), expected)


def test_one_key_leaves_a_copy_and_a_mapped_table_alone(tmp_path):
    (table := MutableHashTable(int, int, 0))[1] = 2
    (words := Vocabulary(str)).add("a")
    twin = table.copy()
    table[1] = 3
    table.accumulate(1, 1)
    assert (twin[1], table[1]) == (2, 4)
    for each, change in [(table, lambda x: x.__setitem__(1, 5)), (words, lambda x: x.add("a"))]:
        each.save(tmp_path / "file")
        with pytest.raises(mk.errors.FailedPreconditionError, match="read-only"):
            change(mk.load(tmp_path / "file", mmap=True))


def test_a_subclass_sees_every_assignment():
    class Folding(MutableHashTable):
        def insert(self, keys, values):
            super().insert(keys.lower(), values)

    (table := Folding(str, int, 0))["A"] = 1
    assert entries(table) == [["a"], [1]]
    del table["a"]
    assert len(table) == 0
