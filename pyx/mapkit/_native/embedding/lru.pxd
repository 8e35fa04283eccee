"""The order in which rows were last used, as a doubly linked list whose links are in the rows."""

from libc.stdint cimport uint32_t

from mapkit._native.embedding.row_layout cimport Links, RowLayout
from mapkit._native.support.memory cimport Block
from mapkit._native.table.index cimport NO_ROW


cdef struct Lru:
    const Block* rows
    RowLayout layout
    Links ends  # the sentinel, NO_ROW: `newer` is the oldest row, and `older` the newest


cdef inline Links* links_at(Lru* lru, uint32_t row) noexcept nogil:
    if row == NO_ROW:
        return &lru.ends
    return <Links*>(lru.rows.data + row * lru.layout.row_bytes + lru.layout.links_offset)


cdef inline void unlink(Lru* lru, uint32_t row) noexcept nogil:
    cdef Links links = links_at(lru, row)[0]
    links_at(lru, links.older).newer = links.newer
    links_at(lru, links.newer).older = links.older


cdef inline void relink(Lru* lru, uint32_t row) noexcept nogil:
    """Point the neighbours of a row at it, after it has moved."""
    cdef Links links = links_at(lru, row)[0]
    links_at(lru, links.older).newer = row
    links_at(lru, links.newer).older = row


cdef inline void append(Lru* lru, uint32_t row) noexcept nogil:
    """Make a row that is not in the list the most recently used."""
    links_at(lru, row)[0] = Links(lru.ends.older, NO_ROW)
    relink(lru, row)
