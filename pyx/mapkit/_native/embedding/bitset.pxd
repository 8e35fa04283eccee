"""A set of positions. Listing or clearing it takes time proportional to the number of members.

Level 0 has a bit for each position. Each higher level has a bit for each word of the level below,
which is set if that word is not zero.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from mapkit._native.support.machine cimport lowest_bit
from mapkit._native.support.memory cimport Block, release, reserve, reserve_zeros

cdef enum:
    LEVELS = 3


cdef struct Bitset:  # all zero means empty
    Block levels[LEVELS]
    size_t words  # of level 0


cdef inline uint64_t* words_of(const Bitset* bits, int level) noexcept nogil:
    return <uint64_t*>bits.levels[level].data


cdef inline size_t _level_bytes(size_t words, int level) noexcept nogil:
    return sizeof(uint64_t) * (((words - 1) >> 6 * level) + 1)


cdef inline void release_bits(Bitset* bits) noexcept nogil:
    cdef int level
    for level in range(LEVELS):
        release(&bits.levels[level])
    bits.words = 0


cdef inline size_t bytes_of_bits(const Bitset* bits) noexcept nogil:
    return bits.levels[0].capacity + bits.levels[1].capacity + bits.levels[2].capacity


cdef inline bint reserve_bits(Bitset* bits, size_t positions) noexcept nogil:
    cdef size_t words = positions // 64 + 1, old, new
    cdef int level
    if words <= bits.words:
        return True
    for level in range(LEVELS):
        new = _level_bytes(words, level)
        if bits.words == 0:
            if not reserve_zeros(&bits.levels[level], new):
                release_bits(bits)
                return False
        elif reserve(&bits.levels[level], new):
            old = _level_bytes(bits.words, level)
            memset(bits.levels[level].data + old, 0, new - old)
        else:
            return False
    bits.words = words
    return True


cdef inline void add_word(Bitset* bits, size_t word, uint64_t members) noexcept nogil:
    words_of(bits, 0)[word] |= members
    words_of(bits, 1)[word >> 6] |= <uint64_t>1 << word % 64
    words_of(bits, 2)[word >> 12] |= <uint64_t>1 << (word >> 6) % 64


cdef inline void add_bit(Bitset* bits, size_t position) noexcept nogil:
    add_word(bits, position // 64, <uint64_t>1 << position % 64)


cdef inline bint has_bit(const Bitset* bits, size_t position) noexcept nogil:
    return words_of(bits, 0)[position // 64] >> position % 64 & 1


cdef inline size_t next_word(const Bitset* bits, size_t word) noexcept nogil:
    """The first word from `word` on that has members, or `bits.words` if there is none."""
    cdef uint64_t later
    while word < bits.words:
        if words_of(bits, 2)[word >> 12] >> (word >> 6) % 64 == 0:
            word = ((word >> 12) + 1) << 12
            continue
        later = words_of(bits, 1)[word >> 6] >> word % 64
        if later != 0:
            return word + lowest_bit(later)
        word = ((word >> 6) + 1) << 6
    return bits.words


cdef inline size_t next_bit(const Bitset* bits, size_t position) noexcept nogil:
    """The first member from `position` on, or `64 * bits.words` if there is none."""
    cdef size_t word = position // 64
    cdef uint64_t later = words_of(bits, 0)[word] >> position % 64 if word < bits.words else 0
    if later != 0:
        return position + lowest_bit(later)
    word = next_word(bits, word + 1)
    return 64 * word + (lowest_bit(words_of(bits, 0)[word]) if word < bits.words else 0)


cdef inline void clear_bits(Bitset* bits) noexcept nogil:
    cdef size_t word = next_word(bits, 0), following
    while word < bits.words:
        following = next_word(bits, word + 1)
        words_of(bits, 0)[word] = 0
        if following == bits.words or following >> 6 != word >> 6:
            words_of(bits, 1)[word >> 6] = 0
        if following == bits.words or following >> 12 != word >> 12:
            words_of(bits, 2)[word >> 12] = 0
        word = following
