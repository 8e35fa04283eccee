"""The sums of sparse tensors: products with a dense matrix, reductions and segments.

How the work is divided depends on the data alone, so results are the same bits on any machine and
thread count. Each index is checked where it is used. If one is out of range, the function returns
None, and its caller finds the bad index.
"""

import numpy as np

cimport numpy as cnp
from cpython.pyport cimport PY_SSIZE_T_MAX
from cython cimport floating
from libc.stdint cimport int64_t, uint32_t, uint64_t

from mapkit._native.embedding.row_layout cimport layout_of
from mapkit._native.embedding.row_math cimport Bags, Matrix, Mode, add_scaled, bags_of, combine_rows
from mapkit._native.support.arrays cimport (
    contiguous, data_of, new_array, require_int64, require_size,
)
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.machine cimport prefetch, prefetch_row
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport Task, run_in_chunks, run_on_threads
from mapkit._native.table.index cimport NO_ROW, uses_vector_loops

cnp.import_array()


cdef extern from "machine.h" nogil:
    """
    MK_WITH_VECTOR_FORM(mk_add_shares)
    MK_WITH_VECTOR_FORM(mk_dot_chunk)
    """
    Task add_task "mk_add_shares_form"(bint uses_vectors)
    Task dot_task "mk_dot_chunk_form"(bint uses_vectors)


ctypedef fused number_t:
    float
    double
    uint64_t  # for every integer dtype, since sums and products wrap alike in all of them
    float complex
    double complex


cdef enum:
    AHEAD = 16  # entries between a prefetch and its use
    BYTES_PER_SHARE = 1 << 20  # of rows added; with fewer, a thread costs more than it saves
    MOST_SHARES = 64
    MOST_PARTIAL_SUMS = 4
    ENTRIES_PER_ROW = 16  # in a partial sum; with fewer, clearing and adding it would not pay
    LANES = 8
    LINE = 64  # bytes in a cache line


cdef struct Column:  # one coordinate of each entry, and the size of its axis
    const uint64_t* data
    Py_ssize_t step
    uint64_t limit


cdef struct Share:  # a run of entries, and the rows of a matrix that they may add to
    size_t first
    size_t stop
    char* out
    uint64_t low
    uint64_t high
    bint has_failed


cdef struct Product:
    int type_number
    size_t dim
    Column targets
    Column sources
    const char* weights  # NULL if they are all 1
    const char* rows
    const char* other_rows  # for dot products
    char* out
    Share* shares
    bint is_sorted  # by target, so that the rows to add to are met in order
    bint has_failed


cdef inline uint64_t at(Column column, size_t entry) noexcept nogil:
    return (<const volatile uint64_t*>column.data)[<Py_ssize_t>entry * column.step]  # read once


