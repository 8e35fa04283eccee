"""Reads, gradients and steps of several embeddings in one call, with the tables split over threads.

Each table is in a call at most once, and one thread does its work, so results do not depend on the
number of threads. A table that is alone splits its own rows over threads instead.
"""

cimport cython
cimport numpy as cnp
from cython cimport floating
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from mapkit._native.embedding.row_math cimport (
    Bags, Mode, Update, bytes_to_merge, merge_rows, read_bags,
)
from mapkit._native.embedding.rows cimport SLOTS_PER_ROW, EmbeddingRows, Output, number_rows
from mapkit._native.support.arrays cimport allocate_array, data_of, dense
from mapkit._native.support.gil cimport BRIEF_BYTES, Turn, release_gil, retake_gil
from mapkit._native.support.lock cimport Lock, begin_many, end_many
from mapkit._native.support.machine cimport copy_bytes
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport Task, run_on_threads
from mapkit._native.table.engine cimport DONE, OUT_OF_MEMORY, Outcome
from mapkit._native.table.index cimport NO_ROW, uses_vector_loops
from mapkit._native.table.keys cimport KeyBatch
from mapkit._native.table.keyset cimport check

from mapkit._native.text.strings import take

cnp.import_array()

cdef extern from "Python.h":
    void** items_of "(void**)PySequence_Fast_ITEMS"(object)

cdef extern from "machine.h" nogil:
    """
    MK_WITH_VECTOR_FORM(mk_add_squares)
    """
    Task squares_task "mk_add_squares_form"(bint uses_vectors)

cdef enum:
    LANES = 32
    KEYS_PER_THREAD = 2048  # with fewer, a thread costs more than it saves

cdef cnp.dtype BYTE = cnp.dtype("uint8"), INT64 = cnp.dtype("int64")


@cython.final
cdef class Job:
    """The work of one table. It keeps alive all that its pointers point at."""

    cdef EmbeddingRows store
    cdef object keys, arrays
    cdef KeyBatch batch
    cdef Block block  # a row for each key, and then other scratch space
    cdef Outcome outcome
    cdef bint changes
    cdef Output output  # for a read
    cdef const char* gradients  # for a gradient or a step
    cdef size_t gradient_step, distinct
    cdef char* sums
    cdef char* distinct_keys
    cdef Update update

    def __dealloc__(self):
        release(&self.block)

    cdef char* room(self, size_t size) except NULL:
        if not reserve(&self.block, size):
            raise MemoryError
        return self.block.data


cdef cnp.ndarray matrix(cnp.dtype dtype, cnp.npy_intp count, cnp.npy_intp width):
    cdef cnp.npy_intp[2] shape = [count, width]
    return allocate_array(dtype, 2, shape)


cdef size_t step_of(cnp.ndarray rows, size_t count, EmbeddingRows store) except? 0:
    """The bytes from one row to the next, of a matrix whose rows each are in one piece."""
    if (
        cnp.PyArray_NDIM(rows) != 2 or not cnp.PyArray_EquivTypes(rows.descr, store.dtype)
        or <size_t>cnp.PyArray_DIM(rows, 0) != count
        or <size_t>cnp.PyArray_DIM(rows, 1) != store.layout.dim
        or not has_whole_rows(rows)
    ):
        raise ValueError("the matrix does not fit the keys and the embedding")
    return cnp.PyArray_STRIDE(rows, 0)


cdef bint has_whole_rows(cnp.ndarray rows) noexcept:
    if cnp.PyArray_NDIM(rows) != 2 or not cnp.PyArray_ISALIGNED(rows):
        return False
    return cnp.PyArray_SIZE(rows) == 0 or cnp.PyArray_STRIDE(rows, 0) >= 0 and (
        cnp.PyArray_DIM(rows, 1) == 1 or cnp.PyArray_STRIDE(rows, 1) == cnp.PyArray_ITEMSIZE(rows)
    )


