"""Reads, gradients and steps of one embedding or of several, with the tables split over threads.

A table may appear in a call only once, and one thread does all its work, so results do not depend
on the number of threads. In a call with a single table, the rows are split over threads instead.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from mapkit._native.embedding.row_layout cimport RowLayout, layout_of
from mapkit._native.embedding.row_math cimport (
    MAX, Bags, Matrix, Mode, Update, bags_of, bytes_to_merge, combine_rows, copy_rows, merge_rows,
    read_bags,
)
from mapkit._native.embedding.rows cimport (
    SLOTS_PER_ROW, EmbeddingRows, count_absent, held_engine, number_rows,
)
from mapkit._native.support.arrays cimport (
    allocate_array, contiguous, data_of, require_int64, require_size,
)
from mapkit._native.support.gil cimport BRIEF_BYTES, GilToken, release_gil, retake_gil
from mapkit._native.support.lock cimport Lock, begin_many, end_many
from mapkit._native.support.machine cimport copy_bytes
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport run_on_team
from mapkit._native.table.copy_on_write cimport unshare_memory
from mapkit._native.table.engine cimport DONE, OUT_OF_MEMORY, Engine, Outcome
from mapkit._native.table.index cimport NO_ROW
from mapkit._native.table.keys cimport KeyBatch
from mapkit._native.table.keyset cimport KeySet, check_outcome

from mapkit._native.text.strings import take

cnp.import_array()

cdef extern from "Python.h":
    void** items_of "(void**)PySequence_Fast_ITEMS"(object)

cdef enum:
    KEYS_PER_THREAD = 2048  # with fewer, a thread costs more than it saves

cdef cnp.dtype BYTE = cnp.dtype("uint8"), INT64 = cnp.dtype("int64"), BOOL = cnp.dtype("bool")
cdef cnp.dtype UINT32 = cnp.dtype("uint32")


@cython.final
cdef class Job:
    """The work on one table. It holds references to all the memory that its pointers point into."""

    cdef EmbeddingRows store  # None if the rows are in another process
    cdef object remote, keys, arrays, held
    cdef cnp.dtype dtype
    cdef RowLayout layout
    cdef KeyBatch batch
    cdef Block block  # a row number for each key, and then other scratch space
    cdef Outcome outcome
    cdef bint changes
    # For a read. A slot is a position in the request. Some slots have no key, as for a null.
    cdef const Engine* held_keys
    cdef size_t slots
    cdef const int64_t* key_slots  # NULL if every slot has a key
    cdef uint32_t* slot_rows
    cdef Bags bags  # if its splits are NULL, the rows are copied and not added up
    cdef char* out  # NULL if keys are only admitted
    cdef size_t out_stride
    cdef cnp.ndarray kept_rows
    cdef char* kept
    # For a gradient or a step.
    cdef const char* gradients
    cdef size_t gradient_stride, distinct
    cdef char* sums
    cdef char* distinct_keys
    cdef Update update
    cdef bint may_repeat

    def __dealloc__(self):
        release(&self.block)

    cdef char* room(self, size_t size) except NULL:
        if not reserve(&self.block, size):
            raise MemoryError
        return self.block.data


cdef cnp.ndarray matrix(cnp.dtype dtype, cnp.npy_intp count, cnp.npy_intp width):
    cdef cnp.npy_intp[2] shape = [count, width]
    return allocate_array(dtype, 2, shape)


cdef size_t stride_of(cnp.ndarray rows, size_t count, Job job) except? 0:
    """Check the shape, dtype and layout of a matrix, and return its row stride in bytes."""
    if (
        cnp.PyArray_NDIM(rows) != 2 or not cnp.PyArray_EquivTypes(rows.descr, job.dtype)
        or <size_t>cnp.PyArray_DIM(rows, 0) != count
        or <size_t>cnp.PyArray_DIM(rows, 1) != job.layout.dim
        or not has_contiguous_rows(rows)
    ):
        raise ValueError("the matrix does not fit the keys and the embedding")
    return cnp.PyArray_STRIDE(rows, 0)


cdef bint has_contiguous_rows(cnp.ndarray rows) noexcept:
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
    cdef Lock* only
    cdef Lock** locks = &only
    cdef void** each = items_of(jobs)
    cdef Job job
    for job in jobs:
        if job.changes:
            EmbeddingRows.require_writable(job.store)
        keys, writes = keys + job.batch.count, writes or job.changes
        work += max(job.batch.count, job.bags.count) * (job.layout.row_bytes + 64)
    if count > 1:
        if <size_t>len({id(job.store) for job in jobs}) < count:
            raise ValueError("a table is in the call twice")
        if not reserve(&block, count * sizeof(Lock*)):
            raise MemoryError
        locks = <Lock**>block.data
    for i in range(count):
        locks[i] = &(<Job>each[i]).store.lock
    cdef GilToken token = begin_many(locks, count, writes, work < BRIEF_BYTES)
    for i in range(count):
        if is_ready and (<Job>each[i]).changes:
            is_ready = unshare_memory(&(<Job>each[i]).store.shared, &(<Job>each[i]).store.engine)
    if is_ready:
        run_on_team(task, each, count, keys // KEYS_PER_THREAD)
    end_many(locks, count, writes, token)
    release(&block)
    check_outcome(DONE if is_ready else OUT_OF_MEMORY)
    for job in jobs:
        check_outcome(job.outcome)
        job.store.check_intact()
    return 0


cdef void read_task(void* jobs, size_t start, size_t stop) noexcept nogil:
    cdef size_t i
    for i in range(start, stop):
        read_one(<Job>(<void**>jobs)[i])


cdef inline void read_one(Job job) noexcept nogil:
    cdef uint32_t* rows = <uint32_t*>job.block.data
    if job.changes:
        job.outcome = job.store.admit(&job.batch, rows, job.store.min_count > 1, True)
    else:
        job.store.locate(&job.batch, rows)
    if job.outcome == DONE:
        write_results(job, job.store.table())
    if job.changes:
        job.store.evict(job.held_keys)


cdef inline void write_results(Job job, Matrix table) noexcept nogil:
    cdef size_t i
    if job.key_slots != NULL:
        memset(job.slot_rows, 0xFF, job.slots * sizeof(uint32_t))
        for i in range(job.batch.count):
            job.slot_rows[job.key_slots[i]] = (<uint32_t*>job.block.data)[i]
    if job.kept != NULL:
        copy_rows(table, job.slot_rows, job.slots, NULL, 0, job.kept, job.layout.weight_bytes)
    if job.out != NULL and job.bags.splits != NULL:
        combine_rows(table, job.slot_rows, job.bags, job.out, job.out_stride)
    elif job.out != NULL:
        copy_rows(table, job.slot_rows, job.slots, NULL, 0, job.out, job.out_stride)


cdef int read_remotely(Job job) except -1:
    rows, numbers = job.remote.fetch(job.keys, job.changes, job.held)
    cdef cnp.ndarray places = require_size(require_int64(<cnp.ndarray?>numbers, 1), job.batch.count)
    cdef size_t count = len(rows), i
    cdef int64_t place
    rows = contiguous(<cnp.ndarray?>rows)
    stride_of(rows, count, job)
    for i in range(job.batch.count):
        place = (<const int64_t*>data_of(places))[i]
        (<uint32_t*>job.block.data)[i] = place if <size_t>place < count else NO_ROW
    cdef Matrix table = Matrix(data_of(rows), job.layout)
    cdef GilToken token = release_gil(job.slots * job.layout.weight_bytes)
    write_results(job, table)
    retake_gil(token)
    return 0


@cython.final
cdef class TablesRead:
    """One read of several tables, and what its gradient needs. _stores/reading.py explains it.

    Each of `outs` is a matrix, such as some columns of a wider one, or None for no results.
    """

    cdef list jobs

    def __cinit__(
        self, list stores not None, list requests not None, list outs not None, list held not None,
        Mode mode, bint admit, bint keeps_keys, bint keeps_rows, bint is_counted,
    ):
        cdef Job job
        cdef list local = []
        cdef Py_ssize_t i
        if not len(stores) == len(requests) == len(outs) == len(held):
            raise ValueError("there is not one request for each table")
        self.jobs = []
        for i in range(len(stores)):
            job = job_for(stores[i], requests[i][0], held[i], admit, keeps_keys)
            set_results(job, requests[i], outs[i], mode, keeps_keys, keeps_rows)
            self.jobs.append(job)
            if job.store is not None:
                local.append(job)
        run_locked(local, read_task)
        for job in self.jobs:
            if job.store is None:
                read_remotely(job)
            elif is_counted:
                job.store.count_lookups(<uint32_t*>job.block.data, job.batch.count)

    def keys(self, Py_ssize_t table):
        """The keys that were asked of one table. With `keeps_keys`, nothing can change them."""
        return (<Job>self.jobs[table]).keys

    def rows(self, Py_ssize_t table):
        """With `keeps_rows`, the row that each slot of one table's request read."""
        return (<Job>self.jobs[table]).kept_rows

    def absent(self, Py_ssize_t table):
        """Flags the keys of one table's request that had no row, or gives None if all had one."""
        cdef Job job = self.jobs[table]
        cdef const uint32_t* rows = <uint32_t*>job.block.data
        cdef cnp.npy_intp count = job.batch.count, i
        if count_absent(rows, count) == 0:
            return None
        cdef cnp.ndarray flags = allocate_array(BOOL, 1, &count)
        for i in range(count):
            data_of(flags)[i] = rows[i] == NO_ROW
        return flags

    def gradients(self, list given not None):
        """For each table, turn the gradient of its results into distinct keys and their gradients.

        A key that had no row is left out. A table whose gradient is None gets None.
        """
        cdef list jobs = [
            gradient_job(read, gradient) for read, gradient in zip(self.jobs, given, strict=True)
            if gradient is not None
        ]
        cdef size_t keys = 0, work = 0, count = len(jobs)
        cdef void** each = items_of(jobs)
        cdef Job job
        for job in jobs:
            keys += job.batch.count
            work += job.slots * job.layout.weight_bytes
        cdef GilToken token = release_gil(work)
        run_on_team(gradient_task, each, count, keys // KEYS_PER_THREAD)
        retake_gil(token)
        results = iter([result_of(job) for job in jobs])
        return [None if gradient is None else next(results) for gradient in given]


cdef Job job_for(store, keys, held, bint admit, bint keeps_keys):
    cdef Job job = Job.__new__(Job)
    cdef KeySet viewer
    job.held, job.dtype = held, <cnp.dtype?>store.dtype
    if isinstance(store, EmbeddingRows):
        job.store = viewer = store
        job.layout, job.held_keys = job.store.layout, held_engine(job.store, held)
        job.changes = admit and not job.store.is_for_serving
    else:
        job.remote, job.changes, viewer = store, admit, KeySet(store.key_bytes)
        job.layout = layout_of(job.dtype, store.dim, 0)
    if keeps_keys and viewer.key_bytes > 0:
        keys = cnp.PyArray_NewCopy(<cnp.ndarray?>keys, cnp.NPY_CORDER)
    job.keys = viewer.view(keys, &job.batch, job.changes or keeps_keys)
    return job


cdef int set_results(
    Job job, request, out, Mode mode, bint keeps_keys, bint keeps_rows
) except -1:
    splits, weights, key_slots = request[1], request[2], request[3]
    cdef size_t count = job.batch.count, i
    job.slots = count if key_slots is None else request[4]
    if max(count, job.slots) >= NO_ROW:
        raise MemoryError
    if key_slots is not None:
        key_slots = require_size(require_int64(<cnp.ndarray?>key_slots, 1).copy(), count)
        job.key_slots = <int64_t*>data_of(key_slots)
        for i in range(count):
            if <size_t>job.key_slots[i] >= job.slots:
                raise ValueError("a key is in no slot")
    cdef size_t row_bytes = 8 * ((count + job.slots) // 2 + 1), length, bags = 0
    if type(splits) is int:
        length, bags = splits, len(out)
        if splits * <object>bags != job.slots or weights is not None:
            raise ValueError("the keys do not fill the bags")
    cdef int64_t* even = <int64_t*>(job.room(row_bytes + 8 * (bags + 1)) + row_bytes)
    job.slot_rows = <uint32_t*>job.block.data + (0 if key_slots is None else count)
    job.bags.count = job.slots
    if type(splits) is int:
        for i in range(bags + 1):
            even[i] = i * length
        job.bags = bags_of(even, bags, mode)
    elif splits is not None:
        if weights is not None and keeps_keys:
            weights = cnp.PyArray_NewCopy(<cnp.ndarray?>weights, cnp.NPY_CORDER)
        splits = read_bags(&job.bags, splits, weights, mode, job.slots, job.layout)
    job.arrays = key_slots, splits
    if splits is not None and (mode == MAX or request[6] is not None or request[7] is not None):
        job.arrays += set_pooling(job, request[6], request[7], keeps_keys)
    if out is not None:
        if not cnp.PyArray_ISWRITEABLE(<cnp.ndarray?>out):
            raise TypeError("a read needs room for its results")
        job.out, job.out_stride = data_of(out), stride_of(out, job.bags.count, job)
    if keeps_rows:
        job.kept_rows = matrix(job.dtype, job.slots, job.layout.dim)
        job.kept = data_of(job.kept_rows)
    return 0


cdef tuple set_pooling(Job job, modes, default, bint learns):
    """Set the bags' own modes, default row and `winners`. Returns what keeps those arrays alive."""
    cdef bint has_max = modes is None and job.bags.mode == MAX
    cdef cnp.ndarray winners = None
    cdef size_t i
    if modes is not None:
        modes = require_size((<cnp.ndarray?>modes).astype(BYTE), job.bags.count)
        job.bags.modes = <const uint8_t*>data_of(modes)
        for i in range(job.bags.count):
            has_max |= job.bags.modes[i] == MAX
    if default is not None:
        default = contiguous((<cnp.ndarray?>default).reshape(1, -1))
        stride_of(default, 1, job)
        job.bags.default_row = data_of(default)
    if has_max and learns:
        winners = matrix(UINT32, job.bags.count, job.layout.dim)
        job.bags.winners = <uint32_t*>data_of(winners)
    return modes, default, winners


cdef Job gradient_job(Job read, cnp.ndarray gradient):
    cdef Job job = Job.__new__(Job)
    cdef size_t count = read.batch.count, slots = read.slots, width = read.batch.width
    job.dtype, job.layout, job.keys, job.batch = read.dtype, read.layout, read.keys, read.batch
    job.slots, job.key_slots, job.bags = slots, read.key_slots, read.bags
    if cnp.PyArray_NDIM(gradient) == 2 and cnp.PyArray_STRIDE(gradient, 0) == 0 and len(gradient):
        if <size_t>len(gradient) != read.bags.count:
            raise ValueError("there is not one gradient for each result")
        gradient = contiguous(gradient[:1])  # a broadcast gradient, as from a sum
        stride_of(gradient, 1, job)
    else:
        gradient = gradient if has_contiguous_rows(gradient) else contiguous(gradient)
        job.gradient_stride = stride_of(gradient, read.bags.count, job)
    # There is room for every key to be distinct. Pages that are never written cost nothing.
    sums = matrix(job.dtype, count, job.layout.dim)
    keys = matrix(BYTE, count, width) if width else matrix(INT64, count, 1)
    job.arrays, job.gradients = (keys, sums, gradient, read), data_of(gradient)
    job.sums, job.distinct_keys = data_of(sums), data_of(keys)
    job.room(8 * (count + slots) + 4 * count * (2 + SLOTS_PER_ROW) + bytes_to_merge(slots, count))
    memcpy(job.block.data + 8 * (count + slots), read.block.data, 4 * count)
    return job


cdef void gradient_task(void* jobs, size_t start, size_t stop) noexcept nogil:
    cdef size_t i
    for i in range(start, stop):
        gradient_of(<Job>(<void**>jobs)[i])


cdef inline void gradient_of(Job job) noexcept nogil:
    cdef size_t count = job.batch.count, width = job.batch.width, i
    cdef int64_t* ids = <int64_t*>job.block.data
    cdef int64_t* slot_ids = ids
    cdef uint32_t* rows = <uint32_t*>(ids + count + job.slots)
    cdef uint32_t* firsts = rows + count
    cdef uint32_t* scratch = firsts + count
    job.distinct = number_rows(rows, count, scratch, ids, firsts)
    for i in range(job.distinct):
        if width > 0:
            copy_bytes(job.distinct_keys + i * width, job.batch.data + firsts[i] * width, width)
        else:
            (<int64_t*>job.distinct_keys)[i] = firsts[i]
    if job.key_slots != NULL:
        slot_ids = ids + count
        memset(slot_ids, 0xFF, job.slots * sizeof(int64_t))
        for i in range(count):
            slot_ids[job.key_slots[i]] = ids[i]
    merge_rows(
        job.layout, slot_ids, job.slots, job.distinct, job.bags, job.gradients, job.gradient_stride,
        <char*>(scratch + SLOTS_PER_ROW * count), job.sums,
    )


cdef tuple result_of(Job job):
    keys, sums = job.arrays[0][: job.distinct], job.arrays[1][: job.distinct]
    return keys if job.batch.width else take(*job.keys.buffers(), keys.reshape(-1)), sums


cdef void step_task(void* jobs, size_t start, size_t stop) noexcept nogil:
    cdef size_t i
    for i in range(start, stop):
        step_one(<Job>(<void**>jobs)[i])


cdef inline void step_one(Job job) noexcept nogil:
    cdef uint32_t* rows = <uint32_t*>job.block.data
    cdef size_t count = job.batch.count
    job.store.locate(&job.batch, rows)
    if job.may_repeat:
        job.distinct = number_rows(rows, count, rows + 2 * count, NULL, rows + count)
        job.may_repeat = job.distinct + count_absent(rows, count) < count
    if not job.may_repeat:
        job.store.step(rows, count, job.gradients, job.update)


cdef Update update_of(rates) except *:
    cdef double rate = rates.lr, decay = rates.weight_decay or 2 * rates.l2_shrinkage
    cdef bint is_decoupled = rates.decoupled_weight_decay
    return Update(
        rate, rates.lr_decay, rates.eps, rates.initial_accumulator_value,
        rates.beta1 or rates.momentum, rates.beta2 or rates.alpha, rates.dampening,
        1 - rate * decay * is_decoupled, 0 if is_decoupled else decay, rates.nesterov,
        rates.bias_corrected_eps, rates.l1, rates.l2 + (rates.beta / (2 * rate) if rate else 0),
        -rates.lr_power,
    )


def step_all(list requests not None, bint may_repeat):
    """Apply one optimizer step to each table, while holding all their locks.

    A request is `(store, keys, gradients, Rates)`. Its keys must be distinct, unless `may_repeat`.
    Returns the requests that did repeat a key, and so took no step.
    """
    cdef list jobs = []
    cdef Job job
    cdef EmbeddingRows store
    cdef Update update
    previous = None
    for given, keys, gradients, rates in requests:
        job, store = Job.__new__(Job), <EmbeddingRows?>given
        if store is None or gradients is None or rates is None:
            raise TypeError("a step needs a store, gradients and rates")
        if rates is not previous:
            update, previous = update_of(rates), rates
        job.store, job.layout, job.changes, job.update = store, store.layout, True, update
        job.keys, job.may_repeat = store.view(keys, &job.batch, False), may_repeat
        job.arrays = store.as_rows(gradients, job.batch.count, store.layout.dim, store.dtype)
        job.gradients = data_of(job.arrays)
        job.room(4 * job.batch.count * (2 + SLOTS_PER_ROW if may_repeat else 1))
        jobs.append(job)
    run_locked(jobs, step_task)
    return [request for request, job in zip(requests, jobs) if job.may_repeat]
