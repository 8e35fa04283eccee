"""A fair reader-writer lock that survives fork and the interpreter's exit.

Callers take a ticket and enter in ticket order, so each waits only for earlier callers. Consecutive
readers enter together.

A brief call keeps the GIL. Every other call announces itself, by adding to `claims`, before it
releases the GIL. So if no conflicting call is announced, the GIL alone protects a brief call, which
then takes no ticket.

A free-threaded interpreter has no GIL, so there a brief call must announce itself too. A brief
reader increments its thread's counter in `brief_readers`, and then looks for writers. A writer adds
to `claims`, and then waits for all those counters to reach zero. So readers write to no shared
cache line. A brief call stays attached to the interpreter, so it ends before Python can stop all
threads for a garbage collection, a fork or its exit. On such an interpreter, read "has the GIL" as
"is attached".

Three rules prevent deadlock: no thread waits for its turn while holding the GIL, a writer never
takes the GIL, and no Python code runs under a lock. Several locks are taken in order of address.

Some readers need the GIL, to make arrays or take references. Once the interpreter is exiting, a
daemon thread never gets the GIL again, so the exiting thread ends such reads on their behalf.

Writers also hold one process-wide lock, the gate, for reading. Fork takes it for writing, so a
child never sees half an update. The threads that held locks do not exist in the child, so each lock
is reset there on first use, when its generation is found to be stale.
"""

from libc.stdlib cimport qsort
from posix.unistd cimport usleep

from mapkit._native.support.free_threading cimport STRIPES
from mapkit._native.support.gil cimport PyEval_RestoreThread, PyEval_SaveThread, retake_gil
from mapkit._native.support.machine cimport pause, set_if_zero

# Fork runs its handlers in reverse order of registration. A writer may be about to start a thread,
# so fork must wait for the writers before the handler in threads.pyx blocks new threads. This
# import registers that handler before ours.
import mapkit._native.support.threads  # no-cython-lint


cdef extern from "<pthread.h>" nogil:
    ctypedef void (*ForkHandler)() noexcept nogil
    int pthread_atfork(ForkHandler before, ForkHandler in_parent, ForkHandler in_child)
    int pthread_mutex_init(pthread_mutex_t*, const void* attributes)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, const void* attributes)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_broadcast(pthread_cond_t*)


cdef extern from "Python.h" nogil:
    """
    #if PY_VERSION_HEX < 0x030D0000
    #define Py_IsFinalizing _Py_IsFinalizing
    #endif
    """
    bint Py_IsFinalizing()
    unsigned long PyThread_get_thread_ident()


cdef enum:
    SPINS = 200  # a few microseconds, which is enough for most brief calls to end
    NAP_MICROSECONDS = 20

cdef Lock gate
cdef int64_t generation = 0
cdef unsigned long exiting_thread = 0


cdef void reset(Lock* lock) noexcept nogil:
    """Reinitialise a lock. Brief calls may be running, so their claims are kept."""
    pthread_mutex_init(&lock.mutex, NULL)
    pthread_cond_init(&lock.changed, NULL)
    lock.next_ticket = lock.now_serving = lock.readers = lock.python_readers = 0
    lock.has_writer = False
    add_seq_cst(&lock.claims, -(load_seq_cst(&lock.claims) % BRIEF_WRITER))
    add_seq_cst(&lock.generation, generation - lock.generation)


cdef void announce(Lock* lock, bint to_write) noexcept:
    global exiting_thread
    if load_seq_cst(&lock.generation) != generation:
        pthread_mutex_lock(&gate.mutex)  # without a GIL, two threads may get here at once
        if lock.generation != generation:
            reset(lock)
        pthread_mutex_unlock(&gate.mutex)
    if Py_IsFinalizing():  # then no other thread has the GIL
        exiting_thread = PyThread_get_thread_ident()
    add_seq_cst(&lock.claims, CALLER + WRITER * to_write)


cdef void wait_until_below(const int64_t* count, int64_t limit) noexcept nogil:
    cdef size_t spins = 0
    while load_seq_cst(count) >= limit:
        spins += 1
        if spins < SPINS:
            pause()
        else:  # the other thread was preempted, or is growing the table
            usleep(NAP_MICROSECONDS)


cdef void wait_for_brief_readers(Lock* lock) noexcept nogil:
    cdef size_t i
    for i in range(<size_t>STRIPES):
        wait_until_below(count_at(&lock.brief_readers, i), 1)


cdef bint claim_to_read(Lock* lock) noexcept:
    """`try_brief` for a reader, without a GIL.

    It spins while a brief writer is active, since taking a ticket costs far more.
    """
    cdef int64_t* count = count_at(&lock.brief_readers, stripe())
    cdef int64_t claims
    for _ in range(SPINS):
        claims = load_seq_cst(&lock.claims)
        if claims < WRITER:
            add_seq_cst(count, 1)
            if has_no_writer(lock):
                return True
            add_seq_cst(count, -1)
        elif claims != BRIEF_WRITER:
            break
        pause()
    return False


