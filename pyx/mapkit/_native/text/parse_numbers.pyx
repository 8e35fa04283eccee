"""Parses columns of text as numbers, and writes integers as text."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, isinf
from libc.stdint cimport UINT64_MAX, int64_t, uint64_t
from libc.stdlib cimport strtod, strtof

from mapkit._native.support.arrays cimport data_of, new_array, require_size
from mapkit._native.text.decimal cimport MOST_DIGITS, write_decimal
from mapkit._native.text.span cimport Text, bytes_of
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


# A program's own locale may have a decimal comma.
cdef locale_t C_LOCALE = newlocale(LC_ALL_MASK, "C", NULL)
# From here up, a spreadsheet writes an integer with an exponent, and drops most of its digits.
cdef uint64_t ABBREVIATED = 100_000_000_000
cdef int64_t HUGE_EXPONENT = 1 << 40  # larger than any field's number of digits


cdef inline bint is_space(char character) noexcept:
    return character == b" " or b"\t" <= character <= b"\r"


cdef inline Text stripped(Text text) noexcept:
    while text.start < text.stop and is_space(text.start[0]):
        text.start += 1
    while text.start < text.stop and is_space((text.stop - 1)[0]):
        text.stop -= 1
    return text


cdef inline Text field_at(Strings column, size_t i) noexcept:
    return Text(column.data.data + column.offsets()[i], column.data.data + column.offsets()[i + 1])


cdef inline bint take_sign(Text* text) noexcept:
    """Step over a sign, and tell whether it is a minus."""
    cdef bint negative = text.start < text.stop and text.start[0] == b"-"
    if negative or (text.start < text.stop and text.start[0] == b"+"):
        text.start += 1
    return negative


cdef inline bint append_digit(uint64_t* magnitude, char character) noexcept:
    cdef uint64_t digit = character - <char>b"0"
    if digit > 9 or magnitude[0] > (UINT64_MAX - digit) // 10:
        return False
    magnitude[0] = magnitude[0] * 10 + digit
    return True


cdef inline Parsed parse_digits(Text text, uint64_t* magnitude) noexcept:
    magnitude[0] = 0
    if text.start == text.stop:
        return NOT_A_NUMBER
    while text.start < text.stop:
        if not append_digit(magnitude, text.start[0]):
            return NOT_A_NUMBER
        text.start += 1
    return NUMBER


cdef bint parse_exponent(Text text, int64_t* out) noexcept:
    """Parse what follows a float's digits, which may be nothing."""
    out[0] = 0
    if text.start == text.stop:
        return True
    if text.start[0] | 32 != b"e":
        return False
    text.start += 1
    cdef bint negative = take_sign(&text)
    cdef const char* at = text.start
    while at < text.stop and is_digit(at[0]):
        out[0] = min(out[0] * 10 + (at[0] - <char>b"0"), HUGE_EXPONENT)
        at += 1
    out[0] = -out[0] if negative else out[0]
    return text.start < at == text.stop


cdef Parsed parse_whole_float(Text text, uint64_t* magnitude) noexcept:
    """Parse a whole number that is written like 25.0 or 2.5E+01, with no rounding."""
    cdef uint64_t unused = 0
    cdef const char* point = scan_digits(text.start, text.stop, &unused)
    cdef bint has_point = point < text.stop and point[0] == b"."
    cdef const char* end = scan_digits(point + has_point, text.stop, &unused)
    cdef int64_t places  # how many more digits come before the point
    if end - text.start == has_point or not parse_exponent(Text(end, text.stop), &places):
        return NOT_A_NUMBER
    places += point - text.start
    magnitude[0] = 0
    while text.start < end:
        if text.start != point:
            if places > 0 and not append_digit(magnitude, text.start[0]):
                return NOT_A_NUMBER
            if places <= 0 and text.start[0] != b"0":
                return NOT_A_NUMBER
            places -= 1
        text.start += 1
    cdef bint omits_digits = places > 0
    while places > 0 and magnitude[0]:
        if not append_digit(magnitude, b"0"):
            return NOT_A_NUMBER
        places -= 1
    if magnitude[0] >> 53 or (omits_digits and magnitude[0] >= ABBREVIATED):
        return DOES_NOT_FIT
    return NUMBER


def parse_integers(Strings column not None, dtype, bint takes_floats):
    """The column as numbers, cut short at the first field that is not a valid `dtype`.

    Also gives whether that field is a whole float that may have been rounded.
    """
    cdef cnp.ndarray out = new_array(np.dtype(np.uint64), (column.count,))
    cdef uint64_t lowest = -np.iinfo(dtype).min, highest = np.iinfo(dtype).max, magnitude
    cdef uint64_t* numbers = <uint64_t*>data_of(out)
    cdef Parsed parsed = NUMBER
    cdef bint negative
    cdef Text text
    cdef size_t i = 0
    while i < column.count:
        text = stripped(field_at(column, i))
        negative = take_sign(&text)
        parsed = parse_digits(text, &magnitude)
        if parsed != NUMBER and takes_floats:
            parsed = parse_whole_float(text, &magnitude)
        if magnitude > (lowest if negative else highest):
            parsed = NOT_A_NUMBER
        if parsed != NUMBER:
            break
        numbers[i] = -magnitude if negative else magnitude
        i += 1
    return out[:i].astype(dtype), parsed == DOES_NOT_FIT


cdef Parsed parse_float(Text text, bint single, double* out) except *:
    """Parse a float. `single` parses a float32 directly, since rounding twice can be off by one."""
    text = stripped(text)
    if scan_short_float(text.start, text.stop, single, out) == text.stop:
        return NUMBER
    cdef bytes field = bytes_of(text)  # ends in NUL, as strtod needs
    cdef char* stop
    cdef locale_t previous = uselocale(C_LOCALE)
    out[0] = strtof(field, &stop) if single else strtod(field, &stop)
    uselocale(previous)
    if not field or stop != <char*>field + len(field):
        return NOT_A_NUMBER
    return DOES_NOT_FIT if isinf(out[0]) and b"inf" not in field.lower() else NUMBER


def parse_floats(Strings column not None, dtype):
    """The column as numbers, cut short at the first field that is not a valid `dtype`.

    Also gives whether that field is a finite number that would become infinite.
    """
    cdef cnp.ndarray out = new_array(np.dtype(np.float64), (column.count,))
    cdef double* numbers = <double*>data_of(out)
    cdef bint single = dtype == np.float32
    # The least number that float16 rounds to inf.
    cdef double too_large = 65520 if dtype == np.float16 else INFINITY
    cdef Parsed parsed = NUMBER
    cdef size_t i = 0
    while i < column.count:
        parsed = parse_float(field_at(column, i), single, numbers + i)
        if parsed == NUMBER and too_large <= fabs(numbers[i]) < INFINITY:
            parsed = DOES_NOT_FIT
        if parsed != NUMBER:
            break
        i += 1
    return out[:i].astype(dtype), parsed == DOES_NOT_FIT


def write_integers(cnp.ndarray integers not None):
    """Format each integer in decimal."""
    cdef bint is_signed = cnp.PyArray_ISSIGNED(integers)
    cdef size_t count = cnp.PyArray_SIZE(integers), i
    cdef cnp.ndarray words = require_size(integers.astype(np.uint64), count)
    cdef Strings texts = with_room(count, 0)
    cdef char[MOST_DIGITS] digits
    cdef char* end = digits + sizeof(digits)
    cdef const char* start
    for i in range(count):
        start = write_decimal((<uint64_t*>data_of(words))[i], is_signed, end)
        if not texts.append(start, end - start):
            raise MemoryError
    return texts
