"""Parses columns of text as numbers, and writes integers as text."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.stdint cimport UINT64_MAX, uint64_t
from libc.stdlib cimport strtod, strtof

from mapkit._native.support.arrays cimport data_of, items, new_array
from mapkit._native.text.decimal cimport MOST_DIGITS, write_decimal
from mapkit._native.text.strings cimport Strings, with_room

import numpy as np

cnp.import_array()


cdef extern from *:
    """
    #include <locale.h>
    #ifdef __APPLE__
    #include <xlocale.h>
    #endif
    """
    ctypedef void* locale_t
    int LC_ALL_MASK
    locale_t newlocale(int mask, const char* name, locale_t base)
    locale_t uselocale(locale_t locale)


cdef struct Text:
    const char* start
    const char* stop


# A program's own locale may have a decimal comma.
cdef locale_t C_LOCALE = newlocale(LC_ALL_MASK, "C", NULL)


cdef inline bint is_space(char character) noexcept:
    return character == b" " or b"\t" <= character <= b"\r"


cdef inline Text stripped(Strings column, size_t i) noexcept:
    cdef Text text = Text(
        column.data.data + column.offsets()[i], column.data.data + column.offsets()[i + 1]
    )
    while text.start < text.stop and is_space(text.start[0]):
        text.start += 1
    while text.start < text.stop and is_space((text.stop - 1)[0]):
        text.stop -= 1
    return text


cdef bint parse_integer(Text text, uint64_t lowest, uint64_t highest, uint64_t* out) noexcept:
    """Parse a decimal integer from -`lowest` to `highest`."""
    cdef bint negative = text.start < text.stop and text.start[0] == b"-"
    cdef uint64_t magnitude = 0, digit
    if negative or (text.start < text.stop and text.start[0] == b"+"):
        text.start += 1
    if text.start == text.stop:
        return False
    while text.start < text.stop:
        digit = text.start[0] - <char>b"0"
        if digit > 9 or magnitude > (UINT64_MAX - digit) // 10:
            return False
        magnitude = magnitude * 10 + digit
        text.start += 1
    out[0] = -magnitude if negative else magnitude
    return magnitude <= (lowest if negative else highest)


def parse_integers(Strings column not None, dtype):
    """The column as numbers, cut short at the first field that is not a valid `dtype`."""
    cdef cnp.ndarray out = new_array(np.dtype(np.uint64), (column.count,))
    cdef uint64_t lowest = -np.iinfo(dtype).min, highest = np.iinfo(dtype).max
    cdef uint64_t* numbers = <uint64_t*>data_of(out)
    cdef size_t i = 0
    while i < column.count and parse_integer(stripped(column, i), lowest, highest, numbers + i):
        i += 1
    return out[:i].astype(dtype)


def parse_floats(Strings column not None, dtype):
    """The column as numbers, cut short at the first field that is not a valid `dtype`.

    Also gives whether that field is a finite number that would become infinite.
    """
    cdef cnp.ndarray out = new_array(np.dtype(np.float64), (column.count,))
    cdef double* numbers = <double*>data_of(out)
    cdef bint single = dtype == np.float32  # rounding twice, through a double, can be off by one
    cdef double too_large = 65520 if dtype == np.float16 else INFINITY  # the least to round to inf
    cdef bint overflows = False
    cdef bytes field
    cdef Text text
    cdef char* stop
    cdef size_t i = 0
    cdef locale_t previous = uselocale(C_LOCALE)
    try:
        while i < column.count:
            text = stripped(column, i)
            field = text.start[:text.stop - text.start]  # ends in NUL, as strtod needs
            numbers[i] = strtof(field, &stop) if single else strtod(field, &stop)
            if not field or stop != <char*>field + len(field):
                break
            overflows = fabs(numbers[i]) >= too_large and b"inf" not in field.lower()
            if overflows:
                break
            i += 1
    finally:
        uselocale(previous)
    return out[:i].astype(dtype), overflows


def write_integers(cnp.ndarray integers not None):
    """Each one in decimal."""
    cdef bint is_signed = cnp.PyArray_ISSIGNED(integers)
    cdef size_t count = cnp.PyArray_SIZE(integers), i
    cdef cnp.ndarray words = items(integers.astype(np.uint64), count)
    cdef Strings texts = with_room(count, 0)
    cdef char[MOST_DIGITS] digits
    cdef char* end = digits + sizeof(digits)
    cdef const char* start
    for i in range(count):
        start = write_decimal((<uint64_t*>data_of(words))[i], is_signed, end)
        if not texts.append(start, end - start):
            raise MemoryError
    return texts
