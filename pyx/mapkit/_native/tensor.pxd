cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from mapkit._native.text.strings cimport Strings


@cython.no_gc
cdef class Tensor:
    cdef readonly tuple shape
    cdef readonly object dtype
    cdef readonly int64_t _serial  # identifies this tensor to a tape, without keeping it alive
    cdef cnp.ndarray _data  # None for a handle, and for strings until an array is asked for
    cdef Strings _packed
    cdef bint _is_borrowed
    cdef public object _residual  # data that its kernel saved for the op's gradient
    cdef object __weakref__

    cdef cnp.ndarray array(self)
    cdef Strings strings(self)
    cpdef Tensor _twin(self)


@cython.no_gc
cdef class Handle(Tensor):
    pass


cpdef Tensor borrow(cnp.ndarray array)
cpdef Tensor adopt(cnp.ndarray array, dtype=*)
cpdef Tensor from_strings(Strings strings, tuple shape)
cpdef Tensor retain(Tensor tensor)
