"""The arithmetic of embeddings: bags, their gradients, and the optimisers' steps.

Each loop is compiled twice, for AVX2 and portably. Neither reorders or fuses an operation, and one
thread does all the work of a row, so results are the same bits on any machine and thread count.
"""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport sqrt, sqrtf
from libc.string cimport memcpy, memset

from mapkit._native.support.arrays cimport coordinates, data_of, dense, new_array
from mapkit._native.table.index cimport NO_ROW, uses_vector_loops
from mapkit._native.support.machine cimport prefetch
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport Task, run_in_chunks

cnp.import_array()


cdef extern from "machine.h" nogil:
    """
    MK_WITH_VECTOR_FORM(mk_copy_chunk)
    MK_WITH_VECTOR_FORM(mk_combine_chunk)
    MK_WITH_VECTOR_FORM(mk_merge_chunk)
    MK_WITH_VECTOR_FORM(mk_update_chunk)
    """
    Task copy_task "mk_copy_chunk_form"(bint uses_vectors)
    Task combine_task "mk_combine_chunk_form"(bint uses_vectors)
    Task merge_task "mk_merge_chunk_form"(bint uses_vectors)
    Task update_task "mk_update_chunk_form"(bint uses_vectors)


cdef enum:
    AHEAD = 12  # rows between a prefetch and its use
    MOST_PREFETCHED = 1024  # bytes of a row; the processor follows on by itself
    BYTES_PER_CHUNK = 1 << 16  # one core cannot use all the bandwidth, so threads pay early


cdef struct Use:  # of a key in a batch
    size_t bag
    double scale


cdef struct Work:
    Matrix table
    const uint32_t* rows
    size_t count  # of `rows`
    const char* source
    size_t source_step
    char* out
    Bags bags
    Update update
    Use* uses  # by key
    size_t* firsts  # where each key's begin


cdef inline size_t width_of(Matrix table) noexcept nogil:
    return table.dim * (8 if table.is_double else 4)


