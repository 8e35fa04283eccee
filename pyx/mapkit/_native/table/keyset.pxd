cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t

from mapkit._native.table.engine cimport Engine, Lookup, Outcome
from mapkit._native.table.index cimport BLOCK
from mapkit._native.table.keys cimport KeyBatch, key_start
from mapkit._native.table.copy_on_write cimport SharedMemory
from mapkit._native.support.gil cimport BRIEF_BYTES, GilToken
from mapkit._native.support.lock cimport Lock


cdef class KeySet:
    cdef Engine engine
    cdef Lock lock
    cdef SharedMemory* shared  # NULL unless views were made since the last change
    cdef readonly size_t key_bytes
    cdef readonly object source  # the name of the file that is mapped, or None
    cdef readonly size_t repeats  # how many keys given to `append` already had a row
    cdef object mapped_arrays
    cdef bint is_sealed
    cdef bint holds_objects  # whether the values are references to Python objects

    cdef object view(self, keys, KeyBatch* batch, bint for_storing)
    cdef object view_for_adding(self, keys, KeyBatch* batch)
    cpdef require_writable(self)
    cdef GilToken begin_change(self, bint is_brief) except? NULL
    cdef int look_up(self, Lookup* lookup) except -1
    cdef int add_batch(self, const KeyBatch* batch, int64_t* ids) except -1
    cdef void add_references(self, char* rows, size_t count) noexcept
    cdef int check_intact(self) except -1
    cdef object copy_keys(self, const uint32_t* rows, size_t count)
    cdef object view_keys(self, owner)
    cdef cnp.ndarray view_index(self, owner)
    cdef cnp.ndarray view_values(self, owner)


cdef int check_outcome(Outcome outcome) except -1
cdef cnp.ndarray new_rows(size_t count)
cdef char* flags_of(cnp.ndarray flags, size_t count) except? NULL


cdef inline bint is_brief(const Engine* engine, const KeyBatch* batch) noexcept:
    """Whether a call on this batch is too quick to be worth releasing the GIL."""
    return batch.count < BLOCK and (
        key_start(batch, batch.count) + batch.count * engine.row_bytes < BRIEF_BYTES
    )
