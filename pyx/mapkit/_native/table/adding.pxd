from libc.stdint cimport uint32_t

from mapkit._native.table.engine cimport Engine, Outcome
from mapkit._native.table.keys cimport KeyBatch

cdef enum:
    LARGE_BATCH = 1 << 14  # from this many keys on, a batch's memory may change during the call

ctypedef void (*Take)(
    void* context, size_t lane, size_t start, size_t count, const uint32_t* rows
) noexcept nogil


cdef struct Sink:  # is given the rows of each run of keys once, in any order and on any thread
    Take take
    void* context
    size_t lanes  # the most threads that it serves; each has its own `lane` below this


cdef Outcome add_keys(Engine* engine, const KeyBatch* batch, uint32_t* rows) noexcept nogil
cdef Outcome add_into(Engine* engine, const KeyBatch* batch, Sink sink) noexcept nogil
