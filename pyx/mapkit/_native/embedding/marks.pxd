"""Marks on the rows or counters that have changed, so that a delta need not read the others.

Each position has two bits. A change sets the fresh one. A save first moves all the fresh bits to
the unsaved ones, and clears those only once its file is written. So a save that fails loses no
mark, and neither does a change that is made while the file is being written.
"""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from mapkit._native.support.machine cimport lowest_bit
from mapkit._native.support.memory cimport Block, reserve


cdef struct Word:  # the bits of 64 positions
    uint64_t fresh
    uint64_t unsaved


cdef struct Marks:
    Block block
    size_t words


cdef inline bint reserve_marks(Marks* marks, size_t positions) noexcept nogil:
    cdef size_t words = positions // 64 + 1
    if words <= marks.words:
        return True
    if not reserve(&marks.block, words * sizeof(Word)):
        return False
    memset(<Word*>marks.block.data + marks.words, 0, (words - marks.words) * sizeof(Word))
    marks.words = words
    return True


cdef inline void mark(Marks* marks, size_t position) noexcept nogil:
    """Does nothing unless there is room for marks, as there is when changes are tracked."""
    if position // 64 < marks.words:
        (<Word*>marks.block.data)[position // 64].fresh |= <uint64_t>1 << position % 64


cdef inline bint is_unsaved(const Marks* marks, size_t position) noexcept nogil:
    return (<Word*>marks.block.data)[position // 64].unsaved >> position % 64 & 1


cdef inline void move_to_unsaved(Marks* marks) noexcept nogil:
    cdef Word* words = <Word*>marks.block.data
    cdef size_t i
    for i in range(marks.words):
        words[i] = Word(0, words[i].fresh | words[i].unsaved)


cdef inline void clear_unsaved(Marks* marks) noexcept nogil:
    cdef size_t i
    for i in range(marks.words):
        (<Word*>marks.block.data)[i].unsaved = 0


cdef inline size_t list_unsaved(const Marks* marks, size_t limit, int64_t* out) noexcept nogil:
    """Count the unsaved positions below `limit`, and write them in order unless `out` is NULL."""
    cdef size_t count = 0, position, i
    cdef uint64_t bits
    for i in range(marks.words):
        bits = (<Word*>marks.block.data)[i].unsaved
        while bits:
            position, bits = 64 * i + lowest_bit(bits), bits & (bits - 1)
            if position < limit:
                if out != NULL:
                    out[count] = position
                count += 1
    return count
