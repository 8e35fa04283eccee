from mapkit._native.table.engine cimport Engine, Outcome
from mapkit._native.table.keys cimport KeyBatch


cdef inline bint can_inline(const Engine* engine) noexcept nogil:
    return engine.row_bytes in (1, 2, 4, 8)


cdef void seal(Engine* engine, bint holds_objects) noexcept nogil
cdef Outcome begin_sealed(Engine* engine, const char* values, size_t size) noexcept nogil
cdef bint fill_sealed(
    Engine* engine, const KeyBatch* batch, const char* values, size_t stop
) noexcept nogil
cdef void recover_keys(const Engine* engine, size_t width, char* out) noexcept nogil
cdef void recover_values(const Engine* engine, char* out) noexcept nogil
