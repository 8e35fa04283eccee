"""The engine under every table: an index, keys and value rows, with rows 0 to size - 1 in use.

New keys take the next rows, so rows are in insertion order until a removal moves the last row into
the gap. Nothing here locks or touches a Python object.
"""

from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memcpy, memmove

from mapkit._native.table.index cimport (
    BLOCK, LOOKAHEAD, NO_ROW, Cursor, claim_rows, erase, find_rows, look_ahead, next_row,
    place, reserve_index, start_search,
)
from mapkit._native.table.keys cimport (
    LENGTH_BITS, LONG, are_same, code_of_bytes, codes_of, compact, encode, is_digest, key_at,
    key_start, place_of, replace_key, reserve_keys, store_key, stored_code, stored_key,
)
from mapkit._native.support.machine cimport load_short, load_word, prefetch
from mapkit._native.support.memory cimport release, reserve, trim
from mapkit._native.table.rows cimport gather, gather_inline
from mapkit._native.support.threads cimport run_on_threads

cdef enum:
    COMPARED_AT_ONCE = 256
    CACHED_BYTES = 1 << 20  # of stored keys, below which prefetching them costs more than it saves


cdef Outcome reserve_entries(Engine* engine, size_t entries, size_t more_key_bytes) noexcept nogil:
    """Make room for `entries` in all. The entries present are unchanged, whatever the outcome."""
    cdef Savepoint savepoint = savepoint_of(engine)
    if entries >= NO_ROW:
        return TOO_MANY_ENTRIES
    if engine.row_bytes > 0 and entries > <size_t>-1 // engine.row_bytes:
        return OUT_OF_MEMORY
    if (
        reserve(&engine.values, entries * engine.row_bytes)
        and reserve_keys(&engine.keys, entries, more_key_bytes)
        and reserve_index(&engine.index, entries)
    ):
        return DONE
    roll_back(engine, savepoint)
    return OUT_OF_MEMORY


cdef void roll_back(Engine* engine, Savepoint savepoint) noexcept nogil:
    """Drop the keys added since the savepoint, and free the room that was made for them."""
    while engine.size > savepoint.size:
        drop_row(engine, engine.size - 1)
    engine.keys.arena_used = savepoint.arena_used
    trim(&engine.values, savepoint.value_room)
    trim(&engine.keys.rows, savepoint.key_room)
    trim(&engine.keys.arena, savepoint.arena_room)


cdef void release_engine(Engine* engine) noexcept nogil:
    release(&engine.index.block)
    release(&engine.keys.rows)
    release(&engine.keys.arena)
    release(&engine.values)


cdef inline bint slots_hold_values(const Engine* engine) noexcept nogil:
    """Whether the index's slots hold values (see sealing.pyx), which need not be row numbers."""
    return engine.has_inline_values and engine.keys.holds_words


cdef inline uint32_t check_row(const Engine* engine, uint32_t row) noexcept nogil:
    """Treat a row that is out of range as a miss, and note it: a mapped file may be damaged."""
    if row < engine.size or row == NO_ROW:
        return row
    (<Engine*>engine).keys.is_damaged = True
    return NO_ROW


cdef inline uint32_t search(const Engine* engine, Cursor* cursor, Key key) noexcept nogil:
    """Move the cursor to the key and give its row, or NO_ROW."""
    cdef uint32_t row = check_row(engine, next_row(&engine.index.buckets, cursor))
    if is_digest(&engine.keys, cursor.code):
        while row != NO_ROW and not are_same(stored_key(&engine.keys, row), key):
            row = check_row(engine, next_row(&engine.index.buckets, cursor))
    return row


cdef uint32_t find_one(const Engine* engine, Key key) noexcept nogil:
    """As `find_block` for one key, without the arrays that make a batch fast."""
    cdef uint64_t code
    if not engine.keys.holds_words:
        code = code_of_bytes(&engine.keys, key)
    else:
        code = load_word(key.start) if key.length == 8 else load_short(key.start, key.length)
    cdef Cursor cursor = start_search(&engine.index.buckets, code)
    if slots_hold_values(engine):
        return next_row(&engine.index.buckets, &cursor)
    return search(engine, &cursor, key)


