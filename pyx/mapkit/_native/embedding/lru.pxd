"""The order in which rows were last used: a list, linked through the end of each row."""

from libc.stdint cimport uint32_t

from mapkit._native.table.engine cimport Engine
from mapkit._native.table.index cimport NO_ROW


cdef struct Links:
    uint32_t older
    uint32_t newer


cdef inline Links* links_at(const Engine* engine, Links* ends, uint32_t row) noexcept nogil:
    """The list is a ring through `ends`, which stands for NO_ROW: its `newer` is the oldest row."""
    if row == NO_ROW:
        return ends
    return <Links*>(engine.values.data + (<size_t>row + 1) * engine.row_bytes) - 1


cdef inline void unlink(const Engine* engine, Links* ends, uint32_t row) noexcept nogil:
    cdef Links links = links_at(engine, ends, row)[0]
    links_at(engine, ends, links.older).newer = links.newer
    links_at(engine, ends, links.newer).older = links.older


cdef inline void relink(const Engine* engine, Links* ends, uint32_t row) noexcept nogil:
    """Point the neighbours of a row at it, after it has moved."""
    cdef Links links = links_at(engine, ends, row)[0]
    links_at(engine, ends, links.older).newer = row
    links_at(engine, ends, links.newer).older = row


cdef inline void append(const Engine* engine, Links* ends, uint32_t row) noexcept nogil:
    links_at(engine, ends, row)[0] = Links(ends.older, NO_ROW)
    relink(engine, ends, row)
