"""Adds one integer to the value of each key of a large batch, on all threads.

Threads only count how often each row occurs. Each count times the delta is added to its value at
the end, once no sum is known to overflow. Every addition has the same sign, so checking the final
sum is enough.

Each thread has its own counters for the first rows, which tend to belong to the frequent keys. To
bound the memory, all threads share the counters of the later rows, where they seldom collide.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from mapkit._native.support.machine cimport atomic_add, atomic_add32, prefetch
from mapkit._native.support.memory cimport Block, release, reserve_zeros
from mapkit._native.support.threads cimport run_in_chunks, threads_for
from mapkit._native.table.adding cimport LARGE_BATCH, Sink, add_into
from mapkit._native.table.engine cimport DONE, Engine, Savepoint, roll_back, savepoint_of
from mapkit._native.table.keys cimport KeyBatch

ctypedef fused count_t:
    int32_t
    int64_t
    uint32_t
    uint64_t


cdef extern from * nogil:
    """
    #define mk_adds_exactly(value, count, delta, total) \
        (!__builtin_add_overflow(value, (__int128)(count) * (delta), total))
    """
    bint adds_exactly "mk_adds_exactly"(...)


cdef enum:
    CACHED_ROWS = 1 << 16
    FEWEST_OWN_ROWS = 1 << 18
    COUNTS_AHEAD = 32
    ROWS_PER_CHUNK = 1 << 13


cdef struct Tally:
    Engine* engine
    size_t old_size
    size_t lanes
    size_t own_rows
    uint32_t* own  # `own_rows` counters for each lane
    uint32_t* shared  # one for each row
    const char* delta
    const char* initial
    bint is_signed
    bint is_checked
    int64_t overflows


cdef inline bint is_worth_tallying(
    const Engine* engine, const KeyBatch* batch, char kind, size_t number_bytes
) noexcept nogil:
    """The last pass visits every row, so the table must be no larger than the batch."""
    return (
        kind in b"iu" and number_bytes >= 4 and engine.row_bytes == number_bytes
        and max(engine.size, <size_t>LARGE_BATCH) <= batch.count < <size_t>1 << 32
    )


cdef inline void _count(
    void* context, size_t lane, size_t _start, size_t count, const uint32_t* rows
) noexcept nogil:
    cdef Tally tally = (<Tally*>context)[0]
    cdef uint32_t* own = tally.own + lane * tally.own_rows
    cdef uint32_t* counters
    cdef size_t prefetched = 0, i
    if tally.engine.size > CACHED_ROWS and count > COUNTS_AHEAD:
        prefetched = count - COUNTS_AHEAD
    if tally.engine.size <= tally.own_rows:
        for i in range(prefetched):
            prefetch(own + rows[i + COUNTS_AHEAD])
            own[rows[i]] += 1
        for i in range(prefetched, count):
            own[rows[i]] += 1
        return
    for i in range(count):
        if i < prefetched:
            counters = own if rows[i + COUNTS_AHEAD] < tally.own_rows else tally.shared
            prefetch(counters + rows[i + COUNTS_AHEAD])
        atomic_add32((own if rows[i] < tally.own_rows else tally.shared) + rows[i], 1)


cdef inline void _add_counts(count_t* values, Tally* job, size_t start, size_t stop) noexcept nogil:
    """Add the counts to a range of values, or check that they can be added.

    The first pass only checks the old rows, and the second changes them. New rows are set in the
    first pass, since a failure drops them anyway.
    """
    cdef Tally tally = job[0]
    cdef count_t delta = (<const count_t*>tally.delta)[0], total
    cdef count_t initial = (<const count_t*>tally.initial)[0]
    cdef bint fits = True
    cdef size_t row
    if tally.is_checked:
        for row in range(start, stop):
            adds_exactly(values[row], tally.shared[row], delta, values + row)
        return
    for row in range(start, min(stop, tally.old_size)):
        fits &= adds_exactly(values[row], tally.shared[row], delta, &total)
    for row in range(max(start, tally.old_size), stop):
        fits &= adds_exactly(initial, tally.shared[row], delta, values + row)
    if not fits:
        atomic_add(&job.overflows, 1)


cdef inline void _merge(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Tally* tally = <Tally*>context
    cdef char* values = tally.engine.values.data
    cdef uint32_t* shared = tally.shared
    cdef const uint32_t* own
    cdef size_t lane, row
    for lane in range(0 if tally.is_checked else tally.lanes):
        own = tally.own + lane * tally.own_rows
        for row in range(start, min(stop, tally.own_rows)):
            shared[row] += own[row]
    if tally.engine.row_bytes == 8 and tally.is_signed:
        _add_counts(<int64_t*>values, tally, start, stop)
    elif tally.engine.row_bytes == 8:
        _add_counts(<uint64_t*>values, tally, start, stop)
    elif tally.is_signed:
        _add_counts(<int32_t*>values, tally, start, stop)
    else:
        _add_counts(<uint32_t*>values, tally, start, stop)


cdef inline bint tally_keys(
    Engine* engine, const KeyBatch* batch, const char* delta, const char* initial, bint is_signed
) noexcept nogil:
    """Returns False, with nothing changed, if a sum overflows or memory runs out."""
    cdef Savepoint savepoint = savepoint_of(engine)
    cdef size_t most = engine.size + batch.count, lanes = threads_for(batch.count // LARGE_BATCH)
    cdef size_t own_rows = min(most, max(most // lanes, <size_t>FEWEST_OWN_ROWS))
    own_rows = (own_rows + 15) // 16 * 16  # whole cache lines
    cdef Block counters = Block(NULL, 0)
    if not reserve_zeros(&counters, sizeof(uint32_t) * (lanes * own_rows + most)):
        return False
    cdef uint32_t* own = <uint32_t*>counters.data
    cdef Tally tally = Tally(
        engine, engine.size, lanes, own_rows, own, own + lanes * own_rows, delta, initial,
        is_signed, False, 0,
    )
    if add_into(engine, batch, Sink(_count, &tally, lanes)) == DONE:
        run_in_chunks(_merge, &tally, engine.size, ROWS_PER_CHUNK)
        tally.is_checked = tally.overflows == 0
    if tally.is_checked:
        run_in_chunks(_merge, &tally, tally.old_size, ROWS_PER_CHUNK)
    else:
        roll_back(engine, savepoint)
    release(&counters)
    return tally.is_checked