cdef inline size_t drop_confirmed(
    const KeyStore* keys, const KeyBatch* batch, size_t start, const uint32_t* rows,
    uint16_t* doubtful, size_t pending,
) noexcept nogil:
    """Compare cached strings of up to 16 bytes with their stored keys, in one tight loop.

    Keys that match are dropped from `doubtful`. Returns how many remain there.
    """
    cdef const uint64_t* spans = <const uint64_t*>keys.rows.data
    cdef const int64_t* offsets = batch.offsets + start
    cdef const char* data = batch.data
    cdef const char* arena = keys.arena.data
    cdef const char* stored
    cdef const char* asked
    cdef size_t left = 0, length, i, k
    for k in range(pending):
        i = doubtful[k]
        stored, asked = arena + (spans[rows[i]] >> LENGTH_BITS), data + offsets[i]
        length = offsets[i + 1] - offsets[i]
        if length != spans[rows[i]] & LONG or length > 16 or (
            load_word(stored) ^ load_word(asked)
            | load_word(stored + length - 8) ^ load_word(asked + length - 8)
        ):
            doubtful[left] = i
            left += 1
    return left


cdef bint confirm_digests(
    const Engine* engine, const KeyBatch* batch, size_t start, size_t count,
    const uint64_t* codes, uint32_t* rows,
) noexcept nogil:
    """Compare the keys that matched only by digest, and search again for those that differ.

    Returns False if one of them turns out to be absent.
    """
    cdef bint all_found = True
    cdef const KeyStore* keys = &engine.keys
    cdef KeyBatch asked = batch[0]
    cdef uint16_t[BLOCK] doubtful
    cdef Key[COMPARED_AT_ONCE] stored
    cdef size_t pending = 0, done = 0, run, i, k
    cdef Cursor cursor
    for i in range(count):
        doubtful[pending] = i
        pending += (codes[i] >> 63) & (rows[i] != NO_ROW)
    if keys.saved.data == NULL and asked.offsets != NULL and (
        keys.arena_used < min(<size_t>CACHED_BYTES, 16 * engine.size)
    ):
        pending = drop_confirmed(keys, batch, start, rows, doubtful, pending)
    for k in range(min(pending, <size_t>COMPARED_AT_ONCE)):
        prefetch(place_of(keys, rows[doubtful[k]]))
    while done < pending:  # short loops, so that many cache misses are in flight
        run = min(pending - done, <size_t>COMPARED_AT_ONCE)
        for k in range(run):
            stored[k] = stored_key(keys, rows[doubtful[done + k]])
            prefetch(stored[k].start)
            prefetch(stored[k].start + stored[k].length)  # it may reach into another cache line
        for k in range(run):
            if done + run + k < pending:
                prefetch(place_of(keys, rows[doubtful[done + run + k]]))
            i = doubtful[done + k]
            if not are_same(stored[k], key_at(&asked, start + i)):
                cursor = start_search(&engine.index.buckets, codes[i])
                rows[i] = search(engine, &cursor, key_at(&asked, start + i))
                all_found &= rows[i] != NO_ROW
        done += run
    return all_found


cdef void find_block(
    const Engine* engine, const KeyBatch* batch, size_t start, size_t count, uint32_t* rows
) noexcept nogil:
    """Give the row, or NO_ROW, of up to BLOCK keys."""
    cdef uint64_t[BLOCK] encoded
    cdef const uint64_t* codes = codes_of(&engine.keys, batch, start, count, encoded)
    cdef size_t i
    find_rows(&engine.index.buckets, codes, count, rows)
    if engine.keys.saved.data != NULL and not slots_hold_values(engine):
        for i in range(count):
            rows[i] = check_row(engine, rows[i])
    if not engine.keys.holds_words:
        confirm_digests(engine, batch, start, count, codes, rows)


