"""The hash index: 64-bit code -> row number.

A bucket is one cache line with five codes and their rows, so most lookups cost one memory access
and no code is reserved. An entry lives in its home bucket or, if that was full, in the next one
with a free slot. Each bucket counts the entries that passed it by: a search ends at the first
bucket whose count is zero, and a removal lowers the counts again, so there are no tombstones.

A code's home bucket is its hash scaled to the number of buckets. So any number of buckets works,
and growing reads the old buckets and writes the new ones in the same order.

Saved indexes are these buckets: a change to them or to the hash needs a new `keyset.INDEX_LAYOUT`.
"""

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memset

from mapkit._native.support.machine cimport load_word
from mapkit._native.support.memory cimport allocate_zeros, release
from mapkit._native.support.threads cimport run_in_chunks

cdef enum:
    BUCKETS_PER_CHUNK = 2048
    SMALL = 1 << 15  # buckets; growing such an index fourfold wastes a few megabytes at most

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
    bint fill_vector "mk_fill_vector"(Buckets, const uint64_t*, size_t, const uint32_t*, bint)
    bint fill_portable "mk_fill_portable"(Buckets, const uint64_t*, size_t, const uint32_t*, bint)
    void contend_vector "mk_contend_vector"(
        Buckets, const uint64_t*, size_t, size_t, size_t, uint32_t*, uint32_t**
    )
    void contend_portable "mk_contend_portable"(
        Buckets, const uint64_t*, size_t, size_t, size_t, uint32_t*, uint32_t**
    )


cdef bint uses_vectors = has_vector_loops()


cdef bint uses_vector_loops() noexcept nogil:
    return uses_vectors


def use_vector_probe(enabled):
    """Test hook: choose the loops. Returns whether the vector ones are now in use."""
    global uses_vectors
    uses_vectors = enabled and has_vector_loops()
    return uses_vectors


cdef void move_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    """Move the entries of a range of old buckets into the matching range of new ones.

    An entry that might land in another thread's range is left for `move_entries`.
    """
    cdef Buckets old = (<Buckets*>context)[0], new = (<Buckets*>context)[1]
    cdef size_t first = start * new.count // old.count, end = stop * new.count // old.count
    cdef size_t position, home
    cdef Bucket* bucket
    cdef unsigned remaining, left
    cdef int slot
    for position in range(start, stop):
        bucket = old.first + position
        remaining, left = bucket.occupied, 0
        while remaining:
            slot = lowest_bit(remaining)
            remaining &= remaining - 1
            home = home_of(&new, bucket.codes[slot])
            if first <= home < end and new.first[end - 1].occupied != FULL:
                place(&new, bucket.codes[slot], home, bucket.rows[slot])
            else:
                left |= 1 << slot
        bucket.occupied = left


cdef void move_entries(Buckets old, Buckets new) noexcept nogil:
    cdef Buckets[2] both
    cdef const Bucket* bucket
    cdef size_t position, slot, home
    both[0], both[1] = old, new
    run_in_chunks(move_chunk, both, old.count, BUCKETS_PER_CHUNK)
    for position in range(old.count):  # the few entries that `move_chunk` left
        bucket = old.first + position
        for slot in range(SLOTS if bucket.occupied else 0):
            if bucket.occupied >> slot & 1:
                home = home_of(&new, bucket.codes[slot])
                place(&new, bucket.codes[slot], home, bucket.rows[slot])


cdef bint reserve_index(Index* index, size_t entries) noexcept nogil:
    """Make room for `entries` in all. On failure the index is unchanged."""
    cdef Index larger = index[0]
    cdef size_t count = index.buckets.count
    # The index grows when it would be over 60% full, to a size that is at most half full.
    if count > 0 and entries * 10 <= count * SLOTS * 6:
        return True
    larger.buckets.count = max((4 if count < SMALL else 2) * count, 2 * entries // SLOTS + 1)
    if not allocate_zeros(&larger.block, (larger.buckets.count + 1) * sizeof(Bucket)):
        return False
    larger.buckets.first = <Bucket*>larger.block.data + 1
    move_entries(index.buckets, larger.buckets)
    release(&index.block)
    index[0] = larger
    return True


cdef inline uint32_t row_beyond(const Buckets* buckets, uint64_t code, size_t home) noexcept nogil:
    """Find the row of a code that is known not to be in its home bucket, or NO_ROW."""
    cdef Cursor cursor = Cursor(code, home, home, 0, 0)
    return next_row(buckets, &cursor)


cdef void find_rows(
    const Buckets* buckets, const uint64_t* codes, size_t count, uint32_t* rows
) noexcept nogil:
    """For up to BLOCK codes, write the row of each one's first matching slot, or NO_ROW."""
    cdef uint8_t[BLOCK + 8] unsettled
    cdef uint16_t[BLOCK] pending
    cdef size_t total = 0, start = 0, i, k
    cdef uint64_t flags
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
        i = pending[k]
        rows[i] = row_beyond(buckets, codes[i], home_of(buckets, codes[i]))


cdef uint32_t claim_crowded(const Buckets* buckets, uint64_t code, uint32_t new_row) noexcept nogil:
    cdef size_t home = home_of(buckets, code)
    cdef uint32_t row = row_beyond(buckets, code, home)
    if row != NO_ROW:
        return row
    place(buckets, code, home, new_row)
    return new_row


cdef size_t claim_rows(
    const Buckets* buckets, const uint64_t* codes, size_t count, uint32_t* rows,
    uint64_t* words, size_t size,
) noexcept nogil:
    """Find each code's row. New codes get rows from `size` on, and are stored in `words[row]`.

    Returns the new size. There must be room for `count` more entries.
    """
    if uses_vectors:
        return claim_vector(buckets[0], codes, count, rows, words, size, claim_crowded)
    return claim_portable(buckets[0], codes, count, rows, words, size, claim_crowded)


cdef bint fill_rows(
    const Buckets* buckets, const uint64_t* codes, size_t count, const uint32_t* rows,
    bint is_shared,
) noexcept nogil:
    """Add new codes with these rows. Stops and returns False at a code that is not new.

    With `is_shared`, other threads may be doing the same.
    """
    if uses_vectors:
        return not fill_vector(buckets[0], codes, count, rows, is_shared)
    return not fill_portable(buckets[0], codes, count, rows, is_shared)


cdef void contend_for_slots(
    const Buckets* buckets, const uint64_t* codes, size_t count, size_t size, size_t start,
    uint32_t* rows, uint32_t** slots,
) noexcept nogil:
    """The first phase of claiming.pxd."""
    if uses_vectors:
        contend_vector(buckets[0], codes, count, size, start, rows, slots)
    else:
        contend_portable(buckets[0], codes, count, size, start, rows, slots)
