cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    int pthread_join(pthread_t, void**)


ctypedef void (*Task)(void* context, size_t start, size_t stop) noexcept nogil
ctypedef void* (*Routine)(void* argument) noexcept nogil


cdef bint start_thread(pthread_t* thread, Routine routine, void* argument) noexcept nogil
cdef size_t threads_for(size_t wanted) noexcept nogil
cdef size_t current_lane() noexcept nogil
cdef void run_in_chunks(Task task, void* context, size_t count, size_t chunk) noexcept nogil
cdef void run_on_threads(
    Task task, void* context, size_t count, size_t chunk, size_t threads
) noexcept nogil
cdef void run_on_team(Task task, void* context, size_t count, size_t threads) noexcept nogil
