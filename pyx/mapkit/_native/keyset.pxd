cimport numpy as cnp
from libc.stdint cimport uint32_t

from mapkit._native.engine cimport Engine, Lookup, Outcome
from mapkit._native.keys cimport KeyBatch
from mapkit._native.lock cimport Lock


cdef class KeySet:
    cdef Engine engine
    cdef Lock lock
    cdef readonly size_t key_bytes
    cdef readonly object source  # the name of the file that is mapped, or None
    cdef object mapped_arrays
    cdef bint is_frozen

    cdef object view(self, keys, KeyBatch* batch, bint for_storing)
    cdef int prepare_write(self) except -1
    cdef void look_up(self, Lookup* lookup) noexcept
    cdef int check_intact(self) except -1
    cdef object copy_keys(self, const uint32_t* rows, size_t count)
    cdef object copy_index(self)


cdef int check(Outcome outcome) except -1
cdef cnp.ndarray new_rows(size_t count)
