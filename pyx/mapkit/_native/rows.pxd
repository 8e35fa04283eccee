"""Moves value rows, which are plain bytes, by row number."""

from libc.stdint cimport uint32_t, uintptr_t
from libc.string cimport memcpy

from mapkit._native.index cimport LOOKAHEAD, NO_ROW
from mapkit._native.machine cimport prefetch, select


cdef inline void _gather(
    const char* table, size_t width, const uint32_t* rows, size_t count,
    const char* defaults, size_t default_step, char* out,
) noexcept nogil:
    cdef const char* found
    cdef size_t i
    for i in range(count):
        prefetch(<const char*>(<uintptr_t>table + <size_t>rows[i + LOOKAHEAD] * width))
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
