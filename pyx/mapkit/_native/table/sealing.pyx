"""Makes a table that will never change faster and smaller, by dropping what its index repeats.

The index can hold the values in place of their row numbers, so that a hit costs one memory access,
not two. A slot has 32 bits, and holds the value minus the lowest value. So this works for values of
up to eight bytes that, read as integers, lie within 2^32 of each other: ids, counts, and all
narrower dtypes. A key that is not a word needs its row number, to compare the stored key. A table
of such keys therefore gains only if each value is the lowest plus its row, as in a vocabulary.

The index also holds every key that is a word. So a table of such keys keeps, besides its index,
only the arrays that it needs to export its entries in order:

    values                    a slot holds        kept
    the lowest plus the row   both row and value  nothing
    close together            the value           the keys
    any others                the row             the values
"""

from libc.stdint cimport INT64_MAX, int8_t, int16_t, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.support.machine cimport (
    atomic_add, copy_bytes, load_shared, lower_to, lowest_bit, prefetch,
)
from mapkit._native.support.memory cimport release, reserve
from mapkit._native.support.threads cimport run_in_chunks, run_on_threads, threads_for
from mapkit._native.table.engine cimport (
    DONE, OUT_OF_MEMORY, TOO_MANY_ENTRIES, VALUE, Lookup, find_all,
)
from mapkit._native.table.index cimport BLOCK, NO_ROW, SLOTS, Bucket, fill_rows, reserve_index
from mapkit._native.table.keys cimport encode
from mapkit._native.table.rows cimport gather_inline

cdef enum:
    BUCKETS_AHEAD = 16
    BUCKETS_AT_ONCE = 4096
    VALUES_AT_ONCE = 1 << 14
    ENTRIES_PER_THREAD = 1 << 15


cdef struct Survey:
    const char* values
    size_t width
    int64_t mismatches  # chunks in which a value is not the first value plus its row
    int64_t is_spread  # nonzero once the values are known to be too far apart to inline
    int64_t lowest
    int64_t highest_inverted


cdef struct Filling:
    const Engine* engine
    const KeyBatch* batch
    const char* values
    bint is_shared
    int64_t faults


cdef struct Recovery:
    const Bucket* buckets
    size_t width
    char* out


cdef inline int64_t value_at(const char* values, size_t width, size_t row) noexcept nogil:
    cdef int64_t wide
    cdef int32_t middle
    cdef int16_t narrow
    if width == 8:  # by memcpy, since a row of several small numbers may be unaligned
        memcpy(&wide, values + 8 * row, 8)
        return wide
    if width == 4:
        memcpy(&middle, values + 4 * row, 4)
        return middle
    if width == 2:
        memcpy(&narrow, values + 2 * row, 2)
        return narrow
    return (<const int8_t*>values)[row]


cdef void survey_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Survey* survey = <Survey*>context
    cdef const char* values = survey.values
    cdef size_t width = survey.width, row
    cdef int64_t first = value_at(values, width, 0), lowest = first, highest = first
    cdef uint64_t mismatches = 0
    if load_shared(&survey.is_spread):
        return
    for row in range(start, stop):
        mismatches |= <uint64_t>value_at(values, width, row) - row - <uint64_t>first
    if mismatches:
        atomic_add(&survey.mismatches, 1)
        for row in range(start, stop):
            lowest = min(lowest, value_at(values, width, row))
            highest = max(highest, value_at(values, width, row))
    else:
        lowest = min(value_at(values, width, start), value_at(values, width, stop - 1))
        highest = max(value_at(values, width, start), value_at(values, width, stop - 1))
    lower_to(&survey.lowest, lowest)
    lower_to(&survey.highest_inverted, ~highest)
    if mismatches and <uint64_t>highest - <uint64_t>lowest >= NO_ROW:
        atomic_add(&survey.is_spread, 1)


cdef void choose_form(Engine* engine, const char* values, size_t size) noexcept nogil:
    """Decide what the slots hold and what is kept. `values` is NULL if they cannot be inlined."""
    cdef Survey survey = Survey(values, engine.row_bytes, 0, 0, INT64_MAX, INT64_MAX)
    engine.lacks_keys = engine.keys.holds_words
    if values == NULL or not can_inline(engine) or size == 0:
        return
    run_in_chunks(survey_chunk, &survey, size, VALUES_AT_ONCE)
    if survey.mismatches == 0:
        engine.lowest_value = value_at(values, survey.width, 0)
    elif engine.keys.holds_words and (
        <uint64_t>~survey.highest_inverted - <uint64_t>survey.lowest < NO_ROW
    ):
        engine.lowest_value, engine.lacks_keys = survey.lowest, False
    else:
        return
    engine.has_inline_values = engine.lacks_values = True


cdef inline bint slots_lack_rows(const Engine* engine) noexcept nogil:
    return engine.keys.holds_words and not engine.lacks_keys


