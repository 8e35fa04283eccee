from libc.stdint cimport uint64_t

from mapkit._native.embedding.row_layout cimport RowLayout
from mapkit._native.table.keys cimport Key


cdef uint64_t stream_of(uint64_t seed, Key key, bint is_word) noexcept nogil
cdef void fill_normal(
    uint64_t stream, double deviation, char* row, const RowLayout* layout
) noexcept nogil
