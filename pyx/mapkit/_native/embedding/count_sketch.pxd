"""A count-min sketch, which counts keys that have no row yet. It may count high, but never low.

A key's `stream` (see row_init) picks its counters. Sketches are saved, so the choice of counters
must never change.
"""

from libc.stdint cimport uint16_t, uint64_t

from mapkit._native.embedding.bitset cimport Bitset, add_bit, next_bit
from mapkit._native.embedding.marks cimport Marks, mark
from mapkit._native.support.machine cimport multiply_high
from mapkit._native.table.stable_hash cimport splitmix

cdef enum:
    COUNTERS_PER_KEY = 3
    COUNTERS_PER_RUN = 32


cdef struct Counts:  # the values of one key's counters
    uint16_t at[COUNTERS_PER_KEY]


cdef struct Sketch:
    uint16_t* counters  # NULL until a key is counted
    size_t count
    Bitset* used_runs  # the runs of counters that may be nonzero; saves and decays skip the rest
    Marks* marks


cdef inline uint16_t* _counter(Sketch sketch, uint64_t stream, uint64_t k) noexcept nogil:
    return sketch.counters + multiply_high(splitmix(stream, -k), sketch.count)


cdef inline void set_counter(Sketch sketch, size_t place, uint16_t count) noexcept nogil:
    if sketch.counters[place] != count:  # so that pages which were never written stay unallocated
        sketch.counters[place] = count
        add_bit(sketch.used_runs, place // COUNTERS_PER_RUN)


cdef inline size_t next_used(Sketch sketch, size_t place) noexcept nogil:
    """The first counter from `place` on that is not zero, or `sketch.count` if there is none."""
    while sketch.counters != NULL and place < sketch.count:
        if place % COUNTERS_PER_RUN == 0:
            place = COUNTERS_PER_RUN * next_bit(sketch.used_runs, place // COUNTERS_PER_RUN)
        if place < sketch.count and sketch.counters[place] != 0:
            return place
        place += 1
    return sketch.count


cdef inline uint16_t estimate(Sketch sketch, uint64_t stream) noexcept nogil:
    cdef uint16_t least = 0xFFFF
    cdef int k
    for k in range(COUNTERS_PER_KEY):
        least = min(least, _counter(sketch, stream, k)[0])
    return least


cdef inline Counts raise_to(Sketch sketch, uint64_t stream, uint16_t count) noexcept nogil:
    """Raise the key's counters that are below `count` to it. Returns their old values.

    Leaving the higher ones alone keeps the estimates of other keys low.
    """
    cdef Counts before
    cdef size_t place
    cdef int k
    for k in range(COUNTERS_PER_KEY):
        before.at[k] = _counter(sketch, stream, k)[0]
    for k in range(COUNTERS_PER_KEY):
        if before.at[k] < count:
            place = _counter(sketch, stream, k) - sketch.counters
            set_counter(sketch, place, count)
            mark(sketch.marks, place)
    return before


cdef inline void put_back(Sketch sketch, uint64_t stream, Counts before) noexcept nogil:
    cdef int k
    for k in range(COUNTERS_PER_KEY):
        _counter(sketch, stream, k)[0] = before.at[k]


cdef inline bint decay(Sketch sketch, double factor) noexcept nogil:
    """Multiply every counter by `factor`, and round down. Returns whether any has changed."""
    cdef size_t place = next_used(sketch, 0) if factor < 1 else sketch.count
    cdef bint has_changed = place < sketch.count
    while place < sketch.count:
        sketch.counters[place] = <uint16_t>(sketch.counters[place] * factor)
        mark(sketch.marks, place)
        place = next_used(sketch, place + 1)
    return has_changed


cdef inline bint is_nearly_full(Sketch sketch, uint16_t min_count) noexcept nogil:
    """Whether two thirds of a sample of the counters are within one of `min_count`.

    About 30% of new keys are then admitted the first time that they are seen.
    """
    cdef size_t sample = min(sketch.count, <size_t>4096), full = 0, i
    for i in range(sample):
        full += sketch.counters[i] >= min_count - 1
    return 3 * full > 2 * sample
