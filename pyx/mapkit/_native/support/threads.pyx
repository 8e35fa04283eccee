"""Splits a large batch over threads.

Helper threads are kept in a pool. After a job they spin briefly, since many calls have several
phases; then they sleep until a call wakes them. The calling thread works too, and never waits for a
helper that is still waking. Idle helpers are ended before a fork, so that neither process has
threads that it did not ask for.

PyTorch's OpenMP threads spin between its ops, and would take the cores from the helpers. So once
`share_openmp_threads` has been called, that OpenMP team does the embeddings' work instead.
"""

import operator
import os

from libc.stdint cimport int64_t
from libc.string cimport memcmp, memset
from posix.dlfcn cimport RTLD_LAZY, dlopen, dlsym
from posix.signal cimport SIG_SETMASK, sigfillset, sigset_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from mapkit._native.support.machine cimport atomic_add, load_shared, pause

from mapkit._base.cpus import usable_cpus
from mapkit.errors import InvalidArgumentError


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    ctypedef void (*ForkHandler)() noexcept nogil
    int pthread_atfork(ForkHandler before, ForkHandler in_parent, ForkHandler in_child)
    int pthread_create(pthread_t*, const void*, Routine, void*)
    int pthread_mutex_init(pthread_mutex_t*, const void* attributes)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_trylock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, const void* attributes)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_signal(pthread_cond_t*)
    int pthread_cond_broadcast(pthread_cond_t*)


cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    int fegetenv(fenv_t*)
    int fesetenv(const fenv_t*)


cdef extern from "<signal.h>" nogil:
    int pthread_sigmask(int, const sigset_t*, sigset_t*)


cdef extern from * nogil:
    """
    static __thread int mk_is_sharing_work, mk_prefers_team;
    static __thread size_t mk_lane;

    #ifdef __linux__
    #include <sched.h>
    typedef cpu_set_t mk_cpus;
    static void mk_other_cpus(mk_cpus *cpus) {
        int own = sched_getcpu();
        if (sched_getaffinity(0, sizeof *cpus, cpus) != 0)
            CPU_ZERO(cpus);
        if (own >= 0 && CPU_COUNT(cpus) > 1)
            CPU_CLR(own, cpus);
    }
    #define mk_set_affinity(thread, cpus) pthread_setaffinity_np(thread, sizeof(mk_cpus), cpus)
    #else
    typedef char mk_cpus;
    #define mk_other_cpus(cpus) (*(cpus) = 0)
    #define mk_set_affinity(thread, cpus) ((void)0)
    #endif
    """
    bint is_sharing_work "mk_is_sharing_work"  # in this thread
    bint prefers_team "mk_prefers_team"
    size_t lane "mk_lane"
    ctypedef struct Cpus "mk_cpus":
        pass
    # The CPUs that the caller may use, except its current one.
    void other_cpus "mk_other_cpus"(Cpus* cpus)
    void set_affinity "mk_set_affinity"(pthread_t thread, const Cpus* cpus)


cdef enum:
    MOST_THREADS = 256
    MOST_DEFAULT_THREADS = 16  # beyond this, the serial parts of a write outweigh the rest
    CHUNKS_PER_THREAD = 4  # with less to do, a thread costs more than it saves
    WATCH_NANOSECONDS = 100_000  # of spinning before a sleep; waking takes about half as long


cdef struct Job:
    Task task
    void* context
    size_t count
    size_t chunk
    int64_t claimed
    bint is_shared
    int64_t places  # how many more OpenMP threads may join; a team may be too large
    int64_t busy_helpers
    int64_t lanes  # how many threads have joined; each takes the next number as its lane


cdef enum State:
    ABSENT
    IDLE
    CALLED  # it has been given a job, which the caller takes back if it finishes first
    BUSY
    ENDING


cdef struct Helper:
    State state
    pthread_t thread
    Cpus cpus
    pthread_cond_t woken
    int64_t calls  # incremented for each job, so the helper can poll without the mutex
    Job* job
    const fenv_t* float_modes  # the caller's, so that every thread rounds alike


ctypedef void (*TeamRoutine)(void* argument) noexcept nogil
ctypedef void (*RunTeam)(TeamRoutine, void*, unsigned threads, unsigned flags) noexcept nogil
ctypedef int (*TeamSize)() noexcept nogil

cdef RunTeam run_team = NULL
cdef TeamSize team_size = NULL

cdef size_t thread_count = 1
# Held while a thread starts, and during a fork. When glibc reuses a stack it frees the last owner's
# thread-local memory, and a child that forked in the middle of that would free it again.
cdef pthread_mutex_t starting
cdef pthread_mutex_t pool_mutex  # guards the helpers, and is taken before `starting`
cdef pthread_cond_t helper_finished
cdef Helper[MOST_THREADS] pool
cdef int64_t split_nanoseconds = 0


