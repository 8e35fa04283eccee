from libc.stdint cimport int64_t

from mapkit._native.support.free_threading cimport IS_FREE_THREADED, stripe
from mapkit._native.support.gil cimport Turn
from mapkit._native.support.machine cimport add_to_refcount, load_refcount


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass


cdef extern from * nogil:
    """
    #ifdef Py_GIL_DISABLED /* a count for each of MK_STRIPES, alone in its cache line */
    typedef struct { int64_t words[8 * (MK_STRIPES + 1)]; } mk_stripes;
    #else
    typedef struct { int64_t words[1]; } mk_stripes;
    #endif
    #define mk_count_at(stripes, i) ((stripes)->words + MK_IS_FREE_THREADED * (8 * (i) + 7))
    #define MK_CALLER ((int64_t)1)
    #define MK_WRITER ((int64_t)1 << 31)
    #define MK_BRIEF_WRITER ((int64_t)1 << 62)
    """
    ctypedef struct Stripes "mk_stripes":
        pass
    int64_t* count_at "mk_count_at"(Stripes* stripes, size_t i)
    # A lock's `claims` is a sum of these.
    const int64_t CALLER "MK_CALLER"  # for each that holds a ticket or is on its way to one
    const int64_t WRITER "MK_WRITER"  # for each of those that writes
    const int64_t BRIEF_WRITER "MK_BRIEF_WRITER"  # only where there is no GIL


cdef struct Lock:  # starts as all zeros, and is set up on first use
    int64_t claims  # raised only with the GIL
    int64_t generation  # differs from the process's after a fork, and before the first use
    pthread_mutex_t mutex  # guards the next six fields, and is never held for long
    pthread_cond_t changed
    size_t next_ticket
    size_t now_serving  # equals `next_ticket` when nobody is waiting
    size_t readers
    size_t python_readers  # those of the readers that need the GIL to finish
    bint has_writer
    Stripes brief_readers  # only where there is no GIL


# Call these with the GIL. From a `begin` to its `end`, touch no Python object: unless the call is
# brief and the lock is idle, the GIL is released in between. `begin_many` sorts its distinct locks.
cdef Turn begin_many(Lock** locks, size_t count, bint to_write, bint is_brief) noexcept
cdef void end_many(Lock** locks, size_t count, bint to_write, Turn turn) noexcept

cdef void begin_python_read(Lock* lock) noexcept
cdef void continue_in_python(Lock* lock, Turn turn) noexcept
cdef void end_python_read(Lock* lock) noexcept

cdef bint claim_to_read(Lock* lock) noexcept
cdef bint claim_to_write(Lock* lock) noexcept


cdef inline bint has_no_writer(const Lock* lock) noexcept:
    """If so, none can start while the caller has a GIL, or has stopped all other threads."""
    return load_refcount(&lock.claims) < WRITER


cdef inline bint try_brief(Lock* lock, bint to_write) noexcept:
    """Begin a brief call, unless it has a rival. Until `end_brief`, touch no Python object."""
    if IS_FREE_THREADED:
        return claim_to_write(lock) if to_write else claim_to_read(lock)
    return load_refcount(&lock.claims) == 0 if to_write else has_no_writer(lock)


cdef inline void end_brief(Lock* lock, bint to_write) noexcept:
    if IS_FREE_THREADED and to_write:
        add_to_refcount(&lock.claims, -BRIEF_WRITER)
    elif IS_FREE_THREADED:
        add_to_refcount(count_at(&lock.brief_readers, stripe()), -1)


cdef inline Turn begin_read(Lock* lock, bint is_brief) noexcept:
    return NULL if is_brief and try_brief(lock, False) else begin_many(&lock, 1, False, False)


cdef inline void end_read(Lock* lock, Turn turn) noexcept:
    if turn == NULL:
        end_brief(lock, False)
    else:
        end_many(&lock, 1, False, turn)


cdef inline Turn begin_write(Lock* lock, bint is_brief) noexcept:
    return NULL if is_brief and try_brief(lock, True) else begin_many(&lock, 1, True, False)


cdef inline void end_write(Lock* lock, Turn turn) noexcept:
    if turn == NULL:
        end_brief(lock, True)
    else:
        end_many(&lock, 1, True, turn)
