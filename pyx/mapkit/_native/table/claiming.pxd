"""Adds a run of keys on several threads, and gives them the rows that a single thread would.

Key `i` of the run has the provisional row `size + i`. Each phase is split over threads by blocks:

1. Contend. A key that the index lacks locks its bucket and takes a slot. Of two keys with one code,
   the earlier keeps the slot, and the later is linked to its provisional row. So in any order of
   the threads, the slot ends with the first occurrence, the only key that is linked to itself.
2. Resolve. Each link is followed to the key's first occurrence, and each block counts those.
3. Number. A running sum of the counts gives each first occurrence its row, and its key is stored.
4. Each repeat copies the row of its first occurrence.

If two different keys may have the same digest, the claimed slots are emptied again, and the caller
adds the run on one thread.
"""

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.support.machine cimport (
    atomic_add, load_shared32, prefetch, store_shared32,
)
from mapkit._native.support.memory cimport Block, reserve
from mapkit._native.support.threads cimport Task, run_on_threads
from mapkit._native.table.engine cimport Engine
from mapkit._native.table.index cimport (
    BLOCK, NO_ROW, SLOTS, Buckets, Cursor, contend_for_slots, erase, next_row, start_search,
)
from mapkit._native.table.keys cimport (
    LONG, KeyBatch, KeyStore, are_same, encode, is_digest, key_at, key_start, reserve_keys,
    store_key,
)

cdef enum:
    CLAIMS_PER_THREAD = 4 * BLOCK
    SLOTS_AHEAD = 32


cdef struct Total:  # counts for one block; after `prefix_sum`, for all the blocks before it
    size_t keys
    size_t key_bytes


cdef struct Claim:
    Engine* engine
    const KeyBatch* keys
    uint32_t* rows
    uint64_t* codes
    uint32_t* links  # each key's existing row, or a provisional one
    uint32_t** slots  # where the index stores the row of each first occurrence
    Total* firsts  # the first occurrences in each block
    int64_t clashes


cdef inline size_t blocks_in(size_t count) noexcept nogil:
    return (count + BLOCK - 1) // BLOCK


cdef inline Total prefix_sum(Total* totals, size_t count) noexcept nogil:
    """Turn the totals into an exclusive prefix sum, in place. `totals[count]` gets the sum."""
    cdef Total before = Total(0, 0), own
    cdef size_t block
    for block in range(count):
        own, totals[block] = totals[block], before
        before = Total(before.keys + own.keys, before.key_bytes + own.key_bytes)
    totals[count] = before
    return before


