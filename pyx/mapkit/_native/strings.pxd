cimport cython
from libc.stdint cimport int64_t

from mapkit._native.memory cimport Block


@cython.final
cdef class Strings:
    cdef Block data
    cdef Block ends  # count + 1 offsets into `data`, the first of them zero
    cdef size_t count

    cdef bint make_room(self, size_t count, size_t size) noexcept nogil
    cdef bint append(self, const char* start, size_t length) noexcept nogil

    cdef inline int64_t* offsets(self) noexcept nogil:
        return <int64_t*>self.ends.data
