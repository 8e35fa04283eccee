"""Dirty bits for the rows or counters that the next delta must hold.

Marks are cleared only once a delta's file has been written. Marks made during the writing must
survive that, so they are also kept in a second set, `recent`.
"""

from mapkit._native.embedding.bitset cimport (
    Bitset, add_bit, add_word, bytes_of_bits, clear_bits, has_bit, next_word, release_bits,
    reserve_bits, words_of,
)


cdef struct Marks:
    Bitset changed  # since the last delta that is known to have been written
    Bitset recent  # since the last delta was begun; these are all in `changed` too


cdef inline bint reserve_marks(Marks* marks, size_t positions) noexcept nogil:
    return reserve_bits(&marks.changed, positions) and reserve_bits(&marks.recent, positions)


cdef inline void release_marks(Marks* marks) noexcept nogil:
    release_bits(&marks.changed)
    release_bits(&marks.recent)


cdef inline size_t bytes_of_marks(const Marks* marks) noexcept nogil:
    return bytes_of_bits(&marks.changed) + bytes_of_bits(&marks.recent)


cdef inline void mark(Marks* marks, size_t position) noexcept nogil:
    """Mark a position as changed. Does nothing if changes are untracked: the sets have no room."""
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
