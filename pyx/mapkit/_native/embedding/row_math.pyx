"""The arithmetic of embeddings: bags, their gradients, and the optimizers' steps.

Each loop is compiled twice, for AVX2 and portably. Neither reorders or fuses an operation, and one
thread does all the work of a row, so results are the same bits on any machine and thread count.
"""

from collections import namedtuple

cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY, pow, sqrt, sqrtf
from libc.stdint cimport int8_t, uint16_t
from libc.string cimport memcpy, memset

from mapkit._native.embedding.row_layout cimport layout_of
from mapkit._native.support.arrays cimport contiguous, data_of, new_array, require_int64
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.table.index cimport NO_ROW, uses_vector_loops
from mapkit._native.support.machine cimport prefetch_row
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport Task, run_in_chunks

cnp.import_array()

# Every optimizer, by name, in the order of `Rule`. Its state in a row is `moments` vectors, each
# as long as the weights, or of one number if it is row-wise.
Optimizer = namedtuple("Optimizer", ["rule", "moments", "is_rowwise"])
RULES = {
    b"sgd": Optimizer(SGD, 0, False),
    b"momentum_sgd": Optimizer(MOMENTUM_SGD, 1, False),
    b"adagrad": Optimizer(ADAGRAD, 1, False),
    b"rowwise_adagrad": Optimizer(ROWWISE_ADAGRAD, 1, True),
    b"adam": Optimizer(ADAM, 2, False),
    b"amsgrad_adam": Optimizer(AMSGRAD, 3, False),
    b"rmsprop": Optimizer(RMSPROP, 1, False),
    b"momentum_rmsprop": Optimizer(MOMENTUM_RMSPROP, 2, False),
    b"centered_rmsprop": Optimizer(CENTERED_RMSPROP, 2, False),
    b"centered_momentum_rmsprop": Optimizer(CENTERED_MOMENTUM_RMSPROP, 3, False),
    b"ftrl": Optimizer(FTRL, 2, False),
}


cdef extern from "machine.h" nogil:
    """
    MK_WITH_VECTOR_FORM(mk_run_chunk)
    MK_WITH_VECTOR_FORM(mk_combine_chunk)
    """
    Task chunk_task "mk_run_chunk_form"(bint uses_vectors)
    Task combine_task "mk_combine_chunk_form"(bint uses_vectors)


cdef enum:
    AHEAD = 12  # rows between a prefetch and its use
    BYTES_PER_CHUNK = 1 << 16  # small, since one core cannot use all the memory bandwidth


cdef enum Kernel:
    COPY
    COMBINE
    SORT_USES
    MERGE
    WEIGH
    UPDATE


cdef struct Use:  # one occurrence of a key in a batch
    size_t bag
    double scale  # in a MAX bag, the key's position in the batch instead


cdef struct Work:  # a kernel's arguments; each kernel reads only some of them
    Kernel kernel
    Matrix table
    const uint32_t* rows
    size_t count  # the number of keys in the batch
    const char* source
    size_t source_stride  # in bytes, as is `out_stride`
    char* out
    size_t out_stride
    Bags bags
    Update update
    const int64_t* ids  # for each key, its number among the distinct keys, or -1 to leave it out
    Use* uses  # grouped by id
    size_t* firsts  # where each id's uses begin


cdef inline void run_kernel(
    const Work* work, floating* out, size_t start, size_t stop
) noexcept nogil:
    cdef size_t dim = work.table.layout.dim, i
    if work.kernel == COPY:
        for i in range(start, stop):
            copy_row(work, i, <floating*>(work.out + i * work.out_stride))
    elif work.kernel == COMBINE:
        for i in range(start, stop):
            if mode_at(work.bags, i) == MAX:
                take_maxima(work, i, <floating*>(work.out + i * work.out_stride))
            else:
                combine(work, i, <floating*>(work.out + i * work.out_stride))
    elif work.kernel == SORT_USES:
        sort_uses(work, <const floating*>work.bags.weights, stop)
    elif work.kernel == MERGE:
        for i in range(start, stop):
            merge(work, i, out + i * dim)
    elif work.kernel == WEIGH:
        for i in range(start, stop):
            bag_weight_gradients(work, i, out)
    else:
        for i in range(start, stop):
            fetch_ahead(work, i, work.table.layout.row_bytes)
            if work.rows[i] != NO_ROW:
                step(work, row_at(work.table, work.rows[i]), <const floating*>work.source + i * dim)


