"""Tables shared between threads, and across fork."""

import contextlib
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from common import run_python
from threads import exit_code_in_child, repeating, together

import mapkit as mk
from mapkit import raw_ops as ops

WIDTH = 8
pytestmark = pytest.mark.usefixtures("switch_threads_often")


class Versions:
    """A table whose every write sets all the rows to one value or removes them all."""

    def __init__(self, dtype, count):
        self.dtype, self.count = dtype, count
        self.table = ops.AnonymousMutableHashTableOfTensors(dtype, dtype, [WIDTH])
        self.keys = mk.constant([self.item(n) for n in range(count)], dtype)

    def item(self, number):
        return b"number %d" % number if self.dtype is mk.string else number

    def write(self, turn):
        if turn % 4 == 2:
            ops.LookupTableRemoveV2(self.table, self.keys)
            return
        op = ops.LookupTableImportV2 if turn % 16 == 15 else ops.LookupTableInsertV2
        op(self.table, self.keys, np.full((self.count, WIDTH), self.item(turn)))

    def find(self, turn=0):
        found = ops.LookupTableFindV2(self.table, self.keys, [self.item(-1)] * WIDTH).numpy()
        assert (found == found[0, 0]).all()
        return found[0, 0]

    def export(self, turn=0):
        keys, values = ops.LookupTableExportV2(self.table, self.dtype, self.dtype)
        assert keys.numpy().tolist() in ([], self.keys.numpy().tolist())
        assert (values.numpy() == values.numpy()[:1, :1]).all()
        assert int(ops.LookupTableSizeV2(self.table)) in (0, self.count)


@pytest.mark.parametrize(
    ("dtype", "count", "writes"),
    [
        (mk.int64, 500, 1000),  # a find this small keeps the GIL
        (mk.int64, 3000, 300),
        (mk.int64, 70_000, 20),  # and one this large starts helper threads
        (mk.string, 1500, 60),
    ],
    ids=str,
)
def test_readers_never_see_a_torn_row_or_half_a_batch(dtype, count, writes):
    mk.set_num_threads(2)
    versions = Versions(dtype, count)
    with repeating(versions.find, versions.find, versions.export):
        for turn in range(writes):
            versions.write(turn)
    assert versions.find() == versions.item(writes - 1)


def test_writers_lose_none_of_each_others_keys():
    table = ops.AnonymousMutableHashTable(mk.int64, mk.int64)

    def write(n):
        for keys in np.split(np.arange(n, 80_000, 4), 40):
            ops.LookupTableInsertV2(table, keys, keys * 2)
            ops.LookupTableRemoveV2(table, keys[keys % 3 == 0])

    together(write)
    keys, values = ops.LookupTableExportV2(table, mk.int64, mk.int64)
    entries = sorted(zip(keys.numpy().tolist(), values.numpy().tolist(), strict=True))
    assert entries == [(key, key * 2) for key in range(80_000) if key % 3]


def test_of_threads_that_initialize_one_table_one_wins():
    table, keys = ops.AnonymousHashTable(mk.int64, mk.int64), np.arange(100_000)

    def initialize(n):
        with contextlib.suppress(mk.errors.FailedPreconditionError):
            ops.InitializeTableV2(table, keys, keys + n)
            return n

    [winner] = [n for n in together(initialize) if n is not None]
    np.testing.assert_array_equal(ops.LookupTableFindV2(table, keys, -1).numpy(), keys + winner)


def test_threads_that_ask_for_one_name_get_one_table():
    def join(n):
        table = ops.MutableHashTableV2(mk.int64, mk.int64, shared_name="one for all threads")
        ops.LookupTableInsertV2(table, n, n)
        return table

    assert [int(ops.LookupTableSizeV2(table)) for table in together(join)] == [4] * 4


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize(("dtype", "count"), [(mk.int64, 70_000), (mk.string, 2000)], ids=str)
def test_fork_while_other_threads_read_and_write(dtype, count):
    mk.set_num_threads(2)
    versions = Versions(dtype, count)

    def use_the_table():
        versions.find()
        versions.export()
        versions.write(1)
        assert versions.find() == versions.item(1)

    with repeating(versions.write, versions.find):
        for _ in range(12):
            assert exit_code_in_child(use_the_table) == 0


