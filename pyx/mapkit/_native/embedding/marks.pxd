"""Marks on the rows or counters that the next delta must hold, so that it need not read the others.

Marks are dropped only once a delta's file is in place. Those that were made while the file was
being written must stay, so they are noted a second time.
"""

from mapkit._native.embedding.bitset cimport (
    Bitset, add_bit, add_word, bytes_of_bits, clear_bits, has_bit, next_word, release_bits,
    reserve_bits, words_of,
)


cdef struct Marks:
    Bitset changed  # since the last delta that is known to be in place
    Bitset recent  # since the last delta was begun; these are all in `changed` too


cdef inline bint reserve_marks(Marks* marks, size_t positions) noexcept nogil:
    return reserve_bits(&marks.changed, positions) and reserve_bits(&marks.recent, positions)


cdef inline void release_marks(Marks* marks) noexcept nogil:
    release_bits(&marks.changed)
    release_bits(&marks.recent)


cdef inline size_t bytes_of_marks(const Marks* marks) noexcept nogil:
    return bytes_of_bits(&marks.changed) + bytes_of_bits(&marks.recent)


cdef inline void mark(Marks* marks, size_t position) noexcept nogil:
    """Does nothing unless there is room for marks, as there is when changes are tracked."""
    if position // 64 < marks.recent.words and not has_bit(&marks.recent, position):
        add_bit(&marks.recent, position)
        add_bit(&marks.changed, position)


cdef inline void clear_marks(Marks* marks) noexcept nogil:
    clear_bits(&marks.changed)
    clear_bits(&marks.recent)


cdef inline void keep_recent(Marks* marks) noexcept nogil:
    cdef size_t word = next_word(&marks.recent, 0)
    clear_bits(&marks.changed)
    while word < marks.recent.words:
        add_word(&marks.changed, word, words_of(&marks.recent, 0)[word])
        word = next_word(&marks.recent, word + 1)
