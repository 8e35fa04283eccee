from libc.stdint cimport uint32_t

from mapkit._native.table.engine cimport Engine, Outcome
from mapkit._native.table.keys cimport KeyBatch

cdef enum:
    LARGE_BATCH = 1 << 14  # a batch this large is safe to add even if another thread changes it

ctypedef void (*Take)(
    void* context, size_t lane, size_t start, size_t count, const uint32_t* rows
) noexcept nogil


cdef struct Sink:  # receives each run of keys' rows once, in any order and on any thread
    Take take
    void* context
    size_t lanes  # the most threads that may call `take`; each has a `lane` below this


cdef Outcome add_keys(Engine* engine, const KeyBatch* batch, uint32_t* rows) noexcept nogil
cdef Outcome add_into(Engine* engine, const KeyBatch* batch, Sink sink) noexcept nogil