def get_num_threads():
    """Return the largest number of threads that one mapkit call may use.

    Returns
    -------
    int
        The limit for this process. It starts as the environment variable ``MAPKIT_NUM_THREADS``
        or, if that is not set, as the number of usable CPUs, up to 16.

    See Also
    --------
    set_num_threads : Change the limit.

    Examples
    --------
    >>> mk.get_num_threads() >= 1
    True
    """
    return thread_count


def set_num_threads(count):
    """Set the largest number of threads that one mapkit call may use.

    The limit holds for the whole process. Only large batches are split over threads, and results
    never depend on how many there are.

    Parameters
    ----------
    count : int
        The new limit, from 1 to 256. With 1, all work is done on the calling thread.

    Raises
    ------
    InvalidArgumentError
        If `count` is outside that range.
    TypeError
        If `count` is not an integer.

    See Also
    --------
    get_num_threads : Read the limit.

    Examples
    --------
    >>> previous = mk.get_num_threads()
    >>> mk.set_num_threads(2)
    >>> mk.get_num_threads()
    2
    >>> mk.set_num_threads(previous)
    """
    global thread_count
    if not 1 <= operator.index(count) <= MOST_THREADS:
        raise InvalidArgumentError(f"The thread count must be 1 to {MOST_THREADS}, got {count}")
    thread_count = count


def split_seconds():
    """Benchmark hook: how long all the jobs that were split over threads have taken."""
    return load_shared(&split_nanoseconds) / 1e9


def share_openmp_threads(bytes library not None):
    """Have `run_on_team` use the OpenMP threads of this library, if it has any."""
    global run_team, team_size
    cdef void* handle = dlopen(library, RTLD_LAZY)
    if handle != NULL:
        team_size = <TeamSize>dlsym(handle, "omp_get_max_threads")
        run_team = NULL if team_size == NULL else <RunTeam>dlsym(handle, "GOMP_parallel")


cdef void before_fork() noexcept nogil:
    """End the idle helpers.

    A busy one is left alone: it may need the GIL, and it shows that the program has other threads
    anyway.
    """
    cdef size_t i
    pthread_mutex_lock(&pool_mutex)
    for i in range(<size_t>MOST_THREADS):
        if pool[i].state == IDLE:
            pool[i].state = ENDING
            pthread_cond_signal(&pool[i].woken)
            pthread_mutex_unlock(&pool_mutex)
            pthread_join(pool[i].thread, NULL)
            pthread_mutex_lock(&pool_mutex)
            pool[i].state = ABSENT
    pthread_mutex_lock(&starting)


cdef void after_fork_in_parent() noexcept nogil:
    pthread_mutex_unlock(&starting)
    pthread_mutex_unlock(&pool_mutex)


cdef void after_fork_in_child() noexcept nogil:
    global run_team
    cdef size_t i
    run_team = NULL  # OpenMP would wait for threads that the child does not have
    for i in range(<size_t>MOST_THREADS):
        pool[i].state = ABSENT
    pthread_cond_init(&helper_finished, NULL)  # the parent's other threads may have waited on it
    after_fork_in_parent()


cdef bint start_thread(pthread_t* thread, Routine routine, void* argument) noexcept nogil:
    """Start a thread, or return False. It blocks all signals, so they reach Python's threads."""
    cdef sigset_t everything, previous
    sigfillset(&everything)
    pthread_sigmask(SIG_SETMASK, &everything, &previous)
    pthread_mutex_lock(&starting)
    cdef bint has_started = pthread_create(thread, NULL, routine, argument) == 0
    pthread_mutex_unlock(&starting)
    pthread_sigmask(SIG_SETMASK, &previous, NULL)
    return has_started


cdef int64_t now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec * 1_000_000_000 + time.tv_nsec


cdef size_t threads_for(size_t wanted) noexcept nogil:
    """How many threads a job may use: at least one, and just one inside a job that is split."""
    return 1 if is_sharing_work else max(min(thread_count, wanted), <size_t>1)


cdef size_t current_lane() noexcept nogil:
    """The calling thread's number within the running job: unique, and below its `threads`."""
    return lane


cdef void* work(void* argument) noexcept nogil:
    global is_sharing_work, lane
    cdef Job* job = <Job*>argument
    cdef size_t start = atomic_add(&job.claimed, job.chunk)
    cdef bint was_sharing = is_sharing_work
    cdef size_t outer_lane = lane
    is_sharing_work, lane = was_sharing or job.is_shared, atomic_add(&job.lanes, 1)
    while start < job.count:
        job.task(job.context, start, min(start + job.chunk, job.count))
        start = atomic_add(&job.claimed, job.chunk)
    is_sharing_work, lane = was_sharing, outer_lane
    return NULL


cdef void lock_pool() noexcept nogil:
    """Spin before blocking, since the mutex is held for far less time than a sleep takes."""
    cdef int _attempt
    for _attempt in range(200):
        if pthread_mutex_trylock(&pool_mutex) == 0:
            return
        pause()
    pthread_mutex_lock(&pool_mutex)


