"""Inputs that change during a call: by another thread, or by their own conversion."""

import contextlib
import gc
import itertools
import warnings
from collections.abc import Sequence

import numpy as np
import pytest
from threads import in_time, repeating

import mapkit as mk
from mapkit import list_ops, raw_ops
from mapkit.errors import OpError

COUNT = 3000
pytestmark = pytest.mark.usefixtures("switch_threads_often")


def assert_sound(table):
    """Each row is reached by its own key, and by no other."""
    keys, values = table.export()
    assert len(keys) == len(table) == len(np.unique(keys, axis=0 if keys.ndim > 1 else None))
    np.testing.assert_array_equal(table.lookup(keys), values)


def words(turn):
    return [f"a key of turn {turn % 7}, number {n}" for n in range(COUNT)]


def numbers(turn):
    return np.arange(COUNT) + turn % 7 * 1000


FORMS = {  # the table's keys, and the keys of each turn
    "int64": (mk.int64, (), numbers),
    "vectors": (mk.int64, (3,), lambda turn: numbers(turn).repeat(3).reshape(-1, 3)),
    "floats": (mk.float64, (), lambda turn: numbers(turn) / 2),
    "list of ints": (mk.int64, (), lambda turn: numbers(turn).tolist()),
    "list of str": (str, (), words),
    "objects": (str, (), lambda turn: np.array(words(turn), object)),
    "U": (str, (), lambda turn: np.array(words(turn))),
    "StringDType": (str, (), lambda turn: np.array(words(turn), "T")),
}


@pytest.mark.parametrize("form", FORMS)
def test_keys_that_another_thread_overwrites(form):
    dtype, shape, keys_of = FORMS[form]
    table = mk.lookup.MutableHashTable(dtype, mk.int64, -1, key_shape=shape)
    keys, versions = keys_of(0), [keys_of(turn) for turn in range(7)]

    def overwrite(turn):
        keys[:] = versions[turn % 7]

    with repeating(overwrite):
        for _ in range(15):
            table[keys] = np.arange(COUNT)
            assert table[keys].shape == (COUNT,)
            table.accumulate(keys, 1)
            table.remove(keys)
    assert_sound(table)


@pytest.mark.parametrize("items", [words, lambda turn: [*numbers(turn) * 1.5], numbers])
def test_a_list_that_another_thread_empties_and_fills(items):
    keys = list(items(0))
    vocabulary = mk.lookup.Vocabulary(type(keys[0]))

    def refill(turn):
        keys.clear()  # which frees the items too
        keys.extend(items(turn))

    with repeating(refill):
        for call in [vocabulary.add, vocabulary.lookup, mk.constant] * 15:
            with contextlib.suppress(OpError):
                call(keys)
    assert_sound(vocabulary)


def test_pairs_that_change_while_they_initialize_a_table():
    keys, values = np.arange(50_000) // 2, np.zeros(50_000, np.int64)

    def overwrite(turn):
        keys[:] = np.arange(50_000) // (2 + turn % 5) + turn

    with repeating(overwrite):
        for _ in range(15):
            table = raw_ops.AnonymousHashTable(mk.int64, mk.int64)
            raw_ops.InitializeTableV2(table, keys, values)
            stored, _ = raw_ops.LookupTableExportV2(table, mk.int64, mk.int64)
            assert not raw_ops.LookupTableFindV2(table, stored, -1).numpy().any()


def test_bags_and_indices_that_another_thread_overwrites():
    embedding = mk.Embedding(4, optimizer=mk.optimizers.SGD(0.1), max_size=COUNT)
    keys, splits, positions = numbers(0), np.array([0, 9, COUNT]), np.zeros(COUNT, np.int32)
    indices, rows = np.zeros((COUNT, 1), np.int64), np.ones((COUNT, 4), np.float32)
    elements = list_ops.tensor_list_from_tensor(rows, [4])

    def overwrite(turn):
        wild = [0, 2**30, 1, -(2**30)][turn % 4]
        keys[:], splits[1], positions[:], indices[:] = numbers(turn), wild, wild, wild

    calls = [
        lambda: embedding(keys, row_splits=splits),
        lambda: raw_ops.EmbeddingBags(embedding.resource_handle, keys, splits, 1.0),
        lambda: embedding.apply_gradients(mk.SparseGradient(keys, rows)),
        lambda: list_ops.tensor_list_gather(elements, positions, mk.float32),
        lambda: raw_ops.SparseSlice(indices, keys, [2], [0], [1]),
        lambda: raw_ops.SparseSliceGrad(rows[:, 0], indices, [0], indices),
    ]
    with repeating(overwrite):
        for call in calls * 40:
            with contextlib.suppress(OpError, ValueError, IndexError):
                call()
    assert_sound(embedding)


