"""Pickles, copies, other processes, and the memory that tables hold."""

import copy
import gc
import multiprocessing
import operator
import os
import pickle
import subprocess
import sys
import typing
import weakref
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pytest

import mapkit as mk
from mapkit._native.support.memory import allocated_bytes
from mapkit._saving.file_format import SavedFile
from mapkit.lookup import KeyValueTensorInitializer, MutableHashTable, StaticHashTable, Vocabulary

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

KINDS = ["static", "buckets", "mutable", "dense", "vocabulary", "empty"]
DUPLICATORS = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda table: pickle.loads(pickle.dumps(table)),
}
every_kind = pytest.mark.parametrize("kind", KINDS)
every_duplicator = pytest.mark.parametrize("duplicate", DUPLICATORS.values(), ids=DUPLICATORS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.safetensors"


def make(kind):
    """A table, and queries of which the last misses."""
    words = ["a", "a longer key", "é", "absent"]
    if kind == "static":
        return StaticHashTable(dict(zip(words, ["x", "", "ü"], strict=False)), "?"), words
    if kind == "buckets":
        return mk.lookup.StaticVocabularyTable({7: 0, -(2**63): 1}, 1000), [7, -(2**63), 8]
    if kind == "vocabulary":
        return Vocabulary.from_corpus([words[:3]]), words
    if kind == "empty":
        return MutableHashTable(mk.string, mk.string, [b"", b"\xff"], key_shape=[1]), [["a"]]
    if kind == "mutable":
        table, keys = MutableHashTable(mk.float16, mk.complex64, [1j, 2]), [0.5, -1.0, 3.0]
    else:
        table = mk.lookup.DenseHashTable(mk.int32, mk.int8, [1, 2], [-1, -1], [-2, -2])
        keys = [[1, 2], [3, 4], [0, 0]]
    table.insert(keys[:2], [[3, 4], [5, 6]])
    return table, keys


def contents(table, queries):
    arrays = *table.export(), table[queries], table.size()
    return type(table), [(array.dtype, array.shape, array.tolist()) for array in arrays]


def mapped_from(path, table):
    table.save(path)
    return mk.load(path, mmap=True)


def numbers(count):
    return StaticHashTable(KeyValueTensorInitializer(np.arange(count), -np.arange(count)), 1)


@every_kind
@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol(kind, protocol):
    table, queries = make(kind)
    twin = pickle.loads(pickle.dumps(table, protocol))
    assert contents(twin, queries) == contents(table, queries) and repr(twin) == repr(table)


@every_kind
def test_out_of_band_buffers_may_be_unaligned_and_reused(kind):
    (table, queries), buffers = make(kind), []
    data = pickle.dumps(table, 5, buffer_callback=buffers.append)
    received = [memoryview(bytearray(b"." + bytes(buffer.raw())))[1:] for buffer in buffers]
    twin = pickle.loads(data, buffers=received)
    for buffer in received:
        buffer[:] = bytes(len(buffer))
    assert contents(twin, queries) == contents(table, queries)


def test_the_entries_go_out_of_band_and_are_of_that_moment():
    table, buffers = MutableHashTable(str, mk.int64, -1), []
    table.insert(np.arange(5000).astype(str), np.arange(5000))
    data = pickle.dumps(table, 5, buffer_callback=buffers.append)
    table["7"] = 0
    table.clear()
    assert len(data) < 1000 and pickle.loads(data, buffers=buffers)["7"] == 7


@every_kind
@every_duplicator
def test_a_duplicate_of_a_mapped_table_needs_no_file(path, kind, duplicate):
    table, queries = make(kind)
    twin = duplicate(mapped_from(path, table))
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert contents(twin, queries) == contents(table, queries) and repr(twin) == repr(table)


@every_duplicator
@pytest.mark.parametrize("mmap", [False, True])
def test_a_duplicate_is_writable_and_independent(path, duplicate, mmap):
    table, keys = make("dense")
    table = mapped_from(path, table) if mmap else table
    before, twin = contents(table, keys), duplicate(table)
    twin.accumulate(keys, [1, 1])
    twin.remove(keys[0])
    assert twin[keys].tolist() == [[1, 2], [6, 7], [2, 3]] and contents(table, keys) == before
    with pytest.raises(mk.errors.InvalidArgumentError, match="empty_key"):
        twin[[-1, -1]] = [0, 0]


@every_duplicator
def test_variant_values(duplicate):
    empty = mk.map_ops.empty_tensor_map()
    table = MutableHashTable(str, mk.variant, empty)
    table["map"] = mk.map_ops.tensor_map_insert(empty, "key", 1.5)
    table["list"] = mk.list_ops.tensor_list_from_tensor(mk.constant([1, 2, 3]), ())
    a_map, a_list, default = duplicate(table)[["map", "list", "absent"]]
    assert (float(a_map["key"]), [*map(int, a_list)], len(default)) == (1.5, [1, 2, 3], 0)


class Labelled(Vocabulary):
    def __init__(self, label):
        super().__init__(str)
        self.labels, self.itself = [label], self


class Slotted(Vocabulary):
    __slots__ = ("label",)


class Logged(Vocabulary):
    def __getstate__(self):
        return {"label": self.label}


@every_duplicator
def test_a_subclass_keeps_its_class_and_attributes(duplicate):
    table = Labelled("nouns")
    table.add("cat")
    twin = duplicate(table)
    assert (type(twin), twin.labels, twin["cat"]) == (Labelled, ["nouns"], 0)
    is_shallow = duplicate is copy.copy
    assert (twin.labels is table.labels) == is_shallow
    assert twin.itself is (table if is_shallow else twin)


@every_duplicator
def test_a_subclass_keeps_its_slots(duplicate):
    table = Slotted(str)
    table.label = "nouns"
    assert duplicate(table).label == "nouns"


def test_a_subclass_may_leave_attributes_out_of_its_pickle():
    table = Logged(str)
    table.label, table.log = "nouns", lambda: None
    assert vars(pickle.loads(pickle.dumps(table))) == {"label": "nouns"}


def test_a_subclass_may_be_generic():
    key = typing.TypeVar("key")

    class Typed(Vocabulary, typing.Generic[key]):
        pass

    assert Typed[str](str).add("a") == 0


@every_duplicator
def test_a_table_that_occurs_twice_stays_one(duplicate):
    first, second = duplicate([Vocabulary(str)] * 2)
    assert first is second


def test_a_forked_child_changes_only_its_own_table(path):
    table, keys = make("mutable")
    mapped, context = mapped_from(path, table), multiprocessing.get_context("fork")

    def work():
        table.accumulate(keys, mapped[keys])
        table.save(path)

    child = context.Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0 and contents(table, keys) == contents(mapped, keys)
    assert mk.load(path)[keys].tolist() == (2 * table[keys]).tolist()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool(tmp_path, method):
    with multiprocessing.get_context(method).Pool(1) as pool:

        def call(function, *arguments):
            return pool.apply_async(function, arguments).get(60)

        for kind in KINDS:
            table, queries = make(kind)
            mapped = mapped_from(tmp_path / kind, table)
            for each in (table, mapped):
                assert call(operator.getitem, each, queries).tolist() == table[queries].tolist()
                assert contents(call(copy.copy, each), queries) == contents(table, queries)
            assert "mapped from" in call(repr, mapped)
            assert "mapped from" in repr(call(mk.load, tmp_path / kind, True))


def test_joblib_workers():
    script = """if True:
        import operator, joblib, numpy as np, mapkit as mk

        words = mk.lookup.Vocabulary.from_corpus([np.arange(200_000).astype(str)])
        tasks = [joblib.delayed(operator.getitem)(words, key) for key in ("7", "199999", "x")]
        print(*joblib.Parallel(2)(tasks))
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (done.stdout, done.returncode) == (b"7 199999 -1\n", 0), done.stderr


@every_kind
@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_joblib_files(path, kind, mmap_mode):
    table, queries = make(kind)
    joblib.dump(table, path)
    assert contents(joblib.load(path, mmap_mode), queries) == contents(table, queries)


def test_a_mapped_table_is_sent_by_its_path(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    mapped = mapped_from(path.name, numbers(5000))
    mapped.label = "numbers"
    monkeypatch.chdir(path.parent.parent)
    message = ForkingPickler.dumps(mapped)
    received = pickle.loads(message)
    assert len(message) < 1000 and (received[7], received.label) == (-7, "numbers")
    assert len(ForkingPickler.dumps(received)) < 1000
    assert len(ForkingPickler.dumps(mapped.copy())) > 80_000 < len(pickle.dumps(mapped))


def test_a_worker_verifies_a_file_only_if_it_is_not_the_one_that_was_verified(path):
    message = ForkingPickler.dumps(mapped_from(path, numbers(5000)))
    with mock.patch.object(SavedFile, "verifying", side_effect=AssertionError):
        assert pickle.loads(message)[7] == -7
    damaged = bytearray(path.read_bytes())
    damaged[-100] ^= 1
    path.with_name("copy").write_bytes(damaged)
    path.with_name("copy").replace(path)
    with pytest.raises(mk.errors.FailedPreconditionError, match="was replaced"):
        pickle.loads(message)[7]


@pytest.mark.parametrize("change", [numbers(3).save, Path.unlink], ids=["replaced", "deleted"])
def test_a_worker_gets_a_copy_if_the_file_has_changed(path, change):
    mapped = mapped_from(path, numbers(10))
    change(path)
    assert pickle.loads(ForkingPickler.dumps(mapped))[7] == -7


@pytest.mark.parametrize("change", [numbers(3).save, Path.unlink], ids=["replaced", "deleted"])
def test_a_file_that_changes_while_a_task_waits_does_not_lose_the_task(path, change):
    """A Pool's worker dies of an error in unpickling, and its caller then waits for ever."""
    mapped = mapped_from(path, numbers(10))
    message = ForkingPickler.dumps(mapped)
    change(path)
    received = pickle.loads(message)
    with pytest.raises(mk.errors.FailedPreconditionError, match=path.name):
        received[7]


def mapped_kilobytes(path):
    """The fields of the file's mappings in this process, added up."""
    fields, is_wanted = {}, False
    for line in Path("/proc/self/smaps").read_text().splitlines():
        name, *rest = line.split()
        if not name.endswith(":"):
            is_wanted = line.endswith(str(path))
        elif is_wanted and rest[-1] == "kB":
            fields[name[:-1]] = fields.get(name[:-1], 0) + int(rest[0])
    return fields


def read_all(table, path):
    before = allocated_bytes()
    table[np.arange(len(table))]
    return mapped_kilobytes(path), allocated_bytes() - before


@needs_proc
def test_a_worker_shares_the_pages(path):
    numbers(200_000).save(path)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        before = allocated_bytes()
        mapped = mk.load(path, mmap=True)
        assert allocated_bytes() - before < 10_000
        read_all(mapped, path)
        fields, allocated = pool.apply_async(read_all, (mapped, path)).get(60)
    assert fields["Shared_Clean"] + fields["Shared_Dirty"] > 5000
    assert fields["Anonymous"] == 0 and allocated < 10_000


@pytest.fixture
def no_collector():
    """What is dropped must go at once."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@needs_proc
@pytest.mark.parametrize("mmap", [False, True])
def test_dropping_a_table_returns_its_memory_and_descriptors(path, no_collector, mmap):
    def held():
        return allocated_bytes(), len(os.listdir("/proc/self/fd"))

    for kind in KINDS:
        before = held()
        table, queries = make(kind)
        table.save(path)
        loaded = mk.load(path, mmap)
        twins = [loaded.copy(), pickle.loads(ForkingPickler.dumps(loaded))]
        results, references = contents(loaded, queries), [*map(weakref.ref, [loaded, *twins])]
        del table, loaded, twins
        assert [reference() for reference in references] == [None] * 3
        assert held() == before and not mapped_kilobytes(path) and results


@needs_proc
@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("old", [b"size", b"?"], ids=["header", "default"])
def test_a_failed_load_closes_the_file(path, no_collector, mmap, old):
    make("static")[0].save(path)
    path.write_bytes(path.read_bytes().replace(old, b"!" * len(old)))
    before = len(os.listdir("/proc/self/fd"))
    with pytest.raises(mk.errors.DataLossError):
        mk.load(path, mmap)
    assert len(os.listdir("/proc/self/fd")) == before


@needs_proc
def test_dropping_a_table_returns_its_memory_to_the_system():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    table = numbers(1_000_000)
    held, before = table.nbytes, resident()
    del table
    assert before - resident() > 0.8 * held


@pytest.mark.parametrize("key_shape", [(), (2,)])
@pytest.mark.parametrize("order", ["oldest", "random"])
def test_churn_with_string_keys_and_values_stays_bounded(key_shape, order):
    def keys(ids):
        column = [f"{n}." * (1 + n % 20) for n in ids.tolist()]
        return np.array(column, object).repeat(2).reshape(-1, 2) if key_shape else column

    table = MutableHashTable(str, str, "", key_shape=key_shape)
    random, live, sizes = np.random.default_rng(0), np.arange(0), []
    for turn in range(150):
        new = 10**6 + 200 * turn + np.arange(200)
        table.insert(keys(new), new.astype(str))
        live = np.concatenate([random.permutation(live) if order == "random" else live, new])
        table.remove(keys(live[:-500]))
        live = live[-500:]
        sizes.append(table.nbytes)
    assert max(sizes) <= 1.5 * max(sizes[:20]) < 1_000_000
    assert table[keys(live)].tolist() == live.astype(str).tolist() and len(table) == 500
