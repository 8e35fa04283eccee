"""The pool of helper threads."""

import os

import numpy as np
import pytest
from common import run_python
from threads import exit_code_in_child, repeating, together

import mapkit as mk
from mapkit.lookup import KeyValueTensorInitializer, StaticHashTable

KEYS = np.arange(300_000)


@pytest.fixture
def find():
    table = StaticHashTable(KeyValueTensorInitializer(KEYS, 3 * KEYS), -1)
    mk.set_num_threads(4)

    def find(start=0):
        keys = KEYS[start : start + 40_000]
        assert np.array_equal(table[keys], 3 * keys)

    return find


def test_calls_that_overlap_share_it(find):
    together(lambda number: [find(1000 * number + turn) for turn in range(100)])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_beside_busy_helpers(find):
    with repeating(lambda _: find()):
        assert [exit_code_in_child(find) for _ in range(10)] == [0] * 10


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="it counts Linux's threads")
def test_helpers_are_kept_asleep_until_a_fork():
    script = """
        import os
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        import time, numpy as np, mapkit as mk

        def helpers():
            return set(os.listdir("/proc/self/task")) - before

        def wait_until(condition):
            deadline = time.monotonic() + 60
            while not condition() and time.monotonic() < deadline:
                time.sleep(0.01)
            return condition()

        def are_asleep():
            stats = [open(f"/proc/self/task/{each}/stat") for each in helpers()]
            states = [file.read().rpartition(")")[2].split()[0] for file in stats]
            [file.close() for file in stats]
            return set(states) == {"S"}

        before, table = set(os.listdir("/proc/self/task")), mk.lookup.StaticHashTable({1: 2}, 0)
        mk.set_num_threads(3)
        table[np.arange(10**6)]
        first = helpers()
        table[np.arange(10**6)]
        print(len(first), helpers() == first, wait_until(are_asleep), flush=True)
        if os.fork() == 0:
            os._exit(0)
        os.wait()
        print(wait_until(lambda: not helpers()))
        table[np.arange(10**6)]
        print(len(helpers()))
    """
    assert run_python(script).split() == ["2", "True", "True", "True", "2"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it sets Linux's affinities")
def test_helpers_keep_to_the_callers_cpus():
    script = """
        import os, numpy as np, mapkit as mk

        before, table = set(os.listdir("/proc/self/task")), mk.lookup.StaticHashTable({1: 2}, 0)
        mk.set_num_threads(2)
        every = os.sched_getaffinity(0)
        for allowed in (every, {min(every)}, {max(every)}):
            os.sched_setaffinity(0, allowed)
            table[np.arange(10**6)]
            [helper] = set(os.listdir("/proc/self/task")) - before
            print(os.sched_getaffinity(int(helper)) <= allowed)
    """
    assert run_python(script).split() == ["True"] * 3