cdef int run_locked(list jobs, void (*task)(void*, size_t, size_t) noexcept nogil) except -1:
    """Run the jobs while holding all their tables' locks."""
    cdef size_t count = len(jobs), keys = 0, work = 0, i
    cdef bint writes = False, is_ready = True
    cdef Block block = Block(NULL, 0)
    cdef void** each = items_of(jobs)
    cdef Job job
    for job in jobs:
        if job.changes:
            EmbeddingRows.require_writable(job.store)
        keys, writes = keys + job.batch.count, writes or job.changes
        work += job.batch.count * (job.store.layout.row_bytes + 64)
    if <size_t>len({id(job.store) for job in jobs}) < count:
        raise ValueError("a table is in the call twice")
    if not reserve(&block, count * sizeof(Lock*)):
        raise MemoryError
    cdef Lock** locks = <Lock**>block.data
    for i in range(count):
        locks[i] = &(<Job>each[i]).store.lock
    cdef Turn turn = begin_many(locks, count, writes, work < BRIEF_BYTES)
    for i in range(count):
        if is_ready and (<Job>each[i]).changes:
            is_ready = (<Job>each[i]).store.prepare_change()
    if is_ready:
        run_on_threads(task, each, count, 1, keys // KEYS_PER_THREAD)
    end_many(locks, count, writes, turn)
    release(&block)
    check(DONE if is_ready else OUT_OF_MEMORY)
    for job in jobs:
        check(job.outcome)
        job.store.check_intact()
    return 0


cdef void read_task(void* jobs, size_t start, size_t stop) noexcept nogil:
    cdef size_t i
    for i in range(start, stop):
        read_one(<Job>(<void**>jobs)[i])


cdef inline void read_one(Job job) noexcept nogil:
    cdef uint32_t* rows = <uint32_t*>job.block.data
    job.outcome = job.store.read_locked(&job.batch, rows, &job.output, job.changes)


@cython.final
cdef class Reading:
    """One read of several tables, and what its gradient needs.

    A request is `(store, keys, splits, weights)`. `splits` is None for a row for each key,
    an int for bags of that many keys, or the row splits. `weights` may be None. Each of `outs` is a
    matrix, such as some columns of a wider one, for that table's results.
    """

    cdef list jobs

    def __cinit__(
        self, list requests not None, list outs not None, Mode mode, bint admit, bint is_counted
    ):
        self.jobs = [
            self.job_of(request, out, mode, admit)
            for request, out in zip(requests, outs, strict=True)
        ]
        run_locked(self.jobs, read_task)
        cdef Job job
        for job in self.jobs if is_counted else ():
            job.store.count_lookups(<uint32_t*>job.block.data, job.batch.count)

    cdef Job job_of(self, request, out, Mode mode, bint admit):
        cdef Job job = Job.__new__(Job)
        store, keys, splits, weights = request
        job.store = <EmbeddingRows?>store
        if store is None or out is None or not cnp.PyArray_ISWRITEABLE(<cnp.ndarray?>out):
            raise TypeError("a read needs a store, and room for its results")
        job.changes = admit and not job.store.is_sealed
        # The gradient comes later, so it needs keys that the caller cannot change.
        if job.store.key_bytes > 0:
            keys = cnp.PyArray_NewCopy(<cnp.ndarray?>keys, cnp.NPY_CORDER)
        job.keys = job.store.view(keys, &job.batch, True)
        cdef size_t count = job.batch.count, rows = len(out), i
        if count >= NO_ROW:
            raise MemoryError
        cdef size_t row_bytes = 8 * (count // 2 + 1), length
        cdef int64_t* even
        if type(splits) is int:
            length, even = splits, <int64_t*>(job.room(row_bytes + 8 * (rows + 1)) + row_bytes)
            if splits * <object>rows != count or weights is not None:
                raise ValueError("the keys do not fill the bags")
            for i in range(rows + 1):
                even[i] = i * length
            job.output.bags = Bags(even, rows, NULL, 0, mode)
        elif splits is not None:
            job.room(row_bytes)
            if weights is not None:
                weights = cnp.PyArray_NewCopy(<cnp.ndarray?>weights, cnp.NPY_CORDER)
            job.arrays = read_bags(&job.output.bags, splits, weights, mode, count, job.store.layout)
        else:
            job.room(row_bytes)
            job.output.bags.count = count
        job.output.step = step_of(out, job.output.bags.count, job.store)
        job.output.data = data_of(out)
        return job

    def gradients(self, list given not None):
        """From the gradient of each table's results, its distinct keys and their rows' gradients.

        A key that had no row is left out. A table that is for serving gets None.
        """
        cdef list jobs = [
            gradient_job(read, gradient) for read, gradient in zip(self.jobs, given, strict=True)
            if not (<Job>read).store.is_sealed
        ]
        cdef size_t keys = 0, work = 0, count = len(jobs)
        cdef void** each = items_of(jobs)
        cdef Job job
        for job in jobs:
            keys += job.batch.count
            work += job.batch.count * job.store.layout.weight_bytes
        cdef Turn turn = release_gil(work)
        run_on_threads(gradient_task, each, count, 1, keys // KEYS_PER_THREAD)
        retake_gil(turn)
        results = iter([result_of(job) for job in jobs])
        return [None if job.store.is_sealed else next(results) for job in self.jobs]


cdef Job gradient_job(Job read, cnp.ndarray gradient):
    if gradient is None:
        raise TypeError("a gradient is missing")
    cdef Job job = Job.__new__(Job)
    cdef EmbeddingRows store = read.store
    cdef size_t count = read.batch.count
    job.store, job.keys, job.batch, job.output = store, read.keys, read.batch, read.output
    if cnp.PyArray_NDIM(gradient) == 2 and cnp.PyArray_STRIDE(gradient, 0) == 0 and len(gradient):
        if <size_t>len(gradient) != read.output.bags.count:
            raise ValueError("there is not one gradient for each result")
        gradient = dense(gradient[:1])  # as from a sum, one row serves every bag
        step_of(gradient, 1, store)
    else:
        gradient = gradient if has_whole_rows(gradient) else dense(gradient)
        job.gradient_step = step_of(gradient, read.output.bags.count, store)
    # There is room for every key to be distinct. Pages that are never written cost nothing.
    sums = matrix(store.dtype, count, store.layout.dim)
    keys = matrix(BYTE, count, store.key_bytes) if store.key_bytes else matrix(INT64, count, 1)
    job.arrays, job.gradients = (keys, sums, gradient, read), data_of(gradient)
    job.sums, job.distinct_keys = data_of(sums), data_of(keys)
    job.room(8 * count + 4 * count * (2 + SLOTS_PER_ROW) + bytes_to_merge(count, count))
    memcpy(job.block.data + 8 * count, read.block.data, 4 * count)
    return job


cdef void gradient_task(void* jobs, size_t start, size_t stop) noexcept nogil:
    cdef size_t i
    for i in range(start, stop):
        gradient_of(<Job>(<void**>jobs)[i])


cdef inline void gradient_of(Job job) noexcept nogil:
    cdef size_t count = job.batch.count, width = job.batch.width, i
    cdef int64_t* ids = <int64_t*>job.block.data
    cdef uint32_t* rows = <uint32_t*>(ids + count)
    cdef uint32_t* firsts = rows + count
    cdef uint32_t* slots = firsts + count
    job.distinct = number_rows(rows, count, slots, ids, firsts)
    for i in range(job.distinct):
        if width > 0:
            copy_bytes(job.distinct_keys + i * width, job.batch.data + firsts[i] * width, width)
        else:
            (<int64_t*>job.distinct_keys)[i] = firsts[i]
    merge_rows(
        job.store.layout, ids, count, job.distinct, job.output.bags, job.gradients,
        job.gradient_step, <char*>(slots + SLOTS_PER_ROW * count), job.sums,
    )


cdef tuple result_of(Job job):
    keys, sums = job.arrays[0][: job.distinct], job.arrays[1][: job.distinct]
    return keys if job.store.key_bytes else take(*job.keys.buffers(), keys.reshape(-1)), sums


cdef void step_task(void* jobs, size_t start, size_t stop) noexcept nogil:
    cdef size_t i
    for i in range(start, stop):
        step_one(<Job>(<void**>jobs)[i])


cdef inline void step_one(Job job) noexcept nogil:
    job.store.locate(&job.batch, <uint32_t*>job.block.data)
    job.store.step(<uint32_t*>job.block.data, job.batch.count, job.gradients, job.update)


def step_all(list requests not None):
    """Step every table, or none. A request is `(store, distinct keys, their gradients, rates)`."""
    cdef list jobs = []
    cdef Job job
    cdef EmbeddingRows store
    for given, keys, gradients, rates in requests:
        job, store = Job.__new__(Job), <EmbeddingRows?>given
        if store is None or gradients is None:
            raise TypeError("a step needs a store and gradients")
        job.store, job.changes, job.update = store, True, store.update_of(rates)
        job.keys = store.view(keys, &job.batch, False)
        job.arrays = store.as_rows(gradients, job.batch.count, store.layout.dim, store.dtype)
        job.gradients = data_of(job.arrays)
        job.room(4 * job.batch.count)
        jobs.append(job)
    run_locked(jobs, step_task)


cdef struct Squares:
    const char* numbers
    bint is_double
    double total


cdef inline double squares(const floating* numbers, size_t count) noexcept nogil:
    """Several sums at once, which the compiler turns into vector instructions."""
    cdef double[LANES] sums
    cdef double total = 0
    cdef size_t i, k
    memset(sums, 0, sizeof(sums))
    for i in range(count // LANES):
        for k in range(<size_t>LANES):
            sums[k] += <double>numbers[LANES * i + k] * numbers[LANES * i + k]
    for i in range(count - count % LANES, count):
        total += <double>numbers[i] * numbers[i]
    for k in range(<size_t>LANES):
        total += sums[k]
    return total


cdef void add_squares "mk_add_squares"(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Squares* job = <Squares*>context
    if job.is_double:
        job.total += squares(<const double*>job.numbers + start, stop - start)
    else:
        job.total += squares(<const float*>job.numbers + start, stop - start)


def sum_of_squares(list arrays not None):
    """Of every number in these float32 or float64 arrays."""
    cdef Squares job = Squares(NULL, False, 0)
    cdef cnp.ndarray array
    for each in arrays:
        array = each
        if array is None or cnp.PyArray_TYPE(array) not in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64):
            raise TypeError("gradients are float32 or float64")
        array = dense(array)
        job.numbers, job.is_double = data_of(array), cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT64
        squares_task(uses_vector_loops())(&job, 0, cnp.PyArray_SIZE(array))
    return job.total
