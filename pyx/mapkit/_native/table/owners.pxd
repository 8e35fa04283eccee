"""Splits a batch's writes by row, so that threads can make them at once.

Each row belongs to one owner, and an owner's share of the writes keeps the batch's order. So the
last value wins, and floats add up, exactly as on one thread. Short runs of rows go to the owners in
rotation, which spreads the frequent keys among them, and keeps two owners from writing to one cache
line.
"""

from libc.stdint cimport uint32_t

from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport Task, run_on_threads, threads_for

cdef enum:
    MOST_OWNERS = 64
    WRITES_PER_CHUNK = 1 << 13
    WRITES_PER_THREAD = 1 << 14
    BYTES_PER_RUN = 256
    CACHED_TABLE = 1 << 22  # bytes


cdef struct Share:
    const uint32_t* rows
    const uint32_t* positions  # of the share's keys in the batch; NULL for the whole batch
    size_t count


cdef struct Owners:
    Share whole
    size_t count  # a power of two
    size_t threads
    int shift  # a run has 2^shift rows, and at least BYTES_PER_RUN bytes
    uint32_t* starts  # for each chunk of the batch: where its rows go in each owner's share
    uint32_t* rows
    uint32_t* positions
    Block block


cdef inline size_t position_at(const Share* share, size_t i) noexcept nogil:
    return i if share.positions == NULL else share.positions[i]


cdef inline Share share_of(const Owners* owners, size_t owner) noexcept nogil:
    if owners.count == 1:
        return owners.whole
    cdef size_t start = owners.starts[owner]
    cdef size_t stop = owners.whole.count if owner + 1 == owners.count else owners.starts[owner + 1]
    return Share(owners.rows + start, owners.positions + start, stop - start)


cdef inline void _count_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Owners owners = (<Owners*>context)[0]
    cdef uint32_t[4][MOST_OWNERS] counts  # four sets, so that increments can overlap
    cdef size_t owner, i
    for owner in range(owners.count):
        counts[0][owner] = counts[1][owner] = counts[2][owner] = counts[3][owner] = 0
    for i in range(start, stop):
        counts[i % 4][owners.whole.rows[i] >> owners.shift & (owners.count - 1)] += 1
    for owner in range(owners.count):
        owners.starts[start // WRITES_PER_CHUNK * owners.count + owner] = (
            counts[0][owner] + counts[1][owner] + counts[2][owner] + counts[3][owner]
        )


cdef inline void _deal_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Owners owners = (<Owners*>context)[0]
    cdef size_t[MOST_OWNERS] ends
    cdef size_t owner, i
    for owner in range(owners.count):
        ends[owner] = owners.starts[start // WRITES_PER_CHUNK * owners.count + owner]
    for i in range(start, stop):
        owner = owners.whole.rows[i] >> owners.shift & (owners.count - 1)
        owners.rows[ends[owner]], owners.positions[ends[owner]] = owners.whole.rows[i], i
        ends[owner] += 1


cdef inline Owners find_owners(Share whole, size_t row_bytes, size_t size) noexcept nogil:
    """Split the batch among owners. One gets it all if splitting would not pay or lacks memory."""
    cdef Owners owners = Owners(whole, 1, 1, 0, NULL, NULL, NULL, Block(NULL, 0))
    cdef size_t count = whole.count
    if not 2 * WRITES_PER_THREAD <= count < <size_t>1 << 32 or row_bytes == 0:
        return owners
    cdef size_t threads = count // WRITES_PER_THREAD, wanted = 2, total = 0, chunk, owner
    cdef size_t chunks = (count + WRITES_PER_CHUNK - 1) // WRITES_PER_CHUNK
    # Assigning a write to its owner costs as much as writing one number to a cached row.
    cdef size_t fewest = 2 if row_bytes >= 32 or size * row_bytes >= CACHED_TABLE else 4
    if threads_for(threads) < fewest or size * row_bytes < 8 * BYTES_PER_RUN:
        return owners
    while wanted < min(2 * threads_for(threads), <size_t>MOST_OWNERS):
        wanted *= 2
    if not reserve(&owners.block, sizeof(uint32_t) * (chunks * wanted + 2 * count)):
        return owners
    while row_bytes << owners.shift < BYTES_PER_RUN:
        owners.shift += 1
    owners.count, owners.threads, owners.starts = wanted, threads, <uint32_t*>owners.block.data
    owners.rows = owners.starts + chunks * wanted
    owners.positions = owners.rows + count
    run_on_threads(_count_chunk, &owners, count, WRITES_PER_CHUNK, threads)
    for owner in range(wanted):
        for chunk in range(chunks):
            total += owners.starts[chunk * wanted + owner]
            owners.starts[chunk * wanted + owner] = total - owners.starts[chunk * wanted + owner]
    run_on_threads(_deal_chunk, &owners, count, WRITES_PER_CHUNK, threads)
    return owners


cdef inline void run_owners(Owners* owners, Task task, void* context) noexcept nogil:
    """Call `task` for each owner, and then free their shares."""
    if owners.count == 1:
        task(context, 0, 1)
    else:
        run_on_threads(task, context, owners.count, 1, owners.threads)
        release(&owners.block)
