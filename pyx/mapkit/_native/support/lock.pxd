from libc.stdint cimport int64_t

from mapkit._native.support.free_threading cimport IS_FREE_THREADED, stripe
from mapkit._native.support.gil cimport GilToken
from mapkit._native.support.machine cimport add_seq_cst, load_seq_cst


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
    const int64_t CALLER "MK_CALLER"  # for each caller that holds a ticket or is about to take one
    const int64_t WRITER "MK_WRITER"  # added too if that caller is a writer
    const int64_t BRIEF_WRITER "MK_BRIEF_WRITER"  # for a brief write, if there is no GIL


cdef struct Lock:  # starts as all zeros, and is set up on first use
    int64_t claims  # increased only while holding the GIL
    int64_t generation  # stale before the first use and after a fork; the lock is then reset
    pthread_mutex_t mutex  # guards the next six fields, and is never held for long
    pthread_cond_t changed
    size_t next_ticket
    size_t now_serving  # equals `next_ticket` when nobody is waiting
    size_t readers
    size_t python_readers  # how many of the readers need the GIL to finish
    bint has_writer
    Stripes brief_readers  # counts the brief reads in progress, if there is no GIL


# Call these with the GIL. From a `begin` to its `end`, touch no Python object: unless the call is
# brief and the lock is idle, the GIL is released in between. The locks given to `begin_many` must
# be distinct, and it sorts them in place.
cdef GilToken begin_many(Lock** locks, size_t count, bint to_write, bint is_brief) noexcept
cdef void end_many(Lock** locks, size_t count, bint to_write, GilToken token) noexcept

cdef void begin_python_read(Lock* lock) noexcept
cdef void continue_in_python(Lock* lock, GilToken token) noexcept
cdef void end_python_read(Lock* lock) noexcept

cdef bint claim_to_read(Lock* lock) noexcept
cdef bint claim_to_write(Lock* lock) noexcept


cdef inline bint has_no_writer(const Lock* lock) noexcept:
    """Whether no writer is active or waiting.

    No writer can then start while the caller holds the GIL, or has stopped all other threads.
    """
    return load_seq_cst(&lock.claims) < WRITER


cdef inline bint try_brief(Lock* lock, bint to_write) noexcept:
    """Begin a brief call, or return False if another call conflicts with it.

    Until `end_brief`, touch no Python object.
    """
    if IS_FREE_THREADED:
        return claim_to_write(lock) if to_write else claim_to_read(lock)
    return load_seq_cst(&lock.claims) == 0 if to_write else has_no_writer(lock)


cdef inline void end_brief(Lock* lock, bint to_write) noexcept:
    if IS_FREE_THREADED and to_write:
        add_seq_cst(&lock.claims, -BRIEF_WRITER)
    elif IS_FREE_THREADED:
        add_seq_cst(count_at(&lock.brief_readers, stripe()), -1)


cdef inline GilToken begin_read(Lock* lock, bint is_brief) noexcept:
    return NULL if is_brief and try_brief(lock, False) else begin_many(&lock, 1, False, False)


cdef inline void end_read(Lock* lock, GilToken token) noexcept:
    if token == NULL:
        end_brief(lock, False)
    else:
        end_many(&lock, 1, False, token)


cdef inline GilToken begin_write(Lock* lock, bint is_brief) noexcept:
    return NULL if is_brief and try_brief(lock, True) else begin_many(&lock, 1, True, False)


cdef inline void end_write(Lock* lock, GilToken token) noexcept:
    if token == NULL:
        end_brief(lock, True)
    else:
        end_many(&lock, 1, True, token)
