"""Adds a batch of keys on all threads. New keys get rows in order of first occurrence.

The result does not depend on the number of threads. A large batch is processed in spans, and each
span in phases whose blocks are split over threads:

1. Find the keys, which needs no write. A block without a miss is then done.
2. Copy the missed keys, in order, to memory that no other thread of the program can change.
3. Add the copies: on all threads if there are many (see claiming.pxd), or else on this one.
4. Fill in the rows of the blocks that had misses.

So if most keys are already present, the serial work is a few misses and one count for each block.
While many keys are new and they are words (see keys.pyx), the first two phases would be wasted, and
are skipped. Rows are passed to a `Sink` while they are in the cache, so a caller that only counts
keys needs no array of rows.
"""

from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.support.machine cimport copy_bytes, load_short, load_word
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport Task, current_lane, run_on_threads, threads_for
from mapkit._native.table.claiming cimport (
    Total, blocks_in, claim_keys, is_worth_claiming, prefix_sum, room_to_claim,
)
from mapkit._native.table.directory cimport Directory, find_cached, refresh_directory
from mapkit._native.table.distinct cimport estimate_distinct
from mapkit._native.table.engine cimport (
    DONE, OUT_OF_MEMORY, Savepoint, add_in_order, find_block, reserve_entries, roll_back,
    savepoint_of,
)
from mapkit._native.table.index cimport BLOCK, NO_ROW, reserve_index
from mapkit._native.table.keys cimport Key, key_at

cdef enum:
    SHORTEST_SPAN = 4 * BLOCK
    LONGEST_SPAN = 1024 * BLOCK
    MISSES_PER_THREAD = 12 * BLOCK  # in a span, so that their buckets stay in the cache
    MISSED_BYTES = 1 << 22  # in a span, likewise
    KEYS_PER_THREAD = 4 * BLOCK
    RARE = 8  # searching first pays if fewer than one key in RARE is new
    GROWTH_TO_ESTIMATE = 1 << 16


cdef struct Span:
    Engine* engine
    const KeyBatch* batch
    Sink sink
    size_t start
    size_t count
    Total* misses  # for each block
    uint32_t* rows  # filled in only for the blocks that have misses
    uint16_t* places  # at each block's offset, the positions of its misses within it
    KeyBatch missed
    uint32_t* new_rows  # of the missed keys
    Directory directory
    Block span_room
    Block miss_room
    Block claim_room


