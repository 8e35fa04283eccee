"""The loops of a sparse sum, of its gradient and of a sparse softmax.

A sum merges two sorted lists of indices in two passes, each split into pieces for the threads. The
first pass compares indices, and writes a byte for each entry of the sum that says which operands
have it. The second copies and adds as those bytes say. Neither pass branches on the data, since
such branches would be mispredicted. Only the bytes steer the second pass, so it stays in bounds
even if another thread changes the indices.
"""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY, exp
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from mapkit._native.support.arrays cimport data_of, new_array, require_int64, require_size
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.machine cimport select
from mapkit._native.support.threads cimport run_in_chunks

cnp.import_array()

ctypedef fused part_t:  # a number, or half of a complex one
    float
    double
    uint64_t

cdef enum:
    FROM_A = 1
    FROM_B = 2
    PIECE = 1 << 13  # entries of the longer operand, few enough to stay in cache for the merge
    PIECES_PER_CHUNK = 8


cdef struct Operand:
    const uint64_t* indices
    const char* values
    size_t count


cdef struct Piece:  # a range of both operands, which ends where the next piece starts
    size_t a_start
    size_t b_start
    size_t out_start
    size_t out_count
    bint is_valid


cdef struct Merge:
    size_t a_next
    size_t a_stop
    size_t b_next
    size_t b_stop
    uint8_t* source


cdef struct Sum:
    Operand a
    Operand b
    const uint64_t* shape
    size_t rank
    int type_number
    Piece* pieces
    uint8_t* sources  # those of a piece start at its a_start + b_start
    uint64_t* out_indices
    char* out_values
    uint8_t* out_is_shared  # NULL unless it is wanted


cdef inline bint precedes(const uint64_t* x, const uint64_t* y, size_t rank) noexcept nogil:
    cdef bint is_less = False
    cdef size_t axis
    for axis in range(rank, 0, -1):  # a size is below 2**63, so adding 1 to an index cannot wrap
        is_less = x[axis - 1] < y[axis - 1] + <uint64_t>is_less
    return is_less


cdef inline bint ascends_inside(
    const uint64_t* indices, size_t start, size_t stop, const uint64_t* shape, size_t rank
) noexcept nogil:
    cdef bint is_valid = True
    cdef size_t entry, axis
    for entry in range(start, stop):
        for axis in range(rank):
            is_valid &= indices[entry * rank + axis] < shape[axis]
        if entry > 0:
            is_valid &= precedes(indices + (entry - 1) * rank, indices + entry * rank, rank)
    return is_valid


cdef size_t count_before(Operand operand, const uint64_t* index, size_t rank) noexcept nogil:
    cdef size_t low = 0, high = operand.count, middle
    while low < high:
        middle = (low + high) // 2
        if precedes(operand.indices + middle * rank, index, rank):
            low = middle + 1
        else:
            high = middle
    return low


cdef bint cut_pieces(Sum* job, size_t count) noexcept nogil:
    """Cut both operands at the same indices. False if the cuts show that they are not sorted."""
    cdef Piece* piece = job.pieces
    cdef size_t n, start
    piece[0].a_start = piece[0].b_start = 0
    for n in range(1, count):
        start = n * PIECE
        if start >= max(job.a.count, job.b.count):  # an empty piece completes the last pair
            piece[n].a_start, piece[n].b_start = job.a.count, job.b.count
        elif job.a.count >= job.b.count:
            piece[n].a_start = start
            piece[n].b_start = count_before(job.b, job.a.indices + start * job.rank, job.rank)
        else:
            piece[n].a_start = count_before(job.a, job.b.indices + start * job.rank, job.rank)
            piece[n].b_start = start
        if piece[n].a_start < piece[n - 1].a_start or piece[n].b_start < piece[n - 1].b_start:
            return False
    piece[count].a_start, piece[count].b_start = job.a.count, job.b.count
    return True


