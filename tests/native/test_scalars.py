"""The result for one key is built by hand, and must be an array like any of NumPy's."""

import tracemalloc

import numpy as np
import pytest

import mapkit as mk
from mapkit._native.support import memory


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16, np.int64, np.complex128])
def test_it_is_as_numpy_would_make_it(dtype):
    table = mk.lookup.MutableHashTable(int, dtype, np.zeros((), dtype))
    expected = np.ones((), dtype)
    table[7] = expected
    found = table[7]
    assert type(found) is np.ndarray and found.base is None and found == expected
    assert (found.dtype, found.shape, found.flags) == (expected.dtype, (), expected.flags)
    assert memoryview(found).tobytes() == expected.tobytes()
    found[()] = 0
    found.resize(40, refcheck=False)
    assert not found.any() and table[7] == expected


def test_tracemalloc_sees_its_data():
    table = mk.lookup.StaticHashTable({7: 1}, 0)
    of_numpy = [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
    tracemalloc.start()
    try:
        found = table[7]
        traces = tracemalloc.take_snapshot().filter_traces(of_numpy).traces
    finally:
        tracemalloc.stop()
    assert [trace.size for trace in traces] == [found.nbytes]


def test_it_follows_another_memory_policy():
    table = mk.lookup.StaticHashTable({7: 1}, 0)
    memory.fail_allocation(0, arrays=True)
    try:
        with pytest.raises(mk.errors.ResourceExhaustedError):
            table[7]
    finally:
        memory.fail_allocation(None)
