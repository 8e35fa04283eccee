ctypedef void (*Task)(void* context, size_t start, size_t stop) noexcept nogil


cdef void run_in_chunks(Task task, void* context, size_t count, size_t chunk) noexcept nogil
cdef void run_on_threads(
    Task task, void* context, size_t count, size_t chunk, size_t threads
) noexcept nogil
