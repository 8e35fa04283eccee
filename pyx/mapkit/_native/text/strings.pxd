cimport cython
from libc.stdint cimport int64_t

from mapkit._native.support.machine cimport copy_bytes
from mapkit._native.support.memory cimport Block, release, reserve


@cython.final
@cython.no_gc
cdef class Strings:
    cdef Block data
    cdef Block ends  # count + 1 offsets into `data`, the first of them zero
    cdef size_t count
    cdef object lender  # what `data` belongs to, if it is borrowed

    cdef inline int64_t* offsets(self) noexcept nogil:
        return <int64_t*>self.ends.data

    cdef inline bint make_room(self, size_t count, size_t size) noexcept nogil:
        return reserve(&self.ends, (count + 1) * sizeof(int64_t)) and reserve(&self.data, size)

    cdef inline bint append(self, const char* start, size_t length) noexcept nogil:
        cdef size_t used = self.offsets()[self.count]
        if not self.make_room(self.count + 1, used + length):
            return False
        copy_bytes(self.data.data + used, start, length)
        self.count += 1
        self.offsets()[self.count] = used + length
        return True

    cdef inline void borrow(self, const char* data, size_t count, lender) noexcept:
        """Use `data`, which `lender` owns, as the bytes. The offsets must already be written."""
        release(&self.data)
        self.data, self.count, self.lender = Block(<char*>data, 0), count, lender


cdef Strings with_room(size_t count, size_t size)
cpdef Strings concatenate(list parts)
