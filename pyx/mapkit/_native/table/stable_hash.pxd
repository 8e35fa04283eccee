"""Hashes that are the same in every process and release, unlike the index's."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from mapkit._native.text.fingerprint cimport fingerprint
from mapkit._native.table.keys cimport Key


cdef inline uint64_t mix(uint64_t word) noexcept nogil:
    """SplitMix64's finaliser."""
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9ULL
    word = (word ^ word >> 27) * 0x94D049BB133111EBULL
    return word ^ word >> 31


cdef inline uint64_t identity_of(Key key, bint is_word) noexcept nogil:
    cdef uint64_t word = 0
    if not is_word:
        return fingerprint(key.start, key.length)
    memcpy(&word, key.start, key.length)
    return word
