from libc.stdint cimport int64_t

from mapkit._native.support.gil cimport Turn
from mapkit._native.support.machine cimport load_refcount


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass


cdef struct Lock:  # starts as all zeros, and is set up on first use
    int64_t callers  # those that hold the lock or are on their way to it; raised only with the GIL
    int64_t writers  # those of the callers that write
    pthread_mutex_t mutex  # guards the fields below, and is never held for long
    pthread_cond_t changed
    size_t next_ticket
    size_t now_serving  # equals `next_ticket` when nobody is waiting
    size_t readers
    size_t python_readers  # those of the readers that need the GIL to finish
    bint has_writer
    size_t generation  # differs from the process's after a fork, and before the first use


# Call these with the GIL. From a `begin` to its `end`, touch no Python object: unless the call is
# brief and the lock is idle, the GIL is released in between.
cdef Turn begin_read(Lock* lock, bint is_brief) noexcept
cdef void end_read(Lock* lock, Turn turn) noexcept
cdef Turn begin_write(Lock* lock, bint is_brief) noexcept
cdef void end_write(Lock* lock, Turn turn) noexcept

# The same, for distinct locks at once. `begin_many` sorts them.
cdef Turn begin_many(Lock** locks, size_t count, bint to_write, bint is_brief) noexcept
cdef void end_many(Lock** locks, size_t count, bint to_write, Turn turn) noexcept

cdef void begin_python_read(Lock* lock) noexcept
cdef void continue_in_python(Lock* lock, Turn turn) noexcept
cdef void end_python_read(Lock* lock) noexcept


cdef inline bint has_no_writer(const Lock* lock) noexcept:
    """If so, none can start until the caller lets go of the GIL."""
    return load_refcount(&lock.writers) == 0
