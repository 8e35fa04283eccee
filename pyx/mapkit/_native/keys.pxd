from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcmp

from mapkit._native.memory cimport Block


cdef struct KeyBatch:
    const char* data
    const int64_t* offsets  # count + 1 of them, or NULL when every key has `width` bytes
    size_t width
    size_t count


cdef struct Span:
    size_t start
    size_t length


cdef struct KeyStore:
    bint holds_words
    Block rows  # a word, or a Span of the arena, for each row
    Block arena
    size_t arena_used
    size_t arena_live
    uint64_t seed
    uint64_t multiplier


cdef void encode(
    const KeyStore* store, const KeyBatch* batch, size_t start, size_t count, uint64_t* codes
) noexcept nogil
cdef uint64_t stored_code(const KeyStore* store, uint32_t row) noexcept nogil
cdef bint reserve_keys(KeyStore* store, size_t rows, size_t more_bytes) noexcept nogil
cdef void store_bytes(KeyStore* store, uint32_t row, const KeyBatch* batch, size_t i) noexcept nogil
cdef void replace_key(KeyStore* store, uint32_t row, uint32_t last) noexcept nogil
cdef void compact(KeyStore* store, size_t rows) noexcept nogil


cdef inline size_t key_start(const KeyBatch* batch, size_t i) noexcept nogil:
    return i * batch.width if batch.offsets == NULL else <size_t>batch.offsets[i]


cdef inline Span* span_at(const KeyStore* store, size_t row) noexcept nogil:
    return <Span*>store.rows.data + row


cdef inline bint is_digest(const KeyStore* store, uint64_t code) noexcept nogil:
    """Whether other keys may share this code."""
    return not store.holds_words and code >> 63


cdef inline bint holds_key(
    const KeyStore* store, uint32_t row, const KeyBatch* batch, size_t i
) noexcept nogil:
    cdef const Span* span = span_at(store, row)
    cdef size_t start = key_start(batch, i)
    if span.length != key_start(batch, i + 1) - start:
        return False
    return memcmp(store.arena.data + span.start, batch.data + start, span.length) == 0
