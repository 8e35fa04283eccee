from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcmp

from mapkit._native.support.machine cimport load_word
from mapkit._native.support.memory cimport Block

cdef enum:
    LENGTH_BITS = 24
    LONG = (1 << LENGTH_BITS) - 1  # a key this long or longer has its length stored just before it


cdef struct KeyBatch:
    const char* data
    const int64_t* offsets  # count + 1 of them, or NULL when every key has `width` bytes
    size_t width
    size_t count


cdef struct Key:
    const char* start
    size_t length


cdef struct KeyStore:
    bint holds_words  # whether the keys are "words": 1, 2, 4 or 8 bytes each
    Block rows  # 64 bits a row: the key itself, or its arena offset << LENGTH_BITS | its length
    Block arena
    size_t arena_used
    size_t arena_live
    uint64_t seed
    uint64_t multiplier
    KeyBatch saved  # a mapped file's keys in row order, used instead of `rows` and `arena`
    bint is_damaged  # a row or an offset of that file was out of bounds


cdef void encode(
    const KeyStore* store, const KeyBatch* batch, size_t start, size_t count, uint64_t* codes
) noexcept nogil
cdef uint64_t code_of_bytes(const KeyStore* store, Key key) noexcept nogil
cdef uint64_t stored_code(const KeyStore* store, uint32_t row) noexcept nogil
cdef bint reserve_keys(KeyStore* store, size_t rows, size_t more_bytes) noexcept nogil
cdef void store_key(KeyStore* store, uint32_t row, Key key) noexcept nogil
cdef void replace_key(KeyStore* store, uint32_t row, uint32_t last) noexcept nogil
cdef void compact(KeyStore* store, size_t rows) noexcept nogil


cdef inline const uint64_t* codes_of(
    const KeyStore* store, const KeyBatch* batch, size_t start, size_t count, uint64_t* room
) noexcept nogil:
    """Return the keys' codes: in place for aligned 8-byte keys, or else encoded into `room`."""
    if batch.width == 8 and <size_t>batch.data % 8 == 0:
        return <const uint64_t*>batch.data + start
    encode(store, batch, start, count, room)
    return room


cdef inline size_t key_start(const KeyBatch* batch, size_t i) noexcept nogil:
    return i * batch.width if batch.offsets == NULL else <size_t>batch.offsets[i]


cdef inline Key key_at(const KeyBatch* batch, size_t i) noexcept nogil:
    cdef size_t start = key_start(batch, i)
    return Key(batch.data + start, key_start(batch, i + 1) - start)


cdef inline KeyBatch batch_of_one(const KeyBatch* batch, size_t i) noexcept nogil:
    if batch.offsets == NULL:
        return KeyBatch(batch.data + i * batch.width, NULL, batch.width, 1)
    return KeyBatch(batch.data, batch.offsets + i, 0, 1)


cdef inline bint occurs_in(const KeyBatch* batch, Key key) noexcept nogil:
    cdef bint occurs = False
    cdef Key each
    cdef size_t i
    if batch.width == 8:
        for i in range(batch.count):
            occurs |= load_word(batch.data + 8 * i) == load_word(key.start)
        return occurs
    for i in range(batch.count):
        each = key_at(batch, i)
        if each.length == key.length and memcmp(each.start, key.start, key.length) == 0:
            return True
    return False


cdef inline const void* place_of(const KeyStore* store, size_t row) noexcept nogil:
    """The address that `stored_key` reads first, for prefetching."""
    if store.saved.offsets != NULL:
        return store.saved.offsets + row
    return store if store.saved.data != NULL else <const void*>(store.rows.data + 8 * row)


cdef inline Key stored_key(const KeyStore* store, size_t row) noexcept nogil:
    """The key of a row that exists. A word is padded to 8 bytes, unless it is mapped."""
    cdef size_t start, stop
    cdef uint64_t span
    cdef Key key
    if store.saved.data != NULL:
        start, stop = key_start(&store.saved, row), key_start(&store.saved, row + 1)
        if not start <= stop <= store.arena_used:
            (<KeyStore*>store).is_damaged = True
            start = stop = 0
        return Key(store.saved.data + start, stop - start)
    if store.holds_words:
        return Key(store.rows.data + 8 * row, 8)
    span = (<const uint64_t*>store.rows.data)[row]
    key = Key(store.arena.data + (span >> LENGTH_BITS), span & LONG)
    if key.length == LONG:
        key.length = load_word(key.start - 8)
    return key


cdef inline bint is_digest(const KeyStore* store, uint64_t code) noexcept nogil:
    """Whether other keys may share this code."""
    return not store.holds_words and code >> 63


cdef inline bint are_same(Key first, Key second) noexcept nogil:
    """Compare two keys. `second` must have at least 8 bytes, as any key with a digest does."""
    cdef size_t last = second.length - 8, inner = min(last, <size_t>8)
    if first.length != second.length:
        return False
    if last > 24:
        return memcmp(first.start, second.start, first.length) == 0
    return not (  # four words, which may overlap, cover any length up to 32
        load_word(first.start) ^ load_word(second.start)
        | load_word(first.start + inner) ^ load_word(second.start + inner)
        | load_word(first.start + last - inner) ^ load_word(second.start + last - inner)
        | load_word(first.start + last) ^ load_word(second.start + last)
    )
