"""A reader-writer lock that survives fork.

Three rules keep it free of deadlock: nobody waits for a lock while holding the GIL, a writer never
takes the GIL, and no Python code runs under a lock.

Writers also pass through one process-wide gate, which fork closes, so a child never sees half an
update. The threads that held locks do not exist in the child; each lock is made anew there on first
use, when its generation is found to be stale.
"""

from mapkit._native.machine cimport init_rwlock


cdef extern from "<pthread.h>" nogil:
    ctypedef void (*ForkHandler)() noexcept nogil
    int pthread_atfork(ForkHandler before, ForkHandler in_parent, ForkHandler in_child)
    int pthread_rwlock_rdlock(pthread_rwlock_t*)
    int pthread_rwlock_tryrdlock(pthread_rwlock_t*)
    int pthread_rwlock_wrlock(pthread_rwlock_t*)
    int pthread_rwlock_unlock(pthread_rwlock_t*)


cdef pthread_rwlock_t gate
cdef size_t generation = 0


cdef void prepare(Lock* lock) noexcept:
    """Call with the GIL, before releasing it for `begin_write`."""
    if lock.generation != generation:
        init_rwlock(&lock.rwlock)
        lock.generation = generation


cdef void begin_read(Lock* lock) noexcept:
    prepare(lock)
    if pthread_rwlock_tryrdlock(&lock.rwlock) != 0:
        with nogil:
            pthread_rwlock_rdlock(&lock.rwlock)


cdef void end_read(Lock* lock) noexcept nogil:
    pthread_rwlock_unlock(&lock.rwlock)


cdef void begin_write(Lock* lock) noexcept nogil:
    # In this order: a reader may need the GIL to finish, and fork holds the GIL at the gate.
    pthread_rwlock_wrlock(&lock.rwlock)
    pthread_rwlock_rdlock(&gate)


cdef void end_write(Lock* lock) noexcept nogil:
    pthread_rwlock_unlock(&gate)
    pthread_rwlock_unlock(&lock.rwlock)


cdef void close_gate() noexcept nogil:
    pthread_rwlock_wrlock(&gate)


cdef void open_gate() noexcept nogil:
    pthread_rwlock_unlock(&gate)


cdef void start_generation() noexcept nogil:
    global generation
    init_rwlock(&gate)
    generation += 1


start_generation()
if pthread_atfork(close_gate, open_gate, start_generation) != 0:
    raise MemoryError("cannot register the fork handlers")
