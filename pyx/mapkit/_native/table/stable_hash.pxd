"""Hashes that are the same in every process and release, unlike the index's."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from mapkit._native.text.fingerprint cimport fingerprint
from mapkit._native.table.keys cimport Key


cdef inline uint64_t mix(uint64_t word) noexcept nogil:
    """Scramble a word with SplitMix64's output function."""
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9ULL
    word = (word ^ word >> 27) * 0x94D049BB133111EBULL
    return word ^ word >> 31


cdef inline uint64_t splitmix(uint64_t stream, uint64_t position) noexcept nogil:
    """The random number at `position` in the SplitMix64 sequence that `stream` seeds."""
    return mix(stream + position * 0x9E3779B97F4A7C15ULL)


cdef inline uint64_t key_bits(Key key, bint is_word) noexcept nogil:
    """64 bits that stand for a key: the key itself if it is a word, or else its fingerprint."""
    cdef uint64_t word = 0
    if not is_word:
        return fingerprint(key.start, key.length)
    memcpy(&word, key.start, key.length)
    return word