cdef inline size_t rows_per_chunk(Matrix table) noexcept nogil:
    return max(<size_t>1, BYTES_PER_CHUNK // max(width_of(table), <size_t>64))


cdef inline void fetch(const void* row, size_t length) noexcept nogil:
    cdef size_t offset = 0
    while offset < min(length, <size_t>MOST_PREFETCHED):
        prefetch(<const char*>row + offset)
        offset += 64


cdef inline void fetch_ahead(const Work* work, size_t i, size_t length) noexcept nogil:
    if i + AHEAD < work.count and work.rows[i + AHEAD] != NO_ROW:
        fetch(work.table.data + work.rows[i + AHEAD] * work.table.stride, length)


cdef void copy_chunk "mk_copy_chunk"(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Work work = (<Work*>context)[0]
    cdef size_t width = width_of(work.table), i
    cdef const char* row
    for i in range(start, stop):
        fetch_ahead(&work, i, width)
        row = work.source + i * work.source_step
        if work.rows[i] != NO_ROW:
            row = work.table.data + work.rows[i] * work.table.stride
        memcpy(work.out + i * width, row, width)


cdef void copy_rows(
    Matrix table, const uint32_t* rows, size_t count, const char* defaults, size_t default_step,
    char* out,
) noexcept nogil:
    cdef Work work
    work.table, work.rows, work.count, work.out = table, rows, count, out
    work.source, work.source_step = defaults, default_step
    run_in_chunks(copy_task(uses_vector_loops()), &work, count, rows_per_chunk(table))


cdef object read_bags(Bags* bags, splits, weights, Mode mode, size_t keys, bint is_double):
    """Point `bags` at checked copies, and return what keeps them alive."""
    cdef cnp.ndarray bounds = coordinates(<cnp.ndarray?>splits, 1).copy()
    cdef cnp.ndarray factors = reals(weights, is_double)
    cdef size_t count = cnp.PyArray_SIZE(bounds), given = cnp.PyArray_SIZE(factors), i
    cdef const int64_t* split = <int64_t*>data_of(bounds)
    cdef bint is_sound = count > 0 and split[0] == 0 and <size_t>split[count - 1] == keys
    for i in range(1, count):
        is_sound &= split[i - 1] <= split[i]
    if not is_sound or given not in (1, keys):
        raise ValueError("the splits or the weights do not fit the keys")
    bags[0] = Bags(split, count - 1, data_of(factors), given != 1, mode)
    return bounds, factors


cdef cnp.ndarray reals(array, bint is_double):
    cdef int wanted = cnp.NPY_FLOAT64 if is_double else cnp.NPY_FLOAT32
    if cnp.PyArray_TYPE(<cnp.ndarray?>array) != wanted:
        raise TypeError("the numbers do not have the embedding's dtype")
    return dense(array)


cdef inline double divisor_of(const floating* weights, Bags bags, size_t bag) noexcept nogil:
    cdef double total = 0, weight
    cdef int64_t i
    if bags.mode == SUM:
        return 1
    for i in range(bags.splits[bag], bags.splits[bag + 1]):
        weight = weights[i * bags.weight_step]
        total += weight if bags.mode == MEAN else weight * weight
    return total if bags.mode == MEAN else sqrt(total)


cdef inline void add_scaled(
    floating* total, const floating* row, floating scale, size_t dim
) noexcept nogil:
    cdef size_t k
    for k in range(dim):
        total[k] += scale * row[k]


cdef inline void combine(const Work* work, size_t bag, floating* total) noexcept nogil:
    cdef const floating* weights = <const floating*>work.bags.weights
    cdef floating divisor = divisor_of(weights, work.bags, bag)
    cdef size_t dim = work.table.dim, i, k
    memset(total, 0, dim * sizeof(floating))
    if divisor == 0:
        return
    for i in range(<size_t>work.bags.splits[bag], <size_t>work.bags.splits[bag + 1]):
        fetch_ahead(work, i, dim * sizeof(floating))
        if work.rows[i] != NO_ROW:
            add_scaled(
                total, <const floating*>(work.table.data + work.rows[i] * work.table.stride),
                weights[i * work.bags.weight_step], dim,
            )
    for k in range(dim if divisor != 1 else 0):
        total[k] /= divisor


cdef void combine_chunk "mk_combine_chunk"(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Work work = (<Work*>context)[0]
    cdef size_t bag
    for bag in range(start, stop):
        if work.table.is_double:
            combine(&work, bag, <double*>work.out + bag * work.table.dim)
        else:
            combine(&work, bag, <float*>work.out + bag * work.table.dim)


cdef void combine_rows(Matrix table, const uint32_t* rows, Bags bags, char* out) noexcept nogil:
    """A missing row is zeros, and so is a bag whose divisor is zero."""
    cdef Work work
    work.table, work.rows, work.count = table, rows, bags.splits[bags.count]
    work.bags, work.out = bags, out
    cdef size_t chunk = 1 + rows_per_chunk(table) * bags.count // (work.count + bags.count + 1)
    run_in_chunks(combine_task(uses_vector_loops()), &work, bags.count, chunk)


def bags_of_rows(fetch_rows, size_t dim, cnp.ndarray ids not None, splits, weights, Mode mode):
    """Bags in which key i has the row `fetch_rows()[ids[i]]`, added up just as an embedding's are.

    Fetching may admit keys, so it waits until nothing is left to allocate.
    """
    cdef bint is_double = cnp.PyArray_ITEMSIZE(<cnp.ndarray?>weights) == 8
    ids = coordinates(ids, 1).astype("uint32")
    cdef size_t needed = int(ids.max()) + 1 if len(ids) else 0
    cdef Bags bags
    splits = read_bags(&bags, splits, weights, mode, len(ids), is_double)
    cdef cnp.ndarray totals = new_array(weights.dtype, (bags.count, dim))
    cdef cnp.ndarray rows = reals(fetch_rows(), is_double)
    if (<object>rows).shape[1:] != (dim,) or <size_t>len(rows) < needed:
        raise ValueError("the ids are not rows of a matrix")
    cdef Matrix table = Matrix(data_of(rows), dim * cnp.PyArray_ITEMSIZE(rows), dim, is_double)
    cdef const uint32_t* places = <uint32_t*>data_of(ids)
    cdef char* out = data_of(totals)
    with nogil:
        combine_rows(table, places, bags, out)
    return totals, rows


cdef inline void merge(const Work* work, size_t row, floating* total) noexcept nogil:
    cdef const floating* gradients = <const floating*>work.source
    cdef size_t dim = work.table.dim, first = work.firsts[row], i, k
    cdef const floating* gradient
    cdef floating scale
    for i in range(first, work.firsts[row + 1]):
        if i + AHEAD < work.count:
            fetch(gradients + work.uses[i + AHEAD].bag * work.source_step, dim * sizeof(floating))
        gradient, scale = gradients + work.uses[i].bag * work.source_step, work.uses[i].scale
        if i > first:
            add_scaled(total, gradient, scale, dim)
            continue
        for k in range(dim):
            total[k] = scale * gradient[k]


cdef void merge_chunk "mk_merge_chunk"(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Work work = (<Work*>context)[0]
    cdef size_t row
    for row in range(start, stop):
        if work.table.is_double:
            merge(&work, row, <double*>work.out + row * work.table.dim)
        else:
            merge(&work, row, <float*>work.out + row * work.table.dim)


cdef void sort_uses(
    const Work* work, const int64_t* ids, const floating* weights, size_t distinct
) noexcept nogil:
    """Group the uses by id, in order within each. `firsts` comes zeroed, with two to spare."""
    cdef size_t* ends = work.firsts + 1
    cdef size_t bag, i
    cdef double divisor
    for i in range(work.count):
        ends[ids[i] + 1] += 1
    for i in range(distinct):
        ends[i + 1] += ends[i]
    for bag in range(work.bags.count):
        if work.bags.splits == NULL:
            work.uses[ends[ids[bag]]] = Use(bag, 1)
            ends[ids[bag]] += 1
            continue
        divisor = divisor_of(weights, work.bags, bag)
        for i in range(<size_t>work.bags.splits[bag], <size_t>work.bags.splits[bag + 1]):
            work.uses[ends[ids[i]]] = Use(
                bag, 0 if divisor == 0 else weights[i * work.bags.weight_step] / divisor
            )
            ends[ids[i]] += 1


cdef cnp.ndarray read_gradients(Work* work, cnp.ndarray gradients):
    """A matrix, which is copied only if it neither is dense nor repeats one row."""
    if cnp.PyArray_NDIM(gradients) != 2:
        raise ValueError("the gradients are not a matrix")
    work.table.is_double = cnp.PyArray_ITEMSIZE(gradients) == 8
    work.bags.count, work.table.dim = cnp.PyArray_DIM(gradients, 0), cnp.PyArray_DIM(gradients, 1)
    cdef bint repeats = cnp.PyArray_STRIDE(gradients, 0) == 0
    gradients = reals(gradients[:1] if repeats else gradients, work.table.is_double)
    work.source, work.source_step = data_of(gradients), 0 if repeats else work.table.dim
    return gradients


def merge_gradients(
    cnp.ndarray ids not None, size_t distinct, cnp.ndarray gradients not None, splits=None,
    weights=None, Mode mode=SUM,
):
    """The sum of the gradients of each id. The int64 `ids` are ours alone, and use up `distinct`.

    `gradients` has a row for each id given, or with `splits` for each bag.
    """
    cdef Work work
    gradients, ids = read_gradients(&work, gradients), coordinates(ids, 1)
    cdef size_t bag_count = work.bags.count, count = cnp.PyArray_SIZE(ids), i
    cdef const int64_t* id_at = <int64_t*>data_of(ids)
    work.bags, work.count = Bags(NULL, count, NULL, 0, SUM), count
    if splits is not None:
        splits = read_bags(&work.bags, splits, weights, mode, count, work.table.is_double)
    cdef bint fits = work.bags.count == bag_count and distinct <= count
    for i in range(count):
        fits &= <size_t>id_at[i] < distinct
    if not fits:
        raise ValueError("the ids, the bags and the gradients do not fit each other")
    cdef cnp.ndarray totals = new_array(gradients.descr, (distinct, work.table.dim))
    cdef Block block = Block(NULL, 0)
    if not reserve(&block, count * sizeof(Use) + (distinct + 2) * sizeof(size_t)):
        raise MemoryError
    work.out, work.uses = data_of(totals), <Use*>block.data
    work.firsts = <size_t*>(work.uses + count)
    with nogil:
        memset(work.firsts, 0, (distinct + 2) * sizeof(size_t))
        if work.table.is_double:
            sort_uses(&work, id_at, <const double*>work.bags.weights, distinct)
        else:
            sort_uses(&work, id_at, <const float*>work.bags.weights, distinct)
        run_in_chunks(merge_task(uses_vector_loops()), &work, distinct, rows_per_chunk(work.table))
    release(&block)
    return totals


cdef void weigh(const Work* work, const floating* rows, floating* out) noexcept nogil:
    cdef const floating* weights = <const floating*>work.bags.weights
    cdef const floating* gradient
    cdef size_t dim = work.table.dim, bag, first, stop, i, k
    cdef double divisor, total, product, weight
    for bag in range(work.bags.count):
        gradient = <const floating*>work.source + bag * work.source_step
        first, stop = work.bags.splits[bag], work.bags.splits[bag + 1]
        divisor, total = divisor_of(weights, work.bags, bag), 0
        for i in range(first, stop):
            product = 0
            for k in range(dim):
                product += <double>gradient[k] * rows[i * dim + k]
            out[i] = product
            total += weights[i * work.bags.weight_step] * <double>out[i]
        for i in range(first, stop if work.bags.mode != SUM else first):
            weight = 1 if work.bags.mode == MEAN else weights[i * work.bags.weight_step] / divisor
            out[i] = 0 if divisor == 0 else (out[i] - weight * total / divisor) / divisor


def weight_gradients(
    cnp.ndarray rows not None, cnp.ndarray gradients not None, splits, weights, Mode mode
):
    """The gradient of each key's weight, from its row and the gradient of its bag."""
    cdef Work work
    gradients = read_gradients(&work, gradients)
    rows = reals(rows, work.table.is_double)
    cdef size_t count = len(rows), bag_count = work.bags.count
    splits = read_bags(&work.bags, splits, weights, mode, count, work.table.is_double)
    if (<object>rows).shape != (count, work.table.dim) or work.bags.count != bag_count:
        raise ValueError("the rows, the bags and the gradients do not fit each other")
    cdef cnp.ndarray out = new_array(rows.descr, (count,))
    cdef char* source = data_of(rows)
    work.out = data_of(out)
    with nogil:
        if work.table.is_double:
            weigh(&work, <const double*>source, <double*>work.out)
        else:
            weigh(&work, <const float*>source, <float*>work.out)
    return out


cdef inline floating root(floating number) noexcept nogil:
    return sqrtf(number) if floating is float else sqrt(number)


cdef inline void step(
    floating* weight, const floating* gradient, size_t dim, Update update
) noexcept nogil:
    """The moments follow the weights in their row."""
    cdef floating rate = update.rate, eps = update.eps, kept = update.kept
    cdef floating share1 = 1 - update.beta1, share2 = 1 - update.beta2
    cdef floating* first = weight + dim
    cdef floating* second
    cdef size_t k
    if update.rule == SGD:
        for k in range(dim):
            weight[k] -= rate * gradient[k]
    elif update.rule == ADAGRAD:
        for k in range(dim):
            first[k] += gradient[k] * gradient[k]
            weight[k] -= rate * (gradient[k] / (root(first[k]) + eps))
    else:
        second = first + dim
        for k in range(dim):
            first[k] += (gradient[k] - first[k]) * share1
            second[k] += (gradient[k] * gradient[k] - second[k]) * share2
            weight[k] = weight[k] * kept - rate * (first[k] / (root(second[k]) + eps))


cdef void update_chunk "mk_update_chunk"(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Work work = (<Work*>context)[0]
    cdef size_t dim = work.table.dim, i
    cdef char* row
    for i in range(start, stop):
        fetch_ahead(&work, i, work.table.stride)
        if work.rows[i] == NO_ROW:
            continue
        row = work.table.data + work.rows[i] * work.table.stride
        if work.table.is_double:
            step(<double*>row, <const double*>work.source + i * dim, dim, work.update)
        else:
            step(<float*>row, <const float*>work.source + i * dim, dim, work.update)


cdef void update_rows(
    Matrix table, const uint32_t* rows, size_t count, const char* gradients, Update update
) noexcept nogil:
    """No row may occur twice."""
    cdef Work work
    work.table, work.rows, work.count = table, rows, count
    work.source, work.update = gradients, update
    run_in_chunks(update_task(uses_vector_loops()), &work, count, rows_per_chunk(table))
