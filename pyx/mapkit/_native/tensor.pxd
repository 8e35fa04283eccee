cimport numpy as cnp

from mapkit._native.strings cimport Strings


cdef class Tensor:
    cdef readonly tuple shape
    cdef readonly object dtype
    cdef cnp.ndarray _data  # None for a handle, and for strings until an array is asked for
    cdef Strings _packed
    cdef bint _is_borrowed
    cdef object __weakref__

    cdef cnp.ndarray array(self)


cdef Tensor borrow(cnp.ndarray array)
cpdef Tensor adopt(cnp.ndarray array, dtype=*)
cpdef Tensor from_strings(Strings strings, tuple shape)
cpdef Tensor retain(Tensor tensor)
