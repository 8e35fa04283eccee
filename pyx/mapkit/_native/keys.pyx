"""Key storage (row -> key), and the 64-bit code that stands for a key in the index.

A key of 1, 2, 4 or 8 bytes is a word and is its own code. Any other key is a run of bytes in an
arena. Up to seven bytes, its code is those bytes and their count, so a match needs no comparison.
A longer key's code is a seeded digest with the top bit set, and a match is checked in the arena.
"""

from libc.stdint cimport uint16_t, uint8_t
from libc.string cimport memcpy

from mapkit._native.machine cimport load_word, multiply_fold
from mapkit._native.memory cimport release, reserve

ctypedef fused narrow_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    SMALLEST_ARENA_TO_COMPACT = 4096


cdef inline uint64_t digest(const KeyStore* store, const char* key, size_t length) noexcept nogil:
    cdef const char* last_pair = key + (length - 16 if length > 16 else 0)
    cdef const char* last_word = key + length - 8
    cdef uint64_t salt = multiply_fold(store.seed, 0xA0761D6478BD642FULL)
    cdef uint64_t state = multiply_fold(store.seed ^ length, 0xE7037ED1A0B428DBULL)
    while key < last_pair:
        state = multiply_fold(load_word(key) ^ salt, load_word(key + 8) ^ state)
        key += 16
    state = multiply_fold(load_word(last_pair) ^ salt, load_word(last_word) ^ state)
    return (state * store.multiplier) | <uint64_t>1 << 63


cdef inline uint64_t code_of(
    const KeyStore* store, const char* key, size_t length, const char* buffer_end
) noexcept nogil:
    cdef uint64_t word = 0
    if length >= 8:
        return digest(store, key, length)
    if buffer_end - key >= 8:
        word = load_word(key) & ((<uint64_t>1 << 8 * length) - 1)
    elif length > 0:
        memcpy(&word, key, length)
    return word | <uint64_t>length << 56


cdef inline void widen(const narrow_t* words, size_t count, uint64_t* codes) noexcept nogil:
    cdef narrow_t word
    cdef size_t i
    for i in range(count):
        memcpy(&word, <const char*>words + i * sizeof(narrow_t), sizeof(narrow_t))
        codes[i] = word


cdef void encode(
    const KeyStore* store, const KeyBatch* batch, size_t start, size_t count, uint64_t* codes
) noexcept nogil:
    cdef const char* first = batch.data + key_start(batch, start)
    cdef const char* end = batch.data + key_start(batch, batch.count)
    cdef KeyStore local = store[0]
    cdef size_t i, offset
    if not store.holds_words:
        for i in range(count):
            offset = key_start(batch, start + i)
            codes[i] = code_of(
                &local, batch.data + offset, key_start(batch, start + i + 1) - offset, end
            )
    elif batch.width == 8:
        memcpy(codes, first, 8 * count)
    elif batch.width == 4:
        widen(<const uint32_t*>first, count, codes)
    elif batch.width == 2:
        widen(<const uint16_t*>first, count, codes)
    else:
        widen(<const uint8_t*>first, count, codes)


cdef uint64_t stored_code(const KeyStore* store, uint32_t row) noexcept nogil:
    if store.holds_words:
        return (<const uint64_t*>store.rows.data)[row]
    cdef const Span* span = span_at(store, row)
    cdef const char* arena = store.arena.data
    return code_of(store, arena + span.start, span.length, arena + store.arena_used)


cdef bint reserve_keys(KeyStore* store, size_t rows, size_t more_bytes) noexcept nogil:
    if store.holds_words:
        return reserve(&store.rows, rows * sizeof(uint64_t))
    if not reserve(&store.rows, rows * sizeof(Span)):
        return False
    return reserve(&store.arena, store.arena_used + more_bytes)


cdef void store_bytes(
    KeyStore* store, uint32_t row, const KeyBatch* batch, size_t i
) noexcept nogil:
    cdef size_t start = key_start(batch, i)
    cdef size_t length = key_start(batch, i + 1) - start
    memcpy(store.arena.data + store.arena_used, batch.data + start, length)
    span_at(store, row)[0] = Span(store.arena_used, length)
    store.arena_used += length
    store.arena_live += length


cdef void replace_key(KeyStore* store, uint32_t row, uint32_t last) noexcept nogil:
    """Drop the key of `row`, and move that of `last` there."""
    cdef uint64_t* words = <uint64_t*>store.rows.data
    if store.holds_words:
        words[row] = words[last]
    else:
        store.arena_live -= span_at(store, row).length
        span_at(store, row)[0] = span_at(store, last)[0]


cdef void compact(KeyStore* store, size_t rows) noexcept nogil:
    """Reclaim the bytes of dropped keys once they are most of the arena, if memory allows."""
    cdef Block packed = Block(NULL, 0)
    cdef Span* span
    cdef size_t row, used = 0
    if store.arena_used < max(<size_t>SMALLEST_ARENA_TO_COMPACT, 2 * store.arena_live):
        return
    if not reserve(&packed, store.arena_live):
        return
    for row in range(rows):
        span = span_at(store, row)
        memcpy(packed.data + used, store.arena.data + span.start, span.length)
        span.start = used
        used += span.length
    release(&store.arena)
    store.arena = packed
    store.arena_used = used
