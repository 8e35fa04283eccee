cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass


cdef struct Lock:  # starts as all zeros, and `prepare` sets it up
    pthread_mutex_t mutex  # guards the fields below, and is never held for long
    pthread_cond_t changed
    size_t next_ticket
    size_t now_serving  # equals `next_ticket` when nobody is waiting
    size_t readers
    size_t python_readers  # those of the readers that need the GIL to finish
    bint has_writer
    size_t generation  # differs from the process's after a fork, and before the first use


cdef void prepare(Lock* lock) noexcept
cdef bint try_read(Lock* lock) noexcept
cdef void begin_read(Lock* lock) noexcept nogil
cdef void end_read(Lock* lock) noexcept nogil
cdef void begin_python_read(Lock* lock) noexcept
cdef void continue_in_python(Lock* lock) noexcept nogil
cdef void end_python_read(Lock* lock) noexcept
cdef void begin_write(Lock* lock) noexcept nogil
cdef void end_write(Lock* lock) noexcept nogil
