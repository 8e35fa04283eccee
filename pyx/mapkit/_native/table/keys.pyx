"""Key storage (row -> key), and the 64-bit code that stands for a key in the index.

A key of 1, 2, 4 or 8 bytes is a word and is its own code. Any other key is a run of bytes in an
arena. Up to seven bytes, its code is those bytes and their count, so a match needs no comparison.
A longer key's code is a seeded digest with the top bit set, and a match is checked in the arena.

Saved indexes depend on these codes: a change to them needs a new `keyset.INDEX_LAYOUT`.
"""

from libc.stdint cimport uint16_t, uint8_t
from libc.string cimport memcpy

from mapkit._native.support.machine cimport copy_bytes, load_short, multiply_fold
from mapkit._native.support.memory cimport release, reserve
from mapkit._native.table.index cimport BLOCK

ctypedef fused narrow_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    SMALLEST_ARENA_TO_COMPACT = 4096
    COMMON_LENGTHS = 33

cdef size_t LARGEST_ARENA = <size_t>1 << (64 - LENGTH_BITS)
cdef uint64_t[8] BYTE_MASKS = [(1 << 8 * length) - 1 for length in range(8)]


cdef inline uint64_t salt_of(const KeyStore* store) noexcept nogil:
    return multiply_fold(store.seed, 0xA0761D6478BD642FULL)


cdef inline uint64_t first_state(const KeyStore* store, size_t length) noexcept nogil:
    return multiply_fold(store.seed ^ length, 0xE7037ED1A0B428DBULL)


cdef inline uint64_t digest(
    const KeyStore* store, Key key, uint64_t salt, uint64_t state
) noexcept nogil:
    cdef const char* last_pair = key.start
    cdef uint64_t last_word = load_word(key.start + key.length - 8)
    if key.length > 16:
        last_pair += key.length - 16
        while key.start < last_pair:
            state = multiply_fold(load_word(key.start) ^ salt, load_word(key.start + 8) ^ state)
            key.start += 16
    state = multiply_fold(load_word(last_pair) ^ salt, last_word ^ state)
    return (state * store.multiplier) | <uint64_t>1 << 63


cdef void encode_bytes(
    KeyStore store, KeyBatch batch, size_t start, size_t count, uint64_t* codes
) noexcept nogil:
    """Encode byte strings in two passes, since branching on the lengths of real text is slow.

    The first pass gives every key a short key's code. The second gives the longer keys their
    digests.
    """
    cdef const char* end = batch.data + key_start(&batch, batch.count)
    cdef uint64_t salt = salt_of(&store)
    cdef uint64_t[COMMON_LENGTHS] states
    cdef uint16_t[BLOCK] longer
    cdef size_t total = 0, length, i, k
    cdef Key key
    for length in range(8, <size_t>COMMON_LENGTHS):
        states[length] = first_state(&store, length)
    for i in range(count):
        key = key_at(&batch, start + i)
        if end - key.start < 8:
            codes[i] = code_of_bytes(&store, key)
            continue
        codes[i] = load_word(key.start) & BYTE_MASKS[key.length & 7] | <uint64_t>key.length << 56
        longer[total] = i
        total += key.length >= 8
    for k in range(total):
        key = key_at(&batch, start + longer[k])
        codes[longer[k]] = digest(
            &store, key, salt,
            states[key.length] if key.length < COMMON_LENGTHS else first_state(&store, key.length),
        )


cdef uint64_t code_of_bytes(const KeyStore* store, Key key) noexcept nogil:
    if key.length < 8:
        return load_short(key.start, key.length) | <uint64_t>key.length << 56
    return digest(store, key, salt_of(store), first_state(store, key.length))


cdef inline void widen(const narrow_t* words, size_t count, uint64_t* codes) noexcept nogil:
    cdef narrow_t word
    cdef size_t i
    for i in range(count):
        memcpy(&word, <const char*>words + i * sizeof(narrow_t), sizeof(narrow_t))
        codes[i] = word


cdef void encode(
    const KeyStore* store, const KeyBatch* batch, size_t start, size_t count, uint64_t* codes
) noexcept nogil:
    """Write the codes of up to BLOCK keys."""
    cdef const char* first = batch.data + key_start(batch, start)
    cdef size_t i
    if not store.holds_words and count >= COMMON_LENGTHS:
        encode_bytes(store[0], batch[0], start, count, codes)
    elif not store.holds_words:
        for i in range(count):
            codes[i] = code_of_bytes(store, key_at(batch, start + i))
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
    return code_of_bytes(store, stored_key(store, row))


cdef inline size_t with_long_lengths(size_t key_bytes) noexcept nogil:
    return key_bytes + key_bytes // LONG * 8


cdef bint reserve_keys(KeyStore* store, size_t rows, size_t more_bytes) noexcept nogil:
    cdef size_t total = store.arena_used + with_long_lengths(more_bytes)
    if not reserve(&store.rows, rows * sizeof(uint64_t)):
        return False
    return store.holds_words or (total < LARGEST_ARENA and reserve(&store.arena, total))


cdef void store_key(KeyStore* store, uint32_t row, Key key) noexcept nogil:
    """Copy a key that is not a word into the arena, which must have room for it."""
    if key.length >= LONG:
        memcpy(store.arena.data + store.arena_used, &key.length, 8)
        store.arena_used += 8
    copy_bytes(store.arena.data + store.arena_used, key.start, key.length)
    cdef uint64_t span = store.arena_used << LENGTH_BITS | min(key.length, <size_t>LONG)
    (<uint64_t*>store.rows.data)[row] = span
    store.arena_used += key.length
    store.arena_live += key.length


cdef void replace_key(KeyStore* store, uint32_t row, uint32_t last) noexcept nogil:
    """Drop the key of `row`, and move the key of row `last` into its place."""
    cdef uint64_t* words = <uint64_t*>store.rows.data
    if not store.holds_words:
        store.arena_live -= stored_key(store, row).length
    words[row] = words[last]


cdef void compact(KeyStore* store, size_t rows) noexcept nogil:
    """Reclaim the bytes of dropped keys once they are most of the arena, if memory allows."""
    cdef KeyStore packed = store[0]
    cdef size_t row
    if store.arena_used < max(<size_t>SMALLEST_ARENA_TO_COMPACT, 2 * store.arena_live):
        return
    packed.arena, packed.arena_used, packed.arena_live = Block(NULL, 0), 0, 0
    if not reserve(&packed.arena, with_long_lengths(store.arena_live)):
        return
    for row in range(rows):
        store_key(&packed, row, stored_key(store, row))
    release(&store.arena)
    store[0] = packed
