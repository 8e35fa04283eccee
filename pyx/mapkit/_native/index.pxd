from libc.stdint cimport UINT16_MAX, uint16_t, uint32_t, uint64_t

from mapkit._native.machine cimport lowest_bit, multiply_fold, multiply_high
from mapkit._native.memory cimport Block


cdef extern from "bucket.h" nogil:
    enum:
        SLOTS "MK_SLOTS"
        LOOKAHEAD "MK_LOOKAHEAD"
    const uint32_t NO_ROW "MK_NO_ROW"

    ctypedef struct Bucket "mk_bucket":
        uint64_t codes[5]
        uint32_t rows[5]
        uint16_t occupied
        uint16_t passed

    unsigned match "mk_match_portable"(const Bucket* bucket, uint64_t code)


cdef enum:
    BLOCK = 1024  # keys are handled this many at a time, so that their cache misses overlap
    FULL = 31  # every slot occupied


cdef struct Index:
    Block block
    size_t bucket_count
    uint64_t seed
    uint64_t hash_mask  # all ones, except in tests that force collisions


cdef struct Cursor:  # walks the slots that hold one code
    uint64_t code
    size_t home
    size_t bucket
    unsigned matches  # in this bucket, not yet visited
    int slot


cdef bint reserve_index(Index* index, size_t entries) noexcept nogil
cdef void find_homes(
    const Index* index, const uint64_t* codes, size_t count, uint32_t* homes
) noexcept nogil
cdef void find_rows(
    const Index* index, const uint64_t* codes, size_t count, uint32_t* rows
) noexcept nogil


cdef inline Bucket* bucket_at(const Index* index, size_t position) noexcept nogil:
    return <Bucket*>index.block.data + position


cdef inline size_t after(const Index* index, size_t position) noexcept nogil:
    return 0 if position + 1 == index.bucket_count else position + 1


cdef inline size_t home_of(const Index* index, uint64_t code) noexcept nogil:
    # One round leaves patterns from evenly spaced keys; the second removes them.
    cdef uint64_t mixed = multiply_fold(code ^ index.seed, 0x9E3779B97F4A7C15ULL)
    return multiply_high((mixed * 0xD6E8FEB86659FD93ULL) & index.hash_mask, index.bucket_count)


cdef inline Cursor start_search(const Index* index, uint64_t code, size_t home) noexcept nogil:
    return Cursor(code, home, home, match(bucket_at(index, home), code), 0)


cdef inline uint32_t next_row(const Index* index, Cursor* cursor) noexcept nogil:
    """Move to the next slot that holds the code and give its row, or NO_ROW."""
    while cursor.matches == 0:
        if bucket_at(index, cursor.bucket).passed == 0:
            return NO_ROW
        cursor.bucket = after(index, cursor.bucket)
        if cursor.bucket == cursor.home:
            return NO_ROW
        cursor.matches = match(bucket_at(index, cursor.bucket), cursor.code)
    cursor.slot = lowest_bit(cursor.matches)
    cursor.matches &= cursor.matches - 1
    return bucket_at(index, cursor.bucket).rows[cursor.slot]


cdef inline void place(Index* index, uint64_t code, size_t home, uint32_t row) noexcept nogil:
    """Add an entry. The index must have room for it."""
    cdef size_t position = home
    cdef Bucket* bucket = bucket_at(index, position)
    while bucket.occupied == FULL:
        bucket.passed += bucket.passed != UINT16_MAX  # a count that saturates stays there
        position = after(index, position)
        bucket = bucket_at(index, position)
    cdef int slot = lowest_bit(~<uint64_t>bucket.occupied)
    bucket.codes[slot] = code
    bucket.rows[slot] = row
    bucket.occupied |= 1 << slot


cdef inline void erase(Index* index, const Cursor* cursor) noexcept nogil:
    """Remove the entry at the cursor."""
    cdef size_t position = cursor.home
    cdef Bucket* bucket
    while position != cursor.bucket:
        bucket = bucket_at(index, position)
        bucket.passed -= bucket.passed != UINT16_MAX
        position = after(index, position)
    bucket_at(index, position).occupied &= ~(1 << cursor.slot)
