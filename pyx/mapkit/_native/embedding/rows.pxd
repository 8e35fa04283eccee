cimport numpy as cnp
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t

from mapkit._native.embedding.count_sketch cimport Sketch
from mapkit._native.embedding.lru cimport Lru
from mapkit._native.embedding.marks cimport Marks
from mapkit._native.embedding.row_layout cimport RowLayout
from mapkit._native.embedding.row_math cimport Bags, Matrix, Rule, Update
from mapkit._native.support.gil cimport Turn
from mapkit._native.support.memory cimport Block
from mapkit._native.table.engine cimport Outcome
from mapkit._native.table.keys cimport KeyBatch
from mapkit._native.table.keyset cimport KeySet


cdef struct Output:  # where a lookup writes its rows, and in what form
    char* data
    size_t step  # the bytes from one row of it to the next
    const char* defaults
    size_t default_step
    Bags bags  # if its splits are NULL, the rows are copied and not added up


cdef struct Stats:
    int64_t lookups
    int64_t misses
    int64_t admitted
    int64_t evicted


cdef class EmbeddingRows(KeySet):
    cdef readonly cnp.dtype dtype
    cdef readonly cnp.dtype stored_dtype
    cdef readonly size_t max_size
    cdef readonly uint16_t min_count
    cdef readonly int64_t steps
    cdef readonly bint tracks_changes
    cdef public bint is_crowded  # whether the sketch was found nearly full; a warning resets it
    cdef RowLayout layout
    cdef Rule rule
    cdef tuple state_shape
    cdef double deviation
    cdef uint64_t seed
    cdef Block counters  # allocated when the first key is counted
    cdef Sketch sketch
    cdef size_t until_check  # the keys to count before the sketch is next checked for crowding
    cdef bint is_ordered  # whether `lru` is kept up
    cdef Lru lru
    cdef Stats stats
    # The rest is for deltas; see snapshots.pyx.
    cdef Marks row_marks
    cdef Marks counter_marks
    cdef uint64_t changes  # counts the calls that may have changed anything
    cdef uint64_t saved_changes  # what it was at the last save
    cdef readonly int64_t save_id  # names the state at the last save, or is 0
    cdef uint64_t saves_begun

    cdef Turn begin_change(self, bint is_brief) except? NULL
    cdef bint prepare_change(self) noexcept nogil
    cdef Matrix table(self) noexcept nogil
    cdef cnp.ndarray as_rows(self, cnp.ndarray array, size_t count, size_t width, cnp.dtype dtype)
    cdef tuple split(self, cnp.ndarray rows)
    cdef object read(self, const KeyBatch* batch, const Output* output, bint admit)
    cdef Outcome read_locked(
        self, const KeyBatch* batch, uint32_t* rows, const Output* output, bint admit
    ) noexcept nogil
    cdef void count_lookups(self, const uint32_t* rows, size_t count) noexcept nogil
    cdef Update update_of(self, tuple rates) except *
    cdef void step(
        self, const uint32_t* rows, size_t count, const char* gradients, Update update
    ) noexcept nogil
    cdef void locate(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil
    cdef Outcome admit(
        self, const KeyBatch* batch, uint32_t* rows, bint by_count, bint randomize
    ) noexcept nogil
    cdef void touch(self, const uint32_t* rows, size_t count) noexcept nogil
    cdef Outcome add_missing(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil
    cdef Outcome add_frequent(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil
    cdef bint reserve_counters(self) noexcept nogil
    cdef void release_counters(self) noexcept nogil
    cdef uint64_t stream_at(self, const KeyBatch* batch, size_t i) noexcept nogil
    cdef uint32_t* stamp_at(self, size_t row) noexcept nogil
    cdef bint keep_order(self, bint has_stamp) noexcept nogil
    cdef void evict(self) noexcept nogil
    cdef void drop(self, uint32_t row) noexcept nogil


cdef size_t number_rows(
    const uint32_t* rows, size_t count, uint32_t* slots, int64_t* ids, uint32_t* firsts
) noexcept nogil


cdef enum:
    SLOTS_PER_ROW = 4  # of the scratch space that `number_rows` needs
