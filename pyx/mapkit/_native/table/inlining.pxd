"""Lets the index of a table that will never change hold its values, in place of their rows.

A hit then costs one memory access, not two. A slot has 32 bits, and holds the value minus the
lowest value. So this works for values of up to eight bytes that, read as integers, lie within 2^32
of each other: ids, counts, and all narrower dtypes. A key that is not a word needs its row number
for the comparison of keys, so it gains only if that difference equals the row, as in a vocabulary.
"""

from libc.stdint cimport (
    INT64_MAX, INT64_MIN, int8_t, int16_t, int32_t, int64_t, uint32_t, uint64_t,
)

from mapkit._native.table.engine cimport Engine
from mapkit._native.table.index cimport NO_ROW, SLOTS, Bucket
from mapkit._native.support.machine cimport prefetch
from mapkit._native.support.threads cimport run_in_chunks

cdef enum:
    BUCKETS_AHEAD = 16
    BUCKETS_AT_ONCE = 4096


cdef inline bint can_inline(const Engine* engine) noexcept nogil:
    return engine.row_bytes in (1, 2, 4, 8)


cdef inline int64_t _value_at(const char* values, size_t width, size_t row) noexcept nogil:
    if width == 8:
        return (<const int64_t*>values)[row]
    if width == 4:
        return (<const int32_t*>values)[row]
    return (<const int16_t*>values)[row] if width == 2 else (<const int8_t*>values)[row]


cdef inline void _inline_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef const Engine* engine = <const Engine*>context
    cdef const char* values = engine.values.data
    cdef size_t width = engine.row_bytes, position, slot
    cdef uint64_t lowest = engine.lowest_value
    cdef Bucket* bucket
    cdef uint32_t used
    for position in range(start, stop):
        bucket = engine.index.buckets.first + position
        for slot in range(SLOTS):
            if position + BUCKETS_AHEAD < stop:
                prefetch(values + bucket[BUCKETS_AHEAD].rows[slot] * width)
            used = -<uint32_t>(bucket.occupied >> slot & 1)
            bucket.rows[slot] = used & (
                <uint64_t>_value_at(values, width, bucket.rows[slot] & used) - lowest
            )


cdef inline void inline_values(Engine* engine) noexcept nogil:
    """Put the values in the index if they fit. Its slots must then not be read as row numbers."""
    cdef const char* values = engine.values.data
    cdef size_t width = engine.row_bytes, size = engine.size, row
    cdef int64_t lowest = INT64_MAX, highest = INT64_MIN
    cdef uint64_t mismatches = 0
    if not can_inline(engine) or size == 0:
        return
    cdef uint64_t first = _value_at(values, width, 0)
    for row in range(size):
        mismatches |= <uint64_t>_value_at(values, width, row) - row - first
    if not mismatches:  # each value is `first` plus its row, so the slots are already right
        engine.has_inline_values, engine.lowest_value = True, first
    elif engine.keys.holds_words:
        for row in range(size):
            lowest = min(lowest, _value_at(values, width, row))
            highest = max(highest, _value_at(values, width, row))
        if <uint64_t>highest - <uint64_t>lowest < NO_ROW:
            engine.has_inline_values, engine.lowest_value = True, lowest
            run_in_chunks(_inline_chunk, engine, engine.index.buckets.count, BUCKETS_AT_ONCE)
