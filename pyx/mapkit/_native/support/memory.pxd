from mapkit._native.support.machine cimport unpoison


cdef struct Block:  # all zero means empty
    char* data  # aligned to a cache line
    size_t capacity  # zero for memory that is borrowed


cdef bint is_refused(size_t size) noexcept nogil
cdef bint reserve_zeros(Block* block, size_t size) noexcept nogil
cdef bint allocate_zeros(Block* block, size_t size) noexcept nogil
cdef bint grow(Block* block, size_t size) noexcept nogil
cdef void copy_memory(char* target, const char* source, size_t size) noexcept nogil
cdef void trim(Block* block, size_t size) noexcept nogil
cdef void release(Block* block) noexcept nogil


cdef inline bint reserve(Block* block, size_t size) noexcept nogil:
    """Make room for `size` bytes, keeping the contents. On failure the block is unchanged."""
    if (size > block.capacity or block.data == NULL) and not grow(block, size):
        return False
    unpoison(block.data, size)
    return True
