from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "machine.h" nogil:
    void prefetch "mk_prefetch"(const void* address)
    int lowest_bit "mk_lowest_bit"(uint64_t bits)
    int64_t atomic_add "mk_atomic_add"(int64_t* counter, int64_t amount)  # gives the old value
    uint32_t atomic_add32 "mk_atomic_add"(uint32_t* counter, uint32_t amount)
    int64_t load_shared "mk_load_shared"(const int64_t* number)  # a relaxed atomic load
    uint32_t load_shared32 "mk_load_shared"(const uint32_t* number)
    void store_shared32 "mk_store_shared"(uint32_t* number, uint32_t value)
    void lower_to "mk_lower_to"(int64_t* shared, int64_t number)  # an atomic minimum
    void pause "mk_pause"()
    int64_t add_seq_cst "mk_add_seq_cst"(int64_t* counter, int64_t change)  # the new value
    int64_t load_seq_cst "mk_load_seq_cst"(const int64_t* counter)
    bint set_if_zero "mk_set_if_zero"(int64_t* counter, int64_t value)  # atomic
    bint add_overflows "__builtin_add_overflow"(int64_t first, int64_t second, int64_t* total)
    bint multiply_overflows "__builtin_mul_overflow"(int64_t first, int64_t second, int64_t* out)
    uint64_t multiply_high "mk_multiply_high"(uint64_t a, uint64_t b)
    uint64_t multiply_fold "mk_multiply_fold"(uint64_t a, uint64_t b)
    const char* select "mk_select"(bint condition, const char* if_true, const char* if_false)
    uint64_t load_word "mk_load_word"(const char* address)
    uint64_t load_short "mk_load_short"(const char* address, size_t length)
    void copy_bytes "mk_copy_bytes"(char* target, const char* source, size_t length)
    void advise_huge_pages "mk_advise_huge_pages"(void* start, size_t size)
    void poison "mk_poison"(const char* start, size_t size)
    void unpoison "mk_unpoison"(const char* start, size_t size)
    const bint CAN_REMAP "MK_CAN_REMAP"
    void* remap "mk_remap"(void* start, size_t size, size_t new_size)


cdef inline void prefetch_row(const void* row, size_t length) noexcept nogil:
    """Up to a kilobyte; the processor prefetches the rest of a longer row by itself."""
    cdef size_t offset = 0
    while offset < min(length, <size_t>1024):
        prefetch(<const void*>(<size_t>row + offset))
        offset += 64