cdef void find_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Lookup lookup = (<const Lookup*>context)[0]
    cdef const Engine* engine = lookup.engine
    cdef size_t width = engine.row_bytes, count, i
    cdef uint32_t[BLOCK + LOOKAHEAD] rows
    cdef const char* defaults
    while start < stop:
        count = min(<size_t>BLOCK, stop - start)
        defaults = lookup.defaults + start * lookup.default_stride
        find_block(engine, lookup.batch, start, count, rows)
        if lookup.present != NULL:
            for i in range(count):
                lookup.present[start + i] = rows[i] != NO_ROW
        if lookup.answer == NOTHING:
            pass
        elif lookup.answer == ROW:
            memcpy(<uint32_t*>lookup.out + start, rows, count * sizeof(uint32_t))
        elif lookup.answer == NUMBER:
            gather_inline(
                0, 8, rows, count, defaults, lookup.default_stride, lookup.out + start * 8
            )
        elif engine.has_inline_values:
            gather_inline(
                engine.lowest_value, width, rows, count, defaults, lookup.default_stride,
                lookup.out + start * width,
            )
        else:
            for i in range(<size_t>LOOKAHEAD):
                rows[count + i] = 0
            gather(
                engine.values.data, width, engine.size, rows, count, defaults,
                lookup.default_stride, lookup.out + start * width,
            )
        start += count


cdef void find_all(const Lookup* lookup) noexcept nogil:
    cdef size_t count = lookup.batch.count
    cdef size_t threads = threads_to_find(lookup.engine, count)
    if threads < 2:
        find_chunk(<void*>lookup, 0, count)
    else:  # short chunks balance the load, and long ones need fewer atomic operations
        run_on_threads(find_chunk, <void*>lookup, count, BLOCK * min(threads, <size_t>8), threads)


cdef void add_block(
    Engine* engine, const KeyBatch* batch, size_t start, size_t count, uint32_t* rows
) noexcept nogil:
    """Add up to BLOCK keys by their codes alone. If two keys share a code, redo it key by key."""
    cdef uint64_t[BLOCK] codes
    cdef Savepoint savepoint = savepoint_of(engine)
    cdef size_t old_size = engine.size, row = old_size, i
    encode(&engine.keys, batch, start, count, codes)
    engine.size = claim_rows(
        &engine.index.buckets, codes, count, rows, <uint64_t*>engine.keys.rows.data, old_size
    )
    if engine.keys.holds_words:
        return
    for i in range(count):
        if rows[i] == row:
            store_key(&engine.keys, row, key_at(batch, start + i))
            row += 1
    if engine.size - old_size < count and not confirm_digests(
        engine, batch, start, count, codes, rows
    ):
        roll_back(engine, savepoint)
        for i in range(count):
            rows[i] = add_key(engine, codes[i], key_at(batch, start + i))


cdef uint32_t add_key(Engine* engine, uint64_t code, Key key) noexcept nogil:
    cdef Cursor cursor = start_search(&engine.index.buckets, code)
    cdef uint32_t row = search(engine, &cursor, key)
    if row == NO_ROW:
        row = engine.size
        engine.size += 1
        place(&engine.index.buckets, code, cursor.home, row)
        store_key(&engine.keys, row, key)
    return row


cdef void drop_row(Engine* engine, uint32_t row) noexcept nogil:
    cdef Cursor cursor = cursor_at_row(engine, row)
    remove_row(engine, &cursor, row)


cdef Outcome add_in_order(
    Engine* engine, const KeyBatch* batch, size_t start, size_t count, uint32_t* rows
) noexcept nogil:
    """Add keys from `start` on, on this thread alone. If it fails, the caller must roll back."""
    cdef size_t stop = start + count
    cdef Outcome outcome = DONE
    while start < stop and outcome == DONE:
        count = min(<size_t>BLOCK, stop - start)
        outcome = reserve_entries(
            engine, engine.size + count, key_start(batch, start + count) - key_start(batch, start)
        )
        if outcome == DONE:
            add_block(engine, batch, start, count, rows)
        start, rows = start + count, rows + count
    return outcome


