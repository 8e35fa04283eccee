"""Splits text into lines and columns, and parses columns of numbers."""

cimport numpy as cnp
from libc.stdint cimport UINT64_MAX, int64_t, uint64_t
from libc.stdlib cimport strtod, strtof
from libc.string cimport memchr, memcmp

from mapkit._native.arrays cimport data_of, new_array
from mapkit._native.strings cimport Strings

import numpy as np

from mapkit._violation import Violation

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


cpdef enum:
    WHOLE_LINE = -2
    LINE_NUMBER = -1


cdef struct Text:
    const char* start
    const char* stop


# A program's own locale may have a decimal comma.
cdef locale_t C_LOCALE = newlocale(LC_ALL_MASK, "C", NULL)


cdef inline const char* find(Text text, const char* needle, Py_ssize_t length) noexcept:
    """The first occurrence of `needle`, or the end of the text."""
    cdef const char* at = text.start
    while text.stop - at >= length:
        at = <const char*>memchr(at, needle[0], text.stop - at - length + 1)
        if at == NULL:
            break
        if length == 1 or memcmp(at, needle, length) == 0:
            return at
        at += 1
    return text.stop


cdef int add_field(Strings column, int64_t index, Text line, bytes delimiter) except -1:
    """Append column `index` of the line. Returns 0 if the line has too few."""
    cdef int64_t _
    if index == LINE_NUMBER:
        return 1
    if index != WHOLE_LINE:
        for _ in range(index):
            line.start = find(line, delimiter, len(delimiter))
            if line.start == line.stop:
                return 0
            line.start += len(delimiter)
        line.stop = find(line, delimiter, len(delimiter))
    if not column.append(line.start, line.stop - line.start):
        raise MemoryError
    return 1


def split_columns(
    path, bytes content not None, int64_t key_index, int64_t value_index, bytes delimiter not None,
    int64_t limit,
):
    """The key and value fields of up to `limit` entries (-1 for all), and their lines from 0."""
    if not delimiter:
        raise ValueError("the delimiter is empty")
    cdef bytes newline = b"\n" if b"\n" in content else b"\r"
    cdef Text rest = Text(content, <const char*>content + len(content)), line
    cdef cnp.ndarray numbers = new_array(np.dtype(np.int64), (content.count(newline) + 1,))
    cdef Strings keys = Strings(), values = Strings()
    cdef int64_t number = -1, count = 0, first_blank = -1
    while rest.start < rest.stop and count != limit:
        number += 1
        line = Text(rest.start, find(rest, newline, 1))
        rest.start = line.stop + 1
        if line.stop > line.start and (line.stop - 1)[0] == b"\r":
            line.stop -= 1
        if line.stop == line.start:
            if first_blank < 0:
                first_blank = number
            continue
        if first_blank >= 0 and LINE_NUMBER in (key_index, value_index):
            raise Violation("no_blank_line", path, first_blank + 1)
        if not (
            add_field(keys, key_index, line, delimiter)
            and add_field(values, value_index, line, delimiter)
        ):
            text = line.start[:line.stop - line.start]
            needed = <object>max(key_index, value_index) + 1
            raise Violation(
                "enough_columns", path, number + 1, text, needed, text.count(delimiter) + 1
            )
        (<int64_t*>data_of(numbers))[count] = number
        count += 1
    return keys, values, numbers[:count]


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
    """The column as numbers, cut short at the first field that is not a float."""
    cdef cnp.ndarray out = new_array(np.dtype(np.float64), (column.count,))
    cdef double* numbers = <double*>data_of(out)
    cdef bint single = dtype == np.float32  # rounding twice, through a double, can be off by one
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
            i += 1
    finally:
        uselocale(previous)
    with np.errstate(over="ignore"):
        return out[:i].astype(dtype)
