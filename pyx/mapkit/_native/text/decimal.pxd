"""Writes an integer in decimal, which is the form in which TensorFlow hashes it."""

from libc.stdint cimport uint64_t

cdef enum:
    MOST_DIGITS = 20  # with the sign


cdef inline char* write_decimal(uint64_t word, bint is_signed, char* end) noexcept nogil:
    """Write the digits just before `end`, and give their start."""
    cdef bint is_negative = is_signed and word >> 63
    cdef uint64_t magnitude = -word if is_negative else word
    cdef char* start = end
    while magnitude or start == end:
        start -= 1
        start[0] = <char>b"0" + magnitude % 10
        magnitude //= 10
    if is_negative:
        start -= 1
        start[0] = b"-"
    return start
