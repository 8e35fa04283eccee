from libc.stdint cimport uint16_t, uint64_t

from mapkit._native.table.keys cimport Key

cdef enum:
    PLACES = 3


cdef struct Counts:  # one key's
    uint16_t at[PLACES]


cdef struct Sketch:  # a count-min sketch: it may overestimate a count, and never underestimates
    uint16_t* counters
    size_t count


cdef uint64_t stream_of(uint64_t seed, Key key, bint is_word) noexcept nogil
cdef void fill_normal(
    uint64_t stream, double deviation, char* row, size_t dim, bint is_double
) noexcept nogil
cdef uint16_t estimate(Sketch sketch, uint64_t stream) noexcept nogil
cdef Counts raise_to(Sketch sketch, uint64_t stream, uint16_t count) noexcept nogil
cdef void put_back(Sketch sketch, uint64_t stream, Counts before) noexcept nogil
