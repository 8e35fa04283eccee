from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from mapkit._native.table.keys cimport KeyBatch
from mapkit._native.table.keyset cimport KeySet
from mapkit._native.tensor cimport Handle


cdef struct KeyForm:  # describes a key that is one integer or one string
    PyObject* dtype
    size_t width  # 0 for a string
    int64_t lowest  # the range of an integer
    uint64_t highest


cdef class TableHandle(Handle):
    cdef readonly str kind
    cdef readonly object key_dtype
    cdef readonly object value_dtype
    cdef readonly tuple key_shape
    cdef readonly tuple value_shape
    cdef readonly dict reserved  # the encoded bytes of each reserved key, by its role
    cdef object any_store
    cdef KeySet plain_store  # `any_store` if it is local and the keys are plain, or else None
    cdef bint has_plain_keys  # whether a key is one integer or one string
    cdef bint is_vocabulary
    cdef KeyForm key_form

    cdef void set_store(self, store) noexcept
    cdef object find_reserved(self, const KeyBatch* batch)
