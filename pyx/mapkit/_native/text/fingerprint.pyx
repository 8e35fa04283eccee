"""FarmHash's Fingerprint64, with which TensorFlow puts strings in buckets. It must never change."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from mapkit._native.support.arrays cimport data_of, new_array
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.machine cimport load_word
from mapkit._native.text.strings cimport Strings

cnp.import_array()

cdef uint64_t K0 = 0xC3A5C85C97CB3127ULL, K1 = 0xB492B66FBE98F273ULL, K2 = 0x9AE16A3B2F90404FULL


cdef struct Pair:
    uint64_t low
    uint64_t high


cdef inline uint64_t rotate(uint64_t word, int bits) noexcept nogil:
    return word >> bits | word << (64 - bits)


cdef inline uint64_t shift_mix(uint64_t word) noexcept nogil:
    return word ^ word >> 47


cdef inline uint64_t merge(uint64_t u, uint64_t v, uint64_t factor) noexcept nogil:
    return shift_mix((v ^ shift_mix((u ^ v) * factor)) * factor) * factor


cdef inline uint64_t load_half(const char* address) noexcept nogil:
    cdef uint32_t half
    memcpy(&half, address, 4)
    return half


cdef inline uint64_t up_to_16(const char* text, size_t length) noexcept nogil:
    cdef const unsigned char* octets = <const unsigned char*>text
    cdef uint64_t factor = K2 + 2 * length, a, b
    if length >= 8:
        a, b = load_word(text) + K2, load_word(text + length - 8)
        return merge(rotate(b, 37) * factor + a, (rotate(a, 25) + b) * factor, factor)
    if length >= 4:
        return merge(length + (load_half(text) << 3), load_half(text + length - 4), factor)
    if length == 0:
        return K2
    a, b = octets[0] + (octets[length // 2] << 8), length + (octets[length - 1] << 2)
    return shift_mix(a * K2 ^ b * K0) * K2


cdef inline uint64_t up_to_64(const char* text, size_t length) noexcept nogil:
    cdef uint64_t factor = K2 + 2 * length
    cdef uint64_t a = load_word(text) * (K1 if length <= 32 else K2), b = load_word(text + 8)
    cdef uint64_t c = load_word(text + length - 8) * factor, d = load_word(text + length - 16) * K2
    cdef uint64_t y = rotate(a + b, 43) + rotate(c, 30) + d
    cdef uint64_t z = merge(y, a + rotate(b + K2, 18) + c, factor)
    if length <= 32:
        return z
    cdef uint64_t e = load_word(text + 16) * factor, f = load_word(text + 24)
    cdef uint64_t g = (y + load_word(text + length - 32)) * factor
    cdef uint64_t h = (z + load_word(text + length - 24)) * factor
    return merge(rotate(e + f, 43) + rotate(g, 30) + h, e + rotate(f + a, 18) + g, factor)


cdef inline Pair absorb_32(const char* text, uint64_t a, uint64_t b) noexcept nogil:
    cdef uint64_t first = a + load_word(text), last = load_word(text + 24)
    cdef uint64_t total = first + load_word(text + 8) + load_word(text + 16)
    return Pair(total + last, rotate(b + first + last, 21) + rotate(total, 44) + first)


cdef uint64_t beyond_64(const char* text, size_t length) noexcept nogil:
    cdef const char* last_block = text + length - 64
    cdef const char* end_of_whole_blocks = text + (length - 1) // 64 * 64
    cdef uint64_t x = 81 * K2 + load_word(text), y = 81 * K1 + 113
    cdef uint64_t z = shift_mix(y * K2 + 113) * K2, factor = K1, weight = 1
    cdef Pair v = Pair(0, 0), w = Pair(0, 0)
    while weight == 1:
        if text == end_of_whole_blocks:  # the last round overlaps the one before, and mixes harder
            text, factor, weight = last_block, K1 + ((z & 0xFF) << 1), 9
            w.low += (length - 1) & 63
            v.low += w.low
            w.low += v.low
        x = rotate(x + y + v.low + load_word(text + 8), 37) * factor ^ w.high * weight
        y = rotate(y + v.high + load_word(text + 48), 42) * factor
        y += v.low * weight + load_word(text + 40)
        z = rotate(z + w.low, 33) * factor
        v = absorb_32(text, v.high * factor, x + w.low)
        w = absorb_32(text + 32, z + w.high, y + load_word(text + 16))
        x, z = z, x
        text += 64
    return merge(
        merge(v.low, w.low, factor) + shift_mix(y) * K0 + z,
        merge(v.high, w.high, factor) + x,
        factor,
    )


cdef uint64_t fingerprint(const char* text, size_t length) noexcept nogil:
    if length <= 16:
        return up_to_16(text, length)
    return up_to_64(text, length) if length <= 64 else beyond_64(text, length)


def buckets_of(Strings strings not None, uint64_t buckets):
    """Each string's fingerprint as an int64, taken modulo `buckets` unless `buckets` is 0."""
    cdef cnp.ndarray array = new_array(cnp.dtype("int64"), (strings.count,))
    cdef uint64_t* out = <uint64_t*>data_of(array)
    cdef const int64_t* offsets = strings.offsets()
    cdef size_t i
    cdef const char* data = strings.data.data
    cdef GilToken token = release_gil(offsets[strings.count] + 8 * strings.count)
    for i in range(strings.count):
        out[i] = fingerprint(data + offsets[i], offsets[i + 1] - offsets[i])
        if buckets:
            out[i] %= buckets
    retake_gil(token)
    return array
