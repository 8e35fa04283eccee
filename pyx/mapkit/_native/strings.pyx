"""A sequence of byte strings packed end to end, which kernels can read without the GIL."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport (
    PyBytes_AS_STRING, PyBytes_Check, PyBytes_FromStringAndSize, PyBytes_GET_SIZE,
)
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_Check
from libc.string cimport memcpy

from mapkit._native.arrays cimport new_array
from mapkit._native.machine cimport prefetch
from mapkit._native.memory cimport release, reserve

cnp.import_array()


cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    void* PyUnicode_DATA(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)


cdef enum:
    LOOKAHEAD = 16
    TYPICAL_LENGTH = 8

cdef cnp.dtype OBJECT = cnp.dtype(object)


@cython.final
cdef class Strings:
    """Filled once by the code that makes it, and never changed afterwards."""

    def __cinit__(self):
        if not self.make_room(0, 0):
            raise MemoryError
        self.offsets()[0] = 0

    def __dealloc__(self):
        release(&self.data)
        release(&self.ends)

    cdef bint make_room(self, size_t count, size_t size) noexcept nogil:
        return reserve(&self.ends, (count + 1) * sizeof(int64_t)) and reserve(&self.data, size)

    cdef bint append(self, const char* start, size_t length) noexcept nogil:
        cdef size_t used = self.offsets()[self.count]
        if not self.make_room(self.count + 1, used + length):
            return False
        memcpy(self.data.data + used, start, length)
        self.count += 1
        self.offsets()[self.count] = used + length
        return True

    def __len__(self):
        return self.count

    def __getitem__(self, size_t position):
        if position >= self.count:
            raise IndexError(position)
        cdef const int64_t* offset = self.offsets() + position
        return PyBytes_FromStringAndSize(self.data.data + offset[0], offset[1] - offset[0])

    def to_array(self, tuple shape):
        """An object array of bytes."""
        cdef cnp.ndarray array = new_array(OBJECT, shape)
        cdef PyObject** items = <PyObject**>cnp.PyArray_DATA(array)
        cdef const int64_t* offsets = self.offsets()
        cdef size_t i
        if <size_t>cnp.PyArray_SIZE(array) != self.count:
            raise ValueError("the shape does not fit the strings")
        for i in range(self.count):
            item = PyBytes_FromStringAndSize(
                self.data.data + offsets[i], offsets[i + 1] - offsets[i]
            )
            Py_INCREF(item)
            items[i] = <PyObject*>item
        return array


def pack(items):
    """Pack a flat list, tuple or object array of str and bytes. None if it holds anything else."""
    cdef Strings packed = Strings()  # first: making it may run code that changes `items`
    cdef PyObject** objects
    cdef const char* start
    cdef Py_ssize_t count, length, i
    if type(items) is list or type(items) is tuple:
        objects = PySequence_Fast_ITEMS(items)
        count = PySequence_Fast_GET_SIZE(items)
    elif cnp.PyArray_Check(items) and cnp.PyArray_TYPE(items) == cnp.NPY_OBJECT:
        items = cnp.PyArray_GETCONTIGUOUS(items)
        objects = <PyObject**>cnp.PyArray_DATA(items)
        count = cnp.PyArray_SIZE(items)
    else:
        return None
    if not packed.make_room(count, count * TYPICAL_LENGTH):
        raise MemoryError
    for i in range(count):
        if i + LOOKAHEAD < count:
            prefetch(objects[i + LOOKAHEAD])
            prefetch(<char*>objects[i + LOOKAHEAD] + 56)  # the text, if it starts a new cache line
        if objects[i] == NULL:
            return None
        elif PyBytes_Check(<object>objects[i]):
            start = PyBytes_AS_STRING(<object>objects[i])
            length = PyBytes_GET_SIZE(<object>objects[i])
        elif not PyUnicode_Check(<object>objects[i]):
            return None
        elif PyUnicode_IS_COMPACT_ASCII(<object>objects[i]):
            start = <const char*>PyUnicode_DATA(<object>objects[i])
            length = PyUnicode_GET_LENGTH(<object>objects[i])
        else:
            start = PyUnicode_AsUTF8AndSize(<object>objects[i], &length)
        if not packed.append(start, length):
            raise MemoryError
    return packed
