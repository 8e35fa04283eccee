"""The loops over a categorical column's codes. The code -1 stands for the last category."""

cimport numpy as cnp
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint32_t
from libc.string cimport memset

from mapkit._native.support.arrays cimport contiguous, data_of, new_array
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.threads cimport run_in_chunks
from mapkit._native.table.index cimport BLOCK, LOOKAHEAD, NO_ROW
from mapkit._native.table.rows cimport gather

cnp.import_array()

ctypedef fused code_t:
    int8_t
    int16_t
    int32_t
    int64_t

cdef enum:
    CODES_PER_CHUNK = 32 * BLOCK

cdef cnp.dtype INT64 = cnp.dtype("int64")


cdef struct Codes:
    const char* data
    size_t width
    size_t categories
    bint has_stray  # whether a code was out of range; it is read as the last category


cdef struct Spread:
    Codes codes
    const char* values
    size_t row_bytes
    char* out


cdef inline bint widen(
    const code_t* codes, size_t count, int64_t last, uint32_t* out
) noexcept nogil:
    cdef bint has_stray = False
    cdef code_t code, highest = min(last, <int64_t>((<size_t>1 << 8 * sizeof(code_t) - 1) - 1))
    cdef size_t i
    for i in range(count):
        code = codes[i]
        has_stray |= (code < -1) | (code > highest)
        out[i] = <uint32_t>last if (code < 0) | (code > highest) else <uint32_t>code
    return has_stray


cdef void read_block(Codes* codes, size_t start, size_t count, uint32_t* out) noexcept nogil:
    cdef const char* first = codes.data + start * codes.width
    cdef int64_t last = codes.categories - 1
    cdef bint has_stray
    if codes.width == 1:
        has_stray = widen(<const int8_t*>first, count, last, out)
    elif codes.width == 2:
        has_stray = widen(<const int16_t*>first, count, last, out)
    elif codes.width == 4:
        has_stray = widen(<const int32_t*>first, count, last, out)
    else:
        has_stray = widen(<const int64_t*>first, count, last, out)
    if has_stray:
        codes.has_stray = True


cdef Codes codes_of(cnp.ndarray array, size_t categories) except *:
    if not cnp.PyArray_ISSIGNED(array) or not 0 < categories < NO_ROW:
        raise ValueError("codes are signed integers, and need a category")
    return Codes(data_of(array), cnp.PyArray_ITEMSIZE(array), categories, False)


cdef int check(const Codes* codes) except -1:
    if codes.has_stray:
        raise ValueError("a code lies outside its categories")
    return 0


cdef void spread_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Spread* job = <Spread*>context
    cdef uint32_t[BLOCK + LOOKAHEAD] rows
    cdef size_t count
    while start < stop:
        count = min(<size_t>BLOCK, stop - start)
        read_block(&job.codes, start, count, rows)
        memset(rows + count, 0, LOOKAHEAD * sizeof(uint32_t))
        gather(
            job.values, job.row_bytes, job.codes.categories, rows, count, "", 0,
            job.out + start * job.row_bytes,
        )
        start += count


def spread(cnp.ndarray values not None, cnp.ndarray codes not None, cnp.ndarray out=None):
    """`values[codes]`, without first widening all the codes. For numbers, `out` may be given."""
    if cnp.PyArray_TYPE(values) == cnp.NPY_OBJECT:
        return values[codes]
    values, codes = contiguous(values), contiguous(codes)
    cdef size_t categories = len(values), count = cnp.PyArray_SIZE(codes)
    cdef Spread job = Spread(codes_of(codes, categories), data_of(values), 0, NULL)
    shape = (<object>codes).shape + (<object>values).shape[1:]
    if out is None:
        out = new_array(values.descr, shape)
    elif (<object>out).shape != shape or out.descr != values.descr or not cnp.PyArray_ISCARRAY(out):
        raise ValueError("the result does not fit `out`")
    job.row_bytes, job.out = cnp.PyArray_NBYTES(values) // categories, data_of(out)
    cdef GilToken token = release_gil(cnp.PyArray_NBYTES(out))
    run_in_chunks(spread_chunk, &job, count, CODES_PER_CHUNK)
    retake_gil(token)
    check(&job.codes)
    return out


def tally(cnp.ndarray codes not None, size_t categories):
    """The categories that occur, in order of first occurrence, and the count of each."""
    codes = contiguous(codes)
    cdef Codes reader = codes_of(codes, categories)
    cdef cnp.ndarray order = new_array(INT64, (categories,))
    cdef cnp.ndarray counts = new_array(INT64, (categories,))
    cdef int64_t* seen = <int64_t*>data_of(order)
    cdef int64_t* totals = <int64_t*>memset(data_of(counts), 0, 8 * categories)
    cdef size_t stop = cnp.PyArray_SIZE(codes), start = 0, distinct = 0, count, i
    cdef uint32_t[BLOCK] rows
    cdef GilToken token = release_gil(8 * stop)
    while start < stop:
        count = min(<size_t>BLOCK, stop - start)
        read_block(&reader, start, count, rows)
        for i in range(count):
            if totals[rows[i]] == 0:
                seen[distinct] = rows[i]
                distinct += 1
            totals[rows[i]] += 1
        start += count
    retake_gil(token)
    check(&reader)
    return order[:distinct], counts[order[:distinct]]
