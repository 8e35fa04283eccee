from cpython.object cimport PyObject

from mapkit._native.text.strings cimport Strings


cdef size_t append_strings(Strings packed, PyObject** objects, size_t count) except? 0
