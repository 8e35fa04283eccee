from libc.stdint cimport UINT16_MAX, uint16_t, uint32_t, uint64_t

from mapkit._native.support.machine cimport lowest_bit, prefetch
from mapkit._native.support.memory cimport Block


cdef extern from "bucket.h" nogil:
    const size_t SLOTS "MK_SLOTS"
    const unsigned FULL "MK_FULL"
    const uint32_t NO_ROW "MK_NO_ROW"
    enum:
        LOOKAHEAD "MK_LOOKAHEAD"

    ctypedef struct Bucket "mk_bucket":
        uint64_t codes[5]
        uint32_t rows[5]
        uint16_t occupied
        uint16_t passed

    ctypedef struct Buckets "mk_buckets":
        Bucket* first
        size_t count
        uint64_t seed
        uint64_t multiplier

    size_t home_of "mk_home"(const Buckets* buckets, uint64_t code)
    unsigned match "mk_match_portable"(const Bucket* bucket, uint64_t code)


cdef enum:
    # Keys are handled this many at a time, so that their cache misses overlap. The arrays for one
    # block must fit the smallest stack that Python gives a thread, 32 KiB.
    BLOCK = 1024


cdef struct Index:
    Buckets buckets
    Block block  # one cache line that holds a Preamble, and then the buckets


cdef struct Preamble:  # what a saved index needs besides its buckets; filled in on export
    uint64_t seed
    uint64_t key_seed
    uint64_t multiplier
    uint64_t has_inline_values
    uint64_t lowest_value


cdef struct Cursor:  # walks the slots that hold one code
    uint64_t code
    size_t home
    size_t bucket
    unsigned matches  # a bit for each matching slot of this bucket that is not yet visited
    int slot


cdef bint uses_vector_loops() noexcept nogil
cdef bint reserve_index(Index* index, size_t entries) noexcept nogil
cdef void find_rows(
    const Buckets* buckets, const uint64_t* codes, size_t count, uint32_t* rows
) noexcept nogil
cdef size_t claim_rows(
    const Buckets* buckets, const uint64_t* codes, size_t count, uint32_t* rows,
    uint64_t* words, size_t size,
) noexcept nogil
cdef bint fill_rows(
    const Buckets* buckets, const uint64_t* codes, size_t count, const uint32_t* rows,
    bint is_shared,
) noexcept nogil
cdef void contend_for_slots(
    const Buckets* buckets, const uint64_t* codes, size_t count, size_t size, size_t start,
    uint32_t* rows, uint32_t** slots,
) noexcept nogil


cdef inline size_t after(const Buckets* buckets, size_t position) noexcept nogil:
    return 0 if position + 1 == buckets.count else position + 1


cdef inline void look_ahead(
    const Buckets* buckets, const uint64_t* codes, size_t i, size_t count
) noexcept nogil:
    if i + LOOKAHEAD // 4 < count:
        prefetch(buckets.first + home_of(buckets, codes[i + LOOKAHEAD // 4]))


cdef inline Cursor start_search(const Buckets* buckets, uint64_t code) noexcept nogil:
    cdef size_t home = home_of(buckets, code)
    return Cursor(code, home, home, match(buckets.first + home, code), 0)


cdef inline uint32_t next_row(const Buckets* buckets, Cursor* cursor) noexcept nogil:
    """Move to the next slot that holds the code and give its row, or NO_ROW."""
    while cursor.matches == 0:
        if buckets.first[cursor.bucket].passed == 0:
            return NO_ROW
        cursor.bucket = after(buckets, cursor.bucket)
        if cursor.bucket == cursor.home:
            return NO_ROW
        cursor.matches = match(buckets.first + cursor.bucket, cursor.code)
    cursor.slot = lowest_bit(cursor.matches)
    cursor.matches &= cursor.matches - 1
    return buckets.first[cursor.bucket].rows[cursor.slot]


cdef inline void place(
    const Buckets* buckets, uint64_t code, size_t home, uint32_t row
) noexcept nogil:
    """Add an entry. There must be room for it."""
    cdef size_t position = home
    cdef Bucket* bucket = buckets.first + position
    while bucket.occupied == FULL:
        bucket.passed += bucket.passed != UINT16_MAX  # a count that saturates stays there
        position = after(buckets, position)
        bucket = buckets.first + position
    cdef int slot = lowest_bit(~<uint64_t>bucket.occupied)
    bucket.codes[slot] = code
    bucket.rows[slot] = row
    bucket.occupied |= 1 << slot


cdef inline void erase(const Buckets* buckets, const Cursor* cursor) noexcept nogil:
    """Remove the entry at the cursor."""
    cdef size_t position = cursor.home
    while position != cursor.bucket:
        buckets.first[position].passed -= buckets.first[position].passed != UINT16_MAX
        position = after(buckets, position)
    buckets.first[position].occupied &= ~(1 << cursor.slot)
    buckets.first[position].codes[cursor.slot] = 0  # so that a saved index omits the key
