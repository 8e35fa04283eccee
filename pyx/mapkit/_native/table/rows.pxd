"""Moves value rows, which are plain bytes, by row number."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from mapkit._native.table.index cimport LOOKAHEAD, NO_ROW
from mapkit._native.support.machine cimport copy_bytes, prefetch, select
from mapkit._native.support.threads cimport run_in_chunks
from mapkit._native.table.owners cimport (
    Owners, Share, find_owners, position_at, run_owners, share_of,
)

ctypedef fused word_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef enum:
    CACHED_WORDS = 1 << 16


cdef struct Writes:
    char* table
    size_t width
    const char* values
    const Owners* owners


cdef inline void _fetch(const char* table, size_t width, uint32_t row) noexcept nogil:
    """Prefetch a row, or row 0 for a miss: an unmapped address costs a page walk every time."""
    prefetch(<const char*>(<uintptr_t>table + <size_t>(row & -<uint32_t>(row != NO_ROW)) * width))


cdef inline void _gather(
    const char* table, size_t width, const uint32_t* rows, size_t count,
    const char* defaults, size_t default_stride, char* out, bint prefetches,
) noexcept nogil:
    cdef const char* found
    cdef size_t i
    for i in range(min(count, <size_t>LOOKAHEAD) if prefetches else 0):
        _fetch(table, width, rows[i])
    for i in range(count):
        if prefetches:
            _fetch(table, width, rows[i + LOOKAHEAD])
        found = <const char*>(<uintptr_t>table + <size_t>rows[i] * width)
        found = select(rows[i] == NO_ROW, defaults + i * default_stride, found)
        memcpy(out + i * width, found, width)


cdef inline void gather(
    const char* table, size_t width, size_t size, const uint32_t* rows, size_t count,
    const char* defaults, size_t default_stride, char* out,
) noexcept nogil:
    """Copy each row, or a default for NO_ROW. `rows` has LOOKAHEAD spare entries."""
    # A constant width turns memcpy into one move.
    if width == 8 and default_stride == 0 and size <= CACHED_WORDS:
        _gather(table, 8, rows, count, defaults, 0, out, False)
    elif width == 8:
        _gather(table, 8, rows, count, defaults, default_stride, out, True)
    elif width == 4:
        _gather(table, 4, rows, count, defaults, default_stride, out, True)
    elif width == 1:
        _gather(table, 1, rows, count, defaults, default_stride, out, True)
    else:
        _gather(table, width, rows, count, defaults, default_stride, out, True)


cdef inline void _gather_inline(
    word_t base, const uint32_t* rows, size_t count, const char* defaults, size_t default_stride,
    char* out,
) noexcept nogil:
    cdef word_t default, missed, value
    cdef size_t i
    memcpy(&default, defaults, sizeof(word_t))
    for i in range(count):
        if default_stride:
            memcpy(&default, defaults + i * sizeof(word_t), sizeof(word_t))
        missed = -<word_t>(rows[i] == NO_ROW)
        value = default & missed | (base + rows[i]) & ~missed
        memcpy(out + i * sizeof(word_t), &value, sizeof(word_t))


cdef inline void gather_inline(
    uint64_t base, size_t width, const uint32_t* rows, size_t count,
    const char* defaults, size_t default_stride, char* out,
) noexcept nogil:
    """Like `gather`, but each value is computed as `base + rows[i]` and not read from memory."""
    if width == 8:
        _gather_inline(base, rows, count, defaults, default_stride, out)
    elif width == 4:
        _gather_inline(<uint32_t>base, rows, count, defaults, default_stride, out)
    elif width == 2:
        _gather_inline(<uint16_t>base, rows, count, defaults, default_stride, out)
    else:
        _gather_inline(<uint8_t>base, rows, count, defaults, default_stride, out)


cdef inline void _scatter(
    char* table, size_t width, Share share, const char* values
) noexcept nogil:
    cdef size_t i
    for i in range(share.count):
        memcpy(
            table + <size_t>share.rows[i] * width, values + position_at(&share, i) * width, width
        )


cdef inline void _scatter_share(void* context, size_t owner, size_t _stop) noexcept nogil:
    cdef const Writes* job = <const Writes*>context
    cdef Share share = share_of(job.owners, owner)
    if job.width == 8:
        _scatter(job.table, 8, share, job.values)
    elif job.width == 4:
        _scatter(job.table, 4, share, job.values)
    else:
        _scatter(job.table, job.width, share, job.values)


cdef inline void scatter(
    char* table, size_t width, size_t size, const uint32_t* rows, size_t count, const char* values
) noexcept nogil:
    """Overwrite some of `size` rows. Where a row repeats, its last value wins."""
    cdef Owners owners = find_owners(Share(rows, NULL, count), width, size)
    cdef Writes job = Writes(table, width, values, &owners)
    run_owners(&owners, _scatter_share, &job)


cdef inline void _repeat_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Writes job = (<const Writes*>context)[0]
    cdef size_t row
    for row in range(start, stop):
        copy_bytes(job.table + row * job.width, job.values, job.width)


cdef inline void repeat(char* table, size_t width, size_t count, const char* value) noexcept nogil:
    """Set `count` rows to one value."""
    cdef Writes job = Writes(table, width, value, NULL)
    run_in_chunks(_repeat_chunk, &job, count, (1 << 17) // (width + 1) + 1)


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
