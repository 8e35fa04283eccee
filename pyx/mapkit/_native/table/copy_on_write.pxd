cimport cython
from libc.stdint cimport int64_t

from mapkit._native.table.engine cimport Engine
from mapkit._native.support.memory cimport Block


cdef struct Shared:
    Block own  # the memory of this struct
    int64_t holders  # each Loan, and the engine until it changes
    Engine left_behind  # empty until then


@cython.final
@cython.no_gc
cdef class Loan:
    cdef Shared* shared
    cdef object lender


cdef Loan lend(Shared** shared, lender)
cdef bint reclaim(Shared** shared, Engine* engine) noexcept nogil
