"""Reads the commonest forms of integer and string keys straight into a KeyBatch.

These "plain" forms are an array of integers, one key, and a short flat list. Any other form, and
any key that is not of the table's kind and range, is left to the converter.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_Clear, PyErr_Occurred
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.support.arrays cimport contiguous, data_of
from mapkit._native.support.free_threading cimport stable_items
from mapkit._native.support.machine cimport copy_bytes
from mapkit._native.support.objects cimport is_bytes, read_integer, read_string
from mapkit._native.table.handle cimport KeyForm
from mapkit._native.table.keys cimport Key, KeyBatch


cdef extern from "Python.h":
    uint64_t as_unsigned "PyLong_AsUnsignedLongLong"(PyObject* value)  # the caller checks errors


cdef enum:  # small enough to share a thread's stack with the engine: see index.BLOCK
    MOST_LISTED = 128
    MOST_LISTED_BYTES = 2048


cdef struct PlainKeys:
    KeyBatch batch
    int rank
    const cnp.npy_intp* shape  # may point into the array, so read it before releasing the GIL
    cnp.npy_intp length
    bint has_bytes  # whether a string came as bytes, which may not be UTF-8
    int64_t[MOST_LISTED + 1] offsets
    char[MOST_LISTED_BYTES] data


cdef inline bint read_plain_key(
    const KeyForm* form, PyObject* value, Key* key, uint64_t* word
) noexcept:
    """Point `key` at a string, or at an integer written to `word`. False if it is not plain."""
    cdef int64_t integer
    cdef Py_ssize_t length
    key.length = form.width
    if key.length == 0:
        length = read_string(value, &key.start)
        key.length = length
        if length < 0:
            PyErr_Clear()
        return length >= 0
    key.start = <const char*>word
    if read_integer(value, &integer):
        word[0] = integer
        return integer >= form.lowest if integer < 0 else word[0] <= form.highest
    if form.highest <= INT64_MAX or type(<object>value) is not int:
        return False
    word[0] = as_unsigned(value)
    if PyErr_Occurred() == NULL:
        return True
    PyErr_Clear()
    return False


cdef inline object read_plain_keys(const KeyForm* form, value, PlainKeys* keys):
    """Fill in `keys`. Returns what keeps their memory alive, or None if they are not plain."""
    cdef size_t width = form.width
    cdef PyObject* one = <PyObject*>value
    cdef PyObject** objects = &one
    cdef cnp.ndarray array
    keys.has_bytes = False
    if type(value) is cnp.ndarray:
        array = <cnp.ndarray>value
        if array.descr is not <object>form.dtype:
            if not (width and cnp.PyArray_ISINTEGER(array) and cnp.PyArray_CanCastTo(
                array.descr, <cnp.dtype>form.dtype
            )):
                return None
            array = array.astype(<object>form.dtype)
        array = contiguous(array)
        keys.rank, keys.shape = cnp.PyArray_NDIM(array), cnp.PyArray_DIMS(array)
        keys.batch = KeyBatch(data_of(array), NULL, width, cnp.PyArray_SIZE(array))
        return array if array.descr is <object>form.dtype else None
    keys.rank, keys.shape, keys.length = 0, &keys.length, 1
    if type(value) is list or type(value) is tuple:
        if PySequence_Fast_GET_SIZE(value) > MOST_LISTED:
            return None
        value = stable_items(value)
        objects, keys.length = PySequence_Fast_ITEMS(value), PySequence_Fast_GET_SIZE(value)
        keys.rank = 1
    return True if keys.length <= MOST_LISTED and copy_keys(form, objects, keys) else None


cdef inline bint copy_keys(const KeyForm* form, PyObject** objects, PlainKeys* keys) noexcept:
    cdef size_t width = form.width, used = 0
    cdef cnp.npy_intp i
    cdef uint64_t word
    cdef Key key
    keys.offsets[0] = 0
    for i in range(keys.length):
        if not read_plain_key(form, objects[i], &key, &word):
            return False
        if width:
            memcpy(keys.data + used, &word, 8)  # the next key overwrites the excess
        elif used + key.length <= MOST_LISTED_BYTES:
            copy_bytes(keys.data + used, key.start, key.length)
            keys.has_bytes |= is_bytes(objects[i])
        else:
            return False
        used += key.length
        keys.offsets[i + 1] = used
    keys.batch = KeyBatch(&keys.data[0], NULL, width, keys.length)
    if width == 0:
        keys.batch.offsets = keys.offsets
    return True