cdef void* help_until_ended(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    cdef int64_t calls, deadline
    pthread_mutex_lock(&pool_mutex)
    while helper.state != ENDING:
        if helper.state != CALLED:
            pthread_cond_wait(&helper.woken, &pool_mutex)
            continue
        helper.state = BUSY
        atomic_add(&helper.job.busy_helpers, 1)
        pthread_mutex_unlock(&pool_mutex)
        fesetenv(helper.float_modes)
        work(helper.job)
        lock_pool()
        atomic_add(&helper.job.busy_helpers, -1)
        helper.state = IDLE
        pthread_cond_broadcast(&helper_finished)
        calls, deadline = helper.calls, now() + WATCH_NANOSECONDS
        pthread_mutex_unlock(&pool_mutex)
        while load_shared(&helper.calls) == calls and now() < deadline:
            pause()
        lock_pool()
    pthread_mutex_unlock(&pool_mutex)
    return NULL


cdef void work_with_helpers(Job* job, size_t wanted) noexcept nogil:
    """Calls that overlap share one pool, so a call may get fewer helpers than it wants."""
    cdef size_t looked_at = 0, i
    cdef Helper* helper
    cdef fenv_t float_modes
    cdef Cpus cpus
    fegetenv(&float_modes)
    other_cpus(&cpus)
    lock_pool()
    while wanted > 0 and looked_at + 1 < thread_count:
        helper = &pool[looked_at]
        looked_at += 1
        if helper.state == ABSENT:
            pthread_cond_init(&helper.woken, NULL)
            if not start_thread(&helper.thread, help_until_ended, helper):
                break
            helper.state = IDLE
            memset(&helper.cpus, 0, sizeof(Cpus))
        if helper.state == IDLE:
            # In a virtual machine, Linux often wakes a helper on the caller's CPU, and takes
            # milliseconds to move it.
            if memcmp(&helper.cpus, &cpus, sizeof(Cpus)) != 0:
                helper.cpus = cpus
                set_affinity(helper.thread, &cpus)
            helper.state, helper.job, helper.float_modes = CALLED, job, &float_modes
            atomic_add(&helper.calls, 1)
            pthread_cond_signal(&helper.woken)
            wanted -= 1
    pthread_mutex_unlock(&pool_mutex)
    work(job)
    cdef int64_t deadline = now() + WATCH_NANOSECONDS
    while load_shared(&job.busy_helpers) > 0 and now() < deadline:
        pause()
    lock_pool()
    for i in range(looked_at):
        if pool[i].state == CALLED and pool[i].job == job:
            pool[i].state = IDLE
    while load_shared(&job.busy_helpers) > 0:
        pthread_cond_wait(&helper_finished, &pool_mutex)
    pthread_mutex_unlock(&pool_mutex)


cdef void work_in_team(void* job) noexcept nogil:
    if atomic_add(&(<Job*>job).places, -1) > 0:
        work(job)


cdef void run_in_chunks(Task task, void* context, size_t count, size_t chunk) noexcept nogil:
    """Call `task` on each run of `chunk` items in range(count), in any order."""
    if 0 < count <= chunk:
        task(context, 0, count)
    else:
        run_on_threads(task, context, count, chunk, count // (chunk * CHUNKS_PER_THREAD))


cdef void run_on_threads(
    Task task, void* context, size_t count, size_t chunk, size_t threads
) noexcept nogil:
    """As `run_in_chunks`, on at most `threads` threads. A job nested in a split job uses one."""
    cdef size_t wanted = threads_for(min(threads, (count + chunk - 1) // chunk))
    cdef Job job = Job(task, context, count, chunk, 0, wanted > 1, wanted, 0, 0)
    if wanted == 1:
        work(&job)
        return
    cdef int64_t start = now()
    if prefers_team and run_team != NULL and <size_t>team_size() >= wanted:
        # Use the whole team, since OpenMP ends the threads that are left out.
        run_team(work_in_team, &job, 0, 0)
    else:
        work_with_helpers(&job, wanted - 1)
    atomic_add(&split_nanoseconds, now() - start)


cdef void run_on_team(Task task, void* context, size_t count, size_t threads) noexcept nogil:
    """As `run_on_threads`, one item at a time. This job and nested ones prefer OpenMP's threads."""
    global prefers_team
    prefers_team = True
    run_on_threads(task, context, count, 1, threads)
    prefers_team = False


cdef object default_thread_count():
    setting = os.environ.get("MAPKIT_NUM_THREADS", "").strip()
    if not setting:
        return min(usable_cpus(), MOST_DEFAULT_THREADS)
    if not setting.isdecimal() or not 1 <= int(setting) <= MOST_THREADS:
        raise InvalidArgumentError(
            f"MAPKIT_NUM_THREADS must be a whole number from 1 to {MOST_THREADS}, got {setting!r}"
        )
    return int(setting)


pthread_mutex_init(&starting, NULL)
pthread_mutex_init(&pool_mutex, NULL)
pthread_cond_init(&helper_finished, NULL)
if pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0:
    raise MemoryError("cannot register the fork handlers")
set_num_threads(default_thread_count())
