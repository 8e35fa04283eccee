cimport cython
cimport numpy as cnp
from libc.stdint cimport uint32_t

from mapkit._native.support.memory cimport Block
from mapkit._native.table.engine cimport Outcome
from mapkit._native.table.keys cimport KeyBatch
from mapkit._native.table.keyset cimport KeySet
from mapkit._native.table.reductions cimport Operator


@cython.final
cdef class HashMap(KeySet):
    cdef size_t row_length
    cdef cnp.dtype value_dtype

    cdef int insert_batch(self, const KeyBatch* batch, cnp.ndarray values) except -1
    cdef Outcome write(self, const KeyBatch* batch, char* values, uint32_t* rows) noexcept nogil
    cdef int accumulate_batch(
        self, const KeyBatch* batch, cnp.ndarray deltas, cnp.ndarray initial, Operator op
    ) except -1
    cdef int remove_batch(self, const KeyBatch* batch) except -1
    cdef size_t stride_of(self, cnp.ndarray values) noexcept
    cdef cnp.ndarray as_rows(self, cnp.ndarray values, size_t count)
    cdef Block room_for_references(self, size_t rows) except *
    cdef void drop_references(self, char* rows, size_t count) noexcept
