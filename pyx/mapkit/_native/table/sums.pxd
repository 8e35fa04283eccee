"""Adds deltas to value rows, for every numeric dtype."""

from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from mapkit._native.table.index cimport LOOKAHEAD
from mapkit._native.support.machine cimport prefetch


cdef extern from "Python.h" nogil:  # they touch no Python object unless a number overflows
    double PyFloat_Unpack2(const char* half, int is_little_endian)
    int PyFloat_Pack2(double number, char* half, int is_little_endian)


cdef struct Half:
    uint16_t bits


ctypedef fused number_t:  # signed integers add as unsigned ones, and complex as two floats
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    Half
    float
    double


cdef struct Sums:
    char* table
    size_t row_bytes
    const uint32_t* rows
    size_t count
    const char* deltas
    size_t delta_step  # zero if one row of deltas serves every key


cdef inline void _add_half(Half* total, const Half* delta) noexcept nogil:
    cdef double exact = PyFloat_Unpack2(<char*>total, True) + PyFloat_Unpack2(<char*>delta, True)
    PyFloat_Pack2(copysign(INFINITY, exact) if fabs(exact) >= 65520 else exact, <char*>total, True)


cdef inline void _add_rows(number_t* table, Sums sums) noexcept nogil:
    cdef size_t width = sums.row_bytes // sizeof(number_t), i, k
    cdef const number_t* deltas
    cdef number_t* row
    for i in range(sums.count):
        if i + LOOKAHEAD < sums.count:
            prefetch(table + sums.rows[i + LOOKAHEAD] * width)
        row = table + sums.rows[i] * width
        deltas = <const number_t*>(sums.deltas + i * sums.delta_step)
        for k in range(width):
            if number_t is Half:
                _add_half(row + k, deltas + k)
            else:
                row[k] += deltas[k]


cdef inline void add_rows(Sums sums, bint is_float, size_t number_bytes) noexcept nogil:
    if number_bytes == 1:
        _add_rows(<uint8_t*>sums.table, sums)
    elif number_bytes == 2 and is_float:
        _add_rows(<Half*>sums.table, sums)
    elif number_bytes == 2:
        _add_rows(<uint16_t*>sums.table, sums)
    elif number_bytes == 4 and is_float:
        _add_rows(<float*>sums.table, sums)
    elif number_bytes == 4:
        _add_rows(<uint32_t*>sums.table, sums)
    elif is_float:
        _add_rows(<double*>sums.table, sums)
    else:
        _add_rows(<uint64_t*>sums.table, sums)
