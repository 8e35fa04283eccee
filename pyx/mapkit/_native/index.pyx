"""The hash index: 64-bit code -> row number.

A bucket is one cache line with five codes and their rows, so most lookups cost one memory access
and no code is reserved. An entry lives in its home bucket or, if that was full, in the next one
with a free slot. Each bucket counts the entries that passed it by: a search ends at the first
bucket whose count is zero, and a removal lowers the counts again, so there are no tombstones.

A home is the hash scaled to the number of buckets. Any size works, and growing reads the old
buckets and writes the new ones in the same order.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from mapkit._native.machine cimport load_word
from mapkit._native.memory cimport allocate_zeros, release

ctypedef uint32_t (*Crowded)(const Buckets*, uint64_t, uint32_t) noexcept nogil


cdef extern from "bucket.h" nogil:
    bint has_vector_loops "mk_has_vector_loops"()
    void probe_vector "mk_probe_vector"(Buckets, const uint64_t*, size_t, uint32_t*, uint8_t*)
    void probe_portable "mk_probe_portable"(Buckets, const uint64_t*, size_t, uint32_t*, uint8_t*)
    size_t claim_vector "mk_claim_vector"(
        Buckets, const uint64_t*, size_t, uint32_t*, uint64_t*, size_t, Crowded
    )
    size_t claim_portable "mk_claim_portable"(
        Buckets, const uint64_t*, size_t, uint32_t*, uint64_t*, size_t, Crowded
    )


cdef bint uses_vectors = has_vector_loops()


def use_vector_probe(enabled):
    """Test hook: choose the loops. Returns whether the vector ones are now in use."""
    global uses_vectors
    uses_vectors = enabled and has_vector_loops()
    return uses_vectors


cdef void move_entries(Buckets old, Buckets new) noexcept nogil:
    cdef uint64_t[BLOCK] codes
    cdef uint32_t[BLOCK] rows
    cdef const Bucket* bucket = old.first
    cdef const Bucket* end = old.first + old.count
    cdef size_t count, slot, i
    while bucket < end:
        # Listed first, without a branch: how full each bucket is cannot be predicted.
        count = 0
        while bucket < end and count + SLOTS <= BLOCK:
            for slot in range(SLOTS):
                codes[count], rows[count] = bucket.codes[slot], bucket.rows[slot]
                count += bucket.occupied >> slot & 1
            bucket += 1
        for i in range(count):
            place(&new, codes[i], home_of(&new, codes[i]), rows[i])


cdef bint reserve_index(Index* index, size_t entries) noexcept nogil:
    """Make room for `entries` in all. On failure the index is unchanged."""
    cdef Index larger = index[0]
    # Half full when sized for a known count; otherwise doubled at 60%.
    if index.buckets.count > 0 and entries * 10 <= index.buckets.count * SLOTS * 6:
        return True
    larger.buckets.count = max(2 * index.buckets.count, 2 * entries // SLOTS + 1)
    if not allocate_zeros(&larger.block, larger.buckets.count * sizeof(Bucket)):
        return False
    larger.buckets.first = <Bucket*>larger.block.data
    move_entries(index.buckets, larger.buckets)
    release(&index.block)
    index[0] = larger
    return True


cdef void find_rows(
    const Buckets* buckets, const uint64_t* codes, size_t count, uint32_t* rows
) noexcept nogil:
    """Give the first row of each code, or NO_ROW, for up to BLOCK codes."""
    cdef uint8_t[BLOCK + 8] unsettled
    cdef uint32_t[BLOCK] pending
    cdef size_t total = 0, start = 0, i, k
    cdef uint64_t flags
    cdef Cursor cursor
    if uses_vectors:
        probe_vector(buckets[0], codes, count, rows, unsettled)
    else:
        probe_portable(buckets[0], codes, count, rows, unsettled)
    memset(unsettled + count, 0, 8)
    while start < count:
        flags = load_word(<const char*>unsettled + start)
        while flags:
            i = start + lowest_bit(flags) // 8
            flags &= flags - 1
            prefetch(buckets.first + after(buckets, home_of(buckets, codes[i])))
            pending[total] = i
            total += 1
        start += 8
    for k in range(total):
        cursor = start_search(buckets, codes[pending[k]])
        rows[pending[k]] = next_row(buckets, &cursor)


cdef uint32_t claim_crowded(const Buckets* buckets, uint64_t code, uint32_t new_row) noexcept nogil:
    cdef size_t home = home_of(buckets, code)
    cdef Cursor cursor = Cursor(code, home, home, 0, 0)
    cdef uint32_t row = next_row(buckets, &cursor)
    if row != NO_ROW:
        return row
    place(buckets, code, home, new_row)
    return new_row


cdef size_t claim_rows(
    const Buckets* buckets, const uint64_t* codes, size_t count, uint32_t* rows,
    uint64_t* words, size_t size,
) noexcept nogil:
    """Give each code's row; new ones get rows from `size` on, and go in `words` by row.

    Returns the new size. There must be room for `count` more entries.
    """
    if uses_vectors:
        return claim_vector(buckets[0], codes, count, rows, words, size, claim_crowded)
    return claim_portable(buckets[0], codes, count, rows, words, size, claim_crowded)
