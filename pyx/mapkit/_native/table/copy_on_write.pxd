cimport cython
from libc.stdint cimport int64_t

from mapkit._native.table.engine cimport Engine
from mapkit._native.support.memory cimport Block


cdef struct SharedMemory:
    Block block  # the allocation that holds this struct
    int64_t references  # one for each ViewOwner, and one for the engine until it changes
    Engine old_engine  # the memory left to the views by that change; empty until then


@cython.final
@cython.no_gc
cdef class ViewOwner:
    cdef SharedMemory* shared
    cdef object table


cdef ViewOwner share_memory(SharedMemory** shared, table)
cdef bint unshare_memory(SharedMemory** shared, Engine* engine) noexcept nogil
cdef void abandon_memory(SharedMemory** shared, Engine* engine) noexcept nogil