cdef inline Merge start_merge(Sum job, Piece* piece, size_t rank) noexcept nogil:
    piece.is_valid = (
        ascends_inside(job.a.indices, piece.a_start, piece[1].a_start, job.shape, rank)
        and ascends_inside(job.b.indices, piece.b_start, piece[1].b_start, job.shape, rank)
    )
    return Merge(
        piece.a_start, piece[1].a_start, piece.b_start, piece[1].b_start,
        job.sources + piece.a_start + piece.b_start,
    )


cdef inline size_t safe_steps(Merge merge) noexcept nogil:
    return min(merge.a_stop - merge.a_next, merge.b_stop - merge.b_next)


cdef inline void step(Sum job, Merge* merge, size_t rank) noexcept nogil:
    cdef const uint64_t* a_index = job.a.indices + merge.a_next * rank
    cdef const uint64_t* b_index = job.b.indices + merge.b_next * rank
    cdef size_t takes_a = not precedes(b_index, a_index, rank)
    cdef size_t takes_b = not precedes(a_index, b_index, rank)
    takes_b |= takes_a ^ 1  # in case an index changed between the two comparisons
    merge.source[0] = takes_a * FROM_A + takes_b * FROM_B
    merge.source += 1
    merge.a_next += takes_a
    merge.b_next += takes_b


cdef inline void finish_merge(Sum job, Piece* piece, Merge merge, size_t rank) noexcept nogil:
    while safe_steps(merge):
        step(job, &merge, rank)
    cdef size_t a_rest = merge.a_stop - merge.a_next, b_rest = merge.b_stop - merge.b_next
    memset(merge.source, FROM_A if a_rest else FROM_B, a_rest + b_rest)
    piece.out_count = merge.source + a_rest + b_rest - (job.sources + piece.a_start + piece.b_start)


cdef inline void plan_pair(Sum job, Piece* pair, size_t rank) noexcept nogil:
    """Merge two pieces in lockstep. Each step depends on the last, so two merges overlap well."""
    cdef Merge first = start_merge(job, pair, rank), second = start_merge(job, pair + 1, rank)
    cdef size_t steps = 1, _
    while steps:
        steps = min(safe_steps(first), safe_steps(second))
        for _ in range(steps):
            step(job, &first, rank)
            step(job, &second, rank)
    finish_merge(job, pair, first, rank)
    finish_merge(job, pair + 1, second, rank)