cdef void find_blocks(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Span* span = <Span*>context
    cdef KeyBatch batch = span.batch[0]
    cdef uint32_t[BLOCK] rows
    cdef uint16_t* places
    cdef size_t lane = current_lane(), count, first, i
    cdef uint32_t has_missed
    cdef Total misses
    while start < stop:
        count, first = min(<size_t>BLOCK, stop - start), span.start + start
        if span.directory.size > 0:
            find_cached(&span.directory, span.engine, &batch, first, count, rows)
        else:
            find_block(span.engine, &batch, first, count, rows)
        misses, has_missed, places = Total(0, 0), 0, span.places + start
        for i in range(count):  # these loops have no branch, and this one vectorises
            has_missed |= rows[i] == NO_ROW
        if has_missed:
            memcpy(span.rows + start, rows, count * sizeof(uint32_t))
            for i in range(count):
                places[misses.keys] = i
                misses.keys += rows[i] == NO_ROW
            for i in range(0 if span.engine.keys.holds_words else misses.keys):
                misses.key_bytes += key_at(&batch, first + places[i]).length
        else:
            span.sink.take(span.sink.context, lane, first, count, rows)
        span.misses[start // BLOCK] = misses
        start += count


cdef void copy_misses(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Span* span = <Span*>context
    cdef KeyBatch batch = span.batch[0], missed = span.missed
    cdef bint holds_words = span.engine.keys.holds_words
    cdef const uint16_t* places
    cdef Total before
    cdef size_t k
    cdef Key key
    while start < stop:
        before, places = span.misses[start // BLOCK], span.places + start
        for k in range(span.misses[start // BLOCK + 1].keys - before.keys):
            key = key_at(&batch, span.start + start + places[k])
            if holds_words:
                (<uint64_t*>missed.data)[before.keys + k] = (
                    load_word(key.start) if key.length == 8 else load_short(key.start, key.length)
                )
            else:
                copy_bytes(<char*>missed.data + before.key_bytes, key.start, key.length)
                before.key_bytes += key.length
                (<int64_t*>missed.offsets)[before.keys + k + 1] = before.key_bytes
        start += BLOCK


cdef void finish_blocks(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Span* span = <Span*>context
    cdef size_t lane = current_lane(), before, misses, k
    cdef uint32_t* rows
    while start < stop:
        before, rows = span.misses[start // BLOCK].keys, span.rows + start
        misses = span.misses[start // BLOCK + 1].keys - before
        for k in range(misses):
            rows[span.places[start + k]] = span.new_rows[before + k]
        if misses:
            span.sink.take(
                span.sink.context, lane, span.start + start, min(<size_t>BLOCK, stop - start), rows
            )
        start += BLOCK


cdef inline void run(Task phase, Span* span, size_t work) noexcept nogil:
    """Run a phase over the span. `work` is the number of keys that the phase handles."""
    cdef size_t threads = min(work // KEYS_PER_THREAD, span.sink.lanes)
    cdef size_t blocks = min(span.count // (BLOCK * 32 * max(threads, <size_t>1)) + 1, <size_t>8)
    run_on_threads(phase, span, span.count, BLOCK * blocks, threads)


cdef bint reserve_span(Span* span) noexcept nogil:
    cdef size_t blocks = blocks_in(span.count)
    if not reserve(&span.span_room, (blocks + 1) * sizeof(Total) + span.count * 6):
        return False
    span.misses = <Total*>span.span_room.data
    span.rows = <uint32_t*>(span.misses + blocks + 1)
    span.places = <uint16_t*>(span.rows + span.count)
    return True


cdef void send_to_sink(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Span* span = <Span*>context
    span.sink.take(
        span.sink.context, current_lane(), span.start + start, stop - start, span.rows + start
    )


cdef bint claim_directly(Span* span) noexcept nogil:
    """Add word keys on all threads, without searching first. Returns False if it added nothing."""
    cdef const KeyBatch* batch = span.batch
    cdef KeyBatch keys = KeyBatch(key_at(batch, span.start).start, NULL, batch.width, span.count)
    if not (
        threads_for(2) > 1 and is_worth_claiming(span.engine, &keys) and reserve_span(span)
        and claim_keys(span.engine, &keys, span.rows, &span.claim_room)
    ):
        return False
    run(send_to_sink, span, span.count)
    return True


cdef Outcome find_then_add(Span* span, Total* misses) noexcept nogil:
    cdef Engine* engine = span.engine
    if not reserve_span(span):
        return OUT_OF_MEMORY
    refresh_directory(&span.directory, engine, span.count)
    run(find_blocks, span, span.count)
    misses[0] = prefix_sum(span.misses, blocks_in(span.count))
    cdef size_t count = misses.keys
    if count == 0:
        return DONE
    if not reserve(&span.miss_room, 8 * (count + 1) + 4 * count + misses.key_bytes):
        return OUT_OF_MEMORY
    cdef int64_t* words = <int64_t*>span.miss_room.data  # the keys, or their offsets
    span.new_rows, words[0] = <uint32_t*>(words + count + 1), 0
    if engine.keys.holds_words:
        span.missed = KeyBatch(<char*>words, NULL, 8, count)
    else:
        span.missed = KeyBatch(<char*>(span.new_rows + count), words, 0, count)
    run(copy_misses, span, 2 * count)
    cdef Outcome outcome = DONE
    if not (
        threads_for(2) > 1 and is_worth_claiming(engine, &span.missed)
        and claim_keys(engine, &span.missed, span.new_rows, &span.claim_room)
    ):
        outcome = add_in_order(engine, &span.missed, 0, count, span.new_rows)
    if outcome == DONE:
        run(finish_blocks, span, min(span.count, count * BLOCK))
    return outcome


cdef Outcome add_directly(Span* span) noexcept nogil:
    """Add keys on one thread, without searching first. They must be words, or a private copy."""
    cdef uint32_t[BLOCK] rows
    cdef size_t start = span.start, stop = start + span.count, count
    cdef Outcome outcome = DONE
    while start < stop and outcome == DONE:
        count = min(<size_t>BLOCK, stop - start)
        outcome = add_in_order(span.engine, span.batch, start, count, rows)
        if outcome == DONE:
            span.sink.take(span.sink.context, 0, start, count, rows)
        start += count
    return outcome


cdef size_t next_length(const Span* span, Total misses) noexcept nogil:
    """The next span's length: enough for the wanted number of misses, at the last span's rate."""
    cdef size_t wanted = MISSES_PER_THREAD * threads_for(span.sink.lanes)
    cdef size_t room = room_to_claim(span.engine) * 3 // 4
    wanted = min(wanted, max(room, <size_t>SHORTEST_SPAN))
    cdef size_t length = min(
        span.count * wanted // max(misses.keys, <size_t>1), 4 * span.count, <size_t>LONGEST_SPAN,
        span.count * MISSED_BYTES // (misses.key_bytes + 1),
    )
    return max(length // BLOCK * BLOCK, <size_t>BLOCK)


cdef Outcome add_spans(Span* span) noexcept nogil:
    cdef Engine* engine = span.engine
    cdef size_t total = span.batch.count, first_size = engine.size, size, added
    # A table that is already large probably has most of the keys, so its first span is longer.
    cdef size_t length = max(min(engine.size, <size_t>MISSES_PER_THREAD * 4), <size_t>SHORTEST_SPAN)
    cdef bint is_growing = engine.size == 0, has_estimated = False
    cdef Total misses
    cdef Outcome outcome = DONE
    while span.start < total and outcome == DONE:
        span.count, size = total - span.start, engine.size
        if span.count > length + length // 4:
            span.count = length
        if is_growing and engine.keys.holds_words:
            outcome = DONE if claim_directly(span) else add_directly(span)
            misses = Total(engine.size - size, 0)
        else:
            outcome = find_then_add(span, &misses)
        if outcome == DONE:
            outcome = reserve_entries(engine, engine.size, 0)  # claims may leave the index too full
        span.start, added = span.start + span.count, engine.size - size
        is_growing = added * RARE >= span.count
        if is_growing and engine.keys.holds_words:
            misses.keys = span.count  # any key of a direct claim may need a slot
        if (
            outcome == DONE and not has_estimated and 2 * added >= span.count
            and engine.size - first_size >= GROWTH_TO_ESTIMATE
            and total - span.start >= 2 * engine.size
        ):  # one pass over the keys costs less than moving the index several times
            has_estimated, size = True, estimate_distinct(
                &engine.keys, span.batch, threads_for(span.sink.lanes)
            )
            if not reserve_index(&engine.index, min(size, <size_t>NO_ROW)):
                outcome = OUT_OF_MEMORY
        length = next_length(span, misses)
    return outcome


cdef Outcome add_into(Engine* engine, const KeyBatch* batch, Sink sink) noexcept nogil:
    """Add the new keys with unset values, and give the sink every key's row.

    On failure no key is added, though the sink may have received some rows.
    """
    cdef Savepoint savepoint = savepoint_of(engine)
    cdef Span span
    span.engine, span.batch, span.sink, span.start, span.count = engine, batch, sink, 0, batch.count
    cdef Outcome outcome
    if batch.count < LARGE_BATCH:
        outcome = add_directly(&span)
    else:
        span.directory.size = 0
        span.directory.block = span.span_room = span.miss_room = span.claim_room = Block(NULL, 0)
        outcome = add_spans(&span)
        release(&span.directory.block)
        release(&span.span_room)
        release(&span.miss_room)
        release(&span.claim_room)
    if outcome != DONE:
        roll_back(engine, savepoint)
    return outcome


cdef void copy_rows(
    void* out, size_t _lane, size_t start, size_t count, const uint32_t* rows
) noexcept nogil:
    memcpy(<uint32_t*>out + start, rows, count * sizeof(uint32_t))


cdef Outcome add_keys(Engine* engine, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
    """As `add_into`, but write each key's row to `rows`."""
    return add_into(engine, batch, Sink(copy_rows, rows, <size_t>-1))
