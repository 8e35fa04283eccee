"""A count-min sketch, which counts keys that have no row yet. It may count high, but never low.

A key's `stream` (see row_init) picks its counters. Sketches are saved, so that must never change.
"""

from libc.stdint cimport uint16_t, uint64_t

from mapkit._native.embedding.marks cimport Marks, mark
from mapkit._native.support.machine cimport multiply_high
from mapkit._native.table.stable_hash cimport splitmix

cdef enum:
    COUNTERS_PER_KEY = 3


cdef struct Counts:  # the values of one key's counters
    uint16_t at[COUNTERS_PER_KEY]


cdef struct Sketch:
    uint16_t* counters  # NULL until a key is counted
    size_t count
    Marks* marks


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
        if before.at[k] < count:
            mark(sketch.marks, _counter(sketch, stream, k) - sketch.counters)
    return before


cdef inline void put_back(Sketch sketch, uint64_t stream, Counts before) noexcept nogil:
    cdef int k
    for k in range(COUNTERS_PER_KEY):
        _counter(sketch, stream, k)[0] = before.at[k]


cdef inline void decay(Sketch sketch, double factor) noexcept nogil:
    """Multiply every counter by `factor`, and round down."""
    cdef size_t i
    for i in range(sketch.count if sketch.counters != NULL and factor < 1 else 0):
        if sketch.counters[i] != 0:  # so that pages which were never written stay unallocated
            sketch.counters[i] = <uint16_t>(sketch.counters[i] * factor)
            mark(sketch.marks, i)


cdef inline bint is_nearly_full(Sketch sketch, uint16_t min_count) noexcept nogil:
    """Whether two thirds of a sample of the counters are within one of `min_count`.

    Three new keys in ten are then admitted at first sight.
    """
    cdef size_t sample = min(sketch.count, <size_t>4096), full = 0, i
    for i in range(sample):
        full += sketch.counters[i] >= min_count - 1
    return 3 * full > 2 * sample
