"""A count-min sketch, which counts keys that have no row yet. It may count high, but never low.

A key's `stream` (see row_init) picks its counters. Sketches are saved, so that must never change.
"""

from libc.stdint cimport uint16_t, uint64_t

from mapkit._native.support.machine cimport multiply_high
from mapkit._native.table.stable_hash cimport splitmix

cdef enum:
    COUNTERS_PER_KEY = 3


cdef struct Counts:  # the values of one key's counters
    uint16_t at[COUNTERS_PER_KEY]


cdef struct Sketch:
    uint16_t* counters
    size_t count


cdef inline uint16_t* _counter(Sketch sketch, uint64_t stream, uint64_t k) noexcept nogil:
    return sketch.counters + multiply_high(splitmix(stream, -k), sketch.count)


cdef inline uint16_t estimate(Sketch sketch, uint64_t stream) noexcept nogil:
    cdef uint16_t least = 0xFFFF
    cdef int k
    for k in range(COUNTERS_PER_KEY):
        least = min(least, _counter(sketch, stream, k)[0])
    return least


cdef inline Counts raise_to(Sketch sketch, uint64_t stream, uint16_t count) noexcept nogil:
    """Raise the key's counters that are below `count`, and return what they all were.

    Leaving the higher ones alone keeps the estimates of other keys low.
    """
    cdef Counts before
    cdef int k
    for k in range(COUNTERS_PER_KEY):
        before.at[k] = _counter(sketch, stream, k)[0]
    for k in range(COUNTERS_PER_KEY):
        _counter(sketch, stream, k)[0] = max(before.at[k], count)
    return before


cdef inline void put_back(Sketch sketch, uint64_t stream, Counts before) noexcept nogil:
    cdef int k
    for k in range(COUNTERS_PER_KEY):
        _counter(sketch, stream, k)[0] = before.at[k]