cdef Outcome append_keys(Engine* engine, const KeyBatch* batch, size_t* repeats) noexcept nogil:
    """Give every key a new row, even a repeat.

    Only a key's first row is indexed, so no row may be removed afterwards.
    """
    cdef Outcome outcome = reserve_entries(
        engine, engine.size + batch.count, key_start(batch, batch.count)
    )
    cdef uint64_t[BLOCK] codes
    cdef size_t start = 0, count, row, i
    cdef Cursor cursor
    while outcome == DONE and start < batch.count:
        count = min(<size_t>BLOCK, batch.count - start)
        encode(&engine.keys, batch, start, count, codes)
        for i in range(count):
            look_ahead(&engine.index.buckets, codes, i, count)
            cursor, row = start_search(&engine.index.buckets, codes[i]), engine.size
            if search(engine, &cursor, key_at(batch, start + i)) == NO_ROW:
                place(&engine.index.buckets, codes[i], cursor.home, row)
            else:
                repeats[0] += 1
            if engine.keys.holds_words:
                (<uint64_t*>engine.keys.rows.data)[row] = codes[i]
            else:
                store_key(&engine.keys, row, key_at(batch, start + i))
            engine.size += 1
        start += count
    return outcome


cdef Cursor cursor_at_row(const Engine* engine, uint32_t row) noexcept nogil:
    cdef uint64_t code = stored_code(&engine.keys, row)
    cdef Cursor cursor = start_search(&engine.index.buckets, code)
    while next_row(&engine.index.buckets, &cursor) != row:
        pass
    return cursor


cdef void swap_rows(Engine* engine, uint32_t first, uint32_t second) noexcept nogil:
    cdef Cursor one = cursor_at_row(engine, first), other = cursor_at_row(engine, second)
    cdef uint64_t* keys = <uint64_t*>engine.keys.rows.data
    cdef char* left = engine.values.data + first * engine.row_bytes
    cdef char* right = engine.values.data + second * engine.row_bytes
    cdef size_t k
    engine.index.buckets.first[one.bucket].rows[one.slot] = second
    engine.index.buckets.first[other.bucket].rows[other.slot] = first
    keys[first], keys[second] = keys[second], keys[first]
    for k in range(engine.row_bytes):
        left[k], right[k] = right[k], left[k]


cdef void remove_row(Engine* engine, const Cursor* cursor, uint32_t row) noexcept nogil:
    cdef size_t last = engine.size - 1, width = engine.row_bytes
    cdef Cursor moved = cursor_at_row(engine, last)
    engine.index.buckets.first[moved.bucket].rows[moved.slot] = row
    erase(&engine.index.buckets, cursor)
    replace_key(&engine.keys, row, last)
    memmove(engine.values.data + row * width, engine.values.data + last * width, width)
    engine.size = last


cdef size_t remove_keys(Engine* engine, const KeyBatch* batch, char* removed) noexcept nogil:
    """Remove the keys that are present and count them. Their values go to `removed`, if given."""
    cdef uint64_t[BLOCK] codes
    cdef size_t width = engine.row_bytes, total = 0, start = 0, count, i
    cdef Cursor cursor
    cdef uint32_t row
    while start < batch.count:
        count = min(<size_t>BLOCK, batch.count - start)
        encode(&engine.keys, batch, start, count, codes)
        for i in range(count):
            look_ahead(&engine.index.buckets, codes, i, count)
            cursor = start_search(&engine.index.buckets, codes[i])
            row = search(engine, &cursor, key_at(batch, start + i))
            if row != NO_ROW:
                if removed != NULL:
                    memcpy(removed + total * width, engine.values.data + row * width, width)
                remove_row(engine, &cursor, row)
                total += 1
        start += count
    compact(&engine.keys, engine.size)
    return total
