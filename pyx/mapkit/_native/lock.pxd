from mapkit._native.machine cimport pthread_rwlock_t


cdef struct Lock:  # all zero is a valid, unlocked lock
    pthread_rwlock_t rwlock
    size_t generation


cdef void begin_read(Lock* lock) noexcept
cdef void end_read(Lock* lock) noexcept nogil
cdef void prepare(Lock* lock) noexcept
cdef void begin_write(Lock* lock) noexcept nogil
cdef void end_write(Lock* lock) noexcept nogil
