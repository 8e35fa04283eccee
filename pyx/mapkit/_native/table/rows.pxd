"""Moves value rows, which are plain bytes, by row number."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from mapkit._native.table.index cimport LOOKAHEAD, NO_ROW
from mapkit._native.support.machine cimport prefetch, select

ctypedef fused word_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline void _fetch(const char* table, size_t width, uint32_t row) noexcept nogil:
    """Prefetch a row, or row 0 for a miss: an unmapped address costs a page walk every time."""
    prefetch(<const char*>(<uintptr_t>table + <size_t>(row & -<uint32_t>(row != NO_ROW)) * width))


cdef inline void _gather(
    const char* table, size_t width, const uint32_t* rows, size_t count,
    const char* defaults, size_t default_step, char* out,
) noexcept nogil:
    cdef const char* found
    cdef size_t i
    for i in range(min(count, <size_t>LOOKAHEAD)):
        _fetch(table, width, rows[i])
    for i in range(count):
        _fetch(table, width, rows[i + LOOKAHEAD])
        found = <const char*>(<uintptr_t>table + <size_t>rows[i] * width)
        found = select(rows[i] == NO_ROW, defaults + i * default_step, found)
        memcpy(out + i * width, found, width)


cdef inline void gather(
    const char* table, size_t width, const uint32_t* rows, size_t count,
    const char* defaults, size_t default_step, char* out,
) noexcept nogil:
    """Copy each row, or a default for NO_ROW. `rows` has LOOKAHEAD spare entries."""
    # A constant width turns memcpy into one move.
    if width == 8:
        _gather(table, 8, rows, count, defaults, default_step, out)
    elif width == 4:
        _gather(table, 4, rows, count, defaults, default_step, out)
    elif width == 1:
        _gather(table, 1, rows, count, defaults, default_step, out)
    else:
        _gather(table, width, rows, count, defaults, default_step, out)


cdef inline void _gather_inline(
    word_t base, const uint32_t* rows, size_t count, const char* defaults, size_t default_step,
    char* out,
) noexcept nogil:
    cdef word_t default, missed, value
    cdef size_t i
    memcpy(&default, defaults, sizeof(word_t))
    for i in range(count):
        if default_step:
            memcpy(&default, defaults + i * sizeof(word_t), sizeof(word_t))
        missed = -<word_t>(rows[i] == NO_ROW)
        value = default & missed | (base + rows[i]) & ~missed
        memcpy(out + i * sizeof(word_t), &value, sizeof(word_t))


cdef inline void gather_inline(
    uint64_t base, size_t width, const uint32_t* rows, size_t count,
    const char* defaults, size_t default_step, char* out,
) noexcept nogil:
    """Like `gather`, but each value is computed as `base + rows[i]` and not read from memory."""
    if width == 8:
        _gather_inline(base, rows, count, defaults, default_step, out)
    elif width == 4:
        _gather_inline(<uint32_t>base, rows, count, defaults, default_step, out)
    elif width == 2:
        _gather_inline(<uint16_t>base, rows, count, defaults, default_step, out)
    else:
        _gather_inline(<uint8_t>base, rows, count, defaults, default_step, out)


cdef inline void _scatter(
    char* table, size_t width, const uint32_t* rows, size_t count, const char* values
) noexcept nogil:
    cdef size_t i
    for i in range(count):
        memcpy(table + <size_t>rows[i] * width, values + i * width, width)


cdef inline void scatter(
    char* table, size_t width, const uint32_t* rows, size_t count, const char* values
) noexcept nogil:
    """Overwrite rows in order, so that the last duplicate wins."""
    if width == 8:
        _scatter(table, 8, rows, count, values)
    elif width == 4:
        _scatter(table, 4, rows, count, values)
    else:
        _scatter(table, width, rows, count, values)


cdef inline void exchange(
    char* table, size_t width, const uint32_t* rows, size_t count, char* values
) noexcept nogil:
    """As `scatter`, for rows of pointers; `values` receives what was overwritten."""
    cdef void** row
    cdef void** value
    cdef size_t i, k
    for i in range(count):
        row = <void**>(table + <size_t>rows[i] * width)
        value = <void**>(values + i * width)
        for k in range(width // sizeof(void*)):
            row[k], value[k] = value[k], row[k]
