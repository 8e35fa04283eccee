"""Whichever allocation fails, the error is clear, nothing has changed and nothing leaks."""

import contextlib
import gc
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from common import needs_a_memory_cap
from scenarios import SCENARIOS, contents

import mapkit as mk
from mapkit._native.support.memory import allocated_bytes, fail_allocation
from mapkit.errors import ResourceExhaustedError


def held():
    """The bytes of mapkit's own allocator, and those of the arrays made while tracing."""
    gc.collect(0)
    fail_allocation(0, arrays=True)
    with pytest.raises(MemoryError):  # NumPy traces the last one that failed, as if it were held
        np.empty(1)
    fail_allocation(None)
    arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
    traces = tracemalloc.take_snapshot().filter_traces([arrays]).traces
    return allocated_bytes(), sum(trace.size for trace in traces)


def outcomes(make):
    subject, call = make()
    before = contents(subject)
    call()
    return before, contents(subject)


def fail_one(make, after, lasting, before, expected):
    """Whether the call made enough allocations to meet the fault."""
    subject, call = make()
    fail_allocation(after, lasting, arrays=True)
    try:
        call()
    except ResourceExhaustedError:
        assert fail_allocation(None)
        is_unchanged = contents(subject) == before
        assert is_unchanged, f"allocation {after}"
        call()
        has_failed = True
    else:
        has_failed = fail_allocation(None)
    is_done = contents(subject) == expected
    assert is_done, f"allocation {after}"
    return has_failed


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "lasting"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_each_allocation_fails_in_turn(name, lasting, tmp_path):
    def make():
        return SCENARIOS[name](1100, tmp_path)

    before, expected = outcomes(make)
    gc.collect()
    gc.disable()  # so that all garbage stays in the youngest generation
    try:
        for after in itertools.count():
            if not fail_one(make, after, lasting, before, expected):
                break
        assert after > 0, "the call allocated nothing"
        tracemalloc.start()
        start = held()
        for again in range(0, after, 1 + after // 8):
            fail_one(make, again, lasting, before, expected)
        assert held() == start
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize(
    ("min_count", "counters", "tables"),
    [(None, None, 1), (1, None, 1), (2, 1 << 23, 1), (2, None, 2)],
)
def test_a_failed_call_gives_back_its_own_room_and_no_other(min_count, counters, tables):
    """Exact counts are a second table."""
    keys, slack = np.arange(20_000).repeat(2), tables * (4 << 20)  # a huge page, and the index
    for after in itertools.count():
        if min_count is None:
            subject = mk.lookup.MutableHashTable(mk.int64, mk.float32, np.zeros(256))
            subject.reserve(5000)
            call = partial(subject.accumulate, keys, np.ones(256, np.float32))
        else:
            subject = mk.Embedding(256, seed=0, min_count=min_count, counters=counters)
            call = partial(subject, keys, row_splits=[0, len(keys)])
        before = subject.nbytes
        fail_allocation(3 * after)
        try:
            call()
            if not fail_allocation(None):  # or the call did without some scratch memory
                break
        except ResourceExhaustedError:
            assert before <= subject.nbytes < before + slack
        finally:
            fail_allocation(None)
    assert after > 2 and subject.nbytes > 20 << 20


@needs_a_memory_cap
@pytest.mark.slow
def test_under_a_real_cap():
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    environment["MALLOC_ARENA_MAX"] = "1"  # or each thread's heap has address space to spare
    command = [sys.executable, "-X", "faulthandler", __file__]
    finished = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert finished.stdout.split() == list(SCENARIOS)


def call_with_room(call, room):
    """Whether it succeeded with this many more bytes of address space."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used, limits[1]))
    ballast = []
    with contextlib.suppress(MemoryError):  # takes up what the C library has in hand
        while True:
            ballast.append(bytes(60_000))
    resource.setrlimit(resource.RLIMIT_AS, (used + room, limits[1]))
    try:
        call()
    except ResourceExhaustedError:
        return False
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    return True


def raise_the_cap_until_it_succeeds(make, folder):
    outcomes(lambda: make(1100, folder))  # for its imports
    _, expected = outcomes(lambda: make(100_000, folder))
    subject, call = make(100_000, folder)
    before, room, refusals = contents(subject), 1 << 17, 0
    while not call_with_room(call, room):
        assert contents(subject) == before
        room, refusals = room * 2, refusals + 1
    assert refusals > 0 and contents(subject) == expected


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The counters behind min_count are nearly full")
    with tempfile.TemporaryDirectory() as scratch:
        for name, make in SCENARIOS.items():
            print(name, flush=True)
            raise_the_cap_until_it_succeeds(make, Path(scratch))