cdef void plan_pairs(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Sum job = (<Sum*>context)[0]
    cdef size_t n
    for n in range(start, stop):
        if job.rank == 2:
            plan_pair(job, job.pieces + 2 * n, 2)
        else:
            plan_pair(job, job.pieces + 2 * n, job.rank)


cdef inline void write_entries(
    Sum job, Piece piece, size_t rank, part_t* values, size_t parts
) noexcept nogil:
    cdef const uint8_t* sources = job.sources + piece.a_start + piece.b_start
    cdef const uint64_t* a_index = job.a.indices + piece.a_start * rank
    cdef const uint64_t* b_index = job.b.indices + piece.b_start * rank
    cdef const part_t* a_value = <const part_t*>job.a.values + piece.a_start * parts
    cdef const part_t* b_value = <const part_t*>job.b.values + piece.b_start * parts
    cdef uint64_t* indices = job.out_indices + piece.out_start * rank
    cdef const part_t* left
    cdef const part_t* right
    cdef size_t n, part, takes_a, takes_b
    cdef part_t[2] nothing
    nothing[0] = nothing[1] = <part_t>-0.0  # adding 0.0 would change the sign of -0.0
    values += piece.out_start * parts
    for n in range(piece.out_count):
        takes_a, takes_b = sources[n] & FROM_A, sources[n] >> 1
        memcpy(indices + n * rank, select(takes_a, <char*>a_index, <char*>b_index), 8 * rank)
        left = <const part_t*>select(takes_a, <char*>a_value, <char*>nothing)
        right = <const part_t*>select(takes_b, <char*>b_value, <char*>nothing)
        for part in range(parts):
            values[n * parts + part] = left[part] + right[part]
        a_index += takes_a * rank
        b_index += takes_b * rank
        a_value += takes_a * parts
        b_value += takes_b * parts
    if job.out_is_shared != NULL:
        for n in range(piece.out_count):
            job.out_is_shared[piece.out_start + n] = sources[n] == FROM_A | FROM_B


cdef inline void write_piece(Sum job, Piece piece, size_t rank) noexcept nogil:
    if job.type_number == cnp.NPY_FLOAT32:
        write_entries(job, piece, rank, <float*>job.out_values, 1)
    elif job.type_number == cnp.NPY_FLOAT64:
        write_entries(job, piece, rank, <double*>job.out_values, 1)
    elif job.type_number == cnp.NPY_COMPLEX64:
        write_entries(job, piece, rank, <float*>job.out_values, 2)
    elif job.type_number == cnp.NPY_COMPLEX128:
        write_entries(job, piece, rank, <double*>job.out_values, 2)
    else:
        write_entries(job, piece, rank, <uint64_t*>job.out_values, 1)


cdef void write_pieces(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Sum job = (<Sum*>context)[0]
    cdef size_t n
    for n in range(start, stop):
        if job.rank == 2:
            write_piece(job, job.pieces[n], 2)
        else:
            write_piece(job, job.pieces[n], job.rank)


cdef tuple read_operand(Operand* operand, cnp.ndarray indices, cnp.ndarray values, size_t rank):
    """Point `operand` at the arrays, and return what keeps them alive."""
    operand.count = len(indices)
    indices = require_size(require_int64(indices, 2), operand.count * rank)
    values = require_size(values, operand.count)
    operand.indices, operand.values = <uint64_t*>data_of(indices), data_of(values)
    return indices, values


def add_sorted(
    cnp.ndarray a_indices not None, cnp.ndarray a_values not None, cnp.ndarray b_indices not None,
    cnp.ndarray b_values not None, cnp.ndarray shape not None, bint flags_shared,
):
    """Return the sum's indices and values, and if asked a mask of the entries in both operands.

    Gives None unless each operand is inside the shape, in row-major order and without repeats.
    """
    cdef Sum job
    job.type_number = cnp.PyArray_TYPE(a_values)
    if job.type_number != cnp.PyArray_TYPE(b_values) or job.type_number not in (
        cnp.NPY_FLOAT32, cnp.NPY_FLOAT64, cnp.NPY_UINT64, cnp.NPY_COMPLEX64, cnp.NPY_COMPLEX128
    ):
        raise TypeError("the values are not of one dtype that sums are made in")
    shape = require_int64(shape, 1)
    job.shape, job.rank = <uint64_t*>data_of(shape), len(shape)
    _a_arrays = read_operand(&job.a, a_indices, a_values, job.rank)
    _b_arrays = read_operand(&job.b, b_indices, b_values, job.rank)
    cdef size_t count = 2 * (max(job.a.count, job.b.count) // (2 * PIECE) + 1)  # of pieces
    cdef size_t work = (job.a.count + job.b.count) * 8 * (job.rank + 1), total = 0, n
    cdef cnp.ndarray pieces = new_array(cnp.dtype("uint64"), (count + 1, sizeof(Piece) // 8 + 1))
    cdef cnp.ndarray sources = new_array(cnp.dtype("uint8"), (job.a.count + job.b.count,))
    job.pieces, job.sources = <Piece*>data_of(pieces), <uint8_t*>data_of(sources)
    if not cut_pieces(&job, count):
        return None
    cdef GilToken token = release_gil(work)
    run_in_chunks(plan_pairs, &job, count // 2, PIECES_PER_CHUNK // 2)
    retake_gil(token)
    for n in range(count):
        if not job.pieces[n].is_valid:
            return None
        job.pieces[n].out_start = total
        total += job.pieces[n].out_count
    cdef cnp.ndarray indices = new_array(cnp.dtype("int64"), (total, job.rank))
    cdef cnp.ndarray values = new_array(a_values.descr, (total,))
    cdef cnp.ndarray is_shared = new_array(cnp.dtype("bool"), (total,)) if flags_shared else None
    job.out_indices, job.out_values = <uint64_t*>data_of(indices), data_of(values)
    job.out_is_shared = <uint8_t*>data_of(is_shared) if flags_shared else NULL
    token = release_gil(work)
    # The chunks are long, so that two threads seldom fault on one huge page of the result.
    run_in_chunks(write_pieces, &job, count, max(<size_t>PIECES_PER_CHUNK, count // 16))
    retake_gil(token)
    return indices, values, is_shared


def locate_sorted(cnp.ndarray wanted not None, cnp.ndarray known not None):
    """For each index in `wanted`, its first position in `known`, or -1. Both must be sorted."""
    wanted = require_int64(wanted, 2)
    cdef size_t count = wanted.shape[0], rank = wanted.shape[1], known_count = len(known)
    known = require_size(require_int64(known, 2), known_count * rank)
    cdef cnp.ndarray positions = new_array(cnp.dtype("int64"), (count,))
    cdef int64_t* out = <int64_t*>data_of(positions)
    cdef const uint64_t* x = <uint64_t*>data_of(wanted)
    cdef const uint64_t* y = <uint64_t*>data_of(known)
    cdef size_t i = 0, j = 0, is_behind
    cdef GilToken token = release_gil(8 * rank * (count + known_count))
    while i < count and j < known_count:
        is_behind = precedes(y + j * rank, x + i * rank, rank)
        out[i] = <int64_t>j | -<int64_t>precedes(x + i * rank, y + j * rank, rank)
        i += 1 - is_behind
        j += is_behind
    memset(out + i, 0xFF, (count - i) * sizeof(int64_t))
    retake_gil(token)
    return positions


def flag_firsts(cnp.ndarray indices not None):
    """Whether each index is the first, or differs from the one before."""
    indices = require_int64(indices, 2)
    cdef size_t count = indices.shape[0], rank = indices.shape[1], entry, axis
    cdef cnp.ndarray flags = new_array(cnp.dtype("bool"), (count,))
    cdef uint8_t* out = <uint8_t*>data_of(flags)
    cdef const uint64_t* data = <uint64_t*>data_of(indices)
    cdef bint differs
    cdef GilToken token = release_gil(8 * rank * count)
    for entry in range(count):
        differs = entry == 0
        for axis in range(rank if entry else 0):
            differs |= data[entry * rank + axis] != data[(entry - 1) * rank + axis]
        out[entry] = differs
    retake_gil(token)
    return flags


cdef inline void normalise(const floating* logits, double* out, size_t count) noexcept nogil:
    cdef double peak = -INFINITY, total = 0
    cdef size_t n
    for n in range(count):
        if logits[n] > peak:
            peak = logits[n]
    for n in range(count):
        if logits[n] == -INFINITY:
            out[n] = 0
        else:  # inf - inf is NaN, so the peak is not subtracted from itself
            out[n] = 1 if logits[n] == peak else exp(logits[n] - peak)
        total += out[n]
    for n in range(count if total != 0 else 0):
        out[n] /= total


def softmax_runs(cnp.ndarray logits not None, cnp.ndarray is_first not None):
    """In float64, the softmax of each run of logits. A flag marks the start of a run."""
    cdef size_t count = len(logits), start = 0, stop
    cdef int type_number = cnp.PyArray_TYPE(logits)
    if type_number not in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64):
        raise TypeError("the logits are not float32 or float64")
    logits, is_first = require_size(logits, count), require_size(is_first, count)
    cdef cnp.ndarray weights = new_array(cnp.dtype("float64"), (count,))
    cdef double* out = <double*>data_of(weights)
    cdef const char* flags = data_of(is_first)
    cdef const char* data = data_of(logits)
    cdef GilToken token = release_gil(32 * count)
    for stop in range(1, count + 1):
        if stop == count or flags[stop]:
            if type_number == cnp.NPY_FLOAT32:
                normalise(<const float*>data + start, out + start, stop - start)
            else:
                normalise(<const double*>data + start, out + start, stop - start)
            start = stop
    retake_gil(token)
    return weights