cdef cnp.ndarray read_column(Column* column, cnp.ndarray vector, size_t count, size_t limit):
    """Point `column` at a vector, which may be strided, and return what keeps it alive."""
    if cnp.PyArray_NDIM(vector) != 1 or cnp.PyArray_ITEMSIZE(vector) != 8:
        raise TypeError("coordinates must be a vector of int64")
    if <size_t>len(vector) != count or not cnp.PyArray_ISALIGNED(vector):
        vector = require_size(vector, count)
    column[0] = Column(<uint64_t*>data_of(vector), cnp.PyArray_STRIDE(vector, 0) // 8, limit)
    return vector


cdef cnp.ndarray read_rows(Product* job, cnp.ndarray rows):
    job.type_number = cnp.PyArray_TYPE(rows)
    if cnp.PyArray_NDIM(rows) != 2 or job.type_number not in (
        cnp.NPY_FLOAT32, cnp.NPY_FLOAT64, cnp.NPY_UINT64, cnp.NPY_COMPLEX64, cnp.NPY_COMPLEX128
    ):
        raise TypeError("the rows are not a matrix of a dtype that sums are made in")
    rows = contiguous(rows)
    job.rows, job.dim, job.has_failed = data_of(rows), rows.shape[1], False
    return rows


cdef inline bint add_entry(
    const Product* job, number_t* out, size_t dim, uint64_t target, size_t entry
) noexcept nogil:
    cdef uint64_t source = at(job.sources, entry)
    if source >= job.sources.limit:
        return False
    cdef const number_t* row = <const number_t*>job.rows + source * dim
    cdef number_t* total = out + target * dim
    cdef number_t weight = 1 if job.weights == NULL else (<const number_t*>job.weights)[entry]
    cdef size_t k
    if number_t is float or number_t is double:
        add_scaled(total, row, weight, dim)
    else:
        for k in range(dim):  # multiplying by 1 would change a complex number that is infinite
            total[k] = total[k] + (row[k] if job.weights == NULL else weight * row[k])
    return True


cdef inline void fetch_row(const void* rows, uint64_t row, size_t row_bytes) noexcept nogil:
    """The row has not been checked yet, so its address is worked out as an integer."""
    cdef size_t start = <size_t>rows + row * row_bytes
    prefetch_row(<const void*>start, row_bytes)
    prefetch(<const void*>(start + row_bytes - 1))  # it may reach into one more cache line


cdef inline bint add_run(const Product* job, Share share, number_t* out, size_t dim) noexcept nogil:
    cdef size_t entry
    cdef uint64_t target
    cdef size_t row_bytes = dim * sizeof(number_t)
    for entry in range(share.first, share.stop):
        if dim > 1 and entry + AHEAD < share.stop:
            fetch_row(job.rows, at(job.sources, entry + AHEAD), row_bytes)
            if not job.is_sorted:
                fetch_row(out, at(job.targets, entry + AHEAD), row_bytes)
        target = at(job.targets, entry)
        if target - share.low >= share.high - share.low:
            return False
        if not add_entry(job, out, dim, target, entry):
            return False
    return True


cdef inline bint add_share(const Product* job, Share share, number_t* out) noexcept nogil:
    """Specialise the loop for a matrix of one column, whose rows need no inner loop."""
    if number_t is float or number_t is double:
        if job.dim == 1:
            return add_run(job, share, out, 1)
    return add_run(job, share, out, job.dim)


cdef void add_shares "mk_add_shares"(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Product job = (<Product*>context)[0]
    cdef Share share
    cdef bint is_done
    cdef size_t n
    for n in range(start, stop):
        share = job.shares[n]
        if job.type_number == cnp.NPY_FLOAT32:
            is_done = add_share(&job, share, <float*>share.out)
        elif job.type_number == cnp.NPY_FLOAT64:
            is_done = add_share(&job, share, <double*>share.out)
        elif job.type_number == cnp.NPY_UINT64:
            is_done = add_share(&job, share, <uint64_t*>share.out)
        elif job.type_number == cnp.NPY_COMPLEX64:
            is_done = add_share(&job, share, <float complex*>share.out)
        else:
            is_done = add_share(&job, share, <double complex*>share.out)
        job.shares[n].has_failed = not is_done


cdef bint cut_between_rows(Product* job, size_t count, size_t shares) noexcept nogil:
    """Give each share rows of its own. Returns False if the entries are plainly not sorted."""
    cdef size_t first = 0, stop, n
    cdef uint64_t low = 0, high
    for n in range(shares):
        stop = max(first, count // shares * (n + 1)) if n + 1 < shares else count
        while 0 < stop < count and at(job.targets, stop) == at(job.targets, stop - 1):
            stop += 1
        high = job.targets.limit if stop == count else at(job.targets, stop)
        if not low <= high <= job.targets.limit:
            return False
        job.shares[n] = Share(first, stop, job.out, low, high, False)
        first, low = stop, high
    return True


cdef bint run_shares(Product* job, size_t shares, size_t work_bytes) noexcept:
    cdef size_t n
    cdef GilToken token = release_gil(work_bytes)
    run_on_threads(add_task(uses_vector_loops()), job, shares, 1, shares)
    retake_gil(token)
    for n in range(shares):
        if job.shares[n].has_failed:
            return False
    return True


cdef cnp.ndarray aligned_matrix(cnp.dtype dtype, count, dim):
    """Allocate a matrix, aligned to a cache line if each row is a whole number of lines."""
    if count * dim == 0 or dim * dtype.itemsize % LINE:
        return new_array(dtype, (count, dim))
    if count * dim >= PY_SSIZE_T_MAX - LINE:
        raise MemoryError
    cdef cnp.ndarray room = new_array(dtype, (count * dim + LINE,))
    cdef size_t skipped = (-<size_t>data_of(room) & (LINE - 1)) // dtype.itemsize
    return room[skipped:][: count * dim].reshape(count, dim)


cdef object add_unsorted(Product* job, cnp.ndarray out, size_t count, size_t work_bytes):
    """Any entry may add to any row, so each share makes a partial sum of its own."""
    cdef size_t most = min(work_bytes // BYTES_PER_SHARE, <size_t>MOST_PARTIAL_SUMS), shares = 1, n
    job.is_sorted = False
    while 2 * shares <= most and <size_t>len(out) <= count // (2 * shares * ENTRIES_PER_ROW):
        shares *= 2
    sums = [out] + [aligned_matrix(out.descr, len(out), job.dim) for _ in range(shares - 1)]
    for n in range(shares):
        cnp.PyArray_FILLWBYTE(sums[n], 0)
        job.shares[n] = Share(
            count * n // shares, count * (n + 1) // shares, data_of(sums[n]), 0, len(out), False
        )
    if not run_shares(job, shares, work_bytes):
        return None
    for each in sums[1:]:
        with np.errstate(all="ignore"):
            np.add(out, each, out)
    return out


def add_rows(
    cnp.ndarray targets not None, cnp.ndarray sources not None, cnp.ndarray weights,
    cnp.ndarray rows not None, size_t row_count,
):
    """Zeros, with `weights[i] * rows[sources[i]]` added to row `targets[i]` for each entry i."""
    cdef Product job
    cdef Share[MOST_SHARES] shares
    cdef size_t count = len(targets)
    rows, job.shares, job.weights = read_rows(&job, rows), shares, NULL
    targets = read_column(&job.targets, targets, count, row_count)
    sources = read_column(&job.sources, sources, count, len(rows))
    if weights is not None:
        if cnp.PyArray_TYPE(weights) != job.type_number:
            raise TypeError("the weights and the rows differ in dtype")
        weights = require_size(weights, count)
        job.weights = data_of(weights)
    cdef cnp.ndarray out = aligned_matrix(rows.descr, row_count, job.dim)
    cdef size_t work = count * (job.dim * cnp.PyArray_ITEMSIZE(rows) + 16)
    cdef size_t runs = max(<size_t>1, min(work // BYTES_PER_SHARE, <size_t>MOST_SHARES))
    job.out, job.is_sorted = data_of(out), True
    if cut_between_rows(&job, count, runs):
        cnp.PyArray_FILLWBYTE(out, 0)
        if run_shares(&job, runs, work):
            return out
    return add_unsorted(&job, out, count, work)


cdef inline bint dot_entries(
    const Product* job, floating* out, size_t start, size_t stop
) noexcept nogil:
    """Each dot product keeps LANES partial sums, which the compiler turns into one vector."""
    cdef size_t dim = job.dim, entry, block, k
    cdef uint64_t target, source
    cdef const floating* left
    cdef const floating* right
    cdef floating[LANES] sums
    cdef floating total
    for entry in range(start, stop):
        if entry + AHEAD < stop:
            fetch_row(job.rows, at(job.sources, entry + AHEAD), dim * sizeof(floating))
        target, source = at(job.targets, entry), at(job.sources, entry)
        if target >= job.targets.limit or source >= job.sources.limit:
            return False
        left = <const floating*>job.other_rows + target * dim
        right = <const floating*>job.rows + source * dim
        for k in range(<size_t>LANES):
            sums[k] = 0
        for block in range(dim // LANES):
            for k in range(<size_t>LANES):
                sums[k] += left[LANES * block + k] * right[LANES * block + k]
        total = 0
        for k in range(<size_t>LANES):
            total += sums[k]
        for k in range(dim - dim % LANES, dim):
            total += left[k] * right[k]
        out[entry] = total
    return True


cdef void dot_chunk "mk_dot_chunk"(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Product job = (<Product*>context)[0]
    if not (
        dot_entries(&job, <double*>job.out, start, stop) if job.type_number == cnp.NPY_FLOAT64
        else dot_entries(&job, <float*>job.out, start, stop)
    ):
        (<Product*>context).has_failed = True


def dot_rows(
    cnp.ndarray targets not None, cnp.ndarray sources not None, cnp.ndarray left not None,
    cnp.ndarray right not None,
):
    """For each entry i, the dot product of `left[targets[i]]` and `right[sources[i]]`."""
    cdef Product job
    cdef size_t count = len(targets)
    right = read_rows(&job, right)
    cdef size_t row_bytes = layout_of(right.descr, job.dim, 0).weight_bytes
    if cnp.PyArray_TYPE(left) != job.type_number:
        raise TypeError("the two matrices differ in dtype")
    left = require_size(left, len(left) * job.dim)
    targets = read_column(&job.targets, targets, count, len(left))
    sources = read_column(&job.sources, sources, count, len(right))
    cdef cnp.ndarray out = new_array(right.descr, (count,))
    job.other_rows, job.out = data_of(left), data_of(out)
    cdef size_t chunk = 1 + BYTES_PER_SHARE // 4 // (row_bytes + 16)
    cdef GilToken token = release_gil(count * (row_bytes + 16))
    run_in_chunks(dot_task(uses_vector_loops()), &job, count, chunk)
    retake_gil(token)
    return None if job.has_failed else out


cdef bint read_segments(
    Column indices, Column segments, size_t count, uint32_t* rows, int64_t* splits
) noexcept nogil:
    """Convert segments to bags: write each entry's row, and the bags' row splits."""
    cdef uint64_t row, segment, started = 0
    cdef size_t entry
    for entry in range(count):
        row, segment = at(indices, entry), at(segments, entry)
        if row >= indices.limit or segment >= segments.limit or segment + 1 < started:
            return False
        rows[entry] = row
        while started <= segment:
            splits[started] = entry
            started += 1
    for segment in range(started, segments.limit + 1):
        splits[segment] = count
    return True


def combine_segments(
    cnp.ndarray data not None, cnp.ndarray indices not None, cnp.ndarray segment_ids not None,
    size_t segment_count, Mode mode,
):
    """Pool the rows of each segment, with the loop for embedding bags. The ids must be sorted."""
    cdef Product job
    cdef size_t count = len(indices)
    data = read_rows(&job, data)
    if len(data) >= NO_ROW:
        raise ValueError("the rows of bags are numbered in 32 bits")
    indices = read_column(&job.sources, indices, count, len(data))
    segment_ids = read_column(&job.targets, segment_ids, count, segment_count)
    cdef Matrix table = Matrix(data_of(data), layout_of(data.descr, job.dim, 0))
    cdef cnp.ndarray out = new_array(data.descr, (segment_count, job.dim))
    cdef cnp.ndarray splits = require_int64(new_array(indices.descr, (segment_count + 1,)), 1)
    cdef Bags bags = bags_of(<int64_t*>data_of(splits), segment_count, mode)
    cdef Block rows = Block(NULL, 0)
    if not reserve(&rows, count * sizeof(uint32_t)):
        raise MemoryError
    job.out = data_of(out)
    cdef GilToken token = release_gil((count + segment_count) * table.layout.weight_bytes)
    cdef bint is_valid = read_segments(
        job.sources, job.targets, count, <uint32_t*>rows.data, <int64_t*>bags.splits
    )
    if is_valid:
        combine_rows(table, <uint32_t*>rows.data, bags, job.out, table.layout.weight_bytes)
    retake_gil(token)
    release(&rows)
    return out if is_valid else None