cdef inline size_t room_to_claim(const Engine* engine) noexcept nogil:
    """How many keys a run may have. The index cannot grow during a run, so it may get 75% full."""
    return min(engine.index.buckets.count * SLOTS * 3 // 4, <size_t>NO_ROW - 1) - engine.size


cdef inline bint is_worth_claiming(const Engine* engine, const KeyBatch* keys) noexcept nogil:
    """Whether a run is long enough for threads, fits the index, and is too short for a LONG key.

    A LONG key takes more of the arena than its length, which `claim_keys` does not allow for.
    """
    return (
        2 * CLAIMS_PER_THREAD <= keys.count <= room_to_claim(engine)
        and key_start(keys, keys.count) < LONG
    )


cdef inline void _contend(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Claim* claim = <Claim*>context
    cdef const Engine* engine = claim.engine
    encode(&engine.keys, claim.keys, start, stop - start, claim.codes + start)
    contend_for_slots(
        &engine.index.buckets, claim.codes + start, stop - start, engine.size, start, claim.links,
        claim.slots,
    )


cdef inline size_t _select(
    const Claim* claim, size_t start, size_t stop, bint wants_firsts, uint16_t* places
) noexcept nogil:
    """List the positions of a block's first occurrences, or of its repeats, without branching."""
    cdef size_t size = claim.engine.size, count = 0, i
    cdef uint32_t link
    for i in range(start, stop):
        link, places[count] = claim.links[i], i - start
        # An existing row wraps round.
        count += (link == size + i) if wants_firsts else (link - size < i)
    return count


cdef inline void _resolve(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Claim* claim = <Claim*>context
    cdef const KeyBatch* keys = claim.keys
    cdef const KeyStore* store = &claim.engine.keys
    cdef uint32_t* links = claim.links
    cdef uint16_t[BLOCK] places
    cdef uint32_t size = claim.engine.size, old = 0
    cdef size_t repeats = _select(claim, start, stop, False, places), first, i, k
    cdef size_t key_bytes = key_start(keys, stop) - key_start(keys, start)
    for i in range(start, stop):
        old += links[i] < size
    # The caller had found all these keys to be absent.
    cdef bint has_clashed = old > 0 and not store.holds_words
    for k in range(repeats):
        i = start + places[k]
        first = links[i] - size
        while load_shared32(links + first) != size + first:  # other threads only shorten chains
            first = load_shared32(links + first) - size
        store_shared32(links + i, size + first)
        key_bytes -= key_at(keys, i).length
        if is_digest(store, claim.codes[i]) and key_at(keys, i).length >= 8:
            has_clashed |= not are_same(key_at(keys, first), key_at(keys, i))
    claim.firsts[start // BLOCK] = Total(stop - start - old - repeats, key_bytes)
    if has_clashed:
        atomic_add(&claim.clashes, 1)


cdef inline void _number(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Claim claim = (<Claim*>context)[0]
    cdef KeyStore store = claim.engine.keys
    cdef Total before = claim.firsts[start // BLOCK]
    cdef uint16_t[BLOCK] places
    cdef size_t count = _select(&claim, start, stop, True, places), row, i, k
    cdef bint has_moved = before.keys + count < stop
    store.arena_used += before.key_bytes
    memcpy(claim.rows + start, claim.links + start, (stop - start) * sizeof(uint32_t))
    for k in range(count):
        i, row = start + places[k], claim.engine.size + before.keys + k
        if has_moved:
            prefetch(claim.slots[start + places[min(k + SLOTS_AHEAD, count - 1)]])
            claim.slots[i][0] = claim.rows[i] = row
        if store.holds_words:
            (<uint64_t*>store.rows.data)[row] = claim.codes[i]
        else:
            store_key(&store, row, key_at(claim.keys, i))


cdef inline void _copy_rows(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Claim claim = (<Claim*>context)[0]
    cdef uint16_t[BLOCK] places
    cdef size_t i, k
    for k in range(_select(&claim, start, stop, False, places)):
        i = start + places[k]
        claim.rows[i] = claim.rows[claim.links[i] - claim.engine.size]


cdef inline void _run(Task phase, Claim* claim) noexcept nogil:
    run_on_threads(phase, claim, claim.keys.count, BLOCK, claim.keys.count // CLAIMS_PER_THREAD)


cdef inline void _withdraw(const Claim* claim) noexcept nogil:
    cdef const Buckets* buckets = &claim.engine.index.buckets
    cdef Cursor cursor
    cdef size_t i
    for i in range(claim.keys.count):
        if claim.links[i] == claim.engine.size + i:
            cursor = start_search(buckets, claim.codes[i])
            while next_row(buckets, &cursor) != claim.links[i]:
                pass
            erase(buckets, &cursor)


cdef inline bint claim_keys(
    Engine* engine, const KeyBatch* keys, uint32_t* rows, Block* scratch
) noexcept nogil:
    """Add the keys, and write their rows.

    Word keys are read only once, so they may be the caller's own. Other keys must be absent from
    the table, and in memory that no thread changes. Returns False, with nothing added, if digests
    collide or memory runs out; the caller then adds the keys on one thread.
    """
    cdef size_t count = keys.count, blocks = blocks_in(count)
    if not reserve(scratch, (blocks + 1) * sizeof(Total) + count * 20):
        return False
    cdef Total* firsts = <Total*>scratch.data
    cdef uint64_t* codes = <uint64_t*>(firsts + blocks + 1)
    cdef uint32_t** slots = <uint32_t**>(codes + count)
    cdef uint32_t* links = <uint32_t*>(slots + count)
    cdef Claim claim = Claim(engine, keys, rows, codes, links, slots, firsts, 0)
    _run(_contend, &claim)
    _run(_resolve, &claim)
    cdef Total added = prefix_sum(firsts, blocks)
    cdef size_t size = engine.size + added.keys
    if claim.clashes > 0 or not (
        reserve(&engine.values, size * engine.row_bytes)
        and reserve_keys(&engine.keys, size, added.key_bytes)
    ):
        _withdraw(&claim)
        return False
    _run(_number, &claim)
    if added.keys < count:
        _run(_copy_rows, &claim)
    engine.size = size
    if not engine.keys.holds_words:
        engine.keys.arena_used += added.key_bytes
        engine.keys.arena_live += added.key_bytes
    return True
