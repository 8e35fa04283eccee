"""Reads one of Python's strings or numbers in place. Nothing here runs Python code.

Objects are passed as pointers, since Cython would otherwise change their reference counts.
"""

from cpython.object cimport PyObject
from libc.stdint cimport int64_t


cdef extern from "Python.h":
    bint is_bytes "PyBytes_Check"(PyObject* value)
    bint is_float "PyFloat_CheckExact"(PyObject* value)
    double float_of "PyFloat_AS_DOUBLE"(PyObject* value)
    const char* PyBytes_AS_STRING(PyObject* value)
    Py_ssize_t PyBytes_GET_SIZE(PyObject* value)
    bint PyLong_CheckExact(PyObject* value)
    int64_t PyLong_AsLongLongAndOverflow(PyObject* value, int* overflow)
    bint PyUnicode_Check(PyObject* value)
    bint PyUnicode_IS_COMPACT_ASCII(PyObject* text)
    void* PyUnicode_DATA(PyObject* text)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject* text)
    const char* PyUnicode_AsUTF8AndSize(PyObject* text, Py_ssize_t* length)


cdef extern from "numpy/arrayobject.h":
    """
    #include <numpy/arrayscalars.h>
    #define mk_is_int64(value) Py_IS_TYPE(value, &PyLongArrType_Type)
    #define mk_int64_of(value) PyArrayScalar_VAL(value, Long)
    """
    bint is_int64 "mk_is_int64"(PyObject* value)
    int64_t int64_of "mk_int64_of"(PyObject* value)


cdef inline Py_ssize_t read_string(PyObject* value, const char** start) noexcept:
    """Point `start` at the UTF-8 of a str, or at the contents of a bytes, and return the length.

    Returns -1 for any other type. Also returns -1, with an exception set, for a str that cannot be
    encoded.
    """
    cdef Py_ssize_t length
    if PyUnicode_Check(value):
        if PyUnicode_IS_COMPACT_ASCII(value):
            start[0] = <const char*>PyUnicode_DATA(value)
            return PyUnicode_GET_LENGTH(value)
        start[0] = PyUnicode_AsUTF8AndSize(value, &length)
        return -1 if start[0] == NULL else length
    if not is_bytes(value):
        return -1
    start[0] = PyBytes_AS_STRING(value)
    return PyBytes_GET_SIZE(value)


cdef inline bint read_integer(PyObject* value, int64_t* out) noexcept:
    """Read an int or a NumPy int64. False for anything else, or an int that needs more bits."""
    cdef int overflow
    if PyLong_CheckExact(value):
        out[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow
    if not is_int64(value):
        return False
    out[0] = int64_of(value)
    return True