cdef void inline_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef const Engine* engine = <const Engine*>context
    cdef const char* values = engine.values.data
    cdef size_t width = engine.row_bytes, position, slot
    cdef uint64_t lowest = engine.lowest_value
    cdef Bucket* bucket
    cdef uint32_t used
    for position in range(start, stop):
        bucket = engine.index.buckets.first + position
        for slot in range(SLOTS):
            if position + BUCKETS_AHEAD < stop:
                prefetch(values + bucket[BUCKETS_AHEAD].rows[slot] * width)
            used = -<uint32_t>(bucket.occupied >> slot & 1)
            bucket.rows[slot] = used & (
                <uint64_t>value_at(values, width, bucket.rows[slot] & used) - lowest
            )


cdef void seal(Engine* engine, bint holds_objects) noexcept nogil:
    """Seal an engine whose entries were inserted in the usual way."""
    choose_form(engine, NULL if holds_objects else engine.values.data, engine.size)
    if slots_lack_rows(engine):
        run_in_chunks(inline_chunk, engine, engine.index.buckets.count, BUCKETS_AT_ONCE)
    if engine.lacks_keys:
        release(&engine.keys.rows)
    if engine.lacks_values:
        release(&engine.values)


cdef Outcome begin_sealed(Engine* engine, const char* values, size_t size) noexcept nogil:
    """Prepare an empty engine of words for `fill_sealed`, which writes only what will be kept."""
    if size >= NO_ROW:
        return TOO_MANY_ENTRIES
    choose_form(engine, values, size)
    if (
        reserve(&engine.values, 0 if engine.lacks_values else size * engine.row_bytes)
        and reserve(&engine.keys.rows, 0 if engine.lacks_keys else size * 8)
        and reserve_index(&engine.index, size)
    ):
        return DONE
    return OUT_OF_MEMORY


cdef void fill_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Filling job = (<Filling*>context)[0]
    cdef const Engine* engine = job.engine
    cdef uint64_t[BLOCK] block
    cdef uint32_t[BLOCK] slots
    cdef uint64_t* codes = block
    cdef size_t width = engine.row_bytes, count, i
    cdef uint64_t offset, largest = 0
    start, stop = start + engine.size, stop + engine.size
    while start < stop:
        count = min(<size_t>BLOCK, stop - start)
        if slots_lack_rows(engine):
            codes = <uint64_t*>engine.keys.rows.data + start
            for i in range(count):
                offset = value_at(job.values, width, start + i) - engine.lowest_value
                slots[i], largest = offset, max(largest, offset)
        else:
            for i in range(count):
                slots[i] = start + i
        if not engine.lacks_values:
            memcpy(engine.values.data + start * width, job.values + start * width, count * width)
        encode(&engine.keys, job.batch, start, count, codes)
        if largest >= NO_ROW or not fill_rows(
            &engine.index.buckets, codes, count, slots, job.is_shared
        ):
            atomic_add(&(<Filling*>context).faults, 1)
            return
        start += count


cdef bint fill_sealed(
    Engine* engine, const KeyBatch* batch, const char* values, size_t stop
) noexcept nogil:
    """Add the batch's entries from the engine's size up to `stop`.

    Returns False if a key repeats, or another thread changed a value. The engine is then useless.
    """
    cdef size_t count = stop - engine.size, threads = count // ENTRIES_PER_THREAD
    cdef Filling job = Filling(engine, batch, values, threads_for(threads) > 1, 0)
    run_on_threads(fill_chunk, &job, count, 8 * BLOCK, threads if job.is_shared else 1)
    if job.faults == 0:
        engine.size = stop
    return job.faults == 0


cdef void recover_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Recovery job = (<Recovery*>context)[0]
    cdef const Bucket* bucket
    cdef size_t position, slot
    cdef unsigned remaining
    for position in range(start, stop):
        bucket = job.buckets + position
        for slot in range(SLOTS if position + BUCKETS_AHEAD < stop else 0):
            prefetch(job.out + bucket[BUCKETS_AHEAD].rows[slot] * job.width)
        remaining = bucket.occupied
        while remaining:
            slot = lowest_bit(remaining)
            remaining &= remaining - 1
            copy_bytes(
                job.out + bucket.rows[slot] * job.width, <const char*>&bucket.codes[slot], job.width
            )


cdef void recover_keys(const Engine* engine, size_t width, char* out) noexcept nogil:
    """Rebuild the keys of a sealed engine from its index, in the order of their rows."""
    cdef Recovery job = Recovery(engine.index.buckets.first, width, out)
    run_in_chunks(recover_chunk, &job, engine.index.buckets.count, BUCKETS_AT_ONCE)


cdef void recover_values(const Engine* engine, char* out) noexcept nogil:
    """As `recover_keys`, for the values."""
    cdef KeyBatch keys = KeyBatch(engine.keys.rows.data, NULL, 8, engine.size)
    cdef uint64_t unused = 0
    cdef Lookup lookup = Lookup(engine, &keys, VALUE, <const char*>&unused, 0, out, NULL)
    cdef size_t width = engine.row_bytes, start = 0, count, i
    cdef uint32_t[BLOCK] rows
    if slots_lack_rows(engine):
        find_all(&lookup)
        return
    while start < engine.size:
        count = min(<size_t>BLOCK, engine.size - start)
        for i in range(count):
            rows[i] = start + i
        gather_inline(
            engine.lowest_value, width, rows, count, lookup.defaults, 0, out + start * width
        )
        start += count
