"""A node of the persistent tries: a tuple of 16 slots, or None if all of them are None.

Tuples are the cheapest immutable containers, and CPython frees a deep nest of them without
recursing, which keeps maps within lists within maps safe at any depth.
"""

from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM


cdef enum:
    BITS = 4
    WIDTH = 16


cdef inline object slot_of(node, size_t slot):
    return None if node is None else (<tuple>node)[slot]


cdef inline object with_slot(node, size_t slot, child, size_t limit=WIDTH):
    """A copy of the node with one slot replaced, and those from `limit` on emptied."""
    cdef tuple copy = PyTuple_New(WIDTH)
    cdef bint is_empty = True
    cdef size_t i
    for i in range(<size_t>WIDTH):
        item = child if i == slot else slot_of(node, i) if i < limit else None
        is_empty &= item is None
        Py_INCREF(item)
        PyTuple_SET_ITEM(copy, i, item)
    return None if is_empty else copy
