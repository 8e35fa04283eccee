cimport numpy as cnp
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t

from mapkit._native.embedding.bitset cimport Bitset
from mapkit._native.embedding.counting cimport Counter, Round
from mapkit._native.embedding.history cimport History
from mapkit._native.embedding.lru cimport Lru
from mapkit._native.embedding.row_layout cimport RowLayout
from mapkit._native.embedding.row_math cimport Matrix, Update
from mapkit._native.support.gil cimport GilToken
from mapkit._native.support.memory cimport Block
from mapkit._native.table.engine cimport Engine, Outcome
from mapkit._native.table.keys cimport KeyBatch
from mapkit._native.table.keyset cimport KeySet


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
    cdef int64_t first_step  # the step count when the moments were last reset
    cdef readonly bint tracks_changes
    cdef readonly bint is_for_serving  # whether only a delta may change it
    cdef public bint is_crowded  # whether the sketch was found nearly full; a warning resets it
    cdef RowLayout layout
    cdef double deviation
    cdef uint64_t seed
    cdef Block counters  # the sketch's memory, allocated when the first key is counted
    cdef Bitset used_runs
    cdef KeySet tallies
    cdef Counter counter
    cdef size_t until_check  # the keys to count before the sketch is next checked for crowding
    cdef readonly bint is_ordered  # whether `lru` is maintained
    cdef Lru lru
    cdef Stats stats
    cdef History history

    cdef GilToken begin_change(self, bint is_brief) except? NULL
    cdef Matrix table(self) noexcept nogil
    cdef cnp.ndarray as_rows(self, cnp.ndarray array, size_t count, size_t width, cnp.dtype dtype)
    cdef RowLayout layout_for(self, bytes optimizer) except *
    cdef bint change_layout(self, RowLayout layout) noexcept nogil
    cdef void count_lookups(self, const uint32_t* rows, size_t count) noexcept nogil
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
    cdef Outcome begin_counting(
        self, Round* round, const KeyBatch* batch, const uint32_t* rows
    ) noexcept nogil
    cdef bint reserve_counters(self) noexcept nogil
    cdef void release_counters(self) noexcept nogil
    cdef uint64_t stream_at(self, const KeyBatch* batch, size_t i) noexcept nogil
    cdef uint32_t* stamp_at(self, size_t row) noexcept nogil
    cdef bint enable_lru(self, bint has_stamp) noexcept nogil
    cdef void evict(self, const Engine* held) noexcept nogil
    cdef void drop(self, uint32_t row) noexcept nogil


cdef const Engine* held_engine(EmbeddingRows store, KeySet held) except? NULL
cdef size_t count_absent(const uint32_t* rows, size_t count) noexcept nogil
cdef size_t number_rows(
    const uint32_t* rows, size_t count, uint32_t* slots, int64_t* ids, uint32_t* firsts
) noexcept nogil


cdef enum:
    SLOTS_PER_ROW = 4  # the scratch entries that `number_rows` needs for each row
