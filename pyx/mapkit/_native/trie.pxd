"""A node of the persistent tries: a tuple of 16 slots, or None if all of them are None.

Tuples are the cheapest immutable containers, and CPython frees a deep nest of them without
recursing, which keeps maps within lists within maps safe at any depth.
"""

from cpython.object cimport PyObject
from cpython.ref cimport Py_XINCREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_New

from mapkit._native.support.memory cimport is_refused


cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* container)
    bint PyObject_GC_IsTracked(object value)


cdef enum:
    BITS = 4
    WIDTH = 16


cdef inline void untrack_unless_cyclic(container, first, second) noexcept:
    """Stop the garbage collector tracking `container`, unless it tracks `first` or `second`.

    Those two hold all the container's contents. Only tables are mutable, so every cycle passes
    through a table, and most tries hold only plain tensors.
    """
    if not (PyObject_GC_IsTracked(first) or PyObject_GC_IsTracked(second)):
        PyObject_GC_UnTrack(<PyObject*>container)


cdef inline object slot_of(node, size_t slot):
    return None if node is None else (<tuple>node)[slot]


cdef inline object with_slot(node, size_t slot, child, size_t limit=WIDTH):
    """A copy of the node with one slot replaced, and those from `limit` on emptied."""
    # Python allocates the tuple, but tests must be able to fail it.
    if is_refused(WIDTH * sizeof(PyObject*)):
        raise MemoryError
    cdef tuple copy = PyTuple_New(WIDTH)
    cdef PyObject** items = PySequence_Fast_ITEMS(copy)
    cdef PyObject* item
    cdef size_t kept = 0 if node is None else limit, empty = 0, i
    for i in range(<size_t>WIDTH):
        item = PyTuple_GET_ITEM(node, i) if i < kept else <PyObject*>None
        items[i] = item = <PyObject*>child if i == slot else item
        empty += item == <PyObject*>None
        Py_XINCREF(item)
    untrack_unless_cyclic(copy, node, child)
    return None if empty == WIDTH else copy
