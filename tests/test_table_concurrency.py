"""Tables shared between threads, and across fork."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mapkit as mk
from mapkit import raw_ops as ops

WIDTH = 8
DEADLOCK_SECONDS = 60


@pytest.fixture(autouse=True)
def switch_threads_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


@contextlib.contextmanager
def repeating(*steps):
    """Call each step with 0, 1, 2... on a thread of its own, until the block ends."""
    done, failures = threading.Event(), []
    started = threading.Barrier(len(steps) + 1)

    def repeat(step):
        started.wait()
        try:
            for turn in itertools.count():
                step(turn)
                if done.is_set():
                    return
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=repeat, args=[step], daemon=True) for step in steps]
    for thread in threads:
        thread.start()
    started.wait()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join(DEADLOCK_SECONDS)
    assert not any(thread.is_alive() for thread in threads)
    if failures:
        raise failures[0]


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


def together(function, count=4):
    """The results of `function(n)` on `count` threads that start at once."""
    barrier = threading.Barrier(count)

    def run(n):
        barrier.wait()
        return function(n)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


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


def exit_code_in_child(function):
    pid = os.fork()
    if pid == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(DEADLOCK_SECONDS)
            function()
            os._exit(0)
        except BaseException:
            os.write(2, traceback.format_exc().encode())
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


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
