from libc.stdint cimport uint32_t, uint64_t

from mapkit._native.table.index cimport Index
from mapkit._native.table.keys cimport Key, KeyBatch, KeyStore
from mapkit._native.support.memory cimport Block


cdef struct Engine:
    Index index
    KeyStore keys
    Block values
    size_t row_bytes
    size_t size
    bint has_inline_values  # see sealing.pyx, for this and the next three
    uint64_t lowest_value
    bint lacks_keys
    bint lacks_values


cdef struct Savepoint:  # an engine's sizes, which `roll_back` restores when a call fails
    size_t size
    size_t arena_used
    size_t value_room
    size_t key_room
    size_t arena_room


cdef enum Outcome:
    DONE
    OUT_OF_MEMORY
    TOO_MANY_ENTRIES


cdef enum Answer:  # what a lookup returns for each key
    VALUE  # its row of values, or a default
    NUMBER  # its row number as an int64, or a default
    NOTHING  # only `present` is written
    ROW  # its row number as a uint32, or NO_ROW


cdef struct Lookup:
    const Engine* engine
    const KeyBatch* batch
    Answer answer
    const char* defaults
    size_t default_stride
    char* out
    char* present  # a bool for each key, whatever the answer; or NULL


cdef inline size_t threads_to_find(const Engine* engine, size_t count) noexcept nogil:
    """How many threads a lookup is worth. They pay sooner in a table too large for the cache."""
    return count // (8192 if engine.size >= 1 << 18 else 32768)


cdef inline Savepoint savepoint_of(const Engine* engine) noexcept nogil:
    return Savepoint(
        engine.size, engine.keys.arena_used, engine.values.capacity, engine.keys.rows.capacity,
        engine.keys.arena.capacity,
    )


cdef void roll_back(Engine* engine, Savepoint savepoint) noexcept nogil
cdef Outcome reserve_entries(Engine* engine, size_t entries, size_t more_key_bytes) noexcept nogil
cdef void find_block(
    const Engine* engine, const KeyBatch* batch, size_t start, size_t count, uint32_t* rows
) noexcept nogil
cdef uint32_t find_one(const Engine* engine, Key key) noexcept nogil
cdef void find_all(const Lookup* lookup) noexcept nogil
cdef Outcome add_in_order(
    Engine* engine, const KeyBatch* batch, size_t start, size_t count, uint32_t* rows
) noexcept nogil
cdef Outcome append_keys(Engine* engine, const KeyBatch* batch, size_t* repeats) noexcept nogil
cdef void swap_rows(Engine* engine, uint32_t first, uint32_t second) noexcept nogil
cdef void drop_row(Engine* engine, uint32_t row) noexcept nogil
cdef size_t remove_keys(Engine* engine, const KeyBatch* batch, char* removed) noexcept nogil
cdef void release_engine(Engine* engine) noexcept nogil
