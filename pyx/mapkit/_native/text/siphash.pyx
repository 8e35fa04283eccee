"""SipHash-2-4, with which TensorFlow puts strings in buckets under a key. It must never change."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t

from mapkit._native.support.arrays cimport data_of, new_array
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.machine cimport load_word
from mapkit._native.text.strings cimport Strings

cnp.import_array()


cdef struct State:
    uint64_t a
    uint64_t b
    uint64_t c
    uint64_t d


cdef inline uint64_t rotate_left(uint64_t word, int bits) noexcept nogil:
    return word << bits | word >> (64 - bits)


cdef inline void sip_rounds(State* s, int rounds) noexcept nogil:
    for _ in range(rounds):
        s.a += s.b
        s.c += s.d
        s.b = rotate_left(s.b, 13) ^ s.a
        s.d = rotate_left(s.d, 16) ^ s.c
        s.a = rotate_left(s.a, 32) + s.d
        s.c += s.b
        s.b = rotate_left(s.b, 17) ^ s.c
        s.d = rotate_left(s.d, 21) ^ s.a
        s.c = rotate_left(s.c, 32)


cdef inline void absorb(State* s, uint64_t word) noexcept nogil:
    s.d ^= word
    sip_rounds(s, 2)
    s.a ^= word


cdef inline uint64_t siphash(State s, const char* text, size_t length) noexcept nogil:
    cdef size_t words = length // 8, i
    cdef uint64_t last = <uint64_t>length << 56
    for i in range(words):
        absorb(&s, load_word(text + 8 * i))
    for i in range(length % 8):
        last |= <uint64_t><unsigned char>text[8 * words + i] << 8 * i
    absorb(&s, last)
    s.c ^= 0xFF
    sip_rounds(&s, 4)
    return s.a ^ s.b ^ s.c ^ s.d


def keyed_buckets_of(Strings strings not None, uint64_t buckets, int64_t low, int64_t high):
    """Each string's hash as an int64, taken modulo `buckets` unless `buckets` is 0.

    `low` and `high` are the key's halves.
    """
    cdef cnp.ndarray array = new_array(cnp.dtype("int64"), (strings.count,))
    cdef uint64_t* out = <uint64_t*>data_of(array)
    cdef const int64_t* offsets = strings.offsets()
    cdef const char* data = strings.data.data
    cdef size_t i
    cdef State start = State(
        <uint64_t>low ^ 0x736F6D6570736575ULL,
        <uint64_t>high ^ 0x646F72616E646F6DULL,
        <uint64_t>low ^ 0x6C7967656E657261ULL,
        <uint64_t>high ^ 0x7465646279746573ULL,
    )
    cdef GilToken token = release_gil(offsets[strings.count] + 8 * strings.count)
    for i in range(strings.count):
        out[i] = siphash(start, data + offsets[i], offsets[i + 1] - offsets[i])
        if buckets:
            out[i] %= buckets
    retake_gil(token)
    return array