class Acting:
    """Stands for some keys, and does something whenever they are read."""

    def __init__(self, keys, act):
        self.keys, self.act = keys, act


class ActingArray(Acting):
    def __array__(self, dtype=None, copy=None):
        self.act()
        return np.asarray(self.keys, dtype)


class ActingSequence(Acting, Sequence):
    def __len__(self):
        return len(self.keys)

    def __getitem__(self, position):
        self.act()
        return self.keys[position]


def acting_generator(keys, act):
    for key in keys:
        act()
        yield key


def acting_rows(keys, act):
    return [ActingArray(keys, act)]


@pytest.mark.parametrize("form", [ActingArray, ActingSequence, acting_generator, acting_rows])
@pytest.mark.parametrize("method", ["lookup", "contains", "remove", "insert", "accumulate"])
def test_keys_whose_conversion_changes_the_table(form, method):
    table, turns = mk.lookup.MutableHashTable(mk.int64, mk.int64, -1), itertools.count(1)

    def rebuild():
        table.clear()
        keys = np.arange(100 * next(turns))
        table[keys] = keys

    values = [np.reshape([7, 7], np.shape(form([1, 2], int)) or 2)]
    arguments = values if method in ("insert", "accumulate") else []
    found = in_time(lambda: getattr(table, method)(form([1, 2], rebuild), *arguments))
    expected = {"remove": [-1, -1], "insert": [7, 7], "accumulate": [8, 9]}.get(method, [1, 2])
    assert table[[1, 2]].tolist() == expected
    assert found is None or found.ravel().tolist() in ([1, 2], [True, True])
    assert_sound(table)


@pytest.mark.parametrize("first", [[1], ["a"]])
@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize("grows", [False, True])
def test_a_key_whose_conversion_changes_its_own_list(first, depth, grows):
    table = mk.lookup.Vocabulary(type(first[0]))

    def hostile():
        def change():
            rows.extend([first] * 5000) if grows else rows.clear()

        rows = [list(first), ActingArray(first, change), *(list(first) for _ in range(5000))]
        return [rows] if depth else rows

    for call in (table.add, mk.constant):
        with contextlib.suppress(OpError):
            call(hostile())
    assert table.keys().tolist() in ([], first)


@pytest.mark.parametrize("call", [mk.Tensor.__getitem__, mk.Tensor.reshape, mk.Tensor.transpose])
def test_an_index_or_a_shape_that_empties_itself(call):
    class Emptying:
        def __index__(self):
            sizes.clear()
            return 1

        def __array__(self, dtype=None, copy=None):
            return np.array(self.__index__(), dtype)

    sizes = [Emptying(), *[1] * 40]
    with contextlib.suppress(TypeError, ValueError, IndexError):
        call(mk.constant(np.ones((2,) + (1,) * 40)), sizes)
    assert not sizes


def test_an_array_whose_dtype_a_later_argument_changes():
    rows = np.ones(2, np.float32)

    def change():
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            rows.dtype = np.int32

    elements = raw_ops.TensorListFromTensor(rows, ActingArray(np.int32(-1), change))
    assert elements[0].dtype == mk.float32 and elements[0].item() == 1


def test_ids_while_another_thread_adds_their_keys():
    vocabulary = mk.lookup.Vocabulary(mk.int64)
    with repeating(lambda turn: vocabulary.add(np.arange(500) + 500 * min(turn, 2000))):
        for _ in range(60):
            keys = len(vocabulary) + np.arange(5000)
            ids = raw_ops.LookupTableFindOrHash(vocabulary.resource_handle, keys, 5)
            assert ids.numpy().min() >= 0


@pytest.mark.parametrize("dtype", [mk.string, mk.int64, mk.variant], ids=str)
def test_a_pickled_tensor_of_other_objects(dtype):
    restore, _ = mk.constant("a").__reduce__()
    with pytest.raises(TypeError):
        restore(np.array([1, None], object), dtype)


def test_a_finalizer_that_writes_to_the_table_during_any_call():
    table, keys = mk.lookup.MutableHashTable(str, str, ""), words(0)[:50]

    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            table["finalized"] = "yes"
            if gc.get_threshold()[0] == 1:
                Garbage()  # for the next collection

    def work():
        Garbage()
        for _ in range(5):
            table[keys] = keys
            assert table[keys].tolist() == keys == table.copy()[keys].tolist()
            table.remove(table.export()[0][::2])

    thresholds = gc.get_threshold()
    gc.set_threshold(1, 1, 10**9)
    try:
        in_time(work)
    finally:
        gc.set_threshold(*thresholds)
        gc.collect()
    assert table["finalized"] == "yes"
    assert_sound(table)