SLOW_START = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>
int is_starting;
int pthread_create(void *thread, void *attributes, void *routine, void *argument) {
    int (*real)(void *, void *, void *, void *) = dlsym(RTLD_NEXT, "pthread_create");
    is_starting = 1;
    usleep(50000);
    int status = real(thread, attributes, routine, argument);
    is_starting = 0;
    return status;
}
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux's cc")
def test_fork_waits_for_a_helper_thread_to_start(tmp_path, monkeypatch):
    """A child that forked inside glibc's pthread_create could free some memory twice."""
    (tmp_path / "slow.c").write_text(SLOW_START)
    subprocess.run(["cc", "-shared", "-fPIC", "slow.c", "-o", "slow.so"], cwd=tmp_path, check=True)
    monkeypatch.setenv("LD_PRELOAD", f"{os.environ.get('LD_PRELOAD', '')} {tmp_path}/slow.so")
    program = """
        import ctypes, os, threading, warnings
        import numpy as np, mapkit as mk

        warnings.filterwarnings("ignore", ".*use of fork")
        is_starting = ctypes.c_int.in_dll(ctypes.CDLL(None), "is_starting")
        table, keys = mk.lookup.StaticHashTable({1: 1}, 0), np.arange(70_000)
        mk.set_num_threads(2)
        finder = threading.Thread(target=table.lookup, args=[keys])
        finder.start()
        while finder.is_alive() and not is_starting.value:
            pass
        if (child := os.fork()) == 0:
            os._exit(is_starting.value)
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(program) == "0\n"


@pytest.mark.parametrize("key_dtype", [mk.int64, str])
def test_steady_keys_are_found_while_the_table_grows_and_shrinks(key_dtype):
    def column(numbers):
        return numbers if key_dtype is mk.int64 else [f"number {n:09}" for n in numbers]

    table = mk.lookup.MutableHashTable(key_dtype, mk.int64, [-1] * WIDTH)
    steady, rows = column(np.arange(2000)), np.arange(2000).repeat(WIDTH).reshape(-1, WIDTH)
    batches = [column(batch) for batch in np.split(np.arange(2000, 62_000), 30)]
    table[batches[0]], table[steady] = rows, rows  # so that removals move the steady rows

    def read(turn):
        assert (table[steady] == rows).all()

    def churn(writer):
        for batch in batches[writer::2]:
            table[batch] = rows
        for batch in batches[writer::2]:
            table.remove(batch)

    with repeating(read, read):
        together(churn, 2)
    assert sorted(table.export()[0]) == list(steady)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_fork_while_other_threads_train_and_save(tmp_path):
    embedding = mk.Embedding(16, optimizer=mk.optimizers.SGD(1.0), init_std=0, max_size=30_000)
    keys = np.arange(20_000)
    gradient = mk.SparseGradient(keys, np.ones((len(keys), 16), np.float32))
    embedding(keys)

    def train(turn=0):
        embedding(np.concatenate([keys, len(keys) + 5000 * turn + np.arange(5000)]))
        embedding.apply_gradients(gradient)

    def use_the_embedding():
        before = embedding.lookup(keys)
        train()
        embedding.save(tmp_path / "child")
        assert np.ptp(before) == 0
        assert (mk.load(tmp_path / "child").lookup(keys) == before - 1).all()

    use_the_embedding()  # Python itself cannot fork while another thread imports
    with repeating(train, lambda _: embedding.save(tmp_path / "parent")):
        for _ in range(6):
            assert exit_code_in_child(use_the_embedding) == 0


@pytest.mark.parametrize("count", [0, -1, 10**6, 10**30])
def test_a_bad_thread_count_changes_nothing(count):
    mk.set_num_threads(3)
    with pytest.raises(mk.errors.InvalidArgumentError, match="thread count"):
        mk.set_num_threads(count)
    assert mk.get_num_threads() == 3


def test_tables_work_on_the_smallest_thread_stack():
    program = """
import threading, mapkit as mk
ops, keys = mk.raw_ops, [f"a long key {n}" for n in range(5000)]
table = ops.AnonymousMutableHashTable(mk.string, mk.int32)
ops.LookupTableInsertV2(table, keys[:1], [0])
def work():
    ops.LookupTableInsertV2(table, keys, range(5000))
    ops.LookupTableRemoveV2(table, keys[1:2000])
    print(ops.LookupTableFindV2(table, keys, -1).numpy()[-1])
try:
    threading.stack_size(32768)
except ValueError:  # this system's smallest is larger
    threading.stack_size(131072)
threading.Thread(target=work).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "4999\n"


@pytest.mark.parametrize("waiter", ["reader", "writer"])
def test_a_call_waits_only_for_those_that_came_before_it(waiter):
    table, keys = mk.lookup.MutableHashTable(mk.int64, mk.int64, 0), np.arange(300_000)
    ops.LookupTableInsertV2(table.resource_handle, keys, keys)
    done = []

    def crowd(turn):
        if len(done) < 600:  # so that a starved call ends too
            table.accumulate(keys, 1) if waiter == "reader" else table[keys]
            done.append(turn)

    overtaken = []
    with repeating(crowd, crowd, crowd):
        for _ in range(20):
            before = len(done)
            table[1] if waiter == "reader" else table.remove(-1)
            overtaken.append(len(done) - before)
    # Three can be ahead. A few more may end while this thread is off the processor.
    assert sum(overtaken) < 20 * 10