cdef bint claim_to_write(Lock* lock) noexcept:
    """`try_brief` for a writer, without a GIL. It spins as `claim_to_read` does."""
    cdef int64_t claims
    for _ in range(SPINS):
        claims = load_seq_cst(&lock.claims)
        if claims == 0 and set_if_zero(&lock.claims, BRIEF_WRITER):
            wait_for_brief_readers(lock)
            if load_seq_cst(&lock.claims) == BRIEF_WRITER:
                return True
            end_brief(lock, True)  # a brief reader may have become a Python reader
            break
        if claims % BRIEF_WRITER != 0:
            break
        pause()
    return False


cdef inline void wake_and_unlock(Lock* lock) noexcept nogil:
    if lock.now_serving != lock.next_ticket:
        pthread_cond_broadcast(&lock.changed)
    pthread_mutex_unlock(&lock.mutex)


cdef void enter(Lock* lock, bint to_write) noexcept nogil:
    pthread_mutex_lock(&lock.mutex)
    cdef size_t ticket = lock.next_ticket
    lock.next_ticket += 1
    while lock.now_serving != ticket or lock.has_writer or (to_write and lock.readers > 0):
        if lock.python_readers > 0 and PyThread_get_thread_ident() == exiting_thread:
            lock.readers -= lock.python_readers
            lock.python_readers = 0
            pthread_cond_broadcast(&lock.changed)
        else:
            pthread_cond_wait(&lock.changed, &lock.mutex)
    lock.now_serving += 1
    if to_write:
        lock.has_writer = True
        pthread_mutex_unlock(&lock.mutex)
    else:
        lock.readers += 1
        wake_and_unlock(lock)  # the next in line may be a reader too


cdef void leave_writing(Lock* lock) noexcept nogil:
    pthread_mutex_lock(&lock.mutex)
    lock.has_writer = False
    wake_and_unlock(lock)


cdef void leave_reading(Lock* lock) noexcept nogil:
    pthread_mutex_lock(&lock.mutex)
    lock.readers -= 1
    wake_and_unlock(lock)


cdef int by_address(const void* first, const void* second) noexcept nogil:
    cdef size_t one = (<const size_t*>first)[0], other = (<const size_t*>second)[0]
    return (one > other) - (one < other)


cdef GilToken begin_many(Lock** locks, size_t count, bint to_write, bint is_brief) noexcept:
    cdef size_t begun = 0, i
    while is_brief and begun < count and try_brief(locks[begun], to_write):
        begun += 1
    if is_brief and begun == count:
        return NULL
    end_many(locks, begun, to_write, NULL)
    for i in range(count):
        announce(locks[i], to_write)
    cdef GilToken token = PyEval_SaveThread()
    qsort(locks, count, sizeof(Lock*), by_address)  # one order for all, so no deadlock
    for i in range(count):
        if IS_FREE_THREADED:
            wait_until_below(&locks[i].claims, BRIEF_WRITER)
        if IS_FREE_THREADED and to_write:
            wait_for_brief_readers(locks[i])
        enter(locks[i], to_write)
    # The gate comes last. Fork holds the GIL while it waits for the gate, and a reader may need the
    # GIL to finish, so waiting for readers while holding the gate could deadlock.
    if to_write:
        enter(&gate, False)
    return token


cdef void end_many(Lock** locks, size_t count, bint to_write, GilToken token) noexcept:
    cdef size_t i
    if token == NULL:
        for i in range(count):
            end_brief(locks[i], to_write)
        return
    if to_write:
        leave_reading(&gate)
    for i in range(count):
        if to_write:
            leave_writing(locks[i])
        else:
            leave_reading(locks[i])
        add_seq_cst(&locks[i].claims, -CALLER - WRITER * to_write)
    PyEval_RestoreThread(token)


cdef void begin_python_read(Lock* lock) noexcept:
    """Begin a read during which the caller may make objects. End it with `end_python_read`.

    Only the GIL keeps such readers apart, so one that changes anything needs a critical section.
    """
    continue_in_python(lock, begin_read(lock, True))


cdef void continue_in_python(Lock* lock, GilToken token) noexcept:
    """Turn a read that has begun into one that `end_python_read` ends."""
    if token == NULL:  # NumPy may release the GIL as it allocates, so the lock is needed after all
        announce(lock, False)
    pthread_mutex_lock(&lock.mutex)
    lock.readers += token == NULL
    lock.python_readers += 1
    wake_and_unlock(lock)
    if token == NULL:
        end_brief(lock, False)
    retake_gil(token)


cdef void end_python_read(Lock* lock) noexcept:
    pthread_mutex_lock(&lock.mutex)
    lock.python_readers -= 1
    lock.readers -= 1
    wake_and_unlock(lock)
    add_seq_cst(&lock.claims, -CALLER)


cdef void close_gate() noexcept nogil:
    enter(&gate, True)


cdef void open_gate() noexcept nogil:
    leave_writing(&gate)


cdef void start_generation() noexcept nogil:
    global generation
    generation += 1
    reset(&gate)


start_generation()
if pthread_atfork(close_gate, open_gate, start_generation) != 0:
    raise MemoryError("cannot register the fork handlers")
