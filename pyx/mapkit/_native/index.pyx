"""The hash index: 64-bit code -> row number.

A bucket is one cache line with five codes and their rows, so most lookups cost one memory access
and no code is reserved. An entry lives in its home bucket or, if that was full, in the next one
with a free slot. Each bucket counts the entries that passed it by: a search ends at the first
bucket whose count is zero, and a removal lowers the counts again, so there are no tombstones.

A home is the hash scaled to the number of buckets. Any size works, and growing reads the old
buckets and writes the new ones in the same order.
"""

from mapkit._native.machine cimport prefetch
from mapkit._native.memory cimport allocate_zeros, release


cdef extern from "bucket.h" nogil:
    bint has_vector_probe "mk_has_vector_probe"()
    size_t probe_vector "mk_probe_vector"(
        const Bucket*, const uint64_t*, const uint32_t*, size_t, uint32_t*, uint32_t*
    )
    size_t probe_portable "mk_probe_portable"(
        const Bucket*, const uint64_t*, const uint32_t*, size_t, uint32_t*, uint32_t*
    )


cdef bint probes_with_vectors = has_vector_probe()


def use_vector_probe(enabled):
    """Test hook: choose the probe loop. Returns whether the vector one is now in use."""
    global probes_with_vectors
    probes_with_vectors = enabled and has_vector_probe()
    return probes_with_vectors


cdef bint reserve_index(Index* index, size_t entries) noexcept nogil:
    """Make room for `entries` in all. On failure the index is unchanged."""
    cdef Index larger
    cdef const Bucket* bucket
    cdef size_t position
    cdef unsigned remaining
    cdef int slot
    # Half full when sized for a known count; otherwise doubled at 70%.
    if index.bucket_count > 0 and entries * 10 <= index.bucket_count * SLOTS * 7:
        return True
    larger = index[0]
    larger.bucket_count = max(2 * index.bucket_count, 2 * entries // SLOTS + 1)
    if not allocate_zeros(&larger.block, larger.bucket_count * sizeof(Bucket)):
        return False
    for position in range(index.bucket_count):
        bucket = bucket_at(index, position)
        remaining = bucket.occupied
        while remaining:
            slot = lowest_bit(remaining)
            remaining &= remaining - 1
            place(
                &larger, bucket.codes[slot], home_of(&larger, bucket.codes[slot]), bucket.rows[slot]
            )
    release(&index.block)
    index[0] = larger
    return True


cdef void find_homes(
    const Index* index, const uint64_t* codes, size_t count, uint32_t* homes
) noexcept nogil:
    """Fill `homes`, pad it with LOOKAHEAD entries, and start loading the first buckets."""
    cdef Index local = index[0]  # a copy cannot alias `homes`, so it stays in registers
    cdef size_t i
    for i in range(count):
        homes[i] = home_of(&local, codes[i])
    for i in range(<size_t>LOOKAHEAD):
        homes[count + i] = 0
    for i in range(min(count, <size_t>LOOKAHEAD)):
        prefetch(bucket_at(index, homes[i]))


cdef void find_rows(
    const Index* index, const uint64_t* codes, size_t count, uint32_t* rows
) noexcept nogil:
    """Give the first row of each code, or NO_ROW, for up to BLOCK codes."""
    cdef uint32_t[BLOCK + LOOKAHEAD] homes
    cdef uint32_t[BLOCK] unsettled
    cdef size_t pending, i, k
    cdef Cursor cursor
    find_homes(index, codes, count, homes)
    if probes_with_vectors:
        pending = probe_vector(bucket_at(index, 0), codes, homes, count, rows, unsettled)
    else:
        pending = probe_portable(bucket_at(index, 0), codes, homes, count, rows, unsettled)
    for k in range(pending):
        prefetch(bucket_at(index, after(index, homes[unsettled[k]])))
    for k in range(pending):
        i = unsettled[k]
        cursor = Cursor(codes[i], homes[i], homes[i], 0, 0)
        rows[i] = next_row(index, &cursor)
