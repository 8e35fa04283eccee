"""Adds deltas to value rows, or keeps the lesser or the greater, for every numeric dtype."""

from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)

from mapkit._native.table.index cimport LOOKAHEAD
from mapkit._native.support.bfloat16 cimport BFloat16, narrow, widen
from mapkit._native.support.machine cimport prefetch


cdef extern from "Python.h" nogil:  # they touch no Python object unless a number overflows
    double PyFloat_Unpack2(const char* half, int is_little_endian)
    int PyFloat_Pack2(double number, char* half, int is_little_endian)


cdef struct Half:
    uint16_t bits


ctypedef fused number_t:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    Half
    BFloat16
    float
    double


cdef enum Operator:
    ADD
    MINIMUM
    MAXIMUM


cdef struct Reduction:
    Operator op
    char* table
    size_t row_bytes
    const uint32_t* rows
    size_t count
    const char* deltas
    size_t delta_step  # zero if one row of deltas serves every key


cdef inline void _reduce_half(Operator op, Half* total, const Half* delta) noexcept nogil:
    cdef double value = PyFloat_Unpack2(<char*>total, True)
    cdef double other = PyFloat_Unpack2(<char*>delta, True)
    if op == ADD:
        value += other
        value = copysign(INFINITY, value) if fabs(value) >= 65520 else value
        PyFloat_Pack2(value, <char*>total, True)
    elif other != other or (other < value if op == MINIMUM else other > value):
        total[0] = delta[0]


cdef inline void _reduce_bfloat16(
    Operator op, BFloat16* total, const BFloat16* delta
) noexcept nogil:
    cdef float value = widen(total[0]), other = widen(delta[0])
    if op == ADD:
        total[0] = narrow(value + other)
    elif other != other or (other < value if op == MINIMUM else other > value):
        total[0] = delta[0]


cdef inline bint _is_nan(number_t number) noexcept nogil:
    if number_t is float or number_t is double:
        return number != number
    else:
        return False


cdef inline void _reduce(number_t* table, Reduction job) noexcept nogil:
    cdef size_t width = job.row_bytes // sizeof(number_t), i, k
    cdef const number_t* deltas
    cdef number_t* row
    for i in range(job.count):
        if i + LOOKAHEAD < job.count:
            prefetch(table + job.rows[i + LOOKAHEAD] * width)
        row = table + job.rows[i] * width
        deltas = <const number_t*>(job.deltas + i * job.delta_step)
        if number_t is Half:
            for k in range(width):
                _reduce_half(job.op, row + k, deltas + k)
        elif number_t is BFloat16:
            for k in range(width):
                _reduce_bfloat16(job.op, row + k, deltas + k)
        elif job.op == ADD:
            for k in range(width):
                row[k] += deltas[k]
        elif job.op == MINIMUM:  # as in NumPy, NaN wins
            for k in range(width):
                row[k] = deltas[k] if deltas[k] < row[k] or _is_nan(deltas[k]) else row[k]
        else:
            for k in range(width):
                row[k] = deltas[k] if deltas[k] > row[k] or _is_nan(deltas[k]) else row[k]


cdef inline void reduce_rows(Reduction job, char kind, size_t number_bytes) noexcept nogil:
    """`kind` is NumPy's, so V for bfloat16.

    Complex numbers add as two floats, and signed integers as unsigned.
    """
    if kind == b"V":
        _reduce(<BFloat16*>job.table, job)
    elif kind in b"fc":
        if number_bytes == 2:
            _reduce(<Half*>job.table, job)
        elif number_bytes == 4:
            _reduce(<float*>job.table, job)
        else:
            _reduce(<double*>job.table, job)
    elif kind == b"u" or job.op == ADD:
        if number_bytes == 1:
            _reduce(<uint8_t*>job.table, job)
        elif number_bytes == 2:
            _reduce(<uint16_t*>job.table, job)
        elif number_bytes == 4:
            _reduce(<uint32_t*>job.table, job)
        else:
            _reduce(<uint64_t*>job.table, job)
    elif number_bytes == 1:
        _reduce(<int8_t*>job.table, job)
    elif number_bytes == 2:
        _reduce(<int16_t*>job.table, job)
    elif number_bytes == 4:
        _reduce(<int32_t*>job.table, job)
    else:
        _reduce(<int64_t*>job.table, job)
