"""A count that threads share. Without a GIL, `+=` on an attribute can lose an update."""

cimport cython
from libc.stdint cimport int64_t

from mapkit._native.support.machine cimport add_seq_cst, load_seq_cst


@cython.final
cdef class Counter:
    cdef int64_t total

    @property
    def value(self):
        return load_seq_cst(&self.total)

    def add(self, int64_t amount):
        """Returns the new value."""
        return add_seq_cst(&self.total, amount)