cdef void run_chunk "mk_run_chunk"(void* context, size_t start, size_t stop) noexcept nogil:
    """Choose the kernels that were compiled for the weights' dtype."""
    cdef Work work = (<Work*>context)[0]
    if work.table.layout.weight_type == cnp.NPY_FLOAT64:
        run_kernel(&work, <double*>work.out, start, stop)
    else:
        run_kernel(&work, <float*>work.out, start, stop)


cdef void combine_chunk "mk_combine_chunk"(void* context, size_t start, size_t stop) noexcept nogil:
    """`run_chunk` compiled for COMBINE alone, which makes the loop over bags faster."""
    cdef Work work = (<Work*>context)[0]
    work.kernel = COMBINE
    run_chunk(&work, start, stop)


cdef void run(Kernel kernel, Work* work, size_t count, size_t chunk) noexcept nogil:
    work.kernel = kernel
    run_in_chunks(chunk_task(uses_vector_loops()), work, count, chunk)


cdef inline size_t rows_per_chunk(Matrix table) noexcept nogil:
    return max(<size_t>1, BYTES_PER_CHUNK // max(table.layout.weight_bytes, <size_t>64))


cdef inline void fetch_ahead(const Work* work, size_t i, size_t length) noexcept nogil:
    if i + AHEAD < work.count and work.rows[i + AHEAD] != NO_ROW:
        prefetch_row(row_at(work.table, work.rows[i + AHEAD]), length)


cdef inline void copy_row(const Work* work, size_t i, floating* out) noexcept nogil:
    """A key with no row gets its default, or zeros if there are no defaults."""
    cdef const RowLayout* layout = &work.table.layout
    cdef bint has_row = work.rows[i] != NO_ROW
    fetch_ahead(work, i, layout.state_offset)
    if has_row and layout.stored_type == layout.weight_type:
        memcpy(out, row_at(work.table, work.rows[i]), layout.weight_bytes)
    elif not has_row and work.source != NULL:
        memcpy(out, work.source + i * work.source_stride, layout.weight_bytes)
    else:
        memset(out, 0, layout.weight_bytes)
        if has_row:
            add_packed(out, row_at(work.table, work.rows[i]), 1, layout)


cdef void copy_rows(
    Matrix table, const uint32_t* rows, size_t count, const char* defaults, size_t default_stride,
    char* out, size_t out_stride,
) noexcept nogil:
    cdef Work work
    work.table, work.rows, work.count = table, rows, count
    work.out, work.out_stride = out, out_stride
    work.source, work.source_stride = defaults, default_stride
    run(COPY, &work, count, rows_per_chunk(table))


cdef inline float from_half(uint16_t bits) noexcept nogil:
    """Convert a finite float16: move its bits into a float32, and scale by 2^112 for the bias."""
    cdef uint32_t moved = <uint32_t>(bits & 0x8000) << 16 | <uint32_t>(bits & 0x7FFF) << 13
    cdef float number
    memcpy(&number, &moved, sizeof(float))
    return number * <float>5.192296858534828e33


cdef inline void add_packed(
    floating* total, const char* row, floating weight, const RowLayout* layout
) noexcept nogil:
    cdef float scale
    cdef size_t k
    if layout.stored_type == cnp.NPY_FLOAT16:
        for k in range(layout.dim):
            total[k] += weight * from_half((<const uint16_t*>row)[k])
    else:
        memcpy(&scale, row + layout.dim, sizeof(float))
        for k in range(layout.dim):
            total[k] += weight * (scale * (<const int8_t*>row)[k])


cdef inline float unpacked(const char* row, size_t k, const RowLayout* layout) noexcept nogil:
    cdef float scale
    if layout.stored_type == cnp.NPY_FLOAT16:
        return from_half((<const uint16_t*>row)[k])
    memcpy(&scale, row + layout.dim, sizeof(float))
    return scale * (<const int8_t*>row)[k]


def empty_array(cnp.dtype dtype not None, tuple shape not None):
    """As `np.empty`, with mapkit's errors for a shape that no array can have."""
    return new_array(dtype, shape)


cpdef bint are_splits(cnp.ndarray splits, size_t keys) except -1:
    """Whether these are valid int64 row splits for `keys` keys."""
    if splits is None or cnp.PyArray_NDIM(splits) != 1:
        return False
    splits = require_int64(splits, 1)
    cdef size_t count = cnp.PyArray_SIZE(splits), i
    cdef const int64_t* split = <int64_t*>data_of(splits)
    cdef bint is_valid = count > 0 and split[0] == 0 and <size_t>split[count - 1] == keys
    for i in range(1, count):
        is_valid &= split[i - 1] <= split[i]
    return is_valid


cdef object read_bags(Bags* bags, splits, weights, Mode mode, size_t keys, RowLayout layout):
    """Point `bags` at checked copies, and return what keeps them alive."""
    cdef cnp.ndarray bounds = require_int64(<cnp.ndarray?>splits, 1).copy()
    cdef cnp.ndarray factors = None if weights is None else as_weight_type(weights, layout)
    cdef size_t count = cnp.PyArray_SIZE(bounds)
    cdef size_t given = 1 if factors is None else cnp.PyArray_SIZE(factors)
    cdef const int64_t* split = <int64_t*>data_of(bounds)
    if not are_splits(bounds, keys) or given not in (1, keys):
        raise ValueError("the splits or the weights do not fit the keys")
    bags[0] = bags_of(split, count - 1, mode)
    if factors is not None:
        bags.weights, bags.weight_stride = data_of(factors), given != 1
    return bounds, factors


cdef cnp.ndarray as_weight_type(array, RowLayout layout):
    if cnp.PyArray_TYPE(<cnp.ndarray?>array) != layout.weight_type:
        raise TypeError("the numbers do not have the embedding's dtype")
    return contiguous(array)


cdef inline floating weight_at(const floating* weights, Bags bags, size_t i) noexcept nogil:
    return 1 if weights == NULL else weights[i * bags.weight_stride]


cdef inline Mode mode_at(Bags bags, size_t bag) noexcept nogil:
    return bags.mode if bags.modes == NULL else <Mode>bags.modes[bag]


cdef inline double divisor_of(const floating* weights, Bags bags, size_t bag) noexcept nogil:
    cdef double total = 0, weight
    cdef int64_t i
    cdef Mode mode = mode_at(bags, bag)
    if mode == SUM:
        return 1
    for i in range(bags.splits[bag], bags.splits[bag + 1]):
        weight = weight_at(weights, bags, i)
        total += weight if mode == MEAN else weight * weight
    return total if mode == MEAN else sqrt(total)


cdef inline void combine(const Work* work, size_t bag, floating* total) noexcept nogil:
    cdef const floating* weights = <const floating*>work.bags.weights
    cdef floating divisor = divisor_of(weights, work.bags, bag)
    cdef const RowLayout* layout = &work.table.layout
    cdef size_t dim = layout.dim, i, k
    cdef const char* row
    memset(total, 0, dim * sizeof(floating))
    if divisor == 0:
        return
    for i in range(<size_t>work.bags.splits[bag], <size_t>work.bags.splits[bag + 1]):
        fetch_ahead(work, i, layout.state_offset)
        if work.rows[i] == NO_ROW:
            row = work.bags.default_row
            if row != NULL and weight_at(weights, work.bags, i) != 0:
                add_scaled(total, <const floating*>row, weight_at(weights, work.bags, i), dim)
            continue
        row = row_at(work.table, work.rows[i])
        if layout.stored_type == layout.weight_type:
            add_scaled(total, <const floating*>row, weight_at(weights, work.bags, i), dim)
        else:
            add_packed(total, row, weight_at(weights, work.bags, i), layout)
    for k in range(dim if divisor != 1 else 0):
        total[k] /= divisor


cdef inline void take_maxima(const Work* work, size_t bag, floating* greatest) noexcept nogil:
    """Max-pool a bag, skipping padding (weight 0). As in PyTorch, the first key wins a tie."""
    cdef const floating* weights = <const floating*>work.bags.weights
    cdef const RowLayout* layout = &work.table.layout
    cdef size_t dim = layout.dim, i, k
    cdef uint32_t* winners = NULL if work.bags.winners == NULL else work.bags.winners + bag * dim
    cdef const char* row
    cdef const floating* numbers
    cdef floating number
    cdef bint is_first = True, is_packed
    memset(greatest, 0, dim * sizeof(floating))
    if winners != NULL:
        memset(winners, 0xFF, dim * sizeof(uint32_t))
    for i in range(<size_t>work.bags.splits[bag], <size_t>work.bags.splits[bag + 1]):
        fetch_ahead(work, i, layout.state_offset)
        if weight_at(weights, work.bags, i) == 0:
            continue
        row = work.bags.default_row if work.rows[i] == NO_ROW else row_at(work.table, work.rows[i])
        is_packed = work.rows[i] != NO_ROW and layout.stored_type != layout.weight_type
        numbers = <const floating*>row
        if is_first or is_packed or row == NULL:
            for k in range(dim):
                number = unpacked(row, k, layout) if is_packed else 0 if row == NULL else numbers[k]
                if is_first or number > greatest[k]:
                    greatest[k] = number
                    if winners != NULL:
                        winners[k] = i
        else:  # the usual case, in loops that vectorise
            for k in range(dim if winners != NULL else 0):
                winners[k] += (<uint32_t>i - winners[k]) * (numbers[k] > greatest[k])
            for k in range(dim):
                greatest[k] = max(greatest[k], numbers[k])
        is_first = False


cdef void combine_rows(
    Matrix table, const uint32_t* rows, Bags bags, char* out, size_t out_stride
) noexcept nogil:
    """Pool each bag's rows. A divisor of 0 gives zeros."""
    cdef Work work
    work.table, work.rows, work.count = table, rows, bags.splits[bags.count]
    work.bags, work.out, work.out_stride = bags, out, out_stride
    cdef size_t chunk = 1 + rows_per_chunk(table) * bags.count // (work.count + bags.count + 1)
    run_in_chunks(combine_task(uses_vector_loops()), &work, bags.count, chunk)


cdef inline void merge(const Work* work, size_t row, floating* total) noexcept nogil:
    cdef size_t dim = work.table.layout.dim, first = work.firsts[row], i, k
    cdef const floating* gradient
    cdef const uint32_t* winners
    cdef uint32_t key
    cdef floating scale
    for i in range(first, work.firsts[row + 1]):
        if i + AHEAD < work.count:
            prefetch_row(
                work.source + work.uses[i + AHEAD].bag * work.source_stride, dim * sizeof(floating)
            )
        gradient = <const floating*>(work.source + work.uses[i].bag * work.source_stride)
        if work.bags.winners != NULL and mode_at(work.bags, work.uses[i].bag) == MAX:
            if i == first:
                memset(total, 0, dim * sizeof(floating))
            winners, key = work.bags.winners + work.uses[i].bag * dim, <uint32_t>work.uses[i].scale
            for k in range(dim):
                scale = gradient[k]
                total[k] += scale if winners[k] == key else 0
            continue
        scale = work.uses[i].scale
        if i > first:
            add_scaled(total, gradient, scale, dim)
            continue
        for k in range(dim):
            total[k] = scale * gradient[k]


cdef void sort_uses(const Work* work, const floating* weights, size_t distinct) noexcept nogil:
    """Group the uses by id, with a stable counting sort. Those of id -1 come before `firsts[0]`."""
    cdef const int64_t* ids = work.ids
    cdef size_t* ends = work.firsts + 1
    cdef size_t bag, i
    cdef double divisor, scale
    cdef bint is_max
    memset(work.firsts, 0, (distinct + 2) * sizeof(size_t))
    for i in range(work.count):
        ends[ids[i] + 1] += 1
    for i in range(distinct):
        ends[i + 1] += ends[i]
    for bag in range(work.bags.count):
        if work.bags.splits == NULL:
            work.uses[ends[ids[bag]]] = Use(bag, 1)
            ends[ids[bag]] += 1
            continue
        divisor, is_max = divisor_of(weights, work.bags, bag), mode_at(work.bags, bag) == MAX
        for i in range(<size_t>work.bags.splits[bag], <size_t>work.bags.splits[bag + 1]):
            scale = 0 if divisor == 0 else weight_at(weights, work.bags, i) / divisor
            work.uses[ends[ids[i]]] = Use(bag, <double>i if is_max else scale)
            ends[ids[i]] += 1


cdef size_t bytes_to_merge(size_t count, size_t distinct) noexcept nogil:
    return count * sizeof(Use) + (distinct + 2) * sizeof(size_t)


cdef void merge_rows(
    RowLayout layout, const int64_t* ids, size_t count, size_t distinct, Bags bags,
    const char* gradients, size_t gradient_stride, char* scratch, char* out,
) noexcept nogil:
    """Sum the gradients of each id. Without splits, `bags.count` is the number of keys."""
    cdef Work work
    work.table.layout, work.ids, work.count, work.bags = layout, ids, count, bags
    work.source, work.source_stride, work.out = gradients, gradient_stride, out
    work.uses, work.firsts, work.kernel = <Use*>scratch, <size_t*>(<Use*>scratch + count), SORT_USES
    run_chunk(&work, 0, distinct)
    run(MERGE, &work, distinct, rows_per_chunk(work.table))


cdef cnp.ndarray read_gradients(Work* work, cnp.ndarray gradients):
    """Point `work` at the gradients. They are copied unless contiguous or one broadcast row."""
    if cnp.PyArray_NDIM(gradients) != 2:
        raise ValueError("the gradients are not a matrix")
    work.table.layout = layout_of(gradients.descr, cnp.PyArray_DIM(gradients, 1), 0)
    work.bags.count = cnp.PyArray_DIM(gradients, 0)
    cdef bint repeats = cnp.PyArray_STRIDE(gradients, 0) == 0
    gradients = as_weight_type(gradients[:1] if repeats else gradients, work.table.layout)
    work.source = data_of(gradients)
    work.source_stride = 0 if repeats else work.table.layout.weight_bytes
    return gradients


def merge_gradients(
    cnp.ndarray ids not None, size_t distinct, cnp.ndarray gradients not None, splits=None,
    weights=None, Mode mode=SUM,
):
    """Sum the gradients of each id. `gradients` has a row per id given, or with `splits` per bag.

    The int64 `ids` must use every number below `distinct`, and no other thread may change them.
    """
    cdef Work work
    gradients, ids = read_gradients(&work, gradients), require_int64(ids, 1)
    cdef size_t bag_count = work.bags.count, count = cnp.PyArray_SIZE(ids), i
    work.ids = <int64_t*>data_of(ids)
    work.bags, work.count = bags_of(NULL, count, SUM), count
    if splits is not None:
        splits = read_bags(&work.bags, splits, weights, mode, count, work.table.layout)
    cdef bint fits = work.bags.count == bag_count and distinct <= count
    for i in range(count):
        fits &= <size_t>work.ids[i] < distinct
    if not fits:
        raise ValueError("the ids, the bags and the gradients do not fit each other")
    cdef cnp.ndarray totals = new_array(gradients.descr, (distinct, work.table.layout.dim))
    cdef Block block = Block(NULL, 0)
    if not reserve(&block, bytes_to_merge(count, distinct)):
        raise MemoryError
    cdef char* out = data_of(totals)
    cdef GilToken token = release_gil(count * work.table.layout.weight_bytes)
    merge_rows(
        work.table.layout, work.ids, count, distinct, work.bags, work.source, work.source_stride,
        block.data, out,
    )
    retake_gil(token)
    release(&block)
    return totals


cdef void bag_weight_gradients(const Work* work, size_t bag, floating* out) noexcept nogil:
    cdef const floating* weights = <const floating*>work.bags.weights
    cdef const floating* rows = <const floating*>work.table.data
    cdef const floating* gradient = <const floating*>(work.source + bag * work.source_stride)
    cdef size_t dim = work.table.layout.dim, i, k
    cdef size_t first = work.bags.splits[bag], stop = work.bags.splits[bag + 1]
    cdef double divisor = divisor_of(weights, work.bags, bag), total = 0, product, weight
    for i in range(first, stop):
        product = 0
        for k in range(dim):
            product += <double>gradient[k] * rows[i * dim + k]
        out[i] = product
        total += weight_at(weights, work.bags, i) * <double>out[i]
    for i in range(first, stop if work.bags.mode != SUM else first):
        weight = 1 if work.bags.mode == MEAN else weight_at(weights, work.bags, i) / divisor
        out[i] = 0 if divisor == 0 else (out[i] - weight * total / divisor) / divisor


def weight_gradients(
    cnp.ndarray rows not None, cnp.ndarray gradients not None, splits, weights, Mode mode
):
    """The gradient of each key's weight, from its row and the gradient of its bag."""
    cdef Work work
    gradients = read_gradients(&work, gradients)
    rows = as_weight_type(rows, work.table.layout)
    cdef size_t count = len(rows), bag_count = work.bags.count
    splits = read_bags(&work.bags, splits, weights, mode, count, work.table.layout)
    if (<object>rows).shape != (count, work.table.layout.dim) or work.bags.count != bag_count:
        raise ValueError("the rows, the bags and the gradients do not fit each other")
    cdef cnp.ndarray out = new_array(rows.descr, (count,))
    work.kernel, work.table.data, work.out = WEIGH, data_of(rows), data_of(out)
    cdef GilToken token = release_gil(count * work.table.layout.weight_bytes)
    run_chunk(&work, 0, bag_count)
    retake_gil(token)
    return out


cdef inline floating root(floating number) noexcept nogil:
    return sqrtf(number) if floating is float else sqrt(number)


cdef inline floating penalized(floating gradient, floating penalty, floating weight) noexcept nogil:
    return gradient + penalty * weight if penalty != 0 else gradient


cdef inline void step_ftrl(
    const Update* update, floating* weight, floating* squares, const floating* gradient, size_t dim,
    bint takes_roots,
) noexcept nogil:
    """With `takes_roots`, which is a constant at each call, the loop vectorises."""
    cdef floating rate = update.rate, start = update.start, penalty = update.penalty
    cdef floating l1 = update.l1, l2 = 2 * update.l2, g, before, after, quadratic, total
    cdef floating* linear = squares + dim
    cdef size_t k
    for k in range(dim):
        g, before = gradient[k], squares[k] + start
        squares[k] += g * g
        after = squares[k] + start
        before = root(before) if takes_roots else <floating>pow(before, update.power)
        after = root(after) if takes_roots else <floating>pow(after, update.power)
        total = linear[k] + (g + penalty * weight[k] - (after - before) / rate * weight[k])
        linear[k], quadratic = total, after / rate + l2
        quadratic = <floating>INFINITY if quadratic == 0 else quadratic  # so the weight becomes 0
        weight[k] = (max(min(total, l1), -l1) - total) / quadratic


cdef inline void step(const Work* work, char* row, const floating* gradient) noexcept nogil:
    """Apply the optimizer's rule to one row. `first`, `second` and `last` are its moments."""
    cdef Update update = work.update
    cdef floating rate = update.rate, eps = update.eps, start = update.start, kept = update.kept
    cdef floating share1 = 1 - update.beta1, share2 = 1 - update.beta2, momentum = update.beta1
    cdef floating undamped = 1 - update.dampening, penalty = update.penalty, g, spread
    cdef const RowLayout* layout = &work.table.layout
    cdef size_t dim = layout.dim, k
    cdef int rule = layout.rule
    cdef floating* weight = <floating*>row
    cdef floating* first = <floating*>(row + layout.state_offset)
    cdef floating* second
    cdef floating* last = <floating*>(row + layout.links_offset) - dim
    cdef double total = 0
    if rule == SGD:
        for k in range(dim):
            weight[k] -= rate * penalized(gradient[k], penalty, weight[k])
    elif rule == MOMENTUM_SGD:
        for k in range(dim):
            g = penalized(gradient[k], penalty, weight[k])
            first[k] = momentum * first[k] + undamped * g
            weight[k] -= rate * (g + momentum * first[k] if update.is_nesterov else first[k])
    elif rule == ADAGRAD:
        for k in range(dim):
            g = penalized(gradient[k], penalty, weight[k])
            first[k] += g * g
            weight[k] -= rate * (g / (root(first[k] + start) + eps))
    elif rule == ROWWISE_ADAGRAD:
        for k in range(dim):
            g = penalized(gradient[k], penalty, weight[k])
            total += g * g
        first[0] += <floating>(total / dim)
        rate /= root(first[0] + start) + eps
        for k in range(dim):
            weight[k] -= rate * penalized(gradient[k], penalty, weight[k])
    elif rule == ADAM:
        for k in range(dim):
            g = penalized(gradient[k], penalty, weight[k])
            first[k] += (g - first[k]) * share1
            last[k] += (g * g - last[k]) * share2
            weight[k] = weight[k] * kept - rate * (first[k] / (root(last[k]) + eps))
    elif rule == AMSGRAD:
        second = first + dim
        for k in range(dim):
            g = penalized(gradient[k], penalty, weight[k])
            first[k] += (g - first[k]) * share1
            second[k] += (g * g - second[k]) * share2
            last[k] = max(last[k], second[k])
            weight[k] = weight[k] * kept - rate * (first[k] / (root(last[k]) + eps))
    elif rule == FTRL:
        if rate != 0 and update.power == 0.5:
            step_ftrl(&update, weight, first, gradient, dim, True)
        elif rate != 0:
            step_ftrl(&update, weight, first, gradient, dim, False)
    else:
        second = first + dim
        for k in range(dim):
            g = penalized(gradient[k], penalty, weight[k])
            first[k] += (g * g - first[k]) * share2
            spread = first[k]
            if rule == CENTERED_RMSPROP or rule == CENTERED_MOMENTUM_RMSPROP:
                second[k] += (g - second[k]) * share2
                spread -= second[k] * second[k]
            g /= root(spread) + eps
            if rule == MOMENTUM_RMSPROP or rule == CENTERED_MOMENTUM_RMSPROP:
                g = momentum * last[k] + g
                last[k] = g
            weight[k] -= rate * g


cdef void update_rows(
    Matrix table, const uint32_t* rows, size_t count, const char* gradients, Update update
) noexcept nogil:
    """Take one optimizer step. No row may occur twice, since the rows are split over threads."""
    cdef Work work
    work.table, work.rows, work.count = table, rows, count
    work.source, work.update = gradients, update
    run(UPDATE, &work, count, rows_per_chunk(table))
